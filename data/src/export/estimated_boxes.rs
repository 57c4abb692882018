//! Boxes for words that are only points, for the formats that require an area.

use crate::{Record, Rect, hierarchy};

/// The estimated text height, as a fraction of the image's shorter side.
const RELATIVE_HEIGHT: f64 = 0.025;
const MIN_HEIGHT: f64 = 8.0;
/// A character's width over its height.
const CHARACTER_ASPECT_RATIO: f64 = 0.5;

/// A copy of `record` in which every instance has a shape, unless all have one already.
///
/// A word without any location gets the box of the whole image.
pub(super) fn add_missing_boxes(record: &Record) -> Option<Record> {
    if record.instances.iter().all(|instance| instance.outline().is_some()) {
        return None;
    }
    let mut record = record.clone();
    // Lines are found from the points, since the boxes are only estimates.
    if !hierarchy::is_arranged(&record.instances) {
        record.instances = hierarchy::arrange(record.instances);
    }
    let image_bounds = record.size.map(|(width, height)| Rect::new(0.0, 0.0, width.into(), height.into()));
    let height = image_bounds.map_or(0.0, |bounds| RELATIVE_HEIGHT * bounds.size().min_side()).max(MIN_HEIGHT);
    for instance in record.instances.iter_mut().filter(|instance| instance.outline().is_none()) {
        let width = CHARACTER_ASPECT_RATIO * height * instance.name().chars().count().max(1) as f64;
        instance.rect = match (instance.point, image_bounds) {
            (Some(point), Some(bounds)) => {
                let centre = (point.x.clamp(0.0, bounds.x1), point.y.clamp(0.0, bounds.y1));
                Some(Rect::from_center_size(centre, (width, height)).intersect(bounds))
            }
            (Some(point), None) => Some(Rect::from_center_size(point, (width, height))),
            (None, bounds) => bounds.or(Some(Rect::new(0.0, 0.0, width, height))),
        };
    }
    Some(record)
}
