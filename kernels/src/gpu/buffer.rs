//! The memory that kernels read and write, their launch grids, and sums.

use burn::tensor::{DType, Shape};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{BoolElement, CubeRuntime};
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;
use cubecl::server::Handle;

use super::Gpu;
use crate::autodiff::InferenceBackend;

/// The threads of a cube whose threads are independent.
pub const THREADS: usize = 256;
/// The threads of a cube that cooperates on one row.
pub const ROW_THREADS: usize = 64;
/// The maximum number of partial sums that one launch adds up.
pub const MAX_PART_COUNT: usize = 256;
/// Less than any score, masked ones included.
pub const MIN_SCORE: f32 = -1e30;

/// Launches `$kernel` on `$arguments` over `$grid`, unless that is empty.
macro_rules! launch {
    ($kernel:ident $(<$kind:ty>)?, $grid:expr, $($argument:expr),* $(,)?) => {
        if let Some((client, count, cube)) = $grid {
            $kernel::launch::<$($kind,)? R>(client, count, cube, $($argument),*)
        }
    };
}
pub(super) use launch;

/// The client, cube count and cube size of a launch.
pub type Grid<'a, R> = Option<(&'a ComputeClient<R>, CubeCount, CubeDim)>;

/// A tensor whose values lie in row-major order, without gaps. Clones share them.
#[derive(Clone)]
pub struct Buffer<R: CubeRuntime>(CubeTensor<R>);

impl<R: CubeRuntime, T: BoolElement> InferenceBackend for Gpu<R, T> {
    type Values = Buffer<R>;
}

impl<R: CubeRuntime> From<CubeTensor<R>> for Buffer<R> {
    fn from(tensor: CubeTensor<R>) -> Self {
        Self(into_contiguous(tensor))
    }
}

impl<R: CubeRuntime> From<Buffer<R>> for CubeTensor<R> {
    fn from(buffer: Buffer<R>) -> Self {
        buffer.0
    }
}

/// The number of values in one load from rows of `width`.
pub fn select_vector_size(width: usize) -> usize {
    if width.is_multiple_of(4) { 4 } else { 1 }
}

/// The sum or the maximum of `value` over a cube of [`ROW_THREADS`]. Every thread of the cube must call it.
#[cube]
pub fn reduce_cube<T: Numeric, N: Size>(value: Vector<T, N>, #[comptime] is_max: bool) -> Vector<T, N> {
    let mut shared = SharedMemory::<Vector<T, N>>::new(ROW_THREADS);
    shared[UNIT_POS as usize] = value;
    sync_cube();
    let mut total = shared[0];
    for thread in 1..ROW_THREADS {
        if is_max {
            total = max(total, shared[thread]);
        } else {
            total += shared[thread];
        }
    }
    sync_cube();
    total
}

/// [`reduce_cube`] for the sum of scalars.
#[cube]
pub fn sum_cube(value: f32) -> f32 {
    reduce_cube(Vector::<f32, Const<1>>::new(value), false)[0]
}

/// [`reduce_cube`] for the maximum of scalars.
#[cube]
pub fn max_cube(value: f32) -> f32 {
    reduce_cube(Vector::<f32, Const<1>>::new(value), true)[0]
}

/// The sum of a vector's elements.
#[cube]
pub fn sum_vector<N: Size>(vector: Vector<f32, N>) -> f32 {
    let mut sum = 0.0f32;
    #[unroll]
    for lane in 0..vector.size() {
        sum += vector[lane];
    }
    sum
}

#[cube(launch)]
fn fill_zeros(out: &mut Array<f32>) {
    if ABSOLUTE_POS < out.len() {
        out[ABSOLUTE_POS] = 0.0;
    }
}

#[cube(launch)]
fn add_rows(x: &Array<f32>, out: &mut Array<f32>, width: usize) {
    if ABSOLUTE_POS < out.len() {
        let first = ABSOLUTE_POS / width * MAX_PART_COUNT;
        let mut sum = 0.0f32;
        for row in first..min(first + MAX_PART_COUNT, x.len() / width) {
            sum += x[row * width + ABSOLUTE_POS % width];
        }
        out[ABSOLUTE_POS] = sum;
    }
}

impl<R: CubeRuntime> Buffer<R> {
    pub fn client(&self) -> &ComputeClient<R> {
        &self.0.client
    }

    pub fn shape(&self) -> &[usize] {
        self.0.meta.shape()
    }

    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// The length of the last axis.
    pub fn width(&self) -> usize {
        self.shape()[self.shape().len() - 1]
    }

    /// The product of the other axes.
    pub fn count_rows(&self) -> usize {
        self.shape()[..self.shape().len() - 1].iter().product()
    }

