//! The reading direction of words that have a shape.
//!
//! People draw a box, and often a polygon, from the image's top left even where the word is upside
//! down. Without a correction, its characters would be supervised in reverse order.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;
use seqdet_data::{Instance, Point};

use super::character_boxes::{MIN_SHAPE_FIT, estimate_characters};
use super::check_stop;
use crate::Error;
use crate::dataset::ImageCache;
use crate::layout::Predictor;
use crate::weights::Array;

/// The fit at which a word counts as read.
const MIN_FIT: f64 = -1.0;
/// How much better than the way it was drawn another way must fit.
const MIN_FIT_MARGIN: f64 = 0.5;

/// `word` as it was drawn, and then with its outline running clockwise from each other end or corner.
fn list_orientations(word: &Instance) -> Vec<Instance> {
    let drawn = word.outline().unwrap_or_default();
    let sides = drawn.iter().zip(drawn.iter().cycle().skip(1));
    let winding: f64 = sides.map(|(from, to)| from.to_vec2().cross(to.to_vec2())).sum();
    let clockwise: Vec<Point> = if winding < 0.0 { drawn.iter().rev().copied().collect() } else { drawn.clone() };
    let starts = if drawn.len() == 4 { vec![0, 1, 2, 3] } else { vec![0, drawn.len() / 2] };
    let outlines = starts.into_iter().map(|start| [&clockwise[start..], &clockwise[..start]].concat());
    let redrawn = |polygon| {
        let reoriented = Instance { polygon, bezier: None, ..word.clone() };
        Instance { chars: estimate_characters(&reoriented), ..reoriented }
    };
    [word.clone()].into_iter().chain(outlines.filter(|outline| *outline != drawn).map(redrawn)).collect()
}

/// The index among [`list_orientations`] of the one in which the model reads `word`, if there is one.
fn find_readable_orientation(word: &Instance, drawn_fit: f64, fit: impl Fn(&Instance) -> f64) -> Option<usize> {
    if drawn_fit > MIN_FIT {
        return Some(0);
    }
    let (orientation, best) = list_orientations(word)
        .iter()
        .enumerate()
        .skip(1)
        .map(|(index, orientation)| (index, fit(orientation)))
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    (best > MIN_FIT.max(drawn_fit + MIN_FIT_MARGIN)).then_some(orientation)
}

/// The words whose characters are estimated from a shape.
pub struct OrientationResolver {
    /// Each one's image, and its index there.
    words: Vec<(usize, usize)>,
    /// Those that have been turned, as they were drawn.
    drawn: BTreeMap<usize, Instance>,
    /// For each that the model has read, its index among [`list_orientations`].
    resolved: Vec<Option<usize>>,
}

impl OrientationResolver {
    /// Notes the words of `images` whose characters are yet to be estimated. One letter has no direction.
    pub fn new(images: &ImageCache) -> Self {
        let is_unresolved = |word: &Instance| {
            word.chars.is_empty() && word.outline().is_some() && !word.is_ignored() && word.name().chars().count() > 1
        };
        let mut words = Vec::new();
        for (image_index, record) in images.records.iter().enumerate() {
            let open =
                record.instances.iter().enumerate().filter(|(_, word)| word.text.is_some() && is_unresolved(word));
            words.extend(open.map(|(index, _)| (image_index, index)));
        }
        Self { resolved: vec![None; words.len()], drawn: BTreeMap::new(), words }
    }

    /// Those that the model has not read as they were drawn. An early model makes errors, so a reorientation can be undone.
    fn list_unresolved(&self) -> Vec<usize> {
        (0..self.words.len()).filter(|&number| self.resolved[number] != Some(0)).collect()
    }

    /// Lets the model try those, turns the ones that it reads another way, and says how many it turned.
    pub fn resolve_orientations(
        &mut self,
        images: &mut ImageCache,
        predictor: &dyn Predictor,
        stop: &AtomicBool,
    ) -> Result<usize, Error> {
        let open = self.list_unresolved();
        let resolve_image = |numbers: &[usize]| {
            check_stop(stop)?;
            let image_index = self.words[numbers[0]].0;
            let (image, words) = (images.image(image_index)?, &images.records[image_index].instances);
            let drawn = |number| self.drawn.get(&number).unwrap_or(&words[self.words[number].1]);
            let fit = |orientation: &Instance| {
                predictor.align_along(&image, orientation).map_or(f64::NEG_INFINITY, |found| found.fit)
            };
            let resolve_word = |&number: &usize| {
                let alignment = predictor.align_along(&image, drawn(number));
                let drawn_fit = alignment.as_ref().map_or(f64::NEG_INFINITY, |found| found.fit);
                (find_readable_orientation(drawn(number), drawn_fit, fit), alignment)
            };
            Ok(numbers.iter().map(resolve_word).collect::<Vec<_>>())
        };
        let by_image = open.par_chunk_by(|&a, &b| self.words[a].0 == self.words[b].0);
        let found = by_image.map(resolve_image).collect::<Result<Vec<_>, Error>>()?;
        let mut turned_count = 0;
        for (number, (orientation, alignment)) in open.into_iter().zip(found.into_iter().flatten()) {
            let Some(orientation) = orientation else { continue };
            turned_count += usize::from(self.reorient(images, number, orientation) && orientation > 0);
            // The aligner would find the same characters, so this saves it a pass of the network.
            if let Some(alignment) = alignment.filter(|alignment| alignment.fit > MIN_SHAPE_FIT) {
                let (image_index, index) = self.words[number];
                images.records[image_index].instances[index].chars = alignment.chars;
            }
        }
        Ok(turned_count)
    }

