//! Training views of whole images for the flat layout, with the augmentation of SPTS.

use image::{RgbImage, imageops};
use kurbo::Size;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use seqdet_data::{Affine, Instance, Rect, picture};

use super::resizing::{compute_resized_size, get_image_size};
use crate::dataset::Sample;
use crate::layout::AugmentConfig;

/// The step between the sizes of views, in pixels.
const SIZE_STEP: u32 = 32;
/// How far a word that is only a click is assumed to extend across and down, in fractions of the image's longer side.
const CLICK_EXTENT: (f64, f64) = (0.1, 0.03);
/// The weights of red, green and blue in brightness.
const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

impl AugmentConfig {
    /// A random view of `image`, with the labels that are in it.
    pub(super) fn sample_view(&self, image: &RgbImage, labels: &[Instance], rng: &mut StdRng) -> Sample {
        let (part, kept) = self.crop(get_image_size(image), labels, rng);
        let degrees = if rng.random_bool(self.turn_chance) { self.turn * rng.random_range(-1.0..1.0) } else { 0.0 };
        let rotation = Affine::rotate(degrees.to_radians());
        let rotated = rotation.transform_rect_bbox(part);
        let short = self.short[0] + SIZE_STEP * rng.random_range(0..=(self.short[1] - self.short[0]) / SIZE_STEP);
        let [width, height] = compute_resized_size(rotated.size(), short.into(), self.long.into());
        let scale = (f64::from(width) / rotated.width(), f64::from(height) / rotated.height());
        let to_view = rotation.then_translate(-rotated.origin().to_vec2()).then_scale_non_uniform(scale.0, scale.1);

        // Resizing filters and turning does not, so the part gets its size first.
        let sides = [part.width() * scale.0, part.height() * scale.1].map(|side| side.round().max(1.0));
        let cut = imageops::crop_imm(image, part.x0 as u32, part.y0 as u32, part.width() as u32, part.height() as u32);
        let mut image = picture::resize(&cut.to_image(), sides[0] as u32, sides[1] as u32);
        if degrees != 0.0 {
            let to_resized = Affine::translate(-part.origin().to_vec2())
                .then_scale_non_uniform(sides[0] / part.width(), sides[1] / part.height());
            image = picture::warp(&image, to_resized * to_view.inverse(), width, height, [0; 3]);
        }
        if rng.random_bool(self.jitter_chance) {
            jitter(&mut image, self.jitter as f32, rng);
        }
        Sample {
            image,
            instances: kept.into_iter().map(|label| label.transformed(to_view)).collect(),
            ..Sample::default()
        }
    }

    /// A random part of an image in whole pixels, grown until it cuts no label, and the labels in it.
    fn crop<'a>(&self, size: Size, labels: &'a [Instance], rng: &mut StdRng) -> (Rect, Vec<&'a Instance>) {
        let whole = size.to_rect();
        let [(x0, x1), (y0, y1)] = [size.width, size.height].map(|side| {
            let length = (side * rng.random_range(self.crop..=1.0)).max(1.0);
            let start = (side - length) * rng.random::<f64>();
            (start, start + length)
        });
        let extent = (CLICK_EXTENT.0 * size.max_side(), CLICK_EXTENT.1 * size.max_side());
        // A label with no location may be anywhere.
        let extent = |label: &Instance| {
            let around_click = || Some(Rect::from_origin_size(label.point?, Size::ZERO).inflate(extent.0, extent.1));
            label.bounds().or_else(around_click).unwrap_or(whole)
        };
        let mut part = Rect::new(x0, y0, x1, y1).expand().intersect(whole);
        loop {
            let kept: Vec<_> =
                labels.iter().filter(|label| !label.is_ignored() && extent(label).overlaps(part)).collect();
            let grown = kept.iter().fold(part, |part, label| part.union(extent(label))).expand().intersect(whole);
            if grown == part {
                return (part, kept);
            }
            part = grown;
        }
    }
}

fn luma(colour: [f32; 3]) -> f32 {
    colour.iter().zip(LUMA).map(|(level, weight)| level * weight).sum()
}

/// Moves a colour round the circle of hues by `sixths`, keeping its highest and lowest channel.
fn shift_hue([red, green, blue]: [f32; 3], sixths: f32) -> [f32; 3] {
    let highest = red.max(green).max(blue);
    let chroma = (highest - red.min(green).min(blue)).max(1e-6);
    let hue = match highest {
        _ if highest == red => (green - blue) / chroma,
        _ if highest == green => 2.0 + (blue - red) / chroma,
        _ => 4.0 + (red - green) / chroma,
    };
    [5.0, 3.0, 1.0].map(|offset| {
        let sector: f32 = (offset + hue + sixths).rem_euclid(6.0);
        highest - chroma * sector.min(4.0 - sector).clamp(0.0, 1.0)
    })
}

/// Changes brightness, contrast, saturation and hue in a random order, as torchvision's `ColorJitter` does.
fn jitter(image: &mut RgbImage, strength: f32, rng: &mut StdRng) {
    let mut changes = [0, 1, 2, 3];
    changes.shuffle(rng);
    for change in changes {
        let amount = rng.random_range(-1.0..1.0f32);
        let total: f64 = image.pixels().map(|pixel| f64::from(luma(pixel.0.map(f32::from)))).sum();
        let mean = (total / get_image_size(image).area()) as f32;
        for pixel in image.pixels_mut() {
            let colour = pixel.0.map(f32::from);
            let away_from = |grey: f32| colour.map(|level| grey + (level - grey) * (1.0 + strength * amount));
            let changed = match change {
                0 => away_from(0.0),
                1 => away_from(mean),
                2 => away_from(luma(colour)),
                _ => shift_hue(colour, 6.0 * strength.min(0.5) * amount),
            };
            pixel.0 = changed.map(|level| (level + 0.5) as u8);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_view_cuts_no_word_and_its_labels_lie_on_their_words() {
        let boxes = [Rect::new(4.0, 4.0, 44.0, 20.0), Rect::new(110.0, 70.0, 156.0, 90.0)];
        let inked = |x: u32, y: u32| boxes.iter().any(|rect| rect.contains((f64::from(x), f64::from(y))));
        let image = RgbImage::from_fn(160, 96, |x, y| [if inked(x, y) { 255 } else { 0 }; 3].into());
        let labels = boxes.map(|rect| Instance { rect: Some(rect), label: Some("a".into()), ..Instance::default() });
        let config = AugmentConfig { short: [64, 96], long: 128, jitter_chance: 0.0, ..AugmentConfig::default() };
        let mut counts = [0; 3];
        for seed in 0..60 {
            let Sample { image, instances, .. } = config.sample_view(&image, &labels, &mut StdRng::seed_from_u64(seed));
            assert!(get_image_size(&image).max_side() <= 129.0);
            assert_eq!(instances.is_empty(), image.iter().all(|&level| level == 0));
            for rect in instances.iter().filter_map(Instance::bounds) {
                assert!(get_image_size(&image).to_rect().inflate(0.01, 0.01).contains_rect(rect));
                assert_eq!(image[(rect.center().x as u32, rect.center().y as u32)].0, [255; 3]);
            }
            counts[instances.len()] += 1;
        }
        assert!(counts[1] > 0 && counts[2] > 0, "{counts:?}");
    }

    #[test]
    fn hue_shift_of_a_third_maps_red_to_green() {
        assert_eq!(shift_hue([200.0, 50.0, 50.0], 2.0), [50.0, 200.0, 50.0]);
        assert_eq!(shift_hue([10.0, 90.0, 50.0], 0.0), [10.0, 90.0, 50.0]);
    }
}
