//! Hashes of what a run was started from, so that it resumes only with the same.

use std::fs::File;
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};
use rayon::prelude::*;
use seqdet_data::{Instance, Point, Record, picture};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Job;
use crate::{Error, ModelFile};

/// The extensions of the generator's fonts and corpora.
const GENERATOR_EXTENSIONS: [&str; 5] = ["ttf", "otf", "ttc", "otc", "txt"];

/// BLAKE3 hashes of content, never of paths, so the data may move. Their inputs are part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    training_labels: String,
    training_images: String,
    /// Each source's record count and weight.
    sources: Vec<(usize, String)>,
    validation_labels: String,
    validation_images: String,
    generator_files: String,
    /// Absent if the job gives no model.
    pub initial_model: Option<String>,
}

impl Fingerprint {
    /// Reads every image of `job` once.
    pub fn compute(job: &Job) -> Result<Self, Error> {
        let hash_images = |records: &[Record]| hash_files(records.iter().map(|record| record.image.clone()).collect());
        let synth = &job.config.synth;
        let generator_paths = [&synth.fonts, &synth.backgrounds, &synth.corpus].into_iter().flatten();
        Ok(Self {
            training_labels: hash_labels(&job.data),
            training_images: hash_images(&job.data)?,
            sources: job.sources.iter().map(|source| (source.record_count, source.weight.to_string())).collect(),
            validation_labels: hash_labels(&job.validation),
            validation_images: hash_images(&job.validation)?,
            generator_files: hash_files(generator_paths.flat_map(|path| list_generator_files(path)).collect())?,
            initial_model: job.init.as_ref().map(hash_model),
        })
    }

    /// Names the parts in which `other` differs.
    pub fn list_differences(&self, other: &Self) -> Vec<String> {
        let parts = [
            (self.training_labels != other.training_labels, "its training labels or their order (--data)"),
            (self.training_images != other.training_images, "its training images or their order (--data)"),
            (self.sources != other.sources, "its sampling weights (--data-weights)"),
            (self.validation_labels != other.validation_labels, "its validation labels (--val)"),
            (self.validation_images != other.validation_images, "its validation images (--val)"),
            (self.generator_files != other.generator_files, "the files of synth.fonts, .backgrounds or .corpus"),
            (self.initial_model != other.initial_model, "its initial model (--init)"),
        ];
        parts.into_iter().filter(|(differs, _)| *differs).map(|(_, name)| name.to_owned()).collect()
    }
}

fn list_generator_files(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_generator_file = |path: &Path| {
        let extension = path.extension().unwrap_or_default();
        picture::has_image_extension(path)
            || GENERATOR_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    // The generator reports a path that cannot be read.
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().flatten();
    entries
        .filter(move |entry| entry.file_type().is_file() && (entry.depth() == 0 || is_generator_file(entry.path())))
        .map(walkdir::DirEntry::into_path)
}

fn combine_hashes(hashes: Vec<Hash>) -> String {
    blake3::hash(&hashes.iter().flat_map(Hash::as_bytes).copied().collect::<Vec<u8>>()).to_string()
}

fn hash_files(paths: Vec<PathBuf>) -> Result<String, Error> {
    let hash_file = |path: &PathBuf| {
        File::open(path).and_then(|file| Ok(Hasher::new().update_reader(file)?.finalize())).map_err(Error::io(path))
    };
    paths.par_iter().map(hash_file).collect::<Result<_, _>>().map(combine_hashes)
}

fn hash_json(value: &impl Serialize) -> Hash {
    blake3::hash(&serde_json::to_vec(value).expect("labels and cards are plain data"))
}

fn hash_labels(records: &[Record]) -> String {
    let hash_instance = |instance: &Instance| {
        let list_coordinates = |points: &[Point]| Vec::from_iter(points.iter().map(|point| [point.x, point.y]));
        let geometry = [instance.point.as_slice(), &instance.extent()].map(list_coordinates);
        let characters = Vec::from_iter(instance.chars.iter().map(|character| list_coordinates(&character.quad)));
        let hash = hash_json(&(&instance.text, &instance.label, instance.difficult, geometry, characters));
        if instance.attributes.is_empty() && instance.keypoints.is_empty() {
            return *hash.as_bytes();
        }
        let keypoints =
            Vec::from_iter(instance.keypoints.iter().map(|(name, point)| (name, list_coordinates(point.as_slice()))));
        *hash_json(&(hash.as_bytes(), &instance.attributes, keypoints)).as_bytes()
    };
    let hash_record = |record: &Record| blake3::hash(&Vec::from_iter(record.instances.iter().flat_map(hash_instance)));
    combine_hashes(records.par_iter().map(hash_record).collect())
}

/// The hash of a model's weights, vocabulary and calibration.
pub fn hash_model(ModelFile { card, weights }: &ModelFile) -> String {
    let mut hashes = vec![hash_json(&(&card.tasks, card.symbols.names(), card.threshold, &card.confidence))];
    hashes.extend(weights.values().map(|array| blake3::hash(bytemuck::cast_slice(&array.values))));
    combine_hashes(hashes)
}
