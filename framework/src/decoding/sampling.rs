//! Token selection: greedy, and top-p (nucleus) sampling.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::Allowed;

/// The most probable allowed token; of equals, the first.
pub fn greedy(probabilities: &[f32], allowed: Allowed) -> usize {
    let likelier = |best: usize, token: usize| if probabilities[token] > probabilities[best] { token } else { best };
    allowed.into_iter().flatten().reduce(likelier).expect("a live stream allows a token")
}

/// A random one of the fewest allowed tokens that hold `top_p` of their probability (Holtzman et al., 2020).
pub fn nucleus(probabilities: &[f32], allowed: Allowed, top_p: f64, rng: &mut StdRng) -> usize {
    let mut tokens: Vec<usize> = allowed.into_iter().flatten().collect();
    tokens.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
    let accumulate = |sum: &mut f64, &token: &usize| {
        *sum += f64::from(probabilities[token]);
        Some(*sum)
    };
    let sums: Vec<f64> = tokens.iter().scan(0.0, accumulate).collect();
    let reaching = |mass: f64| sums.partition_point(|&sum| sum < mass).min(sums.len() - 1);
    let kept = sums[reaching(top_p * sums[sums.len() - 1])];
    tokens[reaching(kept * rng.random::<f64>())]
}

/// A random allowed token, if there is one. Short ranges, such as an end token's, are favoured.
pub fn sample_allowed(allowed: Allowed, rng: &mut StdRng) -> Option<usize> {
    let range = allowed.choose_weighted(rng, |range| range.len().min(5)).ok()?;
    Some(rng.random_range(range.clone()))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn top_p_sampling_is_proportional_among_the_top_allowed_tokens() {
        let (probabilities, rng) = ([0.5, 0.05, 0.3, 0.15], &mut StdRng::seed_from_u64(0));
        let mut counts = [0; 4];
        (0..3000).for_each(|_| counts[nucleus(&probabilities, [1..4, 0..0], 0.8, rng)] += 1);
        assert!(counts[..2] == [0, 0] && (1900..2100).contains(&counts[2]), "{counts:?}");
    }
}
