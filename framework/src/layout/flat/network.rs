//! The flat network: an encoder and a decoder.

use seqdet_kernels::Ops;

use super::tokenizer::Tokenizer;
use super::{FlatConfig, decoder, encoder};
use crate::Error;
use crate::nn::Scope;
use crate::schema::Schema;
use crate::task::Task;

/// The flat network.
pub struct Network<B: Ops> {
    pub(super) encoder: encoder::Encoder<B>,
    pub(super) decoder: decoder::Decoder<B>,
    pub(super) config: FlatConfig,
    schema: Schema,
}

impl<B: Ops> Network<B> {
    pub fn new(scope: Scope<B>, config: &FlatConfig, schema: &Schema) -> Result<Self, Error> {
        let scope = scope.with_dropout(config.dropout);
        Ok(Self {
            encoder: encoder::Encoder::new(&scope, config)?,
            decoder: decoder::Decoder::new(&scope, config, schema)?,
            config: config.clone(),
            schema: schema.clone(),
        })
    }

    /// The grammar of `task`, and which of the model's tasks it is.
    pub(super) fn tokenizer(&self, task: Task) -> (Tokenizer<'_>, usize) {
        let index = self.schema.get_task_index(task);
        (Tokenizer::new(&self.config, &self.schema, task), index)
    }
}
