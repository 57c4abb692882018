//! SPTS-Bezier: a word is the cubic curves along its top and bottom, and its transcription.

use seqdet_data::score::Rule;
use seqdet_data::{Instance, Point, geometry};
use seqdet_framework::register_task;
use seqdet_framework::task::{Location, TargetEncoder};

struct SptsBezier;

register_task!(SptsBezier);

impl TargetEncoder for SptsBezier {
    fn name(&self) -> &'static str {
        "spts-bezier"
    }

    fn summary(&self) -> &'static str {
        "Words, each as two Bezier curves and its text"
    }

    fn location(&self) -> Location {
        Location::Shape(8)
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        instance.bezier.or_else(|| geometry::fit_bezier(&instance.outline()?)).map(Vec::from)
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        instance.bezier = points.try_into().ok();
        instance.point = instance.location();
    }

    fn rule(&self) -> Rule {
        Rule::Polygon
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        Some(crate::TEXT_MODEL)
    }
}
