//! Images of extreme sizes and rotations, at default settings.

use image::imageops;
use seqdet::data::{RgbImage, picture, reading};
use seqdet::{DetectOptions, Detector, Device, ModelFile, task};

fn read_text(image: &RgbImage) -> String {
    let task = task::find("spts").unwrap();
    let detector = Detector::new(task, &ModelFile::shipped(task).unwrap(), Device::Cpu).unwrap();
    reading::text(&detector.detect(image, &DetectOptions::default()))
}

/// The line "Fresh bread daily" of the example.
fn crop_text_line() -> RgbImage {
    let sign = picture::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sign.jpg").as_ref()).unwrap();
    imageops::crop_imm(&sign, 120, 195, 370, 70).to_image()
}

#[test]
fn one_pixel_wide_images_have_no_words() {
    for (width, height) in [(1, 1), (3000, 1), (2, 3000)] {
        assert_eq!(read_text(&RgbImage::new(width, height)).trim(), "");
    }
}

#[test]
fn a_banner_is_read_across_the_edges_of_its_tiles() {
    let (line, mut banner) = (crop_text_line(), RgbImage::new(370 * 19, 70));
    imageops::tile(&mut banner, &line);
    assert_eq!(read_text(&banner).matches("bread").count(), 19);
}

#[test]
fn small_words_are_found_at_the_bottom_of_a_tall_image() {
    let (small, mut long) = (
        picture::resize(&crop_text_line(), 148, 28),
        RgbImage::from_pixel(640, 5000, *crop_text_line().get_pixel(0, 0)),
    );
    imageops::replace(&mut long, &small, 300, 4900);
    assert_eq!(read_text(&long).trim(), "Fresh bread daily");
}

#[test]
fn words_are_read_sideways_and_upside_down() {
    for rotated in [
        imageops::rotate90(&crop_text_line()),
        imageops::rotate180(&crop_text_line()),
        imageops::rotate270(&crop_text_line()),
    ] {
        assert!(read_text(&rotated).contains("bread"), "{}", read_text(&rotated));
    }
}
