//! What a run learns from and is scored on, checked before any time is spent.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use seqdet_data::{Instance, Record};
use seqdet_synth::{Generator, Scene};

use super::config::Config;
use super::{Event, count_calibration};
use crate::dataset::{
    DataSource, ImageCache, Purpose, Sample, SceneGenerator, WeightedRanges, compute_area, derive_rng,
    list_source_indices,
};
use crate::layout::PseudoLabeler;
use crate::task::{Content, Location, Task, find_missing_field};
use crate::{Card, Detector, Error, Spelling};

/// The data of a run.
pub struct Datasets {
    /// Absent for objects, which have no synthetic samples.
    pub generator: Option<Generator>,
    pub images: ImageCache,
    pub pseudo_labeler: Option<Box<dyn PseudoLabeler>>,
    pub held_out: ImageCache,
    /// They calibrate scores, and are not scored.
    pub documents: ImageCache,
    /// Training images that help to fit a tiled model's thresholds.
    pub threshold_supplement: ImageCache,
}

impl SceneGenerator for Generator {
    fn draw_scene(&self, side: u32, seed: u64) -> Sample {
        self.scene(side, side, seed).into()
    }

    fn draw_document(&self, side: u32, seed: u64) -> Sample {
        self.document(side, side, seed).into()
    }
}

impl From<Scene> for Sample {
    fn from(Scene { image, instances }: Scene) -> Self {
        Self { image, instances, exact: true, ..Self::default() }
    }
}

/// Fails on the first image that does not open, or label that cannot supervise `task`.
pub fn check(records: &[Record], task: Task) -> Result<(), Error> {
    records.par_iter().map(|record| record.read_image_size().map(drop)).find_first(Result::is_err).transpose()?;
    let (name, content) = (task.name(), if task.content() == Content::Text { "transcription" } else { "class" });
    for record in records {
        for (number, instance) in (1..).zip(&record.instances).filter(|(_, instance)| !instance.is_ignored()) {
            let make_error =
                |what: String| Err(Error::Labels(format!("{}: instance {number} {what}", record.image.display())));
            if if task.content() == Content::Text { instance.text.is_none() } else { instance.label.is_none() } {
                return make_error(format!("has no {content}, which `{name}` needs"));
            }
            if let Some(field) = find_missing_field(task, instance) {
                return make_error(format!("has no {field}, which `{name}` needs"));
            }
            if task.encode(instance).is_none() {
                let (has, needs) = if instance.point.is_some() {
                    ("only a point", "a box or a polygon")
                } else {
                    ("no location", "one")
                };
                return make_error(format!(
                    "has {has}, and `{name}` needs {needs}; `seqdet tasks` lists the tasks that need less"
                ));
            }
        }
    }
    Ok(())
}

/// How many image files of `validation` are also in `training`.
pub fn count_shared_images(validation: &[Record], training: &[Record]) -> usize {
    let resolve_path = |record: &Record| Some((record.image.canonicalize().ok()?, record.page));
    let training: HashSet<_> = training.par_iter().filter_map(resolve_path).collect();
    validation.iter().filter_map(resolve_path).filter(|path| training.contains(path)).count()
}

/// Takes from a label what the run may not learn from.
fn restrict_label(instance: &mut Instance, task: Task, config: &Config) {
    let point = match task.location() {
        Location::Nowhere => None,
        Location::Point if !config.use_shapes => instance.location(),
        _ => return,
    };
    *instance = Instance { point, ..std::mem::take(instance).without_location() };
}

/// Marks the labels whose shape covers less than `min_area` as neither supervised nor scored.
fn ignore_small_labels(records: &mut [Record], min_area: f64) {
    for instance in records.iter_mut().flat_map(|record| &mut record.instances).filter(|_| min_area > 0.0) {
        instance.difficult |= compute_area(instance).is_some_and(|area| area < min_area);
    }
}

fn list_words(records: &[Record]) -> impl Iterator<Item = &str> {
    let legible = records.iter().flat_map(|record| &record.instances).filter(|instance| !instance.is_ignored());
    legible.filter_map(|instance| instance.text.as_deref()).flat_map(str::split_whitespace)
}

