//! Vectors of `f32` in the widest instruction set that the processor has.
//!
//! A kernel is a function generic over [`Simd`], entered through [`dispatch!`]. It and everything
//! that it passes vectors to, closures included, must be `#[inline(always)]`: only inlined code is
//! compiled for the chosen instruction set.

use std::ops::{Add, Div, Mul, Sub};

pub use pulp::Simd;

/// `dispatch!(kernel(a, b))` calls `kernel(simd, a, b)` with this processor's instruction set.
macro_rules! dispatch {
    ($kernel:ident $(::<$($generic:tt),+>)? ($($argument:expr),* $(,)?)) => {{
        macro_rules! enter {
            ($simd:expr) => {
                $crate::cpu::simd::enter(
                    $simd,
                    #[inline(always)]
                    || $kernel $(::<_, $($generic),+>)? ($simd, $($argument),*),
                )
            };
        }
        match $crate::cpu::simd::select_arch() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => enter!(simd),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => enter!(simd),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(simd) => enter!(simd),
            _ => enter!(pulp::Scalar),
        }
    }};
}
pub(crate) use dispatch;

#[cfg(test)]
thread_local! {
    /// The instruction set that this thread uses in place of the widest one.
    pub static ARCH_OVERRIDE: std::cell::Cell<Option<pulp::Arch>> = const { std::cell::Cell::new(None) };
}

/// The instruction set that [`dispatch!`] enters.
#[inline(always)]
pub fn select_arch() -> pulp::Arch {
    #[cfg(test)]
    if let Some(arch) = ARCH_OVERRIDE.get() {
        return arch;
    }
    pulp::Arch::new()
}

/// Runs `kernel` with the instruction set enabled.
///
/// The bound makes the closure `FnOnce` itself. Any other kind is called through a shim that may
/// not be inlined, which turns every instruction into a function call.
#[inline(always)]
pub fn enter<S: Simd, R>(simd: S, kernel: impl FnOnce() -> R) -> R {
    simd.vectorize(kernel)
}

/// [`Vector::exp`] is zero below this. The 1e-13 that is lost keeps denormal numbers, which are
/// slow, out of probabilities and their gradients.
const EXP_CUTOFF: f32 = -30.0;

/// One register of `f32`.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd> {
    simd: S,
    lanes: S::f32s,
}

/// The ways to make a [`Vector`].
pub trait Lanes: Simd {
    /// Values in a vector.
    const LANES: usize = Self::F32_LANES;

    #[inline(always)]
    fn vector(self, lanes: Self::f32s) -> Vector<Self> {
        Vector { simd: self, lanes }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Vector<Self> {
        self.vector(self.splat_f32s(value))
    }

    /// Where each vector of a row starts.
    #[inline(always)]
    fn steps(self, width: usize) -> std::iter::StepBy<std::ops::Range<usize>> {
        (0..width).step_by(Self::LANES)
    }

    /// The first values of a slice, then zeros if it is short.
    #[inline(always)]
    fn load(self, values: &[f32]) -> Vector<Self> {
        // SAFETY: the slice holds this many values.
        unsafe { self.read(values.as_ptr(), values.len()) }
    }

    /// The first values of a slice, then `filler` if it is short.
    #[inline(always)]
    fn load_or(self, values: &[f32], filler: f32) -> Vector<Self> {
        let loaded = self.load(values);
        if values.len() >= Self::LANES {
            return loaded;
        }
        let present = self.mask_between_m32s(0, values.len() as u32).mask();
        self.vector(self.select_f32s(present, loaded.lanes, self.splat_f32s(filler)))
    }

    /// Reads `count` values, or a vector's worth if that is fewer.
    ///
    /// # Safety
    /// Those values must be readable.
    #[inline(always)]
    unsafe fn read(self, from: *const f32, count: usize) -> Vector<Self> {
        // SAFETY: neither branch touches more values than the caller guarantees.
        self.vector(unsafe {
            if count >= Self::LANES {
                from.cast::<Self::f32s>().read_unaligned()
            } else {
                std::hint::cold_path();
                self.mask_load_ptr_f32s(self.mask_between_m32s(0, count as u32), from)
            }
        })
    }
}

impl<S: Simd> Lanes for S {}

impl<S: Simd> Vector<S> {
    /// Overwrites the first values of a slice, dropping the lanes that do not fit.
    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        // SAFETY: the slice holds this many values.
        unsafe { self.write(values.as_mut_ptr(), values.len()) }
    }

