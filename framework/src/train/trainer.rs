//! The training loop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::checkpoint::{Checkpoint, LogEntry, RunDirectory, RunState};
use super::data_loader::DataLoader;
use super::datasets::{Datasets, count_shared_images};
use super::train_step::{self, StepMetrics, TrainStep};
use super::validation::{self, Calibration, ValidationCounts, Validator};
use super::{Config, Event, Summary, count_calibration};
use crate::distributed::Communicator;
use crate::task::Task;
use crate::weights::check_values;
use crate::{Card, Detector, Device, Error, ModelFile};

/// Steps in a line of the log.
const LOG_STEPS: usize = 20;
/// Under a time limit, validations before the last stop once they have taken this fraction of it.
const MAX_VALIDATION_FRACTION: f64 = 0.04;

/// The time of one invocation of a run.
pub struct Clock {
    start: Instant,
    max_minutes: Option<f64>,
}

impl Clock {
    pub fn start(max_minutes: Option<f64>) -> Self {
        Self { start: Instant::now(), max_minutes }
    }

    fn get_minutes(&self) -> f64 {
        self.start.elapsed().as_secs_f64() / 60.0
    }
}

/// The resources of one process of a run.
pub struct WorkerContext<'a> {
    /// Only the main process has one.
    pub directory: Option<RunDirectory>,
    pub device: Device,
    pub group: &'a dyn Communicator,
    pub clock: Clock,
}

pub struct Trainer<'a> {
    state: RunState,
    card: Card,
    /// The main one first.
    tasks: Vec<Task>,
    train_step: Box<dyn TrainStep>,
    datasets: Datasets,
    validator: Validator,
    validation_counts: ValidationCounts,
    worker: WorkerContext<'a>,
    /// The run's step and minutes when this invocation began.
    initial_step: usize,
    initial_minutes: f64,
    /// The minutes that this invocation has spent on validation.
    validation_minutes: f64,
    unlogged: Vec<StepMetrics>,
    observe: &'a mut dyn FnMut(Event),
}

impl<'a> Trainer<'a> {
    pub fn new(
        Checkpoint { model, moments, pseudo_labels, state }: Checkpoint,
        mut datasets: Datasets,
        tasks: &[Task],
        worker: WorkerContext<'a>,
        observe: &'a mut dyn FnMut(Event),
    ) -> Result<Self, Error> {
        if let Some(labeler) = &mut datasets.pseudo_labeler {
            labeler.restore(&mut datasets.images, &pseudo_labels);
        }
        let records = &datasets.held_out.records;
        let validator = Validator::new(tasks[0], &model.card, state.config.validation.word_spotting, records);
        let validation_counts = ValidationCounts {
            images: records.len(),
            instances: validator.count_instances(records),
            training_images: count_shared_images(records, &datasets.images.records),
        };
        Ok(Self {
            train_step: train_step::build_train_step(&model, &moments, &state.config, worker.device)?,
            initial_step: state.step,
            initial_minutes: state.minutes,
            state,
            card: model.card,
            tasks: tasks.to_vec(),
            datasets,
            validator,
            validation_counts,
            worker,
            validation_minutes: 0.0,
            unlogged: Vec::new(),
            observe,
        })
    }

