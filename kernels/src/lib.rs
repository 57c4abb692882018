//! The few tensor operations in which seqdet spends its time.
//!
//! [`Ops`] extends a burn backend with them. Each has a default made of burn's own operations,
//! so `impl Ops for MyBackend {}` is enough to run a model there. [`Cpu`], `Cuda`, `Wgpu` and
//! their `Autodiff` replace the defaults with kernels of their own.
//!
//! Tensors are `f32`, whatever the [`Precision`] of their products, and channels-last: a map is
//! `[images, height, width, channels]`.
//!
//! ```
//! use burn::prelude::*;
//! use seqdet_kernels::{Cpu, ConvOptions, Epilogue, Filter, Ops};
//!
//! let device = Default::default();
//! let image = Tensor::<Cpu, 4>::ones([1, 32, 48, 3], &device);
//! let filter = Filter::new(Tensor::ones([3, 3, 3, 16], &device), None);
//! let map = Cpu::conv(image, &filter, ConvOptions { stride: 2, padding: 1 }, Epilogue::Relu);
//! assert_eq!(map.dims(), [1, 16, 24, 16]);
//! ```

mod autodiff;
mod conv_weights;
mod cpu;
mod epilogue;
#[cfg(feature = "gpu")]
mod gpu;
mod image_batch;
mod ops;
mod optimiser;
mod reference;
#[cfg(test)]
mod tests;
mod window;

pub use conv_weights::{ConvOptions, Filter, Precision};
pub use epilogue::Epilogue;
#[cfg(feature = "gpu")]
pub use gpu::configure_gpu_runtime;
pub use image_batch::ImageBatch;
pub use ops::{EPSILON, Normalised, Ops};
pub use optimiser::{AdamwStep, MuonStep};
pub use window::{WindowInputs, WindowOutputs, WindowRows};

/// The CPU backend.
pub type Cpu = burn::backend::Flex;

/// The CUDA backend.
#[cfg(feature = "cuda")]
pub type Cuda = gpu::Gpu<cubecl::cuda::CudaRuntime, u8>;

/// The number of visible CUDA devices. It creates no context.
#[cfg(feature = "cuda")]
pub fn count_cuda_devices() -> usize {
    <cubecl::cuda::CudaRuntime as cubecl::Runtime>::enumerate_devices(0, &()).len()
}

/// The backend for Vulkan, Metal and DirectX.
#[cfg(feature = "wgpu")]
pub type Wgpu = gpu::Gpu<cubecl::wgpu::WgpuRuntime, u32>;
