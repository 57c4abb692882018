//! Runs a training job in a terminal: the progress bar, Ctrl-C, and the caveats of its scores.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use seqdet_framework::task::Content;
use seqdet_framework::train::{self, Event, Job, Summary, ValidationCounts};

use crate::{batch_runner, distributed};

/// A model whose F or mAP is below this has not learned its task.
pub const MIN_USEFUL_SCORE: f64 = 5.0;
/// The usual causes of such a score.
pub const LOW_SCORE_ADVICE: &str = "train for more steps, start from a trained model (--init, or no `architecture` in the \
    recipe), and check the labels with `seqdet inspect --draw`";

/// Trains with a progress bar. Ctrl-C saves a checkpoint and ends in an error that says how to resume.
pub fn train_with_progress(job: Job) -> Result<Summary> {
    static STOP: AtomicBool = AtomicBool::new(false);
    // Setting it fails only when an earlier run of this process has set it.
    ctrlc::set_handler(|| STOP.store(true, Ordering::Relaxed)).ok();
    train_until_stopped(job, &STOP)
}

/// As [`train_with_progress`], with `stop` in place of Ctrl-C.
pub fn train_until_stopped(job: Job, stop: &AtomicBool) -> Result<Summary> {
    const TICKS: f64 = 1e5;
    let bar = ProgressBar::new(TICKS as u64).with_style(ProgressStyle::with_template("{bar:30} {percent:>3}% {msg}")?);
    let print = |line: String| bar.suspend(|| batch_runner::print_message(line));
    let directory = job.output_directory.clone();
    let content = job.task.content();
    let mut first_step = None;
    let summary = train::train_distributed(job, distributed::get_communicator(), stop, &mut |event| match event {
        Event::Extended(symbols) => print(format!("new in the vocabulary: {}", symbols.join(" "))),
        Event::ScaleSelected(description) => print(format!("scale: {description}")),
        Event::ClassesRemoved(classes) => {
            print(format!("classes without labels, removed from the model: {}", classes.len()))
        }
        Event::Cut(cuts) => print(format!("warning: in the labels, {cuts}; see architecture.instances and .length")),
        Event::Warning(message) => print(format!("warning: {message}")),
        Event::Turned(words) => print(format!("turned {words} words whose shapes do not start at their first letters")),
        Event::Aligned { placed, words } => print(format!("found the characters of {placed} of {words} words")),
        Event::Validated { step, scores } => {
            print(format!("step {step}: held-out score {:.1}", scores.primary_metric()))
        }
        Event::Step { step, progress, loss } => {
            let (start_time, start_progress) = *first_step.get_or_insert((bar.elapsed(), progress));
            let remaining = Duration::try_from_secs_f64(
                (bar.elapsed() - start_time).as_secs_f64() * (1.0 - progress) / (progress - start_progress),
            );
            bar.set_position((progress * TICKS) as u64);
            bar.set_message(format!(
                "step {step}, loss {loss:.3}, {} left",
                HumanDuration(remaining.unwrap_or_default())
            ));
        }
        _ => {}
    });
    bar.finish_and_clear();
    let summary = summary?;
    distributed::finish_communication();
    if !distributed::is_main_process() {
        return Ok(summary);
    }
    ensure!(
        !summary.stopped,
        "stopped at step {}; the same command, with --resume for `train`, continues the run in {}",
        summary.steps,
        directory.display()
    );
    print_caveats(&summary, content);
    Ok(summary)
}

fn print_caveats(summary: &Summary, content: Content) {
    let ValidationCounts { images, instances, training_images } = summary.validation;
    if training_images > 0 {
        batch_runner::print_message(format_args!(
            "warning: {training_images} of the {images} validation images are training images too, so the scores are too high"
        ));
    }
    if content == Content::Class {
        if instances < ValidationCounts::MIN_INSTANCES {
            batch_runner::print_message(format_args!(
                "warning: the validation set (images {images}, instances {instances}) is too small for reliable scores"
            ));
        }
    } else if !summary.validation.can_calibrate() {
        batch_runner::print_message(format_args!(
            "warning: the validation set (images {images}, instances {instances}) is too small for reliable scores, so the \
             threshold and confidence are kept; calibration needs {} images and {} instances",
            ValidationCounts::MIN_IMAGES,
            ValidationCounts::MIN_INSTANCES
        ));
    }
    if summary.best_step == Some(0) {
        batch_runner::print_message(
            "warning: no step scored higher than the start, so model.safetensors has the initial weights; \
             checkpoint.safetensors has the latest",
        );
    }
}
