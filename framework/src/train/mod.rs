//! Training: from a recipe and labelled images to a model file, in a run that can stop and resume.

mod calibration;
mod checkpoint;
mod config;
mod config_keys;
mod count_calibration;
mod data_loader;
mod datasets;
mod distillation;
mod export;
mod fingerprint;
mod limits;
mod model_init;
mod optimiser;
mod resume;
mod scale_selection;
mod supervision;
mod train_step;
mod trainer;
mod validation;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

pub use calibration::calibrate;
use checkpoint::{CHECKPOINT_FILE, Checkpoint, RunDirectory, RunState};
pub use config::{Config, Method, OptimiserConfig, ScaleSource, SpellingSource, ValidationConfig};
pub use config_keys::RunKind;
pub use datasets::count_shared_images;
pub use export::export_crops;
use fingerprint::Fingerprint;
pub use limits::MAX_MINUTES;
pub use resume::{StoredRun, inspect_run};
use seqdet_data::Record;
use seqdet_data::score::Scores;
use trainer::{Clock, Trainer, WorkerContext};
pub use validation::ValidationCounts;

pub use crate::dataset::DataSource;
use crate::distributed::{Communicator, SingleProcess};
pub use crate::layout::AugmentConfig;
use crate::limits::{check_range, positive_up_to};
use crate::task::{self, Task};
use crate::{Card, Cuts, Device, Error, ModelFile, Spelling, Weights};

/// Names a job's recipe in errors.
const RECIPE: &str = "the recipe";

/// What to train.
pub struct Job {
    /// The main task, by which the model is scored.
    pub task: Task,
    /// The recipe.
    pub config: Config,
    /// The model to start from. Without one, the recipe's architecture starts from nothing or,
    /// if it has none, the task's shipped model is fine-tuned. A model in another layout than the
    /// recipe's gives only its backbone.
    pub init: Option<ModelFile>,
    /// Labelled images. Without any, all crops are synthetic.
    pub data: Vec<Record>,
    /// Sampling weights for consecutive parts of `data`. Without any, every word is equally likely.
    pub sources: Vec<DataSource>,
    /// Images to score on. Without any, part of `data` is held out.
    pub validation: Vec<Record>,
    /// The run directory.
    pub output_directory: PathBuf,
    /// Whether to resume from the checkpoint in that directory, if it has one.
    pub resume: bool,
    /// Ends the run after this long, with the schedule shortened to fit.
    pub max_minutes: Option<f64>,
    /// Where to compute.
    pub device: Device,
}

impl Job {
    /// The main task, and then the others.
    fn list_tasks(&self) -> Result<Vec<Task>, Error> {
        let others = self.config.also_tasks.iter().filter(|name| *name != self.task.name());
        [Ok(self.task)].into_iter().chain(others.map(|name| task::find(name))).collect()
    }

    fn get_run_kind(&self, card: &Card) -> RunKind {
        RunKind { task: self.task, architecture: card.architecture.clone(), has_labels: !self.data.is_empty() }
    }

    /// Fails if the recipe sets a key that the run would ignore, unless the `stored` recipe of a resumed run has it too.
    fn check_ignored_keys(&self, card: &Card, stored: Option<&Config>) -> Result<(), Error> {
        let kind = &self.get_run_kind(card);
        let tolerated = stored.map(|stored| stored.list_ignored_keys(kind)).unwrap_or_default();
        let ignored = self.config.list_ignored_keys(kind).into_iter().filter(|key| !tolerated.contains(key));
        let reasons: Vec<String> = ignored.map(|(_, reason)| reason).collect();
        if reasons.is_empty() {
            return Ok(());
        }
        Err(Error::config(RECIPE, format!("{}; leave out what is ignored", reasons.join(", "))))
    }

    /// The checks that need no model: the recipe's limits, and the labels against the main task.
    fn check_inputs(&self) -> Result<(), Error> {
        self.config.validate(RECIPE)?;
        if let Some(minutes) = self.max_minutes {
            check_range("max_minutes", minutes, positive_up_to(MAX_MINUTES))
                .map_err(|reason| Error::config("the job", reason))?;
        }
        if let Some(model) = &self.init {
            model.card.check().map_err(|reason| Error::config("the initial model", reason))?;
        }
        [&self.data, &self.validation].into_iter().try_for_each(|records| datasets::check(records, self.task))
    }

