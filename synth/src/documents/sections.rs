//! What panels are made of: paragraphs, headings, tables, buttons and gaps.

use kurbo::{Point, Rect};

use super::panel::{DocumentKind, Panel};
use crate::distractors;
use crate::fonts::Role;
use crate::random::SceneRng;
use crate::raster::{Colour, Shape};
use crate::text::{self, Case, Script, patterns};
use crate::typeset::{Line, Style};

/// A method that adds one section to a panel of type `P`.
type AddSection<P> = fn(&mut P);

impl<'a> Panel<'_, 'a> {
    /// Adds sections from the top down until the panel has enough words or no space.
    pub fn fill(mut self) {
        // Weights for a document, receipt, form, screen, graphic and display panel.
        let sections: [([f64; 6], AddSection<Self>); 13] = [
            ([0.44, 0.03, 0.16, 0.18, 0.14, 0.00], Self::add_paragraph),
            ([0.07, 0.02, 0.02, 0.20, 0.05, 0.00], Self::add_list),
            ([0.10, 0.08, 0.10, 0.09, 0.53, 0.10], Self::add_heading),
            ([0.05, 0.08, 0.04, 0.07, 0.00, 0.00], Self::add_table),
            ([0.00, 0.00, 0.00, 0.13, 0.16, 0.05], Self::add_buttons),
            ([0.06, 0.05, 0.05, 0.06, 0.07, 0.05], Self::add_gap),
            ([0.16, 0.07, 0.07, 0.19, 0.05, 0.00], Self::add_codes),
            ([0.00, 0.52, 0.02, 0.01, 0.00, 0.00], Self::add_receipt_rows),
            ([0.03, 0.00, 0.42, 0.03, 0.00, 0.00], Self::add_form),
            ([0.04, 0.01, 0.08, 0.04, 0.00, 0.00], Self::add_grid),
            ([0.04, 0.01, 0.03, 0.00, 0.00, 0.00], Self::add_contents),
            ([0.01, 0.13, 0.01, 0.01, 0.00, 0.00], Self::add_separator),
            ([0.00, 0.00, 0.00, 0.00, 0.00, 0.80], Self::add_display),
        ];
        let column = match self.kind {
            DocumentKind::Document => 0,
            DocumentKind::Receipt => 1,
            DocumentKind::Form => 2,
            DocumentKind::Screen => 3,
            DocumentKind::Graphic => 4,
            DocumentKind::Display => 5,
        };
        let sections = sections.map(|(weights, add_section)| (weights[column], add_section));
        while !self.is_full() {
            match Script::sample(self.context.scripts, &mut self.context.rng) {
                Some(script) => self.add_script_paragraph(script),
                None => self.context.rng.weighted(&sections)(&mut self),
            }
            self.free_area.y0 += self.body.cap_height * self.context.rng.range(0.1, 1.0);
        }
    }

    /// A heading or a few lines of running text in another script.
    fn add_script_paragraph(&mut self, script: &'a Script) {
        let is_heading = self.context.rng.bernoulli(0.3);
        let cap_height = if is_heading {
            self.context.sample_cap_height(0.2, 0.9).max(self.body.cap_height)
        } else {
            self.body.cap_height
        };
        let rng = &mut self.context.rng;
        let role = rng.weighted(&[(0.45, Role::Sans), (0.45, Role::Body), (0.1, Role::Mono)]);
        let style = Style::new(script.fonts.choose_for_document(rng, role, cap_height), cap_height);
        let case =
            if is_heading || rng.bernoulli(0.15) { Case::sample_for_sign(rng, style.face) } else { Case::AsWritten };
        for _ in 0..rng.int(1, if is_heading { 2 } else { 4 }) {
            let (mut line, rng) = (self.new_line(style), &mut self.context.rng);
            let words = script.sample_words(rng, self.context.corpus, style.face, case, 8);
            line.push_all(rng, &words, self.free_area.width());
            self.add_line(line, 0.0);
        }
    }

    /// A line of up to `max_words` words of the kind that signs have.
    pub fn sample_phrase(&mut self, style: Style<'a>, case: Case, max_words: usize, width: f64) -> Line<'a> {
        self.extend_phrase(self.new_line(style), case, max_words, width)
    }

    /// `line` with up to `max_words` more such words.
    fn extend_phrase(&mut self, mut line: Line<'a>, case: Case, max_words: usize, width: f64) -> Line<'a> {
        let rng = &mut self.context.rng;
        for _ in 0..max_words {
            let word = text::sample_sign_word(rng, self.context.corpus, line.style.face, case);
            let word = text::sample_drawable_word(rng, line.style.face, |rng| {
                text::perturb_word(rng, self.context.corpus, &word)
            });
            line.push(rng, &word, width);
        }
        line
    }

    fn add_paragraph(&mut self) {
        let rng = &mut self.context.rng;
        let mut prose = self.context.corpus.sample_prose(rng).peekable();
        let (count, curly, underlined) = (rng.int(2, 4), rng.bernoulli(0.4), rng.bernoulli(0.07));
        let alignment = rng.weighted(&[(0.85, 0.0), (0.15, 0.5)]);
        let width = if alignment == 0.0 { self.sample_line_width() } else { self.free_area.width() };
        let ink = if self.context.rng.bernoulli(0.15) { self.sample_ink_colour(self.paper) } else { self.ink };
        let mut lines = Vec::new();
        for _ in 0..count {
            let mut line = self.new_line(self.body);
            while let Some(&word) = prose.peek() {
                let word = if curly { curl_quotes(word) } else { word.to_owned() };
                let word = text::sample_drawable_word(&mut self.context.rng, self.body.face, |rng| {
                    text::perturb_word(rng, self.context.corpus, &word)
                });
                let fits = line.push(&mut self.context.rng, &word, width);
                if fits || line.words.is_empty() {
                    prose.next();
                }
                if !fits {
                    break;
                }
            }
            let Some(baseline) = self.allocate_row(std::slice::from_ref(&line), self.leading) else {
                break;
            };
            let start = Point::new(self.free_area.x0 + alignment * (width - line.extent().x1), baseline);
            line.shift(start.to_vec2());
            self.draw_line(&line, ink);
            if underlined {
                self.draw_rule(start + (0.0, 1.0), line.extent().x1, ink);
            }
            lines.push(line);
        }
        self.label_paragraph(&lines);
    }

    /// Rows of names from a computer and words rich in punctuation, maybe as links or after bullets.
    fn add_list(&mut self) {
        let rng = &mut self.context.rng;
        let cap_height = self.body.cap_height;
        let style = if rng.bernoulli(0.35) {
            Style::new(self.context.fonts.choose_for_document(rng, Role::Mono, cap_height), cap_height)
        } else {
            self.body
        };
        let (bulleted, underlined) = (rng.bernoulli(0.35), rng.bernoulli(0.15));
        // A filled bullet is a character; hollow and square ones are unlabelled shapes.
        let has_bullet_glyph = bulleted && style.face.has('•') && rng.bernoulli(0.6);
        let bulleted = bulleted && !has_bullet_glyph;
        let left = self.free_area.x0 + if bulleted { cap_height * rng.range(1.1, 1.9) } else { 0.0 };
        let (radius, hollow, count) = (cap_height * rng.range(0.15, 0.3), rng.bernoulli(0.4), rng.int(2, 5));
        let ink = if rng.bernoulli(0.4) { self.sample_ink_colour(self.paper) } else { self.ink };
        for _ in 0..count {
            let (mut line, corpus, rng) = (self.new_line(style), self.context.corpus, &mut self.context.rng);
            if has_bullet_glyph {
                line.push(rng, "•", self.free_area.x1 - left);
            }
            for _ in 0..3 {
                let word = text::sample_drawable_word(rng, style.face, |rng| match rng.int(0, 9) {
                    0..=5 => patterns::sample_identifier(rng, corpus),
                    6..=8 => patterns::sample_punctuated(rng, corpus),
                    _ => patterns::sample_number(rng),
                });
                line.push(rng, &word, self.free_area.x1 - left);
            }
            let Some(baseline) = self.allocate_row(std::slice::from_ref(&line), self.leading) else {
                continue;
            };
            line.shift((left, baseline));
            self.draw_line(&line, ink);
            if bulleted {
                let centre = (self.free_area.x0 + radius, baseline - 0.4 * cap_height);
                let bullet = Shape::rounded(
                    Rect::from_center_size(centre, (2.0 * radius, 2.0 * radius)),
                    if hollow { radius } else { 0.0 },
                );
                self.fill_shape(&if hollow { bullet.border(1.0) } else { bullet }, self.ink);
            }
            if underlined {
                self.draw_rule(Point::new(left, baseline + 1.0), line.extent().x1, ink);
            }
            self.label_paragraph(&[line]);
        }
    }

    /// A line of up to `max_words` words after a count, as on a receipt.
    fn sample_item(&mut self, case: Case, max_words: usize, width: f64) -> Line<'a> {
        let (mut line, rng) = (self.new_line(self.body), &mut self.context.rng);
        let count = text::sample_drawable_word(rng, self.body.face, |rng| rng.int(1, 9).to_string());
        line.push(rng, &count, width);
        self.extend_phrase(line, case, max_words, width)
    }

    fn add_heading(&mut self) {
        let is_graphic = self.kind == DocumentKind::Graphic;
        let cap_height =
            self.context.sample_cap_height(0.15, if is_graphic { 1.0 } else { 0.7 }).max(self.body.cap_height);
        let rng = &mut self.context.rng;
        let role = if is_graphic && rng.bernoulli(0.6) { Role::Any } else { Role::Sans };
        let mut style = if rng.bernoulli(0.25) {
            Style { cap_height, ..self.body }
        } else {
            Style::new(self.context.fonts.choose_for_document(rng, role, cap_height), cap_height)
        };
        style.tracking = rng.range(-0.03, 0.06);
        style.spacing = rng.range(0.6, 1.2);
        let (case, alignment) = (Case::sample_for_sign(rng, style.face), *rng.pick(&[0.0, 0.5]));
        let (count, leading, banded) = (rng.int(1, 2), rng.range(1.2, 1.7), rng.bernoulli(0.2));
        let background = if banded { Colour::sample(rng) } else { self.paper };
        let ink = if banded || is_graphic { self.sample_ink_colour(background) } else { self.ink };
        let mut lines = Vec::new();
        for _ in 0..count {
            let mut line = self.sample_phrase(style, case, 3, self.free_area.width() - 4.0);
            let top = self.free_area.y0;
            self.free_area.y0 += if banded { 0.25 * cap_height } else { 0.0 };
            let Some(baseline) = self.allocate_row(std::slice::from_ref(&line), leading) else {
                break;
            };
            if banded {
                self.free_area.y0 = self.free_area.y0.max(baseline + 0.35 * cap_height).ceil();
                self.fill_shape(
                    &Shape::rect(Rect::new(self.free_area.x0 - 2.0, top, self.free_area.x1 + 2.0, self.free_area.y0)),
                    background,
                );
            }
            line.shift((
                self.free_area.x0 + 2.0 + alignment * (self.free_area.width() - 4.0 - line.extent().x1),
                baseline,
            ));
            self.draw_line(&line, ink);
            lines.push(line);
        }
        self.label_paragraph(&lines);
    }

    /// Rows of a name on the left and a number on the right.
    fn add_table(&mut self) {
        let rng = &mut self.context.rng;
        let is_receipt = self.kind == DocumentKind::Receipt;
        let case = if is_receipt && rng.bernoulli(0.7) { Case::Upper } else { Case::Title };
        let sample_value: fn(&mut SceneRng) -> String = rng.weighted(&[
            (0.6, patterns::sample_price as fn(&mut SceneRng) -> String),
            (0.2, patterns::sample_number),
            (0.2, patterns::sample_short_code),
        ]);
        let (ruled, has_count, has_unit) = (!is_receipt && rng.bernoulli(0.6), rng.bernoulli(0.3), rng.bernoulli(0.3));
        let rule = self.ink.mixed(self.paper, rng.range(0.0, 0.8));
        let (Rect { x0, x1, .. }, cap_height) = (self.free_area, self.body.cap_height);
        let mut lines = Vec::new();
        for _ in 0..rng.int(2, 5) {
            let mut right = self.new_line(self.body);
            let word = text::sample_drawable_word(&mut self.context.rng, self.body.face, sample_value);
            right.push(&mut self.context.rng, &word, (x1 - x0) * 0.6);
            if has_unit {
                let unit = text::sample_drawable_word(&mut self.context.rng, self.body.face, patterns::sample_unit);
                right.push(&mut self.context.rng, &unit, (x1 - x0) * 0.6);
            }
            let (max_words, width) = (self.context.rng.int(1, 3), x1 - x0 - right.extent().x1 - 1.5 * cap_height);
            let left = if has_count {
                self.sample_item(case, max_words, width)
            } else {
                self.sample_phrase(self.body, case, max_words, width)
            };
            let mut row = [left, right];
            let Some(baseline) = self.allocate_row(&row, self.leading) else {
                break;
            };
            let divider = x1 - row[1].extent().x1;
            row[0].shift((x0, baseline));
            row[1].shift((divider, baseline));
            row.iter().for_each(|line| self.draw_line(line, self.ink));
            if ruled {
                self.draw_rule(Point::new(x0, self.free_area.y0), x1 - x0, rule);
                self.free_area.y0 += 1.0 + 0.4 * cap_height;
            }
            lines.extend(row);
        }
        self.label_paragraph(&lines);
    }

    /// A row of buttons, fields, or menu items with icons or bars between them.
    fn add_buttons(&mut self) {
        let rng = &mut self.context.rng;
        let (cap_height, case) =
            (self.body.cap_height, *rng.pick(&[Case::Title, Case::Title, Case::Upper, Case::Lower]));
        let (pad_x, pad_y) = (cap_height * rng.range(0.5, 1.3), cap_height * rng.range(0.5, 0.9));
        let (variant, radius) = (rng.int(0, 4), cap_height * rng.range(0.0, 0.9));
        let face = if variant < 2 { Colour::sample(rng) } else { self.paper };
        let (top, bottom) = (self.free_area.y0.ceil(), (self.free_area.y0 + cap_height + 2.0 * pad_y).ceil());
        if bottom > self.free_area.y1 {
            return;
        }
        let ink = self.sample_ink_colour(face);
        let mut left = self.free_area.x0.round();
        for _ in 0..4 {
            let max_words = self.context.rng.int(1, 2);
            let indent = if variant == 3 { 1.6 * cap_height } else { pad_x };
            let mut line = self.sample_phrase(self.body, case, max_words, self.free_area.x1 - left - indent - pad_x);
            if line.words.is_empty() {
                continue;
            }
            let frame = Rect::new(left, top, (left + indent + line.extent().x1 + pad_x).round(), bottom);
            let (shape, colour) = match variant {
                0 | 1 => (Shape::rounded(frame, radius), face),
                2 => (Shape::rounded(frame, radius).border(1.0), ink.mixed(face, 0.4)),
                3 => (
                    distractors::sample_icon(
                        &mut self.context.rng,
                        Point::new(left + 0.6 * cap_height, frame.center().y),
                        0.6 * cap_height,
                    ),
                    ink,
                ),
                _ => (Shape::rect(Rect::new(frame.x1, top, frame.x1 + 1.0, bottom)), ink.mixed(face, 0.6)),
            };
            self.fill_shape(&shape, colour);
            line.shift((left + indent, (top + pad_y + cap_height).round()));
            self.draw_line(&line, ink);
            self.label_paragraph(&[line]);
            left = frame.x1 + (0.5 * cap_height).round();
        }
        self.free_area.y0 = bottom + 1.0;
    }

    /// Empty space, with a rule, a dashed line or a bar code in it.
    fn add_gap(&mut self) {
        let rng = &mut self.context.rng;
        let Rect { x0, y0, x1, y1 } = self.free_area;
        let bottom = (y0 + self.body.cap_height * rng.range(0.8, 3.0)).min(y1);
        let middle = ((y0 + bottom) / 2.0).round();
        let (variant, pitch) = (rng.int(0, 3), rng.range(3.0, 8.0));
        let marks = (0..((x1 - x0) / pitch) as usize).map(|index| x0 + index as f64 * pitch);
        let shape = match variant {
            0 => Shape::rect(Rect::new(x0, middle, x1, middle + 1.0)),
            1 => marks.map(|x| Shape::rect(Rect::new(x, middle, x + 0.6 * pitch, middle + 1.0))).collect(),
            2 if self.kind == DocumentKind::Receipt => {
                let mut bar = |x: f64| Rect::new(x, y0 + 1.0, x + pitch * rng.range(0.15, 0.85), bottom);
                marks.map(|x| Shape::rect(bar(x))).collect()
            }
            _ => Shape::default(),
        };
        self.fill_shape(&shape, self.ink);
        self.free_area.y0 = bottom + 1.0;
    }
}

/// The word with a typographer's quotation marks.
fn curl_quotes(word: &str) -> String {
    let curl = |(at, c)| match (at, c) {
        (0, '"') => '“',
        (0, '\'') => '‘',
        (_, '"') => '”',
        (_, '\'') => '’',
        _ => c,
    };
    word.char_indices().map(curl).collect::<String>().replace("--", "—")
}
