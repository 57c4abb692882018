//! Operations on transcriptions.

pub mod alphabet;
pub mod lexicon;
