//! The matrix product under every convolution, linear layer and tiled attention.

use super::buffer::{LINE, OutputBuffer};
use super::epilogue::EpilogueArgs;
use super::packing::{Packed, Panels, View, panel_vectors};
use super::parallel::blocks;
use super::simd::{Lanes, Simd, Vector, dispatch, prefetch};

/// Rows whose sums stay in registers together.
pub const TILE_ROWS: usize = 6;
/// Rows of the left factor that stay in the second-level cache while the panels pass.
const BLOCK_ROWS: usize = 16 * TILE_ROWS;
/// Values of a panel that stay in the first-level cache while the rows pass.
const BLOCK_VALUES: usize = 4096;

/// Where a product goes: its row `i` starts at offset `rows[i]` of `output_buffer`.
pub struct Target<'a> {
    pub output_buffer: OutputBuffer<'a>,
    pub rows: &'a [u32],
    /// Whether the product is added to what is there.
    pub accumulates: bool,
    pub epilogue: EpilogueArgs<'a>,
}

impl<'a> Target<'a> {
    pub fn overwrite(output_buffer: OutputBuffer<'a>, rows: &'a [u32]) -> Self {
        Self { output_buffer, rows, accumulates: false, epilogue: EpilogueArgs::default() }
    }

    pub fn add(output_buffer: OutputBuffer<'a>, rows: &'a [u32]) -> Self {
        Self { accumulates: true, ..Self::overwrite(output_buffer, rows) }
    }
}

/// Multiplies on the calling thread.
pub fn multiply(left: View, right: Panels<&[f32]>, target: Target) {
    assert_eq!(left.columns.len(), right.rows, "the factors' inner sizes");
    assert_eq!(left.rows.len(), target.rows.len(), "the product's rows");
    if left.rows.is_empty() || right.columns == 0 {
        return;
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(scales) = right.scales {
        return super::integer_gemm::multiply(left, right, scales, target);
    }
    dispatch!(multiply_blocks(left, right, target));
}

/// `right` in 16-bit integers, if they are faster on this processor. Left factors have runs of `run_length` adjacent terms.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn try_quantize(right: Panels<&[f32]>, run_length: usize) -> Option<Packed> {
    #[cfg(target_arch = "x86_64")]
    if super::integer_gemm::is_applicable(run_length, right.columns) {
        return Some(super::integer_gemm::quantize(right));
    }
    None
}

#[inline(always)]
pub fn find_max_offset(offsets: &[u32]) -> usize {
    offsets.iter().fold(0, |max_offset, &offset| max_offset.max(offset)) as usize
}

#[inline(always)]
fn multiply_blocks<S: Simd>(simd: S, left: View, right: Panels<&[f32]>, mut target: Target) {
    let (depth, width) = (right.rows, panel_vectors::<S>() * S::LANES);
    assert!(depth == 0 || find_max_offset(left.rows) + find_max_offset(left.columns) < left.values.len());
    assert!(depth * right.columns.next_multiple_of(width) <= right.values.len());
    let out = target.output_buffer.reserve(find_max_offset(target.rows) + right.columns);
    let epilogue = (!target.epilogue.is_identity()).then_some(&target.epilogue);

    let passes = depth.div_ceil((BLOCK_VALUES / width).max(128)).max(1);
    for block in blocks(0..left.rows.len(), BLOCK_ROWS) {
        for pass in 0..passes {
            let inner = pass * depth / passes..(pass + 1) * depth / passes;
            for columns in blocks(0..right.columns, width) {
                let strip = Strip {
                    left: left.values.as_ptr(),
                    inner: &left.columns[inner.clone()],
                    panel: right.values[columns.start * depth + inner.start * width..].as_ptr(),
                    writer: TileWriter {
                        out,
                        column: columns.start,
                        columns: columns.len(),
                        accumulates: target.accumulates || pass > 0,
                        epilogue: epilogue.filter(|_| pass + 1 == passes),
                    },
                };
                let (from, to) = (&left.rows[block.clone()], &target.rows[block.clone()]);
                // SAFETY: the assertions above bound every offset into the three buffers.
                unsafe {
                    match columns.len().div_ceil(S::LANES) {
                        4 if panel_vectors::<S>() == 4 => strip.run::<S, 4>(simd, from, to),
                        3 if panel_vectors::<S>() == 4 => strip.run::<S, 3>(simd, from, to),
                        2 => strip.run::<S, 2>(simd, from, to),
                        _ => strip.run::<S, 1>(simd, from, to),
                    }
                }
            }
        }
    }
}

/// The product of some rows with a stretch of one panel.
struct Strip<'a> {
    left: *const f32,
    inner: &'a [u32],
    panel: *const f32,
    writer: TileWriter<'a>,
}

