//! Line fragments into rows. A gap between fragments is bridged unless it is part of a gutter between columns.
//!
//! Distances are in text heights, in the page's frame.

use super::prose::Role;
use super::text_segment::PageFrame;
use super::{Line, Link, ReadingOrder, build_chains};
use crate::Rect;
use crate::geometry::SpatialIndex;

/// The largest vertical offset between the axes of fragments in one row.
const MAX_ROW_OFFSET: f64 = 0.6;
/// The largest ratio of their heights. A total is often printed at double height.
const MAX_HEIGHT_RATIO: f64 = 2.4;
/// The same limits for two cells of plain text, which could also be two signs in a photograph.
const MAX_TEXT_ROW_OFFSET: f64 = 0.45;
const MAX_TEXT_HEIGHT_RATIO: f64 = 1.5;
/// White space of at most this many lines, this close to a paragraph that spans it, is left by unread words.
const MAX_HOLE_LINES: f64 = 2.0;
const MAX_HOLE_PITCH: f64 = 4.0;
/// How far up and down a gutter is followed, and the tallest blank band that it may cross.
const MAX_GUTTER_LENGTH: f64 = 40.0;
const MAX_BLANK_BAND: f64 = 6.0;
const MIN_GUTTER_WIDTH: f64 = 0.5;
/// A fragment of this many words is a line of text, not a cell beside a paragraph.
const MIN_SENTENCE_WORDS: usize = 5;

/// The indices of `fragments` by row, each from left to right.
pub(super) fn link_fragments(
    fragments: &[Line],
    roles: &[Role],
    frame: PageFrame,
    order: ReadingOrder,
) -> Vec<Vec<usize>> {
    let page = Page::new(fragments, roles, frame);
    let links = (0..fragments.len()).filter_map(|from| {
        let to = page.right_neighbours[from]?;
        let is_gutter = match order {
            ReadingOrder::Rows => false,
            ReadingOrder::Columns => page.trace_channel(from, to).sides.iter().all(|side| side.len() > 1),
            ReadingOrder::Auto => page.separates_columns(&page.trace_channel(from, to)),
        };
        (!is_gutter).then(|| Link { cost: page.measure_cost(from, to), from, to })
    });
    build_chains(fragments.len(), links.collect())
}

/// The white space that runs up and down from a gap.
struct Channel {
    /// The fragments along its left and its right.
    sides: [Vec<usize>; 2],
    /// Whether the next line at either end is running text that spans it.
    ends_in_prose: bool,
}

struct Page<'a> {
    fragments: &'a [Line],
    roles: &'a [Role],
    /// The box around each fragment's axis.
    axes: Vec<Rect>,
    /// Holds the fragments that are parallel to the page.
    index: SpatialIndex,
    right_neighbours: Vec<Option<usize>>,
    left_neighbours: Vec<Option<usize>>,
}

impl<'a> Page<'a> {
    fn new(fragments: &'a [Line], roles: &'a [Role], frame: PageFrame) -> Self {
        let get_axis =
            |line: &Line| Rect::from_points(frame.transform(line.segment.start), frame.transform(line.segment.end));
        let axes: Vec<_> = fragments.iter().map(get_axis).collect();
        let is_aligned = |&fragment: &usize| frame.is_aligned(&fragments[fragment].segment);
        let index =
            SpatialIndex::new((0..fragments.len()).map(|fragment| is_aligned(&fragment).then(|| axes[fragment])));
        let unlinked = vec![None; fragments.len()];
        let mut page =
            Self { fragments, roles, axes, index, right_neighbours: unlinked.clone(), left_neighbours: unlinked };
        let links = (0..fragments.len()).filter(is_aligned).flat_map(|from| page.find_links(from)).collect();
        for row in build_chains(fragments.len(), links) {
            for &[from, to] in row.array_windows() {
                page.right_neighbours[from] = Some(to);
                page.left_neighbours[to] = Some(from);
            }
        }
        page
    }

    fn get_height(&self, fragment: usize) -> f64 {
        self.fragments[fragment].segment.height
    }

    fn get_y(&self, fragment: usize) -> f64 {
        self.axes[fragment].center().y
    }

    /// The vertical offset between two fragments, in heights of the taller one.
    fn measure_offset(&self, from: usize, to: usize) -> f64 {
        (self.get_y(to) - self.get_y(from)).abs() / self.get_height(from).max(self.get_height(to))
    }

    /// The gap between two fragments, increased by their misalignment.
    fn measure_cost(&self, from: usize, to: usize) -> f64 {
        let gap = (self.axes[to].x0 - self.axes[from].x1).max(0.0) / self.get_height(from);
        (gap + 1.0) * (1.0 + self.measure_offset(from, to))
    }

