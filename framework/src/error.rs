//! Everything that can go wrong, with the file and the remedy.

use std::io;
use std::path::{Path, PathBuf};

/// An error of the framework.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An image or a label file could not be read.
    #[error(transparent)]
    Data(#[from] seqdet_data::Error),
    /// The generator could not start.
    #[cfg(feature = "train")]
    #[error(transparent)]
    Synth(#[from] seqdet_synth::SynthError),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A model file or checkpoint is cut off, damaged or of another program.
    #[error("{}: not a usable seqdet model: {reason}", path.display())]
    Model {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Weights that PyTorch made cannot be had, or do not fit.
    #[error("{origin}: {reason}")]
    Import {
        /// Their file, or their name on Hugging Face.
        origin: String,
        /// What is wrong.
        reason: String,
    },
    /// The ranks of a job have different inputs.
    #[error("{0}")]
    Distributed(String),
    /// The stop flag was set during work that has no partial result.
    #[error("the work was interrupted")]
    Interrupted,
    /// The weights lack a tensor that the architecture needs.
    #[error("the model has no tensor `{0}`")]
    MissingTensor(String),
    /// A tensor has another shape than the architecture needs.
    #[error("the model's tensor `{name}` has shape {found:?}, not {expected:?}")]
    ShapeMismatch {
        /// The tensor.
        name: String,
        /// Its shape in the weights.
        found: Vec<usize>,
        /// The shape that the architecture needs.
        expected: Vec<usize>,
    },
    /// No task is registered under this name.
    #[error("there is no task `{name}`; the tasks are {known}")]
    UnknownTask {
        /// The name that was asked for.
        name: String,
        /// The registered names.
        known: String,
    },
    /// The task has no model inside the binary.
    #[error("`{0}` ships no model; give one with --model, or train one with --config or --init")]
    NoPretrainedModel(&'static str),
    /// The model was trained for other tasks.
    #[error("the model was trained for {trained}, not for `{task}`; fine-tune it with `train --task {task} --init`")]
    UntrainedTask {
        /// The task that was asked for.
        task: &'static str,
        /// The model's tasks.
        trained: String,
    },
    /// The model has no values for an attribute of the task.
    #[error(
        "the model has no values for the attribute `{attribute}` of `{task}`; train it on labels that have one, with --data"
    )]
    UntrainedAttribute {
        /// The task that was asked for.
        task: &'static str,
        /// The attribute's name.
        attribute: &'static str,
    },
    /// A device is not built in, or does not work.
    #[error("cannot use the device `{device}`: {reason}")]
    Device {
        /// Its name.
        device: String,
        /// Why not.
        reason: String,
    },
    /// A config has an unknown key or an impossible value.
    #[error("{origin}: {reason}")]
    Config {
        /// The file or flag that it came from.
        origin: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The labels cannot supervise the task.
    #[error("{0}")]
    Labels(String),
    /// The output directory holds a run already.
    #[error("{} already holds a run; continue it with --resume, or choose another --out", .0.display())]
    RunExists(PathBuf),
    /// Another process is training into the output directory.
    #[error("another process is training into {}; stop it, or choose another --out", .0.display())]
    RunInUse(PathBuf),
    /// The run in the output directory was started with other data, another initial model or another recipe.
    #[error(
        "the run in {} differs in {}; give the same, or choose another --out (--init continues from its model)",
        directory.display(),
        differences.join(", and in ")
    )]
    RunMismatch {
        /// The run directory.
        directory: PathBuf,
        /// What changed.
        differences: Vec<String>,
    },
    /// A run would replace a file that it did not write.
    #[error(
        "{} exists and is not an unmodified file of this run, so it is never replaced; move it or choose another --out",
        .0.display()
    )]
    ForeignFile(PathBuf),
    /// Training has diverged.
    #[error(
        "the loss is not finite at step {0}; the last checkpoint is kept, so lower optimiser.learning_rate with --set and --resume"
    )]
    Diverged(usize),
}

impl Error {
    /// For `map_err`: names the file of an input or output error.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// An invalid recipe, from the file or flag `origin`.
    pub(crate) fn config(origin: &str, reason: impl ToString) -> Self {
        Self::Config { origin: origin.to_owned(), reason: reason.to_string() }
    }

    /// An error in the model file at `path`.
    pub(crate) fn model(path: &Path, reason: impl ToString) -> Self {
        Self::Model { path: path.to_owned(), reason: reason.to_string() }
    }
}
