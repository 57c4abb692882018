//! Counting: the fitted scale, tiles, thresholds, count errors and the CSV formats.

use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use seqdet::data::{RgbImage, picture};
use seqdet::framework::Architecture;
use seqdet::{DetectOptions, Detector, Device, ModelFile, task};
use serde_json::Value;

use crate::TestDirectory;

const HEADER: &str = "image,x,y,label\n";
const RECIPE: &str = include_str!("../fixtures/recipes/anchored.yaml");

/// Saves a square image of `side` pixels with red and blue squares of 12 pixels, and returns their CSV rows.
fn write_tray(directory: &TestDirectory, name: &str, side: u32) -> String {
    let mut image = RgbImage::from_pixel(side, side, [200; 3].into());
    let mut rows = String::new();
    let cell_count = side / 24;
    for index in 0..cell_count * cell_count {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((name, index));
        let [kind, x_offset, y_offset, ..] = hash.to_le_bytes().map(u32::from);
        let Some(&(label, color)) = [("red", [200, 30, 30]), ("blue", [30, 30, 200])].get(kind as usize % 3) else {
            continue;
        };
        let [x, y] = [index % cell_count * 24 + x_offset % 10, index / cell_count * 24 + y_offset % 10];
        image::imageops::replace(&mut image, &RgbImage::from_pixel(12, 12, color.into()), x.into(), y.into());
        writeln!(rows, "{name},{},{},{label}", x + 6, y + 6).unwrap();
    }
    picture::save(&image, &directory.path(name)).unwrap();
    rows
}

fn write_training_set(directory: &TestDirectory) {
    let rows = ["a.png", "b.png", "c.png"].map(|name| write_tray(directory, name, 240));
    directory.write("clicks.csv", &(HEADER.to_owned() + &rows.concat()));
}

fn evaluate(directory: &TestDirectory, flags: &str) -> Value {
    directory.run(&format!("eval --format json {flags}")).assert_success().parse_json_lines().remove(0)
}

#[test]
fn small_objects_are_learned_from_three_images_and_counted_in_a_far_larger_one() {
    let directory = TestDirectory::new();
    write_training_set(&directory);
    directory.write("recipe.yaml", RECIPE);
    let output =
        directory.run("train --task voc-point --config recipe.yaml --data clicks.csv --out run --set steps=300");
    assert!(output.status == Some(0) && output.stderr.contains("in tiles at"), "{}", output.stderr);
    let model = directory.open_model("run/model.safetensors");
    assert_eq!(Vec::from_iter(model.card.class_thresholds.keys()), ["blue", "red"]);

    directory.write("large.csv", &(HEADER.to_owned() + &write_tray(&directory, "large.png", 1320)));
    let scores = evaluate(&directory, "--model run/model.safetensors --data large.csv --radius 4");
    assert!(scores["f"].as_f64() > Some(97.0), "{scores}");
    let get_count_metric = |class: &str, metric: &str| scores["counts"][class][metric].as_f64().unwrap();
    let [blue, red] = ["blue", "red"].map(|class| {
        assert!(get_count_metric(class, "mae") < 0.03 * get_count_metric(class, "mean"), "{scores}");
        (get_count_metric(class, "mean") + get_count_metric(class, "bias")) as usize
    });

    // The command, its CSV rows and the library count alike.
    picture::save(&RgbImage::from_pixel(99, 70, [200; 3].into()), &directory.path("empty.png")).unwrap();
    let run = |format: &str| {
        let command = format!("run --model run/model.safetensors --format {format} large.png empty.png");
        directory.run(&command).assert_success().stdout
    };
    let expected =
        format!("image,class,count\nlarge.png,blue,{blue}\nlarge.png,red,{red}\nempty.png,blue,0\nempty.png,red,0\n");
    assert_eq!(run("counts"), expected);
    directory.write("found.csv", &run("csv"));
    let records = directory.run("inspect found.csv --format jsonl").assert_success().parse_json_lines();
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| record["instances"].as_array().unwrap().len())),
        [blue + red, 0]
    );
    let detector = Detector::new(task::find("voc-point").unwrap(), &model, Device::Cpu).unwrap();
    let counts =
        detector.count_objects(&picture::open(&directory.path("large.png")).unwrap(), &DetectOptions::default());
    assert_eq!(Vec::from_iter(counts.into_values()), [blue, red]);
}

