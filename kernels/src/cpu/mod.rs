//! The tuned operations of the CPU backend.
//!
//! `ops` ties each operation to its kernels, which work on slices.

mod attention;
mod batch_norm;
mod buffer;
mod conv;
mod decode_attention;
mod depthwise;
mod epilogue;
mod gather_matmul;
mod gelu;
mod gemm;
#[cfg(target_arch = "x86_64")]
mod integer_gemm;
mod layer_norm;
mod ops;
mod optimiser;
mod packing;
mod parallel;
mod pooling;
mod rotation;
mod simd;
mod softmax;
mod window;

pub use conv::Prepared;
#[cfg(test)]
pub use simd::{ARCH_OVERRIDE, lanes};
