//! COCO instances, and the text data sets that extend them, such as ABCNet's.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::parse_context::{Id, ParseContext, Problem, UnknownFields, deserialize_side};
use super::shapes::{self, pair_coordinates};
use crate::{Error, ILLEGIBLE, Instance, Point, Rect, geometry};

/// ABCNet's code for a character outside printable ASCII.
const UNKNOWN_CODE: u32 = 95;
const PADDING_CODE: u32 = 96;
const METADATA_FIELDS: [&str; 3] = ["num_keypoints", "language", "class"];

#[derive(Deserialize)]
struct Document {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    #[serde(default)]
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    id: Id,
    file_name: String,
    #[serde(default, deserialize_with = "deserialize_side")]
    width: Option<u32>,
    #[serde(default, deserialize_with = "deserialize_side")]
    height: Option<u32>,
    #[serde(alias = "split")]
    set: Option<String>,
}

#[derive(Deserialize)]
struct Category {
    id: Id,
    name: String,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Id,
    category_id: Option<Id>,
    bbox: Option<Vec<f64>>,
    /// The polygons, as flat coordinates. A run-length encoded mask gives none.
    #[serde(default, deserialize_with = "deserialize_segmentation")]
    segmentation: Vec<Vec<f64>>,
    keypoints: Option<Vec<f64>>,
    #[serde(default)]
    bezier_pts: Vec<f64>,
    #[serde(default)]
    polys: Vec<f64>,
    rec: Option<Vec<u32>>,
    #[serde(alias = "transcription", alias = "utf8_string")]
    text: Option<String>,
    score: Option<f64>,
    iscrowd: Option<Value>,
    ignore: Option<Value>,
    legibility: Option<String>,
    /// CVAT's export keeps the transcription and a box's rotation here.
    attributes: Option<Box<Value>>,
    // Named, so that these fields of every annotation are not buffered as unknown.
    #[serde(rename = "id")]
    _id: Option<serde::de::IgnoredAny>,
    #[serde(rename = "area")]
    _area: Option<serde::de::IgnoredAny>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

fn deserialize_segmentation<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<Vec<f64>>, D::Error> {
    match Value::deserialize(json)? {
        Value::Array(items) if items.first().is_some_and(Value::is_number) => {
            serde_json::from_value(Value::Array(items)).map(|polygon| vec![polygon])
        }
        polygons @ Value::Array(_) => serde_json::from_value(polygons),
        _ => Ok(Vec::new()),
    }
    .map_err(serde::de::Error::custom)
}

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    let document: Document = context.parse_document()?;
    let classes: HashMap<_, _> = document.categories.iter().map(|class| (&class.id, &*class.name)).collect();
    let mut image_indices = HashMap::with_capacity(document.images.len());
    for image in document.images {
        let index = context.add_image(image.file_name, image.width.zip(image.height), None);
        context.images[index].origin.image_id = Some(image.id.clone());
        context.images[index].subset = image.set;
        if image_indices.insert(image.id.clone(), index).is_some() {
            context.report(None, format!("two images have the id {}; give each its own", image.id));
        }
    }
    let lines = context.find_object_lines("image_id", document.annotations.len());
    for (annotation, line) in document.annotations.into_iter().zip(lines) {
        context.warn_unknown_fields(line, &annotation.unknown, &METADATA_FIELDS);
        if annotation.keypoints.as_ref().is_some_and(|values| values.len() > 3) {
            context.warn(line, "the keypoints of objects with several are not read".into());
        }
        match image_indices.get(&annotation.image_id) {
            Some(&image) => context.add_instance(image, line, parse_annotation(&annotation, &classes)),
            None => context.report(line, format!("image_id {} is not in \"images\"", annotation.image_id)),
        }
    }
    Ok(())
}

