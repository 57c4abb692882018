//! The softmax of rows, its logarithm, and their gradients, all in place.

use super::simd::{Lanes, Simd, dispatch};

/// Replaces each row of `width` by the softmax of `scale` times it, for a positive `scale`.
pub fn softmax(rows: &mut [f32], width: usize, scale: f32) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, rows: &mut [f32], width: usize, scale: f32) {
        for row in rows.chunks_exact_mut(width) {
            let (maximum, mut sum) = (find_maximum(simd, row), simd.splat(0.0));
            for c in simd.steps(width) {
                let power = ((simd.load_or(&row[c..], f32::NEG_INFINITY) - maximum) * scale).exp();
                power.store(&mut row[c..]);
                sum = sum + power;
            }
            let reciprocal_sum = sum.sum().recip();
            for c in simd.steps(width) {
                (simd.load(&row[c..]) * reciprocal_sum).store(&mut row[c..]);
            }
        }
    }
    dispatch!(kernel(rows, width, scale));
}

/// Replaces the gradient of [`softmax`]'s `output` by that of its input.
pub fn softmax_gradient(gradient: &mut [f32], output: &[f32], width: usize, scale: f32) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, gradient: &mut [f32], output: &[f32], width: usize, scale: f32) {
        for (row, output) in (gradient.chunks_exact_mut(width)).zip(output.chunks_exact(width)) {
            let mut sum = simd.splat(0.0);
            for c in simd.steps(width) {
                sum = simd.load(&row[c..]).mul_add(simd.load(&output[c..]), sum);
            }
            let expected = sum.sum();
            for c in simd.steps(width) {
                let excess = (simd.load(&row[c..]) - expected) * scale;
                (excess * simd.load(&output[c..])).store(&mut row[c..]);
            }
        }
    }
    dispatch!(kernel(gradient, output, width, scale));
}

/// Replaces each row of `width` by the logarithm of its softmax.
pub fn log_softmax(rows: &mut [f32], width: usize) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, rows: &mut [f32], width: usize) {
        for row in rows.chunks_exact_mut(width) {
            let (maximum, mut sum) = (find_maximum(simd, row), simd.splat(0.0));
            for c in simd.steps(width) {
                sum = sum + (simd.load_or(&row[c..], f32::NEG_INFINITY) - maximum).exp();
            }
            let log_sum = sum.sum().ln();
            for c in simd.steps(width) {
                (simd.load(&row[c..]) - maximum - log_sum).store(&mut row[c..]);
            }
        }
    }
    dispatch!(kernel(rows, width));
}

/// Replaces the gradient of [`log_softmax`]'s `output` by that of its input.
pub fn log_softmax_gradient(gradient: &mut [f32], output: &[f32], width: usize) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, gradient: &mut [f32], output: &[f32], width: usize) {
        for (row, output) in (gradient.chunks_exact_mut(width)).zip(output.chunks_exact(width)) {
            let mut sum = simd.splat(0.0);
            for c in simd.steps(width) {
                sum = sum + simd.load(&row[c..]);
            }
            let sum = sum.sum();
            for c in simd.steps(width) {
                (simd.load(&output[c..]).exp() * -sum).add_to(&mut row[c..]);
            }
        }
    }
    dispatch!(kernel(gradient, output, width));
}

#[inline(always)]
fn find_maximum<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let mut maximum = simd.splat(f32::NEG_INFINITY);
    for c in simd.steps(row.len()) {
        maximum = maximum.max(simd.load_or(&row[c..], f32::NEG_INFINITY));
    }
    maximum.reduce_max()
}
