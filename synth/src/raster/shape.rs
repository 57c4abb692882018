//! Filled outlines made of straight edges.

use std::f64::consts::TAU;

use kurbo::{PathEl, Point, Rect, Vec2};
use seqdet_data::Quad;

/// Closed contours. Ink runs clockwise on the screen and holes run the other way.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    points: Vec<Point>,
    /// Where each contour stops in `points`.
    ends: Vec<usize>,
}

/// A rectangle's corners, clockwise from the top left.
pub(crate) fn corners(rect: Rect) -> Quad {
    let Rect { x0, y0, x1, y1 } = rect;
    [(x0, y0), (x1, y0), (x1, y1), (x0, y1)].map(Point::from)
}

impl Shape {
    /// A path with its curves replaced by edges that stray by at most `tolerance`.
    pub fn flatten(path: impl IntoIterator<Item = PathEl>, tolerance: f64) -> Self {
        let mut shape = Self::default();
        kurbo::flatten(path, tolerance, |element| match element {
            PathEl::MoveTo(point) => {
                shape.close();
                shape.points.push(point);
            }
            PathEl::LineTo(point) if shape.points.last() != Some(&point) => {
                shape.points.push(point);
            }
            _ => {}
        });
        shape.close();
        shape.points.shrink_to_fit();
        shape.clockwise()
    }

    pub fn polygon(points: impl IntoIterator<Item = Point>) -> Self {
        let mut shape = Self { points: points.into_iter().collect(), ends: Vec::new() };
        shape.close();
        shape.clockwise()
    }

    pub fn rect(rect: Rect) -> Self {
        Self::polygon(corners(rect))
    }

    pub fn rounded(rect: Rect, radius: f64) -> Self {
        Self::flatten(kurbo::Shape::path_elements(&rect.to_rounded_rect(radius), 0.1), 0.2)
    }

    pub fn ellipse(rect: Rect) -> Self {
        Self::flatten(kurbo::Shape::path_elements(&rect.to_ellipse(), 0.1), 0.2)
    }

    /// A polygon of `count` corners, evenly spaced in angle, each at the `radius` of its index.
    pub fn radial(centre: Point, count: usize, mut radius: impl FnMut(usize) -> f64) -> Self {
        let direction = |index| Vec2::from_angle(TAU * (index as f64 / count as f64 - 0.25));
        Self::polygon((0..count).map(|index| centre + direction(index) * radius(index)))
    }

    pub fn stroke(from: Point, to: Point, width: f64) -> Self {
        let side = normal(from, to) * (width / 2.0);
        Self::polygon([from + side, to + side, to - side, from - side])
    }

    fn close(&mut self) {
        let start = self.ends.last().copied().unwrap_or(0);
        if self.points.len() > start + 1 && self.points.last() == Some(&self.points[start]) {
            self.points.pop();
        }
        if self.points.len() >= start + 3 {
            self.ends.push(self.points.len());
        } else {
            self.points.truncate(start);
        }
    }

    fn clockwise(self) -> Self {
        if self.area() < 0.0 { self.reversed() } else { self }
    }

    fn reversed(mut self) -> Self {
        let mut start = 0;
        for &end in &self.ends {
            self.points[start..end].reverse();
            start = end;
        }
        self
    }

    fn contours(&self) -> impl Iterator<Item = &[Point]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.points[start..end])
    }

    pub fn for_each_edge(&self, mut visit: impl FnMut(Point, Point)) {
        for contour in self.contours() {
            let mut from = contour[contour.len() - 1];
            for &to in contour {
                visit(from, to);
                from = to;
            }
        }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    pub fn contour_count(&self) -> usize {
        self.ends.len()
    }

    pub fn area(&self) -> f64 {
        let mut twice = 0.0;
        self.for_each_edge(|from, to| twice += from.to_vec2().cross(to.to_vec2()));
        twice / 2.0
    }

    /// The mean width of its strokes.
    pub fn stroke_width(&self) -> f64 {
        let mut perimeter = f64::EPSILON;
        self.for_each_edge(|from, to| perimeter += from.distance(to));
        2.0 * self.area() / perimeter
    }

    pub fn bounds(&self) -> Rect {
        let first = self.points.first().copied().unwrap_or_default();
        (self.points.iter()).fold(Rect::from_points(first, first), |all, &p| all.union_pt(p))
    }

    /// Adds `other`, moved by a `warp` that does not mirror.
    pub fn add_warped(&mut self, other: &Shape, warp: impl Fn(Point) -> Point) {
        let offset = self.points.len();
        self.points.extend(other.points.iter().map(|&point| warp(point)));
        self.ends.extend(other.ends.iter().map(|end| end + offset));
    }

    pub fn add(&mut self, other: &Shape) {
        self.add_warped(other, |point| point);
    }

    pub fn warped(&self, warp: impl Fn(Point) -> Point) -> Self {
        let mut shape = Self::default();
        shape.add_warped(self, warp);
        shape
    }

    /// The shape with every edge moved outwards by `distance`, and sharp corners kept short.
    pub fn grown(&self, distance: f64) -> Self {
        let mut points = Vec::with_capacity(self.points.len());
        for contour in self.contours() {
            let mut before = normal(contour[contour.len() - 1], contour[0]);
            for (index, &point) in contour.iter().enumerate() {
                let after = normal(point, contour[(index + 1) % contour.len()]);
                let mitre = (before + after) / (1.0 + before.dot(after)).max(0.7);
                points.push(point + mitre * distance);
                before = after;
            }
        }
        Self { points, ends: self.ends.clone() }
    }

    /// A band of the given width just inside the outline.
    pub fn border(&self, width: f64) -> Self {
        let mut band = self.grown(-width).reversed();
        band.add(self);
        band
    }
}

impl FromIterator<Shape> for Shape {
    fn from_iter<I: IntoIterator<Item = Shape>>(parts: I) -> Self {
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.add(&part));
        whole
    }
}

/// The outward unit normal of an edge of ink.
fn normal(from: Point, to: Point) -> Vec2 {
    let along = to - from;
    Vec2::new(along.y, -along.x) / along.hypot2().sqrt().max(1e-9)
}
