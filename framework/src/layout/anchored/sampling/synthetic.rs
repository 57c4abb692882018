//! Synthetic training crops: the generator's scenes, and variants for the extremes of the image pyramid.

use image::{RgbImage, imageops};
use rand::RngExt;
use rand::rngs::StdRng;
use seqdet_data::{Affine, Instance, Rect, Vec2, geometry, picture};

use crate::dataset::{Sample, SceneGenerator};
use seqdet_data::picture::PADDING_COLOR;

/// The probability of a scene whose text is too small for its level, and must request a finer one.
const SHRUNK_PROBABILITY: f64 = 0.055;
/// The probability of a scene that shows tight crops of single words, padded as at inference.
const TIGHT_CROP_PROBABILITY: f64 = 0.025;

/// One crop of `side` by `side` pixels for a model that reads an image pyramid.
pub fn sample_pyramid_scene(generator: &dyn SceneGenerator, side: u32, rng: &mut StdRng) -> Sample {
    let choice: f64 = rng.random();
    if choice < SHRUNK_PROBABILITY {
        sample_shrunk_scene(generator, side, rng)
    } else if choice < SHRUNK_PROBABILITY + TIGHT_CROP_PROBABILITY {
        cut_out_words(&generator.draw_scene(side, rng.random()), rng)
    } else {
        generator.draw_scene(side, rng.random())
    }
}

/// A scene at 1/2 to 1/6 of its size. One that no longer fills the crop is repeated, or surrounded by a plain color.
fn sample_shrunk_scene(generator: &dyn SceneGenerator, side: u32, rng: &mut StdRng) -> Sample {
    let draw = if rng.random_bool(0.6) { SceneGenerator::draw_document } else { SceneGenerator::draw_scene };
    let scene = draw(generator, 2 * side, rng.random());
    let tile_side = if rng.random_bool(0.4) { side } else { rng.random_range(side / 3..side) };
    let tile = picture::resize(&scene.image, tile_side, tile_side);
    let mut sample = Sample { image: RgbImage::from_pixel(side, side, tile[(0, 0)]), exact: true, ..Sample::default() };
    let tiles_per_side = side / tile_side;
    let origin = [(); 2].map(|()| rng.random_range(0..=side - tiles_per_side * tile_side));
    for index in 0..tiles_per_side.pow(2) {
        if index > 0 && rng.random_bool(0.3) {
            continue;
        }
        let x = origin[0] + index % tiles_per_side * tile_side;
        let y = origin[1] + index / tiles_per_side * tile_side;
        imageops::replace(&mut sample.image, &tile, x.into(), y.into());
        let scale = f64::from(tile_side) / f64::from(2 * side);
        let to_crop = Affine::scale(scale).then_translate(Vec2::new(x.into(), y.into()));
        sample.instances.extend(scene.instances.iter().map(|word| word.transformed(to_crop)));
    }
    sample
}

/// Keeps the bounding boxes of some separate words, with little or no margin, and pads the rest.
fn cut_out_words(scene: &Sample, rng: &mut StdRng) -> Sample {
    let (width, height) = scene.image.dimensions();
    let image = RgbImage::from_pixel(width, height, PADDING_COLOR.into());
    let mut sample = Sample { image, exact: true, ..Sample::default() };
    let mut boxes: Vec<Rect> = Vec::new();
    for word in scene.instances.iter().filter(|word| !word.chars.is_empty()) {
        let margin = geometry::character_height(&word.chars) * rng.random_range(-0.15..0.3f64).max(0.0);
        let bounds = word.bounds().unwrap_or_default().inflate(margin, margin).round();
        let bounds = bounds.intersect(Rect::new(0.0, 0.0, width.into(), height.into()));
        let is_visible =
            |other: &Instance| other.chars.iter().any(|character| bounds.contains(geometry::centre(&character.quad)));
        let is_separate = scene.instances.iter().filter(|other| is_visible(other)).count() == 1
            && !boxes.iter().any(|other| other.inflate(12.0, 8.0).overlaps(bounds));
        if is_separate {
            let [x, y, width, height] = [bounds.x0, bounds.y0, bounds.width(), bounds.height()].map(|side| side as u32);
            let pixels = imageops::crop_imm(&scene.image, x, y, width, height).to_image();
            imageops::replace(&mut sample.image, &pixels, x.into(), y.into());
            sample.instances.push(word.clone());
            boxes.push(bounds);
        }
    }
    sample
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use seqdet_synth::{Generator, SynthConfig};

    use super::*;

    #[test]
    fn cut_out_words_keep_their_pixels_and_the_rest_is_padding() {
        let config = SynthConfig { plain: true, ..SynthConfig::default() };
        let generator = Generator::new(&config, &Vec::from_iter('A'..='Z'), &[]).unwrap();
        let rng = &mut StdRng::seed_from_u64(1);
        let scene = generator.draw_scene(256, rng.random());
        let sample = cut_out_words(&scene, rng);
        assert!(!sample.instances.is_empty());
        for word in &sample.instances {
            let center = geometry::centre(&word.chars[0].quad);
            let pixel = (center.x as u32, center.y as u32);
            assert_eq!(sample.image[pixel], scene.image[pixel]);
        }
        assert!(sample.image.pixels().filter(|pixel| pixel.0 == PADDING_COLOR).count() > 256 * 256 / 2);
    }
}
