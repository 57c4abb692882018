use super::*;
use crate::testing::word;
use crate::{Instance, annotations, hierarchy};

fn record(instances: Vec<Instance>) -> Record {
    Record { image: "a.png".into(), page: None, size: Some((300, 200)), instances }
}

fn written(format: Format, records: &[Record]) -> String {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, format).unwrap();
    records.iter().for_each(|record| writer.write(record).unwrap());
    writer.finish().unwrap();
    String::from_utf8(bytes).unwrap()
}

fn page() -> Record {
    record(hierarchy::arrange(vec![word("<café>", 0., 0.), word("100,000", 66., 0.), word("\"Joe's\"", 0., 100.)]))
}

#[test]
fn a_table_has_the_columns_that_are_filled_and_escapes_control_characters() {
    let click = Instance { polygon: vec![], score: Some(0.5), ..word("a\u{1b}\n", 90., 0.) };
    let expected = "a.png (300x200)\n  score    x   y  text\n   0.50  105  10  a\\u{1b}\\n\n";
    assert_eq!(written(Format::Table, &[record(vec![click])]), expected);
}

#[test]
fn text_has_a_blank_line_between_paragraphs() {
    assert_eq!(written(Format::Text, &[page()]), "<café> 100,000\n\n\"Joe's\"\n");
}

#[test]
fn what_is_written_for_other_tools_reads_back_as_labels() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("a.out");
    let essence = |record: &Record| {
        record.instances.iter().map(|word| (word.text.clone(), word.point, word.outline())).collect::<Vec<_>>()
    };
    for format in [Format::Jsonl, Format::HierText, Format::LabelMe, Format::Icdar] {
        std::fs::write(&file, written(format, &[page()])).unwrap();
        assert_eq!(essence(&annotations::read(&file, None).unwrap()[0]), essence(&page()), "{format}");
    }
}

#[test]
fn documents_are_well_formed_with_any_number_of_images() {
    for count in 0..3 {
        let json: serde_json::Value = serde_json::from_str(&written(Format::HierText, &vec![page(); count])).unwrap();
        assert_eq!(json["annotations"].as_array().unwrap().len(), count);
        let hocr = written(Format::Hocr, &vec![page(); count]);
        let words = roxmltree::Document::parse(&hocr)
            .unwrap()
            .descendants()
            .filter(|node| node.attribute("class") == Some("ocrx_word"))
            .count();
        assert_eq!(words, 3 * count);
    }
}

#[test]
fn point_only_words_get_boxes_with_area_inside_the_image() {
    let click = |x, y| Instance { point: Some(Point::new(x, y)), text: Some("EXIT".into()), ..Instance::default() };
    let records = [record(vec![click(67.3, 43.6), click(-5.0, 300.0), Instance { point: None, ..click(0.0, 0.0) }])];
    let hocr = written(Format::Hocr, &records);
    assert_eq!(hocr.matches("x_wconf").count(), 3);
    for title in hocr.split("bbox ").skip(1) {
        let sides: Vec<u32> = title.split([' ', ';', '\'']).take(4).map(|side| side.parse().unwrap()).collect();
        assert!(sides[0] < sides[2] && sides[2] <= 300 && sides[1] < sides[3] && sides[3] <= 200, "{sides:?}");
    }
    let directory = tempfile::tempdir().unwrap();
    for format in [Format::HierText, Format::Icdar] {
        std::fs::write(directory.path().join("a.txt"), written(format, &records)).unwrap();
        let words = annotations::read(&directory.path().join("a.txt"), None).unwrap().remove(0).instances;
        let has_area = |word: &&Instance| word.polygon.len() == 4 && word.bounds().unwrap().area() > 0.0;
        assert_eq!(words.iter().filter(has_area).count(), 3, "{format}");
    }
}

#[test]
fn every_format_names_the_page_and_label_formats_pair_by_it() {
    let pages = [2, 3].map(|number| Record { image: "a.pdf".into(), page: Some(number), ..page() });
    assert!(written(Format::Table, &pages).contains("a.pdf, page 3 (300x200)"));
    assert!(written(Format::Hocr, &pages).contains("ppageno 2"));
    assert_eq!(written(Format::Text, &pages).split('\x0c').count(), 2);
    let directory = tempfile::tempdir().unwrap();
    let labels = directory.path().join("labels.jsonl");
    std::fs::write(&labels, written(Format::Jsonl, &pages)).unwrap();
    let load = |path| annotations::load(path, &annotations::LoadOptions::default()).unwrap();
    let file = directory.path().join("gt_a-page003.txt");
    for format in [Format::Jsonl, Format::Csv, Format::HierText, Format::LabelMe, Format::Icdar] {
        std::fs::write(&file, written(format, &pages[1..])).unwrap();
        assert_eq!(annotations::match_images(&load(&labels), &load(&file)), [Some(1)], "{format}");
    }
}

fn build_object(label: &str, x: f64) -> Instance {
    Instance { label: Some(label.into()), point: Some(Point::new(x, 7.5)), score: Some(0.5), ..Instance::default() }
}

#[test]
fn csv_reads_back_with_its_empty_images_pages_and_special_characters() {
    let boxed = Instance { rect: Some(crate::Rect::new(1.0, 2.0, 30.0, 40.0)), ..build_object("b", 9.0) };
    let records = [
        record(vec![build_object("=sum, \"é\"", 3.0), boxed]),
        Record { image: "empty, too.png".into(), ..record(Vec::new()) },
        Record { image: "a.pdf".into(), page: Some(1), ..record(Vec::new()) },
        Record { image: "a.pdf".into(), page: Some(2), ..record(vec![build_object("b", 5.0)]) },
    ];
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("objects.csv");
    std::fs::write(&file, written(Format::Csv, &records)).unwrap();
    let read = annotations::read(&file, None).unwrap();
    assert_eq!(read.len(), records.len());
    for (read, expected) in read.iter().zip(&records) {
        assert!(read.image.ends_with(&expected.image));
        assert_eq!((read.page, &read.instances), (expected.page, &expected.instances));
    }
}

#[test]
fn counts_have_a_row_for_every_class_of_every_image() {
    let schema = CsvSchema { has_pages: false, classes: vec!["wheat".into(), "=vetch".into()], ..CsvSchema::default() };
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, Format::Counts).unwrap().with_csv_schema(schema);
    writer.write(&record(vec![build_object("wheat", 1.0), build_object("wheat", 9.0)])).unwrap();
    writer.write(&record(Vec::new())).unwrap();
    let expected = "image,class,count\na.png,'=vetch,0\na.png,wheat,2\na.png,'=vetch,0\na.png,wheat,0\n";
    assert_eq!(String::from_utf8(bytes).unwrap(), expected);
}
