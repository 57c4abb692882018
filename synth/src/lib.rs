//! Synthetic scenes of text with exact character boxes.
//!
//! A [`Generator`] draws street signs, documents, screens and receipts from fonts, background
//! photographs and a corpus, and needs none of the three to be given.
//!
//! ```
//! use seqdet_synth::{Generator, SynthConfig, latin_alphabet};
//!
//! let generator = Generator::new(&SynthConfig::default(), &latin_alphabet(), &[])?;
//! let scene = generator.scene(256, 256, 7);
//! for word in scene.instances.iter().filter(|word| !word.is_ignored()) {
//!     let characters: String = word.chars.iter().map(|character| character.text).collect();
//!     assert_eq!(word.text, Some(characters));
//! }
//! # Ok::<(), seqdet_synth::SynthError>(())
//! ```
//!
//! The pipeline: `text` samples words, `fonts` supplies their outlines, `typeset` lays them out and
//! labels them, `signs` or `documents` arranges and paints them with `raster`, and `degradation`
//! adds blur, noise and compression artefacts.

#![forbid(unsafe_code)]

mod backgrounds;
mod config;
mod degradation;
mod distractors;
mod documents;
mod error;
mod files;
mod fonts;
mod generator;
mod random;
mod raster;
mod render_context;
mod signs;
mod text;
mod typeset;

pub use config::{ScriptConfig, SynthConfig};
pub use error::SynthError;
pub use generator::{Generator, Scene};
pub use seqdet_data::text::alphabet::latin_alphabet;
