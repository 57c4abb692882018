//! Words in lines, and lines in paragraphs.

use std::collections::BTreeMap;

use crate::reading::ReadingOrder;
use crate::{Instance, Point, geometry, reading};

/// Sets each word's `line` and `paragraph` by geometry, and sorts the words into reading order.
pub fn arrange(words: Vec<Instance>) -> Vec<Instance> {
    arrange_in_order(words, ReadingOrder::Auto)
}

/// As [`arrange`], with the choice between rows and columns made by `order`.
pub fn arrange_in_order(mut words: Vec<Instance>, order: ReadingOrder) -> Vec<Instance> {
    let paragraphs = reading::group_words(&words, order);
    let lines =
        paragraphs.iter().enumerate().flat_map(|(paragraph, lines)| lines.iter().map(move |line| (paragraph, line)));
    let mut arranged = Vec::with_capacity(words.len());
    for (line, (paragraph, members)) in lines.enumerate() {
        let take_word = |&word: &usize| Instance {
            line: Some(line),
            paragraph: Some(paragraph),
            ..std::mem::take(&mut words[word])
        };
        arranged.extend(members.iter().map(take_word));
    }
    arranged
}

/// Whether the words say which lines they are in.
pub fn is_arranged(words: &[Instance]) -> bool {
    !words.is_empty() && words.iter().all(|word| word.line.is_some())
}

/// The paragraphs that the words say they are in, or else those that geometry finds.
pub fn paragraphs(words: &[Instance]) -> Vec<Paragraph<'_>> {
    let line = |members: Vec<usize>| Line { words: members.into_iter().map(|word| &words[word]).collect() };
    group_indices(words).into_iter().map(|lines| Paragraph { lines: lines.into_iter().map(line).collect() }).collect()
}

/// As [`paragraphs`], as indices into `words`.
pub(crate) fn group_indices(words: &[Instance]) -> Vec<Vec<Vec<usize>>> {
    if !is_arranged(words) {
        return reading::paragraphs(words);
    }
    let mut tree = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (index, word) in words.iter().enumerate() {
        tree.entry(word.paragraph.ok_or(word.line)).or_default().entry(word.line).or_default().push(index);
    }
    tree.into_values().map(|lines| lines.into_values().collect()).collect()
}

/// One line or more.
#[derive(Clone, Debug)]
pub struct Paragraph<'a> {
    /// Its lines, in reading order.
    pub lines: Vec<Line<'a>>,
}

/// One word or more.
#[derive(Clone, Debug)]
pub struct Line<'a> {
    /// Its words, in reading order.
    pub words: Vec<&'a Instance>,
}

impl Paragraph<'_> {
    /// The box around it, turned as its first line is.
    pub fn outline(&self) -> Vec<Point> {
        let outlines: Vec<_> = self.lines.iter().map(Line::outline).collect();
        let direction = outlines.first().map(|line| geometry::reading_direction(line)).unwrap_or_default();
        geometry::oriented_bounds(&outlines.concat(), direction).map(Vec::from).unwrap_or_default()
    }
}

impl Line<'_> {
    /// Its words, with spaces between them.
    pub fn text(&self) -> String {
        self.words.iter().map(|word| word.name()).collect::<Vec<_>>().join(" ")
    }

    /// The text polygon through its words' top and bottom edges.
    pub fn outline(&self) -> Vec<Point> {
        let (tops, bottoms): (Vec<_>, Vec<_>) = self.words.iter().map(|word| geometry::edges(&word.extent())).unzip();
        tops.into_iter().flatten().chain(bottoms.into_iter().flatten().rev()).collect()
    }

    /// Its top and bottom edges as cubic curves.
    pub fn bezier(&self) -> Option<[Point; 8]> {
        geometry::fit_bezier(&self.outline())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::word;

    #[test]
    fn arranged_words_are_numbered_and_sorted_in_reading_order() {
        let words =
            arrange(vec![word("far", 0., 200.), word("two", 36., 0.), word("below", 0., 24.), word("one", 0., 0.)]);
        let positions: Vec<_> =
            words.iter().map(|word| (word.name(), word.line.unwrap(), word.paragraph.unwrap())).collect();
        assert_eq!(positions, [("one", 0, 0), ("two", 0, 0), ("below", 1, 0), ("far", 2, 1)]);
        let line = &paragraphs(&words)[0].lines[0];
        assert_eq!((line.text().as_str(), line.bezier().unwrap()[4]), ("one two", Point::new(66.0, 20.0)));
    }
}
