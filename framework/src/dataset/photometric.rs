//! Changes to a training image that move nothing in it.

use image::RgbImage;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use seqdet_data::picture;

/// The fractions of images of text that are made faint, as by shade or haze, and grainy.
const FADE_PROBABILITY: f64 = 0.14;
const GRAIN_PROBABILITY: f64 = 0.12;

/// Text is the same text in any colours, so channels are swapped and inverted as well as scaled.
pub fn augment_text_colors(image: &mut RgbImage, rng: &mut StdRng) {
    if rng.random_bool(0.12) {
        let (width, height) = image.dimensions();
        let shrink = rng.random_range(0.55..0.9);
        let small = picture::resize(
            image,
            (f64::from(width) * shrink).ceil() as u32,
            (f64::from(height) * shrink).ceil() as u32,
        );
        *image = picture::resize(&small, width, height);
    }
    let mut channels = [0, 1, 2];
    if rng.random_bool(0.35) {
        channels.shuffle(rng);
    }
    jitter_colors(image, channels, if rng.random_bool(0.15) { -1.0 } else { 1.0 }, rng);
    // An image is not made both, which would leave nothing to read.
    let probability: f64 = rng.random();
    if probability < FADE_PROBABILITY {
        fade(image, rng);
    } else if probability < FADE_PROBABILITY + GRAIN_PROBABILITY {
        add_grain(image, rng);
    }
}

/// Squeezes all levels into a part of the range, most often its dark or its light end.
fn fade(image: &mut RgbImage, rng: &mut StdRng) {
    let gain = rng.random_range(0.25..0.65f32);
    let black = 255.0 * (1.0 - gain) * rng.random_range(-0.6..1.3f32).clamp(0.0, 1.0);
    image.iter_mut().for_each(|level| *level = (black + gain * f32::from(*level)).round() as u8);
}

fn add_grain(image: &mut RgbImage, rng: &mut StdRng) {
    let amplitude = rng.random_range(4..=22i8);
    image.iter_mut().for_each(|level| *level = level.saturating_add_signed(rng.random_range(-amplitude..=amplitude)));
}

/// Changes contrast, brightness and tint, taking the channels in the given order and inverting if `sign` is -1.
pub fn jitter_colors(image: &mut RgbImage, channels: [usize; 3], sign: f32, rng: &mut StdRng) {
    let contrast = rng.random_range(0.6..1.35f32) * sign;
    let (brightness, gamma) = (rng.random_range(-0.12..0.12), rng.random_range(-0.35..0.35f32).exp());
    let tables: [[u8; 256]; 3] = std::array::from_fn(|_| {
        let middle = 0.5 + brightness + rng.random_range(-0.04..0.04);
        std::array::from_fn(|level| {
            ((((level as f32 / 255.0).powf(gamma) - 0.5) * contrast + middle) * 255.0).round() as u8
        })
    });
    for pixel in image.pixels_mut() {
        pixel.0 = std::array::from_fn(|channel| tables[channel][usize::from(pixel.0[channels[channel]])]);
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn fading_reduces_contrast_within_bounds() {
        for seed in 0..100 {
            let mut image = RgbImage::from_fn(2, 1, |x, _| [255 * x as u8; 3].into());
            fade(&mut image, &mut StdRng::seed_from_u64(seed));
            assert!((63..=167).contains(&(image[(1, 0)][0] - image[(0, 0)][0])), "{image:?}");
        }
    }
}
