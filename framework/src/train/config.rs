//! A training recipe, as YAML and `--set` give it.

use std::path::PathBuf;

use seqdet_synth::SynthConfig;
use serde::{Deserialize, Serialize};
use yaml_serde::Value;

use crate::assignment::{add_suggestion, apply_assignment};
use crate::layout::{AugmentConfig, SamplerConfig};
use crate::task::Content;
use crate::{Architecture, Card, Error};

/// A training recipe. The defaults fine-tune a trained model on a laptop.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The network to train from nothing. Without it, training goes on from a model.
    pub architecture: Option<Architecture>,
    /// Further tasks that are supervised beside the main one.
    pub also_tasks: Vec<String>,
    /// Characters to add to a text model, besides those of the labels.
    pub alphabet: String,
    /// Seeds the first weights, the held-out part and every crop.
    pub seed: u64,
    /// Optimiser steps.
    pub steps: usize,
    /// Passes over the labelled images. If given, they decide the number of steps.
    pub epochs: Option<f64>,
    /// Crops in a batch.
    pub batch: usize,
    /// Batches whose gradients make one step.
    pub accumulate: usize,
    /// The side of a crop in pixels, a multiple of 32.
    pub crop: u32,
    /// If not 0, crops are drawn from a pool that grows to this size, so that a frozen backbone's features can be cached.
    pub crop_pool: usize,
    /// The fraction of crops that are synthetic, where there are labelled images too.
    pub synthetic: f64,
    /// The fraction of text crops, real or synthetic, that are mosaics of words as refinement rectifies them.
    pub rectified: f64,
    /// The generator of the synthetic crops.
    pub synth: SynthConfig,
    /// How the flat layout varies labelled images.
    pub augment: AugmentConfig,
    /// Labels whose shape covers fewer square pixels of their image are not supervised.
    pub least_area: f64,
    /// Whether polygons and boxes in the labels may place the characters. If not, only their central points do.
    pub use_shapes: bool,
    /// Whether the classes that a model gains are the same in a mirror, as a cat is and a left arrow is not.
    pub mirror: bool,
    /// A model of the same objects, whose class probabilities for each cell are distilled into this one.
    pub teacher: Option<PathBuf>,
    /// The scale at which objects are sought.
    pub scale: ScaleSource,
    /// How many times the model searches for the characters of clicked words, and for the direction of others.
    pub alignments: usize,
    /// What becomes of the model's language model.
    pub spelling: SpellingSource,
    /// How the weights move.
    pub optimiser: OptimiserConfig,
    /// How the model is scored as it learns.
    pub validation: ValidationConfig,
    /// Minutes between checkpoints.
    pub checkpoint_minutes: f64,
    /// Megabytes of decoded images that are kept in memory.
    pub cache_megabytes: usize,
    /// Whether the model file has 16 bits a weight, and so half the size.
    pub half_precision: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            architecture: None,
            also_tasks: Vec::new(),
            alphabet: String::new(),
            seed: 0,
            steps: 2000,
            epochs: None,
            batch: 6,
            accumulate: 1,
            crop: 256,
            crop_pool: 0,
            synthetic: 0.34,
            rectified: 0.0,
            synth: SynthConfig::default(),
            augment: AugmentConfig::default(),
            least_area: 0.0,
            use_shapes: true,
            mirror: false,
            teacher: None,
            scale: ScaleSource::Auto,
            alignments: 4,
            spelling: SpellingSource::Keep,
            optimiser: OptimiserConfig::default(),
            validation: ValidationConfig::default(),
            checkpoint_minutes: 2.0,
            cache_megabytes: 1000,
            half_precision: false,
        }
    }
}

/// Where a trained model's [`Spelling`](crate::Spelling) comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SpellingSource {
    /// The model that the run starts from.
    Keep,
    /// The generator's corpus and the labels. Their words are then stored in the model file.
    Learn,
    /// It gets none.
    Drop,
}

