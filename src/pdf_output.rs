//! The searchable PDF files of `seqdet run --format pdf`, which are written as their pages arrive.

use anyhow::{Context, Result, ensure};
use seqdet_data::atomic_file::AtomicFile;
use seqdet_data::document::{Document, SearchablePage, SearchablePdf};

use crate::batch_runner;
use crate::output_directory::{OutputDirectory, OutputKind};

/// One file is open at a time. A file that fails is reported, and the others are still written.
pub struct PdfOutput<'a> {
    directory: &'a OutputDirectory,
    /// The stem of the open file, and its writer or its first error.
    current: Option<(String, Result<SearchablePdf<AtomicFile>>)>,
    failure_count: usize,
}

fn format_name(stem: &str) -> String {
    format!("{stem}.pdf")
}

impl<'a> PdfOutput<'a> {
    pub fn new(directory: &'a OutputDirectory) -> Self {
        Self { directory, current: None, failure_count: 0 }
    }

    /// Fails if the file of `stem` must not be replaced, so that its pages are not read in vain.
    pub fn check_destination(&self, stem: &str) -> Result<()> {
        self.directory.check_destination(&format_name(stem), |existing| OutputKind::SEARCHABLE_PDF.is_signed(existing))
    }

    /// Adds a `page` of `document` to the file of `stem`. A new `stem` completes the previous file.
    pub fn add_page(&mut self, stem: &str, document: &Document, page: SearchablePage) {
        if self.current.as_ref().is_some_and(|(current_stem, _)| current_stem != stem) {
            self.complete_file();
        }
        let (stem, writer) = self.current.take().unwrap_or_else(|| {
            let file = self.directory.create_file(&format_name(stem));
            (stem.to_owned(), file.map(|file| SearchablePdf::new(document, file)))
        });
        self.current = Some((stem, writer.and_then(|mut writer| Ok(writer.add_page(page).map(|()| writer)?))));
    }

    /// Completes the last file. Fails if any file could not be written.
    pub fn finish(mut self) -> Result<()> {
        self.complete_file();
        ensure!(self.failure_count == 0, "{} PDF files could not be written", self.failure_count);
        Ok(())
    }

    fn complete_file(&mut self) {
        let Some((stem, writer)) = self.current.take() else { return };
        let commit = || {
            let file = writer?.finish()?;
            self.check_destination(&stem)?;
            OutputKind::SEARCHABLE_PDF.commit_pdf(file)
        };
        if let Err(error) = commit().with_context(|| format_name(&stem)) {
            batch_runner::print_message(format_args!("error: {error:#}"));
            self.failure_count += 1;
        }
    }
}
