//! Paints a sign's lines with text effects and enough contrast against the background.

use std::f64::consts::TAU;

use kurbo::Vec2;

use crate::random::SceneRng;
use crate::raster::{Canvas, Colour, Mask, Paint, Shape, Texture};
use crate::render_context::RenderContext;
use crate::typeset::{Line, Perspective};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    None,
    Outline,
    /// An outline around letters of nearly the background's colour.
    Hollow,
    Shadow,
    Extrusion,
    Glow,
    /// A light edge on one side and a dark one on the other, as on cast or carved letters.
    Relief,
    /// A colour for each letter.
    Multicolour,
    /// Glowing tubes, along thin strokes or around thick ones.
    Neon,
}

const EFFECTS: [(f64, Effect); 8] = [
    (0.55, Effect::None),
    (0.12, Effect::Outline),
    (0.035, Effect::Hollow),
    (0.1, Effect::Shadow),
    (0.08, Effect::Extrusion),
    (0.05, Effect::Glow),
    (0.045, Effect::Relief),
    (0.02, Effect::Multicolour),
];

/// The fraction of lines on a dark background that are neon.
const NEON_PROBABILITY: f64 = 0.14;
/// The fraction of large lines that differ from their background in hue rather than in luma.
const HUE_CONTRAST_PROBABILITY: f64 = 0.07;

/// The lumas behind a line.
#[derive(Clone, Copy)]
struct BackgroundStatistics {
    /// All but the darkest and lightest few.
    range: [f64; 2],
    typical: Colour,
}

impl BackgroundStatistics {
    fn measure(canvas: &Canvas, line: &Line, perspective: &Perspective) -> Self {
        let mut colours = Vec::new();
        for letter in line.letters() {
            let [a, b, c, d] = letter.project(letter.cell, perspective);
            let spots = [a, b, c, d, a.midpoint(c), a.lerp(c, 0.25), b.lerp(d, 0.75)];
            colours.extend(spots.map(|spot| canvas.colour_at(spot)).map(|colour| (colour.luma(), colour)));
        }
        colours.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (margin, last) = (colours.len() / 24, colours.len() - 1);
        Self { range: [colours[margin].0, colours[last - margin].0], typical: colours[last / 2].1 }
    }

    fn contrast(&self, ink: Colour) -> f64 {
        (self.range[0] - ink.luma()).max(ink.luma() - self.range[1])
    }

    fn sample_ink(&self, rng: &mut SceneRng, contrast: f64) -> Option<Colour> {
        Colour::sample_outside_range(rng, self.range, contrast)
    }
}

/// Paints lines that each have a word. They mostly share one colour and one effect.
pub(super) fn paint(context: &mut RenderContext, lines: &[Line], perspective: &Perspective) {
    let RenderContext { rng, canvas, degradation, .. } = context;
    let mut effect = rng.weighted(&EFFECTS);
    let mut inks: Vec<(BackgroundStatistics, f64, Colour)> = Vec::new();
    for line in lines {
        let mut background = BackgroundStatistics::measure(canvas, line, perspective);
        // A textured background's edges compete with the letters'.
        let min_required = degradation.min_contrast(line.style.stroke());
        let required = min_required + 0.15 * (background.range[1] - background.range[0]);
        let previous =
            inks.last().map(|last| last.2).filter(|&ink| background.contrast(ink) >= required && rng.bernoulli(0.65));
        let target = required + rng.range(-30.0, 70.0).max(0.0);
        let ink =
            previous.or_else(|| background.sample_ink(rng, target)).or_else(|| background.sample_ink(rng, required));
        let ink = ink.unwrap_or_else(|| {
            flatten_background(canvas, line, perspective, background.typical);
            background = BackgroundStatistics::measure(canvas, line, perspective);
            background.sample_ink(rng, min_required + 10.0).unwrap_or(background.typical.opposite())
        });
        inks.push((background, min_required, ink));
    }
    for (line, (background, min_required, ink)) in lines.iter().zip(inks) {
        if rng.bernoulli(0.3) {
            effect = rng.weighted(&EFFECTS);
        }
        let is_fine = line.style.cap_height < 1.35 * degradation.min_cap_height().max(8.0);
        let too_thin = line.style.stroke() < 2.0 + 1.6 * degradation.min_stroke_width();
        let effect = match effect {
            _ if !is_fine && background.range[1] < 90.0 && rng.bernoulli(NEON_PROBABILITY) => Effect::Neon,
            Effect::Hollow if too_thin || is_fine => Effect::None,
            Effect::Extrusion | Effect::Relief if is_fine => Effect::Shadow,
            other => other,
        };
        let by_hue = (!is_fine && !too_thin && rng.bernoulli(HUE_CONTRAST_PROBABILITY))
            .then(|| background.typical.sample_other_hue(rng));
        let ink = by_hue.flatten().unwrap_or(ink);
        LinePainter { rng, canvas, line, background, min_required, ink }.paint(effect, perspective);
    }
}

