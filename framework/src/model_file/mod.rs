//! A model as it is stored: one safetensors file that needs nothing beside it.

mod card;
mod spts_checkpoint;

use std::collections::HashMap;
use std::path::Path;

pub use card::Card;
use half::f16;
pub use spts_checkpoint::{SequenceLimits, import};

use crate::Error;
use crate::task::Task;
use crate::weights::{self, Weights};

/// The version of the format that this release writes.
const FORMAT_VERSION: u32 = 1;
const VERSION_KEY: &str = "seqdet.format";
const CARD_KEY: &str = "seqdet.card";

/// A model in main memory.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    /// What it is.
    pub card: Card,
    /// What it has learned.
    pub weights: Weights,
}

impl ModelFile {
    /// Reads a model file, or the model in a checkpoint.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self::open_with_metadata(path)?.0)
    }

    /// The model inside the program for `task`.
    pub fn shipped(task: Task) -> Result<Self, Error> {
        let bytes = task.shipped().ok_or(Error::NoPretrainedModel(task.name()))?;
        Ok(Self::parse(bytes, Path::new(task.name()))?.0)
    }

    /// Writes it atomically, with 16 bits a weight if `half`.
    pub fn save(&self, path: &Path, half: bool) -> Result<(), Error> {
        self.save_with_metadata(path, HashMap::new(), half)
    }

    /// Whether saving it with 16 bits a weight changes no weight.
    pub fn has_half_precision(&self) -> bool {
        let is_exact = |value: &f32| f16::from_f32(*value).to_f32() == *value;
        self.weights.values().all(|array| !weights::fits_half(array) || array.values.iter().all(is_exact))
    }

    pub(crate) fn open_with_metadata(path: &Path) -> Result<(Self, HashMap<String, String>), Error> {
        Self::parse(&std::fs::read(path).map_err(Error::io(path))?, path)
    }

    pub(crate) fn save_with_metadata(
        &self,
        path: &Path,
        mut metadata: HashMap<String, String>,
        half: bool,
    ) -> Result<(), Error> {
        metadata.insert(VERSION_KEY.into(), FORMAT_VERSION.to_string());
        metadata.insert(CARD_KEY.into(), serde_json::to_string(&self.card).expect("a card is plain data"));
        weights::write_atomically(path, &weights::serialise(&self.weights, metadata, half))
    }

    fn parse(bytes: &[u8], path: &Path) -> Result<(Self, HashMap<String, String>), Error> {
        let (weights, metadata) = weights::parse(bytes).map_err(|reason| Error::model(path, reason))?;
        let (Some(version), Some(card)) = (metadata.get(VERSION_KEY), metadata.get(CARD_KEY)) else {
            return Err(Error::model(path, "it is a safetensors file of another program"));
        };
        if *version != FORMAT_VERSION.to_string() {
            return Err(Error::model(path, format!("its format is version {version}; upgrade seqdet to open it")));
        }
        let card: Card = serde_json::from_str(card).map_err(|cause| Error::model(path, cause))?;
        card.check()
            .and_then(|()| weights.iter().try_for_each(|(name, array)| weights::check_values(name, array)))
            .map_err(|reason| Error::model(path, reason))?;
        Ok((Self { card, weights }, metadata))
    }
}
