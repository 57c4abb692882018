//! The images of a directory. Requests name an image by its index here, and never by a path.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use seqdet_data::document::{Document, format_page_name};
use seqdet_data::{Error, Record, picture};

/// The extensions of files that can have several pages.
const DOCUMENT_EXTENSIONS: [&str; 3] = ["pdf", "tif", "tiff"];

/// An image file, or one page of a document.
pub struct Image {
    /// Below the root, and valid UTF-8 from there.
    pub path: PathBuf,
    pub page: Option<u32>,
}

pub struct Catalog {
    /// Canonical.
    root: PathBuf,
    pub images: Vec<Image>,
    /// By page, and by both the listed and the canonical path.
    indices: HashMap<(OsString, Option<u32>), usize>,
}

impl Catalog {
    /// Lists the images under the canonical directory `root`, and describes what is skipped in `warnings`.
    pub fn scan(root: &Path, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let inputs = picture::find(&[root.to_owned()]);
        warnings.extend(inputs.describe_skipped());
        let mut files = Vec::new();
        let mut errors = Vec::new();
        for file in inputs.files {
            match file.and_then(|path| Ok((check_name(root, &path).and_then(|()| resolve_within(root, &path))?, path)))
            {
                Ok(paths) => files.push(paths),
                Err(error) => errors.push(error),
            }
        }
        if files.is_empty() {
            return Err(errors.swap_remove(0));
        }
        if let Some(first) = errors.first() {
            warnings.push(format!("files that are skipped: {}, such as {first}", errors.len()));
        }

        // Of several names for one file, the one that is no symbolic link is listed.
        let mut listed_paths = HashMap::with_capacity(files.len());
        for (target, path) in &files {
            let listed = listed_paths.entry(target.as_os_str()).or_insert(path);
            if target == path {
                *listed = path;
            }
        }
        let mut catalog = Self { root: root.to_owned(), images: Vec::new(), indices: HashMap::new() };
        for (target, path) in files.iter().filter(|(target, path)| listed_paths[target.as_os_str()] == path) {
            for page in list_pages(path) {
                catalog.indices.extend([target, path].map(|key| ((key.into(), page), catalog.images.len())));
                catalog.images.push(Image { path: path.clone(), page });
            }
        }
        Ok(catalog)
    }

    pub fn get_root(&self) -> &Path {
        &self.root
    }

    /// The index of the image that a label refers to. Page 1 also stands for a single image, and the reverse.
    pub fn find_index(&self, path: &Path, page: Option<u32>) -> Option<usize> {
        let equivalent_page = if page == Some(1) { None } else { page.or(Some(1)) };
        let find = |path: &Path| {
            [page, equivalent_page].into_iter().find_map(|page| self.indices.get(&(path.into(), page)).copied())
        };
        find(path).or_else(|| find(&path.canonicalize().ok()?))
    }

    /// The name that the page shows.
    pub fn format_name(&self, index: usize) -> String {
        let Image { path, page } = &self.images[index];
        format_page_name(path.strip_prefix(&self.root).unwrap_or(path), *page)
    }

    /// A record through which the image is read. The file is checked again, since it may have become a link.
    pub fn open_record(&self, index: usize) -> Result<Record, Error> {
        let Image { path, page } = &self.images[index];
        resolve_within(&self.root, path)?;
        Ok(Record { image: path.clone(), page: *page, ..Record::default() })
    }
}

/// The canonical form of `path`, unless that is outside `root`.
fn resolve_within(root: &Path, path: &Path) -> Result<PathBuf, Error> {
    let target = path.canonicalize().map_err(Error::io(path))?;
    if !target.starts_with(root) {
        return Err(Error::content(path, "it links to a file outside the directory; copy that file into it"));
    }
    Ok(target)
}

/// Fails if a labels file cannot name `path`: JSON is UTF-8, and readers take a backslash for a separator.
fn check_name(root: &Path, path: &Path) -> Result<(), Error> {
    let mut components = path.strip_prefix(root).unwrap_or(path).iter();
    if components.all(|name| name.to_str().is_some_and(|name| !name.contains('\\'))) {
        return Ok(());
    }
    Err(Error::content(path, "its name has a backslash or is not UTF-8; rename it"))
}

/// A damaged document is listed as one image, whose error the page shows.
fn list_pages(path: &Path) -> Vec<Option<u32>> {
    let extension = path.extension().unwrap_or_default();
    if !DOCUMENT_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return vec![None];
    }
    Document::open(path).and_then(|document| document.select_pages(None)).unwrap_or_else(|_| vec![None])
}
