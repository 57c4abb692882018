//! Dynamic load balancing. Rank 0 assigns batches to all ranks, itself included, and delivers the results in order.
//!
//! Every rank has the whole list of items, so an assignment is only a batch's index, and `None` ends a worker.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Cluster;

/// The longest wait between probes for a message. A blocking MPI receive would spin on a core that the work needs.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How many batches may be assigned ahead of delivery, for each slot. It bounds the memory of rank 0.
const BATCHES_PER_SLOT: usize = 4;

/// A batch's index, and the result or error message of each of its items.
type BatchResults<R> = (usize, Vec<Result<R, String>>);

/// Runs `process_batch` on all ranks' global thread pools. Rank 0 passes the results to `deliver`, in the order of `items`.
///
/// After an error, the other ranks may still wait for this one.
pub fn process_on_all_ranks<T: Send, R: Send + Serialize + DeserializeOwned>(
    cluster: &dyn Cluster,
    mut items: impl ExactSizeIterator<Item = T>,
    max_batch_size: usize,
    process_batch: impl Fn(Vec<T>) -> Vec<Result<R>> + Sync,
    deliver: impl FnMut(Result<R>) -> Result<()>,
) -> Result<()> {
    let mut thread_counts = vec![0.0; cluster.world_size()];
    thread_counts[cluster.rank()] = rayon::current_num_threads() as f32;
    cluster.all_reduce_sum(&mut thread_counts);
    let batch_size = items.len().div_ceil(thread_counts.iter().sum::<f32>() as usize).clamp(1, max_batch_size);
    let mut batches: Vec<Vec<T>> =
        (0..items.len().div_ceil(batch_size)).map(|_| items.by_ref().take(batch_size).collect()).collect();
    let batch_count = batches.len();

    let process_batch = &|batch| -> Vec<_> {
        process_batch(batch).into_iter().map(|result| result.map_err(|error| format!("{error:#}"))).collect()
    };
    let (sender, receiver) = mpsc::channel();
    rayon::in_place_scope_fifo(|scope| {
        let start_batch = |index: usize| {
            let batch = std::mem::take(&mut batches[index]);
            let sender = sender.clone();
            scope.spawn_fifo(move |_| {
                drop(sender.send(catch_unwind(AssertUnwindSafe(|| (index, process_batch(batch))))))
            });
        };
        let mut queue = WorkQueue { cluster, start_batch, local_results: &receiver };
        match cluster.rank() {
            0 => queue.run_coordinator(batch_count, list_slots(&thread_counts), deliver),
            _ => queue.run_worker(),
        }
    })
}

/// The rank of each batch that is in progress at once. A rank has one for each thread, and one that hides the latency.
fn list_slots(thread_counts: &[f32]) -> VecDeque<usize> {
    let mut slots = Vec::new();
    for (rank, &thread_count) in thread_counts.iter().enumerate() {
        slots.extend((0..=thread_count as usize).map(|slot| (slot, rank)));
    }
    // Interleaved, so that a short list reaches all ranks.
    slots.sort_unstable();
    slots.into_iter().map(|(_, rank)| rank).collect()
}

struct WorkQueue<'a, F, R> {
    cluster: &'a dyn Cluster,
    /// Starts the batch of an index on this rank.
    start_batch: F,
    local_results: &'a Receiver<std::thread::Result<BatchResults<R>>>,
}

