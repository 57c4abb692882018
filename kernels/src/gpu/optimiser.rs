//! Optimiser updates for many tensors in one launch. A kernel reads its tensors as if they were concatenated.

use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::buffer::{Buffer, ROW_THREADS, launch, sum_cube};
use super::matmul::{Factors, Product};
use crate::optimiser::{MIN_SQUARE, MIN_SQUARED_NORM, MUON_MOMENTUM, QUINTIC, iterate_newton_schulz};
use crate::{AdamwStep, MuonStep};

/// The most tensors in a list, and the most bindings that a kernel has beside its lists.
const MAX_LIST_LENGTH: usize = 16;
const MAX_OTHER_BINDINGS: usize = 4;
/// The cubes that share the squares of one list.
const SQUARE_CUBE_COUNT: usize = 256;

#[derive(CubeType, CubeLaunch)]
struct TensorList {
    tensors: Sequence<Array<f32>>,
    /// Where each lies in the concatenation.
    starts: Sequence<usize>,
}

#[cube]
impl TensorList {
    /// The value at `index` of the concatenation. The padding between tensors is 0.
    fn read(&self, index: usize) -> f32 {
        let mut value = 0.0f32;
        #[unroll]
        for member in 0..self.tensors.len() {
            let (tensor, start) = (self.tensors.index(member), *self.starts.index(member));
            if index >= start && index - start < tensor.len() {
                value = tensor[index - start];
            }
        }
        value
    }
}

#[cube(launch)]
fn write_square_sums(list: &TensorList, length: usize, out: &mut Array<f32>) {
    let mut own_sum = 0.0f32;
    for index in range_stepped(ABSOLUTE_POS, length, SQUARE_CUBE_COUNT * ROW_THREADS) {
        let value = list.read(index);
        own_sum += value * value;
    }
    let sum = sum_cube(own_sum);
    if UNIT_POS == 0 {
        out[CUBE_POS] = sum;
    }
}

#[derive(CubeType, CubeLaunch)]
struct AdamwArgs {
    values: TensorList,
    gradients: TensorList,
    sums: TensorList,
    squares: TensorList,
    gradient_scale: f32,
    sum_decay: f32,
    square_decay: f32,
    sum_scale: f32,
    square_scale: f32,
    value_decay: f32,
}

#[cube(launch)]
fn write_adamw(args: &AdamwArgs, values: &mut Array<f32>, sums: &mut Array<f32>, squares: &mut Array<f32>) {
    if ABSOLUTE_POS < values.len() {
        let gradient = args.gradients.read(ABSOLUTE_POS) * args.gradient_scale;
        let sum = args.sums.read(ABSOLUTE_POS) * args.sum_decay + gradient;
        let square = args.squares.read(ABSOLUTE_POS) * args.square_decay + (gradient * gradient + MIN_SQUARE);
        let change = sum * args.sum_scale / (square * args.square_scale).sqrt();
        values[ABSOLUTE_POS] = args.values.read(ABSOLUTE_POS) * args.value_decay - change;
        sums[ABSOLUTE_POS] = sum;
        squares[ABSOLUTE_POS] = square;
    }
}

#[cube(launch)]
fn write_momenta(
    gradients: &TensorList,
    old_momenta: &TensorList,
    momenta: &mut Array<f32>,
    directions: &mut Array<f32>,
    gradient_scale: f32,
) {
    if ABSOLUTE_POS < momenta.len() {
        let gradient = gradients.read(ABSOLUTE_POS) * gradient_scale;
        let momentum = old_momenta.read(ABSOLUTE_POS) * MUON_MOMENTUM + gradient;
        momenta[ABSOLUTE_POS] = momentum;
        directions[ABSOLUTE_POS] = momentum * MUON_MOMENTUM + gradient;
    }
}

