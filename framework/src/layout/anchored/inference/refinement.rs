//! Decodes doubtful words again, each from its own rectified crop.

use image::RgbImage;
use rayon::prelude::*;
use seqdet_data::{Character, Instance, Point, geometry};

use super::context::{Context, describe_contexts};
use super::encoding::{View, split_by_cell_count};
use super::hypothesis::Hypothesis;
use super::levels::Level;
use super::overlap::{Centerline, compute_priority, suppress_overlaps};
use super::rectification::{RectifiedRoi, USUAL_HEIGHT};
use super::{InferenceConfig, Pipeline, Recognizer};
use crate::task::Task;

/// Crops of one image that are packed into atlases together.
const CROP_GROUP_SIZE: usize = 128;
/// A word runs against its neighbors if its [`Context::direction_agreement`] is below this.
const MAX_OPPOSED_AGREEMENT: f64 = -0.4;

/// The crops in which to decode `hypothesis` again, with characters of `height` pixels; none if it is certain.
fn list_rois(hypothesis: &Hypothesis, context: &Context, height: f64, config: &InferenceConfig) -> Vec<RectifiedRoi> {
    let chars = &hypothesis.instance.chars;
    let probability = hypothesis.probability();
    let mut rois = Vec::new();
    if !hypothesis.has_converged && (probability < config.skip_refinement_probability || !hypothesis.is_complete) {
        rois.extend(RectifiedRoi::around(chars, hypothesis.is_complete, height));
    }
    if hypothesis.is_refined {
        return rois;
    }
    if probability < config.large_view_probability {
        rois.extend(RectifiedRoi::around(chars, hypothesis.is_complete, config.large_view_height));
    }
    let is_implausible = chars.len() > 2 && probability < config.flip_probability && context.direction_agreement < 0.5;
    if is_implausible || context.direction_agreement < MAX_OPPOSED_AGREEMENT {
        let flip =
            |character: &Character| Character { quad: [2, 3, 0, 1].map(|corner| character.quad[corner]), ..*character };
        rois.extend(RectifiedRoi::around(&chars.iter().rev().map(flip).collect::<Vec<_>>(), true, height));
    }
    rois
}

/// An instance of a crop, in the image. Its shape bends with the crop, and is then fitted anew.
fn project_instance(instance: Instance, roi: &RectifiedRoi, task: Task) -> Instance {
    let project = |point: Point| roi.crop.to_image(point);
    let chars = instance.chars.iter().map(|character| Character { quad: character.quad.map(project), ..*character });
    let mut word =
        geometry::build_word(chars.collect(), Instance { text: instance.text.clone(), ..Instance::default() });
    word.keypoints = instance.keypoints.iter().map(|(name, point)| (name.clone(), point.map(project))).collect();
    let mut points = None;
    if let Some(outline) = (Instance { chars: Vec::new(), ..instance }).outline() {
        let (top, bottom) = geometry::edges(&outline);
        let sample_edge = |edge: &[Point]| {
            Vec::from_iter((0..=8).map(|step| project(geometry::interpolate_polyline(edge, f64::from(step) / 8.0))))
        };
        word.polygon = sample_edge(&top).into_iter().chain(sample_edge(&bottom).into_iter().rev()).collect();
        points = task.encode(&word);
    }
    word.polygon.clear();
    if let Some(points) = points {
        task.decode(&points, &mut word);
    }
    word
}

/// A crop in which to decode a word again.
struct Crop<'a> {
    word: &'a Hypothesis,
    roi: RectifiedRoi,
}

