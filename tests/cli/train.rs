//! `seqdet train`, on networks small enough for a test.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use seqdet::framework::Architecture;

use crate::TestDirectory;

/// Flags for a few steps of a small network on the directory `data`.
const SHORT_TRAINING: &str =
    "train --task spts --config tiny --data data --threads 1 --set batch=2 --set crop=64 --set validation.times=2";

fn create_dataset() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.run("synth --out data --count 4 --width 128 --height 128").assert_success();
    directory
}

#[test]
fn tiny_model_overfits_from_scratch() {
    let directory = TestDirectory::new();
    directory.generate_plain_scenes("--out data --count 2 --width 128 --height 128");
    // Only synthetic crops supervise the characters' boxes, from which the points follow.
    let train = "train --task spts --config tiny --data data --val data --out run --set synthetic=0.5 \
        --set synth.fonts=[font.ttf] --set steps=500 --set batch=4";
    assert_eq!(directory.run(train).status, Some(0));
    let scores = directory
        .run("eval --task spts --data data --model run/model.safetensors --format json")
        .assert_success()
        .parse_json_lines();
    assert!(scores[0]["f"].as_f64() > Some(80.0), "{scores:?}");
    assert!(["config.yaml", "loss.svg", "metrics.jsonl"].iter().all(|name| directory.path("run").join(name).exists()));
}

