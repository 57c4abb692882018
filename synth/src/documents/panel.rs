//! One panel of a document scene: its colours, text style and remaining free area.

use kurbo::{Point, Rect};

use super::Medium;
use super::rendering::Rendering;
use crate::fonts::Role;
use crate::random::SceneRng;
use crate::raster::{Colour, Paint, Shape};
use crate::render_context::RenderContext;
use crate::typeset::{Line, Perspective, Style};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DocumentKind {
    Document,
    Receipt,
    Form,
    /// Segment and dot-matrix displays.
    Display,
    Screen,
    /// A banner or advertisement: larger type in many faces and colours.
    Graphic,
}

pub(super) struct Panel<'s, 'a> {
    pub context: &'s mut RenderContext<'a>,
    pub kind: DocumentKind,
    /// The unused area; its top moves down as sections are added.
    pub free_area: Rect,
    pub body: Style<'a>,
    pub paper: Colour,
    pub ink: Colour,
    /// The distance between baselines in cap heights.
    pub leading: f64,
    /// How many more words the panel should get.
    word_budget: usize,
    /// Whether text that runs past the right of `free_area` leaves the page rather than entering another panel.
    is_rightmost: bool,
    pub perspective: Perspective,
    rendering: Rendering,
}

fn sample_body_style<'a>(context: &mut RenderContext<'a>, kind: DocumentKind) -> Style<'a> {
    use Role::{Body, DotMatrix, Mono, Sans};
    // `max_size` is a position in the range of cap heights, from 0 to 1.
    let (roles, max_size): (&[(f64, Role)], f64) = match kind {
        DocumentKind::Document => (&[(0.7, Body), (0.18, Sans), (0.12, Mono)], 0.5),
        DocumentKind::Form => (&[(0.45, Body), (0.25, Sans), (0.3, Mono)], 0.5),
        DocumentKind::Receipt => (&[(0.52, Mono), (0.3, Sans), (0.08, Body), (0.1, DotMatrix)], 0.65),
        DocumentKind::Screen => (&[(0.6, Sans), (0.22, Body), (0.18, Mono)], 0.45),
        DocumentKind::Graphic | DocumentKind::Display => (&[(1.0, Sans)], 0.6),
    };
    let role = context.rng.weighted(roles);
    let cap_height = context.sample_cap_height(-0.08, max_size).round().max(context.degradation.min_cap_height());
    let role = if role == DotMatrix && cap_height < 10.0 { Mono } else { role };
    let rng = &mut context.rng;
    let mut body = Style::new(context.fonts.choose_for_document(rng, role, cap_height), cap_height);
    body.spacing = rng.range(0.8, 1.3);
    if kind == DocumentKind::Receipt {
        body.stretch = rng.range((8.0 / cap_height).clamp(0.55, 0.95), 1.05);
        if cap_height >= 11.0 && rng.bernoulli(0.3) {
            body = body.with_stroke(rng.range(0.09, 0.14) * cap_height * body.stretch.min(1.0).sqrt());
        }
    }
    body
}

fn sample_paper_colour(rng: &mut SceneRng, kind: DocumentKind, medium: Medium) -> Colour {
    match kind {
        DocumentKind::Graphic | DocumentKind::Display => Colour::sample(rng),
        DocumentKind::Screen if rng.bernoulli(0.25) => Colour::sample(rng).with_luma(rng.range(10.0, 70.0)),
        _ if medium == Medium::Scan => Colour::WHITE.with_luma(rng.range(225.0, 300.0)),
        _ if rng.bernoulli(0.5) && medium == Medium::Screen => Colour::WHITE,
        _ => Colour::WHITE.mixed(Colour::sample(rng), rng.range(0.0, 0.25)),
    }
}

impl<'s, 'a> Panel<'s, 'a> {
    /// Paints the paper of a new panel.
    pub fn new(
        context: &'s mut RenderContext<'a>,
        area: Rect,
        page: Rect,
        perspective: Perspective,
        kind: DocumentKind,
        medium: Medium,
    ) -> Self {
        let body = sample_body_style(context, kind);
        let (cap_height, rng) = (body.cap_height, &mut context.rng);
        let paper = sample_paper_colour(rng, kind, medium);
        let rendering = Rendering::sample(rng, medium, kind, &body);
        let is_dense = rng.bernoulli(0.15);
        let [left, right, top] = [0.1, 0.1, 0.12].map(|fraction| rng.range(2.0, fraction * area.size().min_side()));
        // Small type fills only part of a panel, and should not always be at its top.
        let top = top + area.height() * rng.range(-0.3, 0.5).max(0.0) * (8.0 / (cap_height * context.scale)).min(1.0);
        let free_area = Rect::new(area.x0 + left, area.y0 + top, area.x1 - right, area.y1 - 2.0);
        let words_per_crop = if is_dense { rng.range(30.0, 60.0) } else { rng.range(12.0, 26.0) };
        let word_budget = (words_per_crop * area.area() * context.scale.powi(2) / (256.0 * 256.0)).ceil() as usize;
        let is_rightmost = area.x1 >= page.x1;
        let leading = rng.range(1.4, if is_dense { 1.9 } else { 2.3 });
        let mut panel = Self {
            context,
            kind,
            free_area,
            body,
            paper,
            ink: paper,
            leading,
            word_budget,
            is_rightmost,
            perspective,
            rendering,
        };
        let rng = &mut panel.context.rng;
        let mut paint = Paint::from(paper);
        if kind == DocumentKind::Graphic || medium == Medium::Photograph {
            let end = paper.varied(rng, 25.0).with_luma(paper.luma() + rng.range(-14.0, 14.0));
            paint = paint.fading(end, rng.point_in(area), rng.point_in(area)).opacity(rng.range(0.9, 1.2).min(1.0));
        }
        let max_fading =
            if matches!(rendering, Rendering::Thermal { .. }) && medium == Medium::Scan { 0.42 } else { 0.25 };
        panel.ink = if medium == Medium::Scan || panel.context.scale > 1.0 || rng.bernoulli(0.7) {
            paper.opposite().mixed(paper, rng.range(-0.1, max_fading).max(0.0))
        } else {
            panel.sample_ink_colour(paper)
        };
        panel.fill_shape(&Shape::rect(area), paint);
        if medium == Medium::Scan && panel.context.rng.bernoulli(0.45) {
            panel.draw_speckles(area);
        }
        panel
    }

