//! Where a project's files are.

use std::path::{Path, PathBuf};

use seqdet_data::Error;
use seqdet_data::annotations::EDITED_LABELS_FILE;

/// Hidden, so that no search for labels or images finds the drafts and the runs.
const STATE_DIRECTORY: &str = ".seqdet";

/// A labels file, and the state that is kept beside it.
#[derive(Clone, Debug)]
pub struct Paths {
    /// The images that are done. Its directory is canonical.
    pub labels_file: PathBuf,
    pub state_directory: PathBuf,
}

impl Paths {
    fn new(labels_file: &Path) -> Result<Self, Error> {
        let absolute = std::path::absolute(labels_file).map_err(Error::io(labels_file))?;
        let (Some(directory), Some(name)) = (absolute.parent(), absolute.file_name()) else {
            return Err(Error::content(labels_file, "expected the name of a file"));
        };
        let directory = directory.canonicalize().map_err(Error::io(directory))?;
        let state_directory = directory.join(STATE_DIRECTORY).join(Path::new(name).file_stem().unwrap_or(name));
        Ok(Self { labels_file: directory.join(name), state_directory })
    }

    /// Chooses the labels file for the images in `root`, and the existing labels to import, if any.
    ///
    /// `requested` is the value of `--labels`. It is written only if it is new, or if this program created it.
    pub fn choose(root: &Path, requested: Option<&Path>) -> Result<(Self, Option<PathBuf>), Error> {
        let default = Self::new(&root.join(EDITED_LABELS_FILE))?;
        let Some(requested) = requested else {
            let source = (!default.labels_file.exists()).then(|| root.to_owned());
            return Ok((default, source));
        };
        if requested.extension().is_some_and(|extension| extension == "jsonl") {
            let paths = Self::new(requested)?;
            let has_content = requested.metadata().is_ok_and(|metadata| metadata.len() > 0);
            if !has_content || requested.ends_with(EDITED_LABELS_FILE) || paths.get_drafts_file().exists() {
                return Ok((paths, None));
            }
        }
        if !requested.exists() {
            return Err(Error::content(requested, "no such file; the name of a new labels file must end in .jsonl"));
        }
        Ok((default, Some(requested.to_owned())))
    }

    /// The directory that relative image paths start from.
    pub fn get_base_directory(&self) -> &Path {
        self.labels_file.parent().expect("the path was joined from a directory and a name")
    }

    /// The images that are started. It also marks the labels file as this program's.
    pub fn get_drafts_file(&self) -> PathBuf {
        self.state_directory.join("drafts.jsonl")
    }
}
