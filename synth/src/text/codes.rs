//! Strings that no language model predicts: identifiers, long numbers and corrupted words.

use super::{Case, Corpus, patterns};
use crate::random::SceneRng;

/// The maximum number of characters of a code.
pub(crate) const MAX_CODE_LENGTH: usize = 40;

const DIGITS: &str = "0123456789";
const HEX: &str = "0123456789abcdef";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const UPPER_AND_DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ01234567890123456789";
const LOWER_AND_DIGITS: &str = "abcdefghijklmnopqrstuvwxyz0123456789";
const BASE_62: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const CONFUSABLE: &str = "000OOO11Il5S8B2Z6GDQ";
const PASSWORD: &str = "ABCDEFGHJKLMNPQRTUVWXYZabcdefghijkmnopqrstuvwxyz0123456789+/=_-!@#$%&*?";

/// Short tokens that stand between spaces. Repeats set the proportions.
const LONE_TOKENS: &[&str] = &[
    "0", "0", "0", "0", "0", "0", "1", "1", "—", "—", "—", "–", "–", "-", "-", "-", ":", ":", "+", "=", "/", "&", "•",
    "·", "±", "±", "×", "×", "≤", "≥", ">", "<", "*", "%", "|", "@", "#", "$", "€", "½", "m²", "m²", "m³", "cm²", "µm",
    "µg", "°C", "x", "I", "a", "A",
];

fn sample_string(rng: &mut SceneRng, characters: &str, length: usize) -> String {
    (0..length).map(|_| char::from(*rng.pick(characters.as_bytes()))).collect()
}

pub(crate) fn sample_digits(rng: &mut SceneRng, length: usize) -> String {
    sample_string(rng, DIGITS, length)
}

/// One ASCII letter or digit.
pub(crate) fn sample_character(rng: &mut SceneRng) -> String {
    sample_string(rng, BASE_62, 1)
}

/// `length` characters in runs of one repeated character, most often zeros.
fn sample_runs(rng: &mut SceneRng, characters: &str, length: usize) -> String {
    let mut text = String::new();
    while text.len() < length {
        let character = if rng.bernoulli(0.35) { "0".to_owned() } else { sample_string(rng, characters, 1) };
        text += &character.repeat(if rng.bernoulli(0.5) { 1 } else { rng.int(2, 9) });
    }
    text
}

/// Groups of the given lengths, joined by `separator`.
fn sample_groups(rng: &mut SceneRng, characters: &str, lengths: &[usize], separator: &str) -> String {
    lengths.iter().map(|&length| sample_string(rng, characters, length)).collect::<Vec<_>>().join(separator)
}

/// A number, hash, UUID, IBAN, key or URL of at most `max_length` characters, uniform in length
/// unless its format has a fixed one.
pub(crate) fn sample_code(rng: &mut SceneRng, corpus: &Corpus, max_length: usize) -> String {
    let mut length = rng.int(1, max_length);
    let code = match rng.int(0, 99) {
        0..=17 => sample_digits(rng, length),
        18..=26 => sample_runs(rng, DIGITS, length),
        27..=29 => sample_runs(rng, UPPER_AND_DIGITS, length),
        30..=38 => sample_string(rng, HEX, length),
        39..=41 => sample_string(rng, HEX, length).to_uppercase(),
        42..=55 => sample_string(rng, UPPER_AND_DIGITS, length),
        56..=65 => sample_string(rng, BASE_62, length),
        66..=68 => sample_string(rng, LOWER_AND_DIGITS, length),
        69..=70 => sample_string(rng, CONFUSABLE, length.min(12)),
        71..=73 => sample_string(rng, PASSWORD, length),
        74..=79 => {
            length = max_length;
            let uuid = sample_groups(rng, HEX, &[8, 4, 4, 4, 12], "-");
            if rng.bernoulli(0.25) { uuid.to_uppercase() } else { uuid }
        }
        80..=85 => {
            let prefix_length = rng.int(1, 4);
            let prefix = sample_string(rng, UPPER, prefix_length) + *rng.pick(&["", "", "", "-", "#", ":", "/"]);
            prefix + &if rng.bernoulli(0.5) { sample_runs(rng, DIGITS, length) } else { sample_digits(rng, length) }
        }
        86..=94 => {
            let (size, is_regular) = (rng.int(2, 5), rng.bernoulli(0.5));
            let lengths: Vec<usize> = (0..12).map(|_| if is_regular { size } else { rng.int(1, 7) }).collect();
            let characters = *rng.pick(&[DIGITS, DIGITS, UPPER_AND_DIGITS, UPPER_AND_DIGITS, HEX]);
            let separator = *rng.pick(&["-", "-", "-", "-", ".", ":", "/", "_", ","]);
            sample_groups(rng, characters, &lengths, separator)
        }
        _ => {
            length = max_length;
            let tail_length = rng.int(2, 12);
            patterns::sample_address(rng, corpus)
                + *rng.pick(&["/", "/", "?id=", "/v2/", "#"])
                + &sample_string(rng, BASE_62, tail_length)
        }
    };
    code.chars().take(length).collect()
}

/// A digit, letter, sign or unit that stands alone.
pub(crate) fn sample_lone_token(rng: &mut SceneRng) -> String {
    match rng.int(0, 9) {
        0..=1 => sample_digits(rng, 1),
        2 => sample_character(rng),
        _ => (*rng.pick(LONE_TOKENS)).to_owned(),
    }
}

/// `word` in capitals, with some letters replaced by the digits that resemble them.
pub(crate) fn substitute_digits(rng: &mut SceneRng, word: &str) -> String {
    const DIGIT_FOR_LETTER: [(char, char); 9] =
        [('O', '0'), ('I', '1'), ('Z', '2'), ('E', '3'), ('A', '4'), ('S', '5'), ('G', '6'), ('T', '7'), ('B', '8')];
    let case = rng.weighted(&[(0.75, Case::Upper), (0.25, Case::AsWritten)]);
    let substitute = |c: char| match DIGIT_FOR_LETTER.iter().find(|(letter, _)| letter.eq_ignore_ascii_case(&c)) {
        Some(&(_, digit)) if rng.bernoulli(0.4) => digit,
        _ => c,
    };
    case.apply(word).chars().map(substitute).collect()
}

/// `word` with one ASCII letter replaced, inserted, doubled, deleted or transposed.
pub(crate) fn misspell(rng: &mut SceneRng, word: &str) -> String {
    let mut letters: Vec<char> = word.chars().collect();
    if letters.len() < 3 {
        return word.to_owned();
    }
    let index = rng.int(1, letters.len() - 1);
    let original = letters[index];
    if !original.is_ascii_alphabetic() {
        return word.to_owned();
    }
    let letter = char::from(*rng.pick(b"abcdefghijklmnopqrstuvwxyzaeiouik"));
    let letter = if original.is_uppercase() { letter.to_ascii_uppercase() } else { letter };
    match rng.int(0, 9) {
        0..=5 => letters[index] = letter,
        6 => letters.insert(index, letter),
        7 => letters.insert(index, original),
        8 if index > 1 => letters.swap(index - 1, index),
        _ => _ = letters.remove(index),
    }
    letters.into_iter().collect()
}
