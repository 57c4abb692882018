//! The pre-LN Transformer that both layouts share.
//!
//! Tokens of all streams lie in one `[rows, width]` matrix. Each row attends to a span of rows,
//! which makes attention causal and keeps streams apart with no padding and no mask.

use std::ops::Range;

use burn::prelude::Tensor;
use seqdet_kernels::{Epilogue, Ops, Precision};
use serde::{Deserialize, Serialize};

use super::{AttentionSpans, LayerNorm, Linear, Scope};
use crate::Error;
use crate::limits::{MAX_CHANNELS, MAX_LAYERS, check_range, require};

/// The sizes of a Transformer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransformerConfig {
    /// Channels of a token.
    pub width: usize,
    /// Attention heads, which share the width.
    pub heads: usize,
    /// Channels inside a feed-forward block.
    pub hidden: usize,
    /// Layers.
    pub layers: usize,
}

impl Default for TransformerConfig {
    fn default() -> Self {
        Self { width: 128, heads: 4, hidden: 384, layers: 2 }
    }
}

impl TransformerConfig {
    /// Fails with the first size that is outside its limits. `section` is this config's key in a recipe.
    pub fn check(&self, section: &str) -> Result<(), String> {
        check_range(&format!("{section}.width"), self.width, 1..=MAX_CHANNELS)?;
        check_range(&format!("{section}.heads"), self.heads, 1..=self.width)?;
        check_range(&format!("{section}.hidden"), self.hidden, 1..=4 * MAX_CHANNELS)?;
        check_range(&format!("{section}.layers"), self.layers, 1..=MAX_LAYERS)?;
        require(self.width.is_multiple_of(self.heads), &format!("{section}.heads must divide {section}.width"))
    }

    /// The parameters of a layer with `attention_count` attention blocks.
    pub(crate) fn count_layer_parameters(&self, attention_count: usize) -> f64 {
        (self.width * (4 * attention_count * self.width + 2 * self.hidden)) as f64
    }
}

/// Multi-head attention.
#[derive(Clone, Debug)]
pub struct Attention<B: Ops> {
    query: Linear<B>,
    key: Linear<B>,
    value: Linear<B>,
    output: Linear<B>,
    heads: usize,
    precision: Precision,
}

impl<B: Ops> Attention<B> {
    /// Builds it at the width of `config`.
    pub fn new(scope: Scope<B>, config: &TransformerConfig) -> Result<Self, Error> {
        let build_linear = |name| Linear::new(scope.push_prefix(name), config.width, config.width);
        Ok(Self {
            query: build_linear("query")?,
            key: build_linear("key")?,
            value: build_linear("value")?,
            output: Linear::with_dropout(scope.push_prefix("output"), config.width, config.width)?,
            heads: config.heads,
            precision: scope.get_precision(),
        })
    }

    /// Keys from `positioned`, which is `x` with its positions, and values from `x`.
    pub fn keys_and_values(&self, positioned: Tensor<B, 2>, x: Tensor<B, 2>) -> [Tensor<B, 2>; 2] {
        Linear::forward_group([(&self.key, positioned), (&self.value, x)])
    }

    /// The keys, values and queries of self-attention.
    fn project(&self, [x, positioned]: [Tensor<B, 2>; 2]) -> [Tensor<B, 2>; 3] {
        Linear::forward_group([(&self.key, positioned.clone()), (&self.value, x), (&self.query, positioned)])
    }

    /// Queries from `positioned`.
    pub fn queries(&self, positioned: Tensor<B, 2>) -> Tensor<B, 2> {
        self.query.forward(positioned)
    }

    /// What each of the `queries` gathers from its span of keys and values.
    pub fn attend(
        &self,
        queries: Tensor<B, 2>,
        [keys, values]: [Tensor<B, 2>; 2],
        spans: &[Range<usize>],
        epilogue: Epilogue<B, 2>,
    ) -> Tensor<B, 2> {
        self.output
            .forward_fused(<B as Ops>::attention(queries, keys, values, self.heads, spans, self.precision), epilogue)
    }
}

/// The non-linearity of a feed-forward block.
#[derive(Clone, Copy, Debug)]
pub enum Activation {
    /// Fused into the layer before it.
    Relu,
    /// The exact GELU.
    Gelu,
}

/// Two dense layers around an activation.
#[derive(Clone, Debug)]
struct FeedForward<B: Ops> {
    activation: Activation,
    widen: Linear<B>,
    narrow: Linear<B>,
}

impl<B: Ops> FeedForward<B> {
    fn new(scope: &Scope<B>, config: &TransformerConfig, activation: Activation) -> Result<Self, Error> {
        Ok(Self {
            activation,
            widen: Linear::with_dropout(scope.push_prefix("widen"), config.width, config.hidden)?,
            narrow: Linear::with_dropout(scope.push_prefix("narrow"), config.hidden, config.width)?,
        })
    }

    /// `x + block(norm(x))`.
    fn residual(&self, norm: &LayerNorm<B>, x: Tensor<B, 2>) -> Tensor<B, 2> {
        let normalized = norm.forward(x.clone());
        let hidden = match self.activation {
            Activation::Relu => self.widen.forward_fused(normalized, Epilogue::Relu),
            Activation::Gelu => <B as Ops>::gelu(self.widen.forward(normalized)),
        };
        self.narrow.forward_fused(hidden, Epilogue::Add(x))
    }
}

