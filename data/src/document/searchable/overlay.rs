//! Adding text layers to an existing PDF file by an incremental update, which keeps all of its bytes.

use std::io::{self, Write};

use hayro::hayro_syntax::content::UntypedIter;
use lopdf::{Dictionary, IncrementalDocument, LoadOptions, Object, ObjectId, Stream};

use super::font;
use crate::document::Document;

pub(super) struct Overlay {
    document: Document,
    /// Content streams, by the 0-based index of their page.
    pub text_layers: Vec<(usize, Stream)>,
}

impl Overlay {
    pub fn new(document: &Document) -> Self {
        Self { document: document.clone(), text_layers: Vec::new() }
    }

    pub fn write(self, output: &mut impl Write) -> io::Result<()> {
        if self.text_layers.is_empty() {
            return io::copy(&mut self.document.source.open_reader()?, output).map(drop);
        }
        let bytes = self.document.source.read()?.into_owned();
        let make_error =
            |error| io::Error::other(format!("{} cannot be updated: {error}", self.document.path.display()));
        let mut original = lopdf::Document::load_mem_with_options(&bytes, LoadOptions::with_filter(drop_image_data));
        // An update refers to the cross-reference table by its offset, so a file with a broken one is rewritten.
        let is_updatable = bytes.starts_with(b"%PDF-")
            && original.as_ref().is_ok_and(|pdf| pdf.xref_recovery.is_none() && pdf.page_iter().next().is_some());
        if !is_updatable {
            original = lopdf::Document::load_mem(&bytes);
        }
        let mut update = IncrementalDocument::create_from(bytes, original.map_err(make_error)?);
        let pages: Vec<_> = update.get_prev_documents().page_iter().collect();
        if pages.len() != self.document.page_count as usize {
            return Err(make_error(lopdf::Error::PageNumberNotFound(self.document.page_count)));
        }
        let font = font::add_font(|object| update.new_document.add_object(object));
        for (index, text_layer) in self.text_layers {
            add_text_layer(&mut update, pages[index], text_layer, font).map_err(make_error)?;
        }
        if is_updatable {
            return update.save_to(output);
        }
        let mut merged = update.get_prev_documents().clone();
        merged.max_id = update.new_document.max_id;
        merged.objects.append(&mut update.new_document.objects);
        merged.save_to(output)
    }
}

/// A load filter. The update does not need the images, which are most of a scan.
fn drop_image_data(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let subtype = object.as_stream().and_then(|stream| stream.dict.get(b"Subtype")?.as_name());
    (!subtype.is_ok_and(|subtype| subtype == b"Image")).then(|| (id, object.clone()))
}

fn add_text_layer(
    update: &mut IncrementalDocument,
    page: ObjectId,
    text_layer: Stream,
    font: ObjectId,
) -> lopdf::Result<()> {
    let original = update.get_prev_documents();
    let original_streams = original.get_page_contents(page);
    // The original content is enclosed in q and Q, so that its graphics state does not move the text.
    let (missing_saves, missing_restores) = count_unbalanced_states(&original.get_page_content(page));
    let mut resources = update.get_or_create_resources(page)?.as_dict()?.clone();
    let fonts = resources.get_deref(b"Font", update.get_prev_documents()).and_then(Object::as_dict);
    let mut fonts = fonts.cloned().unwrap_or_default();
    fonts.set(font::NAME, font);
    resources.set("Font", fonts);

    let added = &mut update.new_document;
    let prefix = added.add_object(Stream::new(Dictionary::new(), b"q\n".repeat(1 + missing_saves)));
    let suffix = added.add_object(Stream::new(Dictionary::new(), b"\nQ\n".repeat(1 + missing_restores)));
    let streams = [prefix].into_iter().chain(original_streams).chain([suffix, added.add_object(text_layer)]);
    let page = added.get_dictionary_mut(page)?;
    page.set("Contents", streams.map(Object::from).collect::<Vec<_>>());
    page.set("Resources", resources);
    Ok(())
}

/// How many `Q` operators of `content` have no `q`, and how many `q` have no `Q`.
fn count_unbalanced_states(content: &[u8]) -> (usize, usize) {
    let (mut missing_saves, mut depth) = (0, 0);
    let mut instructions = UntypedIter::new(content);
    while let Some(instruction) = instructions.next() {
        match instruction.operator.as_ref() {
            b"q" => depth += 1,
            b"Q" if depth > 0 => depth -= 1,
            b"Q" => missing_saves += 1,
            _ => {}
        }
    }
    (missing_saves, depth)
}
