//! Training crops that resemble the atlases of refinement: shelves of words, each rectified as inference does it.

use image::{RgbImage, imageops};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use seqdet_data::crop::Crop;
use seqdet_data::picture::PADDING_COLOR;
use seqdet_data::{Affine, Character, Instance, Point, Rect, Vec2, geometry};

use super::text_mosaic::clip_to_tile;
use crate::dataset::{Sample, SceneGenerator, build_ignored_region};
use crate::layout::anchored::inference::{InferenceConfig, RectifiedRoi};

/// The maximum height of a shelf, in character heights.
const MAX_SHELF_HEIGHT: f64 = RectifiedRoi::MIN_HEIGHT + 0.5;
/// The free width and height in pixels that another tile needs.
const MIN_FREE_WIDTH: u32 = 88;
const MIN_FREE_HEIGHT: u32 = 32;
/// A tile that is too wide loses up to this many pixels of its side margins.
const MAX_EXCESS_WIDTH: u32 = 56;
/// The tiles that are tried for one shelf.
const ATTEMPT_COUNT: usize = 6;
/// The spacing in pixels of the points at which a tile is tested against an unsupervised instance.
const PROBE_SPACING: usize = 4;
/// The side of the scenes that synthetic words are cut from, and the probability that a word gets a new one.
const SCENE_SIDE: u32 = 320;
const NEW_SCENE_PROBABILITY: f64 = 0.4;
/// A word that is nearer to the edge of its scene, in pixels, may be cut off.
const SCENE_MARGIN: f64 = 6.0;

/// The character heights of shelves, in pixels, about as often as refinement uses them.
fn list_character_heights(config: &InferenceConfig) -> Vec<f64> {
    [config.refinement_heights.repeat(2), vec![config.large_view_height]].concat()
}

/// `chars` with the errors of a first reading.
fn perturb_characters(chars: &[Character], rng: &mut StdRng) -> Vec<Character> {
    let height = geometry::character_height(chars);
    let mut sample_normal = |spread: f64| spread * rng.sample::<f64, _>(StandardNormal);
    let scale = sample_normal(0.1).exp();
    let tilt = sample_normal(0.07);
    let shift = Vec2::new(sample_normal(0.12), sample_normal(0.12)) * height;
    let perturb_character = |character: &Character| {
        let center = geometry::centre(&character.quad);
        let noise = Vec2::new(sample_normal(0.06), sample_normal(0.06)) * height;
        let change = Affine::scale_about(scale, center) * Affine::rotate_about(tilt, center);
        Character { quad: character.quad.map(|corner| change * corner + shift + noise), ..*character }
    };
    chars.iter().map(perturb_character).collect()
}

/// `word` in the pixels of `crop`, if it has characters and all of them are in `area`.
fn project_word(word: &Instance, crop: &Crop, area: Rect) -> Option<Instance> {
    let project_character = |character: &Character| {
        let [a, b, c, d] = character.quad.map(|corner| crop.to_crop(corner));
        let quad = [a?, b?, c?, d?];
        area.contains(geometry::centre(&quad)).then_some(Character { quad, ..*character })
    };
    let chars: Vec<Character> = word.chars.iter().map(project_character).collect::<Option<_>>()?;
    if chars.is_empty() {
        return None;
    }
    let mut projected = geometry::build_word(chars, word.clone().without_location());
    if let Some(polygon) = word.outline().and_then(|outline| outline.iter().map(|&at| crop.to_crop(at)).collect()) {
        projected.polygon = polygon;
    }
    let keypoints = word.keypoints.iter().map(|(name, point)| (name.clone(), point.and_then(|at| crop.to_crop(at))));
    Some(Instance { keypoints: keypoints.collect(), ..projected })
}

