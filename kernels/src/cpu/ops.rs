//! Each operation on the CPU: its kernel, and the kernels of its gradients.

use std::ops::Range;
use std::sync::Arc;

use burn::prelude::*;
use rayon::prelude::*;

use super::attention::Attention;
use super::batch_norm::BatchNorm;
use super::buffer::ContiguousTensor;
use super::conv::Conv;
use super::depthwise::Depthwise;
use super::epilogue::{EpilogueArgs, Relu, relu_gradient};
use super::parallel::{VALUE_COST, map_rows, rows_of};
use super::simd::accumulate;
use super::window::Windows;
use super::{gelu, layer_norm, optimiser, pooling, rotation, softmax};
use crate::autodiff::{KernelBackend, input};
use crate::{AdamwStep, ConvOptions, Epilogue, Filter, Normalised, Ops, Precision, reference};

/// The tensor that the gradient of a row-wise operation reads.
enum Saved {
    Input,
    Output,
}

impl<B: KernelBackend<Values = ContiguousTensor>> Ops for B {
    const PREFERS_BATCHES: bool = false;

    fn conv(x: Tensor<B, 4>, filter: &Filter<B>, options: ConvOptions, epilogue: Epilogue<B, 4>) -> Tensor<B, 4> {
        if filter.weight.dims()[2] == 1 && x.dims()[3] > 1 {
            return epilogue.apply(depthwise(x, filter, options));
        }
        let conv = Conv::new(x.dims(), filter.weight.dims(), options);
        convolve(conv, x, filter, conv.output_shape(), epilogue)
    }

    fn linear(x: Tensor<B, 2>, filter: &Filter<B>, epilogue: Epilogue<B, 2>) -> Tensor<B, 2> {
        let ([rows, inputs], weight) = (x.dims(), filter.weight.dims());
        assert_eq!(weight[..2], [1, 1], "a linear layer's filter is dense");
        let conv = Conv::new([1, 1, rows, inputs], weight, ConvOptions { stride: 1, padding: 0 });
        convolve(conv, x, filter, [rows, weight[3]], epilogue)
    }

    fn batch_norm(
        x: Tensor<B, 4>,
        weight: Tensor<B, 1>,
        bias: Tensor<B, 1>,
        epilogue: Epilogue<B, 4>,
    ) -> Normalised<B> {
        let (values, (relu, residual)) = (B::values(&x), epilogue.split(x.dims()));
        let norm = BatchNorm::from_batch(&values, &B::values(&weight), &B::values(&bias));
        let added = residual.as_ref().map(B::values);
        let epilogue = EpilogueArgs { bias: None, residual: added.as_deref(), relu };
        let output = values.with(norm.forward(&values, epilogue));
        let gate = (relu == Relu::AfterResidual).then(|| output.clone());
        let inputs = [input(x), input(weight), input(bias), residual.and_then(input)];
        Normalised {
            mean: B::constant(vector(norm.mean.clone())),
            variance: B::constant(vector(norm.variance.clone())),
            output: B::result(output, inputs, move |gradient: ContiguousTensor, needs_grad: [bool; 4]| {
                let (gradient, rectified) = (gated(gradient, gate), relu == Relu::BeforeResidual);
                let (x, weight, bias) = norm.backward(&values, &gradient, rectified, needs_grad[0]);
                let x = x.map(|x| values.with(x));
                [x, Some(vector(weight)), Some(vector(bias)), Some(gradient)]
            }),
        }
    }

    fn layer_norm(x: Tensor<B, 2>, weight: Tensor<B, 1>, bias: Tensor<B, 1>) -> Tensor<B, 2> {
        let (values, weights) = (B::values(&x), B::values(&weight));
        let output = values.with(layer_norm::forward(&values, &weights, &B::values(&bias)));
        let inputs = [input(x), input(weight), input(bias)];
        B::result(output, inputs, move |gradient: ContiguousTensor, _| {
            let [x, weight, bias] = layer_norm::backward(&values, &weights, &gradient);
            [values.with(x), vector(weight), vector(bias)].map(Some)
        })
    }

    fn gelu(x: Tensor<B, 2>) -> Tensor<B, 2> {
        by_rows(x, Saved::Input, |rows, _| gelu::gelu(rows), |gradient, input, _| gelu::gelu_gradient(gradient, input))
    }

    fn softmax(x: Tensor<B, 2>) -> Tensor<B, 2> {
        by_rows(
            x,
            Saved::Output,
            |rows, width| softmax::softmax(rows, width, 1.0),
            |gradient, output, width| softmax::softmax_gradient(gradient, output, width, 1.0),
        )
    }

    fn log_softmax(x: Tensor<B, 2>) -> Tensor<B, 2> {
        by_rows(x, Saved::Output, softmax::log_softmax, softmax::log_softmax_gradient)
    }

