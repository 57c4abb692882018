//! 3×3 convolution by Winograd's F(4×4, 3×3), with a quarter of the multiplications.
//!
//! Each 6×6 tile of the input and each 3×3 filter is transformed into 36 values. In each of those
//! 36 planes the convolution is one matrix product over channels, and a last transform turns the
//! products into a 4×4 tile of the output. See Lavin and Gray, "Fast Algorithms for Convolutional
//! Neural Networks".

use super::Conv;
use super::transform::{self, PLANES, Planes, Tiling};
use crate::ConvOptions;
use crate::cpu::buffer::OutputBuffer;
use crate::cpu::epilogue::EpilogueArgs;
use crate::cpu::gemm::{TILE_ROWS, Target, multiply, try_quantize};
use crate::cpu::packing::{Offsets, Packed, Panels, View};
use crate::cpu::parallel::{blocks, split, sum_partials};
use crate::cpu::simd::lanes;

/// With fewer cells, reading the fourfold larger weight takes longer than the products save.
const MIN_CELLS: usize = 64;
/// Tiles whose contributions to the weight's gradient are summed in registers.
const GRADIENT_TILES: usize = 64;

/// Tiles that are transformed and multiplied at a time. Few stay in the cache, but each block
/// reads the whole weight, which for many channels comes from main memory.
fn block_tiles(channels: usize) -> usize {
    (channels / 32).clamp(4, 16) * TILE_ROWS
}

pub fn is_applicable(conv: &Conv) -> bool {
    let whole_vectors = |channels: usize| channels > 0 && channels.is_multiple_of(lanes());
    matches!(conv.options, ConvOptions { stride: 1, padding: 1 })
        && conv.kernel_size == [3, 3]
        && conv.output.cells() >= MIN_CELLS
        && whole_vectors(conv.input.channels)
        && whole_vectors(conv.output.channels)
}

/// The transformed filters.
#[derive(Debug)]
pub enum Weight {
    Float(Planes),
    Integer(Vec<Packed>),
}

impl Weight {
    fn panels(&self, plane: usize) -> Panels<&[f32]> {
        match self {
            Self::Float(planes) => planes.panels(plane),
            Self::Integer(planes) => planes[plane].panels(),
        }
    }
}

pub fn prepare(conv: &Conv, weight: &[f32], allows_integers: bool) -> Weight {
    let (inputs, outputs) = (conv.input.channels, conv.output.channels);
    let mut planes = Planes::panelled(inputs, outputs);
    planes.fill::<transform::Weight, 3>(weight, Tiling::filters(inputs, outputs), 0..inputs);
    let quantize_planes = || (0..PLANES).map(|plane| try_quantize(planes.panels(plane), inputs)).collect();
    allows_integers.then(quantize_planes).flatten().map_or(Weight::Float(planes), Weight::Integer)
}

pub fn forward(conv: &Conv, x: &[f32], weight: &Weight, epilogue: EpilogueArgs) -> Vec<f32> {
    let (inputs, outputs) = (conv.input.channels, conv.output.channels);
    let (from, to) = (Tiling::map(conv.input, 1), Tiling::map(conv.output, 0));
    let write_tiles = |mut output_buffer: OutputBuffer, tiles: std::ops::Range<usize>| {
        let size = tiles.len().min(block_tiles(inputs));
        let (mut left, mut sums) = (Planes::new(size, inputs), Planes::new(size, outputs));
        let (rows, columns) = (Offsets::every(size, inputs), Offsets::every(inputs, 1));
        let targets = Offsets::every(size, outputs);
        for block in blocks(tiles, size) {
            let (rows, targets) = (&rows[..block.len()], &targets[..block.len()]);
            left.fill::<transform::Input, 6>(x, from, block.clone());
            for plane in 0..PLANES {
                let left = View::new(left.plane(plane), rows, &columns);
                let target = Target::overwrite(OutputBuffer::new(sums.plane_mut(plane)), targets);
                multiply(left, weight.panels(plane), target);
            }
            sums.drain::<transform::Output, 4>(&mut output_buffer, to, block, epilogue);
        }
    };
    // SAFETY: the output's tiles cover it without overlap, and each thread has its own.
    unsafe {
        OutputBuffer::collect(conv.output.len(), |output_buffer| {
            let cost = PLANES * inputs * outputs;
            split(to.tiles(), cost, |tiles| write_tiles(output_buffer.alias(), tiles));
        })
    }
}

/// The convolution of the gradient with the weight rotated by 180 degrees and its channels swapped.
pub fn input_gradient(conv: &Conv, gradient: &[f32], weight: &[f32]) -> Vec<f32> {
    let (inputs, outputs) = (conv.input.channels, conv.output.channels);
    let mut flipped = Vec::with_capacity(weight.len());
    for tap in weight.rchunks_exact(inputs * outputs) {
        for output in 0..outputs {
            flipped.extend(tap.chunks_exact(outputs).map(|row| row[output]));
        }
    }
    let reverse = Conv { input: conv.output, output: conv.input, ..*conv };
    let weight = prepare(&reverse, &flipped, false);
    forward(&reverse, gradient, &weight, EpilogueArgs::default())
}

pub fn weight_gradient(conv: &Conv, gradient: &[f32], x: &[f32]) -> Vec<f32> {
    let (inputs, outputs) = (conv.input.channels, conv.output.channels);
    let (from, to) = (Tiling::map(conv.input, 1), Tiling::map(conv.output, 0));
    let parts = split(to.tiles(), PLANES * inputs * outputs, |tiles| {
        let size = tiles.len().min(GRADIENT_TILES);
        let (mut left, mut right) = (Planes::new(size, inputs), Planes::panelled(size, outputs));
        let mut sums = Planes::new(inputs, outputs);
        let (rows, columns) = (Offsets::every(size, inputs), Offsets::every(inputs, 1));
        let targets = Offsets::every(inputs, outputs);
        for block in blocks(tiles, size) {
            left.fill::<transform::Input, 6>(x, from, block.clone());
            right.fill::<transform::OutputGradient, 4>(gradient, to, block.clone());
            for plane in 0..PLANES {
                let left = View::new(left.plane(plane), &rows[..block.len()], &columns);
                let target = Target::add(OutputBuffer::new(sums.plane_mut(plane)), &targets);
                multiply(left.transposed(), right.panels(plane), target);
            }
        }
        let mut part = vec![0.0; 9 * inputs * outputs];
        let (mut output_buffer, filters) = (OutputBuffer::new(&mut part), Tiling::filters(inputs, outputs));
        sums.drain::<transform::WeightGradient, 3>(&mut output_buffer, filters, 0..inputs, EpilogueArgs::default());
        part
    });
    sum_partials(parts)
}
