mod images;
mod line_formats;
mod splits;
mod tables;
mod tools;
mod yolo_directories;

use std::fs;

use image::ImageEncoder;
use image::codecs::jpeg::JpegEncoder;
use proptest::prelude::*;
use proptest::sample::Index;
use tempfile::TempDir;

use super::*;
use crate::testing::seeded;
use crate::{Instance, Point, Rect, RgbImage, picture};

/// In each format, the word `100,000` centred on (20, 10) of the 100x50 image `a.png`.
const SAMPLES: [(Format, &str, &str); 22] = [
    (Format::Jsonl, "l.jsonl", r#"{"image": "a.png", "instances": [{"rect": [10, 5, 30, 15], "text": "100,000"}]}"#),
    (Format::Csv, "l.csv", "a.png,20,10,100,000\n"),
    (Format::Csv, "l.csv", "Clicks\n\nText;File name;X (px);Y (px)\n100,000;a.png;20,0;10\n;;;\n"),
    (
        Format::LabelMe,
        "a.json",
        r#"{"shapes": [{"label": "100,000", "points": [[30, 15], [10, 5]], "shape_type": "rectangle"}],
            "imagePath": "..\\renamed.png", "imageWidth": 100, "imageHeight": 50}"#,
    ),
    (
        Format::LabelStudio,
        "l.json",
        r#"[{"data": {"ocr": "/data/local-files/?d=set%2Fa.png"}, "annotations": [{"result": [
            {"id": "r", "original_width": 100, "original_height": 50,
             "value": {"x": 30, "y": 30, "width": 20, "height": 20, "rotation": 180}},
            {"id": "r", "value": {"labels": ["Text"]}}, {"id": "r", "value": {"text": ["100,000"]}},
            {"type": "relation"}]}]}, {"data": {"ocr": "unfinished.png"}}]"#,
    ),
    (
        Format::Cvat,
        "l.xml",
        r#"<annotations><image name="a.png" width="100" height="50"><points label="word" points="20.0,10.0">
           <attribute name="text">100,000</attribute></points></image></annotations>"#,
    ),
    (Format::Icdar2013, "gt_a.txt", "10 5 30 15 \"100,000\"\n"),
    (Format::Icdar2013, "gt_a.txt", "10, 5, 30, 15, \"100,000\"\n"),
    (Format::Icdar2015, "gt_a.txt", "10,5,30,5,30,15,10,15,100,000\n"),
    (Format::Mlt, "gt_a.txt", "10,5,30,5,30,15,10,15,Latin,100,000\n"),
    (Format::TotalText, "a.png.txt", "10,5,20,5,30,5,30,15,20,15,10,15,100,000\n"),
    (
        Format::TotalText,
        "poly_gt_a.txt",
        "x: [[10 30\n 30 10]], y: [[ 5  5 15 15]], ornt: [u'h'], transcriptions: [u'100,000']\n",
    ),
    (
        Format::Ctw1500,
        "a.txt",
        "10,15,12,15,14,15,20,15,26,15,28,15,30,15,30,5,28,5,26,5,20,5,14,5,12,5,10,5,####100,000\n",
    ),
    (
        Format::Ctw1500,
        "a.xml",
        "<Annotations><image file=\"a.png\"><box><label>\n100,000\n</label><segs>10,5,30,5,30,15,10,15</segs></box></image></Annotations>",
    ),
    (
        Format::Coco,
        "l.json",
        r#"{"images": [{"id": 7, "file_name": "a.png", "width": 100.0, "height": 50.0}], "annotations": [{"image_id": 7, "rec": [17, 16, 16, 12, 16, 16, 16, 96],
            "bezier_pts": [10, 5, 15, 5, 25, 5, 30, 5, 30, 15, 25, 15, 15, 15, 10, 15]}]}"#,
    ),
    (
        Format::PaddleOcr,
        "Label.txt",
        "set/a.png\t[{\"transcription\": \"100,000\", \"points\": [[10, 5], [30, 5], [30, 15], [10, 15]]}]\n",
    ),
    (
        Format::Voc,
        "a.xml",
        "<annotation><filename>a.png</filename><object><part><name>hand</name></part><name>100,000</name>
         <bndbox><xmin>11</xmin><ymin>6</ymin><xmax>30</xmax><ymax>15</ymax></bndbox></object></annotation>",
    ),
    (
        Format::HierText,
        "l.jsonl",
        r#"{"annotations": [{"image_id": "a", "paragraphs": [{"lines": [{"words": [
            {"text": "100,000", "legible": true, "vertices": [[10, 5], [30, 5], [30, 15], [10, 15]]}]}]}]}]}"#,
    ),
    (Format::Spts, "l.json", r#"[{"image_id": "a", "polys": [[20, 10]], "rec": "100,000", "score": 0.9}]"#),
    (Format::Ctw1500, "a.txt", "10,5,30,5,30,15,10,15,####100,000\n"),
    (Format::Napari, "a.csv", "index,axis-0,axis-1,label\n0,10.0,20.0,\"100,000\"\n"),
    (Format::Fiji, "Results.csv", " ,Label,Area,X,Y,Class\n1,a.png,0,20,10,\"100,000\"\n"),
];

