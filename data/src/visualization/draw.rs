//! Drawing instances on their image.

use std::collections::{BTreeMap, BTreeSet};

use image::RgbImage;

use super::canvas::{Canvas, Colour};
use super::legend;
use crate::geometry::Spacing;
use crate::score::{MatchResult, MatchStatus};
use crate::{Instance, Rect, geometry, hierarchy};

const GREEN: Colour = [0, 200, 83];
const RED: Colour = [255, 64, 64];
const BLUE: Colour = [41, 150, 255];
const AMBER: Colour = [255, 190, 0];
const VIOLET: Colour = [213, 90, 255];
const GREY: Colour = [170, 170, 170];
const CLASSES: [Colour; 8] = [GREEN, RED, BLUE, AMBER, VIOLET, [0, 220, 220], [255, 130, 40], [255, 130, 190]];

/// A copy of an image with each instance's point, shape, keypoints, name and attributes.
///
/// Words are green, their characters amber, lines blue, paragraphs violet and what is ignored
/// grey. Each class of object has a colour. Crowded objects get a legend with their counts in place of names.
pub fn draw(image: &RgbImage, instances: &[Instance]) -> RgbImage {
    let Some(mut canvas) = Canvas::new(image) else { return image.clone() };
    if hierarchy::is_arranged(instances) {
        for paragraph in hierarchy::paragraphs(instances) {
            canvas.outline(&paragraph.outline(), VIOLET, 3.0);
            for curves in paragraph.lines.iter().filter_map(|line| line.bezier()) {
                canvas.outline(&geometry::sample_bezier(&curves), BLUE, 1.5);
            }
        }
    }
    for character in instances.iter().flat_map(|instance| &instance.chars) {
        canvas.outline(&character.quad, AMBER, 0.4);
    }
    let class_colors = assign_class_colors(instances);
    let colour = |instance: &Instance| match &instance.label {
        _ if instance.is_ignored() => GREY,
        Some(class) => class_colors[class.as_str()],
        None => GREEN,
    };
    mark(canvas, &instances.iter().map(|instance| (instance, colour(instance))).collect::<Vec<_>>(), |instance, _| {
        instance.name()
    })
}

/// Each class's colour follows from its name, unless an earlier class has that colour and another is free.
fn assign_class_colors(instances: &[Instance]) -> BTreeMap<&str, Colour> {
    let mut colors = BTreeMap::new();
    for class in BTreeSet::from_iter(instances.iter().filter_map(|instance| instance.label.as_deref())) {
        let start = class.bytes().map(usize::from).sum::<usize>();
        let get_color = |offset: usize| CLASSES[(start + offset) % CLASSES.len()];
        let unused = (0..CLASSES.len()).map(get_color).find(|color| !colors.values().any(|used| used == color));
        colors.insert(class, unused.unwrap_or(get_color(0)));
    }
    colors
}

/// A copy of an image with right predictions in green, wrong ones in red, those that are not
/// counted in grey, and missed labels in blue.
pub fn errors(image: &RgbImage, truth: &[Instance], predicted: &[Instance], result: &MatchResult) -> RgbImage {
    let Some(canvas) = Canvas::new(image) else { return image.clone() };
    let missed = truth.iter().zip(&result.ground_truth).filter(|(_, status)| **status == MatchStatus::Unmatched);
    let colours = result.predictions.iter().map(|status| match status {
        MatchStatus::Matched => GREEN,
        MatchStatus::Unmatched => RED,
        MatchStatus::Ignored => GREY,
    });
    let markers: Vec<_> = missed.map(|(label, _)| (label, BLUE)).chain(predicted.iter().zip(colours)).collect();
    mark(canvas, &markers, |_, colour| match colour {
        GREEN => "right",
        RED => "wrong",
        BLUE => "missed",
        _ => "not counted",
    })
}

