//! `seqdet calibrate`: fits a model's scores and threshold to labelled images.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use seqdet_data::annotations::Split;
use seqdet_framework::{Device, ModelFile, train};

use crate::args::ModelSource;
use crate::label_loader::LabelFlags;
use crate::output_directory::ensure_replaceable;

/// The flags of `seqdet calibrate`.
#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  seqdet calibrate --data my-labels --out calibrated.safetensors")]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// Labelled images that the model was not trained on
    #[arg(long, num_args = 1.., required = true)]
    data: Vec<PathBuf>,
    /// More labelled images, which calibrate the scores but do not choose the threshold
    #[arg(long, num_args = 1.., value_name = "DATA")]
    extra_data: Vec<PathBuf>,
    #[command(flatten)]
    labels: LabelFlags,
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(args: Args, device: Device) -> Result<()> {
    let task = args.source.task()?;
    let mut model = args.source.load_model()?.into_owned();
    let is_input =
        args.source.model.as_ref().is_some_and(|path| path.canonicalize().ok() == args.out.canonicalize().ok());
    ensure!(!is_input, "--out {} is the input model; name another file", args.out.display());
    // Only an earlier calibration of this model has the same weights.
    ensure_replaceable(&args.out, |existing| {
        existing.is_empty() || ModelFile::open(&args.out).is_ok_and(|earlier| earlier.weights == model.weights)
    })?;
    let records = args.labels.load_validated_records(&args.data, Split::HeldOut)?;
    let extra_records = args.labels.load_validated_records(&args.extra_data, Split::HeldOut)?;
    let image_count = records.len();
    let scores = train::calibrate(&mut model, task, records, extra_records, device)?;
    model.save(&args.out, model.has_half_precision())?;
    let score = scores.primary_metric();
    let threshold = model.card.threshold;
    writeln!(io::stdout(), "cross-validated score: {score:.1} on {image_count} images; threshold {threshold:.2}")?;
    Ok(writeln!(io::stdout(), "model: {}", args.out.display())?)
}
