//! Keeps each run of letters in one script. Latin, Cyrillic and Greek share glyphs, which no image tells apart.

use std::collections::BTreeMap;

use super::hypothesis::{Alternatives, Hypothesis, find_top_symbol};
use crate::Vocabulary;

/// Letters whose glyphs are the same, or nearly: Latin, Cyrillic and Greek, or a space where a script has none.
const HOMOGLYPHS: [&str; 36] = [
    "AАΑ", "BВΒ", "CС ", "EЕΕ", "HНΗ", "IІΙ", "KКΚ", "MМΜ", "N Ν", "OОΟ", "PРΡ", "TТΤ", "XХΧ", "YУΥ", "Z Ζ", "aа ",
    "cс ", "eе ", "iі ", "oоο", "pр ", "v ν", "xх ", "yу ", "ËЁ ", "ëё ", "µ μ", " ГΓ", " ПΠ", " ФΦ", "rг ", "uи ",
    "nп ", "kкκ", "mм ", "bь ",
];
/// The fraction of a letter's probability that counts for its homoglyph in another script.
const HOMOGLYPH_WEIGHT: f32 = 0.1;
/// The probability of a letter that the network did not propose.
const MIN_PROBABILITY: f32 = 0.002;
/// The prior counts of letters in each script, to which those of an image's confident words are added.
const PRIOR_COUNTS: [f32; 3] = [20.0, 0.5, 0.5];

/// The index of the script of `character` in [`HOMOGLYPHS`], if it is a letter of one of the three.
fn get_script(character: char) -> Option<usize> {
    match character {
        _ if !character.is_alphabetic() => None,
        ..'\u{250}' => Some(0),
        '\u{400}'..'\u{530}' => Some(1),
        '\u{370}'..'\u{400}' => Some(2),
        _ => None,
    }
}

/// The symbol with the glyph of `symbol` in each script, where `alphabet` has one.
pub fn list_homoglyphs(symbol: usize, alphabet: &Vocabulary) -> [Option<usize>; 3] {
    let name = &alphabet.names()[symbol];
    let mut letters =
        HOMOGLYPHS.iter().find(|group| name != " " && group.contains(name)).map_or("".chars(), |group| group.chars());
    [(); 3]
        .map(|()| letters.next().filter(|letter| *letter != ' ').and_then(|letter| alphabet.find(&letter.to_string())))
}

/// Each symbol's script and homoglyphs.
struct ScriptTable(Vec<(Option<usize>, [Option<usize>; 3])>);

impl ScriptTable {
    /// `alternatives` as they are written in `script`, with the probability of homoglyphs weighted by `homoglyph_weight`.
    fn convert(&self, alternatives: &Alternatives, script: usize, homoglyph_weight: f32) -> Alternatives {
        let mut converted = BTreeMap::new();
        for &(symbol, probability) in alternatives {
            let (own_script, homoglyphs) = self.0[symbol];
            if own_script.is_none_or(|own_script| own_script == script) {
                *converted.entry(symbol).or_default() += probability;
            } else if let Some(homoglyph) = homoglyphs[script] {
                *converted.entry(homoglyph).or_default() += homoglyph_weight * probability;
            }
        }
        converted.into_iter().collect()
    }

    fn get_top_script(&self, alternatives: &Alternatives) -> Option<usize> {
        self.0[find_top_symbol(alternatives.iter().copied()).0].0
    }

    /// Converts the letters of `run` to its most probable script. A letter with no reading there stays.
    fn resolve_run(&self, run: &mut [Alternatives], counts: [f32; 3]) {
        let compute_score = |script: usize| {
            let get_mass = |alternatives| {
                self.convert(alternatives, script, HOMOGLYPH_WEIGHT).iter().map(|pair| pair.1).sum::<f32>()
            };
            counts[script].ln()
                + run.iter().map(|alternatives| (get_mass(alternatives) + MIN_PROBABILITY).ln()).sum::<f32>()
        };
        let (script, _) = find_top_symbol((0..3).map(|script| (script, compute_score(script))));
        for alternatives in run {
            let converted = self.convert(alternatives, script, 1.0);
            if !converted.is_empty() {
                *alternatives = converted;
            }
        }
    }
}

/// Rewrites the alternatives of each hypothesis so that its runs of letters keep to one script. The script of the
/// image's other words decides where a run has only shared glyphs.
pub fn resolve_scripts(hypotheses: &mut [Hypothesis], alphabet: &Vocabulary) {
    let scripts = Vec::from_iter((0..alphabet.names().len()).map(|symbol| get_script(alphabet.character(symbol))));
    if hypotheses.is_empty() || scripts.iter().flatten().all(|&script| script == 0) {
        return;
    }
    let table =
        ScriptTable((0..).zip(scripts).map(|(symbol, script)| (script, list_homoglyphs(symbol, alphabet))).collect());
    let mut counts = PRIOR_COUNTS;
    for hypothesis in hypotheses.iter() {
        for script in hypothesis.alternatives.iter().filter_map(|alternatives| table.get_top_script(alternatives)) {
            counts[script] += hypothesis.probability() as f32;
        }
    }
    // A line in another script must stay readable on a long page.
    let counts = counts.map(|count| count.max(0.01 * counts.iter().sum::<f32>()));
    let is_letter = |alternatives: &Alternatives| table.get_top_script(alternatives).is_some();
    for hypothesis in hypotheses {
        for run in hypothesis.alternatives.split_mut(|alternatives| !is_letter(alternatives)) {
            table.resolve_run(run, counts);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::FakeModel;
    use super::*;

    fn resolve_words(words: &[&str]) -> Vec<String> {
        let model = FakeModel::new();
        let mut hypotheses = Vec::from_iter(words.iter().map(|word| model.build_hypothesis(word, 0.0, 0.0)));
        resolve_scripts(&mut hypotheses, &model.schema.symbols);
        let get_character = |alternatives: &Alternatives| model.schema.symbols.character(alternatives[0].0);
        hypotheses.iter().map(|word| word.alternatives.iter().map(get_character).collect()).collect()
    }

    #[test]
    fn a_run_of_letters_takes_the_script_of_its_unambiguous_letters() {
        assert_eq!(resolve_words(&["Maraзин", "ST\u{41e}RE", "USB-кaбель"]), ["Магазин", "STORE", "USB-кабель"]);
    }

    #[test]
    fn a_lone_shared_glyph_takes_the_script_of_the_page() {
        assert_eq!(resolve_words(&["\u{441}", "garden"])[0], "c");
        assert_eq!(resolve_words(&["\u{441}", "магазин", "закрыт"])[0], "\u{441}");
    }
}
