//! A backbone of plain 3×3 convolutions.

use burn::prelude::Tensor;
use seqdet_kernels::{Epilogue, Ops};

use crate::Error;
use crate::nn::{ConvNorm, Scope};

/// A layer that shrinks the map, and the residual layers after it.
#[derive(Clone, Debug)]
struct Stage<B: Ops> {
    shrink: ConvNorm<B>,
    residuals: Vec<ConvNorm<B>>,
}

impl<B: Ops> Stage<B> {
    fn forward(&self, x: Tensor<B, 4>) -> Tensor<B, 4> {
        self.residuals.iter().fold(self.shrink.forward_fused(x, Epilogue::Relu), |x, layer| layer.residual(x))
    }
}

#[derive(Clone, Debug)]
pub struct CompactNet<B: Ops> {
    stages: Vec<Stage<B>>,
}

impl<B: Ops> CompactNet<B> {
    pub fn new(scope: Scope<B>, widths: &[usize; 4], depths: &[usize; 4]) -> Result<Self, Error> {
        let build_stage = |index: usize| {
            let (scope, width) = (scope.push_prefix(index), widths[index]);
            let (inputs, kernel_size, stride) = if index == 0 { (3, 6, 4) } else { (widths[index - 1], 3, 2) };
            let shrink = ConvNorm::new(scope.push_prefix("shrink"), [inputs, width], kernel_size, stride)?;
            let residuals =
                (0..depths[index]).map(|layer| ConvNorm::new(scope.push_prefix(layer), [width, width], 3, 1));
            Ok(Stage { shrink, residuals: residuals.collect::<Result<_, Error>>()? })
        };
        Ok(Self { stages: (0..4).map(build_stage).collect::<Result<_, Error>>()? })
    }

    /// The feature maps at strides 8, 16 and 32.
    pub fn forward(&self, pixels: Tensor<B, 4>) -> [Tensor<B, 4>; 3] {
        let fine = self.stages[1].forward(self.stages[0].forward(pixels));
        let middle = self.stages[2].forward(fine.clone());
        let coarse = self.stages[3].forward(middle.clone());
        [fine, middle, coarse]
    }
}