    /// Trains to the end, in intervals between which words are aligned, the model is scored or a checkpoint is due.
    pub fn train(mut self, stop: &AtomicBool) -> Result<Summary, Error> {
        self.save_checkpoint()?;
        if let Some(directory) = &self.worker.directory {
            directory.write_config(&self.state.config, None)?;
        }
        if self.state.step == 0 {
            self.validate()?;
            self.state.is_alignment_due = true;
        }
        let image_count = self.datasets.images.records.len();
        let config = self.state.config.clone().resolve_epochs(&self.card, image_count, self.worker.group.world_size());
        let mut progress = self.state.step as f64 / config.steps as f64;
        while progress < 1.0 {
            // The last checkpoint precedes the update, so a resumed run repeats one that was interrupted.
            match self.update_pseudo_labels(stop) {
                Err(Error::Interrupted) => {}
                result => result?,
            }
            let (minutes, stopped) = self.sync_stop_state(stop);
            if stopped {
                break;
            }
            let initial_progress = progress;
            let checkpoint_deadline = minutes + config.checkpoint_minutes;
            let is_due = |times: usize, progress: f64| {
                (progress * times as f64).floor() > (initial_progress * times as f64).floor()
            };
            progress = self.train_until(&config, progress, stop, |progress, minutes| {
                is_due(config.alignments, progress)
                    || is_due(config.validation.times, progress)
                    || minutes > checkpoint_deadline
            })?;
            self.state.is_alignment_due = progress < 1.0 && is_due(config.alignments, progress);
            let max_minutes = self.worker.clock.max_minutes.unwrap_or(f64::INFINITY);
            let is_affordable = self.validation_minutes < MAX_VALIDATION_FRACTION * max_minutes;
            if is_due(config.validation.times, progress) && (is_affordable || progress == 1.0) {
                self.validate()?;
            }
            self.save_checkpoint()?;
        }
        let RunState { before, best: after, best_step, step: steps, instances, minutes, .. } = self.state;
        Ok(Summary {
            model: self.worker.directory.as_ref().map(RunDirectory::get_model_path).unwrap_or_default(),
            before,
            after,
            best_step,
            validation: self.validation_counts,
            steps,
            instances,
            minutes,
            stopped: progress < 1.0,
        })
    }

    /// The minutes of rank 0, and whether any rank was asked to stop, so that all ranks decide alike.
    fn sync_stop_state(&self, stop: &AtomicBool) -> (f64, bool) {
        let minutes = if self.worker.group.is_main_process() { self.worker.clock.get_minutes() } else { 0.0 };
        let mut state = [minutes as f32, stop.load(Ordering::Relaxed).into()];
        self.worker.group.all_reduce_sum(&mut state);
        (state[0].into(), state[1] > 0.0)
    }

    /// Takes steps, each while the next batch is loaded, until `is_done(progress, minutes)`. Returns that progress.
    fn train_until(
        &mut self,
        config: &Config,
        mut progress: f64,
        stop: &AtomicBool,
        is_done: impl Fn(f64, f64) -> bool,
    ) -> Result<f64, Error> {
        let rank = self.worker.group.rank();
        let world_size = self.worker.group.world_size();
        let data_loader = DataLoader::new(config, &self.card, &self.tasks, &self.datasets);
        let mut batches = data_loader.batches(self.state.step, rank, world_size)?;
        loop {
            let step = self.state.step;
            let rate = config.optimiser.rate(step, progress);
            let (metrics, next) = std::thread::scope(|threads| {
                let next = threads.spawn(|| data_loader.batches(step + 1, rank, world_size));
                (
                    self.train_step.step(batches, step, rate, self.worker.group),
                    next.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                )
            });
            let metrics = metrics?;
            batches = next?;
            self.state.step += 1;
            self.state.minutes = self.initial_minutes + self.worker.clock.get_minutes();
            self.state.instances += metrics.instances;

            let (minutes, stopped) = self.sync_stop_state(stop);
            // A time limit compresses the rest of the schedule into this invocation.
            let by_steps = self.state.step as f64 / config.steps as f64;
            let initial = self.initial_step as f64 / config.steps as f64;
            let by_time =
                self.worker.clock.max_minutes.map_or(0.0, |limit| initial + (1.0 - initial) * minutes / limit);
            progress = by_steps.max(by_time).min(1.0);
            (self.observe)(Event::Step { step: step + 1, progress, loss: metrics.values["loss"] });
            self.unlogged.push(metrics);
            if self.state.step.is_multiple_of(LOG_STEPS) || progress == 1.0 {
                let unlogged = std::mem::take(&mut self.unlogged);
                let entry = build_log_entry(&self.state, average_metrics(&unlogged).chain([("rate", rate)]));
                self.state.log.push(entry);
            }
            if stopped || progress == 1.0 || is_done(progress, minutes) {
                return Ok(progress);
            }
        }
    }

