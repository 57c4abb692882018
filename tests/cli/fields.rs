//! Tasks that have attributes or a metric of their own.

use seqdet::data::annotations;
use seqdet::data::export::{Format, Writer};
use seqdet::{Instance, Rect, task};
use serde_json::{Value, json};

use crate::TestDirectory;

fn write_instances(directory: &TestDirectory, name: &str, instances: Value) {
    directory.write(name, &json!({"image": "a.png", "instances": instances}).to_string());
}

fn score_predictions(task: &str, labels: Value, predictions: Value) -> Value {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    write_instances(&directory, "labels.jsonl", labels);
    write_instances(&directory, "found.jsonl", predictions);
    directory
        .run(&format!("eval --task {task} --data labels.jsonl --predictions found.jsonl --format json"))
        .parse_json_lines()
        .remove(0)
}

#[test]
fn kie_scores_words_by_text_and_field() {
    let words = |names: [(&str, &str); 4]| {
        let build_word = |(index, (text, label))| json!({"text": text, "label": label, "rect": [16 * index, 0, 16 * index + 10, 10]});
        names.into_iter().enumerate().map(build_word).collect()
    };
    let labels = words([("ACME", "company"), ("LTD", "company"), ("9.50", "total"), ("thanks", "other")]);
    let predictions = words([("acme", "company"), ("LTD", "other"), ("9.60", "total"), ("thanks", "total")]);
    let scores = score_predictions("kie", labels, predictions);
    assert_eq!(scores["f"], 33.33);
    assert_eq!(scores["class_f"], json!({"company": 66.67, "total": 0.0}));
}

#[test]
fn voc_box_scores_each_class_at_an_iou_of_one_half() {
    let labels = json!([
        {"label": "cat", "rect": [0, 0, 20, 20]},
        {"label": "cat", "rect": [40, 0, 60, 20], "difficult": true},
        {"label": "dog", "rect": [0, 24, 20, 44]},
    ]);
    let predictions = json!([
        {"label": "cat", "rect": [40, 0, 60, 20], "score": 0.9},
        {"label": "cat", "rect": [0, 0, 20, 9], "score": 0.8},
        {"label": "cat", "rect": [0, 0, 20, 11], "score": 0.7},
        {"label": "dog", "rect": [0, 0, 20, 20], "score": 0.9},
    ]);
    assert_eq!(score_predictions("voc-box", labels, predictions)["ap"], json!({"cat": 50.0, "dog": 0.0}));
}

#[test]
fn voc_box_suppresses_overlaps_only_within_a_class() {
    let objects = [("cat", 0.0), ("cat", 2.0), ("dog", 2.0), ("cat", 10.0)].map(|(label, x)| Instance {
        label: Some(label.into()),
        rect: Some(Rect::new(x, 0.0, x + 20.0, 20.0)),
        ..Instance::default()
    });
    let kept = task::find("voc-box").unwrap().finish(objects.to_vec());
    assert_eq!(kept, [0, 2, 3].map(|index| objects[index].clone()));
}

#[test]
fn tasks_without_trained_weights_explain_training() {
    let directory = TestDirectory::with_recipes();
    directory.run("run --task kie a.png").assert_error("ships no trained weights");
    directory.run("train --task kie --data words.csv --out run").assert_error("instance 1 has no attribute `label`");
    directory.run("train --task kie --out run").assert_error("no values for the attribute `label`");
}

#[test]
fn task_with_attributes_refuses_rectified_crops() {
    let directory = TestDirectory::with_recipes();
    write_instances(&directory, "fields.jsonl", json!([{"text": "OPEN", "label": "state", "rect": [8, 16, 56, 32]}]));
    for tasks in ["--task kie", "--task spts --set also_tasks=[kie]"] {
        directory
            .run(&format!("train {tasks} --data fields.jsonl --out run --set rectified=0.5"))
            .assert_error("`rectified` is ignored by the task `kie`");
    }
}

#[test]
fn attribute_weights_survive_growth_of_the_alphabet_and_of_the_values() {
    let directory = TestDirectory::with_recipes();
    write_instances(&directory, "old.jsonl", json!([{"text": "OPEN", "label": "state", "rect": [8, 16, 56, 32]}]));
    write_instances(&directory, "new.jsonl", json!([{"text": "Жук", "label": "name", "rect": [8, 16, 56, 32]}]));
    for (layout, tensor) in [("anchored", "decoder.tokens"), ("flat", "embed.tokens")] {
        directory
            .run(&format!("train --task kie --config {layout}.yaml --data old.jsonl --out {layout}"))
            .assert_trained();
        let flags = "--set steps=1 --set batch=1 --set optimiser.learning_rate=1e-20";
        let init = format!("{layout}/checkpoint.safetensors");
        directory
            .run(&format!("train --task kie --init {init} --data new.jsonl --out {layout}-2 {flags}"))
            .assert_trained();
        let [old, new] = [init, format!("{layout}-2/model.safetensors")].map(|path| directory.open_model(&path));
        assert_eq!(new.card.attributes.get_values("label"), ["state", "name"]);
        let name = format!("{tensor}.extension.weight");
        assert!(new.weights[&name].values.starts_with(&old.weights[&name].values), "{layout}");
    }
}

#[test]
fn attributes_and_keypoints_pass_through_json_lines() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    let face = json!({"label": "face", "attributes": {"mouth": "\u{1b}open"}, "keypoints": {"eye": null, "nose": [3.0, 4.0]}, "point": [5.0, 5.0]});
    write_instances(&directory, "labels.jsonl", json!([face]));
    assert_eq!(
        directory.run("inspect labels.jsonl --format jsonl").assert_success().parse_json_lines()[0]["instances"][0],
        face
    );
    let mut table = Vec::new();
    let mut writer = Writer::new(&mut table, Format::Table).unwrap();
    writer.write(&annotations::read(&directory.path("labels.jsonl"), None).unwrap()[0]).unwrap();
    writer.finish().unwrap();
    let table = String::from_utf8(table).unwrap();
    assert!(table.contains("nose=3,4") && !table.contains('\u{1b}'), "{table}");
}
