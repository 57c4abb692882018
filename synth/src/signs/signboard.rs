//! The boards, ribbons and discs that signs are painted on.

use kurbo::{Point, Rect, Vec2};

use super::layout::{Form, Sign};
use crate::random::SceneRng;
use crate::raster::{Canvas, Colour, Paint, Shape};
use crate::typeset::Perspective;

pub(super) struct Signboard {
    /// In the sign.
    pub shape: Shape,
    /// Borders, clear of the lettering.
    trim: Shape,
}

impl Signboard {
    /// A signboard that holds `sign`, or none if it is to be lettered straight onto the background.
    pub fn sample(rng: &mut SceneRng, sign: &Sign) -> Option<Self> {
        let cap_height = sign.max_cap_height();
        let margin = Vec2::new(rng.log_range(0.25, 1.2), rng.log_range(0.16, 0.7)) * cap_height;
        let board = sign.bounds().inflate(margin.x, margin.y);
        let disc = |radius: f64| Shape::ellipse(Rect::ZERO.inflate(radius, radius));
        let border = (margin.x.min(margin.y) * rng.range(0.15, 0.5)).max(0.7);
        let mut trim = Shape::default();
        let shape = match sign.form {
            Form::Ring(outer, inner) if rng.bernoulli(0.85) => {
                if rng.bernoulli(0.6) {
                    trim = disc(inner + 0.12 * cap_height).border(0.08 * cap_height);
                }
                disc(outer + border)
            }
            _ if rng.bernoulli(0.42) => return None,
            Form::Curved if sign.lines.len() == 1 && rng.bernoulli(0.65) => sign.lines[0].band(margin),
            _ => match rng.int(0, 19) {
                0..=10 => Shape::rect(board),
                11..=15 => Shape::rounded(board, margin.x.min(margin.y) * rng.range(0.7, 2.2)),
                16..=17 => Shape::ellipse(sign.bounds().scale_from_origin(1.36).inflate(border + 1.0, border + 1.0)),
                _ => build_pointed_board(board, cap_height * rng.range(-0.2, 0.9)),
            },
        };
        if rng.bernoulli(0.45) {
            let inset = if rng.bernoulli(0.5) { 0.0 } else { border * 0.5 };
            trim.add(&shape.grown(-inset).border(border));
        }
        Some(Self { shape, trim })
    }

    pub fn paint(&self, rng: &mut SceneRng, canvas: &mut Canvas, perspective: &Perspective) {
        let shape = self.shape.warped(|point| perspective.apply(point));
        let mask = canvas.mask(&shape);
        if rng.bernoulli(0.2) {
            let shadow = mask.clone().shifted(Vec2::new(rng.normal(1.5), rng.range(1.0, 3.0)));
            canvas.blend(&shadow, Paint::from(Colour::BLACK).opacity(rng.range(0.2, 0.7)));
        }
        let colour = Colour::sample(rng);
        let opacity = if rng.bernoulli(0.3) { rng.range(0.72, 1.0) } else { 1.0 };
        canvas.blend(&mask, Paint::surface(rng, colour, shape.bounds()).opacity(opacity));
        canvas.fill(&self.trim.warped(|point| perspective.apply(point)), colour.sample_contrasting(rng, 40.0));
    }
}

/// A board whose ends are drawn out to points, or notched if `tip` is negative.
fn build_pointed_board(board: Rect, tip: f64) -> Shape {
    let Rect { x0, y0, x1, y1 } = board;
    let middle = board.center().y;
    let corners = [(x0, y0), (x1, y0), (x1 + tip, middle), (x1, y1), (x0, y1), (x0 - tip, middle)];
    Shape::polygon(corners.map(Point::from))
}
