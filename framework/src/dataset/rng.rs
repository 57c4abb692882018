//! Random number generators that depend only on a run's seed and step, so that a resumed run draws the same numbers.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// What a stream of random numbers is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Crop,
    Loss,
    Validation,
    Epoch,
    Probe,
}

/// The generator for one `purpose`, `step` and `index` in that step.
pub fn derive_rng(seed: u64, purpose: Purpose, step: usize, index: usize) -> StdRng {
    StdRng::from_seed(bytemuck::cast([seed, purpose as u64, step as u64, index as u64]))
}

/// A number between `low` and `high` whose logarithm is uniform.
pub fn sample_log_uniform(rng: &mut StdRng, low: f64, high: f64) -> f64 {
    (low.ln() + rng.random::<f64>() * (high / low).ln()).exp()
}
