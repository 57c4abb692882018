//! Antialiased bilinear scaling.

use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use kurbo::Rect;

/// Scales an image with an antialiasing bilinear filter, as Pillow's `BILINEAR` does.
pub fn resize(image: &RgbImage, width: u32, height: u32) -> RgbImage {
    resize_with_options(image, width, height, ResizeOptions::new())
}

/// As [`resize`], for the part of `region` that is inside `image`. Its edges need not be whole pixels.
pub fn resize_region(image: &RgbImage, region: Rect, width: u32, height: u32) -> RgbImage {
    // The resizer refuses a region whose origin plus size is rounded past the image's edge.
    let clamp_length = |start: f64, end: f64, limit: u32| {
        let length = (end.min(limit.into()) - start).max(0.0);
        if start + length > limit.into() { length - 1e-6 } else { length }
    };
    let (x, y) = (region.x0.max(0.0), region.y0.max(0.0));
    let [region_width, region_height] =
        [clamp_length(x, region.x1, image.width()), clamp_length(y, region.y1, image.height())];
    if region_width <= 0.0 || region_height <= 0.0 {
        return RgbImage::new(width, height);
    }
    resize_with_options(image, width, height, ResizeOptions::new().crop(x, y, region_width, region_height))
}

fn resize_with_options(image: &RgbImage, width: u32, height: u32, options: ResizeOptions) -> RgbImage {
    let mut resized = RgbImage::new(width, height);
    let source = ImageRef::new(image.width(), image.height(), image, PixelType::U8x3);
    let target = Image::from_slice_u8(width, height, &mut resized, PixelType::U8x3);
    if let (Ok(source), Ok(mut target)) = (source, target) {
        let options = options.resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
        Resizer::new().resize(&source, &mut target, &options).expect("both images are RGB");
    }
    resized
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn downscaling_uses_a_triangle_filter() {
        let ramp = RgbImage::from_fn(4, 2, |x, y| [80 * x as u8, 100 * y as u8, 255].into());
        // Weights 3, 3 and 1 on 0, 80 and 160.
        assert_eq!(resize(&ramp, 2, 1)[(0, 0)].0, [57, 50, 255]);
        assert_eq!(resize(&ramp, 0, 0).len(), 0);
    }

    #[test]
    fn a_resized_region_equals_that_part_of_the_resized_image() {
        let image = RgbImage::from_fn(30, 20, |x, y| [(x * x % 251) as u8, (y * y % 251) as u8, 0].into());
        let expected = image::imageops::crop_imm(&resize(&image, 24, 16), 10, 6, 14, 10).to_image();
        assert_eq!(resize_region(&image, Rect::new(12.5, 7.5, 30.0, 20.0), 14, 10), expected);
    }
}
