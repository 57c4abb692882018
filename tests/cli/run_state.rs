//! What `train --resume` and `compare` accept from an earlier run, and what they refuse.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use seqdet::data::{RgbImage, picture};
use seqdet::framework::train::{self, Config, Event, Job};
use seqdet::{Device, Instance, Record, task};

use crate::TestDirectory;
use crate::training_support::{ANCHORED_RECIPE, CLICKS};

const TRAIN: &str = "train --task spts --config anchored.yaml --data words.csv --out run";
const COMPARE: &str = "compare --tasks spts --config anchored.yaml --data words.csv --val words.csv --out table";

#[test]
fn resume_names_what_changed() {
    let directory = TestDirectory::with_recipes();
    directory.run(TRAIN).assert_trained();
    let checkpoint = fs::read(directory.path("run/checkpoint.safetensors")).unwrap();
    let resume = |flags: &str| directory.run(&format!("{TRAIN} --resume {flags}"));
    resume("--seed 1").assert_error("`seed` (0, now 1)");
    resume("--set also_tasks=[spts-rect]").assert_error("`also_tasks`");
    resume("--set architecture.memory=8").assert_error("`architecture.memory` (4, now 8)");
    resume("--data-weights 2").assert_error("--data-weights");
    resume("--val words.csv").assert_error("validation labels");
    resume("--init run/model.safetensors").assert_error("initial model");
    directory.write("words.csv", &CLICKS.replace("OPEN", "OVEN"));
    resume("--set steps=3").assert_error("training labels");
    directory.write("words.csv", CLICKS);
    picture::save(&RgbImage::new(64, 48), &directory.path("b.png")).unwrap();
    resume("--set steps=3").assert_error("training images");
    assert!(fs::read(directory.path("run/checkpoint.safetensors")).unwrap() == checkpoint);
}

#[test]
fn resume_accepts_moved_data_and_a_longer_schedule() {
    let directory = TestDirectory::with_recipes();
    directory.run(TRAIN).assert_trained();
    fs::rename(directory.path("a.png"), directory.path("a2.png")).unwrap();
    directory.write("words.csv", &CLICKS.replace("a.png", "a2.png"));
    let resumed = directory.run(&format!("{TRAIN} --resume --set steps=3 --set optimiser.learning_rate=0.0001"));
    assert!(resumed.assert_trained().stderr.contains("3 steps"));
    assert!(fs::read_to_string(directory.path("run/config.yaml")).unwrap().contains("steps: 3"));
}

#[test]
fn stop_interrupts_an_alignment_and_resume_repeats_it() {
    let directory = TestDirectory::with_recipes();
    let word = Instance { point: Some((30.0, 20.0).into()), text: Some("OPEN".into()), ..Instance::default() };
    let records = vec![Record { image: directory.path("a.png"), instances: vec![word], ..Record::default() }];
    // Returns the steps after which an alignment was completed.
    let list_alignments = |name: &str, stop_step: Option<usize>| {
        let job = Job {
            task: task::find("spts").unwrap(),
            config: Config::from_yaml(ANCHORED_RECIPE, "anchored").unwrap().with("alignments=2").unwrap(),
            init: None,
            data: records.clone(),
            sources: Vec::new(),
            validation: records.clone(),
            output_directory: directory.path(name),
            resume: true,
            max_minutes: None,
            device: Device::Cpu,
        };
        let stop = AtomicBool::new(false);
        let mut last_step = None;
        let mut alignments = Vec::new();
        let mut observe = |event: Event| match event {
            Event::Step { step, .. } | Event::Validated { step, .. } => {
                last_step = Some(step);
                stop.store(last_step == stop_step, Ordering::Relaxed);
            }
            Event::Aligned { .. } => alignments.push(last_step),
            _ => {}
        };
        assert_eq!(train::train(job, &stop, &mut observe).unwrap().stopped, stop_step.is_some());
        alignments
    };
    assert_eq!(list_alignments("whole", None), [Some(0), Some(1)]);
    assert_eq!(list_alignments("stopped", Some(0)), []);
    assert_eq!(list_alignments("stopped", Some(1)), [Some(0)]);
    assert_eq!(list_alignments("stopped", None), [None]);
    let [expected, actual] =
        ["whole", "stopped"].map(|name| directory.open_model(&format!("{name}/checkpoint.safetensors")).weights);
    assert!(actual == expected);
}

#[test]
fn run_replaces_no_user_file() {
    let directory = TestDirectory::with_recipes();
    for name in ["config.yaml", "metrics.jsonl", "loss.svg", "model.safetensors"] {
        let path = format!("run/{name}");
        directory.write(&path, "the user's");
        directory.run(&format!("{TRAIN} --resume")).assert_error(&format!("{path} exists"));
        assert_eq!(directory.list_files("run"), [name]);
        fs::remove_file(directory.path(&path)).unwrap();
    }
    directory.run(TRAIN).assert_trained();
    let edited = format!("# my notes{}", ANCHORED_RECIPE.replace("steps: 2", "steps: 3"));
    directory.write("run/config.yaml", &edited);
    directory.run(&format!("{TRAIN} --resume")).assert_error("config.yaml exists");
    directory.run(&format!("{} --resume", TRAIN.replace("anchored.yaml", "run/config.yaml"))).assert_trained();
    assert_eq!(fs::read_to_string(directory.path("run/config.yaml")).unwrap(), edited);
}

#[test]
fn compare_reuses_a_run_only_for_the_same_inputs() {
    let directory = TestDirectory::with_recipes();
    directory.run(COMPARE).assert_trained();
    assert!(!directory.run(COMPARE).assert_trained().stderr.contains("step 2:"));
    directory.run(&format!("{COMPARE} --set steps=3")).assert_error("`steps` (2, now 3)");
    directory.run(&format!("{COMPARE} --max-minutes 5")).assert_error("--max-minutes");
    directory.run(&format!("{COMPARE} --init table/spts/model.safetensors")).assert_error("initial model");
    directory.write("words.csv", &CLICKS.replace("30,20", "31,20"));
    directory.run(COMPARE).assert_error("training labels");
}

#[test]
fn compare_replaces_no_edited_table() {
    let directory = TestDirectory::with_recipes();
    directory.run(COMPARE).assert_trained();
    let edited = fs::read_to_string(directory.path("table/compare.md")).unwrap() + "My conclusion.\n";
    directory.write("table/compare.md", &edited);
    directory.run(COMPARE).assert_error("is never replaced");
    assert_eq!(fs::read_to_string(directory.path("table/compare.md")).unwrap(), edited);
}

#[test]
fn compare_tabulates_the_start_and_several_seeds_under_one_rule() {
    let directory = TestDirectory::with_recipes();
    directory.run(TRAIN).assert_trained();
    directory.run(&format!("{COMPARE} --init run/model.safetensors --seeds 2 --rule text")).assert_trained();
    let table = fs::read_to_string(directory.path("table/compare.csv")).unwrap();
    let rows: Vec<&str> = table.lines().collect();
    assert!(rows.len() == 3 && rows[0].ends_with("seeds,score_sd,chosen_step"), "{table}");
    assert!(rows[1].starts_with("spts (start),text,") && rows[1].ends_with(",1,,"), "{table}");
    assert!(rows[2].starts_with("spts,text,") && rows[2].ends_with(",2,0.0,0 0"), "{table}");
    assert!(fs::read_to_string(directory.path("table/spts_seed=1/config.yaml")).unwrap().contains("seed: 1"));
}
