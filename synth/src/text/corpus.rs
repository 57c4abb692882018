//! The words that scenes are written with.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::SynthError;
use crate::files::FileSetting;
use crate::random::SceneRng;

const SETTING: FileSetting = FileSetting { name: "corpus", expected: "UTF-8 text", extensions: &["txt"] };
const SCRIPT_SETTING: FileSetting =
    FileSetting { name: "scripts.corpus", expected: "UTF-8 text in a script other than Latin", extensions: &["txt"] };

/// Words that are common on signs, screens and receipts.
const BUILT_IN: &str = include_str!("words.txt");

/// The maximum number of characters that a word may have.
const MAX_WORD_LENGTH: usize = 24;

pub(crate) struct Corpus {
    /// Every word in its order, with its punctuation.
    running: Vec<Box<str>>,
    /// Every word once, without punctuation.
    distinct: Vec<Box<str>>,
    built_in: Vec<Box<str>>,
    /// The words of the user's labels.
    extra: Vec<Box<str>>,
}

fn split_words(text: &str) -> impl Iterator<Item = Box<str>> {
    let is_word = |word: &&str| word.chars().count() <= MAX_WORD_LENGTH && word.chars().any(char::is_alphanumeric);
    text.split_whitespace().filter(is_word).map(Box::from)
}

fn pick<'a>(rng: &mut SceneRng, words: &'a [Box<str>]) -> &'a str {
    rng.pick::<Box<str>>(words)
}

fn strip_punctuation(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_alphanumeric())
}

fn read_words(
    setting: &FileSetting,
    paths: &[PathBuf],
    convert: impl Fn(Box<str>) -> Option<Box<str>>,
) -> Result<Vec<Box<str>>, SynthError> {
    let mut words = Vec::new();
    for path in paths {
        let previous_count = words.len();
        for file in setting.expand(path)? {
            let text = std::fs::read_to_string(&file).map_err(|cause| setting.make_read_error(&file, cause))?;
            words.extend(split_words(text.trim_start_matches('\u{feff}')).filter_map(&convert));
        }
        if words.len() == previous_count {
            return Err(setting.make_empty_error(path));
        }
    }
    Ok(words)
}

impl Corpus {
    pub fn new(paths: &[PathBuf], extra: &[String]) -> Result<Self, SynthError> {
        let built_in: Vec<_> = split_words(BUILT_IN).collect();
        let running = if paths.is_empty() { built_in.clone() } else { read_words(&SETTING, paths, Some)? };
        Ok(Self::from_words(running, built_in, extra.iter().flat_map(|text| split_words(text)).collect()))
    }

    /// The words under `paths`, which must not be empty, as `convert` maps and filters them.
    pub fn load_script(paths: &[PathBuf], convert: impl Fn(&str) -> Option<String>) -> Result<Self, SynthError> {
        let running = read_words(&SCRIPT_SETTING, paths, |word| convert(&word).map(Box::from))?;
        Ok(Self::from_words(running, Vec::new(), Vec::new()))
    }

    fn from_words(running: Vec<Box<str>>, built_in: Vec<Box<str>>, extra: Vec<Box<str>>) -> Self {
        let mut seen = HashSet::new();
        let distinct = running.iter().map(|word| strip_punctuation(word)).filter(|word| seen.insert(*word));
        let distinct = distinct.map(Box::from).collect();
        Self { running, distinct, built_in, extra }
    }

    /// A word for a sign: common and rare ones alike, and the user's in proportion to their number.
    pub fn sample_word(&self, rng: &mut SceneRng) -> &str {
        let known = self.extra.len() as f64;
        if rng.bernoulli(0.28 * known / (known + 600.0)) {
            return pick(rng, &self.extra);
        }
        match rng.int(0, 19) {
            0..=3 if !self.built_in.is_empty() => pick(rng, &self.built_in),
            0..=9 => strip_punctuation(pick(rng, &self.running)),
            10..=12 => pick(rng, &self.distinct),
            // Dictionaries are mostly long words, and signs are not.
            _ => std::cmp::min_by_key(pick(rng, &self.distinct), pick(rng, &self.distinct), |w| w.len()),
        }
    }

    pub fn iter_words(&self) -> impl Iterator<Item = &str> {
        self.running.iter().chain(&self.built_in).map(|word| &**word)
    }

    /// Cyclic running text from a random position.
    pub fn sample_prose(&self, rng: &mut SceneRng) -> impl Iterator<Item = &str> + use<'_> {
        let (before, after) = self.running.split_at(rng.int(0, self.running.len() - 1));
        after.iter().chain(before).cycle().map(|word| &**word)
    }
}
