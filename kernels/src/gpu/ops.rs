//! Each operation on a GPU: its kernel, and the kernels of its gradients.

use std::ops::Range;

use burn::backend::Autodiff;
use burn::prelude::*;
use burn_cubecl::{BoolElement, CubeRuntime};

use super::attention::Attention;
use super::buffer::Buffer;
use super::conv::Conv;
use super::elementwise::{self, Binary, map_binary};
use super::epilogue::EpilogueBuffers;
use super::matmul::{Factors, Product};
use super::norm::Norm;
use super::softmax::{compute_softmax, compute_softmax_gradient};
use super::window::Windows;
use super::{Gpu, flash_attention, gather, optimiser};
use crate::autodiff::{KernelBackend, input};
use crate::epilogue::Relu;
use crate::{
    AdamwStep, ConvOptions, Epilogue, Filter, ImageBatch, MuonStep, Normalised, Ops, Precision, WindowInputs,
    WindowOutputs, reference,
};

/// Written for a type and not for a bound, since the CPU's operations hold the one blanket implementation.
macro_rules! implement {
    ($backend:ty) => {
        impl<R: CubeRuntime, T: BoolElement> Ops for $backend {
            fn upload_images(batch: &ImageBatch, device: &R::Device) -> Tensor<Self, 4> {
                Self::constant(elementwise::upload_images(batch, device))
            }

            fn conv(
                x: Tensor<Self, 4>,
                filter: &Filter<Self>,
                options: ConvOptions,
                epilogue: Epilogue<Self, 4>,
            ) -> Tensor<Self, 4> {
                let conv = Conv::new(x.dims(), filter.weight.dims(), options, filter.precision);
                convolve(conv, x, filter, conv.output, epilogue)
            }

            fn linear(x: Tensor<Self, 2>, filter: &Filter<Self>, epilogue: Epilogue<Self, 2>) -> Tensor<Self, 2> {
                let conv = Conv::linear(x.dims(), filter.weight.dims(), filter.precision);
                convolve(conv, x, filter, [conv.output[2], conv.output[3]], epilogue)
            }

            fn linear_group<const N: usize>(layers: [(Tensor<Self, 2>, &Filter<Self>); N]) -> [Tensor<Self, 2>; N] {
                apply_linear_group(layers)
            }

            fn matmul(a: Tensor<Self, 2>, b: Tensor<Self, 2>) -> Tensor<Self, 2> {
                <Self as Ops>::linear(a, &Filter::dense(b, None), Epilogue::Identity)
            }

            fn batch_norm(
                x: Tensor<Self, 4>,
                weight: Tensor<Self, 1>,
                bias: Tensor<Self, 1>,
                epilogue: Epilogue<Self, 4>,
            ) -> Normalised<Self> {
                normalise_batch(x, [weight, bias], epilogue)
            }

            fn layer_norm(x: Tensor<Self, 2>, weight: Tensor<Self, 1>, bias: Tensor<Self, 1>) -> Tensor<Self, 2> {
                normalise_layer(x, [weight, bias], None).0
            }

            fn layer_norm_add(
                x: Tensor<Self, 2>,
                weight: Tensor<Self, 1>,
                bias: Tensor<Self, 1>,
                addend: Tensor<Self, 2>,
            ) -> [Tensor<Self, 2>; 2] {
                let (output, sum) = normalise_layer(x, [weight, bias], Some(Self::values(&addend)));
                let pullback = |gradient: Buffer<R>, _| [Some(gradient.clone()), Some(gradient)];
                let sum = Self::result(sum.expect("there is an addend"), [output.clone(), addend].map(input), pullback);
                [output, sum]
            }

            fn gelu(x: Tensor<Self, 2>) -> Tensor<Self, 2> {
                let values = Self::values(&x);
                Self::result(map_binary([&values; 2], Binary::Gelu, 0.0), [input(x)], move |gradient, _| {
                    [Some(map_binary([&gradient, &values], Binary::GeluGradient, 0.0))]
                })
            }

            fn softmax(x: Tensor<Self, 2>) -> Tensor<Self, 2> {
                apply_softmax(x, false)
            }

            fn log_softmax(x: Tensor<Self, 2>) -> Tensor<Self, 2> {
                apply_softmax(x, true)
            }

            fn rotate_pairs(x: Tensor<Self, 2>, rotations: Tensor<Self, 2>) -> Tensor<Self, 2> {
                let rotations = Self::values(&rotations);
                let output = elementwise::rotate_pairs(&Self::values(&x), &rotations, false);
                Self::result(output, [input(x)], move |gradient, _| {
                    [Some(elementwise::rotate_pairs(&gradient, &rotations, true))]
                })
            }

            fn attention(
                q: Tensor<Self, 2>,
                k: Tensor<Self, 2>,
                v: Tensor<Self, 2>,
                heads: usize,
                spans: &[Range<usize>],
                precision: Precision,
            ) -> Tensor<Self, 2> {
                attend([q, k, v], heads, spans, precision)
            }

            fn scatter_rows(
                caches: [Tensor<Self, 2>; 2],
                rows: &[usize],
                new: [Tensor<Self, 2>; 2],
            ) -> [Tensor<Self, 2>; 2] {
                if Self::IS_AUTODIFF {
                    return reference::scatter_rows(caches, rows, new);
                }
                let [caches, new] = [caches, new].map(|pair| pair.map(|tensor| Self::values(&tensor)));
                gather::scatter_rows(caches, rows, new).map(Self::constant)
            }

            fn gather_rows(table: Tensor<Self, 2>, rows: &[usize]) -> Tensor<Self, 2> {
                Self::gather_sum([table], [rows])
            }

            fn gather_sum<const N: usize>(tables: [Tensor<Self, 2>; N], rows: [&[usize]; N]) -> Tensor<Self, 2> {
                let shapes = tables.each_ref().map(Tensor::dims);
                let (output, rows) = gather::gather_sum(&tables.each_ref().map(Self::values), rows);
                Self::result(output, tables.map(input), move |gradient, needs_grad: [bool; N]| {
                    let scatter =
                        |table: usize| gather::scatter_add(&shapes[table], &rows[table], None, &gradient, 1.0);
                    std::array::from_fn(|table| needs_grad[table].then(|| scatter(table)))
                })
            }

            fn window_attention(inputs: WindowInputs<Self>) -> WindowOutputs<Self> {
                let rows = inputs.windows.to_tensor(&inputs.memory.device()).into_primitive();
                attend_windows(inputs, rows.into())
            }

            fn upsample_add(fine: Tensor<Self, 4>, coarse: Tensor<Self, 4>) -> Tensor<Self, 4> {
                let output = elementwise::upsample_add(&Self::values(&fine), &Self::values(&coarse));
                Self::result(output, [fine, coarse].map(input), |gradient: Buffer<R>, needs_grad: [bool; 2]| {
                    let coarse = needs_grad[1].then(|| elementwise::compute_coarse_gradient(&gradient));
                    [Some(gradient), coarse]
                })
            }

            fn update_average(average: Tensor<Self, 2>, observed: Tensor<Self, 2>, weight: f32) -> Tensor<Self, 2> {
                Self::constant(map_binary([&Self::values(&average), &Self::values(&observed)], Binary::Lerp, weight))
            }

            fn sum_squares(tensors: Vec<Tensor<Self, 2>>) -> Tensor<Self, 1> {
                let buffers = Vec::from_iter(tensors.iter().map(|tensor| [Self::values(tensor)]));
                Self::constant(optimiser::sum_squares(&buffers))
            }

            fn update_adamw(parameters: Vec<[Tensor<Self, 2>; 4]>, step: AdamwStep) -> Vec<[Tensor<Self, 2>; 3]> {
                update_parameters(parameters, |buffers| optimiser::update_adamw(buffers, step))
            }

            fn update_muon(parameters: Vec<[Tensor<Self, 2>; 3]>, step: MuonStep) -> Vec<[Tensor<Self, 2>; 2]> {
                update_parameters(parameters, |buffers| optimiser::update_muon(buffers, step))
            }
        }
    };
}

