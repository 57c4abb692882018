//! Attention over spans of keys.
//!
//! Neighbouring queries whose spans start alike are done a block at a time by matrix products, and the
//! rest one by one. The weights are never stored: the backward pass computes them again.

use std::ops::Range;

use super::buffer::{ContiguousTensor, OutputBuffer};
use super::decode_attention::SingleQueryAttention;
use super::gather_matmul::GatheredRows;
use super::gemm::{TILE_ROWS, Target, multiply};
use super::packing::{Offsets, Packed, View};
use super::parallel::{FETCH_COST, blocks, rows_of, split_rows, sum_partials};
use super::softmax::{softmax, softmax_gradient};

/// The queries that must share a span to amortise packing its keys.
const MIN_SHARED_QUERIES: usize = 8;
/// Queries whose weights are held at once.
const BLOCK_QUERIES: usize = 6 * TILE_ROWS;

pub struct Attention {
    q: ContiguousTensor,
    k: ContiguousTensor,
    v: ContiguousTensor,
    heads: usize,
    spans: Vec<Range<usize>>,
}

impl Attention {
    pub fn new([q, k, v]: [ContiguousTensor; 3], heads: usize, spans: &[Range<usize>]) -> Self {
        let ([queries, width], keys) = (q.dims(), k.rows());
        assert_eq!([k.dims(), v.dims()], [[keys, width]; 2], "keys and values");
        assert!(width > 0 && width.is_multiple_of(heads), "heads split the width");
        assert_eq!(spans.len(), queries, "one span for each query");
        assert!(spans.iter().all(|span| span.end <= keys), "a span passes the last key");
        let spans = spans.to_vec();
        Self { q, k, v, heads, spans }
    }

    pub fn forward(&self) -> ContiguousTensor {
        let width = self.q.width();
        let mut out = vec![0.0; self.q.len()];
        split_rows(&mut out, width, self.cost(), |queries, out| {
            let (q, mut weights) = (rows_of(&self.q, width, &queries), Vec::new());
            let spans = &self.spans[queries];
            for (span, run) in group_queries(spans) {
                if run.len() < MIN_SHARED_QUERIES {
                    for query in run {
                        let row = query * width..(query + 1) * width;
                        self.attend_single_query(&spans[query], &q[row.clone()], &mut out[row], &mut weights);
                    }
                    continue;
                }
                self.for_each_head(span, run.len(), |head| {
                    let (k, v) = (head.prepare_for_dot(&self.k), head.prepare_for_sum(&self.v));
                    for block in blocks(run.clone(), BLOCK_QUERIES) {
                        head.compute_weights(&k, q, &block, spans, &mut weights);
                        head.weighted_sum(&v, &weights, out, &block);
                    }
                });
            }
        });
        self.q.with(out)
    }

    /// One query's result. If it is the only query, threads share its heads.
    fn attend_single_query(&self, span: &Range<usize>, query: &[f32], out: &mut [f32], weights: &mut Vec<f32>) {
        let (width, depth) = (query.len(), query.len() / self.heads);
        let from = |head: usize| {
            let start = span.start * width + head * depth;
            SingleQueryAttention { keys: &self.k[start..], values: &self.v[start..], rows: span.len(), width, depth }
        };
        if self.spans.len() > 1 {
            return from(0).forward(query, out, weights);
        }
        split_rows(out, depth, 2 * span.len() * depth * FETCH_COST, |heads, out| {
            from(heads.start).forward(rows_of(query, depth, &heads), out, &mut Vec::new());
        });
    }

