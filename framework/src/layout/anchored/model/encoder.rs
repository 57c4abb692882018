//! From pixels to the memory and its heatmaps, at a stride of one cell.

use burn::prelude::Tensor;
use seqdet_kernels::{Epilogue, ImageBatch, Ops};

use super::local_attention::{Grid, Memory};
use crate::AnchoredConfig;
use crate::Error;
use crate::nn::{Backbone, ConvNorm, Init, LayerNorm, Linear, Role, Scope, channel_dropout};
use crate::schema::Schema;
use crate::weights::concatenate_rows;

const HEATMAP_CHANNELS: usize = 32;

/// What the encoder makes of images, a row for each cell.
pub struct EncoderOutput<B: Ops> {
    /// `[cells, channels]`.
    pub features: Tensor<B, 2>,
    /// `[cells, 2]` Logits: that an instance starts here, and that there is text here that wants a finer level.
    pub heatmap_logits: Tensor<B, 2>,
}

pub struct Encoder<B: Ops> {
    backbone: Backbone<B>,
    /// The mean and the spread of each colour channel, as the backbone expects them.
    levels: [[f32; 3]; 2],
    /// Whether the memory is at stride 16 rather than 8.
    coarse_only: bool,
    /// The fraction of the backbone's last channels that is dropped.
    dropout: f64,
    /// Bring the maps at strides 32, 16 and 8 to the next one's channels, where those differ.
    adapters: [Option<ConvNorm<B>>; 3],
    merge: ConvNorm<B>,
    refinements: Vec<ConvNorm<B>>,
    heatmap: (ConvNorm<B>, Linear<B>),
    norm: LayerNorm<B>,
    outside: Tensor<B, 2>,
    /// Names the character in a cell. It only speeds up learning.
    pub cell_classifier: Linear<B>,
}

impl<B: Ops> Encoder<B> {
    pub fn new(scope: &Scope<B>, config: &AnchoredConfig, schema: &Schema) -> Result<Self, Error> {
        let ([fine, middle, coarse], memory) = (config.trunk.widths(), config.memory);
        let coarse_only = config.get_cell_side(schema.symbols.content()) == 16;
        let fine = if coarse_only { memory } else { fine };
        let adapter =
            |name, from, to| (from != to).then(|| ConvNorm::new(scope.push_prefix(name), [from, to], 1, 1)).transpose();
        let refinement = |index| ConvNorm::new(scope.push_prefix("refine").push_prefix(index), [memory, memory], 3, 1);
        Ok(Self {
            backbone: Backbone::new(scope.push_prefix("trunk").with_dropout(config.dropout), &config.trunk)?,
            levels: config.trunk.get_mean_and_std(),
            coarse_only,
            dropout: scope.push_prefix("trunk").with_dropout(config.dropout).dropout(),
            adapters: [
                adapter("adapt32", coarse, middle)?,
                adapter("adapt16", middle, memory)?,
                adapter("adapt8", fine, memory)?,
            ],
            merge: ConvNorm::new(scope.push_prefix("merge"), [middle, middle], 3, 1)?,
            refinements: (0..config.refinements).map(refinement).collect::<Result<_, _>>()?,
            heatmap: (
                ConvNorm::new(scope.push_prefix("heat"), [memory, HEATMAP_CHANNELS], 3, 1)?,
                Linear::new_head(scope.push_prefix("heat.odds"), HEATMAP_CHANNELS, 2, -4.0)?,
            ),
            norm: LayerNorm::new(scope.push_prefix("memory"), memory)?,
            outside: scope.tensor("outside", [1, memory], Init::Constant(0.0), Role::NoDecay)?,
            cell_classifier: Linear::new_head(scope.push_prefix("namer"), memory, schema.symbols.names().len(), 0.0)?,
        })
    }

    /// Encodes `count` images from their RGB bytes. Their sides are whole cells.
    pub fn forward<'a>(
        &self,
        images: impl Iterator<Item = &'a [u8]>,
        [count, height, width]: [usize; 3],
    ) -> EncoderOutput<B> {
        let [mean, std] = self.levels;
        let batch =
            ImageBatch { images: images.take(count).map(|bytes| (bytes, width)).collect(), height, width, mean, std };
        let [fine, middle, coarse] = self.backbone.forward(B::upload_images(&batch, &self.outside.device()));
        let coarse = channel_dropout(coarse, [1, 2], self.dropout);
        let adapt =
            |index: usize, x| self.adapters[index].iter().fold(x, |x, layer| layer.forward_fused(x, Epilogue::Relu));
        let middle = self.merge.forward_fused(B::upsample_add(middle, adapt(0, coarse)), Epilogue::Relu);
        let map = if self.coarse_only { adapt(1, middle) } else { B::upsample_add(adapt(2, fine), adapt(1, middle)) };
        let map = self.refinements.iter().fold(map, |x, layer| layer.residual(x));
        let heatmap = self.heatmap.1.forward(self.heatmap.0.forward_fused(map.clone(), Epilogue::Relu).flatten(0, 2));
        EncoderOutput { features: self.norm.forward(map.flatten(0, 2)), heatmap_logits: heatmap }
    }

    /// A memory of `features`, whose rows `grids` count from 1.
    pub fn build_memory(&self, mut features: Vec<Tensor<B, 2>>, grids: Vec<Grid>) -> Memory<B> {
        features.insert(0, self.outside.clone());
        Memory { features: concatenate_rows(features), grids }
    }
}
