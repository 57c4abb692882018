//! The outlines of one face, in units of its cap height with the baseline at 0 and y downwards.

use std::collections::BTreeMap;

use kurbo::{Affine, BezPath, Point, Rect};
use seqdet_data::text::alphabet::{TYPOGRAPHIC, get_label_character, is_same_script};
use skrifa::instance::{LocationRef, Size};
use skrifa::outline::{DrawSettings, OutlinePen};
use skrifa::{FontRef, MetadataProvider};

use super::filter;
use crate::raster::Shape;

/// How many horizontal bands a glyph's sides are measured in.
const BANDS: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct Glyph {
    pub shape: Shape,
    pub ink: Rect,
    pub advance: f64,
    /// Per band, how far the ink stays from the left and right of its box.
    insets: [[f32; 2]; BANDS],
}

impl Glyph {
    fn new(shape: Shape, advance: f64) -> Self {
        let ink = shape.bounds();
        let mut insets = [[0.5f32; 2]; BANDS];
        shape.for_each_edge(|from, to| {
            let steps = ((to.y - from.y).abs() * 12.0) as usize + 1;
            for point in (0..steps).map(|step| from.lerp(to, step as f64 / steps as f64)) {
                let [left, right] = &mut insets[((-point.y * BANDS as f64) as usize).min(BANDS - 1)];
                *left = left.min((point.x - ink.x0) as f32);
                *right = right.min((ink.x1 - point.x) as f32);
            }
        });
        Self { shape, ink, advance, insets }
    }

    /// Whether a straight, level edge spans a good part of its width.
    fn has_straight_bar(&self) -> bool {
        let mut longest = 0.0f64;
        self.shape.for_each_edge(|from, to| {
            if (to.y - from.y).abs() < 0.015 {
                longest = longest.max((to.x - from.x).abs());
            }
        });
        longest > 0.35 * self.ink.width()
    }

    /// How much closer `next` is set after this glyph because their shapes nest, as in "AV" or "To".
    pub fn kerning(&self, next: &Glyph) -> f64 {
        let gaps = self.insets.iter().zip(&next.insets).map(|(this, next)| this[1] + next[0]);
        (f64::from(gaps.fold(f32::MAX, f32::min)) * 0.5).min(0.14)
    }
}

/// The kind of electronic display that a face imitates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DisplayKind {
    DotMatrix,
    SevenSegment,
    FourteenSegment,
}

impl DisplayKind {
    /// Whether such a display shows `character` unambiguously.
    pub fn shows(self, character: char) -> bool {
        let is_numeric = character.is_ascii_digit() || ".:-".contains(character);
        match self {
            Self::DotMatrix => true,
            Self::SevenSegment => is_numeric,
            Self::FourteenSegment => is_numeric || character.is_ascii_uppercase(),
        }
    }
}

/// The glyphs that one font has for the alphabet.
#[derive(Debug)]
pub(crate) struct Face {
    glyphs: BTreeMap<char, Glyph>,
    /// The characters of the alphabet that it draws; never empty.
    pub characters: Vec<char>,
    pub space: f64,
    /// The mean width of its strokes.
    pub stroke: f64,
    /// The height of its short lower-case letters.
    pub x_height: f64,
    pub is_sans_serif: bool,
    pub is_monospaced: bool,
    /// A script, hand or blackletter, which is seldom set small or in capitals alone.
    pub is_decorative: bool,
    pub is_italic: bool,
    pub display: Option<DisplayKind>,
}