implement!(Gpu<R, T>);
implement!(Autodiff<Gpu<R, T>>);

/// Takes a gradient back through the ReLU, if any, whose output was `gate`.
fn apply_gate<R: CubeRuntime>(gradient: Buffer<R>, gate: Option<Buffer<R>>) -> Buffer<R> {
    match gate {
        Some(output) => map_binary([&gradient, &output], Binary::ReluGradient, 0.0),
        None => gradient,
    }
}

/// Runs `conv` and gives the result `shape`.
fn convolve<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>, const D: usize>(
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
    let operands = [B::values(&x), B::values(&filter.weight)];
    let epilogue = EpilogueBuffers { residual: residual.as_ref().map(B::values), relu, ..load_bias(filter) };
    let output = conv.forward(&operands[0], &operands[1], epilogue).shaped(&shape);
    record_convolution(conv, (x, filter), operands, output, (relu, residual))
}

fn load_bias<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>>(filter: &Filter<B>) -> EpilogueBuffers<R> {
    EpilogueBuffers { bias: filter.bias.as_ref().map(B::values), ..EpilogueBuffers::IDENTITY }
}

/// Makes `output` the result of `conv` and its epilogue. `values` and `weights` are the buffers of `x` and `filter`.
fn record_convolution<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>, const D: usize>(
    conv: Conv,
    (x, filter): (Tensor<B, D>, &Filter<B>),
    [values, weights]: [Buffer<R>; 2],
    output: Buffer<R>,
    (relu, residual): (Relu, Option<Tensor<B, D>>),
) -> Tensor<B, D> {
    let gate = (relu != Relu::Never).then(|| output.clone());
    let inputs =
        [input(x), input(filter.weight.clone()), filter.bias.clone().and_then(input), residual.and_then(input)];
    B::result(output, inputs, move |gradient, needs_grad: [bool; 4]| {
        let gradient = apply_gate(gradient, gate);
        let x = needs_grad[0].then(|| conv.compute_input_gradient(&gradient, &weights).shaped(values.shape()));
        let learns = needs_grad[1] || needs_grad[2];
        let (weight, bias) = learns.then(|| conv.compute_filter_gradients(&gradient, &values, needs_grad[2])).unzip();
        [x, weight, bias.flatten(), Some(gradient)]
    })
}

