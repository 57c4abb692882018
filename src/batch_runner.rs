//! Processing many images in parallel, with the results in order and memory independent of their number.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::{ScopeFifo, ThreadPool};
use seqdet_data::export::printable;
use seqdet_data::{Instance, RgbImage};
use seqdet_framework::{Cuts, DetectOptions, Detector};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::distributed::{self, work_queue};

/// How many batches are queued or finished ahead of delivery, for each thread.
const BATCHES_PER_THREAD: usize = 3;

/// Writes a message to standard error, unless that is closed. Ranks other than 0 write only errors.
pub fn print_message(message: impl Display) {
    let message = message.to_string();
    if !distributed::is_main_process() && !message.starts_with("error: ") {
        return;
    }
    for line in message.lines() {
        writeln!(io::stderr(), "{}", printable(line)).ok();
    }
}

/// How many items failed, of how many.
#[must_use]
pub struct Failures {
    count: usize,
    total: usize,
}

impl Failures {
    /// An error if any item failed.
    pub fn check(self) -> Result<()> {
        ensure!(self.count == 0, "{} of {} images failed", self.count, self.total);
        Ok(())
    }
}

/// Runs `process` on the global thread pool, and passes the results to `deliver` in the order of `items`.
///
/// An item's error is printed and the others continue; an error of `deliver` ends all. A terminal shows progress.
pub fn process_in_order<T: Send, R: Send>(
    items: impl ExactSizeIterator<Item = T>,
    process: impl Fn(T) -> Result<R> + Sync,
    deliver: impl FnMut(R) -> Result<()>,
) -> Result<Failures> {
    report_progress(items.len(), deliver, |deliver| {
        run_batches(None, items, 1, |batch| batch.into_iter().map(&process).collect(), deliver)
    })
}

/// As [`process_in_order`], with the steps of [`detect_in_order`]. What the model's limits truncated is reported at the end.
///
/// Several ranks share the `items`, which must be the same on all, and only rank 0 calls `deliver`.
pub fn detect_with_progress<T: Send, U, R: Send + Serialize + DeserializeOwned>(
    items: impl ExactSizeIterator<Item = T>,
    (detector, options): (&Detector, DetectOptions),
    load: impl Fn(T) -> Result<(U, RgbImage)> + Sync,
    process: impl Fn(U, RgbImage, Vec<Instance>) -> Result<R> + Sync,
    deliver: impl FnMut(R) -> Result<()>,
) -> Result<Failures> {
    let failures = report_progress(items.len(), deliver, |deliver| match distributed::get_cluster() {
        Some(cluster) => {
            let process_batch = |batch| detect_batch(batch, (detector, options), &load, &process);
            work_queue::process_on_all_ranks(cluster, items, detector.batch_size(), process_batch, deliver)
        }
        None => detect_in_order(None, items, (detector, options), load, process, deliver),
    })?;
    let mut counts = [detector.cuts().images as f32, detector.cuts().words as f32];
    distributed::get_communicator().all_reduce_sum(&mut counts);
    distributed::finish_communication();
    let cuts = Cuts { images: counts[0] as usize, words: counts[1] as usize };
    if cuts.any() {
        print_message(format_args!("warning: in the results, {cuts}"));
    }
    Ok(failures)
}

/// For each item, calls `load`, detects the instances in its image, and calls `process`. Prints nothing.
///
/// The work runs on `pool`, or on the global one. A model that is faster on batches gets them.
pub fn detect_in_order<T: Send, U, R: Send>(
    pool: Option<&ThreadPool>,
    items: impl ExactSizeIterator<Item = T>,
    (detector, options): (&Detector, DetectOptions),
    load: impl Fn(T) -> Result<(U, RgbImage)> + Sync,
    process: impl Fn(U, RgbImage, Vec<Instance>) -> Result<R> + Sync,
    deliver: impl FnMut(Result<R>) -> Result<()>,
) -> Result<()> {
    let batch_size = items.len().div_ceil(count_threads(pool)).clamp(1, detector.batch_size());
    run_batches(pool, items, batch_size, |batch| detect_batch(batch, (detector, options), &load, &process), deliver)
}

fn detect_batch<T, U, R>(
    batch: Vec<T>,
    (detector, options): (&Detector, DetectOptions),
    load: impl Fn(T) -> Result<(U, RgbImage)>,
    process: impl Fn(U, RgbImage, Vec<Instance>) -> Result<R>,
) -> Vec<Result<R>> {
    let loaded: Vec<_> = batch.into_iter().map(load).collect();
    let images: Vec<_> = loaded.iter().flatten().map(|(_, image)| image).collect();
    let mut detections = detector.detect_all(&images, &options).into_iter();
    let mut process_item = |(item, image)| process(item, image, detections.next().unwrap_or_default());
    loaded.into_iter().map(|item| item.and_then(&mut process_item)).collect()
}

fn count_threads(pool: Option<&ThreadPool>) -> usize {
    pool.map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
}

/// Calls `run` with a version of `deliver` that also advances a progress bar, and prints and counts errors.
fn report_progress<R>(
    total: usize,
    mut deliver: impl FnMut(R) -> Result<()>,
    run: impl FnOnce(&mut dyn FnMut(Result<R>) -> Result<()>) -> Result<()>,
) -> Result<Failures> {
    let mut failures = Failures { count: 0, total };
    let bar = if total > 1 { ProgressBar::new(total as u64) } else { ProgressBar::hidden() };
    let bar = bar.with_style(ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left")?);
    let result = run(&mut |result| {
        match result {
            Ok(output) => bar.suspend(|| deliver(output))?,
            Err(error) => {
                bar.suspend(|| print_message(format_args!("error: {error:#}")));
                failures.count += 1;
            }
        }
        bar.inc(1);
        Ok(())
    });
    bar.finish_and_clear();
    result.map(|()| failures)
}

fn run_batches<T: Send, R: Send>(
    pool: Option<&ThreadPool>,
    mut items: impl Iterator<Item = T>,
    batch_size: usize,
    process_batch: impl Fn(Vec<T>) -> Vec<Result<R>> + Sync,
    mut deliver: impl FnMut(Result<R>) -> Result<()>,
) -> Result<()> {
    let is_cancelled = AtomicBool::new(false);
    let process_batch = &|batch| if is_cancelled.load(Ordering::Relaxed) { Vec::new() } else { process_batch(batch) };
    with_scope(pool, |scope| {
        let batches = std::iter::from_fn(|| {
            Some(Vec::from_iter(items.by_ref().take(batch_size))).filter(|batch| !batch.is_empty())
        });
        let mut receivers = batches.map(|batch| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn_fifo(move |_| drop(sender.send(process_batch(batch))));
            receiver
        });
        let mut pending: VecDeque<_> = receivers.by_ref().take(BATCHES_PER_THREAD * count_threads(pool)).collect();
        while let Some(receiver) = pending.pop_front() {
            if let Err(error) = receiver.recv()?.into_iter().try_for_each(&mut deliver) {
                is_cancelled.store(true, Ordering::Relaxed);
                return Err(error);
            }
            pending.extend(receivers.next());
        }
        Ok(())
    })
}

fn with_scope<'scope, R>(pool: Option<&ThreadPool>, run: impl FnOnce(&ScopeFifo<'scope>) -> R) -> R {
    match pool {
        Some(pool) => pool.in_place_scope_fifo(run),
        None => rayon::in_place_scope_fifo(run),
    }
}
