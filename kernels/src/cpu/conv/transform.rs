//! Moving tiles into and out of the 36 planes of Winograd's F(4×4, 3×3).
//!
//! The channels must be a whole number of vectors.

use std::ops::Range;

use super::Map;
use crate::cpu::buffer::{Aligned, LINE, OutputBuffer};
use crate::cpu::epilogue::EpilogueArgs;
use crate::cpu::packing::{Panels, panel_vectors, panel_width};
use crate::cpu::simd::{Lanes, Simd, Vector, dispatch};

/// Values along each side of a transformed tile.
const SIDE: usize = 6;
pub const PLANES: usize = SIDE * SIDE;
/// Cells between neighbouring tiles of a map.
const STEP: usize = 4;

/// A linear map from `I` values to `O`, which is applied down a tile and then across it.
pub trait Transform<const I: usize, const O: usize> {
    fn line<S: Simd>(values: [Vector<S>; I]) -> [Vector<S>; O];

    /// Transforms the tile that `load` reads into the one that `store` writes, by row and column.
    #[inline(always)]
    fn tile<S: Simd>(
        simd: S,
        load: impl Fn(usize, usize) -> Vector<S>,
        mut store: impl FnMut(usize, usize, Vector<S>),
    ) {
        let mut halfway = [[simd.splat(0.0); I]; O];
        for x in 0..I {
            let mut column = [simd.splat(0.0); I];
            for (y, value) in column.iter_mut().enumerate() {
                *value = load(y, x);
            }
            for (row, value) in halfway.iter_mut().zip(&Self::line(column)) {
                row[x] = *value;
            }
        }
        for (y, row) in halfway.iter().enumerate() {
            for (x, value) in Self::line(*row).iter().enumerate() {
                store(y, x, *value);
            }
        }
    }
}

/// Lavin and Gray's Bᵀ.
pub struct Input;
/// Their G.
pub struct Weight;
/// Their Aᵀ.
pub struct Output;
/// Their A.
pub struct OutputGradient;
/// Their Gᵀ.
pub struct WeightGradient;

impl Transform<6, 6> for Input {
    #[inline(always)]
    fn line<S: Simd>([a, b, c, d, e, f]: [Vector<S>; 6]) -> [Vector<S>; 6] {
        let (even, odd) = (c.scale_add(-4.0, e), b.scale_add(-4.0, d));
        let (far_even, far_odd) = (e - c, d - b);
        [
            (a - c).scale_add(4.0, far_even),
            even + odd,
            even - odd,
            far_odd.scale_add(2.0, far_even),
            far_odd.scale_add(-2.0, far_even),
            far_odd.scale_add(-4.0, f - d),
        ]
    }
}

impl Transform<3, 6> for Weight {
    #[inline(always)]
    fn line<S: Simd>([a, b, c]: [Vector<S>; 3]) -> [Vector<S>; 6] {
        let (near, far) = ((a + c) * (-1.0 / 6.0), c.scale_add(4.0, a) * (1.0 / 24.0));
        [
            a * 0.25,
            b.scale_add(-1.0 / 6.0, near),
            b.scale_add(1.0 / 6.0, near),
            b.scale_add(1.0 / 12.0, far),
            b.scale_add(-1.0 / 12.0, far),
            c,
        ]
    }
}

impl Transform<6, 4> for Output {
    #[inline(always)]
    fn line<S: Simd>([a, b, c, d, e, f]: [Vector<S>; 6]) -> [Vector<S>; 4] {
        let (even, odd, far_even, far_odd) = (b + c, b - c, d + e, d - e);
        [
            a + even + far_even,
            far_odd.scale_add(2.0, odd),
            far_even.scale_add(4.0, even),
            far_odd.scale_add(8.0, odd) + f,
        ]
    }
}

impl Transform<4, 6> for OutputGradient {
    #[inline(always)]
    fn line<S: Simd>([a, b, c, d]: [Vector<S>; 4]) -> [Vector<S>; 6] {
        let (even, odd) = (a + c, b + d);
        let (far_even, far_odd) = (c.scale_add(4.0, a), d.scale_add(4.0, b));
        [a, even + odd, even - odd, far_odd.scale_add(2.0, far_even), far_odd.scale_add(-2.0, far_even), d]
    }
}