/// A directory with these files and `images/a.png`. Each `.png` file is a black image of 100x50.
fn make_data_set(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files.iter().chain(&[("images/a.png", "")]) {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if name.ends_with(".png") {
            RgbImage::new(100, 50).save(path).unwrap();
        } else {
            fs::write(path, text).unwrap();
        }
    }
    directory
}

fn load_split(path: &Path, split: Split) -> Labels {
    load(path, &LoadOptions { split, ..LoadOptions::default() }).unwrap()
}

fn load_files(files: &[(&str, &str)]) -> Labels {
    load_split(make_data_set(files).path(), Split::All)
}

/// The instances of one label file, which must have no problem.
fn read_instances(name: &str, text: &str) -> Vec<Instance> {
    load_files(&[(name, text)]).strict().unwrap().into_iter().flat_map(|record| record.instances).collect()
}

fn read_names(name: &str, text: &str) -> Vec<String> {
    read_instances(name, text).iter().map(|instance| instance.name().to_owned()).collect()
}

fn list_names(labels: &Labels) -> Vec<&str> {
    labels.records.iter().flat_map(|record| &record.instances).map(Instance::name).collect()
}

/// A black JPEG image that is stored as 100x50, with an EXIF `orientation`.
fn encode_jpeg(orientation: u8) -> Vec<u8> {
    let exif = [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[orientation], &[0; 7]].concat();
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    encoder.set_exif_metadata(exif).unwrap();
    encoder.encode_image(&RgbImage::new(100, 50)).unwrap();
    jpeg
}

#[track_caller]
fn assert_reported(diagnostics: &[Error], expected: &str) {
    let messages: Vec<_> = diagnostics.iter().map(Error::to_string).collect();
    assert!(messages.iter().any(|message| message.contains(expected)), "{expected:?} is not in {messages:?}");
}

#[test]
fn every_format_is_recognised_and_read_however_it_was_saved() {
    for (format, name, text) in SAMPLES {
        for text in [text.to_owned(), format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"))] {
            let directory = make_data_set(&[(&format!("gt/{name}"), &text), ("README.txt", "Some notes.")]);
            let labels = load_split(directory.path(), Split::All);
            assert_eq!(labels.formats, [format].into(), "{text}: {:?}", labels.problems);
            let records = labels.strict().unwrap();
            let [Record { image, instances, .. }] = &records[..] else { panic!("{text}: {records:?}") };
            assert_eq!(
                (image, instances.len(), instances[0].name()),
                (&directory.path().join("images/a.png"), 1, "100,000"),
                "{text}"
            );
            assert!(instances[0].point.unwrap().distance(Point::new(20.0, 10.0)) < 1e-6, "{text}");
            assert_eq!(read(directory.path(), Some(format)).unwrap(), records);
        }
    }
}