    /// Adds to the first values of a slice, dropping the lanes that do not fit.
    #[inline(always)]
    pub fn add_to(self, values: &mut [f32]) {
        (self + self.simd.load(values)).store(values);
    }

    /// Writes `count` values, or a vector's worth if that is fewer.
    ///
    /// # Safety
    /// Those values must be writable.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut f32, count: usize) {
        let Self { simd, lanes } = self;
        // SAFETY: neither branch touches more values than the caller guarantees.
        unsafe {
            if count >= S::LANES {
                to.cast::<S::f32s>().write_unaligned(lanes);
            } else {
                std::hint::cold_path();
                simd.mask_store_ptr_f32s(simd.mask_between_m32s(0, count as u32), to, lanes);
            }
        }
    }

    /// `self * factor + term`
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        let simd = self.simd;
        simd.vector(simd.mul_add_e_f32s(self.lanes, factor.lanes, term.lanes))
    }

    /// `self * factor + term`
    #[inline(always)]
    pub fn scale_add(self, factor: f32, term: Self) -> Self {
        self.mul_add(self.simd.splat(factor), term)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.simd.vector(self.simd.max_f32s(self.lanes, other.lanes))
    }

    /// The order of the operands lets a NaN through, so that a diverged run shows it.
    #[inline(always)]
    pub fn relu(self) -> Self {
        self.simd.splat(0.0).max(self)
    }

    /// Zero wherever `gate` is not positive.
    #[inline(always)]
    pub fn gated(self, gate: Self) -> Self {
        let (simd, zero) = (self.simd, self.simd.splat_f32s(0.0));
        let closed = simd.less_than_or_equal_f32s(gate.lanes, zero);
        simd.vector(simd.select_f32s(closed, zero, self.lanes))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.simd.reduce_sum_f32s(self.lanes)
    }

    #[inline(always)]
    pub fn reduce_max(self) -> f32 {
        self.simd.reduce_max_f32s(self.lanes)
    }

    /// The exponential of values below 88, as `2^n * e^r` with a Taylor series for the small `r`.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
        // A part of ln 2 whose multiples are exact, and the remainder.
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

        let simd = self.simd;
        let x = simd.splat(EXP_CUTOFF).max(self);
        let rounded = x.scale_add(std::f32::consts::LOG2_E, simd.splat(ROUNDER));
        let n = rounded - simd.splat(ROUNDER);
        let r = n.scale_add(-LN_2_LOW, n.scale_add(-LN_2_HIGH, x));
        let mut series = simd.splat(1.0 / 720.0);
        for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = series.mul_add(r, simd.splat(coefficient));
        }
        let bits = simd.transmute_u32s_f32s(rounded.lanes);
        let power = simd.transmute_f32s_u32s(simd.wrapping_dyn_shl_u32s(bits, simd.splat_u32s(23)));
        (series * simd.vector(power)).gated(x - simd.splat(EXP_CUTOFF))
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $name for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.simd.vector(self.simd.$instruction(self.lanes, other.lanes))
            }
        }

        impl<S: Simd> $name<f32> for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.simd.splat(other))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// Values in a vector on this processor.
pub fn lanes() -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::LANES
    }
    dispatch!(of())
}

/// Adds `terms` to `sums`, value by value.
pub fn accumulate(sums: &mut [f32], terms: &[f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, sums: &mut [f32], terms: &[f32]) {
        for at in simd.steps(sums.len()) {
            simd.load(&terms[at..]).add_to(&mut sums[at..]);
        }
    }
    dispatch!(kernel(sums, terms));
}
