//! Two-dimensional rotary positions, with which a query's score for a cell depends on the way between them.

use burn::prelude::Tensor;
use seqdet_kernels::Ops;

use crate::nn::TransformerConfig;
use crate::weights::upload;

/// Radians a cell of the fastest pair of channels, across and down. Words are wider than tall.
const MAX_FREQUENCY: [f32; 2] = [1.0, 1.2];
/// The fastest pair's rate over the slowest's.
const RATIO: f32 = 12.0;
/// Added to queries and keys before their rotation, so that an untrained head attends near its point.
const LOCALITY_BIAS: f32 = 1.5;

/// The rotations of some rows. Of a head's channels, a quarter rotate with x, a quarter with y, and half stay.
pub struct Rope<B: Ops> {
    /// As [`Ops::rotate_pairs`] takes them.
    rotations: Tensor<B, 2>,
}

impl<B: Ops> Rope<B> {
    /// For rows at `positions`, in cells.
    pub fn new(positions: impl Iterator<Item = [f32; 2]>, config: &TransformerConfig, device: &B::Device) -> Self {
        let pairs = config.width / config.heads / 8;
        let mut rotations = Vec::new();
        for position in positions {
            let mut head = vec![[1.0, 0.0, 0.0]; 4 * pairs];
            for (index, rotation) in head[..2 * pairs].iter_mut().enumerate() {
                let (axis, slowing) = (index / pairs, (index % pairs) as f32 / pairs as f32);
                let (sine, cosine) = (position[axis] * MAX_FREQUENCY[axis] * RATIO.powf(-slowing)).sin_cos();
                *rotation = [cosine, sine, LOCALITY_BIAS];
            }
            rotations.extend(head.into_iter().cycle().take(config.width / 2));
        }
        let shape = [rotations.len(), 3];
        Self { rotations: upload(rotations.into_flattened(), shape, device) }
    }

    /// Rotates each row of `x` by its position.
    pub fn rotate(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        B::rotate_pairs(x, self.rotations.clone())
    }
}
