//! Each tuned operation, on awkward shapes.

use std::ops::Range;
use std::sync::Arc;

use super::*;
use crate::cpu::lanes;
use crate::{
    AdamwStep, ConvOptions, Filter, ImageBatch, MuonStep, Ops, Precision, WindowInputs, WindowRows, reference,
};

fn assert_conv_matches_reference(
    input: [usize; 4],
    [rows, columns, outputs]: [usize; 3],
    options: [usize; 2],
    kind: usize,
) {
    let ([images, height, width, inputs], [stride, padding]) = (input, options);
    let side = |side, kernel_size| (side + 2 * padding - kernel_size) / stride + 1;
    let shape = [images, side(height, rows), side(width, columns), outputs];
    assert_matches_reference!(format!("{input:?} to {shape:?}, epilogue {kind}"), |run| {
        let weight = run.input([rows, columns, inputs, outputs]);
        let filter = Filter::new(weight, (kind > 0).then(|| run.input([outputs])));
        let (x, epilogue) = (run.input(input), run.build_epilogue(kind, shape));
        Tested::conv(x, &filter, ConvOptions { stride, padding }, epilogue)
    });
}

#[test]
fn arch_override_selects_each_vector_width() {
    let widths: Vec<usize> =
        list_supported_archs().into_iter().map(|arch| build_pool(arch, 1).install(lanes)).collect();
    assert_eq!((widths[0], widths[widths.len() - 1]), (1, lanes()));
    assert!(widths.is_sorted_by(|narrower, wider| narrower < wider), "{widths:?}");
}

#[test]
fn depthwise_convolution_matches_burn() {
    for (kernel_size, stride, shape @ [.., channels]) in [(3, 1, [2, 5, 7, 19]), (5, 2, [2, 3, 4, 20])] {
        assert_matches_reference!("depthwise", |run| {
            let filter = Filter::new(run.input([kernel_size, kernel_size, 1, channels]), Some(run.input([channels])));
            let (x, epilogue) = (run.input([2, 5, 7, channels]), run.build_epilogue(3, shape));
            Tested::conv(x, &filter, ConvOptions { stride, padding: kernel_size / 2 }, epilogue)
        });
    }
}

#[test]
fn winograd_convolution_matches_burn() {
    assert_conv_matches_reference([3, 23, 30, 48], [3, 3, 80], [1, 1], 0);
    assert_conv_matches_reference([1, 1, 70, 16], [3, 3, 24], [1, 1], 1);
    for kind in 0..EPILOGUE_COUNT {
        assert_conv_matches_reference([2, 7, 9, 32], [3, 3, 16], [1, 1], kind);
    }
}

#[test]
fn direct_convolution_matches_burn() {
    assert_conv_matches_reference([2, 33, 31, 48], [3, 3, 40], [2, 1], 0);
    assert_conv_matches_reference([2, 21, 19, 3], [6, 6, 48], [4, 1], 1);
    assert_conv_matches_reference([1, 15, 18, 3], [7, 7, 20], [2, 3], 1);
    assert_conv_matches_reference([2, 6, 5, 300], [1, 1, 33], [2, 0], 1);
    assert_conv_matches_reference([1, 8, 9, 5], [2, 3, 7], [3, 4], 1);
    assert_conv_matches_reference([1, 1, 1, 16], [3, 3, 16], [2, 1], 0);
    for kind in 0..EPILOGUE_COUNT {
        assert_conv_matches_reference([2, 7, 9, 5], [3, 3, 19], [1, 1], kind);
    }
}

#[test]
fn linear_layers_match_burn() {
    for [rows, inputs, outputs] in [[1, 96, 128], [1, 300, 333], [5, 7, 1], [9, 600, 67], [200, 17, 48]] {
        for kind in 0..EPILOGUE_COUNT {
            assert_matches_reference!(format!("{rows} rows, epilogue {kind}"), |run| {
                let filter = Filter::dense(run.input([inputs, outputs]), Some(run.input([outputs])));
                let x = run.input([inputs, rows]).transpose();
                let epilogue = run.build_epilogue(kind, [rows, outputs]);
                Tested::linear(x, &filter, epilogue)
            });
        }
    }
}

#[test]
fn grouped_linear_layers_match_burn() {
    for output_counts in [[16, 16, 16], [12, 33, 5]] {
        assert_matches_reference!(format!("{output_counts:?}"), |run| {
            let filters = output_counts.map(|count| Filter::dense(run.input([16, count]), Some(run.input([count]))));
            let (shared, other) = (run.input([5, 16]), run.input([5, 16]));
            join_tensors(Tested::linear_group([
                (shared.clone(), &filters[0]),
                (other, &filters[1]),
                (shared, &filters[2]),
            ]))
        });
    }
}

