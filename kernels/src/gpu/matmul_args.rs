//! How cubek's matmul kernels read our factors and write our result.
//!
//! [`MatmulArgs`] is cubek's extension point for this, which its own convolutions and burn's fusion also use. The views
//! here add an implicit im2col, split sums, several layers in one launch, and a fused epilogue.

#![allow(dead_code, reason = "kernels are generated from the expansions of these items, not from the items")]

use cubecl::intrinsic;
use cubecl::prelude::barrier::BarrierExpand;
use cubecl::prelude::*;
use cubecl::std::tensor::{View, ViewExpand, ViewOperationsExpand, ViewOperationsMutExpand};
use cubek::matmul::components::global::memory::GlobalLayoutConfig;
use cubek::matmul::definition::MatmulIdent;
use cubek::matmul::launch::{AccSize, BatchedCoords, LhsSize, MatmulArgs, RhsSize};

use super::epilogue::EpilogueArgs;
use super::patches::{Patches, read_or_zero};

type Output = Array<Vector<f32, AccSize>>;
type Position = <BatchedCoords as CubeType>::ExpandType;

/// One product of a launch.
#[derive(CubeType, CubeLaunch)]
pub struct Member {
    lhs: Array<Vector<f32, LhsSize>>,
    rhs: Array<Vector<f32, RhsSize>>,
    epilogue: EpilogueArgs<AccSize>,
    column_count: usize,
    /// The offset of its result in the output.
    start: usize,
}

/// Turns the square of the left factor into a polynomial of that factor.
#[derive(CubeType, CubeLaunch)]
pub struct Quadratic {
    constant: f32,
    linear: f32,
    square: f32,
}

/// What a batch index adds to each offset.
#[derive(CubeType, CubeLaunch)]
pub struct BatchStrides {
    lhs: usize,
    rhs: usize,
    out: usize,
    /// To the index of the first term, where batches are the parts of one sum.
    term: usize,
}

#[derive(CubeType, CubeLaunch)]
pub struct Operands {
    /// If there are several, the batch index selects one.
    members: Sequence<Member>,
    /// If present, the left factor is this im2col matrix of its array.
    patches: ComptimeOption<Patches>,
    quadratic: ComptimeOption<Quadratic>,
    strides: BatchStrides,
    row_count: usize,
    term_count: usize,
    /// The terms that one batch adds up.
    part_length: usize,
    /// If not 0, the offset of one more row of the result: the column sums of the right factor.
    sums_start: usize,
    /// Gives kernels with and without `quadratic`, whose hash is empty, different hashes.
    #[cube(comptime)]
    has_quadratic: bool,
    #[cube(comptime)]
    transposes_lhs: bool,
    #[cube(comptime)]
    transposes_rhs: bool,
}

#[cube]
impl Operands {
    fn get_shape(&self, #[comptime] operand: MatmulIdent) -> BatchedCoords {
        // cubek reads only the left factor's length of a sum. The accessors check the bounds.
        let unbounded = u32::MAX.runtime();
        let column_count = if comptime![operand == MatmulIdent::Lhs] { self.part_length as u32 } else { unbounded };
        (unbounded as usize, unbounded, column_count)
    }

    fn is_member(&self, batch: usize, index: usize) -> bool {
        let member_count = comptime![self.members.len()];
        if comptime![member_count > 1] { batch == index } else { true.runtime() }
    }

    fn read_lhs(&self, position: BatchedCoords) -> Vector<f32, LhsSize> {
        let (batch, row, term) = position;
        let (row, term) = (row as usize, term as usize + batch * self.strides.term);
        let (index, is_stored) = if comptime![self.transposes_lhs] {
            self.locate_lhs(term, row, self.row_count)
        } else {
            self.locate_lhs(row, term, self.term_count)
        };
        let is_valid = is_stored && row < self.row_count && term < self.term_count;
        let mut value = Vector::new(0.0);
        #[unroll]
        for member in 0..self.members.len() {
            if self.is_member(batch, member) {
                value = read_or_zero(&self.members.index(member).lhs, index + batch * self.strides.lhs, is_valid);
            }
        }
        // Rows of ones follow the stored rows. They make the column sums.
        if comptime![self.transposes_lhs] { select(row < self.row_count, value, Vector::new(1.0)) } else { value }
    }

