//! Chooses the image of each crop so that large images, which do not all fit in memory, are seldom decoded.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use image::RgbImage;
use rand::rngs::StdRng;

use super::{ImageCache, Purpose, derive_rng};
use crate::Error;

/// A set with more pixels than this is taken not to fit in the cache. It is a constant so that a run's weights do not
/// depend on `cache_megabytes`.
const MAX_CACHED_PIXEL_COUNT: f64 = 350e6;
/// Consecutive crops of such a set alternate between this many images, each of which gives this many.
const ACTIVE_IMAGE_COUNT: usize = 6;
const CROPS_PER_IMAGE: usize = 12;

/// The images of consecutive crops.
pub struct ImageRotation<'a> {
    images: &'a ImageCache,
    seed: u64,
    exceeds_cache: bool,
    /// The most recently decoded images, by index.
    active: Mutex<VecDeque<(usize, Arc<RgbImage>)>>,
}

impl<'a> ImageRotation<'a> {
    /// The size of the set is estimated from its first image.
    pub fn new(images: &'a ImageCache, seed: u64) -> Self {
        let (width, height) =
            images.records.first().and_then(|record| record.read_image_size().ok()).unwrap_or_default();
        let pixel_count = f64::from(width) * f64::from(height) * images.records.len() as f64;
        Self { images, seed, exceeds_cache: pixel_count > MAX_CACHED_PIXEL_COUNT, active: Mutex::default() }
    }

    /// The index and the pixels of the image for crop number `position` of a run.
    pub fn choose_image(&self, position: usize, rng: &mut StdRng) -> Result<(usize, Arc<RgbImage>), Error> {
        if !self.exceeds_cache {
            let index = self.images.choose_index(rng);
            return Ok((index, self.images.image(index)?));
        }
        let round = position / (ACTIVE_IMAGE_COUNT * CROPS_PER_IMAGE);
        let index =
            self.images.choose_index(&mut derive_rng(self.seed, Purpose::Epoch, round, position % ACTIVE_IMAGE_COUNT));
        let lock = || self.active.lock().expect("nothing panics under this lock");
        if let Some(entry) = lock().iter().find(|(other, _)| *other == index) {
            return Ok(entry.clone());
        }
        let entry = (index, self.images.image(index)?);
        let mut active = lock();
        active.push_front(entry.clone());
        active.truncate(ACTIVE_IMAGE_COUNT);
        Ok(entry)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use seqdet_data::{Record, picture};

    use super::*;

    #[test]
    fn a_set_past_the_cache_is_decoded_once_for_many_crops() {
        let directory = tempfile::tempdir().unwrap();
        let record = Record { image: directory.path().join("a.png"), ..Record::default() };
        picture::save(&RgbImage::new(200, 200), &record.image).unwrap();
        let images = ImageCache::on_disk(vec![record; 10_000], 0);
        let rotation = ImageRotation::new(&images, 0);
        let rng = &mut derive_rng(0, Purpose::Crop, 0, 0);
        let chosen = Vec::from_iter((0..144).map(|position| rotation.choose_image(position, rng).unwrap()));
        assert_eq!(BTreeSet::from_iter(chosen.iter().map(|(index, _)| index)).len(), 12);
        assert_eq!(BTreeSet::from_iter(chosen.iter().map(|(_, image)| Arc::as_ptr(image))).len(), 12);
    }
}
