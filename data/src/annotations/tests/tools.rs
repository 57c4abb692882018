//! LabelMe, Label Studio, CVAT and COCO.

use serde_json::{Value, json};

use super::*;
use crate::geometry;

/// An arch whose box has its centre outside it.
const ARCH: [[f64; 2]; 7] = [[10., 45.], [10., 5.], [90., 5.], [90., 45.], [80., 45.], [50., 15.], [20., 45.]];

fn make_labelme(shapes: Value) -> String {
    format!("{:#}", json!({"shapes": shapes}))
}

fn make_click(label: &str, description: &str) -> Value {
    json!({"label": label, "description": description, "points": [[5, 5]], "shape_type": "point"})
}

fn make_label_studio(parts: &[(&str, &str, Value)]) -> String {
    let make_part = |(id, kind, value): &(&str, &str, Value)| json!({"id": id, "type": kind, "value": value, "original_width": 100, "original_height": 50});
    json!([{"data": {"image": "a.png"}, "annotations": [{"result": parts.iter().map(make_part).collect::<Vec<_>>()}]}])
        .to_string()
}

fn make_coco(mut annotation: Value) -> String {
    annotation["image_id"] = 1.into();
    annotation["category_id"] = 1.into();
    let images = json!([{"id": 1, "file_name": "a.png"}]);
    format!("{:#}", json!({"images": images, "categories": [{"id": 1, "name": "cat"}], "annotations": [annotation]}))
}

#[test]
fn empty_transcription_is_illegible_in_every_tool_and_across_files() {
    let labelme = [make_click("text", "EXIT"), make_click("text", "")].map(|shape| make_labelme(json!([shape])));
    let cvat = r#"<annotations><image name="a.png"><points label="sign" points="1,1"><attribute name="Text">EXIT</attribute></points>
        <points label="sign" points="1,1"><attribute name="Text"/></points></image></annotations>"#;
    let click = json!({"x": 5, "y": 5, "keypointlabels": ["Sign"]});
    let parts = [
        ("p", "keypointlabels", click.clone()),
        ("p", "textarea", json!({"text": ["EXIT"]})),
        ("q", "keypointlabels", click),
    ];
    let label_studio = make_label_studio(&parts);
    for files in
        [&[("a.json", &*labelme[0]), ("b.json", &*labelme[1])][..], &[("l.xml", cvat)], &[("l.json", &*label_studio)]]
    {
        let labels = load_files(files);
        assert_eq!(list_names(&labels), ["EXIT", "###"]);
        assert_reported(&labels.warnings, "without a transcription");
    }
}

#[test]
fn label_is_the_text_only_without_a_transcription_field() {
    let read_texts =
        |shapes| read_instances("a.json", &make_labelme(shapes)).into_iter().map(|word| word.text).collect::<Vec<_>>();
    assert_eq!(
        read_texts(json!([make_click("plain", ""), make_click("text", "")])),
        [Some("plain".into()), Some("text".into())]
    );
    assert_eq!(read_texts(json!([make_click("text", "")])), [None]);
}

#[test]
fn point_of_a_free_polygon_is_inside_it() {
    let instance = read_instances("a.json", &make_labelme(json!([{"label": "ARCH", "points": ARCH}]))).remove(0);
    assert_eq!(instance.point, Some(Point::new(50.0, 10.0)));
}

#[test]
fn parts_with_one_label_and_group_are_one_instance() {
    let make_part = |label, group: Option<u32>, x: u32, width: u32| json!({"label": label, "group_id": group, "shape_type": "rectangle", "points": [[x, 0], [x + width, 10]]});
    let shapes = json!([
        make_part("cat", Some(0), 0, 10),
        make_part("dog", Some(0), 0, 10),
        make_part("cat", Some(0), 60, 20),
        make_part("cat", None, 0, 5)
    ]);
    let instances = read_instances("a.json", &make_labelme(shapes));
    assert_eq!(instances.len(), 3);
    assert_eq!(
        (instances[0].rect, instances[0].point),
        (Some(Rect::new(0.0, 0.0, 80.0, 10.0)), Some(Point::new(70.0, 5.0)))
    );
}

#[test]
fn unsupported_regions_are_errors() {
    let brush =
        make_label_studio(&[("r", "brushlabels", json!({"format": "rle", "rle": [1], "brushlabels": ["cat"]}))]);
    let minimal =
        json!([{"image": "a.png", "label": [{"x": 1, "y": 1, "original_width": 100}], "annotation_id": 1}]).to_string();
    let cuboid = make_labelme(json!([{"label": "a", "points": ARCH, "shape_type": "cuboid"}]));
    for (text, expected) in [(brush, "brushlabels region"), (minimal, "JSON-MIN"), (cuboid, "a.json:5: a cuboid")] {
        assert_reported(&load_files(&[("a.json", &text)]).problems, expected);
    }
}

#[test]
fn label_studio_ellipse_is_its_box() {
    let ellipse = json!({"x": 50, "y": 50, "radiusX": 10, "radiusY": 20, "rotation": 0, "ellipselabels": ["cat"]});
    let instances = read_instances("l.json", &make_label_studio(&[("r", "ellipselabels", ellipse)]));
    assert_eq!(instances[0].rect, Some(Rect::new(40.0, 15.0, 60.0, 35.0)));
}

#[test]
fn coco_segmentation_is_the_outline() {
    let annotation = json!({"bbox": [10, 5, 80, 40], "segmentation": [ARCH.as_flattened()], "text": "ARCH"});
    let word = read_instances("l.json", &make_coco(annotation)).remove(0);
    assert!(word.polygon.len() == 7 && geometry::contains(&word.polygon, word.point.unwrap()));
    let parts = json!({"segmentation": [[0, 0, 4, 0, 4, 4], [6, 6, 9, 6, 9, 9]]});
    assert_eq!(read_instances("l.json", &make_coco(parts))[0].rect, Some(Rect::new(0.0, 0.0, 9.0, 9.0)));
    let mask = json!({"segmentation": {"counts": "a", "size": [50, 100]}});
    assert_reported(&load_files(&[("l.json", &make_coco(mask))]).problems, "l.json:5: an object has no bbox");
}

#[test]
fn single_coco_keypoint_is_the_point() {
    for bbox in [json!([]), json!(null), json!([0, 0, 80, 40])] {
        let instances = read_instances("l.json", &make_coco(json!({"bbox": bbox, "keypoints": [7, 9, 2]})));
        assert_eq!(instances[0].point, Some(Point::new(7.0, 9.0)));
    }
    let labels = load_files(&[("l.json", &make_coco(json!({"bbox": [0, 0, 8, 4], "keypoints": [1, 1, 2, 3, 3, 2]})))]);
    assert_reported(&labels.warnings, "keypoints");
}
