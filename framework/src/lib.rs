//! The model, the decoding engine and the trainer of seqdet. It names no task.
//!
//! A [`task::TargetEncoder`] says how instances become tokens. A [`Detector`] runs a
//! [`ModelFile`] on images, and [`train::train`] makes one.

#![forbid(unsafe_code)]
// The layouts' losses and samplers are compiled without `train` too, and then have no caller.
#![cfg_attr(not(feature = "train"), allow(dead_code, unused_imports))]

mod assignment;
mod confidence;
pub mod conformance;
mod dataset;
mod decoding;
mod detector;
mod device;
pub mod distributed;
mod error;
mod layout;
mod limits;
mod model_file;
mod nms;
mod nn;
mod schema;
pub mod task;
#[cfg(feature = "train")]
pub mod train;
mod weights;

pub use detector::Detector;
pub use device::Device;
pub use error::Error;
#[doc(hidden)]
pub use inventory;
pub use layout::anchored::{AnchoredConfig, InferenceConfig};
pub use layout::flat::{FlatConfig, Order, PointKind};
pub use layout::{Architecture, Cuts, DetectOptions, Tiling};
pub use model_file::{Card, ModelFile, SequenceLimits, import};
pub use nn::state_dict::StateDict;
pub use nn::{BackboneConfig, TransformerConfig};
pub use schema::{AttributeValues, Spelling, Vocabulary};
pub use weights::{Array, Weights};
