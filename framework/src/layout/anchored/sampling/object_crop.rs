//! Training crops of objects for a tiled model: parts of one image at about the model's scale.

use std::collections::BTreeSet;

use image::RgbImage;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use seqdet_data::{Affine, Instance, Point, Rect};

use super::MosaicSampler;
use super::object_mosaic::paste_view;
use crate::Error;
use crate::dataset::{Sample, sample_log_uniform};
use crate::layout::Tiling;

/// The fraction of crops that are placed around an object, so that sparse objects and rare classes are seen.
const OBJECT_CROP_PROBABILITY: f64 = 0.5;

/// The point of a random object, where each class of `objects` is equally likely.
fn choose_object_point(objects: &[Instance], rng: &mut StdRng) -> Option<Point> {
    let list_supervised = || objects.iter().filter(|object| !object.is_ignored());
    let class = BTreeSet::from_iter(list_supervised().map(Instance::name)).into_iter().choose(rng)?;
    list_supervised().filter(|object| object.name() == class).choose(rng)?.location()
}

/// Square crop number `position` of a run, at about the scale of `tiling`.
pub fn sample(sampler: &MosaicSampler, tiling: &Tiling, position: usize, rng: &mut StdRng) -> Result<Sample, Error> {
    let &MosaicSampler { side, config: model, images, .. } = sampler;
    let (index, image) = sampler.rotation.choose_image(position, rng)?;
    let objects = &images.records[index].instances;
    let scale = tiling.compute_scale(image.dimensions()) * sample_log_uniform(rng, 0.8, 1.25);
    let stretch = sample_log_uniform(rng, 0.92, 1.08);
    let mirror = if rng.random() && model.symmetric { -1.0 } else { 1.0 };
    let object_point = choose_object_point(objects, rng).filter(|_| rng.random_bool(OBJECT_CROP_PROBABILITY));
    // Half the crop's side, in the image's pixels.
    let radius = f64::from(side) / 2.0 / scale;
    let mut sample_center = |extent: u32, object: Option<f64>| {
        let extent = f64::from(extent);
        let center = match object {
            Some(object) => object + radius * rng.random_range(-0.9..0.9),
            None => extent * rng.random::<f64>(),
        };
        let inset = radius.min(extent - radius);
        center.clamp(inset.min(extent / 2.0), (extent - inset).max(extent / 2.0)) + radius * rng.random_range(-0.1..0.1)
    };
    let x = sample_center(image.width(), object_point.map(|point| point.x));
    let y = sample_center(image.height(), object_point.map(|point| point.y));
    let tile = Rect::new(0.0, 0.0, side.into(), side.into());
    let view = Affine::translate(tile.center().to_vec2())
        * Affine::rotate(rng.random_range(-0.1..0.1))
        * Affine::scale_non_uniform(scale * stretch * mirror, scale / stretch)
        * Affine::translate((-x, -y));
    let mut sample = Sample { image: RgbImage::new(side, side), exact: true, ..Sample::default() };
    paste_view(sampler, (index, &image), view, tile, &mut sample, rng);
    Ok(sample)
}
