//! Forced alignment: finds the characters of words whose transcription is known.
//!
//! The decoder is forced to write the transcription from each peak where it could start.
//! The most probable stream gives the word's size and its characters' boxes.

use image::RgbImage;
use seqdet_data::{Affine, Character, Instance, Point, geometry};

use super::encoding::View;
use super::hypothesis::{Hypothesis, Peak, Request};
use super::levels::Level;
use super::overlap::suppress_overlaps_by;
use super::pyramid::FeaturePyramid;
use super::rectification::{RectifiedRoi, USUAL_HEIGHT};
use super::{Pipeline, Recognizer};
use crate::layout::Alignment;
use crate::layout::anchored::model::local_attention::RADIUS;

/// Weaker peaks are tried than in detection, since the transcription guards against false ones.
const MIN_PEAK_SCORE: f32 = 0.03;
/// How many peaks are tried for a word with a click, and at least for one without.
const CLICK_PEAK_COUNT: usize = 12;
const UNLOCATED_PEAK_COUNT: usize = 60;
/// The mean log-probability that an alignment needs, with a click and without.
const MIN_CLICK_FIT: f64 = -2.4;
const MIN_UNLOCATED_FIT: f64 = -1.2;

fn compute_fit(hypothesis: &Hypothesis) -> f64 {
    let log_probability =
        hypothesis.log_probabilities.iter().sum::<f64>() + 0.5 * f64::from(hypothesis.peak.score).ln();
    log_probability / hypothesis.log_probabilities.len() as f64
}

fn passes_through(hypothesis: &Hypothesis, click: Point) -> bool {
    let chars = &hypothesis.instance.chars;
    let is_near = |corner: Point| corner.distance(click) < 0.6 * hypothesis.height();
    geometry::contains(&geometry::outline_of(chars), click)
        || chars.iter().flat_map(|character| character.quad).any(is_near)
}

/// The model reads at any angle, so it would also read a short word that lies across its crop.
fn runs_rightwards(hypothesis: &Hypothesis) -> bool {
    let chars = &hypothesis.instance.chars;
    let chord = geometry::centre(&chars[chars.len() - 1].quad) - geometry::centre(&chars[0].quad);
    chord.x >= chord.y.abs()
}

/// The peaks from which a word of `length` characters could pass through `click`, the most promising first.
fn rank_peaks(peaks: &[Peak], to_cells: &[Affine], click: Option<Point>, length: usize) -> Vec<Peak> {
    let max_distance = length as f64 * f64::from(RADIUS) / 2.0 + 2.0;
    let rank_peak = |&peak: &Peak| {
        let offset = click.map(|click| to_cells[peak.grid] * click - peak.position).unwrap_or_default();
        // In a crowded image the strongest peaks in range belong to other words.
        let rank = f64::from(peak.score).ln() - (offset.hypot() + 2.0 * offset.y.abs()) / max_distance * 3.0;
        (offset.hypot() < max_distance).then_some((rank, peak))
    };
    let mut ranked: Vec<_> = peaks.iter().filter_map(rank_peak).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, peak)| peak).collect()
}

