//! An R-tree over boxes, so that matching and grouping stay near-linear on crowded pages.

use kurbo::{Point, Rect};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

type Entry = GeomWithData<Rectangle<[f64; 2]>, usize>;

/// Boxes, identified by their index in the input. Results do not depend on the tree's shape.
pub struct SpatialIndex {
    tree: RTree<Entry>,
}

impl SpatialIndex {
    /// Indexes `boxes`. An item that is `None` or not finite is never returned.
    pub fn new(boxes: impl IntoIterator<Item = Option<Rect>>) -> Self {
        let entries = boxes.into_iter().enumerate().filter_map(|(index, rect)| {
            Some(Entry::new(Rectangle::from_aabb(to_envelope(rect.filter(Rect::is_finite)?)), index))
        });
        Self { tree: RTree::bulk_load(entries.collect()) }
    }

    /// Indexes points, as boxes without area.
    pub fn from_points(points: impl IntoIterator<Item = Option<Point>>) -> Self {
        Self::new(points.into_iter().map(|point| point.map(|point| Rect::from_points(point, point))))
    }

    /// The indices of the boxes that intersect or touch `rect`, in ascending order.
    pub fn find_intersecting(&self, rect: Rect) -> Vec<usize> {
        let mut indices: Vec<_> =
            self.tree.locate_in_envelope_intersecting(to_envelope(rect)).map(|entry| entry.data).collect();
        indices.sort_unstable();
        indices
    }

    /// The index of the box nearest to `point`; the lowest index wins a tie.
    pub fn find_nearest(&self, point: Point) -> Option<usize> {
        let mut neighbours = self.tree.nearest_neighbor_iter_with_distance_2([point.x, point.y]);
        let (nearest, min_distance) = neighbours.next()?;
        let ties = neighbours.take_while(|&(_, distance)| distance == min_distance);
        Some(ties.fold(nearest.data, |index, (entry, _)| index.min(entry.data)))
    }

    /// The indices of the boxes that intersect the square of side `2 * radius` around `center`, in ascending order.
    pub fn find_near(&self, center: Point, radius: f64) -> Vec<usize> {
        self.find_intersecting(Rect::from_center_size(center, (2.0 * radius, 2.0 * radius)))
    }

    /// The distance from `point` to the nearest box that does not contain it.
    pub fn measure_neighbor_distance(&self, point: Point) -> Option<f64> {
        let neighbors = self.tree.nearest_neighbor_iter_with_distance_2([point.x, point.y]);
        neighbors.map(|(_, squared)| squared.sqrt()).find(|&distance| distance > 0.0)
    }
}

fn to_envelope(rect: Rect) -> AABB<[f64; 2]> {
    AABB::from_corners([rect.x0, rect.y0], [rect.x1, rect.y1])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn arbitrary_rect() -> impl Strategy<Value = Rect> {
        [0..12u8, 0..12, 0..4, 0..4].prop_map(|sides| {
            let [x, y, width, height] = sides.map(f64::from);
            Rect::from_origin_size((x, y), (width, height))
        })
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn queries_match_exhaustive_search(boxes in prop::collection::vec(arbitrary_rect(), 0..40), query in arbitrary_rect()) {
            let distance = |index: &usize| boxes[*index].origin().distance_squared(query.origin());
            let nearest = (0..boxes.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            let corners = SpatialIndex::from_points(boxes.iter().map(|rect| Some(rect.origin())));
            prop_assert_eq!(corners.find_nearest(query.origin()), nearest);
            let intersecting: Vec<_> = (0..boxes.len()).filter(|&index| boxes[index].overlaps(query)).collect();
            prop_assert_eq!(SpatialIndex::new(boxes.iter().copied().map(Some)).find_intersecting(query), intersecting);
        }
    }
}
