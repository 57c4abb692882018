//! What kernels need from a backend, so that one definition serves inference and training.

use std::fmt;

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::prelude::*;
use burn::tensor::TensorPrimitive;
use burn::tensor::ops::FloatTensor;

/// From an output's gradient, and which of the `N` inputs need one, to those inputs' gradients.
pub trait Pullback<V, const N: usize>: FnOnce(V, [bool; N]) -> [Option<V>; N] + Send + 'static {}

impl<F, V, const N: usize> Pullback<V, N> for F where F: FnOnce(V, [bool; N]) -> [Option<V>; N] + Send + 'static {}

/// A backend without gradients, for which there are kernels.
pub trait InferenceBackend: Backend {
    /// A tensor as those kernels read and write it.
    type Values: From<FloatTensor<Self>> + Into<FloatTensor<Self>> + 'static;
}

/// An [`InferenceBackend`], with or without gradients.
pub trait KernelBackend: Backend {
    type Values;

    /// Whether it computes gradients.
    const IS_AUTODIFF: bool;

    fn values<const D: usize>(tensor: &Tensor<Self, D>) -> Self::Values;

    /// Whether a gradient flows back through `tensor`.
    #[cfg(feature = "gpu")]
    fn is_tracked<const D: usize>(tensor: &Tensor<Self, D>) -> bool;

    /// A tensor that carries no gradient.
    fn constant<const D: usize>(values: Self::Values) -> Tensor<Self, D>;

    /// The result of an operation on `inputs`, of which all but the first may be absent.
    fn result<const D: usize, const N: usize>(
        values: Self::Values,
        inputs: [Option<FloatTensor<Self>>; N],
        pullback: impl Pullback<Self::Values, N>,
    ) -> Tensor<Self, D>;
}

/// An input to [`KernelBackend::result`].
pub fn input<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Option<FloatTensor<B>> {
    Some(tensor.into_primitive().tensor())
}

impl<B: InferenceBackend> KernelBackend for B {
    type Values = B::Values;

    const IS_AUTODIFF: bool = false;

    fn values<const D: usize>(tensor: &Tensor<Self, D>) -> B::Values {
        tensor.clone().into_primitive().tensor().into()
    }

    #[cfg(feature = "gpu")]
    fn is_tracked<const D: usize>(_: &Tensor<Self, D>) -> bool {
        false
    }

    fn constant<const D: usize>(values: B::Values) -> Tensor<Self, D> {
        Tensor::from_primitive(TensorPrimitive::Float(values.into()))
    }

    fn result<const D: usize, const N: usize>(
        values: B::Values,
        _: [Option<FloatTensor<Self>>; N],
        _: impl Pullback<B::Values, N>,
    ) -> Tensor<Self, D> {
        Self::constant(values)
    }
}

impl<B: InferenceBackend> KernelBackend for Autodiff<B> {
    type Values = B::Values;

    const IS_AUTODIFF: bool = true;

    fn values<const D: usize>(tensor: &Tensor<Self, D>) -> B::Values {
        B::values(&tensor.clone().inner())
    }

    #[cfg(feature = "gpu")]
    fn is_tracked<const D: usize>(tensor: &Tensor<Self, D>) -> bool {
        tensor.clone().into_primitive().tensor().is_tracked()
    }

    fn constant<const D: usize>(values: B::Values) -> Tensor<Self, D> {
        Tensor::from_inner(B::constant(values))
    }

    fn result<const D: usize, const N: usize>(
        values: B::Values,
        inputs: [Option<FloatTensor<Self>>; N],
        pullback: impl Pullback<B::Values, N>,
    ) -> Tensor<Self, D> {
        let first = inputs[0].as_ref().expect("the first input is present");
        let inputs = inputs.each_ref().map(Option::as_ref);
        let step = Step::<B, N> {
            pullback: Box::new(pullback),
            needs_grad: inputs.map(|input| input.is_some_and(|input| input.is_tracked())),
        };
        // burn needs a node in every position, so the first input stands in for absent ones.
        let nodes = inputs.map(|input| input.unwrap_or(first).node.clone());
        let step = step.prepare::<NoCheckpointing>(nodes).compute_bound();
        Tensor::from_primitive(TensorPrimitive::Float(step.stateless(values.into())))
    }
}

/// A pullback on burn's tape.
struct Step<B: InferenceBackend, const N: usize> {
    pullback: Box<dyn Pullback<B::Values, N>>,
    needs_grad: [bool; N],
}

impl<B: InferenceBackend, const N: usize> fmt::Debug for Step<B, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Step").field(&self.needs_grad).finish()
    }
}

impl<B: InferenceBackend, const N: usize> Backward<B, N> for Step<B, N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, all: &mut Gradients, _: &mut Checkpointer) {
        let gradients = (self.pullback)(all.consume::<B>(&ops.node).into(), self.needs_grad);
        for ((parent, gradient), needs_grad) in ops.parents.into_iter().zip(gradients).zip(self.needs_grad) {
            if let (Some(parent), Some(gradient), true) = (parent, gradient, needs_grad) {
                all.register::<B>(parent.id, gradient.into());
            }
        }
    }
}
