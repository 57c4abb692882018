//! The backend extension.

use std::ops::Range;
use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::activation;

use crate::{
    AdamwStep, ConvOptions, Epilogue, Filter, ImageBatch, MuonStep, Precision, WindowInputs, WindowOutputs, optimiser,
    reference, window,
};

/// What both normalisations add to the variance before taking its root.
pub const EPSILON: f32 = 1e-5;

/// The result of [`Ops::batch_norm`]. The statistics carry no gradient.
#[derive(Clone, Debug)]
pub struct Normalised<B: Backend> {
    /// The normalised map.
    pub output: Tensor<B, 4>,
    /// Each channel's mean over the batch.
    pub mean: Tensor<B, 1>,
    /// Each channel's variance over the batch, without Bessel's correction.
    pub variance: Tensor<B, 1>,
}

/// The operations that a backend may do faster than burn's own.
///
/// Every method panics if its arguments' shapes disagree or a row that it reads is out of range.
pub trait Ops: Backend {
    /// Whether launches and readbacks cost so much that the work of several images is worth merging.
    const PREFERS_BATCHES: bool = true;

    /// The normalised map of `batch`, `[images, height, width, 3]`.
    fn upload_images(batch: &ImageBatch, device: &Self::Device) -> Tensor<Self, 4> {
        Tensor::from_data(TensorData::new(batch.normalise(), batch.get_shape()), device)
    }

    /// Convolves `x`, `[images, height, width, inputs]`. A filter with one input and an output for each channel is depthwise.
    fn conv(
        x: Tensor<Self, 4>,
        filter: &Filter<Self>,
        options: ConvOptions,
        epilogue: Epilogue<Self, 4>,
    ) -> Tensor<Self, 4> {
        reference::conv(x, filter, options, epilogue)
    }

    /// Applies a [dense](Filter::dense) filter to `x`, `[rows, inputs]`.
    fn linear(x: Tensor<Self, 2>, filter: &Filter<Self>, epilogue: Epilogue<Self, 2>) -> Tensor<Self, 2> {
        reference::linear(x, filter, epilogue)
    }

    /// Applies several dense filters of one precision, each to its own input. The inputs have one shape.
    fn linear_group<const N: usize>(layers: [(Tensor<Self, 2>, &Filter<Self>); N]) -> [Tensor<Self, 2>; N] {
        reference::linear_group(layers)
    }

    /// The matrix product. Either factor may be a transposed view.
    fn matmul(a: Tensor<Self, 2>, b: Tensor<Self, 2>) -> Tensor<Self, 2> {
        a.matmul(b)
    }

    /// Normalises each channel by its statistics over this batch.
    fn batch_norm(
        x: Tensor<Self, 4>,
        weight: Tensor<Self, 1>,
        bias: Tensor<Self, 1>,
        epilogue: Epilogue<Self, 4>,
    ) -> Normalised<Self> {
        reference::batch_norm(x, weight, bias, epilogue)
    }

    /// Normalises each row.
    fn layer_norm(x: Tensor<Self, 2>, weight: Tensor<Self, 1>, bias: Tensor<Self, 1>) -> Tensor<Self, 2> {
        reference::layer_norm(x, weight, bias)
    }

    /// The normalised rows, and their sum with `addend`.
    fn layer_norm_add(
        x: Tensor<Self, 2>,
        weight: Tensor<Self, 1>,
        bias: Tensor<Self, 1>,
        addend: Tensor<Self, 2>,
    ) -> [Tensor<Self, 2>; 2] {
        reference::layer_norm_add(x, weight, bias, addend)
    }

    /// The exact GELU.
    fn gelu(x: Tensor<Self, 2>) -> Tensor<Self, 2> {
        activation::gelu(x)
    }

    /// The softmax of each row. Mask an entry with -1e9.
    fn softmax(x: Tensor<Self, 2>) -> Tensor<Self, 2> {
        activation::softmax(x, 1)
    }

    /// The logarithm of each row's softmax. Mask an entry with -1e9.
    fn log_softmax(x: Tensor<Self, 2>) -> Tensor<Self, 2> {
        activation::log_softmax(x, 1)
    }

    /// Adds a shift to the first of each pair of adjacent values, and then rotates the pair.
    ///
    /// `rotations` is `[pairs, 3]`: the cosine, the sine and the shift. It gets no gradient.
    fn rotate_pairs(x: Tensor<Self, 2>, rotations: Tensor<Self, 2>) -> Tensor<Self, 2> {
        reference::rotate_pairs(x, rotations)
    }

