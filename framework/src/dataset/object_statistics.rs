//! How large labelled objects are and how near each other, from the labels and a probe of the pixels around them.
//!
//! The probe is scale selection: the centre-surround contrast at clicks, less that at random points, is high while
//! the centre is inside an object and the surround is not.

use std::collections::BTreeMap;

use rand::RngExt;
use rayon::prelude::*;
use seqdet_data::geometry::{Spacing, list_neighbor_distances};
use seqdet_data::picture::ScaleSpace;
use seqdet_data::{Instance, Point, Record, RgbImage};

use super::{Purpose, derive_rng};
use crate::Error;

/// The probed diameters are `MIN_DIAMETER` pixels and `STEPS_PER_OCTAVE` in each doubling of that.
const MIN_DIAMETER: f64 = 2.0;
const STEPS_PER_OCTAVE: f64 = 4.0;
const DIAMETER_COUNT: usize = 44;
/// The probe reads at most this many images and pixels, and this many clicks of a class in an image.
const MAX_IMAGE_COUNT: usize = 48;
const MAX_PIXEL_COUNT: f64 = 150e6;
const MAX_CLICK_COUNT: usize = 48;
/// Random points in an image.
const BASELINE_POINT_COUNT: usize = 64;
/// A size needs this many clicks, and a peak contrast of this many standard errors.
const MIN_CLICK_COUNT: usize = 4;
const MIN_PEAK_SIGNIFICANCE: f64 = 3.5;
/// Weaker evidence extends a size, so that a detail of large objects is not taken for the objects.
const MIN_EXTENT_SIGNIFICANCE: f64 = 1.0;
/// An object is at most this many times as large as the median spacing. Larger contrast is that of a cluster.
const MAX_SIZE_OVER_SPACING: f64 = 4.0;
/// Images differ in resolution if their shorter sides differ by this ratio.
const MIN_SIDE_RATIO: f64 = 1.25;

/// What decides the scale of a model. Lengths are in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ObjectStatistics {
    /// The median object count of the images that have any.
    pub median_count: usize,
    /// The median of their shorter sides.
    pub shorter_side: u32,
    /// Whether objects grow with their image. If so, lengths are those in an image of `shorter_side`.
    pub is_relative: bool,
    pub spacing: Option<Spacing>,
    /// The typical length of an object, if the probe is conclusive.
    pub size: Option<f64>,
    /// The same for the class of the smallest objects.
    pub smallest_size: Option<f64>,
}

/// The excess contrast at one click, for each probed diameter.
type Response = [f64; DIAMETER_COUNT];

fn get_diameter(step: f64) -> f64 {
    MIN_DIAMETER * (step / STEPS_PER_OCTAVE).exp2()
}

fn list_objects(record: &Record) -> impl Iterator<Item = &Instance> {
    record.instances.iter().filter(|instance| !instance.is_ignored())
}

/// The class and the response of some objects of `record`. The diameters are multiplied by `unit`.
fn probe_image<'a>(
    record: &'a Record,
    image: &RgbImage,
    space: &ScaleSpace,
    unit: f64,
    uses_shapes: bool,
) -> Vec<(&'a str, Response)> {
    let measure = |point: Point| -> Response {
        std::array::from_fn(|step| space.measure_contrast(point, unit * get_diameter(step as f64)))
    };
    let rng = &mut derive_rng(0, Purpose::Probe, 0, 0);
    let mut sample_point =
        |_| Point::new(rng.random::<f64>() * f64::from(image.width()), rng.random::<f64>() * f64::from(image.height()));
    let random: Vec<Response> = (0..BASELINE_POINT_COUNT).map(|index| measure(sample_point(index))).collect();
    let baseline: Response =
        std::array::from_fn(|step| random.iter().map(|each| each[step]).sum::<f64>() / random.len() as f64);
    let compute_response = |object: &Instance| -> Option<Response> {
        if let Some(size) = object.size().filter(|&size| uses_shapes && size > 0.0) {
            // The response of an ideal blob, which falls to half at the size of the box.
            let get_octaves = |step: usize| (unit * get_diameter(step as f64) / size).log2() + 0.7;
            return Some(std::array::from_fn(|step| 50.0 * (-(get_octaves(step) / 0.7).powi(2)).exp2()));
        }
        let contrast = measure(object.location()?);
        Some(std::array::from_fn(|step| contrast[step] - baseline[step]))
    };
    let mut classes = BTreeMap::<&str, Vec<&Instance>>::new();
    list_objects(record).for_each(|object| classes.entry(object.name()).or_default().push(object));
    let mut responses = Vec::new();
    for (class, objects) in classes {
        let sampled = objects.iter().step_by(objects.len().div_ceil(MAX_CLICK_COUNT));
        responses.extend(sampled.filter_map(|object| Some((class, compute_response(object)?))));
    }
    responses
}

