//! The loss's targets as arrays of a fixed size. `scripts/gpu/network.py` reads them.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::targets::{TargetBuilder, TokenTarget};
use crate::AnchoredConfig;
use crate::dataset::Sample;
use crate::schema::Schema;
use crate::task::Task;

/// Teacher-forcing rows of a crop, and values in a row.
const ROW_COUNT: usize = 189;
const ROW_WIDTH: usize = 32;

/// The heatmap weights `[cells, 4]` of `sample`, then its rows `[ROW_COUNT, ROW_WIDTH]`. Streams that do not fit are omitted.
pub fn export_targets(sample: &Sample, schema: &Schema, tasks: &[Task], rng: &mut StdRng) -> Vec<f32> {
    let (heatmap, mut streams) =
        TargetBuilder::new(&AnchoredConfig::default(), schema, tasks, rng).build_targets(0, sample);
    streams.shuffle(rng);
    let mut rows = Vec::with_capacity(ROW_COUNT);
    for stream in streams {
        let first_row = rows.len();
        if first_row + stream.len() <= ROW_COUNT {
            rows.extend(stream.iter().map(|step| encode_row(step, first_row, sample.exact)));
        }
    }
    rows.resize(ROW_COUNT, [0.0; ROW_WIDTH]);
    let weights =
        heatmap.positive.iter().zip(&heatmap.negative).flat_map(|(positive, negative)| [*positive, *negative]);
    weights.flatten().chain(rows.into_iter().flatten()).collect()
}

fn encode_row(step: &TokenTarget, first_row: usize, is_exact: bool) -> [f32; ROW_WIDTH] {
    let query = step.query;
    let center = query.cursor.round();
    let mut row = [0.0; ROW_WIDTH];
    row[..4].copy_from_slice(&[1.0, first_row as f64, center.x, center.y]);
    row[4..7].copy_from_slice(&[query.token, query.step, query.task].map(|index| index as f64));
    row[7..15].copy_from_slice(&query.geometry().map(f64::from));
    row[15] = step.token as f64;
    if let Some((position, spread)) = step.position {
        row[16..20].copy_from_slice(&[1.0, position.x - center.x, position.y - center.y, spread]);
    }
    if let Some(corners) = step.corners {
        row[20] = 1.0;
        let offsets = corners.map(|corner| [corner.x - query.cursor.x, corner.y - query.cursor.y]);
        row[21..29].copy_from_slice(offsets.as_flattened());
    }
    row[29] = (!is_exact).into();
    row.map(|value| if value.is_finite() { value as f32 } else { 0.0 })
}
