//! Straightened crops of curved text: equations 1 to 5 in the supplement to Long et al.,
//! "Hierarchical Text Spotter for Joint Text Spotting and Layout Analysis".

use image::RgbImage;
use kurbo::{CubicBez, ParamCurve};

use crate::{Instance, Point, geometry, picture};

/// The longest side of a crop whose size is taken from its shape.
const MAX_SIDE: f64 = 8192.0;

/// The mapping between a rectangular crop and the band between two curves in an image.
#[derive(Clone, Copy, Debug)]
pub struct Crop {
    top: CubicBez,
    bottom: CubicBez,
    width: u32,
    height: u32,
}

impl Crop {
    /// A crop of a given size, from curves as in [`Instance::bezier`].
    pub fn new([a, b, c, d, e, f, g, h]: [Point; 8], width: u32, height: u32) -> Self {
        Self {
            top: CubicBez::new(a, b, c, d),
            bottom: CubicBez::new(h, g, f, e),
            width: width.max(1),
            height: height.max(1),
        }
    }

    /// A crop at the image's own resolution.
    pub fn between(curves: [Point; 8]) -> Self {
        let outline = geometry::sample_bezier(&curves);
        let (top, bottom) = geometry::edges(&outline);
        let (width, height) =
            (geometry::length(&top).midpoint(geometry::length(&bottom)), geometry::text_height(&outline));
        let scale = (MAX_SIDE / width.max(height)).min(1.0);
        Self::new(curves, (width * scale).round() as u32, (height * scale).round() as u32)
    }

    /// The crop of an instance that has a shape.
    pub fn of(instance: &Instance) -> Option<Self> {
        instance.bezier.or_else(|| geometry::fit_bezier(&instance.outline()?)).map(Self::between)
    }

    /// The crop's width and height.
    pub fn size(&self) -> (u32, u32) {
        (self.width, self.height)
    }

    /// Where a point of the crop is in the image.
    pub fn to_image(&self, at: Point) -> Point {
        let (top, bottom) = self.get_cross_section(at.x / f64::from(self.width));
        top.lerp(bottom, at.y / f64::from(self.height))
    }

    /// Where a point of the image is in the crop; nowhere if it is well past either end.
    pub fn to_crop(&self, at: Point) -> Option<Point> {
        const STEPS: i32 = 64;
        let is_before = |t: f64| {
            let (top, bottom) = self.get_cross_section(t);
            (bottom - top).cross(at - top) > 0.0
        };
        // The point lies on the cross_section where it changes sides.
        let solve = |(mut low, mut high): (f64, f64)| {
            for _ in 0..32 {
                let middle = low.midpoint(high);
                *(if is_before(middle) == is_before(low) { &mut low } else { &mut high }) = middle;
            }
            let (top, bottom) = self.get_cross_section(low);
            Point::new(low, (at - top).dot(bottom - top) / (bottom - top).hypot2())
        };
        let off_centre = |unit: &Point| (unit.x - 0.5).abs().max((unit.y - 0.5).abs());
        let nearest = (-STEPS / 8..STEPS + STEPS / 8)
            .map(|step| (f64::from(step) / f64::from(STEPS), f64::from(step + 1) / f64::from(STEPS)))
            .filter(|&(low, high)| is_before(low) != is_before(high))
            .map(solve)
            .filter(|unit| unit.is_finite())
            .min_by(|a, b| off_centre(a).total_cmp(&off_centre(b)))?;
        Some(Point::new(nearest.x * f64::from(self.width), nearest.y * f64::from(self.height)))
    }

    /// The straightened pixels, black where the band leaves the image.
    pub fn cut(&self, image: &RgbImage) -> RgbImage {
        let to_fraction = |at: u32, side: u32| (f64::from(at) + 0.5) / f64::from(side);
        let cross_sections: Vec<_> =
            (0..self.width).map(|x| self.get_cross_section(to_fraction(x, self.width))).collect();
        let mut pixels = RgbImage::new(self.width, self.height);
        for (row, y) in pixels.chunks_exact_mut(3 * self.width as usize).zip(0..) {
            let fraction = to_fraction(y, self.height);
            for (pixel, &(top, bottom)) in row.as_chunks_mut().0.iter_mut().zip(&cross_sections) {
                *pixel = picture::sample(image, top.lerp(bottom, fraction)).unwrap_or_default();
            }
        }
        pixels
    }

    /// The points of both edges at the fraction `t` of their length.
    fn get_cross_section(&self, t: f64) -> (Point, Point) {
        (self.top.eval(t), self.bottom.eval(t))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Affine;
    use crate::testing::{points, seeded, word};

    #[test]
    fn crop_of_horizontal_word_equals_its_pixels() {
        let image = RgbImage::from_fn(64, 64, |x, y| [4 * x as u8, 4 * y as u8, 0].into());
        let expected = image::imageops::crop_imm(&image, 5, 7, 30, 20).to_image();
        assert_eq!(Crop::of(&word("abc", 5.0, 7.0)).unwrap().cut(&image), expected);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn projecting_to_the_image_and_back_is_exact(
            (early, late, tall) in (-90.0..90.0, -90.0..90.0, 8.0..60.0),
            (angle, u, v) in (0.0..6.3, 0.0..=1.0, 0.0..=1.0),
        ) {
            let level = points(&[0., 0., 100., early, 200., late, 300., 0., 290., tall, 195., late + tall, 105., early + tall, 10., tall]);
            let crop = Crop::between(std::array::from_fn(|index| Affine::rotate(angle) * level[index]));
            let at = Point::new(u * f64::from(crop.size().0), v * f64::from(crop.size().1));
            prop_assert!(crop.to_crop(crop.to_image(at)).unwrap().distance(at) < 0.01);
        }
    }
}
