//! Sections of structured data: codes, receipt rows, forms, numeric grids and tables of contents.

use std::slice::from_ref;

use kurbo::{Point, Rect};

use super::panel::{DocumentKind, Panel};
use crate::fonts::Role;
use crate::raster::Shape;
use crate::text::{Case, codes, rows};
use crate::typeset::{Line, Style};

impl<'a> Panel<'_, 'a> {
    /// A line of the words of `text` that the face can draw and that fit in `width`.
    pub fn set_text(&mut self, style: Style<'a>, text: &str, width: f64) -> Line<'a> {
        let mut line = self.new_line(style);
        for word in text.split_whitespace().filter_map(|word| style.face.map_to_glyphs(word)) {
            line.push(&mut self.context.rng, &word, width);
        }
        line
    }

    fn set_template(&mut self, style: Style<'a>, templates: &[&str], case: Case, width: f64) -> Line<'a> {
        let text = rows::sample_row(&mut self.context.rng, self.context.corpus, templates);
        self.set_text(style, &case.apply(&text), width)
    }

    /// Draws and labels `line` in the next row, at `alignment` from 0 (left) to 1 (right).
    pub fn add_line(&mut self, mut line: Line<'a>, alignment: f64) {
        if let Some(baseline) = self.allocate_row(from_ref(&line), self.leading) {
            let indent = alignment * (self.free_area.width() - line.extent().x1).max(0.0);
            line.shift((self.free_area.x0 + indent, baseline));
            self.draw_line(&line, self.ink);
            self.label_paragraph(&[line]);
        }
    }

    /// Rows of one long code each, in type that shrinks until the code fits.
    pub fn add_codes(&mut self) {
        let rng = &mut self.context.rng;
        let mut style = self.body;
        let min_cap_height =
            self.context.degradation.min_cap_height().max(if self.context.scale > 1.0 { 6.0 } else { 7.0 });
        let role = rng.weighted(&[(0.65, Role::Mono), (0.2, Role::Sans), (0.15, Role::Body)]);
        if rng.bernoulli(0.6) || !style.face.is_robust() {
            style = Style::new(self.context.fonts.choose_for_document(rng, role, 0.0), style.cap_height);
        }
        style.cap_height = style.cap_height.max(min_cap_height);
        let (has_keys, alignment) = (rng.bernoulli(0.3), rng.weighted(&[(0.8, 0.0), (0.1, 0.5), (0.1, 1.0)]));
        let width = self.sample_line_width();
        for _ in 0..self.context.rng.int(2, 4) {
            let (rng, corpus) = (&mut self.context.rng, self.context.corpus);
            let key = if has_keys { rows::sample_row(rng, corpus, rows::CODE_KEYS) } else { String::new() };
            let code = codes::sample_code(rng, corpus, codes::MAX_CODE_LENGTH);
            let Some(mut code) = style.face.map_to_glyphs(&code) else { continue };
            let natural_width = self.set_text(style, &format!("{key} {code}"), f64::MAX).extent().x1;
            let fit = (width / natural_width.max(1.0)).min(1.0);
            let cap_height = (style.cap_height * fit).floor().max(min_cap_height);
            let stretch = (style.stretch * fit * style.cap_height / cap_height * 0.97)
                .clamp(style.stretch.min(0.85), style.stretch);
            let mut line = self.set_text(Style { cap_height, stretch, ..style }, &key, width);
            while !line.push(&mut self.context.rng, &code, width) && code.pop().is_some() {
                code.pop();
            }
            self.add_line(line, alignment);
        }
    }

    /// The header, items or totals of a receipt.
    pub fn add_receipt_rows(&mut self) {
        let rng = &mut self.context.rng;
        let templates = *rng.pick(&[rows::RECEIPT_ITEMS, rows::RECEIPT_TOTALS, rows::RECEIPT_HEADERS]);
        let case = rng.weighted(&[(0.6, Case::Upper), (0.4, Case::AsWritten)]);
        let (Rect { x0, x1, .. }, cap_height) = (self.free_area, self.body.cap_height);
        let gap = cap_height * rng.range(1.0, 2.6);
        for _ in 0..rng.int(2, 4) {
            let row = case.apply(&rows::sample_row(&mut self.context.rng, self.context.corpus, templates));
            if let Some(text) = row.strip_prefix('^') {
                let line = self.set_text(self.body, text, x1 - x0);
                self.add_line(line, 0.5);
                continue;
            }
            // Columns are placed from the right, and the first takes the remaining width.
            let (mut cells, mut lefts, mut right) = (Vec::new(), Vec::new(), x1);
            for (index, text) in row.split('|').collect::<Vec<_>>().into_iter().enumerate().rev() {
                let cell = self.set_text(self.body, text, right - x0);
                let left = if index == 0 { x0 } else { right - cell.extent().x1 };
                right = left - gap;
                cells.insert(0, cell);
                lefts.insert(0, left);
            }
            self.add_cells(cells, &lefts);
        }
    }

    /// Draws and labels a row of `cells` that start at `lefts`, and returns its baseline if it fits.
    fn add_cells(&mut self, mut cells: Vec<Line<'a>>, lefts: &[f64]) -> Option<f64> {
        let baseline = self.allocate_row(&cells, self.leading)?;
        for (cell, &left) in cells.iter_mut().zip(lefts) {
            cell.shift((left, baseline));
            self.draw_line(cell, self.ink);
        }
        self.label_paragraph(&cells);
        Some(baseline)
    }

    /// Printed keys with typed values on underlines or in boxes, or options after check boxes.
    pub fn add_form(&mut self) {
        let rng = &mut self.context.rng;
        let (Rect { x0, x1, .. }, cap_height) = (self.free_area, self.body.cap_height);
        let role = rng.weighted(&[(0.55, Role::Mono), (0.45, Role::Body)]);
        let typed = Style::new(self.context.fonts.choose_for_document(rng, role, cap_height), cap_height);
        let [key_case, value_case] = [0.5, 0.3].map(|p| if rng.bernoulli(p) { Case::Upper } else { Case::AsWritten });
        let (decoration, drop) = (rng.int(0, 5), rng.range(-0.03, 0.3) * cap_height);
        for _ in 0..rng.int(2, 4) {
            let is_option = decoration == 5;
            let start = x0 + if is_option { 1.7 * cap_height } else { 0.0 };
            let key_templates = if is_option { &["~W", "~w", "Yes", "No"] } else { rows::FORM_KEYS };
            let key = self.set_template(self.body, key_templates, key_case, 0.55 * (x1 - start));
            let field = start + key.extent().x1 + 0.4 * cap_height;
            let left = field + cap_height * self.context.rng.range(0.4, 2.5);
            let width = if is_option || self.context.rng.bernoulli(0.12) { 0.0 } else { x1 - left };
            let value = self.set_template(typed, rows::FORM_VALUES, value_case, width);
            let Some(baseline) = self.add_cells(vec![key, value], &[start, left]) else { continue };
            match decoration {
                0..=2 => self.draw_rule(Point::new(field, baseline + drop), (x1 - field).max(0.0), self.ink),
                3 => {
                    let frame = Rect::new(
                        field,
                        baseline - 1.15 * cap_height - 1.0,
                        x1.max(field + 3.0),
                        baseline + drop + 2.0,
                    );
                    self.fill_shape(&Shape::rect(frame.round()).border(1.0), self.ink);
                    self.free_area.y0 = self.free_area.y0.max(frame.y1 + 1.0);
                }
                5 => self.draw_check_box(Rect::new(x0, baseline - cap_height, x0 + cap_height, baseline).round()),
                _ => {}
            }
        }
    }

    fn draw_check_box(&mut self, frame: Rect) {
        self.fill_shape(&Shape::rect(frame).border(1.0), self.ink);
        if self.context.rng.bernoulli(0.35) {
            let at = |x: f64, y: f64| Point::new(frame.x0 + x * frame.width(), frame.y0 + y * frame.height());
            let strokes = [(at(0.2, 0.5), at(0.45, 0.8)), (at(0.45, 0.8), at(0.9, 0.1))];
            let tick = strokes.into_iter().map(|(from, to)| Shape::stroke(from, to, 0.14 * frame.width()));
            self.fill_shape(&tick.collect(), self.ink);
        }
    }

    /// A spreadsheet: columns of short values, often between grid lines that nearly touch them.
    pub fn add_grid(&mut self) {
        let rng = &mut self.context.rng;
        let (Rect { x0, x1, .. }, cap_height) = (self.free_area, self.body.cap_height);
        let column_count = (((x1 - x0) / (cap_height * rng.range(4.0, 8.0))) as usize).clamp(1, 6);
        let (pitch, padding) = ((x1 - x0) / column_count as f64, 1.5 + cap_height * rng.range(0.0, 0.5));
        let formats: Vec<&str> = (0..column_count).map(|_| *rng.pick(rows::CELLS)).collect();
        let (alignment, has_rows, has_columns) =
            (*rng.pick(&[0.0, 0.5, 1.0, 1.0]), rng.bernoulli(0.7), rng.bernoulli(0.6));
        let colour = self.ink.mixed(self.paper, rng.range(-0.4, 0.75).max(0.0));
        let inner_width = pitch - (2.0 * padding).max(if has_columns { 0.7 } else { 1.1 } * cap_height);
        for _ in 0..rng.int(2, 4) {
            let (mut cells, mut lefts) = (Vec::new(), Vec::new());
            for (column, &format) in formats.iter().enumerate() {
                let format = self.context.rng.weighted(&[(0.84, format), (0.12, "0"), (0.03, "-"), (0.01, "—")]);
                let cell = self.set_template(self.body, &[format], Case::AsWritten, inner_width);
                lefts.push(
                    x0 + column as f64 * pitch + padding + alignment * (pitch - 2.0 * padding - cell.extent().x1),
                );
                cells.push(cell);
            }
            let top = self.free_area.y0.floor() - 1.0;
            self.free_area.y0 += 1.0;
            if self.add_cells(cells, &lefts).is_none() {
                return;
            }
            let bottom = self.free_area.y0.round();
            if has_rows {
                self.draw_rule(Point::new(x0, bottom), x1 - x0, colour);
            }
            if has_columns {
                let edges = (0..=column_count).map(|column| (x0 + column as f64 * pitch - 0.5).round());
                self.fill_shape(
                    &edges.map(|x| Shape::rect(Rect::new(x, top, x + 1.0, bottom + 1.0))).collect(),
                    colour,
                );
            }
            self.free_area.y0 = bottom + 1.0;
        }
    }

    /// Titles and numbers joined by unlabelled leaders.
    pub fn add_contents(&mut self) {
        let rng = &mut self.context.rng;
        let (Rect { x0, x1, .. }, cap_height) = (self.free_area, self.body.cap_height);
        let leader = *rng.pick(&[".", ".", ".", ".", ". ", ". ", "_", "·"]);
        let (margin, format) = (cap_height * rng.range(0.15, 0.8), *rng.pick(&["~q", "~2", "~3", "~p", "~n"]));
        for _ in 0..rng.int(2, 4) {
            let number = self.set_template(self.body, &[format], Case::AsWritten, 0.4 * (x1 - x0));
            let right = x1 - number.extent().x1;
            let title =
                self.set_template(self.body, &["~W", "~W", "~1.~1 ~W"], Case::AsWritten, right - x0 - 4.0 * cap_height);
            let left = x0 + title.extent().x1 + margin;
            if let Some(baseline) = self.add_cells(vec![title, number], &[x0, right]) {
                self.draw_repeated(leader, Point::new(left, baseline), right - margin - left);
            }
        }
    }

    /// An unlabelled row of dashes, stars or equals signs.
    pub fn add_separator(&mut self) {
        let unit = *self.context.rng.pick(&["-", "-", "-", "- ", "=", "=", "*", "*", "* ", ".", "_"]);
        let baseline = (self.free_area.y0 + self.body.cap_height).round();
        if baseline + 0.3 * self.body.cap_height < self.free_area.y1
            && self.free_area.width() > 8.0 * self.body.cap_height
        {
            self.draw_repeated(unit, Point::new(self.free_area.x0, baseline), self.free_area.width());
            let descent = if unit == "_" || self.kind != DocumentKind::Receipt { 0.4 } else { 0.1 };
            self.free_area.y0 = baseline + descent * self.body.cap_height;
        }
    }

    /// Repeats the character of `unit`, and its trailing space, over `width` pixels from `start`, without a label.
    fn draw_repeated(&mut self, unit: &str, start: Point, width: f64) {
        let face = self.body.face;
        let Some(glyph) = unit.chars().next().and_then(|character| face.glyph(character)) else { return };
        let tracking = if unit.ends_with(' ') { face.space * self.body.stretch } else { 0.0 };
        let mut line = self.new_line(Style { tracking, ..self.body });
        let Style { cap_height, stretch, bolding, .. } = line.style;
        let pitch = (glyph.advance * stretch + tracking + 1.6 * bolding) * cap_height;
        let count = (width / pitch.max(1.0)) as usize;
        if count >= 4 && line.push(&mut self.context.rng, &unit.trim().repeat(count), f64::MAX) {
            line.shift(start.to_vec2());
            self.draw_line(&line, self.ink);
        }
    }
}
