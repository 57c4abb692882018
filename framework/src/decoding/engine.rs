//! The decoding engine: many token streams side by side, each held to its grammar.

use std::ops::Range;

/// The tokens that may come next. A stream has ended when both ranges are empty.
pub type Allowed = [Range<usize>; 2];

/// What a stream that has ended allows.
pub const NOTHING: Allowed = [0..0, 0..0];

/// A layout's side of decoding.
pub trait Streams {
    /// How many streams there are.
    fn count(&self) -> usize;

    /// What the grammar allows next in `stream`.
    fn allowed(&self, stream: usize) -> Allowed;

    /// The tokens that will probably come next in `stream`. Right draft tokens save steps; wrong ones change no result.
    fn draft_tokens(&self, _stream: usize) -> Vec<usize> {
        Vec::new()
    }

    /// Runs the network once for all `live` streams. Each gets a row of probabilities over the
    /// vocabulary for its next token, and one more for the token after each of its draft tokens.
    fn predict(&mut self, live: &[usize]) -> Vec<f32>;

    /// Appends `token` to `stream`, whose probabilities were row number `row` of the last prediction.
    fn push(&mut self, stream: usize, row: usize, token: usize, probabilities: &[f32]);
}

fn has_ended(streams: &impl Streams, stream: usize) -> bool {
    streams.allowed(stream).iter().all(Range::is_empty)
}

/// Decodes until every stream has ended. Streams leave the batch as they end.
///
/// The device is waited for once a step, however many streams and draft tokens there are.
pub fn decode(streams: &mut impl Streams, mut choose: impl FnMut(&[f32], Allowed) -> usize) {
    decode_per_stream(streams, |_, probabilities, allowed| choose(probabilities, allowed));
}

/// As [`decode`], with the stream's index as the first argument of `choose`.
pub fn decode_per_stream(streams: &mut impl Streams, mut choose: impl FnMut(usize, &[f32], Allowed) -> usize) {
    let mut live: Vec<usize> = (0..streams.count()).collect();
    loop {
        live.retain(|&stream| !has_ended(streams, stream));
        if live.is_empty() {
            return;
        }
        let draft_tokens: Vec<Vec<usize>> = live.iter().map(|&stream| streams.draft_tokens(stream)).collect();
        let rows = streams.predict(&live);
        let vocabulary = rows.len() / draft_tokens.iter().map(|draft_tokens| 1 + draft_tokens.len()).sum::<usize>();
        let mut first = 0;
        for (&stream, draft_tokens) in live.iter().zip(&draft_tokens) {
            for ahead in 0..=draft_tokens.len() {
                let probabilities = &rows[(first + ahead) * vocabulary..][..vocabulary];
                let token = choose(stream, probabilities, streams.allowed(stream));
                streams.push(stream, first + ahead, token, probabilities);
                if draft_tokens.get(ahead) != Some(&token) || has_ended(streams, stream) {
                    break;
                }
            }
            first += 1 + draft_tokens.len();
        }
    }
}
