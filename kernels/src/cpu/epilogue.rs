//! The bias, activation and residual that a kernel applies to a value before storing it.

use super::buffer::ContiguousTensor;
use super::parallel::{VALUE_COST, map_rows, rows_of};
use super::simd::{Lanes, Simd, Vector, dispatch};
pub use crate::epilogue::Relu;

#[derive(Clone, Copy, Default)]
pub struct EpilogueArgs<'a> {
    /// One value for each column.
    pub bias: Option<&'a [f32]>,
    /// Laid out like the output.
    pub residual: Option<&'a [f32]>,
    pub relu: Relu,
}

impl EpilogueArgs<'_> {
    #[inline(always)]
    pub fn is_identity(&self) -> bool {
        self.bias.is_none() && self.residual.is_none() && self.relu == Relu::Never
    }

    /// Applies the epilogue to the values that start in `column`, at offset `at` of the output.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, mut y: Vector<S>, column: usize, at: usize) -> Vector<S> {
        if let Some(bias) = self.bias {
            y = y + simd.load(&bias[column..]);
        }
        if self.relu == Relu::BeforeResidual {
            y = y.relu();
        }
        if let Some(residual) = self.residual {
            y = y + simd.load(&residual[at..]);
        }
        if self.relu == Relu::AfterResidual {
            y = y.relu();
        }
        y
    }
}

/// The gradient before a ReLU, from the gradient after it and its output.
pub fn relu_gradient(gradient: &ContiguousTensor, output: &[f32]) -> ContiguousTensor {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, gradient: &[f32], output: &[f32], out: &mut [f32]) {
        for at in simd.steps(out.len()) {
            let gated = simd.load(&gradient[at..]).gated(simd.load(&output[at..]));
            gated.store(&mut out[at..]);
        }
    }
    gradient.with(map_rows([output.len(), 1], VALUE_COST, |block, out| {
        let (gradient, output) = (rows_of(gradient, 1, &block), rows_of(output, 1, &block));
        dispatch!(kernel(gradient, output, out));
    }))
}
