//! Arranging lines into a sign.

use std::f64::consts::{PI, TAU};

use kurbo::{Point, Rect, Vec2};

use super::text_sampler::TextStyle;
use crate::distractors;
use crate::raster::Shape;
use crate::render_context::RenderContext;
use crate::typeset::{Line, Style, TextPath};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Straight,
    Curved,
    /// A round logo about the origin, with this outer and inner radius to its lettering.
    Ring(f64, f64),
}

/// At least one line, centred on the origin.
pub(super) struct Sign<'a> {
    pub lines: Vec<Line<'a>>,
    /// Icons and rules that belong to it.
    pub ornaments: Vec<Shape>,
    pub form: Form,
}

impl<'a> Sign<'a> {
    /// A sign whose largest type is `cap_height` pixels high and whose lines are at most `width` long.
    pub fn sample(context: &mut RenderContext<'a>, cap_height: f64, width: f64) -> Option<Self> {
        let text_style = TextStyle::sample(context, cap_height);
        match context.rng.int(0, 99) {
            0..=56 => Self::sample_stack(context, text_style, width),
            57..=88 => Self::sample_curve(context, text_style, width * 1.15),
            89..=96 => Self::sample_ring(context, text_style, width),
            _ => Self::sample_column(context, text_style, width),
        }
    }

    /// A few lines too small to read.
    pub fn sample_illegible(context: &mut RenderContext<'a>) -> Option<Self> {
        let cap_height = context.rng.range(2.0, 3.4);
        let style = Style::new(TextStyle::sample(context, cap_height).style.face, cap_height);
        let mut prose = context.corpus.sample_prose(&mut context.rng);
        let mut lines = Vec::new();
        for row in 0..context.rng.int(1, 2) {
            let mut line = Line::new(style);
            for word in prose.by_ref().take(3) {
                line.push(&mut context.rng, word, f64::MAX);
            }
            line.shift((0.0, row as f64 * cap_height * 1.8));
            lines.extend((!line.words.is_empty()).then_some(line));
        }
        Self::from_lines(lines, Vec::new(), Form::Straight)
    }

    fn from_lines(mut lines: Vec<Line<'a>>, ornaments: Vec<Shape>, form: Form) -> Option<Self> {
        let shift = -lines.iter().map(Line::bounds).reduce(|a, b| a.union(b))?.center().to_vec2();
        lines.iter_mut().for_each(|line| line.shift(shift));
        let ornaments = ornaments.iter().map(|shape| shape.warped(|point| point + shift)).collect();
        Some(Self { lines, ornaments, form })
    }

    /// Straight lines, one below the other.
    fn sample_stack(context: &mut RenderContext<'a>, headline: TextStyle<'a>, width: f64) -> Option<Self> {
        let count = context.rng.weighted(&[(0.36, 1), (0.32, 2), (0.2, 3), (0.08, 4), (0.04, 5)]);
        let (uniform, main) = (context.rng.bernoulli(0.4), context.rng.int(0, count.min(2) - 1));
        let alignment = context.rng.weighted(&[(0.62, 0.5), (0.3, 0.0), (0.08, 1.0)]);
        let leading = context.rng.log_range(0.08, 0.7);
        let (mut lines, mut ornaments, mut bottom) = (Vec::<Line>::new(), Vec::new(), 0.0);
        for index in 0..count {
            let text_style =
                if uniform || index == main { headline } else { sample_secondary_style(context, headline) };
            let max_words = context.rng.weighted(&[(0.33, 1), (0.33, 2), (0.2, 3), (0.14, 5)]);
            let Some(mut line) = text_style.sample_line(context, width, max_words) else {
                continue;
            };
            let (extent, cap_height) = (line.extent(), line.style.cap_height);
            let gap = (leading * cap_height).max(1.2);
            if index > 0 && context.rng.bernoulli(0.06) {
                let (left, y) = (-alignment * extent.width(), bottom + gap + 1.0);
                let rule = Rect::new(left, y, left + extent.width(), y + (cap_height * 0.07).max(0.8));
                ornaments.push(Shape::rect(rule));
                bottom = rule.y1 + 1.0;
            }
            line.shift((-alignment * extent.width(), bottom + gap - extent.y0));
            bottom += gap + extent.height();
            lines.push(line);
        }
        if context.rng.bernoulli(0.14) {
            let text = lines.iter().map(Line::bounds).reduce(|a, b| a.union(b))?;
            let radius = headline.style.cap_height * context.rng.range(0.4, 0.9);
            let distance = radius + headline.style.cap_height * context.rng.range(0.2, 0.6);
            let x = if context.rng.bernoulli(0.65) { text.x0 - distance } else { text.x1 + distance };
            ornaments.push(distractors::sample_icon(&mut context.rng, Point::new(x, text.center().y), radius));
        }
        Self::from_lines(lines, ornaments, Form::Straight)
    }

