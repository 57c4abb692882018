//! Scoring predictions against labels. `docs/scoring.md` states each rule.
//!
//! ```
//! use seqdet_data::Instance;
//! use seqdet_data::score::{Options, Rule, Evaluator};
//!
//! let word = |text: &str, x| Instance { text: Some(text.into()), point: Some((x, 0.0).into()), ..Instance::default() };
//! let mut evaluator = Evaluator::new(Rule::Point, Options::default());
//! evaluator.add(&[word("OPEN", 10.0), word("late", 90.0)], &[word("open", 14.0)]);
//! assert_eq!(evaluator.at(0.0).recall, 50.0);
//! ```

mod average_precision;
mod counting;
mod custom;
mod evaluator;
mod hiertext;
mod metrics;
#[cfg(test)]
mod tests;
mod text_matching;

use std::fmt;

use crate::geometry::{self, Spacing};
use crate::{Instance, Record};
pub use counting::{CountError, Thresholds, count_classes};
pub use custom::Metric;
pub use evaluator::Evaluator;
pub use metrics::{Level, Levels, Scores};

/// How a prediction is matched to a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    /// The nearest central point, with the same text.
    Point,
    /// The nearest top left corner, with the same text.
    TopLeft,
    /// The polygon that holds the point, with the same text.
    Inside,
    /// A circumscribed rectangle with an IoU of 0.5, with the same text.
    Rect,
    /// A polygon with an IoU of 0.5, with the same text.
    Polygon,
    /// The nearest transcription by edit distance, wherever it is.
    Text,
    /// The box of the same class that holds the point; by distance where labels are points.
    Objects,
    /// HierText's mutual best matches of words, lines and paragraphs.
    Hierarchy,
    /// A task's own metric.
    #[strum(disabled)]
    Custom(&'static dyn Metric),
}

impl strum::VariantNames for Rule {
    const VARIANTS: &[&str] = &["point", "top-left", "inside", "rect", "polygon", "text", "objects", "hierarchy"];
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(if let Self::Custom(metric) = self { metric.name() } else { self.into() })
    }
}

impl Rule {
    /// Whether it reports average precision, which needs the predictions of all scores.
    pub fn is_ranked(self) -> bool {
        if let Self::Custom(metric) = self { metric.is_ranked() } else { self == Self::Objects }
    }

    /// What an instance lacks to be scored by this rule, such as "a shape".
    pub fn missing(self, instance: &Instance) -> Option<&'static str> {
        match self {
            Self::Custom(metric) => metric.find_missing(instance),
            Self::Objects if instance.label.is_none() => Some("a class label"),
            Self::Objects | Self::Point | Self::TopLeft | Self::Inside if instance.location().is_none() => {
                Some("a point")
            }
            Self::Objects => None,
            _ if instance.text.is_none() => Some("a transcription"),
            Self::Rect | Self::Polygon | Self::Hierarchy if instance.outline().is_none() => Some("a shape"),
            _ => None,
        }
    }
}

/// How texts and points are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    /// Score only words of three letters or more, without their punctuation, as Total-Text does.
    pub word_spotting: bool,
    /// Compare letter case. [`Rule::Hierarchy`] does anyway, unless spotting words.
    pub case_sensitive: bool,
    /// For [`Rule::Objects`], how far a prediction may be from a label that is only a point; 32 pixels by default.
    pub radius: Option<f64>,
}

impl Options {
    /// These options with a radius that follows the labels of `records`: half the lower quartile of the distances
    /// between nearest neighbours. With fewer than 10 such distances, the radius is the default.
    pub fn with_label_spacing(self, records: &[Record]) -> Self {
        let distances = records.iter().flat_map(|record| geometry::list_neighbor_distances(&record.instances));
        Self { radius: Spacing::from_distances(distances).map(|spacing| spacing.lower_quartile / 2.0), ..self }
    }

    fn get_radius(self) -> f64 {
        self.radius.unwrap_or(32.0)
    }
}

/// The outcome of matching, for a prediction or a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchStatus {
    /// A true positive, or the label that it matches.
    Matched,
    /// A false positive, or a missed label.
    Unmatched,
    /// A label that is not scored, or a prediction on one.
    Ignored,
}

/// The outcome for one image.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MatchResult {
    /// One for each prediction, in their order.
    pub predictions: Vec<MatchStatus>,
    /// One for each label, in their order: found, missed or not scored.
    pub ground_truth: Vec<MatchStatus>,
}

impl MatchResult {
    /// No matches yet. `scored` tells for each label whether it counts.
    fn new(scored: impl Iterator<Item = bool>, predictions: usize) -> Self {
        Self {
            predictions: vec![MatchStatus::Unmatched; predictions],
            ground_truth: scored
                .map(|scored| if scored { MatchStatus::Unmatched } else { MatchStatus::Ignored })
                .collect(),
        }
    }

    fn is_unmatched(&self, label: usize) -> bool {
        self.ground_truth[label] == MatchStatus::Unmatched
    }

    fn add_match(&mut self, prediction: usize, label: usize) {
        self.predictions[prediction] = MatchStatus::Matched;
        self.ground_truth[label] = MatchStatus::Matched;
    }
}

/// Matches one image's predictions, highest score first.
pub fn match_predictions(rule: Rule, options: Options, truth: &[Instance], predicted: &[Instance]) -> MatchResult {
    match rule {
        Rule::Objects => average_precision::match_predictions(options.get_radius(), truth, predicted),
        Rule::Custom(metric) => custom::match_predictions(metric, options, truth, predicted),
        Rule::Hierarchy => hiertext::match_words(options, truth, predicted),
        _ => text_matching::match_predictions(rule, options, truth, predicted),
    }
}

/// Gives each prediction, highest score first, the free label of its class that has the lowest cost.
///
/// An instance without a class is not scored, and nor is a prediction that matches only ignored labels.
/// `list_candidates` gives the ascending indices of the labels that a prediction can match.
fn match_greedily(
    truth: &[Instance],
    predicted: &[Instance],
    get_class: impl Fn(&Instance) -> Option<&str>,
    list_candidates: impl Fn(&Instance) -> Vec<usize>,
    compute_cost: impl Fn(&Instance, &Instance) -> Option<f64>,
) -> MatchResult {
    let scored = truth.iter().map(|label| !label.is_ignored() && get_class(label).is_some());
    let mut result = MatchResult::new(scored, predicted.len());
    for index in rank_by_score(predicted) {
        let class = get_class(&predicted[index]);
        let hits: Vec<_> = list_candidates(&predicted[index])
            .into_iter()
            .filter(|&label| get_class(&truth[label]) == class)
            .filter_map(|label| Some((label, compute_cost(&truth[label], &predicted[index])?)))
            .collect();
        if let Some(label) = find_min_cost(hits.iter().copied().filter(|&(label, _)| result.is_unmatched(label))) {
            result.add_match(index, label);
        } else if class.is_none() || hits.iter().any(|&(label, _)| truth[label].is_ignored()) {
            result.predictions[index] = MatchStatus::Ignored;
        }
    }
    result
}

/// The predictions' indices, highest score first.
fn rank_by_score(predicted: &[Instance]) -> Vec<usize> {
    let mut order: Vec<_> = (0..predicted.len()).collect();
    order.sort_by(|&a, &b| predicted[b].confidence().total_cmp(&predicted[a].confidence()));
    order
}

/// The first candidate of the lowest cost.
fn find_min_cost(costs: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    costs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}
