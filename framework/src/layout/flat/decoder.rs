//! The shared Transformer decoder over a whole memory: what goes into it and what comes out.

use std::ops::Range;

use burn::prelude::Tensor;
use seqdet_kernels::{Epilogue, Ops};

use super::FlatConfig;
use super::encoder::{Grid, Memory};
use super::rope::Rope;
use super::tokenizer::{SPECIAL_TOKEN_COUNT, SpecialToken, Tokenizer};
use crate::Error;
use crate::nn::{
    self, Attention, AttentionSpans, CrossAttention, Embedding, LayerNorm, Linear, Scope, TokenHead, dropout,
};
use crate::schema::Schema;

/// A stream's state before one token.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    image_index: usize,
    /// Which of the model's tasks the stream is for.
    task: usize,
    /// How many tokens were written, and the last of them.
    position: usize,
    token: usize,
    /// The last point that was written, in fractions of the image's sides.
    point: [f32; 2],
}

impl Query {
    /// The state after `tokens`.
    pub fn after(tokens: &[usize], tokenizer: &Tokenizer, image_index: usize, task: usize) -> Self {
        let token = tokens.last().copied().unwrap_or(tokenizer.get_special_token(SpecialToken::Start));
        let point =
            tokenizer.find_last_point(tokens).map(|bin| bin.map_or(0.0, |bin| tokenizer.decode_coordinate(bin) as f32));
        Self { image_index, task, position: tokens.len(), token, point }
    }
}

/// A memory as the decoder's layers see it: its keys and values, which serve every token.
pub struct CrossKvCache<B: Ops> {
    layers: Vec<[Tensor<B, 2>; 2]>,
    grids: Vec<Grid>,
}

struct CrossAttentionContext<'a, B: Ops> {
    cross_cache: &'a CrossKvCache<B>,
    /// The cells of each row's image.
    spans: Vec<Range<usize>>,
    rope: Option<Rope<B>>,
}

/// Attention over all cells of an image.
struct GlobalCrossAttention<B: Ops>(Attention<B>);

impl<B: Ops> CrossAttention<B> for GlobalCrossAttention<B> {
    type Context<'a> = CrossAttentionContext<'a, B>;

    fn forward(
        &self,
        layer: usize,
        x: Tensor<B, 2>,
        residual: Tensor<B, 2>,
        context: &mut CrossAttentionContext<'_, B>,
    ) -> Tensor<B, 2> {
        let queries = context.rope.iter().fold(self.0.queries(x), |queries, rope| rope.rotate(queries));
        self.0.attend(queries, context.cross_cache.layers[layer].clone(), &context.spans, Epilogue::Add(residual))
    }
}

pub struct Decoder<B: Ops> {
    tokens: Embedding<B>,
    positions: Embedding<B>,
    tasks: Embedding<B>,
    norm: LayerNorm<B>,
    dropout: f64,
    transformer: nn::Decoder<B, GlobalCrossAttention<B>>,
    hidden: [Linear<B>; 2],
    head: TokenHead<B>,
    config: FlatConfig,
}

impl<B: Ops> Decoder<B> {
    pub fn new(scope: &Scope<B>, config: &FlatConfig, schema: &Schema) -> Result<Self, Error> {
        let (width, vocabulary) =
            (config.transformer.width, config.bins + SPECIAL_TOKEN_COUNT + schema.symbols.names().len());
        let value_count = schema.attributes.count_tokens();
        let cross = |scope: Scope<B>| Attention::new(scope, &config.transformer).map(GlobalCrossAttention);
        Ok(Self {
            tokens: Embedding::new(scope.push_prefix("embed.tokens"), vocabulary, width)?
                .extend(scope.push_prefix("embed.tokens.extension"), value_count)?,
            positions: Embedding::new(
                scope.push_prefix("embed.positions"),
                config.positions(schema.symbols.content()),
                width,
            )?,
            tasks: Embedding::blank(scope.push_prefix("embed.tasks"), schema.tasks.len().max(1), width)?,
            norm: LayerNorm::new(scope.push_prefix("embed.norm"), width)?,
            dropout: scope.dropout(),
            transformer: nn::Decoder::new(scope.push_prefix("decoder"), &config.transformer, cross)?,
            hidden: [
                Linear::new(scope.push_prefix("head.0"), width, width)?,
                Linear::new(scope.push_prefix("head.1"), width, width)?,
            ],
            head: TokenHead::new(scope.push_prefix("head.2"), width, [vocabulary, value_count])?,
            config: config.clone(),
        })
    }

    fn rope(&self, positions: impl Iterator<Item = [f32; 2]>, device: &B::Device) -> Option<Rope<B>> {
        self.config.relative.then(|| Rope::new(positions, &self.config.transformer, device))
    }

    /// Prepares `memory` for [`forward`](Self::forward).
    pub fn build_cross_cache(&self, Memory { features, positions, grids }: Memory<B>) -> CrossKvCache<B> {
        let centres = grids.iter().flat_map(Grid::cells).map(|cell| cell.map(|index| index as f32 + 0.5));
        let rope = self.rope(centres, &features.device());
        let positioned = features.clone() + positions;
        let layer = |cross: &GlobalCrossAttention<B>| match &rope {
            None => cross.0.keys_and_values(positioned.clone(), features.clone()),
            // Keys encode their position by rotation (RoPE), and values by an added embedding.
            Some(rope) => {
                let [keys, values] = cross.0.keys_and_values(features.clone(), positioned.clone());
                [rope.rotate(keys), values]
            }
        };
        CrossKvCache { layers: self.transformer.list_cross_attentions().map(layer).collect(), grids }
    }

    /// The logits of the token after each query.
    pub fn forward(
        &self,
        cross_cache: &CrossKvCache<B>,
        queries: &[Query],
        attention_spans: AttentionSpans<B>,
    ) -> Tensor<B, 2> {
        let positions = self.positions.forward(queries.iter().map(|query| query.position));
        let tables = [&self.tokens, &self.positions, &self.tasks];
        let embedded = Embedding::forward_sum(tables, queries, |query| [query.token, query.position, query.task]);
        let x = dropout(self.norm.forward(embedded), self.dropout);

        let grid = |query: &Query| &cross_cache.grids[query.image_index];
        let points = queries.iter().map(|query| [0, 1].map(|axis| query.point[axis] * grid(query).sides[axis] as f32));
        let spans = queries.iter().map(|query| grid(query).span.clone()).collect();
        let mut context = CrossAttentionContext { cross_cache, spans, rope: self.rope(points, &x.device()) };
        let states = self.transformer.forward(x, Some(positions), attention_spans, &mut context);
        self.head
            .forward(self.hidden[1].forward_fused(self.hidden[0].forward_fused(states, Epilogue::Relu), Epilogue::Relu))
    }
}
