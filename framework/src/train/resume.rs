//! Whether a job is the one that a checkpoint was started with.

use super::checkpoint::{Checkpoint, RunDirectory};
use super::config_keys::{self, RunKind, flatten_architecture, flatten_config, is_in_section};
use super::fingerprint::Fingerprint;
use super::{Config, Job};
use crate::Error;

/// The keys that a resumed run may change. None of them changes the split, the labels or the model's shape.
const RESUMABLE_KEYS: [&str; 7] = [
    "steps",
    "epochs",
    "accumulate",
    "optimiser.learning_rate",
    "checkpoint_minutes",
    "cache_megabytes",
    "synth.background_cache_mb",
];

/// The number of images and of instances in the training labels of `job`.
pub fn count_labels(job: &Job) -> [usize; 2] {
    [job.data.len(), job.data.iter().map(|record| record.instances.len()).sum()]
}

/// The changes from the recipe of `checkpoint` to `config` that have an effect.
fn list_config_changes(checkpoint: &Checkpoint, config: &Config, kind: &RunKind) -> Vec<(String, String)> {
    let [old, new] = [&checkpoint.state.config, config].map(flatten_config);
    let model = flatten_architecture(&checkpoint.model.card.architecture);
    // A recipe may leave a size to the initial model, or state it.
    let matches_model = |key: &str| {
        checkpoint.state.config.architecture.is_some()
            && is_in_section(key, "architecture")
            && model.get(key) == new.get(key)
    };
    let mut changes = config_keys::list_differences(&old, &new);
    changes.retain(|(key, _)| !matches_model(key) && kind.explain_ignored_key(config, key).is_none());
    changes
}

/// Fails with everything in which `job` differs from the run of `checkpoint`, apart from `allowed_keys`.
fn check_same_run(
    checkpoint: &Checkpoint,
    job: &Job,
    fingerprint: &Fingerprint,
    allowed_keys: &[&str],
) -> Result<(), Error> {
    let state = &checkpoint.state;
    let mut differences = Vec::new();
    if state.task != job.task.name() {
        differences.push(format!("its task (`{}`, now `{}`)", state.task, job.task.name()));
    }
    let ([old_images, old_instances], [images, instances]) = (state.labels, count_labels(job));
    if state.labels != [images, instances] {
        differences.push(format!(
            "its label count ({old_images} images with {old_instances} instances, now {images} with {instances})"
        ));
    }
    differences.extend(state.fingerprint.iter().flat_map(|stored| stored.list_differences(fingerprint)));
    let changes = list_config_changes(checkpoint, &job.config, &job.get_run_kind(&checkpoint.model.card));
    differences.extend(changes.into_iter().filter(|(key, _)| !allowed_keys.contains(&&**key)).map(|(_, text)| text));
    if differences.is_empty() {
        return Ok(());
    }
    Err(Error::RunMismatch { directory: job.output_directory.clone(), differences })
}

/// `checkpoint` with the recipe of `job`, if `job` may continue it.
pub fn resume_checkpoint(
    mut checkpoint: Checkpoint,
    job: &Job,
    mut fingerprint: Fingerprint,
) -> Result<Checkpoint, Error> {
    // The checkpoint holds the weights, so --init may be left out.
    if let Some(stored) = &checkpoint.state.fingerprint
        && job.init.is_none()
    {
        fingerprint.initial_model.clone_from(&stored.initial_model);
    }
    check_same_run(&checkpoint, job, &fingerprint, &RESUMABLE_KEYS)?;
    job.check_ignored_keys(&checkpoint.model.card, Some(&checkpoint.state.config))?;
    checkpoint.state.config = job.config.clone();
    checkpoint.state.fingerprint = Some(fingerprint);
    Ok(checkpoint)
}

/// What [`inspect_run`] found in a job's output directory.
#[derive(Clone, Copy, Debug)]
pub struct StoredRun {
    /// If not, only its task, recipe and label counts were compared with the job.
    pub has_fingerprint: bool,
}

/// The run in the output directory of `job`, if there is one. Fails if its data, initial model or any key differs.
pub fn inspect_run(job: &Job) -> Result<Option<StoredRun>, Error> {
    let Some(checkpoint) = RunDirectory::read_checkpoint(&job.output_directory)? else { return Ok(None) };
    check_same_run(&checkpoint, job, &Fingerprint::compute(job)?, &[])?;
    Ok(Some(StoredRun { has_fingerprint: checkpoint.state.fingerprint.is_some() }))
}