    /// Uninitialised `f32` memory on the same device, for a kernel to fill. Panics past what kernels can index.
    pub fn allocate(&self, shape: &[usize]) -> Self {
        self.allocate_as(shape, DType::F32)
    }

    /// The same for values of `dtype`.
    pub fn allocate_as(&self, shape: &[usize], dtype: DType) -> Self {
        assert!(
            shape.iter().product::<usize>() <= i32::MAX as usize,
            "a GPU tensor of shape {shape:?} has more than 2^31 values; lower the batch or the image size"
        );
        Self(empty_device_contiguous_dtype(self.client().clone(), self.0.device.clone(), shape.into(), dtype))
    }

    /// Zeros on the same device.
    pub fn allocate_zeros(&self, shape: &[usize]) -> Self {
        let out = self.allocate(shape);
        launch!(fill_zeros, out.threads(), out.array());
        out
    }

    /// Copies `bytes`, which are whole 32-bit words, to `device`.
    pub fn upload_words(bytes: Vec<u8>, device: &R::Device) -> Self {
        let client = R::client(device);
        let shape = [bytes.len() / size_of::<u32>()];
        let memory = client.create(cubecl::bytes::Bytes::from_bytes_vec(bytes));
        Self(CubeTensor::new_contiguous(client, device.clone(), shape.into(), memory, DType::U32))
    }

    /// Copies `indices` to the same device.
    pub fn upload_indices(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let bytes = indices.into_iter().flat_map(|index| (index as u32).to_le_bytes());
        Self::upload_words(bytes.collect(), &self.0.device)
    }

    /// The same values in another shape.
    pub fn shaped(&self, shape: &[usize]) -> Self {
        self.wrap_memory(self.0.handle.clone(), shape.into())
    }

    /// The least offset from `offset` on, in values, at which a [`view`](Self::view) can start.
    pub fn align(&self, offset: usize) -> usize {
        offset.next_multiple_of((self.client().properties().memory.alignment as usize / size_of::<f32>()).max(4))
    }

    /// The values from an [aligned](Self::align) `offset` on, in `shape`, without a copy.
    pub fn view(&self, offset: usize, shape: &[usize]) -> Self {
        let memory = self.0.handle.clone().offset_start((offset * size_of::<f32>()) as u64);
        let excess = memory.size_in_used() - (shape.iter().product::<usize>() * size_of::<f32>()) as u64;
        self.wrap_memory(memory.offset_end(excess), shape.into())
    }

    fn wrap_memory(&self, memory: Handle, shape: Shape) -> Self {
        Self(CubeTensor::new_contiguous(self.client().clone(), self.0.device.clone(), shape, memory, self.0.dtype))
    }

    /// Itself if nothing shares it, and otherwise a copy.
    pub fn into_unique(self) -> Self {
        if self.0.can_mut() { self } else { self.0.copy().into() }
    }

    /// As the argument of a kernel.
    pub fn array(&self) -> ArrayArg<R> {
        self.0.clone().into_array_arg()
    }

    /// As the argument of a cubek kernel, with `shape` and `strides`.
    pub fn bind(&self, shape: [usize; 4], strides: [usize; 4]) -> TensorBinding<R> {
        TensorBinding { shape: shape.into(), strides: strides.into(), ..self.0.clone().binding() }
    }

    /// A grid with a thread for each value.
    pub fn threads(&self) -> Grid<'_, R> {
        self.build_grid(self.len(), THREADS)
    }

    /// A grid with a cube of [`ROW_THREADS`] for each row.
    pub fn cubes(&self) -> Grid<'_, R> {
        self.build_grid(self.count_rows() * ROW_THREADS, ROW_THREADS)
    }

    /// A grid of at least `thread_count` threads, in cubes of `cube_size`.
    pub fn build_grid(&self, thread_count: usize, cube_size: usize) -> Grid<'_, R> {
        let cube = CubeDim::new_1d(cube_size as u32);
        (thread_count > 0)
            .then(|| (self.client(), calculate_cube_count_elemwise(self.client(), thread_count, cube), cube))
    }

    /// The sum of its consecutive parts, each of which has `shape`.
    pub fn sum_to(&self, shape: &[usize]) -> Self {
        let width: usize = shape.iter().product();
        if self.len() == width {
            return self.shaped(shape);
        }
        let out = self.allocate(&[(self.len() / width).div_ceil(MAX_PART_COUNT).max(1), width]);
        launch!(add_rows, out.threads(), self.array(), out.array(), width);
        out.sum_to(shape)
    }
}

/// Splits a sum over `row_count` rows into parts that one launch can add up. Returns their count and their length.
pub fn split_rows(row_count: usize) -> [usize; 2] {
    let part_length = row_count.div_ceil(MAX_PART_COUNT).max(32);
    [row_count.div_ceil(part_length).max(1), part_length]
}
