//! Layer normalisation, whose lanes are rows, and batch normalisation, whose lanes are columns.

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, ROW_THREADS, launch, split_rows, sum_cube};
use super::epilogue::{EpilogueArgs, EpilogueBuffers};
use crate::EPSILON;
use crate::epilogue::Relu;

/// Writes each row's statistics, its normalised values, and optionally their sum with `addend`.
#[cube(launch)]
fn normalise_rows(
    x: &Array<f32>,
    weight: &Array<f32>,
    bias: &Array<f32>,
    addend: ComptimeOption<Array<f32>>,
    means: &mut Array<f32>,
    variances: &mut Array<f32>,
    out: &mut Array<f32>,
    sum_start: usize,
) {
    if CUBE_POS < means.len() {
        let width = weight.len();
        let start = CUBE_POS * width;
        let mut sum = 0.0f32;
        for column in range_stepped(UNIT_POS as usize, width, ROW_THREADS) {
            sum += x[start + column];
        }
        let mean = sum_cube(sum) / f32::cast_from(width);
        let mut squares = 0.0f32;
        for column in range_stepped(UNIT_POS as usize, width, ROW_THREADS) {
            squares += (x[start + column] - mean) * (x[start + column] - mean);
        }
        let variance = sum_cube(squares) / f32::cast_from(width);
        for column in range_stepped(UNIT_POS as usize, width, ROW_THREADS) {
            let value = (x[start + column] - mean) / (variance + EPSILON).sqrt() * weight[column] + bias[column];
            out[start + column] = value;
            #[comptime]
            if let ComptimeOption::Some(addend) = &addend {
                out[sum_start + start + column] = value + addend[start + column];
            }
        }
        if UNIT_POS == 0 {
            means[CUBE_POS] = mean;
            variances[CUBE_POS] = variance;
        }
    }
}

/// Sums `part_length` rows of each column, and their squares, less the column's first value to avoid cancellation.
#[cube(launch)]
fn sum_moments(x: &Array<f32>, parts: &mut Array<f32>, width: usize, part_length: usize) {
    if 2 * ABSOLUTE_POS < parts.len() {
        let (first, column) = (ABSOLUTE_POS / width * part_length, ABSOLUTE_POS % width);
        let mut sum = 0.0f32;
        let mut squares = 0.0f32;
        for row in first..min(first + part_length, x.len() / width) {
            let value = x[row * width + column] - x[column];
            sum += value;
            squares += value * value;
        }
        parts[2 * ABSOLUTE_POS] = sum;
        parts[2 * ABSOLUTE_POS + 1] = squares;
    }
}

