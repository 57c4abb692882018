//! Single-point object detection: an object is one point and its class, as on Pascal VOC.

use seqdet_data::score::Rule;
use seqdet_data::{Instance, Point};
use seqdet_framework::register_task;
use seqdet_framework::task::{Content, Location, TargetEncoder};

use crate::spts::Spts;

struct VocPoint;

register_task!(VocPoint);

impl TargetEncoder for VocPoint {
    fn name(&self) -> &'static str {
        "voc-point"
    }

    fn summary(&self) -> &'static str {
        "Objects, each as a point and its class"
    }

    fn location(&self) -> Location {
        Spts.location()
    }

    fn content(&self) -> Content {
        Content::Class
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        Spts.encode(instance)
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        Spts.decode(points, instance);
    }

    fn rule(&self) -> Rule {
        Rule::Objects
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        Some(crate::OBJECT_MODEL)
    }
}
