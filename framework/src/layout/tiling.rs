//! The scale at which a model seeks small or crowded objects, whatever the size of the image.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::dataset::ObjectStatistics;
use crate::limits::{check_range, require};

/// The limits of [`Tiling::scale`].
pub const MIN_SCALE: f64 = 0.001;
pub const MAX_SCALE: f64 = 8.0;
/// An image is sized as if it were at most this many times as long as it is wide.
const MAX_ASPECT_RATIO: f64 = 8.0;
/// Cells between close neighbours. Two peaks need a cell between them.
const CELLS_PER_SPACING: f64 = 2.2;
/// Cells along the smallest objects.
const CELLS_PER_OBJECT: f64 = 2.0;
/// A stride of 16 is used unless it needs a larger scale than this, or makes typical objects larger than this. A
/// crop would then show few of them.
const MAX_COARSE_SCALE: f64 = 1.25;
const MAX_OBJECT_SIZE: f64 = 64.0;
/// Images whose scaled shorter side is at most this are cheap enough to read at all of `ZOOMS`.
const MAX_ZOOMED_SIDE: f64 = 600.0;
const ZOOMS: [f64; 3] = [0.8, 1.0, 1.25];
/// Images with this many objects are crowded.
const MIN_CROWD_COUNT: usize = 8;
/// Objects are small if they have fewer pixels than this in an image that is sized by its shorter side.
const MIN_LARGE_SIZE: f64 = 16.0;

/// How images are scaled for a model that reads them in tiles.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Tiling {
    /// The network's pixels for each pixel of the image.
    pub scale: f64,
    /// If given, `scale` is that of images with this shorter side, and others are resized to it first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shorter_side: Option<u32>,
    /// The side of a heatmap cell in the network's pixels: 8 or 16.
    pub stride: usize,
    /// The standard deviation of an object's heatmap peak, in cells.
    pub spread: f64,
}

impl Tiling {
    /// The spread of a model that is not tiled.
    pub(crate) const MAX_SPREAD: f64 = 1.4;

    /// The network's pixels for each pixel of an image of this size.
    pub fn compute_scale(&self, size: (u32, u32)) -> f64 {
        self.scale * self.shorter_side.map_or(1.0, |side| compute_resize_factor(size, side))
    }

    /// The network's pixel count for an image of this size.
    pub(crate) fn count_pixels(&self, size: (u32, u32)) -> f64 {
        f64::from(size.0) * f64::from(size.1) * self.compute_scale(size).powi(2)
    }

    /// Whether a model that was trained with this tiling can go on with it where `other` would be ideal.
    pub(crate) fn is_similar(&self, other: &Self, shorter_side: u32) -> bool {
        let get_cell_side = |tiling: &Self| tiling.stride as f64 / tiling.compute_scale((shorter_side, shorter_side));
        (0.7..1.4).contains(&(get_cell_side(self) / get_cell_side(other)))
    }

    /// The views of a model whose training images have this `shorter_side`.
    pub(crate) fn list_zooms(&self, shorter_side: u32) -> Vec<f64> {
        let side = f64::from(shorter_side) * self.compute_scale((shorter_side, shorter_side));
        if side <= MAX_ZOOMED_SIDE { ZOOMS.into() } else { vec![1.0] }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        check_range("architecture.tiling.scale", self.scale, MIN_SCALE..=MAX_SCALE)?;
        check_range(
            "architecture.tiling.shorter_side",
            self.shorter_side.unwrap_or(1),
            1..=seqdet_data::picture::MAX_SIDE,
        )?;
        require([8, 16].contains(&self.stride), "architecture.tiling.stride must be 8 or 16")?;
        check_range("architecture.tiling.spread", self.spread, 0.25..=4.0)
    }

    /// Whether the objects are too small or too many for images whose shorter side is resized to `size`.
    pub(crate) fn is_needed(statistics: &ObjectStatistics, size: u32) -> bool {
        let scale = f64::from(size) / f64::from(statistics.shorter_side);
        let is_small = statistics.size.is_some_and(|object_size| object_size * scale < MIN_LARGE_SIZE);
        is_small || statistics.median_count >= MIN_CROWD_COUNT && statistics.spacing.is_some()
    }

