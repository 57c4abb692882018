//! Several ranks without MPI: the trainer on threads, and the launchers' environment variables.

use std::path::Path;
use std::process::Command;
use std::sync::{Barrier, Mutex};

use seqdet::framework::distributed::Communicator;
use seqdet::framework::train::{self, Config, Job, Summary};
use seqdet::{Device, Error, task};

use crate::{CommandOutput, TestDirectory};

pub const TOY_RECIPE: &str = include_str!("../fixtures/recipes/flat-toy.yaml");

/// One of two ranks that are threads.
struct ThreadRank<'a> {
    rank: usize,
    barrier: &'a Barrier,
    buffers: &'a Mutex<[Vec<f32>; 2]>,
}

impl ThreadRank<'_> {
    fn all_gather(&self, values: Vec<f32>) -> [Vec<f32>; 2] {
        self.buffers.lock().unwrap()[self.rank] = values;
        self.barrier.wait();
        let gathered = self.buffers.lock().unwrap().clone();
        self.barrier.wait();
        gathered
    }
}

impl Communicator for ThreadRank<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn world_size(&self) -> usize {
        2
    }

    fn all_reduce_sum(&self, values: &mut [f32]) {
        let [first, second] = self.all_gather(values.to_vec());
        for (index, value) in values.iter_mut().enumerate() {
            *value = first[index] + second[index];
        }
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) {
        let [first, _] = self.all_gather(bytes.iter().map(|&byte| byte.into()).collect());
        *bytes = first.into_iter().map(|value| value as u8).collect();
    }
}

fn build_job(output_directory: &Path, assignment: &str) -> Job {
    Job {
        task: task::find("spts").unwrap(),
        config: Config::from_yaml(TOY_RECIPE, "toy").unwrap().with(assignment).unwrap(),
        init: None,
        data: Vec::new(),
        sources: Vec::new(),
        validation: Vec::new(),
        output_directory: output_directory.into(),
        resume: false,
        max_minutes: None,
        device: Device::Cpu,
    }
}

/// Trains the toy on two threads, each with its own assignment and its own directory `rank-R`.
fn train_on_threads(directory: &TestDirectory, assignments: [&str; 2]) -> [Result<Summary, Error>; 2] {
    let barrier = &Barrier::new(2);
    let buffers = &Mutex::default();
    let run_rank = |rank: usize| {
        let job = build_job(&directory.path(&format!("rank-{rank}")), assignments[rank]);
        train::train_distributed(job, &ThreadRank { rank, barrier, buffers }, &false.into(), &mut |_| {})
    };
    std::thread::scope(|scope| {
        [0, 1].map(|rank| scope.spawn(move || run_rank(rank))).map(|thread| thread.join().unwrap())
    })
}

/// Asserts that the checkpoints of two runs are equal within rounding.
#[track_caller]
pub fn assert_same_checkpoints(directory: &TestDirectory, runs: [&str; 2]) {
    let [actual, expected] = runs.map(|run| directory.open_model(&format!("{run}/checkpoint.safetensors")).weights);
    assert!(actual.keys().eq(expected.keys()));
    for (name, array) in &expected {
        let differences = array.values.iter().zip(&actual[name].values).map(|(a, b)| (a - b).abs());
        // A key's bias has no effect, so its gradient is rounding alone, which Adam scales up.
        assert!(differences.fold(0.0, f32::max) < 1e-5 || name.ends_with("key.bias"), "{name}");
    }
}

#[test]
fn two_ranks_with_accumulation_equal_one_process_with_the_whole_batch() {
    let directory = TestDirectory::new();
    assert_eq!(train_on_threads(&directory, ["accumulate=2"; 2]).map(|summary| summary.unwrap().steps), [4; 2]);
    train::train(build_job(&directory.path("single"), "batch=8"), &false.into(), &mut |_| {}).unwrap();
    assert_same_checkpoints(&directory, ["rank-0", "single"]);
    assert!(!directory.path("rank-1").exists());
}

#[test]
fn ranks_with_different_recipes_all_fail_before_writing() {
    let directory = TestDirectory::new();
    for result in train_on_threads(&directory, ["seed=0", "seed=1"]) {
        assert!(result.unwrap_err().to_string().contains("1 of 2 ranks differ"));
    }
    assert_eq!(directory.list_files(""), [""; 0]);
}

fn list_tasks_with_variables(variables: &[(&str, &str)]) -> CommandOutput {
    Command::new(env!("CARGO_BIN_EXE_seqdet")).arg("tasks").envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn single_process_starts_inside_a_slurm_allocation() {
    let output = list_tasks_with_variables(&[("SLURM_NTASKS", "8"), ("SLURM_PROCID", "0")]);
    assert!(output.assert_success().stdout.contains("spts"));
}

#[test]
#[cfg_attr(feature = "mpi", ignore = "needs a build without the mpi feature")]
fn build_without_mpi_refuses_to_be_one_of_several_ranks() {
    for variable in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let output = list_tasks_with_variables(&[(variable, "4")]);
        assert_eq!(output.assert_error(variable).assert_error("--features mpi").stdout, "");
    }
}
