//! The bias, activation and residual that a kernel applies to a value before storing it.

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::Buffer;
use crate::epilogue::Relu;

/// An epilogue's buffers, on the host.
pub struct EpilogueBuffers<R: CubeRuntime> {
    /// One value for each column.
    pub bias: Option<Buffer<R>>,
    /// Laid out like the output.
    pub residual: Option<Buffer<R>>,
    pub relu: Relu,
}

impl<R: CubeRuntime> EpilogueBuffers<R> {
    pub const IDENTITY: Self = Self { bias: None, residual: None, relu: Relu::Never };

    /// As the argument of a kernel that stores vectors of size `N`.
    pub fn to_argument<N: Size>(&self) -> EpilogueArgsLaunch<N, R> {
        let [bias, residual] = [&self.bias, &self.residual].map(|buffer| buffer.as_ref().map(Buffer::array));
        EpilogueArgsLaunch::new(bias.into(), residual.into(), self.bias.is_some(), self.relu)
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct EpilogueArgs<N: Size> {
    bias: ComptimeOption<Array<Vector<f32, N>>>,
    residual: ComptimeOption<Array<Vector<f32, N>>>,
    /// Gives a lone bias and a lone residual different hashes. See [`configure_gpu_runtime`](super::configure_gpu_runtime).
    #[cube(comptime)]
    _has_bias: bool,
    #[cube(comptime)]
    relu: Relu,
}

#[cube]
impl<N: Size> EpilogueArgs<N> {
    /// Applies the epilogue to `value`, at `column` of its row and `index` of the output. Both count vectors.
    pub fn apply(&self, value: Vector<f32, N>, column: usize, index: usize) -> Vector<f32, N> {
        let mut y = value;
        #[comptime]
        if let ComptimeOption::Some(bias) = &self.bias {
            y += bias[column];
        }
        if comptime![self.relu == Relu::BeforeResidual] {
            y = rectify(y);
        }
        #[comptime]
        if let ComptimeOption::Some(residual) = &self.residual {
            y += residual[index];
        }
        if comptime![self.relu == Relu::AfterResidual] {
            y = rectify(y);
        }
        y
    }
}

/// The ReLU. Unlike `max`, it keeps a NaN, so that divergence is detected.
#[cube]
fn rectify<N: Size>(y: Vector<f32, N>) -> Vector<f32, N> {
    let zero = Vector::new(0.0);
    select_many(y.less_than(zero), zero, y)
}