impl Face {
    /// Face `number` of a font file, unless it is broken or draws nothing of the alphabet.
    pub fn read(data: &[u8], number: u32, alphabet: &[char]) -> Option<Self> {
        let font = FontRef::from_index(data, number).ok()?;
        let (charmap, outlines) = (font.charmap(), font.outline_glyphs());
        let metrics = font.glyph_metrics(Size::unscaled(), LocationRef::default());
        let advance = |c: char| metrics.advance_width(charmap.map(c)?).map(f64::from);
        let outline = |c: char| {
            let id = charmap.map(c).filter(|id| id.to_u32() != 0)?;
            let mut pen = Pen(BezPath::new());
            let settings = DrawSettings::unhinted(Size::unscaled(), LocationRef::default());
            outlines.get(id)?.draw(settings, &mut pen).ok()?;
            Some(pen.0).filter(|path| !path.is_empty())
        };
        let em = f64::from(font.metrics(Size::unscaled(), LocationRef::default()).units_per_em);
        let mut tops: Vec<f64> = "HEZNT0".chars().filter_map(outline).map(|path| path.control_box().y1).collect();
        tops.sort_by(f64::total_cmp);
        let cap_height = tops.get(tops.len() / 2).copied().unwrap_or(0.7 * em);
        if cap_height <= 0.1 * em {
            return None;
        }
        let glyph = |c: char| {
            let path = Affine::scale_non_uniform(1.0 / cap_height, -1.0 / cap_height) * outline(c)?;
            let glyph = Glyph::new(Shape::flatten(path, 0.007), advance(c)? / cap_height);
            // A segment display's decimal point and the vowel signs of Asian scripts have no advance.
            let advances = glyph.advance > 0.05 || c == '.' || ('\u{900}'..'\u{1000}').contains(&c);
            let is_valid = glyph.shape.area() > 1e-4 && glyph.ink.size().max_side() < 3.0 && advances;
            is_valid.then_some((c, glyph))
        };
        let characters_to_read =
            alphabet.iter().copied().chain(TYPOGRAPHIC.map(|(mark, _)| mark)).chain("HRhnpr".chars());
        let mut glyphs: BTreeMap<char, Glyph> = characters_to_read.filter_map(glyph).collect();
        filter::remove_invalid_glyphs(&mut glyphs);
        let is_sans_serif =
            (glyphs.get(&'H')).is_some_and(|h| h.shape.points().len() <= 14 && h.shape.contour_count() == 1);
        glyphs.retain(|&c, _| alphabet.contains(&c) || alphabet.contains(&get_label_character(c)));
        let characters: Vec<char> = alphabet.iter().copied().filter(|c| glyphs.contains_key(c)).collect();
        let mut strokes: Vec<f64> = characters.iter().map(|c| glyphs[c].shape.stroke_width()).collect();
        strokes.sort_by(f64::total_cmp);
        let is_monospaced = advance('i').is_some() && advance('i') == advance('m');
        Some(Self {
            stroke: *strokes.get(strokes.len() / 2)?,
            x_height: glyphs.get(&'n').map_or(1.0, |n| -n.ink.y0),
            space: advance(' ').map_or(0.4, |space| (space / cap_height).clamp(0.3, 1.0)),
            is_sans_serif: is_sans_serif && !is_monospaced,
            is_monospaced,
            is_decorative: glyphs.get(&'E').is_some_and(|e| !e.has_straight_bar()),
            is_italic: font.attributes().style != skrifa::attribute::Style::Normal,
            display: None,
            glyphs,
            characters,
        })
    }

    /// Whether it is neither heavy, condensed nor decorative, and so stays legible at a low resolution.
    pub fn is_robust(&self) -> bool {
        self.stroke < 0.165 && !self.is_decorative && self.glyph('N').is_none_or(|glyph| glyph.advance > 0.68)
    }

    pub fn is_display(&self) -> bool {
        self.display.is_some()
    }

    pub fn is_segmented(&self) -> bool {
        self.display.is_some_and(|kind| kind != DisplayKind::DotMatrix)
    }

    pub fn glyph(&self, character: char) -> Option<&Glyph> {
        self.glyphs.get(&character)
    }

    pub fn has(&self, character: char) -> bool {
        self.glyphs.contains_key(&character)
    }

    /// The word as this face can draw it: in the other case or without punctuation where it must.
    /// `None` if a letter or digit is missing.
    pub fn map_to_glyphs(&self, word: &str) -> Option<String> {
        let mut mapped = String::new();
        for c in word.chars() {
            let mut forms = [c, get_label_character(c)].into_iter().chain(c.to_uppercase()).chain(c.to_lowercase());
            match forms.find(|&form| self.has(form) && is_same_script(form, c)) {
                Some(form) => mapped.push(form),
                None if c.is_alphanumeric() => return None,
                None => {}
            }
        }
        (!mapped.is_empty() && mapped != seqdet_data::ILLEGIBLE).then_some(mapped)
    }
}

struct Pen(BezPath);

fn point(x: f32, y: f32) -> Point {
    Point::new(x.into(), y.into())
}

impl OutlinePen for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(point(x, y));
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(point(x, y));
    }

    fn quad_to(&mut self, cx: f32, cy: f32, x: f32, y: f32) {
        self.0.quad_to(point(cx, cy), point(x, y));
    }

    fn curve_to(&mut self, cx0: f32, cy0: f32, cx1: f32, cy1: f32, x: f32, y: f32) {
        self.0.curve_to(point(cx0, cy0), point(cx1, cy1), point(x, y));
    }

    fn close(&mut self) {}
}
