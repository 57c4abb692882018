//! From candidates to scored instances: logistic calibration of their features, and non-maximum suppression (NMS).

use seqdet_data::Instance;

use crate::nms::suppress_non_maxima;

/// The strength of the L2 penalty on a fit's distance from the coefficients that it starts from.
const REGULARIZATION: f64 = 2.0;
const MAX_NEWTON_STEPS: usize = 30;

/// A detection before scoring, NMS and the threshold.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub instance: Instance,
    /// What its score is computed from. If there are none, `instance` has its score already.
    pub features: Vec<f64>,
    /// The indices of the other candidates at the same location.
    pub overlaps: Vec<usize>,
}

impl From<Instance> for Candidate {
    fn from(instance: Instance) -> Self {
        Self { instance, features: Vec::new(), overlaps: Vec::new() }
    }
}

fn compute_logit(features: &[f64], coefficients: &[f64]) -> f64 {
    features.iter().zip(coefficients).map(|(feature, coefficient)| feature * coefficient).sum()
}

/// The probability that a candidate is correct. Before calibration, its first feature is its logit.
fn compute_probability(features: &[f64], coefficients: &[f64]) -> f64 {
    let coefficients = if coefficients.is_empty() { &[1.0] } else { coefficients };
    1.0 / (1.0 + (-compute_logit(features, coefficients)).exp())
}

/// The candidates that survive NMS, best first: each one's index, and its scored instance.
pub fn select(candidates: &[Candidate], coefficients: &[f64]) -> Vec<(usize, Instance)> {
    let compute_score = |candidate: &Candidate| {
        candidate.instance.score.unwrap_or_else(|| compute_probability(&candidate.features, coefficients))
    };
    let scores: Vec<f64> = candidates.iter().map(compute_score).collect();
    // A whole word beats a slightly more probable part of itself.
    let get_rank = |index: usize| scores[index] * (candidates[index].instance.chars.len().max(1) as f64).sqrt();
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by(|&a, &b| get_rank(b).total_cmp(&get_rank(a)));
    let mut order = suppress_non_maxima(order, |index| &candidates[index].overlaps);
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
        .into_iter()
        .map(|index| (index, Instance { score: Some(scores[index]), ..candidates[index].instance.clone() }))
        .collect()
}

/// Logistic regression of correctness on features, by Newton's method. With few examples it stays near `start`.
pub fn fit(examples: &[(&[f64], bool)], start: &[f64]) -> Vec<f64> {
    let Some((first, _)) = examples.first() else { return start.to_vec() };
    let count = first.len();
    let mut prior = if start.is_empty() { vec![1.0] } else { start.to_vec() };
    prior.resize(count, 0.0);
    let compute_loss = |coefficients: &[f64]| {
        let penalty: f64 = coefficients.iter().zip(&prior).map(|(value, prior)| (value - prior).powi(2)).sum();
        let margins = examples
            .iter()
            .map(|(features, is_correct)| compute_logit(features, coefficients) * if *is_correct { -1.0 } else { 1.0 });
        REGULARIZATION / 2.0 * penalty + margins.map(|margin| margin.exp().ln_1p()).sum::<f64>()
    };
    let mut coefficients = prior.clone();
    for _ in 0..MAX_NEWTON_STEPS {
        // Each row is one of the Hessian's, followed by the gradient's element.
        let mut system = vec![vec![0.0; count + 1]; count];
        for (index, row) in system.iter_mut().enumerate() {
            row[index] = REGULARIZATION;
            row[count] = REGULARIZATION * (coefficients[index] - prior[index]);
        }
        for (features, is_correct) in examples {
            let probability = compute_probability(features, &coefficients);
            for (row, feature) in system.iter_mut().zip(*features) {
                let weight = probability * (1.0 - probability) * feature;
                row.iter_mut().zip(*features).for_each(|(sum, other)| *sum += weight * other);
                row[count] += (probability - f64::from(*is_correct)) * feature;
            }
        }
        let step = solve_positive_definite(system);
        let loss = compute_loss(&coefficients);
        let take_step = |halvings| {
            Vec::from_iter(coefficients.iter().zip(&step).map(|(value, step)| value - step * 0.5f64.powi(halvings)))
        };
        match (0..10).map(take_step).find(|next| compute_loss(next) < loss - 1e-6) {
            Some(next) => coefficients = next,
            None => break,
        }
    }
    coefficients
}

/// Gauss-Jordan elimination on the augmented matrix `system`. A positive definite one needs no pivoting.
fn solve_positive_definite(mut system: Vec<Vec<f64>>) -> Vec<f64> {
    for index in 0..system.len() {
        let pivot_row = Vec::from_iter(system[index].iter().map(|value| value / system[index][index]));
        for row in &mut system {
            let factor = row[index];
            row.iter_mut().zip(&pivot_row).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        system[index] = pivot_row;
    }
    system.iter().map(|row| row[row.len() - 1]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_recovers_the_accuracy_of_each_group() {
        let (weak, strong) = ([0.0, 1.0], [1.0, 1.0]);
        let examples: Vec<(&[f64], bool)> =
            (0..1000).flat_map(|index| [(&weak[..], index % 10 < 3), (&strong[..], index % 10 < 9)]).collect();
        let coefficients = fit(&examples, &[]);
        assert!((compute_probability(&weak, &coefficients) - 0.3).abs() < 0.01);
        assert!((compute_probability(&strong, &coefficients) - 0.9).abs() < 0.01);
    }

    #[test]
    fn only_a_kept_candidate_suppresses() {
        let candidate = |logit, overlaps| Candidate { instance: Instance::default(), features: vec![logit], overlaps };
        let candidates = [candidate(1.0, vec![1]), candidate(2.0, vec![0, 2]), candidate(3.0, vec![1])];
        let kept: Vec<usize> = select(&candidates, &[]).into_iter().map(|(index, _)| index).collect();
        assert_eq!(kept, [2, 0]);
    }
}
