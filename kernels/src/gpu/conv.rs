//! Convolution and both its gradients: implicit GEMMs, or direct sums for a depthwise filter.

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, THREADS, launch, select_vector_size, split_rows};
use super::epilogue::{EpilogueArgs, EpilogueBuffers};
use super::matmul::{Factors, Product};
use super::patches::{PatchShape, Patches, read_or_zero};
use crate::{ConvOptions, Precision};

#[cube(launch)]
fn convolve_depthwise<N: Size>(
    map: &Array<Vector<f32, N>>,
    weight: &Array<Vector<f32, N>>,
    out: &mut Array<Vector<f32, N>>,
    patches: &Patches,
    epilogue: &EpilogueArgs<N>,
) {
    if ABSOLUTE_POS < out.len() {
        let vector_size = out.vector_size();
        let (cell, channel) = patches.channel_divisor.div_mod(ABSOLUTE_POS * vector_size);
        let mut sum = Vector::new(0.0);
        for column in range_stepped(channel, weight.len() * vector_size, patches.channel_count) {
            let (index, is_valid) = patches.locate(cell, column);
            sum += read_or_zero(map, index, is_valid) * weight[column / vector_size];
        }
        out[ABSOLUTE_POS] = epilogue.apply(sum, channel / vector_size, ABSOLUTE_POS);
    }
}

/// Each row of `out`, which has `width` taps and channels, sums over `part_length` cells.
#[cube(launch)]
fn sum_depthwise_gradient(
    x: &Array<f32>,
    gradient: &Array<f32>,
    out: &mut Array<f32>,
    patches: &Patches,
    width: usize,
    part_length: usize,
) {
    if ABSOLUTE_POS < out.len() {
        let (first, column) = (ABSOLUTE_POS / width * part_length, ABSOLUTE_POS % width);
        let mut sum = 0.0f32;
        for cell in first..min(first + part_length, gradient.len() / patches.channel_count) {
            let (index, is_valid) = patches.locate(cell, column);
            if is_valid {
                sum += x[index] * gradient[cell * patches.channel_count + column % patches.channel_count];
            }
        }
        out[ABSOLUTE_POS] = sum;
    }
}

/// The shapes of one convolution.
#[derive(Clone, Copy)]
pub struct Conv {
    input: [usize; 4],
    weight: [usize; 4],
    pub output: [usize; 4],
    options: ConvOptions,
    precision: Precision,
}

impl Conv {
    /// A filter with one input and an output for each channel is depthwise.
    pub fn new(input: [usize; 4], weight: [usize; 4], options: ConvOptions, precision: Precision) -> Self {
        let [height, width, input_count, output_count] = weight;
        let channel_count = if input_count == 1 && output_count == input[3] { output_count } else { input_count };
        let output = options.output(input, [height, width, channel_count, output_count]);
        Self { input, weight, output, options, precision }
    }

    /// A linear layer on `[row_count, input_count]`.
    pub fn linear([row_count, input_count]: [usize; 2], weight: [usize; 4], precision: Precision) -> Self {
        assert_eq!(weight[..3], [1, 1, input_count], "a linear layer's filter is dense");
        Self::new([1, 1, row_count, input_count], weight, ConvOptions { stride: 1, padding: 0 }, precision)
    }

    fn is_depthwise(&self) -> bool {
        self.weight[2] != self.input[3]
    }

    fn build_patches(&self, is_adjoint: bool) -> PatchShape {
        let [map, grid] = if is_adjoint { [self.output, self.input] } else { [self.input, self.output] };
        PatchShape { map, grid, filter_width: self.weight[1], options: self.options, is_adjoint }
    }

    /// The product of the im2col matrix and the filter. The adjoint one maps an output's gradient to the input's.
    pub fn build_product(&self, is_adjoint: bool) -> Product {
        let patches = self.build_patches(is_adjoint);
        let tap_count = self.weight[0] * self.weight[1];
        let is_pointwise = tap_count == 1 && self.options == ConvOptions { stride: 1, padding: 0 };
        Product {
            row_count: patches.grid[..3].iter().product(),
            term_count: tap_count * patches.map[3],
            transposes: [false, is_adjoint],
            patches: (!is_pointwise).then_some(patches),
            precision: self.precision,
        }
    }

    pub fn forward<R: CubeRuntime>(
        &self,
        x: &Buffer<R>,
        weight: &Buffer<R>,
        epilogue: EpilogueBuffers<R>,
    ) -> Buffer<R> {
        self.apply_filter([x, weight], epilogue, false)
    }

    pub fn compute_input_gradient<R: CubeRuntime>(&self, gradient: &Buffer<R>, weight: &Buffer<R>) -> Buffer<R> {
        self.apply_filter([gradient, weight], EpilogueBuffers::IDENTITY, true)
    }

    fn apply_filter<R: CubeRuntime>(
        &self,
        [map, weight]: [&Buffer<R>; 2],
        epilogue: EpilogueBuffers<R>,
        is_adjoint: bool,
    ) -> Buffer<R> {
        let patches = self.build_patches(is_adjoint);
        let column_count = patches.grid[3];
        if !self.is_depthwise() {
            let [out] =
                self.build_product(is_adjoint).multiply([Factors { lhs: map, rhs: weight, column_count, epilogue }]);
            return out.shaped(&patches.grid);
        }
        let out = map.allocate(&patches.grid);
        let vector_size = select_vector_size(column_count);
        launch!(
            convolve_depthwise,
            out.build_grid(out.len() / vector_size, THREADS),
            vector_size,
            map.array(),
            weight.array(),
            out.array(),
            patches.to_argument(),
            epilogue.to_argument(),
        );
        out
    }

    /// The gradients of the weight and, if `has_bias`, of the bias.
    pub fn compute_filter_gradients<R: CubeRuntime>(
        &self,
        gradient: &Buffer<R>,
        x: &Buffer<R>,
        has_bias: bool,
    ) -> (Buffer<R>, Option<Buffer<R>>) {
        let forward = self.build_product(false);
        if self.is_depthwise() {
            let [part_count, part_length] = split_rows(forward.row_count);
            let parts = x.allocate(&[part_count, forward.term_count]);
            let patches = self.build_patches(false).to_argument();
            let [x, gradients, out] = [x, gradient, &parts].map(Buffer::array);
            launch!(sum_depthwise_gradient, parts.threads(), x, gradients, out, patches, parts.width(), part_length);
            return (parts.sum_to(&self.weight), has_bias.then(|| gradient.sum_to(&self.weight[3..])));
        }
        let product = Product {
            row_count: forward.term_count,
            term_count: forward.row_count,
            transposes: [true, false],
            ..forward
        };
        let (weight, bias) = product.multiply_split(Factors::new([x, gradient], self.weight[3]), has_bias);
        (weight.shaped(&self.weight), bias)
    }
}
