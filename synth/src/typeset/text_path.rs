//! Lays out a line along a path, transforming each glyph rigidly.

use kurbo::{Affine, Vec2};

use super::Line;
use super::line::BaselineKind;

/// A path for the middle of a line. All but a stack pass through the origin at the line's centre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TextPath {
    Straight,
    /// A circle about `(0, radius)`: convex upwards if the radius is positive, downwards if negative.
    Arc {
        radius: f64,
    },
    /// A sine wave, whose letters either rotate with it or keep their stems upright.
    Wave {
        amplitude: f64,
        wavenumber: f64,
        phase: f64,
        upright: bool,
    },
    /// Upright letters from top to bottom, `gap` pixels apart.
    Stack {
        gap: f64,
    },
}

impl TextPath {
    /// From the neighbourhood of the point `along` the straight line to the curve.
    fn frame(self, along: f64) -> Affine {
        match self {
            Self::Straight | Self::Stack { .. } => Affine::translate((along, 0.0)),
            Self::Arc { radius } => Affine::rotate_about(along / radius, (0.0, radius)),
            Self::Wave { amplitude, wavenumber, phase, upright } => {
                let (sin, cos) = (along * wavenumber + phase).sin_cos();
                let slope = amplitude * wavenumber * cos;
                let lean = if upright { Affine::skew(0.0, slope) } else { Affine::rotate(slope.atan()) };
                lean.then_translate(Vec2::new(along, amplitude * (sin - phase.sin())))
            }
        }
    }
}

impl Line<'_> {
    /// Lays the line along `path`, with its centre `offset` pixels from the middle of the curve.
    pub fn apply_path(&mut self, path: TextPath, offset: f64) {
        let (centre, middle) = (self.extent().center().x, -self.style.cap_height / 2.0);
        let mut depth = 0.0;
        for letter in self.letters_mut() {
            let x = letter.cell.center().x;
            letter.frame = if let TextPath::Stack { gap } = path {
                depth += letter.cell.height() + gap;
                Affine::translate((-x, depth - letter.cell.y1))
            } else {
                path.frame(x - centre + offset) * Affine::translate((-x, -middle))
            };
        }
        self.baseline_kind = match path {
            TextPath::Straight => BaselineKind::Straight,
            TextPath::Stack { .. } => BaselineKind::Stacked,
            TextPath::Arc { .. } | TextPath::Wave { .. } => BaselineKind::Curved,
        };
    }
}