impl Datasets {
    /// Holds out part of `data` unless there is `validation`; with neither, validation is synthetic.
    pub fn new(
        data: Vec<Record>,
        sources: &[DataSource],
        mut validation: Vec<Record>,
        task: Task,
        card: &Card,
        config: &Config,
    ) -> Result<Self, Error> {
        let has_objects = || data.iter().any(|record| record.instances.iter().any(|label| !label.is_ignored()));
        if task.content() == Content::Class && !has_objects() {
            return Err(Error::Labels(format!(
                "`{}` learns from labelled objects alone; give some with --data",
                task.name()
            )));
        }
        let rng = &mut derive_rng(config.validation.seed.unwrap_or(config.seed), Purpose::Validation, 0, 0);
        let mut data: Vec<(usize, Record)> = list_source_indices(sources, data.len())?.into_iter().zip(data).collect();
        let tiling = card.architecture.layout().get_tiling();
        if validation.is_empty() && data.len() > 1 {
            data.shuffle(rng);
            let count = (data.len() as f64 * config.validation.hold_out) as usize;
            let mut count = count.clamp(1, config.validation.pictures);
            if let Some(tiling) = &tiling {
                count = count_calibration::adjust_hold_out(tiling, &mut data, count)?;
            }
            validation.extend(data.drain(data.len() - count..).map(|pair| pair.1));
            data.sort_by_key(|(source_index, _)| *source_index);
        }
        let (source_indices, mut data): (Vec<usize>, Vec<Record>) = data.into_iter().unzip();
        ignore_small_labels(&mut data, config.least_area);
        ignore_small_labels(&mut validation, config.validation.least_area);
        let scored = if validation.is_empty() { &data } else { &validation };
        let supplement =
            tiling.map(|tiling| count_calibration::select_supplement(&tiling, &data, scored)).transpose()?;
        let threshold_supplement = ImageCache::on_disk(supplement.unwrap_or_default(), 0);
        data.iter_mut()
            .flat_map(|record| &mut record.instances)
            .for_each(|instance| restrict_label(instance, task, config));
        let layout = card.architecture.layout();
        layout.check_labels(&data)?;

        let words: Vec<String> = list_words(&data).map(String::from).collect();
        let alphabet: Vec<char> = card
            .symbols
            .names()
            .iter()
            .flat_map(|name| name.chars())
            .filter(|character| !character.is_whitespace())
            .collect();
        let is_text = task.content() == Content::Text;
        let generator = is_text.then(|| Generator::new(&config.synth, &alphabet, &words)).transpose()?;
        let mut generated = |count: usize, draw: fn(&Generator, u32, u64) -> Sample| {
            let Some(generator) = &generator else { return ImageCache::generated(Vec::new()) };
            let seeds: Vec<u64> = (0..count).map(|_| rng.random()).collect();
            ImageCache::generated(seeds.into_par_iter().map(|seed| draw(generator, config.crop, seed)).collect())
        };
        let held_out = match (validation.is_empty(), data.is_empty()) {
            (false, _) => ImageCache::on_disk(validation, 0),
            (true, false) => ImageCache::on_disk(data.clone(), 0),
            (true, true) => generated(config.validation.pictures, Generator::draw_scene),
        };
        let documents = generated(config.validation.documents, Generator::draw_document);
        let mut images = ImageCache::on_disk(data, config.cache_megabytes);
        images.sources = WeightedRanges::new(sources, &source_indices);
        let pseudo_labeler = layout.build_pseudo_labeler(task, &mut images)?;
        Ok(Self { generator, images, pseudo_labeler, held_out, documents, threshold_supplement })
    }

    /// Updates the pseudo-labels with the model of `detector`.
    pub fn update_pseudo_labels(
        &mut self,
        detector: &Detector,
        stop: &AtomicBool,
        observe: &mut dyn FnMut(Event),
    ) -> Result<(), Error> {
        let Some(labeler) = &mut self.pseudo_labeler else { return Ok(()) };
        let counts = labeler.update(&mut self.images, detector.get_predictor(), stop)?;
        if counts.reoriented > 0 {
            observe(Event::Turned(counts.reoriented));
        }
        if counts.unshaped > 0 {
            observe(Event::Aligned { placed: counts.aligned, words: counts.unshaped });
        }
        Ok(())
    }

    /// The spelling of the corpus and of the labels that are supervised, which count for more.
    pub fn spelling(&self) -> Spelling {
        let labelled = list_words(&self.images.records).flat_map(|word| [word; 4]);
        Spelling::learn(self.generator.iter().flat_map(Generator::corpus).chain(labelled))
    }
}