#[derive(Clone, Debug)]
struct EncoderLayer<B: Ops> {
    norms: [LayerNorm<B>; 2],
    attention: Attention<B>,
    feed_forward: FeedForward<B>,
}

/// A stack of encoder layers, and its final normalisation.
#[derive(Clone, Debug)]
pub struct Encoder<B: Ops> {
    layers: Vec<EncoderLayer<B>>,
    norm: LayerNorm<B>,
}

impl<B: Ops> Encoder<B> {
    /// Builds the stack, which may have no layers.
    pub fn new(scope: Scope<B>, config: &TransformerConfig, activation: Activation) -> Result<Self, Error> {
        let layer = |index| {
            let scope = scope.push_prefix(index);
            let norm = |name| LayerNorm::new(scope.push_prefix(name), config.width);
            Ok(EncoderLayer {
                norms: [norm("norm1")?, norm("norm2")?],
                attention: Attention::new(scope.push_prefix("attention"), config)?,
                feed_forward: FeedForward::new(&scope, config, activation)?,
            })
        };
        let layers = (0..config.layers).map(layer).collect::<Result<_, Error>>()?;
        Ok(Self { layers, norm: LayerNorm::new(scope.push_prefix("norm"), config.width)? })
    }

    /// The final states of the rows `x`, each of which sees its span. `positions` are added to every query and key.
    pub fn forward(
        &self,
        mut x: Tensor<B, 2>,
        positions: Option<Tensor<B, 2>>,
        spans: &[Range<usize>],
    ) -> Tensor<B, 2> {
        for EncoderLayer { norms, attention, feed_forward } in &self.layers {
            let [keys, values, queries] = attention.project(norms[0].forward_positioned(x.clone(), &positions));
            x = feed_forward.residual(&norms[1], attention.attend(queries, [keys, values], spans, Epilogue::Add(x)));
        }
        self.norm.forward(x)
    }
}

/// How a decoder layer looks at the image: the one part in which layouts differ.
pub trait CrossAttention<B: Ops> {
    /// What it looks at, and where it may leave a record of where it looked.
    type Context<'a>;

    /// `residual`, plus what the rows of `x` see in layer number `layer`.
    fn forward(
        &self,
        layer: usize,
        x: Tensor<B, 2>,
        residual: Tensor<B, 2>,
        context: &mut Self::Context<'_>,
    ) -> Tensor<B, 2>;
}

#[derive(Clone, Debug)]
struct Layer<B: Ops, C> {
    norms: [LayerNorm<B>; 3],
    attention: Attention<B>,
    cross: C,
    feed_forward: FeedForward<B>,
}

/// A stack of decoder layers, and its final normalisation.
#[derive(Clone, Debug)]
pub struct Decoder<B: Ops, C> {
    layers: Vec<Layer<B, C>>,
    norm: LayerNorm<B>,
}

impl<B: Ops, C: CrossAttention<B>> Decoder<B, C> {
    /// Builds the stack; `cross` builds one layer's cross-attention.
    pub fn new(
        scope: Scope<B>,
        config: &TransformerConfig,
        cross: impl Fn(Scope<B>) -> Result<C, Error>,
    ) -> Result<Self, Error> {
        let layer = |index| {
            let scope = scope.push_prefix(index);
            let norm = |name| LayerNorm::new(scope.push_prefix(name), config.width);
            Ok(Layer {
                norms: [norm("norm1")?, norm("norm2")?, norm("norm3")?],
                attention: Attention::new(scope.push_prefix("attention"), config)?,
                cross: cross(scope.push_prefix("cross"))?,
                feed_forward: FeedForward::new(&scope, config, Activation::Relu)?,
            })
        };
        let layers = (0..config.layers).map(layer).collect::<Result<_, Error>>()?;
        Ok(Self { layers, norm: LayerNorm::new(scope.push_prefix("norm"), config.width)? })
    }

    /// Each layer's cross-attention.
    pub fn list_cross_attentions(&self) -> impl Iterator<Item = &C> {
        self.layers.iter().map(|layer| &layer.cross)
    }

    /// The final states of the rows `x`. `positions` are added to every query and key.
    pub fn forward(
        &self,
        mut x: Tensor<B, 2>,
        positions: Option<Tensor<B, 2>>,
        mut attention_spans: AttentionSpans<B>,
        context: &mut C::Context<'_>,
    ) -> Tensor<B, 2> {
        for (index, layer) in self.layers.iter().enumerate() {
            let [keys, values, queries] =
                layer.attention.project(layer.norms[0].forward_positioned(x.clone(), &positions));
            let keys_and_values = attention_spans.update_cache(index, [keys, values]);
            x = layer.attention.attend(queries, keys_and_values, &attention_spans.spans, Epilogue::Add(x));
            let [_, positioned] = layer.norms[1].forward_positioned(x.clone(), &positions);
            x = layer.cross.forward(index, positioned, x, context);
            x = layer.feed_forward.residual(&layer.norms[2], x);
        }
        self.norm.forward(x)
    }
}
