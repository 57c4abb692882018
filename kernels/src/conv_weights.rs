//! The weights of a convolution or a linear layer.

use std::sync::Arc;

use burn::prelude::*;

use crate::cpu::Prepared;

/// The type to which a GPU rounds the factors of a product. Sums are `f32`, and so are all tensors in memory.
///
/// A device that lacks the type uses `f32`, as the CPU always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// No rounding, and no tensor cores.
    #[default]
    F32,
    /// TensorFloat-32: the range of `f32`, with 11 significant bits.
    Tf32,
    /// 11 significant bits, in a range that suits activations but not gradients.
    F16,
    /// The range of `f32`, with 8 significant bits.
    Bf16,
}

/// A weight and its optional bias.
///
/// The CPU kernels rearrange the weight on first use, and clones share the result. Keep a filter
/// for as long as its weight is unchanged.
#[derive(Clone, Debug)]
pub struct Filter<B: Backend> {
    pub(crate) weight: Tensor<B, 4>,
    pub(crate) bias: Option<Tensor<B, 1>>,
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only the GPU kernels read it"))]
    pub(crate) precision: Precision,
    pub(crate) prepared: Arc<Prepared>,
}

impl<B: Backend> Filter<B> {
    /// A convolution's filter: `weight` is `[height, width, inputs, outputs]`.
    ///
    /// # Panics
    /// If the bias does not have one value for each output.
    pub fn new(weight: Tensor<B, 4>, bias: Option<Tensor<B, 1>>) -> Self {
        if let Some(bias) = &bias {
            assert_eq!(bias.dims(), [weight.dims()[3]], "one bias for each output");
        }
        Self { weight, bias, precision: Precision::F32, prepared: Arc::default() }
    }

    /// A linear layer's filter: `weight` is `[inputs, outputs]`.
    ///
    /// # Panics
    /// If the bias does not have one value for each output.
    pub fn dense(weight: Tensor<B, 2>, bias: Option<Tensor<B, 1>>) -> Self {
        Self::new(weight.unsqueeze(), bias)
    }

    /// The same filter, which a CPU with AVX2 multiplies in 16-bit integers. Results change by about 0.1%.
    pub fn quantized(self) -> Self {
        Self { prepared: Prepared::with_integers().into(), ..self }
    }

    /// The same filter, whose products and their gradients have `precision`.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }
}

/// The stride and padding of a convolution, equal along both axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConvOptions {
    /// Input cells between neighbouring outputs.
    pub stride: usize,
    /// Cells of zeros on each side of the input.
    pub padding: usize,
}

impl ConvOptions {
    /// The shape of the map that a filter of shape `weight` makes from one of shape `input`.
    pub(crate) fn output(self, [images, height, width, channels]: [usize; 4], weight: [usize; 4]) -> [usize; 4] {
        let [rows, columns, inputs, outputs] = weight;
        assert_eq!(channels, inputs, "the channels of the input and the filter");
        assert!(self.stride * rows * columns > 0, "the stride and the kernel size must be positive");
        let side = |side: usize, kernel_size| {
            (side + 2 * self.padding).checked_sub(kernel_size).map_or(0, |slack| slack / self.stride + 1)
        };
        [images, side(height, rows), side(width, columns), outputs]
    }
}