/// Rows are read at the offsets `from` and written at the offsets `to`. `V` vectors cover the
/// columns. Every method is unsafe because it trusts those offsets to lie inside the buffers.
impl Strip<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd, const V: usize>(&self, simd: S, from: &[u32], to: &[u32]) {
        for (from, to) in from.chunks(TILE_ROWS).zip(to.chunks(TILE_ROWS)) {
            self.writer.prefetch_outputs::<S, V>(to);
            // SAFETY: these are some of the caller's offsets.
            unsafe {
                match from.len() {
                    1 | 2 => self.writer.store(simd, self.sums::<S, 2, V>(simd, from), to),
                    3 | 4 => self.writer.store(simd, self.sums::<S, 4, V>(simd, from), to),
                    _ => self.writer.store(simd, self.sums::<S, TILE_ROWS, V>(simd, from), to),
                }
            }
        }
    }

    /// With fewer than `R` rows, the last is repeated.
    #[inline(always)]
    unsafe fn sums<S: Simd, const R: usize, const V: usize>(&self, simd: S, from: &[u32]) -> [[Vector<S>; V]; R] {
        let mut rows = [self.left; R];
        for (i, row) in rows.iter_mut().enumerate() {
            *row = row.wrapping_add(from[i.min(from.len() - 1)] as usize);
        }
        let mut sums = [[simd.splat(0.0); V]; R];
        let mut panel = self.panel;
        for &offset in self.inner {
            // SAFETY: the panel has a full-width row for each inner offset.
            unsafe {
                let mut right = [simd.splat(0.0); V];
                for (j, right) in right.iter_mut().enumerate() {
                    *right = simd.read(panel.add(j * S::LANES), S::LANES);
                }
                for i in 0..R {
                    let left = simd.splat(*rows[i].add(offset as usize));
                    for j in 0..V {
                        sums[i][j] = left.mul_add(right[j], sums[i][j]);
                    }
                }
                panel = panel.add(panel_vectors::<S>() * S::LANES);
            }
        }
        sums
    }
}

/// Stores tiles of sums in some columns of the target.
pub struct TileWriter<'a> {
    pub out: *mut f32,
    pub column: usize,
    pub columns: usize,
    pub accumulates: bool,
    pub epilogue: Option<&'a EpilogueArgs<'a>>,
}

impl TileWriter<'_> {
    /// Large outputs miss the cache, so the prefetch overlaps that latency with the accumulation.
    #[inline(always)]
    pub fn prefetch_outputs<S: Simd, const V: usize>(&self, to: &[u32]) {
        let Some(epilogue) = self.epilogue else { return };
        for &row in to {
            for column in (0..V * S::LANES).step_by(LINE) {
                let at = row as usize + self.column + column;
                prefetch(self.out.wrapping_add(at));
                epilogue.residual.inspect(|residual| prefetch(residual.as_ptr().wrapping_add(at)));
            }
        }
    }

    /// # Safety
    /// The rows at the offsets `to` must lie inside the target.
    #[inline(always)]
    pub unsafe fn store<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        sums: [[Vector<S>; V]; R],
        to: &[u32],
    ) {
        // SAFETY: these are the caller's offsets.
        unsafe {
            // The usual case is spelt out so that it unrolls and the sums never leave registers.
            let is_whole = to.len() == R && self.columns == V * S::LANES;
            if is_whole && self.epilogue.is_none() {
                for i in 0..R {
                    self.store_row(simd, sums[i], to[i], V * S::LANES, None);
                }
            } else if is_whole {
                for (sums, &row) in std::hint::black_box(sums).into_iter().zip(to) {
                    self.store_row(simd, sums, row, V * S::LANES, self.epilogue);
                }
            } else {
                for (sums, &row) in std::hint::black_box(sums).into_iter().zip(to) {
                    self.store_row(simd, sums, row, self.columns, self.epilogue);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store_row<S: Simd, const V: usize>(
        &self,
        simd: S,
        sums: [Vector<S>; V],
        row: u32,
        columns: usize,
        epilogue: Option<&EpilogueArgs>,
    ) {
        for (j, mut sum) in sums.into_iter().enumerate() {
            let (column, count) = (self.column + j * S::LANES, columns - j * S::LANES);
            let at = row as usize + column;
            // SAFETY: `count` values remain in this row of the target.
            unsafe {
                if self.accumulates {
                    sum = sum + simd.read(self.out.add(at), count);
                }
                if let Some(epilogue) = epilogue {
                    sum = epilogue.apply(simd, sum, column, at);
                }
                sum.write(self.out.add(at), count);
            }
        }
    }
}
