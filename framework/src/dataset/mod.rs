//! Training data as both the trainer and the layouts' samplers see it.

mod image_cache;
mod image_rotation;
mod object_statistics;
pub mod photometric;
mod rng;
mod soft_labels;
mod sources;

use image::RgbImage;
pub use image_cache::ImageCache;
pub use image_rotation::ImageRotation;
pub use object_statistics::ObjectStatistics;
pub use rng::{Purpose, derive_rng, sample_log_uniform};
use seqdet_data::{ILLEGIBLE, Instance, Rect, geometry};
pub use soft_labels::{ClassMap, DISTILLATION_TEMPERATURE};
pub use sources::{DataSource, WeightedRanges, list_source_indices};

/// A training image and its labels.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The pixels, after augmentation.
    pub image: RgbImage,
    /// The labels, in those pixels.
    pub instances: Vec<Instance>,
    /// Whether the characters' boxes are exact, as the generator's are, or estimates.
    pub exact: bool,
    /// A teacher's class probabilities, `[cells, classes]`. Empty without a teacher.
    pub soft_labels: Vec<f32>,
}

/// A source of synthetic text in squares of `side` pixels. Through it, the layouts do not depend on `seqdet-synth`.
pub trait SceneGenerator: Sync {
    /// A scene of any kind.
    fn draw_scene(&self, side: u32, seed: u64) -> Sample;

    /// A printed document.
    fn draw_document(&self, side: u32, seed: u64) -> Sample;
}

/// A label that makes `rect` neither text nor background in training.
pub fn build_ignored_region(rect: Rect) -> Instance {
    Instance { text: Some(ILLEGIBLE.into()), rect: Some(rect), ..Instance::default() }
}

/// The square pixels inside an instance's outline, if it has one.
pub fn compute_area(instance: &Instance) -> Option<f64> {
    Some(geometry::Region::new([instance.outline()?.as_slice()]).area())
}
