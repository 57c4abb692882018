//! The server, through HTTP on a loopback port of its own, with a fake model and a fake trainer.

mod access;
mod images;
mod storage;
#[cfg(unix)]
mod training;

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use seqdet_data::annotations::{self, LoadOptions, Split};
use seqdet_data::{Instance, Point, Rect, RgbImage, picture};
use seqdet_label::{Backend, Error, Model, Project, Server, Settings, Suggester, TaskFields};
use serde_json::{Value, json};
use tempfile::TempDir;

const LABELS_FILE: &str = annotations::EDITED_LABELS_FILE;

/// Suggests one word: the model's name.
struct FakeSuggester(String);

impl Suggester for FakeSuggester {
    fn suggest(&self, _: &RgbImage, _: f64) -> Vec<Instance> {
        let rect = Some(Rect::new(0.0, 0.0, 20.0, 10.0));
        let point = Some(Point::new(10.0, 5.0));
        vec![Instance { text: Some(self.0.clone()), point, rect, score: Some(0.8), ..Instance::default() }]
    }
}

fn create_model(name: &str) -> Model {
    Model { name: name.into(), threshold: 0.5, classes: Vec::new(), suggester: Box::new(FakeSuggester(name.into())) }
}

/// Trains by a shell script, in which `$2` is the data file and `$4` the output directory.
struct FakeBackend(&'static str);

impl Backend for FakeBackend {
    fn create_train_command(&self) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", self.0, "train"]);
        command
    }

    fn load_model(&self, path: &Path) -> Result<Model, String> {
        Ok(create_model(fs::read_to_string(path).map_err(|error| error.to_string())?.trim()))
    }
}

struct TestDirectory(TempDir);

impl TestDirectory {
    /// Each of `names` is a black image of 64x48.
    fn with_images(names: &[&str]) -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        for name in names {
            directory.write(name, "");
            picture::save(&RgbImage::new(64, 48), &directory.join(name)).unwrap();
        }
        directory
    }

    fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.join(name).parent().unwrap()).unwrap();
        fs::write(self.join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.join(name)).unwrap()
    }

    fn open_project(&self, labels: Option<&str>) -> Result<Project, Error> {
        Project::open(self.0.path(), labels.map(|name| self.join(name)).as_deref(), LoadOptions::default())
    }

    fn start_server(&self) -> TestServer {
        TestServer::start(self.open_project(None).unwrap(), "")
    }

    /// The words that another command reads from `name`.
    fn list_words(&self, name: &str, split: Split) -> Vec<String> {
        let labels = annotations::load(&self.join(name), &LoadOptions { split, ..LoadOptions::default() }).unwrap();
        let instances = labels.strict().unwrap().into_iter().flat_map(|record| record.instances);
        instances.map(|instance| instance.name().to_owned()).collect()
    }
}

struct Response {
    status: u16,
    head: String,
    body: Vec<u8>,
}

impl Response {
    fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}", self.get_text()))
    }

    fn get_text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

struct TestServer {
    address: String,
    token: String,
    shutdown: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl TestServer {
    fn start(project: Project, train_script: &'static str) -> Self {
        let task = TaskFields { name: "spts".into(), has_text: true, has_class: false, has_shape: false };
        let backend = Box::new(FakeBackend(train_script));
        let server = Server::bind(project, Settings { task, model: Some(create_model("initial")), backend, port: 0 });
        let server = server.unwrap();
        let url = server.get_url();
        let parts: Vec<_> = url.split('/').collect();
        let (shutdown, receiver) = mpsc::channel();
        let thread = Some(thread::spawn(move || server.serve(&receiver).unwrap()));
        Self { address: parts[2].into(), token: parts[3].into(), shutdown, thread }
    }

    /// Sends the request line and `headers` as they are.
    fn send_raw(&self, method: &str, path: &str, headers: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let length = body.len();
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{headers}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\
             Connection: close\r\n\r\n{body}"
        );
        // The server may answer and close the connection before it has read a request that it refuses.
        stream.write_all(request.as_bytes()).ok();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).ok();
        let body = bytes.split_off(bytes.windows(4).position(|window| window == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Response { status: head[9..12].parse().unwrap(), head, body }
    }

    fn send(&self, method: &str, api_path: &str, body: &str) -> Response {
        self.send_raw(method, &format!("/{}/api/{api_path}", self.token), &format!("Host: {}", self.address), body)
    }

    fn get_json(&self, api_path: &str) -> Value {
        self.send("GET", api_path, "").parse_json()
    }

    fn get_annotation(&self, index: usize) -> Value {
        self.get_json(&format!("images/{index}/annotation"))
    }

    /// Saves on top of the current revision.
    fn save(&self, index: usize, status: &str, instances: Value) -> Response {
        let body =
            json!({"revision": self.get_annotation(index)["revision"], "status": status, "instances": instances});
        self.send("PUT", &format!("images/{index}/annotation"), &body.to_string())
    }

    #[track_caller]
    fn save_word(&self, index: usize, status: &str, text: &str) {
        let response = self.save(index, status, json!([{"point": [5, 5], "text": text}]));
        assert_eq!(response.status, 200, "{}", response.get_text());
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        self.shutdown.send(()).ok();
        self.thread.take().map(JoinHandle::join);
    }
}

/// Polls `is_met` for at most a minute.
#[track_caller]
fn wait_until(mut is_met: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if is_met() {
            return;
        }
        thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("the condition was not met before the timeout");
}

/// Stops `server`, and waits until its workers have released the project's lock.
fn reopen_project(directory: &TestDirectory, server: TestServer, labels: Option<&str>) -> Project {
    drop(server);
    let mut result = None;
    wait_until(|| !matches!(result.insert(directory.open_project(labels)), Err(Error::Locked(_))));
    result.unwrap().unwrap()
}
