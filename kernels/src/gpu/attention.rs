//! Attention in which each query has its own span of keys, with an online softmax, so that no score is stored.
//!
//! The gradients recompute the weights from each query's log-sum-exp, as FlashAttention's do.

use std::ops::Range;

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{
    Buffer, MIN_SCORE, ROW_THREADS, launch, max_cube, reduce_cube, select_vector_size, sum_cube, sum_vector,
};

/// With fewer heads of queries than this, a cube shares the keys of each, so that a decoding step occupies the GPU.
const MIN_THREAD_COUNT: usize = 4096;
/// Sharing needs shared memory for each channel of a head.
const MAX_SHARED_DEPTH: usize = 64;

#[derive(CubeType, CubeLaunch)]
struct AttentionArgs<N: Size> {
    queries: Array<Vector<f32, N>>,
    keys: Array<Vector<f32, N>>,
    values: Array<Vector<f32, N>>,
    /// The start and the end of each query's span.
    spans: Array<u32>,
    head_count: usize,
    scale: f32,
    /// The vectors of one head in a row.
    #[cube(comptime)]
    depth: usize,
}

#[cube]
impl<N: Size> AttentionArgs<N> {
    fn get_start(&self, row: usize, head: usize) -> usize {
        (row * self.head_count + head) * comptime![self.depth]
    }

    fn get_span(&self, query: usize) -> (usize, usize) {
        (self.spans[2 * query] as usize, self.spans[2 * query + 1] as usize)
    }

    /// Zeros for one head, in registers.
    fn allocate_head(&self) -> Array<Vector<f32, N>> {
        let mut registers = Array::<Vector<f32, N>>::new(comptime![self.depth]);
        #[unroll]
        for index in 0..comptime![self.depth] {
            registers[index] = Vector::new(0.0);
        }
        registers
    }

    /// Adds `weight` times the head at `start` of `rows` to `registers`.
    fn accumulate(
        &self,
        registers: &mut Array<Vector<f32, N>>,
        weight: f32,
        rows: &Array<Vector<f32, N>>,
        start: usize,
    ) {
        #[unroll]
        for index in 0..comptime![self.depth] {
            registers[index] += Vector::new(weight) * rows[start + index];
        }
    }

    fn load_head(&self, weight: f32, rows: &Array<Vector<f32, N>>, start: usize) -> Array<Vector<f32, N>> {
        let mut registers = self.allocate_head();
        self.accumulate(&mut registers, weight, rows, start);
        registers
    }

    fn store_head(
        &self,
        registers: &Array<Vector<f32, N>>,
        weight: f32,
        rows: &mut Array<Vector<f32, N>>,
        start: usize,
    ) {
        #[unroll]
        for index in 0..comptime![self.depth] {
            rows[start + index] = Vector::new(weight) * registers[index];
        }
    }

    fn dot(&self, registers: &Array<Vector<f32, N>>, rows: &Array<Vector<f32, N>>, start: usize) -> f32 {
        let mut sum = Vector::<f32, N>::new(0.0);
        #[unroll]
        for index in 0..comptime![self.depth] {
            sum += registers[index] * rows[start + index];
        }
        sum_vector(sum)
    }
}

/// A thread, or a cube if `is_shared`, for each entry of `normalisers`, which is `[heads, queries]`.
#[cube(launch)]
fn attend<N: Size>(
    args: &AttentionArgs<N>,
    out: &mut Array<Vector<f32, N>>,
    normalisers: &mut Array<f32>,
    #[comptime] is_shared: bool,
) {
    let thread_count = comptime![if is_shared { ROW_THREADS } else { 1 }];
    let owner = if is_shared { CUBE_POS } else { ABSOLUTE_POS };
    if owner < normalisers.len() {
        let thread = UNIT_POS as usize % thread_count;
        let (head, query) = (owner / (args.spans.len() / 2), owner % (args.spans.len() / 2));
        let (first_key, end_key) = args.get_span(query);
        let scaled_query = args.load_head(args.scale, &args.queries, args.get_start(query, head));
        let mut sums = args.allocate_head();
        let mut max_score = MIN_SCORE.runtime();
        let mut total = 0.0f32;
        for key in range_stepped(first_key + thread, end_key, thread_count) {
            let start = args.get_start(key, head);
            let score = args.dot(&scaled_query, &args.keys, start);
            let new_max = max(max_score, score);
            let (decay, weight) = ((max_score - new_max).exp(), (score - new_max).exp());
            #[unroll]
            for index in 0..comptime![args.depth] {
                sums[index] *= Vector::new(decay);
            }
            args.accumulate(&mut sums, weight, &args.values, start);
            total = total * decay + weight;
            max_score = new_max;
        }
        if is_shared {
            let new_max = max_cube(max_score);
            let decay = (max_score - new_max).exp();
            #[unroll]
            for index in 0..comptime![args.depth] {
                sums[index] = reduce_cube(sums[index] * Vector::new(decay), false);
            }
            total = sum_cube(total * decay);
            max_score = new_max;
        }
        if thread == 0 {
            // The total is at least 1, unless the span is empty.
            let divisor = max(total, 0.5);
            args.store_head(&sums, 1.0 / divisor, out, args.get_start(query, head));
            normalisers[owner] = max_score + divisor.ln();
        }
    }
}

