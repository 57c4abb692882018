//! Finding the image file that a label refers to.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use unicode_normalization::UnicodeNormalization;
use walkdir::WalkDir;

use super::Format;
use super::discovery::get_parent;
use super::parse_context::{ParsedImage, Problem};
use super::split::{SplitName, split_words};
use crate::picture::has_image_extension;

/// Directories in which data sets keep images, beside their labels or beside the labels' directory.
const IMAGE_DIRECTORIES: [&str; 5] = ["images", "JPEGImages", "Images", "imgs", "img"];
/// What data sets put before an image's name to name its label file.
const LABEL_PREFIXES: [&str; 4] = ["gt_", "poly_gt_", "res_", ""];
/// How many levels below a data set's directory, or below `--images`, are searched as a last resort.
const DATA_SET_DEPTH: usize = 2;
const GIVEN_DIRECTORY_DEPTH: usize = 8;

pub(super) struct Resolution {
    /// The image. One that was not found keeps its name, so that predictions can be matched to it.
    pub path: PathBuf,
    /// Whether the labels state this very path.
    pub is_exact: bool,
    pub warning: Option<Problem>,
}

/// The images down to some depth in a directory, and its direct subdirectories.
#[derive(Default)]
struct Listing {
    /// By [`fold_stem`], in sorted order.
    images: HashMap<String, Vec<PathBuf>>,
    subdirectories: Vec<PathBuf>,
}

/// What the search for an image depends on, besides its file name.
#[derive(Default, PartialEq)]
struct SearchKey {
    label_directory: OsString,
    /// The label file's stem, unless the file is named after an image.
    label_stem: Option<String>,
    subset: Option<String>,
    /// The directory part of the image's name.
    stated_directory: OsString,
}

/// Lists each directory once, however many labels refer to it.
pub(super) struct ImageResolver<'a> {
    given_directories: &'a [PathBuf],
    listings: HashMap<(PathBuf, usize), Rc<Listing>>,
    /// The latest search path. Consecutive images nearly always share it.
    search_path: Option<(SearchKey, Rc<[Rc<Listing>]>)>,
}

impl<'a> ImageResolver<'a> {
    pub fn new(given_directories: &'a [PathBuf]) -> Self {
        Self { given_directories, listings: HashMap::new(), search_path: None }
    }

    pub fn resolve(&mut self, image: &ParsedImage, format: Format) -> Resolution {
        let (file, name) = (&*image.origin.file, &image.record.image);
        let label_directory = get_parent(file);
        let is_per_image = matches!(format, Format::Voc | Format::LabelMe) || name.as_os_str().is_empty();
        let portable = PathBuf::from(name.to_string_lossy().replace('\\', "/"));
        let stated_name = portable.file_name().unwrap_or_default().to_string_lossy();
        let namesakes = if is_per_image { list_namesakes(file) } else { Vec::new() };

        // Users rename an image and its label file, and leave the old name inside.
        if !namesakes.contains(&get_stem(&stated_name).to_owned())
            && !namesakes.contains(&stated_name.to_string())
            && let Some(resolution) = self.search(make_namesake_key(file), &namesakes)
        {
            return resolution;
        }
        let key = || SearchKey {
            label_directory: label_directory.into(),
            label_stem: file.file_stem().filter(|_| !is_per_image).map(|stem| stem.to_string_lossy().into_owned()),
            subset: image.subset.clone(),
            stated_directory: get_parent(&portable).into(),
        };
        let mut names = if stated_name.is_empty() { Vec::new() } else { vec![stated_name.to_string()] };
        names.extend(namesakes);
        let unprefixed: Vec<_> = names.iter().filter_map(|name| strip_upload_prefix(name)).map(str::to_owned).collect();
        names.extend(unprefixed);

        let find_exact = |path: PathBuf| {
            (!stated_name.is_empty() && path.is_file()).then_some(Resolution { path, is_exact: true, warning: None })
        };
        // A bare name says nothing about the directory, so `--images` and the subset come first.
        let has_directory = portable.components().nth(1).is_some();
        let is_searched_first = !has_directory && (!self.given_directories.is_empty() || image.subset.is_some());
        let resolution = if is_searched_first { None } else { find_exact(label_directory.join(&portable)) };
        resolution
            // PaddleOCR's paths start with the name of the labels' directory.
            .or_else(|| has_directory.then(|| find_exact(get_above(label_directory).join(&portable)))?)
            .or_else(|| has_directory.then(|| find_exact(portable.clone()))?)
            .or_else(|| self.search(key(), &names))
            .or_else(|| find_exact(label_directory.join(name)).or_else(|| find_exact(name.clone())))
            .or_else(|| image.is_embedded.then(|| Resolution { path: file.into(), is_exact: true, warning: None }))
            .or_else(|| self.search_recursively(&key(), &names))
            .or_else(|| stated_name.is_empty().then(|| self.find_image_of_table(file))?)
            .unwrap_or_else(|| {
                let name = if stated_name.is_empty() { names.first().map_or(file, Path::new) } else { &portable };
                let directory = image.subset.iter().fold(label_directory.to_owned(), |path, subset| path.join(subset));
                Resolution { path: directory.join(name), is_exact: true, warning: None }
            })
    }

