//! Which hypotheses cover the same characters, by the overlap of their centerlines.

use kurbo::{Line, ParamCurveNearest};
use rayon::prelude::*;
use seqdet_data::geometry::{self, SpatialIndex};
use seqdet_data::{Point, Rect};

use super::hypothesis::Hypothesis;
use crate::nms::suppress_non_maxima;

/// A character lies on a centerline within this fraction of the line's character height.
const MAX_DISTANCE: f64 = 0.42;
/// Two centerlines overlap if more than this fraction of either's characters lies on the other.
const MIN_COVERAGE: f64 = 0.34;
/// Words whose heights differ by this factor do not overlap: one may be printed on the other.
const MAX_HEIGHT_RATIO: f64 = 3.0;
/// Two characters are the same one within this fraction of their height.
const MAX_CHARACTER_DISTANCE: f64 = 0.3;

/// The centers of a hypothesis's characters, in the image's pixels.
pub struct Centerline {
    centers: Vec<Point>,
    height: f64,
    bounds: Rect,
}

impl Centerline {
    pub fn new(hypothesis: &Hypothesis) -> Self {
        let centers = hypothesis.instance.chars.iter().map(|character| geometry::centre(&character.quad)).collect();
        Self { centers, height: hypothesis.height(), bounds: hypothesis.bounds() }
    }

    /// The fraction of `other`'s characters that lie on this line.
    fn compute_coverage(&self, other: &Self) -> f64 {
        let max_square = (MAX_DISTANCE * self.height).powi(2);
        let is_on_line = |point: &&Point| {
            let is_near = |pair: &[Point]| Line::new(pair[0], pair[1]).nearest(**point, 1e-3).distance_sq < max_square;
            self.centers[0].distance_squared(**point) < max_square || self.centers.windows(2).any(is_near)
        };
        other.centers.iter().filter(is_on_line).count() as f64 / other.centers.len() as f64
    }

    fn find_nearest(&self, point: Point) -> usize {
        let get_distance = |index: &usize| self.centers[*index].distance_squared(point);
        (0..self.centers.len())
            .min_by(|a, b| get_distance(a).total_cmp(&get_distance(b)))
            .expect("a hypothesis has a character")
    }

    /// The index of the character of `other` that is at this line's character `index`.
    pub fn find_counterpart(&self, index: usize, other: &Self) -> Option<usize> {
        let other_index = other.find_nearest(self.centers[index]);
        let center = other.centers[other_index];
        let is_near = center.distance(self.centers[index]) < MAX_CHARACTER_DISTANCE * self.height;
        (is_near && self.find_nearest(center) == index).then_some(other_index)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.height.max(other.height) < MAX_HEIGHT_RATIO * self.height.min(other.height)
            && self.bounds.overlaps(other.bounds)
            && (self.compute_coverage(other) > MIN_COVERAGE || other.compute_coverage(self) > MIN_COVERAGE)
    }
}

/// For each of `centerlines`, the indices of those that overlap it.
pub fn list_overlaps(centerlines: &[Centerline]) -> Vec<Vec<usize>> {
    let index = SpatialIndex::new(centerlines.iter().map(|centerline| Some(centerline.bounds)));
    let list_for_line = |(own, centerline): (usize, &Centerline)| {
        let nearby = index.find_intersecting(centerline.bounds).into_iter();
        nearby.filter(|&other| other != own && centerline.overlaps(&centerlines[other])).collect()
    };
    centerlines.par_iter().with_min_len(256).enumerate().map(list_for_line).collect()
}

/// NMS that needs no calibration: it prefers long, probable words at strong peaks. The best comes first.
pub fn suppress_overlaps(hypotheses: Vec<&Hypothesis>) -> Vec<&Hypothesis> {
    suppress_overlaps_by(hypotheses, compute_priority)
}

/// NMS that prefers a high `get_rank`. The best comes first.
pub fn suppress_overlaps_by(mut hypotheses: Vec<&Hypothesis>, get_rank: fn(&Hypothesis) -> f64) -> Vec<&Hypothesis> {
    hypotheses.sort_by(|a, b| get_rank(b).total_cmp(&get_rank(a)));
    let overlaps = list_overlaps(&hypotheses.iter().copied().map(Centerline::new).collect::<Vec<_>>());
    let kept = suppress_non_maxima((0..hypotheses.len()).collect(), |index| &overlaps[index]);
    kept.into_iter().map(|index| hypotheses[index]).collect()
}

/// How much a hypothesis promises, beside those that overlap it.
pub fn compute_priority(hypothesis: &Hypothesis) -> f64 {
    hypothesis.token_probability() * (f64::from(hypothesis.peak.score) * hypothesis.len() as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use super::super::testing::FakeModel;
    use super::*;

    #[test]
    fn a_whole_word_suppresses_its_part_and_not_its_neighbors() {
        let model = FakeModel::new();
        let words = [("den", 30.0, 1.0), ("garden", 0.0, 0.0), ("a", 64.0, 0.0), ("below", 0.0, 10.0)];
        let hypotheses = words.map(|(text, x, y)| model.build_hypothesis(text, x, y));
        let kept = suppress_overlaps(hypotheses.iter().collect());
        assert_eq!(Vec::from_iter(kept.iter().map(|word| word.instance.name())), ["garden", "below", "a"]);
    }
}
