//! Label Studio's JSON export. Coordinates are percentages of the image's size.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::parse_context::{ParseContext, Problem, deserialize_side, find_json_keys};
use super::shapes;
use crate::{Error, Instance, Point, Rect};

#[derive(Deserialize)]
struct Task {
    data: serde_json::Map<String, serde_json::Value>,
    #[serde(default, alias = "completions")]
    annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
struct Annotation {
    result: Vec<Part>,
    #[serde(default)]
    was_cancelled: bool,
}

/// A region's shape, label or transcription. The parts of one region share an id.
#[derive(Deserialize)]
struct Part {
    id: Option<String>,
    #[serde(default, rename = "type")]
    kind: String,
    #[serde(default)]
    value: Value,
    #[serde(default, deserialize_with = "deserialize_side")]
    original_width: Option<u32>,
    #[serde(default, deserialize_with = "deserialize_side")]
    original_height: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Value {
    x: Option<f64>,
    y: Option<f64>,
    width: Option<f64>,
    height: Option<f64>,
    #[serde(rename = "radiusX")]
    radius_x: Option<f64>,
    #[serde(rename = "radiusY")]
    radius_y: Option<f64>,
    rotation: f64,
    points: Vec<[f64; 2]>,
    #[serde(alias = "rectanglelabels", alias = "polygonlabels", alias = "keypointlabels", alias = "ellipselabels")]
    labels: Vec<String>,
    text: Option<Vec<String>>,
}

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    let is_single_task = context.text.trim_start().starts_with('{');
    let has_key = |key| find_json_keys(context.text, key).next().is_some();
    if !is_single_task && !has_key("result") && (has_key("original_width") || has_key("annotation_id")) {
        return Err(Error::content(&context.file, "this is Label Studio's JSON-MIN; export as JSON, not JSON-MIN"));
    }
    let tasks: Vec<Task> = if is_single_task { vec![context.parse_document()?] } else { context.parse_document()? };
    let mut unfinished_count = 0;
    for (task, line) in tasks.iter().zip(context.find_object_lines("data", tasks.len())) {
        // An unfinished task is not an image without instances.
        let Some(annotation) = task.annotations.iter().rfind(|annotation| !annotation.was_cancelled) else {
            unfinished_count += 1;
            continue;
        };
        let Some(name) = find_image_name(task) else {
            context.report(line, "a task names no image in its \"data\"".into());
            continue;
        };
        let size = annotation.result.iter().find_map(|part| part.original_width.zip(part.original_height));
        let image = context.add_image(name, size, line);
        for parts in group_by_region(&annotation.result) {
            let has_shape = |value: &&Value| value.x.or(value.y).is_some() || !value.points.is_empty();
            let kind = &parts[0].kind;
            if let Some(shape) = parts.iter().map(|part| &part.value).find(has_shape) {
                warn_unread_parts(context, line, &parts);
                context.add_instance(image, line, parse_region(shape, &parts, size));
            } else if is_region_kind(kind) || parts[0].original_width.is_some() {
                let id = parts[0].id.as_deref().unwrap_or_default();
                let problem =
                    format!("the {kind} region {id:?} is not supported; use keypoints, boxes, ellipses or polygons");
                context.add_instance(image, line, Err(problem));
            } else if kind != "relation" {
                context.warn(line, format!("{kind} results that belong to no region are not read"));
            }
        }
    }
    if unfinished_count > 0 {
        context.warn(None, format!("tasks without a finished annotation are left out: {unfinished_count}"));
    }
    Ok(())
}

fn is_region_kind(kind: &str) -> bool {
    let prefixes = ["rectangle", "polygon", "keypoint", "ellipse", "brush", "bitmask", "magicwand", "vector", "video"];
    prefixes.iter().any(|prefix| kind.starts_with(prefix))
}

fn warn_unread_parts(context: &mut ParseContext, line: Option<usize>, parts: &[&Part]) {
    for Part { kind, value, .. } in parts.iter().copied() {
        if !is_region_kind(kind) && !matches!(&**kind, "" | "labels" | "textarea") {
            context.warn(line, format!("the {kind} results of regions are not read"));
        }
        if value.labels.len() > 1 {
            context.warn(line, "only the first of a region's labels is read".into());
        }
    }
}

fn group_by_region(parts: &[Part]) -> Vec<Vec<&Part>> {
    let mut regions = Vec::<Vec<&Part>>::new();
    let mut region_indices = HashMap::new();
    for (index, part) in parts.iter().enumerate() {
        let region = *region_indices.entry(part.id.as_ref().ok_or(index)).or_insert(regions.len());
        regions.resize(regions.len().max(region + 1), Vec::new());
        regions[region].push(part);
    }
    regions
}

/// The path in a URL such as `/data/upload/3/a.jpg` or `/data/local-files/?d=set/a%20b.jpg`.
fn find_image_name(task: &Task) -> Option<String> {
    let get_path = |url: &str| {
        let path = url.split_once("?d=").map_or(url.split('?').next().unwrap_or(url), |(_, path)| path);
        percent_decode_str(path).decode_utf8_lossy().into_owned()
    };
    let mut paths = task.data.values().filter_map(|value| value.as_str().map(get_path));
    let image = paths.find(|path| crate::picture::has_image_extension(path.as_ref()));
    image.or_else(|| task.data.get("image")?.as_str().map(get_path))
}

fn parse_region(value: &Value, parts: &[&Part], size: Option<(u32, u32)>) -> Result<Instance, Problem> {
    let (width, height) = size.ok_or("a region has no original_width and original_height; export as JSON")?;
    let scale = |[x, y]: [f64; 2]| Point::new(x * f64::from(width) / 100.0, y * f64::from(height) / 100.0);
    let to_pixels = |x: Option<f64>, y: Option<f64>| Some(scale([x?, y?]));
    let extent = to_pixels(value.width, value.height);
    let shape = match (to_pixels(value.x, value.y), extent, to_pixels(value.radius_x, value.radius_y)) {
        (Some(centre), _, Some(radii)) => {
            let rect = Rect::from_center_size(centre, (2.0 * radii.x, 2.0 * radii.y));
            shapes::make_rotated_box(rect, value.rotation, centre)
        }
        (Some(corner), Some(extent), _) => {
            shapes::make_rotated_box(Rect::from_points(corner, corner + extent.to_vec2()), value.rotation, corner)
        }
        _ if !value.points.is_empty() => shapes::make_free_polygon(value.points.iter().copied().map(scale).collect())?,
        (click, ..) => shapes::make_click(click.ok_or("a region lacks x or y; draw it again")?),
    };
    let label = parts.iter().find_map(|part| part.value.labels.first());
    let transcription = parts.iter().find_map(|part| Some(part.value.text.as_ref()?.join(" ")));
    shapes::set_names(shape, label.map(String::as_str), transcription.as_deref())
}
