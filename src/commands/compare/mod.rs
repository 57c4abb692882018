//! `seqdet compare`: trains variants on the same data, seed and budget, and tabulates them.

mod table;
mod variants;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use seqdet_data::annotations::Split;
use seqdet_data::atomic_file::AtomicFile;
use seqdet_data::score::{Options, Rule};
use seqdet_data::{Instance, Record};
use seqdet_framework::task::{Content, Task};
use seqdet_framework::train::{self, Config, Job};
use seqdet_framework::{DetectOptions, Detector, Device, ModelFile};
use serde::{Deserialize, Serialize};
use table::{Measurement, Row};
use variants::Variant;

use crate::args::one_of;
use crate::batch_runner;
use crate::config_loader::{Plan, RecipeContext, RecipeFlags, parse_minutes};
use crate::evaluation::{Evaluation, PredictionSource, Protocol, evaluate};
use crate::label_loader::{self, LabelFlags};
use crate::output_directory::{OutputDirectory, ensure_replaceable};
use crate::training_progress::{LOW_SCORE_ADVICE, MIN_USEFUL_SCORE, train_with_progress};

const COST_FILE: &str = "cost.json";

const EXAMPLES: &str = "\
Examples:
  seqdet compare --tasks spts,spts-rect,npts --data totaltext/train --val totaltext/val --out tasks
  seqdet compare --tasks spts --vary optimiser.method=muon,adamw --data clicks --val test --out optimisers
  seqdet compare --tasks spts,spts-bezier --no-train --val totaltext/val --out shipped
  seqdet compare --plan paper-table-3 --init pre.safetensors --data totaltext/train --val totaltext/test --out table-3";

/// The flags of `seqdet compare`.
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tasks to compare
    #[arg(long, required_unless_present = "plan", value_delimiter = ',', value_name = "T,T…")]
    tasks: Vec<String>,
    /// A YAML file with tasks, vary, config and word_spotting, or one of the paper's: paper-table-2, -3, -8 or -10
    #[arg(long, value_name = "NAME|FILE", conflicts_with_all = ["tasks", "vary", "no_train"])]
    plan: Option<PathBuf>,
    /// A key of the recipe and the values to compare, for each task
    #[arg(long, value_name = "KEY=A,B,C", conflicts_with = "no_train")]
    vary: Option<String>,
    /// Labels to train on; part of them is held out to choose each model and its threshold
    #[arg(long, num_args = 1..)]
    data: Vec<PathBuf>,
    /// Labels to score on, which training never sees
    #[arg(long, value_name = "DATA")]
    val: PathBuf,
    #[command(flatten)]
    labels: LabelFlags,
    /// The directory for the runs, compare.md, compare.csv and compare.svg; stopped runs in it resume
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    recipe: RecipeFlags,
    /// Gives each variant this many minutes at most
    #[arg(long, value_name = "M", value_parser = parse_minutes)]
    max_minutes: Option<f64>,
    /// Trains each variant with this many consecutive seeds, and reports the mean and standard deviation
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "no_train", value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: u64,
    /// Scores every variant by this rule [default: each task's own]
    #[arg(long, value_parser = one_of::<Rule>())]
    rule: Option<Rule>,
    /// Scores the shipped models, or --init, as they are
    #[arg(long)]
    no_train: bool,
    /// Scores only words of three letters or more, without punctuation, as Total-Text does
    #[arg(long)]
    word_spotting: bool,
}

/// What a finished run cost. Its file marks the run as finished.
#[derive(Default, Serialize, Deserialize)]
struct RunCost {
    steps: usize,
    minutes: f64,
    max_minutes: Option<f64>,
    best_step: Option<usize>,
}

/// The inputs that all variants share.
struct Comparison {
    args: Args,
    init: Option<ModelFile>,
    training: Vec<Record>,
    ground_truth: Vec<Record>,
    options: Options,
    device: Device,
}

/// The cost of the run in `directory`, if it is finished. Fails if another file has that name.
fn read_cost(directory: &Path) -> Result<Option<RunCost>> {
    let mut cost = None;
    ensure_replaceable(&directory.join(COST_FILE), |bytes| {
        cost = serde_json::from_slice(bytes).ok();
        cost.is_some()
    })?;
    Ok(cost)
}

