//! The attributes, keypoints and output fields that a task declares.

use std::collections::BTreeSet;

use seqdet_data::Instance;

use super::{Content, Task};

/// The fields that a layout may find without being asked, and whether a task outputs each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputFields {
    /// [`Instance::point`].
    pub point: bool,
    /// [`Instance::chars`].
    pub chars: bool,
}

/// One token for each attribute, and three for each keypoint: its visibility, x and y.
pub fn count_field_tokens(task: Task) -> usize {
    task.attributes().len() + 3 * task.keypoints().len()
}

/// Fails if the attributes, keypoints and mirror pairs of `task` contradict each other.
pub fn check_declaration(task: Task) -> Result<(), String> {
    let name = task.name();
    let paired = task.mirror_pairs().as_flattened();
    for (kind, names) in [("attributes", task.attributes()), ("keypoints", task.keypoints()), ("mirror_pairs", paired)]
    {
        if BTreeSet::from_iter(names).len() < names.len() {
            return Err(format!("`{name}` has a name twice in `{kind}`"));
        }
    }
    if let Some(unknown) = paired.iter().find(|keypoint| !task.keypoints().contains(keypoint)) {
        return Err(format!("`{name}` has `{unknown}` in `mirror_pairs`, but not in `keypoints`"));
    }
    if task.content() == Content::Class && task.attributes().contains(&"label") {
        return Err(format!("`{name}` has the attribute `label`, which is its class already"));
    }
    Ok(())
}

/// Describes the first attribute or keypoint of `task` that `label` lacks.
pub fn find_missing_field(task: Task, label: &Instance) -> Option<String> {
    if let Some(name) = task.attributes().iter().find(|name| label.get_attribute(name).is_none()) {
        return Some(format!("attribute `{name}`"));
    }
    let name = task.keypoints().iter().find(|name| !label.keypoints.contains_key(**name))?;
    Some(format!("keypoint `{name}` (null if it is not visible)"))
}

/// Swaps the names in the mirror pairs of `tasks`, for an `instance` whose coordinates were mirrored.
pub fn mirror_keypoints(tasks: &[Task], instance: &mut Instance) {
    let find_counterpart = |name: &str| {
        let pair = tasks.iter().flat_map(|task| task.mirror_pairs()).find(|pair| pair.contains(&name))?;
        Some(pair[usize::from(pair[0] == name)].to_owned())
    };
    let keypoints = std::mem::take(&mut instance.keypoints).into_iter();
    instance.keypoints = keypoints.map(|(name, point)| (find_counterpart(&name).unwrap_or(name), point)).collect();
}
