//! The loss of the anchored layout: heatmaps, tokens, the pointer and the characters' boxes.

use burn::prelude::Tensor;
use burn::tensor::activation::log_sigmoid;
use seqdet_kernels::{Ops, WindowRows};

use super::BatchTargets;
use crate::dataset::{DISTILLATION_TEMPERATURE, Sample};
use crate::layout::anchored::model::Network;
use crate::layout::anchored::model::decoder::ATTENTION_SPAN;
use crate::layout::anchored::model::local_attention::OFFSETS;
use crate::layout::{Criterion, Loss, Targets};
use crate::nn::AttentionSpans;
use crate::weights::{concatenate_rows, upload, upload_indices};

/// Weights of the parts, beside 1 for the heatmaps and for the symbols.
const POINTER_WEIGHT: f32 = 0.5;
const CELL_CLASSIFIER_WEIGHT: f32 = 0.4;
const CORNER_WEIGHT: f32 = 0.1;
const DISTILLATION_WEIGHT: f32 = 4.0;

/// `values` in the shape of `model`, on its device.
fn upload_like<B: Ops>(values: Vec<f32>, model: &Tensor<B, 2>) -> Tensor<B, 2> {
    upload(values, model.dims(), &model.device())
}

/// The focal loss of CenterNet, summed.
fn compute_heatmap_loss<B: Ops>(logits: Tensor<B, 2>, weights: [Vec<f32>; 2]) -> Tensor<B, 1> {
    let [positive, negative] = weights.map(|weights| upload_like(weights, &logits));
    let (log_yes, log_no) = (log_sigmoid(logits.clone()), log_sigmoid(-logits));
    let focus = |log_other: Tensor<B, 2>| (log_other.clamp_min(-20.0) * 2.0).exp();
    -(positive * focus(log_no.clone()) * log_yes.clone() + negative * focus(log_yes) * log_no).sum()
}

/// Cross-entropy against the `expected` weights, summed.
fn compute_cross_entropy<B: Ops>(logits: Tensor<B, 2>, expected: Tensor<B, 2>) -> Tensor<B, 1> {
    -(<B as Ops>::log_softmax(logits) * expected).sum()
}

/// An exact position is trained as bilinear weights; an estimate only asks for weight somewhere near it. Summed.
fn compute_pointer_loss<B: Ops>(pointers: Vec<Tensor<B, 2>>, expected: [Vec<f32>; 2]) -> Tensor<B, 1> {
    let [exact, near] = expected.map(|weights| upload_like(weights, &pointers[0]));
    let layer_count = pointers.len() as f32;
    let sum_rows = |weights: Tensor<B, 2>| {
        ((weights.clone() + 1e-7).log() * exact.clone()).sum_dim(1) + (weights * near.clone()).sum_dim(1).log()
    };
    pointers.into_iter().map(sum_rows).reduce(|sum, next| sum + next).expect("a decoder has a layer").sum()
        / -layer_count
}

/// The absolute error of the corners in cells, summed.
fn compute_corner_loss<B: Ops>(corners: Tensor<B, 2>, expected: [Vec<f32>; 2]) -> Tensor<B, 1> {
    let [expected, is_known] = expected.map(|values| upload_like(values, &corners));
    ((corners - expected).abs() * is_known).sum()
}

/// How many rows have their expected token as the most probable, under the weights `is_symbol`.
fn count_correct_symbols<B: Ops>(logits: Tensor<B, 2>, tokens: Vec<i32>, is_symbol: Tensor<B, 1>) -> Tensor<B, 1> {
    let expected = upload_indices(tokens, is_symbol.dims(), &logits.device());
    (logits.detach().argmax(1).flatten(0, 1).equal(expected).float() * is_symbol).sum()
}

/// Cross-entropy of the cell classifier against a teacher's soft labels, as a mean over all cells.
fn compute_distillation_loss<B: Ops>(network: &Network<B>, features: Tensor<B, 2>, batch: &[Sample]) -> Tensor<B, 1> {
    let logits = network.encoder.cell_classifier.forward(features) / DISTILLATION_TEMPERATURE;
    let cell_count = logits.dims()[0];
    let expected = upload_like(batch.iter().flat_map(|sample| &sample.soft_labels).copied().collect(), &logits);
    compute_cross_entropy(logits, expected) * (DISTILLATION_WEIGHT / cell_count as f32)
}

impl<B: Ops> Criterion<B> for Network<B> {
    fn compute_loss(&self, batch: &[Sample], targets: Targets) -> Loss<B> {
        let targets: BatchTargets = *targets.downcast().expect("the targets are those of the anchored layout");
        let shape = [batch.len(), batch[0].image.height() as usize, batch[0].image.width() as usize];
        let encoded = self.encoder.forward(batch.iter().map(|sample| sample.image.as_raw().as_slice()), shape);
        let memory = self.encoder.build_memory(vec![encoded.features.clone()], Vec::new()).features;
        let device = &memory.device();

        let (mined_windows, is_mined) = targets.candidates.mine(encoded.heatmap_logits.clone());
        let labelled_count = targets.is_symbol.len();
        let windows = upload_indices(targets.windows, [labelled_count, OFFSETS.len()], device);
        let windows = WindowRows::from_tensor(concatenate_rows(vec![windows, mined_windows]));
        let [is_supervised, is_symbol] = [vec![1.0; labelled_count], targets.is_symbol]
            .map(|labelled| concatenate_rows(vec![upload(labelled, [labelled_count], device), is_mined.clone()]));
        let attention_spans = AttentionSpans::packed(targets.stream_lengths, ATTENTION_SPAN);
        let output = self.decoder.forward_windows(memory.clone(), windows, &targets.queries, attention_spans);

        let symbol_count = is_symbol.clone().sum();
        let accuracy = count_correct_symbols(output.logits.clone(), targets.tokens, is_symbol) / symbol_count.clone();
        let per_symbol = symbol_count.clamp_min(batch.len() as f32).recip();
        let token_weights = upload_like(targets.token_weights, &output.logits) * is_supervised.unsqueeze_dim(1);
        let heatmap_loss = compute_heatmap_loss(encoded.heatmap_logits, targets.heatmap_weights);
        let pointer_loss = compute_pointer_loss(output.pointers, targets.pointer_weights);
        let mut parts = vec![
            ("heat", heatmap_loss / targets.instance_count.max(batch.len()) as f32),
            ("tokens", compute_cross_entropy(output.logits, token_weights) * per_symbol.clone()),
            ("pointer", pointer_loss * (per_symbol.clone() * POINTER_WEIGHT)),
            ("corners", compute_corner_loss(output.corners, targets.corners) * (per_symbol.clone() * CORNER_WEIGHT)),
        ];
        if !targets.character_rows.is_empty() {
            let logits = self.encoder.cell_classifier.forward(B::gather_rows(memory, &targets.character_rows));
            let expected = upload_like(targets.character_symbols, &logits);
            parts.push(("namer", compute_cross_entropy(logits, expected) * (per_symbol * CELL_CLASSIFIER_WEIGHT)));
        }
        if !batch[0].soft_labels.is_empty() {
            parts.push(("distillation", compute_distillation_loss(self, encoded.features, batch)));
        }
        let total = parts.iter().map(|(_, part)| part.clone()).reduce(|sum, part| sum + part).expect("there are parts");
        parts.push(("accuracy", accuracy));
        Loss { total, metrics: parts, instances: targets.instance_count }
    }
}
