//! `train`, `run` and `eval` under Open MPI's `mpirun`, on shared memory and loopback only.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::distributed::{TOY_RECIPE, assert_same_checkpoints};
use crate::{CommandOutput, TestDirectory};

/// A job that hangs is ended after this many seconds.
const TIMEOUT_SECONDS: u64 = 300;
/// The comparisons are exact, so a GPU build must not choose a GPU.
const DEVICE: &str = "--device cpu";
const TRAIN: &str = "train --task spts --config toy.yaml";

impl TestDirectory {
    /// `seqdet` on two ranks. `arguments` may use `$RANK`, and each rank writes its process id to `pid-$RANK`.
    fn build_mpirun(&self, arguments: &str) -> Command {
        let script =
            format!("RANK=$OMPI_COMM_WORLD_RANK; echo $$ >pid-$RANK; exec \"$0\" {arguments} --threads 1 {DEVICE}");
        let mut command = Command::new("mpirun");
        command.current_dir(self.path("")).stdin(Stdio::null());
        // Containers run as root. Jobs that start together race for a shared session directory.
        command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
        command.env("TMPDIR", self.path(""));
        command.args("--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split(' '));
        command.args(format!("-n 2 --oversubscribe --bind-to none --timeout {TIMEOUT_SECONDS}").split(' '));
        command.args(["sh", "-c", &script, env!("CARGO_BIN_EXE_seqdet")]);
        command
    }

    fn run_on_two_ranks(&self, arguments: &str) -> CommandOutput {
        self.build_mpirun(arguments).output().expect("mpirun is installed").into()
    }

    fn run_without_mpi(&self, arguments: &str) -> CommandOutput {
        self.run(&format!("{arguments} {DEVICE}"))
    }

    fn read_files(&self, name: &str) -> Vec<(String, Vec<u8>)> {
        let read_file = |file: String| (file.clone(), fs::read(self.path(name).join(file)).unwrap());
        self.list_files(name).into_iter().map(read_file).collect()
    }
}

fn create_toy_recipe() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("toy.yaml", TOY_RECIPE);
    directory
}

fn create_scenes() -> TestDirectory {
    let directory = create_toy_recipe();
    directory.generate_plain_scenes("--out scenes --count 9 --width 192 --height 128");
    directory
}

#[test]
fn two_ranks_end_with_the_weights_of_one_process_at_twice_the_batch() {
    let directory = create_toy_recipe();
    let output = directory.run_on_two_ranks(&format!("{TRAIN} --out rank-$RANK")).assert_trained();
    assert_eq!((output.stderr.matches("4 steps").count(), output.stdout.matches("model: ").count()), (1, 1));
    directory.run_without_mpi(&format!("{TRAIN} --out single --set batch=4")).assert_trained();
    assert_same_checkpoints(&directory, ["rank-0", "single"]);
    assert!(!directory.path("rank-1").exists());
}

#[test]
fn killed_rank_fails_the_job_and_the_checkpoint_resumes() {
    let directory = create_toy_recipe();
    let train = format!("{TRAIN} --out rank-$RANK --set steps=1000000 --set checkpoint_minutes=0");
    let job = directory.build_mpirun(&train).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let read_log = || fs::read_to_string(directory.path("rank-0/metrics.jsonl")).unwrap_or_default();
    let start = Instant::now();
    while !read_log().contains("loss") && start.elapsed().as_secs() < TIMEOUT_SECONDS {
        std::thread::sleep(Duration::from_millis(20));
    }
    let kill = Command::new("sh").current_dir(directory.path("")).args(["-c", "kill -KILL $(cat pid-1)"]).status();
    let output = CommandOutput::from(job.wait_with_output().unwrap());
    assert!(kill.unwrap().success() && output.status == Some(128 + 9), "{:?}: {}", output.status, output.stderr);

    // Without --config, the recipe comes from the checkpoint, which only rank 0 can read.
    let log = read_log();
    let steps = 20 * log.lines().count() + 1;
    let resumed =
        directory.run_on_two_ranks(&format!("train --task spts --out rank-$RANK --resume --set steps={steps}"));
    assert!(resumed.assert_trained().stderr.contains(&format!("{steps} steps")));
    assert!(read_log().starts_with(&log) && read_log().len() > log.len());
}

#[test]
fn run_gives_the_output_and_files_of_one_process() {
    let directory = create_scenes();
    for flags in ["--format jsonl", "--format table", "--task hts --format hiertext"] {
        let command = format!("run scenes/images {flags}");
        assert_eq!(
            directory.run_on_two_ranks(&command).assert_success().stdout,
            directory.run_without_mpi(&command).stdout
        );
    }
    let command = |name: &str| format!("run scenes/images --format pdf --out {name} --draw {name}");
    directory.run_on_two_ranks(&command("ranks")).assert_success();
    directory.run_without_mpi(&command("single")).assert_success();
    assert!(
        directory.list_files("ranks").len() == 18 && directory.read_files("ranks") == directory.read_files("single")
    );
}

#[test]
fn eval_gives_the_scores_and_report_of_one_process() {
    let directory = create_scenes();
    ["ranks", "single"].iter().for_each(|name| fs::create_dir(directory.path(name)).unwrap());
    let command = "eval --data scenes --format json --report";
    let actual = directory.run_on_two_ranks(&format!("{command} ranks/report.html --min-score 0.1"));
    let expected = directory.run_without_mpi(&format!("{command} single/report.html --min-score 0.1")).assert_success();
    assert!(expected.parse_json_lines()[0]["f"].as_f64() > Some(70.0));
    assert_eq!((actual.status, actual.stdout, actual.stderr), (expected.status, expected.stdout, expected.stderr));
    assert!(directory.read_files("ranks") == directory.read_files("single"));
}

#[test]
fn flat_model_gives_the_results_and_truncation_counts_of_one_process() {
    let directory = create_scenes();
    directory.run_without_mpi(&format!("{TRAIN} --out run --set steps=1")).assert_trained();
    let command = "run scenes/images --model run/model.safetensors --min-score 0 --format jsonl";
    let actual = directory.run_on_two_ranks(command);
    let expected = directory.run_without_mpi(&format!("{command} --threads 1"));
    assert!(expected.stderr.contains("cut at the limit"), "{}", expected.stderr);
    assert_eq!((actual.status, actual.stdout, actual.stderr), (Some(0), expected.stdout, expected.stderr));
}

#[test]
fn unreadable_image_is_reported_once_and_the_other_results_are_kept() {
    let directory = create_scenes();
    directory.write("scenes/images/000001.png", "not an image");
    let command = "run scenes/images --format jsonl";
    let output = directory.run_on_two_ranks(command).assert_error("1 of 9 images failed");
    assert_eq!(output.stderr.matches("000001.png").count(), 1, "{}", output.stderr);
    assert_eq!(output.stdout, directory.run_without_mpi(command).stdout);
}

#[test]
fn error_on_one_rank_ends_the_job() {
    let directory = create_scenes();
    directory.write("labels-0.csv", "image,x,y,text\nscenes/images/000000.png,30,20,OPEN\n");
    directory.run_on_two_ranks("eval --data labels-$RANK.csv").assert_error("rank 1: labels-1.csv");
    directory
        .run_on_two_ranks("run scenes/images/00000$RANK.png")
        .assert_error("differ from rank 0 in their input files");
    directory.run_on_two_ranks("synth --out more").assert_error("`synth` takes one process, not 2 ranks");
}