impl<R: Recognizer> Pipeline<'_, R> {
    /// Aligns the text of `word` from near its first character, in a crop where its estimated characters are level.
    pub fn align_along(&self, image: &RgbImage, word: &Instance) -> Option<Alignment> {
        let symbols = self.schema.symbols.encode(word)?;
        let first = word.chars.first()?;
        let roi = RectifiedRoi::around(&word.chars, true, USUAL_HEIGHT)?;
        let start = roi.crop.to_crop(geometry::centre(&first.quad))?;
        let crop = roi.cut(image);
        let level = Level::new(&crop, self.cell_side());
        let pyramid = self.encode_views(&[View::cover(0, 0, &level)]);
        let peaks = pyramid
            .find_peaks(MIN_PEAK_SCORE)
            .into_iter()
            .filter(|peak| peak.image_position.distance(start) < USUAL_HEIGHT);
        let requests = Vec::from_iter(peaks.map(|peak| Request { peak, forced_symbols: Some(symbols.clone()) }));
        let hypotheses = self.recognizer.decode(&pyramid, &requests, None);
        let complete = hypotheses.iter().filter(|hypothesis| hypothesis.is_complete && runs_rightwards(hypothesis));
        let best = complete.max_by(|a, b| compute_fit(a).total_cmp(&compute_fit(b)))?;
        let project = |character: &Character| Character {
            quad: character.quad.map(|corner| roi.crop.to_image(corner)),
            ..*character
        };
        Some(Alignment { fit: compute_fit(best), chars: best.instance.chars.iter().map(project).collect() })
    }

    /// Gives `chars` to those of `words` that lack them and that the model can follow.
    pub fn align_clicks(&self, image: &RgbImage, words: &mut [Instance]) {
        // A forced stream does not account for the text around it, so none may stop the search of finer levels.
        let mut config = self.config.clone();
        config.inference.certain_probability = 1.0;
        config.inference.min_enlarged_height = f64::INFINITY;
        let pipeline = Pipeline { config: &config, ..*self };
        let mut hypotheses = pipeline.scan_pyramids(&[image], |pyramid| self.decode_words(pyramid, words)).concat();
        hypotheses.retain(|hypothesis| {
            hypothesis.is_complete
                && match words[hypothesis.request_index].point {
                    Some(click) => compute_fit(hypothesis) > MIN_CLICK_FIT && passes_through(hypothesis, click),
                    None => compute_fit(hypothesis) > MIN_UNLOCATED_FIT,
                }
        });
        for hypothesis in suppress_overlaps_by(hypotheses.iter().collect(), compute_fit) {
            let word = &mut words[hypothesis.request_index];
            if word.chars.is_empty() {
                word.chars.clone_from(&hypothesis.instance.chars);
            }
        }
    }

    /// Forces each of `words` from its best peaks. The `request_index` of a result is the index of its word.
    fn decode_words(&self, pyramid: &FeaturePyramid<R::Features>, words: &[Instance]) -> Vec<Hypothesis> {
        let peaks = pyramid.find_peaks(MIN_PEAK_SCORE);
        let to_cells = Vec::from_iter(pyramid.sources.iter().map(|source| source.to_image.inverse()));
        let mut word_indices = Vec::new();
        let mut requests = Vec::new();
        for (index, word) in words.iter().enumerate().filter(|(_, word)| word.chars.is_empty()) {
            let Some(symbols) = self.schema.symbols.encode(word) else { continue };
            let peak_count =
                if word.point.is_some() { CLICK_PEAK_COUNT } else { UNLOCATED_PEAK_COUNT.max(3 * words.len()) };
            for peak in rank_peaks(&peaks, &to_cells, word.point, symbols.len()).into_iter().take(peak_count) {
                word_indices.push(index);
                requests.push(Request { peak, forced_symbols: Some(symbols.clone()) });
            }
        }
        let mut hypotheses = self.recognizer.decode(pyramid, &requests, None);
        hypotheses.iter_mut().for_each(|hypothesis| hypothesis.request_index = word_indices[hypothesis.request_index]);
        hypotheses
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeModel, draw_squares};
    use super::*;

    #[test]
    fn each_click_gets_the_characters_under_it() {
        let image = draw_squares(300, 200, &[(48, 48), (80, 48)], 16);
        let clicks = [Point::new(90.0, 56.0), Point::new(54.0, 58.0), Point::new(250.0, 150.0)];
        let mut words =
            clicks.map(|click| Instance { point: Some(click), text: Some("A".into()), ..Instance::default() });
        FakeModel::new().build_pipeline(560).align_clicks(&image, &mut words);
        for word in &words[..2] {
            assert!(geometry::centre(&word.chars[0].quad).distance(word.point.unwrap()) < 10.0, "{word:?}");
        }
        assert!(words[2].chars.is_empty());
    }
}