/// On a GPU with tensor cores, this checks their small and large tilings.
#[test]
fn every_precision_is_exact_on_factors_of_eight_bits() {
    for precision in [Precision::Tf32, Precision::F16, Precision::Bf16] {
        for (input, weight) in
            [([2, 9, 7, 16], [3, 3, 16, 24]), ([1, 130, 128, 4], [1, 1, 4, 4]), ([1, 6, 5, 3], [3, 3, 3, 5])]
        {
            assert_matches_reference!(format!("{precision:?} on {input:?}"), |run| {
                let filter = Filter::new(run.rounded_input(weight), Some(run.input([weight[3]])));
                let options = ConvOptions { stride: 1, padding: weight[0] / 2 };
                Tested::conv(run.rounded_input(input), &filter.with_precision(precision), options, Epilogue::Identity)
            });
        }
    }
}

#[test]
fn inference_fuses_a_relu_before_the_residual_and_reuses_the_filter() {
    let filter = Filter::<Cpu>::new(make_random_tensor([3, 3, 16, 32], 0), Some(make_random_tensor([32], 1)));
    let options = ConvOptions { stride: 1, padding: 1 };
    for side in [3, 13, 4, 10] {
        let x = make_random_tensor([1, side, side, 16], 2);
        let epilogue = Epilogue::ReluAdd(make_random_tensor([1, side, side, 32], 3));
        let expected = reference::conv(x.clone(), &filter, options, epilogue.clone());
        assert_close(&values(Cpu::conv(x, &filter, options, epilogue)), &values(expected), "conv");
    }
}

#[test]
fn batch_norm_matches_burn() {
    let small = (0..EPILOGUE_COUNT).map(|kind| ([2, 5, 7, 19], kind));
    for (shape, kind) in small.chain([([3, 50, 41, 48], 1)]) {
        assert_matches_reference!(format!("{shape:?}, epilogue {kind}"), |run| {
            let (x, weight, bias) = (run.input(shape) + 3.0, run.input([shape[3]]), run.input([shape[3]]));
            let epilogue = run.build_epilogue(kind, shape);
            let norm = Tested::batch_norm(x, weight, bias, epilogue);
            Tensor::cat(vec![norm.output.flatten(0, 3), norm.mean, norm.variance], 0)
        });
    }
}

#[test]
fn layer_norm_matches_burn() {
    for shape @ [_, width] in [[1, 5], [7, 37], [3000, 96]] {
        assert_matches_reference!(format!("{shape:?}"), |run| {
            let (x, weight, bias) = (run.input(shape) + 3.0, run.input([width]), run.input([width]));
            Tested::layer_norm(x, weight, bias)
        });
    }
}

#[test]
fn layer_norm_with_an_addend_matches_burn() {
    assert_matches_reference!("layer_norm_add", |run| {
        let (x, weight, bias, addend) = (run.input([7, 37]), run.input([37]), run.input([37]), run.input([7, 37]));
        join_tensors(Tested::layer_norm_add(x, weight, bias, addend))
    });
}

#[test]
fn pair_rotation_matches_burn() {
    assert_matches_reference!("rotate_pairs", |run| Tested::rotate_pairs(
        run.input([5, 6]),
        make_random_tensor([15, 3], 7)
    ));
}

#[test]
fn gelu_matches_burn() {
    for shape in [[3, 1], [40, 113]] {
        assert_matches_reference!("gelu", |run| Tested::gelu(run.input(shape) * 15.0));
    }
}

#[test]
fn softmax_and_its_logarithm_match_burn_with_masked_entries() {
    fn masked<B: Backend>(x: Tensor<B, 2>) -> Tensor<B, 2> {
        make_random_tensor(x.dims(), 7).greater_elem(0.5).float() * -1e9 + x * 20.0
    }
    for shape in [[3, 1], [5, 16], [40, 113]] {
        assert_matches_reference!("softmax", |run| Tested::softmax(masked(run.input(shape))));
        assert_matches_reference!("log_softmax", |run| Tested::log_softmax(masked(run.input(shape))));
    }
}

#[test]
fn attention_matches_burn_for_causal_shared_and_empty_spans() {
    let causal = (0..130).map(|end| 0..end).chain((8..12).map(|end| 7..end));
    let shared = |span: Range<usize>, queries| std::iter::repeat_n(span, queries);
    let spans: Vec<_> = (causal.chain(shared(3..290, 77)).chain(shared(5..5, 2)))
        .chain(shared(280..300, 3))
        .chain(shared(9..10, 9))
        .collect();
    for (width, heads) in [(128, 4), (96, 1), (15, 3)] {
        assert_matches_reference!(format!("width {width}"), |run| {
            let (q, k) = (run.input([spans.len(), width]) * 4.0, run.input([300, width]));
            let v = run.input([300, width]);
            Tested::attention(q, k, v, heads, &spans, Precision::F32)
        });
    }
}

