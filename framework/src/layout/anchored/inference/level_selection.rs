//! Which parts of which levels are encoded. Coarse levels are searched wherever they show detail. A finer one is
//! encoded where the level before it sees small text that it cannot read with certainty.

use image::RgbImage;
use rayon::prelude::*;
use seqdet_data::geometry::SpatialIndex;
use seqdet_data::{Point, Rect};

use super::encoding::{View, split_by_cell_count};
use super::hypothesis::{Hypothesis, Peak};
use super::levels::{Level, build_levels};
use super::overlap::suppress_overlaps;
use super::pyramid::FeaturePyramid;
use super::{Pipeline, Recognizer, regions};
use crate::task::Task;

/// On levels within `size`, only blocks that are flat but for this difference between pixels are skipped.
const MIN_FAINT_DETAIL: u8 = 2;
/// The cells around a word in which it raises the second heatmap.
const REQUEST_MARGIN: f64 = 1.0;
/// Larger characters, in pixels of their level, raise no requests. Any in their box are for other text.
const MAX_REQUESTING_HEIGHT: f64 = 17.0;
/// A level that enlarges the image more is never searched, only requested.
const MAX_SEARCHED_SCALE: f64 = 2.0;
/// A level with this many peaks is a page. With fewer, a second round of decoding costs more than it saves.
const MIN_PAGE_PEAK_COUNT: usize = 100;
/// A coarser level's peak is the start of a word within this many of its character heights.
const MAX_START_DISTANCE: f64 = 1.0;

/// The progress of one image through its levels.
struct Scan<'a> {
    image_index: usize,
    levels: &'a [Level<'a>],
    /// The indices of the levels that are encoded next.
    pending: std::ops::Range<usize>,
    /// Where the last level saw small text, in the image's pixels.
    requests: Vec<Point>,
}

