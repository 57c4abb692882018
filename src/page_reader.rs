//! A model with its lexicon and reading order: what `seqdet run` and the Python package apply to each page.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::ThreadPool;
use seqdet_data::document::Document;
use seqdet_data::export::CsvSchema;
use seqdet_data::reading::ReadingOrder;
use seqdet_data::{Instance, Record, RgbImage, hierarchy};
use seqdet_framework::task::{Content, Location, Task};
use seqdet_framework::{DetectOptions, Detector, Device};

use crate::args::{Corrector, LexiconFlags, ModelFlags, one_of};
use crate::batch_runner;

/// The flags that configure a [`PageReader`].
#[derive(clap::Args, Debug)]
pub struct ReaderArgs {
    #[command(flatten)]
    model: ModelFlags,
    /// Reads text that stands side by side across rows or down columns [default: chosen for each part of a page]
    #[arg(long, value_name = "ORDER", value_parser = one_of::<ReadingOrder>())]
    reading_order: Option<ReadingOrder>,
    #[command(flatten)]
    lexicon: LexiconFlags,
}

/// Finds the instances on pages. Threads may share it.
pub struct PageReader {
    task: Task,
    detector: Detector,
    options: DetectOptions,
    corrector: Corrector,
    reading_order: Option<ReadingOrder>,
}

impl PageReader {
    /// Loads the model and the lexicon that `args` name.
    pub fn new(args: &ReaderArgs, device: Device) -> Result<Self> {
        let task = args.model.task()?;
        let has_words = task.content() == Content::Text;
        ensure!(
            has_words || args.reading_order.is_none(),
            "{} finds no words, so it takes no --reading-order",
            task.name()
        );
        Ok(Self {
            task,
            corrector: args.lexicon.corrector(task, None)?,
            detector: args.model.detector(device)?,
            options: args.model.options(),
            reading_order: args.reading_order,
        })
    }

    /// Reads `pages` on `pool`, and passes each page's record or error to `deliver`, in order.
    ///
    /// A page is a document and one of its [selected pages](Document::select_pages). An error of `deliver` ends reading.
    pub fn read_pages(
        &self,
        pages: impl ExactSizeIterator<Item = Result<(Arc<Document>, Option<u32>)>>,
        pool: &ThreadPool,
        deliver: impl FnMut(Result<Record>) -> Result<()>,
    ) -> Result<()> {
        let load = |page: Result<(Arc<Document>, Option<u32>)>| {
            let (document, page) = page?;
            Ok((Record { image: document.path().into(), page, ..Record::default() }, document.read_page(page)?))
        };
        let process = |record: Record, image: RgbImage, instances| {
            Ok(Record {
                instances: self.postprocess(&record.image, instances)?,
                size: Some(image.dimensions()),
                ..record
            })
        };
        batch_runner::detect_in_order(Some(pool), pages, self.detector_with_options(), load, process, deliver)
    }

    pub(crate) fn task(&self) -> Task {
        self.task
    }

    /// The columns and classes of this model's results in the CSV formats.
    pub(crate) fn build_csv_schema(&self, has_pages: bool) -> CsvSchema {
        let has_text = self.task.content() == Content::Text;
        CsvSchema {
            has_pages,
            has_text,
            has_labels: !has_text || self.task.attributes().contains(&"label"),
            has_boxes: matches!(self.task.location(), Location::Shape(_)),
            classes: self.detector.list_classes().to_vec(),
        }
    }

    pub(crate) fn detector_with_options(&self) -> (&Detector, DetectOptions) {
        (&self.detector, self.options)
    }

    /// Applies the lexicon and the reading order to the `instances` that were detected in the file at `path`.
    pub(crate) fn postprocess(&self, path: &Path, mut instances: Vec<Instance>) -> Result<Vec<Instance>> {
        self.corrector.correct(path, &mut instances)?;
        Ok(match self.reading_order {
            Some(order) => hierarchy::arrange_in_order(instances, order),
            None => instances,
        })
    }
}
