//! The projection from sign coordinates to image coordinates.

use kurbo::{Affine, Point, Vec2};

/// A projective map: foreshortening about the sign's origin, then an affine map.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Perspective {
    /// How fast the sign recedes along each of its axes, per pixel.
    pub recession: Vec2,
    pub affine: Affine,
}

impl Perspective {
    pub fn apply(&self, point: Point) -> Point {
        let depth = (1.0 + self.recession.dot(point.to_vec2())).max(0.3);
        self.affine * (point.to_vec2() / depth).to_point()
    }

    pub fn moved(self, offset: Vec2) -> Self {
        Self { affine: self.affine.then_translate(offset), ..self }
    }
}
