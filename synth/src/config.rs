//! The generator's configuration.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::SynthError;

/// The materials and proportions of synthetic scenes. The default needs no files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SynthConfig {
    /// Font files or directories. Empty means the system's fonts and the embedded DejaVu.
    pub fonts: Vec<PathBuf>,
    /// Images or directories of them, ideally without text. Empty means procedural backgrounds only.
    pub backgrounds: Vec<PathBuf>,
    /// UTF-8 text files, or directories of `.txt` files. Empty means a small built-in word list.
    pub corpus: Vec<PathBuf>,
    /// Draw only a few short, upright, clean words: a quick problem for tests.
    pub plain: bool,
    /// The minimum and maximum height of a capital letter, in pixels.
    pub cap_height: [f64; 2],
    /// The fraction of scenes that are documents, screens and receipts rather than signs.
    pub flat_share: f64,
    /// The fraction of scenes without text.
    pub empty_share: f64,
    /// The fraction of sign scenes that also hold *unlabelled* lettering at least twice the maximum
    /// `cap_height`. It trains a model that reads a pyramid to leave such type to a coarser level.
    pub oversized_share: f64,
    /// How many megabytes of decoded backgrounds to keep in memory.
    pub background_cache_mb: usize,
    /// Writing systems other than Latin.
    pub scripts: Vec<ScriptConfig>,
}

/// A writing system other than Latin. Its words are labelled if the alphabet has all their
/// characters, and are drawn as unlabelled background otherwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptConfig {
    /// The fraction of signs and document sections that are written in it.
    pub share: f64,
    /// UTF-8 text files, or directories of `.txt` files. Words with Latin letters are skipped.
    pub corpus: Vec<PathBuf>,
    /// Font files or directories, of which the faces that cover the script are used. Empty means the main fonts.
    #[serde(default)]
    pub fonts: Vec<PathBuf>,
}

impl Default for SynthConfig {
    fn default() -> Self {
        Self {
            fonts: Vec::new(),
            backgrounds: Vec::new(),
            corpus: Vec::new(),
            plain: false,
            cap_height: [8.0, 34.0],
            flat_share: 0.26,
            empty_share: 0.04,
            oversized_share: 0.0,
            background_cache_mb: 1200,
            scripts: Vec::new(),
        }
    }
}

impl SynthConfig {
    pub(crate) fn validate(&self) -> Result<(), SynthError> {
        let [min, max] = self.cap_height;
        if !(4.0 <= min && min <= max && max <= 1000.0) {
            return Err(SynthError::CapHeight { min, max });
        }
        let shares = [
            ("flat_share", self.flat_share),
            ("empty_share", self.empty_share),
            ("oversized_share", self.oversized_share),
            ("the sum of scripts.share", self.scripts.iter().map(|script| script.share).sum()),
        ];
        if self.scripts.iter().any(|script| script.corpus.is_empty()) {
            return Err(SynthError::NoScriptCorpus);
        }
        let script_shares = self.scripts.iter().map(|script| ("scripts.share", script.share));
        match script_shares.chain(shares).find(|(_, value)| !(0.0..=1.0).contains(value)) {
            Some((name, value)) => Err(SynthError::Share { name, value }),
            None => Ok(()),
        }
    }
}
