//! Words into line fragments, which end at wide gaps and at gutters. Distances are in text heights.

use std::ops::RangeInclusive;

use super::text_segment::{TextSegment, build_search_box, index_segments, is_mark, normalize, to_frame};
use super::{Link, build_chains, compute_quantile};
use crate::geometry::SpatialIndex;

/// The widest gap that is a space without further evidence.
const MAX_SPACE: f64 = 1.5;
/// The widest gap that is closed if the lines above and below run across it.
const MAX_CROSSED_GAP: f64 = 8.0;
/// The narrowest gap that may lie between columns.
const MIN_GUTTER: f64 = 0.6;
/// How far up and down a gutter is followed.
const GUTTER_DEPTH: f64 = 6.0;
/// The most characters in a bullet or a list number.
const MAX_BULLET_CHARACTERS: usize = 3;

/// The indices of `words` by fragment, each in its reading direction.
pub(super) fn link_words(words: &[TextSegment], texts: &[&str]) -> Vec<Vec<usize>> {
    let index = index_segments(words.iter());
    let find_successor = |from: usize| {
        let word = &words[from];
        let region = build_search_box(word.end, word.directions[1], MAX_CROSSED_GAP * word.height, 2.0 * word.height);
        let links = index.find_intersecting(region).into_iter().filter(|&to| to != from).filter_map(|to| {
            let cost = measure_gap(word, &words[to], is_mark(texts[from]) || is_mark(texts[to]))?;
            Some(Link { cost, from, to })
        });
        links.min_by(|a, b| a.cost.total_cmp(&b.cost))
    };
    let mut links: Vec<_> = (0..words.len()).filter_map(find_successor).collect();

    let typical_space = compute_quantile(links.iter().map(|link| link.cost), 0.4).unwrap_or(0.0);
    let min_gutter = (1.5 * typical_space).clamp(MIN_GUTTER, MAX_SPACE);
    let mut has_predecessor = vec![false; words.len()];
    for link in links.iter().filter(|link| link.cost < MAX_SPACE) {
        has_predecessor[link.to] = true;
    }
    links.retain(|&Link { cost: gap, from, to }| {
        if gap < min_gutter {
            return true;
        }
        let neighbourhood = Neighbourhood::new(words, &index, &words[from], &words[to]);
        let is_bullet = texts[from].chars().count() <= MAX_BULLET_CHARACTERS && !has_predecessor[from];
        let is_space = gap <= MAX_SPACE || neighbourhood.is_crossed(min_gutter);
        is_space && (is_bullet || !neighbourhood.is_gutter(min_gutter))
    });
    build_chains(words.len(), links)
}

/// The gap from `word` to `next`, if `next` could continue its line. A mark may sit above or below the axis.
fn measure_gap(word: &TextSegment, next: &TextSegment, has_mark: bool) -> Option<f64> {
    let (outgoing, incoming) = (word.directions[1], next.directions[0]);
    let offset = to_frame(normalize(outgoing + incoming), next.start - word.end) / word.height.max(next.height);
    let is_ahead = offset.x > -0.8 && (next.center() - word.center()).dot(outgoing) > 0.0;
    let is_collinear = offset.y.abs() < if has_mark { 0.6 } else { 0.5 } && outgoing.dot(incoming) > 0.5;
    (is_ahead && is_collinear && word.has_similar_height(next, 2.0)).then_some(offset.x)
}

/// A word of another line, relative to the start of a gap.
struct Neighbour {
    left: f64,
    right: f64,
    /// The distance below the gap.
    y: f64,
}

/// The words around a gap that runs from 0 to `width`, sorted by their left ends.
struct Neighbourhood {
    width: f64,
    words: Vec<Neighbour>,
}

impl Neighbourhood {
    fn new(words: &[TextSegment], index: &SpatialIndex, before: &TextSegment, after: &TextSegment) -> Self {
        let direction = normalize(before.directions[1] + after.directions[0]);
        let height = before.height.max(after.height);
        let to_local = |point| to_frame(direction, point - before.end) / height;
        let mut words: Vec<_> = index
            .find_intersecting(build_search_box(before.end, direction, MAX_CROSSED_GAP * height, GUTTER_DEPTH * height))
            .into_iter()
            .map(|word| &words[word])
            .filter(|word| word.has_similar_height(before, 1.5))
            .map(|word| Neighbour {
                left: to_local(word.start).x,
                right: to_local(word.end).x,
                y: to_local(word.center()).y,
            })
            .filter(|word| word.y.abs() > 0.5)
            .collect();
        words.sort_by(|a, b| a.left.total_cmp(&b.left));
        Self { width: to_local(after.start).x, words }
    }

    /// The right edges of the parts of the gap, `min_width` or wider, that no word within `y_range` covers.
    fn find_channels(&self, y_range: &RangeInclusive<f64>, min_width: f64) -> Vec<f64> {
        let mut channels = Vec::new();
        let mut covered_until = 0.0_f64;
        for word in self.words.iter().filter(|word| y_range.contains(&word.y)) {
            channels.push(covered_until..word.left.min(self.width));
            covered_until = covered_until.max(word.right);
        }
        channels.push(covered_until..self.width);
        channels
            .into_iter()
            .filter(|channel| channel.end - channel.start >= min_width)
            .map(|channel| channel.end)
            .collect()
    }

    /// Whether the adjacent lines run across the gap.
    fn is_crossed(&self, min_width: f64) -> bool {
        self.find_channels(&(-2.5..=2.5), min_width).is_empty()
    }

    /// Whether the gap continues up or down, with other lines starting flush at its right.
    fn is_gutter(&self, min_width: f64) -> bool {
        [-GUTTER_DEPTH..=0.0, -GUTTER_DEPTH / 2.0..=GUTTER_DEPTH / 2.0, 0.0..=GUTTER_DEPTH].iter().any(|y_range| {
            let count_flush = |edge: f64| {
                self.words.iter().filter(|word| y_range.contains(&word.y) && (word.left - edge).abs() < 0.4).count()
            };
            self.find_channels(y_range, min_width).into_iter().any(|edge| count_flush(edge) >= 2)
        })
    }
}
