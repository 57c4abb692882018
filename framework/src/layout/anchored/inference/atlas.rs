//! Packs small tiles side by side, so that the encoder's products have many rows. Sizes are in cells.
//!
//! The text model is trained on such mosaics.

use std::cmp::Reverse;

/// The maximum width and height of an atlas.
const MAX_SIZE: [usize; 2] = [128, 64];
/// A larger tile is efficient by itself.
const MAX_TILE_AREA: usize = 2048;
/// An atlas has whole cells at the backbone's coarsest stride.
const ALIGNMENT: usize = 4;

/// Tiles that are encoded as one image.
#[derive(Debug, Default)]
pub struct Atlas {
    /// Its width and height.
    pub size: [usize; 2],
    /// Each tile's index, and its top left corner.
    pub tiles: Vec<(usize, [usize; 2])>,
}

impl Atlas {
    fn from_tile(index: usize, size: [usize; 2]) -> Self {
        Self { size, tiles: vec![(index, [0, 0])] }
    }
}

/// An atlas for each tile with these `sizes`.
pub fn separate_tiles(sizes: &[[usize; 2]]) -> Vec<Atlas> {
    sizes.iter().enumerate().map(|(index, &size)| Atlas::from_tile(index, size)).collect()
}

/// A row of tiles in an atlas, as high as its first one.
struct Shelf {
    atlas: usize,
    /// The top left corner of its free part.
    corner: [usize; 2],
}

/// First-fit decreasing-height shelf packing of tiles with these `sizes`. A lone tile has an atlas of its own size.
pub fn pack_tiles(sizes: &[[usize; 2]]) -> Vec<Atlas> {
    let is_small = |&index: &usize| {
        let [width, height] = sizes[index];
        width <= MAX_SIZE[0] && height <= MAX_SIZE[1] && width * height <= MAX_TILE_AREA
    };
    let (mut small, large): (Vec<usize>, Vec<usize>) = (0..sizes.len()).partition(is_small);
    small.sort_by_key(|&index| Reverse([sizes[index][1], sizes[index][0]]));
    let mut atlases: Vec<Atlas> = Vec::new();
    let mut shelves: Vec<Shelf> = Vec::new();
    for index in small {
        let [width, height] = sizes[index];
        let shelf_index =
            shelves.iter().position(|shelf| shelf.corner[0] + width <= MAX_SIZE[0]).unwrap_or_else(|| {
                if atlases.last().is_none_or(|atlas| atlas.size[1] + height > MAX_SIZE[1]) {
                    atlases.push(Atlas::default());
                }
                let atlas = atlases.len() - 1;
                shelves.push(Shelf { atlas, corner: [0, atlases[atlas].size[1]] });
                atlases[atlas].size[1] += height;
                shelves.len() - 1
            });
        let shelf = &mut shelves[shelf_index];
        let atlas = &mut atlases[shelf.atlas];
        atlas.tiles.push((index, shelf.corner));
        shelf.corner[0] += width;
        atlas.size[0] = atlas.size[0].max(shelf.corner[0]);
    }
    for atlas in atlases.iter_mut().filter(|atlas| atlas.tiles.len() > 1) {
        atlas.size = atlas.size.map(|side| side.next_multiple_of(ALIGNMENT));
    }
    atlases.extend(large.into_iter().map(|index| Atlas::from_tile(index, sizes[index])));
    atlases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_are_packed_once_without_overlap_and_with_little_waste() {
        let mut sizes = Vec::from_iter((0..200).map(|index| [15 + index * 7 % 31, 6 + index % 4]));
        sizes.extend([[160, 3], [50, 50]]);
        let atlases = pack_tiles(&sizes);
        let mut indices = Vec::new();
        for Atlas { size, tiles } in &atlases {
            let mut is_used = vec![vec![false; size[0]]; size[1]];
            for &(index, [x, y]) in tiles {
                indices.push(index);
                for row in &mut is_used[y..y + sizes[index][1]] {
                    assert!(row[x..x + sizes[index][0]].iter_mut().all(|is_used| !std::mem::replace(is_used, true)));
                }
            }
        }
        indices.sort_unstable();
        assert_eq!(indices, Vec::from_iter(0..sizes.len()));
        let sum_areas = |sizes: &[[usize; 2]]| sizes.iter().map(|[width, height]| width * height).sum::<usize>() as f64;
        assert!(sum_areas(&Vec::from_iter(atlases.iter().map(|atlas| atlas.size))) < 1.15 * sum_areas(&sizes));
    }

    #[test]
    fn a_lone_tile_keeps_its_size() {
        assert_eq!(pack_tiles(&[[13, 7]])[0].size, [13, 7]);
    }
}