    /// Links to the nearest fragments that are in the same row as `from`, on its right.
    fn find_links(&self, from: usize) -> Vec<Link> {
        let (axis, height) = (self.axes[from], self.get_height(from));
        let strip = Rect::new(axis.x1, axis.y0, f64::MAX, axis.y1).inflate(0.0, MAX_HEIGHT_RATIO * height);
        let is_in_row = |&to: &usize| {
            self.axes[to].x0 > (axis.x1 - height).max(axis.x0)
                && self.measure_offset(from, to) < MAX_ROW_OFFSET
                && self.fragments[from].segment.has_similar_height(&self.fragments[to].segment, MAX_HEIGHT_RATIO)
        };
        let candidates: Vec<_> = self.index.find_intersecting(strip).into_iter().filter(is_in_row).collect();
        let nearest_end = candidates.iter().map(|&to| self.axes[to].x1).fold(f64::INFINITY, f64::min);
        let nearest = candidates.into_iter().filter(|&to| self.axes[to].x0 <= nearest_end);
        nearest.map(|to| Link { cost: self.measure_cost(from, to), from, to }).collect()
    }

    /// Follows the white space between `from` and `to` up and down.
    fn trace_channel(&self, from: usize, to: usize) -> Channel {
        let height = self.get_height(from).max(self.get_height(to));
        let origin = self.get_y(from).midpoint(self.get_y(to));
        let mut sides = [vec![from], vec![to]];
        let mut ends_in_prose = false;
        for sign in [-1.0, 1.0] {
            let region =
                Rect::new(self.axes[from].x0, origin, self.axes[to].x1, origin + sign * MAX_GUTTER_LENGTH * height);
            let get_distance = |fragment: usize| sign * (self.get_y(fragment) - origin) / height;
            let is_beyond = |&fragment: &usize| fragment != from && fragment != to && get_distance(fragment) > 0.0;
            let mut nearby: Vec<_> = self.index.find_intersecting(region).into_iter().filter(is_beyond).collect();
            nearby.sort_by(|&a, &b| get_distance(a).total_cmp(&get_distance(b)));

            let (mut left, mut right) = (self.axes[from].x1, self.axes[to].x0);
            let mut distance = 0.0;
            let is_passed = |&fragment: &usize| {
                let axis = self.axes[fragment];
                let is_left = right - axis.x1 >= axis.x0 - left;
                let narrowed = if is_left { (left.max(axis.x1), right) } else { (left, right.min(axis.x0)) };
                let is_open = narrowed.1 - narrowed.0 >= MIN_GUTTER_WIDTH * height
                    && get_distance(fragment) - distance <= MAX_BLANK_BAND;
                if is_open {
                    (left, right) = narrowed;
                    distance = get_distance(fragment);
                }
                is_open
            };
            let passed: Vec<_> = nearby.iter().copied().take_while(is_passed).collect();
            ends_in_prose |= nearby.get(passed.len()).is_some_and(|&blocker| {
                self.fragments[blocker].is_prose && get_distance(blocker) - distance <= MAX_HOLE_PITCH
            });
            let is_left = |fragment: usize| self.axes[fragment].center().x < left.midpoint(right);
            for fragment in passed {
                let inner_neighbours = if is_left(fragment) { &self.right_neighbours } else { &self.left_neighbours };
                if inner_neighbours[fragment].is_none_or(|neighbour| is_left(neighbour) != is_left(fragment)) {
                    sides[usize::from(!is_left(fragment))].push(fragment);
                }
            }
        }
        Channel { sides, ends_in_prose }
    }

    /// Whether the two sides of `channel` are independent columns, and not cells of the same rows.
    fn separates_columns(&self, channel: &Channel) -> bool {
        let [left, right] = &channel.sides;
        let (shorter, longer) = (left.len().min(right.len()) as f64, left.len().max(right.len()) as f64);
        let has_prose = |side: &[usize]| side.iter().any(|&fragment| self.fragments[fragment].is_prose);
        if channel.ends_in_prose && longer <= MAX_HOLE_LINES {
            return false;
        }
        if has_prose(left) && has_prose(right) {
            return true;
        }
        let find_pair = |&from: &usize| Some((from, self.right_neighbours[from].filter(|to| right.contains(to))?));
        let pairs: Vec<_> = left.iter().filter_map(find_pair).collect();
        let is_complete_grid = pairs.len() as f64 >= 0.9 * longer;
        let is_row = |&&(from, to): &&(usize, usize)| {
            let (first, second) = (&self.fragments[from], &self.fragments[to]);
            let roles = [self.roles[from], self.roles[to]];
            let is_typeset_together = self.measure_offset(from, to) < MAX_TEXT_ROW_OFFSET
                && first.segment.has_similar_height(&second.segment, MAX_TEXT_HEIGHT_RATIO);
            // A cell beside a paragraph is short, and level with its first line.
            let is_beside_prose =
                roles.contains(&Role::Continuation) || first.is_prose && second.words.len() >= MIN_SENTENCE_WORDS;
            roles.contains(&Role::Field) || is_typeset_together && (is_complete_grid || !is_beside_prose)
        };
        pairs.iter().filter(is_row).count() as f64 <= shorter / 2.0
    }
}
