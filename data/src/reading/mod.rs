//! Reading order: words into line fragments, fragments into rows, lines into paragraphs, and an XY cut of those.

mod line_grouping;
mod paragraph_grouping;
mod prose;
mod row_grouping;
#[cfg(test)]
mod tests;
mod text_segment;
mod xy_cut;

use crate::Instance;
use text_segment::PageFrame;
pub(crate) use text_segment::{TextSegment, estimate_segments};

/// How text that stands side by side is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ReadingOrder {
    /// Running text by columns; receipts, tables and forms by rows. The choice is made for each gap.
    #[default]
    Auto,
    /// Across the whole page, from top to bottom.
    Rows,
    /// Down each column, from left to right.
    Columns,
}

/// Words that are read in sequence: a whole line, or its part between two wide gaps.
struct Line {
    words: Vec<usize>,
    segment: TextSegment,
    /// Whether it is part of running text.
    is_prose: bool,
}

impl Line {
    /// `words` indexes `segments`, and is not empty.
    fn new(words: Vec<usize>, segments: &[TextSegment]) -> Self {
        let members: Vec<_> = words.iter().map(|&word| segments[word]).collect();
        Self { segment: TextSegment::fit_line(&members).expect("a line has a word"), words, is_prose: false }
    }
}

/// The words' indices by paragraph and line, in the given reading `order`.
///
/// Lines may be rotated or curved. Words with no location come last, one a paragraph.
pub fn group_words(words: &[Instance], order: ReadingOrder) -> Vec<Vec<Vec<usize>>> {
    let estimates = estimate_segments(words);
    let (located, unlocated): (Vec<_>, Vec<_>) = (0..words.len()).partition(|&index| estimates[index].is_some());
    let segments: Vec<_> = estimates.into_iter().flatten().collect();
    let texts: Vec<_> = located.iter().map(|&index| words[index].name()).collect();

    let fragments = line_grouping::link_words(&segments, &texts);
    let mut fragments: Vec<_> = fragments.into_iter().map(|fragment| Line::new(fragment, &segments)).collect();
    let frame = PageFrame::estimate(fragments.iter().map(|fragment| &fragment.segment));
    let roles = prose::classify_fragments(&mut fragments, &segments, &texts);
    let join_row = |row: Vec<usize>| Line {
        is_prose: row.iter().any(|&fragment| fragments[fragment].is_prose),
        ..Line::new(row.iter().flat_map(|&fragment| &fragments[fragment].words).copied().collect(), &segments)
    };
    let lines: Vec<_> =
        row_grouping::link_fragments(&fragments, &roles, frame, order).into_iter().map(join_row).collect();
    let paragraphs = xy_cut::sort_paragraphs(
        paragraph_grouping::link_lines(&lines, paragraph_grouping::MAX_PITCH),
        &lines,
        frame,
        order,
    );

    let list_words = |&line: &usize| lines[line].words.iter().map(|&word| located[word]).collect();
    let paragraphs = paragraphs.iter().map(|paragraph| paragraph.iter().map(list_words).collect());
    paragraphs.chain(unlocated.into_iter().map(|word| vec![vec![word]])).collect()
}

/// As [`group_words`], with [`ReadingOrder::Auto`].
pub fn paragraphs(words: &[Instance]) -> Vec<Vec<Vec<usize>>> {
    group_words(words, ReadingOrder::Auto)
}

/// The words' indices by line, in reading order.
pub fn lines(words: &[Instance]) -> Vec<Vec<usize>> {
    paragraphs(words).concat()
}

/// The words as plain text, each line ended by a line break.
pub fn text(words: &[Instance]) -> String {
    let format_line =
        |line: &Vec<usize>| line.iter().map(|&word| words[word].name()).collect::<Vec<_>>().join(" ") + "\n";
    lines(words).iter().map(format_line).collect()
}

/// A candidate for `to` to follow `from`.
#[derive(Clone, Copy)]
struct Link {
    cost: f64,
    from: usize,
    to: usize,
}

/// Joins `count` items into chains, greedily by cost. A link is skipped if an end is taken or it would close a cycle.
fn build_chains(count: usize, mut links: Vec<Link>) -> Vec<Vec<usize>> {
    links.sort_by(|a, b| a.cost.total_cmp(&b.cost).then((a.from, a.to).cmp(&(b.from, b.to))));
    let mut next = vec![None; count];
    let mut is_head = vec![true; count];
    // For the item at either end of a chain, the item at its other end.
    let mut other_end: Vec<_> = (0..count).collect();
    for Link { from, to, .. } in links {
        if next[from].is_none() && is_head[to] && other_end[from] != to {
            let (head, tail) = (other_end[from], other_end[to]);
            next[from] = Some(to);
            is_head[to] = false;
            other_end[head] = tail;
            other_end[tail] = head;
        }
    }
    let follow_chain = |head| std::iter::successors(Some(head), |&item: &usize| next[item]).collect();
    (0..count).filter(|&item| is_head[item]).map(follow_chain).collect()
}

/// The value that `fraction` of `values` are below.
fn compute_quantile(values: impl Iterator<Item = f64>, fraction: f64) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * fraction) as usize).copied()
}

/// The fraction of `flags` that are true, or 0 of none.
fn compute_fraction(flags: impl IntoIterator<Item = bool>) -> f64 {
    let (true_count, count) = flags.into_iter().fold((0, 0), |(trues, all), flag| (trues + u32::from(flag), all + 1));
    f64::from(true_count) / f64::from(count.max(1))
}
