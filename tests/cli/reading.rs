//! The shipped text model on everyday inputs, at default settings. `tests/fixtures/reading/render.py` renders them.

use std::path::Path;
use std::sync::LazyLock;

use image::imageops;
use seqdet::data::{RgbImage, picture, reading};
use seqdet::{DetectOptions, Detector, Device, ModelFile, task};

const PARAGRAPH: &str = "The ferry leaves on Monday at 9 from a quay near the old market and it returns by noon \
    unless strong winds keep it in harbour";

static DETECTOR: LazyLock<Detector> = LazyLock::new(|| {
    let task = task::find("hts").unwrap();
    Detector::new(task, &ModelFile::shipped(task).unwrap(), Device::Cpu).unwrap()
});

fn open_fixture(name: &str) -> RgbImage {
    picture::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/reading/{name}.png"))).unwrap()
}

/// The words of `image` in reading order, between single spaces.
fn read_words(image: &RgbImage, size: Option<u32>) -> String {
    let words = DETECTOR.detect(image, &DetectOptions { size, ..DetectOptions::default() });
    Vec::from_iter(reading::text(&words).split_whitespace()).join(" ")
}

fn read_fixture(name: &str) -> String {
    read_words(&open_fixture(name), None)
}

#[test]
fn small_type_is_read_whatever_the_blank_area_and_size() {
    for (width, height, size) in [(400, 300, None), (1920, 1200, None), (5000, 4000, None), (5000, 4000, Some(8000))] {
        let mut page = RgbImage::from_pixel(width, height, [255; 3].into());
        imageops::replace(&mut page, &open_fixture("small-type"), 96, 96);
        assert_eq!(read_words(&page, size), PARAGRAPH, "{width}x{height}, size {size:?}");
    }
}

#[test]
fn long_codes_are_read_whole_with_high_scores() {
    assert_eq!(read_fixture("codes"), "7c41e9b2-05da-4f68-b3a7-29c8d6e1f054 4006381333931 72000000159");
    let words = DETECTOR.detect(&open_fixture("codes"), &DetectOptions::default());
    assert!(words.iter().all(|word| word.confidence() > 0.7), "{words:?}");
}

#[test]
fn clear_text_is_not_respelt() {
    assert_eq!(read_fixture("misspelt"), "WINT3R UNIVERSITI Ratko");
}

#[test]
fn a_lone_zero_is_a_digit() {
    assert_eq!(read_fixture("zeros"), "Stock 0 of 25 Errors 0 in 140 runs");
}

#[test]
fn tight_crops_and_single_characters_are_read() {
    assert_eq!([read_fixture("tight"), read_fixture("character")], ["PUSH", "7"]);
}

#[test]
fn rotated_pages_read_like_upright_ones() {
    let mut page = open_fixture("paragraph");
    for quarter_turns in 0..4 {
        assert_eq!(read_words(&page, None), PARAGRAPH, "{quarter_turns} quarter turns");
        page = imageops::rotate90(&page);
    }
}

#[test]
fn signs_and_superscripts_are_read() {
    assert_eq!(read_fixture("signs"), "Area 40 m² ± 3 Filter 25 µm");
}

#[test]
fn other_scripts_never_become_latin() {
    assert_eq!(read_fixture("cyrillic"), "Библиотека работает ежедневно");
    assert_eq!(read_fixture("chinese"), "");
}
