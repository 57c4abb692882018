//! Gathering and scattering rows by index.

use burn_cubecl::CubeRuntime;
use cubecl::features::AtomicUsage;
use cubecl::ir::{ElemType, FloatKind, Type};
use cubecl::prelude::*;

use super::buffer::{Buffer, launch};

/// `rows` is `[tables, stride]`.
#[cube(launch)]
fn sum_gathered_rows(
    tables: &Sequence<Array<f32>>,
    rows: &Array<u32>,
    out: &mut Array<f32>,
    width: usize,
    stride: usize,
) {
    if ABSOLUTE_POS < out.len() {
        let mut sum = 0.0f32;
        #[unroll]
        for index in 0..tables.len() {
            let table = tables.index(index);
            sum += table[rows[index * stride + ABSOLUTE_POS / width] as usize * width + ABSOLUTE_POS % width];
        }
        out[ABSOLUTE_POS] = sum;
    }
}

#[cube(launch)]
fn write_cache_rows(
    new_keys: &Array<f32>,
    new_values: &Array<f32>,
    rows: &Array<u32>,
    keys: &mut Array<f32>,
    values: &mut Array<f32>,
    width: usize,
) {
    if ABSOLUTE_POS < new_keys.len() {
        let index = rows[ABSOLUTE_POS / width] as usize * width + ABSOLUTE_POS % width;
        keys[index] = new_keys[ABSOLUTE_POS];
        values[index] = new_values[ABSOLUTE_POS];
    }
}

#[derive(CubeType, CubeLaunch)]
struct ScatterArgs {
    /// `[queries, size]`.
    rows: Array<u32>,
    /// `[queries, heads, size]`, or ones.
    weights: ComptimeOption<Array<f32>>,
    /// `[queries, heads, depth]`.
    vectors: Array<f32>,
    head_count: usize,
    size: usize,
    depth: usize,
    scale: f32,
}

/// Adds to `table`, whose values are `f32` or, where the device cannot add those atomically, their bits.
#[cube(launch)]
fn add_to_rows<A: Numeric>(args: &ScatterArgs, table: &mut Array<Atomic<A>>, #[comptime] adds_floats: bool) {
    if ABSOLUTE_POS < args.vectors.len() {
        let (owner, column) = (ABSOLUTE_POS / args.depth, ABSOLUTE_POS % args.depth);
        let (query, head) = (owner / args.head_count, owner % args.head_count);
        // The heads of a query divide its rows between them, and each adds for all.
        for index in range_stepped(head, args.size, args.head_count) {
            let mut sum = 0.0f32;
            for other_owner in owner - head..owner - head + args.head_count {
                let weight: ComptimeOption<f32> = args.weights.as_ref().map(|all| all[other_owner * args.size + index]);
                sum += weight.unwrap_or(1.0) * args.vectors[other_owner * args.depth + column];
            }
            sum *= args.scale;
            let target = args.rows[query * args.size + index] as usize * args.depth + column;
            if adds_floats {
                table[target].fetch_add(A::cast_from(sum));
            } else {
                // Emulates an atomic add with swaps. A concurrent store is added in the next iteration.
                while sum != 0.0 {
                    let more = f32::reinterpret(table[target].swap(A::from_int(0))) + sum;
                    sum = f32::reinterpret(table[target].swap(A::reinterpret(more)));
                }
            }
        }
    }
}

/// The sums of the rows `rows[i]` of each `tables[i]`, and each of `rows` on the device.
pub fn gather_sum<R: CubeRuntime, const N: usize>(
    tables: &[Buffer<R>; N],
    rows: [&[usize]; N],
) -> (Buffer<R>, [Buffer<R>; N]) {
    let out = tables[0].allocate(&[rows[0].len(), tables[0].width()]);
    for (table, rows) in tables.iter().zip(rows) {
        assert_eq!([rows.len(), table.width()], out.shape(), "as many rows of one width from each table");
        assert!(rows.iter().all(|&row| row < table.count_rows()), "a row beyond the table");
    }
    let stride = out.align(out.count_rows());
    let indices = out.upload_indices(rows.iter().flat_map(|rows| rows.iter().copied().chain(0..).take(stride)));
    let tables = tables.iter().map(Buffer::array).collect();
    launch!(sum_gathered_rows, out.threads(), tables, indices.array(), out.array(), out.width(), stride);
    let indices = std::array::from_fn(|table| indices.view(table * stride, &[out.count_rows(), 1]));
    (out, indices)
}

/// Both `caches` with the rows of `new` at `rows`, in place if nothing shares them.
pub fn scatter_rows<R: CubeRuntime>(caches: [Buffer<R>; 2], rows: &[usize], new: [Buffer<R>; 2]) -> [Buffer<R>; 2] {
    for (cache, new) in caches.iter().zip(&new) {
        assert_eq!(
            [new.shape(), cache.shape()],
            [&[rows.len(), cache.width()], caches[0].shape()],
            "the new rows' shape"
        );
    }
    assert!(rows.iter().all(|&row| row < caches[0].count_rows()), "a row beyond the cache");
    let caches = caches.map(Buffer::into_unique);
    let [keys, values] = caches.each_ref().map(Buffer::array);
    let rows = new[0].upload_indices(rows.iter().copied()).array();
    launch!(write_cache_rows, new[0].threads(), new[0].array(), new[1].array(), rows, keys, values, new[0].width());
    caches
}

/// A table of `shape`, in which each row sums the `vectors` of the queries whose `rows` hold it, times `weights`
/// and `scale`.
pub fn scatter_add<R: CubeRuntime>(
    shape: &[usize],
    rows: &Buffer<R>,
    weights: Option<&Buffer<R>>,
    vectors: &Buffer<R>,
    scale: f32,
) -> Buffer<R> {
    let out = vectors.allocate_zeros(shape);
    let head_count = vectors.len() / out.width() / rows.count_rows().max(1);
    let weights = weights.map(Buffer::array).into();
    let args =
        ScatterArgsLaunch::new(rows.array(), weights, vectors.array(), head_count, rows.width(), out.width(), scale);
    let atomic = Type::new(StorageType::Atomic(ElemType::Float(FloatKind::F32)));
    if out.client().properties().atomic_type_usage(atomic).contains(AtomicUsage::Add) {
        launch!(add_to_rows<f32>, vectors.threads(), args, out.array(), true);
    } else {
        launch!(add_to_rows<u32>, vectors.threads(), args, out.array(), false);
    }
    out
}
