//! Sharing work between threads.
//!
//! Each thread gets one run of neighbouring items, and results are combined in order, so a given
//! number of threads always gives the same answer.

use std::mem::MaybeUninit;
use std::ops::Range;

use rayon::prelude::*;

use super::simd::accumulate;

/// The multiply-adds that amortise waking a thread.
const MIN_WORK_PER_THREAD: usize = 1 << 21;
/// The multiply-adds that take as long as passing one value through memory.
pub const VALUE_COST: usize = 16;
/// The same for a step of decoding, which waits for each value and keeps the other threads awake.
pub const FETCH_COST: usize = 64;
/// The values that [`map_rows`] hands over at once: few enough to stay in the first-level cache.
const BLOCK: usize = 2048;

/// The items for each thread, when an item costs `cost` multiply-adds.
fn compute_chunk_size(items: usize, cost: usize) -> usize {
    let threads = match items.saturating_mul(cost) / MIN_WORK_PER_THREAD {
        0 | 1 => 1,
        thread_count => thread_count.min(rayon::current_num_threads()),
    };
    items.div_ceil(threads)
}

/// Cuts a range into pieces of `size`, the last of which may be shorter.
pub fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = range.end;
    (range.step_by(size.max(1))).map(move |start| start..end.min(start + size))
}

/// Runs `job` on each thread's items, and at least once.
pub fn split<R: Send>(items: usize, cost: usize, job: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
    let chunk_size = compute_chunk_size(items, cost);
    if chunk_size == items {
        return vec![job(0..items)];
    }
    let runs: Vec<_> = blocks(0..items, chunk_size).collect();
    runs.into_par_iter().map(&job).collect()
}

/// Like [`split`] over the rows of `out`, giving each job its own.
pub fn split_rows<T: Send, R: Send>(
    out: &mut [T],
    width: usize,
    cost: usize,
    job: impl Fn(Range<usize>, &mut [T]) -> R + Sync,
) -> Vec<R> {
    let rows = out.len().checked_div(width).unwrap_or(0);
    let chunk_size = compute_chunk_size(rows, cost);
    if chunk_size == rows {
        return vec![job(0..rows, out)];
    }
    (out.par_chunks_mut(chunk_size * width).enumerate())
        .map(|(run, out)| job(run * chunk_size..run * chunk_size + out.len() / width, out))
        .collect()
}

/// Builds a `[rows, width]` matrix from blocks of rows, which `job` receives as zeros.
///
/// Zeroing a block just before its use is nearly free, unlike a pass over the whole matrix.
pub fn map_rows([rows, width]: [usize; 2], cost: usize, job: impl Fn(Range<usize>, &mut [f32]) + Sync) -> Vec<f32> {
    let len = rows * width;
    let mut values = Vec::with_capacity(len);
    let spare = &mut values.spare_capacity_mut()[..len];
    split_rows(spare, width, cost, |run, out| {
        let first = run.start;
        for block in blocks(run, BLOCK.div_ceil(width.max(1))) {
            let out = &mut out[(block.start - first) * width..(block.end - first) * width];
            out.fill(MaybeUninit::new(0.0));
            // SAFETY: the line above initialised it.
            job(block, unsafe { out.assume_init_mut() });
        }
    });
    // SAFETY: the blocks cover every row.
    unsafe { values.set_len(len) };
    values
}

/// Some rows of a row-major matrix.
pub fn rows_of<'a>(matrix: &'a [f32], width: usize, rows: &Range<usize>) -> &'a [f32] {
    &matrix[rows.start * width..rows.end * width]
}

/// Adds up the threads' partial sums.
pub fn sum_partials(parts: impl IntoIterator<Item = Vec<f32>>) -> Vec<f32> {
    let sum = parts.into_iter().reduce(|mut sum, part| {
        accumulate(&mut sum, &part);
        sum
    });
    sum.unwrap_or_default()
}
