//! `seqdet train`: learns from labelled images and synthetic ones.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use seqdet_data::Record;
use seqdet_data::annotations::Split;
use seqdet_framework::train::{self, Config, DataSource, Job, Summary, ValidationCounts};
use seqdet_framework::{Device, task};

use crate::config_loader::{RecipeContext, RecipeFlags, parse_minutes};
use crate::label_loader::LabelFlags;
use crate::training_progress::{LOW_SCORE_ADVICE, MIN_USEFUL_SCORE, train_with_progress};
use crate::{batch_runner, distributed};

const EXAMPLES: &str = "\
Examples:
  seqdet train --task spts --data my-clicks --out run --max-minutes 10
  seqdet train --task spts --data my-clicks --out run --resume
  seqdet train --task voc-point --config objects --data birds.csv --out birds
  seqdet train --task spts --config tiny --out toy
  mpirun -n 4 seqdet train --task spts --data my-clicks --out run";

/// The flags of `seqdet train`.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task to learn; `seqdet tasks` lists them [default: the first task of --init]
    #[arg(long, required_unless_present = "init")]
    task: Option<String>,
    /// Label files or directories; without any, training is on synthetic text alone
    #[arg(long, num_args = 1..)]
    data: Vec<PathBuf>,
    /// A sampling weight for each --data source, such as 3,1 [default: every word or image is equally likely]
    #[arg(long, value_name = "W,…", value_delimiter = ',', requires = "data")]
    data_weights: Vec<f64>,
    /// Labels to score on; without them, part of the data is held out
    #[arg(long, value_name = "DATA")]
    val: Option<PathBuf>,
    #[command(flatten)]
    labels: LabelFlags,
    /// The directory for model.safetensors, the checkpoint and the log
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    recipe: RecipeFlags,
    /// Ends after this many minutes, with the schedule shortened to fit
    #[arg(long, value_name = "M", value_parser = parse_minutes)]
    max_minutes: Option<f64>,
    /// Resumes from the checkpoint in the output directory
    #[arg(long)]
    resume: bool,
    /// Trains nothing, and streams the crops and their targets to these named pipes, for scripts/gpu/train.py
    #[arg(long, value_name = "PIPE", num_args = 1.., hide_short_help = true, conflicts_with = "resume")]
    export_crops: Vec<PathBuf>,
}

/// The recipe of the run in `directory`, or the default one. Only rank 0 reads the directory.
fn read_stored_config(directory: &Path) -> Result<Config> {
    let stored = if distributed::is_main_process() { train::read_run_config(directory)? } else { None };
    let mut yaml = stored.as_ref().map(Config::to_yaml).unwrap_or_default().into_bytes();
    distributed::get_communicator().broadcast(&mut yaml);
    if distributed::is_main_process() || yaml.is_empty() {
        return Ok(stored.unwrap_or_default());
    }
    Ok(yaml_serde::from_slice(&yaml)?)
}

/// Loads the recipe, the labels and the initial model that `args` name.
pub fn load_job(args: Args, device: Device) -> Result<Job> {
    let init = args.recipe.open_initial_model()?;
    let task_name = args.task.as_ref().or_else(|| init.as_ref()?.card.tasks.first()).context("give --task")?;
    let task = task::find(task_name)?;
    let stored = if args.resume { read_stored_config(&args.out)? } else { Config::default() };
    let context = RecipeContext {
        initial_architecture: init.as_ref().map(|model| &model.card.architecture).or(stored.architecture.as_ref()),
        has_labels: !args.data.is_empty(),
    };
    let config = args.recipe.load_config(task, None, stored.clone(), context)?;
    let weight_count = args.data_weights.len();
    ensure!(
        weight_count == 0 || weight_count == args.data.len(),
        "--data-weights has {weight_count} values for {} --data sources; give one for each",
        args.data.len()
    );
    let parts = args.data.chunks(1).map(|path| args.labels.load_validated_records(path, Split::Training));
    let parts: Vec<Vec<Record>> = parts.collect::<Result<_>>()?;
    let sources = parts.iter().zip(args.data_weights);
    let sources = sources.map(|(records, weight)| DataSource { record_count: records.len(), weight }).collect();
    Ok(Job {
        task,
        config,
        init,
        data: parts.into_iter().flatten().collect(),
        sources,
        validation: args.labels.load_validated_records(args.val.as_slice(), Split::HeldOut)?,
        output_directory: args.out,
        resume: args.resume,
        max_minutes: args.max_minutes,
        device,
    })
}

pub fn run(mut args: Args, device: Device) -> Result<()> {
    let pipes = std::mem::take(&mut args.export_crops);
    let job = load_job(args, device)?;
    if !pipes.is_empty() {
        distributed::require_single_process("--export-crops")?;
        return Ok(train::export_crops(job, &pipes, &mut |event| {
            batch_runner::print_message(format_args!("{event:?}"))
        })?);
    }
    let summary = train_with_progress(job)?;
    batch_runner::print_message(format_args!(
        "{} steps and {} instances in {:.1} minutes",
        summary.steps, summary.instances, summary.minutes
    ));
    if distributed::is_main_process() { report_scores(&summary) } else { Ok(()) }
}

/// Prints the scores and the model's path. Fails if the final score is near zero.
fn report_scores(summary: &Summary) -> Result<()> {
    let Summary { before, after, validation: ValidationCounts { images, instances, .. }, .. } = *summary;
    let chosen_step = summary.best_step.map(|step| format!("chosen step: {step}\n")).unwrap_or_default();
    writeln!(
        std::io::stdout(),
        "held-out score: {before:.1} before, {after:.1} after (images {images}, instances {instances})\n{chosen_step}model: {}",
        summary.model.display()
    )?;
    check_final_score(summary)
}

/// Fails if the final score is near zero.
pub fn check_final_score(summary: &Summary) -> Result<()> {
    let after = summary.after;
    let advice = match summary.validation.instances {
        0 => "the validation images have no label that is scored; give others with --val",
        _ => LOW_SCORE_ADVICE,
    };
    ensure!(after >= MIN_USEFUL_SCORE, "the final score {after:.1} is near zero; {advice}");
    Ok(())
}
