//! Shallow fusion with the character n-gram model, and the choice between a lone zero and a letter.
//!
//! Both only choose among alternatives that the image leaves in doubt.

use rayon::prelude::*;

use super::context::Context;
use super::hypothesis::{Alternatives, Hypothesis, find_top_symbol};
use super::{Pipeline, Recognizer};
use crate::schema::Transcription;

/// The final text of a hypothesis.
pub struct RescoredText {
    /// One for each character.
    pub symbols: Vec<usize>,
    /// In lower case.
    pub transcription: Transcription,
    /// The probability of its least certain character after voting, in either case.
    pub min_character_probability: f64,
}

/// `letter` in lower case, where that is one character.
fn fold_case(letter: char) -> char {
    let mut lower = letter.to_lowercase();
    lower.next().filter(|_| lower.len() == 0).unwrap_or(letter)
}

impl<R: Recognizer> Pipeline<'_, R> {
    pub(super) fn rescore_hypotheses(&self, hypotheses: &[Hypothesis], contexts: &[Context]) -> Vec<RescoredText> {
        hypotheses.par_iter().zip(contexts).map(|(hypothesis, context)| self.rescore(hypothesis, context)).collect()
    }

    /// Doubt between a lone `0` and `O` is no doubt that a character is there, so it must not drop the character.
    pub(super) fn merge_lone_zero_probabilities(&self, hypotheses: &mut [Hypothesis]) {
        let is_round = |character: char| matches!(character, '0' | 'O' | 'o');
        for hypothesis in hypotheses.iter_mut().filter(|word| word.len() == 1 && is_round(word.instance.chars[0].text))
        {
            let round = hypothesis.alternatives[0]
                .iter()
                .filter(|(symbol, _)| is_round(self.schema.symbols.character(*symbol)));
            let probability: f32 = round.map(|(_, probability)| probability).sum();
            hypothesis.log_probabilities[0] = f64::from(probability).ln().clamp(hypothesis.log_probabilities[0], 0.0);
        }
    }

    fn rescore(&self, hypothesis: &Hypothesis, context: &Context) -> RescoredText {
        let config = &self.config.inference;
        let get_letter = |symbol: usize| fold_case(self.schema.symbols.character(symbol));
        let merge_cases = |alternatives: &Alternatives| {
            let mut letters: Vec<(char, f64)> = Vec::new();
            for &(symbol, probability) in alternatives {
                match letters.iter_mut().find(|(letter, _)| *letter == get_letter(symbol)) {
                    Some((_, sum)) => *sum += f64::from(probability),
                    None => letters.push((get_letter(symbol), probability.into())),
                }
            }
            letters
        };
        let mut positions: Vec<_> = hypothesis.alternatives.iter().map(merge_cases).collect();
        if let [letters] = &mut positions[..] {
            weigh_lone_zero(letters, context, config.lone_zero_odds.into());
        }
        let mut min_character_probability = 1.0f64;
        for letters in &mut positions {
            let (top_letter, max_probability) =
                *letters.iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("a position has a symbol");
            let min_ratio = if top_letter.is_ascii_digit() {
                config.min_digit_alternative_ratio
            } else {
                config.min_alternative_ratio
            };
            letters.retain(|(_, probability)| *probability >= f64::from(min_ratio) * max_probability);
            min_character_probability = min_character_probability.min(max_probability);
        }
        // One character has no spelling.
        let weight = if positions.len() > 1 { config.language_model_weight } else { 0.0 };
        let transcription = self.schema.spelling.rescore(&positions, weight);
        let choose_case = |(alternatives, &letter): (&Alternatives, &char)| {
            find_top_symbol(alternatives.iter().copied().filter(|&(symbol, _)| get_letter(symbol) == letter)).0
        };
        let symbols = hypothesis.alternatives.iter().zip(&transcription.characters).map(choose_case).collect();
        RescoredText { symbols, transcription, min_character_probability }
    }
}

/// Moves probability between `0` and `o`. A lone zero is commoner, above all beside numbers, but not in s p a c e d words.
fn weigh_lone_zero(letters: &mut [(char, f64)], context: &Context, odds: f64) {
    let find_letter = |expected: char| letters.iter().position(|(letter, _)| *letter == expected);
    let (Some(zero), Some(letter)) = (find_letter('0'), find_letter('o')) else { return };
    let exponent = 1 + context.adjacent_number_count.min(1) as i32 - 2 * context.adjacent_letter_count.min(1) as i32;
    let total = letters[zero].1 + letters[letter].1;
    let weighted = letters[zero].1 * odds.powi(exponent);
    letters[zero].1 = total * weighted / (weighted + letters[letter].1);
    letters[letter].1 = total - letters[zero].1;
}

#[cfg(test)]
mod tests {
    use super::super::testing::FakeModel;
    use super::*;

    fn rescore_word(text: &str, index: usize, alternatives: &[(char, f32)], context: &Context) -> String {
        let model = FakeModel::new();
        let mut hypothesis = model.build_hypothesis(text, 0.0, 0.0);
        hypothesis.alternatives[index] = model.build_alternatives(alternatives);
        let rescored = model.build_pipeline(560).rescore(&hypothesis, context);
        rescored.symbols.iter().map(|&symbol| model.schema.symbols.character(symbol)).collect()
    }

    #[test]
    fn the_language_model_changes_a_doubtful_character_and_no_clear_one() {
        let context = &Context::default();
        assert_eq!(rescore_word("GARD3N", 4, &[('3', 0.6), ('E', 0.4)], context), "GARDEN");
        assert_eq!(rescore_word("GARD3N", 4, &[('3', 0.75), ('E', 0.25)], context), "GARD3N");
        assert_eq!(rescore_word("GARBEN", 3, &[('B', 0.75), ('D', 0.25)], context), "GARDEN");
        assert_eq!(rescore_word("GARBEN", 3, &[('B', 0.95), ('D', 0.05)], context), "GARBEN");
    }

    #[test]
    fn a_lone_zero_follows_its_glyph_and_its_neighbors() {
        let among_numbers = Context { adjacent_number_count: 1, ..Context::default() };
        let among_letters = Context { adjacent_letter_count: 2, ..Context::default() };
        assert_eq!(rescore_word("O", 0, &[('O', 0.6), ('0', 0.4)], &Context::default()), "0");
        assert_eq!(rescore_word("O", 0, &[('O', 0.9), ('0', 0.1)], &Context::default()), "O");
        assert_eq!(rescore_word("O", 0, &[('O', 0.9), ('0', 0.1)], &among_numbers), "0");
        assert_eq!(rescore_word("O", 0, &[('O', 0.4), ('0', 0.6)], &among_letters), "O");
    }
}
