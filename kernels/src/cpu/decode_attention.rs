//! Attention of one query, as in a step of decoding.
//!
//! The time goes to fetching keys and values, so all heads share one pass through each.

use super::simd::{Lanes, Simd, dispatch, prefetch};
use super::softmax::softmax;

/// Rows of values that are summed in registers.
const ROWS: usize = 4;
/// How many rows ahead memory is prefetched.
const PREFETCH_ROWS: usize = 8;

/// Some neighbouring heads' part of a span of keys and values.
#[derive(Clone, Copy)]
pub struct SingleQueryAttention<'a> {
    /// Both start at the first head's first column, in rows that are `width` apart.
    pub keys: &'a [f32],
    pub values: &'a [f32],
    pub rows: usize,
    pub width: usize,
    /// Columns of a head.
    pub depth: usize,
}

impl SingleQueryAttention<'_> {
    /// Adds the attention output of the heads of `query` to `out`. `weights` is working memory.
    pub fn forward(self, query: &[f32], out: &mut [f32], weights: &mut Vec<f32>) {
        weights.resize(query.len() / self.depth * self.rows, 0.0);
        dispatch!(dot(self, query, weights));
        softmax(weights, self.rows, (self.depth as f32).sqrt().recip());
        dispatch!(weighted_sum(self, weights, out));
    }
}

#[inline(always)]
fn dot<S: Simd>(
    simd: S,
    SingleQueryAttention { keys, rows, width, depth, .. }: SingleQueryAttention,
    query: &[f32],
    weights: &mut [f32],
) {
    for row in 0..rows {
        let heads = keys[row * width..].chunks_exact(depth).zip(query.chunks_exact(depth));
        for (head, (key, query)) in heads.enumerate() {
            let mut sum = simd.splat(0.0);
            for c in simd.steps(depth) {
                prefetch(key.as_ptr().wrapping_add(PREFETCH_ROWS * width + c));
                // SAFETY: both chunks hold `depth` values.
                sum = unsafe {
                    simd.read(key.as_ptr().add(c), depth - c).mul_add(simd.read(query.as_ptr().add(c), depth - c), sum)
                };
            }
            weights[head * rows + row] = sum.sum();
        }
    }
}

#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, attention: SingleQueryAttention, weights: &[f32], out: &mut [f32]) {
    let whole = attention.rows - attention.rows % ROWS;
    for first in (0..whole).step_by(ROWS) {
        sum_rows::<S, ROWS>(simd, attention, first, weights, out);
    }
    for row in whole..attention.rows {
        sum_rows::<S, 1>(simd, attention, row, weights, out);
    }
}

#[inline(always)]
fn sum_rows<S: Simd, const R: usize>(
    simd: S,
    attention: SingleQueryAttention,
    first: usize,
    weights: &[f32],
    out: &mut [f32],
) {
    let SingleQueryAttention { values, rows, width, depth, .. } = attention;
    let values = &values[first * width..][..(R - 1) * width + out.len()];
    for (head, out) in out.chunks_exact_mut(depth).enumerate() {
        let weights = &weights[head * rows + first..][..R];
        for c in simd.steps(depth) {
            let mut sum = simd.load(&out[c..]);
            for (row, &weight) in weights.iter().enumerate() {
                let at = values.as_ptr().wrapping_add(row * width + head * depth + c);
                prefetch(at.wrapping_add(PREFETCH_ROWS * width));
                // SAFETY: `values` reaches to the last head's end in the last row.
                sum = unsafe { simd.read(at, depth - c) }.scale_add(weight, sum);
            }
            sum.store(&mut out[c..]);
        }
    }
}
