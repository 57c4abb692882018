//! Which cells of a level are encoded, and how they are cut into bands and tiles. Rectangles are in cells.

use std::collections::BTreeSet;
use std::ops::Range;

use seqdet_data::{Point, Rect};

use super::levels::Level;

/// The maximum side of a tile, and the margin that is encoded with it for context.
const MAX_TILE_SIDE: f64 = 160.0;
pub const TILE_MARGIN: f64 = 3.0;
/// Regions are selected in square blocks with this side.
const BLOCK_SIDE: u32 = 2;
/// The margin around a selected block, across and down.
const BLOCK_MARGIN: (f64, f64) = (6.0, 4.0);
/// The rows that a band shares with each neighbour, so that words may cross its edge.
const BAND_OVERLAP: f64 = 24.0;

/// A horizontal part of a level.
pub struct Band {
    pub regions: Vec<Rect>,
    /// The rows whose peaks belong to this band.
    pub peak_rows: Range<f64>,
}

impl Band {
    /// A whole level.
    pub fn cover(level: &Level) -> Self {
        Self { regions: vec![level.area()], peak_rows: 0.0..f64::INFINITY }
    }

    pub fn count_cells(&self) -> usize {
        self.regions.iter().map(Rect::area).sum::<f64>() as usize
    }

    /// Its regions, each cut into equal tiles.
    pub fn list_tiles(&self) -> Vec<Rect> {
        let split = |start: f64, end: f64| {
            let count = ((end - start) / MAX_TILE_SIDE).ceil();
            let get_edge = move |index: usize| (start + (end - start) * index as f64 / count).round();
            (0..count as usize).map(move |index| (get_edge(index), get_edge(index + 1)))
        };
        let split_region = |&rect: &Rect| {
            split(rect.y0, rect.y1)
                .flat_map(move |(y0, y1)| split(rect.x0, rect.x1).map(move |(x0, x1)| Rect::new(x0, y0, x1, y1)))
        };
        self.regions.iter().flat_map(split_region).collect()
    }
}

/// The regions around the blocks in which two adjacent pixels differ by `min_difference` or more.
pub fn select_detailed_regions(level: &Level, min_difference: u8) -> Vec<Rect> {
    let block_pixels = (BLOCK_SIDE * level.source_cell_side) as usize;
    let row_bytes = level.image.width() as usize * 3;
    let rows: Vec<&[u8]> = level.image.chunks(row_bytes).collect();
    let differs = |a: &[u8], b: &[u8]| a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max() >= Some(min_difference);
    let has_detail = |&(row, column): &(usize, usize)| {
        let bytes = column * block_pixels * 3..((column + 1) * block_pixels * 3).min(row_bytes);
        (row * block_pixels..((row + 1) * block_pixels).min(rows.len())).any(|y| {
            let pixels = &rows[y][bytes.clone()];
            differs(pixels, &rows[y][bytes.start + 3..]) || differs(pixels, &rows[y.saturating_sub(1)][bytes.clone()])
        })
    };
    let column_count = (row_bytes / 3).div_ceil(block_pixels);
    let blocks =
        (0..rows.len().div_ceil(block_pixels)).flat_map(|row| (0..column_count).map(move |column| (row, column)));
    merge_blocks(level, blocks.filter(has_detail))
}

/// The regions around `points`, which are in the image's pixels.
pub fn select_requested_regions(level: &Level, points: &[Point]) -> Vec<Rect> {
    let to_blocks =
        level.to_image.inverse().then_translate((0.5, 0.5).into()).then_scale(f64::from(BLOCK_SIDE).recip());
    let blocks = points.iter().map(|&point| to_blocks * point).map(|block| (block.y as usize, block.x as usize));
    merge_blocks(level, BTreeSet::from_iter(blocks).into_iter())
}

