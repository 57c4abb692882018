//! Containment, area and overlap of polygons.

use i_overlay::core::fill_rule::FillRule;
use i_overlay::core::overlay_rule::OverlayRule;
use i_overlay::float::simplify::SimplifyShape;
use i_overlay::float::single::SingleFloatOverlay;
use kurbo::{Point, Rect};

use super::bounds;

/// Whether a point is inside a polygon, by the non-zero winding rule.
pub fn contains(polygon: &[Point], p: Point) -> bool {
    let crossing = |(a, b): (&Point, &Point)| match (a.y <= p.y, b.y <= p.y, (*b - *a).cross(p - *a)) {
        (true, false, side) if side > 0.0 => 1,
        (false, true, side) if side < 0.0 => -1,
        _ => 0,
    };
    polygon.iter().zip(polygon.iter().cycle().skip(1)).map(crossing).sum::<i32>() != 0
}

/// A point inside a polygon: the centre of its box, else the middle of the longest chord through
/// that centre across the box's longer side.
pub fn find_interior_point(polygon: &[Point]) -> Option<Point> {
    let rect = bounds(polygon)?;
    if contains(polygon, rect.center()) {
        return Some(rect.center());
    }
    // In these coordinates the chord is vertical. The mapping is its own inverse.
    let orient = |point: Point| if rect.width() >= rect.height() { point } else { Point::new(point.y, point.x) };
    let x = orient(rect.center()).x;
    let edges = polygon.iter().zip(polygon.iter().cycle().skip(1)).map(|(&a, &b)| (orient(a), orient(b)));
    let crossing = edges.filter(|(a, b)| (a.x <= x) != (b.x <= x));
    let mut ys: Vec<_> = crossing.map(|(a, b)| a.lerp(b, (x - a.x) / (b.x - a.x)).y).collect();
    ys.sort_by(f64::total_cmp);
    let chord = ys.as_chunks::<2>().0.iter().max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    Some(chord.map_or(rect.center(), |&[top, bottom]| orient(Point::new(x, top.midpoint(bottom)))))
}

/// The intersection of two polygons over their union, from 0 to 1.
pub fn iou(a: &[Point], b: &[Point]) -> f64 {
    Region::new([a]).iou(&Region::new([b]))
}

type Shapes = Vec<Vec<Vec<[f64; 2]>>>;

/// The area that some polygons cover together.
#[derive(Clone, Debug, Default)]
pub struct Region {
    shapes: Shapes,
    bounds: Rect,
    area: f64,
}

impl Region {
    /// The union of polygons, which may be concave, cross themselves and run either way round.
    pub fn new<'a>(polygons: impl IntoIterator<Item = &'a [Point]>) -> Self {
        let usable = |polygon: &&[Point]| polygon.len() >= 3 && polygon.iter().all(|p| p.x.abs() + p.y.abs() < 1e12);
        let mut shapes = Shapes::new();
        for polygon in polygons.into_iter().filter(usable) {
            // Simplifying each on its own gives all one orientation, so that overlaps do not cancel.
            let contour: Vec<_> = polygon.iter().map(|p| [p.x, p.y]).collect();
            shapes.extend(contour.simplify_shape(FillRule::NonZero));
        }
        if shapes.len() > 1 {
            shapes = shapes.simplify_shape(FillRule::NonZero);
        }
        let vertices: Vec<_> = shapes.iter().flatten().flatten().map(|&[x, y]| Point::new(x, y)).collect();
        Self { bounds: bounds(&vertices).unwrap_or_default(), area: area(&shapes), shapes }
    }

    /// The box around it.
    pub fn bounds(&self) -> Rect {
        self.bounds
    }

    /// Its area in square pixels.
    pub fn area(&self) -> f64 {
        self.area
    }

    /// The area that it shares with another.
    pub fn overlap(&self, other: &Self) -> f64 {
        if self.bounds.intersect(other.bounds).area() <= 0.0 {
            return 0.0;
        }
        area(&self.shapes.overlay(&other.shapes, OverlayRule::Intersect, FillRule::NonZero))
    }

    /// Intersection over union.
    pub fn iou(&self, other: &Self) -> f64 {
        let shared = self.overlap(other);
        if shared > 0.0 { (shared / (self.area + other.area - shared)).min(1.0) } else { 0.0 }
    }
}

/// Holes run against their outlines, so signed areas add up.
fn area(shapes: &Shapes) -> f64 {
    let doubled = |contour: &Vec<[f64; 2]>| -> f64 {
        contour.iter().zip(contour.iter().cycle().skip(1)).map(|(a, b)| a[0] * b[1] - a[1] * b[0]).sum()
    };
    shapes.iter().flatten().map(doubled).sum::<f64>().abs() / 2.0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::geometry::corners;
    use crate::testing::{points, seeded};

    #[test]
    fn concavity_is_outside_polygon() {
        let cup = points(&[0., 0., 1., 0., 1., 2., 2., 2., 2., 0., 3., 0., 3., 3., 0., 3.]);
        assert!(contains(&cup, (0.5, 1.0).into()) && !contains(&cup, (1.5, 1.0).into()));
        assert!((iou(&cup, &corners(Rect::new(0.0, 0.0, 3.0, 3.0))) - 7.0 / 9.0).abs() < 1e-6);
    }

    #[test]
    fn overlapping_polygons_of_either_orientation_count_once() {
        let (a, mut b) = (corners(Rect::new(0.0, 0.0, 2.0, 1.0)), corners(Rect::new(1.0, 0.0, 3.0, 1.0)));
        b.reverse();
        assert!((Region::new([&a[..], &b[..]]).area() - 3.0).abs() < 1e-6);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn iou_is_symmetric_and_bounded_for_any_polygons(
            a in prop::collection::vec((0..9).prop_map(f64::from), 0..20),
            b in prop::collection::vec(-5.0..15.0, 0..20),
        ) {
            let (a, b) = (points(&a), points(&b));
            prop_assert!((0.0..=1.0).contains(&iou(&a, &b)));
            prop_assert!((iou(&a, &b) - iou(&b, &a)).abs() < 1e-4);
        }
    }
}
