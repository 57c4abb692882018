//! Noise that is computed once and looked up at random offsets.

use std::sync::LazyLock;

use super::Plane;
use crate::random::SceneRng;

const SIDE: usize = 256;

static WHITE: LazyLock<Plane> = LazyLock::new(|| {
    let mut rng = SceneRng::new(0);
    let values = (0..SIDE * SIDE).map(|_| rng.normal(1.0) as f32).collect();
    Plane { width: SIDE, height: SIDE, values }
});

static CLOUDS: LazyLock<Plane> = LazyLock::new(|| {
    let mut clouds = Plane::filled(SIDE, SIDE, 0.0);
    for sigma in [0.8, 2.0, 5.0, 12.0] {
        // Blurring divides the deviation of white noise by about 3.5 sigma.
        for (sum, value) in clouds.values.iter_mut().zip(WHITE.blurred(sigma).values) {
            *sum += value * 1.3 * sigma as f32;
        }
    }
    clouds
});

/// A run of white noise of unit deviation: `length` values, or many thousands if that is fewer.
pub(crate) fn sample_white_noise(rng: &mut SceneRng, length: usize) -> &'static [f32] {
    let length = length.min(SIDE * SIDE / 2);
    &WHITE.values[rng.int(0, SIDE * SIDE - length)..][..length]
}

/// A cloudy or streaky pattern of about unit deviation: plaster, stone, wood, brushed metal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Texture {
    clouds: &'static [f32],
    offset: [usize; 2],
    /// Table cells per pixel, in sixteenths.
    step: [usize; 2],
}

impl Texture {
    pub fn sample(rng: &mut SceneRng) -> Self {
        let step = *rng.pick(&[[16, 16], [16, 16], [32, 32], [80, 80], [2, 32], [32, 2], [9, 9]]);
        Self { clouds: &CLOUDS.values, offset: [rng.int(0, SIDE), rng.int(0, SIDE)], step }
    }

    pub fn at(&self, x: usize, y: usize) -> f32 {
        let cell = |axis: usize, at: usize| (self.offset[axis] + at * self.step[axis] / 16) % SIDE;
        self.clouds[cell(1, y) * SIDE + cell(0, x)]
    }
}
