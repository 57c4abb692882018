//! Calibrates a trained model's scores without training it.

use seqdet_data::Record;
use seqdet_data::score::Scores;

use super::validation::{Calibration, ValidationCounts, Validator, predict_images};
use super::{count_calibration, datasets};
use crate::dataset::ImageCache;
use crate::task::Task;
use crate::{Detector, Device, Error, ModelFile};

/// Fits the confidence of `model` to `records` and `extra_records`, and its thresholds to `records`.
///
/// Returns the scores on `records` by cross-validation. Without `extra_records`, a calibration that scores no higher
/// than the model's own is discarded.
pub fn calibrate(
    model: &mut ModelFile,
    task: Task,
    records: Vec<Record>,
    extra_records: Vec<Record>,
    device: Device,
) -> Result<Scores, Error> {
    [&records, &extra_records].into_iter().try_for_each(|records| datasets::check(records, task))?;
    let validator = Validator::new(task, &model.card, false, &records);
    let counts =
        ValidationCounts { images: records.len(), instances: validator.count_instances(&records), training_images: 0 };
    // The images of a tiled model may be few and crowded. They then fit its thresholds alone.
    let is_crowded =
        model.card.architecture.layout().get_tiling().is_some() && counts.instances >= ValidationCounts::MIN_INSTANCES;
    if !counts.can_calibrate() && !is_crowded {
        return Err(Error::Labels(format!(
            "the data has {} images with {} instances, but a calibration needs {} with {}",
            counts.images,
            counts.instances,
            ValidationCounts::MIN_IMAGES,
            ValidationCounts::MIN_INSTANCES
        )));
    }
    let detector = Detector::new(task, model, device)?;
    let [images, extra_images] = [records, extra_records].map(|records| ImageCache::on_disk(records, 0));
    let predictions = predict_images(&detector, &images)?;
    let extra_predictions = predict_images(&detector, &extra_images)?;
    let current = Calibration { confidence: model.card.confidence.clone(), threshold: model.card.threshold };
    let (scores, calibration) =
        validator.score_model(&predictions, &extra_predictions, current, counts.can_calibrate());
    Calibration { confidence: model.card.confidence, threshold: model.card.threshold } = calibration;
    count_calibration::fit_thresholds(validator, predictions.iter(), &mut model.card);
    Ok(scores)
}
