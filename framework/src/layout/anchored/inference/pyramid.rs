//! The sparse feature pyramid: the encoded cells of some levels or crops, and the peaks of their heatmap.

use std::ops::Range;

use seqdet_data::{Affine, Point, Rect, Vec2};

use super::hypothesis::Peak;
use super::regions::list_cell_indices;
use crate::layout::anchored::model::local_attention::Grid;

/// Where a grid comes from.
pub struct GridSource {
    pub image_index: usize,
    pub view: usize,
    /// From its cells to the image's pixels.
    pub to_image: Affine,
    /// All of its cells, encoded or not.
    pub area: Rect,
    pub peak_rows: Range<f64>,
}

/// Encoded cells of some levels, bands or crops.
pub struct FeaturePyramid<F> {
    pub features: F,
    pub grids: Vec<Grid>,
    /// For each grid.
    pub sources: Vec<GridSource>,
    /// Both heatmaps' scores, for each row of the memory.
    scores: Vec<[f32; 2]>,
}

impl<F> FeaturePyramid<F> {
    /// A grid for each of `sources`. The encoder's `scores` are those of the cells of `tiles` in order, where a tile is
    /// a grid's index and a part of it.
    pub fn new(
        sources: Vec<GridSource>,
        tiles: impl Iterator<Item = (usize, Rect)>,
        (features, mut scores): (F, Vec<[f32; 2]>),
    ) -> Self {
        let build_grid = |GridSource { area, .. }: &GridSource| Grid {
            column_count: area.width() as usize,
            rows: vec![0; area.area() as usize],
        };
        let mut grids: Vec<Grid> = sources.iter().map(build_grid).collect();
        let mut rows = 1..;
        for (grid, cells) in tiles {
            let grid = &mut grids[grid];
            list_cell_indices(cells, grid.column_count).zip(&mut rows).for_each(|(cell, row)| grid.rows[cell] = row);
        }
        scores.insert(0, [0.0; 2]);
        Self { features, grids, sources, scores }
    }

    /// The positions and memory rows of the cells that grid `index` owns, whose score on `heatmap` exceeds `min_score`.
    fn list_cells(&self, index: usize, heatmap: usize, min_score: f32) -> impl Iterator<Item = (Point, usize)> {
        let Grid { column_count, rows } = &self.grids[index];
        (rows.iter().enumerate())
            .filter(move |(_, row)| self.scores[**row as usize][heatmap] > min_score)
            .map(move |(cell, &row)| {
                (Point::new((cell % column_count) as f64, (cell / column_count) as f64), row as usize)
            })
            .filter(move |(position, _)| self.sources[index].peak_rows.contains(&position.y))
    }

    /// Where grid `index` sees text that is too small for it, in the image's pixels.
    pub fn list_requests(&self, index: usize, min_score: f32) -> impl Iterator<Item = Point> {
        self.list_cells(index, 1, min_score).map(move |(position, _)| self.sources[index].to_image * position)
    }

    /// The local maxima of the first heatmap that exceed `min_score`.
    pub fn find_peaks(&self, min_score: f32) -> Vec<Peak> {
        self.find_near_peaks(min_score, 1.0)
    }

    /// The cells that exceed `min_score`, and reach `min_ratio` of the score of each adjacent cell.
    pub fn find_near_peaks(&self, min_score: f32, min_ratio: f32) -> Vec<Peak> {
        let mut peaks = Vec::new();
        for (index, (grid, source)) in self.grids.iter().zip(&self.sources).enumerate() {
            for (position, row) in self.list_cells(index, 0, min_score) {
                let score = self.scores[row][0];
                let offsets = (0..9).map(|index| Vec2::new((index % 3 - 1).into(), (index / 3 - 1).into()));
                let mut neighbors = offsets.map(|offset| grid.get_row(position + offset) as usize);
                if neighbors.all(|other| (min_ratio * self.scores[other][0], other) <= (score, row)) {
                    let image_position = source.to_image * position;
                    let GridSource { image_index, view, .. } = *source;
                    peaks.push(Peak { grid: index, image_index, view, position, image_position, score });
                }
            }
        }
        peaks
    }
}
