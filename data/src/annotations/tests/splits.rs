use super::*;

/// An ICDAR 2015 file with one word.
fn make_line(text: &str) -> String {
    format!("1,1,9,1,9,5,1,5,{text}\n")
}

#[track_caller]
fn assert_splits(path: &Path, training: &[&str], held_out: &[&str]) {
    for (split, expected) in [(Split::Training, training), (Split::HeldOut, held_out)] {
        let labels = load_split(path, split);
        assert_eq!(list_names(&labels), expected, "{split:?}: {} {:?}", labels.sources, labels.problems);
    }
}

#[test]
fn splits_are_recognised_in_file_and_directory_names_in_any_case() {
    for (training, held_out) in [
        ("train.csv", "test.csv"),
        ("ic15_train.csv", "ic15_test.csv"),
        ("Train/l.csv", "Test/l.csv"),
        ("annotations/instances_train2017.csv", "annotations/instances_val2017.csv"),
        ("gt/TRAINING/l.csv", "gt/VALIDATION/l.csv"),
        ("MyTrainSet/gt/l.csv", "myTestSet/gt/l.csv"),
        ("signs/trainval.csv", "signs/test.csv"),
        ("labels.csv", "labels-test.csv"),
    ] {
        let files = [(training, "t.png,1,1,seen"), (held_out, "v.png,1,1,unseen"), ("test-notes.txt", "Notes.")];
        let directory = make_data_set(&files);
        assert_splits(directory.path(), &["seen"], &["unseen"]);
        let sources = load_split(directory.path(), Split::Training).sources;
        assert_eq!(sources.label_files, [directory.path().join(training)]);
        assert!(sources.excluded_files.contains(&directory.path().join(held_out)));
        assert_eq!(load_split(directory.path(), Split::All).records.len(), 2);
    }
}

#[test]
fn validation_precedes_test_and_unnamed_files_are_left_out() {
    let names = ["train", "val", "test", "all"];
    let files = names.map(|name| (format!("{name}.csv"), format!("{name}.png,1,1,{name}")));
    let directory = make_data_set(&files.each_ref().map(|(name, text)| (name.as_str(), text.as_str())));
    assert_splits(directory.path(), &["train"], &["val"]);
    assert_eq!(list_names(&load_split(directory.path(), Split::Test)), ["test"]);
}

#[test]
fn words_that_only_contain_a_split_name_are_no_splits() {
    let directory = make_data_set(&[("latest.csv", "a.png,1,1,one"), ("strain_values.csv", "b.png,1,1,two")]);
    assert_splits(directory.path(), &["one", "two"], &["one", "two"]);
}

#[test]
fn image_names_are_splits_only_if_all_of_them_are() {
    let (one, two, three) = (make_line("one"), make_line("two"), make_line("three"));
    let mut files = vec![("test_1.txt", &*one), ("test_1.png", ""), ("train_1.txt", &*two), ("train_1.png", "")];
    assert_splits(make_data_set(&files).path(), &["two"], &["one"]);
    files.extend([("tram.txt", &*three), ("tram.png", "")]);
    let directory = make_data_set(&files);
    assert_eq!(load_split(directory.path(), Split::Training).records.len(), 3);
}

#[test]
fn directory_with_only_a_held_out_split_is_not_trained_on() {
    let directory = make_data_set(&[("test/l.csv", "a.png,1,1,one"), ("README.txt", "Notes.")]);
    assert!(read(directory.path(), None).unwrap_err().to_string().contains("no labels in the requested split"));
    assert_eq!(read(&directory.path().join("test"), None).unwrap().len(), 1);
}

#[test]
fn splits_inside_one_file_are_separated() {
    let cvat = r#"<annotations><image name="a.png" subset="Train"><points label="seen" points="1,1"/></image>
        <image name="a.png" subset="Test"><points label="unseen" points="1,1"/></image></annotations>"#;
    for (name, text) in [
        ("l.csv", "image,x,y,text,split\na.png,1,1,seen,train\nb.png,1,1,unseen,TEST\n"),
        ("l.csv", "image,x,y,text\ntrain/a.png,1,1,seen\nval/a.png,1,1,unseen\n"),
        ("l.xml", cvat),
    ] {
        let path = make_data_set(&[(name, text), ("images/Train/a.png", ""), ("images/Test/a.png", "")]);
        assert_splits(&path.path().join(name), &["seen"], &["unseen"]);
        assert_eq!(load_split(path.path(), Split::All).strict().unwrap().len(), 2);
    }
    let resplit = make_data_set(&[("val.csv", "train/a.png,1,1,one\ntest/b.png,1,1,two\n")]);
    assert_eq!(load_split(&resplit.path().join("val.csv"), Split::HeldOut).records.len(), 2);
}

#[test]
fn lists_of_images_assign_splits() {
    let (one, two) = (make_line("seen"), make_line("unseen"));
    let files = [("gt/gt_t.txt", &*one), ("gt/gt_v.txt", &*two), ("train.txt", "images/t.png\n"), ("val.txt", "v\n")];
    assert_splits(make_data_set(&files).path(), &["seen"], &["unseen"]);
}

#[test]
fn voc_lists_apply_to_the_devkit_at_any_depth_and_to_its_annotations() {
    let object = |name| {
        let bounds = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>";
        format!("<annotation><object><name>{name}</name>{bounds}</object></annotation>")
    };
    let directory = make_data_set(&[
        ("devkit/VOC/Annotations/t.xml", &object("seen")),
        ("devkit/VOC/Annotations/v.xml", &object("unseen")),
        ("devkit/VOC/ImageSets/Main/Train.txt", "t\n"),
        ("devkit/VOC/ImageSets/Main/trainval.txt", "t\nv\n"),
        ("devkit/VOC/ImageSets/Main/val.txt", "v\n"),
    ]);
    for path in ["", "devkit", "devkit/VOC", "devkit/VOC/Annotations"] {
        assert_splits(&directory.path().join(path), &["seen"], &["unseen"]);
    }
    assert_splits(&directory.path().join("devkit/VOC/ImageSets/Main/val.txt"), &["unseen"], &["unseen"]);
}

#[test]
fn split_directory_precedes_files_that_are_named_after_the_split() {
    let files =
        [("train/l.csv", "t.png,1,1,seen"), ("val/l.csv", "v.png,1,1,unseen"), ("val-lines.csv", "v.png,1,1,line")];
    assert_splits(make_data_set(&files).path(), &["seen"], &["unseen"]);
}

#[test]
fn edited_labels_supersede_the_other_label_files_of_their_directory() {
    let edited = r#"{"image": "t.png", "instances": [{"text": "corrected"}]}
        {"image": "v.png", "split": "val", "instances": [{"text": "unseen"}]}"#;
    let files = [("a/gt/l.csv", "t.png,1,1,old"), ("a/seqdet-labels.jsonl", edited), ("b/l.csv", "b.png,1,1,other")];
    let directory = make_data_set(&files);
    assert_splits(&directory.path().join("a"), &["corrected"], &["unseen"]);
    assert_splits(directory.path(), &["corrected", "other"], &["unseen"]);
    for path in [directory.path(), &directory.path().join("a")] {
        assert_eq!(load_split(path, Split::All).sources.superseded_files, [directory.path().join("a/gt/l.csv")]);
    }
}
