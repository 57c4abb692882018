//! Crowded objects get markers and a legend in place of captions.

use std::collections::BTreeMap;

use super::canvas::{Canvas, Colour};
use crate::geometry::SpatialIndex;
use crate::{Instance, Point};

/// Fewer objects than this always get captions, and more than `MAX_CAPTION_COUNT` never do.
const MIN_CROWD_COUNT: usize = 8;
const MAX_CAPTION_COUNT: usize = 30;
/// The fraction of captions that may cover another object.
const MAX_COVERING_FRACTION: f64 = 0.15;

/// Whether `instances` are objects whose captions would cover too many of them.
pub(super) fn is_crowded<'a>(canvas: &Canvas, instances: impl Iterator<Item = &'a Instance>) -> bool {
    let mut objects: Vec<(&str, Point)> = Vec::new();
    for instance in instances {
        if instance.text.is_some() {
            return false;
        }
        objects.extend(instance.location().map(|point| (instance.name(), point)));
    }
    if !(MIN_CROWD_COUNT..=MAX_CAPTION_COUNT).contains(&objects.len()) {
        return objects.len() > MAX_CAPTION_COUNT;
    }
    let index = SpatialIndex::from_points(objects.iter().map(|&(_, point)| Some(point)));
    let covers_other = |&(own, &(name, point)): &(usize, &(&str, Point))| {
        let caption = canvas.estimate_tag_bounds(name, point);
        let covered = index.find_intersecting(caption.inflate(caption.height(), caption.height()));
        covered.iter().any(|&other| other != own)
    };
    objects.iter().enumerate().filter(covers_other).count() as f64 > MAX_COVERING_FRACTION * objects.len() as f64
}

/// A legend entry, with a count, for each distinct pair of a name and a colour among `markers`.
pub(super) fn list_entries<'a>(markers: impl Iterator<Item = (&'a str, Colour)>) -> Vec<(String, Colour)> {
    let mut counts = BTreeMap::<_, usize>::new();
    markers.for_each(|marker| *counts.entry(marker).or_default() += 1);
    counts.into_iter().map(|((name, colour), count)| (format!("{name}: {count}"), colour)).collect()
}
