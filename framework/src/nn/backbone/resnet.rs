//! ResNet-18, -34 and -50 (He et al., 2016), under the tensor names of torchvision and timm.
//!
//! As in DETR and SPTS, batch normalisation, the stem and the first stage are never trained.

use burn::prelude::Tensor;
use seqdet_kernels::{Epilogue, Ops};

use crate::Error;
use crate::nn::{ConvNorm, Scope};

/// The depths that can be built.
pub const DEPTHS: [usize; 3] = [18, 34, 50];
const STEM: usize = 64;

/// The channels that stage number `stage` ends with, counted from 0.
pub fn width(depth: usize, stage: usize) -> usize {
    (STEM << stage) * if depth == 50 { 4 } else { 1 }
}

#[derive(Clone, Debug)]
struct Block<B: Ops> {
    inner: Vec<ConvNorm<B>>,
    last: ConvNorm<B>,
    shortcut: Option<ConvNorm<B>>,
}

fn layer<B: Ops>(
    scope: &Scope<B>,
    [conv, norm]: [&str; 2],
    channels: [usize; 2],
    kernel: usize,
    step: usize,
) -> Result<ConvNorm<B>, Error> {
    ConvNorm::from_scopes(scope.push_prefix(conv), scope.push_prefix(norm).frozen(true), channels, kernel, step)
}

impl<B: Ops> Block<B> {
    fn new(scope: Scope<B>, bottleneck: bool, [inputs, outputs]: [usize; 2], step: usize) -> Result<Self, Error> {
        let numbered = |number: usize, channels, kernel, step| {
            layer(&scope, [&format!("conv{number}"), &format!("bn{number}")], channels, kernel, step)
        };
        let narrow = outputs / 4;
        let (inner, last) = if bottleneck {
            let inner = vec![numbered(1, [inputs, narrow], 1, 1)?, numbered(2, [narrow, narrow], 3, step)?];
            (inner, numbered(3, [narrow, outputs], 1, 1)?)
        } else {
            (vec![numbered(1, [inputs, outputs], 3, step)?], numbered(2, [outputs, outputs], 3, 1)?)
        };
        let shortcut = || layer(&scope, ["downsample.0", "downsample.1"], [inputs, outputs], 1, step);
        Ok(Self { inner, last, shortcut: (inputs != outputs).then(shortcut).transpose()? })
    }

    fn forward(&self, x: Tensor<B, 4>) -> Tensor<B, 4> {
        let shortcut = self.shortcut.iter().fold(x.clone(), |x, layer| layer.forward_fused(x, Epilogue::Identity));
        let x = self.inner.iter().fold(x, |x, layer| layer.forward_fused(x, Epilogue::Relu));
        self.last.forward_fused(x, Epilogue::AddRelu(shortcut))
    }
}

/// A ResNet without its classifier.
#[derive(Clone, Debug)]
pub struct ResNet<B: Ops> {
    stem: ConvNorm<B>,
    stages: Vec<Vec<Block<B>>>,
}

impl<B: Ops> ResNet<B> {
    /// Builds the network of one of the [`DEPTHS`].
    pub fn new(scope: Scope<B>, depth: usize) -> Result<Self, Error> {
        let stem = ConvNorm::from_scopes(
            scope.push_prefix("conv1").frozen(true),
            scope.push_prefix("bn1").frozen(true),
            [3, STEM],
            7,
            2,
        )?;
        let (mut stages, mut inputs) = (Vec::new(), STEM);
        for (stage, blocks) in if depth == 18 { [2, 2, 2, 2] } else { [3, 4, 6, 3] }.into_iter().enumerate() {
            let (scope, outputs) =
                (scope.push_prefix(format!("layer{}", stage + 1)).frozen(stage == 0), width(depth, stage));
            let block = |index: usize| {
                let channels = [std::mem::replace(&mut inputs, outputs), outputs];
                Block::new(scope.push_prefix(index), depth == 50, channels, if stage > 0 && index == 0 { 2 } else { 1 })
            };
            stages.push((0..blocks).map(block).collect::<Result<_, _>>()?);
        }
        Ok(Self { stem, stages })
    }

    /// The maps at strides 8, 16 and 32.
    pub fn forward(&self, pixels: Tensor<B, 4>) -> [Tensor<B, 4>; 3] {
        let stage = |index: usize, x| self.stages[index].iter().fold(x, |x, block| block.forward(x));
        let fine = stage(1, stage(0, B::max_pool(self.stem.forward_fused(pixels, Epilogue::Relu))));
        let middle = stage(2, fine.clone());
        let coarse = stage(3, middle.clone());
        [fine, middle, coarse]
    }
}

#[cfg(test)]
mod tests {
    use burn::backend::Autodiff;
    use seqdet_kernels::Cpu;

    use super::*;
    use crate::Weights;
    use crate::nn::{Role, Store};

    #[test]
    fn each_depth_has_torchvision_s_filters_and_learns_those_after_the_first_stage() {
        for (depth, filters, learned) in [(18, 20, 15), (34, 36, 29), (50, 53, 42)] {
            let store = Store::<Autodiff<Cpu>>::for_training(&Weights::new(), &Default::default(), 0);
            let maps =
                ResNet::new(store.root(), depth).unwrap().forward(Tensor::ones([1, 33, 64, 3], &Default::default()));
            assert_eq!(maps[2].dims(), [1, 2, 2, width(depth, 3)]);
            assert_eq!(store.shapes().iter().filter(|(_, shape)| shape.len() == 4).count(), filters);
            assert_eq!(store.parameters().values().filter(|parameter| parameter.role != Role::Frozen).count(), learned);
        }
    }
}
