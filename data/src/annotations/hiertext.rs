//! HierText: paragraphs of lines of words, in one JSON document.

use serde::Deserialize;

use super::parse_context::{ParseContext, deserialize_side};
use super::shapes::{make_word, to_points};
use crate::{Error, HierarchyDetails, HierarchyLevel, ILLEGIBLE, Instance};

#[derive(Deserialize)]
struct Document {
    annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: String,
    image_path: Option<String>,
    page: Option<u32>,
    #[serde(default, deserialize_with = "deserialize_side")]
    image_width: Option<u32>,
    #[serde(default, deserialize_with = "deserialize_side")]
    image_height: Option<u32>,
    paragraphs: Vec<Entity>,
}

/// A paragraph, a line or a word.
#[derive(Deserialize)]
struct Entity {
    #[serde(default)]
    vertices: Vec<[f64; 2]>,
    text: Option<String>,
    legible: Option<bool>,
    #[serde(default, rename = "lines", alias = "words")]
    children: Vec<Entity>,
}

impl Entity {
    /// The children; an entity without any stands for itself.
    fn get_children_or_self(&self) -> &[Entity] {
        if self.children.is_empty() { std::slice::from_ref(self) } else { &self.children }
    }

    fn get_legible_text(&self) -> Option<&str> {
        self.text.as_deref().filter(|text| !text.is_empty() && self.legible != Some(false))
    }
}

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    for annotation in context.parse_document::<Document>()?.annotations {
        let name = annotation.image_path.unwrap_or(annotation.image_id);
        let image = context.add_image(name, annotation.image_width.zip(annotation.image_height), None);
        context.images[image].record.page = annotation.page;
        let mut line_index = 0;
        for (paragraph_index, paragraph) in annotation.paragraphs.iter().enumerate() {
            for line in paragraph.get_children_or_self() {
                let details = collect_details(paragraph, line);
                for word in line.get_children_or_self() {
                    let instance = Instance {
                        line: Some(line_index),
                        paragraph: Some(paragraph_index),
                        hierarchy: details.clone(),
                        ..make_word(to_points(&word.vertices), word.get_legible_text().unwrap_or(ILLEGIBLE))
                    };
                    context.add_instance(image, None, Ok(instance));
                }
                line_index += 1;
            }
        }
    }
    Ok(())
}

/// What a line and its paragraph state that does not follow from their words, if anything.
fn collect_details(paragraph: &Entity, line: &Entity) -> Option<Box<HierarchyDetails>> {
    let level = match (&paragraph.children[..], &line.children[..]) {
        ([], _) => HierarchyLevel::Paragraph,
        (_, []) => HierarchyLevel::Line,
        _ => HierarchyLevel::Word,
    };
    let words: Option<Vec<_>> = line.get_children_or_self().iter().map(Entity::get_legible_text).collect();
    let joined_text = words.map(|words| words.join(" "));
    let mut paragraph_words = paragraph.get_children_or_self().iter().flat_map(Entity::get_children_or_self);
    let has_legible_word = paragraph_words.any(|word| word.get_legible_text().is_some());
    let is_illegible_paragraph = paragraph.legible == Some(false) && level != HierarchyLevel::Paragraph;
    let details = HierarchyDetails {
        level,
        line_text: line.text.clone().filter(|text| line.legible != Some(false) && Some(text) != joined_text.as_ref()),
        line_legible: line.legible.filter(|&legible| legible != joined_text.is_some()),
        paragraph_legible: paragraph.legible.filter(|&legible| legible != has_legible_word),
        paragraph_polygon: if is_illegible_paragraph { to_points(&paragraph.vertices) } else { Vec::new() },
    };
    (details != HierarchyDetails::default()).then(|| Box::new(details))
}
