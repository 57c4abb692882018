//! The output layer of all verbs: atomic writes that replace only seqdet's own earlier output of the same kind.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use image::ImageFormat;
use seqdet_data::atomic_file::AtomicFile;
use seqdet_data::visualization::draw;
use seqdet_data::{Error, Instance, RgbImage};

use crate::output_signature;

/// A larger existing file is never loaded to check whether it is seqdet's own.
const MAX_OWN_FILE_BYTES: u64 = 2 << 30;
/// Ends the stem of a drawing that is written among the inputs.
const DRAWING_SUFFIX: &str = ".drawn";

/// What an output file holds, which decides what it may replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    /// A PNG, JPEG, PDF or HTML file, signed with this name. It replaces an unmodified file with the same signature name.
    Signed(&'static str),
    /// Labels or training images. A person may have corrected or used them, so they replace only an identical file.
    Dataset,
}

impl OutputKind {
    pub const DRAWING: Self = Self::Signed("drawing");
    pub const CROP: Self = Self::Signed("crop");
    pub const REPORT: Self = Self::Signed("report");
    pub const SEARCHABLE_PDF: Self = Self::Signed("searchable");

    /// Whether `file` is an unmodified output of this kind.
    pub fn is_signed(self, file: &[u8]) -> bool {
        matches!(self, Self::Signed(name) if output_signature::verify_file(file, name))
    }

    /// Adds this kind's signature to a streamed PDF `file`, and commits it.
    pub fn commit_pdf(self, mut file: AtomicFile) -> Result<()> {
        if let Self::Signed(name) = self {
            output_signature::sign_pdf_in_place(file.flush()?, name)?;
        }
        Ok(file.commit()?)
    }

    /// Writes `bytes` to `path` atomically, with this kind's signature.
    fn write_file(self, path: &Path, bytes: &[u8]) -> Result<()> {
        let file = match self {
            Self::Signed(name) => AtomicFile::stage(path, &output_signature::sign_file(bytes, name)),
            Self::Dataset => AtomicFile::stage(path, bytes),
        };
        Ok(file?.commit()?)
    }
}

/// Fails if something exists at `path`, unless it is a regular file whose content satisfies `is_own`.
pub fn ensure_replaceable(path: &Path, is_own: impl FnOnce(&[u8]) -> bool) -> Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let is_loadable = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_OWN_FILE_BYTES);
    if is_loadable && is_own(&fs::read(path).map_err(Error::io(path))?) { Ok(()) } else { refuse_replacement(path) }
}

/// The error for a `path` that must not be replaced.
pub fn refuse_replacement(path: &Path) -> Result<()> {
    bail!(
        "{} exists and is not an unmodified output of this command, so it is never replaced; remove it or choose another path",
        path.display()
    )
}

/// A single signed output that a flag names. It is checked before the work starts, and written after it.
pub struct OutputFile {
    path: PathBuf,
    kind: OutputKind,
}

impl OutputFile {
    /// Fails if a file of `kind` cannot be written at `path`.
    pub fn reserve(path: &Path, kind: OutputKind) -> Result<Self> {
        let file = Self { path: path.to_owned(), kind };
        if !file.is_stream() {
            file.check_destination()?;
            AtomicFile::create(path)?;
        }
        Ok(file)
    }

    /// Whether the destination is a pipe or a device, such as `/dev/stdout`.
    fn is_stream(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
    }

    /// An empty file, as `mktemp` creates, holds nothing that could be lost.
    fn check_destination(&self) -> Result<()> {
        ensure_replaceable(&self.path, |existing| existing.is_empty() || self.kind.is_signed(existing))
    }

    pub fn write(self, bytes: &[u8]) -> Result<()> {
        if self.is_stream() {
            return Ok(fs::write(&self.path, bytes).map_err(Error::io(&self.path))?);
        }
        self.check_destination()?;
        self.kind.write_file(&self.path, bytes)
    }
}

/// Commits a streamed label `file` to `path`, unless a file there is anything but a prefix of it.
pub fn commit_labels(mut file: AtomicFile, path: &Path) -> Result<()> {
    let hash_prefix = |path: &Path, length: u64| -> io::Result<blake3::Hash> {
        Ok(blake3::Hasher::new().update_reader(File::open(path)?.take(length))?.finalize())
    };
    if let Ok(metadata) = path.symlink_metadata() {
        let existing = hash_prefix(path, u64::MAX).map_err(Error::io(path))?;
        if existing != hash_prefix(file.flush()?, metadata.len()).map_err(Error::io(path))? {
            return refuse_replacement(path);
        }
    }
    Ok(file.commit()?)
}

/// The bytes of `image` as a file of `format`.
pub fn encode_image(image: &RgbImage, format: ImageFormat) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format)?;
    Ok(bytes.into_inner())
}

