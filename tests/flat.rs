//! End-to-end tests of the flat layout: importing, and the recipes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use seqdet::data::{RgbImage, picture};
use seqdet::framework::train::Config;
use seqdet::framework::{self, Array, SequenceLimits, StateDict, Weights};
use seqdet::{DetectOptions, Detector, Device, ModelFile, task};
use serde::Deserialize;
use tempfile::TempDir;

const TOY: &str = include_str!("fixtures/recipes/flat-toy.yaml");

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/flat").join(name)
}

/// A directory that holds the toy recipe.
fn create_test_directory() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("toy.yaml"), TOY).unwrap();
    directory
}

/// Runs `seqdet`, and returns its exit status and messages.
fn run_command(directory: &TempDir, arguments: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_seqdet"));
    command.current_dir(directory).args(arguments.split(' ')).args(["--device", "cpu", "--threads", "1"]);
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

/// Asserts the exit status, and returns the messages.
#[track_caller]
fn assert_status(directory: &TempDir, arguments: &str, expected: i32) -> String {
    let (status, messages) = run_command(directory, arguments);
    assert_eq!(status, Some(expected), "{messages}");
    messages
}

/// Asserts that training reaches its end, and returns the messages. The toy ends with a score near zero.
#[track_caller]
fn assert_trains(directory: &TempDir, arguments: &str) -> String {
    let (status, messages) = run_command(directory, arguments);
    assert!(status == Some(0) || messages.contains("is near zero"), "{messages}");
    messages
}

/// The formula of `fixtures/flat/make.py`.
fn generate_noise(seed: u32, count: usize) -> impl Iterator<Item = f32> {
    let mix = |x: u32| (x ^ (x >> 16)).wrapping_mul(0x45D_9F3B);
    let start = seed.wrapping_mul(0x9E37_79B9);
    (0..count as u32).map(move |index| (mix(mix(index.wrapping_add(start))) >> 8) as f32 / (1 << 24) as f32)
}

#[derive(Deserialize)]
struct Parity {
    instances: Vec<Word>,
    resized: Vec<(u32, u32, Vec<u8>)>,
    biases: Vec<(usize, f32)>,
    tensors: Vec<(String, Vec<usize>, f32, f32)>,
}

#[derive(Deserialize)]
struct Word {
    point: (f64, f64),
    text: String,
    score: f64,
}

fn read_parity_fixture() -> Parity {
    serde_json::from_slice(&fs::read(get_fixture_path("parity.json")).unwrap()).unwrap()
}

fn create_random_image(width: u32, height: u32) -> RgbImage {
    let levels = generate_noise(0, (width * height * 3) as usize).map(|value| (value * 256.0) as u8);
    RgbImage::from_raw(width, height, levels.collect()).unwrap()
}

#[test]
fn resizing_is_within_one_grey_level_of_pillow() {
    for (width, height, expected) in read_parity_fixture().resized {
        let found = picture::resize(&create_random_image(13, 9), width, height);
        assert!(found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 1));
    }
}

#[test]
fn imported_checkpoint_matches_pytorch() {
    let mut parity = read_parity_fixture();
    let tensor = |((name, shape, low, range), seed): ((String, Vec<usize>, f32, f32), u32)| {
        let values = generate_noise(seed, shape.iter().product()).map(|value| low + range * value).collect();
        (name, Array { shape, values })
    };
    let mut weights: Weights = parity.tensors.into_iter().zip(1..).map(tensor).collect();
    for (token, bias) in parity.biases {
        weights.get_mut("vocab_embed.layers.2.bias").unwrap().values[token] = bias;
    }
    let (task, limits) = (task::find("spts").unwrap(), SequenceLimits { instances: Some(3), length: None });
    let model = framework::import(&StateDict::new("seeded", weights), task, limits).unwrap();

    let options = DetectOptions { min_score: Some(0.0), size: Some(64), ..DetectOptions::default() };
    let found = Detector::new(task, &model, Device::CpuExact).unwrap().detect(&create_random_image(96, 64), &options);
    parity.instances.retain(|word| !word.text.is_empty());
    parity.instances.sort_by(|a, b| b.score.total_cmp(&a.score));
    assert_eq!(found.len(), parity.instances.len());
    for (found, expected) in found.iter().zip(parity.instances) {
        assert_eq!(found.name(), expected.text);
        assert!(found.point.unwrap().distance(expected.point.into()) < 1e-9);
        assert!((found.confidence() - expected.score).abs() < 1e-4);
    }
}

