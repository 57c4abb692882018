//! The blocks, ringing and colour bleeding of JPEG, without the cost of encoding a file.
//!
//! This is faster than a round trip through `image`'s codec; `docs/synth.md` has the measurement.

use std::array::from_fn;
use std::f32::consts::PI;

use crate::raster::{Canvas, Colour};

type Block = [[f32; 8]; 8];

/// Quantises luma in 8×8 cosine blocks, from `step` at the lowest frequency to about eight times
/// that at the highest, and halves the resolution of colour.
pub(crate) fn compress(canvas: &mut Canvas, step: f32) {
    let basis: Block = from_fn(|k| {
        let scale = if k == 0 { 0.125f32.sqrt() } else { 0.5 };
        from_fn(|n| scale * (PI * (n as f32 + 0.5) * k as f32 / 8.0).cos())
    });
    let inverse: Block = from_fn(|row| from_fn(|column| basis[column][row]));
    let steps: Block = from_fn(|v| from_fn(|u| step * (1.0 + 0.5 * (u + v) as f32)));
    let (width, height) = canvas.size();
    for top in (0..height / 8).map(|row| row * 8) {
        for left in (0..width / 8).map(|column| column * 8) {
            let channels: [Block; 3] = canvas.planes.each_ref().map(|plane| {
                from_fn(|y| {
                    let row = &plane.row(top + y)[left..left + 8];
                    from_fn(|x| row[x])
                })
            });
            let luma: Block = from_fn(|y| from_fn(|x| (0..3).map(|c| channels[c][y][x] * Colour::LUMA[c]).sum()));
            let spectrum = multiply_blocks(&multiply_blocks(&basis, &luma), &inverse);
            let rounded = from_fn(|v| from_fn(|u| round_fast(spectrum[v][u] / steps[v][u]) * steps[v][u]));
            let decoded = multiply_blocks(&multiply_blocks(&inverse, &rounded), &basis);
            for (plane, channel) in canvas.planes.iter_mut().zip(&channels) {
                for y in (0..8).step_by(2) {
                    let pair: [f32; 8] = from_fn(|x| channel[y][x] - luma[y][x] + channel[y + 1][x] - luma[y + 1][x]);
                    for y in [y, y + 1] {
                        let row: [f32; 8] = from_fn(|x| decoded[y][x] + (pair[x] + pair[x ^ 1]) / 4.0);
                        plane.row_mut(top + y)[left..left + 8].copy_from_slice(&row);
                    }
                }
            }
        }
    }
}

/// `f32::round` for small values, which unlike it is vectorised on every target.
fn round_fast(value: f32) -> f32 {
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    value + ROUNDING_BIAS - ROUNDING_BIAS
}

fn multiply_blocks(a: &Block, b: &Block) -> Block {
    let mut result = [[0.0; 8]; 8];
    for (sums, factors) in result.iter_mut().zip(a) {
        for (factor, row) in factors.iter().zip(b) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
        }
    }
    result
}
