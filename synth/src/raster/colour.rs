//! Colours, and the palettes that signs are painted from.

use crate::random::SceneRng;

/// Red, green and blue from 0 to 255.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Colour(pub [f32; 3]);

impl Colour {
    pub const BLACK: Self = Self([0.0; 3]);
    pub const WHITE: Self = Self([255.0; 3]);
    /// What each channel adds to luma.
    pub const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

    /// White, black, grey, a sign painter's colour or any colour, in about their shares on a street.
    pub fn sample(rng: &mut SceneRng) -> Self {
        const PAINTS: [[f32; 3]; 10] = [
            [200.0, 25.0, 30.0],
            [225.0, 45.0, 40.0],
            [245.0, 210.0, 40.0],
            [205.0, 170.0, 90.0],
            [20.0, 60.0, 160.0],
            [25.0, 35.0, 80.0],
            [15.0, 110.0, 65.0],
            [240.0, 130.0, 30.0],
            [90.0, 50.0, 30.0],
            [60.0, 160.0, 215.0],
        ];
        let base = match rng.int(0, 19) {
            0..=4 => [rng.range(195.0, 255.0) as f32; 3],
            5..=8 => [rng.range(0.0, 60.0) as f32; 3],
            9..=10 => [rng.range(60.0, 195.0) as f32; 3],
            11..=16 => *rng.pick(&PAINTS),
            _ => [(); 3].map(|()| rng.range(0.0, 255.0) as f32),
        };
        Self(base).varied(rng, 9.0)
    }

    /// A bright colour of any hue.
    pub fn sample_vivid(rng: &mut SceneRng) -> Self {
        let mut channels = [255.0, rng.range(0.0, 220.0) as f32, rng.range(0.0, 50.0) as f32];
        channels.swap(1, rng.int(1, 2));
        channels.rotate_left(rng.int(0, 2));
        Self(channels)
    }

    /// A colour of about the same luma that is still plainly another, if a few tries find one.
    pub fn sample_other_hue(self, rng: &mut SceneRng) -> Option<Self> {
        let distance = |other: &Self| self.0.iter().zip(other.0).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
        let mut tries = (0..4).map(|_| Self::sample_vivid(rng).with_luma(self.luma() + rng.normal(20.0)));
        tries.find(|other| distance(other) > 130.0)
    }

    pub fn varied(self, rng: &mut SceneRng, deviation: f64) -> Self {
        Self(self.0.map(|value| (value + rng.normal(deviation) as f32).clamp(0.0, 255.0)))
    }

    pub fn luma(self) -> f64 {
        self.0.iter().zip(Self::LUMA).map(|(value, weight)| f64::from(value * weight)).sum()
    }

    pub fn mixed(self, other: Self, fraction: f64) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + (other.0[i] - self.0[i]) * fraction as f32))
    }

    /// The colour mixed with just enough black or white to have this luma.
    pub fn with_luma(self, luma: f64) -> Self {
        let towards = if luma < self.luma() { Self::BLACK } else { Self::WHITE };
        let free_area = (towards.luma() - self.luma()).abs().max(1e-3);
        self.mixed(towards, ((luma - self.luma()).abs() / free_area).min(1.0))
    }

    /// A random colour whose luma is at least `contrast` outside `[darkest, lightest]`,
    /// if there is one.
    pub fn sample_outside_range(rng: &mut SceneRng, [darkest, lightest]: [f64; 2], contrast: f64) -> Option<Self> {
        let (below, above) = (darkest - contrast, lightest + contrast);
        let colour = (0..2).map(|_| Self::sample(rng)).find(|c| c.luma() <= below || c.luma() >= above);
        if colour.is_some() || (below < 0.0 && above > 255.0) {
            return colour;
        }
        let dark = rng.bernoulli(below.max(0.0) / (below.max(0.0) + (255.0 - above).max(1e-9)));
        let luma = if dark { rng.range(0.0, below) } else { rng.range(above, 255.0) };
        Some(Self::sample(rng).with_luma(luma))
    }

    /// A random colour that differs from this one by `contrast` in luma, or else black or white.
    pub fn sample_contrasting(self, rng: &mut SceneRng, contrast: f64) -> Self {
        Self::sample_outside_range(rng, [self.luma(); 2], contrast).unwrap_or(self.opposite())
    }

    /// Black or white, whichever is further away.
    pub fn opposite(self) -> Self {
        if self.luma() > 127.0 { Self::BLACK } else { Self::WHITE }
    }
}
