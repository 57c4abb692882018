//! `seqdet import`: turns a checkpoint of the SPTS authors into a model file.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use seqdet_framework::{Architecture, ModelFile, SequenceLimits, StateDict, task};

use crate::output_directory::ensure_replaceable;

/// The flags of `seqdet import`.
#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  seqdet import totaltext.pth --out totaltext.safetensors")]
pub struct Args {
    /// What the authors' code saved, with or without its optimiser state
    #[arg(value_name = "CHECKPOINT.pth")]
    checkpoint: PathBuf,
    /// The model file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The task that it was trained for
    #[arg(long, default_value = "spts")]
    task: String,
    /// The most characters of an instance [default: 25 or 100, whichever fits the checkpoint]
    #[arg(long, value_name = "N")]
    length: Option<usize>,
    /// The most instances of an image [default: as many as the checkpoint has room for]
    #[arg(long, value_name = "N")]
    instances: Option<usize>,
    /// Makes the model sample from this fraction of the probability, instead of decoding greedily
    #[arg(long, value_name = "FRACTION")]
    nucleus: Option<f64>,
}

pub fn run(args: Args) -> Result<()> {
    let (task, limits) = (task::find(&args.task)?, SequenceLimits { length: args.length, instances: args.instances });
    let mut model = seqdet_framework::import(&StateDict::open(&args.checkpoint)?, task, limits)?;
    let mut summary = args.out.display().to_string();
    if let Architecture::Flat(config) = &mut model.card.architecture {
        config.nucleus = args.nucleus;
        config.check().map_err(anyhow::Error::msg)?;
        summary += &format!(": up to {} instances of {} characters", config.instances, config.length);
    }
    // Only an earlier import of this checkpoint has the same weights.
    ensure_replaceable(&args.out, |existing| {
        existing.is_empty() || ModelFile::open(&args.out).is_ok_and(|earlier| earlier.weights == model.weights)
    })?;
    model.save(&args.out, false)?;
    Ok(writeln!(io::stdout(), "{summary}")?)
}
