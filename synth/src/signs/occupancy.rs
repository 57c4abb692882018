//! An occupancy grid that keeps signs from overlapping.

use kurbo::{Rect, Vec2};

use crate::random::SceneRng;
use crate::raster::{Mask, Shape};

/// The side of a cell in pixels.
const CELL: f64 = 3.0;
const MAX_ATTEMPTS: usize = 120;

pub(super) struct Occupancy {
    image_area: Rect,
    columns: usize,
    rows: usize,
    occupied: Vec<bool>,
}

impl Occupancy {
    pub fn new(image_area: Rect) -> Self {
        let [columns, rows] = [image_area.width(), image_area.height()].map(|side| (side / CELL).ceil() as usize);
        Self { image_area, columns, rows, occupied: vec![false; columns * rows] }
    }

    /// Takes space for `footprint` at a random offset that keeps `core` within the image.
    pub fn reserve(&mut self, rng: &mut SceneRng, footprint: &Shape, core: Rect) -> Option<Vec2> {
        let offsets = Rect::new(-core.x0, -core.y0, self.image_area.x1 - core.x1, self.image_area.y1 - core.y1);
        if offsets.width() < 0.0 || offsets.height() < 0.0 {
            return None;
        }
        let small = footprint.warped(|point| (point.to_vec2() / CELL).to_point());
        let Mask { left, top, coverage } = Mask::new(&small, small.bounds(), 0.0);
        let covered = coverage.values.iter().enumerate().filter(|(_, coverage)| **coverage > 0.05);
        let cells: Vec<(isize, isize)> = covered
            .map(|(index, _)| (left + (index % coverage.width) as isize, top + (index / coverage.width) as isize))
            .collect();
        let (columns, rows) = (self.columns, self.rows);
        let indices = |shift: Vec2, stride: usize| {
            cells.iter().step_by(stride).filter_map(move |&(x, y)| {
                let (x, y) = ((x + shift.x as isize) as usize, (y + shift.y as isize) as usize);
                (x < columns && y < rows).then(|| y * columns + x)
            })
        };
        // Checking every 17th cell first rejects most positions early.
        let is_free =
            |shift: &Vec2| [17, 1].into_iter().all(|stride| indices(*shift, stride).all(|index| !self.occupied[index]));
        let free = (0..MAX_ATTEMPTS).map(|_| (rng.point_in(offsets).to_vec2() / CELL).round()).filter(is_free);
        // Of a few free positions, the one furthest from the middle leaves most space for the next sign.
        let middle = offsets.center().to_vec2() / CELL;
        let shift = free.take(2).max_by(|a, b| (a.y - middle.y).abs().total_cmp(&(b.y - middle.y).abs()))?;
        indices(shift, 1).for_each(|index| self.occupied[index] = true);
        Some(shift * CELL)
    }
}
