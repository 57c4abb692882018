//! Affine warps that low-pass filter when they downscale.

use image::RgbImage;
use kurbo::{Affine, Rect};

use super::{resize, warp};

/// What lies outside an image, in training crops and at inference.
pub const PADDING_COLOR: [u8; 3] = [127; 3];

/// Warps `image`, first shrinking the part in view so that it does not alias.
pub fn warp_antialiased(image: &RgbImage, to_view: Affine, [width, height]: [u32; 2]) -> RgbImage {
    let scale = to_view.determinant().abs().sqrt();
    let whole = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
    let view = to_view
        .inverse()
        .transform_rect_bbox(Rect::new(-2.0, -2.0, f64::from(width + 2), f64::from(height + 2)))
        .expand()
        .intersect(whole);
    if scale > 0.75 || view.is_zero_area() {
        return warp(image, to_view.inverse(), width, height, PADDING_COLOR);
    }
    let (row_bytes, stride) = (view.width() as usize * 3, image.width() as usize * 3);
    let rows: Vec<&[u8]> = (view.y0 as usize..view.y1 as usize)
        .map(|y| &image.as_raw()[y * stride + view.x0 as usize * 3..][..row_bytes])
        .collect();
    let part =
        RgbImage::from_raw(view.width() as u32, view.height() as u32, rows.concat()).expect("the rows fill the view");
    let small = (view.size() * scale * 1.2).expand();
    let to_small = Affine::translate(-view.origin().to_vec2())
        .then_scale_non_uniform(small.width / view.width(), small.height / view.height());
    warp(
        &resize(&part, small.width as u32, small.height as u32),
        to_small * to_view.inverse(),
        width,
        height,
        PADDING_COLOR,
    )
}
