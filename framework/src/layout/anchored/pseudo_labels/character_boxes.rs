//! Where the characters of labelled words are: estimated from a shape, or found by the model.

use std::sync::atomic::AtomicBool;

use rayon::prelude::*;
use seqdet_data::{Character, Instance, Point, Record, Rect, geometry};

use super::check_stop;
use crate::Error;
use crate::dataset::{ImageCache, build_ignored_region};
use crate::layout::Predictor;
use crate::weights::Array;

/// The fraction of an outline's height, on each side, that people leave around the ink.
const MARGIN: f64 = 0.1;
/// The mean log-probability at which a forced alignment replaces the positions estimated from a shape.
pub const MIN_SHAPE_FIT: f64 = -0.8;
/// An image is a word crop if its only word's box covers this fraction of it.
const MIN_CROP_COVERAGE: f64 = 0.9;
/// Values in a row of [`CharacterAligner::save`]: the word's number, then a character's corners.
const ROW: usize = 9;

/// A character's width in common type, in ems.
fn get_typical_width(character: char) -> f64 {
    match character {
        'i' | 'j' | 'l' | '.' | ',' | ':' | ';' | '\'' | '!' | '|' | ' ' => 0.28,
        'I' | 'f' | 'r' | 't' | '(' | ')' | '-' | '/' => 0.36,
        'M' | 'W' | 'm' | 'w' | '@' | '%' => 0.86,
        'E' | 'F' | 'L' | 'S' | 'T' | 'P' | 'J' => 0.61,
        _ if character.is_uppercase() => 0.7,
        _ => 0.56,
    }
}

/// Divides a word's outline among its characters by their usual widths. Empty where it is too short to run along the word.
pub fn estimate_characters(word: &Instance) -> Vec<Character> {
    let (Some(text), Some(outline)) = (&word.text, word.outline().filter(|outline| outline.len() >= 4)) else {
        return Vec::new();
    };
    let (top, bottom) = geometry::edges(&outline);
    let (length, height) =
        ((geometry::length(&top) + geometry::length(&bottom)) / 2.0, geometry::text_height(&outline));
    let ems: f64 = text.chars().map(get_typical_width).sum();
    if word.is_ignored() || height < 2.0 || length < 0.22 * height * ems {
        return Vec::new();
    }
    let margin = (0.6 * MARGIN * height / length).min(0.2);
    let side = |ems_before: f64| {
        let fraction = margin + (1.0 - 2.0 * margin) * ems_before / ems;
        let (top, bottom) =
            (geometry::interpolate_polyline(&top, fraction), geometry::interpolate_polyline(&bottom, fraction));
        (top.lerp(bottom, MARGIN), bottom.lerp(top, MARGIN))
    };
    let build_character = |done: &mut f64, text| {
        let (left, right) = (side(*done), side(*done + get_typical_width(text)));
        *done += get_typical_width(text);
        Some(Character { text, quad: [left.0, right.0, right.1, left.1] })
    };
    text.chars().scan(0.0, build_character).collect()
}

/// Whether the characters of a word with a shape are still those that [`estimate_characters`] gave it.
fn has_estimate(word: &Instance) -> bool {
    word.chars == estimate_characters(&Instance { chars: Vec::new(), ..word.clone() })
}

/// Turns the label of a word crop into a click, since its box says little about where the characters are.
///
/// Such crops often show unlabelled parts of neighbouring words, so the rest of the image is ignored.
pub fn convert_word_crop(record: &mut Record) -> Result<(), Error> {
    let [word] = &record.instances[..] else { return Ok(()) };
    let Some(bounds) = word.bounds().filter(|_| word.chars.is_empty() && !word.is_ignored()) else { return Ok(()) };
    let (width, height) = record.read_image_size()?;
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    if bounds.intersect(area).area() >= MIN_CROP_COVERAGE * area.area() {
        record.instances[0] = Instance { point: Some(area.center()), ..word.clone().without_location() };
        record.instances.push(build_ignored_region(area));
    }
    Ok(())
}

/// The words whose characters the model finds by forced alignment.
pub struct CharacterAligner {
    /// Each one's image, and its index there: first the words without a shape, then those with one.
    words: Vec<(usize, usize)>,
    click_count: usize,
}

impl CharacterAligner {
    /// Estimates the characters of the words that have a shape, and lists all words that came without characters.
    pub fn new(images: &mut ImageCache) -> Self {
        let mut clicked = Vec::new();
        let mut shaped = Vec::new();
        for (image_index, record) in images.records.iter_mut().enumerate() {
            for (index, word) in record.instances.iter_mut().enumerate() {
                if word.text.is_some() && word.chars.is_empty() && !word.is_ignored() {
                    word.chars = estimate_characters(word);
                    if word.outline().is_none() { &mut clicked } else { &mut shaped }.push((image_index, index));
                }
            }
        }
        Self { click_count: clicked.len(), words: [clicked, shaped].concat() }
    }