/// Draws `instances`. If they are crowded, the legend counts them by `get_legend_name`.
fn mark(
    mut canvas: Canvas,
    instances: &[(&Instance, Colour)],
    get_legend_name: fn(&Instance, Colour) -> &str,
) -> RgbImage {
    let list_instances = || instances.iter().map(|&(instance, _)| instance);
    let is_crowded = legend::is_crowded(&canvas, list_instances());
    if is_crowded && let Some(spacing) = Spacing::from_distances(geometry::list_neighbor_distances(list_instances())) {
        canvas.limit_pen(spacing.lower_quartile);
    }
    for &(instance, colour) in instances {
        canvas.outline(&instance.outline().unwrap_or_default(), colour, 1.0);
        if let Some(point) = instance.point {
            canvas.dot(point, colour);
        }
        for &keypoint in instance.keypoints.values().flatten() {
            canvas.outline(&geometry::corners(Rect::from_center_size(keypoint, (4.0, 4.0))), colour, 1.0);
        }
    }
    if is_crowded {
        let markers = instances.iter().map(|&(instance, colour)| (get_legend_name(instance, colour), colour));
        canvas.draw_legend(&legend::list_entries(markers));
        return canvas.into_image();
    }
    // Names come last, so that no line crosses them.
    for &(instance, colour) in instances.iter().filter(|(instance, _)| instance.name() != crate::ILLEGIBLE) {
        // A word's name goes by its leading edge: the corner of its box may be far from a turned word.
        let around = match instance.extent()[..] {
            [top, .., bottom] if instance.label.is_none() => Rect::from_points(top, bottom),
            ref extent => geometry::bounds(extent).unwrap_or_default(),
        };
        let values = instance.attributes.values().map(String::as_str);
        canvas.tag(
            &Vec::from_iter([instance.name()].into_iter().chain(values)).join(" "),
            around,
            instance.size(),
            colour,
        );
    }
    canvas.into_image()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::word;

    #[test]
    fn accents_are_drawn_and_the_rest_of_the_image_is_kept() {
        let image = RgbImage::from_pixel(200, 100, [250, 240, 230].into());
        let [plain, accented] = ["cafe", "café"].map(|text| draw(&image, &[word(text, 20.0, 40.0)]));
        assert_ne!(plain, accented);
        assert_eq!((plain[(40, 50)].0, plain[(190, 90)]), (GREEN, image[(190, 90)]));
    }

    #[test]
    fn keypoints_and_attributes_are_drawn() {
        let image = RgbImage::new(200, 100);
        let mut instance = word("a", 20.0, 40.0);
        instance.keypoints.insert("tip".into(), Some((150.0, 80.0).into()));
        let with_keypoint = draw(&image, &[instance.clone()]);
        assert_ne!(with_keypoint[(148, 80)], image[(148, 80)]);
        instance.set_attribute("state", "open");
        assert_ne!(draw(&image, &[instance]), with_keypoint);
    }

    #[test]
    fn crowded_objects_get_distinct_markers_and_a_legend_without_captions() {
        let image = RgbImage::from_pixel(400, 400, [255; 3].into());
        // Anagrams have the same sum of bytes.
        let build_object = |index: u32| Instance {
            label: Some(["east", "seat"][index as usize % 2].into()),
            point: Some((f64::from(110 + index % 10 * 20), f64::from(110 + index / 10 * 20)).into()),
            ..Instance::default()
        };
        let objects = Vec::from_iter((0..100).map(build_object));
        for count in [20, 100] {
            let drawn = draw(&image, &objects[..count]);
            assert_ne!(drawn[(110, 110)], drawn[(130, 110)]);
            assert_eq!([drawn[(0, 1)], drawn[(0, 16)]], [drawn[(110, 110)], drawn[(130, 110)]]);
            assert!((100..400).all(|x| [100, 120].iter().all(|&y| drawn[(x, y)] == image[(x, y)])));
        }
        let captioned = draw(&image, &objects[..2]);
        assert!(captioned[(0, 1)] == image[(0, 1)] && captioned[(111, 100)] != image[(111, 100)]);
    }

    #[test]
    fn instances_outside_a_tiny_image_do_no_harm() {
        let instances = [word("far", -1e30, 1e9), word("", 0.0, 0.0), word("nan", f64::NAN, 0.0), Instance::default()];
        assert_eq!(draw(&RgbImage::new(1, 1), &instances).dimensions(), (1, 1));
    }
}
