//! The state that is shared while one scene is rendered.

use crate::degradation::Degradation;
use crate::fonts::Fonts;
use crate::random::SceneRng;
use crate::raster::Canvas;
use crate::text::{Corpus, Script};
use crate::typeset::Labels;

/// The inputs and the partial result of one scene.
pub(crate) struct RenderContext<'a> {
    pub rng: SceneRng,
    pub fonts: &'a Fonts,
    pub corpus: &'a Corpus,
    pub scripts: &'a [Script],
    /// The script of the sign that is being laid out, or `None` for the main corpus.
    pub script: Option<&'a Script>,
    /// The factor by which the finished canvas is enlarged.
    pub scale: f64,
    pub degradation: Degradation,
    /// The minimum and maximum cap height that are both configured and legible through the degradation.
    pub cap_height_range: [f64; 2],
    pub canvas: Canvas,
    pub labels: Labels<'a>,
}

impl RenderContext<'_> {
    /// The image's area in training crops of 256×256 pixels.
    pub fn crop_count(&self) -> f64 {
        self.canvas.area().area() * self.scale.powi(2) / (256.0 * 256.0)
    }

    /// A random count for the whole image, at a density of `low` to `high` per crop.
    pub fn sample_count(&mut self, low: f64, high: f64) -> usize {
        (self.rng.range(low, high) * self.crop_count() + self.rng.unit()) as usize
    }

    /// A log-uniform cap height from a part of the range, whose ends are 0 and 1.
    pub fn sample_cap_height(&mut self, from: f64, to: f64) -> f64 {
        let [min, max] = self.cap_height_range;
        min * (max / min).powf(self.rng.range(from, to))
    }
}