/// The tile around `word`, one of the `instances` of `image`, in which its characters are `height` pixels high.
pub fn cut_tile(
    image: &RgbImage,
    instances: &[Instance],
    word: &Instance,
    height: f64,
    rng: &mut StdRng,
) -> Option<Sample> {
    let roi = RectifiedRoi::around(&perturb_characters(&word.chars, rng), true, height)?;
    let area = roi.area();
    let list_steps = |end: f64| (0..=end as u32).step_by(PROBE_SPACING).map(f64::from);
    let probes = Vec::from_iter(list_steps(area.y1).flat_map(|y| list_steps(area.x1).map(move |x| Point::new(x, y))));
    let sources = Vec::from_iter(probes.iter().map(|&probe| roi.crop.to_image(probe)));
    let source_bounds = geometry::bounds(&sources)?;
    let project_instance = |instance: &Instance| {
        // A word of unknown extent may be anywhere.
        let Some(bounds) = instance.bounds() else { return Some(build_ignored_region(area)) };
        if !bounds.overlaps(source_bounds) {
            return None;
        }
        project_word(instance, &roi.crop, area).or_else(|| {
            let covered = probes.iter().zip(&sources).filter(|(_, source)| bounds.contains(**source));
            geometry::bounds(&Vec::from_iter(covered.map(|(probe, _)| *probe))).map(build_ignored_region)
        })
    };
    let instances = instances.iter().filter_map(project_instance).collect();
    Some(Sample { image: roi.cut(image), instances, ..Sample::default() })
}

/// A square of `side` pixels, with shelves of the tiles that `sample_tile` makes for a character height.
pub fn pack_tiles<E>(
    side: u32,
    config: &InferenceConfig,
    rng: &mut StdRng,
    mut sample_tile: impl FnMut(f64, &mut StdRng) -> Result<Option<Sample>, E>,
) -> Result<Sample, E> {
    let mut sample = Sample { image: RgbImage::from_pixel(side, side, PADDING_COLOR.into()), ..Sample::default() };
    let character_heights = list_character_heights(config);
    let mut top = 0;
    while top + MIN_FREE_HEIGHT <= side {
        let max_height = f64::from(side - top) / RectifiedRoi::MIN_HEIGHT;
        let character_height = character_heights.choose(rng).expect("there are heights").min(max_height);
        let mut left = 0;
        let mut shelf_height = MIN_FREE_HEIGHT;
        for _ in 0..ATTEMPT_COUNT {
            if left + MIN_FREE_WIDTH > side {
                break;
            }
            let Some(tile) = sample_tile(character_height, rng)? else { continue };
            let excess_width = tile.image.width().saturating_sub(side - left);
            if excess_width > MAX_EXCESS_WIDTH {
                continue;
            }
            let width = tile.image.width() - excess_width;
            let height = tile.image.height().min((character_height * MAX_SHELF_HEIGHT) as u32).min(side - top);
            let [x, y] = [excess_width / 2, (tile.image.height() - height) / 2];
            let pixels = imageops::crop_imm(&tile.image, x, y, width, height);
            imageops::replace(&mut sample.image, &*pixels, left.into(), top.into());
            let to_mosaic = Affine::translate((f64::from(left) - f64::from(x), f64::from(top) - f64::from(y)));
            let area = Rect::new(left.into(), top.into(), (left + width).into(), (top + height).into());
            let labels = tile.instances.iter().filter_map(|label| clip_to_tile(label.transformed(to_mosaic), area));
            sample.instances.extend(labels);
            left += width;
            shelf_height = shelf_height.max(height);
        }
        top += shelf_height;
    }
    Ok(sample)
}

