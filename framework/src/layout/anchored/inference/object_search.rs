//! Searches a large image again at twice the size, for as long as its finest view finds many objects.
//!
//! So an untiled model reads a crowd or a mosaic at the scale of its objects, and a portrait at the usual one.

use image::RgbImage;
use seqdet_data::geometry::SpatialIndex;

use super::hypothesis::{Hypothesis, find_top_symbol};
use super::object_clusters::DetectionCluster;
use super::{Pipeline, Recognizer};
use crate::confidence::Candidate;
use crate::task::Task;

/// The image is not enlarged by more than this for the view without zoom.
const MAX_SCALE: f64 = 1.1;
/// A weaker object of a coarser search is dropped. In a crowded image it is mostly a group of small ones.
const MIN_KEPT_STRENGTH: f64 = 0.3;

impl<R: Recognizer> Pipeline<'_, R> {
    /// Whether the objects are too small for the views that gave `hypotheses`.
    fn has_small_objects(&self, hypotheses: &[Hypothesis]) -> bool {
        let zooms = &self.config.zooms;
        let mut evidence = vec![0.0; zooms.len()];
        for hypothesis in hypotheses {
            let (_, probability) = find_top_symbol(hypothesis.alternatives[0].iter().copied());
            evidence[hypothesis.peak.view] += f64::from(hypothesis.peak.score * probability).powi(2);
        }
        let find_max = |is_selected: &dyn Fn(f64) -> bool| {
            (0..zooms.len()).filter(|&view| is_selected(zooms[view])).map(|view| evidence[view]).reduce(f64::max)
        };
        let config = &self.config.inference;
        let finest_zoom = zooms.iter().copied().fold(1.0, f64::max);
        let (Some(finest), Some(coarse)) = (find_max(&|zoom| zoom == finest_zoom), find_max(&|zoom| zoom <= 1.0))
        else {
            return false;
        };
        finest > config.min_small_object_evidence + config.small_object_ratio * coarse
    }

    /// The candidates of `image` at the size that suits it, given the `hypotheses` at the model's own size.
    pub(super) fn search_sizes(&self, image: &RgbImage, mut hypotheses: Vec<Hypothesis>, task: Task) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        // For each of the first candidates, which a coarser search found, the radius in which it has duplicates.
        let mut radii = Vec::new();
        let mut pipeline = Pipeline { ..*self };
        let mut size = self.config.size;
        while 2 * size <= self.config.inference.max_size_factor * self.config.size
            && 2.0 * pipeline.compute_object_scale(image) <= MAX_SCALE
            && self.has_small_objects(&hypotheses)
        {
            // The next search has no view that is coarse enough for these.
            let is_large = |cluster: &DetectionCluster| {
                cluster.detections[0].cell_side > 1.0 && cluster.strength > MIN_KEPT_STRENGTH
            };
            candidates.extend(pipeline.build_object_candidates(image, &hypotheses, is_large));
            radii.resize(candidates.len(), self.config.inference.cluster_radius / pipeline.compute_cell_scale(image));
            size *= 2;
            pipeline.size = Some(size);
            hypotheses = pipeline.decode_views(&[image], task).remove(0);
        }
        candidates.extend(pipeline.build_object_candidates(image, &hypotheses, |_| true));
        mark_duplicates(&mut candidates, &radii);
        candidates
    }
}

/// Makes each of the first `candidates` compete in NMS with those of its class from later searches within its radius.
fn mark_duplicates(candidates: &mut [Candidate], radii: &[f64]) {
    let index = SpatialIndex::from_points(candidates.iter().map(|candidate| candidate.instance.point));
    for (own, &radius) in radii.iter().enumerate() {
        for other in index.find_near(candidates[own].instance.point.unwrap_or_default(), radius) {
            let is_later = radii.get(other).is_none_or(|&other_radius| other_radius < radius);
            if is_later && candidates[own].instance.label == candidates[other].instance.label {
                candidates[own].overlaps.push(other);
                candidates[other].overlaps.push(own);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeModel, TASK, draw_squares};
    use super::*;
    use crate::confidence::select;

    #[test]
    fn small_objects_are_sought_at_a_larger_size_and_large_ones_are_kept() {
        let mut model = FakeModel::new();
        model.config.size = 200;
        model.config.zooms = vec![0.5, 1.0, 1.5];
        let mut image = draw_squares(800, 800, &Vec::from_iter((0..6).map(|index| (40 + 120 * index, 40))), 22);
        for (corner, side) in [((400, 400), 240), ((120, 640), 12)] {
            image::imageops::replace(&mut image, &RgbImage::new(side, side), corner.0, corner.1);
        }
        let count_objects = |size| {
            let pipeline = Pipeline { size, ..model.build_pipeline(0) };
            select(&pipeline.detect_objects(&[&image], TASK).concat(), &[]).len()
        };
        assert_eq!([Some(200), None].map(count_objects), [7, 8]);
    }
}
