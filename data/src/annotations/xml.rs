//! Helpers for the XML formats.

use roxmltree::{Document, Node};

use super::parse_context::ParseContext;
use crate::Error;

pub(super) fn parse_document<'a>(context: &ParseContext<'a>) -> Result<Document<'a>, Error> {
    Document::parse(context.text)
        .map_err(|error| Error::at(&context.file, error.pos().row as usize, format!("invalid XML: {error}")))
}

pub(super) fn get_line(context: &ParseContext, node: Node) -> Option<usize> {
    Some(context.get_line_at(node.range().start))
}

pub(super) fn find_children<'a, 't>(node: Node<'a, 't>, name: &'a str) -> impl Iterator<Item = Node<'a, 't>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

pub(super) fn get_child_text<'a>(node: Node<'a, '_>, name: &'a str) -> Option<&'a str> {
    find_children(node, name).next()?.text().map(str::trim)
}
