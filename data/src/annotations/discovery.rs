//! Selecting the label files of a data set's split.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use super::format::{Detection, detect_format};
use super::image_resolver::ImageResolver;
use super::split::{SplitFilter, SplitName};
use super::{Format, LoadOptions, Split, voc, yolo};
use crate::{Error, picture, text_file};

/// The file in which `seqdet label` saves a directory's labels. It starts as a copy of the directory's other label
/// files, and so supersedes them.
pub const EDITED_LABELS_FILE: &str = "seqdet-labels.jsonl";

/// Which files a data set was read from. Its `Display` is one line for users.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The label files that were read.
    pub label_files: Vec<PathBuf>,
    /// The files that assign images to splits: VOC's lists, YOLO's `data.yaml`.
    pub split_files: Vec<PathBuf>,
    /// The label files that are not in the split.
    pub excluded_files: Vec<PathBuf>,
    /// How many images in `label_files` are not in the split.
    pub excluded_image_count: usize,
    /// The text files that are in no label format.
    pub unrecognised_files: Vec<PathBuf>,
    /// The files that an [`EDITED_LABELS_FILE`] is read instead of.
    pub superseded_files: Vec<PathBuf>,
}

impl fmt::Display for Sources {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "read {}", describe_files(&self.label_files))?;
        for (files, prefix) in [
            (&self.split_files, ", as listed in"),
            (&self.excluded_files, "; not in this split:"),
            (&self.unrecognised_files, "; not labels:"),
            (&self.superseded_files, "; superseded by `seqdet label`'s file:"),
        ] {
            if !files.is_empty() {
                write!(out, "{prefix} {}", describe_files(files))?;
            }
        }
        if self.excluded_image_count > 0 {
            write!(out, "; images not in this split: {}", self.excluded_image_count)?;
        }
        Ok(())
    }
}

/// Names the files, or counts them in each directory that has many.
fn describe_files(files: &[PathBuf]) -> String {
    const MAX_NAMED_PER_DIRECTORY: usize = 4;
    const MAX_ITEMS: usize = 12;
    let mut directories = BTreeMap::<_, Vec<_>>::new();
    for run in files.chunk_by(|a, b| a.parent() == b.parent()) {
        directories.entry(get_parent(&run[0])).or_default().extend(run);
    }
    let mut items = Vec::new();
    for (directory, files) in directories {
        if files.len() > MAX_NAMED_PER_DIRECTORY {
            items.push(format!("{} files in {}", files.len(), directory.display()));
        } else {
            items.extend(files.iter().map(|file| file.display().to_string()));
        }
    }
    if items.len() > MAX_ITEMS {
        items.truncate(MAX_ITEMS);
        items.push(format!("… ({} files in all)", files.len()));
    }
    if items.is_empty() { "no label file".into() } else { items.join(", ") }
}

