//! What the confident words around a hypothesis say about it.

use rayon::prelude::*;
use seqdet_data::geometry::SpatialIndex;
use seqdet_data::{Rect, Vec2};

use super::hypothesis::Hypothesis;
use super::overlap::suppress_overlaps;

/// The probability at which a hypothesis counts as context for others.
const MIN_PROBABILITY: f64 = 0.2;
/// Neighbors are within this many character heights of a word's box.
const RADIUS: f64 = 5.0;
/// Words are of similar size within this factor.
const MAX_HEIGHT_RATIO: f64 = 2.5;

/// The surroundings of a hypothesis.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// Words of similar size nearby.
    pub neighbor_count: usize,
    /// Their mean probability: high on clean print, and low in hard photographs.
    pub neighbor_probability: f64,
    /// The cosine between its direction and that of the longer neighbors; near 0 where those are few or disagree.
    pub direction_agreement: f64,
    /// Neighbors that are adjacent in its line.
    pub adjacent_count: usize,
    /// Those of them that start with a digit.
    pub adjacent_number_count: usize,
    /// Those of them that are one letter, as in spaced-out words.
    pub adjacent_letter_count: usize,
    /// Whether its center is in the box of a much larger word.
    pub is_inside_larger_word: bool,
    /// Much smaller words whose centers are in its box.
    pub covered_word_count: usize,
}

struct Neighbor<'a> {
    word: &'a Hypothesis,
    bounds: Rect,
    height: f64,
    direction: Vec2,
    probability: f64,
}

impl<'a> Neighbor<'a> {
    fn new(word: &'a Hypothesis) -> Self {
        Self {
            word,
            bounds: word.bounds(),
            height: word.height(),
            direction: word.direction(),
            probability: word.probability(),
        }
    }

    /// Whether `other` continues this word's line, at most three heights away.
    fn is_adjacent(&self, other: &Self) -> bool {
        let offset = other.bounds.center() - self.bounds.center();
        let extent = (self.bounds.size() + other.bounds.size()).to_vec2() / 2.0;
        let gap = offset.dot(self.direction).abs()
            - (extent.x * self.direction.x).abs()
            - (extent.y * self.direction.y).abs();
        offset.cross(self.direction).abs() < 0.6 * self.height && gap < 3.0 * self.height
    }
}

/// The context of each of `hypotheses` among the confident ones of `all`.
pub fn describe_contexts<'a>(
    hypotheses: impl IntoParallelIterator<Item = &'a Hypothesis>,
    all: &[Hypothesis],
) -> Vec<Context> {
    let confident = all.iter().filter(|word| word.is_complete && word.probability() > MIN_PROBABILITY).collect();
    let words: Vec<Neighbor> = suppress_overlaps(confident).into_iter().map(Neighbor::new).collect();
    let index = SpatialIndex::new(words.iter().map(|word| Some(word.bounds)));
    let describe = |hypothesis: &Hypothesis| {
        let own = Neighbor::new(hypothesis);
        let nearby = index.find_intersecting(own.bounds.inflate(RADIUS * own.height, RADIUS * own.height));
        describe_context(&own, nearby.into_iter().map(|index| &words[index]))
    };
    hypotheses.into_par_iter().map(describe).collect()
}

fn describe_context<'a>(own: &Neighbor, nearby: impl Iterator<Item = &'a Neighbor<'a>>) -> Context {
    let mut context = Context::default();
    let mut direction_sum = Vec2::ZERO;
    // A prior of one word without a direction.
    let mut weight_sum = 1.0;
    for other in nearby {
        let is_covered = own.bounds.contains(other.bounds.center());
        let is_covering = other.bounds.contains(own.bounds.center());
        if other.height > MAX_HEIGHT_RATIO * own.height {
            context.is_inside_larger_word |= is_covering && other.word.len() > 1;
        } else if own.height > MAX_HEIGHT_RATIO * other.height {
            context.covered_word_count += usize::from(is_covered && other.word.len() > 1);
        } else if !is_covered && !is_covering {
            context.neighbor_count += 1;
            context.neighbor_probability += other.probability;
            let is_adjacent = own.is_adjacent(other);
            if is_adjacent {
                let first = other.word.instance.chars[0].text;
                context.adjacent_count += 1;
                context.adjacent_number_count += usize::from(first.is_ascii_digit());
                context.adjacent_letter_count += usize::from(first.is_alphabetic() && other.word.len() == 1);
            }
            let weight = other.probability * other.word.len().saturating_sub(2).min(4) as f64;
            let weight = if is_adjacent { 3.0 * weight } else { weight };
            direction_sum += other.direction * weight;
            weight_sum += weight;
        }
    }
    context.neighbor_probability /= context.neighbor_count.max(1) as f64;
    context.direction_agreement = own.direction.dot(direction_sum) / weight_sum;
    context
}

#[cfg(test)]
mod tests {
    use seqdet_data::{Affine, Point};

    use super::super::testing::FakeModel;
    use super::*;

    #[test]
    fn a_word_is_compared_with_its_line() {
        let model = FakeModel::new();
        let mut words = [("at", 0.0), ("6", 25.0), ("12345", 40.0), ("distant", 900.0)]
            .map(|(text, x)| model.build_hypothesis(text, x, 0.0));
        let contexts = describe_contexts(&words[..], &words);
        assert_eq!((contexts[1].adjacent_count, contexts[1].adjacent_number_count), (2, 1));
        assert!(contexts[1].direction_agreement > 0.8);
        assert_eq!((contexts[3].neighbor_count, contexts[3].direction_agreement), (0, 0.0));

        words[1].instance =
            words[1].instance.transformed(Affine::rotate_about(std::f64::consts::PI, Point::new(30.0, 5.0)));
        assert!(describe_contexts(&words[..], &words)[1].direction_agreement < -0.8);
    }
}
