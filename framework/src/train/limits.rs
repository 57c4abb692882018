//! The limits of a recipe, which `docs/training.md` lists, and the memory check before a run.

use std::ops::Bound;

use super::{Config, ScaleSource};
use crate::layout::{MAX_SCALE, MIN_SCALE};
use crate::limits::{MAX_IMAGE_SIDE, check_range, positive_up_to, require};
use crate::task::Content;
use crate::{Architecture, Card, Device};

const MAX_STEPS: usize = 1_000_000_000;
const MAX_EPOCHS: f64 = 1e6;
/// The maximum of `Job::max_minutes` and `checkpoint_minutes`.
pub const MAX_MINUTES: f64 = 1e6;
const MAX_MEGABYTES: usize = 10_000_000;
/// The maximum pixel count of one step's samples, and of the generated validation images. Each set is in memory at once.
const MAX_RESIDENT_PIXELS: u64 = 1_000_000_000;
/// Copies of each parameter: the initial model, the store, the gradient, the moments and a checkpoint being written.
const PARAMETER_COPIES: f64 = 9.0;

impl Config {
    /// Fails with the first key that is outside its limits.
    pub(super) fn check_limits(&self) -> Result<(), String> {
        check_range("steps", self.steps, 1..=MAX_STEPS)?;
        self.epochs.map_or(Ok(()), |epochs| check_range("epochs", epochs, positive_up_to(MAX_EPOCHS)))?;
        check_range("batch", self.batch, 1..=1024)?;
        check_range("accumulate", self.accumulate, 1..=1024)?;
        check_range("crop", self.crop, 64..=2048)?;
        require(self.crop.is_multiple_of(32), "crop must be a multiple of 32")?;
        check_range("rectified", self.rectified, 0.0..=1.0)?;
        check_range("crop_pool", self.crop_pool, 0..=100_000)?;
        check_range("synthetic", self.synthetic, 0.0..=1.0)?;
        check_range("synth.background_cache_mb", self.synth.background_cache_mb, 0..=MAX_MEGABYTES)?;
        check_range("least_area", self.least_area, 0.0..=1e9)?;
        if let ScaleSource::Factor(scale) = self.scale {
            check_range("scale", scale, MIN_SCALE..=MAX_SCALE)?;
        }
        check_range("alignments", self.alignments, 0..=1000)?;
        check_range("checkpoint_minutes", self.checkpoint_minutes, 0.0..=MAX_MINUTES)?;
        check_range("cache_megabytes", self.cache_megabytes, 0..=MAX_MEGABYTES)?;
        self.check_augmentation_limits()?;
        self.check_optimiser_limits()?;
        self.check_validation_limits()?;
        self.architecture.iter().try_for_each(Architecture::check)
    }

    fn check_augmentation_limits(&self) -> Result<(), String> {
        let augment = &self.augment;
        check_range("augment.views", augment.views, 1..=1024)?;
        check_range("augment.crop", augment.crop, 0.0..=1.0)?;
        check_range("augment.turn", augment.turn, 0.0..=180.0)?;
        check_range("augment.turn_chance", augment.turn_chance, 0.0..=1.0)?;
        check_range("augment.jitter", augment.jitter, 0.0..=1.0)?;
        check_range("augment.jitter_chance", augment.jitter_chance, 0.0..=1.0)?;
        check_range("augment.long", augment.long, 32..=MAX_IMAGE_SIDE)?;
        check_range("augment.short[1]", augment.short[1], 32..=augment.long)?;
        check_range("augment.short[0]", augment.short[0], 32..=augment.short[1])
    }

    fn check_optimiser_limits(&self) -> Result<(), String> {
        let optimiser = &self.optimiser;
        check_range("optimiser.learning_rate", optimiser.learning_rate, positive_up_to(10.0))?;
        check_range("optimiser.trunk_rate", optimiser.trunk_rate, 0.0..=100.0)?;
        optimiser.betas.iter().try_for_each(|&beta| check_range("optimiser.betas", beta, 0.0..1.0))?;
        check_range("optimiser.weight_decay", optimiser.weight_decay, 0.0..=10.0)?;
        check_range("optimiser.clip", optimiser.clip, positive_up_to(1e30))?;
        check_range("optimiser.warm_up", optimiser.warm_up, 0..=MAX_STEPS)?;
        check_range("optimiser.warm_up_epochs", optimiser.warm_up_epochs.unwrap_or_default(), 0.0..=MAX_EPOCHS)?;
        check_range("optimiser.cool_down", optimiser.cool_down, 0.0..=1.0)?;
        check_range("optimiser.floor", optimiser.floor, 0.0..=1.0)
    }

