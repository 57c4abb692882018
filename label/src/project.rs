//! A directory of images with their labels.

use std::path::Path;

use seqdet_data::annotations::{LoadOptions, jsonl};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::Error;
use crate::annotation::{Annotation, Line, Status};
use crate::catalog::Catalog;
use crate::import::import_labels;
use crate::paths::Paths;
use crate::store::{SaveOutcome, Store};
use crate::training::TrainedModel;

/// A directory of images with their labels, locked against other processes.
pub struct Project {
    pub(crate) catalog: Catalog,
    pub(crate) store: Store,
    /// The files and labels that were skipped, and the assumptions that were made.
    pub warnings: Vec<String>,
    /// How many images got their labels from existing files.
    pub imported_count: usize,
}

impl Project {
    /// Opens the images under `directory`.
    ///
    /// `labels` is existing labels, which are read with `options` and never written, or the JSON Lines file to save in.
    pub fn open(directory: &Path, labels: Option<&Path>, options: LoadOptions) -> Result<Self, Error> {
        let root = directory.canonicalize().map_err(seqdet_data::Error::io(directory))?;
        if !root.is_dir() {
            return Err(seqdet_data::Error::content(directory, "expected a directory of images, found a file").into());
        }
        let mut warnings = Vec::new();
        let catalog = Catalog::scan(&root, &mut warnings)?;
        let (paths, source) = Paths::choose(&root, labels)?;
        let imported = source.map(|source| import_labels(&source, options, &catalog, &mut warnings)).transpose()?;
        let store = Store::open(paths, &catalog, &mut warnings)?;
        let mut project = Self { catalog, store, warnings, imported_count: 0 };
        for (index, image) in imported.unwrap_or_default() {
            let mut line = project.create_line(index, jsonl::format_instances(&image.instances));
            line.fields.extend(image.held_out_split.map(|split| ("split".into(), split.into())));
            let annotation = Annotation::new(image.status, line)
                .map_err(|problem| seqdet_data::Error::content(&project.catalog.images[index].path, problem))?;
            project.imported_count += usize::from(project.store.insert_if_new(index, annotation));
        }
        Ok(project)
    }

    /// The file that holds the images that are done.
    pub fn get_labels_file(&self) -> &Path {
        &self.store.paths.labels_file
    }

    /// The number of images, with each page of a document as one.
    pub fn count_images(&self) -> usize {
        self.catalog.images.len()
    }

    /// Whether some labels have a class and none has a transcription.
    pub fn has_only_objects(&self) -> bool {
        let annotations: Vec<_> = self.store.list_entries().into_iter().filter_map(|entry| entry.annotation).collect();
        annotations.iter().any(|annotation| annotation.counts.labels + annotation.counts.suggestions > 0)
            && !annotations.iter().any(|annotation| annotation.counts.has_text)
    }

    /// The latest model that was trained from the page.
    pub fn find_trained_model(&self) -> Option<TrainedModel> {
        TrainedModel::read(&self.store.paths)
    }

    /// Saves an edit that is based on `base_revision`.
    pub(crate) fn save(
        &self,
        index: usize,
        base_revision: u64,
        status: Status,
        instances: Vec<Map<String, Value>>,
    ) -> Result<SaveOutcome, Error> {
        let mut line = self.create_line(index, serde_json::to_string(&instances).expect("instances are plain data"));
        if let Some(previous) = self.store.get_entry(index).annotation {
            line.fields = previous.line.fields.clone();
            // They are derived from the instances, and never read.
            line.fields.remove("lines");
        }
        line.set_size(self.catalog.open_record(index)?.read_image_size()?);
        let annotation = Annotation::new(status, line).map_err(Error::InvalidRequest)?;
        if status == Status::Done && annotation.counts.suggestions > 0 {
            let count = annotation.counts.suggestions;
            return Err(Error::InvalidRequest(format!("an image with unconfirmed suggestions ({count}) is not done")));
        }
        self.store.save(index, base_revision, (status != Status::New).then_some(annotation))
    }

    /// The image is named relative to the labels file if it is below it, so that the directory can move.
    fn create_line(&self, index: usize, instances_json: String) -> Line {
        let image = &self.catalog.images[index];
        let path = image.path.strip_prefix(self.store.paths.get_base_directory()).unwrap_or(&image.path);
        Line {
            image: path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
            page: image.page,
            fields: Map::new(),
            instances: RawValue::from_string(instances_json).expect("a serialiser wrote the JSON"),
        }
    }
}
