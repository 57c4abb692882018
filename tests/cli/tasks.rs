//! Every task, with its shipped model.

use seqdet::data::geometry;
use seqdet::data::score::Rule;
use seqdet::framework::conformance;
use seqdet::task::{self, Location, TargetEncoder};
use seqdet::{Instance, Point};

use crate::TestDirectory;

const TEXT_TASKS: [&str; 5] = ["spts", "npts", "spts-rect", "spts-bezier", "hts"];

#[test]
fn every_registered_task_conforms() {
    assert_eq!(task::all().len(), 8);
    task::all().into_iter().for_each(|task| assert_eq!(conformance::check(task), Ok(())));
}

/// A task with a one-point shape and a defect.
enum DefectiveTask {
    SwapsAxes,
    /// The anchored layout derives its prior shape from an instance without text.
    NeedsText,
    /// The flat layout outputs only what the task decodes.
    ScoresByPolygon,
    PairsUnknownKeypoints,
}

impl TargetEncoder for DefectiveTask {
    fn name(&self) -> &'static str {
        "faulty"
    }
    fn summary(&self) -> &'static str {
        ""
    }
    fn location(&self) -> Location {
        Location::Shape(1)
    }
    fn mirror_pairs(&self) -> &'static [[&'static str; 2]] {
        if matches!(self, Self::PairsUnknownKeypoints) { &[["left", "right"]] } else { &[] }
    }
    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        (instance.text.is_some() || !matches!(self, Self::NeedsText)).then_some(vec![instance.point?])
    }
    fn decode(&self, points: &[Point], instance: &mut Instance) {
        let Point { x, y } = points[0];
        instance.point = Some(if matches!(self, Self::SwapsAxes) { Point::new(y, x) } else { points[0] });
    }
    fn rule(&self) -> Rule {
        if matches!(self, Self::ScoresByPolygon) { Rule::Polygon } else { Rule::Point }
    }
}

#[test]
fn conformance_check_fails_in_each_layout() {
    for (task, expected) in [
        (&DefectiveTask::SwapsAxes, ["flat layout", "over a bin away"]),
        (&DefectiveTask::ScoresByPolygon, ["flat layout", "lacks a shape"]),
        (&DefectiveTask::NeedsText, ["anchored layout", "gives no points"]),
        (&DefectiveTask::PairsUnknownKeypoints, ["`left`", "not in `keypoints`"]),
    ] {
        let error = conformance::check(task).unwrap_err();
        assert!(expected.iter().all(|part| error.contains(part)), "{error}");
    }
}

#[test]
fn the_shipped_model_reads_freshly_rendered_signs_in_every_text_task() {
    let directory = TestDirectory::new();
    directory.generate_plain_scenes("--out signs --count 8 --width 256 --height 256 --seed 77");
    for task in TEXT_TASKS {
        let scores = directory
            .run(&format!("eval --task {task} --data signs --format json"))
            .assert_success()
            .parse_json_lines();
        assert!(scores[0]["f"].as_f64() > Some(70.0), "{task}: {scores:?}");
    }
}

#[test]
fn the_example_is_read_with_its_accents_and_shapes() {
    let directory = TestDirectory::with_sign();
    assert_eq!(
        directory.run("run --format text sign.jpg").assert_success().stdout.split_whitespace().collect::<Vec<_>>(),
        crate::SIGN_WORDS
    );
    directory
        .write("found.jsonl", &directory.run("run --task spts-bezier --format jsonl sign.jpg").assert_success().stdout);
    for word in &seqdet::data::annotations::read(&directory.path("found.jsonl"), None).unwrap()[0].instances {
        assert!(geometry::contains(&geometry::sample_bezier(&word.bezier.unwrap()), word.point.unwrap()), "{word:?}");
    }
}

#[test]
fn blank_image_has_no_instances_in_any_task() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    for task in TEXT_TASKS.into_iter().chain(["voc-point"]) {
        let line =
            directory.run(&format!("run --task {task} --format jsonl a.png")).assert_success().parse_json_lines();
        assert_eq!(line[0]["instances"].as_array().map(Vec::len), Some(0), "{task}");
    }
}