/// A cube for each matrix of the stack.
#[cube(launch)]
fn write_traces(matrices: &Array<f32>, traces: &mut Array<f32>, side: usize) {
    let mut own_sum = 0.0f32;
    for row in range_stepped(UNIT_POS as usize, side, ROW_THREADS) {
        own_sum += matrices[CUBE_POS * (matrices.len() / traces.len()) + row * (side + 1)];
    }
    let sum = sum_cube(own_sum);
    if UNIT_POS == 0 {
        traces[CUBE_POS] = sum + MIN_SQUARED_NORM;
    }
}

#[cube(launch)]
fn divide_by_traces(matrices: &mut Array<f32>, traces: &Array<f32>) {
    if ABSOLUTE_POS < matrices.len() {
        matrices[ABSOLUTE_POS] /= traces[ABSOLUTE_POS / (matrices.len() / traces.len())];
    }
}

/// Replaces each change, which still has the norm of its direction, by the new value.
#[cube(launch)]
fn apply_changes(values: &TensorList, traces: &Array<f32>, changes: &mut Array<f32>, value_decay: f32, rate: f32) {
    if ABSOLUTE_POS < changes.len() {
        let norm = traces[ABSOLUTE_POS / (changes.len() / traces.len())].sqrt();
        changes[ABSOLUTE_POS] = values.read(ABSOLUTE_POS) * value_decay - changes[ABSOLUTE_POS] / norm * rate;
    }
}

/// Parameters that one launch takes, each with `N` tensors of its shape.
struct Chunk<'a, R: CubeRuntime, const N: usize> {
    parameters: &'a [[Buffer<R>; N]],
    starts: Vec<usize>,
    length: usize,
    capacity: usize,
}

impl<'a, R: CubeRuntime, const N: usize> Chunk<'a, R, N> {
    /// As few chunks as the device's limit on bindings allows, for a kernel with `list_count` lists.
    fn split(parameters: &'a [[Buffer<R>; N]], list_count: usize) -> impl Iterator<Item = Self> {
        let max_bindings =
            parameters.first().map_or(0, |tensors| tensors[0].client().properties().hardware.max_bindings);
        let capacity =
            ((max_bindings as usize).saturating_sub(MAX_OTHER_BINDINGS) / list_count).clamp(1, MAX_LIST_LENGTH);
        parameters.chunks(capacity).map(move |parameters| {
            let mut chunk = Self { parameters, starts: Vec::new(), length: 0, capacity };
            for tensors in parameters {
                assert!(tensors.iter().all(|tensor| tensor.shape() == tensors[0].shape()), "tensors of one shape");
                chunk.starts.push(chunk.length);
                chunk.length += tensors[0].align(tensors[0].len());
            }
            chunk
        })
    }

    /// Tensor number `kind` of each parameter. The last repeats up to the capacity, so that one kernel serves all chunks.
    fn build_list(&self, kind: usize) -> TensorListLaunch<R> {
        let members = (0..self.capacity).map(|member| member.min(self.parameters.len() - 1));
        let tensors = members.clone().map(|member| self.parameters[member][kind].array());
        TensorListLaunch::new(tensors.collect(), members.map(|member| self.starts[member]).collect())
    }

    fn allocate(&self) -> Buffer<R> {
        self.parameters[0][0].allocate(&[self.length])
    }

    /// Each parameter's part of each of `concatenations`.
    fn unpack<const M: usize>(&self, concatenations: [Buffer<R>; M]) -> Vec<[Buffer<R>; M]> {
        let view = |(tensors, &start): (&[Buffer<R>; N], &usize)| {
            concatenations.each_ref().map(|concatenation| concatenation.view(start, tensors[0].shape()))
        };
        self.parameters.iter().zip(&self.starts).map(view).collect()
    }
}

/// The sum of the squares of all values.
pub fn sum_squares<R: CubeRuntime>(tensors: &[[Buffer<R>; 1]]) -> Buffer<R> {
    let chunks = Vec::from_iter(Chunk::split(tensors, 1));
    let parts = tensors[0][0].allocate(&[chunks.len(), SQUARE_CUBE_COUNT]);
    for (index, chunk) in chunks.iter().enumerate() {
        let out = parts.view(index * SQUARE_CUBE_COUNT, &[SQUARE_CUBE_COUNT, 1]);
        launch!(write_square_sums, out.cubes(), chunk.build_list(0), chunk.length, out.array());
    }
    parts.sum_to(&[1])
}

