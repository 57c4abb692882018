//! SPTS (Peng et al., 2022): a word is one point and its transcription.

use seqdet_data::score::Rule;
use seqdet_data::{Instance, Point};
use seqdet_framework::register_task;
use seqdet_framework::task::{Location, TargetEncoder};

pub struct Spts;

register_task!(Spts);

impl TargetEncoder for Spts {
    fn name(&self) -> &'static str {
        "spts"
    }

    fn summary(&self) -> &'static str {
        "Words, each as a point and its text"
    }

    fn location(&self) -> Location {
        Location::Point
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        instance.location().map(|point| vec![point])
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        instance.point = Some(points[0]);
    }

    fn rule(&self) -> Rule {
        Rule::Point
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        Some(crate::TEXT_MODEL)
    }
}
