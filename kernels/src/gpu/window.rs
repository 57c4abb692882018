//! Attention to a window of the memory's rows, in one launch, and the products that its gradients need.

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, ROW_THREADS, launch, select_vector_size, sum_vector};
use super::gather::scatter_add;
use super::softmax::compute_normaliser;

/// An owner is one head of one query.
#[derive(CubeType, CubeLaunch)]
struct WindowArgs<N: Size> {
    memory: Array<Vector<f32, N>>,
    /// `[queries, size]`.
    rows: Array<u32>,
    head_count: usize,
    /// The vectors in a row of the memory.
    depth: usize,
    #[cube(comptime)]
    size: usize,
}

#[cube]
impl<N: Size> WindowArgs<N> {
    fn get_start(&self, owner: usize, cell: usize) -> usize {
        // Indices that were computed on the device were not checked on the host.
        let row = self.rows[owner / self.head_count * comptime![self.size] + cell] as usize;
        min(row * self.depth, self.memory.len() - self.depth)
    }

    fn dot(&self, vectors: &Array<Vector<f32, N>>, owner: usize, cell: usize) -> f32 {
        let start = self.get_start(owner, cell);
        let mut sum = Vector::<f32, N>::new(0.0);
        for column in 0..self.depth {
            sum += vectors[owner * self.depth + column] * self.memory[start + column];
        }
        sum_vector(sum)
    }

    fn mix(&self, weights: &Slice<f32>, owner: usize, column: usize) -> Vector<f32, N> {
        let mut sum = Vector::<f32, N>::new(0.0);
        for cell in 0..weights.len() {
            sum += Vector::new(weights[cell]) * self.memory[self.get_start(owner, cell) + column];
        }
        sum
    }
}

#[derive(CubeType, CubeLaunch)]
struct ScoreArgs<N: Size> {
    queries: Array<Vector<f32, N>>,
    query_bias: Array<f32>,
    shared_bias: Array<f32>,
    scale: f32,
}

/// A cube for each owner.
#[cube(launch)]
fn attend_windows<N: Size>(
    windows: &WindowArgs<N>,
    scores: &ScoreArgs<N>,
    offsets: &Array<f32>,
    weights: &mut Array<f32>,
    values: &mut Array<Vector<f32, N>>,
    positions: &mut Array<f32>,
) {
    let size = comptime![windows.size];
    if CUBE_POS < weights.len() / size {
        let mut shared = SharedMemory::<f32>::new(size);
        for cell in range_stepped(UNIT_POS as usize, size, ROW_THREADS) {
            let bias = scores.query_bias[CUBE_POS * size + cell]
                + scores.shared_bias[CUBE_POS % windows.head_count * size + cell];
            shared[cell] = windows.dot(&scores.queries, CUBE_POS, cell) * scores.scale + bias;
        }
        let (max_score, total) = compute_normaliser(&shared.slice(0, size));
        for cell in range_stepped(UNIT_POS as usize, size, ROW_THREADS) {
            let weight = (shared[cell] - max_score).exp() / total;
            shared[cell] = weight;
            weights[CUBE_POS * size + cell] = weight;
        }
        sync_cube();
        for column in range_stepped(UNIT_POS as usize, windows.depth, ROW_THREADS) {
            values[CUBE_POS * windows.depth + column] = windows.mix(&shared.slice(0, size), CUBE_POS, column);
        }
        if UNIT_POS < 2 {
            let mut sum = 0.0f32;
            for cell in 0..size {
                sum += shared[cell] * offsets[2 * cell + UNIT_POS as usize];
            }
            positions[2 * CUBE_POS + UNIT_POS as usize] = sum;
        }
    }
}

#[cube(launch)]
fn write_window_dots<N: Size>(windows: &WindowArgs<N>, vectors: &Array<Vector<f32, N>>, out: &mut Array<f32>) {
    let size = comptime![windows.size];
    if ABSOLUTE_POS < out.len() {
        // Neighbouring threads are the heads of one cell, and share its loads.
        let (pair, head) = (ABSOLUTE_POS / windows.head_count, ABSOLUTE_POS % windows.head_count);
        let (owner, cell) = (pair / size * windows.head_count + head, pair % size);
        out[owner * size + cell] = windows.dot(vectors, owner, cell);
    }
}

