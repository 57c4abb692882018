//! From regions of levels or crops, of any number of images, to a feature pyramid in one call of the network.

use image::{GenericImage, RgbImage};
use rayon::prelude::*;
use seqdet_data::picture::PADDING_COLOR;
use seqdet_data::{Rect, Vec2};

use super::atlas::{Atlas, pack_tiles, separate_tiles};
use super::levels::Level;
use super::pyramid::{FeaturePyramid, GridSource};
use super::regions::{Band, TILE_MARGIN, list_cell_indices};
use super::{Pipeline, Recognizer};

/// One input of the encoder.
pub struct Canvas {
    /// Its sides are whole cells.
    pub pixels: RgbImage,
    /// The row-major indices of the cells whose results are kept.
    pub cell_indices: Vec<usize>,
}

/// The part of a level or crop that becomes one grid.
pub struct View<'a> {
    pub image_index: usize,
    /// See [`Peak::view`](super::hypothesis::Peak::view).
    pub index: usize,
    pub level: &'a Level<'a>,
    pub band: Band,
}

impl<'a> View<'a> {
    /// All of `level`.
    pub fn cover(image_index: usize, index: usize, level: &'a Level<'a>) -> Self {
        Self { image_index, index, level, band: Band::cover(level) }
    }
}

/// Some cells of a grid.
struct Tile<'a> {
    grid: usize,
    level: &'a Level<'a>,
    cells: Rect,
    /// Those cells with their margin.
    outer: Rect,
}

/// Splits `items` into runs whose cells number at most `max_cell_count`, or that have one item.
pub fn split_by_cell_count<T>(items: Vec<T>, max_cell_count: usize, count_cells: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let mut runs: Vec<Vec<T>> = Vec::new();
    let mut cell_count = 0;
    for item in items {
        cell_count += count_cells(&item);
        match runs.last_mut() {
            Some(run) if cell_count <= max_cell_count => run.push(item),
            _ => {
                cell_count = count_cells(&item);
                runs.push(vec![item]);
            }
        }
    }
    runs
}

fn paint_atlas(atlas: &Atlas, tiles: &[Tile]) -> Canvas {
    let mut cell_indices = Vec::new();
    for &(index, [x, y]) in &atlas.tiles {
        let Tile { cells, outer, .. } = tiles[index];
        let offset = Vec2::new(x as f64, y as f64) - outer.origin().to_vec2();
        cell_indices.extend(list_cell_indices(cells + offset, atlas.size[0]));
    }
    let first = &tiles[atlas.tiles[0].0];
    if atlas.tiles.len() == 1 {
        return Canvas { pixels: first.level.copy_pixels(first.outer), cell_indices };
    }
    let to_pixels = |cells: [usize; 2]| cells.map(|count| count as u32 * first.level.cell_side);
    let [width, height] = to_pixels(atlas.size);
    let mut pixels = RgbImage::from_pixel(width, height, PADDING_COLOR.into());
    for &(index, corner) in &atlas.tiles {
        let [x, y] = to_pixels(corner);
        pixels.copy_from(&tiles[index].level.copy_pixels(tiles[index].outer), x, y).expect("a tile is in its atlas");
    }
    Canvas { pixels, cell_indices }
}

impl<R: Recognizer> Pipeline<'_, R> {
    /// A grid for each of `views`, whose tiles are encoded apart. In an atlas, tiny text would raise fewer requests,
    /// and an object would have a wrong context.
    pub(super) fn encode_views(&self, views: &[View]) -> FeaturePyramid<R::Features> {
        self.encode_groups([views], separate_tiles)
    }

    /// A grid for each view of `groups`, in order. Only the views of one group share atlases, so no group changes the
    /// features of another.
    pub(super) fn encode_packed_views(&self, groups: &[Vec<View>]) -> FeaturePyramid<R::Features> {
        self.encode_groups(groups.iter().map(Vec::as_slice), pack_tiles)
    }

    fn encode_groups<'a>(
        &self,
        groups: impl IntoIterator<Item = &'a [View<'a>]>,
        arrange_tiles: fn(&[[usize; 2]]) -> Vec<Atlas>,
    ) -> FeaturePyramid<R::Features> {
        let mut sources = Vec::new();
        let mut tiles = Vec::new();
        let mut atlases = Vec::new();
        for group in groups {
            let first_tile = tiles.len();
            for &View { image_index, index, level, ref band } in group {
                let peak_rows = band.peak_rows.clone();
                let grid = sources.len();
                sources.push(GridSource {
                    image_index,
                    view: index,
                    to_image: level.to_image,
                    area: level.area(),
                    peak_rows,
                });
                for cells in band.list_tiles() {
                    let outer = cells.inflate(TILE_MARGIN, TILE_MARGIN).intersect(level.area());
                    tiles.push(Tile { grid, level, cells, outer });
                }
            }
            let sizes =
                tiles[first_tile..].iter().map(|tile| [tile.outer.width() as usize, tile.outer.height() as usize]);
            for mut atlas in arrange_tiles(&Vec::from_iter(sizes)) {
                atlas.tiles.iter_mut().for_each(|(index, _)| *index += first_tile);
                atlases.push(atlas);
            }
        }
        // Neighbors of one size can be a batch.
        atlases.sort_by_key(|atlas| atlas.size);
        let canvases: Vec<Canvas> = atlases.par_iter().map(|atlas| paint_atlas(atlas, &tiles)).collect();
        let encoded_tiles = atlases.iter().flat_map(|atlas| &atlas.tiles).map(|&(index, _)| &tiles[index]);
        FeaturePyramid::new(
            sources,
            encoded_tiles.map(|tile| (tile.grid, tile.cells)),
            self.recognizer.encode(&canvases),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::super::hypothesis::{Hypothesis, Request};
    use super::super::testing::FakeModel;
    use super::*;
    use crate::task::Task;

    /// Its features are the number of canvases that it was given.
    struct CanvasCounter;

    impl Recognizer for CanvasCounter {
        type Features = usize;

        fn encode(&self, canvases: &[Canvas]) -> (usize, Vec<[f32; 2]>) {
            (canvases.len(), canvases.iter().flat_map(|canvas| &canvas.cell_indices).map(|_| [0.0; 2]).collect())
        }

        fn decode(&self, _: &FeaturePyramid<usize>, _: &[Request], _: Option<Task>) -> Vec<Hypothesis> {
            Vec::new()
        }
    }

    #[test]
    fn only_packed_views_of_one_group_share_a_canvas() {
        let FakeModel { schema, config } = &FakeModel::new();
        let pipeline = Pipeline { recognizer: &CanvasCounter, schema, config, size: None };
        let image = RgbImage::new(800, 80);
        let level = Level::new(&image, 8);
        let build_view = || {
            let mut view = View::cover(0, 0, &level);
            view.band.regions = vec![Rect::new(0.0, 0.0, 10.0, 5.0), Rect::new(60.0, 0.0, 70.0, 5.0)];
            view
        };
        assert_eq!(pipeline.encode_views(&[build_view(), build_view()]).features, 4);
        assert_eq!(pipeline.encode_packed_views(&[vec![build_view(), build_view()], vec![build_view()]]).features, 2);
    }

    #[test]
    fn runs_stay_within_the_cell_count_unless_one_item_exceeds_it() {
        let runs = split_by_cell_count(vec![3, 4, 2, 20, 1, 7], 8, |&count| count);
        assert_eq!(runs, [vec![3, 4], vec![2], vec![20], vec![1, 7]]);
    }
}
