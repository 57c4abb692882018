//! Fixtures that the unit tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::{Instance, Point, Rect, geometry};

/// Property tests that run the same cases every time.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Points from `x1, y1, x2, y2, …`.
pub fn points(coordinates: &[f64]) -> Vec<Point> {
    coordinates.as_chunks().0.iter().map(|&[x, y]| Point::new(x, y)).collect()
}

/// A level word from its top left corner: 20 pixels high, and 10 wide a character.
pub fn word(text: &str, x: f64, y: f64) -> Instance {
    let rect = Rect::new(x, y, x + 10.0 * text.chars().count() as f64, y + 20.0);
    Instance {
        point: Some(rect.center()),
        text: Some(text.into()),
        polygon: geometry::corners(rect).into(),
        ..Instance::default()
    }
}
