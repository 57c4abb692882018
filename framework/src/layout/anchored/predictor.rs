//! The anchored network as a [`Predictor`].

use image::RgbImage;
use seqdet_data::{Affine, Instance, picture};
use seqdet_kernels::Ops;

use super::model::Network;
use crate::confidence::Candidate;
use crate::dataset::{ClassMap, DISTILLATION_TEMPERATURE};
use crate::layout::{Alignment, Cuts, DetectOptions, Predictor, compute_resize_factor};
use crate::task::{Content, Location, Task};
use crate::weights::download;

/// The images whose tiles, crops and streams share batches on a GPU.
const GPU_IMAGE_COUNT: usize = 8;

impl<B: Ops> Predictor for Network<B> {
    fn predict(&self, images: &[&RgbImage], task: Task, options: &DetectOptions) -> Vec<(Vec<Candidate>, Cuts)> {
        let pipeline = self.build_pipeline(options.size);
        let mut results = Vec::new();
        for images in images.chunks(self.batch_size()) {
            results.extend(match task.content() {
                Content::Text => pipeline.detect_text(images, task),
                Content::Class => pipeline.detect_objects(images, task),
            });
        }
        if task.location() == Location::Point {
            results.iter_mut().flatten().for_each(|candidate| decode_task_point(task, &mut candidate.instance));
        }
        results.into_iter().map(|candidates| (candidates, Cuts::default())).collect()
    }

    fn batch_size(&self) -> usize {
        if B::PREFERS_BATCHES { GPU_IMAGE_COUNT } else { 1 }
    }

    fn align(&self, image: &RgbImage, instances: &mut [Instance]) {
        self.build_pipeline(None).align_clicks(image, instances);
    }

    fn align_along(&self, image: &RgbImage, word: &Instance) -> Option<Alignment> {
        self.build_pipeline(None).align_along(image, word)
    }

    fn compute_class_map(&self, image: &RgbImage, classes: &[usize]) -> Option<ClassMap> {
        if self.schema.symbols.content() != Content::Class || self.config.tiling.is_some() {
            return None;
        }
        let cell_side = self.get_cell_side();
        let scale = compute_resize_factor(image.dimensions(), self.config.size) / cell_side as f64;
        let [columns, rows] = [image.width(), image.height()].map(|side| (f64::from(side) * scale).round().max(1.0));
        let [width, height] = [columns, rows].map(|count| count as usize * cell_side);
        let pixels = picture::resize(image, width as u32, height as u32);
        let features = self.encoder.forward([pixels.as_raw().as_slice()].into_iter(), [1, height, width]).features;
        let logits = B::gather_rows(self.encoder.cell_classifier.forward(features).transpose(), classes).transpose();
        Some(ClassMap {
            probabilities: download(<B as Ops>::softmax(logits / DISTILLATION_TEMPERATURE)),
            shape: [rows as usize, columns as usize, classes.len()],
            to_cells: Affine::scale_non_uniform(columns / f64::from(image.width()), rows / f64::from(image.height()))
                .then_translate((-0.5, -0.5).into()),
        })
    }
}

/// A word's point is what `task` derives from its characters. An object's anchor was trained on the task's point.
pub(super) fn decode_task_point(task: Task, instance: &mut Instance) {
    let points = match task.content() {
        Content::Text => task.encode(instance),
        Content::Class => instance.point.map(|point| vec![point]),
    };
    if let Some(points) = points {
        task.decode(&points, instance);
    }
}