#[test]
fn fine_tuning_in_tiles_keeps_only_the_labelled_classes_unless_the_scale_is_kept() {
    let directory = TestDirectory::new();
    write_training_set(&directory);
    let train = |name: &str, flags: &str| {
        let command =
            format!("train --task voc-point --data clicks.csv --out {name} --set steps=1 --set batch=1 {flags}");
        directory.run(&command).assert_trained();
        let card = directory.open_model(&format!("{name}/model.safetensors")).card;
        let Architecture::Anchored(config) = card.architecture else { panic!("the shipped model is anchored") };
        (config.tiling.map(|tiling| tiling.scale), card.symbols.names().len())
    };
    let shipped_class_count = ModelFile::shipped(task::find("voc-point").unwrap()).unwrap().card.symbols.names().len();
    assert_eq!(train("kept", "--set scale=keep"), (None, shipped_class_count + 2));
    assert_eq!(train("manual", "--set scale=0.9"), (Some(0.9), 2));
    assert_eq!(train("similar", "--init manual/model.safetensors"), (Some(0.9), 2));
    assert_eq!(train("similar", "--init manual/model.safetensors --resume"), (Some(0.9), 2));
    directory.write("boxes.csv", "image,xmin,ymin,xmax,ymax,label\na.png,4,4,16,16,cat\n");
    directory
        .run("train --task voc-box --data boxes.csv --out boxes --set steps=1 --set batch=1 --set scale=1")
        .assert_trained();
    assert_eq!(directory.open_model("boxes/model.safetensors").card.tasks, ["voc-box"]);
    let rows = directory.run("run --model boxes/model.safetensors --format csv a.png").assert_success().stdout;
    assert!(rows.starts_with("image,x,y,label,score,xmin,ymin,xmax,ymax\n"), "{rows}");
    directory.run("train --task voc-point --data clicks.csv --out bad --set scale=0").assert_error("scale is 0.0");
    directory
        .run("train --task voc-point --data clicks.csv --out bad --set scale=big")
        .assert_error("auto, keep or a number");
}

#[test]
fn labels_shifted_by_a_whole_object_miss_unless_the_radius_is_widened() {
    let directory = TestDirectory::new();
    directory.write_blank_image("a.png");
    let list_rows = |y: u32| String::from_iter((0..12).map(|index| format!("a.png,{},{y},seed\n", 2 + 5 * index)));
    directory.write("labels.csv", &(HEADER.to_owned() + &list_rows(10)));
    directory.write("shifted.csv", &(HEADER.to_owned() + &list_rows(15)));
    let flags = "--task voc-point --data labels.csv --predictions shifted.csv";
    let scores = evaluate(&directory, flags);
    assert_eq!([&scores["map"], &scores["radius"], &scores["counts"]["seed"]["mae"]], [0.0, 2.5, 0.0]);
    assert_eq!(evaluate(&directory, &format!("{flags} --radius 5"))["map"], 100.0);
    assert_eq!(directory.run(&format!("eval {flags} --radius 0")).status, Some(2));
    directory.run("eval --task spts --data labels.csv --radius 5").assert_error("--radius is for the objects rule");
}

#[test]
fn words_have_csv_rows_but_no_counts() {
    let directory = TestDirectory::with_sign();
    directory.run("run --format counts sign.jpg").assert_error("finds no objects");
    let rows = directory.run("run --format csv sign.jpg").assert_success().stdout;
    assert!(rows.starts_with("image,x,y,text,score\n"), "{rows}");
    directory.write("words.csv", &rows);
    assert_eq!(evaluate(&directory, "--data words.csv")["f"], 100.0);
}
