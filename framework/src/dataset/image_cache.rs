//! Labelled images, decoded when first needed and kept while memory allows.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use image::RgbImage;
use rand::RngExt;
use rand::rngs::StdRng;
use seqdet_data::Record;

use super::sources::WeightedRanges;
use super::{ClassMap, Sample};
use crate::Error;

/// A set of images and their labels.
pub struct ImageCache {
    /// The labels, and where each image is.
    pub records: Vec<Record>,
    /// The sampling weights of `records`.
    pub sources: WeightedRanges,
    /// A teacher's output for each of `records`. Empty without a teacher.
    pub class_maps: Vec<ClassMap>,
    decoded: Vec<OnceLock<Arc<RgbImage>>>,
    spare_bytes: AtomicUsize,
}

impl ImageCache {
    /// Images on disk, of which up to `megabytes` are kept decoded.
    pub fn on_disk(records: Vec<Record>, megabytes: usize) -> Self {
        Self {
            decoded: vec![OnceLock::new(); records.len()],
            records,
            sources: WeightedRanges::default(),
            class_maps: Vec::new(),
            spare_bytes: megabytes.saturating_mul(1 << 20).into(),
        }
    }

    /// Images that exist in memory alone.
    pub fn generated(scenes: Vec<Sample>) -> Self {
        let part =
            |scene: Sample| (Record { instances: scene.instances, ..Record::default() }, Arc::new(scene.image).into());
        let (records, decoded) = scenes.into_iter().map(part).unzip();
        Self { records, sources: WeightedRanges::default(), class_maps: Vec::new(), decoded, spare_bytes: 0.into() }
    }

    /// A random index into `records`: a source by its weight, then one of its images.
    pub fn choose_index(&self, rng: &mut StdRng) -> usize {
        let range = self.sources.choose(rng).unwrap_or(0..self.records.len());
        rng.random_range(range)
    }

    /// The pixels of image number `index`.
    pub fn image(&self, index: usize) -> Result<Arc<RgbImage>, Error> {
        if let Some(image) = self.decoded[index].get() {
            return Ok(image.clone());
        }
        let image = Arc::new(self.records[index].read_image()?);
        let fits = self
            .spare_bytes
            .try_update(Ordering::Relaxed, Ordering::Relaxed, |spare| spare.checked_sub(image.len()))
            .is_ok();
        Ok(if fits { self.decoded[index].get_or_init(|| image).clone() } else { image })
    }
}