fn apply_linear_group<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>, const N: usize>(
    layers: [(Tensor<B, 2>, &Filter<B>); N],
) -> [Tensor<B, 2>; N] {
    let shape = layers[0].0.dims();
    assert!(layers.iter().all(|(x, _)| x.dims() == shape), "inputs of one shape");
    let convs = layers.each_ref().map(|(_, filter)| Conv::linear(shape, filter.weight.dims(), filter.precision));
    let operands = layers.each_ref().map(|(x, filter)| [B::values(x), B::values(&filter.weight)]);
    let outputs = convs[0].build_product(false).multiply::<R, N>(std::array::from_fn(|index| {
        let [lhs, rhs] = &operands[index];
        Factors { lhs, rhs, column_count: rhs.width(), epilogue: load_bias(layers[index].1) }
    }));
    std::array::from_fn(|index| {
        let (layer, output) = (layers[index].clone(), outputs[index].clone());
        record_convolution(convs[index], layer, operands[index].clone(), output, (Relu::Never, None))
    })
}

fn normalise_batch<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>>(
    x: Tensor<B, 4>,
    [weight, bias]: [Tensor<B, 1>; 2],
    epilogue: Epilogue<B, 4>,
) -> Normalised<B> {
    let (relu, residual) = epilogue.split(x.dims());
    let epilogue = EpilogueBuffers { bias: None, residual: residual.as_ref().map(B::values), relu };
    let (norm, output) = Norm::normalise_columns([B::values(&x), B::values(&weight), B::values(&bias)], epilogue);
    let [mean, variance] = norm.statistics.clone().map(B::constant);
    let gate = (relu == Relu::AfterResidual).then(|| output.clone());
    let inputs = [input(x), input(weight), input(bias), residual.and_then(input)];
    let output = B::result(output, inputs, move |gradient, _| {
        let gradient = apply_gate(gradient, gate);
        let [x, weight, bias] = norm.backward(&gradient);
        [x, weight, bias, gradient].map(Some)
    });
    Normalised { output, mean, variance }
}

