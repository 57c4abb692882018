//! cubek's flash attention, for the case that it covers: every row attends to every row, in `f16`, without a gradient.

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::ir::FloatKind;
use cubecl::prelude::*;
use cubek::attention::definition::{AccumulatorPrecision, AttentionGlobalTypes, AttentionOptions};
use cubek::attention::launch::{BlueprintStrategy, Strategy, launch_ref};
use cubek::attention::routines::blackbox_accelerated::BlackboxAcceleratedStrategy;

use super::buffer::{Buffer, launch};
use super::matmul::Arithmetic;
use crate::Precision;

/// Below this, rounding the row count up would waste most of the work.
const MIN_ROW_COUNT: usize = 128;

/// cubek loads queries straight into its tiles, so they must be `[heads, padded_count, depth]` in the tiles' type.
#[cube(launch)]
fn pack_queries<F: Float>(
    queries: &Array<f32>,
    out: &mut Array<F>,
    width: usize,
    depth: usize,
    padded_count: usize,
    #[define(F)] _dtype: StorageType,
) {
    if ABSOLUTE_POS < out.len() {
        let (head, row) = (ABSOLUTE_POS / depth / padded_count, ABSOLUTE_POS / depth % padded_count);
        let source_row = min(row, queries.len() / width - 1);
        out[ABSOLUTE_POS] = F::cast_from(queries[source_row * width + head * depth + ABSOLUTE_POS % depth]);
    }
}

/// The output, or `None` if the attention is not of that case or `precision` is `f32` on this device.
pub fn try_attend<R: CubeRuntime>(
    [queries, keys, values]: &[Buffer<R>; 3],
    head_count: usize,
    spans: &[Range<usize>],
    precision: Precision,
) -> Option<Buffer<R>> {
    let client = queries.client();
    let [row_count, width] = [queries.count_rows(), queries.width()];
    let depth = width / head_count;
    let is_dense = spans.len() == row_count
        && [keys, values].iter().all(|rows| rows.shape() == queries.shape())
        && spans.iter().all(|span| *span == (0..row_count));
    let plane_size = client.properties().hardware.plane_size_max as usize;
    if !is_dense
        || row_count < MIN_ROW_COUNT
        || ![16, 32, 48, 64].contains(&depth)
        || plane_size < 2
        || Arithmetic::select(client, precision).operand_type == FloatKind::F32
    {
        return None;
    }
    let strategy = match Arithmetic::select(client, Precision::F16).instruction_depth {
        Some(_) => {
            let tiling = BlackboxAcceleratedStrategy { num_planes: 4, seq_q: 1, seq_kv: 1 };
            Strategy::BlackboxAccelerated(BlueprintStrategy::Inferred(tiling))
        }
        None => Strategy::Unit(BlueprintStrategy::Inferred(())),
    };
    // A cube of either strategy takes a number of queries that divides this.
    let padded_count = row_count.next_multiple_of(8 * plane_size);
    let padded_shape = [1, head_count, padded_count, depth];
    let packed = queries.allocate_as(&padded_shape, DType::F16);
    let [half, single] = [DType::F16, DType::F32].map(StorageType::from);
    launch!(pack_queries, packed.threads(), queries.array(), packed.array(), width, depth, padded_count, half);

    let out = queries.allocate(&[padded_count, width]);
    let bind_heads =
        |rows: &Buffer<R>| rows.bind([1, head_count, rows.count_rows(), depth], [rows.len(), depth, width, 1]);
    launch_ref(
        strategy,
        client,
        packed.bind(padded_shape, [packed.len(), padded_count * depth, depth, 1]),
        bind_heads(keys),
        bind_heads(values),
        None,
        bind_heads(&out),
        &AttentionGlobalTypes { query: half, key: single, value: single, mask: DType::U32.into(), out: single },
        AttentionOptions { causal: false, accumulator_precision: AccumulatorPrecision::Strict(single) },
    )
    .expect("the shapes meet the strategy's preconditions");
    Some(out.view(0, queries.shape()))
}
