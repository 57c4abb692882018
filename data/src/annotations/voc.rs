//! Pascal VOC: one XML file per image, and the devkit's lists of splits.

use std::path::{Path, PathBuf};

use roxmltree::Node;

use super::discovery::{Sources, list_files};
use super::parse_context::{ParseContext, Problem, parse_flag, parse_number, try_parse_number};
use super::split::{SplitFilter, SplitName};
use super::xml::{find_children, get_child_text, get_line, parse_document};
use super::{Format, Split};
use crate::{Error, Instance, Rect, text_file};

/// The elements of an `<object>` in the devkit. A `<part>` is not an object.
const OBJECT_ELEMENTS: [&str; 9] =
    ["name", "bndbox", "difficult", "pose", "truncated", "occluded", "part", "actions", "point"];

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    let document = parse_document(context)?;
    let root = document.root_element();
    let get_side = |name| Some(try_parse_number(get_child_text(find_children(root, "size").next()?, name)?)? as u32);
    let size = get_side("width").zip(get_side("height"));
    let image = context.add_image(get_child_text(root, "filename").unwrap_or_default(), size, None);
    for node in root.descendants().filter(|node| node.has_tag_name("object")) {
        let line = get_line(context, node);
        context.add_instance(image, line, parse_object(node));
        for name in node.children().filter(Node::is_element).map(|child| child.tag_name().name()) {
            if !OBJECT_ELEMENTS.contains(&name) {
                context.warn(line, format!("the element <{name}> of an <object> is not read"));
            }
        }
    }
    Ok(())
}

fn parse_object(node: Node) -> Result<Instance, Problem> {
    let label = get_child_text(node, "name").filter(|name| !name.is_empty()).ok_or("an <object> has no <name>")?;
    let bounds = find_children(node, "bndbox").next().ok_or("an <object> has no <bndbox>")?;
    let side = |name| parse_number(get_child_text(bounds, name).ok_or_else(|| format!("a <bndbox> has no <{name}>"))?);
    Ok(Instance {
        label: Some(label.to_owned()),
        // VOC counts pixels from 1 and includes the last.
        rect: Some(Rect::new(side("xmin")? - 1.0, side("ymin")? - 1.0, side("xmax")?, side("ymax")?).abs()),
        difficult: parse_flag(get_child_text(node, "difficult").unwrap_or_default())?,
        ..Instance::default()
    })
}

/// The annotation files that a devkit, its `Annotations` or one of its lists stands for; `None` for other paths.
pub(super) fn select_files(path: &Path, split: Split) -> Result<Option<Sources>, Error> {
    let mut sources = Sources::default();
    let absolute = std::path::absolute(path).map_err(Error::io(path))?;
    if path.is_file() {
        let Some(sets) = absolute.ancestors().nth(2).filter(|sets| sets.ends_with("ImageSets")) else {
            return Ok(None);
        };
        add_listed_files(&mut sources, path.to_owned(), &sets.with_file_name("Annotations"))?;
        return Ok(Some(sources));
    }
    let is_year = |root: &PathBuf| root.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"VOC"));
    let enclosing = absolute.ends_with("Annotations").then(|| absolute.with_file_name(""));
    let mut devkits: Vec<_> = list_entries(path).filter(is_year).chain([path.to_owned()]).chain(enclosing).collect();
    devkits.retain(|root| root.join("ImageSets/Main").is_dir());
    devkits.sort();
    let mut lists = Vec::new();
    for root in &devkits {
        let get_name = |list: &Path| SplitName::parse(list.file_stem()?.to_str()?);
        lists
            .extend(list_entries(&root.join("ImageSets/Main")).filter_map(|list| Some((root, get_name(&list)?, list))));
    }
    lists.sort();
    for root in &devkits {
        let lists = || lists.iter().filter(|list| list.0 == root);
        let annotations = root.join("Annotations");
        let filter = split.choose_filter(|&name| lists().any(|list| list.1 == name));
        if filter == SplitFilter::All && (split != Split::Training || lists().next().is_none()) {
            sources.label_files.extend(list_files(&annotations, Some(Format::Voc))?);
            continue;
        }
        for (_, name, list) in lists() {
            if filter.keeps(Some(*name)) {
                add_listed_files(&mut sources, list.clone(), &annotations)?;
            } else {
                sources.excluded_files.push(list.clone());
            }
        }
    }
    Ok((!devkits.is_empty()).then_some(sources))
}

fn list_entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn add_listed_files(sources: &mut Sources, list: PathBuf, annotations: &Path) -> Result<(), Error> {
    for (_, line) in text_file::lines(&text_file::read(&list)?) {
        // A class's list has a flag after each name.
        let flagged = line.rsplit_once(' ').filter(|(_, flag)| matches!(*flag, "-1" | "0" | "1"));
        sources.label_files.push(annotations.join(format!("{}.xml", flagged.map_or(line, |(name, _)| name.trim()))));
    }
    sources.split_files.push(list);
    Ok(())
}
