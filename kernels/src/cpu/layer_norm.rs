//! Normalising each row.

use super::buffer::ContiguousTensor;
use super::parallel::{VALUE_COST, map_rows, rows_of, split_rows, sum_partials};
use super::simd::{Lanes, Simd, dispatch};
use crate::EPSILON;

pub fn forward(x: &ContiguousTensor, weight: &[f32], bias: &[f32]) -> Vec<f32> {
    let width = x.width();
    assert_eq!([weight.len(), bias.len()], [width; 2], "one value a column");
    map_rows([x.rows(), width], width * VALUE_COST, |block, out| {
        dispatch!(normalise(rows_of(x, width, &block), weight, bias, out));
    })
}

/// The gradients of the input, the weight and the bias.
pub fn backward(x: &ContiguousTensor, weight: &[f32], gradient: &[f32]) -> [Vec<f32>; 3] {
    let width = x.width();
    let mut input = vec![0.0; x.len()];
    let parts = split_rows(&mut input, width, width * VALUE_COST, |run, out| {
        let (x, gradient) = (rows_of(x, width, &run), rows_of(gradient, width, &run));
        let mut sums = vec![0.0; 2 * width];
        dispatch!(gradients(x, weight, gradient, out, &mut sums));
        sums
    });
    let mut weight = sum_partials(parts);
    let bias = weight.split_off(width);
    [input, weight, bias]
}

/// A row's mean, and the reciprocal of its deviation.
#[inline(always)]
fn statistics<S: Simd>(simd: S, row: &[f32]) -> (f32, f32) {
    let (mut sum, mut squares) = (simd.splat(0.0), simd.splat(0.0));
    for c in simd.steps(row.len()) {
        sum = sum + simd.load(&row[c..]);
    }
    let mean = sum.sum() / row.len() as f32;
    for c in simd.steps(row.len()) {
        let centred = simd.load_or(&row[c..], mean) - mean;
        squares = centred.mul_add(centred, squares);
    }
    let variance = squares.sum() / row.len() as f32;
    (mean, (variance + EPSILON).sqrt().recip())
}

#[inline(always)]
fn normalise<S: Simd>(simd: S, x: &[f32], weight: &[f32], bias: &[f32], out: &mut [f32]) {
    let width = weight.len();
    for (row, out) in x.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        let (mean, scale) = statistics(simd, row);
        for c in simd.steps(width) {
            let unit = (simd.load(&row[c..]) - mean) * scale;
            let y = unit.mul_add(simd.load(&weight[c..]), simd.load(&bias[c..width]));
            y.store(&mut out[c..]);
        }
    }
}

/// Writes the input's gradient to `out`, and adds the weight's and then the bias's to `sums`.
#[inline(always)]
fn gradients<S: Simd>(simd: S, x: &[f32], weight: &[f32], gradient: &[f32], out: &mut [f32], sums: &mut [f32]) {
    let width = weight.len();
    let (weight_sums, bias_sums) = sums.split_at_mut(width);
    let rows = x.chunks_exact(width).zip(gradient.chunks_exact(width));
    for ((row, gradient), out) in rows.zip(out.chunks_exact_mut(width)) {
        let (mean, scale) = statistics(simd, row);
        let (mut level, mut moment) = (simd.splat(0.0), simd.splat(0.0));
        for c in simd.steps(width) {
            let unit = (simd.load(&row[c..]) - mean) * scale;
            let gradient = simd.load(&gradient[c..]);
            (gradient * unit).add_to(&mut weight_sums[c..]);
            gradient.add_to(&mut bias_sums[c..width]);
            let scaled = gradient * simd.load(&weight[c..]);
            (level, moment) = (level + scaled, scaled.mul_add(unit, moment));
        }
        let (offset, slope) = (level.sum() / width as f32, moment.sum() / width as f32);
        for c in simd.steps(width) {
            let unit = (simd.load(&row[c..]) - mean) * scale;
            let scaled = simd.load(&gradient[c..]) * simd.load(&weight[c..]);
            (unit.scale_add(-slope, scaled - offset) * scale).store(&mut out[c..]);
        }
    }
}
