//! The key/value cache of self-attention, and the spans of it that rows attend to.

use std::ops::Range;

use burn::prelude::Tensor;
use seqdet_kernels::Ops;

/// The keys and values of tokens that were decoded earlier: a ring of `context_length` rows for each stream.
pub struct KvCache<B: Ops> {
    context_length: usize,
    lengths: Vec<usize>,
    layers: Vec<Option<[Tensor<B, 2>; 2]>>,
}

impl<B: Ops> KvCache<B> {
    /// For `streams` streams whose tokens see the last `context_length` tokens, themselves included.
    pub fn new(streams: usize, context_length: usize) -> Self {
        Self { context_length, lengths: vec![0; streams], layers: Vec::new() }
    }

    /// Forgets all but the first `length` tokens of a stream that has not outgrown its ring.
    pub fn truncate(&mut self, stream: usize, length: usize) {
        self.lengths[stream] = self.lengths[stream].min(length);
    }

    /// The history of rows that continue the given streams, a token each. A stream may come several times.
    pub fn advance(&mut self, streams: impl IntoIterator<Item = usize>) -> AttentionSpans<'_, B> {
        let (mut rows, mut spans) = (Vec::new(), Vec::new());
        for stream in streams {
            let (start, length) = (stream * self.context_length, &mut self.lengths[stream]);
            rows.push(start + *length % self.context_length);
            *length += 1;
            spans.push(start..start + self.context_length.min(*length));
        }
        AttentionSpans { spans, cached: Some((self, rows)) }
    }
}

/// Which tokens each row may attend to.
pub struct AttentionSpans<'a, B: Ops> {
    pub(super) spans: Vec<Range<usize>>,
    /// The cache that the spans lie in, and where each row goes in it.
    cached: Option<(&'a mut KvCache<B>, Vec<usize>)>,
}

impl<B: Ops> AttentionSpans<'_, B> {
    /// For teacher forcing: whole streams of these lengths, one after another.
    pub fn packed(lengths: impl IntoIterator<Item = usize>, context_length: usize) -> Self {
        let mut spans = Vec::new();
        for length in lengths {
            let start = spans.len();
            spans.extend((1..=length).map(|seen| start + seen.saturating_sub(context_length)..start + seen));
        }
        Self { spans, cached: None }
    }

    /// The keys and values that the spans of `layer` refer to, given those of the new rows.
    pub(super) fn update_cache(&mut self, layer: usize, new: [Tensor<B, 2>; 2]) -> [Tensor<B, 2>; 2] {
        let Some((cache, rows)) = &mut self.cached else { return new };
        if cache.layers.len() == layer {
            let shape = [cache.lengths.len() * cache.context_length, new[0].dims()[1]];
            cache.layers.push(Some(
                [(); 2].map(|()| Tensor::<B, 1>::zeros([shape[0] * shape[1]], &new[0].device()).reshape(shape)),
            ));
        }
        // Taken out, so that the rows are written in place.
        let caches = cache.layers[layer].take().expect("each step puts them back");
        cache.layers[layer].insert(B::scatter_rows(caches, rows, new)).clone()
    }
}
