//! The targets of a batch as arrays, which the loader's threads build and the loss only uploads.

use rand::rngs::StdRng;

use super::hard_negatives::{Candidates, NEGATIVES_PER_CROP};
use super::targets::{TargetBuilder, TokenTarget};
use crate::AnchoredConfig;
use crate::dataset::Sample;
use crate::layout::anchored::model::decoder::Query;
use crate::layout::anchored::model::local_attention::{Grid, OFFSETS};
use crate::layout::anchored::model::vocabulary::{self, BINS, END, LABEL_SMOOTHING};
use crate::schema::Schema;
use crate::task::Task;

/// The weight of a coordinate, beside 1 for a symbol.
const SHAPE_WEIGHT: f32 = 0.15;

/// A row is one step of a stream. The rows of the hard negatives, which the device chooses, come last.
pub struct BatchTargets {
    /// `[cells, 2]`: each cell's weight as a positive, and as a negative.
    pub heatmap_weights: [Vec<f32>; 2],
    pub instance_count: usize,
    pub queries: Vec<Query>,
    pub stream_lengths: Vec<usize>,
    /// `[labelled rows, window]`: the memory's rows around each cursor.
    pub windows: Vec<i32>,
    pub candidates: Candidates,
    /// The expected token of each row.
    pub tokens: Vec<i32>,
    /// 1 for each labelled row that expects a symbol or an end, and 0 for a coordinate.
    pub is_symbol: Vec<f32>,
    /// `[rows, vocabulary]`: the weight of each token's log-probability.
    pub token_weights: Vec<f32>,
    /// `[rows, window]`: bilinear weights at an exact position, and a Gaussian around an estimated one.
    pub pointer_weights: [Vec<f32>; 2],
    /// `[rows, 8]`: the corners in cells from the cursor, and 1 where they are known.
    pub corners: [Vec<f32>; 2],
    /// The memory's rows at the characters whose positions are exact.
    pub character_rows: Vec<usize>,
    /// `[characters, symbols]`, one-hot.
    pub character_symbols: Vec<f32>,
}

/// A matrix with a row of `width` for each of `items`, which starts at zero and which `fill` fills.
fn build_matrix<T>(items: &[T], width: usize, fill: impl Fn(&T, &mut [f32])) -> Vec<f32> {
    let mut values = vec![0.0; items.len() * width];
    items.iter().zip(values.chunks_mut(width.max(1))).for_each(|(item, row)| fill(item, row));
    values
}

/// A coordinate shares its weight with the bins beside it.
fn fill_token_weights(step: &TokenTarget, row: &mut [f32]) {
    if BINS.contains(&step.token) {
        for (bin, fraction) in (step.token - 1..).zip([0.25, 0.5, 0.25]) {
            row[bin.clamp(BINS.start, BINS.end - 1)] += fraction * SHAPE_WEIGHT;
        }
    } else {
        row.fill(LABEL_SMOOTHING / row.len() as f32);
        row[step.token] += 1.0 - LABEL_SMOOTHING;
    }
}

/// A step that has no position of the kind `is_exact` gets the weights for which its term of the loss is 0.
fn fill_pointer_weights(step: &TokenTarget, is_exact: bool, row: &mut [f32]) {
    let Some((position, spread)) = step.position.filter(|(_, spread)| (*spread == 0.0) == is_exact) else {
        return row.fill(if is_exact { 0.0 } else { 1.0 });
    };
    let from_centre = position - step.query.cursor.round();
    for (weight, &offset) in row.iter_mut().zip(OFFSETS.iter()) {
        let gap = offset - from_centre;
        *weight = match is_exact {
            true => (1.0 - gap.x.abs()).max(0.0) * (1.0 - gap.y.abs()).max(0.0),
            false => (-gap.hypot2() / (2.0 * spread * spread)).max(-12.0).exp(),
        } as f32;
    }
}

fn fill_corners(step: &TokenTarget, row: &mut [f32]) {
    for (pair, &corner) in row.as_chunks_mut().0.iter_mut().zip(step.corners.iter().flatten()) {
        let offset = corner - step.query.cursor;
        *pair = [offset.x as f32, offset.y as f32];
    }
}

impl BatchTargets {
    /// For crops of one size, whose sides are whole cells.
    pub fn new(config: &AnchoredConfig, schema: &Schema, samples: &[Sample], tasks: &[Task], rng: &mut StdRng) -> Self {
        let mut builder = TargetBuilder::new(config, schema, tasks, rng);
        let (heatmaps, streams): (Vec<_>, Vec<_>) =
            samples.iter().enumerate().map(|(crop, sample)| builder.build_targets(crop, sample)).unzip();
        let positive = Vec::from_iter(heatmaps.iter().flat_map(|heatmap| &heatmap.positive).copied());
        let negative = Vec::from_iter(heatmaps.iter().flat_map(|heatmap| &heatmap.negative).copied());
        let column_count = samples[0].image.width() as usize / config.get_cell_side(schema.symbols.content());
        let cell_count = positive.len() / samples.len();
        let build_grid =
            |crop| Grid { column_count, rows: (1 + (crop * cell_count) as u32..).take(cell_count).collect() };
        let grids = Vec::from_iter((0..samples.len()).map(build_grid));

        let mut stream_lengths = Vec::from_iter(streams.iter().flatten().map(Vec::len));
        let mut steps = Vec::from_iter(streams.into_iter().flatten().flatten());
        let windows = steps.iter().flat_map(|step| grids[step.query.grid].list_window(step.query.cursor));
        let windows = windows.map(u32::cast_signed).collect();
        let is_symbol = steps.iter().map(|step| (!BINS.contains(&step.token)).into()).collect();
        let find_character = |step: &TokenTarget| {
            let (position, _) = step.position.filter(|(_, spread)| *spread == 0.0)?;
            Some((grids[step.query.grid].get_row(position) as usize, step.token - BINS.end))
        };
        let (character_rows, symbols): (Vec<usize>, Vec<usize>) = steps.iter().filter_map(find_character).unzip();
        // The input of a stream that starts on a cell is the same on every cell. Only its window differs.
        for _ in 0..NEGATIVES_PER_CROP * samples.len() {
            steps.push(TokenTarget {
                query: Query::start(0, Default::default()),
                token: END,
                position: None,
                corners: None,
            });
            stream_lengths.push(1);
        }

        let token_count = vocabulary::list_symbol_tokens(&schema.symbols).end + schema.attributes.count_tokens();
        let build_pointer_weights =
            |is_exact| build_matrix(&steps, OFFSETS.len(), |step, row| fill_pointer_weights(step, is_exact, row));
        let is_known = build_matrix(&steps, 8, |step, row| row.fill(step.corners.is_some().into()));
        Self {
            instance_count: positive.iter().filter(|cell| cell[0] > 0.0).count(),
            candidates: Candidates::new(&grids, &negative),
            heatmap_weights: [positive, negative].map(Vec::into_flattened),
            queries: steps.iter().map(|step| step.query).collect(),
            stream_lengths,
            windows,
            tokens: steps.iter().map(|step| step.token as i32).collect(),
            is_symbol,
            token_weights: build_matrix(&steps, token_count, fill_token_weights),
            pointer_weights: [true, false].map(build_pointer_weights),
            corners: [build_matrix(&steps, 8, fill_corners), is_known],
            character_rows,
            character_symbols: build_matrix(&symbols, schema.symbols.names().len(), |&symbol, row| row[symbol] = 1.0),
        }
    }
}
