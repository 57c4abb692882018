//! The operations of the GPU backends, in cubecl.
//!
//! Products and convolutions run in cubek's matmul kernels, and dense attention in its flash attention. The kernels
//! here are those that it lacks. Row counts are run-time arguments, and nothing is autotuned. `ops` ties each operation
//! to its kernels.

mod attention;
mod buffer;
mod conv;
mod elementwise;
mod epilogue;
mod flash_attention;
mod gather;
mod matmul;
mod matmul_args;
mod norm;
mod ops;
mod optimiser;
mod patches;
mod softmax;
mod window;

use std::hash::{DefaultHasher, Hash, Hasher};

use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};

/// A backend on the runtime `R`, whose booleans are stored as `T`.
pub type Gpu<R, T> = burn_cubecl::CubeBackend<R, f32, i32, T>;

/// Every file that defines a part of a kernel.
const KERNEL_SOURCES: [&str; 13] = [
    include_str!("attention.rs"),
    include_str!("buffer.rs"),
    include_str!("conv.rs"),
    include_str!("elementwise.rs"),
    include_str!("epilogue.rs"),
    include_str!("flash_attention.rs"),
    include_str!("gather.rs"),
    include_str!("matmul_args.rs"),
    include_str!("norm.rs"),
    include_str!("optimiser.rs"),
    include_str!("patches.rs"),
    include_str!("softmax.rs"),
    include_str!("window.rs"),
];

/// Selects one stream, and keeps compiled kernels in the user's cache directory. Call it before a GPU is used.
///
/// That cache is keyed by a hash alone, and cubecl 0.10 does not hash whether a `ComptimeOption` is present. Where two
/// variants of a kernel could so get one hash, its arguments also have a compile-time flag.
pub fn configure_gpu_runtime() {
    // cubecl knows a kernel by its name alone, so each version of the source gets a directory.
    let mut source = DefaultHasher::new();
    KERNEL_SOURCES.hash(&mut source);
    let directory = dirs::cache_dir().map(|all| all.join(format!("seqdet/kernels-{:016x}", source.finish())));
    CubeClRuntimeConfig::storage().lock().get_or_insert_with(|| {
        let mut config = CubeClRuntimeConfig::default().override_from_env();
        config.compilation.cache = directory.filter(|at| std::fs::create_dir_all(at).is_ok()).map(CacheConfig::File);
        // cubecl 0.10 can reuse a dropped buffer that another thread's stream still reads. One stream orders them.
        config.streaming.max_streams = 1;
        config.into()
    });
}
