use serde_json::{Value, json};

use super::MatchStatus::{Ignored, Matched, Unmatched};
use super::*;
use crate::testing::word;
use crate::{Rect, annotations};

fn statuses(rule: Rule, truth: &[Instance], predicted: &[Instance]) -> Vec<MatchStatus> {
    match_predictions(rule, Options::default(), truth, predicted).predictions
}

fn scored(instance: Instance, score: f64) -> Instance {
    Instance { score: Some(score), ..instance }
}

fn click(label: &str, x: f64, score: f64) -> Instance {
    scored(Instance { label: Some(label.into()), point: Some((x, 5.0).into()), ..Instance::default() }, score)
}

#[test]
fn highest_score_matches_once_ignoring_case() {
    let predicted = [scored(word("open", 0., 0.), 0.5), scored(word("OPEN", 300., 0.), 0.9)];
    assert_eq!(statuses(Rule::Point, &[word("Open", 0., 0.)], &predicted), [Unmatched, Matched]);
}

#[test]
fn a_prediction_at_an_illegible_word_is_not_counted() {
    let truth = [word("###", 0., 0.), word("far", 200., 0.)];
    for rule in [Rule::Point, Rule::TopLeft, Rule::Inside, Rule::Rect, Rule::Polygon, Rule::Hierarchy] {
        assert_eq!(statuses(rule, &truth, &[word("far", 2., 0.), word("far", 202., 0.)]), [Ignored, Matched], "{rule}");
    }
}

#[test]
fn word_spotting_strips_punctuation_and_ignores_numbers_and_short_words() {
    let options = Options { word_spotting: true, ..Options::default() };
    let expected =
        ["Joe's", "(café)", "to", "2024", "a.m.p"].map(|text| options.get_expected_text(&word(text, 0., 0.)));
    assert_eq!(expected, [Some("JOE".into()), Some("CAFÉ".into()), None, None, None]);
}

#[test]
fn shapes_must_overlap_by_half() {
    for rule in [Rule::Rect, Rule::Polygon] {
        assert_eq!(
            statuses(rule, &[word("abc", 0., 0.)], &[word("abc", 11., 0.), word("abc", 9., 0.)]),
            [Unmatched, Matched]
        );
    }
}

#[test]
fn text_rule_matches_a_word_as_often_as_it_is_labelled() {
    let text = |text: &str| Instance { text: Some(text.into()), ..Instance::default() };
    let predicted = ["tea", "tea", "tea", "cakes"].map(text);
    assert_eq!(
        statuses(Rule::Text, &["tea", "cake", "tea"].map(text), &predicted),
        [Matched, Matched, Unmatched, Unmatched]
    );
}

#[test]
fn the_sweep_finds_the_threshold_that_drops_the_errors() {
    let mut evaluator = Evaluator::new(Rule::Point, Options::default());
    evaluator.add(&[word("yes", 0., 0.)], &[scored(word("yes", 0., 0.), 0.8), scored(word("no", 0., 0.), 0.305)]);
    assert_eq!((evaluator.at(0.0).f, evaluator.best().f, evaluator.best().threshold), (66.67, 100.0, 0.31));
}

#[test]
fn average_precision_is_interpolated_and_honours_difficult_objects() {
    let cat =
        |x: f64, difficult| Instance { rect: Some(Rect::new(x, 0., x + 10., 10.)), difficult, ..click("cat", x, 1.0) };
    let predicted = [(45., 0.95), (5., 0.9), (6., 0.8), (30., 0.7)].map(|(x, score)| click("cat", x, score));
    let mut evaluator = Evaluator::new(Rule::Objects, Options::default());
    evaluator.add(&[cat(0., false), cat(20., false), cat(40., true)], &predicted);
    assert_eq!(evaluator.at(0.0).primary_metric(), 83.33);
}

#[test]
fn point_labels_match_by_distance_within_their_class() {
    let predicted = [click("dog", 0., 0.9), click("cat", 40., 0.8), click("cat", 20., 0.7)];
    assert_eq!(statuses(Rule::Objects, &[click("cat", 0., 1.)], &predicted), [Unmatched, Unmatched, Matched]);
}

#[test]
fn a_misread_word_costs_its_line_but_not_its_paragraph() {
    let page = |last: &str| {
        [("one", 0., 0), ("two", 40., 0), (last, 0., 1)].map(|(text, x, line)| Instance {
            line: Some(line),
            paragraph: Some(0),
            ..word(text, x, 25. * line as f64)
        })
    };
    let mut evaluator = Evaluator::new(Rule::Hierarchy, Options::default());
    evaluator.add(&page("six"), &page("Six"));
    let levels = evaluator.at(0.0).levels.unwrap();
    assert_eq!((levels.word.f, levels.line.unwrap().f, levels.paragraph.unwrap().pq), (66.67, 50.0, 100.0));
}

/// A HierText paragraph of one line, whose words are 20 pixels apart from `x`.
fn make_paragraph(x: u32, words: &[&str], line_text: &str) -> Value {
    let make_box = |x: u32, width: u32| json!([[x, 0], [x + width, 0], [x + width, 10], [x, 10]]);
    let words: Vec<_> =
        (0..).zip(words).map(|(index, text)| json!({"text": text, "vertices": make_box(x + 20 * index, 18)})).collect();
    json!({"vertices": make_box(x, 100), "legible": true, "lines": [{"text": line_text, "legible": true, "words": words}]})
}

