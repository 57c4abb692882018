//! `seqdet calibrate`, `--set` at inference, and the data options of the text recipe.

use std::fs;

use crate::TestDirectory;

#[test]
fn calibration_changes_the_card_and_keeps_the_weights() {
    let directory = TestDirectory::new();
    directory.generate_plain_scenes("--count 24 --width 256 --height 160 --out scenes");
    let command =
        "calibrate --data scenes --extra-data scenes --set inference.min_peak_score=0.2 --out new.safetensors";
    for _ in 0..2 {
        assert!(directory.run(command).assert_success().stdout.contains("on 24 images"));
    }
    let model = directory.open_model("new.safetensors");
    let shipped = seqdet::ModelFile::shipped(seqdet::task::find("spts").unwrap()).unwrap();
    assert!(model.weights == shipped.weights && model.has_half_precision());
    assert_ne!(model.card.confidence, shipped.card.confidence);
    assert_ne!(model.card.architecture, shipped.card.architecture);

    directory.run("calibrate --data scenes --model new.safetensors --out new.safetensors").assert_error("input model");
    directory.write("notes.txt", "mine");
    assert_eq!(directory.run("calibrate --data scenes --out notes.txt").status, Some(1));
    assert_eq!(fs::read_to_string(directory.path("notes.txt")).unwrap(), "mine");
}

#[test]
fn too_little_data_calibrates_nothing() {
    let directory = TestDirectory::with_recipes();
    directory.run("calibrate --data words.csv --out new.safetensors").assert_error("3 images with 3 instances");
    assert!(!directory.path("new.safetensors").exists());
}

#[test]
fn set_changes_inference_thresholds_and_nothing_else() {
    let directory = TestDirectory::with_sign();
    let records = directory
        .run("run sign.jpg --format jsonl --set inference.min_peak_score=1")
        .assert_success()
        .parse_json_lines();
    assert_eq!(records[0]["instances"], serde_json::json!([]));
    directory.run("run sign.jpg --set inference.min_peak_score=2").assert_error("inference.min_peak_score is 2.0");
    directory.run("run sign.jpg --set memory=8").assert_error("only keys under `inference`");
}

#[test]
fn word_crops_are_aligned_like_clicks() {
    let directory = TestDirectory::new();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/reading/tight.png"), directory.path("a.png"))
        .unwrap();
    let (width, height) = image::image_dimensions(directory.path("a.png")).unwrap();
    directory.write(
        "crops.jsonl",
        &format!(r#"{{"image": "a.png", "instances": [{{"rect": [0, 0, {width}, {height}], "text": "PUSH"}}]}}"#),
    );
    let command = "train --task spts --data crops.jsonl --out run --set steps=1 --set batch=1 --set synthetic=0";
    directory.run(&format!("{command} --data-weights 1,2")).assert_error("2 values for 1 --data sources");
    let output = directory.run(&format!("{command} --data-weights 3"));
    assert!(output.stderr.contains("found the characters of 1 of 1 words"), "{}", output.stderr);
}
