//! The levels of the image pyramid.

use std::borrow::Cow;

use image::{RgbImage, imageops};
use seqdet_data::{Affine, Rect, picture};

use crate::layout::anchored::model::local_attention::cells_to_pixels;
use seqdet_data::picture::PADDING_COLOR;

/// The factors by which the two finest levels enlarge the image. Each gives a cell a whole number of its pixels.
const UPSCALES: [f64; 2] = [8.0 / 3.0, 8.0 / 5.0];
/// The coarsest level is the first whose shorter side is under this many pixels. Text that fills it is readable.
const COARSEST_SIDE: u32 = 36;
/// A level whose shorter side is under `MIN_UNPADDED_SIDE` pixels gets this margin, as tight crops do in training.
const PADDING: u32 = 16;
const MIN_UNPADDED_SIDE: u32 = 96;

/// One level of the pyramid, or one crop.
pub struct Level<'a> {
    /// The image at this level's size or, where the level enlarges it, as it is.
    pub image: Cow<'a, RgbImage>,
    /// Pixels of `image` along the side of a cell. If they are fewer than `cell_side`, it is still to be enlarged.
    pub source_cell_side: u32,
    /// Pixels along the side of a cell.
    pub cell_side: u32,
    /// From positions in cells to the pixels of the original image.
    pub to_image: Affine,
    /// Its size over the original image's.
    pub scale: f64,
}

impl<'a> Level<'a> {
    /// `image` as it is.
    pub fn new(image: &'a RgbImage, cell_side: usize) -> Self {
        let to_image = cells_to_pixels(cell_side);
        let cell_side = cell_side as u32;
        Self { image: Cow::Borrowed(image), source_cell_side: cell_side, cell_side, to_image, scale: 1.0 }
    }

    /// `image`, enlarged by about `upscale`.
    fn enlarge(image: &'a RgbImage, cell_side: usize, upscale: f64) -> Self {
        let source_cell_side = (cell_side as f64 / upscale).round() as u32;
        let scale = cell_side as f64 / f64::from(source_cell_side);
        let to_image = cells_to_pixels(source_cell_side as usize);
        Self { source_cell_side, to_image, scale, ..Self::new(image, cell_side) }
    }

    /// Whether it is larger than the original image.
    pub fn is_enlarged(&self) -> bool {
        self.scale > 1.0
    }

    /// In its own pixels.
    pub fn shorter_side(&self) -> u32 {
        self.image.width().min(self.image.height()) * self.cell_side / self.source_cell_side
    }

    /// All of its cells, as a rectangle whose edges are the cells' edges.
    pub fn area(&self) -> Rect {
        let count_cells = |side: u32| f64::from(side.div_ceil(self.source_cell_side));
        Rect::new(0.0, 0.0, count_cells(self.image.width()), count_cells(self.image.height()))
    }

    /// The pixels of `cells`. Past the image's edge, its last row and column repeat.
    pub fn copy_pixels(&self, cells: Rect) -> RgbImage {
        let side = self.source_cell_side;
        let [x, y, width, height] =
            [cells.x0, cells.y0, cells.width(), cells.height()].map(|cells| cells as u32 * side);
        let inside_bytes = width.min(self.image.width() - x) as usize * 3;
        let stride = self.image.width() as usize * 3;
        let mut pixels = RgbImage::new(width, height);
        for (row, y) in pixels.chunks_mut(width as usize * 3).zip(y..) {
            let start = y.min(self.image.height() - 1) as usize * stride + x as usize * 3;
            let source = &self.image.as_raw()[start..][..inside_bytes];
            row[..inside_bytes].copy_from_slice(source);
            row[inside_bytes..].chunks_mut(3).for_each(|pixel| pixel.copy_from_slice(&source[inside_bytes - 3..]));
        }
        if side == self.cell_side {
            return pixels;
        }
        picture::resize(&pixels, width / side * self.cell_side, height / side * self.cell_side)
    }

    fn pad(&mut self) {
        let margin = PADDING * self.source_cell_side / self.cell_side;
        let (width, height) = self.image.dimensions();
        let mut padded = RgbImage::from_pixel(width + 2 * margin, height + 2 * margin, PADDING_COLOR.into());
        imageops::replace(&mut padded, &*self.image, margin.into(), margin.into());
        let offset = -f64::from(PADDING) / f64::from(self.cell_side);
        self.to_image *= Affine::translate((offset, offset));
        self.image = Cow::Owned(padded);
    }
}

/// The levels at which text is read, coarsest first.
pub fn build_levels(image: &RgbImage, cell_side: usize) -> Vec<Level<'_>> {
    let mut levels = Vec::from(UPSCALES.map(|upscale| Level::enlarge(image, cell_side, upscale)));
    levels.push(Level::new(image, cell_side));
    while let Some(last) = levels.last().filter(|last| last.shorter_side() >= COARSEST_SIDE) {
        let half = picture::resize(&last.image, last.image.width() / 2, last.image.height() / 2);
        let to_image = cells_to_pixels(cell_side).then_scale_non_uniform(
            f64::from(image.width()) / f64::from(half.width()),
            f64::from(image.height()) / f64::from(half.height()),
        );
        let scale = last.scale / 2.0;
        levels.push(Level { image: Cow::Owned(half), to_image, scale, ..Level::new(image, cell_side) });
    }
    levels.iter_mut().filter(|level| level.shorter_side() < MIN_UNPADDED_SIDE).for_each(Level::pad);
    levels.reverse();
    levels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_maps_its_cells_to_the_same_pixels() {
        for height in [36, 20] {
            let image = RgbImage::from_fn(320, height, |x, _| [if x >= 160 { 255 } else { 0 }; 3].into());
            let levels = build_levels(&image, 8);
            let expected_scales = &[0.5, 1.0, 1.6, 8.0 / 3.0][usize::from(height < COARSEST_SIDE)..];
            assert_eq!(Vec::from_iter(levels.iter().map(|level| level.scale)), expected_scales);
            for level in levels {
                let pixels = level.copy_pixels(level.area());
                assert_eq!(pixels[(0, 0)].0 == PADDING_COLOR, level.scale < 2.0 || height == 20);
                let to_pixels = cells_to_pixels(8) * level.to_image.inverse();
                for (x, expected) in [(154.0, 0), (166.0, 255)] {
                    let position = to_pixels * seqdet_data::Point::new(x, f64::from(height / 2));
                    assert_eq!(pixels[(position.x as u32, position.y as u32)][0], expected);
                }
            }
        }
    }
}
