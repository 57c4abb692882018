//! `seqdet eval`: scores a model, or a file of predictions, against labels.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use seqdet_data::annotations::{Format, Labels, Split, match_images};
use seqdet_data::score::{Options, Rule, Scores};
use seqdet_data::visualization::report;
use seqdet_data::{Instance, Record};
use seqdet_framework::Device;

use crate::args::{LexiconFlags, ModelFlags, one_of, parse_radius};
use crate::evaluation::{self, Evaluation, PredictionSource, Protocol};
use crate::label_loader::{self, LabelFlags};
use crate::output_directory::{OutputFile, OutputKind};
use crate::{batch_runner, distributed};

const EXAMPLES: &str = "\
Examples:
  seqdet eval --task spts --data totaltext/val --word-spotting
  seqdet eval --task spts --data test.jsonl --model run/model.safetensors --report report.html
  seqdet eval --task spts --data icdar2015/test --predictions other.jsonl --lexicon strong --sweep
  seqdet eval --task voc-point --data VOC2007/ImageSets/Main/val.txt --format json";

/// The flags of `seqdet eval`.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A label file or directory; of a data set with splits, the validation or test split
    #[arg(long)]
    data: PathBuf,
    /// The part that is scored of a data set with splits [default: val, else test]
    #[arg(long, value_parser = one_of::<Split>())]
    split: Option<Split>,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    model: ModelFlags,
    /// Scores these predictions instead of running a model
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "size", "max_instances"])]
    predictions: Option<PathBuf>,
    /// Scores only the images that the predictions name; otherwise the other labelled images count as missed
    #[arg(long, requires = "predictions")]
    only_predicted: bool,
    /// How a prediction finds its label [default: the task's rule]
    #[arg(long, value_parser = one_of::<Rule>())]
    rule: Option<Rule>,
    /// How far an object's point may be from its label's, even if that has a box [default: by the labels' spacing]
    #[arg(long, value_name = "PIXELS", value_parser = parse_radius)]
    radius: Option<f64>,
    /// Scores only words of three letters or more, without punctuation, as Total-Text does
    #[arg(long)]
    word_spotting: bool,
    /// Compares letter case
    #[arg(long)]
    case_sensitive: bool,
    /// Reports the best threshold on these very labels, as papers do
    #[arg(long, conflicts_with = "min_score")]
    sweep: bool,
    /// How the scores are written
    #[arg(long, value_enum, default_value_t = Style::Table)]
    format: Style,
    /// Writes an HTML page: precision and recall, scores by size, and the worst images
    #[arg(long, value_name = "FILE", visible_alias = "html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    lexicon: LexiconFlags,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Style {
    Table,
    Json,
}

pub fn run(args: Args, device: Device) -> Result<()> {
    let style = args.format;
    evaluate(args, device, &AtomicBool::new(false), |scores| match style {
        Style::Table => Ok(writeln!(io::stdout(), "{scores:#}")?),
        Style::Json => Ok(writeln!(io::stdout(), "{}", serde_json::to_string(scores)?)?),
    })
}

/// Calls `on_scores` if any image is scored, and then fails if any other is not. Setting `stop` ends it in an error.
pub fn evaluate(
    args: Args,
    device: Device,
    stop: &AtomicBool,
    on_scores: impl FnOnce(&Scores) -> Result<()>,
) -> Result<()> {
    if args.predictions.is_some() {
        distributed::require_single_process("--predictions")?;
    }
    let report_path = args.report.as_deref().filter(|_| distributed::is_main_process());
    let report_file = report_path.map(|path| OutputFile::reserve(path, OutputKind::REPORT)).transpose()?;
    let task = args.model.task()?;
    let detector = args.predictions.is_none().then(|| args.model.detector(device)).transpose()?;
    let rule = args.rule.or(detector.as_ref().map(|detector| detector.rule())).unwrap_or(task.rule());
    ensure!(args.radius.is_none() || rule == Rule::Objects, "--radius is for the objects rule, not for {rule}");
    let (mut truth, given) = match &args.predictions {
        Some(path) => load_with_predictions(&args, path, rule)?,
        None => {
            let labels = args.labels.load(&args.data, args.split.unwrap_or(Split::HeldOut))?;
            (label_loader::into_records(labels, &args.data)?, Vec::new())
        }
    };
    ensure!(!truth.is_empty(), "no image of {} has predictions", args.data.display());
    label_loader::require_labels(rule, &truth)?;
    distributed::check_same_inputs(truth.iter().map(Record::format_name))?;
    let mut options =
        Options { word_spotting: args.word_spotting, case_sensitive: args.case_sensitive, radius: args.radius };
    if args.radius.is_some() {
        for label in truth.iter_mut().flat_map(|record| &mut record.instances) {
            *label = Instance { point: label.location(), ..std::mem::take(label).without_location() };
        }
    } else if rule == Rule::Objects {
        options = options.with_label_spacing(&truth);
    }
    let corrector = args.lexicon.corrector(task, Some((&truth, options)))?;

    // Predictions under the threshold would change the hierarchy's lines.
    let needs_curve = args.sweep || args.report.is_some() && rule != Rule::Hierarchy;
    let mut kept = Vec::new();
    let Evaluation { evaluator, thresholds, failures } = evaluation::evaluate(
        detector.as_ref().map_or(PredictionSource::Stored(given), PredictionSource::Model),
        &truth,
        Protocol { rule, options, detect_options: args.model.options(), needs_curve },
        |record, predictions| corrector.correct(&record.image, predictions),
        |record, predictions| {
            ensure!(!stop.load(Ordering::Relaxed), "the evaluation was stopped");
            kept.extend(args.report.is_some().then_some((record, predictions)));
            Ok(())
        },
    )?;
    let thresholds = if args.sweep { evaluator.best().threshold.into() } else { thresholds };
    let scores = evaluator.at(thresholds.clone());
    if scores.images > 0 {
        on_scores(&scores)?;
    }
    if let Some(file) = report_file {
        let title = format!("{} on {}", task.name(), args.data.display());
        file.write(report::html(&title, rule, options, thresholds, &kept).as_bytes())?;
    }
    failures.check()
}

