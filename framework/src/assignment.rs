//! `--set KEY=VALUE`: changes one key of a config through its YAML form.

use serde::Serialize;
use serde::de::DeserializeOwned;
use yaml_serde::Value;

/// `config` with `KEY=VALUE` applied, where dots in the key lead into sections and the value is YAML.
pub fn apply_assignment<T: Serialize + DeserializeOwned>(config: &T, assignment: &str) -> Result<T, String> {
    let (key, value) = assignment.split_once('=').ok_or("write it as KEY=VALUE")?;
    let mut tree = yaml_serde::to_value(config).expect("a config is plain data");
    let mut node = &mut tree;
    for name in key.trim().split('.') {
        if !node.is_mapping() && !node.is_null() {
            return Err(format!("what comes before `{name}` is no section"));
        }
        node = &mut node[name];
    }
    *node = yaml_serde::from_str::<Value>(value).map_err(|cause| cause.to_string())?;
    yaml_serde::from_value(tree).map_err(add_suggestion)
}

/// serde quotes an unknown name and then the known ones; the nearest of those is suggested.
pub fn add_suggestion(cause: yaml_serde::Error) -> String {
    let message = cause.to_string();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| message.contains("unknown "));
    let nearest = unknown.and_then(|unknown| {
        quoted.max_by(|a, b| strsim::jaro_winkler(a, unknown).total_cmp(&strsim::jaro_winkler(b, unknown)))
    });
    nearest.map_or_else(|| message.clone(), |name| format!("{message}; did you mean `{name}`?"))
}
