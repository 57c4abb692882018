//! Segment and dot-matrix displays.

use std::slice::from_ref;

use kurbo::Rect;

use super::panel::Panel;
use super::rendering::{DotGrid, MIN_DOT_MATRIX_CAP_HEIGHT, Rendering};
use crate::fonts::Role;
use crate::raster::{Colour, Shape};
use crate::text::{Case, rows};
use crate::typeset::Style;

impl Panel<'_, '_> {
    /// An LED or LCD display of one or two lines, at times with its unlit elements showing.
    pub fn add_display(&mut self) {
        let min_cap_height = MIN_DOT_MATRIX_CAP_HEIGHT.max(1.4 * self.context.degradation.min_cap_height());
        let cap_height = self.context.sample_cap_height(0.3, 1.0).max(min_cap_height).round();
        let rng = &mut self.context.rng;
        let role = rng.weighted(&[(0.45, Role::Segment), (0.3, Role::DotMatrix), (0.25, Role::Mono)]);
        let mut style = Style::new(self.context.fonts.choose(rng, role), cap_height);
        let grid = DotGrid::sample(rng);
        if !style.face.is_display() {
            style = style.with_stroke(grid.compute_min_stroke(&style));
        }
        style.tracking = rng.range(0.0, 0.1);
        let (background, ink) = if rng.bernoulli(0.55) {
            let lit = Colour::sample_vivid(rng);
            (lit.with_luma(rng.range(3.0, 30.0)), lit.with_luma(lit.luma().max(rng.range(135.0, 220.0))))
        } else {
            let background = Colour([150.0, 175.0, 130.0]).varied(rng, 25.0).with_luma(rng.range(150.0, 215.0));
            (background, background.with_luma(rng.range(5.0, 40.0)))
        };
        let unlit = rng.bernoulli(0.5).then(|| background.mixed(ink, rng.range(0.05, 0.17)));
        let (padding, alignment) = (cap_height * rng.range(0.2, 0.6), *rng.pick(&[0.0, 0.5, 1.0]));
        let case = rng.weighted(&[(0.75, Case::Upper), (0.25, Case::Title)]);
        let (Rect { x0, x1, .. }, perspective) = (self.free_area, self.perspective);
        let width = x1 - x0 - 2.0 * padding;
        for _ in 0..rng.int(1, 2) {
            let mut line = if !style.face.has('A') || self.context.rng.bernoulli(0.3) {
                let reading = rows::sample_row(&mut self.context.rng, self.context.corpus, rows::READINGS);
                self.set_text(style, &reading, width)
            } else {
                self.sample_phrase(style, case, 3, width)
            };
            let top = self.free_area.y0.floor();
            self.free_area.y0 += padding;
            let Some(baseline) = self.allocate_row(from_ref(&line), 1.1) else { continue };
            self.free_area.y0 = (self.free_area.y0 + padding).ceil();
            self.fill_shape(&Shape::rect(Rect::new(x0, top, x1, self.free_area.y0)), background);
            line.shift((x0 + padding + alignment * (width - line.extent().x1), baseline));
            match unlit {
                Some(unlit) if style.face.is_segmented() => self.fill_shape(&line.build_overlay('8'), unlit),
                Some(unlit) if DotGrid::is_suitable(&style) => self.fill_shape(&grid.build_dots(&line, 0.0), unlit),
                _ => {}
            }
            let mask =
                Rendering::DotMatrix(grid).rasterise(&mut self.context.rng, &self.context.canvas, &line, &perspective);
            self.context.canvas.blend(&mask, ink);
            self.label_paragraph(&[line]);
        }
    }
}
