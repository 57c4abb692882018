//! Recipes, flags and model cards that are refused, and how a run reports its scores.

use std::fs;

use seqdet::framework::Architecture;
use seqdet::framework::train::{self, Config, Job};
use seqdet::{Device, ModelFile, task};

use crate::TestDirectory;

#[test]
fn ignored_keys_are_refused_before_anything_is_written() {
    let directory = TestDirectory::with_recipes();
    for (flags, message) in [
        ("spts --config anchored.yaml --set augment.turn=5", "`augment.turn` is ignored by the anchored layout"),
        ("spts --config flat.yaml --set alignments=1", "`alignments` is ignored by the flat layout"),
        ("spts --set mirror=true", "`mirror` is ignored by the task `spts`"),
        ("spts --set epochs=1", "`epochs` is ignored when all samples are synthetic"),
        ("spts --data words.csv --set epochs=1 --set steps=5", "`steps` is ignored while `epochs` is set"),
        ("voc-point --data objects.csv --set synthetic=0.5", "`synthetic` is ignored by the task `voc-point`"),
        ("hts --config flat.yaml", "`hts` needs character boxes"),
        ("spts --config flat.yaml --data words.csv --set also_tasks=[spts-rect]", "has only a point"),
        ("npts --config flat.yaml --data words.csv --set also_tasks=[spts]", "needs the locations"),
    ] {
        directory.run(&format!("train --out run --task {flags}")).assert_error(message);
        assert!(!directory.path("run").exists(), "{flags}");
    }
}

#[test]
fn init_applies_or_refuses_the_recipe_architecture() {
    let directory = TestDirectory::with_recipes();
    let train = |flags: &str| directory.run(&format!("train --task spts --data words.csv {flags}"));
    train("--config anchored.yaml --out a").assert_trained();
    train("--config tiny --init a/model.safetensors --out b").assert_error("`architecture.memory` (4, now 48)");

    train("--config flat.yaml --out c").assert_trained();
    train("--config flat.yaml --init c/model.safetensors --set architecture.bins=32 --out d").assert_trained();
    // Neither run improves on its start, so both model files hold their initial weights.
    let [coarse, fine] = ["c", "d"].map(|run| directory.open_model(&format!("{run}/model.safetensors")).weights);
    let table = "embed.tokens.weight";
    assert!(coarse[table].values[16 * 8..] == fine[table].values[32 * 8..]);
}

#[test]
fn object_epochs_count_images_and_class_names_need_no_font() {
    let directory = TestDirectory::with_recipes();
    directory.write("cats.csv", "image,x,y,label\na.png,30,20,\u{10ffe}\nb.png,20,20,\u{10ffe}\nc.png,9,9,\u{10ffe}\n");
    let train = "train --task voc-point --config anchored.yaml --data cats.csv --val cats.csv --out run --set epochs=1";
    assert!(directory.run(train).assert_trained().stderr.contains("\n3 steps"));
}

#[test]
fn final_score_near_zero_is_explained_and_fails() {
    let directory = TestDirectory::with_recipes();
    let output = directory.run("train --task spts --config anchored.yaml --data words.csv --out run");
    assert!(output.stdout.contains("0.0 before, 0.0 after (images 1, instances 1)"), "{}", output.stdout);
    output.assert_error("is near zero").assert_error("more steps");
}

#[test]
fn tie_on_a_small_validation_set_keeps_the_model_and_its_calibration() {
    let directory = TestDirectory::with_sign();
    directory.write("sign.jsonl", &directory.run("run --format jsonl sign.jpg").assert_success().stdout);
    let output =
        directory.run("train --task spts --data sign.jsonl --out run --set steps=1 --set batch=1 --set crop=64");
    assert!(output.status == Some(0) && output.stdout.contains("100.0 before, 100.0 after (images 1, instances 7)"));
    assert!(output.stderr.contains("too small") && output.stderr.contains("training images too"), "{}", output.stderr);
    assert!(directory.open_model("run/model.safetensors") == ModelFile::shipped(task::find("spts").unwrap()).unwrap());
}

#[test]
fn model_with_non_finite_weights_or_a_huge_card_is_refused() {
    let directory = TestDirectory::with_recipes();
    let shipped = ModelFile::shipped(task::find("voc-point").unwrap()).unwrap();
    let run_edited = |edit: fn(&mut ModelFile)| {
        let mut model = shipped.clone();
        edit(&mut model);
        model.save(&directory.path("m.safetensors"), false).unwrap();
        directory.run("run --task voc-point --model m.safetensors a.png")
    };
    run_edited(|model| model.weights.get_mut("outside").unwrap().values[1] = f32::NAN)
        .assert_error("`outside` has non-finite");
    run_edited(|model| model.card.threshold = 7.0).assert_error("threshold is 7.0");
    run_edited(|model| {
        if let Architecture::Anchored(config) = &mut model.card.architecture {
            config.size = 1_000_000;
        }
    })
    .assert_error("architecture.size is 1000000, but must be at least 1 and at most 8192");
}

#[test]
fn huge_flags_and_products_are_refused() {
    let directory = TestDirectory::with_recipes();
    for command in [
        "tasks --threads 1000000",
        "synth --out s --count 4000000000",
        "train --task spts --out r --max-minutes inf",
        "run --task voc-point --size 8193 a.png",
    ] {
        assert_eq!(directory.run(command).status, Some(2), "{command}");
    }
    directory
        .run("train --task spts --out run --set batch=1024 --set accumulate=1024")
        .assert_error("batch × accumulate");
}

#[test]
fn library_validates_a_config_that_was_built_field_by_field() {
    let directory = TestDirectory::new();
    let job = Job {
        task: task::find("spts").unwrap(),
        config: Config { batch: 0, ..Config::default() },
        init: None,
        data: Vec::new(),
        sources: Vec::new(),
        validation: Vec::new(),
        output_directory: directory.path("run"),
        resume: false,
        max_minutes: None,
        device: Device::Cpu,
    };
    assert!(train::train(job, &false.into(), &mut |_| {}).unwrap_err().to_string().contains("batch is 0"));
}

#[test]
fn empty_recipe_is_refused() {
    let directory = TestDirectory::new();
    fs::write(directory.path("empty.yaml"), "").unwrap();
    directory.run("train --task spts --config empty.yaml --out run").assert_error("empty.yaml: the file is empty");
}
