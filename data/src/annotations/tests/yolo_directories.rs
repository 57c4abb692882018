use super::*;

const BOX: &str = "1 0.2 0.2 0.2 0.2\n";

#[test]
fn boxes_and_polygons_are_scaled_and_named() {
    for names in
        [("classes.txt", "cat\ndog\n"), ("obj.names", "cat\r\ndog"), ("data.yaml", "names:\n  0: cat\n  1: dog\n")]
    {
        let text = format!("{BOX}0 0.1 0.1 0.3 0.1 0.3 0.3\n0 0.2 0.2 0.2 0.2 0.75\n");
        let labels = load_files(&[("labels/a.txt", &text), names]);
        assert_eq!((list_names(&labels), labels.warnings.len()), (vec!["dog", "cat", "cat"], 0));
        let instances = labels.strict().unwrap().remove(0).instances;
        assert!(instances.iter().all(|instance| instance.rect.unwrap().round() == Rect::new(10.0, 5.0, 30.0, 15.0)));
        assert_eq!((instances[1].polygon.len(), instances[2].score), (3, Some(0.75)));
    }
}

#[test]
fn data_yaml_chooses_the_split_and_adds_backgrounds() {
    let directory = make_data_set(&[
        ("data.yaml", "path: /elsewhere\ntrain: ../one/images\nval: two.txt\ntest: absent\nnames: [cat, dog]\n"),
        ("one/images/a.png", ""),
        ("one/images/empty.png", ""),
        ("one/labels/a.txt", BOX),
        ("two.txt", "./two/images/a.png\n"),
        ("two/images/a.png", ""),
        ("two/labels/a.txt", "0 0.5 0.5 0.1 0.1\n"),
    ]);
    for path in [directory.path().to_owned(), directory.path().join("data.yaml")] {
        let training = load_split(&path, Split::Training);
        assert_eq!((list_names(&training), training.records.len()), (vec!["dog"], 2));
        let held_out = load_split(&path, Split::HeldOut);
        assert_eq!(
            (list_names(&held_out), &held_out.records[0].image),
            (vec!["cat"], &directory.path().join("two/images/a.png"))
        );
    }
}

#[test]
fn single_keypoint_is_the_point() {
    let labels = load_files(&[
        ("labels/a.txt", "0 0.5 0.5 0.4 0.4 0.4 0.4 2\n"),
        ("data.yaml", "names: [cat]\nkpt_shape: [1, 3]\n"),
    ]);
    assert_eq!(labels.strict().unwrap()[0].instances[0].point, Some(Point::new(40.0, 20.0)));
}

#[test]
fn unreadable_lines_and_missing_images_are_errors() {
    for (line, expected) in
        [("7 0.5 0.5 0.1 0.1", "class 7"), ("0 20 10 8 8", "not normalised"), ("0 0.5 0.5", "neither a box")]
    {
        let labels = load_files(&[("labels/a.txt", &format!("{BOX}{line}")), ("classes.txt", "cat\ndog\n")]);
        assert_reported(&labels.problems, "a.txt:2: ");
        assert_reported(&labels.problems, expected);
    }
    assert_reported(&load_files(&[("labels/b.txt", BOX)]).problems, "need the image's size");
}
