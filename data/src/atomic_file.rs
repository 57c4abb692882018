//! Atomic file replacement: after any failure the destination holds its old content, or is still absent.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;

/// The prefix of temporary files. The dot hides them from directory scans.
pub const TEMPORARY_PREFIX: &str = ".seqdet-partial-";

/// A temporary file beside its destination, which [`commit`](Self::commit) renames. Dropping it removes it.
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<NamedTempFile>,
}

impl AtomicFile {
    /// Starts an empty file that will replace `path`.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let mut builder = tempfile::Builder::new();
        // The default mode of a temporary file is 0600; an output follows the umask.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let directory = path.parent().unwrap_or(path);
        let file = builder.prefix(TEMPORARY_PREFIX).tempfile_in(directory).map_err(|cause| make_error(path, cause))?;
        Ok(Self { path: path.to_owned(), writer: BufWriter::new(file) })
    }

    /// Starts a file that will replace `path`, and writes `bytes` to it.
    pub fn stage(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let mut file = Self::create(path)?;
        file.append(bytes)?;
        file.flush()?;
        Ok(file)
    }

    /// Appends `bytes` through a buffer.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.writer.write_all(bytes).map_err(|cause| make_error(&self.path, cause))
    }

    /// Flushes the buffer, and returns the path of the temporary file.
    pub fn flush(&mut self) -> Result<&Path, Error> {
        self.writer.flush().map_err(|cause| make_error(&self.path, cause))?;
        Ok(self.writer.get_ref().path())
    }

    /// Renames the temporary file to its destination.
    pub fn commit(self) -> Result<(), Error> {
        let file = self.writer.into_inner().map_err(|error| make_error(&self.path, error.into_error()))?;
        file.persist(&self.path).map(drop).map_err(|error| make_error(&self.path, error.error))
    }

    /// As [`commit`](Self::commit), after an `fsync`, so that the file also survives a power failure.
    pub fn sync_and_commit(mut self) -> Result<(), Error> {
        self.flush()?;
        self.writer.get_ref().as_file().sync_all().map_err(Error::io(&self.path))?;
        self.commit()
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        AtomicFile::flush(self).map(drop).map_err(io::Error::other)
    }
}

/// Names the destination `path`. `tempfile` names its own file in `cause`, so only the kind is kept.
fn make_error(path: &Path, cause: io::Error) -> Error {
    Error::Io { path: path.to_owned(), cause: io::Error::new(cause.kind(), format!("cannot write: {}", cause.kind())) }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn destination_changes_only_on_commit_and_no_temporary_file_remains() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.txt");
        fs::write(&path, "old").unwrap();
        drop(AtomicFile::stage(&path, b"abandoned").unwrap());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        AtomicFile::stage(&path, b"new").unwrap().commit().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn error_names_the_destination() {
        let directory = tempfile::tempdir().unwrap();
        let error = AtomicFile::create(&directory.path().join("absent/a.txt")).err().unwrap().to_string();
        assert!(error.contains("a.txt: cannot write") && !error.contains(TEMPORARY_PREFIX), "{error}");
    }
}
