//! The size at which the flat layout reads an image.

use image::RgbImage;
use kurbo::Size;

pub fn get_image_size(image: &RgbImage) -> Size {
    Size::new(image.width().into(), image.height().into())
}

/// The sides of an image whose shorter one becomes `short`, unless the longer would pass `long`.
pub fn compute_resized_size(size: Size, short: f64, long: f64) -> [u32; 2] {
    let (low, high) = (size.min_side(), size.max_side());
    let short = if high / low * short <= long { short } else { (long * low / high).round_ties_even() };
    // A sliver is stretched to one pixel across, and its length stays within bounds.
    let longer = if short < 1.0 { long } else { short * high / low };
    [size.width, size.height].map(|side| (if side == low { short } else { longer } as u32).max(1))
}