#[cube(launch)]
fn write_window_sums<N: Size>(
    windows: &WindowArgs<N>,
    weights: &Array<f32>,
    out: &mut Array<Vector<f32, N>>,
    scale: f32,
) {
    let size = comptime![windows.size];
    if ABSOLUTE_POS < out.len() {
        let (owner, column) = (ABSOLUTE_POS / windows.depth, ABSOLUTE_POS % windows.depth);
        out[ABSOLUTE_POS] =
            windows.mix(&weights.slice(owner * size, (owner + 1) * size), owner, column) * Vector::new(scale);
    }
}

/// The rows of a memory that each query attends to with all its heads.
#[derive(Clone)]
pub struct Windows<R: CubeRuntime> {
    pub memory: Buffer<R>,
    /// `[queries, size]`.
    pub rows: Buffer<R>,
    pub head_count: usize,
}

impl<R: CubeRuntime> Windows<R> {
    fn get_vector_size(&self) -> usize {
        select_vector_size(self.memory.width())
    }

    /// What the dot products are multiplied by.
    pub fn get_scale(&self) -> f32 {
        (self.memory.width() as f32).sqrt().recip()
    }

    fn to_argument<N: Size>(&self) -> WindowArgsLaunch<N, R> {
        let depth = self.memory.width() / self.get_vector_size();
        WindowArgsLaunch::new(self.memory.array(), self.rows.array(), self.head_count, depth, self.rows.width())
    }

    /// `[queries × heads, size]`.
    fn allocate_weights(&self) -> Buffer<R> {
        self.memory.allocate(&[self.rows.count_rows() * self.head_count, self.rows.width()])
    }

    /// `[queries, heads × width]`.
    fn allocate_heads(&self, width: usize) -> Buffer<R> {
        self.memory.allocate(&[self.rows.count_rows(), self.head_count * width])
    }

    /// The weights, and the sums under them of the memory's rows and of `offsets`.
    pub fn attend(&self, [queries, query_bias, shared_bias, offsets]: [&Buffer<R>; 4]) -> [Buffer<R>; 3] {
        let outputs = [self.allocate_weights(), self.allocate_heads(self.memory.width()), self.allocate_heads(2)];
        assert_eq!(
            [queries, query_bias, offsets].map(Buffer::len),
            [outputs[1].len(), outputs[0].len(), 2 * self.rows.width()],
            "the sizes of the queries, their biases and the offsets"
        );
        let scores = ScoreArgsLaunch::new(queries.array(), query_bias.array(), shared_bias.array(), self.get_scale());
        let [weights, values, positions] = outputs.each_ref().map(Buffer::array);
        let (grid, windows) = (outputs[0].cubes(), self.to_argument());
        launch!(
            attend_windows,
            grid,
            self.get_vector_size(),
            windows,
            scores,
            offsets.array(),
            weights,
            values,
            positions
        );
        outputs
    }

    /// The dot product of each head's vector with each row of its window.
    pub fn dot(&self, vectors: &Buffer<R>) -> Buffer<R> {
        let out = self.allocate_weights();
        launch!(
            write_window_dots,
            out.threads(),
            self.get_vector_size(),
            self.to_argument(),
            vectors.array(),
            out.array()
        );
        out
    }

    /// The sum of each window's rows under each head's `weights`, times `scale`.
    pub fn mix(&self, weights: &Buffer<R>, scale: f32) -> Buffer<R> {
        let out = self.allocate_heads(self.memory.width());
        let vector_size = self.get_vector_size();
        let grid = out.build_grid(out.len() / vector_size, ROW_THREADS);
        launch!(write_window_sums, grid, vector_size, self.to_argument(), weights.array(), out.array(), scale);
        out
    }

    /// A memory in which each row sums the `vectors` of the heads that attend to it, times `weights` and `scale`.
    pub fn scatter_add(&self, weights: &Buffer<R>, vectors: &Buffer<R>, scale: f32) -> Buffer<R> {
        scatter_add(self.memory.shape(), &self.rows, Some(weights), vectors, scale)
    }
}