    fn locate_lhs(&self, row: usize, column: usize, width: usize) -> (usize, bool) {
        #[comptime]
        match &self.patches {
            ComptimeOption::Some(patches) => patches.locate(row, column),
            ComptimeOption::None => (row * width + column, true.runtime()),
        }
    }

    fn read_rhs(&self, position: BatchedCoords) -> Vector<f32, RhsSize> {
        let (batch, term, column) = position;
        let (term, column) = (term as usize + batch * self.strides.term, column as usize);
        let mut value = Vector::new(0.0);
        #[unroll]
        for member_index in 0..self.members.len() {
            if self.is_member(batch, member_index) {
                let member = self.members.index(member_index);
                let index = if comptime![self.transposes_rhs] {
                    self.locate_transposed_rhs(term, column, member.column_count)
                } else {
                    term * member.column_count + column
                };
                let is_valid = term < self.term_count && column < member.column_count;
                value = read_or_zero(&member.rhs, index + batch * self.strides.rhs, is_valid);
            }
        }
        value
    }

    /// A filter is transposed one tap at a time.
    fn locate_transposed_rhs(&self, term: usize, column: usize, column_count: usize) -> usize {
        #[comptime]
        match &self.patches {
            ComptimeOption::Some(patches) => {
                let (tap, channel) = patches.channel_divisor.div_mod(term);
                (tap * column_count + column) * patches.channel_count + channel
            }
            ComptimeOption::None => column * self.term_count + term,
        }
    }

    fn write_result(&self, out: &mut Output, position: BatchedCoords, product: Vector<f32, AccSize>) {
        let (batch, row, column) = position;
        let (row, column) = (row as usize, column as usize);
        let vector_size = out.vector_size();
        let mut value = product;
        #[comptime]
        if let ComptimeOption::Some(quadratic) = &self.quadratic {
            let factor = Vector::<f32, AccSize>::cast_from(self.read_lhs(position));
            value = value * Vector::new(quadratic.square) + factor * Vector::new(quadratic.linear);
            #[unroll]
            for lane in 0..vector_size {
                value[lane] += select(column + lane == row, quadratic.constant, 0.0);
            }
        }
        let has_row = row < self.row_count + min(self.sums_start, 1);
        #[unroll]
        for member_index in 0..self.members.len() {
            let member = self.members.index(member_index);
            if self.is_member(batch, member_index) && has_row && column < member.column_count {
                let index = select(row < self.row_count, row * member.column_count, self.sums_start) + column;
                out[(member.start + batch * self.strides.out + index) / vector_size] =
                    member.epilogue.apply(value, column / vector_size, index / vector_size);
            }
        }
    }
}

/// A view of one `operand`, while a kernel is being expanded.
struct OperandView {
    operands: OperandsExpand,
    out: NativeExpand<Output>,
    operand: MatmulIdent,
    vector_size: VectorSize,
}

/// Defines methods of a view that cubek's synchronous routines do not call.
macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method(&self, _: &mut Scope, $(_: $argument),*) -> $result {
            unreachable!("a matmul operand has only checked reads and writes")
        }
    )*};
}

impl VectorizedExpand for OperandView {
    fn vector_size(&self) -> VectorSize {
        self.vector_size
    }
}

impl<T: CubePrimitive> ViewOperationsExpand<T, BatchedCoords> for OperandView {
    fn __expand_read_checked_method(&self, scope: &mut Scope, position: Position) -> NativeExpand<T> {
        let operands = self.operands.clone();
        if self.operand == MatmulIdent::Lhs {
            let value = operands.__expand_read_lhs_method(scope, position);
            T::__expand_cast_from(scope, value)
        } else {
            let value = operands.__expand_read_rhs_method(scope, position);
            T::__expand_cast_from(scope, value)
        }
    }

    fn __expand_shape_method(&self, scope: &mut Scope) -> Position {
        self.operands.clone().__expand_get_shape_method(scope, self.operand)
    }

