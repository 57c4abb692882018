//! A word or a line, reduced to its axis and its height.

use super::compute_quantile;
use crate::geometry::SpatialIndex;
use crate::{Instance, Point, Rect, Vec2, geometry};

/// A character's width over its height, for words that are only a point.
const CHARACTER_WIDTH: f64 = 0.5;
/// Coordinates beyond this are not positions in an image.
const MAX_COORDINATE: f64 = 1e12;
/// The cosine of the largest angle between a line and its page: 15 degrees.
const MIN_PAGE_ALIGNMENT: f64 = 0.966;
/// A mark takes its direction from a word within this many of that word's heights.
const MAX_MARK_DISTANCE: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct TextSegment {
    /// The midpoint of the leading edge.
    pub start: Point,
    /// The midpoint of the trailing edge.
    pub end: Point,
    /// The unit reading direction at the start and at the end.
    pub directions: [Vec2; 2],
    pub height: f64,
}

impl TextSegment {
    /// The least-squares line through `words`, which are in reading order, with their median height.
    pub fn fit_line(words: &[Self]) -> Option<Self> {
        let (first, last) = (words.first()?, words.last()?);
        let chord = normalize(last.end - first.start);
        // Each word weighs as its length, which keeps a raised or lowered mark from tilting the line.
        let samples = words.iter().flat_map(|word| {
            [word.start, word.end].map(|point| (to_frame(chord, point - first.start), word.length() + 1e-9))
        });
        let total_weight: f64 = samples.clone().map(|(_, weight)| weight).sum();
        let mean = samples.clone().map(|(point, weight)| point * weight).sum::<Vec2>() / total_weight;
        let axis = samples.map(|(point, weight)| (point - mean) * (point.x - mean.x) * weight).sum::<Vec2>();
        let from_frame = |offset: Vec2| chord * offset.x + chord.turn_90() * offset.y;
        let direction = from_frame(normalize(axis));
        let center = first.start + from_frame(mean);
        let project = |point: Point| center + direction * direction.dot(point - center);
        let height = compute_quantile(words.iter().map(|word| word.height), 0.5)?;
        Some(Self { start: project(first.start), end: project(last.end), directions: [direction; 2], height })
    }

    pub fn center(&self) -> Point {
        self.start.midpoint(self.end)
    }

    pub fn length(&self) -> f64 {
        self.start.distance(self.end)
    }

    /// Whether the taller of the two is at most `max_ratio` times as tall as the other.
    pub fn has_similar_height(&self, other: &Self, max_ratio: f64) -> bool {
        self.height.max(other.height) <= max_ratio * self.height.min(other.height)
    }

    fn from_outline(word: &Instance) -> Option<Self> {
        let outline = if word.chars.is_empty() { word.outline()? } else { geometry::outline_of(&word.chars) };
        let (top, bottom) = geometry::edges(&outline);
        let interpolate = |fraction| {
            geometry::interpolate_polyline(&top, fraction).midpoint(geometry::interpolate_polyline(&bottom, fraction))
        };
        let height = geometry::text_height(&outline);
        // A direction is measured over two heights at least: one character's is too noisy.
        let fraction = (2.0 * height / geometry::length(&top)).clamp(0.4, 1.0);
        let (start, end) = (interpolate(0.0), interpolate(1.0));
        let directions = [normalize(interpolate(fraction) - start), normalize(end - interpolate(1.0 - fraction))];
        (height > 0.0 && outline.iter().all(is_plausible)).then_some(Self { start, end, directions, height })
    }

    fn from_center(center: Point, direction: Vec2, length: f64, height: f64) -> Self {
        let half = direction * length / 2.0;
        Self { start: center - half, end: center + half, directions: [direction; 2], height }
    }
}

fn is_plausible(point: &Point) -> bool {
    point.x.abs() + point.y.abs() < MAX_COORDINATE
}

/// Whether `text` is only punctuation or symbols, such as a dash or a colon.
pub(super) fn is_mark(text: &str) -> bool {
    !text.contains(char::is_alphanumeric)
}

/// A segment for each word that has a location.
pub(crate) fn estimate_segments(words: &[Instance]) -> Vec<Option<TextSegment>> {
    let locations: Vec<_> = words.iter().map(|word| word.location().filter(is_plausible)).collect();
    let outlined: Vec<_> = words.iter().map(TextSegment::from_outline).collect();
    let height = compute_quantile(outlined.iter().flatten().map(|segment| segment.height), 0.5)
        .unwrap_or_else(|| estimate_height_from_points(words, &locations));
    let estimate = |index: usize| {
        let length = words[index].name().chars().count() as f64 * CHARACTER_WIDTH * height;
        let location = locations[index]?;
        outlined[index].or(Some(TextSegment::from_center(location, Vec2::new(1.0, 0.0), length, height)))
    };
    let mut segments: Vec<_> = (0..words.len()).map(estimate).collect();
    orient_marks(&mut segments, words);
    segments
}