#[test]
fn transcriptions_stay_whole_and_are_normalised() {
    let texts = ["2024", "1,000,000", "\"Joe's\"", "ME,", "cafe\u{301}"];
    let lines: String = texts.iter().map(|text| format!("1,1,9,1,9,5,1,5,{text}\n")).collect();
    for name in ["gt_a.txt", "a.png.txt"] {
        assert_eq!(read_names(name, &lines), ["2024", "1,000,000", "\"Joe's\"", "ME,", "café"]);
    }
    assert_eq!(read_names("gt_a.txt", r#"1 1 9 5 "\"Joe's\"""#), ["\"Joe's\""]);
}

#[test]
fn an_image_may_have_no_instances_and_a_word_no_location() {
    for (name, text) in [("gt_a.txt", ""), ("l.csv", "image,x,y,text\na.png,,,\n")] {
        assert_eq!(read_names(name, text), [""; 0]);
    }
    assert_eq!(read_names("l.csv", "image,text\na.png,OPEN\n"), ["OPEN"]);
}

#[test]
fn an_empty_export_is_not_an_image_without_instances() {
    let error = read(make_data_set(&[("a.json", "")]).path(), None).unwrap_err();
    assert!(error.to_string().contains("a.json: the file is empty"));
}

#[test]
fn coco_crowds_are_ignored() {
    let text = r#"{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 3, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [2, 2, 4, 6], "iscrowd": 1}]}"#;
    let cat = &read(make_data_set(&[("l.json", text)]).path(), None).unwrap()[0].instances[0];
    assert_eq!((cat.name(), cat.point, cat.is_ignored()), ("cat", Some(Point::new(4.0, 5.0)), true));
}

#[test]
fn a_damaged_line_is_named_and_the_others_are_kept() {
    for (name, text) in [
        ("gt_a.txt", "1,1,9,1,9,5,1,5,one\n\n1,1,9,l,9,5,1,5,two\n"),
        ("l.csv", "image,x,y,text\r\na.png,1,1,one\r\na.png,1,,two\r\n"),
        ("l.jsonl", "{\"image\": \"a.png\", \"instances\": [{\"text\": \"one\"}]}\n\n{\"image\": \n"),
    ] {
        let labels = load_split(make_data_set(&[(name, text)]).path(), Split::All);
        assert_eq!(labels.records[0].instances.len(), 1);
        assert!(labels.problems[0].to_string().contains(&format!("{name}:3: ")), "{:?}", labels.problems);
    }
}

#[test]
fn an_image_that_two_files_label_is_a_problem() {
    let directory = make_data_set(&[("gt_a.txt", ""), ("l.csv", "a.png,1,1,one")]);
    assert!(read(directory.path(), None).unwrap_err().to_string().contains("also labelled"));
}

#[test]
fn quarter_turn_follows_format_convention_or_stated_size() {
    let jpeg = encode_jpeg(6);
    for (name, text) in [
        ("r.jpg.txt", "10,5,30,5,30,15,10,15,stored"),
        ("r.csv", "r.jpg,40,20,upright"),
        (
            "r.json",
            r#"{"shapes": [{"label": "a", "points": [[40, 20]], "shape_type": "point"}], "imageWidth": 50, "imageHeight": 100}"#,
        ),
        (
            "r.json",
            r#"{"shapes": [{"label": "a", "points": [[20, 10]], "shape_type": "point"}], "imageWidth": 100, "imageHeight": 50}"#,
        ),
    ] {
        let directory = make_data_set(&[(name, text)]);
        fs::write(directory.path().join("r.jpg"), &jpeg).unwrap();
        let record = &read(directory.path(), None).unwrap()[0];
        assert_eq!(record.instances[0].point, Some(Point::new(40.0, 20.0)), "{text}");
        assert_eq!(picture::open(&record.image).unwrap().dimensions(), (50, 100));
    }
}

#[test]
fn half_turn_is_read_upright_with_a_warning_unless_the_frame_is_given() {
    let xml = "<annotation><size><width>100</width><height>50</height></size><object><name>cat</name>
        <bndbox><xmin>1</xmin><ymin>1</ymin><xmax>20</xmax><ymax>10</ymax></bndbox></object></annotation>";
    let directory = make_data_set(&[("r.xml", xml)]);
    fs::write(directory.path().join("r.jpg"), encode_jpeg(3)).unwrap();
    let labels = load_split(directory.path(), Split::All);
    assert_eq!(labels.records[0].instances[0].rect, Some(Rect::new(0.0, 0.0, 20.0, 10.0)));
    assert_reported(&labels.warnings, "--label-pixels stored");
    let options = LoadOptions { pixel_frame: Some(PixelFrame::Stored), ..LoadOptions::default() };
    let labels = load(directory.path(), &options).unwrap();
    assert_eq!(
        (labels.records[0].instances[0].rect, labels.warnings.len()),
        (Some(Rect::new(80.0, 40.0, 100.0, 50.0)), 0)
    );
}

#[test]
fn unknown_json_lines_field_is_reported_once_with_its_line() {
    let line =
        |name| format!(r#"{{"image": "{name}", "lines": [], "instances": [{{"text": "a", "bbox": [1, 2, 3, 4]}}]}}"#);
    let labels = load_files(&[("l.jsonl", &format!("\n{}\n{}", line("a.png"), line("b.png")))]);
    assert_reported(&labels.warnings, "l.jsonl:2: the field \"bbox\" is not read");
    assert_eq!(labels.warnings.len(), 1);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_reader_panics_on_damaged_input(edits in prop::collection::vec((any::<Index>(), 0..6_usize, "[-0-9e,;\"'\\[\\]{}<>#\n\té]{0,3}"), 1..4)) {
        for (format, name, text) in SAMPLES {
            let mut characters: Vec<_> = text.chars().collect();
            for (at, removed, inserted) in &edits {
                let at = at.index(characters.len() + 1);
                characters.splice(at..characters.len().min(at + removed), inserted.chars());
            }
            let text: String = characters.into_iter().collect();
            let detected = match format::detect_format(name.as_ref(), &text) {
                format::Detection::Format(format) => Some(format),
                format::Detection::Lines(votes) => Some(votes.elect_format()),
                format::Detection::Unknown => None,
            };
            for format in [format].into_iter().chain(detected) {
                let mut context = parse_context::ParseContext::new(name.as_ref(), &text);
                format.parse(&mut context, &yolo::Config::default()).ok();
                context.images.iter_mut().flat_map(|image| &mut image.record.instances).for_each(loader::normalize_instance);
            }
        }
    }
}
