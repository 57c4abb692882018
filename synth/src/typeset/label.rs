//! Ground-truth instances for the rendered words.

use std::collections::HashSet;

use kurbo::{Point, Rect};
use seqdet_data::{Character, ILLEGIBLE, Instance, Quad};

use super::line::{BaselineKind, outline};
use super::{Letter, Line, Perspective, Word};
use crate::raster::{Shape, corners};

/// The words of an image, by paragraph and line.
pub(crate) struct Labels<'a> {
    alphabet: &'a HashSet<char>,
    image_area: Rect,
    paragraphs: Vec<Vec<Vec<Instance>>>,
}

impl<'a> Labels<'a> {
    pub fn new(image_area: Rect, alphabet: &'a HashSet<char>) -> Self {
        Self { alphabet, image_area, paragraphs: Vec::new() }
    }

    /// Adds what the image shows of a paragraph. Words with characters outside the alphabet are background.
    pub fn add(&mut self, lines: &[Line], perspective: &Perspective, legible: bool) {
        let words = |line: &Line| -> Vec<Instance> {
            let is_labelled = |word: &&Word| word.letters.iter().all(|letter| self.alphabet.contains(&letter.text));
            line.words
                .iter()
                .filter(is_labelled)
                .filter_map(|word| self.label_word(word, line.baseline_kind, perspective, legible))
                .collect()
        };
        let lines: Vec<_> = lines.iter().map(words).filter(|words| !words.is_empty()).collect();
        if !lines.is_empty() {
            self.paragraphs.push(lines);
        }
    }

    pub fn word_count(&self) -> usize {
        self.paragraphs.iter().flatten().map(Vec::len).sum()
    }

    /// Orders the paragraphs by the height of their first words.
    pub fn sort_top_to_bottom(&mut self) {
        let top = |lines: &Vec<Vec<Instance>>| lines[0][0].polygon[0].y;
        self.paragraphs.sort_by(|a, b| top(a).total_cmp(&top(b)));
    }

    pub fn into_instances(self) -> Vec<Instance> {
        let paragraphs = self.paragraphs.into_iter().enumerate();
        let lines = paragraphs.flat_map(|(paragraph, lines)| lines.into_iter().map(move |words| (paragraph, words)));
        let numbered = lines.enumerate().flat_map(|(line, (paragraph, words))| {
            words.into_iter().map(move |word| Instance { line: Some(line), paragraph: Some(paragraph), ..word })
        });
        numbered.collect()
    }

    /// A word that extends beyond the image keeps the letters whose centres are inside. One that
    /// the edge slices lengthwise, or interrupts, is illegible.
    fn label_word(
        &self,
        word: &Word,
        baseline_kind: BaselineKind,
        perspective: &Perspective,
        legible: bool,
    ) -> Option<Instance> {
        let quads: Vec<Quad> = word.letters.iter().map(|letter| letter.project(letter.cell, perspective)).collect();
        let is_visible = |quad: &Quad, depth: f64| self.image_area.contains(interpolate_axis(quad, depth));
        let inside: Vec<usize> = (0..quads.len()).filter(|&index| is_visible(&quads[index], 0.5)).collect();
        let whole = inside.iter().filter(|&&index| is_visible(&quads[index], 0.15) && is_visible(&quads[index], 0.85));
        let run = inside.first().zip(inside.last()).map(|(&first, &last)| first..last + 1);
        let is_readable = legible && 2 * whole.count() > inside.len();
        let Some(run) = run.filter(|run| is_readable && run.len() == inside.len()) else {
            let polygon = build_polygon(&word.letters, baseline_kind, perspective);
            let visible = Shape::polygon(polygon.iter().copied()).bounds().intersect(self.image_area);
            let touches = quads.iter().any(|quad| is_visible(quad, 0.2) || is_visible(quad, 0.8)) || !inside.is_empty();
            let text = Some(ILLEGIBLE.to_owned());
            return touches.then(|| Instance { point: Some(visible.center()), text, polygon, ..Instance::default() });
        };
        let (letters, quads) = (&word.letters[run.clone()], &quads[run]);
        let middles = [(quads.len() - 1) / 2, quads.len() / 2].map(|index| interpolate_axis(&quads[index], 0.5));
        let character = |(letter, &quad): (&Letter, &Quad)| Character { text: letter.text, quad };
        Some(Instance {
            point: Some(middles[0].midpoint(middles[1])),
            text: Some(letters.iter().map(|letter| letter.text).collect()),
            polygon: build_polygon(letters, baseline_kind, perspective),
            chars: letters.iter().zip(quads).map(character).collect(),
            ..Instance::default()
        })
    }
}

/// The point at `depth` of the way from the middle of a quad's top to the middle of its bottom.
fn interpolate_axis(quad: &Quad, depth: f64) -> Point {
    quad[0].midpoint(quad[1]).lerp(quad[2].midpoint(quad[3]), depth)
}

/// The outline in the image of at least one letter.
fn build_polygon(letters: &[Letter], baseline_kind: BaselineKind, perspective: &Perspective) -> Vec<Point> {
    let union = |cell: fn(&Letter) -> Rect| letters.iter().map(cell).reduce(|a, b| a.union(b)).unwrap_or_default();
    let points = if baseline_kind == BaselineKind::Stacked {
        // The text runs downwards, so its "top" edge is the right side.
        let mut points = corners(union(|letter| letter.frame.transform_rect_bbox(letter.cell))).to_vec();
        points.rotate_left(1);
        points
    } else {
        outline(&letters.iter().collect::<Vec<_>>(), union(|letter| letter.cell), baseline_kind)
    };
    points.into_iter().map(|point| perspective.apply(point)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fonts::Face;
    use crate::random::SceneRng;
    use crate::typeset::Style;

    /// The labels of `text`, 20 pixels high, starting at `(x, baseline)` in a 100-pixel image.
    fn list_labels(text: &str, x: f64, baseline: f64) -> Vec<String> {
        let face = Face::read(dejavu::sans_mono::regular(), 0, &crate::latin_alphabet()).unwrap();
        let mut line = Line::new(Style::new(&face, 20.0));
        line.push(&mut SceneRng::new(0), text, f64::MAX);
        line.shift((x, baseline));
        let alphabet = crate::latin_alphabet().into_iter().collect();
        let mut labels = Labels::new(Rect::new(0.0, 0.0, 100.0, 100.0), &alphabet);
        labels.add(&[line], &Perspective::default(), true);
        labels.into_instances().into_iter().filter_map(|word| word.text).collect()
    }

    #[test]
    fn clipped_word_keeps_visible_characters() {
        assert_eq!(list_labels("HOUSE", 52.0, 50.0), ["HOU"]);
        assert_eq!(list_labels("HOUSE", -30.0, 50.0), ["USE"]);
        assert!(list_labels("HOUSE", 120.0, 50.0).is_empty());
    }

    #[test]
    fn word_clipped_lengthwise_is_illegible() {
        assert_eq!(list_labels("HOUSE", 5.0, 108.0), [ILLEGIBLE]);
    }

    #[test]
    fn typographic_marks_are_labelled_in_ascii() {
        assert_eq!(list_labels("“a—b’", 5.0, 50.0), ["\"a-b'"]);
    }
}
