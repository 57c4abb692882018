//! Text polygons, which run along the top edge in reading direction, then back along the bottom edge.

use kurbo::{Point, Vec2};

use super::interpolate_polyline;
use crate::{Character, Instance};

/// A text polygon's top and bottom edges, both in reading direction.
pub fn edges(polygon: &[Point]) -> (Vec<Point>, Vec<Point>) {
    let (top, bottom) = polygon.split_at(polygon.len() / 2);
    let top = if top.is_empty() { bottom } else { top };
    (top.to_vec(), bottom.iter().rev().copied().collect())
}

/// The paper's central point: between the middles of a text polygon's top and bottom edges.
pub fn central_point(polygon: &[Point]) -> Point {
    let (top, bottom) = edges(polygon);
    interpolate_polyline(&top, 0.5).midpoint(interpolate_polyline(&bottom, 0.5))
}

/// A text polygon's text height: the mean distance between its top and bottom edges.
pub fn text_height(polygon: &[Point]) -> f64 {
    let (top, bottom) = edges(polygon);
    [0.1, 0.5, 0.9]
        .iter()
        .map(|&fraction| interpolate_polyline(&top, fraction).distance(interpolate_polyline(&bottom, fraction)))
        .sum::<f64>()
        / 3.0
}

/// The direction in which a text polygon is read, not of unit length.
pub fn reading_direction(polygon: &[Point]) -> Vec2 {
    let (top, bottom) = edges(polygon);
    [top, bottom].iter().map(|edge| interpolate_polyline(edge, 1.0) - interpolate_polyline(edge, 0.0)).sum()
}

/// The text polygon around a run of characters, with a vertex pair between each two.
pub fn outline_of(chars: &[Character]) -> Vec<Point> {
    let edge = |left: usize, right: usize| {
        let between = chars.windows(2).map(move |pair| pair[0].quad[right].midpoint(pair[1].quad[left]));
        let (first, last) = (chars.first().map(|c| c.quad[left]), chars.last().map(|c| c.quad[right]));
        first.into_iter().chain(between).chain(last)
    };
    edge(0, 1).chain(edge(3, 2).rev()).collect()
}

/// The mean height of `chars`.
pub fn character_height(chars: &[Character]) -> f64 {
    let get_height = |Character { quad, .. }: &Character| quad[0].midpoint(quad[1]).distance(quad[2].midpoint(quad[3]));
    chars.iter().map(get_height).sum::<f64>() / chars.len() as f64
}

/// `instance` with `chars`, and the polygon and central point that follow from them.
pub fn build_word(chars: Vec<Character>, instance: Instance) -> Instance {
    let polygon = outline_of(&chars);
    Instance { point: Some(central_point(&polygon)), polygon, chars, ..instance }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::points;

    #[test]
    fn central_point_is_measured_by_arc_length() {
        let polygon = points(&[0., 0., 1., 0., 10., 0., 10., 4., 9., 4., 0., 4.]);
        assert_eq!(central_point(&polygon), Point::new(5.0, 2.0));
        assert_eq!(central_point(&polygon[2..3]), polygon[2]);
    }
}
