//! The loss of the flat layout: the likelihood of each image's stream.

use burn::prelude::Tensor;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use seqdet_kernels::Ops;

use super::decoder::Query;
use super::targets::SequenceTarget;
use super::tokenizer::Tokenizer;
use super::{FlatConfig, Network};
use crate::dataset::Sample;
use crate::layout::{Criterion, Loss, Targets};
use crate::nn::AttentionSpans;
use crate::schema::Schema;
use crate::task::Task;
use crate::weights::{upload, upload_indices};

/// The targets of a batch, with a row for each token of each stream.
#[derive(Default)]
pub struct BatchTargets {
    queries: Vec<Query>,
    stream_lengths: Vec<usize>,
    tokens: Vec<i32>,
    /// They make the mean over images of each one's weighted mean, so that how a step is cut into batches does not matter.
    weights: Vec<f32>,
    /// The weights that make each metric: the mean loss of one kind of token.
    metric_weights: Vec<(&'static str, Vec<f32>)>,
    instance_count: usize,
}

impl BatchTargets {
    pub fn new(config: &FlatConfig, schema: &Schema, samples: &[Sample], tasks: &[Task], rng: &mut StdRng) -> Self {
        let mut targets = Self::default();
        for (image_index, sample) in samples.iter().enumerate() {
            let task = *tasks.choose(rng).expect("a run has a task");
            let (tokenizer, task_index) = (Tokenizer::new(config, schema, task), schema.get_task_index(task));
            let SequenceTarget { input_tokens, expected, instances } = SequenceTarget::new(&tokenizer, sample, rng);
            let build_query = |length| Query::after(&input_tokens[..length], &tokenizer, image_index, task_index);
            targets.queries.extend((0..expected.len()).map(build_query));
            // The floor keeps the lone end token of an empty image from outweighing whole words.
            let weight_sum =
                expected.iter().map(|(_, weight)| weight).sum::<f32>().max(tokenizer.count_segment_tokens() as f32);
            targets.tokens.extend(expected.iter().map(|&(token, _)| token as i32));
            targets.weights.extend(expected.iter().map(|(_, weight)| weight / (weight_sum * samples.len() as f32)));
            targets.stream_lengths.push(expected.len());
            targets.instance_count += instances;
        }
        let symbol_tokens = Tokenizer::new(config, schema, tasks[0]).symbol_tokens();
        for (name, kind) in [("coordinates", 0..config.bins), ("symbols", symbol_tokens)] {
            let flags = Vec::from_iter(targets.tokens.iter().map(|&token| f32::from(kind.contains(&(token as usize)))));
            let count: f32 = flags.iter().sum();
            if count > 0.0 {
                targets.metric_weights.push((name, flags.iter().map(|flag| flag / count).collect()));
            }
        }
        targets
    }
}

impl<B: Ops> Criterion<B> for Network<B> {
    fn compute_loss(&self, batch: &[Sample], targets: Targets) -> Loss<B> {
        let targets: BatchTargets = *targets.downcast().expect("the targets are those of the flat layout");
        let images: Vec<_> = batch.iter().map(|sample| &sample.image).collect();
        let cross_cache = self.decoder.build_cross_cache(self.encoder.forward(&images));
        let attention_spans = AttentionSpans::packed(targets.stream_lengths, usize::MAX);
        let logits = self.decoder.forward(&cross_cache, &targets.queries, attention_spans);
        let (shape, device) = ([targets.tokens.len(), 1], &logits.device());
        let losses = -<B as Ops>::log_softmax(logits).gather(1, upload_indices(targets.tokens, shape, device));
        let sum_weighted = |losses: Tensor<B, 2>, weights| (losses * upload(weights, shape, device)).sum();
        let metrics = targets.metric_weights.into_iter();
        Loss {
            metrics: metrics.map(|(name, weights)| (name, sum_weighted(losses.clone().detach(), weights))).collect(),
            total: sum_weighted(losses, targets.weights),
            instances: targets.instance_count,
        }
    }
}
