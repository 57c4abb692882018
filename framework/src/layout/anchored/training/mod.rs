//! Training of the anchored layout: its targets and its loss.

mod batch_targets;
mod export;
mod hard_negatives;
mod loss;
mod targets;

pub use batch_targets::BatchTargets;
pub use export::export_targets;
pub use targets::TEXT_HEIGHTS;