    /// An arc or a wave, often with a second line below it.
    fn sample_curve(context: &mut RenderContext<'a>, text_style: TextStyle<'a>, width: f64) -> Option<Self> {
        let max_words = context.rng.int(1, 4);
        let mut line = text_style.sample_line(context, width, max_words)?;
        let (length, cap_height) = (line.extent().width(), line.style.cap_height);
        let rng = &mut context.rng;
        let path = if rng.bernoulli(0.75) {
            let radius = (length / rng.log_range(0.45, PI)).max(2.3 * cap_height);
            TextPath::Arc { radius: if rng.bernoulli(0.64) { radius } else { -radius } }
        } else {
            let is_arch = rng.bernoulli(0.5);
            let wavenumber =
                (if is_arch { 0.75 * PI } else { TAU * rng.range(0.6, 1.2) } / length).min(0.55 / cap_height);
            let phase = if is_arch { rng.sign() * PI / 2.0 } else { rng.range(0.0, TAU) };
            TextPath::Wave {
                amplitude: rng.range(0.2, 0.55) / wavenumber,
                wavenumber,
                phase,
                upright: rng.bernoulli(0.6),
            }
        };
        line.apply_path(path, 0.0);
        let mut lines = vec![line];
        if rng.bernoulli(0.55) {
            let second = Self::sample_line_below(context, text_style, &lines[0], path);
            lines.extend(second);
        }
        Self::from_lines(lines, Vec::new(), Form::Curved)
    }