    /// Dust and toner specks, smaller than a full stop.
    fn draw_speckles(&mut self, area: Rect) {
        let count = self.context.rng.log_range(2e-4, 3e-3) * area.area();
        for _ in 0..count as usize {
            let rng = &mut self.context.rng;
            let size = [(); 2].map(|()| rng.range(0.5, (0.11 * self.body.cap_height).max(0.9)));
            let speck = Rect::from_origin_size(rng.point_in(area), (size[0], size[1]));
            self.fill_shape(&Shape::rect(speck), self.ink);
        }
    }

    /// The width of the free area, or at times more, so that lines run off the page.
    pub fn sample_line_width(&mut self) -> f64 {
        let overflows = self.is_rightmost && self.context.rng.bernoulli(0.2);
        self.free_area.width() + if overflows { 70.0 / self.context.scale } else { 0.0 }
    }

    pub fn is_full(&self) -> bool {
        self.word_budget == 0 || self.free_area.height() < self.body.cap_height
    }

    /// A colour that small type can be read in on `background`.
    pub fn sample_ink_colour(&mut self, background: Colour) -> Colour {
        let contrast =
            self.context.degradation.min_contrast(1.0) + self.context.rng.range(30.0, 70.0) * self.context.scale;
        background.sample_contrasting(&mut self.context.rng, contrast)
    }

    /// An empty line whose strokes will show.
    pub fn new_line(&self, style: Style<'a>) -> Line<'a> {
        let min_stroke: f64 = match self.rendering {
            Rendering::DotMatrix(grid) if !style.face.is_display() => grid.compute_min_stroke(&style),
            Rendering::Binarised { .. } => 0.9,
            // Small screen type keeps its thin grey strokes.
            _ if self.context.scale > 1.0 && style.cap_height < 7.0 => return Line::new(style.with_stroke(0.55)),
            _ => 0.0,
        };
        Line::new(style.with_stroke(min_stroke.max(self.context.degradation.min_stroke_width() + 0.1)))
    }

    pub fn fill_shape(&mut self, shape: &Shape, paint: impl Into<Paint>) {
        self.context.canvas.fill(&shape.warped(|point| self.perspective.apply(point)), paint);
    }

    /// A thin horizontal rule below `start`.
    pub fn draw_rule(&mut self, start: Point, length: f64, colour: Colour) {
        self.fill_shape(&Shape::rect(Rect::from_origin_size(start.round(), (length, 1.0))), colour);
    }

    /// Takes space for a row of lines, and gives its baseline unless they do not fit.
    pub fn allocate_row(&mut self, lines: &[Line], leading: f64) -> Option<f64> {
        let extent = lines.iter().filter(|line| !line.words.is_empty()).map(Line::extent).reduce(|a, b| a.union(b))?;
        let cap_height = lines[0].style.cap_height;
        let baseline = (self.free_area.y0 + (-extent.y0).max(cap_height * 1.08)).ceil();
        if baseline + extent.y1 > self.free_area.y1 {
            self.free_area.y0 = self.free_area.y1;
            return None;
        }
        self.free_area.y0 = baseline + (extent.y1 + 0.5).max(cap_height * (leading - 1.08) - 0.5);
        Some(baseline)
    }

    /// Paints a line that has been moved into position.
    pub fn draw_line(&mut self, line: &Line, ink: Colour) {
        let mask = self.rendering.rasterise(&mut self.context.rng, &self.context.canvas, line, &self.perspective);
        self.context.canvas.blend(&mask, ink);
    }

    /// Labels written lines as one paragraph.
    pub fn label_paragraph(&mut self, lines: &[Line]) {
        self.context.labels.add(lines, &self.perspective, true);
        self.word_budget = self.word_budget.saturating_sub(lines.iter().map(|line| line.words.len()).sum());
    }
}