    /// The image that a label file is named after.
    pub fn find_namesake_image(&mut self, file: &Path) -> Option<PathBuf> {
        Some(self.search(make_namesake_key(file), &list_namesakes(file))?.path)
    }

    /// The image of `a_points.csv` or `Results of a.csv`; for `Points.csv`, the only image nearby.
    fn find_image_of_table(&mut self, file: &Path) -> Option<Resolution> {
        let stem = file.file_stem()?.to_str()?.to_lowercase();
        let name = ["results of", "results", "points", "coordinates"]
            .iter()
            .find_map(|affix| stem.strip_suffix(affix).or_else(|| stem.strip_prefix(affix)))?
            .trim_matches([' ', '_', '-', '.']);
        if !name.is_empty() {
            return self.search(make_namesake_key(file), &[name.to_owned()]);
        }
        let search_path = self.get_search_path(make_namesake_key(file));
        let mut images = search_path.first()?.images.values().flatten();
        let path = images.next().filter(|_| images.next().is_none())?.clone();
        Some(Resolution { path, is_exact: false, warning: None })
    }

    fn search(&mut self, key: SearchKey, names: &[String]) -> Option<Resolution> {
        if names.is_empty() {
            return None;
        }
        let search_path = self.get_search_path(key);
        let mut matches = search_path.iter().flat_map(|listing| names.iter().map(|name| listing.find(name)));
        let paths = matches.find(|paths| !paths.is_empty())?;
        let warning = paths.get(1).map(|other| {
            format!("the labels could be those of {}, but {} is taken", other.display(), paths[0].display())
        });
        Some(Resolution { path: paths[0].clone(), is_exact: false, warning })
    }

    /// The only image with one of `names` below `--images` or in the data set, outside other splits.
    fn search_recursively(&mut self, key: &SearchKey, names: &[String]) -> Option<Resolution> {
        let label_directory = Path::new(&key.label_directory);
        let root = if holds_only_labels(label_directory) { get_above(label_directory) } else { label_directory.into() };
        let given = self.given_directories.iter().map(|directory| (directory.clone(), GIVEN_DIRECTORY_DEPTH));
        let split = key.find_split();
        given.chain([(root, DATA_SET_DEPTH)]).find_map(|(root, depth)| {
            let listing = self.get_listing(&root, depth);
            let mut paths = names.iter().map(|name| listing.find(name)).find(|paths| !paths.is_empty())?;
            paths.retain(|path| {
                let directory = get_parent(path.strip_prefix(&root).unwrap_or(path));
                !SplitName::are_disjoint(split, SplitName::find_innermost(directory, depth))
            });
            let [path] = paths[..] else { return None };
            Some(Resolution { path: path.clone(), is_exact: false, warning: None })
        })
    }