/// Where a trained model's [`Tiling`](crate::Tiling) comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "scale must be auto, keep or a number")]
pub enum ScaleSource {
    /// The spacing and the size of the labelled objects.
    Auto,
    /// The model that the run starts from, or the recipe's architecture.
    Keep,
    /// Images are enlarged by this factor.
    #[serde(untagged)]
    Factor(f64),
}

/// What moves the hidden matrices. Biases, gains and tables always take AdamW.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Orthogonalised momentum.
    Muon,
    /// Adam with decoupled weight decay.
    Adamw,
}

/// The optimiser and its schedule.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OptimiserConfig {
    /// What moves the hidden matrices.
    pub method: Method,
    /// The rate at its peak.
    pub learning_rate: f64,
    /// The backbone's rate over the others'.
    pub trunk_rate: f64,
    /// Adam's two decay rates.
    pub betas: [f64; 2],
    /// Decoupled weight decay of the matrices.
    pub weight_decay: f64,
    /// The largest norm of the whole gradient.
    pub clip: f64,
    /// Steps over which the rate rises to its peak.
    pub warm_up: usize,
    /// The same in passes over the labelled images, if given.
    pub warm_up_epochs: Option<f64>,
    /// The last fraction of the run, over which the rate falls in a line.
    pub cool_down: f64,
    /// The rate that it falls to, over the peak.
    pub floor: f64,
}

impl Default for OptimiserConfig {
    fn default() -> Self {
        Self {
            method: Method::Muon,
            learning_rate: 6e-4,
            trunk_rate: 1.0,
            betas: [0.9, 0.98],
            weight_decay: 0.05,
            clip: 5.0,
            warm_up: 40,
            warm_up_epochs: None,
            cool_down: 0.6,
            floor: 0.01,
        }
    }
}

impl OptimiserConfig {
    /// The rate for the step after `step`, when `progress` of the run is done.
    pub fn rate(&self, step: usize, progress: f64) -> f64 {
        let rising = (step + 1) as f64 / self.warm_up.max(1) as f64;
        let falling = (1.0 - progress) / self.cool_down + self.floor;
        self.learning_rate * rising.min(falling).min(1.0)
    }
}

/// Validation during training.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ValidationConfig {
    /// How many times the model is scored after its start; the last time is at the end.
    pub times: usize,
    /// The fraction of the images that is held out when no validation data is given.
    pub hold_out: f64,
    /// The maximum number of images that are held out, or generated where there are no images.
    pub pictures: usize,
    /// Chooses them in place of the run's seed, so that a later stage holds out the same ones and learns from new crops.
    pub seed: Option<u64>,
    /// Generated documents that calibrate the scores beside them, so that these suit clean print too.
    pub documents: usize,
    /// Whether only dictionary-like words count.
    pub word_spotting: bool,
    /// Labels whose shape covers fewer square pixels of their image are not scored.
    pub least_area: f64,
}

impl Default for ValidationConfig {
    fn default() -> Self {
        Self {
            times: 4,
            hold_out: 0.15,
            pictures: 100,
            seed: None,
            documents: 0,
            word_spotting: false,
            least_area: 0.0,
        }
    }
}

impl Config {
    /// Reads YAML. `origin` names its file in errors.
    pub fn from_yaml(yaml: &str, origin: &str) -> Result<Self, Error> {
        let yaml = yaml.trim_start_matches('\u{feff}');
        if matches!(yaml_serde::from_str(yaml), Ok(Value::Null)) {
            return Err(Error::config(origin, "the file is empty; leave out --config to fine-tune with the defaults"));
        }
        let config: Self = yaml_serde::from_str(yaml).map_err(|cause| Error::config(origin, add_suggestion(cause)))?;
        config.validate(origin).map(|()| config)
    }

