//! Text sampling.

pub(crate) mod codes;
mod corpus;
pub(crate) mod patterns;
pub(crate) mod rows;
mod scripts;

use seqdet_data::text::alphabet::{get_base_letter, get_script_block, is_same_script};

pub(crate) use corpus::Corpus;
pub(crate) use scripts::Script;

use crate::fonts::Face;
use crate::random::SceneRng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Case {
    Upper,
    Title,
    Lower,
    AsWritten,
}

impl Case {
    pub fn sample_for_sign(rng: &mut SceneRng, face: &Face) -> Self {
        let upper = if face.is_decorative { 0.08 } else { 0.7 };
        rng.weighted(&[(upper, Self::Upper), (0.29, Self::Title), (0.12, Self::Lower), (0.03, Self::AsWritten)])
    }

    pub fn apply(self, word: &str) -> String {
        match self {
            Self::Upper => to_uppercase(word),
            Self::Lower => word.to_lowercase(),
            Self::Title => {
                let first = word.char_indices().find(|(_, c)| c.is_alphanumeric());
                let (initial, rest) = word.split_at(first.map_or(0, |(at, c)| at + c.len_utf8()));
                to_uppercase(initial) + &rest.to_lowercase()
            }
            Self::AsWritten => word.to_owned(),
        }
    }
}

/// `text` in capitals, except for the micro sign, whose capital is Greek.
fn to_uppercase(text: &str) -> String {
    text.split('µ').map(str::to_uppercase).collect::<Vec<_>>().join("µ")
}

/// `word`, or with a small probability a variant or replacement that only its pixels identify.
pub(crate) fn perturb_word(rng: &mut SceneRng, corpus: &Corpus, word: &str) -> String {
    match rng.int(0, 199) {
        0..=11 => codes::misspell(rng, word),
        12..=14 => codes::substitute_digits(rng, word),
        15..=26 => codes::sample_lone_token(rng),
        27..=30 => patterns::sample_number(rng),
        31..=32 => codes::sample_code(rng, corpus, 14),
        33 => format!("{word}{}", rng.pick(&['¹', '²', '³', '™'])),
        _ => word.to_owned(),
    }
}

/// A word, number or code for a sign or a label, which `face` can draw.
pub(crate) fn sample_sign_word(rng: &mut SceneRng, corpus: &Corpus, face: &Face, case: Case) -> String {
    sample_drawable_word(rng, face, |rng| match rng.int(0, 99) {
        _ if face.is_segmented() && !face.has('A') => rows::sample_row(rng, corpus, rows::READINGS).replace(' ', ""),
        0..=5 => patterns::sample_number(rng),
        6..=7 => patterns::sample_price(rng),
        8..=10 => patterns::sample_short_code(rng),
        11 if rng.bernoulli(0.2) => patterns::sample_address(rng, corpus).to_uppercase(),
        11 => patterns::sample_address(rng, corpus),
        12..=17 => case.apply(&patterns::sample_punctuated(rng, corpus)),
        18 => "&".to_owned(),
        19..=25 => {
            let length = rng.int(1, 7);
            let letters: String = (0..length).map(|_| char::from(b'a' + rng.int(0, 25) as u8)).collect();
            case.apply(&letters)
        }
        26 => case.apply(corpus.sample_word(rng)) + &Case::Title.apply(corpus.sample_word(rng)),
        27 => codes::sample_code(rng, corpus, 14),
        28..=30 => {
            let word = case.apply(corpus.sample_word(rng));
            if rng.bernoulli(0.15) { codes::substitute_digits(rng, &word) } else { codes::misspell(rng, &word) }
        }
        _ => case.apply(corpus.sample_word(rng)),
    })
    .chars()
    .take(25)
    .collect()
}

/// One of `propose`'s words that `face` can draw, or failing that a random string of its characters.
pub(crate) fn sample_drawable_word(
    rng: &mut SceneRng,
    face: &Face,
    mut propose: impl FnMut(&mut SceneRng) -> String,
) -> String {
    let is_unmixed = |word: &String| !has_mixed_scripts(word);
    (0..4).find_map(|_| face.map_to_glyphs(&propose(rng)).filter(is_unmixed)).unwrap_or_else(|| {
        let length = rng.int(1, 6);
        let first = *rng.pick(&face.characters);
        let same_script: Vec<char> = face.characters.iter().copied().filter(|&c| is_same_script(c, first)).collect();
        let text = rng.string(&same_script, length);
        face.map_to_glyphs(&text).unwrap_or_else(|| face.characters[0].to_string())
    })
}

fn has_mixed_scripts(word: &str) -> bool {
    let mut blocks = word.chars().filter(|c| c.is_alphabetic()).map(get_script_block);
    blocks.next().is_some_and(|first| blocks.any(|block| block != first))
}

/// A word that holds `character`, which `face` must have.
pub(crate) fn sample_word_containing(rng: &mut SceneRng, corpus: &Corpus, face: &Face, character: char) -> String {
    let case = if character.is_uppercase() { Case::Upper } else { Case::Lower };
    let base = get_base_letter(character);
    let is_other_script = character.is_alphabetic() && get_script_block(character) != 0;
    let base_word = if is_other_script {
        let is_compatible = |c: &char| is_same_script(*c, character) && c.is_uppercase() == character.is_uppercase();
        let compatible: Vec<char> = face.characters.iter().copied().filter(is_compatible).collect();
        let length = rng.int(1, 6);
        rng.string(&compatible, length)
    } else if !character.is_alphabetic() && rng.bernoulli(0.5) {
        sample_drawable_word(rng, face, patterns::sample_number)
    } else {
        sample_drawable_word(rng, face, |rng| {
            let with_base = (0..12).map(|_| case.apply(corpus.sample_word(rng))).find(|word| word.contains(base));
            with_base.unwrap_or_else(|| case.apply(corpus.sample_word(rng)))
        })
    };
    let mut letters: Vec<char> = base_word.chars().take(9).collect();
    match letters.iter().position(|&c| c == base) {
        Some(at) => letters[at] = character,
        None if character.is_alphabetic() => letters.insert(rng.int(0, letters.len()), character),
        None => letters.insert(*rng.pick(&[0, letters.len() / 2, letters.len()]), character),
    }
    letters.retain(|&c| !c.is_alphabetic() || !character.is_alphabetic() || is_same_script(c, character));
    letters.into_iter().collect()
}
