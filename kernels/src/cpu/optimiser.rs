//! AdamW and the gradient's norm, each in one pass over memory.

use rayon::prelude::*;

use super::simd::{Simd, dispatch};
use crate::AdamwStep;
use crate::optimiser::MIN_SQUARE;

/// The values that one job takes. It is fixed, so that a sum does not depend on the number of threads.
const BLOCK_LENGTH: usize = 1 << 14;
/// Independent sums, so that the compiler can vectorise them.
const LANE_COUNT: usize = 16;

pub fn sum_squares(values: &[f32]) -> f64 {
    let sum_block = |block: &[f32]| {
        let (chunks, rest) = block.as_chunks::<LANE_COUNT>();
        let mut sums = [0.0; LANE_COUNT];
        for chunk in chunks {
            sums = std::array::from_fn(|lane| sums[lane] + chunk[lane] * chunk[lane]);
        }
        sums.into_iter().chain(rest.iter().map(|value| value * value)).map(f64::from).sum::<f64>()
    };
    values.chunks(BLOCK_LENGTH).map(sum_block).sum()
}

/// Updates both moments, and replaces `gradients` by the new values.
pub fn update_adamw(values: &[f32], gradients: &mut [f32], sums: &mut [f32], squares: &mut [f32], step: AdamwStep) {
    #[inline(always)]
    fn kernel<S: Simd>(
        _: S,
        values: &[f32],
        gradients: &mut [f32],
        sums: &mut [f32],
        squares: &mut [f32],
        step: AdamwStep,
    ) {
        for (((value, slot), sum), square) in values.iter().zip(gradients).zip(sums).zip(squares) {
            let gradient = *slot * step.gradient_scale;
            *sum = *sum * step.sum_decay + gradient;
            *square = *square * step.square_decay + (gradient * gradient + MIN_SQUARE);
            *slot = value * step.value_decay - *sum * step.sum_scale / (*square * step.square_scale).sqrt();
        }
    }
    assert_eq!([gradients.len(), sums.len(), squares.len()], [values.len(); 3], "tensors of one size");
    let [gradients, sums, squares] = [gradients, sums, squares].map(|all| all.par_chunks_mut(BLOCK_LENGTH));
    (values.par_chunks(BLOCK_LENGTH), gradients, sums, squares)
        .into_par_iter()
        .for_each(|(values, gradients, sums, squares)| dispatch!(kernel(values, gradients, sums, squares, step)));
}
