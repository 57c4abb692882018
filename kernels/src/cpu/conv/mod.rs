//! Convolution, of which a linear layer is the 1×1 case.

mod direct;
mod transform;
mod winograd;

use std::sync::OnceLock;

use super::buffer::ContiguousTensor;
use super::epilogue::EpilogueArgs;
use super::packing::Packed;
use super::parallel::{VALUE_COST, rows_of, split, sum_partials};
use super::simd::accumulate;
use crate::ConvOptions;

/// A weight in each of the forms that has been needed so far.
#[derive(Debug, Default)]
pub struct Prepared {
    pub dense: OnceLock<ContiguousTensor>,
    /// Whether forward passes may multiply in 16-bit integers.
    allows_integers: bool,
    direct: OnceLock<Packed>,
    winograd: OnceLock<winograd::Weight>,
}

impl Prepared {
    pub fn with_integers() -> Self {
        Self { allows_integers: true, ..Self::default() }
    }
}

/// The shape of a channels-last map.
#[derive(Clone, Copy)]
pub struct Map {
    images: usize,
    height: usize,
    width: usize,
    channels: usize,
}

impl Map {
    fn cells(self) -> usize {
        self.images * self.height * self.width
    }

    fn len(self) -> usize {
        self.cells() * self.channels
    }
}

/// The sizes of one convolution.
#[derive(Clone, Copy)]
pub struct Conv {
    input: Map,
    output: Map,
    /// The filter's height and width.
    kernel_size: [usize; 2],
    options: ConvOptions,
}

impl Conv {
    pub fn new(input: [usize; 4], weight: [usize; 4], options: ConvOptions) -> Self {
        let map = |[images, height, width, channels]: [usize; 4]| Map { images, height, width, channels };
        Self {
            input: map(input),
            output: map(options.output(input, weight)),
            kernel_size: [weight[0], weight[1]],
            options,
        }
    }

    pub fn output_shape(&self) -> [usize; 4] {
        let map = self.output;
        [map.images, map.height, map.width, map.channels]
    }

    pub fn forward(&self, x: &[f32], weight: &[f32], cache: &Prepared, epilogue: EpilogueArgs) -> Vec<f32> {
        if winograd::is_applicable(self) {
            let weight = (cache.winograd).get_or_init(|| winograd::prepare(self, weight, cache.allows_integers));
            winograd::forward(self, x, weight, epilogue)
        } else {
            let weight = cache.direct.get_or_init(|| direct::prepare(self, weight, cache.allows_integers));
            direct::forward(self, x, weight, epilogue)
        }
    }

    pub fn input_gradient(&self, gradient: &[f32], weight: &[f32]) -> Vec<f32> {
        if winograd::is_applicable(self) {
            winograd::input_gradient(self, gradient, weight)
        } else {
            direct::input_gradient(self, gradient, weight)
        }
    }

    pub fn weight_gradient(&self, gradient: &[f32], x: &[f32]) -> Vec<f32> {
        if winograd::is_applicable(self) {
            winograd::weight_gradient(self, gradient, x)
        } else {
            direct::weight_gradient(self, gradient, x)
        }
    }

    pub fn bias_gradient(&self, gradient: &[f32]) -> Vec<f32> {
        let width = self.output.channels;
        sum_partials(split(self.output.cells(), width * VALUE_COST, |cells| {
            let mut sums = vec![0.0; width];
            for row in rows_of(gradient, width, &cells).chunks_exact(width.max(1)) {
                accumulate(&mut sums, row);
            }
            sums
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_products_are_close_to_float_products_at_any_magnitude() {
        let cases = [
            ([2, 9, 11, 48], 3, 1, 40),
            ([1, 13, 9, 16], 3, 2, 35),
            ([1, 1, 1, 128], 1, 1, 452),
            ([1, 1, 50, 32], 1, 1, 64),
        ];
        for (input, kernel_size, stride, outputs) in cases {
            let shape = [kernel_size, kernel_size, input[3], outputs];
            let conv = Conv::new(input, shape, ConvOptions { stride, padding: kernel_size / 2 });
            let build_values = |shape: [usize; 4], magnitude: f32| {
                Vec::from_iter(
                    (0..shape.iter().product()).map(|index: usize| ((index * index) as f32).sin() * magnitude),
                )
            };
            let weight = build_values(shape, 1.0);
            for magnitude in [0.0, 1e-6, 1.0, 1e9] {
                let x = build_values(input, magnitude);
                let [expected, actual] = [Prepared::default(), Prepared::with_integers()]
                    .map(|cache| conv.forward(&x, &weight, &cache, EpilogueArgs::default()));
                let tolerance = 5e-3 * expected.iter().copied().fold(0.0, f32::max);
                let is_close = expected.iter().zip(&actual).all(|(a, b)| (a - b).abs() <= tolerance);
                assert!(is_close, "{input:?} at {magnitude}");
            }
        }
    }
}