    /// Fails with the first key that is outside its limits. `origin` names the recipe in the error.
    pub fn validate(&self, origin: &str) -> Result<(), Error> {
        self.check_limits().map_err(|reason| Error::config(origin, reason))
    }

    /// The whole recipe, with every default written out.
    pub fn to_yaml(&self) -> String {
        yaml_serde::to_string(self).expect("a config is plain data")
    }

    /// The recipe with `KEY=VALUE` applied, where dots in the key lead into sections and the value is YAML.
    pub fn with(&self, assignment: &str) -> Result<Self, Error> {
        let origin = &format!("--set {assignment}");
        let config = apply_assignment(self, assignment).map_err(|reason| Error::config(origin, reason))?;
        config.validate(origin).map(|()| config)
    }

    pub(super) fn get_sampler_config(&self) -> SamplerConfig<'_> {
        SamplerConfig { seed: self.seed, crop: self.crop, rectified: self.rectified, augment: &self.augment }
    }

    /// The recipe with its epochs converted to steps, for `process_count` processes and `image_count` labelled images.
    pub(super) fn resolve_epochs(mut self, card: &Card, image_count: usize, process_count: usize) -> Self {
        // Only text has synthetic samples.
        let real_fraction = if card.symbols.content() == Content::Text { 1.0 - self.synthetic } else { 1.0 };
        let view_count = card.architecture.layout().count_views(self.get_sampler_config());
        if image_count > 0 && real_fraction > 0.0 {
            let real_samples = (self.batch * self.accumulate * process_count) as f64 * real_fraction;
            let steps_per_epoch = (image_count * view_count) as f64 / real_samples;
            let count_steps = |epochs: f64| (epochs * steps_per_epoch).ceil() as usize;
            self.steps = self.epochs.map_or(self.steps, count_steps);
            self.optimiser.warm_up = self.optimiser.warm_up_epochs.map_or(self.optimiser.warm_up, count_steps);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_gets_its_line_and_the_nearest_known_one() {
        let error =
            Config::from_yaml("steps: 5\noptimiser:\n  lerning_rate: 1\n", "mine.yaml").unwrap_err().to_string();
        assert!(error.starts_with("mine.yaml: ") && error.contains("line 3"), "{error}");
        assert!(error.ends_with("did you mean `learning_rate`?"), "{error}");
    }

    #[test]
    fn set_reaches_into_sections_and_checks_the_value() {
        let config = Config::default().with("optimiser.method=adamw").unwrap();
        assert_eq!(config.optimiser.method, Method::Adamw);
        assert!(config.with("batch=0").unwrap_err().to_string().contains("at least 1"));
        assert!(config.with("batch.size=2").unwrap_err().to_string().contains("no section"));
    }

    #[test]
    fn epoch_length_depends_on_layout_and_content() {
        let count_steps = |layout: &str, content| {
            let yaml = "{epochs: 150, batch: 2, accumulate: 8, synthetic: 0.5}";
            let config = Config::from_yaml(yaml, "a").unwrap().with(&format!("architecture.layout={layout}")).unwrap();
            let card = crate::train::model_init::init_card(config.architecture.clone().unwrap(), content);
            config.resolve_epochs(&card, 3200, 4).steps
        };
        assert_eq!([count_steps("flat", Content::Text), count_steps("flat", Content::Class)], [30_000, 15_000]);
        assert_eq!([count_steps("anchored", Content::Text), count_steps("anchored", Content::Class)], [15_000, 7500]);
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        assert_eq!(Config::from_yaml("\u{feff}steps: 7\r\n\r\nbatch: 2\r\n", "a").unwrap().steps, 7);
    }

    #[test]
    fn recipe_without_keys_is_refused() {
        for yaml in ["", "\u{feff}\r\n", "# only a comment\n", "---\n"] {
            assert!(Config::from_yaml(yaml, "a").unwrap_err().to_string().contains("the file is empty"), "{yaml:?}");
        }
    }
}
