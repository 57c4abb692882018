//! Searchable PDF files: the pages as they were, under an invisible text layer.

mod font;
mod image_encoding;
mod image_pages;
mod overlay;
mod text_layer;

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use image::RgbImage;
use lopdf::{Dictionary, Stream};
use serde::{Deserialize, Serialize};

use super::{Document, Kind, pdf};
use crate::{Instance, geometry};
use image_pages::{ImagePage, ImagePageWriter};
use overlay::Overlay;

/// One page's part of a [`SearchablePdf`]. Pages can be prepared in parallel, also by other processes.
#[derive(Deserialize, Serialize)]
pub struct SearchablePage(PageContent);

#[derive(Deserialize, Serialize)]
enum PageContent {
    /// A page of a PDF input, and the text to draw over it.
    Overlay {
        index: usize,
        text_layer: Option<String>,
    },
    Image(ImagePage),
}

impl SearchablePage {
    /// Prepares `page` of `document`, given the `image` that it decodes to and the `words` found in that.
    pub fn new(
        document: &Document,
        page: Option<u32>,
        image: &RgbImage,
        words: &[Instance],
    ) -> Result<Self, crate::Error> {
        document.with_page(page, |index| {
            if document.kind != Kind::Pdf {
                return Ok(Self(PageContent::Image(ImagePage::new(document, index, image, words)?)));
            }
            let analysis = pdf::analyze_page(document.source.map()?, index)?;
            let is_new = |word: &&Instance| {
                let outline = word.extent();
                !analysis.glyph_centers.iter().any(|&center| geometry::contains(&outline, center))
            };
            let words: Vec<_> = words.iter().filter(|word| !analysis.has_text && is_new(word)).cloned().collect();
            let text_layer = text_layer::build_content(&words, analysis.to_user_space);
            Ok(Self(PageContent::Overlay { index, text_layer }))
        })
    }
}

/// Writes one document as a searchable PDF.
///
/// A PDF input is copied and updated incrementally. Other inputs become a new PDF, which is written page by page.
pub struct SearchablePdf<W> {
    output: W,
    writer: Writer,
}

enum Writer {
    Overlay(Overlay),
    Images(ImagePageWriter),
}

impl<W: Write> SearchablePdf<W> {
    /// Starts the searchable copy of `document`.
    pub fn new(document: &Document, output: W) -> Self {
        let writer = match document.kind {
            Kind::Pdf => Writer::Overlay(Overlay::new(document)),
            _ => Writer::Images(ImagePageWriter::new()),
        };
        Self { output, writer }
    }

    /// Adds a page of the same document. Pages of an image file appear in the order in which they are added.
    pub fn add_page(&mut self, page: SearchablePage) -> io::Result<()> {
        match (&mut self.writer, page.0) {
            (Writer::Overlay(overlay), PageContent::Overlay { index, text_layer }) => {
                let stream = text_layer.map(|content| compress_stream(Dictionary::new(), content.as_bytes()));
                overlay.text_layers.extend(stream.map(|stream| (index, stream)));
                Ok(())
            }
            (Writer::Images(writer), PageContent::Image(page)) => writer.write_page(&mut self.output, page),
            _ => Err(io::Error::other("the page belongs to another document")),
        }
    }

    /// Completes the file, and returns the output.
    pub fn finish(mut self) -> io::Result<W> {
        match self.writer {
            Writer::Overlay(overlay) => overlay.write(&mut self.output)?,
            Writer::Images(writer) => writer.finish(&mut self.output)?,
        }
        Ok(self.output)
    }
}

/// A Flate-compressed stream. `lopdf` compresses at level 9, which takes seconds on a scanned page.
fn compress_stream(mut dictionary: Dictionary, data: &[u8]) -> Stream {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    let compressed = encoder.write_all(data).and_then(|()| encoder.finish()).expect("writing to memory cannot fail");
    dictionary.set("Filter", "FlateDecode");
    Stream::new(dictionary, compressed)
}
