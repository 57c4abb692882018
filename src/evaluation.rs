//! Matches a model's predictions, or stored ones, with labels. It serves `eval`, `compare` and the Python package.

use anyhow::Result;
use seqdet_data::score::{Evaluator, Options, Rule, Thresholds};
use seqdet_data::{Instance, Record};
use seqdet_framework::{DetectOptions, Detector};

use crate::batch_runner::{self, Failures};

/// Where the predictions come from.
pub enum PredictionSource<'a> {
    Model(&'a Detector),
    /// One list for each record.
    Stored(Vec<Vec<Instance>>),
}

/// How predictions are selected and matched.
pub struct Protocol {
    pub rule: Rule,
    pub options: Options,
    pub detect_options: DetectOptions,
    /// Whether predictions under the thresholds are matched too, as they always are for average precision.
    pub needs_curve: bool,
}

/// The result of [`evaluate`].
pub struct Evaluation {
    /// It is empty on ranks other than 0.
    pub evaluator: Evaluator,
    /// The requested threshold, or else the model's.
    pub thresholds: Thresholds,
    pub failures: Failures,
}

/// Matches the predictions for each of `records`.
///
/// `postprocess` changes them on any thread and rank. `inspect` then gets them in order, and its error ends the evaluation.
pub fn evaluate<'a>(
    source: PredictionSource,
    records: &'a [Record],
    Protocol { rule, options, detect_options, needs_curve }: Protocol,
    postprocess: impl Fn(&Record, &mut Vec<Instance>) -> Result<()> + Sync,
    mut inspect: impl FnMut(&'a Record, Vec<Instance>) -> Result<()>,
) -> Result<Evaluation> {
    let thresholds = match (detect_options.min_score, &source) {
        (Some(min_score), _) => min_score.into(),
        (None, PredictionSource::Model(detector)) => detector.get_thresholds(),
        (None, PredictionSource::Stored(_)) => Thresholds::default(),
    };
    let default_min_score = if needs_curve || rule.is_ranked() { 0.0 } else { thresholds.get_minimum() };
    let min_score = detect_options.min_score.unwrap_or(default_min_score);

    let process =
        |index: usize, mut predictions| postprocess(&records[index], &mut predictions).map(|()| (index, predictions));
    let mut evaluator = Evaluator::new(rule, options);
    let deliver = |(index, predictions): (usize, Vec<Instance>)| {
        evaluator.add(&records[index].instances, &predictions);
        inspect(&records[index], predictions)
    };
    let failures = match source {
        PredictionSource::Model(detector) => batch_runner::detect_with_progress(
            records.iter().enumerate(),
            (detector, DetectOptions { min_score: Some(min_score), ..detect_options }),
            |(index, record)| Ok((index, record.read_image()?)),
            |index, _, predictions| process(index, predictions),
            deliver,
        ),
        PredictionSource::Stored(stored) => {
            let select = |(index, mut predictions): (usize, Vec<Instance>)| {
                predictions.retain(|instance| instance.confidence() >= min_score);
                process(index, predictions)
            };
            batch_runner::process_in_order(stored.into_iter().enumerate(), select, deliver)
        }
    }?;
    Ok(Evaluation { evaluator, thresholds, failures })
}