/// Gives each mark and single character the direction of the nearest word, and each mark its height too.
///
/// Their own shapes say little: a dash is flat, and looks the same upside down.
fn orient_marks(segments: &mut [Option<TextSegment>], words: &[Instance]) {
    let is_ambiguous = |word: &Instance| is_mark(word.name()) || word.name().chars().count() == 1;
    let references: Vec<_> =
        segments.iter().zip(words).filter_map(|(segment, word)| segment.filter(|_| !is_ambiguous(word))).collect();
    // Entry `2 * i` is the start of reference `i`, and the next entry is its end.
    let ends: Vec<_> = references.iter().flat_map(|word| [word.start, word.end]).collect();
    let index = SpatialIndex::from_points(ends.iter().copied().map(Some));
    for (segment, word) in segments.iter_mut().zip(words).filter(|(_, word)| is_ambiguous(word)) {
        if let Some(segment) = segment
            && let Some(end) = index.find_nearest(segment.center())
        {
            let reference = &references[end / 2];
            let direction = reference.directions[end % 2];
            let is_reversed = direction.dot(segment.directions[0]) < -MIN_PAGE_ALIGNMENT;
            if is_reversed || segment.center().distance(ends[end]) < MAX_MARK_DISTANCE * reference.height {
                let height = if is_mark(word.name()) { reference.height } else { segment.height };
                *segment = TextSegment::from_center(segment.center(), direction, segment.length(), height);
            }
        }
    }
}

/// The text height at which a typical word, known only by its point, just clears its neighbours.
fn estimate_height_from_points(words: &[Instance], locations: &[Option<Point>]) -> f64 {
    const LINE_PITCH: f64 = 1.2;
    const SAMPLE_COUNT: usize = 64;
    let get_width = |index: usize| (words[index].name().chars().count() + 1) as f64 * CHARACTER_WIDTH;
    let compute_max_height = |a: usize, b: usize| {
        let offset = locations[a]? - locations[b]?;
        let height = (2.0 * offset.x.abs() / (get_width(a) + get_width(b))).max(offset.y.abs() / LINE_PITCH);
        (height > 0.0).then_some(height)
    };
    let samples = (0..words.len()).step_by(words.len() / SAMPLE_COUNT + 1);
    let heights =
        samples.filter_map(|a| (0..words.len()).filter_map(|b| compute_max_height(a, b)).min_by(f64::total_cmp));
    compute_quantile(heights, 0.5).unwrap_or(1.0)
}

/// A unit vector; rightwards for the zero vector.
pub(super) fn normalize(vector: Vec2) -> Vec2 {
    if vector.hypot() > 1e-9 { vector.normalize() } else { Vec2::new(1.0, 0.0) }
}

/// `offset` as `x` along a reading `direction`, and `y` down the page that the direction implies.
pub(super) fn to_frame(direction: Vec2, offset: Vec2) -> Vec2 {
    Vec2::new(direction.dot(offset), direction.cross(offset))
}

/// Coordinates in which the page's lines are horizontal.
#[derive(Clone, Copy)]
pub(super) struct PageFrame(Vec2);

impl PageFrame {
    /// The mean direction of the lines that agree with most of the text. Long lines measure it best.
    pub fn estimate<'a>(lines: impl Iterator<Item = &'a TextSegment> + Clone) -> Self {
        let rough = Self(normalize(lines.clone().map(|line| line.end - line.start).sum()));
        let sum =
            lines.filter(|line| rough.is_aligned(line)).map(|line| (line.end - line.start) * line.length().powi(2));
        Self(normalize(sum.sum::<Vec2>() + rough.0))
    }

    pub fn is_aligned(self, segment: &TextSegment) -> bool {
        self.0.dot(segment.directions[0]) > MIN_PAGE_ALIGNMENT
    }

    pub fn transform(self, point: Point) -> Point {
        to_frame(self.0, point.to_vec2()).to_point()
    }
}

/// Indexes segments by the boxes around their axes.
pub(super) fn index_segments<'a>(segments: impl Iterator<Item = &'a TextSegment>) -> SpatialIndex {
    SpatialIndex::new(segments.map(|segment| Some(Rect::from_points(segment.start, segment.end))))
}

/// The box around all that is within `along` and `across` of `center`, measured in the frame of `direction`.
pub(super) fn build_search_box(center: Point, direction: Vec2, along: f64, across: f64) -> Rect {
    let (x, y) = (direction.x.abs(), direction.y.abs());
    Rect::from_points(center, center).inflate(x * along + y * across, y * along + x * across)
}
