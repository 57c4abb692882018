//! Normalising each channel over a batch, in two passes forward and two back.

use super::buffer::ContiguousTensor;
use super::epilogue::EpilogueArgs;
use super::parallel::{VALUE_COST, blocks, map_rows, rows_of, split};
use super::simd::{Lanes, Simd, Vector, dispatch};
use crate::EPSILON;

/// Rows that are summed in `f32` before their sum is carried into `f64`.
const BLOCK_ROWS: usize = 256;

/// A batch's statistics, and the map `(x - mean) * scale + bias` that they give.
pub struct BatchNorm {
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
    scale: Vec<f32>,
    bias: Vec<f32>,
}

impl BatchNorm {
    pub fn from_batch(x: &ContiguousTensor, weight: &[f32], bias: &[f32]) -> Self {
        let (rows, width) = (x.rows(), x.width());
        assert_eq!([weight.len(), bias.len()], [width; 2], "one value a channel");
        // Moments about a typical value do not cancel when the mean dwarfs the deviation.
        let mut mean = match rows {
            0 => vec![0.0; width],
            _ => x.row(rows / 2).to_vec(),
        };
        let [first, second] = column_means(rows, width, |block, sums| {
            dispatch!(add_moments(rows_of(x, width, block), &mean, sums));
        });
        let (mut variance, mut scale) = (vec![0.0; width], vec![0.0; width]);
        for c in 0..width {
            mean[c] += first[c] as f32;
            variance[c] = (second[c] - first[c] * first[c]).abs() as f32;
            scale[c] = weight[c] / (variance[c] + EPSILON).sqrt();
        }
        Self { mean, variance, scale, bias: bias.to_vec() }
    }

    pub fn forward(&self, x: &ContiguousTensor, epilogue: EpilogueArgs) -> Vec<f32> {
        let width = x.width();
        map_rows([x.rows(), width], width * VALUE_COST, |block, out| {
            let residual = epilogue.residual.map(|all| rows_of(all, width, &block));
            let epilogue = EpilogueArgs { residual, ..epilogue };
            dispatch!(normalise(self, rows_of(x, width, &block), epilogue, out));
        })
    }

    /// The gradients of the input (only if `needs_grad`), the weight and the bias.
    ///
    /// If `rectified`, `gradient` is that of a ReLU of the normalised values.
    pub fn backward(
        &self,
        x: &ContiguousTensor,
        gradient: &[f32],
        rectified: bool,
        needs_grad: bool,
    ) -> (Option<Vec<f32>>, Vec<f32>, Vec<f32>) {
        let (rows, width) = (x.rows(), x.width());
        let part = |block: &_| Backward {
            norm: self,
            x: rows_of(x, width, block),
            gradient: rows_of(gradient, width, block),
            rectified,
        };
        let [level, moment] = column_means(rows, width, |block, sums| {
            dispatch!(add_gradients(part(block), sums));
        });
        let [mut weight, mut bias, mut offset, mut slope] = [(); 4].map(|()| vec![0.0; width]);
        for c in 0..width {
            let variance = self.variance[c] + EPSILON;
            weight[c] = (moment[c] * rows as f64) as f32 / variance.sqrt();
            bias[c] = (level[c] * rows as f64) as f32;
            (offset[c], slope[c]) = (level[c] as f32, moment[c] as f32 / variance);
        }
        let input = needs_grad.then(|| {
            map_rows([rows, width], width * VALUE_COST, |block, out| {
                dispatch!(input_gradient(part(&block), &offset, &slope, out));
            })
        });
        (input, weight, bias)
    }

    /// The centred and the normalised values of `row`, from channel `c`.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, row: &[f32], c: usize) -> [Vector<S>; 2] {
        let width = row.len();
        let centred = simd.load(&row[c..]) - simd.load(&self.mean[c..width]);
        let (scale, bias) = (&self.scale[c..width], &self.bias[c..width]);
        [centred, centred.mul_add(simd.load(scale), simd.load(bias))]
    }
}

