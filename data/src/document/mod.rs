//! Files as sequences of pages: PDF, multi-page TIFF, animations, and single images.
//!
//! A [`Document`] holds no decoded data and no open file. Each page is decoded on its own, on any thread,
//! so memory does not grow with the page count.

mod page_selection;
mod pdf;
mod searchable;
mod source;
#[cfg(test)]
mod tests;

use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::RgbImage;

use crate::picture::{self, DecodeError, animation, tiff};
use crate::{Error, Record};
pub use page_selection::PageSelection;
pub use searchable::{SearchablePage, SearchablePdf};
use source::Source;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Image,
    Animation,
    Tiff,
    Pdf,
}

/// An input file and its pages, which are numbered from 1.
#[derive(Clone, Debug)]
pub struct Document {
    path: PathBuf,
    source: Source,
    kind: Kind,
    page_count: u32,
}

impl Document {
    /// Detects the format of the file at `path`, and counts its pages.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::new(path, Source::open(path).map_err(Error::io(path))?)
    }

    /// As [`Self::open`], for a file in memory. `name` is for messages.
    pub fn from_bytes(bytes: Vec<u8>, name: &Path) -> Result<Self, Error> {
        Self::new(name, Source::Memory(bytes.into()))
    }

    /// As [`Self::open`], for decoded pixels. They are held as an uncompressed TIFF file.
    pub fn from_image(image: &RgbImage, name: &Path) -> Result<Self, Error> {
        Self::from_bytes(tiff::encode(image).map_err(|error| error.locate(name, None))?, name)
    }

    fn new(path: &Path, source: Source) -> Result<Self, Error> {
        let inspect = || -> Result<_, DecodeError> {
            let mut reader = source.open_reader()?;
            let prefix = reader.fill_buf()?;
            Ok(if tiff::is_tiff(prefix) {
                (Kind::Tiff, tiff::list_pages(reader)?.len() as u32)
            } else if pdf::is_pdf(prefix) {
                (Kind::Pdf, pdf::count_pages(source.map()?)?)
            } else {
                match animation::count_frames(reader) {
                    1 => (Kind::Image, 1),
                    frame_count => (Kind::Animation, frame_count),
                }
            })
        };
        let (kind, page_count) = inspect().map_err(|error| error.locate(path, None))?;
        Ok(Self { path: path.into(), source, kind, page_count })
    }

    /// The path or name that it was opened with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of pages or frames.
    pub fn page_count(&self) -> u32 {
        self.page_count
    }

    /// The pages to read, as [`Record::page`] names them: `None` stands for a single image.
    ///
    /// Without a `selection` these are all pages of a document, and the first frame of an animation.
    pub fn select_pages(&self, selection: Option<&PageSelection>) -> Result<Vec<Option<u32>>, Error> {
        let is_selected = |page: &u32| selection.is_none_or(|selection| selection.contains(*page));
        let pages: Vec<_> = (1..=self.page_count).filter(is_selected).map(Some).collect();
        if pages.is_empty() {
            let problem = format!("none of the selected pages exists; the page count is {}", self.page_count);
            return Err(Error::content(&self.path, problem));
        }
        let is_single_image = match self.kind {
            Kind::Pdf => false,
            Kind::Animation => selection.is_none(),
            Kind::Image | Kind::Tiff => self.page_count == 1,
        };
        Ok(if is_single_image { vec![None] } else { pages })
    }

    /// A message that counts the frames of an animation that are not read without a `selection`.
    pub fn describe_unread_frames(&self, selection: Option<&PageSelection>) -> Option<String> {
        (self.kind == Kind::Animation && selection.is_none()).then(|| {
            format!("{}: {} of its {} frames were not read", self.path.display(), self.page_count - 1, self.page_count)
        })
    }

    /// Decodes or renders a page, upright and opaque. `None` is the first page.
    pub fn read_page(&self, page: Option<u32>) -> Result<RgbImage, Error> {
        self.with_page(page, |index| {
            let (header, image) = match self.kind {
                Kind::Pdf => return pdf::render_page(self.source.map()?, index),
                Kind::Animation if page.is_some() => return animation::decode_frame(self.source.open_reader()?, index),
                Kind::Tiff => tiff::Page::open(Cursor::new(self.source.map()?.as_ref()), index)?.decode()?,
                Kind::Image | Kind::Animation => picture::decode_stored(&self.source.read()?)?,
            };
            Ok(header.make_upright(image))
        })
    }

    /// The size of the image that [`Self::read_page`] returns, without decoding it.
    pub fn read_page_size(&self, page: Option<u32>) -> Result<(u32, u32), Error> {
        self.with_page(page, |index| match self.kind {
            Kind::Pdf => Ok(pdf::analyze_page(self.source.map()?, index)?.size),
            Kind::Tiff => Ok(tiff::Page::open(self.source.open_reader()?, index)?.read_header()?.upright()),
            Kind::Image | Kind::Animation => Ok(picture::read_header(self.source.open_reader()?)?.upright()),
        })
    }

    /// Whether the page is searchable already, so that a [`SearchablePdf`] leaves it unchanged.
    pub fn has_text(&self, page: Option<u32>) -> Result<bool, Error> {
        self.with_page(page, |index| {
            Ok(self.kind == Kind::Pdf && pdf::analyze_page(self.source.map()?, index)?.has_text)
        })
    }

    /// Calls `read` with the page's 0-based index, and attributes its error to the page.
    fn with_page<T>(&self, page: Option<u32>, read: impl FnOnce(usize) -> Result<T, DecodeError>) -> Result<T, Error> {
        let result = match page.unwrap_or(1) {
            number if (1..=self.page_count).contains(&number) => read(number as usize - 1),
            _ => Err(DecodeError::Invalid(format!("no such page; the pages are 1 to {}", self.page_count))),
        };
        result.map_err(|error| error.locate(&self.path, page))
    }
}

/// What follows a file's stem in the names of a page's result files: `-page002`, or nothing for a single image.
pub fn format_page_suffix(page: Option<u32>) -> String {
    page.map(|page| format!("-page{page:03}")).unwrap_or_default()
}

/// A page's name in messages and headings: `scan.pdf, page 2`, or only the path of a single image.
pub fn format_page_name(path: &Path, page: Option<u32>) -> String {
    format!("{}{}", path.display(), page.map(|page| format!(", page {page}")).unwrap_or_default())
}

impl Record {
    /// Its path, and its page if it has one, for messages and headings.
    pub fn format_name(&self) -> String {
        format_page_name(&self.image, self.page)
    }

    /// Decodes the image or the page that the record describes.
    pub fn read_image(&self) -> Result<RgbImage, Error> {
        self.open_document()?.map_or_else(|| picture::open(&self.image), |document| document.read_page(self.page))
    }

    /// The size of [`Self::read_image`]'s result, without decoding it.
    pub fn read_image_size(&self) -> Result<(u32, u32), Error> {
        match self.open_document()? {
            Some(document) => document.read_page_size(self.page),
            None => Ok(picture::header(&self.image)?.upright()),
        }
    }

    /// The record's file as a document, unless the record describes a single image.
    fn open_document(&self) -> Result<Option<Document>, Error> {
        if self.page.is_none() && !self.image.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf"))
        {
            return Ok(None);
        }
        let document = Document::open(&self.image)?;
        if self.page.is_none() && document.page_count > 1 {
            let problem = format!("it has {} pages; give its labels a \"page\"", document.page_count);
            return Err(Error::content(&self.image, problem));
        }
        Ok(Some(document))
    }
}
