//! Fits a threshold to each class of objects, so that its count is unbiased, and chooses the images for that.

use seqdet_data::Record;

use super::validation::{ImagePredictions, ValidationCounts, Validator};
use crate::layout::Tiling;
use crate::task::Content;
use crate::{Card, Error};

/// A class with fewer labels than this uses the model's common threshold.
const MIN_LABEL_COUNT: usize = 20;
/// The thresholds of a tiled model should be fitted to this many images and labels.
const TARGET_IMAGE_COUNT: usize = 8;
const TARGET_LABEL_COUNT: usize = 200;
/// The maximum number of the network's pixels in the held-out images, and in the training images that supplement them.
const MAX_PIXEL_COUNT: f64 = 40e6;

/// How many of the first `records` fit the pixel limit of validation; at least one, if there is any.
fn count_affordable_images<'a>(tiling: &Tiling, records: impl Iterator<Item = &'a Record>) -> Result<usize, Error> {
    let mut pixel_count = 0.0;
    let mut image_count = 0;
    for record in records {
        pixel_count += tiling.count_pixels(record.read_image_size()?);
        if pixel_count > MAX_PIXEL_COUNT && image_count > 0 {
            break;
        }
        image_count += 1;
    }
    Ok(image_count)
}

/// How many images at the end of the shuffled `data` a tiled model holds out, where a fraction would give `count`.
///
/// Sparse labels get up to a quarter of the images, and large images fewer. If two have labels, the last is one of them.
pub fn adjust_hold_out<T>(tiling: &Tiling, data: &mut [(T, Record)], count: usize) -> Result<usize, Error> {
    let labelled = Vec::from_iter((0..data.len()).filter(|&index| !data[index].1.instances.is_empty()));
    if let [first, .., last] = labelled[..] {
        data.swap(first, 0);
        data.swap(last, data.len() - 1);
    }
    let list_records = |count: usize| data.iter().rev().take(count).map(|(_, record)| record);
    let count_labels = |count| list_records(count).map(|record| record.instances.len()).sum::<usize>();
    let max_count = count.max(data.len() / 4);
    let count =
        (count..max_count).find(|&count| count_labels(count) >= ValidationCounts::MIN_INSTANCES).unwrap_or(max_count);
    count_affordable_images(tiling, list_records(count))
}

/// The `training` images that the thresholds are also fitted to, because the `held_out` ones are too few.
pub fn select_supplement(tiling: &Tiling, training: &[Record], held_out: &[Record]) -> Result<Vec<Record>, Error> {
    let mut label_count: usize = held_out.iter().map(|record| record.instances.len()).sum();
    let mut supplement = Vec::new();
    for record in training.iter().filter(|record| !held_out.contains(record)) {
        if held_out.len() + supplement.len() >= TARGET_IMAGE_COUNT && label_count >= TARGET_LABEL_COUNT {
            break;
        }
        label_count += record.instances.len();
        supplement.push(record.clone());
    }
    supplement.truncate(count_affordable_images(tiling, supplement.iter())?);
    Ok(supplement)
}

/// Replaces the class thresholds of `card` by those that fit `images` under its confidence. A tiled model's common
/// threshold is fitted in the same way. Text has no such thresholds.
pub fn fit_thresholds<'a>(
    validator: Validator,
    images: impl Iterator<Item = &'a ImagePredictions<'a>>,
    card: &mut Card,
) {
    if card.symbols.content() == Content::Text {
        return;
    }
    let evaluator = validator.match_candidates(images, &card.confidence);
    card.class_thresholds = evaluator.fit_class_thresholds(MIN_LABEL_COUNT);
    card.class_thresholds.retain(|class, _| card.symbols.find(class).is_some());
    if card.architecture.layout().get_tiling().is_some() {
        card.threshold = evaluator.fit_count_threshold().unwrap_or(card.threshold);
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::{Instance, RgbImage, picture};

    use super::*;

    #[test]
    fn hold_out_has_labels_and_a_bounded_area() {
        let directory = tempfile::tempdir().unwrap();
        let image = directory.path().join("a.png");
        picture::save(&RgbImage::new(500, 500), &image).unwrap();
        let list_held_out = |scale: f64, label_counts: &[usize]| {
            let build_record = |&count| {
                ((), Record { image: image.clone(), instances: vec![Instance::default(); count], ..Record::default() })
            };
            let mut data = Vec::from_iter(label_counts.iter().map(build_record));
            let count =
                adjust_hold_out(&Tiling { scale, shorter_side: None, stride: 8, spread: 1.0 }, &mut data, 1).unwrap();
            Vec::from_iter(data.iter().rev().take(count).map(|(_, record)| record.instances.len()))
        };
        assert_eq!(list_held_out(1.0, &[0, 3, 4, 0]), [4]);
        assert_eq!(list_held_out(1.0, &[30; 20]), [30, 30]);
        assert_eq!(list_held_out(1.0, &[2; 20]), [2; 5]);
        assert_eq!(list_held_out(8.0, &[2; 20]), [2; 2]);
    }
}
