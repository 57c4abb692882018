//! Horizontal layout of glyphs and words.

use kurbo::{Affine, Point, Rect, Vec2};
use seqdet_data::Quad;
use seqdet_data::text::alphabet::get_label_character;

use super::Perspective;
use crate::fonts::{Face, Glyph};
use crate::random::SceneRng;
use crate::raster::{Shape, corners};

/// Hebrew and the scripts after it in Unicode are set at their own advances.
const FIRST_UNKERNED: char = '\u{590}';

/// How a line is set. Lengths other than `cap_height` are in cap heights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Style<'a> {
    pub face: &'a Face,
    /// The cap height in pixels.
    pub cap_height: f64,
    /// The width of glyphs over their natural width.
    pub stretch: f64,
    /// Space added between letters.
    pub tracking: f64,
    /// The word space over the face's own.
    pub spacing: f64,
    /// Growth of the strokes on each side.
    pub bolding: f64,
    /// The size of letters after a word's first, for small capitals and enlarged initials.
    pub after_initial: f64,
    /// How much single letters rotate and shift.
    pub jitter: f64,
}

impl<'a> Style<'a> {
    /// The face as it was designed.
    pub fn new(face: &'a Face, cap_height: f64) -> Self {
        Self {
            face,
            cap_height,
            stretch: 1.0,
            tracking: 0.0,
            spacing: 1.0,
            bolding: 0.0,
            after_initial: 1.0,
            jitter: 0.0,
        }
    }

    /// The mean width of strokes in pixels.
    pub fn stroke(&self) -> f64 {
        (self.face.stroke * self.stretch.min(1.0) + 2.0 * self.bolding) * self.cap_height
    }

    /// The style, made bolder if its strokes are thinner than `min_width` pixels.
    pub fn with_stroke(self, min_width: f64) -> Self {
        let deficit = (min_width - self.stroke()).max(0.0);
        Self { bolding: self.bolding + deficit / (2.0 * self.cap_height), ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Letter<'a> {
    pub text: char,
    glyph: &'a Glyph,
    /// From the glyph to the straight line.
    placement: Affine,
    /// In the straight line: its ink, extended to the baseline and the cap height.
    pub cell: Rect,
    /// From the straight line to the sign.
    pub frame: Affine,
}

impl Letter<'_> {
    /// Where a box of the straight line around this letter lies in the image.
    pub fn project(&self, rect: Rect, perspective: &Perspective) -> Quad {
        corners(rect).map(|corner| perspective.apply(self.frame * corner))
    }

    pub fn add_ink(&self, ink: &mut Shape, perspective: &Perspective) {
        let to_sign = self.frame * self.placement;
        ink.add_warped(&self.glyph.shape, |point| perspective.apply(to_sign * point));
    }
}

/// At least one letter.
#[derive(Clone, Debug)]
pub(crate) struct Word<'a> {
    pub letters: Vec<Letter<'a>>,
    /// The box around its cells in the straight line.
    pub extent: Rect,
}

/// How the letters of a line follow each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BaselineKind {
    Straight,
    Curved,
    /// Upright letters, one below the other.
    Stacked,
}

/// Words on a baseline at y = 0, starting at x = 0.
#[derive(Clone, Debug)]
pub(crate) struct Line<'a> {
    pub style: Style<'a>,
    pub words: Vec<Word<'a>>,
    pub(super) baseline_kind: BaselineKind,
    /// Where the last glyph's advance ended.
    pen: f64,
    /// The widest gap between two letters of a word.
    widest_gap: f64,
}

impl<'a> Line<'a> {
    pub fn new(style: Style<'a>) -> Self {
        Self { style, words: Vec::new(), baseline_kind: BaselineKind::Straight, pen: 0.0, widest_gap: 0.0 }
    }

    /// Appends a word unless the line would grow wider than `limit`, and says whether it did.
    /// Characters that the face lacks are left out of ink and label alike.
    pub fn push(&mut self, rng: &mut SceneRng, text: &str, limit: f64) -> bool {
        let (mut letters, advance) = self.lay_out_word(rng, text);
        let Some(extent) = letters.iter().map(|letter| letter.cell).reduce(|a, b| a.union(b)) else {
            return false;
        };
        let Style { face, cap_height, stretch, tracking, spacing, .. } = self.style;
        let gaps = letters.windows(2).map(|pair| pair[1].cell.x0 - pair[0].cell.x1);
        let widest_gap = gaps.fold(self.widest_gap, f64::max);
        let start = self.words.last().map_or(-extent.x0, |last| {
            let natural = self.pen + cap_height * (face.space * stretch * spacing + 1.2 * tracking.max(0.0));
            let min_gap = (1.25 * widest_gap + 0.08 * cap_height).max(0.2 * cap_height * stretch.sqrt()).max(2.0);
            natural.max(last.extent.x1 + min_gap - extent.x0)
        });
        if start + extent.x1 > limit {
            return false;
        }
        let shift = Vec2::new(start, 0.0);
        for letter in &mut letters {
            letter.placement = letter.placement.then_translate(shift);
            letter.cell = letter.cell + shift;
        }
        self.words.push(Word { letters, extent: extent + shift });
        (self.pen, self.widest_gap) = (start + advance, widest_gap);
        true
    }

    /// Appends `words` up to the first that does not fit, and returns whether the line has any word.
    pub fn push_all(&mut self, rng: &mut SceneRng, words: &[String], limit: f64) -> bool {
        for word in words {
            if !self.push(rng, word, limit) {
                break;
            }
        }
        !self.words.is_empty()
    }