    /// The gradients of the queries, the keys and the values.
    pub fn backward(&self, gradient: &[f32]) -> [ContiguousTensor; 3] {
        let width = self.q.width();
        let mut dq = vec![0.0; self.q.len()];
        let parts = split_rows(&mut dq, width, self.cost(), |queries, dq| {
            let (q, gradient) = (rows_of(&self.q, width, &queries), rows_of(gradient, width, &queries));
            let (mut dk, mut dv) = (vec![0.0; self.k.len()], vec![0.0; self.v.len()]);
            let (mut weights, mut score_gradients) = (Vec::new(), Vec::new());
            let spans = &self.spans[queries];
            for (span, run) in group_queries(spans) {
                self.for_each_head(span, run.len(), |head| {
                    let (k, v) = (head.prepare_for_dot(&self.k), head.prepare_for_dot(&self.v));
                    let k_for_sum = head.prepare_for_sum(&self.k);
                    for block in blocks(run.clone(), BLOCK_QUERIES) {
                        head.compute_weights(&k, q, &block, spans, &mut weights);
                        head.scatter_add(&mut dv, &weights, gradient, &block);
                        head.dot(&v, gradient, &block, &mut score_gradients);
                        softmax_gradient(&mut score_gradients, &weights, head.keys(), head.scale());
                        head.weighted_sum(&k_for_sum, &score_gradients, dq, &block);
                        head.scatter_add(&mut dk, &score_gradients, q, &block);
                    }
                });
            }
            (dk, dv)
        });
        let (dk, dv): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        [self.q.with(dq), self.k.with(sum_partials(dk)), self.v.with(sum_partials(dv))]
    }

    /// Visits each head on a span that this many queries share.
    fn for_each_head(&self, span: &Range<usize>, query_count: usize, mut visit: impl FnMut(&Head)) {
        let width = self.q.width();
        let depth = width / self.heads;
        let starts: Vec<usize> = span.clone().map(|key| key * width).collect();
        let tiles = (query_count >= MIN_SHARED_QUERIES).then(|| Tiles {
            keys: Offsets::at(span.start * width).by(span.len(), width),
            queries: Offsets::every(BLOCK_QUERIES, width),
            channels: Offsets::every(depth, 1),
            weight_rows: Offsets::every(BLOCK_QUERIES, span.len()),
            weight_columns: Offsets::every(span.len(), 1),
        });
        for column in (0..width).step_by(depth) {
            let head = Head { gathered: GatheredRows { starts: &starts, depth }, tiles: tiles.as_ref(), column, width };
            visit(&head);
        }
    }

    /// The multiply-adds of an average query.
    fn cost(&self) -> usize {
        let keys: usize = self.spans.iter().map(|span| span.len()).sum();
        4 * self.q.width() * keys / self.spans.len().max(1)
    }
}

/// The runs of queries whose spans start alike and do not shrink, each with its last span. Empty spans are left out.
fn group_queries(spans: &[Range<usize>]) -> impl Iterator<Item = (&Range<usize>, Range<usize>)> {
    let grows = |a: &Range<usize>, b: &Range<usize>| !a.is_empty() && a.start == b.start && a.end <= b.end;
    let group_queries = spans.chunk_by(grows).flat_map(|run| {
        // Causal spans are cut into blocks, so that few keys are masked.
        run.chunks(if run[0] == run[run.len() - 1] { run.len() } else { 3 * BLOCK_QUERIES })
    });
    let indexed = group_queries.scan(0, |end, group| {
        *end += group.len();
        Some((&group[group.len() - 1], *end - group.len()..*end))
    });
    indexed.filter(|(span, _)| !span.is_empty())
}

/// The offsets with which a block of queries is multiplied.
struct Tiles {
    keys: Offsets,
    queries: Offsets,
    channels: Offsets,
    weight_rows: Offsets,
    weight_columns: Offsets,
}

impl Tiles {
    fn vectors<'a>(&'a self, values: &'a [f32], queries: usize) -> View<'a> {
        View::new(values, &self.queries[..queries], &self.channels)
    }

    fn weights<'a>(&'a self, values: &'a [f32], queries: usize) -> View<'a> {
        View::new(values, &self.weight_rows[..queries], &self.weight_columns)
    }
}