    fn rotate_pairs(x: Tensor<B, 2>, rotations: Tensor<B, 2>) -> Tensor<B, 2> {
        let (values, rotations) = (B::values(&x), B::values(&rotations));
        let output = values.with(rotation::rotate_pairs(&values, &rotations, false));
        B::result(output, [input(x)], move |gradient: ContiguousTensor, _| {
            [Some(gradient.with(rotation::rotate_pairs(&gradient, &rotations, true)))]
        })
    }

    fn attention(
        q: Tensor<B, 2>,
        k: Tensor<B, 2>,
        v: Tensor<B, 2>,
        heads: usize,
        spans: &[Range<usize>],
        _: Precision,
    ) -> Tensor<B, 2> {
        let attention = Attention::new([&q, &k, &v].map(B::values), heads, spans);
        B::result(attention.forward(), [q, k, v].map(input), move |gradient: ContiguousTensor, _| {
            attention.backward(&gradient).map(Some)
        })
    }

    fn scatter_rows(caches: [Tensor<B, 2>; 2], rows: &[usize], new: [Tensor<B, 2>; 2]) -> [Tensor<B, 2>; 2] {
        if B::IS_AUTODIFF {
            return reference::scatter_rows(caches, rows, new);
        }
        let [mut caches, new] = [caches, new].map(|pair| pair.map(|tensor| B::values(&tensor)));
        for (cache, new) in caches.iter_mut().zip(new) {
            let width = cache.width();
            assert_eq!(new.dims(), [rows.len(), width], "the new rows' shape");
            for (index, row) in rows.iter().enumerate() {
                cache[row * width..][..width].copy_from_slice(new.row(index));
            }
        }
        caches.map(B::constant)
    }

    fn gather_rows(table: Tensor<B, 2>, rows: &[usize]) -> Tensor<B, 2> {
        let (values, [count, width], rows) = (B::values(&table), table.dims(), rows.to_vec());
        let mut taken = Vec::with_capacity(rows.len() * width);
        for &row in &rows {
            taken.extend_from_slice(values.row(row));
        }
        let output = ContiguousTensor::new(taken, &[rows.len(), width]);
        B::result(output, [input(table)], move |gradient: ContiguousTensor, _| {
            let mut sums = vec![0.0; count * width];
            for (index, row) in rows.iter().enumerate() {
                accumulate(&mut sums[row * width..][..width], gradient.row(index));
            }
            [Some(ContiguousTensor::new(sums, &[count, width]))]
        })
    }

    fn window_scores(q: Tensor<B, 3>, memory: Tensor<B, 2>, windows: &Arc<[u32]>) -> Tensor<B, 3> {
        let ([queries, heads, _], vectors, table) = (q.dims(), B::values(&q), B::values(&memory));
        let windows = Windows::new(windows, [queries, heads], &table);
        let (output, inputs) = (windows.dot(&table, &vectors), [input(q), input(memory)]);
        B::result(output, inputs, move |gradient: ContiguousTensor, needs_grad: [bool; 2]| {
            [
                needs_grad[0].then(|| windows.weighted_sum(&table, &gradient)),
                needs_grad[1].then(|| windows.scatter_add(&gradient, &vectors)),
            ]
        })
    }

    fn window_mix(weights: Tensor<B, 3>, memory: Tensor<B, 2>, windows: &Arc<[u32]>) -> Tensor<B, 3> {
        let ([queries, heads, _], table) = (weights.dims(), B::values(&memory));
        let (windows, weight_values) = (Windows::new(windows, [queries, heads], &table), B::values(&weights));
        let (output, inputs) = (windows.weighted_sum(&table, &weight_values), [input(weights), input(memory)]);
        B::result(output, inputs, move |gradient: ContiguousTensor, needs_grad: [bool; 2]| {
            [
                needs_grad[0].then(|| windows.dot(&table, &gradient)),
                needs_grad[1].then(|| windows.scatter_add(&weight_values, &gradient)),
            ]
        })
    }

    fn upsample_add(fine: Tensor<B, 4>, coarse: Tensor<B, 4>) -> Tensor<B, 4> {
        let output = pooling::upsample_add(&B::values(&fine), &B::values(&coarse));
        B::result(output, [fine, coarse].map(input), |gradient: ContiguousTensor, needs_grad: [bool; 2]| {
            let coarse = needs_grad[1].then(|| pooling::coarse_gradient(&gradient));
            [Some(gradient), coarse]
        })
    }

    fn max_pool(x: Tensor<B, 4>) -> Tensor<B, 4> {
        let values = B::values(&x);
        let output = pooling::max_pool(&values);
        B::result(output.clone(), [input(x)], move |gradient: ContiguousTensor, _| {
            [Some(pooling::max_pool_gradient(&values, &output, &gradient))]
        })
    }

    fn sum_squares(tensors: Vec<Tensor<B, 2>>) -> Tensor<B, 1> {
        let sums: Vec<f64> = tensors.par_iter().map(|tensor| optimiser::sum_squares(&B::values(tensor))).collect();
        B::constant(vector(vec![sums.iter().sum::<f64>() as f32]))
    }

