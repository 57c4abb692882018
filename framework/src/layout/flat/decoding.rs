//! Reads images: the flat layout's streams for the decoding engine.

use std::sync::Mutex;

use image::RgbImage;
use kurbo::Size;
use rand::SeedableRng;
use rand::rngs::StdRng;
use seqdet_data::{Instance, picture};
use seqdet_kernels::Ops;

use super::Network;
use super::decoder::{CrossKvCache, Decoder, Query};
use super::encoder::Memory;
use super::resizing::{compute_resized_size, get_image_size};
use super::tokenizer::{SpecialToken, Tokenizer};
use crate::confidence::Candidate;
use crate::decoding::{self, Allowed, Streams};
use crate::layout::{Cuts, DetectOptions, Predictor};
use crate::nn::KvCache;
use crate::task::{Content, Task, count_field_tokens};
use crate::weights::download;

/// Images that are decoded side by side. A step reads every weight once, whatever their number.
const CPU_BATCH_SIZE: usize = 8;
const GPU_BATCH_SIZE: usize = 32;

/// Held while a batch is on a GPU, so that the memory of its caches does not grow with the number of threads.
static GPU_LOCK: Mutex<()> = Mutex::new(());

/// What was written for one image.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub tokens: Vec<usize>,
    /// Each token's probability over the whole vocabulary.
    pub probabilities: Vec<f32>,
    /// The probability of noise at each token's position.
    pub noise: Vec<f32>,
}

impl Stream {
    /// The instances in an image of `size`, each scored by the mean probability of its tokens.
    pub fn instances(&self, tokenizer: &Tokenizer, size: Size) -> Vec<Instance> {
        let length = tokenizer.count_segment_tokens();
        let whole = self.tokens.len().min(tokenizer.get_max_token_count());
        let segments = self.tokens[..whole].chunks_exact(length).zip((0..).step_by(length));
        let scored = segments.filter(|(segment, _)| segment[0] != tokenizer.get_special_token(SpecialToken::End)).map(
            |(segment, start)| {
                let sum: f64 =
                    self.probabilities[start..][..length].iter().map(|&probability| f64::from(probability)).sum();
                let noise =
                    if tokenizer.config.noise { self.noise[start + tokenizer.count_coordinate_tokens()] } else { 0.0 };
                let score = Some(sum / length as f64 * (1.0 - f64::from(noise)));
                Some(Instance { score, ..tokenizer.decode(segment, size)? })
            },
        );
        scored.flatten().collect()
    }

    /// What the limits have cut from it.
    pub fn count_truncations(&self, tokenizer: &Tokenizer) -> Cuts {
        let is_truncated = self
            .tokens
            .get(tokenizer.get_max_token_count())
            .is_some_and(|&token| token != tokenizer.get_special_token(SpecialToken::End));
        let is_full = |segment: &&[usize]| {
            tokenizer.symbols.content() == Content::Text
                && !segment[..tokenizer.get_content_end()].contains(&tokenizer.get_special_token(SpecialToken::Padding))
        };
        let words = self.tokens.chunks_exact(tokenizer.count_segment_tokens()).filter(is_full).count();
        Cuts { images: is_truncated.into(), words }
    }
}

/// The streams of several images.
pub struct Batch<'a, B: Ops> {
    decoder: &'a Decoder<B>,
    tokenizer: Tokenizer<'a>,
    task: usize,
    cross_cache: CrossKvCache<B>,
    cache: KvCache<B>,
    pub streams: Vec<Stream>,
}

