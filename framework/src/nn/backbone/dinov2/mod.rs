//! DINOv2 (Oquab et al., 2023): a frozen vision Transformer, and a small trained adapter that makes the three maps.

mod import;

use std::ops::Range;
use std::sync::Arc;

use burn::prelude::Tensor;
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions, PadMode};
pub use import::convert_weights;
use seqdet_kernels::{Epilogue, Ops};

use crate::Error;
use crate::nn::feature_cache::FeatureCache;
use crate::nn::{Activation, ConvNorm, Encoder, Init, Linear, Role, Scope, TransformerConfig, channel_dropout};
use crate::weights::{download, upload};

/// The sizes of `facebook/dinov2-small`.
pub const SMALL: TransformerConfig = TransformerConfig { width: 384, heads: 6, hidden: 1536, layers: 12 };
/// Channels at strides 8, 16 and 32.
pub const WIDTHS: [usize; 3] = [8 * 8 * 3, 128, 128];
/// Pixels along the side of a patch. The published weights have 14, and are resampled on import.
const PATCH_SIDE: usize = 16;
const PATCH_VALUES: usize = PATCH_SIDE * PATCH_SIDE * 3;
/// Patches along the side of the position table. A larger image is cut into windows, so that its time is linear.
const WINDOW_SIDE: usize = 37;

/// The frozen part.
#[derive(Clone, Debug)]
struct VisionTransformer<B: Ops> {
    patch_embedding: Linear<B>,
    /// `[1, width]`, with its position.
    class_token: Tensor<B, 2>,
    /// `[1, width, WINDOW_SIDE, WINDOW_SIDE]`.
    positions: Tensor<B, 4>,
    encoder: Encoder<B>,
}

impl<B: Ops> VisionTransformer<B> {
    fn new(scope: Scope<B>, sizes: &TransformerConfig) -> Result<Self, Error> {
        let init = Init::Uniform(0.1);
        Ok(Self {
            patch_embedding: Linear::new(scope.push_prefix("patches"), PATCH_VALUES, sizes.width)?,
            class_token: scope.tensor("class_token", [1, sizes.width], init, Role::Frozen)?,
            positions: scope.tensor("positions", [1, sizes.width, WINDOW_SIDE, WINDOW_SIDE], init, Role::Frozen)?,
            encoder: Encoder::new(scope.push_prefix("encoder"), sizes, Activation::Gelu)?,
        })
    }

    /// The states `[1 + patches, width]` of the class token and of `patches`, `[rows, columns, PATCH_VALUES]`.
    fn forward(&self, patches: Tensor<B, 3>) -> Tensor<B, 2> {
        let [row_count, column_count, _] = patches.dims();
        let bicubic = InterpolateOptions::new(InterpolateMode::Bicubic).with_align_corners(false);
        let positions = interpolate(self.positions.clone(), [row_count, column_count], bicubic);
        let positions = positions.reshape([self.class_token.dims()[1], row_count * column_count]).transpose();
        let embedded = self.patch_embedding.forward(patches.flatten(0, 1)) + positions;
        let token_count = 1 + row_count * column_count;
        let tokens = Tensor::cat(vec![self.class_token.clone(), embedded], 0);
        self.encoder.forward(tokens, None, &vec![0..token_count; token_count])
    }
}

/// `[images, rows, columns, patch_side² × 3]`. The sides of `pixels` are whole patches.
fn split_patches<B: Ops>(pixels: Tensor<B, 4>, patch_side: usize) -> Tensor<B, 4> {
    let [count, height, width, _] = pixels.dims();
    let [row_count, column_count] = [height, width].map(|side| side / patch_side);
    let lines = pixels.reshape([count * row_count, patch_side, column_count, patch_side * 3]);
    lines.swap_dims(1, 2).reshape([count, row_count, column_count, patch_side * patch_side * 3])
}

/// Cuts `patch_count` patches into the fewest equal windows.
fn list_windows(patch_count: usize) -> impl Iterator<Item = Range<usize>> {
    let count = patch_count.div_ceil(WINDOW_SIDE);
    (0..count).map(move |index| patch_count * index / count..patch_count * (index + 1) / count)
}

/// The backbone.
#[derive(Clone, Debug)]
pub struct Dinov2<B: Ops> {
    transformer: VisionTransformer<B>,
    /// Present in training.
    cache: Option<Arc<FeatureCache>>,
    dropout: f64,
    middle: ConvNorm<B>,
    coarse: [ConvNorm<B>; 2],
}

impl<B: Ops> Dinov2<B> {
    /// Builds it with a Transformer of `sizes`.
    pub fn new(scope: Scope<B>, sizes: &TransformerConfig) -> Result<Self, Error> {
        let [_, middle, coarse] = WIDTHS;
        Ok(Self {
            transformer: VisionTransformer::new(scope.push_prefix("vit").frozen(true), sizes)?,
            cache: scope.get_feature_cache(),
            dropout: scope.dropout(),
            middle: ConvNorm::new(scope.push_prefix("middle"), [2 * sizes.width, middle], 1, 1)?,
            coarse: [
                ConvNorm::new(scope.push_prefix("coarse.0"), [middle, coarse], 3, 2)?,
                ConvNorm::new(scope.push_prefix("coarse.1"), [coarse, coarse], 3, 1)?,
            ],
        })
    }

