//! Lines into paragraphs. Distances are in text heights.

use super::text_segment::{TextSegment, build_search_box, index_segments, to_frame};
use super::{Line, Link, build_chains, compute_quantile};

/// The greatest distance between the axes of consecutive lines of a paragraph.
pub(super) const MAX_PITCH: f64 = 2.7;
/// The least ratio of the pitch between paragraphs to the pitch around it.
const PARAGRAPH_PITCH_RATIO: f64 = 1.22;
/// The least indentation that starts a paragraph.
const MIN_INDENT: f64 = 0.7;

/// A line's position relative to the line above it.
#[derive(Clone, Copy)]
struct LineOffset {
    pitch: f64,
    /// How much further right it starts.
    shift: f64,
}

/// The indices of `lines` by paragraph, each from top to bottom, with at most `max_pitch` between lines.
pub(super) fn link_lines(lines: &[Line], max_pitch: f64) -> Vec<Vec<usize>> {
    let index = index_segments(lines.iter().map(|line| &line.segment));
    let measure = |from: usize, to: usize| {
        measure_offset(&lines[from].segment, &lines[to].segment).filter(|offset| offset.pitch <= max_pitch)
    };
    let find_links = |from: usize| {
        let line = &lines[from].segment;
        let region =
            build_search_box(line.center(), line.directions[0], line.length() / 2.0, (max_pitch + 1.0) * line.height);
        index
            .find_intersecting(region)
            .into_iter()
            .filter_map(move |to| Some(Link { cost: measure(from, to)?.pitch, from, to }))
    };
    let blocks = build_chains(lines.len(), (0..lines.len()).flat_map(find_links).collect());
    let offsets: Vec<Vec<_>> = blocks
        .iter()
        .map(|block| block.array_windows().filter_map(|&[from, to]| measure(from, to)).collect())
        .collect();
    let typical_pitch = compute_quantile(offsets.iter().flatten().map(|offset| offset.pitch), 0.3).unwrap_or(max_pitch);

    let mut paragraphs = Vec::new();
    for (block, offsets) in blocks.iter().zip(&offsets) {
        let indents = measure_indents(offsets);
        let mut first = 0;
        for last in 0..offsets.len() {
            if is_paragraph_gap(offsets, last, typical_pitch) || indents[last + 1] > MIN_INDENT {
                paragraphs.push(block[first..=last].to_vec());
                first = last + 1;
            }
        }
        paragraphs.push(block[first..].to_vec());
    }
    paragraphs
}

/// The offset of `next` from `line`, if `next` could continue its paragraph.
fn measure_offset(line: &TextSegment, next: &TextSegment) -> Option<LineOffset> {
    let direction = line.directions[0];
    let to_local = |point| to_frame(direction, point - line.start) / line.height.midpoint(next.height);
    let (width, left, right) = (to_local(line.end).x, to_local(next.start).x, to_local(next.end).x);
    let pitch = to_local(next.center()).y;
    let overlaps = right.min(width) - left.max(0.0) > 0.3 * width.min(right - left);
    let is_similar = direction.dot(next.directions[0]) > 0.94 && line.has_similar_height(next, 1.35);
    (overlaps && is_similar && pitch >= 0.5).then_some(LineOffset { pitch, shift: left })
}

/// Whether the pitch at `index` is larger than the pitches next to it, or than is typical of the page.
fn is_paragraph_gap(offsets: &[LineOffset], index: usize, typical_pitch: f64) -> bool {
    let adjacent = [index.checked_sub(1).map(|previous| &offsets[previous]), offsets.get(index + 1)];
    let min_pitch = adjacent.into_iter().flatten().map(|offset| offset.pitch).min_by(f64::total_cmp);
    let reference = min_pitch.unwrap_or(typical_pitch).min(PARAGRAPH_PITCH_RATIO * typical_pitch);
    offsets[index].pitch > PARAGRAPH_PITCH_RATIO * reference
}

/// How far each line of a block starts from its margin; zero unless half of the lines share a margin.
fn measure_indents(offsets: &[LineOffset]) -> Vec<f64> {
    let mut starts = vec![0.0];
    for offset in offsets {
        starts.push(starts[starts.len() - 1] + offset.shift);
    }
    let margin = compute_quantile(starts.iter().copied(), 0.4).unwrap_or_default();
    let flush_count = starts.iter().filter(|&start| (start - margin).abs() < MIN_INDENT / 2.0).count();
    let has_margin = flush_count >= starts.len().div_ceil(2).max(2);
    starts.iter().map(|start| if has_margin { start - margin } else { 0.0 }).collect()
}
