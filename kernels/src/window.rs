//! The arguments and results of [`Ops::window_attention`], and its default.

use std::sync::{Arc, OnceLock};

use burn::prelude::*;

use crate::Ops;

/// The rows of a memory that each query attends to. They are copied between host and device at most once.
#[derive(Debug)]
pub struct WindowRows<B: Backend> {
    shape: [usize; 2],
    on_host: OnceLock<Arc<[u32]>>,
    on_device: OnceLock<Tensor<B, 2, Int>>,
}

impl<B: Backend> WindowRows<B> {
    /// Query `i` has `rows[i * size..][..size]`.
    pub fn new(rows: Arc<[u32]>, size: usize) -> Self {
        Self { shape: [rows.len() / size, size], on_host: rows.into(), on_device: OnceLock::new() }
    }

    /// From `[queries, size]` indices that were computed on the device.
    pub fn from_tensor(rows: Tensor<B, 2, Int>) -> Self {
        Self { shape: rows.dims(), on_host: OnceLock::new(), on_device: rows.into() }
    }

    /// The indices, `[queries, size]`, on `device`.
    pub fn to_tensor(&self, device: &B::Device) -> Tensor<B, 2, Int> {
        let upload = || {
            let rows = Vec::from_iter(self.to_host().iter().map(|&row| row as i32));
            Tensor::<B, 1, Int>::from_data(TensorData::new(rows, [self.shape[0] * self.shape[1]]), device)
                .reshape(self.shape)
        };
        self.on_device.get_or_init(upload).clone()
    }

    fn to_host(&self) -> &Arc<[u32]> {
        self.on_host.get_or_init(|| {
            let data = self.on_device.get().expect("the rows are on one side").to_data().convert::<i32>();
            data.as_slice::<i32>().expect("the data was converted to i32").iter().map(|&row| row as u32).collect()
        })
    }
}

/// The arguments of [`Ops::window_attention`].
pub struct WindowInputs<'a, B: Backend> {
    /// `[queries, heads × depth]`.
    pub queries: Tensor<B, 2>,
    /// `[queries, heads × size]`, added to the scores.
    pub query_bias: Tensor<B, 2>,
    /// `[1, heads × size]`, added to the scores of every query.
    pub shared_bias: Tensor<B, 2>,
    /// `[size, 2]`: the position of each cell in a window. It gets no gradient.
    pub offsets: Tensor<B, 2>,
    /// `[cells, depth]`: the keys and values of all heads.
    pub memory: Tensor<B, 2>,
    /// The rows of `memory` in each query's window.
    pub windows: &'a WindowRows<B>,
}

/// The results of [`Ops::window_attention`].
pub struct WindowOutputs<B: Backend> {
    /// `[queries × heads, size]`: the softmax of the scaled scores and their biases.
    pub weights: Tensor<B, 2>,
    /// `[queries, heads × depth]`: the window's rows under those weights.
    pub values: Tensor<B, 2>,
    /// `[queries, heads × 2]`: the offsets under those weights.
    pub positions: Tensor<B, 2>,
}

pub fn window_attention<B: Ops>(inputs: WindowInputs<B>) -> WindowOutputs<B> {
    let WindowInputs { queries, query_bias, shared_bias, offsets, memory, windows } = inputs;
    let [query_count, size] = windows.shape;
    let depth = memory.dims()[1];
    let head_count = shared_bias.dims()[1] / size;
    let queries = (queries / (depth as f32).sqrt()).reshape([query_count, head_count, depth]);
    let scores = B::window_scores(queries, memory.clone(), windows.to_host()).reshape(query_bias.dims());
    let weights = <B as Ops>::softmax((scores + shared_bias + query_bias).reshape([query_count * head_count, size]));
    let values = B::window_mix(weights.clone().reshape([query_count, head_count, size]), memory, windows.to_host());
    WindowOutputs {
        values: values.reshape([query_count, head_count * depth]),
        positions: B::matmul(weights.clone(), offsets.detach()).reshape([query_count, head_count * 2]),
        weights,
    }
}
