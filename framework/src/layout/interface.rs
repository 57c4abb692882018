//! The [`Layout`] trait, which each layout's config implements.

use std::any::Any;
use std::ops::RangeInclusive;

use kurbo::Size;
use rand::rngs::StdRng;
use seqdet_data::score::Rule;
use seqdet_data::{Instance, Record, Vec2};
use seqdet_kernels::Ops;

use super::inference::{Cuts, Predictor};
use super::tiling::Tiling;
use super::training::{Criterion, PseudoLabeler, Sampler, SamplerConfig, TargetExporter, Targets};
use crate::Error;
use crate::dataset::{ImageCache, Sample};
use crate::limits::Cost;
use crate::nn::{BackboneConfig, Scope};
use crate::schema::Schema;
use crate::task::{Content, Task};
use crate::weights::Weights;

/// Recipe keys or sections that a run does not read, and the end of the sentence "`key` is ignored …".
pub type IgnoredKeys = (&'static [&'static str], &'static str);

/// The result of [`Layout::round_trip`].
pub struct RoundTrip {
    pub decoded: Instance,
    /// The width and height of a coordinate bin, in pixels.
    pub tolerance: Vec2,
    /// The instances of random tokens that the grammar allows.
    pub arbitrary: Vec<Instance>,
}

/// The part of a [`Layout`] that depends on the back end.
pub trait BuildNetwork {
    type Network<B: Ops>: Predictor + Criterion<B>;

    /// Requests the network's parameters from `scope`.
    fn build_network<B: Ops>(&self, scope: Scope<B>, schema: &Schema) -> Result<Self::Network<B>, Error>;
}

/// A way to arrange instances into token streams.
pub trait Layout: Any + Sync {
    fn get_backbone(&self) -> &BackboneConfig;

    /// Whether the backbone's input is normalised by its mean and standard deviation.
    fn normalizes_pixels(&self) -> bool {
        true
    }

    /// The dropout probability in training.
    fn get_dropout(&self) -> f64;

    /// The network's approximate size, without the backbone.
    fn estimate_cost(&self) -> Cost;

    /// How many tokens it writes for `instance` in `task`.
    fn count_tokens(&self, task: Task, instance: &Instance) -> usize;

    /// How its predictions are matched, for a task that matches by `rule`.
    fn adapt_rule(&self, rule: Rule) -> Rule {
        rule
    }

    /// The shorter side at which it reads an image, if it can read one in tiles instead.
    fn get_untiled_size(&self) -> Option<u32> {
        None
    }

    /// The scale at which it reads images in tiles, if it does.
    fn get_tiling(&self) -> Option<Tiling> {
        None
    }

    // Validation.

    /// For the conformance check: encodes `label`, which lies in an image of `size`, and decodes it without a network.
    fn round_trip(&self, task: Task, label: &Instance, size: Size, rng: &mut StdRng) -> Result<RoundTrip, String>;

    /// Fails with the first key that is outside its limits.
    fn check_limits(&self) -> Result<(), String>;

    /// Fails if images cannot be read at a shorter side of `size`.
    fn check_size(&self, size: u32) -> Result<(), String>;

    /// Fails if it cannot produce what `task` is scored by.
    fn check_task(&self, _task: Task) -> Result<(), String> {
        Ok(())
    }

    /// Fails on the first of `records` that it cannot train on.
    fn check_labels(&self, _records: &[Record]) -> Result<(), Error> {
        Ok(())
    }

    /// Whether a label that lacks what one task needs still supervises the others.
    fn accepts_partial_labels(&self) -> bool;

    /// What its limits truncate in `records`.
    fn count_truncations(&self, _records: &[Record]) -> Cuts {
        Cuts::default()
    }

    /// The recipe keys that it does not read when it trains on `content`.
    fn list_ignored_keys(&self, content: Content) -> Vec<IgnoredKeys>;

    // Initialisation.

    /// The alphabet, if it may not grow from the labels.
    fn get_fixed_alphabet(&self) -> Option<RangeInclusive<char>> {
        None
    }

    /// Copies from `pretrained`, which may have another layout, the keys that its weights fix.
    fn inherit_sizes(&mut self, pretrained: &dyn Layout);

    /// Copies from `pretrained` the keys that a recipe may leave to it.
    fn inherit_defaults(&mut self, pretrained: &dyn Layout);

    /// Converts the `weights` of `pretrained`, which has the same layout, to this config.
    fn adapt_weights(&mut self, _pretrained: &dyn Layout, _weights: &mut Weights) {}

    /// Resizes what depends on the `tasks` of a run.
    fn adapt_to_tasks(&mut self, _tasks: &[Task], _weights: &mut Weights) {}

    /// Notes that the model has a class that changes in a mirror.
    fn disable_mirroring(&mut self) {}

    /// Makes it read images in tiles, at `zooms`. It is called only if [`get_untiled_size`](Self::get_untiled_size) gives a size.
    fn set_tiling(&mut self, _tiling: Tiling, _zooms: Vec<f64>) {}

    /// Removes the symbols and the tasks that are not kept from `weights`, which may lack the last of each. It is
    /// called only on a layout with a tiling.
    fn retain_tokens(&self, _keeps_symbol: &[bool], _keeps_task: &[bool], _weights: &mut Weights) {}

    // Training.

    /// The sampler of `images` for `tasks`, the main one first.
    fn build_sampler<'a>(
        &'a self,
        config: SamplerConfig<'a>,
        tasks: &'a [Task],
        images: &'a ImageCache,
    ) -> Box<dyn Sampler + 'a>;

    /// The targets of its [`Criterion`] for a batch of `samples` and for `tasks`, which are among those of `schema`.
    fn build_targets(&self, schema: &Schema, samples: &[Sample], tasks: &[Task], rng: &mut StdRng) -> Targets;

    /// How many labelled samples an epoch has for each image.
    fn count_views(&self, _config: SamplerConfig) -> usize {
        1
    }

    /// The side of the largest square labelled sample, in pixels.
    fn get_max_sample_side(&self, config: SamplerConfig) -> u32 {
        config.crop
    }

    /// Gives the labels of `images` their initial estimates, and returns what refines them, if any need it.
    fn build_pseudo_labeler(
        &self,
        _task: Task,
        _images: &mut ImageCache,
    ) -> Result<Option<Box<dyn PseudoLabeler>>, Error> {
        Ok(None)
    }

    /// What encodes its targets for the trainer in `scripts/gpu`, if that supports it.
    fn get_target_exporter(&self, _tasks: &[Task]) -> Option<TargetExporter> {
        None
    }
}

impl dyn Layout {
    /// Its config, if it has the layout `T`.
    pub fn downcast<T: Layout>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}
