//! Kernels with a thread for each value of their result. Each replaces a chain of burn's operations.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, launch};
use crate::ImageBatch;

/// The standard normal density at 0.
const NORMAL_PEAK: f32 = 0.5 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI;

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// The exact GELU of the second.
    Gelu,
    /// From a gradient and the GELU's input. burn's own is that of the tanh approximation.
    GeluGradient,
    /// From a gradient and the ReLU's output.
    ReluGradient,
    /// Moves the first towards the second by the parameter.
    Lerp,
}

#[cube(launch)]
fn write_binary(
    first: &Array<f32>,
    second: &Array<f32>,
    out: &mut Array<f32>,
    parameter: f32,
    #[comptime] function: Binary,
) {
    if ABSOLUTE_POS < out.len() {
        let (a, b) = (first[ABSOLUTE_POS], second[ABSOLUTE_POS]);
        out[ABSOLUTE_POS] = match function {
            Binary::Gelu => b * compute_normal_cdf(b),
            Binary::GeluGradient => a * (compute_normal_cdf(b) + b * (b * b * -0.5).exp() * NORMAL_PEAK),
            Binary::ReluGradient => select(b > 0.0, a, 0.0),
            Binary::Lerp => a * (1.0 - parameter) + b * parameter,
        };
    }
}

#[cube]
fn compute_normal_cdf(x: f32) -> f32 {
    (Erf::erf(x * FRAC_1_SQRT_2) + 1.0) * 0.5
}

/// Applies `function` to two buffers of one size.
pub fn map_binary<R: CubeRuntime>([first, second]: [&Buffer<R>; 2], function: Binary, parameter: f32) -> Buffer<R> {
    assert_eq!(first.len(), second.len(), "operands of one size");
    let out = first.allocate(first.shape());
    launch!(write_binary, out.threads(), first.array(), second.array(), out.array(), parameter, function);
    out
}

#[cube(launch)]
fn write_rotations(x: &Array<f32>, rotations: &Array<f32>, out: &mut Array<f32>, #[comptime] is_adjoint: bool) {
    if ABSOLUTE_POS < out.len() {
        let (pair, is_first) = (ABSOLUTE_POS / 2, ABSOLUTE_POS.is_multiple_of(2));
        let (cosine, sine) = (rotations[3 * pair], rotations[3 * pair + 1]);
        let (mut first, second) = (x[2 * pair], x[2 * pair + 1]);
        out[ABSOLUTE_POS] = if is_adjoint {
            select(is_first, first * cosine + second * sine, second * cosine - first * sine)
        } else {
            first += rotations[3 * pair + 2];
            select(is_first, first * cosine - second * sine, second * cosine + first * sine)
        };
    }
}

/// [`Ops::rotate_pairs`](crate::Ops::rotate_pairs), or its adjoint, which maps a gradient back.
pub fn rotate_pairs<R: CubeRuntime>(x: &Buffer<R>, rotations: &Buffer<R>, is_adjoint: bool) -> Buffer<R> {
    assert_eq!(2 * rotations.len(), 3 * x.len(), "a rotation for each pair");
    let out = x.allocate(x.shape());
    launch!(write_rotations, out.threads(), x.array(), rotations.array(), out.array(), is_adjoint);
    out
}

/// The image, row, column and channel of this thread in a map.
#[cube]
fn locate_thread(height: usize, width: usize, channel_count: usize) -> (usize, usize, usize, usize) {
    let cell = ABSOLUTE_POS / channel_count;
    (cell / width / height, cell / width % height, cell % width, ABSOLUTE_POS % channel_count)
}

#[cube(launch)]
fn add_coarse(
    fine: &Array<f32>,
    coarse: &Array<f32>,
    out: &mut Array<f32>,
    height: usize,
    width: usize,
    channel_count: usize,
) {
    if ABSOLUTE_POS < out.len() {
        let (image, y, x, channel) = locate_thread(height, width, channel_count);
        let cell = (image * height.div_ceil(2) + y / 2) * width.div_ceil(2) + x / 2;
        out[ABSOLUTE_POS] = fine[ABSOLUTE_POS] + coarse[cell * channel_count + channel];
    }
}

