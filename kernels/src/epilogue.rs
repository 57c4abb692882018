//! Activations and residual sums that are fused into the operation before them.

use burn::prelude::*;
use burn::tensor::activation::relu;

/// The epilogue of an operation whose result is `y`. A residual `r` has the shape of `y`.
#[derive(Clone, Debug)]
pub enum Epilogue<B: Backend, const D: usize> {
    /// `y`
    Identity,
    /// `relu(y)`
    Relu,
    /// `y + r`
    Add(Tensor<B, D>),
    /// `relu(y) + r`
    ReluAdd(Tensor<B, D>),
    /// `relu(y + r)`
    AddRelu(Tensor<B, D>),
}

/// When a kernel applies the ReLU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Relu {
    #[default]
    Never,
    BeforeResidual,
    AfterResidual,
}

impl<B: Backend, const D: usize> Epilogue<B, D> {
    /// The activation and the residual that follow a result of `shape`.
    pub(crate) fn split(self, shape: [usize; D]) -> (Relu, Option<Tensor<B, D>>) {
        let (relu, residual) = match self {
            Self::Identity => return (Relu::Never, None),
            Self::Relu => return (Relu::BeforeResidual, None),
            Self::Add(residual) => (Relu::Never, residual),
            Self::ReluAdd(residual) => (Relu::BeforeResidual, residual),
            Self::AddRelu(residual) => (Relu::AfterResidual, residual),
        };
        assert_eq!(residual.dims(), shape, "the residual's shape");
        (relu, Some(residual))
    }

    /// Applies the epilogue as separate, unfused operations.
    pub fn apply(self, y: Tensor<B, D>) -> Tensor<B, D> {
        match self {
            Self::Identity => y,
            Self::Relu => relu(y),
            Self::Add(r) => y + r,
            Self::ReluAdd(r) => relu(y) + r,
            Self::AddRelu(r) => relu(y + r),
        }
    }
}