/// The means over all rows of two quantities, which `add` sums over a block of rows.
fn column_means(
    rows: usize,
    width: usize,
    add: impl Fn(&std::ops::Range<usize>, [&mut [f32]; 2]) + Sync,
) -> [Vec<f64>; 2] {
    let split_epilogue = split(rows, width * VALUE_COST, |run| {
        let (mut totals, mut sums) = (vec![0.0; 2 * width], vec![0.0; 2 * width]);
        for block in blocks(run, BLOCK_ROWS) {
            add(&block, sums.split_at_mut(width).into());
            for (sum_partials, sum) in totals.iter_mut().zip(&mut sums) {
                *sum_partials += f64::from(std::mem::take(sum));
            }
        }
        totals
    });
    let mean = |at: usize| split_epilogue.iter().map(|part| part[at]).sum::<f64>() / rows.max(1) as f64;
    [0, width].map(|start| (start..start + width).map(mean).collect())
}

#[inline(always)]
fn add_moments<S: Simd>(simd: S, x: &[f32], pivot: &[f32], [first, second]: [&mut [f32]; 2]) {
    let width = pivot.len();
    for row in x.chunks_exact(width) {
        for c in simd.steps(width) {
            let deviation = simd.load(&row[c..]) - simd.load(&pivot[c..]);
            deviation.add_to(&mut first[c..width]);
            (deviation * deviation).add_to(&mut second[c..width]);
        }
    }
}

#[inline(always)]
fn normalise<S: Simd>(simd: S, norm: &BatchNorm, x: &[f32], epilogue: EpilogueArgs, out: &mut [f32]) {
    let width = norm.mean.len();
    let rows = x.chunks_exact(width).zip(out.chunks_exact_mut(width));
    for (index, (row, out)) in rows.enumerate() {
        for c in simd.steps(width) {
            let [_, y] = norm.apply(simd, row, c);
            (epilogue.apply(simd, y, c, index * width + c)).store(&mut out[c..]);
        }
    }
}

/// A block of rows in the backward pass.
struct Backward<'a> {
    norm: &'a BatchNorm,
    x: &'a [f32],
    gradient: &'a [f32],
    rectified: bool,
}

impl Backward<'_> {
    /// Each row of the input with its gradient.
    #[inline(always)]
    fn rows(&self) -> impl Iterator<Item = (&[f32], &[f32])> {
        let width = self.norm.mean.len();
        (self.x.chunks_exact(width)).zip(self.gradient.chunks_exact(width))
    }

    /// The centred values and the gradient of the normalised ones, from channel `c`.
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, (x, gradient): (&[f32], &[f32]), c: usize) -> [Vector<S>; 2] {
        let [centred, y] = self.norm.apply(simd, x, c);
        let gradient = simd.load(&gradient[c..]);
        match self.rectified {
            true => [centred, gradient.gated(y)],
            false => [centred, gradient],
        }
    }
}

#[inline(always)]
fn add_gradients<S: Simd>(simd: S, block: Backward, [level, moment]: [&mut [f32]; 2]) {
    let width = block.norm.mean.len();
    for row in block.rows() {
        for c in simd.steps(width) {
            let [centred, gradient] = block.at(simd, row, c);
            gradient.add_to(&mut level[c..width]);
            (gradient * centred).add_to(&mut moment[c..width]);
        }
    }
}

/// The gradient less its least-squares line in the centred input, scaled.
#[inline(always)]
fn input_gradient<S: Simd>(simd: S, block: Backward, offset: &[f32], slope: &[f32], out: &mut [f32]) {
    let width = block.norm.mean.len();
    for (row, out) in block.rows().zip(out.chunks_exact_mut(width)) {
        for c in simd.steps(width) {
            let [centred, gradient] = block.at(simd, row, c);
            let line = centred.mul_add(simd.load(&slope[c..width]), simd.load(&offset[c..width]));
            ((gradient - line) * simd.load(&block.norm.scale[c..width])).store(&mut out[c..]);
        }
    }
}