    fn update_adamw(parameters: Vec<[Tensor<B, 2>; 4]>, step: AdamwStep) -> Vec<[Tensor<B, 2>; 3]> {
        let update = |tensors: [Tensor<B, 2>; 4]| {
            let [value, mut gradient, mut sum, mut square] = tensors.map(|tensor| B::values(&tensor));
            optimiser::update_adamw(&value, &mut gradient, &mut sum, &mut square, step);
            [gradient, sum, square].map(B::constant)
        };
        parameters.into_par_iter().map(update).collect()
    }
}

/// Runs `conv` and gives the result `shape`.
fn convolve<B: KernelBackend<Values = ContiguousTensor>, const D: usize>(
    conv: Conv,
    x: Tensor<B, D>,
    filter: &Filter<B>,
    shape: [usize; D],
    epilogue: Epilogue<B, D>,
) -> Tensor<B, D> {
    let (relu, residual) = match epilogue.split(shape) {
        // The sum would hide where the ReLU was closed, which its gradient needs.
        (Relu::BeforeResidual, Some(residual)) if B::IS_AUTODIFF => {
            return convolve(conv, x, filter, shape, Epilogue::Relu) + residual;
        }
        parts => parts,
    };
    let Filter { weight, bias, prepared, .. } = filter.clone();
    let (values, weights) = (B::values(&x), prepared.dense.get_or_init(|| B::values(&weight)).clone());
    let (biases, added) = (bias.as_ref().map(B::values), residual.as_ref().map(B::values));
    let epilogue = EpilogueArgs { bias: biases.as_deref(), residual: added.as_deref(), relu };
    let output = ContiguousTensor::new(conv.forward(&values, &weights, &prepared, epilogue), &shape);
    let gate = (relu != Relu::Never).then(|| output.clone());
    let inputs = [input(x), input(weight), bias.and_then(input), residual.and_then(input)];
    B::result(output, inputs, move |gradient: ContiguousTensor, needs_grad: [bool; 4]| {
        let gradient = gated(gradient, gate);
        [
            needs_grad[0].then(|| values.with(conv.input_gradient(&gradient, &weights))),
            needs_grad[1].then(|| weights.with(conv.weight_gradient(&gradient, &values))),
            needs_grad[2].then(|| vector(conv.bias_gradient(&gradient))),
            Some(gradient),
        ]
    })
}

fn depthwise<B: KernelBackend<Values = ContiguousTensor>>(
    x: Tensor<B, 4>,
    filter: &Filter<B>,
    options: ConvOptions,
) -> Tensor<B, 4> {
    let Filter { weight, bias, .. } = filter.clone();
    let (conv, values, weights) = (Depthwise::new(x.dims(), weight.dims(), options), B::values(&x), B::values(&weight));
    let output = conv.forward(&values, &weights, bias.as_ref().map(B::values).as_deref());
    B::result(
        output,
        [input(x), input(weight), bias.and_then(input)],
        move |gradient: ContiguousTensor, needs_grad: [bool; 3]| {
            [
                needs_grad[0].then(|| values.with(conv.input_gradient(&gradient, &weights))),
                needs_grad[1].then(|| weights.with(conv.weight_gradient(&gradient, &values))),
                needs_grad[2].then(|| vector(conv.bias_gradient(&gradient))),
            ]
        },
    )
}

/// An operation on each row whose gradient needs only its output. Both kernels work in place.
fn by_rows<B: KernelBackend<Values = ContiguousTensor>>(
    x: Tensor<B, 2>,
    saved: Saved,
    forward: fn(&mut [f32], usize),
    backward: fn(&mut [f32], &[f32], usize),
) -> Tensor<B, 2> {
    let (values, shape @ [_, width]) = (B::values(&x), x.dims());
    let output = values.with(map_rows(shape, width * VALUE_COST, |block, out| {
        out.copy_from_slice(rows_of(&values, width, &block));
        forward(out, width);
    }));
    let saved = match saved {
        Saved::Input => values,
        Saved::Output => output.clone(),
    };
    B::result(output, [input(x)], move |gradient: ContiguousTensor, _| {
        let x = map_rows(shape, width * VALUE_COST, |block, out| {
            out.copy_from_slice(rows_of(&gradient, width, &block));
            backward(out, rows_of(&saved, width, &block), width);
        });
        [Some(gradient.with(x))]
    })
}

/// Takes a gradient back through the ReLU, if any, whose output was `gate`.
fn gated(gradient: ContiguousTensor, gate: Option<ContiguousTensor>) -> ContiguousTensor {
    match gate {
        Some(output) => relu_gradient(&gradient, &output),
        None => gradient,
    }
}

fn vector(values: Vec<f32>) -> ContiguousTensor {
    let len = values.len();
    ContiguousTensor::new(values, &[len])
}