/// The normalised rows and, with an `addend`, their sum with it.
fn normalise_layer<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>>(
    x: Tensor<B, 2>,
    [weight, bias]: [Tensor<B, 1>; 2],
    addend: Option<Buffer<R>>,
) -> (Tensor<B, 2>, Option<Buffer<R>>) {
    let (norm, output, sum) = Norm::normalise_rows([B::values(&x), B::values(&weight), B::values(&bias)], addend);
    let pullback = move |gradient, _| norm.backward(&gradient).map(Some);
    (B::result(output, [input(x), input(weight), input(bias)], pullback), sum)
}

fn apply_softmax<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>>(x: Tensor<B, 2>, is_log: bool) -> Tensor<B, 2> {
    let output = compute_softmax(&B::values(&x), is_log);
    B::result(output.clone(), [input(x)], move |gradient, _| {
        [Some(compute_softmax_gradient(&gradient, &output, is_log))]
    })
}

fn attend<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>>(
    inputs: [Tensor<B, 2>; 3],
    head_count: usize,
    spans: &[Range<usize>],
    precision: Precision,
) -> Tensor<B, 2> {
    let buffers = inputs.each_ref().map(B::values);
    let needs_grad = inputs.iter().any(B::is_tracked);
    if !needs_grad && let Some(output) = flash_attention::try_attend(&buffers, head_count, spans, precision) {
        return B::constant(output);
    }
    let attention = Attention::forward(buffers, head_count, spans);
    let spans = if needs_grad { spans.to_vec() } else { Vec::new() };
    B::result(attention.output.clone(), inputs.map(input), move |gradient, _| {
        attention.backward(&gradient, &spans).map(Some)
    })
}

/// One launch makes all three outputs. The weights are a node of the graph, and the other two depend on it.
fn attend_windows<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>>(
    WindowInputs { queries, query_bias, shared_bias, offsets, memory, .. }: WindowInputs<B>,
    rows: Buffer<R>,
) -> WindowOutputs<B> {
    let windows = Windows { memory: B::values(&memory), head_count: shared_bias.dims()[1] / rows.width(), rows };
    let buffers = [&queries, &query_bias, &shared_bias, &offsets].map(B::values);
    let [weight_values, values, positions] = windows.attend(buffers.each_ref());
    let [query_values, _, _, offsets] = buffers;
    let bias_shapes = [query_bias.dims(), shared_bias.dims()];

    let saved = (windows.clone(), weight_values.clone());
    let inputs = [queries, memory.clone(), query_bias, shared_bias].map(input);
    let weights = B::result(weight_values.clone(), inputs, move |gradient, needs_grad: [bool; 4]| {
        let (windows, weights) = saved;
        let scores = compute_softmax_gradient(&gradient, &weights, false);
        [
            needs_grad[0].then(|| windows.mix(&scores, windows.get_scale())),
            needs_grad[1].then(|| windows.scatter_add(&scores, &query_values, windows.get_scale())),
            Some(scores.shaped(&bias_shapes[0])),
            needs_grad[3].then(|| scores.sum_to(&bias_shapes[1])),
        ]
    });
    let product = Product {
        row_count: weight_values.count_rows(),
        term_count: 2,
        transposes: [false, true],
        ..Product::default()
    };
    let positions = B::result(positions, [input(weights.clone())], move |gradient, _| {
        product.multiply([Factors::new([&gradient, &offsets], offsets.count_rows())]).map(Some)
    });
    let values = B::result(values, [weights.clone(), memory].map(input), move |gradient, needs_grad: [bool; 2]| {
        [Some(windows.dot(&gradient)), needs_grad[1].then(|| windows.scatter_add(&weight_values, &gradient, 1.0))]
    });
    WindowOutputs { weights, values, positions }
}

fn update_parameters<R: CubeRuntime, B: KernelBackend<Values = Buffer<R>>, const N: usize, const M: usize>(
    parameters: Vec<[Tensor<B, 2>; N]>,
    update: impl FnOnce(&[[Buffer<R>; N]]) -> Vec<[Buffer<R>; M]>,
) -> Vec<[Tensor<B, 2>; M]> {
    let buffers = Vec::from_iter(parameters.iter().map(|tensors| tensors.each_ref().map(B::values)));
    update(&buffers).into_iter().map(|buffers| buffers.map(B::constant)).collect()
}
