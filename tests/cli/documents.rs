use std::fs::{self, File};

use image::codecs::gif::GifEncoder;
use image::{DynamicImage, Frame, RgbaImage};
use seqdet::data::document::Document;
use seqdet::data::picture;

use crate::{SIGN_WORDS, TestDirectory};

/// Writes `frames.gif`, with a blank frame and then the sign, and `pdf/frames.pdf`, its searchable copy.
fn create_documents() -> TestDirectory {
    let directory = TestDirectory::with_sign();
    let sign = DynamicImage::from(picture::open(&directory.path("sign.jpg")).unwrap()).grayscale().into_rgba8();
    let blank = RgbaImage::from_pixel(sign.width(), sign.height(), [255; 4].into());
    let file = File::create(directory.path("frames.gif")).unwrap();
    GifEncoder::new(file).encode_frames([blank, sign].map(Frame::new)).unwrap();
    directory.run("run --format pdf --pages 1- --out pdf frames.gif").assert_success();
    directory
}

#[test]
fn results_name_their_pages_and_are_scored_page_by_page() {
    let directory = create_documents();
    let results = directory.run("run --format jsonl --draw drawn pdf").assert_success();
    let pages: Vec<_> = results.parse_json_lines().iter().map(|record| record["page"].as_u64()).collect();
    assert_eq!(pages, [Some(1), Some(2)]);
    assert_eq!(directory.list_files("drawn"), ["frames-page001.png", "frames-page002.png"]);

    directory.write("labels.jsonl", &results.stdout);
    directory.write("reversed.jsonl", &results.stdout.lines().rev().collect::<Vec<_>>().join("\n"));
    for source in ["", " --predictions reversed.jsonl"] {
        let scores = &directory
            .run(&format!("eval --data labels.jsonl --format json{source}"))
            .assert_success()
            .parse_json_lines()[0];
        assert_eq!((scores["images"].as_u64(), scores["f"].as_f64()), (Some(2), Some(100.0)), "{scores}");
    }

    let text = directory.run("run --format text --pages 2 pdf/frames.pdf").assert_success().stdout;
    assert!(text.starts_with("==> pdf/frames.pdf, page 2 <==\nCORNER"), "{text}");
    directory.run("run --pages 3 pdf").assert_error("the page count is 2");
}

#[test]
fn searchable_pdf_has_text_and_replaces_only_its_own_output() {
    let directory = create_documents();
    let document = Document::open(&directory.path("pdf/frames.pdf")).unwrap();
    assert_eq!([1, 2].map(|page| document.has_text(Some(page)).unwrap()), [false, true]);

    directory.run("run --format pdf --pages 2 --out pdf frames.gif").assert_success();
    assert_eq!(Document::open(&directory.path("pdf/frames.pdf")).unwrap().page_count(), 1);
    directory.run("run --format pdf --out pdf pdf/frames.pdf").assert_error("one of the inputs");
    directory.write("pdf/sign.pdf", "another file");
    directory.run("run --format pdf --out pdf sign.jpg").assert_error("never replaced");
    assert_eq!(fs::read_to_string(directory.path("pdf/sign.pdf")).unwrap(), "another file");
}

#[test]
fn unread_frames_and_files_are_reported_and_other_inputs_are_processed() {
    let directory = create_documents();
    directory.write("photo.heic", "");
    fs::write(directory.path("pdf/frames.pdf"), &fs::read(directory.path("pdf/frames.pdf")).unwrap()[..2000]).unwrap();
    let output = directory.run("run --format text .").assert_error("frames.pdf: the PDF is damaged");
    assert!(output.stderr.contains("1 .heic") && output.stderr.contains("1 of its 2 frames"), "{}", output.stderr);
    assert!(output.stdout.contains(SIGN_WORDS[1]), "{}", output.stdout);
}

#[test]
fn reading_order_flag_arranges_the_words_of_a_text_task() {
    let directory = TestDirectory::with_sign();
    let record =
        &directory.run("run --format jsonl --reading-order rows sign.jpg").assert_success().parse_json_lines()[0];
    let words: Vec<_> =
        record["instances"].as_array().unwrap().iter().map(|word| word["text"].as_str().unwrap()).collect();
    assert_eq!(words, SIGN_WORDS);
    directory.run("run --task voc-point --reading-order rows sign.jpg").assert_error("finds no words");
}