/// [`Ops::update_adamw`](crate::Ops::update_adamw).
pub fn update_adamw<R: CubeRuntime>(parameters: &[[Buffer<R>; 4]], step: AdamwStep) -> Vec<[Buffer<R>; 3]> {
    let update_chunk = |chunk: Chunk<R, 4>| {
        let [values, gradients, sums, squares] = [0, 1, 2, 3].map(|kind| chunk.build_list(kind));
        let AdamwStep { gradient_scale, sum_decay, square_decay, sum_scale, square_scale, value_decay } = step;
        let args = AdamwArgsLaunch::new(
            values,
            gradients,
            sums,
            squares,
            gradient_scale,
            sum_decay,
            square_decay,
            sum_scale,
            square_scale,
            value_decay,
        );
        let outputs = [(); 3].map(|()| chunk.allocate());
        launch!(write_adamw, outputs[0].threads(), args, outputs[0].array(), outputs[1].array(), outputs[2].array());
        chunk.unpack(outputs)
    };
    Chunk::split(parameters, 4).flat_map(update_chunk).collect()
}

/// Orthogonalises a stack of matrices of `shape`, up to the factor of their norms. Also returns the squares of those.
///
/// The products are `f32`: the iteration on Gram matrices amplifies the rounding errors of shorter types.
fn orthogonalise_stack<R: CubeRuntime>(stack: &Buffer<R>, [row_count, column_count]: [usize; 2]) -> [Buffer<R>; 2] {
    let side = row_count.min(column_count);
    let is_tall = row_count >= column_count;
    let square = Product { row_count: side, term_count: side, ..Product::default() };
    let gram_product = Product { term_count: row_count.max(column_count), transposes: [is_tall, !is_tall], ..square };
    let grams = gram_product.multiply_stacks(Factors::new([stack, stack], side), None);
    let traces = stack.allocate(&[stack.count_rows(), 1]);
    launch!(write_traces, traces.cubes(), grams.array(), traces.array(), side);
    launch!(divide_by_traces, grams.threads(), grams.array(), traces.array());
    let factor = iterate_newton_schulz(
        grams,
        |a, b| square.multiply_stacks(Factors::new([a, b], side), None),
        |gram| square.multiply_stacks(Factors::new([gram, gram], side), Some(QUINTIC)),
    );
    let factors = Factors::new(if is_tall { [stack, &factor] } else { [&factor, stack] }, column_count);
    [Product { row_count, ..square }.multiply_stacks(factors, None), traces]
}

/// [`Ops::update_muon`](crate::Ops::update_muon).
pub fn update_muon<R: CubeRuntime>(parameters: &[[Buffer<R>; 3]], step: MuonStep) -> Vec<[Buffer<R>; 2]> {
    let update_chunk = |chunk: Chunk<R, 3>| {
        let first = &chunk.parameters[0][0];
        assert!(chunk.parameters.iter().all(|tensors| tensors[0].shape() == first.shape()), "matrices of one shape");
        let [momenta, directions] = [(); 2].map(|()| chunk.allocate());
        let [gradients, old_momenta] = [1, 2].map(|kind| chunk.build_list(kind));
        let grid = momenta.threads();
        launch!(write_momenta, grid, gradients, old_momenta, momenta.array(), directions.array(), step.gradient_scale);
        let stack = directions.shaped(&[chunk.parameters.len(), first.align(first.len())]);
        let [values, traces] = orthogonalise_stack(&stack, [first.count_rows(), first.width()]);
        let old_values = chunk.build_list(0);
        launch!(
            apply_changes,
            values.threads(),
            old_values,
            traces.array(),
            values.array(),
            step.value_decay,
            step.rate
        );
        chunk.unpack([values, momenta])
    };
    Chunk::split(parameters, 2).flat_map(update_chunk).collect()
}
