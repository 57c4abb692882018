//! A model on a device, ready for images.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use image::RgbImage;
use seqdet_data::Instance;
use seqdet_data::score::{self, Rule, Thresholds};

use crate::confidence::Candidate;
use crate::device::with_backend;
use crate::layout::{Cuts, DetectOptions, Predictor};
use crate::nn::Store;
use crate::task::{Content, Task};
use crate::{Card, Device, Error, ModelFile, confidence};

/// Finds the instances of one task. Threads may share it.
pub struct Detector {
    task: Task,
    card: Card,
    network: Box<dyn Predictor>,
    truncated_image_count: AtomicUsize,
    truncated_word_count: AtomicUsize,
}

impl Detector {
    /// Loads `model` on `device`.
    pub fn new(task: Task, model: &ModelFile, device: Device) -> Result<Self, Error> {
        model.card.task_index(task)?;
        if let Some(attribute) = model.card.attributes.find_empty(task) {
            return Err(Error::UntrainedAttribute { task: task.name(), attribute });
        }
        let device = device.resolve()?;
        let network = with_backend!(device, B => {
            let store = Store::<B>::for_inference(&model.weights, &device.select_local::<B>());
            let store = store.with_precision(device.get_precision(false)).with_integers(device == Device::Cpu);
            model.card.architecture.build_predictor(store.root(), &model.card.to_schema())?
        });
        Ok(Self {
            task,
            card: model.card.clone(),
            network,
            truncated_image_count: 0.into(),
            truncated_word_count: 0.into(),
        })
    }

    /// The score under which instances are dropped by default, unless their class has its own.
    pub fn threshold(&self) -> f64 {
        self.card.threshold
    }

    /// That threshold, and those of the classes.
    pub fn get_thresholds(&self) -> Thresholds {
        self.card.get_thresholds()
    }

    /// The classes of objects that it finds; none if it reads text.
    pub fn list_classes(&self) -> &[String] {
        if self.task.content() == Content::Class { self.card.symbols.names() } else { &[] }
    }

    /// How its predictions are matched with labels.
    pub fn rule(&self) -> Rule {
        self.card.rule(self.task)
    }

    /// How many images [`detect_all`](Self::detect_all) decodes side by side.
    pub fn batch_size(&self) -> usize {
        self.network.batch_size()
    }

    /// What the model's limits have cut from all results so far.
    pub fn cuts(&self) -> Cuts {
        Cuts {
            images: self.truncated_image_count.load(Ordering::Relaxed),
            words: self.truncated_word_count.load(Ordering::Relaxed),
        }
    }

    /// The instances in `image`: best first, unless the task has an order of its own.
    pub fn detect(&self, image: &RgbImage, options: &DetectOptions) -> Vec<Instance> {
        self.detect_all(&[image], options).concat()
    }

    /// How many objects of each class are in `image`.
    pub fn count_objects(&self, image: &RgbImage, options: &DetectOptions) -> BTreeMap<String, usize> {
        score::count_classes(self.list_classes(), &self.detect(image, options))
    }

    /// The instances in each of `images`. A flat model, and any on a GPU, is faster with several at once.
    pub fn detect_all(&self, images: &[&RgbImage], options: &DetectOptions) -> Vec<Vec<Instance>> {
        let with_pixels: Vec<_> = images.iter().copied().filter(|image| !image.is_empty()).collect();
        let mut proposals = self.network.predict(&with_pixels, self.task, options).into_iter();
        let instances = |image: &&RgbImage| {
            let (candidates, cuts) = if image.is_empty() { None } else { proposals.next() }.unwrap_or_default();
            self.truncated_image_count.fetch_add(cuts.images, Ordering::Relaxed);
            self.truncated_word_count.fetch_add(cuts.words, Ordering::Relaxed);
            self.select(&candidates, options)
        };
        images.iter().map(instances).collect()
    }

    fn select(&self, candidates: &[Candidate], options: &DetectOptions) -> Vec<Instance> {
        let thresholds = options.min_score.map_or_else(|| self.get_thresholds(), Thresholds::from);
        let kept = confidence::select(candidates, &self.card.confidence).into_iter().map(|(_, instance)| instance);
        let sure = kept.filter(|instance| thresholds.accepts(instance));
        self.task.finish(sure.take(options.max_instances.unwrap_or(usize::MAX)).collect())
    }

    pub(crate) fn list_candidates(&self, image: &RgbImage) -> Vec<Candidate> {
        if image.is_empty() {
            return Vec::new();
        }
        self.network.predict(&[image], self.task, &DetectOptions::default()).pop().unwrap_or_default().0
    }

    pub(crate) fn get_predictor(&self) -> &dyn Predictor {
        &*self.network
    }
}
