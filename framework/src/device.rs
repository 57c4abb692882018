//! Where the network runs, and the step from that choice to a burn back end.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use burn::tensor::backend::{Backend, Device as _, DeviceId};
use seqdet_kernels::Precision;

use crate::Error;
use crate::weights::download;

/// This process's index among the ranks of its machine, if it is one of several.
static LOCAL_RANK: OnceLock<usize> = OnceLock::new();
/// The `type_id` of a CUDA device, and of a discrete GPU in wgpu.
const DISCRETE_GPU: u16 = 0;

/// A kind of processor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A working GPU, or else the CPU.
    #[default]
    Auto,
    /// The CPU, with seqdet's own kernels. Inference multiplies in 16-bit integers where that is faster.
    Cpu,
    /// `Cpu`, with all arithmetic in 32-bit floats.
    CpuExact,
    /// An NVIDIA GPU; needs the `cuda` feature.
    Cuda,
    /// A GPU through Vulkan, Metal or DirectX; needs the `wgpu` feature.
    Wgpu,
    /// `Cuda`, where products have 16-bit factors: f16 in inference, and bf16 in training if the GPU has it.
    CudaHalf,
    /// `Wgpu`, where the products of inference have f16 factors if the adapter has them.
    WgpuHalf,
}

/// Evaluates `$body` with `$backend` naming the back end of a resolved [`Device`].
macro_rules! with_backend {
    ($device:expr, $backend:ident => $body:expr) => {
        match $device {
            #[cfg(feature = "cuda")]
            $crate::Device::Cuda | $crate::Device::CudaHalf => {
                type $backend = seqdet_kernels::Cuda;
                $body
            }
            #[cfg(feature = "wgpu")]
            $crate::Device::Wgpu | $crate::Device::WgpuHalf => {
                type $backend = seqdet_kernels::Wgpu;
                $body
            }
            _ => {
                type $backend = seqdet_kernels::Cpu;
                $body
            }
        }
    };
}
pub(crate) use with_backend;

/// What a probe of a back end found.
#[derive(Clone, Copy, PartialEq)]
enum ProbeResult {
    Unavailable,
    /// The CPU acting as a GPU, such as lavapipe: far slower than seqdet's own kernels.
    Software,
    Hardware,
}

impl Device {
    const NAMES: [(Self, &str); 7] = [
        (Self::Auto, "auto"),
        (Self::Cpu, "cpu"),
        (Self::CpuExact, "cpu-exact"),
        (Self::Cuda, "cuda"),
        (Self::Wgpu, "wgpu"),
        (Self::CudaHalf, "cuda-half"),
        (Self::WgpuHalf, "wgpu-half"),
    ];

    /// A device that works: this one or, for `Auto`, the best that there is.
    ///
    /// burn panics where a driver is missing. That is caught, but the panic hook still runs.
    pub fn resolve(self) -> Result<Self, Error> {
        static BEST: OnceLock<Device> = OnceLock::new();
        let (failure, gpu) =
            (|reason| Err(Error::Device { device: self.to_string(), reason }), self.get_full_precision());
        match self {
            Self::Auto => Ok(*BEST.get_or_init(Self::find_best)),
            Self::Cpu | Self::CpuExact => Ok(self),
            _ if !gpu.is_built_in() => failure(format!("this build lacks it; install seqdet with `--features {gpu}`")),
            _ if gpu.probe() == ProbeResult::Unavailable => {
                failure(format!("no {gpu} device was found; check its driver, or use --device cpu"))
            }
            _ => Ok(self),
        }
    }

    /// Makes this process use the GPU of index `local_rank`, modulo the number of GPUs that it sees.
    ///
    /// Only the first call has an effect, and it must precede any use of a device.
    pub fn set_local_rank(local_rank: usize) {
        LOCAL_RANK.get_or_init(|| local_rank);
    }

    /// This process's device of `B`, which is the back end of `self`.
    pub(crate) fn select_local<B: Backend>(self) -> B::Device {
        let Some(local_rank) = LOCAL_RANK.get() else { return Default::default() };
        let gpu_count = match self {
            // burn's count would create a context on GPU 0 in every rank.
            #[cfg(feature = "cuda")]
            Self::Cuda | Self::CudaHalf => seqdet_kernels::count_cuda_devices(),
            _ => B::device_count(DISCRETE_GPU),
        };
        if gpu_count < 2 {
            return Default::default();
        }
        B::Device::from_id(DeviceId::new(DISCRETE_GPU, (local_rank % gpu_count) as u16))
    }

    pub(crate) fn is_cpu(self) -> bool {
        matches!(self, Self::Cpu | Self::CpuExact)
    }

    /// The precision that a GPU is asked for. `NVIDIA_TF32_OVERRIDE=0` turns TF32 off, as in NVIDIA's libraries.
    pub(crate) fn get_precision(self, is_training: bool) -> Precision {
        match self {
            Self::CudaHalf | Self::WgpuHalf if is_training => Precision::Bf16,
            Self::CudaHalf | Self::WgpuHalf => Precision::F16,
            Self::Cuda if std::env::var_os("NVIDIA_TF32_OVERRIDE").is_none_or(|value| value != "0") => Precision::Tf32,
            _ => Precision::F32,
        }
    }

    fn get_full_precision(self) -> Self {
        match self {
            Self::CudaHalf => Self::Cuda,
            Self::WgpuHalf => Self::Wgpu,
            _ => self,
        }
    }

    fn find_best() -> Self {
        let is_usable = |gpu: &Self| gpu.is_built_in() && gpu.probe() == ProbeResult::Hardware;
        [Self::Cuda, Self::Wgpu].into_iter().find(is_usable).unwrap_or(Self::Cpu)
    }

    fn is_built_in(self) -> bool {
        (self == Self::Cuda && cfg!(feature = "cuda")) || (self == Self::Wgpu && cfg!(feature = "wgpu"))
    }

    /// Tries a GPU back end, once.
    fn probe(self) -> ProbeResult {
        static RESULTS: [OnceLock<ProbeResult>; 2] = [const { OnceLock::new() }; 2];
        *RESULTS[usize::from(self == Self::Wgpu)]
            .get_or_init(|| std::panic::catch_unwind(|| self.run_probe()).unwrap_or(ProbeResult::Unavailable))
    }

    fn run_probe(self) -> ProbeResult {
        #[cfg(any(feature = "cuda", feature = "wgpu"))]
        seqdet_kernels::configure_gpu_runtime();
        let kind = if self.is_software_adapter() { ProbeResult::Software } else { ProbeResult::Hardware };
        let sum = with_backend!(self, B => download(burn::Tensor::<B, 1>::ones([2], &self.select_local::<B>()).sum()));
        if sum == [2.0] { kind } else { ProbeResult::Unavailable }
    }

    fn is_software_adapter(self) -> bool {
        #[cfg(feature = "wgpu")]
        if self == Self::Wgpu {
            use burn::backend::wgpu::{graphics::AutoGraphicsApi, init_setup};
            let setup = init_setup::<AutoGraphicsApi>(&Default::default(), Default::default());
            // burn does not export the type that this is a variant of.
            return format!("{:?}", setup.adapter.get_info().device_type) == "Cpu";
        }
        false
    }
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|entry| entry.1 == name);
        found
            .map(|entry| entry.0)
            .ok_or_else(|| "the devices are auto, cpu, cuda, wgpu, cuda-half and wgpu-half".into())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(Self::NAMES[*self as usize].1)
    }
}
