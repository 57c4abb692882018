//! Inference in the anchored layout. `text_pipeline` lists the stages, and each stage has a file.

mod atlas;
mod confidence;
mod config;
mod context;
mod decoding;
mod encoding;
mod ensembling;
mod forced_alignment;
mod hypothesis;
mod level_selection;
mod levels;
mod object_clusters;
mod object_pipeline;
mod object_search;
mod object_tiles;
mod overlap;
mod page_rotation;
mod pyramid;
mod rectification;
mod refinement;
mod regions;
mod rescoring;
mod scripts;
#[cfg(test)]
mod testing;
mod text_pipeline;

pub use config::InferenceConfig;
use encoding::Canvas;
use hypothesis::{Hypothesis, Peak, Request};
use pyramid::FeaturePyramid;
pub use rectification::RectifiedRoi;

use super::AnchoredConfig;
use crate::schema::Schema;
use crate::task::Task;

/// The two things that the stages need of a network. Tests supply a fake one.
pub trait Recognizer: Sync {
    /// The memory: a row for all that is not encoded, then a row for each cell.
    type Features: Send;

    /// The features and both heatmap scores of the kept cells of `canvases`, in order.
    fn encode(&self, canvases: &[Canvas]) -> (Self::Features, Vec<[f32; 2]>);

    /// Decodes a stream for each of `requests`, with its shape for `task`. One that is pruned at once gives nothing.
    fn decode(
        &self,
        pyramid: &FeaturePyramid<Self::Features>,
        requests: &[Request],
        task: Option<Task>,
    ) -> Vec<Hypothesis>;
}

/// A network with all that its inference depends on.
pub struct Pipeline<'a, R> {
    recognizer: &'a R,
    schema: &'a Schema,
    config: &'a AnchoredConfig,
    /// See [`DetectOptions::size`](crate::DetectOptions::size).
    size: Option<u32>,
}

impl<R: Recognizer> Pipeline<'_, R> {
    /// Pixels along the side of a cell.
    fn cell_side(&self) -> usize {
        self.config.get_cell_side(self.schema.symbols.content())
    }

    /// Decodes a stream from each of `peaks`.
    fn decode_peaks(&self, pyramid: &FeaturePyramid<R::Features>, peaks: Vec<Peak>, task: Task) -> Vec<Hypothesis> {
        let requests = Vec::from_iter(peaks.into_iter().map(|peak| Request { peak, forced_symbols: None }));
        self.recognizer.decode(pyramid, &requests, Some(task))
    }
}