    fn check_validation_limits(&self) -> Result<(), String> {
        let validation = &self.validation;
        check_range("validation.times", validation.times, 1..=10_000)?;
        check_range("validation.hold_out", validation.hold_out, (Bound::Excluded(0.0), Bound::Excluded(1.0)))?;
        check_range("validation.pictures", validation.pictures, 1..=100_000)?;
        check_range("validation.documents", validation.documents, 0..=10_000)?;
        check_range("validation.least_area", validation.least_area, 0.0..=1e9)
    }

    /// Fails if keys that are each within their limits multiply to more memory than this process can allocate.
    pub(super) fn check_memory(&self, card: &Card, has_labels: bool, device: Device) -> Result<(), String> {
        let crop_pixels = u64::from(self.crop).pow(2);
        let labelled_side = card.architecture.layout().get_max_sample_side(self.get_sampler_config());
        let sample_pixels = if has_labels { u64::from(labelled_side).pow(2) } else { crop_pixels };
        let batch_pixels = self.batch as u64 * sample_pixels;
        let step_pixels = self.accumulate as u64 * batch_pixels;
        check_range("batch × accumulate × the pixels of a sample", step_pixels, 0..=MAX_RESIDENT_PIXELS)?;
        let generated_count = match card.symbols.content() {
            Content::Text => self.validation.documents + if has_labels { 0 } else { self.validation.pictures },
            Content::Class => 0,
        };
        let generated_pixels = generated_count as u64 * crop_pixels;
        check_range("(validation.pictures + validation.documents) × crop²", generated_pixels, 0..=MAX_RESIDENT_PIXELS)?;

        // The next step's samples are prepared during this one.
        let image_bytes = 3.0 * (2 * step_pixels + generated_pixels) as f64;
        let cost = card.architecture.estimate_cost();
        let activations = if device.is_cpu() { (3.0 + cost.activations_per_pixel) * batch_pixels as f64 } else { 0.0 };
        let total_bytes = image_bytes + 4.0 * (PARAMETER_COPIES * cost.parameters + activations);
        // The pages are never touched. The reservation fails past a resource limit of the process.
        let mut reservation = Vec::<u8>::new();
        let is_available = reservation.try_reserve_exact(total_bytes as usize).is_ok();
        std::hint::black_box(&reservation);
        let gigabytes = total_bytes / 1e9;
        require(
            is_available,
            &format!(
                "it needs about {gigabytes:.1} GB of memory, which is past this process's limit; lower batch (and raise accumulate), crop or the architecture's sizes"
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::train::config_keys::flatten_config;

    /// Walks all keys, so that a new numeric key without a limit fails here.
    #[test]
    fn every_numeric_key_refuses_huge_negative_and_non_finite_values() {
        for layout in ["anchored", "flat"] {
            let config = Config::default().with(&format!("architecture.layout={layout}")).unwrap();
            for (key, value) in flatten_config(&config) {
                // The generator checks the fractions of its own section.
                let is_exempt = key.ends_with("seed") || key.starts_with("synth.") && value.is_f64();
                let invalid: &[&str] = match value {
                    _ if is_exempt => &[],
                    _ if key.contains("pruning") => &[".nan", "-.inf", "5"],
                    Value::Number(number) if number.is_f64() => &[".nan", ".inf", "-5"],
                    Value::Number(_) => &["4000000000", "18446744073709551615"],
                    _ => &[],
                };
                for value in invalid {
                    assert!(config.with(&format!("{key}={value}")).is_err(), "{key}={value}");
                }
            }
        }
    }

    #[test]
    fn error_names_the_key_and_its_limit() {
        let error = Config::default().with("crop=65536").unwrap_err().to_string();
        assert!(error.ends_with("crop is 65536, but must be at least 64 and at most 2048"), "{error}");
    }

    #[test]
    fn sizes_within_their_limits_may_not_multiply_past_the_parameter_limit() {
        let yaml = "architecture: {layout: anchored, memory: 4096, refinements: 64}";
        assert!(Config::from_yaml(yaml, "a").unwrap_err().to_string().contains("parameter count"));
    }
}
