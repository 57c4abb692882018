//! A recipe as dotted keys: which differ between two recipes, and which a run would ignore.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::Config;
use crate::Architecture;
use crate::nn::hub::split_revision;
use crate::task::{self, Content, Location, Task};

/// Values by dotted key. A list is one value.
pub type KeyValues = BTreeMap<String, Value>;

fn flatten_value(key: String, value: Value, values: &mut KeyValues) {
    match value {
        Value::Object(section) => {
            for (name, value) in section {
                flatten_value(if key.is_empty() { name } else { format!("{key}.{name}") }, value, values);
            }
        }
        // Pinning a revision does not make it another backbone.
        Value::String(source) if key == "architecture.trunk.weights" => {
            values.insert(key, split_revision(&source).0.into());
        }
        value => drop(values.insert(key, value)),
    }
}

fn flatten_section(key: &str, section: &impl Serialize) -> KeyValues {
    let mut values = KeyValues::new();
    flatten_value(key.to_owned(), serde_json::to_value(section).expect("a config is plain data"), &mut values);
    values
}

pub fn flatten_config(config: &Config) -> KeyValues {
    flatten_section("", config)
}

pub fn flatten_architecture(architecture: &Architecture) -> KeyValues {
    flatten_section("architecture", architecture)
}

/// Whether `key` is `section`, or a key inside it.
pub fn is_in_section(key: &str, section: &str) -> bool {
    key.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The keys whose values differ, each with a description such as "`seed` (0, now 1)".
pub fn list_differences(old: &KeyValues, new: &KeyValues) -> Vec<(String, String)> {
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let describe = |key: &String| {
        let [old, new] = [old, new].map(|values| values.get(key).unwrap_or(&Value::Null));
        (old != new).then(|| (key.clone(), format!("`{key}` ({old}, now {new})")))
    };
    keys.into_iter().filter_map(describe).collect()
}

/// What decides which keys a run reads.
#[derive(Clone)]
pub struct RunKind {
    /// The main task.
    pub task: Task,
    /// The model's architecture.
    pub architecture: Architecture,
    /// Whether there are labelled training images.
    pub has_labels: bool,
}

impl RunKind {
    /// Why this run would ignore `key` of `config`, if it would.
    pub fn explain_ignored_key(&self, config: &Config, key: &str) -> Option<String> {
        let is_text = self.task.content() == Content::Text;
        let task = format!("by the task `{}`", self.task.name());
        let auxiliary_tasks = config.also_tasks.iter().filter_map(|name| task::find(name).ok());
        let attribute_task = [self.task].into_iter().chain(auxiliary_tasks).find(|task| !task.attributes().is_empty());
        let by_attribute_task = format!("by the task `{}`", attribute_task.unwrap_or(self.task).name());
        let rules: [(bool, &[&str], &str); 6] = [
            (is_text, &["mirror", "scale", "teacher"], &task),
            (!is_text, &["synthetic", "rectified", "synth", "alphabet", "spelling", "alignments"], &task),
            (!is_text, &["validation.documents", "validation.word_spotting"], &task),
            (attribute_task.is_some(), &["rectified"], &by_attribute_task),
            (self.task.location() != Location::Point, &["use_shapes"], &task),
            (
                !self.has_labels || is_text && config.synthetic == 1.0,
                &["epochs", "optimiser.warm_up_epochs"],
                "when all samples are synthetic",
            ),
        ];
        let mut ignored: Vec<(&[&str], &str)> = self.architecture.layout().list_ignored_keys(self.task.content());
        ignored.extend(rules.into_iter().filter(|rule| rule.0).map(|(_, sections, reason)| (sections, reason)));
        let rule = ignored.iter().find(|(sections, _)| sections.iter().any(|section| is_in_section(key, section)));
        rule.map(|(_, reason)| format!("`{key}` is ignored {reason}"))
    }
}

impl Config {
    /// The default of every key, in this recipe's layout.
    fn flatten_defaults(&self) -> KeyValues {
        let architecture = self.architecture.clone().map(Architecture::reset_to_defaults);
        flatten_config(&Self { architecture, ..Self::default() })
    }

    /// The keys that a run of `kind` would ignore and that are not at their defaults, each with an explanation.
    pub fn list_ignored_keys(&self, kind: &RunKind) -> Vec<(String, String)> {
        let changed = list_differences(&self.flatten_defaults(), &flatten_config(self));
        changed.into_iter().filter_map(|(key, _)| kind.explain_ignored_key(self, &key).map(|why| (key, why))).collect()
    }

    /// The recipe with `key` at its default.
    pub fn reset_key(&self, key: &str) -> Result<Self, crate::Error> {
        self.with(&format!("{key}={}", self.flatten_defaults().remove(key).unwrap_or_default()))
    }
}
