//! The flat layout: one stream writes all instances of an image, one after another.
//!
//! With the default config it is SPTS (Peng et al., 2022) as its authors released it.

mod augmentation;
mod config;
mod conformance;
mod decoder;
mod decoding;
mod encoder;
mod loss;
mod network;
mod resizing;
mod rope;
mod sampler;
mod targets;
#[cfg(test)]
mod tests;
mod tokenizer;

use std::ops::RangeInclusive;

pub use config::{FlatConfig, Order, PointKind};
use kurbo::Size;
pub(crate) use network::Network;
use rand::rngs::StdRng;
use seqdet_data::score::Rule;
use seqdet_data::{Instance, Record};
use seqdet_kernels::Ops;
pub(crate) use tokenizer::SPECIAL_TOKEN_COUNT;

use crate::Error;
use crate::dataset::{ImageCache, Sample};
use crate::layout::{BuildNetwork, Cuts, IgnoredKeys, Layout, RoundTrip, Sampler, SamplerConfig, Targets};
use crate::limits::Cost;
use crate::nn::{BackboneConfig, Scope, TransformerConfig};
use crate::schema::Schema;
use crate::task::{Content, Task, count_field_tokens};
use crate::weights::Weights;

/// The paper's alphabet: printable ASCII.
pub(crate) const ASCII: RangeInclusive<char> = ' '..='~';

impl BuildNetwork for FlatConfig {
    type Network<B: Ops> = Network<B>;

    fn build_network<B: Ops>(&self, scope: Scope<B>, schema: &Schema) -> Result<Network<B>, Error> {
        Network::new(scope, self, schema)
    }
}

impl Layout for FlatConfig {
    fn get_backbone(&self) -> &BackboneConfig {
        &self.trunk
    }

    fn normalizes_pixels(&self) -> bool {
        self.centred
    }

    fn get_dropout(&self) -> f64 {
        self.dropout
    }

    fn estimate_cost(&self) -> Cost {
        let TransformerConfig { width, hidden, layers, .. } = self.transformer;
        let values_per_cell = self.encoder_layers * (8 * width + hidden) + layers * 2 * width;
        Cost {
            parameters: self.encoder_layers as f64 * self.transformer.count_layer_parameters(1)
                + layers as f64 * self.transformer.count_layer_parameters(2)
                + (width * (2 * self.bins + self.positions(Content::Text))) as f64,
            activations_per_pixel: values_per_cell as f64 / (self.stride * self.stride) as f64,
        }
    }

    fn count_tokens(&self, task: Task, _: &Instance) -> usize {
        2 * task.location().points() + self.count_content_tokens(task.content()) + count_field_tokens(task)
    }

    fn adapt_rule(&self, rule: Rule) -> Rule {
        match (rule, self.point) {
            (Rule::Point, PointKind::TopLeft) => Rule::TopLeft,
            (Rule::Point, PointKind::Random) => Rule::Inside,
            _ => rule,
        }
    }

    fn round_trip(&self, task: Task, label: &Instance, size: Size, rng: &mut StdRng) -> Result<RoundTrip, String> {
        conformance::round_trip(task, label, size, rng)
    }

    fn check_limits(&self) -> Result<(), String> {
        self.check()
    }

    fn check_size(&self, size: u32) -> Result<(), String> {
        let longest = (f64::from(self.longest) * f64::from(size) / f64::from(self.size)) as u32;
        Self { size, longest, ..self.clone() }.check()
    }

    fn check_task(&self, task: Task) -> Result<(), String> {
        if task.rule() == Rule::Hierarchy {
            let name = task.name();
            return Err(format!("`{name}` needs character boxes, which the flat layout lacks; use `layout: anchored`"));
        }
        Ok(())
    }

    fn check_labels(&self, records: &[Record]) -> Result<(), Error> {
        let needs_shapes = self.point != PointKind::Central || self.order == Order::Area;
        let lacks_shape = |label: &Instance| needs_shapes && !label.is_ignored() && label.outline().is_none();
        let Some(record) = records.iter().find(|record| record.instances.iter().any(lacks_shape)) else {
            return Ok(());
        };
        let path = record.image.display();
        Err(Error::Labels(format!("{path}: architecture.point or .order needs a box or a polygon for every label")))
    }

    fn accepts_partial_labels(&self) -> bool {
        false
    }

    fn count_truncations(&self, records: &[Record]) -> Cuts {
        let mut cuts = Cuts::default();
        for record in records {
            let supervised = record.instances.iter().filter(|instance| !instance.is_ignored());
            let texts = supervised.clone().filter_map(|instance| instance.text.as_deref());
            cuts.words += texts.filter(|text| text.chars().count() > self.length).count();
            cuts.images += usize::from(supervised.count() > self.instances);
        }
        cuts
    }

    fn list_ignored_keys(&self, content: Content) -> Vec<IgnoredKeys> {
        let mut keys: Vec<IgnoredKeys> = vec![(
            &["alignments", "rectified", "spelling", "mirror", "scale", "teacher", "validation.documents"],
            "by the flat layout",
        )];
        if content == Content::Class {
            keys.push((&["crop", "architecture.length", "architecture.ascii_only"], "by the flat layout for objects"));
        } else if self.ascii_only {
            keys.push((&["alphabet"], "with `architecture.ascii_only`"));
        }
        keys
    }

    fn get_fixed_alphabet(&self) -> Option<RangeInclusive<char>> {
        self.ascii_only.then_some(ASCII)
    }

    fn inherit_sizes(&mut self, pretrained: &dyn Layout) {
        self.inherit_defaults(pretrained);
        if let Some(Self { transformer, .. }) = pretrained.downcast() {
            self.transformer.width = transformer.width;
            self.transformer.hidden = transformer.hidden;
        }
    }

    fn inherit_defaults(&mut self, pretrained: &dyn Layout) {
        self.trunk = pretrained.get_backbone().clone();
        self.centred = pretrained.normalizes_pixels();
    }

    fn adapt_weights(&mut self, pretrained: &dyn Layout, weights: &mut Weights) {
        if let Some(pretrained) = pretrained.downcast::<Self>() {
            self.points = self.points.max(pretrained.points);
            self.resample_bins(pretrained.bins, weights);
        }
    }

    fn adapt_to_tasks(&mut self, tasks: &[Task], weights: &mut Weights) {
        self.resize_position_table(tasks, tasks[0].content(), weights);
    }

    fn build_sampler<'a>(
        &'a self,
        config: SamplerConfig<'a>,
        _: &'a [Task],
        images: &'a ImageCache,
    ) -> Box<dyn Sampler + 'a> {
        Box::new(sampler::ViewSampler::new(self, config, images))
    }

    fn build_targets(&self, schema: &Schema, samples: &[Sample], tasks: &[Task], rng: &mut StdRng) -> Targets {
        Box::new(loss::BatchTargets::new(self, schema, samples, tasks, rng))
    }

    fn count_views(&self, config: SamplerConfig) -> usize {
        config.augment.views
    }

    fn get_max_sample_side(&self, config: SamplerConfig) -> u32 {
        config.augment.short[1]
    }
}
