//! Launches of cubek's matmul kernels: its tensor-core routine where the device has one, and else its unit routine.
//!
//! Each routine has two fixed tilings, and all bounds are checked, so a new row count compiles no new kernel.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::features::{MmaConfig, TypeUsage};
use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::*;
use cubek::matmul::components::stage::PartitionBuffering;
use cubek::matmul::components::tile::TileMatmulKind;
use cubek::matmul::definition::{MatmulElems, MatmulProblem, MatmulVectorSizes, TilingBlueprint, TilingScheme};
use cubek::matmul::launch::launch_kernel;
use cubek::matmul::routines::simple::SimpleAlgorithm;
use cubek::matmul::routines::simple_unit::SimpleUnitAlgorithm;
use cubek::matmul::routines::{ExpandInfo, Routine};
use cubek::std::MatrixLayout;

use super::buffer::{Buffer, MAX_PART_COUNT, select_vector_size};
use super::epilogue::EpilogueBuffers;
use super::matmul_args::{BatchStridesLaunch, FusedArgs, MemberLaunch, OperandsLaunch, QuadraticLaunch};
use super::patches::PatchShape;
use crate::Precision;

/// The rows and columns of a cube in the large tilings.
const LARGE_CUBE: [usize; 2] = [128, 64];
/// The cubes that occupy a large GPU. With fewer, a product takes the small tiling, or splits its sum.
const TARGET_CUBE_COUNT: usize = 128;
/// The parts of a split sum have a multiple of this many terms, which every tiling's stage divides.
const PART_GRANULARITY: usize = 256;

/// The type in which a device multiplies.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub operand_type: FloatKind,
    /// The depth of its 16×16 tensor-core instruction, if it has one.
    pub instruction_depth: Option<u32>,
}

impl Arithmetic {
    /// `precision` if the device has it, and otherwise `f32`.
    pub fn select<R: Runtime>(client: &ComputeClient<R>, precision: Precision) -> Self {
        let features = client.features();
        let find_instruction = |operand_type: FloatKind, depth: u32| {
            let [a_type, cd_type] = [operand_type, FloatKind::F32].map(|kind| ElemType::Float(kind).into());
            let instruction = MmaConfig { a_type, b_type: a_type, cd_type, m: 16, n: 16, k: depth };
            features.matmul.cmma.contains(&instruction).then_some(Self { operand_type, instruction_depth: Some(depth) })
        };
        let tf32 = find_instruction(FloatKind::TF32, 8);
        let has_f16 = features.type_usage(DType::F16.into()).contains(TypeUsage::Arithmetic);
        let selected = match precision {
            Precision::F32 => None,
            Precision::Tf32 => tf32,
            Precision::F16 => find_instruction(FloatKind::F16, 16)
                .or(has_f16.then_some(Self { operand_type: FloatKind::F16, instruction_depth: None })),
            // cubecl also lists bf16 for Volta and Turing, which lack it. It came with TF32.
            Precision::Bf16 => tf32.and(find_instruction(FloatKind::BF16, 16)),
        };
        selected.unwrap_or(Self { operand_type: FloatKind::F32, instruction_depth: None })
    }

    /// Global memory and sums are `f32`. cubek rounds the factors as it loads them into shared memory.
    fn to_dtypes(self) -> MatmulElems {
        let mut dtypes = MatmulElems::from_single_dtype(f32::as_type_native_unchecked());
        let operand_type = ElemType::Float(self.operand_type).into();
        [dtypes.lhs_stage, dtypes.rhs_stage, dtypes.lhs_register, dtypes.rhs_register] = [operand_type; 4];
        dtypes
    }

    fn build_blueprint(self, is_large: bool, plane_dim: u32, problem: &MatmulProblem) -> TilingBlueprint {
        let (kind, [tile, partition, stage]) = match (self.instruction_depth, is_large) {
            (Some(depth), true) => (TileMatmulKind::Cmma, [(16, 16, depth), (2, 4, 32 / depth), (4, 1, 1)]),
            (Some(depth), false) => (TileMatmulKind::Cmma, [(16, 16, depth), (1, 2, 64 / depth), (4, 1, 1)]),
            (None, true) => (TileMatmulKind::Register, [(4, 4, 4), (2, 1, 4), (16, 16, 1)]),
            (None, false) => (TileMatmulKind::Register, [(4, 4, 4), (1, 1, 4), (8, 8, 1)]),
        };
        let builder = TilingScheme::builder().with_tile_size(tile.into()).with_partition_size(partition.into());
        let tiling = builder.with_stage_size(stage.into()).build().expect("the tiling has all three sizes");
        let builder = TilingBlueprint::builder(kind, tiling, plane_dim, problem);
        let blueprint = builder.partition_buffering(PartitionBuffering::Single).build();
        TilingBlueprint { check_m_bounds: true, check_n_bounds: true, check_k_bounds: true, ..blueprint }
    }
}