/// The diameter at which the mean of `responses` has fallen to half of its peak, and that peak.
fn estimate_size(responses: &[&Response], max_size: f64) -> Option<(f64, f64)> {
    let count = responses.len() as f64;
    let means: Response = std::array::from_fn(|step| responses.iter().map(|each| each[step]).sum::<f64>() / count);
    let is_significant = |step: usize, error_count: f64| {
        let variance = responses.iter().map(|each| (each[step] - means[step]).powi(2)).sum::<f64>() / (count - 1.0);
        means[step] > (error_count * (variance / count).sqrt()).max(1.0)
    };
    let list_steps = || (0..DIAMETER_COUNT - 1).filter(|&step| get_diameter(step as f64) <= max_size);
    let significant = list_steps().filter(|&step| is_significant(step, MIN_PEAK_SIGNIFICANCE));
    let peak = significant.map(|step| means[step]).reduce(f64::max)?;
    let last =
        list_steps().rfind(|&step| means[step] >= peak / 2.0 && is_significant(step, MIN_EXTENT_SIGNIFICANCE))?;
    let fraction = (means[last] - peak / 2.0) / (means[last] - means[last + 1]).max(1e-9);
    (responses.len() >= MIN_CLICK_COUNT).then(|| (get_diameter(last as f64 + fraction.min(1.0)), peak))
}

impl ObjectStatistics {
    /// Measures the objects of `records`, by their boxes if they have them and `uses_shapes`. `None` if there are none.
    pub fn measure(records: &[Record], uses_shapes: bool) -> Result<Option<Self>, Error> {
        let records: Vec<&Record> = records.iter().filter(|record| list_objects(record).next().is_some()).collect();
        if records.is_empty() {
            return Ok(None);
        }
        let sizes: Vec<(u32, u32)> =
            records.par_iter().map(|record| record.read_image_size()).collect::<Result<_, _>>()?;
        let sides: Vec<u32> = sizes.iter().map(|&(width, height)| width.min(height)).collect();
        let mut sorted_sides = sides.clone();
        sorted_sides.sort_unstable();
        let shorter_side = sorted_sides[sides.len() / 2];
        let mut counts: Vec<usize> = records.iter().map(|record| list_objects(record).count()).collect();
        counts.sort_unstable();
        let distances: Vec<Vec<f64>> =
            records.par_iter().map(|record| list_neighbor_distances(list_objects(record))).collect();
        let mean_pixel_count =
            sizes.iter().map(|&(width, height)| f64::from(width) * f64::from(height)).sum::<f64>() / sizes.len() as f64;
        let image_count = ((MAX_PIXEL_COUNT / mean_pixel_count) as usize).clamp(1, MAX_IMAGE_COUNT).min(records.len());

        let has_mixed_sides = f64::from(sorted_sides[sides.len() - 1]) >= MIN_SIDE_RATIO * f64::from(sorted_sides[0]);
        let get_unit = |index: usize, is_relative: bool| {
            if is_relative { f64::from(sides[index]) / f64::from(shorter_side) } else { 1.0 }
        };
        // Each image is decoded once, for its absolute responses and, if they are needed, its relative ones.
        let probe = |number: usize| {
            let index = number * records.len() / image_count;
            let image = records[index].read_image()?;
            let space = ScaleSpace::new(&image);
            let probe_as =
                |is_relative| probe_image(records[index], &image, &space, get_unit(index, is_relative), uses_shapes);
            Ok((probe_as(false), if has_mixed_sides { probe_as(true) } else { Vec::new() }))
        };
        let (absolute_responses, relative_responses): (Vec<_>, Vec<_>) =
            (0..image_count).into_par_iter().map(probe).collect::<Result<_, Error>>()?;

        // Returns the statistics, and the peak contrast, which is higher if the objects of all images agree in size.
        let summarize = |responses: Vec<(&str, Response)>, is_relative: bool| {
            let normalized = distances.iter().enumerate().flat_map(|(index, distances)| {
                let unit = get_unit(index, is_relative);
                distances.iter().map(move |distance| distance / unit)
            });
            let spacing = Spacing::from_distances(normalized);
            let max_size = spacing.map_or(f64::INFINITY, |spacing| MAX_SIZE_OVER_SPACING * spacing.median);
            let pooled = estimate_size(&Vec::from_iter(responses.iter().map(|(_, response)| response)), max_size);
            let mut classes = BTreeMap::<&str, Vec<&Response>>::new();
            responses.iter().for_each(|(class, response)| classes.entry(class).or_default().push(response));
            let class_sizes = classes.values().filter_map(|responses| estimate_size(responses, max_size));
            let statistics = Self {
                median_count: counts[counts.len() / 2],
                shorter_side,
                is_relative,
                spacing,
                size: pooled.map(|(size, _)| size),
                smallest_size: pooled.map(|(size, _)| class_sizes.map(|(size, _)| size).fold(size, f64::min)),
            };
            (statistics, pooled.map_or(0.0, |(_, peak)| peak))
        };
        let (absolute, absolute_peak) = summarize(absolute_responses.concat(), false);
        if !has_mixed_sides {
            return Ok(Some(absolute));
        }
        let (relative, relative_peak) = summarize(relative_responses.concat(), true);
        Ok(Some(if relative_peak > 1.03 * absolute_peak { relative } else { absolute }))
    }
}

