//! Reference implementations in burn's operations: the default on any backend, and the test oracle.

use std::ops::Range;

use burn::prelude::*;
use burn::tensor::{IndexingUpdateOp, activation, module};

use crate::{ConvOptions, EPSILON, Epilogue, Filter, Normalised, Ops, Precision};

const CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
const CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
/// The scores of one head from which a group of queries amortises its own kernel launches.
const GROUP_SCORES: usize = 1 << 17;

pub fn conv<B: Backend>(
    x: Tensor<B, 4>,
    filter: &Filter<B>,
    options: ConvOptions,
    epilogue: Epilogue<B, 4>,
) -> Tensor<B, 4> {
    let conv2d_options = burn::tensor::ops::ConvOptions::new(
        [options.stride; 2],
        [options.padding; 2],
        [1, 1],
        x.dims()[3] / filter.weight.dims()[2],
    );
    let weight = filter.weight.clone().permute([3, 2, 0, 1]);
    let y = module::conv2d(x.permute(CHANNELS_FIRST), weight, None, conv2d_options);
    apply_epilogue(y.permute(CHANNELS_LAST), filter, epilogue)
}

pub fn linear<B: Backend>(x: Tensor<B, 2>, filter: &Filter<B>, epilogue: Epilogue<B, 2>) -> Tensor<B, 2> {
    apply_epilogue(x.matmul(filter.weight.clone().flatten(0, 2)), filter, epilogue)
}

pub fn linear_group<B: Ops, const N: usize>(layers: [(Tensor<B, 2>, &Filter<B>); N]) -> [Tensor<B, 2>; N] {
    layers.map(|(x, filter)| <B as Ops>::linear(x, filter, Epilogue::Identity))
}

/// Adds the bias of `filter`, and then applies `epilogue`.
fn apply_epilogue<B: Backend, const D: usize>(
    y: Tensor<B, D>,
    filter: &Filter<B>,
    epilogue: Epilogue<B, D>,
) -> Tensor<B, D> {
    epilogue.apply(match &filter.bias {
        Some(bias) => y + bias.clone().unsqueeze(),
        None => y,
    })
}

pub fn batch_norm<B: Backend>(
    x: Tensor<B, 4>,
    weight: Tensor<B, 1>,
    bias: Tensor<B, 1>,
    epilogue: Epilogue<B, 4>,
) -> Normalised<B> {
    let shape = x.dims();
    let (y, [mean, variance]) = normalise(x.flatten(0, 2), 0, weight, bias);
    Normalised {
        output: epilogue.apply(y.reshape(shape)),
        mean: mean.detach().squeeze_dim(0),
        variance: variance.detach().squeeze_dim(0),
    }
}

pub fn layer_norm<B: Backend>(x: Tensor<B, 2>, weight: Tensor<B, 1>, bias: Tensor<B, 1>) -> Tensor<B, 2> {
    normalise(x, 1, weight, bias).0
}

pub fn layer_norm_add<B: Ops>(
    x: Tensor<B, 2>,
    weight: Tensor<B, 1>,
    bias: Tensor<B, 1>,
    addend: Tensor<B, 2>,
) -> [Tensor<B, 2>; 2] {
    let output = <B as Ops>::layer_norm(x, weight, bias);
    [output.clone(), output + addend]
}

/// The normalised matrix, with its mean and variance along `axis`.
fn normalise<B: Backend>(
    x: Tensor<B, 2>,
    axis: usize,
    weight: Tensor<B, 1>,
    bias: Tensor<B, 1>,
) -> (Tensor<B, 2>, [Tensor<B, 2>; 2]) {
    let mean = x.clone().mean_dim(axis);
    let centred = x - mean.clone();
    let variance = centred.clone().square().mean_dim(axis);
    let y = centred / (variance.clone() + EPSILON).sqrt() * weight.unsqueeze() + bias.unsqueeze();
    (y, [mean, variance])
}

pub fn rotate_pairs<B: Backend>(x: Tensor<B, 2>, rotations: Tensor<B, 2>) -> Tensor<B, 2> {
    let shape = x.dims();
    let pairs = x.reshape([rotations.dims()[0], 2]);
    let [cosine, sine, shift] = [0, 1, 2].map(|column| rotations.clone().detach().narrow(1, column, 1));
    let [first, second] = [pairs.clone().narrow(1, 0, 1) + shift, pairs.narrow(1, 1, 1)];
    let rotated = [first.clone() * cosine.clone() - second.clone() * sine.clone(), second * cosine + first * sine];
    Tensor::cat(rotated.into(), 1).reshape(shape)
}

/// Attends a group of queries at a time, so that the scores of a batch do not grow with its square.
pub fn attention<B: Backend>(
    q: Tensor<B, 2>,
    k: Tensor<B, 2>,
    v: Tensor<B, 2>,
    heads: usize,
    spans: &[Range<usize>],
    _: Precision,
) -> Tensor<B, 2> {
    let attend = |(queries, keys): (Range<usize>, Range<usize>)| {
        let within = |span: &Range<usize>| span.start.saturating_sub(keys.start)..span.end.saturating_sub(keys.start);
        let spans: Vec<_> = spans[queries.clone()].iter().map(within).collect();
        let [k, v] = [&k, &v].map(|all| all.clone().slice([keys.clone()]));
        masked_attention(q.clone().slice([queries]), k, v, heads, &spans)
    };
    Tensor::cat(group_queries(spans).into_iter().map(attend).collect(), 0)
}

