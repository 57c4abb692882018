//! Convolution in which each channel has a filter of its own.

use super::buffer::ContiguousTensor;
use super::parallel::{VALUE_COST, map_rows, split, sum_partials};
use super::simd::{Simd, accumulate, dispatch};
use crate::ConvOptions;

/// `sums += a * b`, value by value. The compiler vectorises it for the dispatched instruction set.
#[inline(always)]
fn add_products(sums: &mut [f32], a: &[f32], b: &[f32]) {
    sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
}

/// The geometry of one depthwise convolution.
#[derive(Clone, Copy)]
pub struct Depthwise {
    input: [usize; 4],
    pub output: [usize; 4],
    kernel_size: [usize; 2],
    options: ConvOptions,
}

/// Runs `visit` inside the instruction set, with the offsets of each (input cell, kernel tap, output cell) triple.
#[inline(always)]
fn for_each_tap<S: Simd>(_: S, conv: &Depthwise, mut visit: impl FnMut([usize; 3])) {
    let ([_, height, width, channels], ConvOptions { stride, padding }) = (conv.input, conv.options);
    let valid_taps = |at: usize, kernel_size: usize, side: usize| {
        padding.saturating_sub(at * stride)..kernel_size.min((side + padding).saturating_sub(at * stride))
    };
    for y in 0..conv.output[1] {
        for x in 0..conv.output[2] {
            for row in valid_taps(y, conv.kernel_size[0], height) {
                for column in valid_taps(x, conv.kernel_size[1], width) {
                    let cell = (y * stride + row - padding) * width + x * stride + column - padding;
                    visit(
                        [cell, row * conv.kernel_size[1] + column, y * conv.output[2] + x]
                            .map(|index| index * channels),
                    );
                }
            }
        }
    }
}

impl Depthwise {
    /// For a map of shape `input` and a filter of shape `[rows, columns, 1, channels]`.
    pub fn new(input: [usize; 4], [rows, columns, _, channels]: [usize; 4], options: ConvOptions) -> Self {
        assert_eq!(input[3], channels, "a filter for each channel");
        let side = |side: usize, kernel_size| (side + 2 * options.padding - kernel_size) / options.stride + 1;
        Self {
            input,
            output: [input[0], side(input[1], rows), side(input[2], columns), channels],
            kernel_size: [rows, columns],
            options,
        }
    }

    /// The values in one image of the input and of the output, and the cost of that image.
    fn sizes(&self) -> [usize; 3] {
        let [input, output] = [self.input, self.output].map(|shape| shape[1..].iter().product::<usize>());
        [input, output, output * self.kernel_size[0] * self.kernel_size[1] * VALUE_COST]
    }

    pub fn forward(&self, x: &[f32], weights: &[f32], bias: Option<&[f32]>) -> ContiguousTensor {
        let ([inputs, outputs, cost], channels) = (self.sizes(), self.input[3]);
        let values = map_rows([self.input[0], outputs], cost, |images, out| {
            for (image, out) in images.zip(out.chunks_exact_mut(outputs)) {
                bias.iter().for_each(|bias| out.chunks_exact_mut(channels).for_each(|cell| cell.copy_from_slice(bias)));
                let x = &x[image * inputs..];
                dispatch!(for_each_tap(
                    self,
                    #[inline(always)]
                    |[from, tap, to]| add_products(&mut out[to..][..channels], &x[from..], &weights[tap..])
                ));
            }
        });
        ContiguousTensor::new(values, &self.output)
    }

    pub fn input_gradient(&self, gradient: &[f32], weights: &[f32]) -> Vec<f32> {
        let ([inputs, outputs, cost], channels) = (self.sizes(), self.input[3]);
        map_rows([self.input[0], inputs], cost, |images, out| {
            for (image, out) in images.zip(out.chunks_exact_mut(inputs)) {
                let gradient = &gradient[image * outputs..];
                dispatch!(for_each_tap(
                    self,
                    #[inline(always)]
                    |[from, tap, to]| add_products(&mut out[from..][..channels], &gradient[to..], &weights[tap..])
                ));
            }
        })
    }

    pub fn weight_gradient(&self, gradient: &[f32], x: &[f32]) -> Vec<f32> {
        let ([inputs, outputs, cost], channels) = (self.sizes(), self.input[3]);
        sum_partials(split(self.input[0], cost, |images| {
            let mut sums = vec![0.0; self.kernel_size[0] * self.kernel_size[1] * channels];
            for image in images {
                let (x, gradient) = (&x[image * inputs..], &gradient[image * outputs..]);
                dispatch!(for_each_tap(
                    self,
                    #[inline(always)]
                    |[from, tap, to]| add_products(&mut sums[tap..][..channels], &gradient[to..], &x[from..])
                ));
            }
            sums
        }))
    }

    pub fn bias_gradient(&self, gradient: &[f32]) -> Vec<f32> {
        let mut sums = vec![0.0; self.input[3]];
        gradient.chunks_exact(self.input[3]).for_each(|cell| accumulate(&mut sums, cell));
        sums
    }
}
