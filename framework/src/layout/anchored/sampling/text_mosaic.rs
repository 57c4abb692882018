//! Training crops of labelled photographs for the anchored layout.
//!
//! A photograph has few words, so a crop is a mosaic: shelves of tiles, each from around another
//! word and scaled so that the word is of a size that the model reads. An attribute may depend on the
//! text around its word, so where a task has one, a crop is a single tile.

use std::collections::BTreeMap;

use image::{RgbImage, imageops};
use kurbo::Size;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use seqdet_data::{Affine, Instance, Point, Rect, Vec2, geometry};

use super::rectified_mosaic::{cut_tile, pack_tiles};
use crate::Error;
use crate::dataset::photometric::augment_text_colors;
use crate::dataset::{ImageCache, Sample, WeightedRanges, build_ignored_region, sample_log_uniform};
use crate::layout::anchored::inference::InferenceConfig;
use crate::layout::anchored::training::TEXT_HEIGHTS;
use crate::task::Task;
use seqdet_data::picture::warp_antialiased;

/// The fraction of tiles that show any location at any size, and so supervise what is not text.
const BACKGROUND_PROBABILITY: f64 = 0.08;
/// The fraction of tiles whose word is too small to read, and so asks for a finer level.
const TOO_SMALL_PROBABILITY: f64 = 0.05;
/// The fraction of tiles that are turned by any angle.
const ANY_ANGLE_PROBABILITY: f64 = 0.07;
/// The maximum factor by which a word is enlarged, about as on the pyramid's finest level.
const MAX_SCALE: f64 = 2.6;

/// The fraction of single-tile crops whose word is drawn so that each attribute value is equally probable.
const BALANCED_PROBABILITY: f64 = 0.7;
/// The heights of the characters in such crops. Small ones leave room for context.
const CONTEXT_HEIGHTS: (f64, f64) = (8.0, 24.0);

/// The minimum side of a tile, in pixels.
const MIN_TILE_SIDE: u32 = 48;

