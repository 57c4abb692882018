//! What the trainer needs of a layout: its loss, its samples and its pseudo-labels.

use std::any::Any;
use std::sync::atomic::AtomicBool;

use burn::prelude::Tensor;
use rand::rngs::StdRng;
use seqdet_kernels::Ops;
use serde::{Deserialize, Serialize};

use super::inference::Predictor;
use crate::Error;
use crate::dataset::{ImageCache, Sample, SceneGenerator};
use crate::schema::Schema;
use crate::task::Task;
use crate::weights::Weights;

/// The loss of a batch.
pub struct Loss<B: Ops> {
    /// What is minimised.
    pub total: Tensor<B, 1>,
    /// Named scalars for the log, which stay on the device until the step ends. A NaN is left out.
    pub metrics: Vec<(&'static str, Tensor<B, 1>)>,
    /// How many instances were supervised.
    pub instances: usize,
}

/// What [`Layout::build_targets`](super::Layout::build_targets) gives to the [`Criterion`] of the same layout.
pub type Targets = Box<dyn Any + Send>;

/// A network that is ready for training.
pub trait Criterion<B: Ops> {
    /// The loss of `batch` with its `targets`. It reads nothing back from the device.
    fn compute_loss(&self, batch: &[Sample], targets: Targets) -> Loss<B>;
}

/// Encodes the loss's targets for a sample as an array of a fixed size.
pub type TargetExporter = fn(&Sample, &Schema, &[Task], &mut StdRng) -> Vec<f32>;

/// How the flat layout varies a labelled image. The defaults are the paper's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AugmentConfig {
    /// Independent views of an image that follow each other in a step.
    pub views: usize,
    /// The minimum fraction of each side that a crop keeps.
    pub crop: f64,
    /// The maximum number of degrees that a view is turned, either way.
    pub turn: f64,
    /// The fraction of views that are turned.
    pub turn_chance: f64,
    /// The most that brightness, contrast and saturation change, as fractions, and hue, as a fraction of its circle.
    pub jitter: f64,
    /// The fraction of views whose colours change.
    pub jitter_chance: f64,
    /// The least and greatest shorter side of a view, which is drawn in steps of 32 pixels.
    pub short: [u32; 2],
    /// The most that its longer side may then be.
    pub long: u32,
}

impl Default for AugmentConfig {
    fn default() -> Self {
        Self {
            views: 2,
            crop: 0.5,
            turn: 30.0,
            turn_chance: 0.3,
            jitter: 0.5,
            jitter_chance: 0.5,
            short: [640, 896],
            long: 1600,
        }
    }
}

/// The part of a recipe that samplers read.
#[derive(Clone, Copy)]
pub struct SamplerConfig<'a> {
    pub seed: u64,
    /// The side of a square crop, in pixels.
    pub crop: u32,
    /// The fraction of text crops that are mosaics of rectified words.
    pub rectified: f64,
    pub augment: &'a AugmentConfig,
}

/// Makes training samples. A sample depends only on its arguments, so that a resumed run gets the same ones.
pub trait Sampler: Sync {
    /// Labelled sample number `index` of the run, or `None` while no label can be supervised.
    fn sample_labelled(&self, index: usize, rng: &mut StdRng) -> Result<Option<Sample>, Error>;

    /// A sample from `generator`.
    fn sample_synthetic(&self, generator: &dyn SceneGenerator, rng: &mut StdRng) -> Sample;
}

/// What one update of the pseudo-labels did.
pub struct PseudoLabelCounts {
    /// Words whose reading direction changed.
    pub reoriented: usize,
    /// Words without a shape.
    pub unshaped: usize,
    /// Those of them that have characters.
    pub aligned: usize,
}

/// Completes labels with the model that is being trained.
pub trait PseudoLabeler {
    /// Updates the labels of `images`. If `stop` is set, it fails with [`Error::Interrupted`], and the labels may be
    /// partly updated.
    fn update(
        &mut self,
        images: &mut ImageCache,
        predictor: &dyn Predictor,
        stop: &AtomicBool,
    ) -> Result<PseudoLabelCounts, Error>;

    /// The pseudo-labels as tensors, for a checkpoint.
    fn save(&self, images: &ImageCache) -> Weights;

    /// The inverse of [`save`](Self::save).
    fn restore(&mut self, images: &mut ImageCache, saved: &Weights);
}