    /// Says whether that changed the word.
    fn reorient(&mut self, images: &mut ImageCache, number: usize, orientation: usize) -> bool {
        let is_new = self.resolved[number].replace(orientation).unwrap_or(0) != orientation;
        if is_new {
            let (image_index, index) = self.words[number];
            let word = &mut images.records[image_index].instances[index];
            let drawn = self.drawn.entry(number).or_insert_with(|| word.clone());
            *word = list_orientations(drawn).into_iter().nth(orientation).unwrap_or_else(|| drawn.clone());
        }
        is_new
    }

    /// For a checkpoint: each word's way, or -1.
    pub fn save(&self) -> Array {
        let values = self
            .resolved
            .iter()
            .map(|orientation| orientation.map_or(-1.0, |orientation| orientation as f32))
            .collect();
        Array { shape: vec![self.resolved.len()], values }
    }

    /// Turns the words as they were when `saved` was made.
    pub fn restore(&mut self, images: &mut ImageCache, saved: &Array) {
        for (number, &orientation) in saved.values.iter().enumerate().take(self.words.len()) {
            if orientation >= 0.0 {
                self.reorient(images, number, orientation as usize);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::{Record, Rect, geometry};

    use super::*;

    fn boxed(rect: Rect) -> Instance {
        let word = Instance { text: Some("OPEN".into()), rect: Some(rect), ..Instance::default() };
        Instance { chars: estimate_characters(&word), ..word }
    }

    /// The first letter of the way that a model chooses if it reads only from near `start`.
    fn chosen(word: &Instance, start: Point) -> Option<Point> {
        let first =
            |orientation: &Instance| orientation.chars.first().map(|character| geometry::centre(&character.quad));
        let fit = |orientation: &Instance| {
            if first(orientation).is_some_and(|at| at.distance(start) < 10.0) { -0.1 } else { -4.0 }
        };
        first(&list_orientations(word)[find_readable_orientation(word, fit(word), fit)?])
    }

    #[test]
    fn a_box_is_reoriented_to_the_readable_direction() {
        let (wide, tall) = (boxed(Rect::new(0.0, 0.0, 80.0, 20.0)), boxed(Rect::new(0.0, 0.0, 12.0, 80.0)));
        assert!(chosen(&wide, Point::new(10.0, 10.0)).unwrap().x < 20.0);
        assert!(chosen(&wide, Point::new(70.0, 10.0)).unwrap().x > 60.0);
        assert!(chosen(&tall, Point::new(6.0, 70.0)).unwrap().y > 60.0);
        assert_eq!(chosen(&wide, Point::new(500.0, 500.0)), None);
    }

    #[test]
    fn reorientation_is_reversible() {
        let word = Instance { chars: Vec::new(), ..boxed(Rect::new(0.0, 0.0, 80.0, 20.0)) };
        let record = Record { instances: vec![word.clone()], ..Record::default() };
        let mut images = ImageCache::on_disk(vec![record], 0);
        let mut directions = OrientationResolver::new(&images);
        for orientation in [2, 1] {
            assert!(directions.reorient(&mut images, 0, orientation) && directions.list_unresolved() == [0]);
            assert_eq!(images.records[0].instances[0], list_orientations(&word)[orientation]);
        }
        assert!(directions.reorient(&mut images, 0, 0) && directions.list_unresolved().is_empty());
        assert_eq!(images.records[0].instances[0], word);
    }

    #[test]
    fn a_counterclockwise_polygon_is_tried_clockwise() {
        let polygon = [(0.0, 0.0), (0.0, 20.0), (80.0, 20.0), (80.0, 0.0)].map(Point::from).to_vec();
        let word = Instance { text: Some("OPEN".into()), polygon, ..Instance::default() };
        let upright = geometry::corners(Rect::new(0.0, 0.0, 80.0, 20.0));
        assert!(list_orientations(&word).iter().any(|orientation| orientation.polygon == upright));
    }
}