/// The buffers of one product.
pub struct Factors<'a, R: CubeRuntime> {
    pub lhs: &'a Buffer<R>,
    pub rhs: &'a Buffer<R>,
    pub column_count: usize,
    pub epilogue: EpilogueBuffers<R>,
}

impl<'a, R: CubeRuntime> Factors<'a, R> {
    /// Without an epilogue.
    pub fn new([lhs, rhs]: [&'a Buffer<R>; 2], column_count: usize) -> Self {
        Self { lhs, rhs, column_count, epilogue: EpilogueBuffers::IDENTITY }
    }
}

/// The meaning of the batch index of a launch.
#[derive(Default)]
struct Batches {
    count: usize,
    /// Of the left factor, the right factor and the result.
    strides: [usize; 3],
    /// If not 0, the terms in each part of a split sum.
    part_length: usize,
    /// If not 0, the offset in each result of the right factor's column sums.
    sums_start: usize,
    /// The coefficients of a polynomial that replaces a square, the constant first.
    quadratic: Option<[f64; 3]>,
}

/// The form of a product of `[row_count, term_count]` by `[term_count, column_count]`.
#[derive(Clone, Copy, Default)]
pub struct Product {
    pub row_count: usize,
    pub term_count: usize,
    /// Whether each factor is stored transposed.
    pub transposes: [bool; 2],
    /// If present, the left factor is the im2col matrix of its buffer.
    pub patches: Option<PatchShape>,
    pub precision: Precision,
}

impl Product {
    /// Computes all `members` in one launch.
    pub fn multiply<R: CubeRuntime, const N: usize>(&self, members: [Factors<R>; N]) -> [Buffer<R>; N] {
        let first = members[0].lhs;
        let mut length = 0;
        let starts = members.each_ref().map(|member| {
            let start = first.align(length);
            length = start + self.row_count * member.column_count;
            start
        });
        let out = first.allocate(&[length]);
        self.launch(&members, &starts, &out, Batches { count: N, ..Batches::default() });
        std::array::from_fn(|index| out.view(starts[index], &[self.row_count, members[index].column_count]))
    }

    /// Computes a long sum in parts, from a transposed left factor. If `sums_columns`, also sums the right one's columns.
    pub fn multiply_split<R: CubeRuntime>(
        &self,
        factors: Factors<R>,
        sums_columns: bool,
    ) -> (Buffer<R>, Option<Buffer<R>>) {
        let Factors { lhs, column_count, .. } = factors;
        let sums_start = lhs.align(self.row_count * column_count);
        let stride = sums_start + lhs.align(column_count);
        let max_part_count = (2 * TARGET_CUBE_COUNT).div_ceil(self.count_large_cubes(column_count)).min(MAX_PART_COUNT);
        let part_length = self.term_count.div_ceil(max_part_count).max(1).next_multiple_of(PART_GRANULARITY);
        let count = self.term_count.div_ceil(part_length).max(1);
        let parts = lhs.allocate(&[count, stride]);
        let batches = Batches { count, strides: [0, 0, stride], part_length, ..Batches::default() };
        self.launch(
            &[factors],
            &[0],
            &parts,
            Batches { sums_start: usize::from(sums_columns) * sums_start, ..batches },
        );
        let out = parts.sum_to(&[stride]);
        (out.view(0, &[self.row_count, column_count]), sums_columns.then(|| out.view(sums_start, &[column_count])))
    }