/// Draws crops from images whose words have their characters placed.
pub struct TextMosaic<'a> {
    images: &'a ImageCache,
    words: Vec<(usize, &'a Instance)>,
    /// The sampling weights of `words`.
    sources: WeightedRanges,
    /// `words`, grouped by the values of the tasks' attributes. Empty if there are no attributes.
    attribute_groups: Vec<Vec<(usize, &'a Instance)>>,
}

/// A view of one image, and the size that a tile needs to show what matters in it.
struct View {
    image_index: usize,
    /// From the image to the tile, with what matters in the top left corner.
    to_tile: Affine,
    required_size: Size,
}

impl View {
    /// `word` in a random pose and size, within `room` if it stays readable there.
    fn sample_word(image_index: usize, word: &Instance, available: Size, rng: &mut StdRng) -> Self {
        let height = geometry::character_height(&word.chars).max(1.0);
        let mut normal = |spread: f64| spread * rng.sample::<f64, _>(StandardNormal);
        let (skew, tilt) = (normal(0.08), normal(8.0));
        let degrees = if rng.random_bool(ANY_ANGLE_PROBABILITY) { rng.random_range(-180.0..180.0) } else { tilt };
        let pose = Affine::skew(skew, 0.0)
            .then_scale_non_uniform(sample_log_uniform(rng, 0.8, 1.25), 1.0)
            .then_rotate(degrees.to_radians());
        let corners: Vec<Point> =
            word.chars.iter().flat_map(|character| character.quad).map(|corner| pose * corner).collect();
        let bounds = geometry::bounds(&corners).unwrap_or_default();
        let fitting = ((available.width - 8.0) / bounds.width()).min((available.height - 6.0) / bounds.height());
        let min = (TEXT_HEIGHTS.start + 2.0) / height;
        let max = fitting.min(MAX_SCALE).min(0.85 * TEXT_HEIGHTS.end / height).max(min);
        let (low, high) = if rng.random_bool(TOO_SMALL_PROBABILITY) { (0.3 * min, min) } else { (min, max) };
        let scale = sample_log_uniform(rng, low, high);
        Self {
            image_index,
            to_tile: pose.then_translate(-bounds.origin().to_vec2()).then_scale(scale),
            required_size: bounds.size() * scale,
        }
    }

    /// `word` at any position in a square of `side` pixels, and nearly as it lies in its image.
    fn sample_context(image_index: usize, word: &Instance, side: f64, rng: &mut StdRng) -> Self {
        let height = geometry::character_height(&word.chars).max(1.0);
        let scale = (sample_log_uniform(rng, CONTEXT_HEIGHTS.0, CONTEXT_HEIGHTS.1) / height).min(MAX_SCALE);
        let position = Vec2::new(rng.random_range(0.25..0.75), rng.random_range(0.15..0.85)) * side;
        let to_tile = Affine::translate(-word.location().unwrap_or_default().to_vec2())
            .then_scale_non_uniform(scale * sample_log_uniform(rng, 0.85, 1.18), scale)
            .then_rotate(rng.random_range(-0.05..0.05))
            .then_translate(position);
        Self { image_index, to_tile, required_size: Size::new(side, side) }
    }

    /// Any part of `image`, at any size.
    fn sample_background(image_index: usize, image: &RgbImage, available: Size, rng: &mut StdRng) -> Self {
        let (scale, required_size) = (sample_log_uniform(rng, 0.25, 2.0), available * rng.random_range(0.4..0.8));
        let mut start =
            |side: u32, required_size: f64| -rng.random::<f64>() * (f64::from(side) * scale - required_size).max(0.0);
        let corner = Vec2::new(start(image.width(), required_size.width), start(image.height(), required_size.height));
        Self { image_index, to_tile: Affine::scale(scale).then_translate(corner), required_size }
    }
}

/// A tile's side: what it needs and some context, or all the `room` if too little would be left.
fn tile_side(required_size: f64, context: f64, available: u32) -> u32 {
    let side = ((required_size + context) as u32).max(MIN_TILE_SIDE);
    if side + MIN_TILE_SIDE > available { available } else { side }
}

/// What remains of `instance` in a tile: nothing, all of it, or a region to leave alone.
pub fn clip_to_tile(mut instance: Instance, tile: Rect) -> Option<Instance> {
    instance.hide_keypoints_outside(tile);
    let Some(bounds) = instance.bounds() else {
        return instance.point.is_none_or(|click| tile.inflate(80.0, 24.0).contains(click)).then_some(instance);
    };
    if !instance.chars.is_empty()
        && instance.chars.iter().all(|character| tile.inflate(-1.0, -2.0).contains(geometry::centre(&character.quad)))
    {
        return Some(instance);
    }
    bounds.overlaps(tile).then(|| build_ignored_region(bounds.intersect(tile)))
}

impl<'a> TextMosaic<'a> {
    /// `None` where no word is placed.
    pub fn new(images: &'a ImageCache, tasks: &[Task]) -> Option<Self> {
        let words = images
            .records
            .iter()
            .enumerate()
            .flat_map(|(index, record)| record.instances.iter().map(move |word| (index, word)));
        let words: Vec<_> = words.filter(|(_, word)| !word.chars.is_empty()).collect();
        let sources = images.sources.map_to_items(&Vec::from_iter(words.iter().map(|(index, _)| *index)));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &name in tasks.iter().flat_map(|task| task.attributes()) {
            for &(index, word) in &words {
                groups.entry((name, word.get_attribute(name))).or_default().push((index, word));
            }
        }
        let attribute_groups = groups.into_values().collect();
        (!words.is_empty()).then_some(Self { images, words, sources, attribute_groups })
    }

    /// The words of a data source that is drawn by its weight.
    fn choose_source(&self, rng: &mut StdRng) -> &[(usize, &'a Instance)] {
        &self.words[self.sources.choose(rng).unwrap_or(0..self.words.len())]
    }

    /// A view that fits `room`, if a few tries find one.
    fn view(&self, available: Size, rng: &mut StdRng) -> Result<View, Error> {
        let words = self.choose_source(rng);
        for _ in 0..if rng.random_bool(BACKGROUND_PROBABILITY) { 0 } else { 5 } {
            let &(image_index, word) = words.choose(rng).expect("there are words");
            let view = View::sample_word(image_index, word, available, rng);
            if view.required_size.width <= available.width && view.required_size.height <= available.height {
                return Ok(view);
            }
        }
        let image_index = self.images.choose_index(rng);
        Ok(View::sample_background(image_index, &*self.images.image(image_index)?, available, rng))
    }

    /// Paints `view` into the part `tile` of `sample`, and adds its labels.
    fn paste(&self, view: &View, tile: Rect, sample: &mut Sample, rng: &mut StdRng) -> Result<(), Error> {
        let slack = tile.size() - view.required_size;
        let shift = Vec2::new(slack.width * rng.random_range(0.1..0.9), slack.height * rng.random_range(0.15..0.85));
        let to_tile = view.to_tile.then_translate(shift);
        let mut pixels = warp_antialiased(
            &*self.images.image(view.image_index)?,
            to_tile,
            [tile.width() as u32, tile.height() as u32],
        );
        augment_text_colors(&mut pixels, rng);
        imageops::replace(&mut sample.image, &pixels, tile.x0 as i64, tile.y0 as i64);
        let to_crop = to_tile.then_translate(tile.origin().to_vec2());
        let labels =
            self.images.records[view.image_index].instances.iter().map(|instance| instance.transformed(to_crop));
        // A word that is nowhere may be anywhere in its own tile, and in no other.
        let bounded =
            labels.map(|label| Instance { rect: label.rect.or(label.location().is_none().then_some(tile)), ..label });
        sample.instances.extend(bounded.filter_map(|label| clip_to_tile(label, tile)));
        Ok(())
    }

    /// A square crop of words that are rectified as in refinement.
    pub fn sample_rectified(&self, side: u32, config: &InferenceConfig, rng: &mut StdRng) -> Result<Sample, Error> {
        pack_tiles(side, config, rng, |height, rng| {
            let &(image_index, word) = self.choose_source(rng).choose(rng).expect("there are words");
            let instances = &self.images.records[image_index].instances;
            let mut tile = cut_tile(&*self.images.image(image_index)?, instances, word, height, rng);
            if let Some(tile) = &mut tile {
                augment_text_colors(&mut tile.image, rng);
            }
            Ok(tile)
        })
    }

    /// A square crop.
    pub fn sample(&self, side: u32, rng: &mut StdRng) -> Result<Sample, Error> {
        let mut sample = Sample { image: RgbImage::new(side, side), ..Sample::default() };
        if let Some(group) = self.attribute_groups.choose(rng) {
            let words = if rng.random_bool(BALANCED_PROBABILITY) { &group[..] } else { self.choose_source(rng) };
            let &(image_index, word) = words.choose(rng).expect("there are words");
            let view = View::sample_context(image_index, word, side.into(), rng);
            self.paste(&view, view.required_size.to_rect(), &mut sample, rng)?;
            return Ok(sample);
        }
        let mut top = 0;
        while top < side {
            // The first tile of a shelf sets its height.
            let (mut left, mut height) = (0, side - top);
            while left < side {
                let view = self.view(Size::new((side - left).into(), height.into()), rng)?;
                if left == 0 {
                    height = tile_side(view.required_size.height, rng.random_range(14.0..64.0), height);
                }
                let width = tile_side(view.required_size.width, rng.random_range(20.0..110.0), side - left);
                let tile = Rect::new(left.into(), top.into(), (left + width).into(), (top + height).into());
                self.paste(&view, tile, &mut sample, rng)?;
                left += width;
            }
            top += height;
        }
        Ok(sample)
    }
}
