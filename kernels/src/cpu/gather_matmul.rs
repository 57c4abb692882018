//! Products of a few vectors with rows gathered from a table, where packing would not be amortised.
//!
//! `vectors` is `[heads, depth]` and `weights` is `[heads, rows]`. The three products are each
//! other's gradients.

use super::simd::{Lanes, Simd, Vector, dispatch};

/// Heads that share each load of a row.
const HEADS: usize = 4;
/// Vectors of a row that are held in registers at once.
const VECTORS: usize = 2;

/// Rows of `depth` values, which start at `starts` in a table.
#[derive(Clone, Copy)]
pub struct GatheredRows<'a> {
    pub starts: &'a [usize],
    pub depth: usize,
}

/// Calls `$kernel` on each group of heads, with the group's parts of `$weights` and `$vectors`.
macro_rules! by_heads {
    ($kernel:ident($gathered:expr, $table:expr, $weights:expr, $vectors:expr)) => {
        let (row_count, depth) = ($gathered.starts.len(), $gathered.depth);
        let heads = $weights.len().checked_div(row_count).unwrap_or(0);
        let grouped = heads - heads % HEADS;
        for head in (0..grouped).step_by(HEADS) {
            let (weights, vectors) = (head * row_count, head * depth);
            dispatch!($kernel::<HEADS>($gathered, $table, $weights, $vectors, [weights, vectors]));
        }
        for head in grouped..heads {
            let (weights, vectors) = (head * row_count, head * depth);
            dispatch!($kernel::<1>($gathered, $table, $weights, $vectors, [weights, vectors]));
        }
    };
}

impl GatheredRows<'_> {
    /// Sets `weights` to the dot product of each vector with each row.
    pub fn dot(self, table: &[f32], vectors: &[f32], weights: &mut [f32]) {
        by_heads!(dot(self, table, weights, vectors));
    }

    /// Adds to each vector its weighted sum of the rows.
    pub fn weighted_sum(self, table: &[f32], weights: &[f32], vectors: &mut [f32]) {
        by_heads!(weighted_sum(self, table, weights, vectors));
    }

    /// Adds to each row its weighted sum of the vectors.
    pub fn scatter_add(self, table: &mut [f32], weights: &[f32], vectors: &[f32]) {
        by_heads!(scatter_add(self, table, weights, vectors));
    }
}

/// The `H` rows of `width` that follow `start`.
#[inline(always)]
fn rows<const H: usize>(values: &[f32], start: usize, width: usize) -> [&[f32]; H] {
    let mut rows = [values; H];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &values[start + index * width..][..width];
    }
    rows
}

/// `V` whole vectors, or one that may be partial.
#[inline(always)]
fn load<S: Simd, const V: usize>(simd: S, values: &[f32]) -> [Vector<S>; V] {
    let mut vectors = [simd.splat(0.0); V];
    for (j, vector) in vectors.iter_mut().enumerate() {
        *vector = simd.load(&values[j * S::LANES..]);
    }
    vectors
}

#[inline(always)]
fn dot<S: Simd, const H: usize>(
    simd: S,
    GatheredRows { starts, depth }: GatheredRows,
    table: &[f32],
    weights: &mut [f32],
    vectors: &[f32],
    [first_weight, first_vector]: [usize; 2],
) {
    let vectors = rows::<H>(vectors, first_vector, depth);
    let whole = depth - depth % S::LANES;
    for first in (0..starts.len()).step_by(2) {
        let indices = [first, (first + 1).min(starts.len() - 1)];
        let rows = [&table[starts[indices[0]]..][..depth], &table[starts[indices[1]]..][..depth]];
        let mut sums = [[simd.splat(0.0); 2]; H];
        for c in simd.steps(whole) {
            // SAFETY: all the slices hold `depth` values.
            unsafe { dot_step(simd, vectors, rows, c, S::LANES, &mut sums) };
        }
        if whole < depth {
            // SAFETY: as above.
            unsafe { dot_step(simd, vectors, rows, whole, depth - whole, &mut sums) };
        }
        for (head, sums) in sums.iter().enumerate() {
            for (sum, row_index) in sums.iter().zip(indices) {
                weights[first_weight + head * starts.len() + row_index] = sum.sum();
            }
        }
    }
}