    fn get_search_path(&mut self, key: SearchKey) -> Rc<[Rc<Listing>]> {
        if let Some((_, search_path)) = self.search_path.as_ref().filter(|(latest, _)| *latest == key) {
            return search_path.clone();
        }
        let directories = self.list_image_directories(&key);
        let is_name = |component: &Component| matches!(component, Component::Normal(_));
        let stated: Vec<_> = Path::new(&key.stated_directory).components().filter(is_name).collect();
        // The more of the stated directory a location matches, the earlier it comes.
        let suffixes = (0..=stated.len()).map(|start| stated[start..].iter().collect::<PathBuf>());
        let candidates: Vec<_> =
            suffixes.flat_map(|suffix| directories.iter().map(move |directory| directory.join(&suffix))).collect();
        let listings = candidates.iter().map(|directory| self.get_listing(directory, 0));
        let search_path: Rc<[_]> = listings.filter(|listing| !listing.images.is_empty()).collect();
        self.search_path = Some((key, search_path.clone()));
        search_path
    }

    /// The directories that may hold the images, most likely first.
    fn list_image_directories(&mut self, key: &SearchKey) -> Vec<PathBuf> {
        let home = PathBuf::from(&key.label_directory);
        let parent = get_above(&home);
        let split = key.find_split();
        let (other_splits, given): (Vec<_>, Vec<_>) = (self.given_directories.iter().cloned())
            .partition(|directory| SplitName::are_disjoint(split, SplitName::find_innermost(directory, 2)));

        let mut directories = Vec::new();
        for directory in given {
            directories.extend(self.list_split_directories(&directory, key, split));
            directories.push(directory);
        }
        // YOLO keeps `labels/a/b` beside `images/a/b`.
        directories.extend(replace_last_component(&home, "labels", "images"));
        // CVAT keeps `images/SUBSET`, and every subset may have the same names.
        directories.extend(key.subset.iter().flat_map(|subset| [home.join("images").join(subset), home.join(subset)]));
        directories.push(home.clone());
        for root in [&home, &parent] {
            directories.extend(self.list_split_directories(root, key, split));
            // `train_gts` beside `train_images`.
            let name = home.file_name().unwrap_or_default().to_string_lossy();
            let prefix = name.rsplit_once('_').filter(|_| root == &parent);
            directories.extend(prefix.map(|(prefix, _)| parent.join(format!("{prefix}_images"))));
            for images in IMAGE_DIRECTORIES.map(|name| root.join(name)) {
                directories.extend(self.list_split_directories(&images, key, split));
                directories.push(images);
            }
        }
        // `gt/train` beside `images/train`.
        let name = home.file_name().unwrap_or_default();
        directories.extend(IMAGE_DIRECTORIES.map(|images| get_above(&parent).join(images).join(name)));
        directories.extend(holds_only_labels(&home).then_some(parent));
        directories.extend(other_splits);
        directories
    }

    /// The subdirectories of `root` that are named after the label file or hold its split's images.
    fn list_split_directories(&mut self, root: &Path, key: &SearchKey, split: Option<SplitName>) -> Vec<PathBuf> {
        let stem = key.label_stem.as_deref().map(|stem| stem.strip_prefix("instances_").unwrap_or(stem));
        let names = key.subset.as_deref().into_iter().chain(stem);
        let mut directories: Vec<_> =
            names.flat_map(|name| [root.join(name), root.join(format!("{name}_images"))]).collect();
        if split.is_some() {
            let holds_split_images = |directory: &&PathBuf| {
                let name = directory.file_name().unwrap_or_default().to_string_lossy();
                let is_image_word = |word: &str| {
                    ["im", "jp", "photo", "pic"].iter().any(|start| word.to_lowercase().starts_with(start))
                };
                SplitName::find_in(&name) == split
                    && (split_words(&name).count() == 1 || split_words(&name).any(is_image_word))
            };
            directories.extend(self.get_listing(root, 0).subdirectories.iter().filter(holds_split_images).cloned());
        }
        directories.into_iter().flat_map(|directory| [directory.clone(), directory.join("images")]).collect()
    }

    fn get_listing(&mut self, directory: &Path, depth: usize) -> Rc<Listing> {
        let entry = self.listings.entry((directory.to_owned(), depth));
        entry.or_insert_with(|| Rc::new(Listing::read(directory, depth))).clone()
    }
}

