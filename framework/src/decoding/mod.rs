//! Grammar-constrained decoding, which all layouts share.

mod engine;
mod sampling;

pub use engine::{Allowed, NOTHING, Streams, decode, decode_per_stream};
pub use sampling::{greedy, nucleus, sample_allowed};
