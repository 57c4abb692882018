//! One module for each verb. None imports another.

#[cfg(feature = "train")]
pub mod calibrate;
#[cfg(feature = "train")]
pub mod compare;
pub mod eval;
pub mod import;
pub mod inspect;
#[cfg(feature = "train")]
pub mod label;
pub mod run;
#[cfg(feature = "train")]
pub mod synth;
pub mod tasks;
#[cfg(feature = "train")]
pub mod train;
