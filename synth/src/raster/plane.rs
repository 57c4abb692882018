//! One channel of pixels, and its filters.

use bytemuck::{cast_slice, cast_slice_mut};
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};

/// A grid of values in rows.
#[derive(Clone, Debug)]
pub(crate) struct Plane {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn filled(width: usize, height: usize, value: f32) -> Self {
        Self { width, height, values: vec![value; width * height] }
    }

    pub fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, y: usize) -> &mut [f32] {
        &mut self.values[y * self.width..][..self.width]
    }

    /// The weighted sum of shifted copies, given as `(dx, dy, weight)`. Edges are repeated.
    pub fn convolved(&self, kernel: &[(isize, isize, f32)]) -> Self {
        let mut result = Self::filled(self.width, self.height, 0.0);
        if self.width == 0 {
            return result;
        }
        let last = self.width - 1;
        for y in 0..self.height {
            let sums = result.row_mut(y);
            for &(dx, dy, weight) in kernel {
                let row = self.row(y.saturating_add_signed(dy).min(self.height - 1));
                let shift = dx.unsigned_abs().min(last);
                let (inner, source, outer, edge) = if dx >= 0 {
                    let (inner, outer) = sums.split_at_mut(self.width - shift);
                    (inner, &row[shift..], outer, row[last])
                } else {
                    let (outer, inner) = sums.split_at_mut(shift);
                    (inner, row, outer, row[0])
                };
                inner.iter_mut().zip(source).for_each(|(sum, value)| *sum += weight * value);
                outer.iter_mut().for_each(|sum| *sum += weight * edge);
            }
        }
        result
    }

    /// A Gaussian blur.
    pub fn blurred(&self, sigma: f64) -> Self {
        let radius = (2.2 * sigma).ceil() as isize;
        let gaussian = |offset: isize| (-0.5 * (offset as f64 / sigma).powi(2)).exp() as f32;
        let total: f32 = (-radius..=radius).map(gaussian).sum();
        let across: Vec<_> = (-radius..=radius).map(|d| (d, 0, gaussian(d) / total)).collect();
        let down: Vec<_> = across.iter().map(|&(d, _, weight)| (0, d, weight)).collect();
        self.convolved(&across).convolved(&down)
    }

    /// A bilinear resampling of a plane that is not empty, without anti-aliasing.
    pub fn resized(&self, width: usize, height: usize) -> Self {
        let mut resized = Self::filled(width, height, 0.0);
        let source = ImageRef::new(self.width as u32, self.height as u32, cast_slice(&self.values), PixelType::F32)
            .expect("a plane has width * height values");
        let mut target =
            Image::from_slice_u8(width as u32, height as u32, cast_slice_mut(&mut resized.values), PixelType::F32)
                .expect("a plane has width * height values");
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Interpolation(FilterType::Bilinear));
        Resizer::new().resize(&source, &mut target, &options).expect("both planes have the same pixel type");
        resized
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resizing_interpolates_between_pixel_centres_and_repeats_edges() {
        let plane = Plane { width: 2, height: 1, values: vec![-4.0, 300.0] };
        assert_eq!(plane.resized(4, 1).values, [-4.0, 72.0, 224.0, 300.0]);
    }
}