/// F for words, lines and paragraphs. The labels pass through JSON Lines, which must lose nothing.
fn evaluate_hiertext(truth: &[Value], predicted: &[Value]) -> [f64; 3] {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("labels.json");
    let [truth, predicted] = [truth, predicted].map(|paragraphs| {
        std::fs::write(&file, json!({"annotations": [{"image_id": "a", "paragraphs": paragraphs}]}).to_string())
            .unwrap();
        let record = annotations::read(&file, None).unwrap().remove(0);
        annotations::jsonl::write(&mut std::fs::File::create(&file).unwrap(), &record).unwrap();
        annotations::read(&file, None).unwrap().remove(0).instances
    });
    let mut evaluator = Evaluator::new(Rule::Hierarchy, Options::default());
    evaluator.add(&truth, &predicted);
    let levels = evaluator.at(0.0).levels.unwrap();
    [levels.word.f, levels.line.unwrap().f, levels.paragraph.unwrap().f]
}

#[test]
fn hiertext_lines_are_compared_by_their_own_text() {
    let [joined, spaced] = ["5kg", "5 kg"].map(|text| [make_paragraph(0, &["5", "kg"], text)]);
    assert_eq!(evaluate_hiertext(&joined, &spaced), [100.0, 0.0, 100.0]);
    assert_eq!(evaluate_hiertext(&joined, &joined), [100.0; 3]);
}

#[test]
fn hiertext_illegible_or_empty_entities_are_ignored_at_their_own_level() {
    let both = [make_paragraph(0, &["one"], "one"), make_paragraph(200, &["two"], "two")];
    let edit_second = |edits: &[(&str, Value)]| {
        let mut truth = both.clone();
        edits.iter().for_each(|(pointer, value)| *truth[1].pointer_mut(pointer).unwrap() = value.clone());
        truth
    };
    assert_eq!(evaluate_hiertext(&edit_second(&[("/legible", json!(false))]), &both[..1]), [66.67, 66.67, 100.0]);
    assert_eq!(
        evaluate_hiertext(&edit_second(&[("/lines/0/legible", json!(false))]), &both[..1]),
        [66.67, 100.0, 66.67]
    );
    let without_lines = edit_second(&[("/legible", json!(false)), ("/lines", json!([]))]);
    assert_eq!(evaluate_hiertext(&without_lines, &both), [66.67, 66.67, 100.0]);
}

#[test]
fn radius_follows_the_spacing_so_that_shifted_labels_do_not_match() {
    let list_clicks =
        |shift: f64| Vec::from_iter((0..20).map(|index| click("seed", 50. * f64::from(index) + shift, 1.)));
    let records = [Record { instances: list_clicks(0.), ..Record::default() }];
    let options = Options::default().with_label_spacing(&records);
    assert_eq!(options.radius, Some(25.));
    let compute_scores = |options, predicted: &[Instance]| {
        let mut evaluator = Evaluator::new(Rule::Objects, options);
        evaluator.add(&records[0].instances, predicted);
        evaluator.at(0.0)
    };
    let below =
        Vec::from_iter(list_clicks(0.).iter().map(|click| click.transformed(crate::Affine::translate((0., 30.)))));
    assert_eq!((compute_scores(Options::default(), &below).f, compute_scores(options, &below).f), (100., 0.));
    let near = compute_scores(options, &list_clicks(20.));
    assert_eq!((near.f, near.radius), (100., Some(25.)));
}

#[test]
fn count_errors_use_each_class_threshold_and_include_empty_images() {
    let mut evaluator = Evaluator::new(Rule::Objects, Options::default());
    let cats = [0., 100., 200.].map(|x| click("cat", x, 1.));
    evaluator.add(&cats, &[click("cat", 0., 0.9), click("cat", 100., 0.3), click("dog", 0., 0.3)]);
    evaluator.add(&[], &[click("cat", 0., 0.4), click("cat", 100., 0.35), click("fox", 0., 0.6)]);
    let scores = evaluator.at(Thresholds { default: 0.5, classes: [("cat".into(), 0.25)].into() });
    assert_eq!(scores.counts["cat"], CountError { mean: 1.5, mae: 1.5, bias: 0.5, threshold: 0.25 });
    assert_eq!(scores.counts["fox"], CountError { mean: 0., mae: 0.5, bias: 0.5, threshold: 0.5 });
    assert!(!scores.counts.contains_key("dog"));
    assert!(format!("{scores:#}").contains("fox  AP      -  count    0.00  MAE   0.50  bias   +0.50"), "{scores:#}");
}

#[test]
fn fitted_thresholds_make_each_count_unbiased_but_admit_no_noise() {
    let mut evaluator = Evaluator::new(Rule::Objects, Options::default());
    let mut add_class = |class: &str, hit_count: u32, hit_score: f64, false_scores: &[(usize, f64)]| {
        let list_clicks =
            |count, score| Vec::from_iter((0..count).map(|index| click(class, 100. * f64::from(index), score)));
        let mut predicted = list_clicks(hit_count, hit_score);
        predicted.extend(false_scores.iter().flat_map(|&(count, score)| vec![click(class, -500., score); count]));
        evaluator.add(&list_clicks(40, 1.), &predicted);
    };
    // Two false positives make up for two misses, and four more would be too many.
    add_class("cat", 38, 0.9, &[(2, 0.605), (4, 0.405)]);
    add_class("dog", 40, 0.305, &[(9, 0.105)]);
    add_class("fox", 20, 0.805, &[(20, 0.205)]);
    add_class("hen", 38, 0.905, &[(2, 0.05)]);
    add_class("owl", 0, 0., &[(40, 0.5)]);
    let expected = [("cat", 0.51), ("dog", 0.21), ("fox", 0.51), ("hen", 0.5)]
        .map(|(class, threshold)| (class.to_owned(), threshold));
    assert_eq!(evaluator.fit_class_thresholds(40), expected.into());
    assert!(evaluator.fit_class_thresholds(41).is_empty());
}
