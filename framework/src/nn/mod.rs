//! The blocks that every layout is built from.

mod backbone;
mod feature_cache;
pub mod hub;
mod kv_cache;
mod layers;
mod parameter_store;
pub mod state_dict;
mod transformer;

pub use backbone::{Backbone, BackboneConfig};
pub use kv_cache::{AttentionSpans, KvCache};
pub use layers::{ConvNorm, Embedding, LayerNorm, Linear, TokenHead, channel_dropout, dropout};
pub use parameter_store::{Init, Parameter, Role, Scope, Store};
pub use transformer::{Activation, Attention, CrossAttention, Decoder, Encoder, TransformerConfig};
