//! Training samples for the flat layout: augmented views of whole images, epoch by epoch.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::FlatConfig;
use super::resizing::get_image_size;
use crate::Error;
use crate::dataset::{ImageCache, Purpose, Sample, SceneGenerator, derive_rng};
use crate::layout::{Sampler, SamplerConfig};

pub struct ViewSampler<'a> {
    layout: &'a FlatConfig,
    config: SamplerConfig<'a>,
    images: &'a ImageCache,
    /// The image order of the latest epochs, by epoch.
    epoch_orders: Mutex<BTreeMap<usize, Vec<usize>>>,
}

impl<'a> ViewSampler<'a> {
    pub fn new(layout: &'a FlatConfig, config: SamplerConfig<'a>, images: &'a ImageCache) -> Self {
        Self { layout, config, images, epoch_orders: Mutex::default() }
    }

    /// The image at `position` in the sequence of shuffled epochs. An epoch is shuffled once, not for each sample.
    fn get_image_index(&self, position: usize) -> usize {
        let image_count = self.images.records.len();
        let epoch = position / image_count;
        let mut orders = self.epoch_orders.lock().expect("nothing panics under this lock");
        // The samples of a step may straddle two epochs.
        orders.retain(|&cached_epoch, _| cached_epoch + 1 >= epoch);
        let order = orders.entry(epoch).or_insert_with(|| {
            let mut order: Vec<usize> = (0..image_count).collect();
            order.shuffle(&mut derive_rng(self.config.seed, Purpose::Epoch, epoch, 0));
            order
        });
        order[position % image_count]
    }
}

impl Sampler for ViewSampler<'_> {
    /// Each epoch shows all images in an order of its own, unless the sources have weights.
    fn sample_labelled(&self, index: usize, rng: &mut StdRng) -> Result<Option<Sample>, Error> {
        let image_index = match self.images.sources.choose(rng) {
            Some(range) => rng.random_range(range),
            None => self.get_image_index(index / self.config.augment.views),
        };
        let labels = &self.images.records[image_index].instances;
        let mut sample = self.config.augment.sample_view(&*self.images.image(image_index)?, labels, rng);
        let area = get_image_size(&sample.image).to_rect();
        sample.instances.iter_mut().for_each(|label| label.hide_keypoints_outside(area));
        self.layout.arrange_labels(&mut sample.instances, rng);
        Ok(Some(sample))
    }

    fn sample_synthetic(&self, generator: &dyn SceneGenerator, rng: &mut StdRng) -> Sample {
        let mut sample = generator.draw_scene(self.config.crop, rng.random());
        self.layout.arrange_labels(&mut sample.instances, rng);
        sample
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::Record;

    use super::*;

    #[test]
    fn each_epoch_is_its_own_permutation_in_any_order_of_requests() {
        let layout = FlatConfig::default();
        let config = SamplerConfig { rectified: 0.0, seed: 0, crop: 64, augment: &Default::default() };
        let images = ImageCache::on_disk(vec![Record::default(); 9], 0);
        let sampler = ViewSampler::new(&layout, config, &images);
        let list_epoch = |epoch: usize| Vec::from_iter((0..9).map(|index| sampler.get_image_index(9 * epoch + index)));
        let [mut first, later, first_again] = [0, 5, 0].map(list_epoch);
        assert!(first == first_again && first != later);
        first.sort();
        assert_eq!(first, Vec::from_iter(0..9));
    }
}
