//! The metrics that an evaluation reports.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{CountError, MatchResult, MatchStatus};

/// An evaluation's result. Ratios are in percent, to two decimals.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    /// The percentage of counted predictions that are true positives.
    pub precision: f64,
    /// The percentage of scored labels that were found.
    pub recall: f64,
    /// Their harmonic mean.
    pub f: f64,
    /// For objects, the mean of `ap`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map: Option<f64>,
    /// For objects, each class's average precision over all predictions, whatever the threshold.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ap: BTreeMap<String, f64>,
    /// For objects, the errors of each class's count.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, CountError>,
    /// For objects that are labelled by points, how far a prediction may be from its label, in pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub radius: Option<f64>,
    /// For a task's own metric that is not ranked, each class's F.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub class_f: BTreeMap<String, f64>,
    /// For the hierarchy, the metrics at each level.
    #[serde(flatten)]
    pub levels: Option<Levels>,
    /// The lowest score that was counted, in the classes that have no threshold of their own.
    pub threshold: f64,
    /// How many images were scored.
    pub images: usize,
}

/// The hierarchy's metrics, at the levels that the labels have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Levels {
    /// Words, by shape and text.
    pub word: Level,
    /// Lines, by shape and text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<Level>,
    /// Paragraphs, by shape.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paragraph: Option<Level>,
}

/// HierText's metrics for one level, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Level {
    /// The percentage of counted predictions that are true positives.
    pub precision: f64,
    /// The percentage of scored labels that were found.
    pub recall: f64,
    /// Their harmonic mean.
    pub f: f64,
    /// The mean IoU of the matches.
    pub tightness: f64,
    /// Panoptic quality: F times tightness.
    pub pq: f64,
}

impl Level {
    pub(super) fn new(counts: Counts, iou_sum: f64) -> Self {
        let Scores { precision, recall, f, .. } = counts.scores();
        let pq = percent(2.0 * iou_sum, counts.prediction_count + counts.ground_truth_count);
        Self { precision, recall, f, tightness: percent(iou_sum, counts.true_positive_count), pq }
    }
}

impl Scores {
    /// The one metric to compare: mAP for objects, otherwise F.
    pub fn primary_metric(&self) -> f64 {
        self.map.unwrap_or(self.f)
    }
}

/// One line; with `{:#}`, the classes or levels follow on lines of their own.
impl fmt::Display for Scores {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { precision, recall, f, threshold, images, .. } = self;
        if let Some(map) = self.map {
            write!(out, "mAP {map:.2}  ")?;
        }
        let radius = self.radius.map(|radius| format!(", radius {radius:.1}")).unwrap_or_default();
        write!(
            out,
            "F {f:.2}  precision {precision:.2}  recall {recall:.2}  (threshold {threshold:.2}, images {images}{radius})"
        )?;
        if !out.alternate() {
            return Ok(());
        }
        let names = self.counts.keys().chain(self.class_f.keys());
        let width = names.map(|class| class.chars().count()).max().unwrap_or(0);
        for (class, CountError { mean, mae, bias, threshold }) in &self.counts {
            let ap = self.ap.get(class).map_or("-".into(), |ap| format!("{ap:.2}"));
            write!(out, "\n  {:width$}  AP {ap:>6}", class.escape_debug().to_string())?;
            write!(out, "  count {mean:7.2}  MAE {mae:6.2}  bias {bias:+7.2}  threshold {threshold:.2}")?;
        }
        for (class, f) in &self.class_f {
            write!(out, "\n  {:width$}  F {f:6.2}", class.escape_debug().to_string())?;
        }
        if let Some(levels) = &self.levels {
            write!(out, "\n\nlevel      precision  recall       F  tightness      PQ")?;
            for (name, level) in [("word", Some(levels.word)), ("line", levels.line), ("paragraph", levels.paragraph)] {
                if let Some(Level { precision, recall, f, tightness, pq }) = level {
                    write!(out, "\n{name:9}  {precision:9.2}  {recall:6.2}  {f:6.2}  {tightness:9.2}  {pq:6.2}")?;
                }
            }
        }
        Ok(())
    }
}

/// What precision and recall are made of.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub true_positive_count: usize,
    pub prediction_count: usize,
    pub ground_truth_count: usize,
}

impl Counts {
    pub fn add(&mut self, result: &MatchResult) {
        let counted =
            |statuses: &[MatchStatus]| statuses.iter().filter(|&&status| status != MatchStatus::Ignored).count();
        self.true_positive_count += result.predictions.iter().filter(|&&status| status == MatchStatus::Matched).count();
        self.prediction_count += counted(&result.predictions);
        self.ground_truth_count += counted(&result.ground_truth);
    }

    pub fn scores(self) -> Scores {
        let matched = self.true_positive_count as f64;
        Scores {
            precision: percent(matched, self.prediction_count),
            recall: percent(matched, self.ground_truth_count),
            f: percent(2.0 * matched, self.prediction_count + self.ground_truth_count),
            ..Scores::default()
        }
    }
}

pub(super) fn percent(part: f64, whole: usize) -> f64 {
    (10_000.0 * part / whole.max(1) as f64).round() / 100.0
}
