//! Object detection as in Pix2Seq (Chen et al., 2022): an object is two corners of its box, and its class.

use seqdet_data::geometry::SpatialIndex;
use seqdet_data::score::{Metric, Options, Rule};
use seqdet_data::{Instance, Point};
use seqdet_framework::register_task;
use seqdet_framework::task::{Content, Location, TargetEncoder};

use crate::spts_rect::SptsRect;

/// The IoU at which a prediction matches a label, and above which it suppresses another prediction.
const IOU_THRESHOLD: f64 = 0.5;

struct VocBox;

register_task!(VocBox);

fn compute_iou(a: &Instance, b: &Instance) -> Option<f64> {
    let (a, b) = (a.bounds()?, b.bounds()?);
    let intersection = a.intersect(b).area();
    (intersection > 0.0).then(|| intersection / (a.area() + b.area() - intersection))
}

impl TargetEncoder for VocBox {
    fn name(&self) -> &'static str {
        "voc-box"
    }

    fn summary(&self) -> &'static str {
        "Objects, each as a box and its class"
    }

    fn location(&self) -> Location {
        SptsRect.location()
    }

    fn content(&self) -> Content {
        Content::Class
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        SptsRect.encode(instance)
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        SptsRect.decode(points, instance);
    }

    fn rule(&self) -> Rule {
        Rule::Custom(&BoxAp)
    }

    /// Class-aware non-maximum suppression (NMS).
    fn finish(&self, objects: Vec<Instance>) -> Vec<Instance> {
        let index = SpatialIndex::new(objects.iter().map(Instance::bounds));
        let mut is_kept = vec![false; objects.len()];
        for (own, object) in objects.iter().enumerate() {
            let suppresses =
                |other: &Instance| other.label == object.label && compute_iou(other, object) > Some(IOU_THRESHOLD);
            let overlapping = object.bounds().map(|bounds| index.find_intersecting(bounds)).unwrap_or_default();
            is_kept[own] = !overlapping.into_iter().any(|other| is_kept[other] && suppresses(&objects[other]));
        }
        objects.into_iter().zip(is_kept).filter_map(|(object, is_kept)| is_kept.then_some(object)).collect()
    }

    fn shipped(&self) -> Option<&'static [u8]> {
        Some(crate::OBJECT_MODEL)
    }
}

/// Each class's average precision at an IoU of 0.5.
struct BoxAp;

impl Metric for BoxAp {
    fn name(&self) -> &'static str {
        "ap50"
    }

    fn find_missing(&self, object: &Instance) -> Option<&'static str> {
        Rule::Objects.missing(object).or(object.bounds().is_none().then_some("a box"))
    }

    fn compute_similarity(&self, label: &Instance, prediction: &Instance, _: Options) -> Option<f64> {
        compute_iou(label, prediction).filter(|&iou| iou >= IOU_THRESHOLD)
    }

    fn is_ranked(&self) -> bool {
        true
    }

    fn requires_overlap(&self) -> bool {
        true
    }
}
