//! Expanding directories into input files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Error;

const IMAGE_EXTENSIONS: &[&str] = &["jpg", "jpeg", "jpe", "jfif", "png", "apng", "webp", "tif", "tiff", "bmp", "gif"];
/// Labels, results and notes, which are expected among images and so are not reported as skipped.
const TEXT_EXTENSIONS: &[&str] = &["csv", "hocr", "html", "json", "jsonl", "md", "tsv", "txt", "xml", "yaml", "yml"];

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Whether a file has the extension of a supported image format, in any case.
pub fn has_image_extension(path: &Path) -> bool {
    has_extension(path, IMAGE_EXTENSIONS)
}

/// The result of [`find`].
#[derive(Debug, Default)]
pub struct InputFiles {
    /// The files to read, with an error for each directory that is unreadable or has none.
    pub files: Vec<Result<PathBuf, Error>>,
    /// The files in directories that are neither supported nor text.
    pub skipped: Vec<PathBuf>,
}

impl InputFiles {
    /// A message that counts the skipped files by extension, if there are any.
    pub fn describe_skipped(&self) -> Option<String> {
        let example = self.skipped.first()?.display();
        let mut counts = BTreeMap::<_, usize>::new();
        for path in &self.skipped {
            let extension = path.extension().map(|extension| format!(".{}", extension.display()).to_lowercase());
            *counts.entry(extension.unwrap_or_else(|| "without an extension".into())).or_default() += 1;
        }
        let counts: Vec<_> = counts.iter().map(|(extension, count)| format!("{count} {extension}")).collect();
        Some(format!(
            "skipped files of unsupported types ({}), such as {example}; convert images to PNG or JPEG",
            counts.join(", ")
        ))
    }
}

/// Files as they are given, and the images and PDF files under directories in sorted order.
///
/// Hidden files are ignored. A directory without a supported file is an error.
pub fn find(paths: &[PathBuf]) -> InputFiles {
    let mut inputs = InputFiles::default();
    for path in paths {
        if !path.is_dir() {
            inputs.files.push(Ok(path.clone()));
            continue;
        }
        let previous_count = inputs.files.len();
        for file in files_under(path) {
            match file {
                Ok(file) if has_extension(&file, TEXT_EXTENSIONS) => {}
                Ok(file) if !has_image_extension(&file) && !has_extension(&file, &["pdf"]) => inputs.skipped.push(file),
                file => inputs.files.push(file),
            }
        }
        if inputs.files.len() == previous_count {
            let problem = format!("no images in this directory; looked for .{}, .pdf", IMAGE_EXTENSIONS.join(", ."));
            inputs.files.push(Err(Error::content(path, problem)));
        }
    }
    inputs
}

/// Every file under a directory that is not hidden, in sorted order.
pub(crate) fn files_under(directory: &Path) -> impl Iterator<Item = Result<PathBuf, Error>> {
    WalkDir::new(directory)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .filter_map(move |entry| match entry {
            Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                error.into_io_error().map(|cause| Err(Error::Io { path, cause }))
            }
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directories_expand_in_sorted_order_and_unsupported_files_are_counted() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        std::fs::create_dir(root.join("a")).unwrap();
        for name in ["b.JPG", "a/é.png", "c.pdf", "notes.txt", "._b.jpg", "d.HEIC", "e.heic", "f.avif", "scan"] {
            std::fs::write(root.join(name), "").unwrap();
        }
        let inputs = find(&[root.into(), "x.dat".into()]);
        let message = inputs.describe_skipped().unwrap();
        assert!(message.contains("(1 .avif, 2 .heic, 1 without an extension)"), "{message}");
        let files: Vec<_> = inputs.files.into_iter().flatten().collect();
        assert_eq!(files, [root.join("a/é.png"), root.join("b.JPG"), root.join("c.pdf"), "x.dat".into()]);
    }

    #[test]
    fn directory_without_images_is_an_error() {
        let directory = tempfile::tempdir().unwrap();
        let error = find(&[directory.path().into()]).files.remove(0).unwrap_err();
        assert!(error.to_string().contains("no images"), "{error}");
    }
}
