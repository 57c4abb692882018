//! The choice between layouts. `dispatch!` is the only place that tells them apart.

pub(crate) mod anchored;
pub(crate) mod flat;
mod inference;
mod interface;
mod tiling;
mod training;

pub use inference::{Alignment, Cuts, DetectOptions, Predictor};
pub use interface::{BuildNetwork, IgnoredKeys, Layout, RoundTrip};
use seqdet_data::Instance;
use seqdet_kernels::Ops;
use serde::{Deserialize, Serialize};
pub use tiling::{MAX_SCALE, MIN_SCALE, Tiling, compute_resize_factor};
pub use training::{
    AugmentConfig, Criterion, Loss, PseudoLabelCounts, PseudoLabeler, Sampler, SamplerConfig, TargetExporter, Targets,
};

use self::anchored::AnchoredConfig;
use self::flat::FlatConfig;
use crate::Error;
use crate::assignment::apply_assignment;
use crate::limits::{Cost, check_range};
use crate::nn::Scope;
use crate::schema::Schema;
use crate::task::Task;

const MAX_PARAMETERS: u64 = 500_000_000;

/// A layout and its sizes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "layout", rename_all = "lowercase")]
#[allow(clippy::large_enum_variant, reason = "a model has one")]
pub enum Architecture {
    /// A stream for each instance, decoded side by side.
    Anchored(AnchoredConfig),
    /// One stream for a whole image, as in the paper.
    Flat(FlatConfig),
}

/// Evaluates `$body` with `$config` bound to the config inside an [`Architecture`].
macro_rules! dispatch {
    ($architecture:expr, $config:ident => $body:expr) => {
        match $architecture {
            Architecture::Anchored($config) => $body,
            Architecture::Flat($config) => $body,
        }
    };
}

impl Default for Architecture {
    fn default() -> Self {
        Self::Anchored(AnchoredConfig::default())
    }
}

impl Architecture {
    /// Each layout's name, and its default config.
    pub(crate) fn list_layouts() -> [(&'static str, Self); 2] {
        [("flat", Self::Flat(FlatConfig::default())), ("anchored", Self::default())]
    }

    pub(crate) fn layout(&self) -> &dyn Layout {
        dispatch!(self, config => config)
    }

    pub(crate) fn layout_mut(&mut self) -> &mut dyn Layout {
        dispatch!(self, config => config)
    }

    /// Builds the network for inference.
    pub(crate) fn build_predictor<B: Ops>(
        &self,
        scope: Scope<B>,
        schema: &Schema,
    ) -> Result<Box<dyn Predictor>, Error> {
        dispatch!(self, config => Ok(Box::new(config.build_network(scope, schema)?)))
    }

    /// Builds the network for training.
    pub(crate) fn build_criterion<B: Ops>(
        &self,
        scope: Scope<B>,
        schema: &Schema,
    ) -> Result<Box<dyn Criterion<B>>, Error> {
        dispatch!(self, config => Ok(Box::new(config.build_network(scope, schema)?)))
    }

    /// The same layout, with every key at its default.
    pub(crate) fn reset_to_defaults(mut self) -> Self {
        dispatch!(&mut self, config => *config = Default::default());
        self
    }

    /// Whether `other` has the same layout, whatever its sizes.
    pub fn has_same_layout(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The architecture with `KEY=VALUE` applied, where dots in the key lead into sections and the value is YAML.
    pub fn with(&self, assignment: &str) -> Result<Self, String> {
        let architecture = apply_assignment(self, assignment)?;
        architecture.check().map(|()| architecture)
    }

    /// Fails with the first size that is outside its limits.
    pub fn check(&self) -> Result<(), String> {
        self.layout().get_backbone().check()?;
        self.layout().check_limits()?;
        let parameter_count = self.estimate_cost().parameters as u64;
        check_range("the architecture's approximate parameter count", parameter_count, 0..=MAX_PARAMETERS)
    }

    /// Fails if [`DetectOptions::size`] is past this architecture's limits.
    pub fn check_size(&self, size: u32) -> Result<(), String> {
        self.layout().check_size(size)
    }

    /// Its approximate size.
    pub(crate) fn estimate_cost(&self) -> Cost {
        self.layout().get_backbone().estimate_cost().add(self.layout().estimate_cost())
    }

    /// How many tokens it writes for `instance` in `task`.
    pub fn count_tokens(&self, task: Task, instance: &Instance) -> usize {
        self.layout().count_tokens(task, instance)
    }
}
