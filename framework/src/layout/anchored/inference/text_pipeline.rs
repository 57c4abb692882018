//! Text spotting, one line for each stage.

use image::RgbImage;
use rayon::prelude::*;

use super::context::describe_contexts;
use super::ensembling::vote_on_characters;
use super::hypothesis::Hypothesis;
use super::overlap::{Centerline, list_overlaps};
use super::page_rotation::{find_page_rotation, rotate_upright};
use super::scripts::resolve_scripts;
use super::{Pipeline, Recognizer, confidence};
use crate::confidence::Candidate;
use crate::task::Task;

impl<R: Recognizer> Pipeline<'_, R> {
    /// The word candidates in each of `images`. The detector scores them, and applies NMS.
    pub fn detect_text(&self, images: &[&RgbImage], task: Task) -> Vec<Vec<Candidate>> {
        let finish_image = |(image, hypotheses): (&&RgbImage, Vec<Hypothesis>)| {
            let Some(turns) = find_page_rotation(&hypotheses, self.config.inference.page_rotation_fraction) else {
                return self.build_candidates(image, hypotheses);
            };
            let (upright, to_image) = rotate_upright(image, turns);
            let mut candidates = self.build_candidates(&upright, self.find_words(&[&upright], task).remove(0));
            candidates.iter_mut().for_each(|candidate| candidate.instance = candidate.instance.transformed(to_image));
            candidates
        };
        images.par_iter().zip(self.find_words(images, task)).map(finish_image).collect()
    }

    /// The stages that run the network.
    fn find_words(&self, images: &[&RgbImage], task: Task) -> Vec<Vec<Hypothesis>> {
        let mut hypotheses = self.decode_pyramids(images, task);
        self.refine_hypotheses(images, &mut hypotheses, task);
        hypotheses.iter_mut().for_each(|hypotheses| hypotheses.retain(|hypothesis| hypothesis.is_complete));
        hypotheses
    }

    /// The stages that weigh the hypotheses against each other.
    fn build_candidates(&self, image: &RgbImage, mut hypotheses: Vec<Hypothesis>) -> Vec<Candidate> {
        resolve_scripts(&mut hypotheses, &self.schema.symbols);
        self.merge_lone_zero_probabilities(&mut hypotheses);
        let centerlines: Vec<Centerline> = hypotheses.iter().map(Centerline::new).collect();
        let overlaps = list_overlaps(&centerlines);
        let contexts = describe_contexts(&hypotheses, &hypotheses);
        vote_on_characters(&mut hypotheses, &centerlines, &overlaps);
        let rescored = self.rescore_hypotheses(&hypotheses, &contexts);
        let features = confidence::compute_features(image, &hypotheses, &rescored, &contexts, &overlaps);
        let mut candidates = Vec::new();
        for (((mut hypothesis, text), features), overlaps) in
            hypotheses.into_iter().zip(rescored).zip(features).zip(overlaps)
        {
            hypothesis.set_symbols(&text.symbols, &self.schema.symbols);
            candidates.push(Candidate { instance: hypothesis.instance, features, overlaps });
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeModel, TASK, draw_squares};
    use crate::confidence::select;

    #[test]
    fn views_of_one_word_give_one_instance() {
        // The fake model moves a square to the center of its cell. These are near one on every level.
        let image = draw_squares(400, 300, &[(112, 112), (272, 192)], 16);
        let candidates = FakeModel::new().build_pipeline(600).detect_text(&[&image], TASK).concat();
        assert!(candidates.len() >= 6);
        let selected = select(&candidates, &[]);
        assert_eq!(selected.len(), 2);
        assert!(selected.iter().all(|(_, word)| word.name() == "A" && word.confidence() > 0.9));
    }

    #[test]
    fn a_batch_gives_each_image_its_own_candidates() {
        let model = FakeModel::new();
        let pipeline = model.build_pipeline(560);
        let images = [(1300, 8), (300, 0), (400, 16), (700, 10)]
            .map(|(side, square)| draw_squares(side, side, &[(96, 96), (side - 60, 200)], square));
        let separate = images.each_ref().map(|image| pipeline.detect_text(&[image], TASK).concat());
        assert_eq!(separate.each_ref().map(Vec::is_empty), [false, true, false, false]);
        assert_eq!(format!("{:?}", pipeline.detect_text(&images.each_ref(), TASK)), format!("{separate:?}"));
    }

    #[test]
    fn a_character_that_fills_its_image_is_found() {
        let candidates =
            FakeModel::new().build_pipeline(560).detect_text(&[&draw_squares(90, 90, &[(0, 0)], 88)], TASK).concat();
        assert_eq!(select(&candidates, &[]).len(), 1);
    }
}
