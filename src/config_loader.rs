//! Training recipes and plans of comparisons, from files or by the names of those in `configs/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use seqdet_data::text_file;
use seqdet_framework::task::Task;
use seqdet_framework::train::{Config, MAX_MINUTES, RunKind};
use seqdet_framework::{Architecture, ModelFile};
use serde::Deserialize;

/// Parses a time limit.
pub fn parse_minutes(text: &str) -> Result<f64, String> {
    let minutes = text.parse().ok().filter(|minutes| *minutes > 0.0 && *minutes <= MAX_MINUTES);
    minutes.ok_or_else(|| format!("give a number of minutes above 0 and at most {MAX_MINUTES}"))
}

macro_rules! built_in {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../configs/", $name, ".yaml")))),+]
    };
}

const RECIPES: &[(&str, &str)] = built_in!(
    "objects",
    "objects-large",
    "text",
    "fields",
    "tiny",
    "flat-small",
    "paper-pretrain",
    "paper-totaltext",
    "paper-ctw1500",
    "paper-icdar2013",
    "paper-icdar2015"
);
pub const PLANS: &[(&str, &str)] = built_in!("paper-table-2", "paper-table-3", "paper-table-8", "paper-table-10");

/// The built-in YAML that `path` names, unless there is a file of that name.
fn find_built_in(path: &Path, built_in: &[(&str, &'static str)]) -> Option<&'static str> {
    built_in.iter().find(|(name, _)| path == *name && !path.is_file()).map(|(_, yaml)| *yaml)
}

/// The text of the file `path` or, if there is none, of the built-in `kind` of that name.
fn read_yaml(path: &Path, kind: &str, built_in: &[(&str, &'static str)]) -> Result<String> {
    if let Some(yaml) = find_built_in(path, built_in) {
        return Ok(yaml.to_owned());
    }
    if !path.exists() {
        let names: Vec<&str> = built_in.iter().map(|(name, _)| *name).collect();
        bail!("there is no {kind} {}; the built-in ones are {}", path.display(), names.join(", "));
    }
    let yaml = text_file::read(path)?;
    ensure!(!yaml.trim().is_empty(), "{}: the file is empty", path.display());
    Ok(yaml)
}

/// What a recipe's meaning depends on, beside the task.
#[derive(Clone, Copy)]
pub struct RecipeContext<'a> {
    /// That of `--init`, or of the run that is resumed.
    pub initial_architecture: Option<&'a Architecture>,
    pub has_labels: bool,
}

impl RecipeContext<'_> {
    pub fn get_run_kind(self, task: Task, config: &Config) -> RunKind {
        let architecture = config.architecture.as_ref().or(self.initial_architecture);
        RunKind { task, architecture: architecture.cloned().unwrap_or_default(), has_labels: self.has_labels }
    }

    fn read_recipe(self, path: &Path, task: Task) -> Result<Config> {
        let yaml = read_yaml(path, "recipe", RECIPES)?;
        let mut config = Config::from_yaml(&yaml, &path.display().to_string())?;
        let is_built_in = find_built_in(path, RECIPES).is_some();
        if let Some(architecture) = self.initial_architecture {
            // A model of another layout gives only its backbone, which replaces that of a built-in recipe.
            let gives_backbone = config.architecture.as_ref().is_some_and(|own| !own.has_same_layout(architecture));
            config.inherit_architecture(if is_built_in && gives_backbone { "" } else { &yaml }, architecture);
        }
        // A built-in recipe serves every task, so what this one ignores is not the user's mistake.
        if is_built_in {
            for (key, _) in config.list_ignored_keys(&self.get_run_kind(task, &config)) {
                config = config.reset_key(&key)?;
            }
        }
        Ok(config)
    }

    /// `config` with each `KEY=VALUE` applied. A key of an absent `architecture` changes the initial one.
    pub fn apply_assignments(self, mut config: Config, assignments: &[String]) -> Result<Config> {
        let mut keys = Vec::new();
        for assignment in assignments {
            let (key, value) = assignment.split_once('=').unwrap_or_default();
            let key = key.trim();
            let starts_section = key == "architecture" || key == "architecture.layout" && config.architecture.is_none();
            if key.starts_with("architecture.") && !starts_section && config.architecture.is_none() {
                config.architecture = self.initial_architecture.cloned();
            }
            config = config.with(assignment)?;
            if starts_section && let Some(architecture) = self.initial_architecture {
                config.inherit_architecture(&format!("{key}: {value}"), architecture);
            }
            keys.push(key);
        }
        for (key, overriding_key, is_overridden) in [
            ("steps", "epochs", config.epochs.is_some()),
            ("optimiser.warm_up", "optimiser.warm_up_epochs", config.optimiser.warm_up_epochs.is_some()),
        ] {
            ensure!(
                !(self.has_labels && is_overridden && keys.contains(&key)),
                "`{key}` is ignored while `{overriding_key}` is set; add --set {overriding_key}=null"
            );
        }
        Ok(config)
    }
}

/// The recipe and the initial model, as `train` and `compare` take them.
#[derive(clap::Args, Debug, Default)]
pub struct RecipeFlags {
    /// A YAML recipe, or the name of a built-in one; without it, a model is fine-tuned
    #[arg(long, value_name = "NAME|FILE")]
    config: Option<PathBuf>,
    /// Changes one key of the recipe, such as optimiser.learning_rate=0.001
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Seeds the first weights, the held-out part and every crop
    #[arg(long)]
    seed: Option<u64>,
    /// The model that training starts from
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
}

impl RecipeFlags {
    /// The model that `--init` names.
    pub fn open_initial_model(&self) -> Result<Option<ModelFile>> {
        Ok(self.init.as_deref().map(ModelFile::open).transpose()?)
    }

    /// The config that the flags describe. Without `--config` they change the recipe `default_path`, or else `default`.
    pub fn load_config(
        &self,
        task: Task,
        default_path: Option<&Path>,
        default: Config,
        context: RecipeContext,
    ) -> Result<Config> {
        let path = self.config.as_deref().or(default_path);
        let config = path.map_or(Ok(default), |path| context.read_recipe(path, task))?;
        let config = context.apply_assignments(config, &self.set)?;
        Ok(Config { seed: self.seed.unwrap_or(config.seed), ..config })
    }
}

/// What `compare` compares. The keys are those of its flags.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub tasks: Vec<String>,
    pub vary: Option<String>,
    pub config: Option<PathBuf>,
    #[serde(default)]
    pub word_spotting: bool,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        yaml_serde::from_str(&read_yaml(path, "plan", PLANS)?).with_context(|| path.display().to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_recipes_are_valid_and_set_no_key_that_their_own_task_ignores() {
        let context = RecipeContext { initial_architecture: None, has_labels: true };
        for (name, yaml) in RECIPES {
            let task =
                seqdet_framework::task::find(if name.starts_with("objects") { "voc-point" } else { "spts" }).unwrap();
            let config = Config::from_yaml(yaml, name).unwrap();
            assert_eq!(config.list_ignored_keys(&context.get_run_kind(task, &config)), [], "{name}");
        }
    }
}
