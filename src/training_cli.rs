//! The verbs of the `train` feature.

use anyhow::Result;
use seqdet_framework::Device;

use crate::cli::resolve_device;
use crate::commands::{calibrate, compare, label, synth, train};

#[derive(clap::Subcommand)]
pub enum TrainingVerb {
    /// Trains or fine-tunes a model
    Train(Box<train::Args>),
    /// Labels images in the browser, with a model's suggestions, and trains on them
    Label(Box<label::Args>),
    /// Fits a model's scores and threshold to labelled images
    Calibrate(Box<calibrate::Args>),
    /// Trains tasks or recipes on the same data and budget, and tabulates their scores
    Compare(Box<compare::Args>),
    /// Draws synthetic scenes of text, with their labels
    Synth(Box<synth::Args>),
}

pub fn dispatch(verb: TrainingVerb, device: Device) -> Result<()> {
    match verb {
        TrainingVerb::Train(args) => train::run(*args, resolve_device(device)?),
        TrainingVerb::Label(args) => label::run(*args, resolve_device(device)?),
        TrainingVerb::Calibrate(args) => calibrate::run(*args, resolve_device(device)?),
        TrainingVerb::Compare(args) => compare::run(*args, resolve_device(device)?),
        TrainingVerb::Synth(args) => synth::run(*args),
    }
}
