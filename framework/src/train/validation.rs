//! Scores a model on the validation images, and calibrates its confidence and threshold by cross-validation.

use rayon::prelude::*;
use seqdet_data::score::{self, Evaluator, MatchStatus, Options, Rule, Scores};
use seqdet_data::{Instance, Record};

use crate::confidence::Candidate;
use crate::dataset::ImageCache;
use crate::task::Task;
use crate::{Card, Detector, Error, confidence};

/// Thresholds whose F is within this of the best are averaged, which is steadier than the best one.
const F_TOLERANCE: f64 = 0.7;
const FOLD_COUNT: usize = 4;

/// The size of a validation set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ValidationCounts {
    /// Its images.
    pub images: usize,
    /// The labels that are scored.
    pub instances: usize,
    /// How many of its images are training images too.
    pub training_images: usize,
}

impl ValidationCounts {
    /// With fewer images than this, the model's calibration is kept.
    pub const MIN_IMAGES: usize = 10;
    /// With fewer instances than this, the model's calibration is kept.
    pub const MIN_INSTANCES: usize = 50;

    /// Whether the set is large enough to fit a calibration.
    pub fn can_calibrate(self) -> bool {
        self.images >= Self::MIN_IMAGES && self.instances >= Self::MIN_INSTANCES
    }
}

/// What turns candidates into predictions.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    pub confidence: Vec<f64>,
    pub threshold: f64,
}

/// One image's labels, and a model's candidates on it.
pub struct ImagePredictions<'a> {
    labels: &'a [Instance],
    candidates: Vec<Candidate>,
}

/// Runs `detector` on each of `images`.
pub fn predict_images<'a>(detector: &Detector, images: &'a ImageCache) -> Result<Vec<ImagePredictions<'a>>, Error> {
    let predict = |(index, record): (usize, &'a Record)| {
        let candidates = detector.list_candidates(&*images.image(index)?);
        Ok(ImagePredictions { labels: &record.instances, candidates })
    };
    images.records.par_iter().enumerate().map(predict).collect()
}

/// The scoring protocol of a run.
#[derive(Clone, Copy)]
pub struct Validator {
    task: Task,
    rule: Rule,
    options: Options,
}

impl Validator {
    /// Uses the model's rule, or the point rule if `records` lack the shapes that it needs.
    pub fn new(task: Task, card: &Card, word_spotting: bool, records: &[Record]) -> Self {
        let rule = card.rule(task);
        let mut labels = records.iter().flat_map(|record| &record.instances).filter(|label| !label.is_ignored());
        let rule = if labels.any(|label| rule.missing(label).is_some()) { Rule::Point } else { rule };
        Self { task, rule, options: Options { word_spotting, ..Options::default() }.with_label_spacing(records) }
    }

    /// How many labels of `records` this protocol scores.
    pub fn count_instances(self, records: &[Record]) -> usize {
        let statuses = records
            .iter()
            .flat_map(|record| score::match_predictions(self.rule, self.options, &record.instances, &[]).ground_truth);
        statuses.filter(|status| *status != MatchStatus::Ignored).count()
    }

    /// Matches each image's predictions under its own calibration: all of them, or those that reach its threshold.
    fn match_images<'a, 'b>(
        self,
        images: impl Iterator<Item = (&'a ImagePredictions<'a>, &'b Calibration)>,
        applies_threshold: bool,
    ) -> Evaluator {
        let mut evaluator = Evaluator::new(self.rule, self.options);
        for (image, calibration) in images {
            let selected = confidence::select(&image.candidates, &calibration.confidence).into_iter();
            let kept = selected
                .map(|(_, instance)| instance)
                .filter(|instance| !applies_threshold || instance.confidence() >= calibration.threshold);
            evaluator.add(image.labels, &self.task.finish(kept.collect()));
        }
        evaluator
    }

    /// Matches all predictions of `images`, scored with the coefficients `confidence`.
    pub fn match_candidates<'a>(
        self,
        images: impl Iterator<Item = &'a ImagePredictions<'a>>,
        confidence: &[f64],
    ) -> Evaluator {
        let calibration = Calibration { confidence: confidence.to_vec(), threshold: 0.0 };
        self.match_images(images.map(|image| (image, &calibration)), false)
    }

    /// The pooled scores of `images`, where image `index` uses `calibrations[index % calibrations.len()]`.
    fn compute_scores(self, images: &[ImagePredictions], calibrations: &[Calibration]) -> Scores {
        let match_images = |applies_threshold| {
            self.match_images(images.iter().zip(calibrations.iter().cycle()), applies_threshold).at(0.0)
        };
        let mut scores = match_images(true);
        // Average precision ranks all predictions.
        if scores.map.is_some() {
            Scores { map: scores.map, ap: scores.ap, .. } = match_images(false);
        }
        scores
    }

