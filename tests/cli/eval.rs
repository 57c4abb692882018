use serde_json::Value;

use crate::TestDirectory;

/// Two labelled images, with `OPEN` found, `SHOP` misread and `EXIT` in the other missed.
fn create_test_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_blank_image("set/images/img_1.png");
    directory.write_blank_image("set/images/img_2.png");
    directory.write("set/gt/gt_img_1.txt", "0,0,20,0,20,10,0,10,OPEN\n40,0,60,0,60,10,40,10,SHOP\n");
    directory.write("set/gt/gt_img_2.txt", "0,0,20,0,20,10,0,10,EXIT\n");
    directory.write("all.jsonl", &format!("{FIRST_PREDICTION}\n{}", r#"{"image": "img_2.png", "instances": []}"#));
    directory
}

const FIRST_PREDICTION: &str = concat!(
    r#"{"image": "elsewhere/img_1.png", "instances": [{"point": [9, 5], "text": "open", "score": 0.9}, "#,
    r#"{"point": [50, 5], "text": "SH0P", "score": 0.3}]}"#
);

fn compute_scores(directory: &TestDirectory, flags: &str) -> Value {
    directory
        .run(&format!("eval --task spts --data set --format json {flags}"))
        .assert_success()
        .parse_json_lines()
        .remove(0)
}

#[test]
fn predictions_are_scored_as_they_are_without_the_sweep_flag() {
    let directory = create_test_directory();
    assert_eq!(compute_scores(&directory, "--predictions all.jsonl")["f"], 40.0);
    assert_eq!(compute_scores(&directory, "--predictions all.jsonl --sweep")["f"], 50.0);
}

#[test]
fn every_kind_of_lexicon_corrects_a_misread_word() {
    let directory = create_test_directory();
    for name in ["words.txt", "strong/voc_img_1.txt", "strong/voc_img_2.txt"] {
        directory.write(name, "open\nshop\n");
    }
    for lexicon in ["words.txt", "strong", "full"] {
        assert_eq!(compute_scores(&directory, &format!("--predictions all.jsonl --lexicon {lexicon}"))["f"], 80.0);
    }
}

#[test]
fn images_without_predictions_are_missed_unless_the_subset_is_requested() {
    let directory = create_test_directory();
    directory.write("first.jsonl", FIRST_PREDICTION);
    directory.write("first.csv", "image,x,y,text,score\nimg_1.png,9,5,open,0.9\nimg_1.png,50,5,SHOP,0.1\n");
    for name in ["first.jsonl", "first.csv"] {
        for (flag, recall) in [("", 33.33), (" --only-predicted", 50.0)] {
            let output =
                directory.run(&format!("eval --data set --format json --min-score 0.5 --predictions {name}{flag}"));
            assert!(output.stderr.contains("1 of 2 labelled images"), "{}", output.stderr);
            assert_eq!(output.parse_json_lines()[0]["recall"], recall);
        }
    }
}

#[test]
fn one_split_is_scored_and_its_files_are_named() {
    let directory = TestDirectory::new();
    for split in ["train", "val", "test"] {
        directory.write_blank_image(&format!("photos/{split}/1.png"));
        directory.write(&format!("set/signs_{split}.csv"), &format!("1.png,9,5,{split}\n"));
    }
    directory.write("everything.csv", "photos/train/1.png,9,5,wrong\nphotos/val/1.png,9,5,val\n");
    directory.write("last.csv", "photos/test/1.png,9,5,test\n");
    for (predictions, split) in [("everything.csv", "val"), ("last.csv", "test")] {
        let output =
            directory.run(&format!("eval --data set --images photos --format json --predictions {predictions}"));
        assert!(
            output.stderr.contains(&format!("labels: read set/signs_{split}.csv; not in this split: ")),
            "{}",
            output.stderr
        );
        assert_eq!(output.parse_json_lines()[0]["f"], 100.0);
    }
    directory.write("other.csv", "2.png,9,5,val\n");
    directory.run("eval --data set --predictions other.csv").assert_error("2.png matches no single image");
}

#[test]
fn images_absent_from_the_spts_list_are_missed() {
    let directory = create_test_directory();
    directory.write("list.json", r#"[{"image_id": 1, "polys": [[9, 5]], "rec": "OPEN", "score": 0.9}]"#);
    assert_eq!(compute_scores(&directory, "--predictions list.json")["recall"], 33.33);
}

#[test]
fn shape_task_rejects_point_labels() {
    let directory = create_test_directory();
    directory.write("clicks.csv", "image,x,y,text\nset/images/img_1.png,9,5,OPEN\n");
    directory.run("eval --task spts-rect --data clicks.csv").assert_error("needs a shape");
}

#[test]
fn model_is_scored_and_report_embeds_images() {
    let directory = create_test_directory();
    assert_eq!(compute_scores(&directory, "--report report.html")["images"], 2);
    assert!(std::fs::read_to_string(directory.path("report.html")).unwrap().contains("data:image/jpeg"));
}
