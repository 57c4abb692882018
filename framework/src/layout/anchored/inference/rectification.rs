//! The band of an image around a word, in which that word is level, straight and of the size that is read best.

use image::RgbImage;
use seqdet_data::crop::Crop;
use seqdet_data::{Affine, Character, Point, Rect, Vec2, geometry};

use seqdet_data::picture::warp_antialiased;

/// The usual height of characters in a crop, in pixels, and the most that the image is enlarged for it.
pub const USUAL_HEIGHT: f64 = 20.0;
const MAX_SCALE: f64 = 3.0;
/// The most pixels in a crop. It bounds the memory.
const MAX_PIXEL_COUNT: f64 = 1e5;
/// Type is widened or narrowed, within these factors, until a character takes this fraction of its height.
const STRETCH: (f64, f64) = (0.8, 1.6);
const PITCH: f64 = 0.75;
/// The room beside and above a word, in heights, since its first reading may have missed either end.
const MARGIN: (f64, f64) = (2.2, 0.55);
/// A longer word is more often cut short, and gets `LONG_WORD_MARGIN` beside it.
const MAX_SHORT_LENGTH: usize = 10;
const LONG_WORD_MARGIN: f64 = 3.0;
/// A word is straight unless its middle is this many heights off its chord.
const MIN_SAG: f64 = 0.15;
/// The most that a band bends, in radians: over one character's height, and over its whole length.
const MAX_BEND: (f64, f64) = (0.45, 4.0);

/// A circle's arc, or a line, through the middle of a word. Positions along and across it are in the image's pixels.
struct Arc {
    /// From the coordinate frame in which the arc starts at the origin, heading right.
    to_image: Affine,
    curvature: f64,
}

impl Arc {
    fn position(&self, Point { x: along, y: across }: Point) -> Point {
        let (radius, angle) = (self.curvature.recip(), along * self.curvature);
        self.to_image * Point::new((radius - across) * angle.sin(), radius - (radius - across) * angle.cos())
    }

    fn locate(&self, point: Point) -> Point {
        let local = self.to_image.inverse() * point;
        let spoke = Vec2::new(1.0 - local.y * self.curvature, local.x * self.curvature);
        Point::new(spoke.atan2() / self.curvature, (1.0 - spoke.hypot()) / self.curvature)
    }
}

/// A word's band.
pub struct RectifiedRoi {
    curves: [Point; 8],
    scale: f64,
    /// The box of the word in the crop.
    word_bounds: Rect,
    /// The mapping between the crop and the image.
    pub crop: Crop,
}

impl RectifiedRoi {
    /// The height of a straight word's crop, in character heights.
    pub const MIN_HEIGHT: f64 = 1.0 + 2.0 * MARGIN.1;

