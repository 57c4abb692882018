//! Paragraphs into reading order by recursive XY cut: the page is split into bands and columns in turn.

use std::ops::Range;

use super::text_segment::PageFrame;
use super::{Line, ReadingOrder};
use crate::Rect;

/// A line that is this many text heights from two others lies between them, and not beside one.
const MIN_LINE_PITCH: f64 = 0.8;

/// A paragraph, and its box in the page's frame.
struct Block {
    lines: Vec<usize>,
    bounds: Rect,
    /// Whether it may be part of a column: it has several lines, or one of running text.
    is_column_text: bool,
}

pub(super) fn sort_paragraphs(
    paragraphs: Vec<Vec<usize>>,
    lines: &[Line],
    frame: PageFrame,
    order: ReadingOrder,
) -> Vec<Vec<usize>> {
    // Half of a line's height is left out, so that lines that touch can still be cut apart.
    let get_core = |&line: &usize| {
        let segment = &lines[line].segment;
        Rect::from_points(frame.transform(segment.start), frame.transform(segment.end))
            .inflate(0.0, segment.height / 4.0)
    };
    let make_block = |members: Vec<usize>| {
        let bounds = members.iter().map(get_core).reduce(|a, b| a.union(b));
        let is_column_text = members.len() > 1 || members.iter().any(|&line| lines[line].is_prose);
        Block { lines: members, bounds: bounds.unwrap_or_default(), is_column_text }
    };
    let blocks: Vec<_> = split_interleaved(paragraphs, lines, frame, order).into_iter().map(make_block).collect();

    let mut pending = vec![blocks.iter().collect::<Vec<_>>()];
    let mut sorted = Vec::new();
    while let Some(region) = pending.pop() {
        let bands = split_bands(&region, order);
        let parts = if bands.len() > 1 || order == ReadingOrder::Rows { bands } else { split_columns(&region) };
        if parts.len() > 1 {
            pending.extend(parts.into_iter().rev());
        } else {
            let by_top = split_at_gaps(&region, |bounds| bounds.y0..f64::INFINITY).concat();
            sorted.extend(by_top.iter().map(|block| block.lines.clone()));
        }
    }
    sorted
}

/// Ends a paragraph where another line lies between two of its own, as a receipt's quantities lie between its items.
fn split_interleaved(
    paragraphs: Vec<Vec<usize>>,
    lines: &[Line],
    frame: PageFrame,
    order: ReadingOrder,
) -> Vec<Vec<usize>> {
    let get_y = |line: &Line| frame.transform(line.segment.center()).y;
    let is_cell = |line: &Line| order == ReadingOrder::Rows || order == ReadingOrder::Auto && !line.is_prose;
    let mut positions: Vec<_> =
        lines.iter().filter(|line| is_cell(line) && frame.is_aligned(&line.segment)).map(get_y).collect();
    positions.sort_by(f64::total_cmp);
    let is_contiguous = |&above: &usize, &below: &usize| {
        let (above, below) = (&lines[above], &lines[below]);
        let margin = if order == ReadingOrder::Rows { 0.1 } else { MIN_LINE_PITCH } * above.segment.height;
        let next = positions.get(positions.partition_point(|&y| y <= get_y(above) + margin));
        !is_cell(above) || next.is_none_or(|&y| y >= get_y(below) - margin)
    };
    paragraphs.iter().flat_map(|paragraph| paragraph.chunk_by(is_contiguous)).map(<[_]>::to_vec).collect()
}

/// Cuts across the page, but not through columns that continue below the cut.
fn split_bands<'a>(region: &[&'a Block], order: ReadingOrder) -> Vec<Vec<&'a Block>> {
    let count_columns = |band: &[&Block]| split_columns(band).len();
    let has_columns = |band: &[&Block]| match order {
        ReadingOrder::Auto => band.iter().any(|block| block.is_column_text) && count_columns(band) > 1,
        ReadingOrder::Columns => count_columns(band) > 1,
        ReadingOrder::Rows => false,
    };
    let mut bands: Vec<Vec<&Block>> = Vec::new();
    for band in split_at_gaps(region, |bounds| bounds.y0..bounds.y1) {
        bands.push(band);
        while let [.., above, below] = &mut bands[..]
            && (has_columns(above) || has_columns(below))
            && count_columns(&[&above[..], below].concat()) >= count_columns(above).max(count_columns(below))
        {
            above.append(below);
            bands.pop();
        }
    }
    bands
}

fn split_columns<'a>(region: &[&'a Block]) -> Vec<Vec<&'a Block>> {
    split_at_gaps(region, |bounds| bounds.x0..bounds.x1)
}

/// Sorts blocks by their projections on an axis, and splits them wherever no projection covers the axis.
fn split_at_gaps<'a>(region: &[&'a Block], project: impl Fn(Rect) -> Range<f64>) -> Vec<Vec<&'a Block>> {
    let mut blocks = region.to_vec();
    blocks.sort_by(|a, b| project(a.bounds).start.total_cmp(&project(b.bounds).start));
    let mut parts: Vec<Vec<_>> = Vec::new();
    let mut covered_until = f64::NEG_INFINITY;
    for block in blocks {
        let projection = project(block.bounds);
        match parts.last_mut() {
            Some(part) if projection.start <= covered_until => part.push(block),
            _ => parts.push(vec![block]),
        }
        covered_until = covered_until.max(projection.end);
    }
    parts
}
