//! The errors of reading and writing images, labels and lexicons.

use std::io;
use std::path::{Path, PathBuf};

use crate::document::format_page_name;
use crate::picture::{MAX_PIXELS, MAX_SIDE};

/// A file that cannot be used, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file or page is damaged, encrypted, or in an unsupported format.
    #[error("{}: {reason}", format_page_name(path, *page))]
    Decode {
        /// The file.
        path: PathBuf,
        /// The page, counted from 1, if the file has pages.
        page: Option<u32>,
        /// What the decoder found.
        reason: String,
    },
    /// The image exceeds [`MAX_PIXELS`] or [`MAX_SIDE`].
    #[error(
        "{}: {width}x{height} exceeds the limit of {} megapixels and {MAX_SIDE} pixels a side; scale it down or split it",
        format_page_name(path, *page),
        MAX_PIXELS / 1_000_000
    )]
    TooLarge {
        /// The file.
        path: PathBuf,
        /// The page, counted from 1, if the file has pages.
        page: Option<u32>,
        /// The width in its header.
        width: u32,
        /// The height in its header.
        height: u32,
    },
    /// A file or directory does not hold what it should.
    #[error("{}{}: {problem}", path.display(), line.map(|n| format!(":{n}")).unwrap_or_default())]
    Content {
        /// The file or directory.
        path: PathBuf,
        /// The line, counted from 1, if the error has one.
        line: Option<usize>,
        /// What is wrong, and the remedy.
        problem: String,
    },
}

impl Error {
    /// Names the file in an I/O error: `fs::read(path).map_err(Error::io(path))`.
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// A problem with a file or directory as a whole.
    pub fn content(path: &Path, problem: impl Into<String>) -> Self {
        Self::Content { path: path.to_owned(), line: None, problem: problem.into() }
    }

    /// A problem on one line of a file.
    pub fn at(path: &Path, line: usize, problem: impl Into<String>) -> Self {
        Self::Content { path: path.to_owned(), line: Some(line), problem: problem.into() }
    }
}