#[test]
fn every_task_trains_runs_draws_and_scores_in_both_layouts() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    let instance = r#"{"text": "OPEN", "label": "sign", "rect": [8, 16, 56, 32]}"#;
    directory.write("labels.jsonl", &format!(r#"{{"image": "a.png", "instances": [{instance}]}}"#));
    for (task, recipe) in
        task::all().into_iter().flat_map(|task| ["tiny", "flat-small"].map(|name| (task.name(), name)))
    {
        let (out, short_training) =
            (format!("{task}-{recipe}"), "--set steps=2 --set batch=2 --set validation.times=1");
        let output = directory
            .run(&format!("train --task {task} --config {recipe} --data labels.jsonl --out {out} {short_training}"));
        if (task, recipe) == ("hts", "flat-small") {
            output.assert_error("which the flat layout lacks");
            continue;
        }
        output.assert_trained();
        // The task defaults to the model's own.
        let model = format!("--model {out}/model.safetensors");
        let predictions = directory.run(&format!("run {model} --min-score 0 --format jsonl --draw {out}/drawn a.png"));
        assert_eq!(directory.list_files(&format!("{out}/drawn")).len(), 1, "{out}");
        // Its own output, as stored, scores what the model does.
        directory.write("found.jsonl", &predictions.stdout);
        let [from_model, from_file] = [model, format!("--task {task} --predictions found.jsonl")].map(|source| {
            directory.run(&format!("eval {source} --min-score 0 --data labels.jsonl --format json")).parse_json_lines()
        });
        assert!(from_model == from_file && from_model[0]["images"] == 1, "{out}: {from_model:?} {from_file:?}");
    }
}

#[test]
fn a_plan_names_the_variants_to_compare() {
    let directory = TestDirectory::new();
    directory.generate_plain_scenes("--out data --count 2 --width 96 --height 96");
    let flags = "--set steps=1 --set batch=1 --data data --val data --out table";
    directory.write("plan.yaml", "\u{feff}tasks: [spts, npts]\r\nconfig: tiny\r\n");
    let table = directory.run(&format!("compare --plan plan.yaml {flags}")).stdout;
    assert!(table.contains("| spts ") && table.contains("| npts "), "{table}");
    directory.write("wrong.yaml", "tasks: [spts]\nvery: batch=1,2\n");
    directory.run(&format!("compare --plan wrong.yaml {flags}")).assert_error("line 2");
}

#[test]
fn labels_that_a_later_variant_cannot_use_stop_a_comparison_before_it_trains() {
    let directory = TestDirectory::new();
    directory.generate_plain_scenes("--out data --count 1 --width 96 --height 96");
    directory.write_blank_image("a.png");
    directory.write("clicks.csv", "image,x,y,text\na.png,30,20,OPEN\n");
    let compare = "compare --tasks spts,spts-rect --config tiny --set steps=1 --data clicks.csv --val data --out table";
    directory.run(compare).assert_error("has only a point");
    assert!(!directory.path("table").exists());
}

#[test]
fn variants_are_compared_once_and_then_loaded() {
    let directory = TestDirectory::new();
    directory.generate_plain_scenes("--out data --count 3 --width 96 --height 96");
    let compare = "compare --tasks spts,spts-rect --vary batch=1,2 --config tiny --set steps=2 --data data --val data --out table";
    let first = directory.run(compare).assert_trained();
    assert!(first.stdout.contains("| spts-rect batch=2 | rect"), "{}{}", first.stdout, first.stderr);
    assert_eq!(std::fs::read_to_string(directory.path("table/compare.csv")).unwrap().lines().count(), 5);
    assert!(!directory.run(compare).stderr.contains("step 2:"));
    directory.run(&format!("{compare} --seed 5")).assert_error("`seed` (0, now 5)");
}
