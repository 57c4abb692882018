//! The values that a model can write for each categorical attribute.

use std::collections::{BTreeMap, BTreeSet};

use seqdet_data::Instance;
use serde::{Deserialize, Serialize};

use crate::task::Task;

/// Each attribute's values, by its name. A value's token is its index, so all attributes share one range of tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AttributeValues(BTreeMap<String, Vec<String>>);

impl AttributeValues {
    /// Whether there is no attribute.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The values of the attribute `name`, in the order of their tokens.
    pub fn get_values(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The length of the longest list of values.
    pub(crate) fn count_tokens(&self) -> usize {
        self.0.values().map(Vec::len).max().unwrap_or(0)
    }

    /// The first attribute of `task` that has no value.
    pub(crate) fn find_empty(&self, task: Task) -> Option<&'static str> {
        task.attributes().iter().copied().find(|name| self.get_values(name).is_empty())
    }

    /// Appends the new values that `labels` have for the attributes of `task`.
    pub(crate) fn extend<'a>(&mut self, task: Task, labels: impl Iterator<Item = &'a Instance> + Clone) {
        for &name in task.attributes() {
            let values = self.0.entry(name.to_owned()).or_default();
            let supervised = labels.clone().filter(|label| !label.is_ignored());
            let mut new: BTreeSet<&str> = supervised.filter_map(|label| label.get_attribute(name)).collect();
            for value in values.iter() {
                new.remove(value.as_str());
            }
            let new: Vec<String> = new.into_iter().map(String::from).collect();
            values.extend(new);
        }
    }
}
