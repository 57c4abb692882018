//! Durable annotations. Done images are in the labels file and started ones in the hidden drafts file, so no command
//! that reads labels can see unfinished work.
//!
//! Each file is replaced atomically. An image that changes its status is added to one file before it is removed from
//! the other, and the labels file takes precedence, so a crash between the two leaves the old or the new state.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};
use std::time::SystemTime;

use seqdet_data::atomic_file::AtomicFile;
use seqdet_data::{Error as DataError, text_file};

use crate::Error;
use crate::annotation::{Annotation, Line, Status};
use crate::catalog::Catalog;
use crate::paths::Paths;

#[derive(Clone, Default)]
pub struct Entry {
    /// Absent for a new image.
    pub annotation: Option<Arc<Annotation>>,
    /// The store's revision when the entry last changed.
    pub revision: u64,
}

impl Entry {
    pub fn get_status(&self) -> Status {
        self.annotation.as_ref().map_or(Status::New, |annotation| annotation.status)
    }
}

pub enum SaveOutcome {
    Saved(Entry),
    /// The entry has changed since the revision that the edit was based on.
    Conflict(Entry),
}

/// A file's length and modification time, or `None` if it is absent.
type FileStamp = Option<(u64, SystemTime)>;

struct Writer {
    labels_stamp: FileStamp,
    revision: u64,
    /// Whether the files hold all entries. Imported ones are written with the first change.
    is_synchronized: bool,
}

pub struct Store {
    pub paths: Paths,
    /// By the index of the image. Readers do not wait for the disk.
    entries: RwLock<Vec<Entry>>,
    /// The annotations of images that are not in the directory now. They are written back unchanged.
    orphans: Vec<Annotation>,
    writer: Mutex<Writer>,
    _lock: File,
}

impl Store {
    pub fn open(paths: Paths, catalog: &Catalog, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let lock = acquire_lock(&paths)?;
        let labels_stamp = read_stamp(&paths.labels_file);
        let mut entries = vec![Entry::default(); catalog.images.len()];
        let mut orphans = Vec::new();
        for (status, file) in [(Status::Started, &paths.get_drafts_file()), (Status::Done, &paths.labels_file)] {
            for (line_number, annotation) in read_annotations(file, status)? {
                let Line { image, page, .. } = &annotation.line;
                match catalog.find_index(&paths.get_base_directory().join(image), *page) {
                    Some(index) if entries[index].get_status() == status => {
                        let problem = format!("{image} is labelled more than once; merge its lines");
                        return Err(DataError::at(file, line_number, problem).into());
                    }
                    Some(index) => entries[index].annotation = Some(annotation.into()),
                    None => orphans.push(annotation),
                }
            }
        }
        if let Some(first) = orphans.first() {
            let (count, name) = (orphans.len(), &first.line.image);
            warnings.push(format!("missing images, whose labels are kept: {count}, such as {name}"));
        }
        let writer = Writer { labels_stamp, revision: 0, is_synchronized: false };
        Ok(Self { paths, entries: entries.into(), orphans, writer: writer.into(), _lock: lock })
    }

    /// Sets the annotation of an image that has none, in memory only. Returns whether it had none.
    pub fn insert_if_new(&mut self, index: usize, annotation: Annotation) -> bool {
        let slot = &mut self.entries.get_mut().unwrap()[index].annotation;
        let is_new = slot.is_none();
        slot.get_or_insert(annotation.into());
        is_new
    }

    pub fn get_entry(&self, index: usize) -> Entry {
        self.entries.read().unwrap()[index].clone()
    }

    pub fn list_entries(&self) -> Vec<Entry> {
        self.entries.read().unwrap().clone()
    }

    /// Replaces an image's annotation if its revision is still `base_revision`. It is on disk when this returns.
    pub fn save(&self, index: usize, base_revision: u64, annotation: Option<Annotation>) -> Result<SaveOutcome, Error> {
        let mut writer = self.writer.lock().unwrap();
        let mut entries = self.list_entries();
        let previous = entries[index].clone();
        if previous.revision != base_revision {
            return Ok(SaveOutcome::Conflict(previous));
        }
        if read_stamp(&self.paths.labels_file) != writer.labels_stamp {
            return Err(Error::ModifiedExternally(self.paths.labels_file.clone()));
        }
        if !writer.is_synchronized {
            self.write_files(&mut writer, &entries, &[Status::Started, Status::Done])?;
        }
        let entry = Entry { annotation: annotation.map(Arc::new), revision: writer.revision + 1 };
        entries[index] = entry.clone();
        let mut statuses = vec![entry.get_status(), previous.get_status()];
        statuses.dedup();
        self.write_files(&mut writer, &entries, &statuses)?;
        writer.revision = entry.revision;
        self.entries.write().unwrap()[index] = entry.clone();
        Ok(SaveOutcome::Saved(entry))
    }

    /// Writes the file of each of `statuses`, in that order.
    fn write_files(&self, writer: &mut Writer, entries: &[Entry], statuses: &[Status]) -> Result<(), Error> {
        writer.is_synchronized = false;
        for &status in statuses {
            let annotations = entries.iter().filter_map(|entry| entry.annotation.as_deref()).chain(&self.orphans);
            let lines = annotations.filter(|annotation| annotation.status == status).map(|annotation| &annotation.line);
            match status {
                Status::New => {}
                Status::Started => write_lines(&self.paths.get_drafts_file(), lines)?,
                Status::Done => {
                    write_lines(&self.paths.labels_file, lines)?;
                    writer.labels_stamp = read_stamp(&self.paths.labels_file);
                }
            }
        }
        writer.is_synchronized = true;
        Ok(())
    }
}

/// Replaces the file at `path`, or the file that it links to, atomically and durably.
pub fn write_lines<'a>(path: &Path, lines: impl Iterator<Item = &'a Line>) -> Result<(), DataError> {
    let mut bytes = Vec::new();
    lines.for_each(|line| line.write(&mut bytes));
    let target: PathBuf = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    AtomicFile::stage(&target, &bytes)?.sync_and_commit()
}

/// The annotations in a file that may be absent, with their line numbers.
fn read_annotations(path: &Path, status: Status) -> Result<Vec<(usize, Annotation)>, DataError> {
    let text = match text_file::read(path) {
        Err(DataError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        text => text?,
    };
    let lines = (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty());
    let parse_line = |(number, text)| {
        let line = serde_json::from_str(text).map_err(|error| error.to_string().replace("line 1 column", "column"));
        let annotation = line.and_then(|line| Annotation::new(status, line));
        Ok((number, annotation.map_err(|problem| DataError::at(path, number, problem))?))
    };
    lines.map(parse_line).collect()
}

fn read_stamp(path: &Path) -> FileStamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// The system releases the lock when the process ends, however it ends.
fn acquire_lock(paths: &Paths) -> Result<File, Error> {
    let path = paths.state_directory.join("lock");
    let open_file = |()| File::options().append(true).create(true).open(&path);
    let file = fs::create_dir_all(&paths.state_directory).and_then(open_file).map_err(|cause| {
        let problem = format!("cannot write: {cause}; save the labels elsewhere with --labels NEW.jsonl");
        DataError::content(paths.get_base_directory(), problem)
    })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::Locked(paths.labels_file.clone())),
        // Some network file systems have no locks. There, the labels file's stamp detects another writer.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}
