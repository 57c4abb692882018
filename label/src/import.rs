//! Copying existing labels of any format. Their files are only read.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use seqdet_data::Instance;
use seqdet_data::annotations::{self, LoadOptions, Split};

use crate::Error;
use crate::annotation::Status;
use crate::catalog::Catalog;

const MAX_REPORTED_PROBLEMS: usize = 10;

pub struct ImportedImage {
    pub status: Status,
    pub instances: Vec<Instance>,
    /// `val` or `test`, if the source keeps the image out of training.
    pub held_out_split: Option<&'static str>,
}

/// The labels in `source`, by the index of their image.
pub fn import_labels(
    source: &Path,
    mut options: LoadOptions,
    catalog: &Catalog,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<usize, ImportedImage>, Error> {
    let root = catalog.get_root();
    if !source.canonicalize().map_err(seqdet_data::Error::io(source))?.starts_with(root) {
        options.image_directories.push(root.to_owned());
    }
    let load = |split| annotations::load_if_present(source, &LoadOptions { split, ..options.clone() });
    let labels = load(Split::All).map_err(|error| Error::Import { problems: error.to_string() })?;
    if !labels.problems.is_empty() {
        let problems: Vec<_> = labels.problems.iter().take(MAX_REPORTED_PROBLEMS).map(ToString::to_string).collect();
        return Err(Error::Import { problems: problems.join("\n") });
    }
    warnings.extend(labels.warnings.iter().take(MAX_REPORTED_PROBLEMS).map(ToString::to_string));

    let has_scores = |instances: &[Instance]| instances.iter().any(|instance| instance.score.is_some());
    let has_predictions = labels.records.iter().any(|record| has_scores(&record.instances));
    let mut instances_by_index = BTreeMap::<_, Vec<_>>::new();
    let mut unmatched_names = Vec::new();
    for record in labels.records {
        match catalog.find_index(&record.image, record.page) {
            Some(index) => instances_by_index.entry(index).or_default().extend(record.instances),
            None => unmatched_names.push(record.format_name()),
        }
    }
    if let Some(first) = unmatched_names.first() {
        let count = unmatched_names.len();
        warnings.push(format!("labelled images that are not in the directory: {count}, such as {first}"));
    }
    // That a model found nothing in an image does not make the image a negative.
    instances_by_index.retain(|_, instances| !(has_predictions && instances.is_empty()));
    if instances_by_index.is_empty() {
        return Ok(BTreeMap::new());
    }

    let list_indices = |split| -> Result<HashSet<usize>, Error> {
        Ok(load(split)?.records.iter().filter_map(|record| catalog.find_index(&record.image, record.page)).collect())
    };
    let training = list_indices(Split::Training)?;
    let has_held_out = instances_by_index.keys().any(|index| !training.contains(index));
    let test = if has_held_out { list_indices(Split::Test)? } else { HashSet::new() };
    let images = instances_by_index.into_iter().map(|(index, instances)| {
        let status = if has_scores(&instances) { Status::Started } else { Status::Done };
        let split = if test.contains(&index) { "test" } else { "val" };
        (index, ImportedImage { status, instances, held_out_split: (!training.contains(&index)).then_some(split) })
    });
    Ok(images.collect())
}