#[test]
fn killed_run_resumes_bit_exactly() {
    let directory = create_dataset();
    let flags = format!("{SHORT_TRAINING} --set steps=60 --set checkpoint_minutes=0 --set use_shapes=false");
    directory.run(&format!("{flags} --out whole")).assert_trained();

    let mut command = Command::new(env!("CARGO_BIN_EXE_seqdet"));
    command.current_dir(directory.path("")).args(flags.split(' ')).args(["--out", "cut"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let has_started = || fs::read_to_string(directory.path("cut/metrics.jsonl")).is_ok_and(|log| log.contains("loss"));
    while !has_started() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(
        !fs::read_to_string(directory.path("cut/metrics.jsonl")).unwrap().contains(r#""step":60.0"#),
        "it had ended"
    );

    directory.run(&format!("{flags} --out cut --resume")).assert_trained();
    for name in ["checkpoint.safetensors", "model.safetensors"] {
        assert!(
            directory.open_model(&format!("whole/{name}")) == directory.open_model(&format!("cut/{name}")),
            "{name} differs"
        );
    }
}

#[test]
fn a_run_is_never_overwritten_nor_resumed_on_other_labels() {
    let directory = create_dataset();
    let train = format!("{SHORT_TRAINING} --set steps=2 --out run");
    directory.run(&train).assert_trained();
    let model = fs::read(directory.path("run/model.safetensors")).unwrap();
    directory.run(&train).assert_error("--resume");
    directory.run("train --task spts --out run --resume").assert_error("4 images");
    assert!(fs::read(directory.path("run/model.safetensors")).unwrap() == model);
}

#[test]
fn non_finite_loss_stops_the_run_and_keeps_a_finite_checkpoint() {
    let directory = create_dataset();
    let train = format!(
        "{SHORT_TRAINING} --out run --set steps=50 --set checkpoint_minutes=0 --set optimiser.learning_rate=10 --set optimiser.weight_decay=10"
    );
    directory.run(&train).assert_error("not finite");
    let weights = directory.open_model("run/checkpoint.safetensors").weights;
    assert!(weights.values().flat_map(|array| &array.values).all(|value| value.is_finite()));
}

#[test]
fn new_letters_extend_the_shipped_alphabet_and_keep_what_it_reads() {
    let directory = TestDirectory::with_sign();
    directory.write_blank_image("a.png");
    directory.write("clicks.csv", "image,x,y,text\na.png,30,20,Ձուկ\n");
    let trained =
        directory.run("train --task spts --data clicks.csv --out run --set steps=1 --set batch=1").assert_trained();
    assert!(trained.stderr.contains("Ձ"), "{}", trained.stderr);
    assert!(directory.open_model("run/model.safetensors").card.symbols.find("կ").is_some());

    assert!(
        directory
            .run("run --model run/model.safetensors --format text sign.jpg")
            .assert_success()
            .stdout
            .contains("BAKERY")
    );
}

#[test]
fn training_from_clicks_aligns_characters_and_learns_a_new_letter() {
    let directory = TestDirectory::new();
    directory.generate_plain_scenes("--out data --count 6 --width 128 --height 128");
    let labels = fs::read_to_string(directory.path("data/labels.jsonl")).unwrap();
    directory.write("data/labels.jsonl", &labels.replace('E', "Ձ"));
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/recipes/clicks.yaml"), directory.path("clicks.yaml"))
        .unwrap();
    let trained = directory.run("train --task spts --config clicks.yaml --data data --val data --out run");
    let report = trained.stderr.split_once("found the characters of ").expect(&trained.stderr).1;
    let counts: Vec<usize> = report.split(' ').filter_map(|word| word.parse().ok()).take(2).collect();
    assert!(10 * counts[0] >= 9 * counts[1], "{counts:?}");
    let [before, after] = ["", " --model run/model.safetensors"].map(|model| {
        directory.run(&format!("eval --data data --format json{model}")).parse_json_lines()[0]["f"].as_f64().unwrap()
    });
    assert!(after > before + 10.0, "F {before} before, {after} after");
}

#[test]
fn flat_recipe_takes_the_backbone_of_an_anchored_model() {
    let directory = TestDirectory::with_recipes();
    directory.run("train --task spts --config anchored.yaml --out first").assert_trained();
    let flags = "--set steps=1 --set batch=1 --set validation.pictures=1";
    directory
        .run(&format!("train --task spts --config flat-small --init first/model.safetensors --out run {flags}"))
        .assert_trained();
    let [first, second] = ["first", "run"].map(|run| directory.open_model(&format!("{run}/model.safetensors")).weights);
    assert_eq!(first["trunk.0.shrink.conv.weight"], second["trunk.0.shrink.conv.weight"]);
}

#[test]
fn spelling_is_learned_from_labels_only_on_request_and_is_then_kept() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    directory.write("clicks.csv", "image,x,y,text\na.png,30,20,Xyzzy\n");
    let words = |out: &str, flags: &str| {
        let train = format!("train --task spts --config tiny --data clicks.csv --out {out} --set steps=1 {flags}");
        directory.run(&train).assert_trained();
        String::from(directory.open_model(&format!("{out}/model.safetensors")).card.spelling)
    };
    assert_eq!(words("a", "--set batch=1"), "");
    assert!(words("b", "--set spelling=learn").contains("xyzzy"));
    assert!(words("c", "--init b/model.safetensors").contains("xyzzy"));
    assert_eq!(words("d", "--init b/model.safetensors --set spelling=drop"), "");
}

#[test]
fn upside_down_box_is_reoriented_once_across_resume() {
    let directory = TestDirectory::with_sign();
    let found = directory.run("run --task spts-rect --format jsonl sign.jpg").assert_success().parse_json_lines();
    let bakery = found[0]["instances"].as_array().unwrap().iter().find(|word| word["text"] == "BAKERY").unwrap();
    let [x0, y0, x1, y1]: [f64; 4] = serde_json::from_value(bakery["rect"].clone()).unwrap();
    let sign = image::open(directory.path("sign.jpg")).unwrap();
    sign.rotate180().save(directory.path("rotated.png")).unwrap();
    let (width, height) = (f64::from(sign.width()), f64::from(sign.height()));
    let label =
        |image, rect: [f64; 4]| serde_json::json!({"image": image, "instances": [{"text": "BAKERY", "rect": rect}]});
    let rotated = label("rotated.png", [width - x1, height - y1, width - x0, height - y0]);
    directory.write("boxes.jsonl", &format!("{}\n{rotated}\n", label("sign.jpg", [x0, y0, x1, y1])));

    let train =
        "train --task spts --data boxes.jsonl --val boxes.jsonl --out run --set batch=1 --set validation.times=1";
    let first = directory.run(&format!("{train} --set steps=2"));
    assert!(first.status == Some(0) && first.stderr.matches("turned 1 ").count() == 1, "{}", first.stderr);
    let resumed = directory.run(&format!("{train} --set steps=8 --resume"));
    assert!(resumed.status == Some(0) && !resumed.stderr.contains("turned"), "{}", resumed.stderr);
}

#[test]
fn new_classes_are_mirrored_only_on_request() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    let is_symmetric = |out: &str, class: &str, flags: &str| {
        directory.write("clicks.csv", &format!("image,x,y,label\na.png,30,20,{class}\n"));
        let train = format!("train --task voc-point --data clicks.csv --out {out} --set steps=1 {flags}");
        directory.run(&train).assert_trained();
        let architecture = directory.open_model(&format!("{out}/model.safetensors")).card.architecture;
        matches!(architecture, Architecture::Anchored(config) if config.symmetric)
    };
    assert!(is_symmetric("a", "cat", "--set batch=1"));
    assert!(!is_symmetric("b", "left arrow", "--set batch=1"));
    assert!(is_symmetric("c", "fox", "--set mirror=true"));
}

#[test]
fn teacher_adds_a_distillation_loss_and_must_know_every_class() {
    let directory = TestDirectory::with_recipes();
    let train = |out: &str, flags: &str| {
        directory.run(&format!("train --task voc-point --config anchored.yaml --data objects.csv --out {out} {flags}"))
    };
    train("teacher", "--seed 0").assert_trained();
    let teacher = "--set teacher=teacher/model.safetensors";
    train("student", teacher).assert_trained();
    let has_distillation = |out: &str| {
        std::fs::read_to_string(directory.path(out).join("metrics.jsonl")).unwrap().contains("distillation")
    };
    assert_eq!(["teacher", "student"].map(has_distillation), [false, true]);

    directory.write("objects.csv", "image,x,y,label\na.png,30,20,fox\n");
    train("foxes", teacher).assert_error("teacher/model.safetensors has no class \"fox\"");
    assert!(!directory.path("foxes").exists());
}

#[test]
fn shape_task_rejects_point_labels() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    directory.write("clicks.csv", "image,x,y,text\na.png,30,20,OPEN\n");
    directory.run("train --task spts-rect --data clicks.csv --out run").assert_error("has only a point");
    assert!(!directory.path("run").exists());
}

#[test]
fn truncated_or_foreign_model_file_is_named() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    let shipped = seqdet::task::find("spts").unwrap().shipped().unwrap();
    fs::write(directory.path("cut.safetensors"), &shipped[..shipped.len() / 2]).unwrap();
    fs::write(directory.path("other.safetensors"), [&2u64.to_le_bytes()[..], b"{}"].concat()).unwrap();
    directory
        .run("run --model cut.safetensors a.png")
        .assert_error("cut.safetensors: not a usable seqdet model: it is cut off");
    directory.run("run --model other.safetensors a.png").assert_error("another program");
}

#[test]
fn run_stored_in_format_1_opens_and_resumes() {
    let directory = TestDirectory::new();
    directory.write_blank_image("run/a.png");
    for name in ["checkpoint.safetensors", "model.safetensors"] {
        let stored = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name);
        fs::copy(stored, directory.path("run").join(name)).unwrap();
    }
    directory.run("run --model run/model.safetensors run/a.png").assert_success();
    let resumed = directory.run("train --task spts --out run --resume --set steps=3").assert_trained();
    assert!(resumed.stderr.starts_with("step 3:"), "{}", resumed.stderr);
}
