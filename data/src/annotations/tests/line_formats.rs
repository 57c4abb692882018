use super::*;

const QUAD: &str = "1,1,9,1,9,5,1,5";

fn make_lines(tails: &[&str]) -> String {
    tails.iter().map(|tail| format!("{QUAD},{tail}\n")).collect()
}

#[test]
fn mlt_is_decided_for_the_data_set_and_takes_any_script() {
    let first = make_lines(&["Latin,EXIT", "Khmer,ផ្សារ", "None,###", "Latin,1,000"]);
    let labels = load_files(&[("gt_a.txt", &first), ("gt_b.txt", &make_lines(&["Amharic,ቡና", "###", "bare"]))]);
    assert_eq!(list_names(&labels), ["EXIT", "ផ្សារ", "###", "1,000", "ቡና", "###"]);
    assert_reported(&labels.problems, "gt_b.txt:3: expected script,text");
}

#[test]
fn one_line_like_mlt_does_not_change_an_icdar_data_set() {
    let labels = load_files(&[("gt_a.txt", &make_lines(&["one", "two"])), ("gt_b.txt", &make_lines(&["Latin,Greek"]))]);
    assert_eq!(list_names(&labels), ["one", "two", "Latin,Greek"]);
    assert_reported(&labels.warnings, "gt_b.txt:1: ");
}

#[test]
fn polygons_in_one_file_decide_for_all_files() {
    let labels =
        load_files(&[("gt_a.txt", "1,1,5,1,9,1,9,5,5,5,1,5,long\n"), ("gt_b.txt", &make_lines(&["0,3,five", "#"]))]);
    assert_eq!(list_names(&labels), ["long", "five", "###"]);
    assert_eq!(read_names("a.png.txt", "600,400,650,400,700,400,700,500,650,500,600,500,007\n"), ["007"]);
}

#[test]
fn text_marker_follows_any_number_of_points() {
    let text = make_lines(&["####EXIT", "#######", "####12,50"]) + "1,1,5,1,9,1,9,5,5,5,1,5,####7\n";
    assert_eq!(read_names("0000001.txt", &text), ["EXIT", "###", "12,50", "7"]);
}

#[test]
fn python_literals_are_unescaped() {
    let literals = [r"u'Na\xefve'", r"u'\u20ac5'", r"'Na\xc3\xafve'", r#"u"Joe's""#, r"u'a\\b\'s'", ""];
    let make_line = |literal| format!("x: [[1 9 9 1]], y: [[1 1 5 5]], ornt: [u'h'], transcriptions: [{literal}]\n");
    assert_eq!(
        read_names("poly_gt_a.txt", &literals.map(make_line).concat()),
        ["Naïve", "€5", "Naïve", "Joe's", r"a\b's", "###"]
    );
}

#[test]
fn paddleocr_placeholder_is_illegible() {
    let labels = load_files(&[("Label.txt", "a.png\t[{\"transcription\": \"TEMPORARY\", \"points\": [[1, 1]]}]\n")]);
    assert_eq!(list_names(&labels), ["###"]);
    assert_reported(&labels.warnings, "Label.txt:1: TEMPORARY");
}

#[test]
fn unlisted_scripts_and_lists_of_numbers_are_inferred_from_the_other_lines() {
    assert_eq!(read_names("gt_a.txt", &make_lines(&["Lao,ດີ", "Lao,ບ້ານ", "Khmer,ផ្សារ"])), ["ດີ", "ບ້ານ", "ផ្សារ"]);
    let texts = ["Smith,John", "1,2,3,4,5", "one"];
    assert_eq!(read_names("gt_a.txt", &make_lines(&texts)), texts);
}

#[test]
fn comma_at_the_end_of_every_line_is_removed_or_reported() {
    assert_eq!(read_names("gt_a.txt", &make_lines(&["one,", "###,"])), ["one", "###"]);
    assert_reported(&load_files(&[("gt_a.txt", &make_lines(&["one,", "two,"]))]).warnings, "ends with a comma");
}