/// # Safety
/// Every slice must hold `count` values from `c` on.
#[inline(always)]
unsafe fn dot_step<S: Simd, const H: usize>(
    simd: S,
    vectors: [&[f32]; H],
    rows: [&[f32]; 2],
    c: usize,
    count: usize,
    sums: &mut [[Vector<S>; 2]; H],
) {
    for (vector, sums) in vectors.iter().zip(sums) {
        for (row, sum) in rows.iter().zip(sums) {
            // SAFETY: the caller guarantees these values.
            unsafe {
                let row = simd.read(row.as_ptr().add(c), count);
                *sum = simd.read(vector.as_ptr().add(c), count).mul_add(row, *sum);
            }
        }
    }
}

#[inline(always)]
fn weighted_sum<S: Simd, const H: usize>(
    simd: S,
    GatheredRows { starts, depth }: GatheredRows,
    table: &[f32],
    weights: &[f32],
    vectors: &mut [f32],
    [first_weight, first_vector]: [usize; 2],
) {
    let weights = rows::<H>(weights, first_weight, starts.len());
    let wide = VECTORS * S::LANES;
    let whole = depth - depth % wide;
    for c in (0..whole).step_by(wide) {
        let out = &mut vectors[first_vector + c..];
        sum_columns::<S, H, VECTORS>(simd, &table[c..], starts, weights, out, [depth, wide]);
    }
    for c in (whole..depth).step_by(S::LANES) {
        let (out, count) = (&mut vectors[first_vector + c..], S::LANES.min(depth - c));
        sum_columns::<S, H, 1>(simd, &table[c..], starts, weights, out, [depth, count]);
    }
}

/// Sums the first `count` columns into vectors that are `depth` apart.
#[inline(always)]
fn sum_columns<S: Simd, const H: usize, const V: usize>(
    simd: S,
    table: &[f32],
    starts: &[usize],
    weights: [&[f32]; H],
    vectors: &mut [f32],
    [depth, count]: [usize; 2],
) {
    let mut sums = [[simd.splat(0.0); V]; H];
    for (row_index, &start) in starts.iter().enumerate() {
        let row = load::<S, V>(simd, &table[start..][..count]);
        for (sums, weights) in sums.iter_mut().zip(&weights) {
            for (sum, row) in sums.iter_mut().zip(&row) {
                *sum = row.scale_add(weights[row_index], *sum);
            }
        }
    }
    for (head, sums) in sums.iter().enumerate() {
        let out = &mut vectors[head * depth..][..count];
        for (j, sum) in sums.iter().enumerate() {
            sum.add_to(&mut out[j * S::LANES..]);
        }
    }
}

#[inline(always)]
fn scatter_add<S: Simd, const H: usize>(
    simd: S,
    GatheredRows { starts, depth }: GatheredRows,
    table: &mut [f32],
    weights: &[f32],
    vectors: &[f32],
    [first_weight, first_vector]: [usize; 2],
) {
    let weights = rows::<H>(weights, first_weight, starts.len());
    let vectors = rows::<H>(vectors, first_vector, depth);
    for (row_index, &start) in starts.iter().enumerate() {
        let row = &mut table[start..][..depth];
        let mut factors = [simd.splat(0.0); H];
        for (factor, weights) in factors.iter_mut().zip(&weights) {
            *factor = simd.splat(weights[row_index]);
        }
        for c in simd.steps(depth) {
            let mut sum = simd.load(&row[c..]);
            for (vector, factor) in vectors.iter().zip(&factors) {
                sum = simd.load(&vector[c..]).mul_add(*factor, sum);
            }
            sum.store(&mut row[c..]);
        }
    }
}