/// Also writes `deltas`: the dot product of each head's output with its gradient.
#[cube(launch)]
fn write_query_gradients<N: Size>(
    args: &AttentionArgs<N>,
    output: &Array<Vector<f32, N>>,
    gradient: &Array<Vector<f32, N>>,
    normalisers: &Array<f32>,
    deltas: &mut Array<f32>,
    out: &mut Array<Vector<f32, N>>,
) {
    if ABSOLUTE_POS < normalisers.len() {
        let (head, query) = (ABSOLUTE_POS / (args.spans.len() / 2), ABSOLUTE_POS % (args.spans.len() / 2));
        let (first_key, end_key) = args.get_span(query);
        let query_start = args.get_start(query, head);
        let scaled_query = args.load_head(args.scale, &args.queries, query_start);
        let head_gradient = args.load_head(1.0, gradient, query_start);
        let delta = args.dot(&head_gradient, output, query_start);
        let mut sums = args.allocate_head();
        for key in first_key..end_key {
            let start = args.get_start(key, head);
            let weight = (args.dot(&scaled_query, &args.keys, start) - normalisers[ABSOLUTE_POS]).exp();
            let score_gradient = weight * (args.dot(&head_gradient, &args.values, start) - delta);
            args.accumulate(&mut sums, score_gradient, &args.keys, start);
        }
        args.store_head(&sums, args.scale, out, query_start);
        deltas[ABSOLUTE_POS] = delta;
    }
}

/// A thread for each head of a key. `readers` has a range of queries for each key, which holds all that attend to it.
#[cube(launch)]
fn write_key_gradients<N: Size>(
    args: &AttentionArgs<N>,
    readers: &Array<u32>,
    gradient: &Array<Vector<f32, N>>,
    normalisers: &Array<f32>,
    deltas: &Array<f32>,
    key_gradients: &mut Array<Vector<f32, N>>,
    value_gradients: &mut Array<Vector<f32, N>>,
) {
    let (head, key) = (ABSOLUTE_POS / (readers.len() / 2), ABSOLUTE_POS % (readers.len() / 2));
    if head < args.head_count {
        let key_start = args.get_start(key, head);
        let scaled_key = args.load_head(args.scale, &args.keys, key_start);
        let value = args.load_head(1.0, &args.values, key_start);
        let mut key_sums = args.allocate_head();
        let mut value_sums = args.allocate_head();
        for query in readers[2 * key] as usize..readers[2 * key + 1] as usize {
            let (first_key, end_key) = args.get_span(query);
            if first_key <= key && key < end_key {
                let (start, owner) = (args.get_start(query, head), head * (args.spans.len() / 2) + query);
                let weight = (args.dot(&scaled_key, &args.queries, start) - normalisers[owner]).exp();
                let score_gradient = weight * (args.dot(&value, gradient, start) - deltas[owner]);
                args.accumulate(&mut key_sums, score_gradient, &args.queries, start);
                args.accumulate(&mut value_sums, weight, gradient, start);
            }
        }
        args.store_head(&key_sums, args.scale, key_gradients, key_start);
        args.store_head(&value_sums, 1.0, value_gradients, key_start);
    }
}

