//! The softmax of each row and its logarithm, each in one launch.

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, MIN_SCORE, ROW_THREADS, launch, max_cube, sum_cube};

/// The maximum of `scores`, and the sum of their exponentials less that. A cube calls it, and thread `t` reads only
/// the scores at `t` modulo [`ROW_THREADS`].
#[cube]
pub fn compute_normaliser(scores: &Slice<f32>) -> (f32, f32) {
    let mut own_max = MIN_SCORE.runtime();
    for column in range_stepped(UNIT_POS as usize, scores.len(), ROW_THREADS) {
        own_max = max(own_max, scores[column]);
    }
    let row_max = max_cube(own_max);
    let mut sum = 0.0f32;
    for column in range_stepped(UNIT_POS as usize, scores.len(), ROW_THREADS) {
        sum += (scores[column] - row_max).exp();
    }
    (row_max, sum_cube(sum))
}

#[cube(launch)]
fn write_softmax(x: &Array<f32>, out: &mut Array<f32>, width: usize, #[comptime] is_log: bool) {
    if CUBE_POS < out.len() / width {
        let start = CUBE_POS * width;
        let (row_max, sum) = compute_normaliser(&x.slice(start, start + width));
        for index in range_stepped(start + UNIT_POS as usize, start + width, ROW_THREADS) {
            let shifted = x[index] - row_max;
            out[index] = if is_log { shifted - sum.ln() } else { shifted.exp() / sum };
        }
    }
}

#[cube(launch)]
fn write_softmax_gradient(
    gradient: &Array<f32>,
    output: &Array<f32>,
    out: &mut Array<f32>,
    width: usize,
    #[comptime] is_log: bool,
) {
    if CUBE_POS < out.len() / width {
        let (first, end) = (CUBE_POS * width + UNIT_POS as usize, (CUBE_POS + 1) * width);
        let mut own_sum = 0.0f32;
        for index in range_stepped(first, end, ROW_THREADS) {
            own_sum += if is_log { gradient[index] } else { gradient[index] * output[index] };
        }
        let sum = sum_cube(own_sum);
        for index in range_stepped(first, end, ROW_THREADS) {
            out[index] = if is_log {
                gradient[index] - output[index].exp() * sum
            } else {
                (gradient[index] - sum) * output[index]
            };
        }
    }
}

/// The softmax of each row of `x`, or its logarithm.
pub fn compute_softmax<R: CubeRuntime>(x: &Buffer<R>, is_log: bool) -> Buffer<R> {
    let out = x.allocate(x.shape());
    launch!(write_softmax, out.cubes(), x.array(), out.array(), out.width(), is_log);
    out
}

/// The gradient of the input of [`compute_softmax`], from its `output` and that output's `gradient`.
pub fn compute_softmax_gradient<R: CubeRuntime>(gradient: &Buffer<R>, output: &Buffer<R>, is_log: bool) -> Buffer<R> {
    let out = output.allocate(output.shape());
    launch!(write_softmax_gradient, out.cubes(), gradient.array(), output.array(), out.array(), out.width(), is_log);
    out
}
