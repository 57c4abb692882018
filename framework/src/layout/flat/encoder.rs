//! From pixels to the memory: a backbone, and a Transformer over all of its cells.

use std::f32::consts::TAU;
use std::ops::Range;

use burn::prelude::Tensor;
use half::f16;
use image::RgbImage;
use seqdet_kernels::{ImageBatch, Ops};

use super::FlatConfig;
use crate::Error;
use crate::nn::{self, Backbone, Linear, Scope, TransformerConfig};
use crate::weights::{concatenate_rows, upload};

/// The strides of a backbone's maps.
const STRIDES: [usize; 3] = [8, 16, 32];
/// Slivers are padded to this many pixels, which every backbone can take.
const MIN_SIDE: usize = 8;

/// One image's part of a [`Memory`].
#[derive(Clone, Debug)]
pub struct Grid {
    /// Its cells across and down.
    pub sides: [usize; 2],
    /// Their rows in the memory.
    pub span: Range<usize>,
}

impl Grid {
    /// The column and row of each cell.
    pub fn cells(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let [columns, rows] = self.sides;
        (0..rows).flat_map(move |row| (0..columns).map(move |column| [column, row]))
    }

    /// Grids of these sides, one after another.
    fn packed(sides: impl Iterator<Item = [usize; 2]>) -> Vec<Self> {
        let pack = |end: &mut usize, sides: [usize; 2]| {
            let start = std::mem::replace(end, *end + sides[0] * sides[1]);
            Some(Self { sides, span: start..*end })
        };
        sides.scan(0, pack).collect()
    }
}

/// What the decoder looks at, a row for each cell of each image.
pub struct Memory<B: Ops> {
    /// `[cells, width]`.
    pub features: Tensor<B, 2>,
    /// `[cells, width]`.
    pub positions: Tensor<B, 2>,
    pub grids: Vec<Grid>,
}

impl<B: Ops> Memory<B> {
    /// One memory with the images of all `parts`.
    pub fn join(parts: &[Self]) -> Self {
        let joined = |pick: fn(&Self) -> &Tensor<B, 2>| concatenate_rows(parts.iter().map(pick).cloned().collect());
        let grids = Grid::packed(parts.iter().flat_map(|part| &part.grids).map(|grid| grid.sides));
        Self { features: joined(|part| &part.features), positions: joined(|part| &part.positions), grids }
    }
}

pub struct Encoder<B: Ops> {
    backbone: Backbone<B>,
    /// Bring the maps to the Transformer's width, the coarsest first.
    projections: Vec<Linear<B>>,
    transformer: nn::Encoder<B>,
    config: FlatConfig,
    device: B::Device,
}

impl<B: Ops> Encoder<B> {
    pub fn new(scope: &Scope<B>, config: &FlatConfig) -> Result<Self, Error> {
        let backbone = Backbone::new(scope.push_prefix("trunk").frozen(config.frozen_trunk), &config.trunk)?;
        let maps = STRIDES.into_iter().zip(config.trunk.widths()).rev().filter(|(stride, _)| *stride >= config.stride);
        let projection = |(stride, inputs)| {
            Linear::new(scope.push_prefix(format!("project{stride}")), inputs, config.transformer.width)
        };
        let projections = maps.map(projection).collect::<Result<_, _>>()?;
        let sizes = TransformerConfig { layers: config.encoder_layers, ..config.transformer };
        let transformer = nn::Encoder::new(scope.push_prefix("encoder"), &sizes, nn::Activation::Relu)?;
        Ok(Self { backbone, projections, transformer, config: config.clone(), device: scope.device().clone() })
    }

    /// `[images, height, width, 3]`, with zeros to the right of and under the smaller ones.
    fn build_padded_batch(&self, images: &[&RgbImage]) -> Tensor<B, 4> {
        let longest =
            |side: fn(&RgbImage) -> u32| images.iter().map(|image| side(image) as usize).fold(MIN_SIDE, usize::max);
        let (width, height) = (longest(RgbImage::width), longest(RgbImage::height));
        let [mean, std] =
            if self.config.centred { self.config.trunk.get_mean_and_std() } else { [[0.0; 3], [255.0; 3]] };
        let images = images.iter().map(|image| (image.as_raw().as_slice(), image.width() as usize)).collect();
        B::upload_images(&ImageBatch { images, height, width, mean, std }, &self.device)
    }

    /// DETR's sine positions: the row's half first, sine and cosine interleaved.
    fn positions(&self, grid: &Grid) -> Vec<f32> {
        let count = self.config.transformer.width / 4;
        // Where coordinates are read off the positions, waves shorter than the image sharpen them.
        let (fastest, ratio) = if self.config.relative { (4.0, 10.0f32) } else { (1.0, 10000.0) };
        let rates: Vec<f32> = (0..count).map(|index| fastest * ratio.powf(-(index as f32) / count as f32)).collect();
        let [columns, rows] = grid.sides.map(|side| {
            let waves = |cell: usize| {
                let angle = cell as f32 / (side as f32 + 1e-6) * TAU;
                rates.iter().flat_map(|rate| [(angle * rate).sin(), (angle * rate).cos()]).collect()
            };
            (1..=side).map(waves).collect::<Vec<Vec<f32>>>()
        });
        grid.cells().flat_map(|[column, row]| rows[row].iter().chain(&columns[column])).copied().collect()
    }

    /// Encodes images as one padded batch. The cells of the padding are masked by leaving them out.
    pub fn forward(&self, images: &[&RgbImage]) -> Memory<B> {
        let maps = self.backbone.forward(self.build_padded_batch(images)).into_iter().rev();
        let projected = maps.zip(&self.projections).map(|(map, projection)| {
            let [count, height, width, _] = map.dims();
            projection.forward(map.flatten(0, 2)).reshape([count, height, width, self.config.transformer.width])
        });
        let map = projected.reduce(|coarse, fine| B::upsample_add(fine, coarse)).expect("the coarsest map is used");
        let [_, height, width, channels] = map.dims();

        let cells = |pixels: u32, max: usize| (pixels as usize).div_ceil(self.config.stride).min(max);
        let grids =
            Grid::packed(images.iter().map(|image| [cells(image.width(), width), cells(image.height(), height)]));
        let rows_of = |(image_index, grid): (usize, &Grid)| {
            grid.cells().map(move |[column, row]| (image_index * height + row) * width + column)
        };
        let rows: Vec<usize> = grids.iter().enumerate().flat_map(rows_of).collect();
        let spans: Vec<_> = grids.iter().flat_map(|grid| grid.cells().map(|_| grid.span.clone())).collect();

        let positions: Vec<f32> = grids.iter().flat_map(|grid| self.positions(grid)).collect();
        // The authors' code rounds them to 16 bits, in the encoder only.
        let rounded = positions.iter().map(|&value| f16::from_f32(value).to_f32()).collect();
        let [positions, rounded] = [positions, rounded].map(|all| upload(all, [rows.len(), channels], &self.device));
        let features = self.transformer.forward(B::gather_rows(map.flatten(0, 2), &rows), Some(rounded), &spans);
        Memory { features, positions, grids }
    }
}
