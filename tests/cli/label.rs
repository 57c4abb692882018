//! `seqdet label` as a process. `label/tests` has the server's tests, and `label/browser-tests` the page's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use serde_json::json;

use super::*;

/// Dropping it kills the process with SIGKILL.
struct ServerProcess {
    child: Child,
    url: String,
}

impl ServerProcess {
    fn start(directory: &TestDirectory) -> Self {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_seqdet"));
        command.args(["label", ".", "--no-open"]).current_dir(directory.path(""));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url }
    }

    fn send_request(&self, method: &str, api_path: &str, body: &str) -> Value {
        let (address, token) = self.url.strip_prefix("http://").unwrap().split_once('/').unwrap();
        let mut stream = TcpStream::connect(address).unwrap();
        let headers = format!("Host: {address}\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream, "{method} /{token}api/{api_path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).expect(&response)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn the_shipped_model_suggests_and_a_saved_label_survives_a_kill() {
    let directory = TestDirectory::with_sign();
    let server = ServerProcess::start(&directory);
    let suggestions = server.send_request("GET", "images/0/suggestions", "");
    let words: Vec<_> = suggestions["instances"].as_array().unwrap().iter().map(|word| word["text"].clone()).collect();
    assert_eq!(words, SIGN_WORDS);
    directory.run("label . --no-open").assert_error("is open in another `seqdet label`");

    let instances = json!([{"point": [184.5, 132.5], "text": "CORNER"}]);
    let edit = json!({"revision": 0, "status": "done", "instances": instances});
    server.send_request("PUT", "images/0/annotation", &edit.to_string());
    drop(server);
    assert_eq!(
        directory.run("inspect . --format jsonl").assert_success().parse_json_lines()[0]["instances"],
        instances
    );
}

#[test]
fn labels_without_text_select_the_object_task() {
    let directory = TestDirectory::with_sign();
    directory.write("points.csv", "image,x,y,class\nsign.jpg,5,5,cell\n");
    assert_eq!(ServerProcess::start(&directory).send_request("GET", "project", "")["task"]["name"], "voc-point");
}

#[test]
fn startup_errors_name_their_cause() {
    TestDirectory::new().run("label . --no-open").assert_error("no images in this directory");
    let directory = TestDirectory::with_sign();
    directory.run("label absent --no-open").assert_error("absent: ");
    directory.run("label sign.jpg --no-open").assert_error("expected a directory");
    directory.run("label . --no-open --task sptz").assert_error("spts-bezier");
    directory.run("label . --no-open --model sign.jpg").assert_error("sign.jpg");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    directory.run(&format!("label . --no-open --port {port}")).assert_error("choose another --port");
}
