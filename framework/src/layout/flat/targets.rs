//! From a sample's labels to the stream for teacher forcing.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::resizing::get_image_size;
use super::tokenizer::{SpecialToken, Tokenizer};
use crate::dataset::Sample;

/// How far a noisy copy of an instance may move, as a fraction of the image's side.
const NOISE_SHIFT: f64 = 0.1;

/// What one image supervises.
pub struct SequenceTarget {
    /// The stream that the decoder is given.
    pub input_tokens: Vec<usize>,
    /// The token that is expected after each start of that stream, and its weight.
    pub expected: Vec<(usize, f32)>,
    /// How many of its instances are real.
    pub instances: usize,
}

impl SequenceTarget {
    /// Writes the labels of `sample` in their order, as far as the limit allows.
    pub fn new(tokenizer: &Tokenizer, sample: &Sample, rng: &mut StdRng) -> Self {
        let encoded =
            sample.instances.iter().filter_map(|instance| tokenizer.encode(instance, get_image_size(&sample.image)));
        let mut segments: Vec<Vec<usize>> = encoded.collect();
        let capacity = tokenizer.get_max_token_count() / tokenizer.count_segment_tokens();
        // The end token of a truncated stream has no weight.
        let ends = segments.len() <= capacity && !tokenizer.config.noise;
        segments.truncate(capacity);
        let mut input_tokens = segments.concat();
        let is_unlabelled = |index: usize| {
            index % tokenizer.count_segment_tokens() >= tokenizer.get_content_end()
                && input_tokens[index] == tokenizer.get_special_token(SpecialToken::Unknown)
        };
        let mut expected = Vec::from_iter(
            (0..input_tokens.len()).map(|index| (input_tokens[index], f32::from(!is_unlabelled(index)))),
        );
        while tokenizer.config.noise && input_tokens.len() < tokenizer.get_max_token_count() {
            input_tokens.extend(sample_noise_instance(tokenizer, &segments, rng));
            let get_noise_target = |slot| {
                (
                    tokenizer.get_special_token(SpecialToken::Noise),
                    f32::from(slot == tokenizer.count_coordinate_tokens()),
                )
            };
            expected.extend((0..tokenizer.count_segment_tokens()).map(get_noise_target));
        }
        expected.push((
            tokenizer.get_special_token(SpecialToken::End),
            if ends { tokenizer.config.end_weight as f32 } else { 0.0 },
        ));
        Self { input_tokens, expected, instances: segments.len() }
    }
}

/// A noise instance: half the time a shifted copy of a real one, and otherwise anything anywhere.
fn sample_noise_instance(tokenizer: &Tokenizer, real: &[Vec<usize>], rng: &mut StdRng) -> Vec<usize> {
    if let Some(real) = real.choose(rng).filter(|_| rng.random_bool(0.5)) {
        let shift = [(); 2].map(|()| rng.random_range(-NOISE_SHIFT..NOISE_SHIFT));
        let mut copy = real.clone();
        for (slot, bin) in copy[..tokenizer.count_coordinate_tokens()].iter_mut().enumerate() {
            *bin = tokenizer.encode_coordinate(tokenizer.decode_coordinate(*bin) + shift[slot % 2]);
        }
        return copy;
    }
    let (symbols, content) =
        (tokenizer.symbol_tokens(), rng.random_range(tokenizer.count_coordinate_tokens()..tokenizer.get_content_end()));
    let token = |slot| match slot {
        _ if slot < tokenizer.count_coordinate_tokens() => rng.random_range(0..tokenizer.config.bins),
        _ if slot <= content && !symbols.is_empty() => rng.random_range(symbols.clone()),
        _ => tokenizer.get_special_token(SpecialToken::Padding),
    };
    (0..tokenizer.count_segment_tokens()).map(token).collect()
}