fn parse_annotation(annotation: &Annotation, classes: &HashMap<&Id, &str>) -> Result<Instance, Problem> {
    let stated_text = annotation.text.as_deref().or_else(|| {
        ["text", "transcription"].iter().find_map(|name| annotation.attributes.as_ref()?.get(name)?.as_str())
    });
    let text = match (stated_text, &annotation.rec) {
        _ if annotation.legibility.as_deref() == Some("illegible") => Some(ILLEGIBLE.to_owned()),
        (None, Some(codes)) => Some(decode_characters(codes)?),
        (text, _) => text.map(str::to_owned),
    };
    let label = annotation.category_id.as_ref().and_then(|id| classes.get(id)).filter(|_| text.is_none());
    if text.is_none() && label.is_none() {
        return Err("an annotation has no text, and no category_id that is in \"categories\"".into());
    }
    let shape = parse_shape(annotation, text.is_some())?;
    if text.is_none() && shape.location().is_none() {
        return Err("an object has no bbox, polygon or single visible keypoint; give it one".into());
    }
    let is_set = |flag: &Option<Value>| flag.as_ref().is_some_and(|flag| *flag == 1 || *flag == true || *flag == "1");
    let has_unknown_character = text.as_ref().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER));
    Ok(Instance {
        text: text.map(|text| if matches!(text.trim(), "" | "#") { ILLEGIBLE.into() } else { text }),
        label: label.map(|name| name.to_string()),
        score: annotation.score,
        difficult: has_unknown_character || is_set(&annotation.iscrowd) || is_set(&annotation.ignore),
        ..shape
    })
}

fn parse_shape(annotation: &Annotation, is_text: bool) -> Result<Instance, Problem> {
    let mut shape = match annotation.bbox.as_deref().unwrap_or_default() {
        [] => Instance::default(),
        &[x, y, width, height] => {
            let rect = Rect::from_origin_size((x, y), (width, height));
            let degrees = annotation.attributes.as_ref().and_then(|attributes| attributes.get("rotation")?.as_f64());
            shapes::make_rotated_box(rect, degrees.unwrap_or(0.0), rect.center())
        }
        values => return Err(format!("bbox must hold x, y, width and height, not {} numbers", values.len())),
    };
    if !annotation.bezier_pts.is_empty() {
        let points = pair_coordinates(&annotation.bezier_pts)?;
        shape.bezier = Some(points.try_into().map_err(|_| "bezier_pts must hold 16 numbers")?);
    }
    if !annotation.polys.is_empty() {
        shape.polygon = pair_coordinates(&annotation.polys)?;
    } else if shape.bezier.is_none() {
        let parts = annotation.segmentation.iter().map(|coordinates| pair_coordinates(coordinates));
        let mut parts: Vec<_> = parts.collect::<Result<_, _>>()?;
        parts.retain(|part| part.len() >= 3);
        if let [polygon] = &mut parts[..] {
            let outline = shapes::make_free_polygon(std::mem::take(polygon))?;
            // An object's point is the centre of its box.
            shape.point = outline.point.filter(|_| is_text);
            shape.polygon = outline.polygon;
        } else if shape.rect.is_none() {
            shape.rect = geometry::bounds(&parts.concat());
        }
    }
    if let Some(&[x, y, visibility]) = annotation.keypoints.as_deref()
        && visibility > 0.0
    {
        shape.point = Some(Point::new(x, y));
    }
    Ok(shape)
}

fn decode_characters(codes: &[u32]) -> Result<String, Problem> {
    let decode = |&code: &u32| match code {
        ..UNKNOWN_CODE => Ok(char::from(b' ' + code as u8)),
        UNKNOWN_CODE => Ok(char::REPLACEMENT_CHARACTER),
        _ => Err(format!(
            "rec holds {code}, which is outside ABCNet's Latin alphabet; add the transcription as \"text\""
        )),
    };
    let length = codes.iter().rposition(|&code| code != PADDING_CODE).map_or(0, |last| last + 1);
    codes[..length].iter().map(decode).collect()
}
