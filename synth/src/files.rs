//! Expands a configuration's paths into files.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::SynthError;

/// A setting that names files or directories of one kind.
pub(crate) struct FileSetting {
    pub name: &'static str,
    /// What its files are, for messages.
    pub expected: &'static str,
    /// The extensions that are taken from directories.
    pub extensions: &'static [&'static str],
}

impl FileSetting {
    /// `path` itself if it is a file, or else the matching files below it, sorted. Never empty.
    pub fn expand(&self, path: &Path) -> Result<Vec<PathBuf>, SynthError> {
        if !path.metadata().map_err(|cause| self.make_read_error(path, cause))?.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let entries = WalkDir::new(path).follow_links(true).sort_by_file_name();
        let files: Vec<PathBuf> = (entries.into_iter().flatten())
            .filter(|entry| entry.file_type().is_file() && self.has_extension(entry.path()))
            .map(walkdir::DirEntry::into_path)
            .collect();
        if files.is_empty() { Err(self.make_empty_error(path)) } else { Ok(files) }
    }

    fn has_extension(&self, file: &Path) -> bool {
        let extension = file.extension().unwrap_or_default();
        self.extensions.iter().any(|accepted| extension.eq_ignore_ascii_case(accepted))
    }

    pub fn make_read_error(&self, path: &Path, cause: io::Error) -> SynthError {
        SynthError::Read { setting: self.name, path: path.to_owned(), cause }
    }

    pub fn make_empty_error(&self, path: &Path) -> SynthError {
        SynthError::NothingUsable { setting: self.name, path: path.to_owned(), expected: self.expected }
    }
}
