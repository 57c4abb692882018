//! The matrix product in 16-bit integers, which AVX2 multiplies at about 1.6 times its rate for `f32`.
//!
//! Each row of the left factor and each column of the right one is scaled to the Euclidean norm [`NORM`] and rounded.
//! By the Cauchy-Schwarz inequality no sum then overflows 32 bits, whatever the values, so nothing is calibrated.
//! A product is off by about 1e-5 times the root of its depth, relative to its typical size.

use std::arch::x86_64::{__m256, __m256i};
use std::cell::Cell;

use pulp::cast;
use pulp::x86::V3;

use super::buffer::Aligned;
use super::gemm::{TILE_ROWS, Target, TileWriter, find_max_offset};
use super::packing::{Packed, Panels, View};
use super::parallel::blocks;
use super::simd::{Lanes, Vector, enter, select_arch};

/// The terms that are rounded together: two vectors of `f32`, which make one of `i16`. It is also a panel's width.
const GROUP: usize = 16;
const LANES: usize = GROUP / 2;
/// The first term of each pair in a group, in the order in which `vpackssdw` leaves them.
const PAIR_STARTS: [usize; LANES] = [0, 2, 8, 10, 4, 6, 12, 14];
const NORM: f32 = 32_760.0;
/// Rows that are rounded at a time, and stay in the cache while the panels pass.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;
/// With fewer columns, rounding the left factor costs what the product saves.
const MIN_COLUMNS: usize = 32;

thread_local! {
    /// The rounded rows of the last product. A Winograd convolution has 36 small products for each block of tiles.
    static ROUNDED_ROWS: Cell<Vec<__m256i>> = const { Cell::new(Vec::new()) };
}

fn get_avx2() -> Option<V3> {
    if let pulp::Arch::V3(simd) = select_arch() { Some(simd) } else { None }
}

/// Whether integers are faster for a right factor of `columns`, whose left factor has runs of `run_length` adjacent terms.
pub fn is_applicable(run_length: usize, columns: usize) -> bool {
    get_avx2().is_some() && run_length > 0 && run_length.is_multiple_of(GROUP) && columns >= MIN_COLUMNS
}

/// The value of one unit of a vector whose squares sum to `squared_norm`.
#[inline(always)]
fn compute_scale(squared_norm: f32) -> f32 {
    (squared_norm.sqrt() + 1e-18) / NORM
}

/// `matrix` in integers: each value of the result holds the bits of two terms of one column.
pub fn quantize(matrix: Panels<&[f32]>) -> Packed {
    let simd = get_avx2().expect("is_applicable was checked");
    let panel_count = matrix.columns.div_ceil(GROUP);
    let mut values = Aligned::zeros(panel_count * matrix.rows * LANES);
    let mut scales = Aligned::zeros(panel_count * GROUP);
    let panels = matrix.values.as_chunks::<GROUP>().0.chunks(matrix.rows);
    let outputs = values.as_chunks_mut::<GROUP>().0.chunks_mut(matrix.rows / 2);
    enter(
        simd,
        #[inline(always)]
        || {
            for ((panel, pairs), scales) in panels.zip(outputs).zip(scales.as_chunks_mut::<GROUP>().0) {
                let mut squares = [0.0; GROUP];
                for row in panel {
                    squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
                }
                *scales = squares.map(compute_scale);
                let factors: [__m256; 2] = cast(scales.map(f32::recip));
                for (index, pair) in pairs.iter_mut().enumerate() {
                    let first = index / LANES * GROUP + PAIR_STARTS[index % LANES];
                    let [low, high]: [[__m256; 2]; 2] = [cast(panel[first]), cast(panel[first + 1])];
                    let mut halves = [simd.avx._mm256_setzero_si256(); 2];
                    for (half, bits) in halves.iter_mut().enumerate() {
                        let shifted = simd.avx2._mm256_slli_epi32::<16>(round(simd, high[half], factors[half]));
                        *bits = simd.avx2._mm256_blend_epi16::<0xaa>(round(simd, low[half], factors[half]), shifted);
                    }
                    *pair = cast(halves);
                }
            }
        },
    );
    Packed { values, scales: Some(scales), rows: matrix.rows, columns: matrix.columns }
}

#[inline(always)]
fn round(simd: V3, values: __m256, factor: __m256) -> __m256i {
    simd.avx._mm256_cvtps_epi32(simd.avx._mm256_mul_ps(values, factor))
}

/// Multiplies by the result of [`quantize`] on the calling thread. Each group of the terms of `left` is adjacent.
pub fn multiply(left: View, right: Panels<&[f32]>, scales: &[f32], target: Target) {
    let simd = get_avx2().expect("only a processor with AVX2 quantizes");
    enter(
        simd,
        #[inline(always)]
        || multiply_blocks(simd, left, right, scales, target),
    );
}

