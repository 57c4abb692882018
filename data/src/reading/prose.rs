//! Telling running text from the cells of tables, forms and receipts.

use super::text_segment::{TextSegment, to_frame};
use super::{Line, compute_fraction, paragraph_grouping};

/// The least mean number of words in the wrapped lines of a paragraph.
const MIN_WORDS_PER_LINE: f64 = 2.5;
/// Without lower-case letters at line starts, a paragraph needs this many wrapped lines, and words in each.
const MIN_UNCASED_LINES: usize = 4;
const MIN_UNCASED_WORDS_PER_LINE: f64 = 4.0;
/// The line pitch of double-spaced text, with tolerance, in text heights.
const MAX_PROSE_PITCH: f64 = 3.8;
/// The width of a space, with tolerance, in text heights.
const SPACE: f64 = 0.6;

/// What a line fragment is, as far as joining it to a row is concerned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// An amount, a date, a page number, or a label that ends in a colon.
    Field,
    /// Other text that may start a cell, including the first line of a paragraph.
    Text,
    /// A line onto which running text wraps.
    Continuation,
}

/// Sets each fragment's `is_prose`, and returns their roles. Their words index `words` and `texts`.
pub(super) fn classify_fragments(fragments: &mut [Line], words: &[TextSegment], texts: &[&str]) -> Vec<Role> {
    let get_role = |fragment: &Line| {
        let characters = fragment.words.iter().flat_map(|&word| texts[word].chars());
        let is_number =
            compute_fraction(characters.clone().filter(|c| c.is_alphanumeric()).map(char::is_numeric)) >= 0.5;
        if is_number || characters.last() == Some(':') { Role::Field } else { Role::Text }
    };
    let mut roles: Vec<_> = fragments.iter().map(get_role).collect();
    for paragraph in paragraph_grouping::link_lines(fragments, MAX_PROSE_PITCH) {
        let lines: Vec<_> = paragraph.iter().map(|&line| &fragments[line]).collect();
        let wraps = detect_wraps(&lines, words);
        if is_prose(&lines, &wraps, texts) {
            for (&line, is_wrapped_onto) in paragraph.iter().zip([false].into_iter().chain(wraps)) {
                fragments[line].is_prose = true;
                roles[line] = if is_wrapped_onto { Role::Continuation } else { Role::Text };
            }
        }
    }
    roles
}

/// For each line of a paragraph but the last, whether the next word would not have fitted on it.
fn detect_wraps(lines: &[&Line], words: &[TextSegment]) -> Vec<bool> {
    let first = &lines[0].segment;
    let get_right_end = |line: &Line| to_frame(first.directions[0], line.segment.end - first.start).x;
    let margin = lines.iter().map(|line| get_right_end(line)).fold(0.0, f64::max);
    let is_full = |[line, next]: &[&Line; 2]| {
        get_right_end(line) + SPACE * line.segment.height + words[next.words[0]].length() > margin
    };
    lines.array_windows().map(is_full).collect()
}

/// Running text has several words a line, fills its lines, and mostly wraps in the middle of a sentence.
fn is_prose(lines: &[&Line], wraps: &[bool], texts: &[&str]) -> bool {
    let is_alphabetic = |word: &&usize| compute_fraction(texts[**word].chars().map(char::is_alphabetic)) >= 0.5;
    let word_count = lines[..wraps.len()].iter().flat_map(|line| &line.words).filter(is_alphabetic).count();
    let words_per_line = word_count as f64 / wraps.len().max(1) as f64;
    let wrap_fraction = compute_fraction(wraps.iter().copied());
    let lowercase_fraction =
        compute_fraction(lines[1..].iter().map(|line| texts[line.words[0]].starts_with(char::is_lowercase)));

    let is_cased_prose = words_per_line >= MIN_WORDS_PER_LINE && lowercase_fraction >= 0.3 && wrap_fraction >= 0.5;
    let is_uncased_prose =
        words_per_line >= MIN_UNCASED_WORDS_PER_LINE && wraps.len() >= MIN_UNCASED_LINES && wrap_fraction >= 0.9;
    is_cased_prose || is_uncased_prose
}
