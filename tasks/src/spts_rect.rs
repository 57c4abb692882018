//! SPTS-Rect: a word is two corners of the upright box around it, and its transcription.

use seqdet_data::score::Rule;
use seqdet_data::{Instance, Point, Rect};
use seqdet_framework::register_task;
use seqdet_framework::task::{Location, TargetEncoder};

pub struct SptsRect;

register_task!(SptsRect);

impl TargetEncoder for SptsRect {
    fn name(&self) -> &'static str {
        "spts-rect"
    }

    fn summary(&self) -> &'static str {
        "Words, each as an upright box and its text"
    }

    fn location(&self) -> Location {
        Location::Shape(2)
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        instance.bounds().map(|rect| vec![rect.origin(), Point::new(rect.x1, rect.y1)])
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        let rect = Rect::from_points(points[0], points[1]);
        instance.point.get_or_insert(rect.center());
        instance.rect = Some(rect);
    }

    fn rule(&self) -> Rule {
        Rule::Rect
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        Some(crate::TEXT_MODEL)
    }
}
