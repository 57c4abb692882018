//! Flags that several verbs take.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use seqdet_data::score::Options;
use seqdet_data::text::lexicon::{Lexicon, USUAL_LIMIT};
use seqdet_data::{Instance, Record};
use seqdet_framework::task::{self, Content, Task};
use seqdet_framework::{DetectOptions, Detector, Device, ModelFile};

/// A parser that lists an enum's variants in the help and suggests the nearest.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = strum::ParseError> + strum::VariantNames + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("give a number from 0 to 1")
}

/// Parses a match radius.
pub fn parse_radius(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|radius| *radius > 0.0 && *radius <= 1e6)
        .ok_or("give a number of pixels above 0 and at most 1000000")
}

/// The shipped model of `task`, unless that only starts its training.
fn load_shipped_model(task: Task) -> Result<ModelFile> {
    let (model, name) = (ModelFile::shipped(task)?, task.name());
    ensure!(
        model.card.task_index(task).is_ok(),
        "`{name}` ships no trained weights; train it with `seqdet train --task {name} --data LABELS --out DIR`, and give --model DIR/model.safetensors"
    );
    Ok(model)
}

/// Which model runs, for which task.
#[derive(clap::Args, Debug)]
pub struct ModelSource {
    /// The task; `seqdet tasks` lists them [default: the first task of --model, or spts]
    #[arg(long)]
    task: Option<String>,
    /// A model file [default: the task's shipped model]
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// Changes one threshold of an anchored model's inference, such as inference.language_model_weight=0
    #[arg(long, value_name = "inference.KEY=VALUE")]
    set: Vec<String>,
    #[arg(skip)]
    opened_model: OnceLock<ModelFile>,
}

impl ModelSource {
    /// The file that `--model` names, read once.
    fn open_model(&self) -> Result<Option<&ModelFile>> {
        if let (Some(path), None) = (&self.model, self.opened_model.get()) {
            self.opened_model.set(ModelFile::open(path)?).ok();
        }
        Ok(self.opened_model.get())
    }

    pub fn task(&self) -> Result<Task> {
        let name = self.task.as_ref().or(self.open_model()?.and_then(|model| model.card.tasks.first()));
        Ok(task::find(name.map_or("spts", String::as_str))?)
    }

    /// The model, with the `--set` assignments applied.
    pub fn load_model(&self) -> Result<Cow<'_, ModelFile>> {
        let mut model = match self.open_model()? {
            Some(model) => Cow::Borrowed(model),
            None => Cow::Owned(load_shipped_model(self.task()?)?),
        };
        for assignment in &self.set {
            let key = assignment.trim_start_matches("architecture.");
            ensure!(key.starts_with("inference."), "--set {assignment}: only keys under `inference` change here");
            let architecture = model.card.architecture.with(key);
            model.to_mut().card.architecture =
                architecture.map_err(|reason| anyhow!("--set {assignment}: {reason}"))?;
        }
        Ok(model)
    }
}

/// Which model runs, and how.
#[derive(clap::Args, Debug)]
pub struct ModelFlags {
    #[command(flatten)]
    source: ModelSource,
    /// Drops instances that score less [default: the model's thresholds]
    #[arg(long, value_name = "S", value_parser = parse_fraction)]
    min_score: Option<f64>,
    /// Keeps only this many of an image's best instances
    #[arg(long, value_name = "N")]
    max_instances: Option<usize>,
    /// Searches with the image's shorter side at this many pixels; more finds smaller things
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u32).range(32..=8192))]
    size: Option<u32>,
}

impl ModelFlags {
    pub fn task(&self) -> Result<Task> {
        self.source.task()
    }

    pub fn detector(&self, device: Device) -> Result<Detector> {
        let task = self.task()?;
        let model = self.source.load_model()?;
        if let Some(size) = self.size {
            model.card.architecture.check_size(size).map_err(|reason| anyhow!("--size {size}: {reason}"))?;
        }
        Ok(Detector::new(task, &model, device)?)
    }

    pub fn options(&self) -> DetectOptions {
        DetectOptions { min_score: self.min_score, max_instances: self.max_instances, size: self.size }
    }
}

/// Which words are expected.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Lexicon")]
pub struct LexiconFlags {
    /// Corrects words to a list, or to each image's own voc_STEM.txt in a directory; for eval, `full` is all labelled words
    #[arg(long, value_name = "FILE|DIR")]
    lexicon: Option<PathBuf>,
    /// A pair list: on each line an entry of the lexicon, a space and its transcription
    #[arg(long, value_name = "FILE", requires = "lexicon")]
    pairs: Option<PathBuf>,
    /// Drops words this far or further from every entry; 1 drops none [default: 0.4, or 1 if the file's name holds "generic"]
    #[arg(long, value_name = "DISTANCE", requires = "lexicon", value_parser = parse_fraction)]
    lexicon_limit: Option<f64>,
}

/// Corrects each image's words as the lexicon flags ask.
pub struct Corrector {
    words: Words,
    limit: f64,
}

enum Words {
    Any,
    Shared(Lexicon),
    PerImage(PathBuf),
}

impl LexiconFlags {
    /// Reads the lexicon. The `full` one is made of `labels`.
    pub fn corrector(&self, task: Task, labels: Option<(&[Record], Options)>) -> Result<Corrector> {
        let Some(path) = &self.lexicon else { return Ok(Corrector { words: Words::Any, limit: 0.0 }) };
        ensure!(task.content() == Content::Text, "{} finds no words, so it takes no --lexicon", task.name());
        let words = match labels {
            Some((records, options)) if path == "full" && !path.exists() => {
                Words::Shared(Lexicon::of_labels(records, options))
            }
            _ if !path.is_dir() => Words::Shared(Lexicon::open(path, self.pairs.as_deref())?),
            _ if self.pairs.is_some() => {
                bail!("with a directory of lexicons, put pair_voc_STEM.txt in it instead of giving --pairs")
            }
            _ => Words::PerImage(path.clone()),
        };
        let is_generic = path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains("generic"));
        let limit = self.lexicon_limit.unwrap_or(if is_generic { 1.0 } else { USUAL_LIMIT });
        Ok(Corrector { words, limit: if limit < 1.0 { limit } else { f64::INFINITY } })
    }
}

impl Corrector {
    pub fn correct(&self, image: &Path, instances: &mut Vec<Instance>) -> Result<()> {
        match &self.words {
            Words::Any => {}
            Words::Shared(lexicon) => lexicon.correct(instances, self.limit),
            Words::PerImage(directory) => Lexicon::for_image(directory, image)?.correct(instances, self.limit),
        }
        Ok(())
    }
}
