//! Removes symbols and tasks from the weights that have a row or a column for each.

use super::vocabulary::BINS;
use crate::weights::Weights;

/// Each such tensor's name, its axis of tokens, and the index of the first symbol on that axis.
const SYMBOL_TENSORS: [(&str, usize, usize); 5] = [
    ("decoder.tokens.weight", 0, BINS.end),
    ("decoder.next.weight", 1, BINS.end),
    ("decoder.next.bias", 0, BINS.end),
    ("namer.weight", 1, 0),
    ("namer.bias", 0, 0),
];

/// Removes the symbols that are not `is_kept`, and any tensor that is then empty.
pub fn retain_symbols(is_kept: &[bool], weights: &mut Weights) {
    retain_tokens(&SYMBOL_TENSORS, is_kept, weights);
}

/// Removes the tasks that are not `is_kept`.
pub fn retain_tasks(is_kept: &[bool], weights: &mut Weights) {
    retain_tokens(&[("decoder.tasks.weight", 0, 1)], is_kept, weights);
}

fn retain_tokens(tensors: &[(&str, usize, usize)], is_kept: &[bool], weights: &mut Weights) {
    for &(name, axis, offset) in tensors {
        let Some(array) = weights.get_mut(name) else { continue };
        let Some(&length) = array.shape.get(axis) else { continue };
        let stride: usize = array.shape[axis + 1..].iter().product();
        let keeps_token =
            |token: usize| token.checked_sub(offset).is_none_or(|index| is_kept.get(index) == Some(&true));
        let values = array.values.iter().enumerate().filter(|(index, _)| keeps_token(index / stride % length));
        array.values = values.map(|(_, &value)| value).collect();
        array.shape[axis] = (0..length).filter(|&token| keeps_token(token)).count();
        if array.values.is_empty() {
            weights.remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Array;

    #[test]
    fn kept_symbols_keep_their_weights() {
        let build_array = |shape: [usize; 2]| Array {
            values: (0..shape[0] * shape[1]).map(|index| index as f32).collect(),
            shape: shape.into(),
        };
        let mut weights: Weights = [
            ("namer.weight".into(), build_array([2, 3])),
            ("decoder.tokens.weight".into(), build_array([BINS.end + 3, 2])),
        ]
        .into();
        retain_symbols(&[false, true, false, true], &mut weights);
        assert_eq!(weights["namer.weight"], Array { shape: vec![2, 1], values: vec![1.0, 4.0] });
        assert_eq!(weights["decoder.tokens.weight"].values[2 * BINS.end - 1..], [133.0, 136.0, 137.0]);
        retain_symbols(&[false, true], &mut weights);
        assert_eq!(Vec::from_iter(weights.keys()), ["decoder.tokens.weight"]);
    }
}