impl Transform<6, 3> for WeightGradient {
    #[inline(always)]
    fn line<S: Simd>([a, b, c, d, e, f]: [Vector<S>; 6]) -> [Vector<S>; 3] {
        let (near, far) = ((b + c) * (-1.0 / 6.0), d + e);
        [
            a.scale_add(0.25, far.scale_add(1.0 / 24.0, near)),
            (d - e).scale_add(1.0 / 12.0, (c - b) * (1.0 / 6.0)),
            far.scale_add(1.0 / 6.0, near) + f,
        ]
    }
}

/// How a buffer is cut into tiles.
#[derive(Clone, Copy)]
pub struct Tiling {
    map: Map,
    /// Cells by which a tile starts above and left of its position in the grid.
    margin: usize,
    image_stride: usize,
    cell_stride: usize,
}

impl Tiling {
    pub fn map(map: Map, margin: usize) -> Self {
        Self { map, margin, image_stride: map.height * map.width * map.channels, cell_stride: map.channels }
    }

    /// A `[3, 3, inputs, outputs]` weight, as one tile for each input.
    pub fn filters(inputs: usize, outputs: usize) -> Self {
        Self {
            map: Map { images: inputs, height: 3, width: 3, channels: outputs },
            margin: 0,
            image_stride: outputs,
            cell_stride: inputs * outputs,
        }
    }

    pub fn tiles(&self) -> usize {
        self.map.images * self.map.height.div_ceil(STEP) * self.map.width.div_ceil(STEP)
    }

    /// The offset of each cell of a tile, unless it lies outside the image.
    #[inline(always)]
    fn cells<const N: usize>(&self, tile: usize) -> [[Option<usize>; N]; N] {
        let Map { height, width, .. } = self.map;
        let (down, across) = (height.div_ceil(STEP), width.div_ceil(STEP));
        let (image, top, left) = (tile / across / down, tile / across % down, tile % across);
        let mut cells = [[None; N]; N];
        for (y, row) in cells.iter_mut().enumerate() {
            for (x, cell) in row.iter_mut().enumerate() {
                let y = (top * STEP + y).wrapping_sub(self.margin);
                let x = (left * STEP + x).wrapping_sub(self.margin);
                if y < height && x < width {
                    *cell = Some(image * self.image_stride + (y * width + x) * self.cell_stride);
                }
            }
        }
        cells
    }
}

/// 36 matrices, each with a row for each tile and a column for each channel.
#[derive(Debug)]
pub struct Planes {
    values: Aligned,
    stride: usize,
    rows: usize,
    channels: usize,
    /// Whether each matrix is in [`Panels`] and not row-major.
    panelled: bool,
}

impl Planes {
    pub fn new(rows: usize, channels: usize) -> Self {
        Self::zeros(rows, channels, false)
    }

    pub fn panelled(rows: usize, channels: usize) -> Self {
        Self::zeros(rows, channels, true)
    }

    fn zeros(rows: usize, channels: usize, panelled: bool) -> Self {
        let width = channels.next_multiple_of(if panelled { panel_width() } else { 1 });
        // An odd number of lines puts the planes in different sets of the cache.
        let stride = ((rows * width).div_ceil(LINE) | 1) * LINE;
        Self { values: Aligned::zeros(PLANES * stride), stride, rows, channels, panelled }
    }

    pub fn plane(&self, plane: usize) -> &[f32] {
        &self.values[plane * self.stride..][..self.stride]
    }

    pub fn plane_mut(&mut self, plane: usize) -> &mut [f32] {
        &mut self.values[plane * self.stride..][..self.stride]
    }

    pub fn panels(&self, plane: usize) -> Panels<&[f32]> {
        debug_assert!(self.panelled);
        Panels { values: self.plane(plane), scales: None, rows: self.rows, columns: self.channels }
    }

