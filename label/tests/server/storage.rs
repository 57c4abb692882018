use super::*;

#[test]
fn only_done_images_are_in_the_labels_and_drafts_survive_a_restart() {
    let directory = TestDirectory::with_images(&["a.png", "b.png", "c.png", "d.png"]);
    let server = directory.start_server();
    server.save_word(0, "done", "done");
    server.save_word(1, "started", "started");
    server.save_word(2, "done", "reopened");
    server.save_word(2, "started", "reopened");
    for name in ["", LABELS_FILE] {
        assert_eq!(directory.list_words(name, Split::All), ["done"]);
    }
    assert_eq!(directory.read(LABELS_FILE).lines().count(), 1);
    let server = TestServer::start(reopen_project(&directory, server, None), "");
    let statuses = [0, 1, 2, 3].map(|index| server.get_annotation(index)["status"].clone());
    assert_eq!(statuses, ["done", "started", "started", "new"]);
}

#[test]
fn an_edit_of_a_stale_revision_is_a_conflict_that_returns_the_stored_one() {
    let directory = TestDirectory::with_images(&["a.png"]);
    let server = directory.start_server();
    server.save_word(0, "done", "first");
    let response = server.send("PUT", "images/0/annotation", r#"{"revision": 0, "status": "done", "instances": []}"#);
    assert_eq!((response.status, &response.parse_json()["instances"][0]["text"]), (409, &json!("first")));
    assert_eq!(directory.list_words("", Split::All), ["first"]);
}

#[test]
fn neither_a_second_server_nor_an_external_change_is_overwritten() {
    let directory = TestDirectory::with_images(&["a.png"]);
    let server = directory.start_server();
    assert!(matches!(directory.open_project(None), Err(Error::Locked(_))));
    server.save_word(0, "done", "first");
    directory.write(LABELS_FILE, directory.read(LABELS_FILE).replace("first", "edited elsewhere"));
    assert!(server.save(0, "done", json!([])).get_text().contains("changed by another program"));
    assert_eq!(directory.list_words("", Split::All), ["edited elsewhere"]);
}

#[test]
fn a_crash_between_the_two_files_leaves_the_done_version() {
    let directory = TestDirectory::with_images(&["a.png"]);
    directory.write(".seqdet/seqdet-labels/drafts.jsonl", r#"{"image": "a.png", "instances": [{"text": "draft"}]}"#);
    directory.write(LABELS_FILE, "\u{feff}{\"image\": \"a.png\", \"instances\": [{\"text\": \"done\"}]}\r\n\r\n");
    let annotation = directory.start_server().get_annotation(0);
    assert_eq!(annotation, json!({"revision": 0, "status": "done", "instances": [{"text": "done"}]}));
}

#[test]
fn unknown_fields_and_the_labels_of_missing_images_are_written_back() {
    let directory = TestDirectory::with_images(&["a.png"]);
    let missing = r#"{"image":"moved.png","instances":[{"text":"kept","note":1}]}"#;
    directory.write(LABELS_FILE, format!("{missing}\n{}", r#"{"image":"a.png","camera":7,"instances":[]}"#));
    directory.start_server().save_word(0, "done", "new");
    let text = directory.read(LABELS_FILE);
    assert!(text.contains(missing) && text.contains(r#""camera":7"#), "{text}");
}

#[test]
fn existing_labels_are_copied_with_their_splits_and_never_written() {
    let directory = TestDirectory::with_images(&["a.png", "b.png", "c.png", "d.png"]);
    let table =
        "image,xmin,ymin,xmax,ymax,text,split\na.png,1,1,9,5,a,train\nb.png,1,1,9,5,b,val\nc.png,1,1,9,5,c,test\n";
    directory.write("boxes.csv", table);
    let server = directory.start_server();
    assert_eq!(server.get_annotation(0)["instances"][0]["rect"], json!([1.0, 1.0, 9.0, 5.0]));
    server.save_word(1, "done", "corrected");
    server.save_word(3, "done", "added");
    assert_eq!(directory.read("boxes.csv"), table);
    assert_eq!(directory.list_words("", Split::Training), ["a", "added"]);
    assert_eq!(directory.list_words("", Split::HeldOut), ["corrected"]);
    assert_eq!(directory.list_words("", Split::Test), ["c"]);

    // A second import replaces no correction.
    assert_eq!(reopen_project(&directory, server, Some("boxes.csv")).imported_count, 0);
}

#[test]
fn imported_predictions_are_suggestions_and_an_empty_one_is_no_negative() {
    let directory = TestDirectory::with_images(&["a.png", "b.png", "c.png"]);
    let predictions = r#"{"image": "a.png", "instances": [{"point": [1, 1], "text": "guess", "score": 0.9}]}
        {"image": "b.png", "instances": []}"#;
    directory.write("predictions.jsonl", predictions);
    let server = TestServer::start(directory.open_project(Some("predictions.jsonl")).unwrap(), "");
    assert_eq!([0, 1].map(|index| server.get_annotation(index)["status"].clone()), ["started", "new"]);
    server.save_word(2, "done", "checked");
    assert_eq!(directory.list_words("", Split::All), ["checked"]);
    assert_eq!(directory.read("predictions.jsonl"), predictions);
}

#[test]
fn damaged_labels_are_refused_by_line_and_a_new_file_starts_without_them() {
    let directory = TestDirectory::with_images(&["a.png"]);
    directory.write("l.csv", "image,x,y,text\na.png,1,1,good\na.png,1,oops,bad\n");
    assert!(directory.open_project(None).err().unwrap().to_string().contains("l.csv:3"));
    assert!(directory.open_project(Some("absent.csv")).err().unwrap().to_string().contains("no such file"));
    let server = TestServer::start(directory.open_project(Some("mine.jsonl")).unwrap(), "");
    server.save_word(0, "done", "mine");
    assert!(reopen_project(&directory, server, Some("mine.jsonl")).get_labels_file().ends_with("mine.jsonl"));
    assert_eq!(directory.list_words("mine.jsonl", Split::All), ["mine"]);

    directory.write(LABELS_FILE, "\n{\"image\": \"a.png\", \"instances\": [{}]}");
    assert!(directory.open_project(None).err().unwrap().to_string().contains("seqdet-labels.jsonl:2"));
}