#[test]
fn a_wrong_checkpoint_is_refused_with_its_first_missing_or_misshapen_tensor() {
    let directory = create_test_directory();
    let refusal = |bytes: &[u8]| {
        fs::write(directory.path().join("theirs.pth"), bytes).unwrap();
        assert_status(&directory, "import theirs.pth --out ours.safetensors", 1)
    };
    let [wrapped, bare] = ["wrapped.pth", "bare.pth"].map(|name| fs::read(get_fixture_path(name)).unwrap());
    assert!(refusal(&wrapped).contains("theirs.pth: it has no tensor `backbone.0.body.bn1.weight`"));
    assert!(refusal(&bare).contains("`backbone.0.body.conv1.weight` has shape [4, 3, 3, 3], not [64, 3, 7, 7]"));
    for bytes in [&wrapped[..900], b"", TOY.as_bytes()] {
        assert!(refusal(bytes).contains("no PyTorch state dictionary"));
    }
    assert!(!directory.path().join("ours.safetensors").exists());
}

#[test]
fn paper_learning_rate_warms_up_decays_linearly_and_is_constant_in_fine_tuning() {
    let recipe = |name: &str| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("configs/{name}.yaml"));
        Config::from_yaml(&fs::read_to_string(path).unwrap(), name).unwrap().optimiser
    };
    let rates = [0.0, 0.52, 1.0].map(|progress| (recipe("paper-pretrain").rate(1000, progress) * 1e6).round());
    assert_eq!(rates, [500.0, 250.0, 10.0]);
    for name in ["paper-totaltext", "paper-ctw1500", "paper-icdar2013", "paper-icdar2015"] {
        assert_eq!([recipe(name).rate(0, 0.0), recipe(name).rate(999, 0.99)], [1e-5; 2]);
    }
}

#[test]
fn one_flat_model_learns_several_tasks_from_images_and_reports_truncations() {
    let directory = create_test_directory();
    assert_status(&directory, "synth --count 4 --width 160 --height 96 --plain --out scenes", 0);
    let sets = [
        "also_tasks=[npts,spts-bezier]",
        "architecture.trunk={kind:\tresnet,depth:\t18}",
        "architecture.frozen_trunk=false",
        "architecture.dropout=0.1",
        "architecture.noise=true",
        "architecture.point=random",
        "architecture.nucleus=0.4",
        "optimiser.method=adamw",
        "synthetic=0",
        "epochs=1",
    ];
    let train = format!("train --task spts --config toy.yaml --data scenes --out run --set {}", sets.join(" --set "));
    let messages = assert_trains(&directory, &train);
    assert!(messages.contains("images cut at the limit of instances: ") && messages.contains("3 steps"), "{messages}");
    assert_status(&directory, "eval --task spts-bezier --model run/model.safetensors --data scenes", 0);
}

#[test]
fn nucleus_sampling_of_an_image_does_not_depend_on_its_batch() {
    let directory = create_test_directory();
    let train = "train --task spts --config toy.yaml --out run --set architecture.nucleus=1 --set steps=1";
    assert_trains(&directory, train);
    let model = ModelFile::open(&directory.path().join("run/model.safetensors")).unwrap();
    let detector = Detector::new(task::find("spts").unwrap(), &model, Device::Cpu).unwrap();
    let images = [create_random_image(40, 64), create_random_image(64, 64)];
    let options = DetectOptions { min_score: Some(0.0), ..DetectOptions::default() };
    let list_words =
        |words: &[seqdet::Instance]| Vec::from_iter(words.iter().map(|word| (word.point, word.text.clone())));
    let alone = list_words(&detector.detect(&images[1], &options));
    assert!(!alone.is_empty());
    assert_eq!(list_words(&detector.detect_all(&images.each_ref(), &options)[1]), alone);
}
