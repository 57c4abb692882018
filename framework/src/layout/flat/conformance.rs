//! Runs a task through the flat layout's tokenizer, for the conformance check.

use kurbo::Size;
use rand::rngs::StdRng;
use seqdet_data::Instance;

use super::FlatConfig;
use super::decoding::Stream;
use super::tokenizer::Tokenizer;
use crate::decoding::sample_allowed;
use crate::layout::{Layout, RoundTrip};
use crate::schema::Schema;
use crate::task::Task;
use crate::weights::Weights;

/// Writes `label`, which lies in an image of `size`, and reads it back. Then decodes random streams.
pub(super) fn round_trip(task: Task, label: &Instance, size: Size, rng: &mut StdRng) -> Result<RoundTrip, String> {
    let schema = Schema::from_labels(task, std::slice::from_ref(label));
    let mut config = FlatConfig { length: label.name().chars().count() + 1, instances: 4, ..FlatConfig::default() };
    config.adapt_to_tasks(&[task], &mut Weights::new());
    let tokenizer = Tokenizer::new(&config, &schema, task);
    let tokens = tokenizer.encode(label, size).ok_or("the instance has no tokens")?;
    let decoded = tokenizer.decode(&tokens, size).ok_or("its tokens decode to nothing")?;
    let bin = size.to_vec2() * 1.001 / config.bins as f64;

    let mut arbitrary = Vec::new();
    // With two bins, points often coincide.
    for (bins, length, noise) in [(1000, 5, false), (2, 1, false), (2, 3, true)] {
        let config = FlatConfig { bins, length, noise, ..config.clone() };
        let tokenizer = Tokenizer::new(&config, &schema, task);
        let mut tokens = Vec::new();
        while let Some(token) = sample_allowed(tokenizer.allowed(&tokens), rng) {
            tokens.push(token);
        }
        let stream = Stream { probabilities: vec![0.5; tokens.len()], noise: vec![0.0; tokens.len()], tokens };
        arbitrary.extend(stream.instances(&tokenizer, size));
    }
    Ok(RoundTrip { decoded, tolerance: bin, arbitrary })
}
