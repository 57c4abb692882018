//! NPTS: a word is its transcription alone, so labels need no location.

use seqdet_data::score::Rule;
use seqdet_data::{Instance, Point};
use seqdet_framework::register_task;
use seqdet_framework::task::{Location, TargetEncoder};

struct Npts;

register_task!(Npts);

impl TargetEncoder for Npts {
    fn name(&self) -> &'static str {
        "npts"
    }

    fn summary(&self) -> &'static str {
        "Words with no location, learned from lists of words"
    }

    fn location(&self) -> Location {
        Location::Nowhere
    }

    fn encode(&self, _: &Instance) -> Option<Vec<Point>> {
        Some(Vec::new())
    }

    fn decode(&self, _: &[Point], _: &mut Instance) {}

    fn rule(&self) -> Rule {
        Rule::Text
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        Some(crate::TEXT_MODEL)
    }
}