    /// Scaled dot-product attention in which query `i` sees the key rows `spans[i]`.
    ///
    /// `q` is `[queries, width]`, `k` and `v` are `[keys, width]`, and the heads split the width.
    /// Spans express causal, packed, padded and cached attention alike. An empty span gives zeros.
    /// Unless `precision` is `f32`, a GPU may round the factors to `f16` where no gradient is needed.
    fn attention(
        q: Tensor<Self, 2>,
        k: Tensor<Self, 2>,
        v: Tensor<Self, 2>,
        heads: usize,
        spans: &[Range<usize>],
        precision: Precision,
    ) -> Tensor<Self, 2> {
        reference::attention(q, k, v, heads, spans, precision)
    }

    /// Sets `cache[rows[i]] = new[i]` in a cache of keys and one of values, for distinct `rows`. It works in place if
    /// nothing shares a cache.
    fn scatter_rows(caches: [Tensor<Self, 2>; 2], rows: &[usize], new: [Tensor<Self, 2>; 2]) -> [Tensor<Self, 2>; 2] {
        reference::scatter_rows(caches, rows, new)
    }

    /// Gathers `table[rows[i]]`. Rows may repeat.
    fn gather_rows(table: Tensor<Self, 2>, rows: &[usize]) -> Tensor<Self, 2> {
        reference::gather_rows(table, rows)
    }

    /// The sum of the rows that are gathered from each table, at that table's `rows`.
    fn gather_sum<const N: usize>(tables: [Tensor<Self, 2>; N], rows: [&[usize]; N]) -> Tensor<Self, 2> {
        reference::gather_sum(tables, rows)
    }

    /// Scaled dot-product attention in which every head of a query attends to a window of whole rows of a memory.
    ///
    /// The default is made of [`window_scores`](Self::window_scores) and [`window_mix`](Self::window_mix).
    fn window_attention(inputs: WindowInputs<Self>) -> WindowOutputs<Self> {
        window::window_attention(inputs)
    }

    /// The dot products, `[t, heads, w]`, of queries with the rows of `memory` in their windows.
    ///
    /// `q` is `[t, heads, d]` and `memory` is `[cells, d]`. Query `i` owns `windows[i * w..][..w]`.
    fn window_scores(q: Tensor<Self, 3>, memory: Tensor<Self, 2>, windows: &Arc<[u32]>) -> Tensor<Self, 3> {
        reference::window_scores(q, memory, windows)
    }

    /// The sums, `[t, heads, d]`, of each window's rows under `weights`, `[t, heads, w]`.
    fn window_mix(weights: Tensor<Self, 3>, memory: Tensor<Self, 2>, windows: &Arc<[u32]>) -> Tensor<Self, 3> {
        reference::window_mix(weights, memory, windows)
    }

    /// Adds to each cell of `fine` the cell of `coarse` that covers it.
    ///
    /// The sides of `coarse` are half those of `fine`, rounded up.
    fn upsample_add(fine: Tensor<Self, 4>, coarse: Tensor<Self, 4>) -> Tensor<Self, 4> {
        reference::upsample_add(fine, coarse)
    }

    /// ResNet's pooling: the maximum over 3×3 cells, with stride 2 and padding 1.
    fn max_pool(x: Tensor<Self, 4>) -> Tensor<Self, 4> {
        reference::max_pool(x)
    }

    /// The exponential moving `average` after `observed`, which has `weight` in it. It carries no gradient.
    fn update_average(average: Tensor<Self, 2>, observed: Tensor<Self, 2>, weight: f32) -> Tensor<Self, 2> {
        (average * (1.0 - weight) + observed * weight).detach()
    }

    /// The sum of the squares of all values of at least one tensor. It is not differentiated.
    fn sum_squares(tensors: Vec<Tensor<Self, 2>>) -> Tensor<Self, 1> {
        optimiser::sum_squares(tensors)
    }

    /// From each parameter's value, gradient and two moments, its new value and moments. It is not differentiated.
    fn update_adamw(parameters: Vec<[Tensor<Self, 2>; 4]>, step: AdamwStep) -> Vec<[Tensor<Self, 2>; 3]> {
        optimiser::update_adamw(parameters, step)
    }

    /// From the value, gradient and momentum of matrices of one shape, their new values and momenta. It is not
    /// differentiated.
    fn update_muon(parameters: Vec<[Tensor<Self, 2>; 3]>, step: MuonStep) -> Vec<[Tensor<Self, 2>; 2]> {
        optimiser::update_muon(parameters, step)
    }
}