#[cube(launch)]
fn sum_fine(fine: &Array<f32>, out: &mut Array<f32>, height: usize, width: usize, channel_count: usize) {
    if ABSOLUTE_POS < out.len() {
        let (image, y, x, channel) = locate_thread(height.div_ceil(2), width.div_ceil(2), channel_count);
        let mut sum = 0.0f32;
        for fine_y in 2 * y..min(2 * y + 2, height) {
            for fine_x in 2 * x..min(2 * x + 2, width) {
                sum += fine[((image * height + fine_y) * width + fine_x) * channel_count + channel];
            }
        }
        out[ABSOLUTE_POS] = sum;
    }
}

fn compute_coarse_shape(fine: &[usize]) -> [usize; 4] {
    [fine[0], fine[1].div_ceil(2), fine[2].div_ceil(2), fine[3]]
}

/// [`Ops::upsample_add`](crate::Ops::upsample_add).
pub fn upsample_add<R: CubeRuntime>(fine: &Buffer<R>, coarse: &Buffer<R>) -> Buffer<R> {
    let shape = fine.shape();
    assert_eq!(coarse.shape(), compute_coarse_shape(shape), "the coarse map's shape");
    let out = fine.allocate(shape);
    launch!(add_coarse, out.threads(), fine.array(), coarse.array(), out.array(), shape[1], shape[2], shape[3]);
    out
}

/// The gradient of the coarse map of [`upsample_add`].
pub fn compute_coarse_gradient<R: CubeRuntime>(gradient: &Buffer<R>) -> Buffer<R> {
    let shape = gradient.shape();
    let out = gradient.allocate(&compute_coarse_shape(shape));
    launch!(sum_fine, out.threads(), gradient.array(), out.array(), shape[1], shape[2], shape[3]);
    out
}

/// `words` holds three means and three scales, then each image's byte offset, height and width, and then the bytes.
#[cube(launch)]
fn normalise_bytes(words: &Array<u32>, out: &mut Array<f32>, height: usize, width: usize) {
    if ABSOLUTE_POS < out.len() {
        let (image, y, x, channel) = locate_thread(height, width, 3usize);
        let header = 6 + 3 * image;
        let (image_height, image_width) = (words[header + 1] as usize, words[header + 2] as usize);
        let mut value = 0.0f32;
        if y < image_height && x < image_width {
            let index = words[header] as usize + (y * image_width + x) * 3 + channel;
            let byte = (words[index / 4] >> (8 * (index % 4)) as u32) & 0xff;
            value = (f32::cast_from(byte) - f32::reinterpret(words[channel])) * f32::reinterpret(words[3 + channel]);
        }
        out[ABSOLUTE_POS] = value;
    }
}

/// [`Ops::upload_images`](crate::Ops::upload_images), with one copy of the bytes to the device.
pub fn upload_images<R: CubeRuntime>(batch: &ImageBatch, device: &R::Device) -> Buffer<R> {
    let mut header = Vec::from_iter(batch.mean.into_iter().chain(batch.get_scales()).map(f32::to_bits));
    let mut end = size_of::<u32>() * (header.len() + 3 * batch.images.len());
    for &(bytes, width) in &batch.images {
        header.extend([end, bytes.len() / (3 * width), width].map(|value| value as u32));
        end += bytes.len();
    }
    let mut bytes = Vec::with_capacity(end.next_multiple_of(size_of::<u32>()));
    bytes.extend_from_slice(u32::as_bytes(&header));
    batch.images.iter().for_each(|(image, _)| bytes.extend_from_slice(image));
    bytes.resize(end.next_multiple_of(size_of::<u32>()), 0);
    let words = Buffer::<R>::upload_words(bytes, device);
    let out = words.allocate(&batch.get_shape());
    launch!(normalise_bytes, out.threads(), words.array(), out.array(), batch.height, batch.width);
    out
}
