//! Counts of objects: their errors, and the thresholds that make them unbiased.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Scores;
use super::metrics::Counts;
use crate::Instance;

/// A count threshold may cost this much F. It keeps a model that misses objects from making them up with noise.
const MAX_F_LOSS: f64 = 8.0;
/// Lower scores are noise, whose count follows an image's area. A threshold is lower only if the best F needs it.
const MIN_THRESHOLD: f64 = 0.1;
/// Totals that differ by this fraction of the labels are equally unbiased.
const BIAS_TOLERANCE: f64 = 0.002;

/// The scores under which instances are dropped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thresholds {
    /// That of words, and of the classes without their own.
    pub default: f64,
    /// By class name.
    pub classes: BTreeMap<String, f64>,
}

impl From<f64> for Thresholds {
    fn from(default: f64) -> Self {
        Self { default, classes: BTreeMap::new() }
    }
}

impl Thresholds {
    /// The threshold of `class`.
    pub fn get(&self, class: &str) -> f64 {
        self.classes.get(class).copied().unwrap_or(self.default)
    }

    /// The lowest of them.
    pub fn get_minimum(&self) -> f64 {
        self.classes.values().copied().fold(self.default, f64::min)
    }

    /// Whether `instance` reaches the threshold of its class.
    pub fn accepts(&self, instance: &Instance) -> bool {
        instance.confidence() >= self.get(instance.label.as_deref().unwrap_or_default())
    }
}

/// How one class's predicted counts differ from its labelled ones. The first three fields are objects per image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CountError {
    /// The mean labelled count.
    pub mean: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The mean of the predicted count minus the labelled one.
    pub bias: f64,
    /// The lowest score that was counted.
    pub threshold: f64,
}

/// How many of `instances` have each class. Each of `classes` is in the result, even with a count of 0.
pub fn count_classes(classes: &[String], instances: &[Instance]) -> BTreeMap<String, usize> {
    let mut counts: BTreeMap<&str, usize> = classes.iter().map(|class| (class.as_str(), 0)).collect();
    for class in instances.iter().filter_map(|instance| instance.label.as_deref()) {
        *counts.entry(class).or_default() += 1;
    }
    counts.into_iter().map(|(class, count)| (class.to_owned(), count)).collect()
}

/// The median of the thresholds 0.01 to 0.99 whose prediction count is nearest to the label count, among those with
/// an F near the best. `None` if no prediction is correct.
pub(super) fn fit_unbiased_threshold(count_at: impl Fn(f64) -> Counts) -> Option<f64> {
    let thresholds = (1..100).map(|step| f64::from(step) / 100.0);
    let mut curve: Vec<(Scores, f64)> = Vec::new();
    for threshold in thresholds {
        let counts = count_at(threshold);
        let error = counts.prediction_count.abs_diff(counts.ground_truth_count);
        curve.push((Scores { threshold, ..counts.scores() }, error as f64 / counts.ground_truth_count.max(1) as f64));
    }
    let best = curve.iter().map(|(scores, _)| scores).max_by(|a, b| a.f.total_cmp(&b.f))?;
    let min_f = (best.f - MAX_F_LOSS).max(0.0);
    let min_threshold = best.threshold.min(MIN_THRESHOLD);
    curve.retain(|(scores, _)| scores.f > min_f && scores.threshold >= min_threshold);
    let min_bias = curve.iter().map(|&(_, bias)| bias).fold(f64::INFINITY, f64::min);
    curve.retain(|&(_, bias)| bias <= min_bias + BIAS_TOLERANCE);
    curve.get(curve.len() / 2).map(|(scores, _)| scores.threshold)
}
