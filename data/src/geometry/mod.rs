//! Boxes, polylines, curves and polygons.

mod bezier;
mod polyline;
mod region;
mod spacing;
mod spatial_index;
mod text_polygon;

use kurbo::{Affine, Point, Rect, Vec2};

use crate::Quad;
pub use bezier::{fit_bezier, sample_bezier};
pub use polyline::{interpolate_polyline, length};
pub use region::{Region, contains, find_interior_point, iou};
pub use spacing::{Spacing, list_neighbor_distances};
pub use spatial_index::SpatialIndex;
pub use text_polygon::{
    build_word, central_point, character_height, edges, outline_of, reading_direction, text_height,
};

/// The mean of four corners.
pub fn centre(quad: &Quad) -> Point {
    quad[0].midpoint(quad[1]).midpoint(quad[2].midpoint(quad[3]))
}

/// A box's corners, clockwise from the top left.
pub fn corners(rect: Rect) -> Quad {
    [(rect.x0, rect.y0), (rect.x1, rect.y0), (rect.x1, rect.y1), (rect.x0, rect.y1)].map(Point::from)
}

/// The smallest box around some points.
pub fn bounds(points: &[Point]) -> Option<Rect> {
    let first = Rect::from_points(*points.first()?, points[0]);
    Some(points.iter().fold(first, |rect, &point| rect.union_pt(point)))
}

/// The smallest box around some points whose top edge runs along `direction`.
pub fn oriented_bounds(points: &[Point], direction: Vec2) -> Option<Quad> {
    let rotation = Affine::rotate(direction.atan2());
    let level: Vec<_> = points.iter().map(|&point| rotation.inverse() * point).collect();
    Some(corners(bounds(&level)?).map(|corner| rotation * corner))
}
