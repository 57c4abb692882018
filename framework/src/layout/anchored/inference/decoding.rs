//! The real network as a [`Recognizer`]: its cursor streams for the decoding engine.

use burn::prelude::Tensor;
use rayon::prelude::*;
use seqdet_data::{Character, Instance, Point, Quad, Vec2, geometry};
use seqdet_kernels::Ops;

use super::encoding::Canvas;
use super::hypothesis::{Alternatives, Hypothesis, Request};
use super::pyramid::{FeaturePyramid, GridSource};
use super::scripts::list_homoglyphs;
use super::{InferenceConfig, Pipeline, Recognizer};
use crate::decoding::{self, Allowed, NOTHING, Streams};
use crate::layout::anchored::model::Network;
use crate::layout::anchored::model::decoder::{ATTENTION_SPAN, Query};
use crate::layout::anchored::model::local_attention::{self, Grid, Memory, OFFSETS};
use crate::layout::anchored::model::suffix::{Suffix, count_suffix_tokens};
use crate::layout::anchored::model::vocabulary::{self, BINS, END, LABEL_SMOOTHING};
use crate::nn::KvCache;
use crate::task::{Content, Task};
use crate::weights::download_all;

/// Streams in one batch. The maximum bounds the key/value cache.
const CPU_BATCH_SIZES: (usize, usize) = (32, 256);
const GPU_BATCH_SIZE: usize = 4096;
/// The RGB bytes of the canvases in one batch of the encoder, on a GPU.
const MAX_BATCH_BYTES: usize = 12 << 20;
/// A forced symbol that is less probable than this may be new to the model. The stream then follows the symbol that it
/// sees instead, and is credited with this fraction of the probability of seeing any.
const UNKNOWN_SYMBOL_PROBABILITY: f32 = 0.1;
/// The offset and the slope of the pruning threshold for forced streams.
const FORCED_PRUNING: (f64, f64) = (-8.0, -3.0);

impl<B: Ops> Network<B> {
    /// The inference pipeline around this network, with `size` in place of the config's.
    pub fn build_pipeline(&self, size: Option<u32>) -> Pipeline<'_, Self> {
        Pipeline { recognizer: self, schema: &self.schema, config: &self.config, size }
    }

    /// The other symbols whose probability counts towards that of `symbol`, with their weights. Doubt about a letter's
    /// case or script is hardly doubt about the word.
    fn list_equivalents(&self, symbol: usize) -> Vec<(usize, f32)> {
        let alphabet = &self.schema.symbols;
        let other_case = alphabet.other_case(symbol).map(|other| (other, self.config.inference.other_case_weight));
        let homoglyphs = list_homoglyphs(symbol, alphabet).into_iter().flatten().filter(|&other| other != symbol);
        let homoglyphs = homoglyphs.filter(|_| alphabet.content() == Content::Text);
        homoglyphs.map(|other| (other, 1.0)).chain(other_case).collect()
    }
}

impl<B: Ops> Recognizer for Network<B> {
    type Features = Tensor<B, 2>;

    fn encode(&self, canvases: &[Canvas]) -> (Tensor<B, 2>, Vec<[f32; 2]>) {
        let get_batch_size =
            |run: &'_ [Canvas]| if B::PREFERS_BATCHES { MAX_BATCH_BYTES / run[0].pixels.len() } else { 0 };
        let runs = canvases.chunk_by(|a, b| a.pixels.dimensions() == b.pixels.dimensions());
        let batches = Vec::from_iter(runs.flat_map(|run| run.chunks(get_batch_size(run).max(1))));
        let encode_batch = |batch: &&[Canvas]| {
            let shape = [batch.len(), batch[0].pixels.height() as usize, batch[0].pixels.width() as usize];
            let output = self.encoder.forward(batch.iter().map(|canvas| canvas.pixels.as_raw().as_slice()), shape);
            let cell_count = output.features.dims()[0];
            let starts = batch.iter().zip((0..).step_by(cell_count / batch.len()));
            let rows = starts.flat_map(|(canvas, start)| canvas.cell_indices.iter().map(move |cell| start + cell));
            let rows = Vec::from_iter(rows);
            let is_whole = rows.iter().copied().eq(0..cell_count);
            let features = if is_whole { output.features } else { B::gather_rows(output.features, &rows) };
            (features, (output.heatmap_logits, rows))
        };
        let (features, (logits, rows)): (Vec<_>, (Vec<_>, Vec<_>)) = batches.par_iter().map(encode_batch).collect();
        let mut scores = Vec::new();
        for (logits, rows) in download_all(logits).into_iter().zip(rows) {
            let pairs = logits.as_chunks::<2>().0;
            scores.extend(rows.into_iter().map(|row| pairs[row].map(|logit| 1.0 / (1.0 + (-logit).exp()))));
        }
        (self.encoder.build_memory(features, Vec::new()).features, scores)
    }

