//! A model's card: its config, stored as JSON beside the weights.

use std::collections::BTreeMap;

use seqdet_data::score::{Rule, Thresholds};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::layout::Architecture;
use crate::limits::check_range;
use crate::schema::{AttributeValues, Schema, Spelling, Vocabulary};
use crate::task::Task;

const MAX_TASKS: usize = 1000;
const MAX_SYMBOLS: usize = 100_000;
/// The threshold of a model that was never calibrated.
const INITIAL_THRESHOLD: f64 = 0.5;

/// All that describes a model, apart from its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// The layout, its sizes and its preprocessing.
    pub architecture: Architecture,
    /// The tasks that it was trained for, in the order of their task tokens.
    pub tasks: Vec<String>,
    /// The alphabet or the classes.
    pub symbols: Vocabulary,
    /// The values of its tasks' attributes.
    #[serde(default, skip_serializing_if = "AttributeValues::is_empty")]
    pub attributes: AttributeValues,
    /// The score under which instances are dropped by default.
    pub threshold: f64,
    /// The classes that have a threshold of their own, at which their counts are unbiased.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub class_thresholds: BTreeMap<String, f64>,
    /// The coefficients that turn a candidate's features into its score; empty before calibration.
    pub confidence: Vec<f64>,
    /// The character language model that rescores words in the anchored layout.
    #[serde(default)]
    pub spelling: Spelling,
    /// Whether the anchored layout writes a shape as offsets from the anchor, as new object models do, and not as
    /// corrections to the shape that the characters suggest.
    #[serde(default)]
    pub shapes_from_anchor: bool,
}

impl Card {
    /// The card of an uncalibrated model that has no task yet.
    pub(crate) fn new(architecture: Architecture, symbols: Vocabulary) -> Self {
        let Schema { tasks, symbols, attributes, spelling, shapes_from_anchor } = Schema::new(symbols);
        Self {
            architecture,
            tasks,
            symbols,
            attributes,
            threshold: INITIAL_THRESHOLD,
            class_thresholds: BTreeMap::new(),
            confidence: Vec::new(),
            spelling,
            shapes_from_anchor,
        }
    }

    /// The scores under which instances are dropped by default.
    pub fn get_thresholds(&self) -> Thresholds {
        Thresholds { default: self.threshold, classes: self.class_thresholds.clone() }
    }

    /// Discards the confidence and the thresholds.
    pub(crate) fn reset_calibration(&mut self) {
        self.threshold = INITIAL_THRESHOLD;
        self.class_thresholds.clear();
        self.confidence.clear();
    }

    pub(crate) fn to_schema(&self) -> Schema {
        Schema {
            tasks: self.tasks.clone(),
            symbols: self.symbols.clone(),
            attributes: self.attributes.clone(),
            spelling: self.spelling.clone(),
            shapes_from_anchor: self.shapes_from_anchor,
        }
    }

    /// Fails with the first field that is outside its limits.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.architecture.check()?;
        check_range("threshold", self.threshold, 0.0..=1.0)?;
        self.class_thresholds.values().try_for_each(|&value| check_range("a class's threshold", value, 0.0..=1.0))?;
        check_range("the number of tasks", self.tasks.len(), 1..=MAX_TASKS)?;
        check_range("the number of characters or classes", self.symbols.names().len(), 1..=MAX_SYMBOLS)?;
        check_range("the number of an attribute's values", self.attributes.count_tokens(), 0..=MAX_SYMBOLS)?;
        self.confidence.iter().try_for_each(|&value| check_range("a confidence coefficient", value, -1e6..=1e6))
    }

    /// How the model's predictions for `task` are matched with labels: the task's rule, unless it learned another point.
    pub fn rule(&self, task: Task) -> Rule {
        self.architecture.layout().adapt_rule(task.rule())
    }

    /// Which of the model's tasks `task` is.
    pub fn task_index(&self, task: Task) -> Result<usize, Error> {
        let index = self.tasks.iter().position(|name| name == task.name());
        index.ok_or_else(|| Error::UntrainedTask { task: task.name(), trained: self.tasks.join(", ") })
    }
}
