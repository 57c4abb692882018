//! Matching the images of predictions to the images of labels.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Labels;
use super::discovery::get_parent;
use super::image_resolver::get_stem;
use super::parse_context::Id;
use super::split::SplitName;
use crate::Record;
use crate::document::format_page_suffix;
use crate::picture::has_image_extension;

/// What identifies an image, from the most to the least specific.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Id(Id),
    Path(PathBuf),
    DirectoryAndName(OsString, String),
    Name(String),
    Stem(String),
    /// The number that ends a stem, which is the SPTS release's `image_id` where labels have no ids.
    Number(u64),
}

/// For each record of `predictions`, the index of its record in `labels`.
///
/// A prediction matches by the first key that exactly one labelled image has. A name alone does not
/// match across the directories of different splits, nor if another image matches the same labels.
pub fn match_images(labels: &Labels, predictions: &Labels) -> Vec<Option<usize>> {
    let mut indices = HashMap::new();
    for (index, (record, origin)) in labels.records.iter().zip(&labels.origins).enumerate() {
        let stem = get_label_stem(&record.image);
        let number = stem[stem.trim_end_matches(|c: char| c.is_ascii_digit()).len()..].parse().ok();
        let id = origin.image_id.clone().map(normalize_id).map(Key::Id).or(number.map(Key::Number));
        for key in list_keys(&record.image).into_iter().chain(id) {
            indices.entry(add_page(key, record)).and_modify(|unique| *unique = None).or_insert(Some(index));
        }
    }
    let labels_have_ids = labels.origins.iter().any(|origin| origin.image_id.is_some());
    let find_split = |image: &Path| SplitName::find_innermost(get_parent(image), 2);

    // Each prediction's labels, and whether they were matched by more than a name.
    let mut matches = Vec::with_capacity(predictions.records.len());
    for (record, origin) in predictions.records.iter().zip(&predictions.origins) {
        // COCO predictions name their images, and number them in their own way.
        let id = origin.image_id.clone().filter(|_| !predictions.formats.contains(&super::Format::Coco));
        let keys: Vec<_> = match id.map(normalize_id) {
            Some(id @ Id::Number(_)) if labels_have_ids => vec![Key::Id(id)],
            id => {
                let stem = get_label_stem(&record.image);
                let number = stem.parse().ok().filter(|_| id.is_some() || !has_image_extension(&record.image));
                id.map(Key::Id).into_iter().chain(list_keys(&record.image)).chain(number.map(Key::Number)).collect()
            }
        };
        let found = keys.into_iter().find_map(|key| {
            let is_exact = matches!(key, Key::Id(_) | Key::Path(_));
            Some(((*indices.get(&add_page(key, record))?)?, is_exact))
        });
        matches.push(found.filter(|&(index, is_exact)| {
            is_exact
                || !record.image.is_file()
                || !SplitName::are_disjoint(find_split(&record.image), find_split(&labels.records[index].image))
        }));
    }

    // The one image whose predictions match each record of labels, or `None` if several do.
    let mut claims = HashMap::new();
    for (record, (index, _)) in
        predictions.records.iter().zip(&matches).filter_map(|(record, found)| Some((record, (*found)?)))
    {
        let claim = claims.entry(index).or_insert(Some(&record.image));
        *claim = claim.filter(|&image| *image == record.image);
    }
    let keep_unambiguous = |(index, is_exact): (usize, bool)| (is_exact || claims[&index].is_some()).then_some(index);
    matches.into_iter().map(|found| found.and_then(keep_unambiguous)).collect()
}

/// A key with its page number. A stem has the page in it, as the names of a page's result files do.
fn add_page(key: Key, record: &Record) -> (Key, u32) {
    match (key, record.image.file_stem()) {
        (Key::Stem(_), Some(stem)) if record.page.is_some() => {
            (Key::Stem(format!("{}{}", stem.display(), format_page_suffix(record.page))), 1)
        }
        (key, _) => (key, record.page.unwrap_or(1)),
    }
}

fn normalize_id(id: Id) -> Id {
    match id {
        Id::Name(name) => name.parse().map_or(Id::Name(name), Id::Number),
        id => id,
    }
}

fn list_keys(image: &Path) -> [Key; 4] {
    let name = image.file_name().unwrap_or_default().to_string_lossy().into_owned();
    [
        Key::Path(image.canonicalize().unwrap_or_else(|_| image.to_owned())),
        Key::DirectoryAndName(get_parent(image).file_name().unwrap_or_default().into(), name.clone()),
        Key::Name(name),
        Key::Stem(get_label_stem(image)),
    ]
}

/// The stem of an image, or of the LabelMe file that embeds it.
fn get_label_stem(image: &Path) -> String {
    let name = image.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".json").unwrap_or(get_stem(&name)).to_owned()
}
