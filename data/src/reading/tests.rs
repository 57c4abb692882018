use proptest::prelude::*;

use super::*;
use crate::Affine;
use crate::testing::{points, seeded, word};

/// Sets rows of text 26 pixels apart. A space is 6 pixels, and each `|` moves to the next multiple of `column`.
fn typeset(rows: &[&str], column: f64) -> Vec<Instance> {
    let mut words = Vec::new();
    for (row, text) in rows.iter().enumerate() {
        for (part, index) in text.split('|').zip(0..) {
            let mut x = f64::from(index) * column;
            for text in part.split(' ') {
                words.extend((!text.is_empty()).then(|| word(text, x, 26.0 * row as f64)));
                x += 10.0 * text.len() as f64 + 6.0;
            }
        }
    }
    words.reverse();
    words
}

fn list_first_words(words: &[Instance]) -> Vec<&str> {
    paragraphs(words).iter().map(|paragraph| words[paragraph[0][0]].name()).collect()
}

#[test]
fn lines_are_read_at_any_angle() {
    for degrees in [0.0_f64, 25.0, 90.0, 180.0, -60.0] {
        let rotation = Affine::rotate(degrees.to_radians());
        let words: Vec<_> =
            typeset(&["fresh bread and", "good coffee"], 0.0).iter().map(|word| word.transformed(rotation)).collect();
        assert_eq!(text(&words), "fresh bread and\ngood coffee\n", "{degrees}");
    }
}

#[test]
fn words_around_a_circle_make_one_line() {
    let on_arc = |(text, from): (&str, f64)| {
        let at =
            |radius: f64, step: f64| (crate::Vec2::from_angle((from + 16.0 * step).to_radians()) * radius).to_point();
        let polygon =
            [0., 1., 2., 3.].map(|step| at(120., step)).into_iter().chain([3., 2., 1., 0.].map(|step| at(100., step)));
        Instance { text: Some(text.into()), polygon: polygon.collect(), ..Instance::default() }
    };
    assert_eq!(
        text(&[("COMPANY", -60.0), ("NORTHERN", -170.0), ("BREWING", -115.0)].map(on_arc)),
        "NORTHERN BREWING COMPANY\n"
    );
}

#[test]
fn points_alone_are_enough_for_level_text() {
    let clicks: Vec<_> = typeset(&["we are open", "every single day"], 0.0)
        .into_iter()
        .map(|word| Instance { polygon: vec![], ..word })
        .collect();
    assert_eq!(text(&clicks), "we are open\nevery single day\n");
}

#[test]
fn columns_are_read_in_turn_across_a_narrow_gutter_and_level_paragraph_breaks() {
    let rows = [
        "a title that spans both columns",
        "",
        "first of left|third is right",
        "goes on there|and so it goes",
        "to the finish|on to its end",
        "",
        "second it was|fourth is last",
        "as it goes on|of all of them",
        "ends up here|on this page",
    ];
    assert_eq!(list_first_words(&typeset(&rows, 140.0)), ["a", "first", "second", "third", "fourth"]);
}

#[test]
fn an_indent_starts_a_paragraph() {
    let rows = ["one runs on and on and", "then stops", "    two runs on and on", "and stops as well"];
    assert_eq!(list_first_words(&typeset(&rows, 0.0)), ["one", "two"]);
}

#[test]
fn a_missed_word_does_not_break_its_line() {
    let mut words = typeset(&["the line above runs on", "here one missed word is", "and below it goes along"], 0.0);
    words.retain(|word| word.name() != "missed");
    assert_eq!(lines(&words).len(), 3);
}

