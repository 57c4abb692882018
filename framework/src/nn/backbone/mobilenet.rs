//! MobileNetV4-Conv-Small (Qin et al., 2024), under timm's tensor names.
//!
//! Batch normalisation, the depthwise filters and all layers down to stride 8 are never trained.

use burn::prelude::Tensor;
use seqdet_kernels::{Epilogue, Ops};

use crate::Error;
use crate::nn::{ConvNorm, Scope};

/// Channels at strides 8, 16 and 32.
pub const WIDTHS: [usize; 3] = [64, 96, 960];

/// The plain layers down to stride 8, after the stem: block, channels in and out, kernel and step.
const EARLY: [(&str, [usize; 2], usize, usize); 4] =
    [("0.0", [32, 32], 3, 2), ("0.1", [32, 32], 1, 1), ("1.0", [32, 96], 3, 2), ("1.1", [96, 64], 1, 1)];

/// A stage's channels, and its blocks: the depthwise kernels before and after the expansion (0 for none), and the expanded channels.
type Stage = (usize, [[usize; 3]; 6]);
const STAGES: [Stage; 2] = [
    (96, [[5, 5, 192], [0, 3, 192], [0, 3, 192], [0, 3, 192], [0, 3, 192], [3, 0, 384]]),
    (128, [[3, 3, 576], [5, 5, 512], [0, 5, 512], [0, 5, 384], [0, 3, 512], [0, 3, 512]]),
];

fn layer<B: Ops>(
    scope: Scope<B>,
    norm: &str,
    channels: [usize; 2],
    kernel: usize,
    step: usize,
) -> Result<ConvNorm<B>, Error> {
    ConvNorm::from_scopes(scope.push_prefix("conv"), scope.push_prefix(norm).frozen(true), channels, kernel, step)
}

/// A universal inverted bottleneck.
#[derive(Clone, Debug)]
struct Block<B: Ops> {
    start: Option<ConvNorm<B>>,
    expand: ConvNorm<B>,
    middle: Option<ConvNorm<B>>,
    project: ConvNorm<B>,
    keeps_shape: bool,
}

impl<B: Ops> Block<B> {
    fn new(
        scope: Scope<B>,
        [inputs, outputs]: [usize; 2],
        [start, middle, expanded]: [usize; 3],
    ) -> Result<Self, Error> {
        let keeps_shape = inputs == outputs;
        let depthwise = |name, channels, kernel, step| {
            (kernel > 0)
                .then(|| layer(scope.push_prefix(name).frozen(true), "bn", [1, channels], kernel, step))
                .transpose()
        };
        Ok(Self {
            start: depthwise("dw_start", inputs, start, 1)?,
            expand: layer(scope.push_prefix("pw_exp"), "bn", [inputs, expanded], 1, 1)?,
            middle: depthwise("dw_mid", expanded, middle, if keeps_shape { 1 } else { 2 })?,
            project: layer(scope.push_prefix("pw_proj"), "bn", [expanded, outputs], 1, 1)?,
            keeps_shape,
        })
    }

    fn forward(&self, x: Tensor<B, 4>) -> Tensor<B, 4> {
        let y = self.start.iter().fold(x.clone(), |y, layer| layer.forward_fused(y, Epilogue::Identity));
        let y = self
            .middle
            .iter()
            .fold(self.expand.forward_fused(y, Epilogue::Relu), |y, layer| layer.forward_fused(y, Epilogue::Relu));
        self.project.forward_fused(y, if self.keeps_shape { Epilogue::Add(x) } else { Epilogue::Identity })
    }
}

/// The network without its classifier.
#[derive(Clone, Debug)]
pub struct MobileNet<B: Ops> {
    early: Vec<ConvNorm<B>>,
    stages: Vec<Vec<Block<B>>>,
    last: ConvNorm<B>,
}

impl<B: Ops> MobileNet<B> {
    /// Builds it.
    pub fn new(scope: Scope<B>) -> Result<Self, Error> {
        let mut early = vec![ConvNorm::from_scopes(
            scope.push_prefix("conv_stem").frozen(true),
            scope.push_prefix("bn1").frozen(true),
            [3, 32],
            3,
            2,
        )?];
        let blocks = scope.push_prefix("blocks");
        for (name, channels, kernel, step) in EARLY {
            early.push(layer(blocks.push_prefix(name).frozen(true), "bn1", channels, kernel, step)?);
        }
        let (mut stages, mut inputs) = (Vec::new(), WIDTHS[0]);
        for (stage, (outputs, kernels)) in (2..).zip(STAGES) {
            let block = |(index, kernels)| {
                Block::new(
                    blocks.push_prefix(stage).push_prefix(index),
                    [std::mem::replace(&mut inputs, outputs), outputs],
                    kernels,
                )
            };
            stages.push(kernels.into_iter().enumerate().map(block).collect::<Result<_, _>>()?);
        }
        Ok(Self { early, stages, last: layer(blocks.push_prefix("4.0"), "bn1", [inputs, WIDTHS[2]], 1, 1)? })
    }

    /// The maps at strides 8, 16 and 32.
    pub fn forward(&self, pixels: Tensor<B, 4>) -> [Tensor<B, 4>; 3] {
        let stage = |index: usize, x| self.stages[index].iter().fold(x, |x, block| block.forward(x));
        let fine = self.early.iter().fold(pixels, |x, layer| layer.forward_fused(x, Epilogue::Relu));
        let middle = stage(0, fine.clone());
        let coarse = self.last.forward_fused(stage(1, middle.clone()), Epilogue::Relu);
        [fine, middle, coarse]
    }
}