impl SearchKey {
    fn find_split(&self) -> Option<SplitName> {
        let find_in = |name: &Option<String>| SplitName::find_in(name.as_deref()?);
        find_in(&self.subset)
            .or_else(|| SplitName::find_innermost(self.stated_directory.as_ref(), 2))
            .or_else(|| find_in(&self.label_stem))
            .or_else(|| SplitName::find_innermost(self.label_directory.as_ref(), 2))
    }
}

impl Listing {
    fn read(directory: &Path, depth: usize) -> Self {
        let is_current = directory.as_os_str().is_empty();
        let walk = WalkDir::new(if is_current { Path::new(".") } else { directory }).follow_links(true);
        let entries = walk.min_depth(1).max_depth(depth + 1).into_iter();
        let mut listing = Self::default();
        for entry in entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).flatten() {
            let is_directory = entry.file_type().is_dir();
            let path = if is_current { entry.path().components().skip(1).collect() } else { entry.into_path() };
            if is_directory {
                listing.subdirectories.push(path);
            } else if has_image_extension(&path) {
                let stem = fold_stem(&path.file_name().unwrap_or_default().to_string_lossy());
                listing.images.entry(stem).or_insert_with(|| Vec::with_capacity(1)).push(path);
            }
        }
        listing.subdirectories.sort();
        listing.images.values_mut().for_each(|paths| paths.sort());
        listing
    }

    /// The images called `name`, or with that stem. Other letter cases match if none is exact.
    fn find(&self, name: &str) -> Vec<&PathBuf> {
        let Some(paths) = self.images.get(&fold_stem(name)) else { return Vec::new() };
        let extension = Path::new(name).extension().filter(|_| has_image_extension(name.as_ref()));
        let is_exact = |path: &&PathBuf| {
            if extension.is_some() { path.file_name() } else { path.file_stem() }.is_some_and(|own| own == name)
        };
        let has_extension = |path: &&PathBuf| {
            extension.is_none_or(|extension| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension)))
        };
        let exact: Vec<_> = paths.iter().filter(is_exact).collect();
        if exact.is_empty() { paths.iter().filter(has_extension).collect() } else { exact }
    }
}

fn make_namesake_key(file: &Path) -> SearchKey {
    SearchKey { label_directory: get_parent(file).into(), ..SearchKey::default() }
}

/// The names, with or without an extension, of the image that a label file may be named after.
fn list_namesakes(file: &Path) -> Vec<String> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    LABEL_PREFIXES.iter().filter_map(|prefix| Some(stem.strip_prefix(prefix)?.to_owned())).collect()
}

/// A file name without its image extension.
pub(super) fn get_stem(name: &str) -> &str {
    name.rsplit_once('.').filter(|_| has_image_extension(name.as_ref())).map_or(name, |(stem, _)| stem)
}

/// A stem in lower case and NFC, since Windows ignores case and macOS decomposes accents.
fn fold_stem(name: &str) -> String {
    let stem = get_stem(name);
    if stem.is_ascii() { stem.to_ascii_lowercase() } else { stem.nfc().collect::<String>().to_lowercase() }
}

/// A name without the 8 hexadecimal digits and hyphen that Label Studio puts before each upload.
fn strip_upload_prefix(name: &str) -> Option<&str> {
    let (prefix, rest) = name.split_once('-')?;
    (prefix.len() == 8 && prefix.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(rest)
}

fn holds_only_labels(directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    ["gt", "label", "ann"].iter().any(|part| name.contains(part))
}

fn get_above(directory: &Path) -> PathBuf {
    if directory.file_name().is_some() { get_parent(directory).to_owned() } else { directory.join("..") }
}

/// `path` with its last component that equals `old` replaced by `new`.
pub(super) fn replace_last_component(path: &Path, old: &str, new: &str) -> Option<PathBuf> {
    let ancestor = path.ancestors().find(|ancestor| ancestor.ends_with(old))?;
    Some(ancestor.with_file_name(new).join(path.strip_prefix(ancestor).ok()?))
}
