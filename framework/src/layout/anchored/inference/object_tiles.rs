//! The views of an image in which objects are sought, cut into tiles so that memory does not grow with the image.

use image::{RgbImage, imageops};
use seqdet_data::{Affine, Point, Rect, Size, Vec2, picture};

/// The maximum side of a tile without its margin, in pixels of its view.
const MAX_TILE_SIDE: f64 = 1024.0;
/// Tiles start at multiples of the backbone's coarsest stride, so that their cells coincide.
const ALIGNMENT: f64 = 32.0;

/// A part of a view.
pub struct Tile {
    /// The index of its view.
    pub view: usize,
    /// From its pixels to the image's.
    pub to_image: Affine,
    /// Its width and height with the margin.
    pub size: Size,
    /// The part whose peaks belong to it, in its pixels.
    core: Rect,
}

impl Tile {
    /// Whether a peak at `position`, in its pixels, belongs to it rather than to a neighbouring tile.
    pub fn owns(&self, position: Point) -> bool {
        self.core.contains(position)
    }

    /// Its pixels.
    pub fn cut(&self, image: &RgbImage) -> RgbImage {
        let region = self.to_image.transform_rect_bbox(self.size.to_rect());
        let mut pixels = picture::resize_region(image, region, self.size.width as u32, self.size.height as u32);
        if self.to_image.determinant() < 0.0 {
            imageops::flip_horizontal_in_place(&mut pixels);
        }
        pixels
    }
}

/// The edges of about equal intervals that cover `extent`. The outer ones are infinite.
fn list_edges(extent: f64, margin: f64) -> Vec<f64> {
    let count = ((extent - 2.0 * margin) / MAX_TILE_SIDE).ceil().max(1.0);
    let inner = (1..count as usize).map(|index| (extent * index as f64 / count / ALIGNMENT).round() * ALIGNMENT);
    [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]).collect()
}

/// The tiles of view number `view`, which enlarges `image` by `scale`. Each has `margin` pixels of context.
pub fn list_tiles(image: &RgbImage, view: usize, scale: f64, is_mirrored: bool, margin: f64) -> Vec<Tile> {
    let [width, height] = [image.width(), image.height()].map(f64::from);
    let [view_width, view_height] = [width, height].map(|side| (side * scale).round().max(1.0));
    let mut to_image = Affine::scale_non_uniform(width / view_width, height / view_height);
    if is_mirrored {
        to_image = (Affine::FLIP_X * to_image).then_translate(Vec2::new(width, 0.0));
    }
    let mut tiles = Vec::new();
    for &[y0, y1] in list_edges(view_height, margin).array_windows() {
        for &[x0, x1] in list_edges(view_width, margin).array_windows() {
            let core = Rect::new(x0, y0, x1, y1);
            let outer = core.inflate(margin, margin).intersect(Rect::new(0.0, 0.0, view_width, view_height));
            let origin = outer.origin().to_vec2();
            tiles.push(Tile {
                view,
                to_image: to_image * Affine::translate(origin),
                size: outer.size(),
                core: core - origin,
            });
        }
    }
    tiles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_belongs_to_one_tile_of_bounded_size() {
        let image = RgbImage::new(1700, 900);
        for is_mirrored in [false, true] {
            let tiles = list_tiles(&image, 0, 2.3, is_mirrored, 64.0);
            assert!(tiles.len() == 8 && tiles.iter().all(|tile| tile.size.max_side() < 1200.0));
            for point in (0..1700).map(|x| Point::new(f64::from(x) + 0.3, f64::from(x * 7 % 900) + 0.3)) {
                assert_eq!(tiles.iter().filter(|tile| tile.owns(tile.to_image.inverse() * point)).count(), 1);
            }
        }
    }
}
