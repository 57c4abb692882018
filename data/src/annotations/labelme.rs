//! LabelMe: one JSON file per image.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::parse_context::{Id, ParseContext, Problem, UnknownFields, deserialize_side};
use super::shapes::{self, GroupedShape, make_click};
use super::transcriptions::is_text_class;
use crate::{Error, Instance, Rect, geometry};

/// LabelMe's label for a region that is neither trained on nor scored.
const IGNORE_LABEL: &str = "__ignore__";
const METADATA_FIELDS: [&str; 7] =
    ["mask", "line_color", "fill_color", "other_data", "attributes", "kie_linking", "direction"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    shapes: Vec<Shape>,
    image_path: Option<String>,
    page: Option<u32>,
    image_data: Option<IgnoredAny>,
    #[serde(default, deserialize_with = "deserialize_side")]
    image_width: Option<u32>,
    #[serde(default, deserialize_with = "deserialize_side")]
    image_height: Option<u32>,
}

#[derive(Deserialize)]
struct Shape {
    label: Option<String>,
    description: Option<String>,
    points: Vec<[f64; 2]>,
    shape_type: Option<String>,
    group_id: Option<Id>,
    score: Option<f64>,
    difficult: Option<bool>,
    #[serde(default)]
    flags: serde_json::Value,
    #[serde(flatten)]
    unknown: UnknownFields,
}

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    let document: Document = context.parse_document()?;
    let size = document.image_width.zip(document.image_height);
    let image = context.add_image(document.image_path.unwrap_or_default(), size, None);
    context.images[image].record.page = document.page;
    context.images[image].is_embedded = document.image_data.is_some();
    let mut parts = Vec::new();
    for (shape, line) in document.shapes.iter().zip(context.find_object_lines("points", document.shapes.len())) {
        context.warn_unknown_fields(line, &shape.unknown, &METADATA_FIELDS);
        let description = shape.description.as_deref().filter(|text| !text.trim().is_empty());
        let transcription = description.filter(|_| shape.label.as_deref().is_some_and(is_text_class));
        if description != transcription {
            context.warn(line, "a description is read as the transcription only if the label is text or word".into());
        }
        let instance =
            parse_shape(shape).and_then(|instance| shapes::set_names(instance, shape.label.as_deref(), transcription));
        parts.push(GroupedShape { line, group: shape.group_id.as_ref(), instance });
    }
    for shape in shapes::merge_parts(parts) {
        context.add_instance(image, shape.line, shape.instance);
    }
    Ok(())
}

fn parse_shape(shape: &Shape) -> Result<Instance, Problem> {
    let kind = shape.shape_type.as_deref().unwrap_or("polygon");
    let vertices = shapes::to_points(&shape.points);
    let make_box = |rect| Instance { rect, ..Instance::default() };
    let instance = match (kind, &vertices[..]) {
        ("point", [_]) | ("line" | "linestrip", [_, ..]) => make_click(geometry::interpolate_polyline(&vertices, 0.5)),
        ("rectangle" | "mask", [_, _, ..]) => make_box(geometry::bounds(&vertices)),
        ("circle", &[centre, rim]) => {
            let diameter = 2.0 * centre.distance(rim);
            make_box(Some(Rect::from_center_size(centre, (diameter, diameter))))
        }
        ("polygon" | "rotation" | "oriented_rectangle" | "quadrilateral", _) => shapes::make_free_polygon(vertices)?,
        _ => return Err(format!("a {kind} of {} points is not read; draw a point, box or polygon", vertices.len())),
    };
    let difficult = shape.difficult == Some(true)
        || shape.flags["difficult"] == true
        || shape.label.as_deref() == Some(IGNORE_LABEL);
    Ok(Instance { difficult, score: shape.score, ..instance })
}