/// Evens out the background behind a line with a soft patch of its typical colour.
fn flatten_background(canvas: &mut Canvas, line: &Line, perspective: &Perspective, colour: Colour) {
    let band = line.band(Vec2::new(0.3, 0.22) * line.style.cap_height).warped(|point| perspective.apply(point));
    canvas.blend(&Mask::new(&band, canvas.area(), 4.0).blurred(1.3), Paint::from(colour).opacity(0.88));
}

struct LinePainter<'b, 'a> {
    rng: &'b mut SceneRng,
    canvas: &'b mut Canvas,
    line: &'b Line<'a>,
    background: BackgroundStatistics,
    /// The minimum contrast that keeps the line legible.
    min_required: f64,
    ink: Colour,
}

impl LinePainter<'_, '_> {
    fn paint(mut self, effect: Effect, perspective: &Perspective) {
        let shape = self.line.ink(perspective);
        let (cap_height, stroke) = (self.line.style.cap_height, self.line.style.stroke());
        let soft = matches!(effect, Effect::Shadow | Effect::Glow);
        let mask = Mask::new(&shape, self.canvas.area(), if soft { 0.3 * cap_height } else { 0.0 });
        let away =
            Vec2::from_angle(if self.rng.bernoulli(0.7) { self.rng.range(0.3, 2.8) } else { self.rng.range(0.0, TAU) });
        match effect {
            Effect::None => {}
            Effect::Outline => self.paint_outline(&shape),
            Effect::Hollow => {
                let width = (cap_height * self.rng.range(0.035, 0.07)).max(1.1);
                self.canvas.fill(&shape.grown(width * 0.8), self.ink);
                return self.canvas.fill(&shape.grown(-width * 0.2), self.background.typical.varied(self.rng, 12.0));
            }
            Effect::Shadow => {
                let blur = cap_height * self.rng.range(-0.06, 0.1);
                let shadow = if blur > 0.4 { mask.blurred(blur) } else { mask.clone() };
                // A shadow as dark as the ink must stay faint, or it doubles the letters.
                let opacity =
                    if self.ink.luma() > 110.0 { self.rng.range(0.5, 1.0) } else { self.rng.range(0.15, 0.4) };
                let offset = away * (cap_height * self.rng.range(0.04, 0.14)).max(1.0);
                self.canvas.blend(&shadow.shifted(offset), Paint::from(Colour::BLACK).opacity(opacity));
            }
            Effect::Extrusion => {
                let side = self.ink.sample_contrasting(self.rng, self.min_required + 25.0);
                let mut layer = mask.clone();
                let mut reached = Vec2::ZERO;
                for step in 1..=(cap_height * self.rng.range(0.06, 0.2)).ceil() as usize {
                    let next = (away * step as f64).round();
                    layer = layer.shifted(next - reached);
                    reached = next;
                    self.canvas.blend(&layer, side);
                }
            }
            Effect::Glow => {
                let halo = mask
                    .blurred((cap_height * self.rng.range(0.06, 0.14)).max(0.8))
                    .apply_tone_curve(|coverage| coverage * 1.8);
                let luma = self.background.typical.luma()
                    + (self.ink.luma() - self.background.typical.luma()) * self.rng.range(-0.6, 0.45);
                self.canvas.blend(&halo, Colour::sample(self.rng).with_luma(luma));
            }
            Effect::Relief => {
                let offset = away * (stroke * 0.35).max(1.0);
                for (offset, colour) in [(offset, Colour::BLACK), (-offset, Colour::WHITE)] {
                    self.canvas.blend(&mask.clone().shifted(offset), Paint::from(colour).opacity(0.5));
                }
            }
            Effect::Multicolour => return self.paint_multicolour(perspective),
            Effect::Neon => return self.paint_neon(&shape),
        }
        if matches!(effect, Effect::Shadow | Effect::Extrusion) && stroke > 2.5 && self.rng.bernoulli(0.3) {
            self.paint_outline(&shape);
        }
        self.paint_fill(mask, &shape);
    }

