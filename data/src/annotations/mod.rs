//! Reading labels in every supported format. `docs/formats.md` describes them.
//!
//! `discovery` selects the label files of a split. A parser turns one file into records that name
//! their images as the file does. `loader` then resolves the images and normalises the instances.

mod coco;
mod coordinates;
mod csv;
mod cvat;
mod discovery;
mod format;
mod hiertext;
mod icdar;
mod image_matching;
mod image_resolver;
pub mod jsonl;
mod label_studio;
mod labelme;
mod loader;
mod paddleocr;
mod parse_context;
mod shapes;
mod split;
mod spts;
pub mod statistics;
#[cfg(test)]
mod tests;
mod transcriptions;
mod voc;
mod xml;
mod yolo;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Error, Record};
pub use coordinates::PixelFrame;
pub use discovery::{EDITED_LABELS_FILE, Sources};
pub use format::Format;
pub use image_matching::match_images;
use parse_context::Origin;
pub use split::Split;

/// How labels are read.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// The format; `None` detects it.
    pub format: Option<Format>,
    /// The part that is read of a data set with splits.
    pub split: Split,
    /// Directories that are searched for images before the usual ones.
    pub image_directories: Vec<PathBuf>,
    /// The pixels that coordinates count in EXIF-rotated images; `None` follows the format.
    pub pixel_frame: Option<PixelFrame>,
}

/// The records that were read, with everything that could not be.
#[derive(Debug, Default)]
pub struct Labels {
    /// One record for each image. An image that was not found keeps the name in its labels.
    pub records: Vec<Record>,
    /// The formats that were read.
    pub formats: BTreeSet<Format>,
    /// The files that were read, and those that were left out.
    pub sources: Sources,
    /// The regions, lines and files that could not be read.
    pub problems: Vec<Error>,
    /// Fields that were not read, and assumptions that were made.
    pub warnings: Vec<Error>,
    /// The source location of each record.
    origins: Vec<Origin>,
}

impl Labels {
    /// The records, or the first problem.
    pub fn strict(self) -> Result<Vec<Record>, Error> {
        self.problems.into_iter().next().map_or(Ok(self.records), Err)
    }
}

/// Reads a label file or a directory of them, in a format that is named or detected.
///
/// Instances are in pixels of the upright image, have NFC text, and have a point wherever they
/// have a shape. Of a data set with splits, this reads the training split.
pub fn read(path: &Path, format: Option<Format>) -> Result<Vec<Record>, Error> {
    load(path, &LoadOptions { format, split: Split::Training, ..LoadOptions::default() })?.strict()
}

/// As [`read`], but with options, and continues past damaged lines and files and lists them.
pub fn load(path: &Path, options: &LoadOptions) -> Result<Labels, Error> {
    loader::load(path, options)
}

/// As [`load`], but a directory or a split without labels gives no records, and no error.
pub fn load_if_present(path: &Path, options: &LoadOptions) -> Result<Labels, Error> {
    loader::load_if_present(path, options)
}
