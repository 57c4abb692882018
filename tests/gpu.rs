//! The GPU back ends against the CPU. These tests are built with the `cuda` or `wgpu` feature, and need its device.
//!
//! The tolerances are those of `f32`, so on CUDA they need `NVIDIA_TF32_OVERRIDE=0`.

#![cfg(any(feature = "cuda", feature = "wgpu"))]

use rayon::prelude::*;
use seqdet::framework::train::{self, Config, Job};
use seqdet::{DetectOptions, Detector, Device, Instance, ModelFile, task};
use seqdet_synth::{Generator, SynthConfig};

const ANCHORED: &str = "
  layout: anchored
  trunk: {kind: compact, widths: [8, 16, 16, 16], depths: [0, 1, 0, 0]}
  memory: 16
  refinements: 0
  decoder: {width: 32, heads: 2, hidden: 32, layers: 1}
  size: 64";
const FLAT: &str = "
  layout: flat
  trunk: {kind: compact, widths: [8, 16, 16, 16], depths: [0, 1, 0, 0]}
  transformer: {width: 32, heads: 2, hidden: 32, layers: 1}
  encoder_layers: 1
  length: 4
  instances: 2
  size: 64
  longest: 64
  dropout: 0";

/// The GPU named by `SEQDET_TEST_DEVICE`; otherwise wgpu, which runs on a software adapter too, if it is built in.
fn get_gpu_name() -> String {
    std::env::var("SEQDET_TEST_DEVICE").unwrap_or(if cfg!(feature = "wgpu") { "wgpu" } else { "cuda" }.into())
}

/// The words of `image_count` scenes, each read on a thread of its own.
fn detect_words(model: &ModelFile, device: &str, min_score: Option<f64>, image_count: u64) -> Vec<Instance> {
    let config = SynthConfig { plain: true, ..SynthConfig::default() };
    let generator = Generator::new(&config, &Vec::from_iter('A'..='Z'), &[]).unwrap();
    let detector = Detector::new(task::find("spts").unwrap(), model, device.parse().unwrap()).unwrap();
    let options = DetectOptions { min_score, size: Some(96), ..Default::default() };
    let detect = |seed| {
        let mut words = detector.detect(&generator.scene(128, 96, seed).image, &options);
        words.sort_by(|a, b| a.name().cmp(b.name()));
        words
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(image_count as usize).build().unwrap();
    pool.install(|| (1..=image_count).into_par_iter().flat_map_iter(detect).collect())
}

fn assert_same_words(model: &ModelFile, device: &str, min_score: Option<f64>, tolerance: f64, image_count: u64) {
    let [expected, found] = ["cpu-exact", device].map(|device| detect_words(model, device, min_score, image_count));
    assert!(
        !expected.is_empty() && expected.iter().map(Instance::name).eq(found.iter().map(Instance::name)),
        "{found:?}"
    );
    for (expected, found) in expected.iter().zip(&found) {
        assert!((expected.confidence() - found.confidence()).abs() < tolerance, "{expected:?} {found:?}");
        assert!(expected.point.unwrap().distance(found.point.unwrap()) < 1.0, "{expected:?} {found:?}");
    }
}

/// The checkpoint after one step, in which Adam's first moments are that step's gradients.
fn train_one_step(architecture: &str, device: Device) -> ModelFile {
    let rest =
        "steps: 1\nbatch: 2\ncrop: 64\nsynth: {plain: true}\noptimiser: {method: adamw}\nvalidation: {pictures: 1}";
    let directory = tempfile::tempdir().unwrap();
    let job = Job {
        task: task::find("spts").unwrap(),
        config: Config::from_yaml(&format!("architecture:{architecture}\n{rest}"), "test").unwrap(),
        init: None,
        data: Vec::new(),
        sources: Vec::new(),
        validation: Vec::new(),
        output_directory: directory.path().into(),
        resume: false,
        max_minutes: None,
        device,
    };
    train::train(job, &false.into(), &mut |_| {}).unwrap();
    ModelFile::open(&directory.path().join("checkpoint.safetensors")).unwrap()
}

/// Returns the CPU's model.
fn assert_same_gradients(architecture: &str) -> ModelFile {
    let [expected, found] =
        [Device::Cpu, get_gpu_name().parse().unwrap()].map(|device| train_one_step(architecture, device));
    let mut max_relative_error = 0.0f32;
    for (name, array) in expected.weights.iter().filter(|(name, _)| name.ends_with(".sum")) {
        let largest = array.values.iter().fold(1e-4f32, |max, value| max.max(value.abs()));
        for (a, b) in array.values.iter().zip(&found.weights[name].values) {
            assert!((a - b).abs() < 0.01 * largest, "{name}: {a} and {b}");
            max_relative_error = max_relative_error.max((a - b).abs() / largest);
        }
    }
    println!("the largest difference is {max_relative_error:.1e} of its tensor's largest gradient");
    expected
}

#[test]
fn the_shipped_model_reads_the_words_that_it_reads_on_the_cpu() {
    let model = ModelFile::shipped(task::find("spts").unwrap()).unwrap();
    assert_same_words(&model, &get_gpu_name(), None, 0.01, 8);
    assert_same_words(&model, &format!("{}-half", get_gpu_name()), None, 0.05, 1);
}

#[test]
fn an_anchored_step_has_the_gradients_that_it_has_on_the_cpu() {
    assert_same_gradients(ANCHORED);
}

#[test]
fn a_flat_model_learns_and_reads_as_it_does_on_the_cpu() {
    assert_same_words(&assert_same_gradients(FLAT), &get_gpu_name(), Some(0.0), 1e-4, 1);
}
