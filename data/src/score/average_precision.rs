//! Matching points to objects, and average precision.

use super::{MatchResult, match_greedily};
use crate::geometry::SpatialIndex;
use crate::{Instance, Point, Rect};

pub(super) fn match_predictions(radius: f64, truth: &[Instance], predicted: &[Instance]) -> MatchResult {
    let get_region = |label: &Instance| {
        label.bounds().or_else(|| Some(Rect::from_center_size(label.point?, (2.0 * radius, 2.0 * radius))))
    };
    let index = SpatialIndex::new(truth.iter().map(get_region));
    let list_candidates = |prediction: &Instance| {
        let point = prediction.location().filter(|point| point.is_finite());
        point.map(|point| index.find_near(point, 0.0)).unwrap_or_default()
    };
    let compute_cost =
        |label: &Instance, prediction: &Instance| measure_hit_distance(label, prediction.location()?, radius);
    match_greedily(truth, predicted, |instance| instance.label.as_deref(), list_candidates, compute_cost)
}

/// The distance to an object's centre, if the point is in the object's box or, without a box, within `radius`.
fn measure_hit_distance(object: &Instance, at: Point, radius: f64) -> Option<f64> {
    match object.bounds() {
        Some(rect) => (rect.union_pt(at) == rect).then(|| rect.center().distance(at)),
        None => Some(object.point?.distance(at)).filter(|&distance| distance <= radius),
    }
}

/// VOC's all-point interpolated average precision of a class's hits and misses, highest score first.
pub(super) fn compute_average_precision(ranked: impl Iterator<Item = bool>, ground_truth_count: usize) -> f64 {
    let ranks: Vec<_> = (1_u32..).zip(ranked).filter_map(|(rank, is_match)| is_match.then_some(rank)).collect();
    let (mut best, mut sum) = (0.0_f64, 0.0);
    for (earlier, &rank) in ranks.iter().enumerate().rev() {
        best = best.max((earlier + 1) as f64 / f64::from(rank));
        sum += best;
    }
    sum / ground_truth_count.max(1) as f64
}
