//! Single characters and words on a blank background, as in a tight crop.

use kurbo::{Rect, Vec2};

use crate::fonts::Role;
use crate::raster::{Colour, Shape};
use crate::render_context::RenderContext;
use crate::text::{self, Case, codes};
use crate::typeset::{Line, Perspective, Style};

/// Draws up to four characters or words far apart, some touching the image's edges or filling a tight patch.
pub(crate) fn draw_isolated(context: &mut RenderContext) {
    let area = context.canvas.area();
    let paper = match context.rng.int(0, 9) {
        0..=5 => Colour::WHITE,
        6 => Colour::BLACK,
        _ => Colour::sample(&mut context.rng),
    };
    context.canvas.fill_all(paper);
    let mut occupied: Vec<Rect> = Vec::new();
    for _ in 0..context.sample_count(1.0, 6.0).max(1) {
        let cap_height = context.sample_cap_height(0.15, 1.25).min(context.cap_height_range[1]);
        let rng = &mut context.rng;
        let role = rng.weighted(&[(0.45, Role::Sans), (0.4, Role::Body), (0.15, Role::Mono)]);
        let face = context.fonts.choose(rng, role);
        let case = Case::sample_for_sign(rng, face);
        let word = match rng.int(0, 9) {
            0..=1 => text::sample_drawable_word(rng, face, |rng| codes::sample_digits(rng, 1)),
            2..=4 => text::sample_drawable_word(rng, face, codes::sample_character),
            _ => text::sample_sign_word(rng, context.corpus, face, case),
        };
        let mut line =
            Line::new(Style::new(face, cap_height).with_stroke(context.degradation.min_stroke_width() + 0.2));
        if !line.push(rng, &word, area.width()) {
            continue;
        }
        let extent = line.extent();
        // Clamping puts about a quarter of the words against each pair of edges.
        let [x, y] = [(); 2].map(|()| rng.range(-0.15, 1.15).clamp(0.0, 1.0));
        let offset = Vec2::new(x * (area.x1 - extent.x1), y * (area.y1 - extent.height()) - extent.y0);
        let margin = cap_height * rng.range(-0.1, 0.3).max(0.0);
        let patch = (extent + offset).inflate(margin, margin).expand();
        if occupied.iter().any(|other| other.inflate(2.0 * cap_height, cap_height).overlaps(patch)) {
            continue;
        }
        occupied.push(patch.inflate(cap_height, 0.0));
        let background = if rng.bernoulli(0.3) { Colour::sample(rng) } else { paper };
        let ink = if rng.bernoulli(0.6) { background.opposite() } else { background.sample_contrasting(rng, 100.0) };
        line.shift(offset);
        context.canvas.fill(&Shape::rect(patch), background);
        context.canvas.fill(&line.ink(&Perspective::default()), ink);
        context.labels.add(&[line], &Perspective::default(), true);
    }
    context.labels.sort_top_to_bottom();
}
