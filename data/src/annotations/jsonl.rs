//! JSON Lines, one image a line: seqdet's own labels and predictions.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::parse_context::{ParseContext, Problem, UnknownFields, deserialize_side};
use super::shapes::{to_point, to_points};
use crate::{Character, HierarchyDetails, HierarchyLevel, Instance, Point, Record, Rect, hierarchy, text_file};

#[derive(Deserialize, Serialize)]
struct Line {
    image: String,
    #[serde(default, deserialize_with = "deserialize_side", skip_serializing_if = "Option::is_none")]
    page: Option<u32>,
    #[serde(default, deserialize_with = "deserialize_side", skip_serializing_if = "Option::is_none")]
    width: Option<u32>,
    #[serde(default, deserialize_with = "deserialize_side", skip_serializing_if = "Option::is_none")]
    height: Option<u32>,
    instances: Vec<Item>,
    /// Follows from the instances, so it is written for other programs and never read.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    lines: Vec<TextLine>,
    #[serde(default, skip_serializing)]
    split: Option<String>,
    #[serde(flatten, skip_serializing)]
    unknown: UnknownFields,
}

#[derive(Serialize)]
struct TextLine {
    text: String,
    bezier: Option<[[f64; 2]; 8]>,
    paragraph: usize,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Item {
    #[serde(skip_serializing_if = "Option::is_none")]
    point: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    keypoints: BTreeMap<String, Option<[f64; 2]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rect: Option<[f64; 4]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bezier: Option<[[f64; 2]; 8]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    polygon: Vec<[f64; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    chars: Vec<Glyph>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paragraph: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    difficult: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    hierarchy: Option<Box<HierarchyItem>>,
    #[serde(flatten, skip_serializing)]
    unknown: UnknownFields,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct HierarchyItem {
    level: HierarchyLevel,
    line_text: Option<String>,
    line_legible: Option<bool>,
    paragraph_legible: Option<bool>,
    paragraph_polygon: Vec<[f64; 2]>,
}

#[derive(Deserialize, Serialize)]
struct Glyph {
    text: char,
    quad: [[f64; 2]; 4],
}

/// Writes one image's line, with coordinates to a hundredth of a pixel.
pub fn write(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let line = Line {
        image: record.image.to_string_lossy().into_owned(),
        page: record.page,
        width: record.size.map(|size| size.0),
        height: record.size.map(|size| size.1),
        instances: record.instances.iter().map(Item::from).collect(),
        lines: list_text_lines(&record.instances),
        split: None,
        unknown: UnknownFields::new(),
    };
    serde_json::to_writer(&mut *out, &line)?;
    writeln!(out)
}

/// The JSON array that a line has as its `instances`.
pub fn format_instances(instances: &[Instance]) -> String {
    serde_json::to_string(&instances.iter().map(Item::from).collect::<Vec<_>>()).expect("instances are plain data")
}

/// Parses a JSON array such as a line's `instances`.
pub fn parse_instances(json: &str) -> Result<Vec<Instance>, crate::Error> {
    let items: Result<Vec<Item>, _> = serde_json::from_str(json).map_err(|error| error.to_string());
    let instances = items.and_then(|items| items.into_iter().map(Instance::try_from).collect());
    instances.map_err(|problem| crate::Error::content("instances".as_ref(), problem))
}

fn list_text_lines(words: &[Instance]) -> Vec<TextLine> {
    let paragraphs = if hierarchy::is_arranged(words) { hierarchy::paragraphs(words) } else { Vec::new() };
    let lines = paragraphs
        .iter()
        .enumerate()
        .flat_map(|(number, paragraph)| paragraph.lines.iter().map(move |line| (number, line)));
    lines
        .map(|(paragraph, line)| TextLine {
            text: line.text(),
            bezier: line.bezier().map(|curves| curves.map(rounded)),
            paragraph,
        })
        .collect()
}

pub(super) fn parse(context: &mut ParseContext) {
    for (number, text) in text_file::lines(context.text) {
        match context.parse_json::<Line>(text, number) {
            Ok(line) => {
                let image = context.add_image(line.image, line.width.zip(line.height), Some(number));
                context.images[image].record.page = line.page;
                context.images[image].subset = line.split;
                context.warn_unknown_fields(Some(number), &line.unknown, &["lines"]);
                for item in line.instances {
                    context.warn_unknown_fields(Some(number), &item.unknown, &[]);
                    context.add_instance(image, Some(number), item.try_into());
                }
            }
            Err(problem) => context.problems.push(problem),
        }
    }
}

/// A point as JSON has it, to a hundredth of a pixel.
pub(crate) fn rounded(point: Point) -> [f64; 2] {
    [point.x, point.y].map(|value| (value * 100.0).round() / 100.0)
}

impl From<&Instance> for Item {
    fn from(instance: &Instance) -> Self {
        let rect = |rect: Rect| {
            let ([x0, y0], [x1, y1]) = (rounded(rect.origin()), rounded(Point::new(rect.x1, rect.y1)));
            [x0, y0, x1, y1]
        };
        Self {
            point: instance.point.map(rounded),
            text: instance.text.clone(),
            label: instance.label.clone(),
            attributes: instance.attributes.clone(),
            keypoints: instance.keypoints.iter().map(|(name, point)| (name.clone(), point.map(rounded))).collect(),
            score: instance.score.map(|score| (score * 1e6).round() / 1e6),
            rect: instance.rect.map(rect),
            bezier: instance.bezier.map(|curves| curves.map(rounded)),
            polygon: instance.polygon.iter().copied().map(rounded).collect(),
            chars: instance.chars.iter().map(|c| Glyph { text: c.text, quad: c.quad.map(rounded) }).collect(),
            line: instance.line,
            paragraph: instance.paragraph,
            difficult: instance.difficult,
            hierarchy: instance.hierarchy.clone().map(|details| {
                let HierarchyDetails { level, line_text, line_legible, paragraph_legible, paragraph_polygon } =
                    *details;
                let paragraph_polygon = paragraph_polygon.into_iter().map(rounded).collect();
                Box::new(HierarchyItem { level, line_text, line_legible, paragraph_legible, paragraph_polygon })
            }),
            unknown: UnknownFields::new(),
        }
    }
}

impl TryFrom<Item> for Instance {
    type Error = Problem;

    fn try_from(item: Item) -> Result<Self, Problem> {
        if item.text.is_none() && item.label.is_none() {
            return Err("an instance has neither \"text\" nor \"label\"; give it one".into());
        }
        Ok(Self {
            point: item.point.map(to_point),
            text: item.text,
            label: item.label,
            attributes: item.attributes,
            keypoints: item.keypoints.into_iter().map(|(name, point)| (name, point.map(to_point))).collect(),
            score: item.score,
            rect: item.rect.map(|[x0, y0, x1, y1]| Rect::new(x0, y0, x1, y1).abs()),
            bezier: item.bezier.map(|curves| curves.map(to_point)),
            polygon: to_points(&item.polygon),
            chars: item.chars.into_iter().map(|c| Character { text: c.text, quad: c.quad.map(to_point) }).collect(),
            line: item.line,
            paragraph: item.paragraph,
            difficult: item.difficult,
            hierarchy: item.hierarchy.map(|item| {
                let HierarchyItem { level, line_text, line_legible, paragraph_legible, paragraph_polygon } = *item;
                let paragraph_polygon = to_points(&paragraph_polygon);
                Box::new(HierarchyDetails { level, line_text, line_legible, paragraph_legible, paragraph_polygon })
            }),
        })
    }
}
