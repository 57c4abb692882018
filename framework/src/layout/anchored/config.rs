//! The sizes of an anchored network.

use serde::{Deserialize, Serialize};

use super::InferenceConfig;
use crate::layout::Tiling;
use crate::limits::{MAX_CHANNELS, MAX_IMAGE_SIDE, MAX_LAYERS, check_range};
use crate::nn::{BackboneConfig, TransformerConfig};
use crate::task::Content;

/// The sizes and the preprocessing of an anchored model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AnchoredConfig {
    /// The backbone.
    pub trunk: BackboneConfig,
    /// Channels of the map that the decoder looks at.
    pub memory: usize,
    /// Residual layers on that map.
    pub refinements: usize,
    /// The decoder.
    pub decoder: TransformerConfig,
    /// The default of [`DetectOptions::size`](crate::DetectOptions::size).
    pub size: u32,
    /// The scale that replaces that size for small or crowded objects. Training fits it to the labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tiling: Option<Tiling>,
    /// The views in which objects are sought, as factors of that size or scale.
    pub zooms: Vec<f64>,
    /// Whether objects are of the same class in a mirror. If so, half of all crops and views are mirrored.
    pub symmetric: bool,
    /// The fraction of the backbone's last channels that is dropped in training.
    pub dropout: f64,
    /// The thresholds of inference. They change no weight.
    pub inference: InferenceConfig,
}

impl Default for AnchoredConfig {
    fn default() -> Self {
        Self {
            trunk: BackboneConfig::default(),
            memory: 96,
            refinements: 2,
            decoder: TransformerConfig::default(),
            size: 560,
            tiling: None,
            zooms: vec![1.0],
            symmetric: true,
            dropout: 0.0,
            inference: InferenceConfig::default(),
        }
    }
}

impl AnchoredConfig {
    /// Pixels along the side of a cell. Objects are larger than characters and take a coarser map, unless crowded.
    pub(super) fn get_cell_side(&self, content: Content) -> usize {
        match content {
            Content::Text => 8,
            Content::Class => self.tiling.map_or(16, |tiling| tiling.stride),
        }
    }

    /// The standard deviation of an object's heatmap peak, in cells.
    pub(super) fn get_object_spread(&self) -> f64 {
        self.tiling.map_or(Tiling::MAX_SPREAD, |tiling| tiling.spread)
    }

    /// Fails with the first size that is outside its limits.
    pub fn check(&self) -> Result<(), String> {
        check_range("architecture.memory", self.memory, 1..=MAX_CHANNELS)?;
        check_range("architecture.refinements", self.refinements, 0..=MAX_LAYERS)?;
        check_range("architecture.size", self.size, 1..=MAX_IMAGE_SIDE)?;
        check_range("the length of architecture.zooms", self.zooms.len(), 1..=32)?;
        self.zooms.iter().try_for_each(|&zoom| check_range("architecture.zooms", zoom, 0.1..=4.0))?;
        self.tiling.iter().try_for_each(Tiling::check)?;
        check_range("architecture.dropout", self.dropout, 0.0..1.0)?;
        self.inference.check()?;
        self.decoder.check("architecture.decoder")
    }
}