/// The text of `rows`, with spaces in place of `|`.
fn join_cells(rows: &[&str]) -> String {
    rows.iter().map(|row| row.replace('|', " ").split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

fn read_in_order(words: &[Instance], order: ReadingOrder) -> Vec<String> {
    let join = |line: &Vec<usize>| line.iter().map(|&word| words[word].name()).collect::<Vec<_>>().join(" ");
    group_words(words, order).concat().iter().map(join).collect()
}

const RECEIPT: [&str; 5] = ["Rye bread|3.20", "Green tea in a tin|4.75", "Apples|2.18", "TOTAL|10.13", "CASH|20.00"];
const ARTICLE: [&str; 4] = [
    "The mill stood by the|and so the miller had",
    "river for many years|to cart all his grain",
    "until a flood took it|to the town, a day of",
    "away.|travel each way.",
];

#[test]
fn receipts_tables_forms_and_contents_are_read_by_rows_even_when_skewed() {
    let layouts: [&[&str]; _] = [
        &RECEIPT,
        &["Name|City|Role", "Ann Lee|New York|Head of sales", "Bo Chan||Clerk", "Cy Dunn|Oslo|Night porter"],
        &["Name:|Ann Lee|Date:|3 May", "Street:|12 Mill Lane", "Town:|Leeds|Phone:|555 0199"],
        &["How to read this book|1", "Soil and the climate|7", "Pests and their cures|48", "Index|112"],
        &["verbose|prints each step taken", "quiet|prints nothing at all", "force|replaces any old file"],
        &["Rye bread", "|2 x 1.60|3.20", "Green tea", "|1 x 4.75|4.75", "Apples", "|2 x 1.09|2.18"],
        &["Notes:|Leave the parcel with", "|the porter, or behind", "|the gate.", "Signed:|Ann Lee"],
    ];
    for rows in layouts {
        for degrees in [0.0_f64, 3.0, 90.0] {
            let rotation = Affine::rotate(degrees.to_radians());
            let words: Vec<_> = typeset(rows, 400.0).iter().map(|word| word.transformed(rotation)).collect();
            assert_eq!(text(&words), join_cells(rows), "{degrees}");
        }
    }
}

#[test]
fn headings_and_tables_stay_inside_their_columns() {
    let rows = [&["History|Trade", ""][..], &ARTICLE, &["", "Built 1820|Prices"]].concat();
    let lines = read_in_order(&typeset(&rows, 240.0), ReadingOrder::Auto);
    let get_column =
        |index| rows.iter().filter_map(move |row| row.split('|').nth(index).filter(|cell| !cell.is_empty()));
    assert_eq!(lines, get_column(0).chain(get_column(1)).collect::<Vec<_>>());
}

#[test]
fn double_spaced_columns_are_read_in_turn() {
    let mut words = typeset(&ARTICLE, 240.0);
    for word in &mut words {
        *word = word.transformed(Affine::translate((0.0, 1.4 * word.point.unwrap().y)));
    }
    assert_eq!(read_in_order(&words, ReadingOrder::Auto)[3..5], ["away.", "and so the miller had"]);
}

#[test]
fn one_page_may_have_both_columns_and_rows() {
    let rows = [&ARTICLE[..], &["", "The prices that he charged in the year after", ""], &RECEIPT].concat();
    let text = text(&typeset(&rows, 240.0));
    assert!(text.contains("away.\nand so the miller") && text.ends_with(&join_cells(&RECEIPT)), "{text}");
}

#[test]
fn missed_words_in_adjacent_lines_are_no_gutter() {
    let full = "the lines above and below run on to the margin";
    let rows = [full, "here is one word|and the rest of a line", "then one more|and so on to its end", full];
    assert_eq!(text(&typeset(&rows, 215.0)), join_cells(&rows));
}

#[test]
fn signs_of_different_sizes_are_read_one_after_the_other() {
    let enlarge = Affine::scale(1.8).then_translate((200.0, -10.0).into());
    let mut words = typeset(&["FRESH", "BREAD"], 0.0);
    words.extend(typeset(&["OPEN", "DAILY"], 0.0).iter().map(|word| word.transformed(enlarge)));
    assert_eq!(text(&words), "FRESH\nBREAD\nOPEN\nDAILY\n");
}

#[test]
fn explicit_order_overrides_the_choice() {
    let by_columns = read_in_order(&typeset(&RECEIPT, 400.0), ReadingOrder::Columns);
    assert_eq!(by_columns[3..7], ["TOTAL", "CASH", "3.20", "4.75"]);
    let by_rows = read_in_order(&typeset(&ARTICLE, 240.0), ReadingOrder::Rows);
    assert_eq!(by_rows.join("\n") + "\n", join_cells(&ARTICLE));
}

#[test]
fn flat_or_upside_down_dash_and_letter_spacing_do_not_break_a_line() {
    let mut words = typeset(&["The shop - closed since May - reopens", "O|P|E|N"], 70.0);
    for (dash, degrees) in words.iter_mut().filter(|word| word.name() == "-").zip([0.0_f64, 180.0]) {
        let center = dash.point.unwrap().to_vec2();
        let flatten = Affine::rotate(degrees.to_radians()).pre_scale_non_uniform(1.0, 0.1);
        *dash = dash.transformed(flatten.pre_translate(-center).then_translate(center));
    }
    assert_eq!(text(&words), "The shop - closed since May - reopens\nO P E N\n");
}

#[test]
fn thousands_of_words_are_arranged() {
    let row = "some words to fill a line|and as many in the next";
    assert_eq!(paragraphs(&typeset(&[row; 1000], 300.0)).iter().map(Vec::len).collect::<Vec<_>>(), [1000, 1000]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_word_is_read_exactly_once(shapes in prop::collection::vec(prop::collection::vec((0..6).prop_map(|n| f64::from(n * 9)), 0..12), 0..20)) {
        let word = |shape: &Vec<f64>| Instance { text: Some("w".into()), point: points(shape).pop(), polygon: points(shape), ..Instance::default() };
        let mut indices = lines(&shapes.iter().map(word).collect::<Vec<_>>()).concat();
        indices.sort_unstable();
        prop_assert_eq!(indices, (0..shapes.len()).collect::<Vec<_>>());
    }
}