    /// The current model. Fails if the last update left a weight that is not finite.
    fn export_model(&self) -> Result<ModelFile, Error> {
        let weights = self.train_step.weights();
        if weights.iter().any(|(name, array)| check_values(name, array).is_err()) {
            return Err(Error::Diverged(self.state.step));
        }
        Ok(ModelFile { card: self.card.clone(), weights })
    }

    fn update_pseudo_labels(&mut self, stop: &AtomicBool) -> Result<(), Error> {
        if !self.state.is_alignment_due || self.datasets.pseudo_labeler.is_none() {
            return Ok(());
        }
        let detector = Detector::new(self.tasks[0], &self.export_model()?, self.worker.device)?;
        self.datasets.update_pseudo_labels(&detector, stop, self.observe)
    }

    /// Scores the model, at step 0 as at any other, and saves it if it scores higher than every earlier one.
    fn validate(&mut self) -> Result<(), Error> {
        let Some(directory) = &self.worker.directory else { return Ok(()) };
        let step = self.state.step;
        let start_minutes = self.worker.clock.get_minutes();
        let mut model = self.export_model()?;
        let detector = Detector::new(self.tasks[0], &model, self.worker.device)?;
        let images = validation::predict_images(&detector, &self.datasets.held_out)?;
        let documents = validation::predict_images(&detector, &self.datasets.documents)?;
        let current = Calibration { confidence: self.card.confidence.clone(), threshold: self.card.threshold };
        let (scores, calibration) =
            self.validator.score_model(&images, &documents, current, self.validation_counts.can_calibrate());
        Calibration { confidence: model.card.confidence, threshold: model.card.threshold } = calibration;
        let score = scores.primary_metric();
        if step == 0 {
            self.state.before = score;
        }
        let is_tiled = self.card.architecture.layout().get_tiling().is_some();
        // Counting often scores 100 early, while points and scores still improve.
        let wins_tie = is_tiled && score == self.state.best && score > 0.0;
        if step == 0 || score > self.state.best || wins_tie || !directory.get_model_path().exists() {
            if is_tiled && step > 0 || self.validation_counts.can_calibrate() {
                let supplement = validation::predict_images(&detector, &self.datasets.threshold_supplement)?;
                count_calibration::fit_thresholds(self.validator, images.iter().chain(&supplement), &mut model.card);
            }
            model.save(&directory.get_model_path(), self.state.config.half_precision)?;
            self.state.best = score;
            self.state.best_step = Some(step);
        }
        self.state.log.push(build_log_entry(&self.state, [("validation", score)].into_iter()));
        self.validation_minutes += self.worker.clock.get_minutes() - start_minutes;
        (self.observe)(Event::Validated { step, scores: &scores });
        Ok(())
    }

    fn save_checkpoint(&mut self) -> Result<(), Error> {
        self.state.minutes = self.initial_minutes + self.worker.clock.get_minutes();
        let Some(directory) = &self.worker.directory else { return Ok(()) };
        let labeler = self.datasets.pseudo_labeler.as_ref();
        directory.write_checkpoint(Checkpoint {
            model: self.export_model()?,
            moments: self.train_step.moments(),
            pseudo_labels: labeler.map(|labeler| labeler.save(&self.datasets.images)).unwrap_or_default(),
            state: self.state.clone(),
        })
    }
}

/// The mean of each metric of the last step, over the steps that have it.
fn average_metrics(steps: &[StepMetrics]) -> impl Iterator<Item = (&'static str, f64)> {
    steps.last().into_iter().flat_map(|last| last.values.keys()).map(|&name| {
        let values: Vec<f64> = steps.iter().filter_map(|step| step.values.get(name).copied()).collect();
        (name, values.iter().sum::<f64>() / values.len() as f64)
    })
}

fn build_log_entry(state: &RunState, metrics: impl Iterator<Item = (&'static str, f64)>) -> LogEntry {
    let progress = [("step", state.step as f64), ("instances", state.instances as f64), ("minutes", state.minutes)];
    metrics.chain(progress).map(|(name, value)| (name.to_owned(), (value * 1e7).round() / 1e7)).collect()
}