    /// Multiplies two stacks `[count, stride]` of matrices. With `quadratic`, both are one stack, and the result is
    /// that polynomial of it.
    pub fn multiply_stacks<R: CubeRuntime>(&self, factors: Factors<R>, quadratic: Option<[f64; 3]>) -> Buffer<R> {
        let Factors { lhs, rhs, column_count, .. } = factors;
        let count = lhs.count_rows();
        let out = lhs.allocate(&[count, lhs.align(self.row_count * column_count)]);
        let strides = [lhs, rhs, &out].map(Buffer::width);
        self.launch(&[factors], &[0], &out, Batches { count, strides, quadratic, ..Batches::default() });
        out
    }

    fn count_large_cubes(&self, column_count: usize) -> usize {
        self.row_count.div_ceil(LARGE_CUBE[0]) * column_count.div_ceil(LARGE_CUBE[1])
    }

    /// A vector lies along the axis that is contiguous in memory, and never straddles its end.
    fn select_vector_sizes<R: CubeRuntime>(&self, members: &[Factors<R>]) -> MatmulVectorSizes {
        let select = |dense_width| select_vector_size(self.patches.map_or(dense_width, |patches| patches.map[3]));
        let out = members.iter().map(|member| select_vector_size(member.column_count)).fold(4, usize::min);
        MatmulVectorSizes {
            lhs: select(if self.transposes[0] { self.row_count } else { self.term_count }),
            rhs: if self.transposes[1] { select(self.term_count) } else { out },
            out,
        }
    }

    fn launch<R: CubeRuntime>(&self, members: &[Factors<R>], starts: &[usize], out: &Buffer<R>, batches: Batches) {
        if out.len() == 0 {
            return;
        }
        let build_member = |(member, &start): (&Factors<R>, &usize)| {
            let Factors { lhs, rhs, column_count, epilogue } = member;
            MemberLaunch::new(lhs.array(), rhs.array(), epilogue.to_argument(), *column_count, start)
        };
        let Batches { count, strides, part_length, sums_start, quadratic } = batches;
        let quadratic = quadratic.map(|terms| QuadraticLaunch::new(terms[0] as f32, terms[1] as f32, terms[2] as f32));
        let batch_term_count = if part_length > 0 { part_length.min(self.term_count) } else { self.term_count };
        let operands = OperandsLaunch::new(
            members.iter().zip(starts).map(build_member).collect(),
            self.patches.map(PatchShape::to_argument).into(),
            quadratic.into(),
            BatchStridesLaunch::new(strides[0], strides[1], strides[2], part_length),
            self.row_count,
            self.term_count,
            batch_term_count,
            sums_start,
            batches.quadratic.is_some(),
            self.transposes[0],
            self.transposes[1],
        );
        let arithmetic = Arithmetic::select(out.client(), self.precision);
        let column_count = members.iter().map(|member| member.column_count).fold(0, usize::max);
        let [lhs_layout, rhs_layout] = self
            .transposes
            .map(|is_transposed| if is_transposed { MatrixLayout::ColMajor } else { MatrixLayout::RowMajor });
        let problem = MatmulProblem::from_parameters(
            self.row_count + usize::from(sums_start > 0),
            column_count,
            batch_term_count,
            [count].into(),
            [count].into(),
            lhs_layout,
            rhs_layout,
            MatrixLayout::RowMajor,
            None,
            None,
            arithmetic.to_dtypes().as_global_elems(),
            AddressType::U32,
        );
        let is_large = count * self.count_large_cubes(column_count) >= TARGET_CUBE_COUNT;
        let launch = match arithmetic.instruction_depth {
            Some(_) => launch_routine::<R, SimpleAlgorithm>,
            None => launch_routine::<R, SimpleUnitAlgorithm>,
        };
        launch(operands, out, &problem, self.select_vector_sizes(members), arithmetic, is_large);
    }
}

fn launch_routine<R: CubeRuntime, A: Routine<(), Blueprint = TilingBlueprint>>(
    operands: OperandsLaunch<R>,
    out: &Buffer<R>,
    problem: &MatmulProblem,
    vector_sizes: MatmulVectorSizes,
    arithmetic: Arithmetic,
    is_large: bool,
) {
    let settings = A::device_settings(out.client(), vector_sizes);
    let blueprint = arithmetic.build_blueprint(is_large, settings.plane_dim, problem);
    let info = A::prepare(problem, &settings, ExpandInfo { blueprint, dtypes: arithmetic.to_dtypes() })
        .expect("the tiling is valid for the device");
    launch_kernel::<FusedArgs, R, A>(out.client(), operands, out.array(), (), info).expect("a launch is only queued");
}