    /// The tiling whose cells separate close neighbours and resolve the smallest class, at `scale` if that is given.
    pub(crate) fn fit(statistics: &ObjectStatistics, scale: Option<f64>) -> Self {
        let ObjectStatistics { spacing, size, smallest_size, shorter_side, is_relative, .. } = *statistics;
        let size = size.unwrap_or(f64::INFINITY);
        // Repeated clicks, and one misjudged class, must not enlarge every image.
        let close_spacing = spacing.map_or(f64::INFINITY, |spacing| spacing.close.max(spacing.median.min(size) / 2.0));
        let smallest_size = smallest_size.unwrap_or(size).max(size / 4.0);
        let cell_side = (close_spacing / CELLS_PER_SPACING).min(smallest_size / CELLS_PER_OBJECT);
        let scale = scale.unwrap_or_else(|| {
            let [fine_scale, coarse_scale] = [8.0 / cell_side, 16.0 / cell_side];
            let max_scale = statistics.size.map_or(f64::INFINITY, |size| MAX_OBJECT_SIZE / size);
            let scale =
                if coarse_scale > MAX_COARSE_SCALE { fine_scale } else { coarse_scale.min(max_scale.max(fine_scale)) };
            round_to_two_digits(scale.clamp(MIN_SCALE, MAX_SCALE))
        });
        // The tolerance covers the rounding of the scale.
        let stride = if cell_side * scale >= 15.0 { 16 } else { 8 };
        let extent = spacing.map_or(size, |spacing| spacing.lower_quartile.min(size));
        let spread = round_to_two_digits((extent * scale / stride as f64 / 4.0).clamp(0.6, Self::MAX_SPREAD));
        Self { scale, shorter_side: is_relative.then_some(shorter_side), stride, spread }
    }
}

/// The factor that brings the shorter side of an image to `shorter_side`.
pub fn compute_resize_factor((width, height): (u32, u32), shorter_side: u32) -> f64 {
    f64::from(shorter_side) / f64::from(width.min(height)).max(f64::from(width.max(height)) / MAX_ASPECT_RATIO)
}

fn round_to_two_digits(value: f64) -> f64 {
    let factor = 10f64.powi(1 - value.log10().floor() as i32);
    (value * factor).round() / factor
}

impl fmt::Display for Tiling {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.shorter_side {
            Some(side) => write!(out, "at a shorter side of {:.0} pixels", self.scale * f64::from(side))?,
            None => write!(out, "at {} times their size", self.scale)?,
        }
        write!(out, ", with stride {}", self.stride)
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::geometry::Spacing;

    use super::*;

    fn build_statistics(median_count: usize, size: Option<f64>, spacing: f64) -> ObjectStatistics {
        ObjectStatistics {
            median_count,
            shorter_side: 1800,
            is_relative: false,
            spacing: Some(Spacing { close: spacing, lower_quartile: 1.5 * spacing, median: 2.0 * spacing }),
            size,
            smallest_size: size,
        }
    }

    #[test]
    fn only_small_or_crowded_objects_need_tiling() {
        let is_needed = |count, size| Tiling::is_needed(&build_statistics(count, size, 300.0), 256);
        assert!(is_needed(2, Some(25.0)) && is_needed(20, Some(400.0)) && is_needed(20, None));
        assert!(!is_needed(2, Some(400.0)) && !is_needed(2, None));
    }

    #[test]
    fn close_neighbors_get_the_fine_stride_and_a_cell_between_them() {
        let fit = |size, spacing| {
            let tiling = Tiling::fit(&build_statistics(100, size, spacing), None);
            tiling.check().unwrap();
            (tiling.scale, tiling.stride)
        };
        assert_eq!(fit(Some(8.0), 4.4), (4.0, 8));
        assert_eq!(fit(None, 0.1), (MAX_SCALE, 8));
        assert_eq!(fit(Some(20.0), 500.0), (0.8, 8));
        assert_eq!(fit(Some(100.0), 88.0), (0.4, 16));
        assert_eq!(fit(Some(200.0), 88.0), (0.32, 8));
    }
}