/// The directory of `file`; empty for a bare name.
pub(super) fn get_parent(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

/// The files to parse.
#[derive(Default)]
pub(super) struct Selection {
    pub sources: Sources,
    /// Whether the files were found by searching a directory, so that some may not be labels.
    pub is_search_result: bool,
    /// What YOLO's `data.yaml` says, if it chose the files.
    pub yolo_config: Option<yolo::Config>,
    /// Images that YOLO's `data.yaml` lists and that have no label file.
    pub background_images: Vec<PathBuf>,
}

pub(super) fn select_files(
    path: &Path,
    options: &LoadOptions,
    resolver: &mut ImageResolver,
) -> Result<Selection, Error> {
    let reads_jsonl = options.format.is_none_or(|format| format == Format::Jsonl);
    let edited_file = path.join(EDITED_LABELS_FILE);
    if reads_jsonl && edited_file.is_file() {
        // They are only reported, so an entry that cannot be listed is no error.
        let mut superseded_files = list_files(path, None).unwrap_or_default();
        superseded_files.retain(|file| *file != edited_file);
        let sources = Sources { label_files: vec![edited_file], superseded_files, ..Sources::default() };
        return Ok(Selection { sources, ..Selection::default() });
    }
    if options.format.is_none_or(|format| format == Format::Voc)
        && let Some(sources) = voc::select_files(path, options.split)?
    {
        return Ok(Selection { sources, ..Selection::default() });
    }
    if options.format.is_none_or(|format| format == Format::Yolo)
        && let Some(selection) = yolo::select_files(path, options.split)?
    {
        return Ok(selection);
    }
    if !path.is_dir() {
        let sources = Sources { label_files: vec![path.to_owned()], ..Sources::default() };
        return Ok(Selection { sources, ..Selection::default() });
    }
    let mut files = list_files(path, None)?;
    let mut superseded_files = if reads_jsonl { take_superseded_files(&mut files) } else { Vec::new() };
    superseded_files.retain(|file| Format::matches_extension(options.format, file));
    let (split_files, listed_splits) = read_split_lists(&files);
    let is_candidate = |file: &PathBuf| Format::matches_extension(options.format, file) && !split_files.contains(file);
    let files: Vec<_> = files.into_iter().filter(is_candidate).collect();
    let mut sources = Sources { superseded_files, ..Sources::default() };
    if options.split == Split::All {
        sources.label_files = files;
    } else {
        let names = name_splits(path, &files, &listed_splits, resolver);
        let filter = options.split.choose_filter(|&split| {
            files.iter().zip(&names).any(|(file, name)| *name == Some(split) && is_label_file(file, resolver))
        });
        // `train/` beside `val/` is the whole split, whatever other files have its name in theirs.
        let is_in_split_directory = |file: &Path| {
            let top_level = get_parent(file).strip_prefix(path).ok().and_then(|directory| directory.iter().next());
            let name = top_level.and_then(|name| SplitName::parse(name.to_str()?));
            name.is_some() && filter == SplitFilter::Only(name)
        };
        let has_split_directory = files.iter().any(|file| is_in_split_directory(file) && is_label_file(file, resolver));
        for (file, name) in files.into_iter().zip(names) {
            let is_kept = filter.keeps(name) && (!has_split_directory || is_in_split_directory(&file));
            if is_kept { &mut sources.label_files } else { &mut sources.excluded_files }.push(file);
        }
        if filter != SplitFilter::All {
            sources.split_files = split_files;
        }
    }
    Ok(Selection { sources, is_search_result: true, ..Selection::default() })
}

/// Removes and returns the other files at and below each directory that has an [`EDITED_LABELS_FILE`].
fn take_superseded_files(files: &mut Vec<PathBuf>) -> Vec<PathBuf> {
    let edited_files: Vec<_> = files.iter().filter(|file| file.ends_with(EDITED_LABELS_FILE)).cloned().collect();
    let is_superseded =
        |file: &mut PathBuf| edited_files.iter().any(|edited| edited != file && file.starts_with(get_parent(edited)));
    files.extract_if(.., is_superseded).collect()
}

/// The files under `directory` with an extension of `format`, or of any format.
pub(super) fn list_files(directory: &Path, format: Option<Format>) -> Result<Vec<PathBuf>, Error> {
    picture::files_under(directory)
        .filter(|file| file.as_ref().map_or(true, |file| Format::matches_extension(format, file)))
        .collect()
}

fn is_label_file(file: &Path, resolver: &mut ImageResolver) -> bool {
    let is_unknown = |text: String| text.trim().is_empty() || matches!(detect_format(file, &text), Detection::Unknown);
    !text_file::read(file).is_ok_and(is_unknown) || resolver.find_namesake_image(file).is_some()
}

/// Finds lists of images such as `train.txt`, and returns them with the split of each image stem.
fn read_split_lists(files: &[PathBuf]) -> (Vec<PathBuf>, HashMap<String, SplitName>) {
    let mut lists = Vec::new();
    let mut splits = HashMap::new();
    for file in files.iter().filter(|file| Format::matches_extension(Some(Format::Yolo), file)) {
        let Some(split) = file.file_stem().and_then(|stem| SplitName::parse(stem.to_str()?)) else { continue };
        let Ok(text) = text_file::read(file) else { continue };
        let is_name = |line: &str| picture::has_image_extension(line.as_ref()) || !line.contains([',', ';', ' ', '\t']);
        if text.trim().is_empty() || !text_file::lines(&text).all(|(_, line)| is_name(line)) {
            continue;
        }
        lists.push(file.clone());
        for (_, line) in text_file::lines(&text) {
            let name = Path::new(line.rsplit(['/', '\\']).next().unwrap_or(line));
            let stem = if picture::has_image_extension(name) { name.file_stem() } else { name.file_name() };
            let entry = splits.entry(stem.unwrap_or_default().to_string_lossy().into_owned()).or_insert(split);
            *entry = split.max(*entry);
        }
    }
    (lists, splits)
}

/// Each file's split: by the names in its path below `root`, else by the lists.
fn name_splits(
    root: &Path,
    files: &[PathBuf],
    listed_splits: &HashMap<String, SplitName>,
    resolver: &mut ImageResolver,
) -> Vec<Option<SplitName>> {
    let by_file_name: Vec<_> = files.iter().map(|file| SplitName::find_in_file_name(file)).collect();
    // A file that is named after its image may show a train or a test tube. Such names count only
    // if all of them name a split, and some a training and some a held-out one.
    let is_per_image: Vec<_> = if by_file_name.iter().any(Option::is_some) {
        files.iter().map(|file| resolver.find_namesake_image(file).is_some()).collect()
    } else {
        vec![false; files.len()]
    };
    let per_image_names = || by_file_name.iter().zip(&is_per_image).filter(|pair| *pair.1).map(|pair| *pair.0);
    let image_names_are_splits = per_image_names().all(|name| name.is_some())
        && per_image_names().flatten().any(SplitName::is_held_out)
        && !per_image_names().flatten().all(SplitName::is_held_out);

    let mut by_directory = HashMap::new();
    let name_split = |(index, file): (usize, &PathBuf)| {
        let directory = get_parent(file);
        let of_directory = *by_directory.entry(directory.as_os_str().to_owned()).or_insert_with(|| {
            directory.strip_prefix(root).ok()?.ancestors().filter_map(SplitName::find_in_file_name).max()
        });
        let of_file = by_file_name[index].filter(|_| image_names_are_splits || !is_per_image[index]);
        of_directory.max(of_file).or_else(|| {
            let stem = file.file_stem()?.to_str()?;
            listed_splits.get(stem).or_else(|| listed_splits.get(stem.strip_prefix("gt_")?)).copied()
        })
    };
    files.iter().enumerate().map(name_split).collect()
}
