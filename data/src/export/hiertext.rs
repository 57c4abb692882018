//! HierText's JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::round_to_pixel;
use crate::document::format_page_suffix;
use crate::hierarchy::{self, Line, Paragraph};
use crate::{Instance, Point, Record};

pub(super) const OPENING: &str = "{\"annotations\": [\n";
pub(super) const CLOSING: &str = "\n]}\n";

pub(super) fn annotation(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let stem = record.image.file_stem().unwrap_or_default().display();
    let mut annotation = json!({
        "image_id": format!("{stem}{}", format_page_suffix(record.page)),
        "image_path": record.image.to_string_lossy(),
        "image_width": record.size.map(|size| size.0),
        "image_height": record.size.map(|size| size.1),
        "paragraphs": hierarchy::paragraphs(&record.instances).iter().map(paragraph).collect::<Vec<_>>(),
    });
    if let Some(page) = record.page {
        annotation["page"] = page.into();
    }
    write!(out, "{annotation}")
}

fn paragraph(paragraph: &Paragraph) -> Value {
    let legible = paragraph.lines.iter().flat_map(|line| &line.words).any(|word| !word.is_ignored());
    json!({"vertices": vertices(paragraph.outline()), "legible": legible, "lines": paragraph.lines.iter().map(line).collect::<Vec<_>>()})
}

fn line(line: &Line) -> Value {
    let word = |word: &&Instance| json!({"text": word.name(), "vertices": vertices(word.extent()), "legible": !word.is_ignored()});
    let legible = line.words.iter().all(|word| !word.is_ignored());
    json!({"text": line.text(), "legible": legible, "vertices": vertices(line.outline()), "words": line.words.iter().map(word).collect::<Vec<_>>()})
}

fn vertices(polygon: Vec<Point>) -> Vec<[i64; 2]> {
    polygon.into_iter().map(round_to_pixel).collect()
}
