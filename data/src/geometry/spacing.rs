//! The distribution of nearest-neighbour distances between instances.

use super::SpatialIndex;
use crate::{Instance, Point};

/// Fewer distances than this give no reliable quantiles.
const MIN_DISTANCE_COUNT: usize = 10;

/// Quantiles of the distance from an instance to its nearest neighbour, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spacing {
    /// The 5th percentile.
    pub close: f64,
    /// The 25th percentile.
    pub lower_quartile: f64,
    /// The 50th percentile.
    pub median: f64,
}

impl Spacing {
    /// `None` if there are fewer than 10 `distances`.
    pub fn from_distances(distances: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut distances = Vec::from_iter(distances);
        distances.sort_by(f64::total_cmp);
        let get_percentile = |percent: usize| distances[distances.len() * percent / 100];
        (distances.len() >= MIN_DISTANCE_COUNT).then(|| Self {
            close: get_percentile(5),
            lower_quartile: get_percentile(25),
            median: get_percentile(50),
        })
    }
}

/// For each of one image's `instances`, the distance to the nearest one of any class at another position.
pub fn list_neighbor_distances<'a>(instances: impl IntoIterator<Item = &'a Instance>) -> Vec<f64> {
    let points: Vec<Point> =
        instances.into_iter().filter_map(Instance::location).filter(|point| point.is_finite()).collect();
    let index = SpatialIndex::from_points(points.iter().copied().map(Some));
    points.into_iter().filter_map(|point| index.measure_neighbor_distance(point)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_clicks_are_not_neighbors() {
        let click = |x: f64| Instance { point: Some(Point::new(x, 0.0)), ..Instance::default() };
        assert_eq!(list_neighbor_distances(&[0.0, 0.0, 3.0, 10.0].map(click)), [3.0, 3.0, 3.0, 7.0]);
        assert!(list_neighbor_distances(&[click(1.0)]).is_empty());
    }

    #[test]
    fn quantiles_need_ten_distances() {
        assert_eq!(Spacing::from_distances([1.0; 9]), None);
        let spacing = Spacing::from_distances((0..100).rev().map(f64::from));
        assert_eq!(spacing, Some(Spacing { close: 5.0, lower_quartile: 25.0, median: 50.0 }));
    }
}
