//! An image's size and orientation, and the limits on its size.

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};
use kurbo::Affine;

use super::{DecodeError, resize};

/// The maximum pixel count of an image.
pub const MAX_PIXELS: u64 = 120_000_000;
/// The maximum width or height of an image, in pixels.
pub const MAX_SIDE: u32 = 65_535;

/// Fails unless an image of this size has pixels and is within [`MAX_PIXELS`] and [`MAX_SIDE`].
pub(crate) fn check_size(width: u32, height: u32) -> Result<(), DecodeError> {
    match u64::from(width) * u64::from(height) {
        0 => Err(DecodeError::Invalid("the image has no pixels".into())),
        1..=MAX_PIXELS if width.max(height) <= MAX_SIDE => Ok(()),
        _ => Err(DecodeError::TooLarge { width, height }),
    }
}

/// The geometry that an image's header states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    /// Width and height as stored.
    pub stored: (u32, u32),
    /// Width and height once pixels are square, before `orientation` is applied.
    resampled: (u32, u32),
    orientation: Orientation,
}

impl Header {
    pub(super) fn new(stored: (u32, u32), orientation: Orientation) -> Result<Self, DecodeError> {
        check_size(stored.0, stored.1)?;
        Ok(Self { stored, resampled: stored, orientation })
    }

    /// Upsamples the coarser axis. `ratio` is a pixel's height over its width: about 2 in a standard fax.
    pub(super) fn with_pixel_aspect_ratio(self, ratio: f64) -> Result<Self, DecodeError> {
        let upsample = |side: u32, factor: f64| {
            if (1.25..=4.5).contains(&factor) { (f64::from(side) * factor).round() as u32 } else { side }
        };
        let resampled = (upsample(self.stored.0, ratio.recip()), upsample(self.stored.1, ratio));
        check_size(resampled.0, resampled.1)?;
        Ok(Self { resampled, ..self })
    }

    /// Width and height when upright.
    pub fn upright(&self) -> (u32, u32) {
        let (width, height) = self.resampled;
        let swaps_axes = self.to_upright().as_coeffs()[0] == 0.0;
        if swaps_axes { (height, width) } else { (width, height) }
    }

    /// The transform from stored to upright pixel coordinates.
    pub fn to_upright(&self) -> Affine {
        let (w, h) = (f64::from(self.resampled.0), f64::from(self.resampled.1));
        let orient = Affine::new(match self.orientation {
            Orientation::NoTransforms => [1., 0., 0., 1., 0., 0.],
            Orientation::Rotate90 => [0., 1., -1., 0., h, 0.],
            Orientation::Rotate180 => [-1., 0., 0., -1., w, h],
            Orientation::Rotate270 => [0., -1., 1., 0., 0., w],
            Orientation::FlipHorizontal => [-1., 0., 0., 1., w, 0.],
            Orientation::FlipVertical => [1., 0., 0., -1., 0., h],
            Orientation::Rotate90FlipH => [0., 1., 1., 0., 0., 0.],
            Orientation::Rotate270FlipH => [0., -1., -1., 0., h, w],
        });
        orient * Affine::scale_non_uniform(w / f64::from(self.stored.0), h / f64::from(self.stored.1))
    }

    /// Applies [`Self::to_upright`] to the stored pixels.
    pub(crate) fn make_upright(&self, mut image: RgbImage) -> RgbImage {
        if self.resampled != self.stored {
            image = resize(&image, self.resampled.0, self.resampled.1);
        }
        let mut image = DynamicImage::from(image);
        image.apply_orientation(self.orientation);
        image.into_rgb8()
    }
}

#[cfg(test)]
mod tests {
    use kurbo::Point;

    use super::*;
    use crate::picture::tests::make_gradient;

    #[test]
    fn coordinates_follow_pixels_in_every_orientation() {
        for orientation in (1..=8).filter_map(Orientation::from_exif) {
            let header = Header::new((48, 32), orientation).unwrap();
            let upright = header.make_upright(make_gradient());
            let moved = header.to_upright() * Point::new(5.5, 9.5);
            assert_eq!(upright.dimensions(), header.upright());
            assert_eq!(upright[(moved.x as u32, moved.y as u32)], make_gradient()[(5, 9)]);
        }
    }
}