    /// Replaces the rows with transformed tiles of `source`, which are `N` cells a side.
    pub fn fill<T: Transform<N, SIDE>, const N: usize>(&mut self, source: &[f32], tiling: Tiling, tiles: Range<usize>) {
        self.rows = tiles.len();
        dispatch!(fill::<T, N>(self, source, tiling, tiles));
    }

    /// Transforms row-major rows into tiles of `output_buffer`, which are `N` cells a side.
    pub fn drain<T: Transform<SIDE, N>, const N: usize>(
        &self,
        output_buffer: &mut OutputBuffer,
        tiling: Tiling,
        tiles: Range<usize>,
        epilogue: EpilogueArgs,
    ) {
        debug_assert!(!self.panelled);
        dispatch!(drain::<T, N>(self, output_buffer, tiling, tiles, epilogue));
    }
}

#[inline(always)]
fn fill<S: Simd, T: Transform<N, SIDE>, const N: usize>(
    simd: S,
    planes: &mut Planes,
    source: &[f32],
    tiling: Tiling,
    tiles: Range<usize>,
) {
    let (stride, channels) = (planes.stride, planes.channels);
    assert!(channels.is_multiple_of(S::LANES));
    let width = panel_vectors::<S>() * S::LANES;
    let (row_stride, panel_stride) = match planes.panelled {
        true => (width, width * tiles.len()),
        false => (channels, width),
    };
    let zeros = vec![0.0; channels];
    for (row, tile) in tiles.enumerate() {
        let mut cells = [[zeros.as_ptr(); N]; N];
        let offsets = tiling.cells::<N>(tile);
        for (cell, offset) in (cells.as_flattened_mut().iter_mut()).zip(offsets.as_flattened()) {
            if let Some(offset) = *offset {
                *cell = source[offset..][..channels].as_ptr();
            }
        }
        for channel in simd.steps(channels) {
            let at = row * row_stride + channel / width * panel_stride + channel % width;
            let out = planes.values[at..][..(PLANES - 1) * stride + S::LANES].as_mut_ptr();
            T::tile(
                simd,
                // SAFETY: each cell holds all the channels.
                #[inline(always)]
                |y, x| unsafe { simd.read(cells[y][x].add(channel), S::LANES) },
                // SAFETY: `out` was cut to reach a vector into the last plane.
                #[inline(always)]
                |y, x, value| unsafe { value.write(out.add((y * SIDE + x) * stride), S::LANES) },
            );
        }
    }
}

#[inline(always)]
fn drain<S: Simd, T: Transform<SIDE, N>, const N: usize>(
    simd: S,
    planes: &Planes,
    output_buffer: &mut OutputBuffer,
    tiling: Tiling,
    tiles: Range<usize>,
    epilogue: EpilogueArgs,
) {
    let (stride, channels) = (planes.stride, planes.channels);
    assert!(channels.is_multiple_of(S::LANES));
    // Staging a tile lets each cell go out as one run of channels.
    let mut staged = Aligned::zeros(N * N * channels);
    for (row, tile) in tiles.enumerate() {
        for channel in simd.steps(channels) {
            let at = row * channels + channel;
            let sums = planes.values[at..][..(PLANES - 1) * stride + S::LANES].as_ptr();
            let out = staged[channel..].as_mut_ptr();
            T::tile(
                simd,
                // SAFETY: `sums` was cut to reach a vector into the last plane.
                #[inline(always)]
                |y, x| unsafe { simd.read(sums.add((y * SIDE + x) * stride), S::LANES) },
                // SAFETY: each staged cell holds all the channels.
                #[inline(always)]
                |y, x, value| unsafe { value.write(out.add((y * N + x) * channels), S::LANES) },
            );
        }
        let offsets = tiling.cells::<N>(tile);
        for (cell, offset) in staged.chunks_exact(channels).zip(offsets.as_flattened()) {
            let Some(offset) = *offset else { continue };
            let out = output_buffer.reserve(offset + channels);
            for (channel, values) in simd.steps(channels).zip(cell.chunks_exact(S::LANES)) {
                let value = epilogue.apply(simd, simd.load(values), channel, offset + channel);
                // SAFETY: the whole cell was reserved.
                unsafe { value.write(out.add(offset + channel), S::LANES) };
            }
        }
    }
}
