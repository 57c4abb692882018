//! Small networks of both layouts learn points, boxes, attributes and keypoints from scratch.

#[allow(dead_code)]
#[path = "../examples/faces.rs"]
mod faces;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use seqdet::data::score::{Evaluator, Options};
use seqdet::data::{RgbImage, picture};
use seqdet::framework::conformance;
use seqdet::framework::train::{self, Config, Job};
use seqdet::{DetectOptions, Detector, Device, Instance, ModelFile, Point, Record, Rect, task};

const IMAGE_SIDE: u32 = 64;

/// Saves image number `index`: a red or blue square with a nose, a mouth of two states, and eyes that may be missing.
fn draw_face(directory: &Path, index: usize) -> Record {
    let get_uniform =
        |key: &str| (BuildHasherDefault::<DefaultHasher>::new().hash_one((index, key)) % 1000) as f64 / 1e3;
    let side = 28.0 + 16.0 * get_uniform("side");
    let [x, y] = ["x", "y"].map(|key| side / 2.0 + (f64::from(IMAGE_SIDE) - side) * get_uniform(key));
    let get_point = |dx: f64, dy: f64| Point::new(x + dx * side, y + dy * side);
    let (label, color) = if get_uniform("class") < 0.5 { ("red", [200, 30, 30]) } else { ("blue", [30, 30, 200]) };
    let (mouth, mouth_color) = if get_uniform("mouth") < 0.5 { ("open", [0, 255, 0]) } else { ("closed", [0; 3]) };

    let rect = Rect::from_center_size((x, y), (side, side));
    let mut face = Instance { label: Some(label.into()), rect: Some(rect), ..Instance::default() };
    face.set_attribute("mouth", mouth);
    let mut layers = vec![(rect, color), (Rect::from_center_size(get_point(0.0, 0.3), (side / 2.0, 6.0)), mouth_color)];
    for (name, dx, dy) in [("left_eye", 0.3, -0.25), ("right_eye", -0.3, -0.25), ("nose", 0.0, 0.0)] {
        let point = (name == "nose" || get_uniform(name) < 0.6).then(|| get_point(dx, dy));
        layers.extend(point.map(|point| (Rect::from_center_size(point, (7.0, 7.0)), [255; 3])));
        face.keypoints.insert(name.into(), point);
    }
    let pixels = RgbImage::from_fn(IMAGE_SIDE, IMAGE_SIDE, |x, y| {
        let top_layer = layers.iter().rfind(|(area, _)| area.contains((f64::from(x) + 0.5, f64::from(y) + 0.5)));
        top_layer.map_or([127; 3], |(_, color)| *color).into()
    });
    let image = directory.join(format!("{index}.png"));
    picture::save(&pixels, &image).unwrap();
    Record { image, instances: vec![face], ..Record::default() }
}

/// Trains `task_name` with the recipe of `layout`, and checks the stored model's mAP on new images.
fn assert_learns(task_name: &str, layout: &str) {
    let directory = tempfile::tempdir().unwrap();
    let draw_faces =
        |indices: std::ops::Range<usize>| indices.map(|index| draw_face(directory.path(), index)).collect();
    let recipe = format!("{}/tests/fixtures/recipes/{layout}.yaml", env!("CARGO_MANIFEST_DIR"));
    let task = task::find(task_name).unwrap();
    let job = Job {
        task,
        config: Config::from_yaml(&std::fs::read_to_string(&recipe).unwrap(), &recipe).unwrap(),
        init: None,
        data: draw_faces(0..300),
        sources: Vec::new(),
        validation: draw_faces(300..308),
        output_directory: directory.path().join("run"),
        resume: false,
        max_minutes: None,
        device: Device::Cpu,
    };
    let summary = train::train(job, &AtomicBool::new(false), &mut |_| {}).unwrap();

    let detector = Detector::new(task, &ModelFile::open(&summary.model).unwrap(), Device::Cpu).unwrap();
    let options = DetectOptions { min_score: Some(0.0), ..DetectOptions::default() };
    let mut evaluator = Evaluator::new(detector.rule(), Options::default());
    let held_out: Vec<Record> = draw_faces(308..348);
    for record in held_out {
        evaluator.add(&record.instances, &detector.detect(&picture::open(&record.image).unwrap(), &options));
    }
    let map = evaluator.at(0.0).primary_metric();
    println!("{task_name}, {layout}: mAP {:.1} before training, {map:.1} after", summary.before);
    assert!(map > 80.0);
}

#[test]
fn keypoint_example_conforms() {
    assert_eq!(conformance::check(task::find("face").unwrap()), Ok(()));
}

#[test]
fn anchored_layout_learns_points() {
    assert_learns("voc-point", "anchored");
}

#[test]
fn anchored_layout_learns_boxes() {
    assert_learns("voc-box", "anchored");
}

#[test]
fn anchored_layout_learns_attributes_and_mirrored_keypoints() {
    assert_learns("face", "anchored");
}

#[test]
fn flat_layout_learns_boxes() {
    assert_learns("voc-box", "flat");
}

#[test]
fn flat_layout_learns_attributes_and_keypoints() {
    assert_learns("face", "flat");
}
