//! The commands as functions, for bindings to other languages. Each takes its command's flags, so that options have
//! one definition and one validation, and returns its result instead of printing it.

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use clap::{Args, Parser};
use serde_json::Value;

use crate::cli::HardwareArgs;
pub use crate::cli::run_command;
use crate::commands::eval;
pub use crate::launcher::set_launcher;
pub use crate::page_reader::PageReader;
use crate::page_reader::ReaderArgs;

/// A flag is unknown, or its value is invalid.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FlagError(String);

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Flags<T: Args> {
    #[command(flatten)]
    hardware: HardwareArgs,
    #[command(flatten)]
    command: T,
}

fn parse_flags<T: Args>(flags: Vec<OsString>) -> Result<Flags<T>, FlagError> {
    Flags::try_parse_from(flags).map_err(|error| {
        // The paragraphs after the first are about the command line.
        let message = error.to_string();
        FlagError(message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
    })
}

/// Loads the model that the `flags` of `seqdet run` describe. Also returns the value of `--threads`.
pub fn open_reader(flags: Vec<OsString>) -> Result<(PageReader, Option<usize>)> {
    let Flags::<ReaderArgs> { hardware, command } = parse_flags(flags)?;
    Ok((PageReader::new(&command, hardware.device)?, hardware.threads.map(usize::from)))
}

/// Runs `seqdet train`, and returns its summary. Setting `stop` saves a checkpoint and ends in an error.
#[cfg(feature = "train")]
pub fn train(flags: Vec<OsString>, stop: &AtomicBool) -> Result<Value> {
    use crate::commands::train;
    use crate::training_progress::train_until_stopped;

    let Flags::<train::Args> { hardware, command } = parse_flags(flags)?;
    let job = train::load_job(command, hardware.device)?;
    let summary = train_until_stopped(job, stop)?;
    train::check_final_score(&summary)?;
    Ok(serde_json::json!({
        "model": summary.model.to_string_lossy(),
        "before": summary.before,
        "after": summary.after,
        "steps": summary.steps,
        "minutes": summary.minutes,
    }))
}

/// Runs `seqdet eval`, and returns the scores of its `--format json`. Setting `stop` ends it in an error.
pub fn evaluate(flags: Vec<OsString>, stop: &AtomicBool) -> Result<Value> {
    let Flags::<eval::Args> { hardware, command } = parse_flags(flags)?;
    let mut result = Value::Null;
    eval::evaluate(command, hardware.device, stop, |scores| {
        Ok(serde_json::to_value(scores).map(|value| result = value)?)
    })?;
    Ok(result)
}
