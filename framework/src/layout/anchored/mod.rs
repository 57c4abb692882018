//! The anchored layout: a CenterNet heatmap proposes where instances start, and one stream decodes each.
//!
//! A stream has a cursor, which follows the characters across the feature map. It writes the
//! characters, an end token and then the task's shape, attributes and keypoints.

mod config;
mod conformance;
mod inference;
mod model;
mod predictor;
mod pseudo_labels;
mod sampling;
mod training;

pub use config::AnchoredConfig;
pub use inference::InferenceConfig;
use kurbo::Size;
use model::Network;
use rand::rngs::StdRng;
use seqdet_data::Instance;
use seqdet_kernels::Ops;

use crate::Error;
use crate::dataset::{ImageCache, Sample};
use crate::layout::{
    BuildNetwork, IgnoredKeys, Layout, PseudoLabeler, RoundTrip, Sampler, SamplerConfig, TargetExporter, Targets,
    Tiling,
};
use crate::limits::Cost;
use crate::nn::{BackboneConfig, Scope};
use crate::schema::Schema;
use crate::task::{Content, Task, count_field_tokens};
use crate::weights::Weights;

impl BuildNetwork for AnchoredConfig {
    type Network<B: Ops> = Network<B>;

    fn build_network<B: Ops>(&self, scope: Scope<B>, schema: &Schema) -> Result<Network<B>, Error> {
        Network::new(scope, self, schema)
    }
}

impl Layout for AnchoredConfig {
    fn get_backbone(&self) -> &BackboneConfig {
        &self.trunk
    }

    fn get_dropout(&self) -> f64 {
        self.dropout
    }

    fn estimate_cost(&self) -> Cost {
        let parameters = self.decoder.layers as f64 * self.decoder.count_layer_parameters(2);
        Cost::of_convolutions(self.memory, 1 + self.refinements, 8).add(Cost { parameters, ..Cost::default() })
    }

    fn count_tokens(&self, task: Task, instance: &Instance) -> usize {
        let symbol_count = if task.content() == Content::Text { instance.name().chars().count() } else { 1 };
        symbol_count + 1 + model::suffix::count_suffix_tokens(task)
    }

    fn get_untiled_size(&self) -> Option<u32> {
        Some(self.size)
    }

    fn get_tiling(&self) -> Option<Tiling> {
        self.tiling
    }

    fn round_trip(&self, task: Task, label: &Instance, _: Size, rng: &mut StdRng) -> Result<RoundTrip, String> {
        conformance::round_trip(self.get_cell_side(task.content()), task, label, rng)
    }

    fn check_limits(&self) -> Result<(), String> {
        self.check()
    }

    fn check_size(&self, size: u32) -> Result<(), String> {
        Self { size, ..self.clone() }.check()
    }

    fn accepts_partial_labels(&self) -> bool {
        true
    }

    fn list_ignored_keys(&self, content: Content) -> Vec<IgnoredKeys> {
        let mut keys: Vec<IgnoredKeys> = vec![(&["augment"], "by the anchored layout")];
        if content == Content::Text {
            keys.push((&["architecture.zooms", "architecture.symmetric", "architecture.tiling"], "by text tasks"));
        }
        keys
    }

    fn inherit_sizes(&mut self, pretrained: &dyn Layout) {
        self.trunk = pretrained.get_backbone().clone();
        if let Some(&Self { memory, refinements, decoder, .. }) = pretrained.downcast() {
            *self = Self { memory, refinements, decoder, ..self.clone() };
        }
    }

    fn inherit_defaults(&mut self, pretrained: &dyn Layout) {
        self.inherit_sizes(pretrained);
        if let Some(pretrained) = pretrained.downcast::<Self>() {
            self.symmetric = pretrained.symmetric;
            self.tiling = pretrained.tiling;
        }
    }

    fn disable_mirroring(&mut self) {
        self.symmetric = false;
    }

    fn set_tiling(&mut self, tiling: Tiling, zooms: Vec<f64>) {
        self.zooms = zooms;
        self.tiling = Some(tiling);
    }

    fn retain_tokens(&self, keeps_symbol: &[bool], keeps_task: &[bool], weights: &mut Weights) {
        model::token_pruning::retain_symbols(keeps_symbol, weights);
        model::token_pruning::retain_tasks(keeps_task, weights);
    }

    fn build_sampler<'a>(
        &'a self,
        config: SamplerConfig<'a>,
        tasks: &'a [Task],
        images: &'a ImageCache,
    ) -> Box<dyn Sampler + 'a> {
        Box::new(sampling::MosaicSampler::new(self, config, tasks, images))
    }

    fn build_targets(&self, schema: &Schema, samples: &[Sample], tasks: &[Task], rng: &mut StdRng) -> Targets {
        Box::new(training::BatchTargets::new(self, schema, samples, tasks, rng))
    }

    fn build_pseudo_labeler(
        &self,
        task: Task,
        images: &mut ImageCache,
    ) -> Result<Option<Box<dyn PseudoLabeler>>, Error> {
        pseudo_labels::build_pseudo_labeler(task, images)
    }

    fn get_target_exporter(&self, tasks: &[Task]) -> Option<TargetExporter> {
        let is_supported = |&task: &Task| count_field_tokens(task) == 0;
        (self.tiling.is_none() && tasks.iter().all(is_supported)).then_some(training::export_targets)
    }
}