    fn paint_outline(&mut self, shape: &Shape) {
        let rim = self.ink.sample_contrasting(self.rng, self.min_required + 45.0);
        let width = (self.line.style.cap_height * self.rng.range(0.03, 0.11)).max(0.7);
        if self.rng.bernoulli(0.25) {
            self.canvas.fill(&shape.grown(width * 1.6), Colour::sample(self.rng));
        }
        self.canvas.fill(&shape.grown(width), rim);
    }

    fn paint_neon(&mut self, shape: &Shape) {
        let (cap_height, stroke) = (self.line.style.cap_height, self.line.style.stroke());
        let tube = if stroke > 3.6 { shape.grown(0.4).border((0.25 * stroke).max(1.2)) } else { shape.clone() };
        let (gas, tube) = (Colour::sample_vivid(self.rng), Mask::new(&tube, self.canvas.area(), 0.5 * cap_height));
        for (spread, strength) in [(0.18 * cap_height, self.rng.range(0.3, 1.4)), (1.0, self.rng.range(0.8, 2.0))] {
            self.canvas.blend(&tube.blurred(spread).apply_tone_curve(|coverage| coverage * strength as f32), gas);
        }
        self.canvas.blend(&tube, gas.with_luma(self.rng.range(gas.luma().max(130.0), 255.0)));
    }

    /// The letters themselves: flat, fading, mottled or worn, as far as their contrast allows.
    fn paint_fill(&mut self, mut mask: Mask, shape: &Shape) {
        let margin = (self.background.contrast(self.ink) - self.min_required).max(0.0);
        let mut paint = Paint::from(self.ink);
        match self.rng.int(0, 19) {
            0..=2 => {
                let shift = self.rng.range(-1.0, 1.0) * margin.min(60.0);
                let end = self.ink.varied(self.rng, 50.0).with_luma(self.ink.luma() + shift);
                let area = shape.bounds();
                let radius =
                    if self.rng.bernoulli(0.6) { Vec2::new(0.0, area.height()) } else { Vec2::new(area.width(), 0.0) };
                paint = paint.fading(end, area.origin(), area.origin() + radius);
            }
            3..=4 => paint = paint.textured(Texture::sample(self.rng), (margin * 0.4).min(26.0)),
            5..=6 if self.line.style.stroke() > 1.8 && margin > 20.0 => {
                mask = mask.erode(Texture::sample(self.rng), self.rng.range(0.3, 0.75) as f32);
            }
            _ => {}
        }
        self.canvas.blend(&mask, paint);
    }

    fn paint_multicolour(&mut self, perspective: &Perspective) {
        for letter in self.line.letters() {
            let mut shape = Shape::default();
            letter.add_ink(&mut shape, perspective);
            let colour = self.background.sample_ink(self.rng, self.min_required + 10.0).unwrap_or(self.ink);
            self.canvas.fill(&self.line.bolded(shape), colour);
        }
    }
}
