//! Rules that tasks define for themselves.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::{MatchResult, Options, match_greedily};
use crate::Instance;
use crate::geometry::SpatialIndex;

/// What [`Rule::Custom`](super::Rule::Custom) matches by. Two metrics of one name are equal.
pub trait Metric: Sync {
    /// Its name in tables and errors.
    fn name(&self) -> &'static str;

    /// What `instance` lacks to be scored, such as "a box".
    fn find_missing(&self, instance: &Instance) -> Option<&'static str>;

    /// The class that `instance` is counted in, or `None` if it is not scored. Only instances of one class match.
    fn get_class<'a>(&self, instance: &'a Instance) -> Option<&'a str> {
        instance.label.as_deref()
    }

    /// How well `prediction` matches `label`, or `None` if it does not. It takes the best label that is still free.
    fn compute_similarity(&self, label: &Instance, prediction: &Instance, options: Options) -> Option<f64>;

    /// Whether the result is each class's average precision, rather than its F at a threshold.
    fn is_ranked(&self) -> bool;

    /// Whether only instances whose boxes intersect can match. If so, crowded images are scored in linear time.
    fn requires_overlap(&self) -> bool {
        false
    }
}

pub(super) fn match_predictions(
    metric: &dyn Metric,
    options: Options,
    truth: &[Instance],
    predicted: &[Instance],
) -> MatchResult {
    let compute_cost =
        |label: &Instance, prediction: &Instance| Some(-metric.compute_similarity(label, prediction, options)?);
    let index = metric.requires_overlap().then(|| SpatialIndex::new(truth.iter().map(Instance::bounds)));
    let list_candidates = |prediction: &Instance| match &index {
        Some(index) => prediction.bounds().map(|bounds| index.find_intersecting(bounds)).unwrap_or_default(),
        None => (0..truth.len()).collect(),
    };
    match_greedily(truth, predicted, |instance| metric.get_class(instance), list_candidates, compute_cost)
}

impl PartialEq for dyn Metric {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for dyn Metric {}

impl PartialOrd for dyn Metric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for dyn Metric {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl Hash for dyn Metric {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for dyn Metric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}
