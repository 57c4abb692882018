use super::*;

/// Starts a run of `script` on two done images and a started one.
fn start_run(script: &'static str) -> (TestDirectory, TestServer) {
    let directory = TestDirectory::with_images(&["a.png", "b.png", "c.png"]);
    let server = TestServer::start(directory.open_project(None).unwrap(), script);
    server.save_word(0, "done", "first");
    server.save_word(2, "started", "draft");
    assert!(request_run(&server).get_text().contains("needs 2 images"));
    server.save_word(1, "done", "second");
    assert_eq!(request_run(&server).status, 204);
    (directory, server)
}

fn request_run(server: &TestServer) -> Response {
    server.send("POST", "training", r#"{"maxMinutes": 1}"#)
}

fn wait_for_phase(server: &TestServer, phase: &str) -> Value {
    wait_until(|| server.get_json("changes")["run"]["phase"] == phase);
    server.get_json("changes")["run"].take()
}

fn get_suggested_text(server: &TestServer) -> Value {
    server.get_json("images/2/suggestions")["instances"][0]["text"].take()
}

#[test]
fn a_run_gets_the_done_images_and_its_model_stays_until_a_later_run_improves() {
    let (directory, server) = start_run(
        r#"basename "$4" > "$4/model.safetensors"; echo "step 0: held-out score 10.0" >&2
        case "$4" in *run-1) echo "step 9: held-out score 80.5" >&2;; esac"#,
    );
    let run = wait_for_phase(&server, "finished");
    assert_eq!(run["validations"], json!([{"step": 0, "score": 10.0}, {"step": 9, "score": 80.5}]));
    assert_eq!(directory.list_words(".seqdet/seqdet-labels/run-1/data.jsonl", Split::All), ["first", "second"]);
    assert_eq!(get_suggested_text(&server), "run-1");
    request_run(&server);
    assert_eq!(wait_for_phase(&server, "finished")["modelFile"], Value::Null);
    assert_eq!(get_suggested_text(&server), "run-1");
    let trained_model = reopen_project(&directory, server, None).find_trained_model().unwrap();
    assert!(trained_model.path.ends_with("run-1/model.safetensors"));
}

#[test]
fn a_stopped_run_keeps_its_best_model() {
    let (_directory, server) = start_run(
        r#"echo partial > "$4/model.safetensors"; echo "steps: 1000000000" > "$4/config.yaml"
        printf 'step 0: held-out score 1.0\nstep 5: held-out score 2.0\n' >&2; exec sleep 100"#,
    );
    wait_until(|| server.get_json("changes")["run"]["validations"][1].is_object());
    assert_eq!(server.get_json("changes")["run"]["expectedSeconds"], 60.0, "the time limit caps the estimate");
    assert!(request_run(&server).get_text().contains("running already"));
    assert_eq!(get_suggested_text(&server), "initial");
    server.send("DELETE", "training", "");
    wait_for_phase(&server, "stopped");
    assert_eq!(get_suggested_text(&server), "partial");
}

#[test]
fn a_failed_run_reports_its_error_and_changes_no_suggestion() {
    let (_directory, server) = start_run(r#"echo bad > "$4/model.safetensors"; echo "error: diverged" >&2; exit 1"#);
    assert_eq!(wait_for_phase(&server, "failed")["log"][0], "error: diverged");
    assert_eq!(get_suggested_text(&server), "initial");
}
