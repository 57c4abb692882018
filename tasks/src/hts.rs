//! The text hierarchy (after Long et al., 2024): characters in words, in lines, in paragraphs.

use seqdet_data::score::Rule;
use seqdet_data::{Instance, Point, geometry, hierarchy};
use seqdet_framework::register_task;
use seqdet_framework::task::{Location, TargetEncoder};

use crate::spts::Spts;

struct Hts;

register_task!(Hts);

impl TargetEncoder for Hts {
    fn name(&self) -> &'static str {
        "hts"
    }

    fn summary(&self) -> &'static str {
        "Characters, words, lines and paragraphs, in reading order"
    }

    fn location(&self) -> Location {
        Spts.location()
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        Spts.encode(instance)
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        Spts.decode(points, instance);
    }

    fn rule(&self) -> Rule {
        Rule::Hierarchy
    }

    fn finish(&self, mut words: Vec<Instance>) -> Vec<Instance> {
        for word in &mut words {
            word.polygon = geometry::outline_of(&word.chars);
        }
        hierarchy::arrange(words)
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        Spts.shipped()
    }
}