    /// The band around `chars`, with more room after them if they are only the start of a word.
    /// They are `pixels` high in its crop.
    pub fn around(chars: &[Character], is_complete: bool, pixels: f64) -> Option<Self> {
        let height = geometry::character_height(chars).max(1.0);
        let centerline: Vec<Point> = chars.iter().map(|character| geometry::centre(&character.quad)).collect();
        let forward = chars
            .iter()
            .fold(Vec2::ZERO, |sum, Character { quad, .. }| sum + (quad[1] - quad[0]) + (quad[2] - quad[3]));
        let (first, middle, last) =
            (centerline[0], geometry::interpolate_polyline(&centerline, 0.5), centerline[centerline.len() - 1]);
        let (chord, length) = (last - first, geometry::length(&centerline));
        // The centerline is a better guide than the boxes, unless the letters are stacked.
        let is_row = chars.len() > 2 && chord.dot(forward) > 0.5 * chord.hypot() * forward.hypot();
        let bend = 2.0 * (middle - first).cross(last - middle)
            / (first.distance(middle) * middle.distance(last) * chord.hypot());
        let is_bent = is_row && chars.len() > 3 && bend.abs() * length * length / 8.0 > MIN_SAG * height;
        let side_margin = height * if chars.len() > MAX_SHORT_LENGTH { LONG_WORD_MARGIN } else { MARGIN.0 };
        let max_bend = (MAX_BEND.0 / height).min(MAX_BEND.1 / (length + 2.0 * side_margin));
        let arc = Arc {
            to_image: Affine::rotate(if is_row { chord } else { forward }.atan2()).then_translate(middle.to_vec2()),
            // A line is an arc too wide to tell from one.
            curvature: if is_bent { bend.clamp(-max_bend, max_bend) } else { 1e-9 },
        };

        let quads: Vec<[Point; 4]> =
            chars.iter().map(|character| character.quad.map(|corner| arc.locate(corner))).collect();
        let down = quads.iter().fold(Vec2::ZERO, |sum, quad| sum + (quad[3] - quad[0]) + (quad[2] - quad[1]));
        let slant = Affine::skew((down.x / down.y.max(1e-6)).clamp(-0.7, 0.7), 0.0);
        let stretch =
            if is_row { PITCH * height * (chars.len() - 1) as f64 / length } else { 1.0 }.clamp(STRETCH.0, STRETCH.1);
        let upright: Vec<Point> = quads.into_iter().flatten().map(|corner| slant.inverse() * corner).collect();
        let word = geometry::bounds(&upright)?;
        let mut band = word.inflate(side_margin / stretch, MARGIN.1 * height);
        band.x1 += if is_complete { 0.0 } else { side_margin / stretch };

        let edge = |y: f64| (0..=12).map(move |step| Point::new(band.x0 + band.width() * f64::from(step) / 12.0, y));
        let outline: Vec<Point> =
            edge(band.y0).chain(edge(band.y1).rev()).map(|point| arc.position(slant * point)).collect();
        let (curves, scale) = (geometry::fit_bezier(&outline)?, pixels * height.recip().min(MAX_SCALE / USUAL_HEIGHT));
        let whole_cells = |pixels: f64| ((pixels / 8.0).round() * 8.0) as u32;
        let crop = Crop::new(curves, whole_cells(band.width() * scale * stretch), whole_cells(band.height() * scale));
        let pixels = f64::from(crop.size().0) * f64::from(crop.size().1);
        let to_crop = Affine::translate(-band.origin().to_vec2())
            .then_scale_non_uniform(f64::from(crop.size().0) / band.width(), f64::from(crop.size().1) / band.height());
        (curves.iter().all(|point| point.is_finite()) && pixels < MAX_PIXEL_COUNT).then_some(Self {
            curves,
            scale,
            word_bounds: to_crop.transform_rect_bbox(word),
            crop,
        })
    }

    /// The crop's bounds.
    pub fn area(&self) -> Rect {
        Rect::new(0.0, 0.0, self.crop.size().0.into(), self.crop.size().1.into())
    }

    /// Whether a word that starts at `point` of the crop can overlap the one that the crop was cut around.
    pub fn may_start_at(&self, point: Point) -> bool {
        let bounds = self.word_bounds.inflate(USUAL_HEIGHT / 2.0, USUAL_HEIGHT / 4.0);
        point.x < bounds.x1 && (bounds.y0..bounds.y1).contains(&point.y)
    }

    /// The crop's pixels. The band is cut from a copy of its surroundings that is small enough not to alias.
    pub fn cut(&self, image: &RgbImage) -> RgbImage {
        let around =
            geometry::bounds(&geometry::sample_bezier(&self.curves)).unwrap_or_default().inflate(2.0, 2.0).expand();
        let shrink = (1.5 * self.scale).min(1.0);
        if shrink == 1.0 && Rect::new(0.0, 0.0, image.width().into(), image.height().into()).contains_rect(around) {
            return self.crop.cut(image);
        }
        let (to_copy, size) =
            (Affine::translate(-around.origin().to_vec2()).then_scale(shrink), (around.size() * shrink).expand());
        let copy = warp_antialiased(image, to_copy, [size.width as u32, size.height as u32]);
        Crop::new(self.curves.map(|point| to_copy * point), self.crop.size().0, self.crop.size().1).cut(&copy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_on_a_ring_lies_level_in_its_crop() {
        let letter = |index: i32| {
            let pose = Affine::rotate(2.0 + 0.25 * f64::from(index)).then_translate(Vec2::new(500.0, 500.0));
            Character {
                text: 'A',
                quad: geometry::corners(Rect::new(-15.0, -160.0, 15.0, -120.0)).map(|corner| pose * corner),
            }
        };
        let chars: Vec<Character> = (0..6).map(letter).collect();
        let roi = RectifiedRoi::around(&chars, true, USUAL_HEIGHT).unwrap();
        let centres: Vec<Point> =
            chars.iter().map(|character| roi.crop.to_crop(geometry::centre(&character.quad)).unwrap()).collect();
        assert!(centres.is_sorted_by(|a, b| a.x + 10.0 < b.x), "{centres:?}");
        assert!(
            centres.iter().all(|centre| (centre.y - roi.area().center().y).abs() < USUAL_HEIGHT / 4.0),
            "{centres:?}"
        );
    }
}