impl<R: Recognizer> Pipeline<'_, R> {
    /// The difference between pixels at which level number `index` is searched; `None` if it is only requested.
    fn get_min_detail(&self, index: usize, level: &Level) -> Option<u8> {
        let config = &self.config.inference;
        if level.scale > MAX_SEARCHED_SCALE {
            None
        } else if index == 0 || level.shorter_side() <= self.size.unwrap_or(self.config.size) {
            Some(MIN_FAINT_DETAIL.min(config.min_detail))
        } else {
            (level.scale <= config.search_scale).then_some(config.min_detail)
        }
    }

    /// The bands of the pending levels of `scan`.
    fn list_pending_views<'a>(&self, scan: &Scan<'a>) -> Vec<View<'a>> {
        let mut views = Vec::new();
        for index in scan.pending.clone() {
            let level = &scan.levels[index];
            let regions = match self.get_min_detail(index, level) {
                Some(min_detail) => regions::select_detailed_regions(level, min_detail),
                None => regions::select_requested_regions(level, &scan.requests),
            };
            let bands = regions::split_into_bands(level, regions, self.config.inference.max_cell_count).into_iter();
            let bands = bands.filter(|band| !band.regions.is_empty());
            views.extend(bands.map(|band| View { image_index: scan.image_index, index, level, band }));
        }
        views
    }

    /// Whether no other level needs to decode `word`.
    fn is_certain(&self, word: &Hypothesis) -> bool {
        let config = &self.config.inference;
        word.is_complete
            && word.probability() > config.certain_probability
            && word.view_height >= config.min_certain_height
    }

    /// Whether `word`, of `level`, would be read no better on the next finer level.
    fn is_resolved(&self, word: &Hypothesis, level: &Level) -> bool {
        self.is_certain(word) || level.is_enlarged() && word.view_height >= self.config.inference.min_enlarged_height
    }

    /// Drops the requests of `scan` that only resolved words of its last level account for.
    fn drop_satisfied_requests(&self, scan: &mut Scan, hypotheses: &[Hypothesis]) {
        let view = scan.pending.end - 1;
        let level = &scan.levels[view];
        let margin = REQUEST_MARGIN * self.cell_side() as f64 / level.scale;
        let is_resolved =
            |word: &&Hypothesis| self.is_resolved(word, level) && word.view_height < MAX_REQUESTING_HEIGHT;
        let words = suppress_overlaps(hypotheses.iter().filter(|word| word.peak.view == view).collect());
        let (resolved, unresolved): (Vec<_>, Vec<_>) = words.into_iter().partition(is_resolved);
        let [resolved, unresolved] = [(resolved, margin), (unresolved, margin / 2.0)].map(|(words, margin)| {
            SpatialIndex::new(words.iter().map(|word| Some(word.bounds().inflate(margin, margin))))
        });
        let is_in = |words: &SpatialIndex, point| !words.find_intersecting(Rect::from_points(point, point)).is_empty();
        scan.requests.retain(|&point| !is_in(&resolved, point) || is_in(&unresolved, point));
    }

    /// Encodes the pyramids of `images`, and passes them to `decode` in parts of about `max_cell_count` cells.
    /// Returns its results for each image.
    pub(super) fn scan_pyramids(
        &self,
        images: &[&RgbImage],
        decode: impl Fn(&FeaturePyramid<R::Features>) -> Vec<Hypothesis>,
    ) -> Vec<Vec<Hypothesis>> {
        let config = &self.config.inference;
        let levels: Vec<_> = images.par_iter().map(|image| build_levels(image, self.cell_side())).collect();
        let mut scans = Vec::new();
        for (image_index, levels) in levels.iter().enumerate() {
            let end =
                (0..levels.len()).take_while(|&index| self.get_min_detail(index, &levels[index]).is_some()).count();
            scans.push(Scan { image_index, levels, pending: 0..end, requests: Vec::new() });
        }
        let mut hypotheses = vec![Vec::new(); images.len()];
        while scans.iter().any(|scan| !scan.pending.is_empty()) {
            let views: Vec<View> = scans.par_iter().flat_map_iter(|scan| self.list_pending_views(scan)).collect();
            scans.iter_mut().for_each(|scan| scan.requests.clear());
            for views in split_by_cell_count(views, config.max_cell_count, |view| view.band.count_cells()) {
                let pyramid = self.encode_views(&views);
                for (grid, view) in views.iter().enumerate() {
                    let scan = &mut scans[view.image_index];
                    if view.index + 1 == scan.pending.end {
                        let min_score = if view.level.is_enlarged() {
                            config.min_enlarged_request_score
                        } else {
                            config.min_request_score
                        };
                        scan.requests.extend(pyramid.list_requests(grid, min_score));
                    }
                }
                decode(&pyramid).into_iter().for_each(|word| hypotheses[word.peak.image_index].push(word));
            }
            scans.par_iter_mut().zip(&hypotheses).for_each(|(scan, hypotheses)| {
                let next = scan.pending.end;
                if next < scan.levels.len() {
                    self.drop_satisfied_requests(scan, hypotheses);
                }
                scan.pending = next..scan.levels.len().min(next + 1);
            });
        }
        hypotheses
    }

    /// Decodes the peaks of `pyramid`. A page's coarser levels come after its finest, and skip its certain words.
    fn decode_levels(&self, pyramid: &FeaturePyramid<R::Features>, task: Task) -> Vec<Hypothesis> {
        let mut peaks = pyramid.find_peaks(self.config.inference.min_peak_score);
        let mut deferred = Vec::new();
        for image_peaks in std::mem::take(&mut peaks).chunk_by(|a, b| a.image_index == b.image_index) {
            let finest_view = image_peaks[image_peaks.len() - 1].view;
            let (coarser, finest) = image_peaks.split_at(image_peaks.partition_point(|peak| peak.view < finest_view));
            if finest.len() < MIN_PAGE_PEAK_COUNT { &mut peaks } else { &mut deferred }.extend(coarser);
            peaks.extend(finest);
        }
        let mut hypotheses = self.decode_peaks(pyramid, peaks, task);
        if !deferred.is_empty() {
            let starts = SpatialIndex::new(hypotheses.iter().map(|word| {
                let side = 2.0 * MAX_START_DISTANCE * word.height();
                self.is_certain(word).then(|| Rect::from_center_size(word.peak.image_position, (side, side)))
            }));
            deferred.retain(|peak: &Peak| {
                let words = starts.find_near(peak.image_position, 0.0);
                words.into_iter().all(|index| hypotheses[index].peak.image_index != peak.image_index)
            });
            hypotheses.extend(self.decode_peaks(pyramid, deferred, task));
        }
        hypotheses
    }

    /// For each of `images`, the hypotheses of every level of its pyramid.
    pub(super) fn decode_pyramids(&self, images: &[&RgbImage], task: Task) -> Vec<Vec<Hypothesis>> {
        self.scan_pyramids(images, |pyramid| self.decode_levels(pyramid, task))
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeModel, TASK, draw_squares};

    #[test]
    fn small_text_is_found_whatever_the_blank_area_and_size() {
        let model = FakeModel::new();
        for (side, size) in [(400, 560), (1300, 560), (3000, 560), (3000, 8192)] {
            let image = draw_squares(side, side, &[(304, 200)], 8);
            let hypotheses = model.build_pipeline(size).decode_pyramids(&[&image], TASK).concat();
            let finest = hypotheses.last().unwrap();
            assert!((12.0..=13.0).contains(&finest.view_height), "side {side}, size {size}");
            assert!(finest.peak.image_position.distance((308.0, 204.0).into()) < 4.0);
        }
    }

    #[test]
    fn the_finest_level_is_encoded_only_for_text_that_is_too_small_on_the_one_before() {
        let model = FakeModel::new();
        let list_heights = |square: u32| {
            let image = draw_squares(400, 400, &[(300, 195)], square);
            let hypotheses = model.build_pipeline(8192).decode_pyramids(&[&image], TASK).concat();
            Vec::from_iter(hypotheses.iter().map(|word| word.view_height))
        };
        assert_eq!(list_heights(3), [8.0]);
        assert_eq!(list_heights(5), [8.0, 13.0]);
        assert_eq!(list_heights(7), [7.0, 11.0]);
    }

    #[test]
    fn bands_give_each_peak_once() {
        let mut model = FakeModel::new();
        let corners = Vec::from_iter((0..40).map(|index| (64, 32 + 48 * index)));
        let image = draw_squares(200, 2000, &corners, 8);
        let list_peaks = |model: &FakeModel| {
            let hypotheses = model.build_pipeline(560).decode_pyramids(&[&image], TASK).concat();
            Vec::from_iter(hypotheses.iter().map(|hypothesis| (hypothesis.peak.view, hypothesis.peak.image_position)))
        };
        let expected = list_peaks(&model);
        model.config.inference.max_cell_count = 1000;
        assert_eq!(expected.len(), 2 * corners.len());
        assert_eq!(list_peaks(&model), expected);
    }

    #[test]
    fn certain_words_are_decoded_once_on_a_page_and_at_two_levels_on_a_sign() {
        let model = FakeModel::new();
        for (word_count, expected) in [(120, 120), (12, 24)] {
            let corners = Vec::from_iter((0..word_count).map(|index| (16 + index % 12 * 40, 16 + index / 12 * 40)));
            let image = draw_squares(512, 512, &corners, 24);
            assert_eq!(model.build_pipeline(560).decode_pyramids(&[&image], TASK)[0].len(), expected);
        }
    }

    #[test]
    fn a_certain_word_requests_no_finer_level() {
        let mut model = FakeModel::new();
        let image = draw_squares(1000, 1000, &[(304, 200)], 10);
        let count_hypotheses = |model: &FakeModel| model.build_pipeline(560).decode_pyramids(&[&image], TASK)[0].len();
        assert_eq!(count_hypotheses(&model), 2);
        model.config.inference.certain_probability = 0.4;
        assert_eq!(count_hypotheses(&model), 1);
    }
}
