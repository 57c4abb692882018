//! Document scenes: documents, screens, web graphics and receipts, in rectangular panels.

mod display;
mod isolated;
mod panel;
mod records;
mod rendering;
mod sections;

use kurbo::{Affine, Rect, Vec2};

use crate::fonts::Role;
use crate::raster::Colour;
use crate::render_context::RenderContext;
use crate::text::{self, Case};
use crate::typeset::{Line, Perspective, Style};
pub(crate) use isolated::draw_isolated;
use panel::{DocumentKind, Panel};

/// How a page becomes an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Medium {
    Screen,
    Photograph,
    Scan,
}

/// The fraction of pages that are rotated by a multiple of 90 degrees.
const ROTATED_FRACTION: f64 = 0.06;
/// The fraction of pages that extend beyond the image, which then cuts their words.
const CROPPED_FRACTION: f64 = 0.2;

/// Fills the canvas with panels. A page on paper is slightly skewed.
pub(crate) fn draw(context: &mut RenderContext, medium: Medium) {
    use DocumentKind::{Display, Document, Form, Graphic, Receipt, Screen};
    let (area, rng) = (context.canvas.area(), &mut context.rng);
    let quarter_turns = if rng.bernoulli(ROTATED_FRACTION) { rng.int(1, 3) } else { 0 };
    let (mut page, rotation) = match quarter_turns {
        0 => (area, Affine::IDENTITY),
        1 => (Rect::new(0.0, 0.0, area.y1, area.x1), Affine::new([0.0, 1.0, -1.0, 0.0, area.x1, 0.0])),
        2 => (area, Affine::new([-1.0, 0.0, 0.0, -1.0, area.x1, area.y1])),
        _ => (Rect::new(0.0, 0.0, area.y1, area.x1), Affine::new([0.0, -1.0, 1.0, 0.0, 0.0, area.y1])),
    };
    if rng.bernoulli(CROPPED_FRACTION) {
        let [left, top, right, bottom] =
            [45.0, 20.0, 45.0, 12.0].map(|max| (rng.range(0.0, max) / context.scale).round());
        page = Rect::new(-left, -top, page.x1 + right, page.y1 + bottom);
    }
    let (skew, [document, receipt, form, screen, graphic, display]) = match medium {
        Medium::Screen if context.scale > 1.0 => (0.0, [0.5, 0.05, 0.07, 0.36, 0.02, 0.0]),
        Medium::Screen => (0.0, [0.3, 0.06, 0.05, 0.33, 0.22, 0.04]),
        Medium::Photograph => (0.035, [0.3, 0.36, 0.08, 0.05, 0.05, 0.16]),
        Medium::Scan => (0.01, [0.2, 0.5, 0.3, 0.0, 0.0, 0.0]),
    };
    let kinds = [
        (document, Document),
        (receipt, Receipt),
        (form, Form),
        (screen, Screen),
        (graphic, Graphic),
        (display, Display),
    ];
    // The angle shrinks with the image's size so that its corners stay covered.
    let angle = rng.normal(skew) * (256.0 / area.size().max_side()).min(1.0);
    let perspective =
        Perspective { affine: Affine::rotate_about(angle, area.center()) * rotation, ..Perspective::default() };
    let mut areas = Vec::new();
    split_into_panels(context, page, &mut areas);
    for area in areas {
        let kind = context.rng.weighted(&kinds);
        Panel::new(context, area, page, perspective, kind, medium).fill();
    }
}

/// Cuts `area` into panels, in reading order.
fn split_into_panels(context: &mut RenderContext, area: Rect, panels: &mut Vec<Rect>) {
    let Rect { x0, y0, x1, y1 } = area;
    let unit = context.cap_height_range[1].max(34.0 / context.scale);
    let fraction = context.rng.range(0.35, 0.65);
    let halves = if area.width() > unit * context.rng.range(7.0, 16.0) {
        let x = (x0 + area.width() * fraction).round();
        [Rect::new(x0, y0, x, y1), Rect::new(x, y0, x1, y1)]
    } else if area.height() > unit * context.rng.range(5.0, 11.0) {
        let y = (y0 + area.height() * fraction).round();
        [Rect::new(x0, y0, x1, y), Rect::new(x0, y, x1, y1)]
    } else {
        return panels.push(area);
    };
    halves.into_iter().for_each(|half| split_into_panels(context, half, panels));
}

/// A few short dark words in rows on a light canvas.
pub(crate) fn draw_plain(context: &mut RenderContext) {
    let area = context.canvas.area();
    let mut top = 0.0;
    loop {
        let cap_height = context.sample_cap_height(0.35, 0.7).min(area.size().min_side() / 4.0);
        let rng = &mut context.rng;
        top += cap_height * rng.range(0.4, 2.0);
        if top + 1.4 * cap_height > area.y1 {
            return;
        }
        let face = context.fonts.choose(rng, Role::Sans);
        let mut line = Line::new(Style { spacing: 2.5, ..Style::new(face, cap_height) }.with_stroke(1.5));
        for _ in 0..rng.int(1, 3) {
            let word = text::sample_drawable_word(rng, face, |rng| Case::Upper.apply(context.corpus.sample_word(rng)));
            line.push(rng, &word.chars().take(4).collect::<String>(), area.width() - 4.0);
        }
        let extent = line.extent();
        line.shift(Vec2::new(rng.range(2.0, area.x1 - extent.x1 - 2.0), top - extent.y0));
        context.canvas.fill(&line.ink(&Perspective::default()), Colour::BLACK.varied(rng, 20.0));
        context.labels.add(&[line], &Perspective::default(), true);
        top += extent.height() + cap_height;
    }
}
