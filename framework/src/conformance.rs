//! A check that any [`TargetEncoder`](crate::task::TargetEncoder) can call from its tests.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kurbo::Size;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use seqdet_data::{Affine, Character, Instance, Point, Rect, geometry, score};

use crate::layout::{Architecture, Layout, RoundTrip};
use crate::task::{Content, Task, check_declaration};

const CASES: u64 = 100;
const IMAGE_SIZE: Size = Size::new(2000.0, 1500.0);

/// A word on an arc, anywhere and at any angle, with every kind of label and the fields of `task`.
fn sample_instance(task: Task, rng: &mut StdRng) -> Instance {
    let (height, bend) = (rng.random_range(8.0..60.0), rng.random_range(-0.2..0.2));
    let mut pen = Affine::rotate(rng.random_range(-3.2..3.2))
        .then_translate((rng.random_range(600.0..1400.0), rng.random_range(600.0..900.0)).into());
    let text: String = "Café,42!".chars().take(rng.random_range(1..9)).collect();
    let write = |text| {
        pen = pen * Affine::translate((0.8 * height, 0.0)) * Affine::rotate(bend);
        Character {
            text,
            quad: geometry::corners(Rect::new(0.0, 0.0, 0.7 * height, height)).map(|corner| pen * corner),
        }
    };
    let chars = text.chars().map(write).collect();
    let names = Instance { label: Some("sign".into()), text: Some(text), ..Instance::default() };
    let mut instance = geometry::build_word(chars, names);
    for name in task.attributes() {
        instance.set_attribute(name, &format!("value of {name}"));
    }
    for &name in task.keypoints() {
        let point = pen * Point::new(rng.random_range(-height..height), rng.random_range(-height..height));
        instance.keypoints.insert(name.to_owned(), rng.random_bool(0.7).then_some(point));
    }
    instance
}

fn encode_points(task: Task, instance: &Instance, description: &str) -> Result<Vec<Point>, String> {
    let points =
        task.encode(instance).ok_or_else(|| format!("`encode` gives no points for the {description} instance"))?;
    match (points.len(), task.location().points()) {
        (count, expected) if count == expected => Ok(points),
        (count, expected) => Err(format!("`encode` gives {count} points, but `location` declares {expected}")),
    }
}

fn check_layout(task: Task, layout: &dyn Layout, rng: &mut StdRng) -> Result<(), String> {
    let label = sample_instance(task, rng);
    let expected_points = encode_points(task, &label, "given")?;
    let RoundTrip { decoded, tolerance, arbitrary } = layout.round_trip(task, &label, IMAGE_SIZE, rng)?;

    let get_content = |instance: &Instance| {
        let content = if task.content() == Content::Text { &instance.text } else { &instance.label };
        let attributes = task.attributes().iter().map(|name| instance.get_attribute(name));
        let visibility = Vec::from_iter(instance.keypoints.values().map(Option::is_some));
        format!("{:?}", (content, Vec::from_iter(attributes), visibility))
    };
    if get_content(&decoded) != get_content(&label) {
        return Err(format!("{} came back as {}", get_content(&label), get_content(&decoded)));
    }
    let expected = expected_points.into_iter().chain(label.keypoints.values().flatten().copied());
    let found =
        encode_points(task, &decoded, "decoded")?.into_iter().chain(decoded.keypoints.values().flatten().copied());
    for (expected, found) in expected.zip(found) {
        if !((expected.x - found.x).abs() <= tolerance.x && (expected.y - found.y).abs() <= tolerance.y) {
            return Err(format!("the point {expected} came back as {found}, over a bin away"));
        }
    }
    if let Some(missing) = task.finish(vec![decoded]).iter().find_map(|result| task.rule().missing(result)) {
        return Err(format!("a result lacks {missing}, which the {} rule needs", task.rule()));
    }
    score::match_predictions(task.rule(), Default::default(), &[label], &task.finish(arbitrary));
    Ok(())
}

/// Checks the declaration of `task`, and then seeded instances in each layout that accepts it: encoding and decoding
/// return an instance within one bin and with all that the rule needs, and no allowed tokens cause a panic.
pub fn check(task: Task) -> Result<(), String> {
    check_declaration(task)?;
    let mut layouts = Vec::from(Architecture::list_layouts());
    layouts.retain(|(_, architecture)| architecture.layout().check_task(task).is_ok());
    for (name, architecture) in layouts {
        for seed in 0..CASES {
            let run = || check_layout(task, architecture.layout(), &mut StdRng::seed_from_u64(seed));
            let result = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err("the task panicked".into()));
            result.map_err(|reason| format!("`{}`, {name} layout, seed {seed}: {reason}", task.name()))?;
        }
    }
    Ok(())
}
