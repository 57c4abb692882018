//! The run directory: a run's model, checkpoint, config, log and plot.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use seqdet_data::atomic_file::TEMPORARY_PREFIX;
use seqdet_data::visualization::plot;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::config_keys::flatten_config;
use super::fingerprint::Fingerprint;
use crate::weights::{Weights, write_atomically};
use crate::{Error, ModelFile};

const MODEL_FILE: &str = "model.safetensors";
pub const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
const CONFIG_FILE: &str = "config.yaml";
const LOG_FILE: &str = "metrics.jsonl";
const PLOT_FILE: &str = "loss.svg";
const STATE_KEY: &str = "seqdet.run";
const MOMENT_PREFIX: &str = "optimiser.";
const PSEUDO_LABEL_PREFIX: &str = "run.";

/// One line of the log: metrics by name.
pub type LogEntry = BTreeMap<String, f64>;

/// The progress of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunState {
    pub config: Config,
    /// The main task.
    pub task: String,
    /// The image count and the instance count of the training labels.
    pub labels: [usize; 2],
    /// Absent in the checkpoints of earlier releases.
    pub fingerprint: Option<Fingerprint>,
    pub step: usize,
    /// Instances supervised, and minutes spent.
    pub instances: usize,
    pub minutes: f64,
    /// The validation score at the start, and that of the model file.
    pub before: f64,
    pub best: f64,
    pub log: Vec<LogEntry>,
    /// The step of the model file. Absent in the checkpoints of earlier releases.
    pub best_step: Option<usize>,
    /// Whether the pseudo-labels are to be updated before the next step.
    #[serde(default)]
    pub is_alignment_due: bool,
}

/// Everything that a run resumes from.
pub struct Checkpoint {
    pub model: ModelFile,
    pub moments: Weights,
    pub pseudo_labels: Weights,
    pub state: RunState,
}

/// The output directory, locked against other processes for as long as this lives.
pub struct RunDirectory {
    path: PathBuf,
    _lock: File,
}

impl RunDirectory {
    /// Creates it if it is absent. It must hold none of a run's files, unless it has a checkpoint and `resume` is set.
    pub fn open(path: &Path, resume: bool) -> Result<Self, Error> {
        let exists = |name: &str| path.join(name).symlink_metadata().is_ok();
        if exists(CHECKPOINT_FILE) && !resume {
            return Err(Error::RunExists(path.to_owned()));
        }
        // The checkpoint is written first, so without one the other files are not this run's.
        let other_file = [MODEL_FILE, CONFIG_FILE, LOG_FILE, PLOT_FILE].into_iter().find(|name| exists(name));
        if let Some(name) = other_file
            && !exists(CHECKPOINT_FILE)
        {
            return Err(Error::ForeignFile(path.join(name)));
        }
        fs::create_dir_all(path).map_err(Error::io(path))?;
        let lock = File::options().append(true).create(true).open(path.join(".lock")).map_err(Error::io(path))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::RunInUse(path.to_owned()));
        }
        // A killed process leaves its temporary file.
        for entry in path.read_dir().map_err(Error::io(path))?.flatten() {
            if resume && entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX) {
                fs::remove_file(entry.path()).ok();
            }
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    /// The path of the best model.
    pub fn get_model_path(&self) -> PathBuf {
        self.path.join(MODEL_FILE)
    }

    /// The checkpoint in the directory `path`, if there is one.
    pub fn read_checkpoint(path: &Path) -> Result<Option<Checkpoint>, Error> {
        let path = &path.join(CHECKPOINT_FILE);
        if !path.exists() {
            return Ok(None);
        }
        let (mut model, metadata) = ModelFile::open_with_metadata(path)?;
        let state = metadata.get(STATE_KEY).ok_or_else(|| Error::model(path, "it is a model, not a checkpoint"))?;
        let state = serde_json::from_str(state).map_err(|cause| Error::model(path, cause))?;
        let [moments, pseudo_labels] = [MOMENT_PREFIX, PSEUDO_LABEL_PREFIX].map(|prefix| {
            let tensors = model.weights.extract_if(.., |name, _| name.starts_with(prefix));
            tensors.map(|(name, array)| (name[prefix.len()..].to_owned(), array)).collect()
        });
        Ok(Some(Checkpoint { model, moments, pseudo_labels, state }))
    }

    /// Writes `config` to `config.yaml`, unless the file states it already.
    ///
    /// Fails if that would lose a person's edits: comments, or values other than those of the `previous` recipe.
    pub fn write_config(&self, config: &Config, previous: Option<&Config>) -> Result<(), Error> {
        let path = self.path.join(CONFIG_FILE);
        if path.exists() {
            let yaml = fs::read_to_string(&path).map_err(Error::io(&path))?;
            let existing = Config::from_yaml(&yaml, CONFIG_FILE).ok().as_ref().map(flatten_config);
            if existing == Some(flatten_config(config)) {
                return Ok(());
            }
            let count_hashes = |yaml: &str| yaml.matches('#').count();
            let is_unedited = previous.is_some_and(|previous| {
                // Earlier releases accepted values that no longer parse.
                yaml == previous.to_yaml()
                    || existing == Some(flatten_config(previous))
                        && count_hashes(&yaml) == count_hashes(&previous.to_yaml())
            });
            if !is_unedited {
                return Err(Error::ForeignFile(path));
            }
        }
        write_atomically(&path, config.to_yaml().as_bytes())
    }

    /// Writes the checkpoint, and the log and plot that go with it.
    pub fn write_checkpoint(&self, checkpoint: Checkpoint) -> Result<(), Error> {
        let Checkpoint { mut model, moments, pseudo_labels, state } = checkpoint;
        for (prefix, tensors) in [(MOMENT_PREFIX, moments), (PSEUDO_LABEL_PREFIX, pseudo_labels)] {
            let tensors = tensors.into_iter().filter(|(_, array)| !array.values.is_empty());
            model.weights.extend(tensors.map(|(name, array)| (format!("{prefix}{name}"), array)));
        }
        let json = serde_json::to_string(&state).expect("a state is plain data");
        model.save_with_metadata(&self.path.join(CHECKPOINT_FILE), [(STATE_KEY.to_owned(), json)].into(), false)?;
        let format_line = |entry| serde_json::to_string(entry).expect("metrics are plain data") + "\n";
        write_atomically(&self.path.join(LOG_FILE), String::from_iter(state.log.iter().map(format_line)).as_bytes())?;
        write_atomically(&self.path.join(PLOT_FILE), plot_loss(&state.log).as_bytes())
    }
}

fn plot_loss(log: &[LogEntry]) -> String {
    let losses = log.iter().filter_map(|entry| Some((*entry.get("step")?, *entry.get("loss")?)));
    plot::lines("Training loss", "step", "loss", &[("loss".to_owned(), losses.collect())])
}
