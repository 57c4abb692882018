//! From the tensors of `transformers`' `Dinov2Model` to those of the shared Transformer blocks.
//!
//! Three differences are folded into the weights: LayerScale, the patch size, and the normalisation's epsilon.

use seqdet_kernels::EPSILON;

use super::{PATCH_SIDE, PATCH_VALUES, WINDOW_SIDE};
use crate::Error;
use crate::nn::TransformerConfig;
use crate::nn::state_dict::{StateDict, reversed};
use crate::weights::{Array, Weights};

const PUBLISHED_PATCH_SIDE: usize = 14;
const PUBLISHED_EPSILON: f32 = 1e-6;

/// The fraction of pixel `published`, in a line of the published patch, that pixel `own` of ours covers.
fn compute_coverage(own: usize, published: usize) -> f32 {
    let start = (own * PUBLISHED_PATCH_SIDE).max(published * PATCH_SIDE);
    let end = ((own + 1) * PUBLISHED_PATCH_SIDE).min((published + 1) * PATCH_SIDE);
    end.saturating_sub(start) as f32 / PATCH_SIDE as f32
}

/// The filter that does to our patch what `published`, `[14, 14, 3, width]`, does to it after area resampling.
fn resample_patch_filter(published: &Array, width: usize) -> Array {
    let mut values = vec![0.0; PATCH_VALUES * width];
    for (pixel, sums) in values.chunks_mut(3 * width).enumerate() {
        for (source, terms) in published.values.chunks(3 * width).enumerate() {
            let coverage = compute_coverage(pixel / PATCH_SIDE, source / PUBLISHED_PATCH_SIDE)
                * compute_coverage(pixel % PATCH_SIDE, source % PUBLISHED_PATCH_SIDE);
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += coverage * term);
        }
    }
    Array { shape: vec![PATCH_VALUES, width], values }
}

/// The weights of the frozen Transformer, under the prefix `vit`.
pub fn convert_weights(source: &StateDict, sizes: &TransformerConfig) -> Result<Weights, Error> {
    let TransformerConfig { width, hidden, layers, .. } = *sizes;
    // Normalising `k * x` with epsilon `e` equals normalising `x` with `e / k²`, so the residual stream is scaled by `k`.
    let stream_scale = (EPSILON / PUBLISHED_EPSILON).sqrt();
    let mut weights = Weights::new();
    let mut insert = |name: &str, mut array: Array, column_scales: &[f32]| {
        array.values.iter_mut().zip(column_scales.iter().cycle()).for_each(|(value, scale)| *value *= scale);
        weights.insert(format!("vit.{name}"), array);
    };

    let side = PUBLISHED_PATCH_SIDE;
    let filter = source.layer("embeddings.patch_embeddings.projection.weight", &[side, side, 3, width])?;
    insert("patches.weight", resample_patch_filter(&filter, width), &[stream_scale]);
    insert("patches.bias", source.layer("embeddings.patch_embeddings.projection.bias", &[width])?, &[stream_scale]);
    let patch_count = WINDOW_SIDE * WINDOW_SIDE;
    let positions = source.values("embeddings.position_embeddings", &[1, 1 + patch_count, width])?;
    let values = reversed(&positions[width..], [patch_count, width, 1]);
    insert("positions", Array { shape: vec![1, width, WINDOW_SIDE, WINDOW_SIDE], values }, &[stream_scale]);
    let class_token = source.values("embeddings.cls_token", &[1, 1, width])?;
    let values = class_token.iter().zip(positions).map(|(token, position)| token + position).collect();
    insert("class_token", Array { shape: vec![1, width], values }, &[stream_scale]);

    let mut copy_module = |name: &str, published: &str, shape: &[usize], column_scales: &[f32]| {
        for (part, shape) in [("weight", shape), ("bias", &shape[shape.len() - 1..])] {
            let array = source.layer(&format!("{published}.{part}"), shape)?;
            insert(&format!("encoder.{name}.{part}"), array, column_scales);
        }
        Ok::<_, Error>(())
    };
    copy_module("norm", "layernorm", &[width], &[1.0])?;
    for layer in 0..layers {
        let read_scales = |name: &str| {
            let scales = source.values(&format!("encoder.layer.{layer}.{name}.lambda1"), &[width])?;
            Ok::<_, Error>(Vec::from_iter(scales.iter().map(|scale| scale * stream_scale)))
        };
        let modules: [(&str, &str, &[usize], &[f32]); 8] = [
            ("norm1", "norm1", &[width], &[1.0]),
            ("attention.query", "attention.attention.query", &[width, width], &[1.0]),
            ("attention.key", "attention.attention.key", &[width, width], &[1.0]),
            ("attention.value", "attention.attention.value", &[width, width], &[1.0]),
            ("attention.output", "attention.output.dense", &[width, width], &read_scales("layer_scale1")?),
            ("norm2", "norm2", &[width], &[1.0]),
            ("widen", "mlp.fc1", &[width, hidden], &[1.0]),
            ("narrow", "mlp.fc2", &[hidden, width], &read_scales("layer_scale2")?),
        ];
        for (name, published, shape, scales) in modules {
            copy_module(&format!("{layer}.{name}"), &format!("encoder.layer.{layer}.{published}"), shape, scales)?;
        }
    }
    Ok(weights)
}
