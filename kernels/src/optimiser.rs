//! The arithmetic of AdamW and Muon, in burn's operations.

use burn::prelude::*;
use rayon::prelude::*;

use crate::Ops;

/// Added to each squared gradient, so that the squares of unused rows do not decay into denormals.
pub const MIN_SQUARE: f32 = 1e-16;
/// Added to a matrix's squared norm, so that zeros stay zeros.
pub const MIN_SQUARED_NORM: f32 = 1e-20;
pub const MUON_MOMENTUM: f32 = 0.92;
/// The quintic that five Newton-Schulz steps apply to each singular value (Jordan et al., 2024).
pub const QUINTIC: [f64; 3] = [3.4445, -4.775, 2.0315];

/// The coefficients of one AdamW update.
///
/// With `g` as the gradient times `gradient_scale`, `sum = sum × sum_decay + g`, `square = square × square_decay + g²`,
/// and `value = value × value_decay - sum × sum_scale / sqrt(square × square_scale)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AdamwStep {
    /// The factor of gradient clipping.
    pub gradient_scale: f32,
    /// The first beta.
    pub sum_decay: f32,
    /// The second beta.
    pub square_decay: f32,
    /// The learning rate times the first moment's bias correction.
    pub sum_scale: f32,
    /// The second moment's bias correction.
    pub square_scale: f32,
    /// What weight decay leaves of a value.
    pub value_decay: f32,
}

/// The coefficients of one Muon update.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MuonStep {
    /// The factor of gradient clipping.
    pub gradient_scale: f32,
    /// The factor of the orthogonalised momentum.
    pub rate: f32,
    /// What weight decay leaves of a value.
    pub value_decay: f32,
}

pub fn sum_squares<B: Backend>(tensors: Vec<Tensor<B, 2>>) -> Tensor<B, 1> {
    Tensor::cat(tensors.into_iter().map(|tensor| tensor.square().sum()).collect(), 0).sum()
}

pub fn update_adamw<B: Backend>(parameters: Vec<[Tensor<B, 2>; 4]>, step: AdamwStep) -> Vec<[Tensor<B, 2>; 3]> {
    let update = |[value, gradient, sum, square]: [Tensor<B, 2>; 4]| {
        let gradient = gradient * step.gradient_scale;
        let square = square * step.square_decay + (gradient.clone().square() + MIN_SQUARE);
        let sum = sum * step.sum_decay + gradient;
        let change = sum.clone() * step.sum_scale / (square.clone() * step.square_scale).sqrt();
        [value * step.value_decay - change, sum, square]
    };
    parameters.into_iter().map(update).collect()
}

pub fn update_muon<B: Ops>(parameters: Vec<[Tensor<B, 2>; 3]>, step: MuonStep) -> Vec<[Tensor<B, 2>; 2]> {
    let update = |[value, gradient, momentum]: [Tensor<B, 2>; 3]| {
        let gradient = gradient * step.gradient_scale;
        let momentum = momentum * MUON_MOMENTUM + gradient.clone();
        let change = orthogonalise(momentum.clone() * MUON_MOMENTUM + gradient) * step.rate;
        [value * step.value_decay - change, momentum]
    };
    parameters.into_par_iter().map(update).collect()
}

/// From the Gram matrix of a matrix of norm 1, the symmetric factor that orthogonalises that matrix.
///
/// `apply_quintic` evaluates the polynomial with the coefficients [`QUINTIC`] at a Gram matrix.
pub fn iterate_newton_schulz<M: Clone>(
    mut gram: M,
    multiply: impl Fn(&M, &M) -> M,
    apply_quintic: impl Fn(&M) -> M,
) -> M {
    let mut factor = apply_quintic(&gram);
    let mut product = factor.clone();
    for _ in 1..5 {
        gram = multiply(&multiply(&factor, &gram), &factor);
        factor = apply_quintic(&gram);
        product = multiply(&product, &factor);
    }
    product
}

/// The matrix with the same singular vectors, and singular values near 1.
///
/// The iteration runs on the small Gram matrix, so that the long side is multiplied only twice.
fn orthogonalise<B: Ops>(matrix: Tensor<B, 2>) -> Tensor<B, 2> {
    let [row_count, column_count] = matrix.dims();
    if row_count < column_count {
        return orthogonalise(matrix.transpose()).transpose();
    }
    let identity = Tensor::<B, 2>::eye(column_count, &matrix.device());
    let gram = B::matmul(matrix.clone().transpose(), matrix.clone());
    let squared_norm = ((gram.clone() * identity.clone()).sum() + MIN_SQUARED_NORM).unsqueeze::<2>();
    let constant = identity * QUINTIC[0];
    let multiply = |a: &Tensor<B, 2>, b: &Tensor<B, 2>| B::matmul(a.clone(), b.clone());
    let apply_quintic =
        |gram: &Tensor<B, 2>| multiply(gram, gram) * QUINTIC[2] + gram.clone() * QUINTIC[1] + constant.clone();
    let factor = iterate_newton_schulz(gram / squared_norm.clone(), multiply, apply_quintic);
    B::matmul(matrix, factor / squared_norm.sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cpu;

    #[test]
    fn unequal_singular_values_all_come_near_one() {
        let matrix = Tensor::<Cpu, 2>::from_floats([[5.0, 0.0, 0.0], [0.0, 0.0, -0.1]], &Default::default());
        let result: Vec<f32> = orthogonalise(matrix).into_data().into_vec().unwrap();
        assert!((0.6..1.3).contains(&result[0]) && (0.6..1.3).contains(&-result[5]), "{result:?}");
        assert!(result[1..5].iter().all(|value| value.abs() < 1e-4), "{result:?}");
    }
}