/// A mosaic of words from the scenes of `generator`.
pub fn sample_synthetic(
    generator: &dyn SceneGenerator,
    side: u32,
    config: &InferenceConfig,
    rng: &mut StdRng,
) -> Sample {
    let inner = Rect::new(0.0, 0.0, SCENE_SIDE.into(), SCENE_SIDE.into()).inset(-SCENE_MARGIN);
    let mut scene = Sample::default();
    let Ok(sample) = pack_tiles::<std::convert::Infallible>(side, config, rng, |height, rng| {
        if scene.instances.is_empty() || rng.random_bool(NEW_SCENE_PROBABILITY) {
            scene = generator.draw_scene(SCENE_SIDE, rng.random());
        }
        // Short words are drawn less often, and those without characters never.
        let get_weight = |word: &Instance| {
            if word.bounds().is_some_and(|bounds| inner.contains_rect(bounds)) { word.chars.len().min(4) } else { 0 }
        };
        let word = scene.instances.choose_weighted(rng, get_weight).ok();
        Ok(word.and_then(|word| cut_tile(&scene.image, &scene.instances, word, height, rng)))
    });
    Sample { exact: true, ..sample }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    /// A word of four black squares on white, which runs downwards.
    fn draw_vertical_word() -> (RgbImage, Instance) {
        let squares =
            [0.0, 1.0, 2.0, 3.0].map(|index| Rect::from_center_size((100.0, 80.0 + 14.0 * index), (10.0, 10.0)));
        let image = RgbImage::from_fn(200, 200, |x, y| {
            let is_ink = squares.iter().any(|square| square.contains((f64::from(x) + 0.5, f64::from(y) + 0.5)));
            [if is_ink { 0 } else { 255 }; 3].into()
        });
        let build_character = |square: Rect| {
            let [a, b, c, d] = geometry::corners(square);
            Character { text: 'o', quad: [b, c, d, a] }
        };
        let word = Instance { text: Some("oooo".into()), ..Instance::default() };
        (image, geometry::build_word(squares.map(build_character).into(), word))
    }

    #[test]
    fn words_are_level_and_their_labels_lie_on_their_ink() {
        let (image, word) = draw_vertical_word();
        let rng = &mut StdRng::seed_from_u64(1);
        let instances = std::slice::from_ref(&word);
        let sample = pack_tiles::<()>(256, &InferenceConfig::default(), rng, |height, rng| {
            Ok(cut_tile(&image, instances, &word, height, rng))
        })
        .unwrap();
        let words = Vec::from_iter(sample.instances.iter().filter(|word| !word.is_ignored()));
        assert!(words.len() >= 3, "{} words", words.len());
        for word in words {
            let centers = Vec::from_iter(word.chars.iter().map(|character| geometry::centre(&character.quad)));
            assert!(centers.iter().all(|center| sample.image[(center.x as u32, center.y as u32)].0 == [0; 3]));
            let chord = centers[3] - centers[0];
            assert!(chord.x > 5.0 * chord.y.abs(), "{chord:?}");
        }
    }

    #[test]
    fn shelves_use_the_heights_that_the_model_refines_at() {
        let config = InferenceConfig { refinement_heights: vec![10.0], large_view_height: 12.0, ..Default::default() };
        let mut heights = std::collections::BTreeSet::new();
        pack_tiles::<()>(1000, &config, &mut StdRng::seed_from_u64(1), |height, _| {
            heights.insert(height as u32);
            Ok(None)
        })
        .unwrap();
        assert_eq!(heights, [10, 12].into());
    }

    #[test]
    fn neighbor_without_characters_is_ignored_where_it_lies() {
        let (image, word) = draw_vertical_word();
        let build_neighbor = |y: f64| Instance {
            text: Some("next".into()),
            rect: Some(Rect::new(95.0, y, 105.0, y + 20.0)),
            ..Instance::default()
        };
        let instances = [word.clone(), build_neighbor(132.0), build_neighbor(180.0)];
        let tile = cut_tile(&image, &instances, &word, 20.0, &mut StdRng::seed_from_u64(1)).unwrap();
        let [word, neighbor] = &tile.instances[..] else { panic!("{} instances", tile.instances.len()) };
        assert!(neighbor.is_ignored() && neighbor.bounds().unwrap().x0 > word.bounds().unwrap().x1);
    }
}