    unsupported! {
        __expand_read_method(Position) -> NativeExpand<T>;
        __expand_read_masked_method(Position, NativeExpand<T>) -> NativeExpand<T>;
        __expand_read_unchecked_method(Position) -> NativeExpand<T>;
        __expand_to_linear_slice_method(Position, Position) -> SliceExpand<T, ReadOnly>;
        __expand_tensor_map_load_method(BarrierExpand, SliceExpand<T, ReadWrite>, Position) -> ();
        __expand_is_in_bounds_method(Position) -> NativeExpand<bool>;
    }
}

impl<T: CubePrimitive> ViewOperationsMutExpand<T, BatchedCoords> for OperandView {
    fn __expand_write_checked_method(&self, scope: &mut Scope, position: Position, value: NativeExpand<T>) {
        let value = Vector::<f32, AccSize>::__expand_cast_from(scope, value);
        self.operands.clone().__expand_write_result_method(scope, self.out.clone(), position, value);
    }

    unsupported! {
        __expand_write_method(Position, NativeExpand<T>) -> ();
        __expand_to_linear_slice_mut_method(Position, Position) -> SliceExpand<T, ReadWrite>;
        __expand_tensor_map_store_method(SliceExpand<T, ReadOnly>, Position) -> ();
    }
}

#[cube]
#[allow(unused_variables, reason = "only the expansion reads the arguments")]
fn build_view<T: CubePrimitive, IO: Clone + 'static>(
    operands: &Operands,
    out: &mut Output,
    #[comptime] operand: MatmulIdent,
) -> View<T, BatchedCoords, IO> {
    intrinsic!(|scope| {
        ViewExpand::new_mut(OperandView { operands, out, operand, vector_size: T::as_type(scope).vector_size() })
    })
}

/// The arguments of every product.
#[derive(Clone)]
pub struct FusedArgs;

#[cube]
impl MatmulArgs for FusedArgs {
    type Input<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive> = Operands;
    type Output<O: CubePrimitive> = Output;
    type Config = ();
    type State<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive> =
        (View<L, BatchedCoords>, View<R, BatchedCoords>, View<O, BatchedCoords, ReadWrite>);

    fn init_state<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        input: &Self::Input<L, R, O>,
        output: &mut Self::Output<O>,
        _config: (),
        #[comptime] _lhs_layout: GlobalLayoutConfig,
        #[comptime] _rhs_layout: GlobalLayoutConfig,
        #[comptime] _out_layout: GlobalLayoutConfig,
    ) -> Self::State<L, R, O> {
        (
            build_view::<L, ReadOnly>(input, output, MatmulIdent::Lhs),
            build_view::<R, ReadOnly>(input, output, MatmulIdent::Rhs),
            build_view::<O, ReadWrite>(input, output, MatmulIdent::Out),
        )
    }

    fn view_lhs<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        state: &Self::State<L, R, O>,
    ) -> View<L, BatchedCoords> {
        state.0
    }

    fn view_rhs<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        state: &Self::State<L, R, O>,
    ) -> View<R, BatchedCoords> {
        state.1
    }

    fn view_acc<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        _state: &Self::State<L, R, O>,
    ) -> ComptimeOption<View<O, BatchedCoords>> {
        ComptimeOption::new_None()
    }

    fn view_out<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        state: &mut Self::State<L, R, O>,
    ) -> View<O, BatchedCoords, ReadWrite> {
        state.2
    }

    fn batch_lhs<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        _state: &Self::State<L, R, O>,
        batch: usize,
    ) -> usize {
        batch
    }

    fn batch_rhs<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        _state: &Self::State<L, R, O>,
        batch: usize,
    ) -> usize {
        batch
    }

    fn batch_acc<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        _state: &Self::State<L, R, O>,
        batch: usize,
    ) -> usize {
        batch
    }

    fn batch_out<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(
        _state: &Self::State<L, R, O>,
        batch: usize,
    ) -> usize {
        batch
    }

    fn runtime_config<L: CubePrimitive, R: CubePrimitive, O: CubePrimitive>(_state: &Self::State<L, R, O>) {}
}