    /// Fits the confidence to `images` and `documents`, and the threshold to `images`.
    fn fit_calibration(
        self,
        images: &[&ImagePredictions],
        documents: &[ImagePredictions],
        prior: &Calibration,
    ) -> Calibration {
        let mut calibration = prior.clone();
        // The confidence decides which candidates survive NMS, so the second fit sees the right examples.
        for _ in 0..2 {
            let mut examples = Vec::new();
            for ImagePredictions { labels, candidates } in images.iter().copied().chain(documents) {
                let (indices, kept): (Vec<usize>, Vec<Instance>) =
                    confidence::select(candidates, &calibration.confidence).into_iter().unzip();
                let statuses = score::match_predictions(self.rule, self.options, labels, &kept).predictions;
                let scored = indices.into_iter().zip(statuses).filter(|(_, status)| *status != MatchStatus::Ignored);
                examples
                    .extend(scored.map(|(index, status)| {
                        (candidates[index].features.as_slice(), status == MatchStatus::Matched)
                    }));
            }
            examples.retain(|(features, _)| !features.is_empty());
            calibration.confidence = confidence::fit(&examples, &prior.confidence);
        }
        let curve = self.match_images(images.iter().map(|&image| (image, &calibration)), false).curve();
        let best = curve.iter().map(|scores| scores.f).fold(0.0, f64::max);
        let thresholds: Vec<f64> =
            curve.iter().filter(|scores| scores.f > best - F_TOLERANCE).map(|scores| scores.threshold).collect();
        if best > F_TOLERANCE {
            calibration.threshold = thresholds[thresholds.len() / 2];
        }
        calibration
    }

    /// Scores a model, and returns the calibration to store with it. No image is scored by a calibration that it fitted.
    ///
    /// If `may_calibrate`, a new calibration is scored by K-fold cross-validation. It replaces `current` if it scores
    /// higher, or if there are `documents`, whose effect the score does not show.
    pub fn score_model(
        self,
        images: &[ImagePredictions],
        documents: &[ImagePredictions],
        current: Calibration,
        may_calibrate: bool,
    ) -> (Scores, Calibration) {
        let current_scores = self.compute_scores(images, std::slice::from_ref(&current));
        let fit_without = |fold: Option<usize>| {
            let others = images.iter().enumerate().filter(|(index, _)| Some(index % FOLD_COUNT) != fold);
            self.fit_calibration(&Vec::from_iter(others.map(|(_, image)| image)), documents, &current)
        };
        if may_calibrate {
            let folds: Vec<_> = (0..FOLD_COUNT).into_par_iter().map(|fold| fit_without(Some(fold))).collect();
            let scores = self.compute_scores(images, &folds);
            if (scores.primary_metric(), scores.f) > (current_scores.primary_metric(), current_scores.f)
                || !documents.is_empty()
            {
                let calibration = fit_without(None);
                return (Scores { threshold: calibration.threshold, ..scores }, calibration);
            }
        }
        (Scores { threshold: current.threshold, ..current_scores }, current)
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::Point;

    use super::*;
    use crate::task::{Location, TargetEncoder};

    struct WordTask;

    impl TargetEncoder for WordTask {
        fn name(&self) -> &'static str {
            "word"
        }
        fn summary(&self) -> &'static str {
            ""
        }
        fn location(&self) -> Location {
            Location::Nowhere
        }
        fn encode(&self, _: &Instance) -> Option<Vec<Point>> {
            Some(Vec::new())
        }
        fn decode(&self, _: &[Point], _: &mut Instance) {}
        fn rule(&self) -> Rule {
            Rule::Point
        }
    }

    /// The F and the threshold for images that each have one correct candidate, and a false one that scores 0.1 less.
    fn score_images(true_scores: &[f64], may_calibrate: bool) -> (f64, f64) {
        let build_word = |text: &str, score| Instance {
            text: Some(text.into()),
            point: Some(Point::ORIGIN),
            score,
            ..Instance::default()
        };
        let labels = [build_word("right", None)];
        let build_image = |&score: &f64| {
            let words = [build_word("right", Some(score)), build_word("wrong", Some(score - 0.1))];
            let candidates = words.map(Candidate::from);
            ImagePredictions { labels: &labels, candidates: candidates.into() }
        };
        let images: Vec<_> = true_scores.iter().map(build_image).collect();
        let validator = Validator { task: &WordTask, rule: Rule::Point, options: Options::default() };
        let current = Calibration { confidence: Vec::new(), threshold: 0.5 };
        let (scores, calibration) = validator.score_model(&images, &[], current, may_calibrate);
        (scores.f, calibration.threshold)
    }

    #[test]
    fn calibration_changes_only_if_allowed_and_better() {
        assert_eq!(score_images(&[0.305; 4], false), (0.0, 0.5));
        assert_eq!(score_images(&[0.305; 4], true), (100.0, 0.26));
        assert_eq!(score_images(&[0.595; 4], true), (100.0, 0.5));
    }

    #[test]
    fn no_image_is_scored_by_a_threshold_that_it_fitted() {
        // Fitted to all four, the threshold separates them perfectly. Fitted to the first three, it misses the last.
        assert_eq!(score_images(&[0.305, 0.305, 0.305, 0.225], true), (85.71, 0.22));
    }
}
