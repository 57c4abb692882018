//! Running as one of several ranks under `mpirun` or `srun`. Like MPI's own, this state belongs to the process.

mod launcher;
#[cfg(feature = "mpi")]
mod mpi_world;
pub mod work_queue;

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use launcher::Launch;
use seqdet_framework::distributed::{Communicator, SingleProcess};

/// A [`Communicator`] with point-to-point messages, which arrive in the order of sending.
pub trait Cluster: Communicator + Sync {
    /// Sends `message` to `rank`. A long one may block until it is received.
    fn send(&self, rank: usize, message: &[u8]);

    /// A message that has arrived, if any, and its sender's rank.
    fn try_receive(&self) -> Option<(usize, Vec<u8>)>;
}

static CLUSTER: OnceLock<Box<dyn Cluster + Send>> = OnceLock::new();
static HAS_FINISHED_COMMUNICATION: AtomicBool = AtomicBool::new(false);

/// Runs `command`, as a rank if a launcher started several, and returns the exit status that `report` gives.
pub fn run_process(command: impl FnOnce() -> Result<()>, report: impl FnOnce(Result<()>) -> u8) -> u8 {
    match Launch::detect(|name| std::env::var(name).ok()) {
        None => report(command()),
        #[cfg(feature = "mpi")]
        Some(launch) => mpi_world::run_rank(launch, command, report),
        #[cfg(not(feature = "mpi"))]
        Some(launch) => report(Err(anyhow::anyhow!(
            "{launch}, but this build lacks MPI, so each would repeat all the work; install seqdet with \
             `--features mpi`, or unset the variable for independent processes"
        ))),
    }
}

/// The job's ranks, if there are several.
pub fn get_cluster() -> Option<&'static dyn Cluster> {
    Some(&**CLUSTER.get()?)
}

/// The job's collective operations.
pub fn get_communicator() -> &'static dyn Communicator {
    get_cluster().map_or(&SingleProcess, |cluster| cluster as &dyn Communicator)
}

/// Whether this is rank 0, or the only process.
pub fn is_main_process() -> bool {
    get_communicator().is_main_process()
}

/// Standard output on rank 0, and a sink on the others.
pub fn open_stdout() -> Box<dyn Write> {
    if is_main_process() { Box::new(io::stdout().lock()) } else { Box::new(io::sink()) }
}

/// Fails if the job has several ranks, which `feature` does not support.
pub fn require_single_process(feature: &str) -> Result<()> {
    let world_size = get_communicator().world_size();
    ensure!(world_size == 1, "{feature} takes one process, not {world_size} ranks; start it without mpirun or srun");
    Ok(())
}

/// Fails unless all ranks have the same `input_names`. No rank returns before all have listed theirs.
pub fn check_same_inputs(input_names: impl Iterator<Item = String>) -> Result<()> {
    let mut hasher = blake3::Hasher::new();
    for name in input_names {
        hasher.update(name.as_bytes()).update(&[0]);
    }
    Ok(get_communicator().check_same("their input files", hasher.finalize().as_bytes())?)
}

/// Declares that no rank waits for this one any longer, so that a later error need not abort the job.
pub fn finish_communication() {
    HAS_FINISHED_COMMUNICATION.store(true, Ordering::Relaxed);
}