impl<F: FnMut(usize), R: Serialize + DeserializeOwned> WorkQueue<'_, F, R> {
    fn run_coordinator(
        &mut self,
        batch_count: usize,
        mut free_slots: VecDeque<usize>,
        mut deliver: impl FnMut(Result<R>) -> Result<()>,
    ) -> Result<()> {
        let window = BATCHES_PER_SLOT * free_slots.len();
        let mut undelivered = HashMap::new();
        let mut assigned_count = 0;
        for index in 0..batch_count {
            let results = loop {
                while assigned_count < batch_count.min(index + window)
                    && let Some(rank) = free_slots.pop_front()
                {
                    match rank {
                        0 => (self.start_batch)(assigned_count),
                        _ => self.send(rank, &Some(assigned_count))?,
                    }
                    assigned_count += 1;
                }
                if let Some(results) = undelivered.remove(&index) {
                    break results;
                }
                let finished = self.try_receive()?.or_else(|| Some((0, self.wait_for_local_results()?)));
                if let Some((rank, (finished_index, results))) = finished {
                    undelivered.insert(finished_index, results);
                    free_slots.push_back(rank);
                }
            };
            for result in results {
                deliver(result.map_err(|message| anyhow!(message)))?;
            }
        }
        (1..self.cluster.world_size()).try_for_each(|rank| self.send(rank, &None::<usize>))
    }

    fn run_worker(&mut self) -> Result<()> {
        loop {
            match self.try_receive::<Option<usize>>()? {
                Some((_, Some(index))) => (self.start_batch)(index),
                Some((_, None)) => return Ok(()),
                None => {
                    if let Some(results) = self.wait_for_local_results() {
                        self.send(0, &results)?;
                    }
                }
            }
        }
    }

    /// The next batch that this rank finishes within [`POLL_INTERVAL`].
    fn wait_for_local_results(&self) -> Option<BatchResults<R>> {
        Some(self.local_results.recv_timeout(POLL_INTERVAL).ok()?.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    fn send(&self, rank: usize, message: &impl Serialize) -> Result<()> {
        self.cluster.send(rank, &rmp_serde::to_vec(message)?);
        Ok(())
    }

    fn try_receive<M: DeserializeOwned>(&self) -> Result<Option<(usize, M)>> {
        let Some((rank, message)) = self.cluster.try_receive() else { return Ok(None) };
        Ok(Some((rank, rmp_serde::from_slice(&message)?)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use anyhow::ensure;
    use seqdet_framework::distributed::Communicator;

    use super::*;

    const WORLD_SIZE: usize = 3;

    type Inbox = VecDeque<(usize, Vec<u8>)>;

    /// A rank that is a thread, and claims one worker thread.
    struct ThreadRank<'a> {
        rank: usize,
        inboxes: &'a Mutex<[Inbox; WORLD_SIZE]>,
    }

    impl Communicator for ThreadRank<'_> {
        fn rank(&self) -> usize {
            self.rank
        }
        fn world_size(&self) -> usize {
            WORLD_SIZE
        }
        fn all_reduce_sum(&self, thread_counts: &mut [f32]) {
            thread_counts.fill(1.0);
        }
        fn broadcast(&self, _: &mut Vec<u8>) {
            unreachable!("the work queue does not broadcast");
        }
    }

    impl Cluster for ThreadRank<'_> {
        fn send(&self, rank: usize, message: &[u8]) {
            self.inboxes.lock().unwrap()[rank].push_back((self.rank, message.into()));
        }
        fn try_receive(&self) -> Option<(usize, Vec<u8>)> {
            self.inboxes.lock().unwrap()[self.rank].pop_front()
        }
    }

    /// Each rank's deliveries: the item and the rank that processed it. Item 7 fails.
    fn process_items(item_count: usize) -> [Vec<Result<(usize, usize), String>>; WORLD_SIZE] {
        let inboxes = &Mutex::default();
        let run_rank = |rank| {
            let process_item = |item: usize| {
                std::thread::sleep(Duration::from_millis(item as u64 % 3));
                ensure!(item != 7, "item 7 failed");
                Ok((item, rank))
            };
            let process_batch = |batch: Vec<usize>| batch.into_iter().map(process_item).collect();
            let mut delivered = Vec::new();
            let deliver = |result: Result<_>| {
                delivered.push(result.map_err(|error| error.to_string()));
                Ok(())
            };
            process_on_all_ranks(&ThreadRank { rank, inboxes }, 0..item_count, 2, process_batch, deliver).unwrap();
            delivered
        };
        std::thread::scope(|scope| {
            std::array::from_fn(|rank| scope.spawn(move || run_rank(rank))).map(|thread| thread.join().unwrap())
        })
    }

    #[test]
    fn rank_0_gets_the_results_and_errors_of_all_ranks_in_order() {
        for item_count in [0, 1, 3, 101] {
            let [delivered, second, third] = process_items(item_count);
            assert!(second.is_empty() && third.is_empty());
            let items = Vec::from_iter(delivered.iter().map(|result| result.clone().map(|(item, _)| item)));
            let expected = (0..item_count).map(|item| if item == 7 { Err("item 7 failed".into()) } else { Ok(item) });
            assert_eq!(items, Vec::from_iter(expected));
            for rank in 0..WORLD_SIZE.min(item_count) {
                assert!(delivered.iter().flatten().any(|result| result.1 == rank), "rank {rank} did no work");
            }
        }
    }
}
