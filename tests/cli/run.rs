use std::fs;

use crate::TestDirectory;

#[test]
fn unreadable_file_is_reported_and_other_results_keep_their_order() {
    let directory = TestDirectory::new();
    directory.write_blank_image("z.png");
    directory.write_blank_image("é/a.png");
    directory.write("broken.jpg", "not an image");
    let output =
        directory.run("run --task spts --format jsonl z.png broken.jpg é").assert_error("broken.jpg: not an image");
    let images: Vec<_> =
        output.parse_json_lines().iter().map(|line| line["image"].as_str().unwrap().to_owned()).collect();
    assert!(images.len() == 2 && images[0].ends_with("z.png") && images[1].ends_with("a.png"), "{images:?}");
}

#[test]
fn image_is_read_from_stdin() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    let line = &directory
        .run_with_stdin(fs::read(directory.path("a.png")).unwrap(), "run --format jsonl -")
        .assert_success()
        .parse_json_lines()[0];
    assert_eq!((line["image"].as_str(), line["width"].as_u64()), (Some("-"), Some(64)));
}

#[test]
fn predictions_are_labels_wherever_they_are_saved() {
    let directory = TestDirectory::new();
    directory.write_blank_image("photos/a.png");
    directory.write("some/where/else.jsonl", &directory.run("run --format jsonl photos").assert_success().stdout);
    assert!(directory.run("inspect some/where").assert_success().stdout.contains("images     1"));
}

#[test]
fn drawings_replace_neither_inputs_nor_each_other() {
    let directory = TestDirectory::new();
    directory.write_blank_image("x/a.png");
    directory.write_blank_image("y/a.png");
    directory.run("run --draw out x y").assert_success();
    assert_eq!(directory.list_files("out"), ["a-2.png", "a.png"]);
    directory.run("run --draw x x").assert_success();
    assert_eq!(directory.list_files("x"), ["a.drawn.png", "a.png"]);
}

#[test]
fn label_files_are_written_for_each_image_and_never_replaced() {
    let directory = TestDirectory::new();
    directory.write_blank_image("photos/a.png");
    directory.write_blank_image("photos/b.png");
    directory.run("run --format labelme photos").assert_error("--out");
    directory.write("photos/a.json", "corrected");
    directory.run("run --format labelme --out photos photos").assert_error("a.json exists");
    assert_eq!(fs::read_to_string(directory.path("photos/a.json")).unwrap(), "corrected");
    directory.run("inspect photos/b.json").assert_success();
}

#[test]
fn invalid_model_file_is_named() {
    let directory = TestDirectory::new();
    directory.write("notes.txt", "not a model");
    directory.run("run --model notes.txt a.png").assert_error("notes.txt");
}