/// For each of `key_count` keys, a range of queries outside which no span holds it. It is tight for sorted spans.
fn list_readers(spans: &[Range<usize>], key_count: usize) -> Vec<[usize; 2]> {
    let mut readers = vec![[spans.len(), 0]; key_count];
    for (query, span) in spans.iter().enumerate().filter(|(_, span)| !span.is_empty()) {
        readers[span.end - 1][0] = readers[span.end - 1][0].min(query);
        readers[span.start][1] = query + 1;
    }
    for key in 1..key_count {
        readers[key][1] = readers[key][1].max(readers[key - 1][1]);
        let mirrored = key_count - key;
        readers[mirrored - 1][0] = readers[mirrored - 1][0].min(readers[mirrored][0]);
    }
    readers
}

/// One attention, with what its gradients need.
pub struct Attention<R: CubeRuntime> {
    /// Queries, keys and values.
    inputs: [Buffer<R>; 3],
    spans: Buffer<R>,
    /// `[heads, queries]`: the log-sum-exp of the scores.
    normalisers: Buffer<R>,
    pub output: Buffer<R>,
}

impl<R: CubeRuntime> Attention<R> {
    pub fn forward(inputs: [Buffer<R>; 3], head_count: usize, spans: &[Range<usize>]) -> Self {
        let [queries, keys, values] = &inputs;
        assert_eq!(queries.shape(), [spans.len(), keys.width()], "a span for each query, and keys of its width");
        assert_eq!(keys.shape(), values.shape(), "a value for each key");
        assert!(spans.iter().all(|span| span.end <= keys.count_rows()), "a span beyond the keys");
        let is_shared = head_count * spans.len() < MIN_THREAD_COUNT
            && keys.width() / head_count <= MAX_SHARED_DEPTH
            && spans.iter().any(|span| span.len() > ROW_THREADS / 2);
        let attention = Self {
            spans: keys.upload_indices(spans.iter().flat_map(|span| [span.start, span.end])),
            normalisers: keys.allocate(&[head_count, spans.len()]),
            output: keys.allocate(queries.shape()),
            inputs,
        };
        let Self { output, normalisers, .. } = &attention;
        let grid = output.build_grid(normalisers.len() * if is_shared { ROW_THREADS } else { 1 }, ROW_THREADS);
        let vector_size = attention.get_vector_size();
        launch!(attend, grid, vector_size, attention.to_argument(), output.array(), normalisers.array(), is_shared);
        attention
    }

    fn count_heads(&self) -> usize {
        self.normalisers.count_rows()
    }

    fn get_vector_size(&self) -> usize {
        select_vector_size(self.output.width() / self.count_heads())
    }

    fn to_argument<N: Size>(&self) -> AttentionArgsLaunch<N, R> {
        let [queries, keys, values] = self.inputs.each_ref().map(Buffer::array);
        let depth = self.output.width() / self.count_heads();
        let scale = (depth as f32).sqrt().recip();
        let spans = self.spans.array();
        AttentionArgsLaunch::new(
            queries,
            keys,
            values,
            spans,
            self.count_heads(),
            scale,
            depth / self.get_vector_size(),
        )
    }

    /// The gradients of the queries, keys and values, for the `spans` of the forward pass.
    pub fn backward(&self, gradient: &Buffer<R>, spans: &[Range<usize>]) -> [Buffer<R>; 3] {
        let [queries, keys, values] = self.inputs.each_ref().map(|input| input.allocate(input.shape()));
        let deltas = gradient.allocate(self.normalisers.shape());
        launch!(
            write_query_gradients,
            gradient.build_grid(deltas.len(), ROW_THREADS),
            self.get_vector_size(),
            self.to_argument(),
            self.output.array(),
            gradient.array(),
            self.normalisers.array(),
            deltas.array(),
            queries.array(),
        );
        launch!(
            write_key_gradients,
            gradient.build_grid(keys.count_rows() * self.count_heads(), ROW_THREADS),
            self.get_vector_size(),
            self.to_argument(),
            gradient.upload_indices(list_readers(spans, keys.count_rows()).into_flattened()).array(),
            gradient.array(),
            self.normalisers.array(),
            deltas.array(),
            keys.array(),
            values.array(),
        );
        [queries, keys, values]
    }
}