/// One head's part of the keys or the values in a span.
enum Table<'a> {
    InPlace(&'a [f32]),
    Packed(&'a Tiles, Packed),
}

/// One head on one span. Its products are those of [`GatheredRows`], for a block of queries.
struct Head<'a> {
    gathered: GatheredRows<'a>,
    tiles: Option<&'a Tiles>,
    /// The head's first column, in rows of `width`.
    column: usize,
    width: usize,
}

impl<'a> Head<'a> {
    fn keys(&self) -> usize {
        self.gathered.starts.len()
    }

    fn scale(&self) -> f32 {
        (self.gathered.depth as f32).sqrt().recip()
    }

    /// Where this head's part of a query starts.
    fn start(&self, query: usize) -> usize {
        query * self.width + self.column
    }

    fn prepare_for_dot(&self, all: &'a [f32]) -> Table<'a> {
        self.table(all, |view| view.transposed())
    }

    fn prepare_for_sum(&self, all: &'a [f32]) -> Table<'a> {
        self.table(all, |view| view)
    }

    fn table(&self, all: &'a [f32], arrange: fn(View) -> View) -> Table<'a> {
        let values = &all[self.column..];
        self.tiles.map_or(Table::InPlace(values), |tiles| {
            let view = View::new(values, &tiles.keys, &tiles.channels);
            Table::Packed(tiles, Packed::new(arrange(view)))
        })
    }

    /// The block's weights on the keys, which are zero beyond each query's own span.
    fn compute_weights(
        &self,
        keys: &Table,
        queries: &[f32],
        block: &Range<usize>,
        spans: &[Range<usize>],
        weights: &mut Vec<f32>,
    ) {
        self.dot(keys, queries, block, weights);
        for (row, span) in weights.chunks_mut(self.keys()).zip(&spans[block.clone()]) {
            row[span.len()..].fill(f32::NEG_INFINITY);
        }
        softmax(weights, self.keys(), self.scale());
    }

    fn dot(&self, table: &Table, vectors: &[f32], block: &Range<usize>, weights: &mut Vec<f32>) {
        weights.resize(block.len() * self.keys(), 0.0);
        match table {
            Table::InPlace(table) => {
                for (query, weights) in block.clone().zip(weights.chunks_mut(self.keys())) {
                    self.gathered.dot(table, &vectors[self.start(query)..], weights);
                }
            }
            Table::Packed(tiles, table) => multiply(
                tiles.vectors(&vectors[self.start(block.start)..], block.len()),
                table.panels(),
                Target::overwrite(OutputBuffer::new(weights), &tiles.weight_rows[..block.len()]),
            ),
        }
    }

    fn weighted_sum(&self, table: &Table, weights: &[f32], vectors: &mut [f32], block: &Range<usize>) {
        match table {
            Table::InPlace(table) => {
                for (query, weights) in block.clone().zip(weights.chunks(self.keys())) {
                    self.gathered.weighted_sum(table, weights, &mut vectors[self.start(query)..]);
                }
            }
            Table::Packed(tiles, table) => {
                let output_buffer = OutputBuffer::new(&mut vectors[self.start(block.start)..]);
                let target = Target::add(output_buffer, &tiles.queries[..block.len()]);
                multiply(tiles.weights(weights, block.len()), table.panels(), target);
            }
        }
    }

    fn scatter_add(&self, all: &mut [f32], weights: &[f32], vectors: &[f32], block: &Range<usize>) {
        let table = &mut all[self.column..];
        match self.tiles {
            None => {
                for (query, weights) in block.clone().zip(weights.chunks(self.keys())) {
                    self.gathered.scatter_add(table, weights, &vectors[self.start(query)..]);
                }
            }
            Some(tiles) => multiply(
                tiles.weights(weights, block.len()).transposed(),
                Packed::new(tiles.vectors(&vectors[self.start(block.start)..], block.len())).panels(),
                Target::add(OutputBuffer::new(table), &tiles.keys),
            ),
        }
    }
}
