//! Runs a task through the anchored layout's suffix, for the conformance check.

use rand::RngExt;
use rand::rngs::StdRng;
use seqdet_data::{Affine, Instance, Vec2, geometry};

use super::model::local_attention::cells_to_pixels;
use super::model::suffix::Suffix;
use super::model::vocabulary::{BINS, decode_correction};
use super::predictor::decode_task_point;
use crate::decoding::sample_allowed;
use crate::layout::RoundTrip;
use crate::schema::Schema;
use crate::task::{Content, Location, Task};

/// Writes `label`, which has characters, and reads it back. Then decodes a random suffix.
pub(super) fn round_trip(
    cell_side: usize,
    task: Task,
    label: &Instance,
    rng: &mut StdRng,
) -> Result<RoundTrip, String> {
    let schema = Schema::from_labels(task, std::slice::from_ref(label));
    let to_image = cells_to_pixels(cell_side);
    let in_cells = label.transformed(to_image.inverse());
    // A shape corrects inexact characters. A point has no tokens, so it is only as exact as they are.
    let max_shift = if let Location::Shape(_) = task.location() { 1.0 } else { 0.0 };
    let shift = Vec2::new(rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0)) * max_shift;
    let traced = geometry::build_word(in_cells.transformed(Affine::translate(shift)).chars, Instance::default());
    let mut suffix = Suffix::new(&schema, task, &traced)
        .ok_or("`encode` gives no points for an instance with only a point, a polygon and characters")?;

    let symbols = schema.symbols.encode(label).ok_or("the instance has no tokens")?;
    let word = geometry::build_word(traced.transformed(to_image).chars, schema.symbols.instance(&symbols));
    let decode = |suffix: &Suffix| {
        let mut instance = Instance { polygon: Vec::new(), ..word.clone() };
        suffix.decode(to_image, &mut instance);
        if task.location() == Location::Point {
            // An object's anchor is trained on the task's point.
            if task.content() == Content::Class {
                instance.point = task.encode(label).and_then(|points| points.first().copied());
            }
            decode_task_point(task, &mut instance);
        }
        instance
    };
    suffix.tokens = suffix.encode(&in_cells);
    let decoded = decode(&suffix);
    let bins = suffix.tokens.iter().filter(|token| BINS.contains(token));
    let bin_width = bins.map(|&bin| decode_correction(bin + 1) - decode_correction(bin)).fold(1e-6, f64::max);

    suffix.tokens.clear();
    while let Some(token) = sample_allowed(suffix.get_allowed(), rng) {
        suffix.tokens.push(token);
    }
    Ok(RoundTrip { decoded, tolerance: Vec2::splat(bin_width * cell_side as f64), arbitrary: vec![decode(&suffix)] })
}