#[inline(always)]
fn multiply_blocks(simd: V3, left: View, right: Panels<&[f32]>, scales: &[f32], mut target: Target) {
    let pair_count = right.rows / 2;
    let group_starts = Vec::from_iter(left.columns.iter().step_by(GROUP).copied());
    assert!(find_max_offset(left.rows) + find_max_offset(&group_starts) + GROUP <= left.values.len());
    let out = target.output_buffer.reserve(find_max_offset(target.rows) + right.columns);
    let epilogue = (!target.epilogue.is_identity()).then_some(&target.epilogue);
    let mut rounded = ROUNDED_ROWS.take();
    rounded.resize(rounded.len().max(BLOCK_ROWS * group_starts.len()), simd.avx._mm256_setzero_si256());
    let mut row_scales = [0.0; BLOCK_ROWS];
    for block in blocks(0..left.rows.len(), BLOCK_ROWS) {
        // SAFETY: the assertion above bounds every group of every row.
        unsafe {
            quantize_rows(simd, left.values, &left.rows[block.clone()], &group_starts, &mut rounded, &mut row_scales)
        };
        for columns in blocks(0..right.columns, GROUP) {
            let panel = &right.values[columns.start * pair_count..][..GROUP * pair_count];
            let column_scales = [simd.load(&scales[columns.start..]), simd.load(&scales[columns.start + LANES..])];
            let writer = TileWriter {
                out,
                column: columns.start,
                columns: columns.len(),
                accumulates: target.accumulates,
                epilogue,
            };
            for (tile, to) in target.rows[block.clone()].chunks(TILE_ROWS).enumerate() {
                let rows = &rounded[tile * TILE_ROWS * group_starts.len()..][..to.len() * group_starts.len()];
                let tile = Tile { rows, row_scales: &row_scales[tile * TILE_ROWS..], panel, column_scales };
                writer.prefetch_outputs::<V3, 2>(to);
                // SAFETY: `out` was reserved for every row and column.
                unsafe {
                    match to.len() {
                        1 => tile.write::<1>(simd, &writer, to),
                        2 | 3 => tile.write::<3>(simd, &writer, to),
                        _ => tile.write::<TILE_ROWS>(simd, &writer, to),
                    }
                }
            }
        }
    }
    ROUNDED_ROWS.set(rounded);
}

/// Writes the groups of each of `rows` to `rounded`, and sets its scale.
///
/// # Safety
/// Every group of every row must lie in `values`.
#[inline(always)]
unsafe fn quantize_rows(
    simd: V3,
    values: &[f32],
    rows: &[u32],
    group_starts: &[u32],
    rounded: &mut [__m256i],
    scales: &mut [f32; BLOCK_ROWS],
) {
    // Separate loops let the roots and divisions of all rows share vectors.
    for (&row, squared_norm) in rows.iter().zip(scales.iter_mut()) {
        let mut sums = [simd.avx._mm256_setzero_ps(); 2];
        for &start in group_starts {
            // SAFETY: the caller bounds these offsets.
            let [low, high] = unsafe { read_group(values, row + start) };
            sums = [simd.fma._mm256_fmadd_ps(low, low, sums[0]), simd.fma._mm256_fmadd_ps(high, high, sums[1])];
        }
        *squared_norm = simd.vector(cast(simd.avx._mm256_add_ps(sums[0], sums[1]))).sum();
    }
    let mut factors = [0.0; BLOCK_ROWS];
    for (scale, factor) in scales.iter_mut().zip(&mut factors) {
        *scale = compute_scale(*scale);
        *factor = scale.recip();
    }
    for ((&row, factor), groups) in rows.iter().zip(factors).zip(rounded.chunks_exact_mut(group_starts.len())) {
        let factor = simd.avx._mm256_set1_ps(factor);
        for (&start, group) in group_starts.iter().zip(groups) {
            // SAFETY: the caller bounds these offsets.
            let [low, high] = unsafe { read_group(values, row + start) };
            *group = simd.avx2._mm256_packs_epi32(round(simd, low, factor), round(simd, high, factor));
        }
    }
}

/// # Safety
/// The group at `offset` must lie in `values`.
#[inline(always)]
unsafe fn read_group(values: &[f32], offset: u32) -> [__m256; 2] {
    // SAFETY: the caller's condition.
    unsafe {
        let start = values.as_ptr().add(offset as usize).cast::<__m256>();
        [start.read_unaligned(), start.add(1).read_unaligned()]
    }
}

/// Some rounded rows, one after another, and one panel.
struct Tile<'a> {
    rows: &'a [__m256i],
    row_scales: &'a [f32],
    panel: &'a [f32],
    column_scales: [Vector<V3>; 2],
}

impl Tile<'_> {
    /// Writes the product at the offsets `to`. With fewer than `R` rows, the last is repeated.
    ///
    /// # Safety
    /// `writer` must be valid at those offsets.
    #[inline(always)]
    unsafe fn write<const R: usize>(&self, simd: V3, writer: &TileWriter, to: &[u32]) {
        let pair_count = self.panel.len() / GROUP;
        assert_eq!(self.rows.len() * LANES, to.len() * pair_count);
        let mut rows = [self.rows.as_ptr().cast::<i32>(); R];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = row.wrapping_add(index.min(to.len() - 1) * pair_count);
        }
        let mut sums = [[simd.avx._mm256_setzero_si256(); 2]; R];
        for (pair, right) in self.panel.as_chunks::<GROUP>().0.iter().enumerate() {
            let right: [__m256i; 2] = cast(*right);
            for (row, sums) in rows.iter().zip(&mut sums) {
                // SAFETY: each row has `pair_count` pairs.
                let left = simd.avx._mm256_set1_epi32(unsafe { *row.add(pair) });
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = simd.avx2._mm256_add_epi32(*sum, simd.avx2._mm256_madd_epi16(left, right));
                }
            }
        }
        let mut products = [self.column_scales; R];
        for ((products, sums), &scale) in products.iter_mut().zip(sums).zip(&self.row_scales[..R]) {
            for (product, sum) in products.iter_mut().zip(sums) {
                *product = simd.vector(cast(simd.avx._mm256_cvtepi32_ps(sum))) * scale * *product;
            }
        }
        // SAFETY: these are the caller's offsets.
        unsafe {
            if writer.columns > LANES {
                writer.store(simd, products, to);
            } else {
                writer.store(simd, products.map(|[first, _]| [first]), to);
            }
        }
    }
}
