//! Centre-surround contrast in an image pyramid, for scale selection (Lindeberg, 1998).

use std::borrow::Cow;
use std::f64::consts::TAU;

use image::RgbImage;
use kurbo::{Point, Vec2};

use super::{resize, sample};

/// The radii of the centre and the surround, as fractions of the diameter, and the samples on each.
const RINGS: [(f64, u32); 2] = [(0.3, 8), (0.7, 16)];
/// A diameter is sampled on the coarsest level where it spans at least this many pixels.
const MIN_LEVEL_DIAMETER: f64 = 4.0;

/// An image at its size and at each half of that.
pub struct ScaleSpace<'a> {
    levels: Vec<Cow<'a, RgbImage>>,
}

impl<'a> ScaleSpace<'a> {
    /// Builds the pyramid of `image`.
    pub fn new(image: &'a RgbImage) -> Self {
        let mut levels = vec![Cow::Borrowed(image)];
        while let Some(last) = levels.last().filter(|last| last.width().min(last.height()) >= 8) {
            levels.push(Cow::Owned(resize(last, last.width() / 2, last.height() / 2)));
        }
        Self { levels }
    }

    /// The RGB distance between the mean colours inside and outside a circle of `diameter` pixels around `center`.
    /// It is 0 where one of the two lies outside the image.
    pub fn measure_contrast(&self, center: Point, diameter: f64) -> f64 {
        let image = &self.levels[0];
        let level = &self.levels[((diameter / MIN_LEVEL_DIAMETER).log2() as usize).min(self.levels.len() - 1)];
        let scale_x = f64::from(level.width()) / f64::from(image.width());
        let scale_y = f64::from(level.height()) / f64::from(image.height());
        let average_ring = |(radius, count): (f64, u32)| {
            let get_point =
                |index| center + Vec2::from_angle(TAU * f64::from(index) / f64::from(count)) * radius * diameter;
            let points = (0..count).map(get_point).map(|point| Point::new(point.x * scale_x, point.y * scale_y));
            let colors: Vec<[u8; 3]> = points.filter_map(|point| sample(level, point)).collect();
            let average = |channel: usize| {
                colors.iter().map(|color| f64::from(color[channel])).sum::<f64>() / colors.len() as f64
            };
            (!colors.is_empty()).then(|| [0, 1, 2].map(average))
        };
        let [Some(inside), Some(outside)] = RINGS.map(average_ring) else { return 0.0 };
        inside.iter().zip(outside).map(|(inside, outside)| (inside - outside).powi(2)).sum::<f64>().sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contrast_peaks_at_the_diameter_of_a_disc() {
        let center = Point::new(100.0, 80.0);
        let image = RgbImage::from_fn(200, 160, |x, y| {
            [if center.distance((f64::from(x) + 0.5, f64::from(y) + 0.5).into()) < 15.0 { 200 } else { 0 }, 0, 0].into()
        });
        let space = ScaleSpace::new(&image);
        let [small, matching, large, outside] =
            [8.0, 30.0, 120.0, 2000.0].map(|diameter| space.measure_contrast(center, diameter));
        assert!(small < 5.0 && matching > 150.0 && large < 30.0 && outside == 0.0, "{small} {matching} {large}");
    }
}
