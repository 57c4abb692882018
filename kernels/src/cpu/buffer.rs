//! The memory that kernels read and write.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use burn::backend::flex::FlexTensor;
use burn::tensor::TensorData;

use crate::Cpu;
use crate::autodiff::InferenceBackend;

/// A tensor whose values lie in row-major order. Clones share them until one is written to.
#[derive(Clone, Debug)]
pub struct ContiguousTensor(FlexTensor);

impl ContiguousTensor {
    pub fn new(values: Vec<f32>, shape: &[usize]) -> Self {
        Self(FlexTensor::from_data(TensorData::new(values, shape.to_vec())))
    }

    pub fn shape(&self) -> &[usize] {
        self.0.layout().shape()
    }

    pub fn dims<const D: usize>(&self) -> [usize; D] {
        self.0.layout().shape().dims()
    }

    /// The length of the last axis.
    pub fn width(&self) -> usize {
        self.shape().last().copied().unwrap_or(1)
    }

    /// The product of the other axes.
    pub fn rows(&self) -> usize {
        self.shape().iter().rev().skip(1).product()
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self[row * self.width()..][..self.width()]
    }

    /// A tensor of the same shape.
    pub fn with(&self, values: Vec<f32>) -> Self {
        Self::new(values, self.shape())
    }
}

impl InferenceBackend for Cpu {
    type Values = ContiguousTensor;
}

impl From<ContiguousTensor> for FlexTensor {
    fn from(values: ContiguousTensor) -> Self {
        values.0
    }
}

impl From<FlexTensor> for ContiguousTensor {
    fn from(tensor: FlexTensor) -> Self {
        let layout = tensor.layout();
        if layout.num_elements() == 0 {
            // burn's own empty buffers need not be aligned for `f32`.
            Self::new(Vec::new(), layout.shape())
        } else if layout.is_contiguous() {
            Self(tensor)
        } else {
            Self(tensor.to_contiguous())
        }
    }
}

impl Deref for ContiguousTensor {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect("the CPU kernels take f32 tensors")
    }
}

impl DerefMut for ContiguousTensor {
    fn deref_mut(&mut self) -> &mut [f32] {
        let (start, len) = (self.0.layout().start_offset(), self.len());
        &mut self.0.storage_mut()[start..][..len]
    }
}

/// Values in a cache line.
pub const LINE: usize = 16;

/// Working memory that starts on a cache line, so that no vector straddles two.
#[derive(Debug)]
pub struct Aligned {
    values: Vec<f32>,
    start: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let mut values = vec![0.0; len + LINE];
        let start = values.as_ptr().align_offset(LINE * size_of::<f32>());
        values.truncate(start + len);
        Self { values, start }
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..]
    }
}

/// Where a kernel puts scattered results. Unlike a slice, it may be uninitialised and shared.
pub struct OutputBuffer<'a> {
    start: *mut f32,
    len: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: a shared buffer gives access only through `alias`, whose caller rules out races.
unsafe impl Sync for OutputBuffer<'_> {}

impl<'a> OutputBuffer<'a> {
    pub fn new(values: &'a mut [f32]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    /// The `len` values that `job` writes, without the cost of zeroing them first.
    ///
    /// # Safety
    /// `job` must write every value, and read none before writing it.
    pub unsafe fn collect(len: usize, job: impl FnOnce(&OutputBuffer)) -> Vec<f32> {
        let mut values = Vec::with_capacity(len);
        job(&OutputBuffer { start: values.as_mut_ptr(), len, borrow: PhantomData });
        // SAFETY: the caller has written them all.
        unsafe { values.set_len(len) };
        values
    }

    /// Another handle on the same values.
    ///
    /// # Safety
    /// Handles in use at the same time must touch different values.
    pub unsafe fn alias(&self) -> OutputBuffer<'_> {
        OutputBuffer { ..*self }
    }

    /// The address of the first value, having checked that there are `len` of them.
    #[inline(always)]
    pub fn reserve(&mut self, len: usize) -> *mut f32 {
        assert!(len <= self.len, "a result lies outside its buffer");
        self.start
    }
}
