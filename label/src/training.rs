//! Fine-tuning on the images that are done, as a child process of `seqdet train`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use seqdet_data::Error as DataError;
use seqdet_data::atomic_file::AtomicFile;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::annotation::{Line, Status};
use crate::paths::Paths;
use crate::store::{Store, write_lines};
use crate::suggestions::{Model, SuggestionCache};

/// One image is held out for the scores, and one is trained on.
pub const MIN_TRAINING_IMAGES: usize = 2;
const MAX_LOG_LINES: usize = 200;
const MODEL_FILE: &str = "model.safetensors";
const TRAINED_MODEL_FILE: &str = "trained-model.json";

/// What the server needs of the program that it runs in.
pub trait Backend: Send + Sync {
    /// A `seqdet train` command that lacks only `--data`, `--out` and `--max-minutes`.
    fn create_train_command(&self) -> Command;

    /// Opens a model file, or fails with a message.
    fn load_model(&self, path: &Path) -> Result<Model, String>;
}

/// The model that makes a project's suggestions when it is opened again.
#[derive(Deserialize, Serialize)]
pub struct TrainedModel {
    /// The task that it was trained for.
    pub task: String,
    /// Its file. On disk, this is relative to the state directory.
    pub path: PathBuf,
}

impl TrainedModel {
    pub(crate) fn read(paths: &Paths) -> Option<Self> {
        let model: Self =
            serde_json::from_slice(&fs::read(paths.state_directory.join(TRAINED_MODEL_FILE)).ok()?).ok()?;
        Some(Self { path: paths.state_directory.join(model.path), ..model }).filter(|model| model.path.is_file())
    }

