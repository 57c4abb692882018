//! Range checks for recipes and model cards. `docs/training.md` lists the limits.

use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};

/// The maximum side of an image that a network is given, in pixels.
pub const MAX_IMAGE_SIDE: u32 = 8192;
/// The maximum channel count of a layer.
pub const MAX_CHANNELS: usize = 4096;
/// The maximum layer count of a stage or a Transformer.
pub const MAX_LAYERS: usize = 64;

/// The range above 0, up to and including `max`.
pub fn positive_up_to(max: f64) -> (Bound<f64>, Bound<f64>) {
    (Bound::Excluded(0.0), Bound::Included(max))
}

/// Fails with a message that names `key`, its `value` and its limits, unless `range` contains `value`. NaN is in no range.
pub fn check_range<T: PartialOrd + Debug>(key: &str, value: T, range: impl RangeBounds<T>) -> Result<(), String> {
    if range.contains(&value) {
        return Ok(());
    }
    let describe = |bound, included: &str, excluded: &str| match bound {
        Bound::Included(limit) => Some(format!("{included} {limit:?}")),
        Bound::Excluded(limit) => Some(format!("{excluded} {limit:?}")),
        Bound::Unbounded => None,
    };
    let limits = [describe(range.start_bound(), "at least", "above"), describe(range.end_bound(), "at most", "below")];
    Err(format!("{key} is {value:?}, but must be {}", Vec::from_iter(limits.into_iter().flatten()).join(" and ")))
}

/// Fails with `message` unless `condition` holds.
pub fn require(condition: bool, message: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(message.to_owned()) }
}

/// A network's approximate size, computed from its config before anything is allocated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub parameters: f64,
    /// Values that the backward pass keeps for each input pixel.
    pub activations_per_pixel: f64,
}

impl Cost {
    /// That of `layer_count` 3×3 convolutions with batch normalisation, on a feature map at `stride`.
    pub fn of_convolutions(channels: usize, layer_count: usize, stride: usize) -> Self {
        let outputs = (channels * layer_count) as f64;
        Self {
            parameters: 9.0 * outputs * channels as f64,
            activations_per_pixel: 3.0 * outputs / (stride * stride) as f64,
        }
    }

    pub fn add(self, other: Self) -> Self {
        Self {
            parameters: self.parameters + other.parameters,
            activations_per_pixel: self.activations_per_pixel + other.activations_per_pixel,
        }
    }
}
