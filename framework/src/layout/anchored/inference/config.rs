//! The thresholds of anchored inference, as a model's card stores them.

use serde::{Deserialize, Serialize};

use crate::limits::check_range;

/// The thresholds of anchored inference. A model's scores were calibrated with the values in its card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct InferenceConfig {
    /// Pyramid levels up to this fraction of the image's size are searched wherever they show detail.
    pub search_scale: f64,
    /// The difference between adjacent pixels, from 0 to 255, that counts as detail on levels larger than `size`.
    pub min_detail: u8,
    /// The heatmap score at which small text requests the next finer level.
    pub min_request_score: f32,
    /// The same score on a level that enlarges the image.
    pub min_enlarged_request_score: f32,
    /// On such a level, a word with this character height in pixels requests no finer one, whatever its probability.
    pub min_enlarged_height: f64,
    /// A word that is more probable, and has `min_certain_height`, requests no finer level. On a page, it is not
    /// decoded at coarser levels either.
    pub certain_probability: f64,
    /// That height of its characters, in the pixels of its level.
    pub min_certain_height: f64,
    /// Feature map cells that are held at once. Larger levels are processed in bands.
    pub max_cell_count: usize,
    /// The heatmap score at which a word's stream starts.
    pub min_peak_score: f32,
    /// A stream is pruned when its log-probability falls below this, plus `pruning_slope` for each symbol.
    pub pruning_offset: f64,
    /// See `pruning_offset`.
    pub pruning_slope: f64,
    /// The fraction of the other letter case's probability that counts towards a symbol's.
    pub other_case_weight: f32,
    /// A symbol that is less probable is not kept as an alternative.
    pub min_symbol_probability: f32,
    /// Stops a cursor that runs in a circle.
    pub max_symbol_count: usize,
    /// The image is read again, turned, if this fraction of its confident text runs in one other direction.
    pub page_rotation_fraction: f64,
    /// A complete hypothesis that is more probable is not refined.
    pub skip_refinement_probability: f64,
    /// A hypothesis that is less probable is also refined at `large_view_height`.
    pub large_view_probability: f64,
    /// The character height of that view, in pixels.
    pub large_view_height: f64,
    /// A hypothesis that is less probable is also tried upside down.
    pub flip_probability: f64,
    /// For each round of refinement, the character height in pixels. Heights differ so that errors do.
    pub refinement_heights: Vec<f64>,
    /// The priority that a hypothesis needs for the first round of refinement.
    pub min_refinement_priority: f64,
    /// The priority that it needs for later rounds.
    pub min_repeat_priority: f64,
    /// The exponent of the language model's prior in shallow fusion.
    pub language_model_weight: f64,
    /// The language model chooses only among symbols with this fraction of the most probable one's probability.
    pub min_alternative_ratio: f32,
    /// The same fraction where the most probable symbol is a digit, since the language model knows only letters.
    pub min_digit_alternative_ratio: f32,
    /// How much the odds of a lone `0` rise against `O` and `o`, unless it stands among single letters.
    pub lone_zero_odds: f32,
    /// The heatmap score at which an object's stream starts.
    pub min_object_score: f32,
    /// Every class that is this probable at a peak is a candidate.
    pub min_class_probability: f32,
    /// Peaks of two views are on one object within this many cells of the coarser view.
    pub cluster_radius: f64,
    /// An untiled model searches again at twice the size if the evidence of its finest view, the sum of its squared
    /// scores, exceeds this plus `small_object_ratio` times that of each view with a zoom of at most 1.
    pub min_small_object_evidence: f64,
    /// See `min_small_object_evidence`.
    pub small_object_ratio: f64,
    /// The maximum factor by which that search enlarges `size`.
    pub max_size_factor: u32,
    /// In a tiled model, a cell starts a stream if its score is this fraction of the highest around it. Below 1, two
    /// objects in adjacent cells are both found.
    pub min_peak_ratio: f32,
    /// In a tiled model, points within this many spreads of each other are one object, whatever their classes.
    pub duplicate_radius: f64,
}

