//! The batches of a run. Each follows from the seed and its step alone, so a resumed run gets the same ones.

use rand::RngExt;
use rand::rngs::StdRng;
use rayon::prelude::*;
use seqdet_synth::Generator;

use super::config::Config;
use super::datasets::Datasets;
use crate::dataset::{Purpose, Sample, derive_rng};
use crate::layout::{Layout, Sampler, Targets};
use crate::schema::Schema;
use crate::task::Task;
use crate::{Card, Error};

/// Samples that go through the network together.
pub struct Batch {
    pub samples: Vec<Sample>,
    pub targets: Targets,
    /// Present if the layout has dropout, which draws on the device.
    pub dropout_seed: Option<u64>,
}

/// While the crop pool grows, one draw in this many adds a crop to it.
const DRAWS_PER_NEW_CROP: usize = 3;

/// The index in the pool of the crop for draw number `position`.
fn choose_pooled_crop(position: usize, pool_size: usize, rng: &mut StdRng) -> usize {
    let newest = position / DRAWS_PER_NEW_CROP;
    if newest < pool_size && position.is_multiple_of(DRAWS_PER_NEW_CROP) {
        return newest;
    }
    rng.random_range(0..pool_size.min(newest + 1))
}

/// Mixes synthetic and labelled samples.
pub struct DataLoader<'a> {
    config: &'a Config,
    layout: &'a dyn Layout,
    schema: Schema,
    tasks: &'a [Task],
    sampler: Box<dyn Sampler + 'a>,
    generator: Option<&'a Generator>,
    has_labels: bool,
}

impl<'a> DataLoader<'a> {
    pub fn new(config: &'a Config, card: &'a Card, tasks: &'a [Task], datasets: &'a Datasets) -> Self {
        let layout = card.architecture.layout();
        Self {
            config,
            layout,
            schema: card.to_schema(),
            tasks,
            sampler: layout.build_sampler(config.get_sampler_config(), tasks, &datasets.images),
            generator: datasets.generator.as_ref(),
            has_labels: !datasets.images.records.is_empty(),
        }
    }

    /// Sample number `index` among the `sample_count` of step number `step`.
    pub fn sample(&self, step: usize, index: usize, sample_count: usize) -> Result<Sample, Error> {
        let mut position = step * sample_count + index;
        let rng = &mut derive_rng(self.config.seed, Purpose::Crop, step, index);
        if self.config.crop_pool > 0 {
            position = choose_pooled_crop(position, self.config.crop_pool, rng);
            *rng = derive_rng(self.config.seed, Purpose::Crop, 0, position);
        }
        // Evenly spread, so that every batch has the same mix for its batch normalisation.
        let synthetic_fraction = if self.generator.is_some() { self.config.synthetic } else { 0.0 };
        let count_synthetic = |position: usize| (position as f64 * synthetic_fraction) as usize;
        if self.has_labels
            && count_synthetic(position + 1) == count_synthetic(position)
            && let Some(sample) = self.sampler.sample_labelled(position - count_synthetic(position), rng)?
        {
            return Ok(sample);
        }
        let generator = self.generator.expect("a text run has a generator, and an object run has labels");
        Ok(self.sampler.sample_synthetic(generator, rng))
    }

    /// The batches of process `rank` of `processes` for step number `step`, each with its loss's targets.
    pub fn batches(&self, step: usize, rank: usize, processes: usize) -> Result<Vec<Batch>, Error> {
        let Config { batch: size, accumulate, seed, .. } = *self.config;
        let batch = |batch: usize| {
            let indices = (batch * size..(batch + 1) * size).into_par_iter();
            let samples = indices.map(|index| self.sample(step, index, size * accumulate * processes));
            let samples: Vec<Sample> = samples.collect::<Result<_, Error>>()?;
            let rng = &mut derive_rng(seed, Purpose::Loss, step, batch);
            let dropout_seed = (self.layout.get_dropout() > 0.0).then(|| rng.random());
            let targets = self.layout.build_targets(&self.schema, &samples, self.tasks, rng);
            Ok(Batch { samples, targets, dropout_seed })
        };
        (rank * accumulate..(rank + 1) * accumulate).map(batch).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn crop_pool_grows_with_the_draws_up_to_its_size() {
        let rng = &mut derive_rng(0, Purpose::Crop, 0, 0);
        for (draw_count, expected) in [(30, 10), (3000, 50)] {
            let crops = BTreeSet::from_iter((0..draw_count).map(|position| choose_pooled_crop(position, 50, rng)));
            assert_eq!(crops, BTreeSet::from_iter(0..expected));
        }
    }
}
