//! HierText's evaluation (Long et al., 2022) of words, lines and paragraphs.

use std::collections::BTreeMap;

use super::metrics::{Counts, Level, Levels};
use super::{MatchResult, MatchStatus, Options, find_min_cost};
use crate::geometry::{Region, SpatialIndex};
use crate::{HierarchyLevel, Instance};

const MIN_IOU: f64 = 0.5;

/// A word, a line or a paragraph.
struct Entity {
    region: Region,
    /// The text to compare; `None` for a label that is not scored.
    text: Option<String>,
}

struct Matching {
    result: MatchResult,
    /// The sum of the true positives' IoUs.
    iou_sum: f64,
}

pub(super) fn match_words(options: Options, truth: &[Instance], predicted: &[Instance]) -> MatchResult {
    match_level(HierarchyLevel::Word, options, truth, predicted).result
}

/// The metrics at each level that the labels have, of the predictions that reach `threshold`.
pub(super) fn evaluate_levels(options: Options, images: &[(Vec<Instance>, Vec<Instance>)], threshold: f64) -> Levels {
    let evaluate = |level| {
        let mut counts = Counts::default();
        let mut iou_sum = 0.0;
        for (truth, predicted) in images {
            let kept: Vec<_> = predicted.iter().filter(|word| word.confidence() >= threshold).cloned().collect();
            let matching = match_level(level, options, truth, &kept);
            counts.add(&matching.result);
            iou_sum += matching.iou_sum;
        }
        Level::new(counts, iou_sum)
    };
    let labels = || images.iter().flat_map(|(truth, _)| truth);
    Levels {
        word: evaluate(HierarchyLevel::Word),
        line: labels().any(|word| word.line.is_some()).then(|| evaluate(HierarchyLevel::Line)),
        paragraph: labels().any(|word| word.paragraph.is_some()).then(|| evaluate(HierarchyLevel::Paragraph)),
    }
}

/// Matches mutually best pairs, after removing the predictions that are half inside an ignored label.
fn match_level(level: HierarchyLevel, options: Options, truth: &[Instance], predicted: &[Instance]) -> Matching {
    let options = Options { case_sensitive: options.case_sensitive || !options.word_spotting, ..options };
    let truth = build_entities(level, options, truth, |word| options.get_expected_text(word));
    let predicted = build_entities(level, options, predicted, |word| Some(options.fold_case(word.name())));
    let mut result = MatchResult::new(truth.iter().map(|label| label.text.is_some()), predicted.len());

    let truth_index = SpatialIndex::new(truth.iter().map(|label| Some(label.region.bounds())));
    // Each prediction's best label, and each label's best prediction with its IoU.
    let mut best_label = vec![None; predicted.len()];
    let mut best_prediction = vec![(usize::MAX, 0.0); truth.len()];
    for (index, Entity { region, .. }) in predicted.iter().enumerate() {
        let (scored, ignored): (Vec<_>, Vec<_>) =
            truth_index.find_intersecting(region.bounds()).into_iter().partition(|&label| result.is_unmatched(label));
        let covers_half = |&label: &usize| region.overlap(&truth[label].region) >= region.area().max(1e-9) / 2.0;
        if region.area() == 0.0 && predicted[index].text.is_none() || ignored.iter().any(covers_half) {
            result.predictions[index] = MatchStatus::Ignored;
            continue;
        }
        let ious = scored.into_iter().map(|label| (label, region.iou(&truth[label].region)));
        let candidates: Vec<_> = ious.filter(|&(_, iou)| iou >= MIN_IOU).collect();
        best_label[index] = find_min_cost(candidates.iter().map(|&(label, iou)| (label, -iou)));
        for (label, iou) in candidates {
            if iou > best_prediction[label].1 {
                best_prediction[label] = (index, iou);
            }
        }
    }
    let mut iou_sum = 0.0;
    for (label, (index, iou)) in best_prediction.into_iter().enumerate() {
        let is_mutual = best_label.get(index) == Some(&Some(label));
        if is_mutual && (level == HierarchyLevel::Paragraph || predicted[index].text == truth[label].text) {
            result.add_match(index, label);
            iou_sum += iou;
        }
    }
    Matching { result, iou_sum }
}

/// Groups words into entities of `level`. A word without a line or a paragraph is one by itself.
fn build_entities(
    level: HierarchyLevel,
    options: Options,
    words: &[Instance],
    get_text: impl Fn(&Instance) -> Option<String>,
) -> Vec<Entity> {
    let mut groups = BTreeMap::<_, Vec<&Instance>>::new();
    for (index, word) in words.iter().enumerate() {
        let group = match level {
            HierarchyLevel::Word => None,
            HierarchyLevel::Line => word.line,
            HierarchyLevel::Paragraph => word.paragraph,
        };
        groups.entry(group.ok_or(index)).or_default().push(word);
    }
    let build_entity = |members: Vec<&Instance>| {
        let get_level = |word: &Instance| word.hierarchy.as_ref().map(|details| details.level).unwrap_or_default();
        // A line without words is absent at the word level, and a paragraph without lines at the line level too.
        if members.iter().all(|word| get_level(word) > level) {
            return Entity { region: Region::default(), text: None };
        }
        let stated = members[0].hierarchy.as_deref().cloned().unwrap_or_default();
        // A paragraph is the union of its words, so its lines without words add nothing.
        let lowest_level = members.iter().map(|word| get_level(word)).min();
        let parts = members.iter().filter(|word| Some(get_level(word)) == lowest_level);
        let mut outlines: Vec<_> = parts.filter_map(|word| word.outline()).collect();
        let mut texts = members.iter().map(|word| get_text(word));
        let text = match (level, stated.line_legible, stated.line_text) {
            (HierarchyLevel::Paragraph, ..) => {
                if !stated.paragraph_polygon.is_empty() {
                    outlines = vec![stated.paragraph_polygon];
                }
                // Paragraphs are matched by shape alone.
                stated.paragraph_legible.unwrap_or_else(|| texts.any(|text| text.is_some())).then(String::new)
            }
            (HierarchyLevel::Line, Some(false), _) => None,
            (HierarchyLevel::Line, _, Some(text)) if !options.word_spotting => Some(options.fold_case(&text)),
            _ => texts.collect::<Option<Vec<_>>>().map(|texts| texts.join(" ")),
        };
        Entity { region: Region::new(outlines.iter().map(Vec::as_slice)), text }
    };
    groups.into_values().map(build_entity).collect()
}
