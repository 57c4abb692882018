//! Training crops for the anchored layout.

mod object_crop;
mod object_mosaic;
mod rectified_mosaic;
mod synthetic;
mod text_mosaic;

use rand::RngExt;
use rand::rngs::StdRng;
use text_mosaic::TextMosaic;

use super::config::AnchoredConfig;
use crate::Error;
use crate::dataset::{ImageCache, ImageRotation, Sample, SceneGenerator};
use crate::layout::{Sampler, SamplerConfig};
use crate::task::{Content, Task};

/// Makes square crops of `side` pixels.
pub struct MosaicSampler<'a> {
    config: &'a AnchoredConfig,
    side: u32,
    rectified_fraction: f64,
    tasks: &'a [Task],
    images: &'a ImageCache,
    rotation: ImageRotation<'a>,
    /// Absent while no word has characters.
    words: Option<TextMosaic<'a>>,
}

impl<'a> MosaicSampler<'a> {
    pub fn new(config: &'a AnchoredConfig, sampling: SamplerConfig, tasks: &'a [Task], images: &'a ImageCache) -> Self {
        let rotation = ImageRotation::new(images, sampling.seed);
        // An attribute may depend on the text around its word, which a rectified tile does not show.
        let has_attributes = tasks.iter().any(|task| !task.attributes().is_empty());
        Self {
            config,
            side: sampling.crop,
            rectified_fraction: if has_attributes { 0.0 } else { sampling.rectified },
            tasks,
            images,
            rotation,
            words: TextMosaic::new(images, tasks),
        }
    }

    /// Whether the next crop of text is a mosaic of rectified words.
    fn choose_rectified(&self, rng: &mut StdRng) -> bool {
        self.rectified_fraction > 0.0 && rng.random_bool(self.rectified_fraction)
    }
}

impl Sampler for MosaicSampler<'_> {
    fn sample_labelled(&self, index: usize, rng: &mut StdRng) -> Result<Option<Sample>, Error> {
        match self.tasks[0].content() {
            Content::Text if self.choose_rectified(rng) => self
                .words
                .as_ref()
                .map(|words| words.sample_rectified(self.side, &self.config.inference, rng))
                .transpose(),
            Content::Text => self.words.as_ref().map(|words| words.sample(self.side, rng)).transpose(),
            Content::Class => match &self.config.tiling {
                Some(tiling) => object_crop::sample(self, tiling, index, rng).map(Some),
                None => object_mosaic::sample(self, rng).map(Some),
            },
        }
    }

    fn sample_synthetic(&self, generator: &dyn SceneGenerator, rng: &mut StdRng) -> Sample {
        if self.choose_rectified(rng) {
            rectified_mosaic::sample_synthetic(generator, self.side, &self.config.inference, rng)
        } else {
            synthetic::sample_pyramid_scene(generator, self.side, rng)
        }
    }
}
