//! Affine warps with bilinear interpolation. The centre of pixel `(x, y)` is at `(x + 0.5, y + 0.5)`.

use image::RgbImage;
use kurbo::{Affine, Point};

/// An image whose point `p` shows the source at `to_source * p`, or `fill` outside it.
///
/// It does not filter: [`resize`](super::resize()) first to shrink by more than half.
pub fn warp(image: &RgbImage, to_source: Affine, width: u32, height: u32, fill: [u8; 3]) -> RgbImage {
    let mut warped = RgbImage::new(width, height);
    let [dx, dy, ..] = to_source.as_coeffs();
    for (y, row) in warped.chunks_exact_mut(3 * width.max(1) as usize).enumerate() {
        let mut at = to_source * Point::new(0.5, y as f64 + 0.5);
        for pixel in row.as_chunks_mut().0 {
            *pixel = sample(image, at).unwrap_or(fill);
            at += (dx, dy);
        }
    }
    warped
}

/// The colour at a point, if that is inside the image.
#[inline]
pub(crate) fn sample(image: &RgbImage, at: Point) -> Option<[u8; 3]> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    if !(at.x >= 0.0 && at.y >= 0.0 && at.x < f64::from(image.width()) && at.y < f64::from(image.height())) {
        return None;
    }
    // The two nearest pixel centres along an axis, and the second one's weight in 256ths.
    let neighbours = |position: f64, length: usize| {
        let fixed = ((position * 256.0 - 127.5) as i64).max(0) as usize;
        (fixed >> 8, ((fixed >> 8) + 1).min(length - 1), fixed as u64 & 255)
    };
    let (left, right, across) = neighbours(at.x, width);
    let (top, bottom, down) = neighbours(at.y, height);
    let pixels = image.as_raw().as_chunks::<3>().0;
    // One integer holds the three channels, 21 bits each, so they are blended at once.
    let packed = |index: usize| {
        let [red, green, blue] = pixels[index].map(u64::from);
        red | green << 21 | blue << 42
    };
    let corner = (across * down).div_ceil(32);
    let (beside, below) = (8 * across - corner, 8 * down - corner);
    let blend = packed(top * width + left) * (2048 - corner - beside - below)
        + packed(top * width + right) * beside
        + packed(bottom * width + left) * below
        + packed(bottom * width + right) * corner
        + (1024 | 1024 << 21 | 1024 << 42);
    Some([(blend >> 11) as u8, (blend >> 32) as u8, (blend >> 53) as u8])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ramp() -> RgbImage {
        RgbImage::from_fn(4, 2, |x, y| [80 * x as u8, 100 * y as u8, 255].into())
    }

    #[test]
    fn identity_warp_copies_pixels() {
        assert_eq!(warp(&ramp(), Affine::IDENTITY, 4, 2, [0; 3]), ramp());
    }

    #[test]
    fn warp_interpolates_inside_and_fills_outside() {
        let warped = warp(&ramp(), Affine::translate((0.75, 0.5)), 4, 1, [1, 2, 3]);
        assert_eq!((warped[(0, 0)].0, warped[(3, 0)].0), ([60, 50, 255], [1, 2, 3]));
    }
}
