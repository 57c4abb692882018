//! Accumulating matches over images.

use std::collections::BTreeMap;

use super::counting::{CountError, Thresholds, fit_unbiased_threshold};
use super::metrics::{Counts, percent};
use super::{MatchStatus, Options, Rule, Scores, average_precision, hiertext, match_predictions};
use crate::Instance;

/// The matches in many images, from which scores at any threshold follow.
#[derive(Clone, Debug)]
pub struct Evaluator {
    rule: Rule,
    options: Options,
    image_count: usize,
    /// Whether the radius applied to any label.
    has_point_objects: bool,
    /// Words all have the class "".
    classes: BTreeMap<String, ClassMatches>,
    /// Labels and predictions for the hierarchy, whose lines change with the threshold.
    images: Vec<(Vec<Instance>, Vec<Instance>)>,
}

#[derive(Clone, Debug, Default)]
struct ClassMatches {
    /// The image index of each scored label.
    labels: Vec<usize>,
    outcomes: Vec<Outcome>,
}

/// A counted prediction.
#[derive(Clone, Copy, Debug)]
struct Outcome {
    score: f64,
    is_match: bool,
    image_index: usize,
}

impl Evaluator {
    /// An evaluator without images.
    pub fn new(rule: Rule, options: Options) -> Self {
        Self { rule, options, image_count: 0, has_point_objects: false, classes: BTreeMap::new(), images: Vec::new() }
    }

    /// Matches one more image.
    pub fn add(&mut self, truth: &[Instance], predicted: &[Instance]) {
        let result = match_predictions(self.rule, self.options, truth, predicted);
        let image_index = self.image_count;
        for (label, status) in truth.iter().zip(result.ground_truth) {
            if status != MatchStatus::Ignored {
                self.get_class(label).labels.push(image_index);
                self.has_point_objects |= self.rule == Rule::Objects && label.bounds().is_none();
            }
        }
        for (prediction, status) in predicted.iter().zip(result.predictions) {
            if status != MatchStatus::Ignored {
                let is_match = status == MatchStatus::Matched;
                self.get_class(prediction).outcomes.push(Outcome {
                    score: prediction.confidence(),
                    is_match,
                    image_index,
                });
            }
        }
        if self.rule == Rule::Hierarchy {
            self.images.push((truth.to_vec(), predicted.to_vec()));
        }
        self.image_count += 1;
    }

    /// The scores of the predictions that reach a threshold, or that of their class. Average precision ranks them all.
    pub fn at(&self, thresholds: impl Into<Thresholds>) -> Scores {
        let thresholds = &thresholds.into();
        let mut scores = self.count_at(thresholds);
        scores.radius = self.has_point_objects.then(|| round_to_hundredths(self.options.get_radius()));
        let labelled = self.classes.iter().filter(|(_, class)| !class.labels.is_empty());
        if self.rule.is_ranked() {
            let ap: Vec<_> = labelled.map(|(name, class)| (name, class.average_precision())).collect();
            scores.map = Some(percent(ap.iter().fold(0.0, |sum, (_, ap)| sum + ap), ap.len()));
            scores.ap = ap.into_iter().map(|(name, ap)| (name.clone(), percent(ap, 1))).collect();
            let errors = self.classes.iter().filter_map(|(name, class)| {
                Some((name.clone(), class.compute_count_error(thresholds.get(name), self.image_count)?))
            });
            scores.counts = errors.collect();
        } else if let Rule::Custom(_) = self.rule {
            scores.class_f =
                labelled.map(|class| (class.0.clone(), count_matches([class], thresholds).scores().f)).collect();
        } else if self.rule == Rule::Hierarchy {
            let levels = hiertext::evaluate_levels(self.options, &self.images, thresholds.default);
            (scores.precision, scores.recall, scores.f) = (levels.word.precision, levels.word.recall, levels.word.f);
            scores.levels = Some(levels);
        }
        scores
    }

    /// The scores at the lowest of the thresholds 0.00 to 0.99 that gives the best F.
    pub fn best(&self) -> Scores {
        let best = self.curve().into_iter().min_by(|a, b| b.f.total_cmp(&a.f));
        self.at(best.map_or(0.0, |scores| scores.threshold))
    }

    /// Precision, recall and F at the thresholds 0.00 to 0.99.
    pub fn curve(&self) -> Vec<Scores> {
        (0..100).map(|step| self.count_at(&(f64::from(step) / 100.0).into())).collect()
    }

    /// The threshold at which the predictions of all classes together are as many as the labels.
    pub fn fit_count_threshold(&self) -> Option<f64> {
        fit_unbiased_threshold(|threshold| count_matches(&self.classes, &threshold.into()))
    }

    /// For each class with at least `min_label_count` labels, the threshold at which its count is unbiased.
    pub fn fit_class_thresholds(&self, min_label_count: usize) -> BTreeMap<String, f64> {
        let frequent = self.classes.iter().filter(|(_, class)| class.labels.len() >= min_label_count);
        let fit = |class: (&String, &ClassMatches)| {
            Some((class.0.clone(), fit_unbiased_threshold(|threshold| count_matches([class], &threshold.into()))?))
        };
        frequent.filter_map(fit).collect()
    }

    fn count_at(&self, thresholds: &Thresholds) -> Scores {
        let counts = count_matches(&self.classes, thresholds);
        Scores { threshold: thresholds.default, images: self.image_count, ..counts.scores() }
    }

    fn get_class(&mut self, instance: &Instance) -> &mut ClassMatches {
        let name = match self.rule {
            Rule::Objects => instance.label.as_deref(),
            Rule::Custom(metric) => metric.get_class(instance),
            _ => None,
        };
        self.classes.entry(name.unwrap_or_default().to_owned()).or_default()
    }
}

fn count_matches<'a>(
    classes: impl IntoIterator<Item = (&'a String, &'a ClassMatches)>,
    thresholds: &Thresholds,
) -> Counts {
    let mut counts = Counts::default();
    for (name, class) in classes {
        counts.ground_truth_count += class.labels.len();
        for outcome in class.list_counted(thresholds.get(name)) {
            counts.prediction_count += 1;
            counts.true_positive_count += usize::from(outcome.is_match);
        }
    }
    counts
}

fn round_to_hundredths(value: f64) -> f64 {
    // Adding 0 turns -0 into 0.
    (100.0 * value).round() / 100.0 + 0.0
}

impl ClassMatches {
    fn list_counted(&self, threshold: f64) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(move |outcome| outcome.score >= threshold)
    }

    fn average_precision(&self) -> f64 {
        let mut outcomes = self.outcomes.clone();
        outcomes.sort_by(|a, b| b.score.total_cmp(&a.score));
        average_precision::compute_average_precision(outcomes.iter().map(|outcome| outcome.is_match), self.labels.len())
    }

    /// `None` if the class has neither a label nor a prediction that reaches `threshold`.
    fn compute_count_error(&self, threshold: f64, image_count: usize) -> Option<CountError> {
        let mut errors = BTreeMap::<usize, f64>::new();
        self.labels.iter().for_each(|&image_index| *errors.entry(image_index).or_default() -= 1.0);
        self.list_counted(threshold).for_each(|outcome| *errors.entry(outcome.image_index).or_default() += 1.0);
        let average = |sum: f64| round_to_hundredths(sum / image_count as f64);
        (!errors.is_empty()).then(|| CountError {
            mean: average(self.labels.len() as f64),
            mae: average(errors.values().map(|error| error.abs()).sum()),
            bias: average(errors.values().sum()),
            threshold,
        })
    }
}
