//! Backbones: from pixels to feature maps at strides 8, 16 and 32.

mod compact;
mod dinov2;
mod mobilenet;
mod resnet;

use burn::prelude::Tensor;
use seqdet_kernels::Ops;
use serde::{Deserialize, Serialize};

use self::compact::CompactNet;
use self::dinov2::Dinov2;
use self::mobilenet::MobileNet;
use self::resnet::ResNet;
use super::state_dict::{StateDict, list_parameter_shapes};
use super::{Scope, TransformerConfig};
use crate::Error;
use crate::limits::{Cost, MAX_CHANNELS, MAX_LAYERS, check_range, require};
use crate::weights::Weights;

/// Which backbone, and its sizes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum BackboneConfig {
    /// Plain 3×3 convolutions, the shape that CPUs run best.
    Compact {
        /// Channels at strides 4, 8, 16 and 32.
        widths: [usize; 4],
        /// Residual layers at those strides.
        depths: [usize; 4],
    },
    /// ResNet, with its normalisation, stem and first stage frozen.
    Resnet {
        /// 18, 34 or 50.
        depth: usize,
        /// Its ImageNet weights: a file, or a model on Hugging Face such as `timm/resnet50.a1_in1k`.
        #[serde(default)]
        weights: Option<String>,
    },
    /// MobileNetV4-Conv-Small, with its normalisation and its first layers frozen.
    Mobilenet {
        /// Its ImageNet weights: a file, or `timm/mobilenetv4_conv_small.e2400_r224_in1k`.
        #[serde(default)]
        weights: Option<String>,
    },
    /// A frozen DINOv2 vision Transformer, under a small adapter that is trained.
    Dinov2 {
        /// Its weights: a file, or `facebook/dinov2-small`.
        #[serde(default)]
        weights: Option<String>,
        /// The Transformer's sizes. The defaults are those of the small model.
        #[serde(default = "get_dinov2_small_sizes")]
        transformer: TransformerConfig,
    },
}

fn get_dinov2_small_sizes() -> TransformerConfig {
    dinov2::SMALL
}

impl Default for BackboneConfig {
    fn default() -> Self {
        Self::Compact { widths: [48, 96, 128, 128], depths: [1, 3, 2, 2] }
    }
}

impl BackboneConfig {
    /// Channels at strides 8, 16 and 32.
    pub fn widths(&self) -> [usize; 3] {
        match self {
            Self::Compact { widths: [_, widths @ ..], .. } => *widths,
            Self::Resnet { depth, .. } => [1, 2, 3].map(|stage| resnet::width(*depth, stage)),
            Self::Mobilenet { .. } => mobilenet::WIDTHS,
            Self::Dinov2 { .. } => dinov2::WIDTHS,
        }
    }

    /// The mean and the spread of the red, green and blue levels that it was made for.
    pub(crate) fn get_mean_and_std(&self) -> [[f32; 3]; 2] {
        match self {
            Self::Compact { .. } => [[127.0; 3], [64.0; 3]],
            Self::Resnet { .. } | Self::Mobilenet { .. } | Self::Dinov2 { .. } => {
                [[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]]
            }
        }
    }

    /// Fails with the first size that is outside its limits.
    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Compact { widths, depths } => widths.iter().zip(depths).try_for_each(|(&width, &depth)| {
                check_range("architecture.trunk.widths", width, 1..=MAX_CHANNELS)?;
                check_range("architecture.trunk.depths", depth, 0..=MAX_LAYERS)
            }),
            Self::Resnet { depth, .. } => {
                require(resnet::DEPTHS.contains(depth), "architecture.trunk.depth must be 18, 34 or 50")
            }
            Self::Mobilenet { .. } => Ok(()),
            Self::Dinov2 { transformer, .. } => transformer.check("architecture.trunk.transformer"),
        }
    }

    /// Its approximate size.
    pub(crate) fn estimate_cost(&self) -> Cost {
        match self {
            Self::Compact { widths, depths } => {
                let estimate_stage = |stage: usize| Cost::of_convolutions(widths[stage], 1 + depths[stage], 4 << stage);
                (0..4).map(estimate_stage).fold(Cost::default(), Cost::add)
            }
            Self::Resnet { depth: 18, .. } => Cost { parameters: 11e6, activations_per_pixel: 30.0 },
            Self::Resnet { depth: 34, .. } => Cost { parameters: 21e6, activations_per_pixel: 50.0 },
            Self::Resnet { .. } => Cost { parameters: 23e6, activations_per_pixel: 150.0 },
            Self::Mobilenet { .. } => Cost { parameters: 1e6, activations_per_pixel: 25.0 },
            Self::Dinov2 { transformer, .. } => Cost {
                parameters: transformer.layers as f64 * transformer.count_layer_parameters(1),
                activations_per_pixel: 15.0,
            },
        }
    }

    /// The file, or the model on Hugging Face, that a new backbone takes its weights from.
    pub(crate) fn pretrained(&self) -> Option<&str> {
        match self {
            Self::Compact { .. } => None,
            Self::Resnet { weights, .. } | Self::Mobilenet { weights } | Self::Dinov2 { weights, .. } => {
                weights.as_deref()
            }
        }
    }

    /// Its pretrained tensors in `source`, under our names and in our order of axes.
    pub(super) fn convert_weights(&self, source: &StateDict) -> Result<Weights, Error> {
        if let Self::Dinov2 { transformer, .. } = self {
            return dinov2::convert_weights(source, transformer);
        }
        let shapes = list_parameter_shapes(|scope| Backbone::new(scope, self))?;
        shapes.into_iter().map(|(name, shape)| source.layer(&name, &shape).map(|array| (name, array))).collect()
    }
}

/// A backbone.
#[derive(Clone, Debug)]
pub enum Backbone<B: Ops> {
    /// See [`BackboneConfig::Compact`].
    Compact(CompactNet<B>),
    /// See [`BackboneConfig::Resnet`].
    Resnet(Box<ResNet<B>>),
    /// See [`BackboneConfig::Mobilenet`].
    Mobilenet(Box<MobileNet<B>>),
    /// See [`BackboneConfig::Dinov2`].
    Dinov2(Box<Dinov2<B>>),
}

impl<B: Ops> Backbone<B> {
    /// Builds the backbone of `config`.
    pub fn new(scope: Scope<B>, config: &BackboneConfig) -> Result<Self, Error> {
        match config {
            BackboneConfig::Compact { widths, depths } => Ok(Self::Compact(CompactNet::new(scope, widths, depths)?)),
            BackboneConfig::Resnet { depth, .. } => Ok(Self::Resnet(ResNet::new(scope, *depth)?.into())),
            BackboneConfig::Mobilenet { .. } => Ok(Self::Mobilenet(MobileNet::new(scope)?.into())),
            BackboneConfig::Dinov2 { transformer, .. } => Ok(Self::Dinov2(Dinov2::new(scope, transformer)?.into())),
        }
    }

    /// The maps at strides 8, 16 and 32 of `[batch, height, width, 3]` pixels.
    pub fn forward(&self, pixels: Tensor<B, 4>) -> [Tensor<B, 4>; 3] {
        match self {
            Self::Compact(network) => network.forward(pixels),
            Self::Resnet(network) => network.forward(pixels),
            Self::Mobilenet(network) => network.forward(pixels),
            Self::Dinov2(network) => network.forward(pixels),
        }
    }
}