/// The labelled images that are scored, and the predictions for each.
fn load_with_predictions(args: &Args, path: &Path, rule: Rule) -> Result<(Vec<Record>, Vec<Vec<Instance>>)> {
    let predictions = args.labels.load_predictions(path)?;
    label_loader::require_fields(rule, &predictions.records, "predictions", rule)?;
    let (labels, indices) = match_to_labels(args, &predictions, path)?;
    let truth = label_loader::into_records(labels, &args.data)?;
    let mut found = vec![None::<Vec<Instance>>; truth.len()];
    let mut skipped_count = 0;
    for (record, index) in predictions.records.into_iter().zip(indices) {
        match index {
            Some(index) => found[index].get_or_insert_default().extend(record.instances),
            None => skipped_count += 1,
        }
    }
    if skipped_count > 0 {
        batch_runner::print_message(format_args!(
            "warning: predictions for images of other splits are not scored: {skipped_count}"
        ));
    }
    let absent_count = found.iter().filter(|found| found.is_none()).count();
    // The SPTS release's list never has an entry for an image without predictions.
    if absent_count > 0 && (args.only_predicted || !predictions.formats.contains(&Format::Spts)) {
        let effect =
            if args.only_predicted { "are not scored" } else { "count as missed; --only-predicted skips them" };
        let total = truth.len();
        batch_runner::print_message(format_args!(
            "warning: {absent_count} of {total} labelled images have no predictions, and {effect}"
        ));
    }
    let scored = truth.into_iter().zip(found).filter(|(_, found)| found.is_some() || !args.only_predicted);
    Ok(scored.map(|(record, found)| (record, found.unwrap_or_default())).unzip())
}

/// The split to score, and the index in it of each predicted image; `None` for an image of another split.
///
/// Without `--split`, that is the first of the validation, test and training splits that has a predicted image.
fn match_to_labels(args: &Args, predictions: &Labels, path: &Path) -> Result<(Labels, Vec<Option<usize>>)> {
    let load_and_match = |split| {
        let labels = args.labels.load(&args.data, split)?;
        let indices = match_images(&labels, predictions);
        anyhow::Ok((labels, indices))
    };
    let (labels, indices) = load_and_match(args.split.unwrap_or(Split::HeldOut))?;
    if !indices.contains(&None) || !labels.problems.is_empty() {
        return Ok((labels, indices));
    }
    let (_, indices_in_all) = load_and_match(Split::All)?;
    let mut matches = predictions.records.iter().zip(indices.iter().zip(indices_in_all));
    if let Some((record, _)) = matches.find(|(_, (index, index_in_all))| index.or(*index_in_all).is_none()) {
        let (path, image, data) = (path.display(), record.image.display(), args.data.display());
        bail!("{path}: {image} matches no single image of those that {data} labels");
    }
    let has_match = |indices: &[Option<usize>]| indices.iter().any(Option::is_some);
    if has_match(&indices) {
        return Ok((labels, indices));
    }
    let other_splits = if args.split.is_none() { &[Split::Test, Split::Training][..] } else { &[] };
    let mut others = other_splits.iter().filter_map(|&split| load_and_match(split).ok());
    others.find(|(_, indices)| has_match(indices)).with_context(|| {
        format!(
            "{}: no predicted image is in this split of {}; choose another --split",
            path.display(),
            args.data.display()
        )
    })
}
