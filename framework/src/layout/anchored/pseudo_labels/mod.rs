//! Pseudo-labels for words that come without characters: their reading direction, and their characters' boxes.

mod character_boxes;
mod orientation;

use std::sync::atomic::{AtomicBool, Ordering};

use character_boxes::CharacterAligner;
use orientation::OrientationResolver;
use rayon::prelude::*;

use crate::Error;
use crate::dataset::ImageCache;
use crate::layout::{Predictor, PseudoLabelCounts, PseudoLabeler};
use crate::task::{Content, Location, Task};
use crate::weights::Weights;

/// Tensor names in a checkpoint.
const CHARACTER_BOXES: &str = "places";
const ORIENTATIONS: &str = "ways";

struct WordLabeler {
    orientations: OrientationResolver,
    characters: CharacterAligner,
}

pub fn build_pseudo_labeler(task: Task, images: &mut ImageCache) -> Result<Option<Box<dyn PseudoLabeler>>, Error> {
    if task.content() == Content::Text && task.location() == Location::Point {
        images.records.par_iter_mut().try_for_each(character_boxes::convert_word_crop)?;
    }
    // The aligner estimates characters, so the resolver lists its words first.
    let labeler =
        WordLabeler { orientations: OrientationResolver::new(images), characters: CharacterAligner::new(images) };
    Ok(if labeler.characters.is_empty() { None } else { Some(Box::new(labeler)) })
}

/// Called before each image, since a large data set takes minutes.
fn check_stop(stop: &AtomicBool) -> Result<(), Error> {
    if stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}

impl PseudoLabeler for WordLabeler {
    fn update(
        &mut self,
        images: &mut ImageCache,
        predictor: &dyn Predictor,
        stop: &AtomicBool,
    ) -> Result<PseudoLabelCounts, Error> {
        Ok(PseudoLabelCounts {
            reoriented: self.orientations.resolve_orientations(images, predictor, stop)?,
            unshaped: self.characters.count_clicks(),
            aligned: self.characters.align(images, predictor, stop)?,
        })
    }

    fn save(&self, images: &ImageCache) -> Weights {
        [(CHARACTER_BOXES.into(), self.characters.save(images)), (ORIENTATIONS.into(), self.orientations.save())].into()
    }

    fn restore(&mut self, images: &mut ImageCache, saved: &Weights) {
        if let Some(orientations) = saved.get(ORIENTATIONS) {
            self.orientations.restore(images, orientations);
        }
        if let Some(boxes) = saved.get(CHARACTER_BOXES) {
            self.characters.restore(images, boxes);
        }
    }
}