/// Removes from the `inputs` that a directory scan found those that an earlier invocation wrote: files named
/// `*.drawn.*`, and signed files in the directory that `outputs` gives for their kind.
///
/// A file that is one of the command's `arguments` always stays.
pub fn exclude_earlier_outputs<E>(
    inputs: &mut Vec<Result<PathBuf, E>>,
    arguments: &[PathBuf],
    outputs: &[(Option<&Path>, OutputKind)],
) -> Result<()> {
    let arguments: HashSet<&PathBuf> = arguments.iter().collect();
    let outputs: Vec<_> =
        outputs.iter().filter_map(|&(directory, kind)| Some((directory?.canonicalize().ok()?, kind))).collect();
    let is_output = |path: &Path| {
        path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(DRAWING_SUFFIX.as_bytes()))
            || outputs.iter().any(|(directory, kind)| {
                path.parent().and_then(|parent| parent.canonicalize().ok()).as_ref() == Some(directory)
                    && matches!(kind, OutputKind::Signed(name) if output_signature::has_signature(path, name))
            })
    };
    inputs.retain(|input| input.as_ref().ok().is_none_or(|path| arguments.contains(path) || !is_output(path)));
    ensure!(!inputs.is_empty(), "the directories hold only seqdet's earlier outputs; name the files to read them");
    Ok(())
}

/// Allocates a unique stem for each image: `a`, then `a-2` for another `a`, ignoring case.
#[derive(Default)]
pub struct StemAllocator {
    /// The allocated stems in lower case, each with the last number that was appended to it.
    allocated: HashMap<String, usize>,
}

impl StemAllocator {
    pub fn allocate_stem(&mut self, image: &Path) -> String {
        let base = image.file_stem().unwrap_or_default().to_string_lossy();
        let mut stem = base.to_string();
        while self.allocated.contains_key(&stem.to_lowercase()) {
            let number = self.allocated.entry(base.to_lowercase()).and_modify(|number| *number += 1).or_default();
            stem = format!("{base}-{number}");
        }
        self.allocated.insert(stem.to_lowercase(), 1);
        stem
    }
}

/// A directory that results are written to.
pub struct OutputDirectory {
    path: PathBuf,
    /// The canonical paths of the command's inputs that are in this directory.
    inputs: HashSet<PathBuf>,
}

impl OutputDirectory {
    /// Creates the directory if it is absent.
    pub fn create<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let entries = fs::create_dir_all(path).and_then(|()| path.read_dir()).map_err(Error::io(path))?;
        let inputs: HashSet<_> = inputs.into_iter().filter_map(|input| input.canonicalize().ok()).collect();
        let files = entries.filter_map(|entry| entry.ok()?.path().canonicalize().ok());
        Ok(Self { path: path.to_owned(), inputs: files.filter(|file| inputs.contains(file)).collect() })
    }

    fn is_input(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|canonical| self.inputs.contains(&canonical))
    }

    /// Fails if the file `name` is an input, or exists with content that does not satisfy `is_own`.
    pub fn check_destination(&self, name: &str, is_own: impl FnOnce(&[u8]) -> bool) -> Result<()> {
        let path = self.path.join(name);
        ensure!(!self.is_input(&path), "{} is one of the inputs; choose another directory", path.display());
        ensure_replaceable(&path, is_own)
    }

    /// Starts the file `name`, for a caller that checks the destination before it commits.
    pub fn create_file(&self, name: &str) -> Result<AtomicFile> {
        Ok(AtomicFile::create(&self.path.join(name))?)
    }

    /// Writes the file `name` atomically. It replaces no input, and otherwise only what `kind` allows.
    pub fn write_file(&self, name: &str, kind: OutputKind, bytes: &[u8]) -> Result<()> {
        self.check_destination(name, |existing| existing == bytes || kind.is_signed(existing))?;
        kind.write_file(&self.path.join(name), bytes)
    }

    /// Writes `image` with `instances` drawn: as JPEG if `source` has that extension, else as PNG.
    pub fn write_drawing(&self, stem: &str, source: &Path, image: &RgbImage, instances: &[Instance]) -> Result<()> {
        let is_jpeg = ImageFormat::from_path(source).is_ok_and(|format| format == ImageFormat::Jpeg);
        let (format, extension) = if is_jpeg { (ImageFormat::Jpeg, "jpg") } else { (ImageFormat::Png, "png") };
        let suffix = if self.inputs.is_empty() { "" } else { DRAWING_SUFFIX };
        let bytes = encode_image(&draw::draw(image, instances), format)?;
        self.write_file(&format!("{stem}{suffix}.{extension}"), OutputKind::DRAWING, &bytes)
    }

    /// Writes one image's `crops` by index, and removes the crops of an earlier invocation that found more instances.
    pub fn write_crops(&self, stem: &str, crops: impl ExactSizeIterator<Item = Option<RgbImage>>) -> Result<()> {
        let format_name = |index: usize| format!("{stem}-{index:03}.png");
        let crop_count = crops.len();
        for (index, crop) in crops.enumerate() {
            if let Some(crop) = crop {
                self.write_file(&format_name(index), OutputKind::CROP, &encode_image(&crop, ImageFormat::Png)?)?;
            }
        }
        for path in (crop_count..).map(|index| self.path.join(format_name(index))).take_while(|path| path.exists()) {
            if !self.is_input(&path) && ensure_replaceable(&path, |file| OutputKind::CROP.is_signed(file)).is_ok() {
                fs::remove_file(&path).map_err(Error::io(&path))?;
            }
        }
        Ok(())
    }
}