    /// A line below a bent one: parallel to it, or straight.
    fn sample_line_below(
        context: &mut RenderContext<'a>,
        headline: TextStyle<'a>,
        above: &Line,
        path: TextPath,
    ) -> Option<Line<'a>> {
        let text_style = if context.rng.bernoulli(0.4) { headline } else { sample_secondary_style(context, headline) };
        let mut line = text_style.sample_line(context, above.extent().width() * 0.85, 3)?;
        let (upper, lower) = (above.extent(), line.extent());
        let gap = line.style.cap_height * context.rng.range(0.2, 0.6);
        let ascent = -lower.y0 - line.style.cap_height / 2.0;
        let drop = upper.y1 + above.style.cap_height / 2.0 + gap + ascent;
        match path {
            TextPath::Arc { radius }
                if (radius - drop).abs() > (2.3 * line.style.cap_height).max(lower.width() / PI)
                    && (radius - drop) * radius > 0.0
                    && context.rng.bernoulli(0.6) =>
            {
                line.apply_path(TextPath::Arc { radius: radius - drop }, 0.0);
                line.shift((0.0, drop));
            }
            TextPath::Wave { .. } => {
                line.apply_path(path, 0.0);
                line.shift((0.0, 1.2 * drop));
            }
            _ => {
                line.apply_path(TextPath::Straight, 0.0);
                let radius = lower.width() / 2.0 + above.style.cap_height * 0.7;
                let cells = above.letters().map(|letter| letter.frame.transform_rect_bbox(letter.cell));
                let lowest = cells.filter(|cell| cell.x0 < radius && cell.x1 > -radius).map(|cell| cell.y1);
                line.shift((0.0, lowest.fold(0.0, f64::max) + gap + ascent));
            }
        }
        Some(line)
    }

    /// A round logo: lettering over the top and along the bottom, around a word or an icon.
    fn sample_ring(context: &mut RenderContext<'a>, text_style: TextStyle<'a>, width: f64) -> Option<Self> {
        let cap_height = text_style.style.cap_height.min(width / 8.0).max(context.cap_height_range[0]);
        let mut text_style = text_style.with_cap_height(cap_height);
        text_style.style.tracking = text_style.style.tracking.max(0.04);
        let radius = cap_height * context.rng.range(2.4, 4.6);
        let span = context.rng.range(2.2, 4.2);
        let mut top = text_style.sample_line(context, radius * span, 4)?;
        top.apply_path(TextPath::Arc { radius }, 0.0);
        top.shift((0.0, -radius));
        let left_over = (TAU * radius - top.extent().width() - 3.5 * cap_height).min(PI * radius);
        let mut lines = vec![top];
        let mut ornaments = Vec::new();
        let inner = radius - 0.95 * cap_height;
        let middle =
            TextStyle::sample(context, (inner * 0.5).clamp(context.cap_height_range[0], context.cap_height_range[1]));
        let middle = middle.sample_line(context, 1.6 * inner, 1).filter(|line| line.extent().height() < inner);
        match middle.filter(|_| context.rng.bernoulli(0.7)) {
            Some(mut line) => {
                line.apply_path(TextPath::Straight, 0.0);
                lines.push(line);
            }
            None => ornaments.push(distractors::sample_icon(&mut context.rng, Point::ZERO, inner * 0.75)),
        }
        if let Some(mut bottom) = text_style.sample_line(context, left_over, 3) {
            if context.rng.bernoulli(0.8) {
                bottom.apply_path(TextPath::Arc { radius: -radius }, 0.0);
                bottom.shift((0.0, radius));
            } else {
                bottom.apply_path(TextPath::Arc { radius }, PI * radius);
                bottom.shift((0.0, -radius));
            }
            lines.push(bottom);
        }
        Some(Self { lines, ornaments, form: Form::Ring(radius + 0.95 * cap_height, inner) })
    }

    /// One word of upright letters, from top to bottom.
    fn sample_column(context: &mut RenderContext<'a>, text_style: TextStyle<'a>, width: f64) -> Option<Self> {
        let mut line = text_style.sample_line(context, width * 0.6, 1)?;
        if line.style.face.is_segmented() || !line.letters().all(|letter| letter.text.is_alphanumeric()) {
            return None;
        }
        line.apply_path(TextPath::Stack { gap: line.style.cap_height * context.rng.range(0.1, 0.45) }, 0.0);
        Self::from_lines(vec![line], Vec::new(), Form::Straight)
    }

    /// The maximum cap height in it.
    pub fn max_cap_height(&self) -> f64 {
        self.lines.iter().map(|line| line.style.cap_height).fold(0.0, f64::max)
    }

    pub fn bounds(&self) -> Rect {
        let parts = self.lines.iter().map(Line::bounds).chain(self.ornaments.iter().map(Shape::bounds));
        parts.reduce(|a, b| a.union(b)).unwrap_or_default()
    }

    /// The free area that it needs so that no other sign's words seem to continue its own.
    pub fn compute_exclusion_zone(&self) -> Shape {
        let band =
            |line: &Line| line.band(Vec2::new(0.45 + line.style.tracking.max(0.0), 0.14) * line.style.cap_height);
        self.lines.iter().map(band).chain(self.ornaments.iter().cloned()).collect()
    }
}

/// Smaller type to go with a headline.
fn sample_secondary_style<'a>(context: &mut RenderContext<'a>, headline: TextStyle<'a>) -> TextStyle<'a> {
    let cap_height = (headline.style.cap_height * context.rng.range(0.35, 0.95))
        .max(context.cap_height_range[0] * context.rng.range(1.0, 1.2));
    let cap_height = cap_height.min(context.cap_height_range[1]);
    if !headline.style.face.is_decorative && context.rng.bernoulli(0.4) {
        headline.with_cap_height(cap_height)
    } else {
        TextStyle::sample(context, cap_height)
    }
}
