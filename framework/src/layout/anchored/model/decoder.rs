//! The shared Transformer decoder, with a cursor: what goes into it and what comes out.

use burn::prelude::Tensor;
use seqdet_data::Point;
use seqdet_kernels::{Epilogue, Ops, WindowRows};

use super::local_attention::{Memory, OFFSETS, WindowAttention, Windows};
use super::vocabulary::{self, START};
use crate::AnchoredConfig;
use crate::Error;
use crate::nn::{AttentionSpans, Decoder, Embedding, Linear, Scope, TokenHead};
use crate::schema::Schema;
use crate::weights::upload;

/// How many of its own tokens a stream looks back on. It is no limit to a word's length.
pub const ATTENTION_SPAN: usize = 16;
/// Steps of the text, and of the shape, that have their own embedding.
const TEXT_STEPS: usize = 24;
const SHAPE_STEPS: usize = 32;
const GEOMETRY: usize = 8;
/// A training crop limits a word's length. The step and the distance from the anchor, in cells, saturate well below
/// that limit, so that the decoder cannot learn to end a long word by its length.
const MAX_TEXT_STEP: usize = 12;
const MAX_ANCHOR_DISTANCE: f64 = 14.0;

/// A stream's state before one token. Positions are in cells.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    /// The map that the stream is on.
    pub grid: usize,
    /// The last symbol's centre or, in a shape, the point to correct.
    pub cursor: Point,
    previous: Point,
    anchor: Point,
    /// The token that was written last.
    pub token: usize,
    pub step: usize,
    /// The task token, or 0 in the text, which all tasks read alike.
    pub task: usize,
}

impl Query {
    /// The start of a stream.
    pub fn start(grid: usize, anchor: Point) -> Self {
        Self { grid, cursor: anchor, previous: anchor, anchor, token: START, step: 0, task: 0 }
    }

    /// After the symbol `token`, which was found at `cursor`.
    pub fn after_symbol(self, token: usize, cursor: Point) -> Self {
        Self { cursor, previous: self.cursor, token, step: (self.step + 1).min(MAX_TEXT_STEP), ..self }
    }

    /// After `token`, and before token number `slot` of the suffix, which is about the position `cursor`.
    pub fn in_suffix(self, token: usize, task: usize, cursor: Point, slot: usize) -> Self {
        Self { cursor, previous: self.cursor, token, step: TEXT_STEPS + slot % SHAPE_STEPS, task, ..self }
    }

    pub fn geometry(&self) -> [f32; GEOMETRY] {
        let (within, moved, from_anchor) =
            (self.cursor - self.cursor.round(), self.cursor - self.previous, self.cursor - self.anchor);
        let from_anchor = if self.step < TEXT_STEPS {
            from_anchor / (from_anchor.hypot() / MAX_ANCHOR_DISTANCE).max(1.0)
        } else {
            from_anchor
        };
        let (velocity, direction) =
            (moved / (2.0 + moved.hypot() / 4.0), from_anchor / (3.0 + from_anchor.hypot() / 2.0));
        [
            within.x * 3.0,
            within.y * 3.0,
            velocity.x,
            velocity.y,
            direction.x,
            direction.y,
            velocity.hypot(),
            direction.hypot(),
        ]
        .map(|value| value as f32)
    }
}

/// The decoder's answer, a row for each query.
pub struct DecoderOutput<B: Ops> {
    /// Logits of the next token.
    pub logits: Tensor<B, 2>,
    /// The first head's weights over the window, for where the next symbol is: of each layer in training, else of the last.
    pub pointers: Vec<Tensor<B, 2>>,
    /// The four corners of the last symbol, in cells from the cursor.
    pub corners: Tensor<B, 2>,
}

pub struct CursorDecoder<B: Ops> {
    tokens: Embedding<B>,
    steps: Embedding<B>,
    tasks: Embedding<B>,
    geometry: [Linear<B>; 2],
    transformer: Decoder<B, WindowAttention<B>>,
    next: TokenHead<B>,
    corners: [Linear<B>; 2],
    /// The first layer whose pointer is an output.
    first_pointer: usize,
}

impl<B: Ops> CursorDecoder<B> {
    pub fn new(scope: Scope<B>, config: &AnchoredConfig, schema: &Schema) -> Result<Self, Error> {
        let (width, vocabulary) = (config.decoder.width, vocabulary::list_symbol_tokens(&schema.symbols).end);
        let value_count = schema.attributes.count_tokens();
        let cross = |scope: Scope<B>| WindowAttention::new(scope, width, config.decoder.heads, config.memory);
        Ok(Self {
            tokens: Embedding::new(scope.push_prefix("tokens"), vocabulary, width)?
                .extend(scope.push_prefix("tokens.extension"), value_count)?,
            steps: Embedding::new(scope.push_prefix("steps"), TEXT_STEPS + SHAPE_STEPS, width)?,
            tasks: Embedding::new(scope.push_prefix("tasks"), 1 + schema.tasks.len(), width)?,
            geometry: [
                Linear::new_head(scope.push_prefix("geometry.0"), GEOMETRY, width, 0.0)?,
                Linear::new(scope.push_prefix("geometry.1"), width, width)?,
            ],
            transformer: Decoder::new(scope.push_prefix("layers"), &config.decoder, cross)?,
            next: TokenHead::new(scope.push_prefix("next"), width, [vocabulary, value_count])?,
            corners: [
                Linear::new(scope.push_prefix("corners.0"), width, width)?,
                Linear::new_head(scope.push_prefix("corners.1"), width, 8, 0.0)?,
            ],
            first_pointer: if scope.is_learning() { 0 } else { config.decoder.layers - 1 },
        })
    }

    pub fn forward(
        &self,
        memory: &Memory<B>,
        queries: &[Query],
        attention_spans: AttentionSpans<B>,
    ) -> DecoderOutput<B> {
        let rows = queries.iter().flat_map(|query| memory.grids[query.grid].list_window(query.cursor));
        self.forward_windows(
            memory.features.clone(),
            WindowRows::new(rows.collect(), OFFSETS.len()),
            queries,
            attention_spans,
        )
    }

    /// The same where each query attends to its `rows` of the features `memory`, wherever its cursor is.
    pub fn forward_windows(
        &self,
        memory: Tensor<B, 2>,
        rows: WindowRows<B>,
        queries: &[Query],
        attention_spans: AttentionSpans<B>,
    ) -> DecoderOutput<B> {
        let tables = [&self.tokens, &self.steps, &self.tasks];
        let embedded = Embedding::forward_sum(tables, queries, |query| [query.token, query.step, query.task]);
        let geometry =
            upload(queries.iter().flat_map(Query::geometry).collect(), [queries.len(), GEOMETRY], &embedded.device());
        let x = self.geometry[1]
            .forward_fused(self.geometry[0].forward_fused(geometry, Epilogue::Relu), Epilogue::Add(embedded));
        let mut windows = Windows { memory, rows, weights: Vec::new() };
        let states = self.transformer.forward(x, None, attention_spans, &mut windows);
        let corners = self.corners[1].forward(self.corners[0].forward_fused(states.clone(), Epilogue::Relu));
        let gather_first_heads = |weights: Tensor<B, 2>| {
            let head_count = weights.dims()[0] / queries.len();
            B::gather_rows(weights, &Vec::from_iter((0..queries.len()).map(|row| row * head_count)))
        };
        let pointers = windows.weights.into_iter().skip(self.first_pointer).map(gather_first_heads).collect();
        DecoderOutput { logits: self.next.forward(states), pointers, corners }
    }
}
