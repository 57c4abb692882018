//! End-to-end matching: a prediction is paired with one label, and is a true positive if their texts are equal.

use std::collections::BTreeMap;

use rapidfuzz::distance::levenshtein;

use super::{MatchResult, MatchStatus, Options, Rule, rank_by_score};
use crate::geometry::SpatialIndex;
use crate::geometry::{self, Region};
use crate::{Instance, Point};

pub(super) fn match_predictions(
    rule: Rule,
    options: Options,
    truth: &[Instance],
    predicted: &[Instance],
) -> MatchResult {
    let expected: Vec<_> = truth.iter().map(|label| options.get_expected_text(label)).collect();
    let mut result = MatchResult::new(expected.iter().map(Option::is_some), predicted.len());
    let candidates = Candidates::new(rule, options, truth);
    for index in rank_by_score(predicted) {
        let text = options.fold_case(predicted[index].text.as_deref().unwrap_or_default());
        let is_match = |label: usize| result.is_unmatched(label) && expected[label].as_ref() == Some(&text);
        match candidates.find_label(&predicted[index], &text, &result, is_match) {
            _ if text.is_empty() => result.predictions[index] = MatchStatus::Ignored,
            Some(label) if is_match(label) => result.add_match(index, label),
            Some(label) if expected[label].is_none() => result.predictions[index] = MatchStatus::Ignored,
            _ => {}
        }
    }
    result
}

/// The labels, in the form that a rule compares.
enum Candidates {
    Points(SpatialIndex),
    Outlines(Vec<Vec<Point>>),
    Regions(Rule, Vec<Region>, SpatialIndex),
    /// The labels that have each text.
    Texts(BTreeMap<String, Vec<usize>>),
}

impl Candidates {
    fn new(rule: Rule, options: Options, truth: &[Instance]) -> Self {
        let labels = truth.iter();
        let corner = |label: &Instance| label.outline().map(|outline| outline[0]).or(label.point);
        let points = |get_point: fn(&Instance) -> Option<Point>| {
            Self::Points(SpatialIndex::from_points(truth.iter().map(get_point)))
        };
        match rule {
            Rule::TopLeft => points(corner),
            Rule::Inside => Self::Outlines(labels.map(|label| label.outline().unwrap_or_default()).collect()),
            Rule::Rect | Rule::Polygon => {
                let regions: Vec<Region> = labels.map(|label| build_region(rule, label)).collect();
                let index = SpatialIndex::new(regions.iter().map(|region| Some(region.bounds())));
                Self::Regions(rule, regions, index)
            }
            Rule::Text => {
                let mut texts = BTreeMap::<_, Vec<usize>>::new();
                for (index, label) in labels.enumerate() {
                    texts
                        .entry(options.get_expected_text(label).unwrap_or_else(|| options.fold_case(label.name())))
                        .or_default()
                        .push(index);
                }
                Self::Texts(texts)
            }
            _ => points(Instance::location),
        }
    }

    /// The label that a prediction is paired with. Among several, one that makes it a true positive wins.
    fn find_label(
        &self,
        prediction: &Instance,
        text: &str,
        state: &MatchResult,
        is_match: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let is_ignored = |label: usize| state.ground_truth[label] == MatchStatus::Ignored;

        match self {
            Self::Points(points) => points.find_nearest(prediction.location()?),
            Self::Outlines(outlines) => {
                let at = prediction.location()?;
                (0..outlines.len())
                    .filter(|&label| geometry::contains(&outlines[label], at))
                    .max_by_key(|&label| (is_match(label), is_ignored(label)))
            }
            Self::Regions(rule, regions, index) => {
                let own = build_region(*rule, prediction);
                let mut labels = index.find_intersecting(own.bounds()).into_iter();
                let covers = |label: usize| is_ignored(label) && own.overlap(&regions[label]) > own.area() / 2.0;
                let found = labels.clone().find(|&label| is_match(label) && own.iou(&regions[label]) >= 0.5);
                found.or_else(|| labels.find(|&label| covers(label)))
            }
            Self::Texts(texts) => {
                let rank = |label: usize| (!is_match(label), is_ignored(label), label);
                if let Some(same) = texts.get(text) {
                    return same.iter().copied().min_by_key(|&label| rank(label));
                }
                let gap = levenshtein::BatchComparator::new(text.chars());
                let gaps =
                    texts.iter().flat_map(|(other, labels)| std::iter::repeat(gap.distance(other.chars())).zip(labels));
                gaps.min_by_key(|&(gap, &label)| (gap, rank(label))).map(|(_, &label)| label)
            }
        }
    }
}

fn build_region(rule: Rule, instance: &Instance) -> Region {
    let polygon = match rule {
        Rule::Rect => instance.bounds().map(|rect| geometry::corners(rect).into()),
        _ => instance.outline(),
    };
    Region::new(polygon.as_deref())
}

impl Options {
    /// `text` as it is compared.
    pub fn fold_case(self, text: &str) -> String {
        if self.case_sensitive { text.to_owned() } else { text.to_uppercase() }
    }

    /// What a prediction must read, or nothing if the label is not scored.
    pub(crate) fn get_expected_text(self, label: &Instance) -> Option<String> {
        let text = label.text.as_deref().filter(|text| !text.is_empty() && !label.is_ignored())?;
        Some(self.fold_case(if self.word_spotting { to_dictionary_word(text)? } else { text }))
    }
}

/// ICDAR's word-spotting rule: three letters or more, once `'s` and outer punctuation are gone.
fn to_dictionary_word(text: &str) -> Option<&str> {
    let stem = text.strip_suffix("'s").or(text.strip_suffix("'S")).unwrap_or(text);
    let word = stem.trim_matches('-').trim_matches(|c: char| c.is_whitespace() || "'!?.:,*\"()·[]/".contains(c));
    let is_letter =
        |c| matches!(c, 'a'..='z' | 'A'..='Z' | 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ƿ' | 'Ǆ'..='ɿ' | 'Ά' | 'Έ'..='Ͽ' | '-');
    (word.chars().count() >= 3 && word.chars().all(is_letter)).then_some(word)
}