    fn decode(
        &self,
        pyramid: &FeaturePyramid<Tensor<B, 2>>,
        requests: &[Request],
        task: Option<Task>,
    ) -> Vec<Hypothesis> {
        if requests.is_empty() {
            return Vec::new();
        }
        let memory = &Memory { features: pyramid.features.clone(), grids: pyramid.grids.clone() };
        let per_thread = requests.len().div_ceil(rayon::current_num_threads());
        let batch_size =
            if B::PREFERS_BATCHES { GPU_BATCH_SIZE } else { per_thread.clamp(CPU_BATCH_SIZES.0, CPU_BATCH_SIZES.1) };
        let decode_batch = |(batch_index, requests): (usize, &[Request])| {
            let mut batch = Batch {
                network: self,
                memory,
                task,
                streams: requests.iter().map(Stream::new).collect(),
                cache: KvCache::new(requests.len(), ATTENTION_SPAN),
                equivalents: vec![None; self.schema.symbols.names().len()],
                pointers: Vec::new(),
                corners: Vec::new(),
            };
            decoding::decode(&mut batch, decoding::greedy);
            let streams = std::mem::take(&mut batch.streams).into_iter().zip(batch_index * batch_size..);
            let started = streams.filter(|(stream, _)| !stream.quads.is_empty());
            Vec::from_iter(started.map(|(stream, index)| batch.build_hypothesis(stream, index, &pyramid.sources)))
        };
        requests.par_chunks(batch_size).enumerate().flat_map_iter(decode_batch).collect()
    }
}

/// Whether the cell of one more character, at either end of `chars`, was not encoded.
fn may_continue(chars: &[Character], grid: &Grid) -> bool {
    let (first, last) = (chars[0].quad, chars[chars.len() - 1].quad);
    let distance = geometry::character_height(chars).max(1.5);
    let is_skipped = |inner: [Point; 2], outer: [Point; 2]| {
        let (inner, outer) = (inner[0].midpoint(inner[1]), outer[0].midpoint(outer[1]));
        grid.is_skipped(outer + (outer - inner).normalize() * distance)
    };
    is_skipped([first[1], first[2]], [first[0], first[3]]) || is_skipped([last[0], last[3]], [last[1], last[2]])
}

enum Phase {
    Symbols,
    /// After the end token. The stream writes its suffix, if it has one.
    Done,
    Pruned,
}

/// The state of one stream. Positions are in cells.
struct Stream<'a> {
    request: &'a Request,
    phase: Phase,
    query: Query,
    symbols: Vec<usize>,
    quads: Vec<Quad>,
    suffix: Option<Suffix<'a>>,
    log_probabilities: Vec<f64>,
    pointer_mass_sum: f64,
    alternatives: Vec<Alternatives>,
}

impl<'a> Stream<'a> {
    fn new(request: &'a Request) -> Self {
        Self {
            request,
            phase: Phase::Symbols,
            query: Query::start(request.peak.grid, request.peak.position),
            symbols: Vec::new(),
            quads: Vec::new(),
            suffix: None,
            log_probabilities: Vec::new(),
            pointer_mass_sum: 0.0,
            alternatives: Vec::new(),
        }
    }

    /// Moves the query on to the next token of the suffix.
    fn advance_suffix(&mut self) {
        if let Some(suffix) = &self.suffix {
            self.query = suffix.build_query(self.query);
        }
    }

    fn should_prune(&self, config: &InferenceConfig) -> bool {
        let is_forced = self.request.forced_symbols.is_some();
        let (offset, slope) = if is_forced { FORCED_PRUNING } else { (config.pruning_offset, config.pruning_slope) };
        let is_probable = self.log_probabilities.iter().sum::<f64>() > offset + slope * self.symbols.len() as f64;
        !is_probable || self.symbols.len() > config.max_symbol_count
    }
}

struct Batch<'a, B: Ops> {
    network: &'a Network<B>,
    memory: &'a Memory<B>,
    task: Option<Task>,
    streams: Vec<Stream<'a>>,
    cache: KvCache<B>,
    /// [`Network::list_equivalents`] of each symbol that has been written.
    equivalents: Vec<Option<Vec<(usize, f32)>>>,
    /// From the last prediction, a row for each live stream.
    pointers: Vec<f32>,
    corners: Vec<f32>,
}