impl Default for InferenceConfig {
    fn default() -> Self {
        Self {
            search_scale: 0.5,
            min_detail: 10,
            min_request_score: 0.15,
            min_enlarged_request_score: 0.5,
            min_enlarged_height: 9.5,
            certain_probability: 0.9,
            min_certain_height: 8.0,
            max_cell_count: 200_000,
            min_peak_score: 0.12,
            pruning_offset: -2.2,
            pruning_slope: -0.9,
            other_case_weight: 0.75,
            min_symbol_probability: 0.004,
            max_symbol_count: 250,
            page_rotation_fraction: 0.7,
            skip_refinement_probability: 0.75,
            large_view_probability: 0.4,
            large_view_height: 27.0,
            flip_probability: 0.2,
            refinement_heights: vec![20.0, 16.0, 20.0],
            min_refinement_priority: 0.4,
            min_repeat_priority: 0.55,
            language_model_weight: 0.4,
            min_alternative_ratio: 0.1,
            min_digit_alternative_ratio: 0.5,
            lone_zero_odds: 4.0,
            min_object_score: 0.04,
            min_class_probability: 0.04,
            cluster_radius: 3.0,
            min_small_object_evidence: 0.6,
            small_object_ratio: 0.6,
            max_size_factor: 8,
            min_peak_ratio: 0.5,
            duplicate_radius: 1.3,
        }
    }
}

impl InferenceConfig {
    /// Names the first value that is outside its range.
    pub fn check(&self) -> Result<(), String> {
        let limits = [
            ("search_scale", self.search_scale, 0.0..=2.0),
            ("min_request_score", self.min_request_score.into(), 0.0..=1.0),
            ("min_enlarged_request_score", self.min_enlarged_request_score.into(), 0.0..=1.0),
            ("min_enlarged_height", self.min_enlarged_height, 0.0..=38.0),
            ("certain_probability", self.certain_probability, 0.0..=1.0),
            ("min_certain_height", self.min_certain_height, 0.0..=38.0),
            ("max_cell_count", self.max_cell_count as f64, 1e3..=1e7),
            ("min_peak_score", self.min_peak_score.into(), 0.005..=1.0),
            ("pruning_offset", self.pruning_offset, -100.0..=0.0),
            ("pruning_slope", self.pruning_slope, -100.0..=0.0),
            ("other_case_weight", self.other_case_weight.into(), 0.0..=1.0),
            ("min_symbol_probability", self.min_symbol_probability.into(), 0.0..=1.0),
            ("max_symbol_count", self.max_symbol_count as f64, 1.0..=1e4),
            ("page_rotation_fraction", self.page_rotation_fraction, 0.5..=1.0),
            ("skip_refinement_probability", self.skip_refinement_probability, 0.0..=1.0),
            ("large_view_probability", self.large_view_probability, 0.0..=1.0),
            ("large_view_height", self.large_view_height, 8.0..=38.0),
            ("flip_probability", self.flip_probability, 0.0..=1.0),
            ("refinement_heights' length", self.refinement_heights.len() as f64, 0.0..=16.0),
            ("min_refinement_priority", self.min_refinement_priority, 0.0..=100.0),
            ("min_repeat_priority", self.min_repeat_priority, 0.0..=100.0),
            ("language_model_weight", self.language_model_weight, 0.0..=4.0),
            ("min_alternative_ratio", self.min_alternative_ratio.into(), 0.0..=1.0),
            ("min_digit_alternative_ratio", self.min_digit_alternative_ratio.into(), 0.0..=1.0),
            ("lone_zero_odds", self.lone_zero_odds.into(), 1.0..=1e3),
            ("min_object_score", self.min_object_score.into(), 0.005..=1.0),
            ("min_class_probability", self.min_class_probability.into(), 0.0..=1.0),
            ("cluster_radius", self.cluster_radius, 0.0..=100.0),
            ("min_small_object_evidence", self.min_small_object_evidence, 0.0..=1e3),
            ("small_object_ratio", self.small_object_ratio, 0.0..=1e3),
            ("max_size_factor", self.max_size_factor.into(), 1.0..=32.0),
            ("min_peak_ratio", self.min_peak_ratio.into(), 0.0..=1.0),
            ("duplicate_radius", self.duplicate_radius, 0.0..=10.0),
        ];
        let heights = self.refinement_heights.iter().map(|&height| ("refinement_heights", height, 8.0..=38.0));
        let mut limits = limits.into_iter().chain(heights);
        limits.try_for_each(|(name, value, range)| check_range(&format!("architecture.inference.{name}"), value, range))
    }
}
