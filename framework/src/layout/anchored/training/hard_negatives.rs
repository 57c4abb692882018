//! Hard-negative mining on the device, so that the heatmaps need not be read back.
//!
//! Streams that supervise "nothing starts here" begin at the highest-scoring cells of a crop where nothing does.

use burn::prelude::{Backend, Int, Tensor};
use burn::tensor::IndexingUpdateOp;
use seqdet_data::Point;

use crate::layout::anchored::model::local_attention::{Grid, OFFSETS, RADIUS};
use crate::weights::{upload, upload_indices};

pub const NEGATIVES_PER_CROP: usize = 3;
/// A cell is mined only if its weight as a negative and its logit exceed these.
const MIN_WEIGHT: f32 = 0.9;
const MIN_LOGIT: f32 = -2.0;
/// Added to the logit of a cell that must not be mined.
const EXCLUDED: f32 = -1e9;

/// The cells of a batch that may be mined, and what finds their windows.
pub struct Candidates {
    crop_count: usize,
    column_count: usize,
    /// `[crops, cells]`: 0 or [`EXCLUDED`].
    masks: Vec<f32>,
    /// Each crop's grid, with a border of [`RADIUS`] cells.
    padded_rows: Vec<i32>,
    /// `[crops, window]`: the indices in `padded_rows` of the window of each crop's first cell.
    first_windows: Vec<i32>,
}

impl Candidates {
    /// For `grids` of one size, and the weights as negatives of all their cells.
    pub fn new(grids: &[Grid], negative_weights: &[[f32; 2]]) -> Self {
        let column_count = grids[0].column_count;
        let [columns, rows] =
            [column_count, grids[0].rows.len() / column_count].map(|count| -RADIUS..count as i32 + RADIUS);
        let (mut padded_rows, mut first_windows) = (Vec::new(), Vec::new());
        for grid in grids {
            let locate = |x: i32, y: i32| padded_rows.len() as i32 + (y + RADIUS) * columns.len() as i32 + x + RADIUS;
            first_windows.extend(OFFSETS.iter().map(|offset| locate(offset.x as i32, offset.y as i32)));
            for y in rows.clone() {
                padded_rows.extend(columns.clone().map(|x| grid.get_row(Point::new(x.into(), y.into())) as i32));
            }
        }
        let masks =
            negative_weights.iter().map(|weights| if weights[0] > MIN_WEIGHT { 0.0 } else { EXCLUDED }).collect();
        Self { crop_count: grids.len(), column_count, masks, padded_rows, first_windows }
    }

    /// From `[cells, 2]` heatmap `logits`, the windows of [`NEGATIVES_PER_CROP`] cells of each crop, and for each of
    /// them 1 if it qualifies and 0 if not.
    pub fn mine<B: Backend>(self, logits: Tensor<B, 2>) -> (Tensor<B, 2, Int>, Tensor<B, 1>) {
        let device = &logits.device();
        let shape @ [crop_count, cell_count] = [self.crop_count, self.masks.len() / self.crop_count];
        let mut scores = logits.detach().narrow(1, 0, 1).reshape(shape) + upload(self.masks, shape, device);
        let exclusion = upload::<B, 2>(vec![EXCLUDED; crop_count], [crop_count, 1], device);
        let (mut cells, mut best_scores) = (Vec::new(), Vec::new());
        for _ in 0..NEGATIVES_PER_CROP {
            // A GPU gives a row of NaNs no valid index.
            let best = scores.clone().argmax(1).clamp(0, cell_count as i32 - 1);
            best_scores.push(scores.clone().gather(1, best.clone()));
            scores = scores.scatter(1, best.clone(), exclusion.clone(), IndexingUpdateOp::Add);
            cells.push(best);
        }
        let row_count = crop_count * NEGATIVES_PER_CROP;
        let cells = Tensor::cat(cells, 1).reshape([crop_count, NEGATIVES_PER_CROP, 1]);
        let padded_cells = cells.clone() + cells / self.column_count as i32 * (2 * RADIUS);
        let indices = padded_cells + upload_indices(self.first_windows, [crop_count, 1, OFFSETS.len()], device);
        let padded_shape = [self.padded_rows.len()];
        let windows = upload_indices(self.padded_rows, padded_shape, device).select(0, indices.flatten(0, 2));
        let is_mined = Tensor::cat(best_scores, 1).greater_elem(MIN_LOGIT).float();
        (windows.reshape([row_count, OFFSETS.len()]), is_mined.reshape([row_count]))
    }
}

#[cfg(test)]
mod tests {
    use seqdet_kernels::Cpu;

    use super::*;
    use crate::weights::download;

    #[test]
    fn the_best_negative_cells_of_each_crop_get_their_own_windows() {
        let grids = [1, 21].map(|first| Grid { column_count: 5, rows: (first..first + 20).collect() });
        let (mut weights, mut logits) = ([[1.0; 2]; 40], [[-5.0, 9.0]; 40]);
        for (cell, logit) in [(3, 8.0), (7, 1.0), (19, 2.0), (0, 0.5), (8, 0.0), (36, -1.0)] {
            logits[cell][0] = logit;
        }
        weights[3][0] = 0.5;
        let logits = upload::<Cpu, 2>(logits.as_flattened().into(), [40, 2], &Default::default());
        let (windows, is_mined) = Candidates::new(&grids, &weights).mine(logits);
        assert_eq!(download(is_mined), [1.0, 1.0, 1.0, 1.0, 0.0, 0.0]);
        let cells = [(0, 4.0, 3.0), (0, 2.0, 1.0), (0, 0.0, 0.0), (1, 1.0, 3.0)];
        let expected = cells.into_iter().flat_map(|(crop, x, y)| grids[crop].list_window(Point::new(x, y)));
        assert_eq!(download(windows.narrow(0, 0, 4).float()), Vec::from_iter(expected.map(|row| row as f32)));
    }
}
