use crate::TestDirectory;

#[test]
fn labels_are_summarised_and_drawn() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    directory.write("clicks.csv", "image,x,y,text\na.png,30,20,café\n");
    assert!(directory.run("inspect clicks.csv --draw check").assert_success().stdout.contains("alphabet   4: acfé"));
    assert_eq!(directory.list_files("check"), ["a.png"]);
}

#[test]
fn malformed_line_is_an_error_and_missing_image_a_warning() {
    let directory = TestDirectory::new();
    directory.write("clicks.csv", "image,x,y,text\na.png,30,20,one\n");
    let output = directory.run("inspect clicks.csv");
    assert!(output.status == Some(0) && output.stderr.contains("warning: clicks.csv:2: the image a.png is missing"));
    directory.write("clicks.csv", "image,x,y,text\na.png,30,20,one\na.png,left,20,two\n");
    let output = directory.run("inspect clicks.csv --format jsonl").assert_error("clicks.csv:3: ");
    assert_eq!(output.parse_json_lines()[0]["instances"][0]["text"], "one");
}

#[test]
fn labelme_output_survives_moving_the_directory() {
    let directory = TestDirectory::new();
    directory.write_blank_image("before/photos/a.png");
    directory.run("run --format labelme --out before/labels/new before/photos").assert_success();
    std::fs::rename(directory.path("before"), directory.path("after")).unwrap();
    let text = std::fs::read_to_string(directory.path("after/labels/new/a.json")).unwrap();
    assert!(text.contains(r#""imagePath": "../../photos/a.png""#), "{text}");
    directory.run("inspect after/labels/new").assert_success();
}
