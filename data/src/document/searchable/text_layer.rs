//! The content stream that draws a page's words invisibly, in reading order.

use std::f64::consts::FRAC_PI_2;
use std::fmt::Write;

use kurbo::{Affine, Point, Vec2};

use super::font;
use crate::reading::{self, TextSegment};
use crate::{Instance, hierarchy};

/// Extractors join words that are closer than about 0.15 em, so a word ends this many ems before the next.
const MIN_WORD_GAP: f64 = 0.17;
/// A word that is this many text heights off its line's axis, as on a curve, keeps its own baseline.
const MAX_BASELINE_OFFSET: f64 = 0.35;
/// A word whose height differs from its paragraph's by more than this ratio keeps its own size.
const MAX_HEIGHT_RATIO: f64 = 1.6;

/// The operators for `words`, if there are any. `to_user_space` maps their pixels to the page.
pub(super) fn build_content(words: &[Instance], to_user_space: Affine) -> Option<String> {
    let segments = reading::estimate_segments(words);
    let get_word = |&index: &usize| Some((words[index].text.as_deref()?, segments[index]?));
    let mut operators = String::new();
    for paragraph in hierarchy::group_indices(words) {
        let all_segments: Vec<_> = paragraph.iter().flatten().filter_map(|&index| segments[index]).collect();
        let Some(TextSegment { height, .. }) = TextSegment::fit_line(&all_segments) else { continue };
        for line in paragraph {
            let (texts, mut segments): (Vec<_>, Vec<_>) = line.iter().filter_map(get_word).unzip();
            align_to_baseline(&mut segments, height);
            for (index, (text, segment)) in texts.iter().zip(&segments).enumerate() {
                write_word(&mut operators, text, segment, segments.get(index + 1), to_user_space);
            }
        }
    }
    (!operators.is_empty()).then(|| format!("q\nBT\n3 Tr\n{operators}ET\nQ\n"))
}

/// Gives the words of a straight line one axis, and their paragraph's `height`. Extractors group words by both.
fn align_to_baseline(words: &mut [TextSegment], height: f64) {
    let Some(line) = TextSegment::fit_line(words).map(|line| TextSegment { height, ..line }) else { return };
    let direction = line.directions[0];
    let project = |point: Point| line.start + direction * direction.dot(point - line.start);
    for word in words {
        let is_on_axis = |point: Point| point.distance(project(point)) < MAX_BASELINE_OFFSET * height;
        if is_on_axis(word.start) && is_on_axis(word.end) && word.has_similar_height(&line, MAX_HEIGHT_RATIO) {
            *word = TextSegment { start: project(word.start), end: project(word.end), ..line };
        }
    }
}

fn write_word(operators: &mut String, text: &str, word: &TextSegment, next: Option<&TextSegment>, transform: Affine) {
    // Poppler splits a word wherever its baseline drifts, so each word runs along the nearest axis of the page.
    let direction = Vec2::from_angle(((word.end - word.start).atan2() / FRAC_PI_2).round() * FRAC_PI_2);
    let up = -direction.turn_90();
    let font_size = word.height * 1000.0 / f64::from(font::CAP_HEIGHT);
    let full_width = direction.dot(word.end - word.start);
    let available_width = next.map_or(full_width, |next| word.start.distance(next.start) - MIN_WORD_GAP * font_size);
    let width = available_width.min(full_width).max(full_width / 2.0);
    let origin = word.center() - direction * full_width / 2.0 - up * word.height / 2.0;
    let text_matrix = transform * Affine::new([direction.x, direction.y, up.x, up.y, origin.x, origin.y]);
    // The scale moves from the matrix to the font size, where extractors look for it.
    let scale = text_matrix.determinant().abs().sqrt();
    let natural_width = text.encode_utf16().count() as f64 * f64::from(font::ADVANCE) / 1000.0 * font_size;
    let stretch = 100.0 * width / natural_width;
    if !(text_matrix.is_finite() && stretch.is_finite()) {
        return;
    }
    let matrix = format_matrix(text_matrix.pre_scale(scale.recip()));
    _ = write!(operators, "/{} {:.2} Tf {stretch:.2} Tz {matrix} Tm <", font::NAME, scale * font_size);
    for code_unit in text.encode_utf16().chain(next.map(|_| u16::from(b' '))) {
        _ = write!(operators, "{code_unit:04X}");
    }
    operators.push_str("> Tj\n");
}

/// The six operands of `cm` or `Tm`.
pub(super) fn format_matrix(matrix: Affine) -> String {
    matrix.as_coeffs().map(|value| ((value * 1e4).round() / 1e4 + 0.0).to_string()).join(" ")
}
