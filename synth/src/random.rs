//! The seeded random number generator of a scene.

use kurbo::{Point, Rect};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// A seeded generator with sampling helpers. Empty ranges give their lower end.
pub(crate) struct SceneRng(Xoshiro256PlusPlus);

impl SceneRng {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn unit(&mut self) -> f64 {
        self.0.random()
    }

    pub fn bernoulli(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn range(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low).max(0.0) * self.unit()
    }

    pub fn log_range(&mut self, low: f64, high: f64) -> f64 {
        self.range(low.ln(), high.ln()).exp()
    }

    /// An integer from `low` to `high`, both included.
    pub fn int(&mut self, low: usize, high: usize) -> usize {
        self.0.random_range(low..=high.max(low))
    }

    pub fn normal(&mut self, deviation: f64) -> f64 {
        self.0.sample::<f64, _>(StandardNormal) * deviation
    }

    pub fn sign(&mut self) -> f64 {
        if self.bernoulli(0.5) { 1.0 } else { -1.0 }
    }

    pub fn point_in(&mut self, area: Rect) -> Point {
        Point::new(self.range(area.x0, area.x1), self.range(area.y0, area.y1))
    }

    /// One of `items`, which must not be empty.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.int(0, items.len() - 1)]
    }

    /// One of `options`, which must not be empty, in proportion to its weight.
    pub fn weighted<T: Copy>(&mut self, options: &[(f64, T)]) -> T {
        let mut left = self.unit() * options.iter().map(|option| option.0).sum::<f64>();
        let chosen = options.iter().find(|option| {
            left -= option.0;
            left < 0.0
        });
        chosen.unwrap_or(&options[0]).1
    }

    /// `length` characters out of `characters`.
    pub fn string(&mut self, characters: &[char], length: usize) -> String {
        (0..length).map(|_| *self.pick(characters)).collect()
    }
}
