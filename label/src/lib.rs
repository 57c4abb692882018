//! The annotation server of `seqdet label`, and its page. `docs/label.md` is the user's guide.
//!
//! A [`Project`] is a directory of images with their labels. A [`Server`] shows it in a browser. The crate has no
//! tensors: models are behind [`Suggester`], and training is a child process.

#![forbid(unsafe_code)]

mod annotation;
mod catalog;
mod error;
mod import;
mod paths;
mod project;
mod server;
mod store;
mod suggestions;
mod tiles;
mod training;

pub use error::Error;
pub use project::Project;
pub use server::{Server, Settings};
pub use suggestions::{Model, Suggester, TaskFields};
pub use training::{Backend, TrainedModel};
