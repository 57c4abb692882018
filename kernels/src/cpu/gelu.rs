//! The exact GELU, `x * Φ(x)`, and its gradient, both in place.

use super::simd::{Lanes, Simd, Vector, dispatch};

/// The standard normal distribution function and density at `x` (Abramowitz and Stegun, 26.2.17; error under 1e-7).
#[inline(always)]
fn compute_cdf_and_pdf<S: Simd>(simd: S, x: Vector<S>) -> (Vector<S>, Vector<S>) {
    let one = simd.splat(1.0);
    let t = one / x.max(x * -1.0).scale_add(0.231_641_9, one);
    let mut series = simd.splat(1.330_274_5);
    for coefficient in [-1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53] {
        series = series.mul_add(t, simd.splat(coefficient));
    }
    let pdf = (x * x * -0.5).exp() * 0.398_942_3;
    let tail = pdf * series * t;
    (tail + tail.scale_add(-2.0, one).gated(x), pdf)
}

/// Replaces each of `values` by its GELU.
pub fn gelu(values: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &mut [f32]) {
        for index in simd.steps(values.len()) {
            let x = simd.load(&values[index..]);
            (x * compute_cdf_and_pdf(simd, x).0).store(&mut values[index..]);
        }
    }
    dispatch!(kernel(values));
}

/// Replaces the gradient of [`gelu`]'s output by that of its `input`.
pub fn gelu_gradient(gradient: &mut [f32], input: &[f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, gradient: &mut [f32], input: &[f32]) {
        for index in simd.steps(gradient.len()) {
            let x = simd.load(&input[index..]);
            let (cdf, pdf) = compute_cdf_and_pdf(simd, x);
            (simd.load(&gradient[index..]) * x.mul_add(pdf, cdf)).store(&mut gradient[index..]);
        }
    }
    dispatch!(kernel(gradient, input));
}