impl<R: Recognizer> Pipeline<'_, R> {
    /// Appends new hypotheses for the doubtful ones of each image. A new one frames its word better, so it is refined
    /// in turn.
    pub(super) fn refine_hypotheses(&self, images: &[&RgbImage], hypotheses: &mut [Vec<Hypothesis>], task: Task) {
        let mut first_new = vec![0; images.len()];
        for round in 0..self.config.inference.refinement_heights.len() {
            let list_crops =
                |(hypotheses, &first): (_, &usize)| self.list_crops(Vec::as_slice(hypotheses), first, round);
            let crops: Vec<Vec<Crop>> = hypotheses.par_iter().zip(&first_new).map(list_crops).collect();
            let groups = crops.iter().flat_map(|crops| crops.chunks(CROP_GROUP_SIZE)).collect();
            let count_cells = |group: &&[Crop]| {
                group.iter().map(|crop| crop.roi.area().area() as usize / self.cell_side().pow(2)).sum()
            };
            let batches = split_by_cell_count(groups, self.config.inference.max_cell_count / 2, count_cells);
            let refined = Vec::from_iter(batches.iter().flat_map(|groups| self.decode_crops(images, groups, task)));
            first_new = hypotheses.iter().map(Vec::len).collect();
            refined.into_iter().for_each(|word| hypotheses[word.peak.image_index].push(word));
        }
    }

    /// The crops of round number `round` for the `hypotheses` of one image, from index `first` on.
    fn list_crops<'a>(&self, hypotheses: &'a [Hypothesis], first: usize, round: usize) -> Vec<Crop<'a>> {
        let config = &self.config.inference;
        let min_priority = if round == 0 { config.min_refinement_priority } else { config.min_repeat_priority };
        let promising = hypotheses[first..].iter().filter(|word| compute_priority(word) > min_priority);
        let words = suppress_overlaps(promising.collect());
        let contexts = match round {
            0 => describe_contexts(words.par_iter().copied(), hypotheses),
            _ => vec![Context::default(); words.len()],
        };
        let mut crops = Vec::new();
        for (word, context) in words.into_iter().zip(&contexts) {
            let rois = list_rois(word, context, config.refinement_heights[round], config);
            crops.extend(rois.into_iter().map(|roi| Crop { word, roi }));
        }
        crops
    }

    /// The hypotheses in each crop that overlap the one that it was cut around.
    fn decode_crops(&self, images: &[&RgbImage], groups: &[&[Crop]], task: Task) -> Vec<Hypothesis> {
        let crops: Vec<&Crop> = groups.iter().copied().flatten().collect();
        let pixels: Vec<_> = crops.par_iter().map(|crop| crop.roi.cut(images[crop.word.peak.image_index])).collect();
        let levels = Vec::from_iter(pixels.iter().map(|pixels| Level::new(pixels, self.cell_side())));
        let mut views = levels
            .iter()
            .enumerate()
            .map(|(index, level)| View::cover(crops[index].word.peak.image_index, index, level));
        let views = Vec::from_iter(groups.iter().map(|group| Vec::from_iter(views.by_ref().take(group.len()))));
        let pyramid = self.encode_packed_views(&views);
        let mut peaks = pyramid.find_peaks(self.config.inference.min_peak_score);
        peaks.retain(|peak| crops[peak.view].roi.may_start_at(peak.image_position));
        let project = |hypothesis: Hypothesis| {
            let Crop { word: original, roi } = crops[hypothesis.peak.view];
            // A word that touches the crop's edge may be a part of one.
            let inner = roi.area().inflate(-USUAL_HEIGHT, -USUAL_HEIGHT / 2.0);
            let is_inside =
                hypothesis.instance.chars.iter().all(|character| inner.contains(geometry::centre(&character.quad)));
            // A crop has less context than the original view, so that view's attributes are preferred.
            let source = if original.is_complete { &original.instance } else { &hypothesis.instance };
            let (label, attributes) = (source.label.clone(), source.attributes.clone());
            let hypothesis = Hypothesis {
                is_complete: hypothesis.is_complete && is_inside,
                is_refined: true,
                has_converged: original.is_refined && is_inside && original.instance.text == hypothesis.instance.text,
                instance: Instance { label, attributes, ..project_instance(hypothesis.instance, roi, task) },
                ..hypothesis
            };
            Centerline::new(&hypothesis).overlaps(&Centerline::new(original)).then_some(hypothesis)
        };
        self.decode_peaks(&pyramid, peaks, task).into_par_iter().filter_map(project).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeModel, TASK, draw_squares};
    use super::*;

    #[test]
    fn a_doubtful_word_is_decoded_again_at_the_usual_height() {
        let model = FakeModel::new();
        let image = draw_squares(200, 200, &[(100, 100)], 10);
        let mut hypotheses = [vec![model.build_hypothesis("A", 100.0, 100.0)]];
        model.build_pipeline(560).refine_hypotheses(&[&image], &mut hypotheses, TASK);
        assert_eq!(hypotheses[0].len(), 1);

        hypotheses[0][0].log_probabilities[0] = -0.5;
        model.build_pipeline(560).refine_hypotheses(&[&image], &mut hypotheses, TASK);
        let [_, refined] = &hypotheses[0][..] else { panic!("{hypotheses:?}") };
        assert!(refined.is_refined && refined.probability() == 1.0 && (18.0..=22.0).contains(&refined.view_height));
        assert!(refined.bounds().center().distance(Point::new(105.0, 105.0)) < 3.5);
    }

    #[test]
    fn a_certain_word_that_runs_against_its_line_is_tried_upside_down() {
        let word = FakeModel::new().build_hypothesis("6", 100.0, 100.0);
        let context = Context { direction_agreement: -0.9, ..Context::default() };
        let [roi] = &list_rois(&word, &context, 20.0, &InferenceConfig::default())[..] else { panic!("one crop") };
        let top_left = roi.crop.to_image(Point::ZERO);
        assert!(top_left.x > 110.0 && top_left.y > 110.0);
    }
}
