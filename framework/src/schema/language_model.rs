//! Which letters tend to follow which: a prior that settles what the network is in doubt about.
//!
//! It is a 6-gram model of Latin letters, without case or accents. It only chooses among the
//! characters that the network proposed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// Letters in an n-gram, and bits in a letter.
const ORDER: usize = 6;
const BITS: usize = 5;
/// Letters are 1 to 26. This stands before and after a word.
const EDGE: u32 = 27;
/// The mean length of a random word, with its end.
const RANDOM_LENGTH: f64 = 6.0;
/// The fraction of words that follow no spelling.
const RANDOM_FRACTION: f64 = 0.15;
/// The maximum number of spellings that are weighed, and the minimum probability of one over the best one's.
const BEAM: usize = 24;
const MIN_RATIO: f64 = 0.003;

/// A model's language model. The default has none, and changes no word.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Spelling(Arc<Sample>);

#[derive(Default)]
struct Sample {
    /// Words between spaces, each followed by its weight unless that is 1.
    words: String,
    /// The n-gram from each position in each word, sorted, so that those with one start are neighbours.
    grams: OnceLock<Vec<u32>>,
}

/// What a word most likely says.
#[derive(Debug)]
pub(crate) struct Transcription {
    pub characters: Vec<char>,
    /// Its probability, with the prior.
    pub probability: f64,
    /// The logarithm of how much likelier it is as a word than as random letters.
    pub log_likelihood_ratio: f64,
}

/// The numbers of the characters of `text`: 0 for any but a Latin letter.
fn letters(text: impl Iterator<Item = char>) -> Vec<u32> {
    let letter = |base: char| if base.is_ascii_alphabetic() { u32::from(base) & 31 } else { 0 };
    text.map(seqdet_data::text::alphabet::get_base_letter).map(letter).collect()
}

fn runs(letters: &[u32]) -> impl Iterator<Item = &[u32]> {
    letters.split(|&letter| letter == 0).filter(|run| !run.is_empty())
}

/// Those of `grams`, which agree in their first `position` letters, that continue with `letter`.
fn narrow_range(grams: &[u32], position: usize, letter: u32) -> &[u32] {
    let at = |gram: u32| gram >> (BITS * (ORDER - 1 - position)) & 31;
    let rest = &grams[grams.partition_point(|&gram| at(gram) < letter)..];
    &rest[..rest.partition_point(|&gram| at(gram) == letter)]
}

