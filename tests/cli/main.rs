//! End-to-end tests of the command line.

mod calibrate;
mod counting;
mod distributed;
mod documents;
mod eval;
mod fields;
mod inspect;
mod label;
#[cfg(feature = "mpi")]
mod mpi;
mod outputs;
mod reading;
mod recipes;
mod run;
mod run_state;
mod sizes;
mod tasks;
mod train;
mod training_support;

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use seqdet::data::{RgbImage, picture};
use serde_json::Value;
use tempfile::TempDir;

/// The words of `examples/sign.jpg`, in reading order.
const SIGN_WORDS: [&str; 7] = ["CORNER", "BAKERY", "Fresh", "bread", "daily", "café", "€5"];

/// An empty directory to run commands in.
struct TestDirectory(TempDir);

/// The exit status and output of a command.
struct CommandOutput {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl TestDirectory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with_sign() -> Self {
        let directory = Self::new();
        fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sign.jpg"), directory.path("sign.jpg")).unwrap();
        directory
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Saves a white image of 64x48.
    fn write_blank_image(&self, name: &str) {
        self.write(name, "");
        picture::save(&RgbImage::from_pixel(64, 48, [255; 3].into()), &self.path(name)).unwrap();
    }

    /// Draws plain scenes in one font, whatever fonts the machine has.
    fn generate_plain_scenes(&self, flags: &str) {
        fs::write(self.path("font.ttf"), dejavu::sans::regular()).unwrap();
        self.run(&format!("synth --plain --fonts font.ttf {flags}")).assert_success();
    }

    fn list_files(&self, name: &str) -> Vec<String> {
        let entries = self.path(name).read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn run(&self, arguments: &str) -> CommandOutput {
        self.run_with_stdin(Vec::new(), arguments)
    }

    fn run_with_stdin(&self, input: Vec<u8>, arguments: &str) -> CommandOutput {
        let mut command = Command::new(env!("CARGO_BIN_EXE_seqdet"));
        command.current_dir(self.0.path()).args(arguments.split(' ')).write_stdin(input).output().unwrap().into()
    }
}

impl From<std::process::Output> for CommandOutput {
    fn from(output: std::process::Output) -> Self {
        let decode = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: decode(output.stdout), stderr: decode(output.stderr) }
    }
}

impl CommandOutput {
    /// Asserts exit status 0, and no message other than the list of label files and a GPU build's choice of device.
    #[track_caller]
    fn assert_success(self) -> Self {
        let is_expected = |line: &str| {
            line.starts_with("labels: read ")
                || line.starts_with("predictions: read ")
                || (cfg!(any(feature = "cuda", feature = "wgpu")) && line.starts_with("device: "))
        };
        assert_eq!(
            (self.status, self.stderr.lines().find(|line| !is_expected(line))),
            (Some(0), None),
            "{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    fn assert_error(self, message: &str) -> Self {
        assert!(self.status == Some(1) && self.stderr.contains(message), "{:?}: {}", self.status, self.stderr);
        self
    }

    fn parse_json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[test]
fn tasks_are_listed_also_in_the_unknown_task_error() {
    assert!(TestDirectory::new().run("tasks").assert_success().stdout.contains("spts-bezier"));
    TestDirectory::new().run("run --task sptz a.png").assert_error("spts-bezier");
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    for verb in ["run", "eval", "inspect", "synth"] {
        assert!(
            TestDirectory::new()
                .run(&format!("{verb} --help"))
                .assert_success()
                .stdout
                .contains(&format!("\n  seqdet {verb} "))
        );
    }
    assert!(TestDirectory::new().run("completions bash").assert_success().stdout.contains("--word-spotting"));
}

#[test]
fn closed_stdout_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_seqdet")).arg("tasks").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn synthetic_scenes_are_deterministic_and_have_valid_labels() {
    let directory = TestDirectory::new();
    let labels = ["a --threads 1", "b --threads 2", "c --seed 1"].map(|flags| {
        directory.run(&format!("synth --count 3 --width 160 --height 96 --plain --out {flags}")).assert_success();
        fs::read(directory.path(&flags[..1]).join("labels.jsonl")).unwrap()
    });
    assert!(labels[0] == labels[1] && labels[0] != labels[2]);
    assert_eq!(directory.run("inspect a --format jsonl").assert_success().parse_json_lines().len(), 3);
    directory.run("synth --count 1 --out a").assert_error("never replaced");
}
