//! The anchored vocabulary: two special tokens, the coordinate bins, the symbols, and then the attributes' values.

use std::ops::Range;

use seqdet_data::Point;

use crate::Vocabulary;
use crate::schema::Schema;
use crate::task::Task;

/// Ends the symbols. As a stream's first token, it says that nothing starts here.
pub const END: usize = 0;
/// What a stream is given before it has written anything.
pub const START: usize = 1;
/// The tokens that correct a coordinate.
pub const BINS: Range<usize> = 2..67;

/// The probability that the loss spreads evenly over the vocabulary.
pub const LABEL_SMOOTHING: f32 = 0.01;

/// The bin that corrects nothing.
const MIDDLE_BIN: f64 = ((BINS.start + BINS.end) / 2) as f64;
/// Bins lie on a hyperbolic sine: a sixteenth of a cell apart in the middle, 90 cells out at the ends.
const BIN_CELLS: f64 = 0.3;
const BIN_GROWTH: f64 = 0.2;

/// The tokens of all symbols. They are the last of their tensors, so that an alphabet can grow.
pub fn list_symbol_tokens(symbols: &Vocabulary) -> Range<usize> {
    BINS.end..BINS.end + symbols.names().len()
}

/// The row of `task` in the table of task tokens, where row 0 stands for none.
pub fn get_task_token(schema: &Schema, task: Task) -> usize {
    1 + schema.get_task_index(task)
}

/// The token of a symbol.
pub fn get_symbol_token(symbol: usize) -> usize {
    BINS.end + symbol
}

/// The bin nearest to a correction, in cells.
fn encode_correction(cells: f64) -> usize {
    let bin = MIDDLE_BIN + (cells / BIN_CELLS).asinh() / BIN_GROWTH;
    (bin.round() as usize).clamp(BINS.start, BINS.end - 1)
}

/// The correction, in cells, that a bin stands for.
pub fn decode_correction(bin: usize) -> f64 {
    BIN_CELLS * ((bin as f64 - MIDDLE_BIN) * BIN_GROWTH).sinh()
}

/// The bins, across and down, that take `origin` to `target`.
pub fn encode_offset(origin: Point, target: Point) -> [usize; 2] {
    [target.x - origin.x, target.y - origin.y].map(encode_correction)
}

/// `point` after a correction across and one down.
pub fn apply_correction(point: Point, [across, down]: [usize; 2]) -> Point {
    point + (decode_correction(across), decode_correction(down))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_correction_comes_back_within_one_bin(cells in -80.0..80.0) {
            let bin = encode_correction(cells);
            prop_assert!(decode_correction(bin - 1) < cells && cells < decode_correction(bin + 1));
        }
    }
}