    /// A word's letters from x = 0, and its advance.
    fn lay_out_word(&self, rng: &mut SceneRng, text: &str) -> (Vec<Letter<'a>>, f64) {
        let Style { face, cap_height, stretch, tracking, bolding, after_initial, jitter, .. } = self.style;
        let mut letters: Vec<Letter> = Vec::new();
        let mut pen = 0.0;
        for (character, glyph) in text.chars().filter_map(|c| Some((c, face.glyph(c)?))) {
            let size =
                if letters.is_empty() || !character.is_alphabetic() { cap_height } else { cap_height * after_initial };
            // A script's letters join at their own advances.
            if let Some(last) = letters.last().filter(|last| {
                !face.is_monospaced && !face.is_display() && !face.is_decorative && last.text.is_alphabetic()
            }) {
                let kerned = if character.is_alphabetic() && character < FIRST_UNKERNED {
                    last.glyph.kerning(glyph)
                } else {
                    0.0
                };
                pen -= kerned * size * stretch;
            }
            let mut placement = Affine::new([size * stretch, 0.0, 0.0, size, pen, 0.0]);
            if jitter > 0.0 {
                let centre = placement * glyph.ink.center();
                let offset = Vec2::new(0.0, rng.normal(jitter * cap_height * 0.7));
                placement = placement.then_rotate_about(rng.normal(jitter), centre).then_translate(offset);
            }
            let ink = placement.transform_rect_bbox(glyph.ink).inflate(bolding * cap_height, bolding * cap_height);
            let cell = Rect::new(ink.x0, ink.y0.min(-size), ink.x1, ink.y1.max(0.0));
            letters.push(Letter {
                text: get_label_character(character),
                glyph,
                placement,
                cell,
                frame: Affine::IDENTITY,
            });
            pen += glyph.advance * size * stretch + (tracking + 1.6 * bolding) * cap_height;
        }
        (letters, pen)
    }

    pub fn letters(&self) -> impl Iterator<Item = &Letter<'a>> {
        self.words.iter().flat_map(|word| &word.letters)
    }

    pub(super) fn letters_mut(&mut self) -> impl Iterator<Item = &mut Letter<'a>> {
        self.words.iter_mut().flat_map(|word| &mut word.letters)
    }

    /// The box around its cells before any bending or moving.
    pub fn extent(&self) -> Rect {
        self.words.iter().map(|word| word.extent).reduce(|a, b| a.union(b)).unwrap_or_default()
    }

    /// The box around its cells in the sign.
    pub fn bounds(&self) -> Rect {
        let cells = self.letters().map(|letter| letter.frame.transform_rect_bbox(letter.cell));
        cells.reduce(|a, b| a.union(b)).unwrap_or_default()
    }

    /// Moves the line within its sign.
    pub fn shift(&mut self, offset: impl Into<Vec2>) {
        let offset = offset.into();
        self.letters_mut().for_each(|letter| letter.frame = letter.frame.then_translate(offset));
    }

    /// Its glyphs in the image.
    pub fn ink(&self, perspective: &Perspective) -> Shape {
        let mut ink = Shape::default();
        self.letters().for_each(|letter| letter.add_ink(&mut ink, perspective));
        self.bolded(ink)
    }

    /// In the sign: the glyph of `character` at the position of each letter and digit.
    pub fn build_overlay(&self, character: char) -> Shape {
        let mut ink = Shape::default();
        if let Some(glyph) = self.style.face.glyph(character) {
            for letter in self.letters().filter(|letter| letter.text.is_alphanumeric()) {
                Letter { glyph, ..letter.clone() }.add_ink(&mut ink, &Perspective::default());
            }
        }
        self.bolded(ink)
    }

    /// Ink of this line with the style's bolding applied.
    pub fn bolded(&self, ink: Shape) -> Shape {
        if self.style.bolding > 0.0 { ink.grown(self.style.bolding * self.style.cap_height) } else { ink }
    }

    /// In the sign: a strip that follows the line, `margin` pixels clear of it along and across.
    pub fn band(&self, margin: Vec2) -> Shape {
        if self.baseline_kind == BaselineKind::Stacked {
            return Shape::rect(self.bounds().inflate(margin.y, margin.x));
        }
        let letters: Vec<&Letter> = self.letters().collect();
        Shape::polygon(outline(&letters, self.extent().inflate(margin.x, margin.y), self.baseline_kind))
    }
}

/// In the sign: the top of `extent` as it follows `letters`, then its bottom backwards.
pub(super) fn outline(letters: &[&Letter], extent: Rect, baseline_kind: BaselineKind) -> Vec<Point> {
    let (Some(first), Some(last)) = (letters.first(), letters.last()) else {
        return Vec::new();
    };
    let inner =
        if baseline_kind == BaselineKind::Curved && letters.len() > 2 { &letters[1..letters.len() - 1] } else { &[] };
    let middles = inner.iter().map(|letter| (letter.frame, letter.cell.center().x));
    let stations: Vec<_> =
        [(first.frame, extent.x0)].into_iter().chain(middles).chain([(last.frame, extent.x1)]).collect();
    let edge = |y: f64| stations.iter().map(move |&(frame, x)| frame * Point::new(x, y));
    edge(extent.y0).chain(edge(extent.y1).rev()).collect()
}
