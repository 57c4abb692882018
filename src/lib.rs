//! Reads text and finds objects in photographs by writing them as token sequences.
//!
//! ```
//! use seqdet::{DetectOptions, Detector, Device, ModelFile, data, task};
//!
//! let task = task::find("spts")?;
//! let detector = Detector::new(task, &ModelFile::shipped(task)?, Device::Auto)?;
//! let image = data::picture::open("examples/sign.jpg".as_ref())?;
//! print!("{}", data::reading::text(&detector.detect(&image, &DetectOptions::default())));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A program that registers a task of its own and calls [`main`] has the whole command line.

#![forbid(unsafe_code)]
// Some helpers have callers only among the training verbs.
#![cfg_attr(not(feature = "train"), allow(dead_code))]

pub mod api;
mod args;
mod batch_runner;
mod cli;
mod commands;
#[cfg(feature = "train")]
mod config_loader;
mod distributed;
mod evaluation;
mod label_loader;
mod launcher;
mod output_directory;
mod output_signature;
mod page_reader;
mod pdf_output;
#[cfg(feature = "train")]
mod training_cli;
#[cfg(feature = "train")]
mod training_progress;

pub use cli::main;
pub use seqdet_data::{self as data, Instance, Point, Record, Rect};
pub use seqdet_framework::{self as framework, DetectOptions, Detector, Device, Error, ModelFile, register_task, task};
use seqdet_tasks as _;
