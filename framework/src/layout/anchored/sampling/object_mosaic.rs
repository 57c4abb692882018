//! Training crops of objects for the anchored layout: images at about the sizes of detection, maybe mirrored.

use image::{RgbImage, imageops};
use rand::RngExt;
use rand::rngs::StdRng;
use seqdet_data::{Affine, Point, Rect};

use super::MosaicSampler;
use crate::Error;
use crate::dataset::photometric::jitter_colors;
use crate::dataset::{ClassMap, Sample, sample_log_uniform};
use crate::layout::anchored::model::local_attention::cells_to_pixels;
use crate::task::{Content, mirror_keypoints};
use seqdet_data::picture::warp_antialiased;

/// The fraction of crops that show four images at half the size, and so four times the objects.
const MOSAIC_PROBABILITY: f64 = 0.3;

/// Paints an image, whose shorter side is about `size`, into the square `tile` of `sample`.
fn paste(sampler: &MosaicSampler, size: f64, tile: Rect, sample: &mut Sample, rng: &mut StdRng) -> Result<(), Error> {
    let &MosaicSampler { images, config: model, .. } = sampler;
    let index = images.choose_index(rng);
    let image = images.image(index)?;
    let (width, height, middle) = (f64::from(image.width()), f64::from(image.height()), tile.width() / 2.0);
    let scale =
        size / width.min(height) * sample_log_uniform(rng, 0.7, model.zooms.iter().copied().fold(1.4, f64::max));
    let (stretch, mirror) =
        (sample_log_uniform(rng, 0.85, 1.18), if rng.random() && model.symmetric { -1.0 } else { 1.0 });
    let mut sample_offset =
        |extent: f64| middle + rng.random_range(-1.0..1.0) * ((extent * scale / 2.0 - middle).abs() + middle / 8.0);
    let view = Affine::translate((sample_offset(width), sample_offset(height)))
        * Affine::rotate(rng.random_range(-0.1..0.1))
        * Affine::scale_non_uniform(scale * stretch * mirror, scale / stretch)
        * Affine::translate((-width / 2.0, -height / 2.0));
    paste_view(sampler, (index, &image), view, tile, sample, rng);
    Ok(())
}

/// Fills the soft labels of the cells of `tile` from `class_map`. `to_image` leads from the crop to the map's image.
fn paste_soft_labels(class_map: &ClassMap, to_image: Affine, tile: Rect, cell_side: usize, sample: &mut Sample) {
    let column_count = sample.image.width() as usize / cell_side;
    let class_count = class_map.shape[2];
    sample.soft_labels.resize(column_count * column_count * class_count, 0.0);
    for (cell, probabilities) in sample.soft_labels.chunks_mut(class_count).enumerate() {
        let center =
            cells_to_pixels(cell_side) * Point::new((cell % column_count) as f64, (cell / column_count) as f64);
        if tile.contains(center) {
            class_map.add_probabilities(to_image * center, probabilities);
        }
    }
}

/// Paints `image`, which is number `index`, into the square `tile` of `sample`, and adds its labels. `view` leads to
/// the tile's own pixels.
pub(super) fn paste_view(
    sampler: &MosaicSampler,
    (index, image): (usize, &RgbImage),
    view: Affine,
    tile: Rect,
    sample: &mut Sample,
    rng: &mut StdRng,
) {
    let mut pixels = warp_antialiased(image, view, [tile.width() as u32; 2]);
    jitter_colors(&mut pixels, [0, 1, 2], 1.0, rng);
    imageops::replace(&mut sample.image, &pixels, tile.x0 as i64, tile.y0 as i64);

    let to_crop = view.then_translate(tile.origin().to_vec2());
    if let Some(class_map) = sampler.images.class_maps.get(index) {
        paste_soft_labels(class_map, to_crop.inverse(), tile, sampler.config.get_cell_side(Content::Class), sample);
    }
    let surroundings = tile.inflate(tile.width() / 8.0, tile.width() / 8.0);
    for object in &sampler.images.records[index].instances {
        let point = object.location().map(|point| to_crop * point);
        let Some(point) = point.filter(|&point| surroundings.contains(point)) else { continue };
        let mut object = object.transformed(to_crop);
        // Part of an object whose point is just outside may show, and is no background.
        object.difficult |= !tile.contains(point);
        object.hide_keypoints_outside(tile);
        if view.determinant() < 0.0 {
            mirror_keypoints(sampler.tasks, &mut object);
        }
        sample.instances.push(object);
    }
}

/// A square crop, at the sizes that inference uses.
pub fn sample(sampler: &MosaicSampler, rng: &mut StdRng) -> Result<Sample, Error> {
    let &MosaicSampler { side, config: model, .. } = sampler;
    let mut sample = Sample { image: RgbImage::new(side, side), exact: true, ..Sample::default() };
    let across = if rng.random_bool(MOSAIC_PROBABILITY) { 2 } else { 1 };
    let (side, size) = (f64::from(side / across), f64::from(model.size / across));
    for tile in 0..across * across {
        let corner = (f64::from(tile % across) * side, f64::from(tile / across) * side);
        paste(sampler, size, Rect::from_origin_size(corner, (side, side)), &mut sample, rng)?;
    }
    Ok(sample)
}
