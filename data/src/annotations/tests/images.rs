use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn make_coco(names: &[&str]) -> String {
    let images: Vec<_> = (1..).zip(names).map(|(id, name)| serde_json::json!({"id": id, "file_name": name})).collect();
    serde_json::json!({"images": images, "annotations": []}).to_string()
}

#[test]
fn images_are_found_in_standard_layouts() {
    for (labels, name, image, decoy) in [
        ("set/ic15_train.json", "b.png", "set/train_images/b.png", "set/test_images/b.png"),
        ("set/train.json", "b.png", "set/MLT_train_images/b.png", "set/MLT_test_images/b.png"),
        ("set/train.json", "b.png", "set/renders/b.png", "set/test/b.png"),
        ("set/annotations/test_ctw.json", "b.png", "set/ctwtest_text_image/b.png", "set/ctwtrain_text_image/b.png"),
        ("set/annotations/instances_val2017.json", "b.png", "set/images/val2017/b.png", "set/images/train2017/b.png"),
        ("set/l.json", "/data/upload/3/0badc0de-b.png", "set/b.png", "set/c.png"),
        ("set/l.json", "C:\\\\photos\\\\north\\\\b.png", "set/north/b.png", "set/b.png"),
        ("set/l.json", "CAFE\u{301}.PNG", "set/images/caf\u{e9}.png", "set/images/cafe.png"),
    ] {
        let directory = make_data_set(&[(labels, &make_coco(&[name])), (image, ""), (decoy, "")]);
        assert_eq!(read(&directory.path().join(labels), None).unwrap()[0].image, directory.path().join(image));
    }
}

#[test]
fn image_of_another_split_or_of_several_directories_is_not_taken() {
    for images in [["set/train_images/b.png", "set/c.png"], ["set/north/b.png", "set/south/b.png"]] {
        let directory = make_data_set(&[("set/test.json", &make_coco(&["b.png"])), (images[0], ""), (images[1], "")]);
        let labels = load_split(&directory.path().join("set"), Split::HeldOut);
        assert_reported(&statistics::check_images(&labels), "b.png is missing");
    }
}

#[test]
fn given_image_directory_is_searched_first_and_recursively() {
    let coco = make_coco(&["a.png", "b.png"]);
    let directory = make_data_set(&[("l.json", &coco), ("far/a.png", ""), ("far/x/y/z/b.png", "")]);
    let options = LoadOptions { image_directories: vec![directory.path().join("far")], ..LoadOptions::default() };
    let images: Vec<_> =
        load(directory.path(), &options).unwrap().records.into_iter().map(|record| record.image).collect();
    assert_eq!(images, ["far/a.png", "far/x/y/z/b.png"].map(|name| directory.path().join(name)));
}

#[test]
fn two_names_do_not_resolve_to_one_image() {
    for names in [["north/a.png", "south/a.png"], ["0badc0de-a.png", "12345678-a.png"], ["images/a.png", "other/a.png"]]
    {
        assert_reported(&load_files(&[("l.json", &make_coco(&names))]).problems, "ambiguous");
    }
}

#[test]
fn cvat_subset_is_the_image_directory() {
    let xml = r#"<annotations><image name="a.png" subset="default"/></annotations>"#;
    let directory = make_data_set(&[("annotations.xml", xml), ("images/default/a.png", "")]);
    assert_eq!(read(directory.path(), None).unwrap()[0].image, directory.path().join("images/default/a.png"));
}

#[test]
fn embedded_labelme_image_is_opened() {
    let json =
        serde_json::json!({"shapes": [], "imagePath": "b.jpg", "imageData": BASE64_STANDARD.encode(encode_jpeg(1))});
    let directory = make_data_set(&[("b.json", &json.to_string())]);
    let labels = load_split(directory.path(), Split::All);
    assert!(statistics::check_images(&labels).is_empty());
    assert_eq!(picture::open(&labels.records[0].image).unwrap().dimensions(), (100, 50));
}

fn match_files(labels: (&str, &str), predictions: &str) -> Vec<Option<usize>> {
    let load_alone = |name, text| load_split(&make_data_set(&[(name, text)]).path().join(name), Split::All);
    match_images(&load_alone(labels.0, labels.1), &load_alone("predictions.txt", predictions))
}

#[test]
fn predictions_match_by_the_first_unique_key() {
    let make_table = |names: &[&str]| names.iter().map(|name| format!("{name},1,1,a\n")).collect::<String>();
    let labels = make_table(&["x/c.jpg", "y/c.jpg", "x/b.jpg", "x/d.jpg"]);
    let predictions = make_table(&["/other/y/c.jpg", "z/c.jpg", "b.png", "p/d.jpg", "q/d.jpg"]);
    assert_eq!(match_files(("l.csv", &labels), &predictions), [Some(1), None, Some(2), None, None]);
}

#[test]
fn numeric_image_id_is_the_coco_id_else_the_number_in_the_name() {
    let predictions =
        r#"[{"image_id": 1, "polys": [[1, 1]], "rec": "a"}, {"image_id": 7, "polys": [[1, 1]], "rec": "a"}]"#;
    assert_eq!(match_files(("l.json", &make_coco(&["img_7.png", "img_1.png"])), predictions), [Some(0), None]);
    assert_eq!(match_files(("l.csv", "img_007.png,1,1,a\nimg_1.png,1,1,a\n"), predictions), [Some(1), Some(0)]);
}