    /// `[rows, columns, 2 × width]`: the state of each of `patches`, beside that of their class token.
    fn encode_window(&self, patches: Tensor<B, 3>) -> Tensor<B, 3> {
        let [row_count, column_count, _] = patches.dims();
        let patch_count = row_count * column_count;
        let width = self.transformer.class_token.dims()[1];
        let states = match &self.cache {
            None => self.transformer.forward(patches),
            Some(cache) => {
                let compute = || download(self.transformer.forward(patches.clone()));
                let values = cache.get_or_compute(&download(patches.clone()), compute);
                upload(values, [1 + patch_count, width], &patches.device())
            }
        };
        let rows = Vec::from_iter((1..=patch_count).flat_map(|row| [row, 0]));
        B::gather_rows(states, &rows).reshape([row_count, column_count, 2 * width])
    }

    fn encode_image(&self, patches: Tensor<B, 3>) -> Tensor<B, 3> {
        let [row_count, column_count, _] = patches.dims();
        let encode_band = |rows: Range<usize>| {
            let encode = |columns| self.encode_window(patches.clone().slice([rows.clone(), columns]));
            Tensor::cat(list_windows(column_count).map(encode).collect(), 1)
        };
        Tensor::cat(list_windows(row_count).map(encode_band).collect(), 0)
    }

    /// The maps at strides 8, 16 and 32.
    pub fn forward(&self, mut pixels: Tensor<B, 4>) -> [Tensor<B, 4>; 3] {
        let [_, height, width, _] = pixels.dims();
        let [bottom, right] = [height, width].map(|side| side.next_multiple_of(PATCH_SIDE) - side);
        if bottom + right > 0 {
            pixels = pixels.pad([(0, 0), (0, bottom), (0, right), (0, 0)], PadMode::Constant(0.0));
        }
        let images = split_patches(pixels.clone(), PATCH_SIDE).iter_dim(0);
        let features = Tensor::stack(images.map(|patches| self.encode_image(patches.squeeze_dim(0))).collect(), 0);
        let middle = self.middle.forward_fused(channel_dropout(features, [1, 2], self.dropout), Epilogue::Relu);
        let coarse = self.coarse[1].residual(self.coarse[0].forward_fused(middle.clone(), Epilogue::Relu));
        // The map at stride 8 is the pixels themselves. A trained layer would leak where a layout ignores that map:
        // burn keeps the inputs of a parameter that never gets a gradient.
        [split_patches(pixels, 8), middle, coarse]
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use seqdet_kernels::Cpu;

    use super::*;
    use crate::nn::Store;
    use crate::nn::state_dict::StateDict;

    const TINY: TransformerConfig = TransformerConfig { width: 8, heads: 2, hidden: 32, layers: 2 };

    /// The largest difference from the states that `transformers` stored in `path`, beside its weights.
    fn compute_parity_error(path: &Path, sizes: &TransformerConfig) -> f32 {
        let file = StateDict::open(path).unwrap();
        let store = Store::<Cpu>::for_inference(&convert_weights(&file, sizes).unwrap(), &Default::default());
        let transformer = VisionTransformer::new(store.root().push_prefix("vit"), sizes).unwrap();
        let pixels = file.any("pixels").unwrap().clone();
        let pixels = upload::<Cpu, 4>(pixels.values, pixels.shape.try_into().unwrap(), &Default::default());
        let actual = download(transformer.forward(split_patches(pixels, PATCH_SIDE).squeeze_dim(0)));
        let expected = &file.any("states").unwrap().values;
        assert_eq!(actual.len(), expected.len());
        actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
    }

    #[test]
    fn seeded_weights_match_transformers() {
        let error = compute_parity_error("../tests/fixtures/dinov2/tiny.safetensors".as_ref(), &TINY);
        assert!(error < 1e-4, "{error}");
    }

    #[test]
    #[ignore = "needs DINOV2_PARITY, a file from tests/fixtures/dinov2/make_parity.py"]
    fn published_weights_match_transformers() {
        let error = compute_parity_error(std::env::var("DINOV2_PARITY").unwrap().as_ref(), &SMALL);
        println!("maximum absolute error: {error}");
        assert!(error < 2e-3, "{error}");
    }

    #[test]
    fn image_past_one_window_is_encoded_as_its_parts_are() {
        let store = Store::<Cpu>::for_training(&Default::default(), &Default::default(), 0);
        let backbone = Dinov2::new(store.root(), &TINY).unwrap();
        let values = (0..2 * 40 * PATCH_VALUES).map(|index| (index as f32).sin()).collect();
        let patches = upload::<Cpu, 3>(values, [2, 40, PATCH_VALUES], &Default::default());
        let expected = backbone.encode_image(patches.clone().slice([0..2, 20..40]));
        assert_eq!(download(backbone.encode_image(patches).slice([0..2, 20..40])), download(expected));
        let maps = backbone.forward(Tensor::ones([2, 40, 70, 3], &Default::default()));
        assert_eq!(maps.map(|map| map.dims()), [[2, 6, 10, 192], [2, 3, 5, 128], [2, 2, 3, 128]]);
    }
}
