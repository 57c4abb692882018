//! What the detector needs of a layout.

use std::fmt;

use image::RgbImage;
use seqdet_data::{Character, Instance};

use crate::confidence::Candidate;
use crate::dataset::ClassMap;
use crate::task::Task;

/// Settings of one detection. The defaults are the model's own.
#[derive(Clone, Copy, Debug, Default)]
pub struct DetectOptions {
    /// Drops instances that score less, in place of the model's thresholds.
    pub min_score: Option<f64>,
    /// Keeps only this many of the best.
    pub max_instances: Option<usize>,
    /// The shorter side, in pixels, at which the whole image is searched. More finds smaller things, in more time.
    /// It replaces a model's own scale.
    pub size: Option<u32>,
}

/// How often a flat model's limits were reached, in labels or in results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cuts {
    /// Images with more instances than the limit.
    pub images: usize,
    /// Texts that are longer than the limit or, in results, that fill it.
    pub words: usize,
}

impl Cuts {
    /// Whether anything was cut.
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

impl fmt::Display for Cuts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "images cut at the limit of instances: {}; texts at the limit of length: {}",
            self.images, self.words
        )
    }
}

/// The result of a forced alignment.
pub struct Alignment {
    /// The mean log-probability of its tokens.
    pub fit: f64,
    /// Its characters, in the image's pixels.
    pub chars: Vec<Character>,
}

/// A network that is ready for inference.
pub trait Predictor: Send + Sync {
    /// For each of `images`, the candidates of `task` and what the model's limits truncated.
    fn predict(&self, images: &[&RgbImage], task: Task, options: &DetectOptions) -> Vec<(Vec<Candidate>, Cuts)>;

    /// How many images it decodes side by side.
    fn batch_size(&self) -> usize {
        1
    }

    /// Finds the characters of `words` that have no shape by forced alignment, if the layout locates characters.
    fn align(&self, _image: &RgbImage, _words: &mut [Instance]) {}

    /// The forced alignment of the text of `word` along its estimated characters, if the layout locates characters.
    fn align_along(&self, _image: &RgbImage, _word: &Instance) -> Option<Alignment> {
        None
    }

    /// The softened probabilities of `classes` in each cell of `image`, if the network classifies cells.
    fn compute_class_map(&self, _image: &RgbImage, _classes: &[usize]) -> Option<ClassMap> {
        None
    }
}