#[cfg(test)]
mod tests {
    use seqdet_data::{Rect, picture};

    use super::*;

    /// Measures images of `side` pixels with a 4 × 4 grid of squares, whose classes alternate between two `lengths`.
    fn measure_squares(images: &[(u32, [u32; 2])], contrast: u8, uses_shapes: bool) -> ObjectStatistics {
        let directory = tempfile::tempdir().unwrap();
        let draw_record = |(number, &(side, lengths)): (usize, &(u32, [u32; 2]))| {
            let mut image = RgbImage::new(side, side);
            let mut record = Record { image: directory.path().join(format!("{number}.png")), ..Record::default() };
            for index in 0..16 {
                let length = lengths[index as usize % 2];
                let [x, y] = [index % 4, index / 4].map(|position| (2 * position + 1) * side / 8 - length / 2);
                let square = RgbImage::from_pixel(length, length, [contrast; 3].into());
                image::imageops::replace(&mut image, &square, x.into(), y.into());
                let rect = Rect::from_origin_size((f64::from(x), f64::from(y)), (f64::from(length), f64::from(length)));
                record.instances.push(Instance {
                    label: Some((index % 2).to_string()),
                    rect: Some(rect),
                    ..Instance::default()
                });
            }
            picture::save(&image, &record.image).unwrap();
            record
        };
        let records = Vec::from_iter(images.iter().enumerate().map(draw_record));
        ObjectStatistics::measure(&records, uses_shapes).unwrap().unwrap()
    }

    #[test]
    fn probe_finds_the_size_of_the_smallest_class() {
        let statistics = measure_squares(&[(640, [12, 40])], 200, false);
        assert!((12.0..24.0).contains(&statistics.smallest_size.unwrap()), "{statistics:?}");
        assert_eq!((statistics.spacing.unwrap().median, statistics.median_count), (160.0, 16));
    }

    #[test]
    fn invisible_objects_have_a_size_only_by_their_boxes() {
        assert_eq!(measure_squares(&[(320, [20, 20])], 0, false).size, None);
        assert!((19.0..21.0).contains(&measure_squares(&[(320, [20, 20])], 0, true).size.unwrap()));
    }

    #[test]
    fn sizes_are_relative_only_if_objects_grow_with_their_image() {
        assert!(measure_squares(&[(200, [10, 10]), (600, [30, 30])], 200, false).is_relative);
        assert!(!measure_squares(&[(200, [10, 10]), (600, [10, 10])], 200, false).is_relative);
    }
}
