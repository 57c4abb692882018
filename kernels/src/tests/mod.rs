//! The harness that compares an operation and its gradients with burn's own, on every SIMD path.
//!
//! A build with a GPU backend tests that too; with both, `SEQDET_TEST_DEVICE` names the one.

use burn::backend::Autodiff;
use burn::prelude::*;
use pulp::Arch;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cpu::ARCH_OVERRIDE;
use crate::{Cpu, Epilogue};

type Train = Autodiff<Cpu>;

/// The number of kinds of [`Epilogue`].
const EPILOGUE_COUNT: usize = 5;

/// Repeatable values between -1 and 1.
fn make_random_tensor<B: Backend, const D: usize>(shape: [usize; D], seed: u64) -> Tensor<B, D> {
    let values = (0..shape.iter().product::<usize>() as u64).map(|index| {
        let mixed = (index + (seed << 32) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed >> 40) as f32 / (1 << 23) as f32 - 1.0
    });
    Tensor::from_data(TensorData::new(values.collect(), shape), &Default::default())
}

/// Rounds values between -1 and 1 to 8 bits, so that their products are exact in every [`Precision`].
fn round_to_bf16<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<B, D> {
    let rounded = values(tensor.clone()).into_iter().map(|value| (value * 128.0).round() / 128.0);
    Tensor::from_data(TensorData::new(rounded.collect(), tensor.dims()), &tensor.device())
}

fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().unwrap()
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], case: &str) {
    assert_eq!(actual.len(), expected.len(), "{case}");
    let squares = expected.iter().filter(|value| value.abs() < 1e8).map(|value| value * value);
    let typical = (squares.sum::<f32>() / expected.len() as f32).sqrt();
    for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let close = (actual - expected).abs() <= 2e-4 * (typical + expected.abs()) + 1e-6;
        assert!(close, "{case}: {actual} for {expected} at {at}");
    }
}

/// The defaults of [`Ops`], in burn's own operations.
mod defaults {
    use burn::prelude::*;
    use burn::tensor::activation;

    pub use crate::optimiser::{sum_squares, update_adamw, update_muon};
    pub use crate::reference::*;
    pub use crate::window::window_attention;

    pub fn gelu<B: Backend>(x: Tensor<B, 2>) -> Tensor<B, 2> {
        activation::gelu(x)
    }

    pub fn softmax<B: Backend>(x: Tensor<B, 2>) -> Tensor<B, 2> {
        activation::softmax(x, 1)
    }

    pub fn log_softmax<B: Backend>(x: Tensor<B, 2>) -> Tensor<B, 2> {
        activation::log_softmax(x, 1)
    }
}

/// The inputs of one run of an operation, whose gradients are compared.
struct Inputs<B: Backend>(Vec<Tensor<Autodiff<B>, 1>>);

impl<B: Backend> Inputs<B> {
    fn input<const D: usize>(&mut self, shape: [usize; D]) -> Tensor<Autodiff<B>, D> {
        self.register(make_random_tensor(shape, self.0.len() as u64))
    }

    /// An input that every [`Precision`] represents exactly.
    fn rounded_input<const D: usize>(&mut self, shape: [usize; D]) -> Tensor<Autodiff<B>, D> {
        self.register(round_to_bf16(make_random_tensor(shape, self.0.len() as u64)))
    }

    fn register<const D: usize>(&mut self, tensor: Tensor<Autodiff<B>, D>) -> Tensor<Autodiff<B>, D> {
        let input = tensor.clone().flatten(0, D - 1).require_grad();
        self.0.push(input.clone());
        input.reshape(tensor.dims())
    }

    /// Joins `tensors` that carry no gradient, with a term that does, so that they can be compared.
    fn join_constants(&mut self, tensors: impl IntoIterator<Item = Tensor<Autodiff<B>, 2>>) -> Tensor<Autodiff<B>, 1> {
        join_tensors(tensors.into_iter().chain([self.input([1, 1])]))
    }

    fn build_epilogue<const D: usize>(&mut self, kind: usize, shape: [usize; D]) -> Epilogue<Autodiff<B>, D> {
        match kind {
            0 => Epilogue::Identity,
            1 => Epilogue::Add(self.input(shape)),
            2 => Epilogue::Relu,
            3 => Epilogue::ReluAdd(self.input(shape)),
            _ => Epilogue::AddRelu(self.input(shape)),
        }
    }
}

