//! Access to a document's bytes, in a file or in memory.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hayro::hayro_syntax::PdfData;
use memmap2::Mmap;

pub(super) trait Reader: BufRead + Seek {}

impl<T: BufRead + Seek> Reader for T {}

#[derive(Clone, Debug)]
pub(super) enum Source {
    File(PathBuf),
    Memory(Arc<Vec<u8>>),
}

impl Source {
    /// A pipe can be read only once, so it is read at once.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(Self::File(path.into()));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::Memory(bytes.into()))
    }

    pub fn open_reader(&self) -> io::Result<Box<dyn Reader + '_>> {
        Ok(match self {
            Self::File(path) => Box::new(BufReader::new(File::open(path)?)),
            Self::Memory(bytes) => Box::new(Cursor::new(&bytes[..])),
        })
    }

    pub fn read(&self) -> io::Result<Cow<'_, [u8]>> {
        Ok(match self {
            Self::File(path) => fs::read(path)?.into(),
            Self::Memory(bytes) => bytes[..].into(),
        })
    }

    /// All bytes, of which only those that are accessed become resident, and only until the result is dropped.
    #[allow(unsafe_code, reason = "the PDF parser takes a slice, and a scan may be larger than memory")]
    pub fn map(&self) -> io::Result<PdfData> {
        Ok(match self {
            // SAFETY: the mapping is read-only and lasts for one page. As with any mapped file, it relies on no
            // other process writing to the input during that time; seqdet never writes to an input.
            Self::File(path) => Arc::new(unsafe { Mmap::map(&File::open(path)?) }?).into(),
            Self::Memory(bytes) => bytes.clone().into(),
        })
    }
}