impl Comparison {
    /// The job of each seed of `variant`.
    fn list_jobs(&self, variant: &Variant) -> impl Iterator<Item = Job> {
        (0..self.args.seeds).map(move |index| {
            let seed = variant.config.seed.wrapping_add(index);
            let name = if index == 0 { variant.name.clone() } else { format!("{} seed={seed}", variant.name) };
            let name = name.replace(|character: char| !character.is_alphanumeric() && !"-.=".contains(character), "_");
            Job {
                task: variant.task,
                config: Config { seed, ..variant.config.clone() },
                init: self.init.clone(),
                data: self.training.clone(),
                sources: Vec::new(),
                validation: Vec::new(),
                output_directory: self.args.out.join(name),
                resume: true,
                max_minutes: self.args.max_minutes,
                device: self.device,
            }
        })
    }

    /// Fails if `variant` cannot be trained or scored, or if one of its directories holds a run of other inputs.
    fn check_variant(&self, variant: &Variant) -> Result<()> {
        let rule = self.args.rule.unwrap_or(variant.task.rule());
        ensure!(
            self.args.rule.is_none() || (rule == Rule::Objects) == (variant.task.content() == Content::Class),
            "the {rule} rule cannot score `{}`",
            variant.task.name()
        );
        label_loader::require_labels(rule, &self.ground_truth)?;
        if self.args.no_train {
            return Ok(());
        }
        for job in self.list_jobs(variant) {
            let directory = job.output_directory.display();
            match (train::inspect_run(&job)?, read_cost(&job.output_directory)?) {
                (None, None) => job.check()?,
                (None, Some(_)) => bail!("{directory} has no checkpoint, so its inputs are unknown; remove it"),
                (Some(run), _) if !run.has_fingerprint => batch_runner::print_message(format_args!(
                    "warning: {directory} is from an earlier release, so only its recipe and label counts were checked"
                )),
                (Some(_), cost) => ensure!(
                    cost.is_none_or(|cost| cost.max_minutes == job.max_minutes),
                    "the run in {directory} differs in its --max-minutes; give the same, or choose another --out"
                ),
            }
        }
        Ok(())
    }

    /// Trains `job` unless it is finished, and returns its best model.
    fn train_once(&self, mut job: Job) -> Result<(ModelFile, RunCost)> {
        let directory = job.output_directory.clone();
        let cost = match read_cost(&directory)? {
            Some(cost) => cost,
            None => {
                let max_minutes = job.max_minutes;
                let spent_minutes = train::read_elapsed_minutes(&directory)?;
                job.max_minutes = max_minutes.map(|limit| (limit - spent_minutes).max(1e-3));
                let train::Summary { steps, minutes, best_step, .. } = train_with_progress(job)?;
                let cost = RunCost { steps, minutes, max_minutes, best_step };
                AtomicFile::stage(&directory.join(COST_FILE), &serde_json::to_vec(&cost)?)?.sync_and_commit()?;
                cost
            }
        };
        Ok((ModelFile::open(&directory.join("model.safetensors"))?, cost))
    }

    fn load_initial_model(&self, task: Task) -> Result<ModelFile, seqdet_framework::Error> {
        self.init.clone().map_or_else(|| ModelFile::shipped(task), Ok)
    }

    /// The model that `variant` starts from, if it can do the task before training.
    fn find_baseline(&self, variant: &Variant) -> Option<ModelFile> {
        let model = self.load_initial_model(variant.task).ok()?;
        let is_start = variant
            .config
            .architecture
            .as_ref()
            .is_none_or(|recipe| self.init.is_some() && recipe.has_same_layout(&model.card.architecture));
        (is_start && model.card.task_index(variant.task).is_ok()).then_some(model)
    }