fn join_tensors<B: Backend>(tensors: impl IntoIterator<Item = Tensor<B, 2>>) -> Tensor<B, 1> {
    Tensor::cat(tensors.into_iter().map(|tensor| tensor.flatten(0, 1)).collect(), 0)
}

/// Every instruction set that has a kernel path and that this processor supports, narrowest first.
fn list_supported_archs() -> Vec<Arch> {
    let archs = [
        Some(Arch::Scalar),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().map(Arch::V3),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V4::try_new().map(Arch::V4),
        #[cfg(target_arch = "aarch64")]
        pulp::aarch64::Neon::try_new().map(Arch::Neon),
    ];
    archs.into_iter().flatten().collect()
}

/// A thread pool whose CPU kernels use `arch`.
fn build_pool(arch: Arch, thread_count: usize) -> ThreadPool {
    let builder = ThreadPoolBuilder::new().num_threads(thread_count);
    builder.start_handler(move |_| ARCH_OVERRIDE.set(Some(arch))).build().unwrap()
}

/// Each supported instruction set, on one thread and on three.
fn list_cpu_setups() -> impl Iterator<Item = (Arch, usize)> {
    list_supported_archs().into_iter().flat_map(|arch| [(arch, 1), (arch, 3)])
}

/// The shape of an operation's output; then that output, and every input's gradient.
type Results = (Vec<usize>, Vec<Vec<f32>>);

fn run_with_gradients<B: Backend, const D: usize>(
    (arch, thread_count): (Arch, usize),
    operation: impl Fn(&mut Inputs<B>) -> Tensor<Autodiff<B>, D> + Sync,
) -> Results {
    build_pool(arch, thread_count).install(|| {
        let mut run = Inputs(Vec::new());
        let output = operation(&mut run);
        let gradients = (output.clone() * round_to_bf16(make_random_tensor(output.dims(), 99))).sum().backward();
        let inputs = run.0.iter().map(|input| values(input.grad(&gradients).unwrap()));
        (output.dims().into(), [values(output)].into_iter().chain(inputs).collect())
    })
}

fn assert_same(actual: Results, expected: &Results, case: &str) {
    assert_eq!(actual.0, expected.0, "{case}");
    for (index, (actual, expected)) in actual.1.iter().zip(&expected.1).enumerate() {
        assert_close(actual, expected, &format!("{case}, result {index}"));
    }
}

/// Checks an operation of `Tested` against the reference: on every SIMD path, and on a GPU.
macro_rules! assert_matches_reference {
    (on Cpu, $case:expr, $operation:expr) => {{
        let expected = {
            use defaults as Tested;
            run_with_gradients::<Cpu, _>((Arch::new(), 1), $operation)
        };
        assert_matches_reference!(on Cpu, list_cpu_setups(), $case, $operation, expected);
        expected
    }};
    ($case:expr, $operation:expr) => {{
        #[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
        let expected = assert_matches_reference!(on Cpu, $case, $operation);
        #[cfg(feature = "cuda")]
        assert_matches_reference!(on crate::Cuda, list_gpu_setups("cuda"), $case, $operation, expected);
        #[cfg(feature = "wgpu")]
        assert_matches_reference!(on crate::Wgpu, list_gpu_setups("wgpu"), $case, $operation, expected);
    }};
    (on $backend:ty, $setups:expr, $case:expr, $operation:expr, $expected:expr) => {
        for setup in $setups {
            type Tested = Autodiff<$backend>;
            let case = format!("{} on {} with {setup:?}", $case, stringify!($backend));
            assert_same(run_with_gradients::<$backend, _>(setup, $operation), &$expected, &case);
        }
    };
}

/// One thread for the GPU that is tested, and no run on another.
#[cfg(feature = "gpu")]
fn list_gpu_setups(device: &str) -> impl Iterator<Item = (Arch, usize)> {
    std::env::var("SEQDET_TEST_DEVICE").map_or(true, |named| named == device).then_some((Arch::new(), 1)).into_iter()
}

/// Runs `$check::<B>()` on the CPU, and on a GPU.
macro_rules! check_each_backend {
    ($check:ident) => {
        $check::<Cpu>();
        #[cfg(feature = "cuda")]
        list_gpu_setups("cuda").for_each(|_| $check::<crate::Cuda>());
        #[cfg(feature = "wgpu")]
        list_gpu_setups("wgpu").for_each(|_| $check::<crate::Wgpu>());
    };
}

// After the macros, which are scoped by position.
mod operations;
