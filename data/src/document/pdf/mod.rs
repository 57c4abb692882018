//! Rendering PDF pages with `hayro`.

mod analysis;
mod validation;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use hayro::hayro_interpret::{InterpreterSettings, InterpreterWarning};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{DecryptionError, LoadPdfError, Pdf, PdfData};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::RgbImage;

use crate::picture::DecodeError;
pub(super) use analysis::PageAnalysis;

/// Readers accept a header anywhere in this many bytes at the start of a file.
const HEADER_SEARCH_BYTES: usize = 1024;

pub(super) fn is_pdf(prefix: &[u8]) -> bool {
    let prefix = &prefix[..prefix.len().min(HEADER_SEARCH_BYTES)];
    image::guess_format(prefix).is_err() && memchr::memmem::find(prefix, b"%PDF-").is_some()
}

pub(super) fn count_pages(data: PdfData) -> Result<u32, DecodeError> {
    validation::check_trailer(data.as_ref())?;
    with_pdf(data, |pdf| {
        validation::check_page_tree(pdf)?;
        Ok(pdf.pages().len() as u32)
    })
}

pub(super) fn analyze_page(data: PdfData, index: usize) -> Result<PageAnalysis, DecodeError> {
    with_pdf(data, |pdf| PageAnalysis::new(get_page(pdf, index)?, false))
}

pub(super) fn render_page(data: PdfData, index: usize) -> Result<RgbImage, DecodeError> {
    with_pdf(data, |pdf| {
        let page = get_page(pdf, index)?;
        validation::check_content(page)?;
        let (width, height) = PageAnalysis::new(page, true)?.size;
        let (page_width, page_height) = page.render_dimensions();
        // The renderer truncates the scaled size, so the scale errs upwards by a fraction of a pixel.
        let pixmap_settings = PixmapSettings {
            x_scale: (width as f32 + 0.02) / page_width,
            y_scale: (height as f32 + 0.02) / page_height,
            bg_color: WHITE,
        };
        let failure = Arc::new(OnceLock::new());
        let sink = Arc::clone(&failure);
        let warning_sink = Arc::new(move |warning: InterpreterWarning| match warning {
            InterpreterWarning::ImageDecodeFailure => _ = sink.set("an image cannot be decoded"),
            InterpreterWarning::UnsupportedFont => _ = sink.set("a font cannot be loaded"),
            _ => {}
        });
        let settings = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };
        let pixmap = hayro::render(page, &RenderCache::new(), &settings, &RenderSettings::default(), &pixmap_settings);
        if let Some(detail) = failure.get() {
            return Err(make_damage_error(detail));
        }
        let mut image = RgbImage::new(pixmap.width().into(), pixmap.height().into());
        for (target, source) in image.as_chunks_mut().0.iter_mut().zip(pixmap.data()) {
            *target = [source.r, source.g, source.b];
        }
        Ok(image)
    })
}

/// Parses the cross-reference table and the page tree, and calls `read`.
///
/// A parsed file caches what its pages decode, so none is kept from one page to the next.
fn with_pdf<T>(data: PdfData, read: impl FnOnce(&Pdf) -> Result<T, DecodeError>) -> Result<T, DecodeError> {
    let parse_and_read = || match Pdf::new(data) {
        Ok(pdf) => read(&pdf),
        Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected)) => Err(DecodeError::Invalid(
            "the PDF is encrypted with a password; save a copy without one, as `qpdf --decrypt` does".into(),
        )),
        Err(LoadPdfError::Decryption(error)) => Err(DecodeError::Invalid(format!("the PDF is encrypted: {error}"))),
        Err(LoadPdfError::Invalid) => Err(make_damage_error("it has no readable page tree")),
    };
    panic::catch_unwind(AssertUnwindSafe(parse_and_read))
        .unwrap_or_else(|_| Err(make_damage_error("the renderer failed on it")))
}

fn get_page(pdf: &Pdf, index: usize) -> Result<&Page<'_>, DecodeError> {
    pdf.pages().get(index).ok_or_else(|| make_damage_error("the page is missing"))
}

fn make_damage_error(detail: &str) -> DecodeError {
    DecodeError::Invalid(format!("the PDF is damaged: {detail}"))
}
