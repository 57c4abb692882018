//! The collective operations of a job that has several processes, which MPI calls ranks.

use crate::Error;

/// One rank's connection to the others. Every rank must make the same calls in the same order.
///
/// The operations cannot fail: an implementation ends the job if it loses a rank, as MPI does.
pub trait Communicator {
    /// The index of this process.
    fn rank(&self) -> usize;

    /// The number of processes.
    fn world_size(&self) -> usize;

    /// Replaces `values` by their sums over all ranks. Every rank must get the same bits.
    fn all_reduce_sum(&self, values: &mut [f32]);

    /// Replaces `bytes` by those of rank 0.
    fn broadcast(&self, bytes: &mut Vec<u8>);
}

impl dyn Communicator + '_ {
    /// Whether this is rank 0, which reports the results.
    pub fn is_main_process(&self) -> bool {
        self.rank() == 0
    }

    /// Fails on every rank unless all give the same `description`. The error says that they differ in `subject`.
    pub fn check_same(&self, subject: &str, description: &[u8]) -> Result<(), Error> {
        let mut expected = description.to_vec();
        self.broadcast(&mut expected);
        let mut differing_count = [f32::from(expected != description)];
        self.all_reduce_sum(&mut differing_count);
        match differing_count {
            [0.0] => Ok(()),
            [count] => Err(Error::Distributed(format!(
                "{count} of {} ranks differ from rank 0 in {subject}; give all the same arguments and files",
                self.world_size()
            ))),
        }
    }
}

/// The [`Communicator`] of a job with one process.
pub struct SingleProcess;

impl Communicator for SingleProcess {
    fn rank(&self) -> usize {
        0
    }

    fn world_size(&self) -> usize {
        1
    }

    fn all_reduce_sum(&self, _: &mut [f32]) {}

    fn broadcast(&self, _: &mut Vec<u8>) {}
}