/// Runs of queries, each with the keys that its spans lie in.
fn group_queries(spans: &[Range<usize>]) -> Vec<(Range<usize>, Range<usize>)> {
    let mut groups: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (query, span) in spans.iter().enumerate() {
        match groups.last_mut() {
            Some((queries, keys)) if span.start < keys.end || queries.len() * keys.len() < GROUP_SCORES => {
                (queries.end, *keys) = (query + 1, keys.start.min(span.start)..keys.end.max(span.end));
            }
            _ => groups.push((query..query + 1, if span.is_empty() { 0..1 } else { span.clone() })),
        }
    }
    groups
}

fn masked_attention<B: Backend>(
    q: Tensor<B, 2>,
    k: Tensor<B, 2>,
    v: Tensor<B, 2>,
    heads: usize,
    spans: &[Range<usize>],
) -> Tensor<B, 2> {
    let ([queries, width], [keys, _], device) = (q.dims(), k.dims(), q.device());
    let depth = width / heads;
    let split = |x: Tensor<B, 2>, rows| x.reshape([rows, heads, depth]).swap_dims(0, 1);
    let column = |of: fn(&Range<usize>) -> usize| indices::<B>(spans.iter().map(of), &device).reshape([1, queries, 1]);
    let key = Tensor::<B, 1, Int>::arange(0..keys as i64, &device).reshape([1, 1, keys]);
    let (after_start, before_end) = (key.clone() - column(|span| span.start), column(|span| span.end) - key);
    let is_masked = (after_start.lower_elem(0)).bool_or(before_end.lower_equal_elem(0));
    let scores = split(q / (depth as f32).sqrt(), queries).matmul(split(k, keys).transpose());
    let weights = activation::softmax(scores + is_masked.float() * -1e9, 2);
    let output = weights.matmul(split(v, keys)) * column(|span| span.len().min(1)).float();
    output.swap_dims(0, 1).reshape([queries, width])
}

pub fn scatter_rows<B: Backend>(
    caches: [Tensor<B, 2>; 2],
    rows: &[usize],
    new: [Tensor<B, 2>; 2],
) -> [Tensor<B, 2>; 2] {
    let rows = indices(rows.iter().copied(), &new[0].device());
    let ([keys, values], [new_keys, new_values]) = (caches, new);
    [(keys, new_keys), (values, new_values)].map(|(cache, new)| {
        // Clearing the rows first makes the assignment exact.
        let old = cache.clone().select(0, rows.clone());
        let cleared = cache.select_assign(0, rows.clone(), -old, IndexingUpdateOp::Add);
        cleared.select_assign(0, rows.clone(), new, IndexingUpdateOp::Add)
    })
}

pub fn gather_rows<B: Backend>(table: Tensor<B, 2>, rows: &[usize]) -> Tensor<B, 2> {
    let rows = indices(rows.iter().copied(), &table.device());
    table.select(0, rows)
}

pub fn gather_sum<B: Ops, const N: usize>(tables: [Tensor<B, 2>; N], rows: [&[usize]; N]) -> Tensor<B, 2> {
    let gathered = tables.into_iter().zip(rows).map(|(table, rows)| B::gather_rows(table, rows));
    gathered.reduce(|sum, next| sum + next).expect("there is a table")
}

pub fn window_scores<B: Backend>(q: Tensor<B, 3>, memory: Tensor<B, 2>, windows: &[u32]) -> Tensor<B, 3> {
    let gathered = gather_windows(memory, windows, q.dims()[0]);
    q.matmul(gathered.transpose())
}

pub fn window_mix<B: Backend>(weights: Tensor<B, 3>, memory: Tensor<B, 2>, windows: &[u32]) -> Tensor<B, 3> {
    let gathered = gather_windows(memory, windows, weights.dims()[0]);
    weights.matmul(gathered)
}

/// The rows of every window, `[queries, w, d]`.
fn gather_windows<B: Backend>(memory: Tensor<B, 2>, windows: &[u32], queries: usize) -> Tensor<B, 3> {
    let shape = [queries, windows.len() / queries, memory.dims()[1]];
    let rows = indices(windows.iter().map(|&row| row as usize), &memory.device());
    memory.select(0, rows).reshape(shape)
}

pub fn upsample_add<B: Backend>(fine: Tensor<B, 4>, coarse: Tensor<B, 4>) -> Tensor<B, 4> {
    let [_, height, width, _] = fine.dims();
    let halves = |side| indices((0..side).map(|at| at / 2), &fine.device());
    let enlarged = coarse.select(1, halves(height)).select(2, halves(width));
    fine + enlarged
}

pub fn max_pool<B: Backend>(x: Tensor<B, 4>) -> Tensor<B, 4> {
    let x = x.permute(CHANNELS_FIRST);
    module::max_pool2d(x, [3, 3], [2, 2], [1, 1], [1, 1], false).permute(CHANNELS_LAST)
}

fn indices<B: Backend>(rows: impl Iterator<Item = usize>, device: &B::Device) -> Tensor<B, 1, Int> {
    let rows: Vec<i32> = rows.map(|row| row as i32).collect();
    Tensor::from_ints(rows.as_slice(), device)
}

#[cfg(test)]
mod tests {
    use burn::tensor::{Distribution, Tolerance};

    use super::*;
    use crate::Cpu;

    #[test]
    fn attention_by_groups_equals_attention_over_the_whole_batch() {
        let spans = [vec![0..400; 340], vec![400..410; 5], vec![0..0; 2], vec![405..420; 3]].concat();
        assert_eq!(group_queries(&spans).len(), 2);
        let [q, k, v] =
            [350, 420, 420].map(|rows| Tensor::<Cpu, 2>::random([rows, 8], Distribution::Default, &Default::default()));
        let whole = masked_attention(q.clone(), k.clone(), v.clone(), 2, &spans).into_data();
        attention(q, k, v, 2, &spans, Precision::F32)
            .into_data()
            .assert_approx_eq::<f32>(&whole, Tolerance::absolute(1e-5));
    }
}
