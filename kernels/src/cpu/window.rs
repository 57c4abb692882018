//! Products in which each query meets only its own window of rows from a memory.

use std::sync::Arc;

use super::buffer::ContiguousTensor;
use super::gather_matmul::GatheredRows;
use super::parallel::{map_rows, split, sum_partials};

/// The windows of all queries. Vectors are `[queries, heads, depth]`, weights are
/// `[queries, heads, size]`, and the memory is `[cells, depth]`.
pub struct Windows {
    rows: Arc<[u32]>,
    queries: usize,
    heads: usize,
    size: usize,
    cells: usize,
    depth: usize,
}

impl Windows {
    pub fn new(rows: &Arc<[u32]>, [queries, heads]: [usize; 2], memory: &ContiguousTensor) -> Self {
        let size = rows.len().checked_div(queries).unwrap_or(0);
        assert_eq!(queries * size, rows.len(), "windows of one size");
        let [cells, depth] = memory.dims();
        Self { rows: rows.clone(), queries, heads, size, cells, depth }
    }

    /// Weights: each vector's dot products with its window.
    pub fn dot(&self, memory: &[f32], vectors: &ContiguousTensor) -> ContiguousTensor {
        assert_eq!(vectors.width(), self.depth, "queries as wide as the memory");
        self.map(self.size, |query, window, out| {
            window.dot(memory, self.part(vectors, query), out);
        })
    }

    /// Vectors: each window's weighted sums.
    pub fn weighted_sum(&self, memory: &[f32], weights: &ContiguousTensor) -> ContiguousTensor {
        assert_eq!(weights.rows() * self.size, weights.len(), "a weight a row");
        self.map(self.depth, |query, window, out| {
            window.weighted_sum(memory, self.part(weights, query), out);
        })
    }

    /// A memory: each cell's weighted sum of the vectors whose windows hold it.
    pub fn scatter_add(&self, weights: &ContiguousTensor, vectors: &ContiguousTensor) -> ContiguousTensor {
        let parts = split(self.queries, self.cost(), |queries| {
            let (mut sums, mut starts) = (vec![0.0; self.cells * self.depth], Vec::new());
            for query in queries {
                let (weights, vectors) = (self.part(weights, query), self.part(vectors, query));
                (self.window(query, &mut starts)).scatter_add(&mut sums, weights, vectors);
            }
            sums
        });
        ContiguousTensor::new(sum_partials(parts), &[self.cells, self.depth])
    }

    fn map(&self, width: usize, job: impl Fn(usize, GatheredRows, &mut [f32]) + Sync) -> ContiguousTensor {
        let len = self.heads * width;
        let values = map_rows([self.queries, len], self.cost(), |queries, out| {
            let mut starts = Vec::new();
            for (query, out) in queries.zip(out.chunks_exact_mut(len)) {
                job(query, self.window(query, &mut starts), out);
            }
        });
        ContiguousTensor::new(values, &[self.queries, self.heads, width])
    }

    fn window<'a>(&self, query: usize, starts: &'a mut Vec<usize>) -> GatheredRows<'a> {
        let (rows, depth) = (&self.rows[query * self.size..][..self.size], self.depth);
        starts.clear();
        starts.extend(rows.iter().map(|&row| row as usize * depth));
        GatheredRows { starts, depth }
    }

    /// One query's share of the vectors or the weights.
    fn part<'a>(&self, all: &'a ContiguousTensor, query: usize) -> &'a [f32] {
        let len = self.heads * all.width();
        &all[query * len..][..len]
    }

    fn cost(&self) -> usize {
        self.heads * self.size * self.depth
    }
}