#[test]
fn single_query_attention_matches_burn() {
    for (width, heads) in [(256, 8), (60, 3)] {
        assert_matches_reference!(format!("width {width}"), |run| {
            let (q, k, v) = (run.input([1, width]) * 4.0, run.input([700, width]), run.input([700, width]));
            Tested::attention(q, k, v, heads, std::slice::from_ref(&(5..700)), Precision::F32)
        });
    }
}

#[test]
fn window_products_match_burn() {
    for [queries, heads, size, depth] in [[120, 4, 113, 96], [3, 6, 5, 61], [1, 1, 1, 3]] {
        let windows: Arc<[u32]> = (0..queries * size).map(|at| (at * at % 50) as u32).collect();
        assert_matches_reference!(on Cpu, "scores", |run| {
            let (q, memory) = (run.input([queries, heads, depth]), run.input([50, depth]));
            Tested::window_scores(q, memory, &windows)
        });
        assert_matches_reference!(on Cpu, "mix", |run| {
            let (weights, memory) = (run.input([queries, heads, size]), run.input([50, depth]));
            Tested::window_mix(weights, memory, &windows)
        });
    }
}

#[test]
fn window_attention_matches_its_default() {
    for [queries, heads, size, depth] in [[20, 4, 113, 96], [3, 6, 5, 61]] {
        let rows: Arc<[u32]> = (0..queries * size).map(|at| (at * at % 50) as u32).collect();
        assert_matches_reference!(format!("depth {depth}"), |run| {
            let outputs = Tested::window_attention(WindowInputs {
                queries: run.input([queries, heads * depth]) * 4.0,
                query_bias: run.input([queries, heads * size]),
                shared_bias: run.input([1, heads * size]),
                offsets: make_random_tensor([size, 2], 7),
                memory: run.input([50, depth]),
                windows: &WindowRows::new(rows.clone(), size),
            });
            join_tensors([outputs.weights, outputs.values, outputs.positions])
        });
    }
}

#[test]
fn gathered_sum_matches_its_default() {
    assert_matches_reference!("gather_sum", |run| {
        let tables = [run.input([9, 13]), run.input([2, 13])];
        Tested::gather_sum(tables, [&[4, 0, 4], &[1, 1, 0]])
    });
}

#[test]
fn adamw_and_the_gradient_norm_match_burn_on_more_tensors_than_one_launch_takes() {
    let step = AdamwStep {
        gradient_scale: 0.5,
        sum_decay: 0.9,
        square_decay: 0.99,
        sum_scale: 0.3,
        square_scale: 0.7,
        value_decay: 0.95,
    };
    assert_matches_reference!("adamw", |run| {
        let shapes = (1..20).map(|index| [index % 3 + 1, 7 * index]).chain([[130, 131]]);
        let parameters =
            Vec::from_iter(shapes.map(|shape| [0, 1, 2, 3].map(|seed| make_random_tensor(shape, seed).abs())));
        let norm = Tested::sum_squares(parameters.iter().map(|tensors| tensors[1].clone()).collect()) / 1e4;
        run.join_constants(Tested::update_adamw(parameters, step).into_iter().flatten().chain([norm.unsqueeze()]))
    });
}

#[test]
fn batched_muon_matches_muon_on_each_matrix() {
    let step = MuonStep { gradient_scale: 0.5, rate: 0.3, value_decay: 0.95 };
    for (shape, count) in [([40, 12], 17), ([5, 31], 2)] {
        assert_matches_reference!(format!("{shape:?}"), |run| {
            let parameters = (0..count).map(|index| [0, 1, 2].map(|kind| make_random_tensor(shape, 3 * index + kind)));
            run.join_constants(Tested::update_muon(parameters.collect(), step).into_iter().flatten())
        });
    }
}

