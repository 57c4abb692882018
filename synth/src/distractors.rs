//! Hard negatives: shapes that resemble text.

use std::f64::consts::PI;

use kurbo::{Affine, Point, Rect, Vec2};

use crate::random::SceneRng;
use crate::raster::{Canvas, Colour, Paint, Shape};

/// Paints one patch of railings, windows, bricks, rings, rules or icons somewhere.
pub(crate) fn draw_patch(rng: &mut SceneRng, canvas: &mut Canvas) {
    let size = Vec2::new(rng.log_range(30.0, 260.0), rng.log_range(14.0, 160.0));
    let patch = Rect::from_center_size(Point::ZERO, size.to_size());
    let shape = match rng.int(0, 9) {
        0..=4 => sample_lattice(rng, patch),
        5 => Shape::ellipse(patch.inset(size.y.min(size.x) / 3.0)).border(rng.range(1.0, 5.0)),
        6 => Shape::rect(patch).border(rng.range(1.0, 5.0)),
        7 => Shape::stroke(Point::new(-size.x, 0.0), Point::new(size.x, 0.0), rng.log_range(1.0, 12.0)),
        _ => {
            let radius = rng.log_range(4.0, 24.0);
            let (motif, count) = (sample_icon(rng, Point::ZERO, radius), *rng.pick(&[1, 1, 3, 5, 8]));
            (0..count).map(|index| motif.warped(|p| p + (f64::from(index) * radius * 2.3, 0.0))).collect()
        }
    };
    let angle = if rng.bernoulli(0.7) { rng.normal(0.08) } else { rng.range(0.0, PI) };
    let centre = rng.point_in(canvas.area());
    let placement = (Affine::rotate(angle) * Affine::skew(0.0, rng.normal(0.1))).then_translate(centre.to_vec2());
    let paint = Paint::from(Colour::sample(rng)).opacity(rng.range(0.4, 1.0));
    canvas.fill(&shape.warped(|point| placement * point), paint);
}

/// Rows of bars, panes, bricks or dots.
fn sample_lattice(rng: &mut SceneRng, patch: Rect) -> Shape {
    let pitch_x = rng.log_range(5.0, 30.0);
    let pitch_y = if rng.bernoulli(0.35) { patch.height() } else { rng.log_range(7.0, 34.0) };
    let cell = Rect::new(0.0, 0.0, pitch_x * rng.range(0.2, 0.9), pitch_y * rng.range(0.5, 0.92));
    let motif = match rng.int(0, 5) {
        0 => Shape::ellipse(cell),
        1 => Shape::rect(cell).border(cell.size().min_side() * 0.2),
        _ => Shape::rect(cell),
    };
    let stagger = *rng.pick(&[0.0, 0.0, 0.5]);
    let (gaps, wobble) = (*rng.pick(&[0.0, 0.0, 0.25]), *rng.pick(&[0.0, 0.0, 0.15]));
    let mut shape = Shape::default();
    for row in 0..(patch.height() / pitch_y).ceil() as usize {
        for column in 0..(patch.width() / pitch_x).ceil() as usize {
            let along = column as f64 + stagger * (row % 2) as f64 + rng.normal(wobble);
            let offset = patch.origin().to_vec2() + Vec2::new(along * pitch_x, row as f64 * pitch_y);
            if !rng.bernoulli(gaps) {
                shape.add_warped(&motif, |point| point + offset);
            }
        }
    }
    shape
}

/// A star, arrow, badge, flower or blot within `radius` of `centre`.
pub(crate) fn sample_icon(rng: &mut SceneRng, centre: Point, radius: f64) -> Shape {
    match rng.int(0, 6) {
        0 => Shape::radial(centre, 10, |index| radius * if index % 2 == 0 { 1.0 } else { 0.42 }),
        1 => Shape::radial(centre, rng.int(3, 6), |_| radius),
        2 => {
            let arrow = [(-0.9, -0.25), (0.1, -0.25), (0.1, -0.7), (1.0, 0.0), (0.1, 0.7), (0.1, 0.25), (-0.9, 0.25)];
            let transform =
                Affine::rotate(rng.int(0, 7) as f64 * PI / 4.0).then_scale(radius).then_translate(centre.to_vec2());
            Shape::polygon(arrow.map(|point| transform * Point::from(point)))
        }
        3 => {
            let mut badge = Shape::radial(centre, 24, |_| radius).border(radius * 0.14);
            badge.add(&sample_icon(rng, centre, radius * 0.62));
            badge
        }
        4 => {
            let petals = rng.int(4, 9) as f64;
            Shape::radial(centre, 64, |index| radius * (0.7 + 0.3 * (index as f64 * petals * PI / 32.0).cos()))
        }
        _ => Shape::radial(centre, rng.int(8, 24), |_| radius * rng.range(0.25, 1.0)),
    }
}