    /// The initial model of a new run and the symbols that the labels added to it, after the checks that need its card.
    fn prepare_model(&self) -> Result<(ModelFile, Vec<String>), Error> {
        let tasks = self.list_tasks()?;
        let (model, added_symbols) = model_init::init_model(self, &tasks)?;
        self.check_ignored_keys(&model.card, None)?;
        supervision::check_auxiliary_tasks(self, &tasks[1..], &model.card)?;
        model.card.check().map_err(|reason| Error::config("the model for these labels and tasks", reason))?;
        Ok((model, added_symbols))
    }

    /// Fails if this job could not start a new run. It writes and downloads nothing.
    pub fn check(&self) -> Result<(), Error> {
        self.check_inputs()?;
        self.prepare_model().map(drop)
    }
}

/// What a run reports as it progresses.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The labels need symbols that the model lacked.
    Extended(&'a [String]),
    /// Describes the objects' size and spacing, and the scale at which images are read.
    ScaleSelected(&'a str),
    /// The model is tiled for the first time, and loses these classes, which have no labels.
    ClassesRemoved(&'a [String]),
    /// The model's limits cut some labels.
    Cut(Cuts),
    /// Something is not as the job asked, and the run continues.
    Warning(&'a str),
    /// A step was taken.
    Step {
        /// Its number, from 1.
        step: usize,
        /// The fraction of the run that is done.
        progress: f64,
        /// The loss of its batch.
        loss: f64,
    },
    /// The characters of words without a shape were searched for.
    Aligned {
        /// How many words have character positions.
        placed: usize,
        /// How many there are.
        words: usize,
    },
    /// This many words were read in another direction than their shapes were drawn in, and are supervised that way.
    Turned(usize),
    /// The model was scored on the validation images.
    Validated {
        /// After how many steps.
        step: usize,
        /// How well it did.
        scores: &'a Scores,
    },
}

/// How a run ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The best model's file.
    pub model: PathBuf,
    /// The validation score of the model that the run started from: F, or mAP.
    pub before: f64,
    /// That of the best model.
    pub after: f64,
    /// The step of the best model; 0 if training did not improve on the initial one. Unknown for a checkpoint of an
    /// earlier release, until the model improves.
    pub best_step: Option<usize>,
    /// What `before` and `after` were measured on.
    pub validation: ValidationCounts,
    /// Steps taken, in all invocations of the run.
    pub steps: usize,
    /// Instances supervised.
    pub instances: usize,
    /// Minutes spent.
    pub minutes: f64,
    /// Whether it was stopped before its end.
    pub stopped: bool,
}

/// The recipe of the run in `directory`, if it holds one.
pub fn read_run_config(directory: &Path) -> Result<Option<Config>, Error> {
    Ok(RunDirectory::read_checkpoint(directory)?.map(|checkpoint| checkpoint.state.config))
}

/// The minutes that the run in `directory` has spent.
pub fn read_elapsed_minutes(directory: &Path) -> Result<f64, Error> {
    Ok(RunDirectory::read_checkpoint(directory)?.map_or(0.0, |checkpoint| checkpoint.state.minutes))
}

/// Trains until the recipe's steps or the job's minutes are spent, or until `stop` is set.
pub fn train(job: Job, stop: &AtomicBool, observe: &mut dyn FnMut(Event)) -> Result<Summary, Error> {
    train_distributed(job, &SingleProcess, stop, observe)
}

/// Trains as one rank of `group`, each of which is given the same job and takes its own batches of a step.
///
/// Only rank 0 needs the output directory; the summaries of the others hold no scores.
pub fn train_distributed(
    job: Job,
    group: &dyn Communicator,
    stop: &AtomicBool,
    observe: &mut dyn FnMut(Event),
) -> Result<Summary, Error> {
    let clock = Clock::start(job.max_minutes);
    job.check_inputs()?;
    let tasks = job.list_tasks()?;
    let device = job.device.resolve()?;
    let fingerprint = Fingerprint::compute(&job)?;
    let path = &job.output_directory;
    let open_directory = |resume| group.is_main_process().then(|| RunDirectory::open(path, resume)).transpose();
    // An existing run is locked before it is read. A new directory is created only once the job has passed its checks.
    let locked_directory = if path.exists() { open_directory(job.resume)? } else { None };
    let stored = broadcast_checkpoint(path, group)?;
    let stored_config = stored.as_ref().map(|checkpoint| checkpoint.state.config.clone());
    let mut checkpoint = match stored {
        Some(checkpoint) => resume::resume_checkpoint(checkpoint, &job, fingerprint)?,
        None => create_checkpoint(&job, fingerprint, observe)?,
    };
    let config = &job.config;
    let card = &mut checkpoint.model.card;
    config.check_memory(card, !job.data.is_empty(), device).map_err(|reason| Error::config(RECIPE, reason))?;
    let mut datasets = datasets::Datasets::new(job.data, &job.sources, job.validation, job.task, card, config)?;
    if let Some(teacher) = &config.teacher {
        datasets.images.class_maps = distillation::compute_class_maps(teacher, card, &datasets.images, device)?;
    }
    match config.spelling {
        SpellingSource::Learn => card.spelling = datasets.spelling(),
        // The confidence coefficients depend on the language model's features, so reset both.
        SpellingSource::Drop if card.spelling != Spelling::default() => {
            (card.spelling, card.confidence) = Default::default()
        }
        SpellingSource::Drop | SpellingSource::Keep => {}
    }
    let cuts = card.architecture.layout().count_truncations(&datasets.images.records);
    if cuts.any() {
        observe(Event::Cut(cuts));
    }
    model_init::load_backbone(&mut checkpoint.model, observe)?;
    let description = describe_run(&checkpoint, job.max_minutes);
    group.check_same("their task, recipe, data, time limit or initial weights", description.as_bytes())?;
    let directory = if locked_directory.is_some() { locked_directory } else { open_directory(false)? };
    if let (Some(directory), Some(stored_config)) = (&directory, &stored_config) {
        directory.write_config(config, Some(stored_config))?;
    }
    Trainer::new(checkpoint, datasets, &tasks, WorkerContext { directory, device, group, clock }, observe)?.train(stop)
}

/// The checkpoint of a new run at step 0.
fn create_checkpoint(job: &Job, fingerprint: Fingerprint, observe: &mut dyn FnMut(Event)) -> Result<Checkpoint, Error> {
    let (mut model, added_symbols) = job.prepare_model()?;
    if !added_symbols.is_empty() {
        observe(Event::Extended(&added_symbols));
    }
    scale_selection::select_scale(job, &mut model, observe)?;
    let state = RunState {
        config: job.config.clone(),
        task: job.task.name().to_owned(),
        labels: resume::count_labels(job),
        fingerprint: Some(fingerprint),
        ..RunState::default()
    };
    Ok(Checkpoint { model, moments: Weights::new(), pseudo_labels: Weights::new(), state })
}

/// The checkpoint in the `directory` of rank 0, on every rank.
fn broadcast_checkpoint(directory: &Path, group: &dyn Communicator) -> Result<Option<Checkpoint>, Error> {
    if group.is_main_process() {
        let checkpoint = RunDirectory::read_checkpoint(directory)?;
        let path = &directory.join(CHECKPOINT_FILE);
        let is_sent = checkpoint.is_some() && group.world_size() > 1;
        group.broadcast(&mut if is_sent { std::fs::read(path).map_err(Error::io(path))? } else { Vec::new() });
        return Ok(checkpoint);
    }
    let mut bytes = Vec::new();
    group.broadcast(&mut bytes);
    if bytes.is_empty() {
        return Ok(None);
    }
    let temporary = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    std::fs::write(temporary.path().join(CHECKPOINT_FILE), bytes).map_err(Error::io(temporary.path()))?;
    RunDirectory::read_checkpoint(temporary.path())
}

/// What must be the same on all ranks of a run.
fn describe_run(Checkpoint { model, state, .. }: &Checkpoint, max_minutes: Option<f64>) -> String {
    let model_hash = fingerprint::hash_model(model);
    format!("{} {:?} {model_hash} {max_minutes:?}\n{}", state.task, state.fingerprint, state.config.to_yaml())
}