    fn measure_model(&self, task: Task, model: &ModelFile, cost: RunCost) -> Result<Measurement> {
        let detector = Detector::new(task, model, self.device)?;
        let rule = self.args.rule.unwrap_or(detector.rule());
        let options = self.options.with_label_spacing(&self.ground_truth);
        let protocol = Protocol { rule, options, detect_options: DetectOptions::default(), needs_curve: false };
        let check_fields = |_, predictions: Vec<Instance>| {
            if self.args.rule.is_some()
                && let Some(missing) = predictions.iter().find_map(|instance| rule.missing(instance))
            {
                bail!("the {rule} rule needs {missing}, which `{}` does not give; choose another --rule", task.name());
            }
            Ok(())
        };
        let start = Instant::now();
        let Evaluation { evaluator, thresholds, failures } =
            evaluate(PredictionSource::Model(&detector), &self.ground_truth, protocol, |_, _| Ok(()), check_fields)?;
        failures.check()?;
        let images_per_second = self.ground_truth.len() as f64 / start.elapsed().as_secs_f64();
        let labels = self.ground_truth.iter().flat_map(|record| &record.instances).filter(|label| !label.is_ignored());
        let tokens: Vec<usize> = labels.map(|label| model.card.architecture.count_tokens(task, label)).collect();
        let tokens_per_instance = tokens.iter().sum::<usize>() as f64 / tokens.len().max(1) as f64;
        Ok(Measurement { rule, scores: evaluator.at(thresholds), tokens_per_instance, images_per_second, cost })
    }

    fn measure_variant(&self, variant: &Variant) -> Result<Row> {
        let measure_seed = |job: Job| {
            let (model, cost) = match self.args.no_train {
                true => (self.load_initial_model(variant.task)?, RunCost::default()),
                false => self.train_once(job)?,
            };
            self.measure_model(variant.task, &model, cost)
        };
        let measurements: Vec<_> = self.list_jobs(variant).map(measure_seed).collect::<Result<_>>()?;
        Ok(Row::aggregate(&variant.name, &measurements))
    }
}

pub fn run(args: Args, device: Device) -> Result<()> {
    let plan = match &args.plan {
        Some(path) => Plan::read(path)?,
        None => Plan { tasks: args.tasks.clone(), vary: args.vary.clone(), config: None, word_spotting: false },
    };
    let init = args.recipe.open_initial_model()?;
    let initial_architecture = init.as_ref().map(|model| &model.card.architecture);
    let context = RecipeContext { initial_architecture, has_labels: !args.data.is_empty() };
    let variants = variants::list_variants(&plan, &args.recipe, context)?;
    table::check_replaceable(&args.out)?;
    let comparison = Comparison {
        ground_truth: label_loader::into_records(args.labels.load(&args.val, Split::HeldOut)?, &args.val)?,
        training: if args.no_train {
            Vec::new()
        } else {
            args.labels.load_validated_records(&args.data, Split::Training)?
        },
        options: Options { word_spotting: args.word_spotting || plan.word_spotting, ..Options::default() },
        args,
        init,
        device,
    };
    if let count @ 1.. = train::count_shared_images(&comparison.ground_truth, &comparison.training) {
        batch_runner::print_message(format_args!(
            "warning: images in both --data and --val inflate the score: {count}"
        ));
    }
    variants.iter().try_for_each(|variant| comparison.check_variant(variant))?;
    OutputDirectory::create(&comparison.args.out, [])?;

    let mut rows = Vec::new();
    let mut best_score = 0.0f64;
    for task_variants in variants.chunk_by(|a, b| a.task.name() == b.task.name()) {
        let task = task_variants[0].task;
        if !comparison.args.no_train
            && let Some(model) = comparison.find_baseline(&task_variants[0])
        {
            let measurement = comparison.measure_model(task, &model, RunCost::default())?;
            rows.push(Row::aggregate(&format!("{} (start)", task.name()), &[measurement]));
        }
        for variant in task_variants {
            batch_runner::print_message(&variant.name);
            let row = comparison.measure_variant(variant)?;
            if row.score < MIN_USEFUL_SCORE {
                batch_runner::print_message(format_args!("warning: {} scores only {:.1}", row.variant, row.score));
            }
            best_score = best_score.max(row.score);
            rows.push(row);
        }
    }
    write!(io::stdout(), "{}", table::write_results(&rows, &comparison.args.out)?)?;
    ensure!(comparison.args.no_train || best_score >= MIN_USEFUL_SCORE, "every score is near zero; {LOW_SCORE_ADVICE}");
    Ok(())
}