impl Spelling {
    /// Learns from running text. A word counts by the root of its frequency, so that rare ones keep some weight.
    pub fn learn<'a>(text: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = BTreeMap::<String, usize>::new();
        for part in text {
            for run in runs(&letters(part.chars())) {
                *counts.entry(run.iter().map(|&letter| char::from(b'a' - 1 + letter as u8)).collect()).or_default() +=
                    1;
            }
        }
        let weighted = |(word, count): (String, usize)| match count.isqrt().min(u8::MAX.into()) {
            1 => word,
            weight => format!("{word}{weight}"),
        };
        counts.into_iter().map(weighted).collect::<Vec<_>>().join(" ").into()
    }

    fn grams(&self) -> &[u32] {
        self.0.grams.get_or_init(|| {
            let mut grams = Vec::new();
            for entry in self.0.words.split_ascii_whitespace() {
                let word = entry.trim_end_matches(|character: char| character.is_ascii_digit());
                let (weight, mut gram) = (entry[word.len()..].parse().unwrap_or(1u8), EDGE << (BITS * (ORDER - 1)));
                for letter in word.bytes().rev().map(|letter| u32::from(letter) & 31).chain([EDGE]) {
                    gram = gram >> BITS | letter << (BITS * (ORDER - 1));
                    grams.extend(std::iter::repeat_n(gram, weight.into()));
                }
            }
            grams.sort_unstable();
            grams
        })
    }

    /// See [`Transcription::log_likelihood_ratio`]. Each order of n-grams is smoothed towards the one below it.
    fn log_likelihood_ratio(&self, characters: &[char]) -> f64 {
        let (grams, mut sum) = (self.grams(), 0.0);
        for run in runs(&letters(characters.iter().copied())).filter(|_| !grams.is_empty()) {
            // The n-grams that start with the last 0, 1, 2 and more letters.
            let mut contexts = [&grams[..0]; ORDER + 1];
            (contexts[0], contexts[1]) = (grams, narrow_range(grams, 0, EDGE));
            for &letter in run.iter().chain(&[EDGE]) {
                let (before, mut probability) = (contexts, f64::from(EDGE).recip());
                for (position, context) in before[..ORDER].iter().enumerate() {
                    contexts[position + 1] = narrow_range(context, position, letter);
                    let smoothing = 2.0 * (context.len().max(1) as f64).cbrt();
                    probability = (contexts[position + 1].len() as f64 + smoothing * probability)
                        / (context.len() as f64 + smoothing);
                }
                sum += (probability * f64::from(EDGE)).ln();
            }
            sum -= (f64::from(EDGE) / RANDOM_LENGTH).ln();
        }
        sum
    }

    /// Shallow fusion: the best text for the alternatives at each of `positions`, with the prior raised to `weight`.
    pub(crate) fn rescore(&self, positions: &[Vec<(char, f64)>], weight: f64) -> Transcription {
        let mut beam = vec![(1.0, Vec::new())];
        for alternatives in positions {
            let longer =
                |(probability, start): &(f64, Vec<char>)| {
                    Vec::from_iter(alternatives.iter().map(|&(next, next_probability)| {
                        (probability * next_probability, [&start[..], &[next]].concat())
                    }))
                };
            beam = beam.iter().flat_map(longer).collect();
            beam.sort_by(|a, b| b.0.total_cmp(&a.0));
            beam.truncate(
                beam.iter().take(BEAM).filter(|(probability, _)| *probability >= MIN_RATIO * beam[0].0).count(),
            );
        }
        let covered: f64 = beam.iter().map(|(probability, _)| probability).sum();
        let weigh = |(probability, characters): (f64, Vec<char>)| {
            let log_likelihood_ratio = self.log_likelihood_ratio(&characters);
            let prior = RANDOM_FRACTION + (1.0 - RANDOM_FRACTION) * log_likelihood_ratio.min(40.0).exp();
            Transcription { characters, probability: probability * prior.powf(weight), log_likelihood_ratio }
        };
        let transcriptions: Vec<Transcription> = beam.into_iter().map(weigh).collect();
        let total: f64 = transcriptions.iter().map(|transcription| transcription.probability).sum();
        let best = transcriptions
            .into_iter()
            .max_by(|a, b| a.probability.total_cmp(&b.probability))
            .expect("a position has a character");
        Transcription { probability: covered * best.probability / total, ..best }
    }
}

impl From<String> for Spelling {
    fn from(words: String) -> Self {
        Self(Arc::new(Sample { words, grams: OnceLock::new() }))
    }
}

impl From<Spelling> for String {
    fn from(spelling: Spelling) -> Self {
        spelling.0.words.clone()
    }
}

impl PartialEq for Spelling {
    fn eq(&self, other: &Self) -> bool {
        self.0.words == other.0.words
    }
}

impl fmt::Debug for Spelling {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Spelling({} words)", self.0.words.split_ascii_whitespace().count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `word`, whose first character the network gave `probability` and `other` the rest.
    fn rescore_word(word: &str, probability: f64, other: char) -> String {
        let spelling = Spelling::learn(["The HOTEL, the hôtel's golden café", "a hot room"].into_iter());
        let mut positions: Vec<_> = word.chars().map(|character| vec![(character, 1.0)]).collect();
        positions[0] = vec![(positions[0][0].0, probability), (other, 1.0 - probability)];
        String::from_iter(spelling.rescore(&positions, 0.4).characters)
    }

    #[test]
    fn rescoring_replaces_an_uncertain_letter() {
        assert_eq!(rescore_word("ROTEL", 0.6, 'H'), "HOTEL");
        assert_eq!(rescore_word("Gafé!", 0.6, 'C'), "Café!");
    }

    #[test]
    fn rescoring_keeps_confident_letters_and_digits() {
        assert_eq!(rescore_word("ROTEL", 0.99, 'H'), "ROTEL");
        assert_eq!(rescore_word("3.50", 0.55, '8'), "3.50");
    }

    #[test]
    fn language_model_serialises_as_weighted_words() {
        assert_eq!(String::from(Spelling::learn(["b A a, à-a"].into_iter())), "a2 b");
    }
}