    /// How many words have no shape.
    pub fn count_clicks(&self) -> usize {
        self.click_count
    }

    /// Whether no word needs an alignment.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Aligns the words without a shape anew, and those with one that still have their estimate. A word whose
    /// alignment fails keeps its characters. Returns how many words without a shape have characters.
    pub fn align(&self, images: &mut ImageCache, predictor: &dyn Predictor, stop: &AtomicBool) -> Result<usize, Error> {
        let get_word = |&(image_index, index): &(usize, usize)| &images.records[image_index].instances[index];
        let align_clicks = |words: &[(usize, usize)]| {
            check_stop(stop)?;
            let mut instances: Vec<Instance> = words.iter().map(get_word).cloned().collect();
            instances.iter_mut().for_each(|word| word.chars.clear());
            predictor.align(&*images.image(words[0].0)?, &mut instances);
            Ok(instances.into_iter().map(|word| word.chars).collect())
        };
        let align_shapes = |words: &[(usize, usize)]| {
            check_stop(stop)?;
            if !words.iter().map(get_word).any(has_estimate) {
                return Ok(vec![Vec::new(); words.len()]);
            }
            let image = images.image(words[0].0)?;
            let align_word = |word: &Instance| {
                let found = has_estimate(word).then(|| predictor.align_along(&image, word)).flatten();
                found.filter(|found| found.fit > MIN_SHAPE_FIT).map(|found| found.chars).unwrap_or_default()
            };
            Ok(words.iter().map(get_word).map(align_word).collect())
        };
        let (clicked, shaped) = self.words.split_at(self.click_count);
        let is_same_image = |a: &(usize, usize), b: &(usize, usize)| a.0 == b.0;
        let found: Vec<Vec<Vec<Character>>> = (clicked.par_chunk_by(is_same_image).map(align_clicks))
            .chain(shaped.par_chunk_by(is_same_image).map(align_shapes))
            .collect::<Result<_, Error>>()?;
        for (&(image_index, index), chars) in self.words.iter().zip(found.into_iter().flatten()) {
            if !chars.is_empty() {
                images.records[image_index].instances[index].chars = chars;
            }
        }
        // Through the checkpoint's precision, so that a resumed run sees the very same positions.
        self.restore(images, &self.save(images));
        Ok(clicked
            .iter()
            .filter(|&&(image_index, index)| !images.records[image_index].instances[index].chars.is_empty())
            .count())
    }

    /// The aligned characters, for a checkpoint.
    pub fn save(&self, images: &ImageCache) -> Array {
        let mut values = Vec::new();
        for (number, &(image_index, index)) in self.words.iter().enumerate() {
            let word = &images.records[image_index].instances[index];
            if number >= self.click_count && has_estimate(word) {
                continue;
            }
            for character in &word.chars {
                values.push(number as f32);
                values.extend(character.quad.iter().flat_map(|corner| [corner.x as f32, corner.y as f32]));
            }
        }
        Array { shape: vec![values.len() / ROW, ROW], values }
    }

    /// Puts saved boxes back.
    pub fn restore(&self, images: &mut ImageCache, saved: &Array) {
        for rows in saved.values.as_chunks::<ROW>().0.chunk_by(|a, b| a[0] == b[0]) {
            let Some(&(image_index, index)) = self.words.get(rows[0][0] as usize) else { continue };
            let word = &mut images.records[image_index].instances[index];
            let quad = |row: &[f32; ROW]| {
                std::array::from_fn(|corner| Point::new(row[1 + 2 * corner].into(), row[2 + 2 * corner].into()))
            };
            word.chars = word.name().chars().zip(rows).map(|(text, row)| Character { text, quad: quad(row) }).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::Rect;

    use super::*;

    fn boxed(text: &str, width: f64) -> Instance {
        Instance { text: Some(text.into()), rect: Some(Rect::new(0.0, 0.0, width, 20.0)), ..Instance::default() }
    }

    #[test]
    fn wide_letters_get_more_of_the_box_than_narrow_ones() {
        let chars = estimate_characters(&boxed("Wit", 40.0));
        let widths: Vec<f64> = chars.iter().map(|character| character.quad[1].x - character.quad[0].x).collect();
        assert!(widths[0] > 2.0 * widths[1] && chars[2].quad[1].x < 40.0, "{widths:?}");
    }

    #[test]
    fn a_box_across_the_word_gives_no_estimate() {
        assert!(estimate_characters(&boxed("UPRIGHT", 4.0)).is_empty());
    }
}