#[test]
fn images_of_different_sizes_are_normalised_and_padded() {
    fn check<B: Ops>() {
        let images = vec![(&[3, 6, 255][..], 1), (&[1, 2, 3, 5, 6, 7, 9, 10, 11, 13, 14, 15][..], 2)];
        let batch = ImageBatch { images, height: 2, width: 2, mean: [1.0, 2.0, 3.0], std: [1.0, 2.0, 4.0] };
        let actual = values(B::upload_images(&batch, &Default::default()));
        assert_eq!(actual[..12], [2.0, 2.0, 63.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(actual[12..], [0.0, 0.0, 0.0, 4.0, 2.0, 1.0, 8.0, 4.0, 2.0, 12.0, 6.0, 3.0]);
    }
    check_each_backend!(check);
}

#[test]
fn dense_attention_in_f16_is_near_burn() {
    fn check<B: Ops>() {
        fn make_inputs<B: Backend>() -> [Tensor<B, 2>; 3] {
            [(0, 4.0), (1, 1.0), (2, 1.0)].map(|(seed, scale)| make_random_tensor([139, 64], seed) * scale)
        }
        let spans = vec![0..139; 139];
        let ([q, k, v], [cpu_q, cpu_k, cpu_v]) = (make_inputs::<B>(), make_inputs::<Cpu>());
        let expected = values(reference::attention(cpu_q, cpu_k, cpu_v, 2, &spans, Precision::F32));
        let actual = values(<B as Ops>::attention(q, k, v, 2, &spans, Precision::F16));
        assert_eq!(actual.len(), expected.len());
        assert!(actual.iter().zip(&expected).all(|(actual, expected)| (actual - expected).abs() < 2e-3), "{actual:?}");
    }
    check_each_backend!(check);
}

#[test]
fn linear_layer_past_the_cube_count_limit_reaches_the_last_row() {
    fn check<B: Ops>() {
        let row_count = 65_537 * 128;
        let x =
            Tensor::<B, 2>::from_data(TensorData::new(vec![3.0f32; row_count], [row_count, 1]), &Default::default());
        let filter = Filter::dense(Tensor::full([1, 1], 2.0, &x.device()), None);
        assert!(values(<B as Ops>::linear(x, &filter, Epilogue::Identity)).iter().all(|&value| value == 6.0));
    }
    check_each_backend!(check);
}

#[test]
fn gather_rows_accumulates_gradients_of_repeated_rows() {
    assert_matches_reference!("gather_rows", |run| {
        let table = run.input([9, 13]).narrow(0, 2, 6);
        Tested::gather_rows(table, &[4, 0, 4, 5])
    });
}

#[test]
fn scatter_rows_copies_a_shared_cache() {
    fn make_pair<B: Backend>(row_count: usize, seed: u64) -> [Tensor<B, 2>; 2] {
        [seed, seed + 1].map(|seed| make_random_tensor([row_count, 5], seed))
    }
    fn check<B: Ops>() {
        let expected = reference::scatter_rows(make_pair::<Cpu>(6, 0), &[4, 1], make_pair(2, 2));
        let caches = make_pair::<B>(6, 0);
        assert_eq!(B::scatter_rows(caches.clone(), &[4, 1], make_pair(2, 2)).map(values), expected.map(values));
        assert_eq!(caches.map(values), make_pair::<Cpu>(6, 0).map(values));
    }
    check_each_backend!(check);
}

#[test]
fn scatter_rows_updates_an_unshared_cache_in_place() {
    let address = |cache: &Tensor<Cpu, 2>| cache.clone().into_primitive().tensor().bytes().as_ptr();
    let caches = [0, 1].map(|seed| make_random_tensor([6, 5], seed));
    let before = caches.each_ref().map(address);
    let new = [2, 3].map(|seed| make_random_tensor([1, 5], seed));
    assert_eq!(Cpu::scatter_rows(caches, &[2], new).each_ref().map(address), before);
}

#[test]
fn resampling_matches_burn_on_odd_and_even_maps() {
    for shape @ [images, height, width, channels] in [[2, 5, 8, 19], [1, 6, 1, 8]] {
        assert_matches_reference!("upsample_add", |run| {
            let coarse = run.input([images, height.div_ceil(2), width.div_ceil(2), channels]);
            let fine = run.input(shape);
            Tested::upsample_add(fine, coarse)
        });
        assert_matches_reference!("max_pool", |run| {
            let x = run.input(shape);
            Tested::max_pool(x)
        });
    }
}

#[test]
fn empty_input_gives_empty_output_and_zero_gradients() {
    let table = make_random_tensor::<Train, 2>([3, 8], 0).require_grad();
    let x = Train::gather_rows(table.clone(), &[]);
    let x = Train::linear(x, &Filter::dense(make_random_tensor([8, 8], 1).require_grad(), None), Epilogue::Relu);
    let x = Train::linear(x.clone(), &Filter::dense(make_random_tensor([8, 8], 4), None), Epilogue::ReluAdd(x));
    let x = Train::layer_norm(x, make_random_tensor([8], 2), make_random_tensor([8], 3));
    let x = Train::attention(x, table.clone(), table.clone(), 2, &[], Precision::F32);
    let x = Train::log_softmax(Train::softmax(x));
    assert_eq!(x.dims(), [0, 8]);
    assert_eq!(values(table.grad(&x.backward()).unwrap()), [0.0; 24]);
}

#[test]
#[should_panic(expected = "the residual's shape")]
fn residual_shape_mismatch_panics() {
    let filter = Filter::dense(make_random_tensor([4, 6], 0), None);
    Cpu::linear(make_random_tensor([3, 4], 1), &filter, Epilogue::Add(make_random_tensor([1, 6], 2)));
}