/// Merges the surroundings of `blocks`, which are sorted (row, column) pairs, for as long as that saves work.
fn merge_blocks(level: &Level, blocks: impl Iterator<Item = (usize, usize)>) -> Vec<Rect> {
    let compute_cost = |rect: Rect| rect.inflate(TILE_MARGIN, TILE_MARGIN).area();
    let side = f64::from(BLOCK_SIDE);
    let mut regions: Vec<Rect> = Vec::new();
    for (row, column) in blocks {
        let block = Rect::from_origin_size((column as f64 * side, row as f64 * side), (side, side));
        let mut rect = block.inflate(BLOCK_MARGIN.0, BLOCK_MARGIN.1).intersect(level.area());
        if rect.is_zero_area() || regions.last().is_some_and(|last| last.contains_rect(rect)) {
            continue;
        }
        while let Some(index) = regions
            .iter()
            .rposition(|&other| compute_cost(rect.union(other)) <= compute_cost(rect) + compute_cost(other))
        {
            rect = rect.union(regions.swap_remove(index));
        }
        regions.push(rect);
    }
    regions
}

/// Cuts `regions` into overlapping bands of about `max_cell_count` cells, if they have more.
pub fn split_into_bands(level: &Level, regions: Vec<Rect>, max_cell_count: usize) -> Vec<Band> {
    let whole = Band { regions, ..Band::cover(level) };
    if whole.count_cells() <= max_cell_count {
        return vec![whole];
    }
    let area = level.area();
    let row_count = ((max_cell_count as f64 / area.width()).floor() - 2.0 * BAND_OVERLAP).max(2.0 * BAND_OVERLAP);
    let build_band = |index: usize| {
        let peak_rows = index as f64 * row_count..(index + 1) as f64 * row_count;
        let bounds = Rect::new(0.0, peak_rows.start - BAND_OVERLAP, area.width(), peak_rows.end + BAND_OVERLAP);
        let regions = whole.regions.iter().map(|region| region.intersect(bounds));
        Band { regions: regions.filter(|region| !region.is_zero_area()).collect(), peak_rows }
    };
    (0..(area.height() / row_count).ceil() as usize).map(build_band).collect()
}

/// The row-major indices of the cells of `rect` in a grid of `column_count` columns.
pub fn list_cell_indices(rect: Rect, column_count: usize) -> impl Iterator<Item = usize> {
    (rect.y0 as usize..rect.y1 as usize)
        .flat_map(move |y| y * column_count + rect.x0 as usize..y * column_count + rect.x1 as usize)
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;

    #[test]
    fn tiles_cover_a_long_strip_once() {
        let image = RgbImage::new(640, 9000);
        let tiles = Band::cover(&Level::new(&image, 8)).list_tiles();
        let mut cells: Vec<usize> = tiles.iter().flat_map(|&tile| list_cell_indices(tile, 80)).collect();
        cells.sort_unstable();
        assert_eq!(cells, (0..80 * 1125).collect::<Vec<_>>());
        assert!(tiles.iter().all(|tile| tile.height() <= MAX_TILE_SIDE));
    }

    #[test]
    fn near_requests_share_a_region_and_far_ones_do_not() {
        let image = RgbImage::new(4000, 400);
        let points = [100.0, 2000.0, 180.0].map(|x| Point::new(x, 200.0));
        let regions = select_requested_regions(&Level::new(&image, 8), &points);
        assert_eq!(regions, [Rect::new(6.0, 20.0, 30.0, 30.0), Rect::new(244.0, 20.0, 258.0, 30.0)]);
    }

    #[test]
    fn blank_area_is_not_selected() {
        let mut image = RgbImage::from_pixel(1000, 1000, [250; 3].into());
        assert!(select_detailed_regions(&Level::new(&image, 8), 10).is_empty());
        image[(500, 500)] = [230; 3].into();
        assert_eq!(select_detailed_regions(&Level::new(&image, 8), 10), [Rect::new(56.0, 58.0, 70.0, 68.0)]);
    }
}