/// A cube for each column.
#[cube(launch)]
fn write_statistics(x: &Array<f32>, parts: &Array<f32>, means: &mut Array<f32>, variances: &mut Array<f32>) {
    let width = means.len();
    if CUBE_POS < width {
        let mut sum = 0.0f32;
        let mut squares = 0.0f32;
        for index in range_stepped(UNIT_POS as usize * width + CUBE_POS, parts.len() / 2, ROW_THREADS * width) {
            sum += parts[2 * index];
            squares += parts[2 * index + 1];
        }
        let row_count = f32::cast_from(x.len() / width);
        let (mean, mean_square) = (sum_cube(sum) / row_count, sum_cube(squares) / row_count);
        if UNIT_POS == 0 {
            means[CUBE_POS] = x[CUBE_POS] + mean;
            variances[CUBE_POS] = max(mean_square - mean * mean, 0.0);
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct NormArgs {
    x: Array<f32>,
    weight: Array<f32>,
    bias: Array<f32>,
    means: Array<f32>,
    variances: Array<f32>,
    #[cube(comptime)]
    by_rows: bool,
    /// Whether a ReLU directly follows the bias.
    #[cube(comptime)]
    is_rectified: bool,
}

#[cube]
impl NormArgs {
    fn get_scale(&self, lane: usize) -> f32 {
        1.0 / (self.variances[lane] + EPSILON).sqrt()
    }

    /// The normalised value before its weight and bias.
    fn standardise(&self, row: usize, column: usize) -> f32 {
        let lane = if comptime![self.by_rows] { row } else { column };
        (self.x[row * self.weight.len() + column] - self.means[lane]) * self.get_scale(lane)
    }

    fn normalise(&self, row: usize, column: usize) -> f32 {
        self.standardise(row, column) * self.weight[column] + self.bias[column]
    }

    /// The gradient of the normalised value.
    fn read_gradient(&self, gradient: &Array<f32>, row: usize, column: usize) -> f32 {
        let value = gradient[row * self.weight.len() + column];
        if comptime![self.is_rectified] { select(self.normalise(row, column) > 0.0, value, 0.0) } else { value }
    }
}

#[cube(launch)]
fn normalise_columns(norm: &NormArgs, epilogue: &EpilogueArgs<Const<1>>, out: &mut Array<Vector<f32, Const<1>>>) {
    if ABSOLUTE_POS < out.len() {
        let (row, column) = (ABSOLUTE_POS / norm.weight.len(), ABSOLUTE_POS % norm.weight.len());
        out[ABSOLUTE_POS] = epilogue.apply(Vector::new(norm.normalise(row, column)), column, ABSOLUTE_POS);
    }
}

/// Each row of `parts` has the weight's gradient over `part_length` rows and, from `stride` on, the bias's.
#[cube(launch)]
fn sum_affine_gradients(
    norm: &NormArgs,
    gradient: &Array<f32>,
    parts: &mut Array<f32>,
    stride: usize,
    part_length: usize,
) {
    let (part, column) = (ABSOLUTE_POS / stride, ABSOLUTE_POS % stride);
    if 2 * ABSOLUTE_POS < parts.len() && column < norm.weight.len() {
        let mut weight_sum = 0.0f32;
        let mut bias_sum = 0.0f32;
        for row in part * part_length..min((part + 1) * part_length, gradient.len() / norm.weight.len()) {
            let value = norm.read_gradient(gradient, row, column);
            weight_sum += value * norm.standardise(row, column);
            bias_sum += value;
        }
        parts[2 * part * stride + column] = weight_sum;
        parts[(2 * part + 1) * stride + column] = bias_sum;
    }
}

#[cube(launch)]
fn compute_row_gradients(norm: &NormArgs, gradient: &Array<f32>, out: &mut Array<f32>) {
    if CUBE_POS < norm.means.len() {
        let width = norm.weight.len();
        let mut sum = 0.0f32;
        let mut products = 0.0f32;
        for column in range_stepped(UNIT_POS as usize, width, ROW_THREADS) {
            let value = gradient[CUBE_POS * width + column] * norm.weight[column];
            sum += value;
            products += value * norm.standardise(CUBE_POS, column);
        }
        let (sum, products) = (sum_cube(sum), sum_cube(products));
        for column in range_stepped(UNIT_POS as usize, width, ROW_THREADS) {
            let shared = (sum + products * norm.standardise(CUBE_POS, column)) / f32::cast_from(width);
            let index = CUBE_POS * width + column;
            out[index] = (gradient[index] * norm.weight[column] - shared) * norm.get_scale(CUBE_POS);
        }
    }
}

#[cube(launch)]
fn compute_column_gradients(
    norm: &NormArgs,
    gradient: &Array<f32>,
    weight_gradient: &Array<f32>,
    bias_gradient: &Array<f32>,
    out: &mut Array<f32>,
) {
    if ABSOLUTE_POS < out.len() {
        let width = norm.weight.len();
        let (row, column) = (ABSOLUTE_POS / width, ABSOLUTE_POS % width);
        let shared = bias_gradient[column] + weight_gradient[column] * norm.standardise(row, column);
        let centred = norm.read_gradient(gradient, row, column) - shared / f32::cast_from(out.len() / width);
        out[ABSOLUTE_POS] = centred * norm.weight[column] * norm.get_scale(column);
    }
}

/// What a normalisation keeps for its gradients.
pub struct Norm<R: CubeRuntime> {
    /// The input, the weight and the bias.
    inputs: [Buffer<R>; 3],
    /// The mean and the variance of each lane.
    pub statistics: [Buffer<R>; 2],
    by_rows: bool,
    is_rectified: bool,
}

impl<R: CubeRuntime> Norm<R> {
    fn allocate(inputs: [Buffer<R>; 3], by_rows: bool, is_rectified: bool) -> Self {
        let [x, weight, bias] = &inputs;
        assert_eq!([weight.len(), bias.len()], [x.width(); 2], "a weight and a bias for each column");
        let lane_count = if by_rows { x.count_rows() } else { x.width() };
        Self { statistics: [(); 2].map(|()| x.allocate(&[lane_count])), inputs, by_rows, is_rectified }
    }

    /// Normalises each row. Also returns the result and, with an `addend`, its sum with that.
    pub fn normalise_rows(inputs: [Buffer<R>; 3], addend: Option<Buffer<R>>) -> (Self, Buffer<R>, Option<Buffer<R>>) {
        let norm = Self::allocate(inputs, true, false);
        let input = &norm.inputs[0];
        assert!(addend.as_ref().is_none_or(|addend| addend.shape() == input.shape()), "the addend's shape");
        let sum_start = input.align(input.len());
        let out = input.allocate(&[input.len() + usize::from(addend.is_some()) * sum_start]);
        let [x, weight, bias] = norm.inputs.each_ref().map(Buffer::array);
        let [means, variances] = norm.statistics.each_ref().map(Buffer::array);
        let added = addend.as_ref().map(Buffer::array).into();
        launch!(normalise_rows, input.cubes(), x, weight, bias, added, means, variances, out.array(), sum_start);
        let (output, sum) = (out.view(0, input.shape()), addend.map(|_| out.view(sum_start, input.shape())));
        (norm, output, sum)
    }

    /// Normalises each column, and also returns the result after `epilogue`.
    pub fn normalise_columns(inputs: [Buffer<R>; 3], epilogue: EpilogueBuffers<R>) -> (Self, Buffer<R>) {
        let norm = Self::allocate(inputs, false, epilogue.relu == Relu::BeforeResidual);
        let x = &norm.inputs[0];
        let [part_count, part_length] = split_rows(x.count_rows());
        let parts = x.allocate(&[part_count, x.width(), 2]);
        let grid = x.build_grid(parts.count_rows(), ROW_THREADS);
        launch!(sum_moments, grid, x.array(), parts.array(), x.width(), part_length);
        let [means, variances] = norm.statistics.each_ref().map(Buffer::array);
        let grid = x.build_grid(x.width() * ROW_THREADS, ROW_THREADS);
        launch!(write_statistics, grid, x.array(), parts.array(), means, variances);
        let out = x.allocate(x.shape());
        launch!(normalise_columns, out.threads(), norm.to_argument(), epilogue.to_argument(), out.array());
        (norm, out)
    }

    fn to_argument(&self) -> NormArgsLaunch<R> {
        let [x, weight, bias] = self.inputs.each_ref().map(Buffer::array);
        let [means, variances] = self.statistics.each_ref().map(Buffer::array);
        NormArgsLaunch::new(x, weight, bias, means, variances, self.by_rows, self.is_rectified)
    }

    /// The gradients of the input, the weight and the bias.
    pub fn backward(&self, gradient: &Buffer<R>) -> [Buffer<R>; 3] {
        let x = &self.inputs[0];
        let [part_count, part_length] = split_rows(x.count_rows());
        let stride = x.align(x.width());
        let parts = x.allocate(&[part_count, 2 * stride]);
        let grid = x.build_grid(part_count * stride, ROW_THREADS);
        launch!(sum_affine_gradients, grid, self.to_argument(), gradient.array(), parts.array(), stride, part_length);
        let sums = parts.sum_to(&[2 * stride]);
        let [weight, bias] = [0, stride].map(|start| sums.view(start, &[x.width()]));
        let out = x.allocate(x.shape());
        if self.by_rows {
            launch!(compute_row_gradients, out.cubes(), self.to_argument(), gradient.array(), out.array());
        } else {
            let [gradient, weight, bias] = [gradient, &weight, &bias].map(Buffer::array);
            launch!(compute_column_gradients, out.threads(), self.to_argument(), gradient, weight, bias, out.array());
        }
        [out, weight, bias]
    }
}
