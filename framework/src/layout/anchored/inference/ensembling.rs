//! Lets overlapping hypotheses from different views vote on each character.

use std::collections::BTreeMap;

use rayon::prelude::*;
use seqdet_data::Character;

use super::hypothesis::{Alternatives, Hypothesis};
use super::overlap::Centerline;

/// The probability of a symbol that a hypothesis did not propose. Above zero, so that no hypothesis has a veto.
const MIN_PROBABILITY: f64 = 0.003;
/// The minimum cosine between the upward directions of two characters that vote together.
const MIN_COSINE: f64 = 0.7;

fn compute_vote_weight(hypothesis: &Hypothesis) -> f64 {
    hypothesis.token_probability().powi(2) * f64::from(hypothesis.peak.score).sqrt()
}

fn has_same_orientation(a: &Character, b: &Character) -> bool {
    let get_up = |character: &Character| (character.quad[0] - character.quad[3]).normalize();
    get_up(a).dot(get_up(b)) > MIN_COSINE
}

/// The weighted geometric mean of the distributions in `votes`.
fn pool_votes(votes: &[(f64, &[(usize, f32)])]) -> Alternatives {
    let total_weight: f64 = votes.iter().map(|(weight, _)| weight).sum();
    let mut scores = BTreeMap::new();
    for &(weight, alternatives) in votes {
        for &(symbol, probability) in alternatives {
            let ratio = (f64::from(probability) / MIN_PROBABILITY).max(1.0);
            *scores.entry(symbol).or_insert(MIN_PROBABILITY) *= ratio.powf(weight / total_weight);
        }
    }
    let sum = scores.values().sum::<f64>() + MIN_PROBABILITY;
    scores.into_iter().map(|(symbol, score)| (symbol, (score / sum) as f32)).collect()
}

/// Replaces the alternatives of each hypothesis by the vote of it and its `overlaps`.
pub fn vote_on_characters(hypotheses: &mut [Hypothesis], centerlines: &[Centerline], overlaps: &[Vec<usize>]) {
    let weights: Vec<f64> = hypotheses.iter().map(compute_vote_weight).collect();
    let vote_on_word = |(own, hypothesis): (usize, &Hypothesis)| {
        let vote_on_character = |index: usize| {
            let get_vote = |&other_index: &usize| {
                let other = &hypotheses[other_index];
                let counterpart = centerlines[own].find_counterpart(index, &centerlines[other_index])?;
                let is_aligned =
                    has_same_orientation(&hypothesis.instance.chars[index], &other.instance.chars[counterpart]);
                (is_aligned && hypothesis.is_other_view(other))
                    .then(|| (weights[other_index], &other.alternatives[counterpart][..]))
            };
            let own_vote = (weights[own], &hypothesis.alternatives[index][..]);
            pool_votes(&Vec::from_iter(overlaps[own].iter().filter_map(get_vote).chain([own_vote])))
        };
        (0..hypothesis.len()).map(vote_on_character).collect()
    };
    let pooled: Vec<_> = hypotheses.par_iter().enumerate().map(vote_on_word).collect();
    for (hypothesis, alternatives) in hypotheses.iter_mut().zip(pooled) {
        hypothesis.alternatives = alternatives;
    }
}

#[cfg(test)]
mod tests {
    use super::super::hypothesis::find_top_symbol;
    use super::*;

    #[test]
    fn the_shared_second_choice_of_two_views_wins() {
        assert_eq!(find_top_symbol(pool_votes(&[(1.0, &[(0, 0.6), (2, 0.4)]), (1.0, &[(1, 0.6), (2, 0.4)])])).0, 2);
    }

    #[test]
    fn a_heavier_vote_wins_with_less_certainty() {
        let certain: (f64, &[_]) = (0.9, &[(0, 0.99)]);
        let alone = find_top_symbol(pool_votes(&[certain]));
        let opposed = find_top_symbol(pool_votes(&[certain, (0.3, &[(1, 0.99)])]));
        assert_eq!(opposed.0, 0);
        assert!(alone.1 > 0.99 && (0.6..0.95).contains(&opposed.1), "{alone:?} {opposed:?}");
    }
}
