//! Building instances from the shapes that label formats have in common.

use std::collections::HashMap;
use std::hash::Hash;

use unicode_normalization::UnicodeNormalization;

use super::parse_context::Problem;
use crate::{Affine, Instance, Point, Rect, geometry};

/// Points from `x1, y1, x2, y2, …`.
pub(super) fn pair_coordinates(coordinates: &[f64]) -> Result<Vec<Point>, Problem> {
    match coordinates.as_chunks() {
        (pairs, []) => Ok(to_points(pairs)),
        _ => Err(format!("{} coordinates do not make x,y pairs", coordinates.len())),
    }
}

pub(super) fn to_points(pairs: &[[f64; 2]]) -> Vec<Point> {
    pairs.iter().copied().map(to_point).collect()
}

pub(super) fn to_point([x, y]: [f64; 2]) -> Point {
    Point::new(x, y)
}

/// A transcribed text polygon.
pub(super) fn make_word(polygon: Vec<Point>, text: &str) -> Instance {
    Instance { polygon, text: Some(text.to_owned()), ..Instance::default() }
}

pub(super) fn make_click(point: Point) -> Instance {
    Instance { point: Some(point), ..Instance::default() }
}

/// A box rotated clockwise about `pivot`: a polygon unless it stays axis-aligned and upright.
pub(super) fn make_rotated_box(rect: Rect, degrees: f64, pivot: Point) -> Instance {
    if degrees % 360.0 == 0.0 {
        return Instance { rect: Some(rect.abs()), ..Instance::default() };
    }
    let rotation = Affine::rotate_about(degrees.to_radians(), pivot);
    Instance { polygon: geometry::corners(rect).map(|corner| rotation * corner).into(), ..Instance::default() }
}

/// A polygon that was drawn freely, so that its halves need not be a top and a bottom edge.
pub(super) fn make_free_polygon(polygon: Vec<Point>) -> Result<Instance, Problem> {
    if polygon.len() < 3 {
        return Err(format!("a polygon has only {} points; draw it again", polygon.len()));
    }
    let central = geometry::central_point(&polygon);
    let has_edges = polygon.len().is_multiple_of(2) && geometry::contains(&polygon, central);
    let point = if has_edges { Some(central) } else { geometry::find_interior_point(&polygon) };
    Ok(Instance { point, polygon, ..Instance::default() })
}

/// Sets a shape's class and transcription. `Some("")` is a transcription field that was left empty.
///
/// [`super::transcriptions`] decides later, for the whole data set, what a missing one means.
pub(super) fn set_names(
    shape: Instance,
    label: Option<&str>,
    transcription: Option<&str>,
) -> Result<Instance, Problem> {
    let label = label.map(str::trim).filter(|label| !label.is_empty()).map(str::to_owned);
    let text = transcription.map(|text| text.trim().to_owned());
    if label.is_none() && text.is_none() {
        return Err("a shape has neither a label nor a transcription; give it one".into());
    }
    Ok(Instance { label, text, ..shape })
}

/// One shape of an image, with its line and the group of which it may be a part.
pub(super) struct GroupedShape<G> {
    pub line: Option<usize>,
    pub group: Option<G>,
    pub instance: Result<Instance, Problem>,
}

/// Merges the areas with equal group, class and transcription into one instance each.
///
/// The instance has the box around all of its parts, and the point of the largest.
pub(super) fn merge_parts<G: Clone + Eq + Hash>(shapes: Vec<GroupedShape<G>>) -> Vec<GroupedShape<G>> {
    let mut merged: Vec<GroupedShape<G>> = Vec::with_capacity(shapes.len());
    // The index in `merged` and the largest part's area, for each instance.
    let mut groups = HashMap::new();
    for shape in shapes {
        if let (Some(group), Ok(part)) = (&shape.group, &shape.instance)
            && let Some(bounds) = part.bounds()
        {
            let names = [&part.label, &part.text].map(|name| name.as_ref().map(|name| name.nfc().collect::<String>()));
            let key = (group.clone(), names);
            let (index, max_area) = groups.entry(key).or_insert((merged.len(), bounds.area()));
            if let Some(GroupedShape { instance: Ok(whole), .. }) = merged.get_mut(*index) {
                let whole_bounds = whole.bounds().unwrap_or(bounds);
                let point = if bounds.area() > *max_area {
                    part.point.unwrap_or(bounds.center())
                } else {
                    whole.point.unwrap_or(whole_bounds.center())
                };
                *max_area = bounds.area().max(*max_area);
                whole.point = Some(point);
                whole.rect = Some(whole_bounds.union(bounds));
                whole.polygon.clear();
                continue;
            }
        }
        merged.push(shape);
    }
    merged
}
