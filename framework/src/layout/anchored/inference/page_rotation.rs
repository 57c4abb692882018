//! Finds pages that are turned by a right angle. They are read again upright, so that all their words agree on it.

use std::f64::consts::FRAC_PI_2;

use image::{RgbImage, imageops};
use seqdet_data::Affine;

use super::hypothesis::Hypothesis;
use super::overlap::suppress_overlaps;

/// Shorter words often read as something else upside down.
const MIN_WORD_LENGTH: usize = 4;
const MIN_TOKEN_PROBABILITY: f64 = 0.85;
/// Fewer words are a sign, and no page.
const MIN_WORD_COUNT: usize = 3;

/// The clockwise quarter turns, from 1 to 3, of at least `min_fraction` of the confident characters.
pub fn find_page_rotation(hypotheses: &[Hypothesis], min_fraction: f64) -> Option<usize> {
    let is_confident =
        |word: &&Hypothesis| word.len() >= MIN_WORD_LENGTH && word.token_probability() > MIN_TOKEN_PROBABILITY;
    let mut lengths: [Vec<usize>; 4] = Default::default();
    for word in suppress_overlaps(hypotheses.iter().filter(is_confident).collect()) {
        lengths[(word.direction().atan2() / FRAC_PI_2).round().rem_euclid(4.0) as usize].push(word.len());
    }
    let counts = lengths.each_ref().map(|lengths| lengths.iter().sum::<usize>() as f64);
    (1..4).find(|&turns| {
        lengths[turns].len() >= MIN_WORD_COUNT && counts[turns] > min_fraction * counts.iter().sum::<f64>()
    })
}

/// `image`, whose text is turned clockwise by `quarter_turns`, made upright; and the transform back to `image`.
pub fn rotate_upright(image: &RgbImage, quarter_turns: usize) -> (RgbImage, Affine) {
    let [width, height] = [image.width(), image.height()].map(f64::from);
    match quarter_turns {
        1 => (imageops::rotate270(image), Affine::new([0.0, 1.0, -1.0, 0.0, width, 0.0])),
        2 => (imageops::rotate180(image), Affine::new([-1.0, 0.0, 0.0, -1.0, width, height])),
        _ => (imageops::rotate90(image), Affine::new([0.0, -1.0, 1.0, 0.0, 0.0, height])),
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::Point;

    use super::super::testing::FakeModel;
    use super::*;

    #[test]
    fn rotated_page_is_detected_and_maps_back_to_its_pixels() {
        let model = FakeModel::new();
        let image = RgbImage::from_fn(30, 20, |x, y| [x as u8, y as u8, 0].into());
        let page = [0.0, 20.0, 40.0].map(|y| model.build_hypothesis("garden", 0.0, y));
        assert_eq!(find_page_rotation(&page, 0.7), None);
        for quarter_turns in 1..4 {
            let (upright, to_image) = rotate_upright(&image, quarter_turns);
            let position = to_image * Point::new(3.5, 7.5);
            assert_eq!(upright[(3, 7)], image[(position.x as u32, position.y as u32)]);
            let turned = page.clone().map(|word| Hypothesis { instance: word.instance.transformed(to_image), ..word });
            assert_eq!(find_page_rotation(&turned, 0.7), Some(quarter_turns));
            assert_eq!(find_page_rotation(&turned[..2], 0.7), None);
        }
    }
}
