//! Street scenes: signs of all kinds, packed without overlap onto a background.

mod layout;
mod occupancy;
mod signboard;
mod text_effects;
mod text_sampler;

use std::f64::consts::PI;

use kurbo::{Affine, Point, Rect, Vec2};

use crate::distractors;
use crate::fonts::Role;
use crate::random::SceneRng;
use crate::raster::{Colour, Paint, Shape};
use crate::render_context::RenderContext;
use crate::text::{self, Case, Script};
use crate::typeset::{Line, Perspective, Style};
use layout::Sign;
use occupancy::Occupancy;
use signboard::Signboard;

/// Signs tried per crop. They get smaller as the free area runs out.
const ATTEMPTS_PER_CROP: f64 = 18.0;

/// Fills the canvas with signs and labels them.
pub(crate) fn draw(context: &mut RenderContext) {
    let mut occupancy = Occupancy::new(context.canvas.area());
    let target_word_count = context.sample_count(8.0, 16.0).max(1);
    let attempts = (ATTEMPTS_PER_CROP * context.crop_count().max(0.5)) as usize;
    // Signs in one street tend to share a tilt.
    let tilt = context.rng.normal(0.07);
    for attempt in 0..attempts {
        if context.labels.word_count() >= target_word_count {
            break;
        }
        let crowding = attempt as f64 / attempts as f64;
        let cap_height = context.sample_cap_height((0.45 - 2.0 * crowding).max(0.0), (1.15 - crowding).min(1.0));
        let side = context.canvas.area().size().max_side().min(7.5 * context.cap_height_range[1].max(34.0));
        let width = side * context.rng.range(0.45, 1.0) * (1.0 - 0.6 * crowding);
        context.script = Script::sample(context.scripts, &mut context.rng);
        if let Some(sign) = Sign::sample(context, cap_height, width) {
            place_sign(context, &mut occupancy, &sign, tilt, true);
        }
    }
    context.script = None;
    for _ in 0..context.sample_count(0.0, 0.15) {
        if let Some(sign) = Sign::sample_illegible(context) {
            place_sign(context, &mut occupancy, &sign, tilt, false);
        }
    }
    for _ in 0..context.sample_count(0.0, 0.35) {
        draw_wire(context);
    }
    context.labels.sort_top_to_bottom();
}

/// Finds space for a sign, and paints and labels it there.
fn place_sign(context: &mut RenderContext, occupancy: &mut Occupancy, sign: &Sign, tilt: f64, legible: bool) {
    let rng = &mut context.rng;
    let perspective = sample_perspective(rng, sign.bounds(), tilt);
    let signboard = Signboard::sample(rng, sign);
    let mut footprint = sign.compute_exclusion_zone();
    let text = sign
        .lines
        .iter()
        .map(|line| line.band(Vec2::ZERO))
        .collect::<Shape>()
        .warped(|p| perspective.apply(p))
        .bounds();
    if let Some(signboard) = &signboard {
        footprint.add(&signboard.shape);
    }
    let footprint = footprint.warped(|point| perspective.apply(point));
    let overhang = if rng.bernoulli(0.1) { Vec2::new(0.3 * text.width(), 0.1 * text.height()) } else { Vec2::ZERO };
    let Some(offset) = occupancy.reserve(rng, &footprint, text.inflate(-overhang.x, -overhang.y)) else {
        return;
    };
    let perspective = perspective.moved(offset);
    if let Some(signboard) = signboard {
        signboard.paint(rng, &mut context.canvas, &perspective);
    }
    for ornament in &sign.ornaments {
        let shape = ornament.warped(|point| perspective.apply(point));
        let colour = context.canvas.colour_at(shape.bounds().center()).sample_contrasting(rng, 50.0);
        context.canvas.fill(&shape, colour);
    }
    text_effects::paint(context, &sign.lines, &perspective);
    context.labels.add(&sign.lines, &perspective, legible);
}

/// A random perspective of a sign that is centred on the origin.
fn sample_perspective(rng: &mut SceneRng, bounds: Rect, tilt: f64) -> Perspective {
    let angle = match rng.int(0, 99) {
        0..=66 => tilt + rng.normal(0.035),
        67..=84 => rng.normal(0.35),
        85..=90 => rng.sign() * PI / 2.0 + rng.normal(0.08),
        91..=96 => rng.range(-PI / 2.0, PI / 2.0),
        _ => rng.range(-PI, PI),
    };
    let is_tall = bounds.height() > 2.0 * bounds.width();
    let mut perspective =
        Perspective { affine: Affine::rotate(if is_tall { tilt } else { angle }), ..Perspective::default() };
    if rng.bernoulli(0.45) {
        // Seen from the side, a wall keeps its verticals while its horizontals slope and converge.
        let slope = rng.normal(0.2).clamp(-0.55, 0.55);
        perspective.affine *= Affine::skew(rng.normal(0.08), slope);
        let recession =
            |rng: &mut SceneRng, deviation, side: f64| rng.normal(deviation).clamp(-0.3, 0.3) / side.max(60.0);
        perspective.recession = Vec2::new(recession(rng, 0.2, bounds.width()), recession(rng, 0.08, bounds.height()));
    } else if rng.bernoulli(0.12) {
        perspective.affine *= Affine::skew(rng.range(-0.35, 0.15), 0.0);
    }
    perspective
}

/// A cable, branch or scratch in front of everything, too thin to hide a letter.
fn draw_wire(context: &mut RenderContext) {
    let rng = &mut context.rng;
    let centre = rng.point_in(context.canvas.area());
    let half_length = Vec2::from_angle(rng.range(0.3, PI - 0.3)) * rng.range(30.0, 130.0);
    let shape =
        Shape::stroke(centre - half_length, centre + half_length, rng.range(0.07, 0.18) * context.cap_height_range[0]);
    context.canvas.fill(&shape, Paint::from(Colour::sample(rng)).opacity(rng.range(0.5, 1.0)));
}

/// Paints things that are not text: between `low` and `high` patches per crop.
pub(crate) fn draw_distractors(context: &mut RenderContext, low: f64, high: f64) {
    for _ in 0..context.sample_count(low, high) {
        distractors::draw_patch(&mut context.rng, &mut context.canvas);
    }
}

/// Paints one word far above the range of sizes, without a label.
pub(crate) fn draw_oversized(context: &mut RenderContext) {
    let rng = &mut context.rng;
    let face = context.fonts.choose(rng, Role::Any);
    let mut line = Line::new(Style::new(face, context.cap_height_range[1] * rng.log_range(2.0, 6.0)));
    let case = Case::sample_for_sign(rng, face);
    let word = text::sample_sign_word(rng, context.corpus, face, case);
    line.push(rng, &word, f64::MAX);
    line.shift(Point::ZERO - line.bounds().center());
    let centre = rng.point_in(context.canvas.area());
    let perspective = sample_perspective(rng, line.bounds(), 0.0).moved(centre.to_vec2());
    let colour = context.canvas.colour_at(centre).sample_contrasting(rng, 70.0);
    context.canvas.fill(&line.ink(&perspective), colour);
}