impl<B: Ops> Batch<'_, B> {
    /// The instance that `stream` has written so far, in cells.
    fn build_instance(&self, stream: &Stream) -> Instance {
        let alphabet = &self.network.schema.symbols;
        let build_character = |(&symbol, &quad): (&usize, &Quad)| Character { text: alphabet.character(symbol), quad };
        let chars = stream.symbols.iter().zip(&stream.quads).map(build_character).collect();
        geometry::build_word(chars, alphabet.instance(&stream.symbols))
    }

    fn build_hypothesis(&self, stream: Stream, request_index: usize, sources: &[GridSource]) -> Hypothesis {
        let in_cells = self.build_instance(&stream);
        let peak = stream.request.peak;
        let to_image = sources[peak.grid].to_image;
        let mut instance = Instance { polygon: Vec::new(), ..in_cells.transformed(to_image) };
        if let Some(suffix) = &stream.suffix {
            suffix.decode(to_image, &mut instance);
        }
        let cell_side = self.network.get_cell_side() as f64;
        Hypothesis {
            request_index,
            peak,
            is_complete: matches!(stream.phase, Phase::Done)
                && !may_continue(&in_cells.chars, &self.memory.grids[peak.grid]),
            is_refined: false,
            has_converged: false,
            instance,
            log_probabilities: stream.log_probabilities,
            pointer_mass: stream.pointer_mass_sum / stream.symbols.len() as f64,
            view_height: geometry::character_height(&in_cells.chars) * cell_side,
            alternatives: stream.alternatives,
        }
    }

    fn push_symbol(&mut self, index: usize, row: usize, token: usize, probabilities: &[f32]) {
        let network = self.network;
        let config = &network.config.inference;
        let stream = &mut self.streams[index];
        let cursor = stream.query.cursor;
        if !stream.symbols.is_empty() {
            let (offsets, _) = self.corners[row * 8..][..8].as_chunks::<2>();
            stream.quads.push(std::array::from_fn(|corner| {
                cursor + Vec2::new(offsets[corner][0].into(), offsets[corner][1].into())
            }));
        }
        let mut probability = probabilities[token];
        if token != END {
            let symbol = token - BINS.end;
            for &(other, weight) in &*self.equivalents[symbol].get_or_insert_with(|| network.list_equivalents(symbol)) {
                probability += weight * probabilities[vocabulary::get_symbol_token(other)];
            }
            let mut input_token = token;
            if stream.request.forced_symbols.is_some() && probability < UNKNOWN_SYMBOL_PROBABILITY {
                probability += UNKNOWN_SYMBOL_PROBABILITY * (1.0 - probabilities[END]);
                input_token =
                    decoding::greedy(probabilities, [vocabulary::list_symbol_tokens(&network.schema.symbols), 0..0]);
            }
            let (offset, mass) =
                local_attention::locate_pointer(&self.pointers[row * OFFSETS.len()..][..OFFSETS.len()]);
            stream.query = stream.query.after_symbol(input_token, cursor.round() + offset);
            stream.symbols.push(symbol);
            stream.pointer_mass_sum += mass;
            let is_plausible =
                |&(other, probability): &(usize, f32)| probability > config.min_symbol_probability || other == symbol;
            stream.alternatives.push(
                probabilities[vocabulary::list_symbol_tokens(&network.schema.symbols)]
                    .iter()
                    .copied()
                    .enumerate()
                    .filter(is_plausible)
                    .collect(),
            );
        }
        // Label smoothing caps every token's probability, which would count against long words.
        stream.log_probabilities.push(f64::from(probability / (1.0 - LABEL_SMOOTHING)).ln().min(0.0));
        if stream.should_prune(config) {
            stream.phase = Phase::Pruned;
        } else if token == END {
            let task = self.task.filter(|&task| count_suffix_tokens(task) > 0);
            let suffix =
                task.and_then(|task| Suffix::new(&network.schema, task, &self.build_instance(&self.streams[index])));
            let stream = &mut self.streams[index];
            stream.phase = Phase::Done;
            stream.suffix = suffix;
            stream.advance_suffix();
        }
    }
}

impl<B: Ops> Streams for Batch<'_, B> {
    fn count(&self) -> usize {
        self.streams.len()
    }

    fn allowed(&self, index: usize) -> Allowed {
        let stream = &self.streams[index];
        let alphabet = &self.network.schema.symbols;
        let end = END..END + 1;
        match (&stream.phase, &stream.request.forced_symbols) {
            (Phase::Symbols, Some(symbols)) => {
                let token =
                    symbols.get(stream.symbols.len()).map_or(END, |&symbol| vocabulary::get_symbol_token(symbol));
                [token..token + 1, 0..0]
            }
            (Phase::Symbols, None) if stream.symbols.is_empty() => [vocabulary::list_symbol_tokens(alphabet), 0..0],
            (Phase::Symbols, None) if alphabet.content() == Content::Class => [end, 0..0],
            (Phase::Symbols, None) => [vocabulary::list_symbol_tokens(alphabet), end],
            (Phase::Done | Phase::Pruned, _) => stream.suffix.as_ref().map_or(NOTHING, Suffix::get_allowed),
        }
    }

    fn predict(&mut self, live: &[usize]) -> Vec<f32> {
        let queries: Vec<Query> = live.iter().map(|&stream| self.streams[stream].query).collect();
        let mut output = self.network.decoder.forward(self.memory, &queries, self.cache.advance(live.iter().copied()));
        let pointers = output.pointers.pop().expect("a decoder has a layer");
        let values = download_all([pointers, output.corners, <B as Ops>::softmax(output.logits)]);
        let probabilities;
        [self.pointers, self.corners, probabilities] = values.try_into().expect("three tensors were downloaded");
        probabilities
    }

    fn push(&mut self, index: usize, row: usize, token: usize, probabilities: &[f32]) {
        let stream = &mut self.streams[index];
        let Some(suffix) = &mut stream.suffix else { return self.push_symbol(index, row, token, probabilities) };
        suffix.tokens.push(token);
        stream.advance_suffix();
    }
}
