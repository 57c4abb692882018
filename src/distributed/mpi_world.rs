//! [`Cluster`] on `MPI_COMM_WORLD`. Only the main thread calls MPI, and MPI's own errors abort the job.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, MatchedReceiveVec, Root, Source};
use seqdet_framework::Device;
use seqdet_framework::distributed::Communicator;

use super::launcher::Launch;
use super::{CLUSTER, Cluster, HAS_FINISHED_COMMUNICATION};

/// The elements in one collective call. MPI counts them in 32 bits, and a small copy of the addends stays in the cache.
const CHUNK_LENGTH: usize = 1 << 21;
/// The exit status of a Rust program that panics.
const PANIC_STATUS: i32 = 101;

struct MpiWorld {
    rank: usize,
    world_size: usize,
}

/// Runs `command` between `MPI_Init` and `MPI_Finalize`. If it fails while other ranks may wait, aborts the job.
pub fn run_rank(launch: Launch, command: impl FnOnce() -> Result<()>, report: impl FnOnce(Result<()>) -> u8) -> u8 {
    let Some((universe, _)) = mpi::initialize_with_threading(Threading::Funneled) else {
        return report(Err(anyhow!("{launch}, but this process has initialised MPI before")));
    };
    let world = universe.world();
    let world_size = world.size() as usize;
    if world_size != launch.world_size {
        return report(Err(anyhow!(
            "{launch}, but MPI joined {world_size}; use the mpirun of the MPI library that seqdet was built with, \
             or `srun --mpi=pmix`"
        )));
    }
    Device::set_local_rank(world.split_shared(world.rank()).rank() as usize);
    CLUSTER.get_or_init(|| Box::new(MpiWorld { rank: world.rank() as usize, world_size }));

    let result = catch_unwind(AssertUnwindSafe(command)).unwrap_or_else(|_| world.abort(PANIC_STATUS));
    let must_abort = result.is_err() && !HAS_FINISHED_COMMUNICATION.load(Ordering::Relaxed);
    let status = report(result);
    if must_abort {
        world.abort(status.into());
    }
    status
}

impl Communicator for MpiWorld {
    fn rank(&self) -> usize {
        self.rank
    }

    fn world_size(&self) -> usize {
        self.world_size
    }

    fn all_reduce_sum(&self, values: &mut [f32]) {
        for sums in values.chunks_mut(CHUNK_LENGTH) {
            let addends = sums.to_vec();
            SimpleCommunicator::world().all_reduce_into(&addends[..], sums, SystemOperation::sum());
        }
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) {
        let world = SimpleCommunicator::world();
        let root = world.process_at_rank(0);
        let mut length = bytes.len() as u64;
        root.broadcast_into(&mut length);
        bytes.resize(length as usize, 0);
        for chunk in bytes.chunks_mut(CHUNK_LENGTH) {
            root.broadcast_into(chunk);
        }
    }
}

impl Cluster for MpiWorld {
    fn send(&self, rank: usize, message: &[u8]) {
        SimpleCommunicator::world().process_at_rank(rank as i32).send(message);
    }

    fn try_receive(&self) -> Option<(usize, Vec<u8>)> {
        let (message, status) =
            SimpleCommunicator::world().any_process().immediate_matched_probe()?.matched_receive_vec();
        Some((status.source_rank() as usize, message))
    }
}
