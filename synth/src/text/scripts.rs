//! Writing systems other than the main corpus's, each with its own corpus and fonts.

use std::collections::{BTreeSet, HashMap};
use std::iter::once;

use seqdet_data::text::alphabet::{get_base_letter, get_script_block, is_same_script, looks_latin};
use unicode_normalization::UnicodeNormalization;

use crate::fonts::{Face, Fonts};
use crate::random::SceneRng;
use crate::text::{Case, Corpus, patterns};
use crate::{ScriptConfig, SynthConfig, SynthError};

/// How many of a corpus's most frequent letters a face must have.
const REQUIRED_LETTER_COUNT: usize = 16;

/// One entry of [`SynthConfig::scripts`], loaded.
pub(crate) struct Script {
    pub share: f64,
    pub corpus: Corpus,
    pub fonts: Fonts,
    /// The letters of the alphabet that belong to this script. If there are none, it is background.
    pub letters: Vec<char>,
}

impl Script {
    pub fn load(script: &ScriptConfig, config: &SynthConfig, alphabet: &[char]) -> Result<Self, SynthError> {
        let arabic_forms = list_arabic_forms(alphabet);
        let is_foreign = |word: &str| {
            let mut letters = word.chars().filter(|c| c.is_alphabetic()).peekable();
            letters.peek().is_some() && letters.all(|c| get_script_block(c) != 0)
        };
        let corpus =
            Corpus::load_script(&script.corpus, |word| is_foreign(word).then(|| join_arabic(word, &arabic_forms)))?;
        let mut counts = HashMap::<char, usize>::new();
        for letter in corpus.iter_words().flat_map(str::chars).filter(|&c| get_script_block(c) != 0) {
            *counts.entry(letter).or_default() += 1;
        }
        let mut by_frequency: Vec<char> = counts.keys().copied().collect();
        by_frequency.sort_by_key(|c| (std::cmp::Reverse(counts[c]), *c));
        let is_covered = |c: &char| get_script_block(*c) != 0 && by_frequency.iter().any(|&d| is_same_script(*c, d));
        let letters: Vec<char> = alphabet.iter().copied().filter(is_covered).collect();
        let shared = alphabet.iter().filter(|c| c.is_ascii() || !c.is_alphabetic());
        let characters: BTreeSet<char> = shared.chain(&letters).chain(&by_frequency).copied().collect();
        let required = &by_frequency[..by_frequency.len().min(REQUIRED_LETTER_COUNT)];
        let paths = if script.fonts.is_empty() { &config.fonts } else { &script.fonts };
        let fonts = Fonts::new(paths, &Vec::from_iter(characters), required).map_err(|error| match error {
            SynthError::NoGlyphs => SynthError::NoScriptFont { letters: required.iter().collect() },
            other => other,
        })?;
        Ok(Self { share: script.share, corpus, fonts, letters })
    }

    pub fn is_background(&self) -> bool {
        self.letters.is_empty()
    }

    /// One of `scripts`, each with the probability `share`, or `None` for the main corpus.
    pub fn sample<'a>(scripts: &'a [Self], rng: &mut SceneRng) -> Option<&'a Self> {
        let mut remainder = rng.unit();
        scripts.iter().find(|script| {
            remainder -= script.share;
            remainder < 0.0
        })
    }

    /// Words for one line: the script's, with a few numbers and Latin words from `latin` among them.
    /// The first is never one that could be read as Latin.
    pub fn sample_words(
        &self,
        rng: &mut SceneRng,
        latin: &Corpus,
        face: &Face,
        case: Case,
        count: usize,
    ) -> Vec<String> {
        let mut prose = self.corpus.sample_prose(rng);
        let is_prose = case == Case::AsWritten;
        let mut words = Vec::new();
        let mut has_context = false;
        for _ in 0..3 * count {
            let word = match rng.int(0, 99) {
                0..=5 if has_context => patterns::sample_number(rng),
                6..=9 if has_context => case.apply(latin.sample_word(rng)),
                10 if has_context => (*rng.pick(&["—", "-", "№"])).to_owned(),
                11..=17 => self.insert_rare_letter(rng, case),
                _ if is_prose => prose.next().unwrap_or_default().to_owned(),
                _ => case.apply(self.corpus.sample_word(rng)),
            };
            // Greek capitals are written without accents.
            let unaccent = |c: char| if c.is_uppercase() && !face.has(c) && c < 'Ѐ' { get_base_letter(c) } else { c };
            let Some(word) = face.map_to_glyphs(&word.chars().map(unaccent).collect::<String>()) else { continue };
            let is_distinct = !word.chars().all(looks_latin);
            if is_distinct || has_context {
                has_context = is_distinct;
                words.push(word);
            }
            if words.len() == count {
                break;
            }
        }
        words
    }

    /// A corpus word with one letter replaced by a uniformly drawn letter of the same case.
    fn insert_rare_letter(&self, rng: &mut SceneRng, case: Case) -> String {
        let mut word: Vec<char> = case.apply(self.corpus.sample_word(rng)).chars().collect();
        if !self.is_background() && !word.is_empty() {
            let index = rng.int(0, word.len() - 1);
            let is_uppercase = word[index].is_uppercase();
            let mut candidates = (0..8).map(|_| *rng.pick(&self.letters));
            word[index] = candidates.find(|c| c.is_uppercase() == is_uppercase).unwrap_or(word[index]);
        }
        word.into_iter().collect()
    }
}

/// The isolated, final, initial and medial presentation forms of each Arabic letter outside `alphabet`.
fn list_arabic_forms(alphabet: &[char]) -> HashMap<char, Vec<char>> {
    let mut forms = HashMap::<char, Vec<char>>::new();
    for form in '\u{fe80}'..='\u{fef4}' {
        if let Some(letter) = once(form).nfkc().next().filter(|letter| !alphabet.contains(letter)) {
            forms.entry(letter).or_default().push(form);
        }
    }
    forms
}

/// `word` in contextual forms and visual order, if `forms` has any of its letters.
fn join_arabic(word: &str, forms: &HashMap<char, Vec<char>>) -> String {
    let letters: Vec<char> = word.chars().collect();
    if !letters.iter().any(|letter| forms.contains_key(letter)) {
        return word.to_owned();
    }
    let form_count = |index: usize| letters.get(index).and_then(|letter| forms.get(letter)).map_or(0, Vec::len);
    let joins_next = |index: usize| form_count(index) == 4 && form_count(index + 1) >= 2;
    let select_form = |index: usize| {
        let form = usize::from(index > 0 && joins_next(index - 1)) + 2 * usize::from(joins_next(index));
        forms.get(&letters[index]).map_or(letters[index], |forms| forms[form])
    };
    (0..letters.len()).rev().map(select_form).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arabic_takes_contextual_forms_in_visual_order() {
        // Initial beh, final alef, which joins nothing after it, and isolated beh.
        assert_eq!(join_arabic("باب", &list_arabic_forms(&[])), "\u{fe8f}\u{fe8e}\u{fe91}");
    }

    #[test]
    fn letters_of_the_alphabet_keep_their_code_points() {
        assert_eq!(join_arabic("باب", &list_arabic_forms(&['ب', 'ا'])), "باب");
    }
}
