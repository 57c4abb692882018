//! Samples the style and the words of one line of a sign.

use crate::fonts::Role;
use crate::render_context::RenderContext;
use crate::text::{self, Case, Script};
use crate::typeset::{Line, Style};

/// The fraction of lines that begin with a word made around a random character of the alphabet.
const RARE_CHARACTER_PROBABILITY: f64 = 0.08;

/// A style and a case, which the lines of a sign often share.
#[derive(Clone, Copy)]
pub(super) struct TextStyle<'a> {
    pub style: Style<'a>,
    case: Case,
    script: Option<&'a Script>,
}

impl<'a> TextStyle<'a> {
    pub fn sample(context: &mut RenderContext<'a>, cap_height: f64) -> Self {
        let rng = &mut context.rng;
        // A sign in another script often has a Latin line too.
        let script = context.script.filter(|_| rng.bernoulli(0.85));
        let fonts = script.map_or(context.fonts, |script| &script.fonts);
        let display_weight =
            if cap_height >= 1.6 * context.degradation.min_cap_height().max(9.0) { 0.008 } else { 0.0 };
        let role = rng.weighted(&[
            (0.3, Role::Sans),
            (0.7, Role::Any),
            (display_weight, Role::DotMatrix),
            (display_weight, Role::Segment),
        ]);
        let mut style = Style::new(fonts.choose(rng, role), cap_height);
        // Sign makers keep fancy and very heavy faces for large type.
        let is_display = style.face.is_decorative || style.face.stroke > 0.2 || rng.bernoulli(0.3);
        let apparent_cap_height = cap_height * (style.face.x_height / 0.65).min(1.0);
        if is_display && apparent_cap_height < 1.5 * context.degradation.min_cap_height().max(8.0) {
            let role = *rng.pick(&[Role::Sans, Role::Sans, Role::Body]);
            style.face = fonts.choose(rng, role);
        }
        let case = Case::sample_for_sign(rng, style.face);
        style.stretch = match rng.int(0, 19) {
            0..=9 => rng.range(0.88, 1.1),
            10..=16 => rng.range(0.45, 0.9),
            _ => rng.range(1.1, 1.6),
        };
        if style.face.is_decorative {
            style.stretch = style.stretch.max(0.75);
        }
        style.tracking = match rng.int(0, 99) {
            0..=91 if style.face.is_decorative => rng.range(-0.02, 0.04),
            0..=71 => rng.range(-0.05, 0.07) * style.stretch,
            72..=91 => rng.range(0.05, 0.3),
            _ if case == Case::Upper => rng.range(0.3, 1.0),
            _ => rng.range(0.0, 0.4),
        };
        style.spacing = rng.log_range(0.45, 1.7);
        if rng.bernoulli(0.25) {
            style.bolding = rng.range(0.0, 0.04).min((0.2 - style.face.stroke).max(0.0) / 2.0) * style.stretch.min(1.0);
        }
        if case == Case::Upper && rng.bernoulli(0.1) {
            style.after_initial = rng.range(0.68, 0.86);
        }
        if rng.bernoulli(0.04) {
            style.jitter = rng.range(0.03, 0.12);
        }
        if script.is_some_and(Script::is_background) {
            // Joined letters and combining marks must stay at their own advances.
            style = Style { stretch: style.stretch.max(0.75), ..Style::new(style.face, cap_height) };
        }
        Self { style, case, script }
    }

    pub fn with_cap_height(self, cap_height: f64) -> Self {
        Self { style: Style { cap_height, ..self.style }, ..self }
    }

    /// The style, widened and strengthened as far as its size and the degradation demand.
    fn make_legible(&self, context: &RenderContext) -> Style<'a> {
        let mut style = self.style;
        let min_cap_height = context.degradation.min_cap_height().max(7.5);
        style.after_initial = style.after_initial.max(min_cap_height / style.cap_height).min(1.0);
        let natural = style.face.glyph('N').map_or(1.0, |glyph| glyph.advance.min(1.0));
        let min_width = (0.72 * min_cap_height / (style.cap_height * style.after_initial)).max(0.36);
        style.stretch = style.stretch.max((min_width / natural).min(1.3));
        style.with_stroke(context.degradation.min_stroke_width())
    }

    /// A line of between one and `max_words` words that is no wider than `width`, if one fits.
    pub fn sample_line(mut self, context: &mut RenderContext<'a>, width: f64, max_words: usize) -> Option<Line<'a>> {
        if let Some(script) = self.script {
            let mut line = Line::new(self.make_legible(context));
            for _ in 0..3 {
                let words =
                    script.sample_words(&mut context.rng, context.corpus, self.style.face, self.case, max_words);
                if line.push_all(&mut context.rng, &words, width) {
                    return Some(line);
                }
            }
            return None;
        }
        let rare = context
            .rng
            .bernoulli(RARE_CHARACTER_PROBABILITY)
            .then(|| context.fonts.choose_character(&mut context.rng))
            .flatten();
        let mut first = None;
        if let Some((character, face)) = rare {
            self.style = Style { face, bolding: 0.0, after_initial: 1.0, ..self.style };
            first = Some(text::sample_word_containing(&mut context.rng, context.corpus, face, character));
        }
        let mut line = Line::new(self.make_legible(context));
        let rng = &mut context.rng;
        let mut failure_count = 0;
        while line.words.len() < max_words && failure_count < if line.words.is_empty() { 3 } else { 1 } {
            let case = if rng.bernoulli(0.07) && self.style.after_initial == 1.0 {
                Case::sample_for_sign(rng, self.style.face)
            } else {
                self.case
            };
            let word =
                first.take().unwrap_or_else(|| text::sample_sign_word(rng, context.corpus, self.style.face, case));
            failure_count = if line.push(rng, &word, width) { 0 } else { failure_count + 1 };
        }
        (!line.words.is_empty()).then_some(line)
    }
}