impl<B: Ops> Network<B> {
    /// Empty streams for images that are at their final size.
    ///
    /// Each is encoded alone, so that no padding makes its result depend on the others.
    pub(super) fn start_batch(&self, images: impl Iterator<Item = RgbImage>, task: Task) -> Batch<'_, B> {
        let memories: Vec<_> = images.map(|image| self.encoder.forward(&[&image])).collect();
        let ((tokenizer, task), count) = (self.tokenizer(task), memories.len());
        let (cross_cache, cache) = (
            self.decoder.build_cross_cache(Memory::join(&memories)),
            KvCache::new(count, tokenizer.get_max_token_count() + 1),
        );
        Batch { decoder: &self.decoder, tokenizer, task, cross_cache, cache, streams: vec![Stream::default(); count] }
    }

    /// The instances of each image, and what the limits have cut.
    pub(super) fn read(&self, images: &[&RgbImage], task: Task, options: &DetectOptions) -> Vec<(Vec<Instance>, Cuts)> {
        let short = f64::from(options.size.unwrap_or(self.config.size).max(1));
        let long = short * f64::from(self.config.longest) / f64::from(self.config.size);
        let mut resized = images.iter().map(|image| {
            let [width, height] = compute_resized_size(get_image_size(image), short, long);
            picture::resize(image, width, height)
        });
        // Other threads resize their images while one uses the GPU.
        let resized_early = if B::PREFERS_BATCHES { resized.by_ref().collect() } else { Vec::new() };
        let _guard = B::PREFERS_BATCHES.then(|| GPU_LOCK.lock());
        let mut batch = self.start_batch(resized_early.into_iter().chain(resized), task);
        match self.config.nucleus {
            Some(top_p) => {
                // One generator for each image, so that a result does not depend on the rest of its batch.
                let mut rngs: Vec<_> = images.iter().map(|_| StdRng::seed_from_u64(self.config.nucleus_seed)).collect();
                decoding::decode_per_stream(&mut batch, |stream, row, allowed| {
                    decoding::nucleus(row, allowed, top_p, &mut rngs[stream])
                });
            }
            None => decoding::decode(&mut batch, decoding::greedy),
        }
        let result = |(stream, image): (&Stream, &&RgbImage)| {
            (stream.instances(&batch.tokenizer, get_image_size(image)), stream.count_truncations(&batch.tokenizer))
        };
        batch.streams.iter().zip(images).map(result).collect()
    }
}

impl<B: Ops> Predictor for Network<B> {
    fn predict(&self, images: &[&RgbImage], task: Task, options: &DetectOptions) -> Vec<(Vec<Candidate>, Cuts)> {
        let results = images.chunks(self.batch_size()).flat_map(|images| self.read(images, task, options));
        results.map(|(instances, cuts)| (instances.into_iter().map(Candidate::from).collect(), cuts)).collect()
    }

    fn batch_size(&self) -> usize {
        if B::PREFERS_BATCHES { GPU_BATCH_SIZE } else { CPU_BATCH_SIZE }
    }
}

impl<B: Ops> Streams for Batch<'_, B> {
    fn count(&self) -> usize {
        self.streams.len()
    }

    fn allowed(&self, stream: usize) -> Allowed {
        self.tokenizer.allowed(&self.streams[stream].tokens)
    }

    /// After one padding token, the rest of the content is nearly always padding.
    fn draft_tokens(&self, stream: usize) -> Vec<usize> {
        let (tokens, padding) = (&self.streams[stream].tokens, self.tokenizer.get_special_token(SpecialToken::Padding));
        let left = (tokens.len().next_multiple_of(self.tokenizer.count_segment_tokens()) - tokens.len())
            .saturating_sub(count_field_tokens(self.tokenizer.task));
        vec![padding; if tokens.last() == Some(&padding) { left } else { 0 }]
    }

    fn predict(&mut self, live: &[usize]) -> Vec<f32> {
        let (mut queries, mut owners) = (Vec::new(), Vec::new());
        for &stream in live {
            let written = self.streams[stream].tokens.len();
            let tokens = [self.streams[stream].tokens.as_slice(), &self.draft_tokens(stream)].concat();
            // Whatever lies beyond was cached after a wrong draft token.
            self.cache.truncate(stream, written);
            for length in written..=tokens.len() {
                queries.push(Query::after(&tokens[..length], &self.tokenizer, stream, self.task));
                owners.push(stream);
            }
        }
        download(<B as Ops>::softmax(self.decoder.forward(&self.cross_cache, &queries, self.cache.advance(owners))))
    }

    fn push(&mut self, stream: usize, _: usize, token: usize, probabilities: &[f32]) {
        let stream = &mut self.streams[stream];
        stream.tokens.push(token);
        stream.probabilities.push(probabilities[token]);
        stream.noise.push(probabilities[self.tokenizer.get_special_token(SpecialToken::Noise)]);
    }
}