    fn write(self, paths: &Paths) -> Result<(), DataError> {
        let path = self.path.strip_prefix(&paths.state_directory).unwrap_or(&self.path).to_owned();
        let json = serde_json::to_vec(&Self { path, ..self }).expect("the relative path is ASCII");
        AtomicFile::stage(&paths.state_directory.join(TRAINED_MODEL_FILE), &json)?.sync_and_commit()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    Running,
    Finished,
    Stopped,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Validation {
    step: u64,
    score: f64,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    phase: Phase,
    image_count: usize,
    max_minutes: f64,
    elapsed_seconds: f64,
    /// An estimate: the time limit, or less where the steps so far are faster.
    expected_seconds: f64,
    /// The first is the initial model's.
    validations: Vec<Validation>,
    /// The end of the child's standard error.
    log: Vec<String>,
    /// Set once the run's model makes the suggestions.
    model_file: Option<String>,
}

struct Run {
    status: RunStatus,
    start_time: Instant,
    /// Absent once it has closed its standard error.
    child: Option<Child>,
    is_stop_requested: bool,
}

/// The current model, and the latest run.
pub struct Trainer {
    backend: Box<dyn Backend>,
    task_name: String,
    paths: Paths,
    suggestions: Mutex<Option<Arc<SuggestionCache>>>,
    run: Mutex<Option<Run>>,
}

impl Trainer {
    pub fn new(backend: Box<dyn Backend>, task_name: String, paths: Paths, model: Option<Model>) -> Self {
        let suggestions = model.map(|model| Arc::new(SuggestionCache::new(1, model))).into();
        Self { backend, task_name, paths, suggestions, run: Mutex::default() }
    }

    pub fn get_suggestion_cache(&self) -> Option<Arc<SuggestionCache>> {
        self.suggestions.lock().unwrap().clone()
    }

    pub fn get_status(&self) -> Option<RunStatus> {
        let mut run = self.run.lock().unwrap();
        let Run { status, start_time, .. } = run.as_mut()?;
        if status.phase == Phase::Running {
            status.elapsed_seconds = start_time.elapsed().as_secs_f64();
        }
        Some(status.clone())
    }

    /// Starts a run on a snapshot of the images that are done, so that labelling can continue.
    pub fn start_run(self: &Arc<Self>, store: &Store, max_minutes: f64) -> Result<(), Error> {
        let mut run = self.run.lock().unwrap();
        if run.as_ref().is_some_and(|run| run.status.phase == Phase::Running) {
            return Err(Error::InvalidRequest("training is running already".into()));
        }
        let lines = list_done_lines(store);
        let is_held_out = |line: &Line| line.fields.get("split").is_some_and(|split| split == "val" || split == "test");
        let image_count = lines.iter().filter(|line| !is_held_out(line)).count();
        if image_count < MIN_TRAINING_IMAGES {
            let problem = format!("training needs {MIN_TRAINING_IMAGES} images that are done, and has {image_count}");
            return Err(Error::InvalidRequest(problem));
        }
        let directory = create_run_directory(&self.paths)?;
        let data_file = directory.join("data.jsonl");
        write_lines(&data_file, lines.iter())?;

        let mut command = self.backend.create_train_command();
        command.arg("--data").arg(data_file).arg("--out").arg(&directory).arg(format!("--max-minutes={max_minutes}"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(DataError::io(command.get_program().as_ref()))?;
        let messages = BufReader::new(child.stderr.take().expect("standard error is piped"));
        let status = RunStatus {
            phase: Phase::Running,
            image_count,
            max_minutes,
            elapsed_seconds: 0.0,
            expected_seconds: 60.0 * max_minutes,
            validations: Vec::new(),
            log: Vec::new(),
            model_file: None,
        };
        *run = Some(Run { status, start_time: Instant::now(), child: Some(child), is_stop_requested: false });
        let trainer = self.clone();
        std::thread::spawn(move || trainer.monitor_run(messages, &directory));
        Ok(())
    }

    /// Kills the child. It replaces its model file atomically, so the best model so far remains.
    pub fn stop_run(&self) {
        if let Some(Run { child: Some(child), is_stop_requested, .. }) = &mut *self.run.lock().unwrap() {
            *is_stop_requested = child.kill().is_ok();
        }
    }

    fn update_run<T>(&self, update: impl FnOnce(&mut Run) -> T) -> T {
        update(self.run.lock().unwrap().as_mut().expect("a run was started"))
    }

    fn monitor_run(&self, messages: impl BufRead, directory: &Path) {
        for line in messages.split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line).trim_end().to_owned();
            let validation = parse_validation(&line);
            let steps_ratio =
                validation.and_then(|Validation { step, .. }| Some(read_step_count(directory)? / step as f64));
            self.update_run(|Run { status, start_time, .. }| {
                if let Some(ratio) = steps_ratio {
                    status.expected_seconds =
                        (ratio * start_time.elapsed().as_secs_f64()).min(60.0 * status.max_minutes);
                }
                status.validations.extend(validation);
                status.log.push(line);
                status.log.drain(..status.log.len().saturating_sub(MAX_LOG_LINES));
            });
        }
        let (child, is_stopped, validations) =
            self.update_run(|run| (run.child.take(), run.is_stop_requested, run.status.validations.clone()));
        let exit_status = child.expect("only this thread takes the child").wait();
        let is_finished = exit_status.as_ref().is_ok_and(|status| status.success());
        let is_improved = validations.iter().any(|later| later.score > validations[0].score);
        // A run that did not improve has the initial weights, which must not replace an earlier run's.
        let is_first_model = TrainedModel::read(&self.paths).is_none();
        let model_path = directory.join(MODEL_FILE);
        let outcome = match exit_status {
            _ if is_finished && is_first_model || (is_finished || is_stopped) && is_improved => {
                self.adopt_model(&model_path).map(|()| Some(model_path.display().to_string()))
            }
            _ if is_finished || is_stopped => Ok(None),
            Ok(status) => Err(format!("`seqdet train` ended with {status}")),
            Err(error) => Err(error.to_string()),
        };
        self.update_run(|Run { status, start_time, .. }| {
            status.elapsed_seconds = start_time.elapsed().as_secs_f64();
            match outcome {
                Ok(model_file) => {
                    status.model_file = model_file;
                    status.phase = if is_finished { Phase::Finished } else { Phase::Stopped };
                }
                Err(message) => {
                    status.log.push(format!("error: {message}"));
                    status.phase = Phase::Failed;
                }
            }
        });
    }

    fn adopt_model(&self, path: &Path) -> Result<(), String> {
        let model = self.backend.load_model(path)?;
        let trained_model = TrainedModel { task: self.task_name.clone(), path: path.to_owned() };
        trained_model.write(&self.paths).map_err(|error| error.to_string())?;
        let mut suggestions = self.suggestions.lock().unwrap();
        let generation = suggestions.as_ref().map_or(1, |cache| cache.generation + 1);
        *suggestions = Some(Arc::new(SuggestionCache::new(generation, model)));
        Ok(())
    }
}

/// The lines of the images that are done, with absolute paths.
fn list_done_lines(store: &Store) -> Vec<Line> {
    let annotations = store.list_entries().into_iter().filter_map(|entry| entry.annotation);
    let done = annotations.filter(|annotation| annotation.status == Status::Done);
    let resolve_path = |line: &Line| store.paths.get_base_directory().join(&line.image).display().to_string();
    done.map(|annotation| Line { image: resolve_path(&annotation.line), ..annotation.line.clone() }).collect()
}

/// `run-N`, with the first number that is free.
fn create_run_directory(paths: &Paths) -> Result<PathBuf, DataError> {
    let mut candidates = (1..u32::MAX).map(|number| paths.state_directory.join(format!("run-{number}")));
    let directory = candidates.find(|path| !path.exists()).expect("a number is free");
    fs::create_dir(&directory).map_err(DataError::io(&directory))?;
    Ok(directory)
}

/// The `steps` of the recipe that a run writes to its directory.
fn read_step_count(directory: &Path) -> Option<f64> {
    let recipe = fs::read_to_string(directory.join("config.yaml")).ok()?;
    recipe.lines().find_map(|line| line.strip_prefix("steps: "))?.parse().ok()
}

/// Parses `step 500: held-out score 81.2`.
fn parse_validation(line: &str) -> Option<Validation> {
    let (step, score) = line.strip_prefix("step ")?.split_once(": held-out score ")?;
    Some(Validation { step: step.parse().ok()?, score: score.split([' ', ',']).next()?.parse().ok()? })
}
