//! The anchored network: its weights and forward passes.

pub mod decoder;
pub mod encoder;
pub mod local_attention;
pub mod suffix;
#[cfg(test)]
mod tests;
pub mod token_pruning;
pub mod vocabulary;

use seqdet_kernels::Ops;

use super::AnchoredConfig;
use crate::Error;
use crate::nn::Scope;
use crate::schema::Schema;

/// The anchored network.
pub struct Network<B: Ops> {
    pub(super) encoder: encoder::Encoder<B>,
    pub(super) decoder: decoder::CursorDecoder<B>,
    pub(super) config: AnchoredConfig,
    pub(super) schema: Schema,
}

impl<B: Ops> Network<B> {
    pub fn new(scope: Scope<B>, config: &AnchoredConfig, schema: &Schema) -> Result<Self, Error> {
        Ok(Self {
            encoder: encoder::Encoder::new(&scope, config, schema)?,
            decoder: decoder::CursorDecoder::new(scope.push_prefix("decoder"), config, schema)?,
            config: config.clone(),
            schema: schema.clone(),
        })
    }

    /// Pixels along the side of a cell.
    pub fn get_cell_side(&self) -> usize {
        self.config.get_cell_side(self.schema.symbols.content())
    }
}
