//! The variants of a comparison: each task with each value of the varied key.

use anyhow::{Context, Result, ensure};
use seqdet_framework::task::{self, Task};
use seqdet_framework::train::Config;

use crate::config_loader::{Plan, RecipeContext, RecipeFlags};

pub struct Variant {
    pub name: String,
    pub task: Task,
    pub config: Config,
}

/// Splits `A,B,C` at the commas outside brackets, so that a value may be a list or a section.
fn split_values(values: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    values.split(move |character| {
        depth += i32::from("[{".contains(character)) - i32::from("]}".contains(character));
        character == ',' && depth == 0
    })
}

/// Each task of `plan` with each of its changes to the recipe of `flags`.
pub fn list_variants(plan: &Plan, flags: &RecipeFlags, context: RecipeContext) -> Result<Vec<Variant>> {
    ensure!(!plan.tasks.is_empty(), "the plan names no task");
    let tasks: Vec<Task> = plan.tasks.iter().map(|name| task::find(name)).collect::<Result<_, _>>()?;
    let vary =
        plan.vary.as_deref().map(|vary| vary.split_once('=').context("write --vary as KEY=A,B,C")).transpose()?;
    let mut variants = Vec::new();
    for &task in &tasks {
        let mut config = flags.load_config(task, plan.config.as_deref(), Config::default(), context)?;
        // A shared recipe may set a key for only some of the tasks.
        for (key, _) in config.list_ignored_keys(&context.get_run_kind(task, &config)) {
            if tasks
                .iter()
                .any(|&other| context.get_run_kind(other, &config).explain_ignored_key(&config, &key).is_none())
            {
                config = config.reset_key(&key)?;
            }
        }
        let Some((key, values)) = vary else {
            variants.push(Variant { name: task.name().to_owned(), task, config });
            continue;
        };
        for value in split_values(values) {
            let assignment = format!("{key}={value}");
            let config = context.apply_assignments(config.clone(), std::slice::from_ref(&assignment))?;
            variants.push(Variant { name: format!("{} {assignment}", task.name()), task, config });
        }
    }
    Ok(variants)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config_loader::PLANS;

    #[test]
    fn every_built_in_plan_has_several_variants() {
        for (name, _) in PLANS {
            let context = RecipeContext { initial_architecture: None, has_labels: true };
            let variants = list_variants(&Plan::read(name.as_ref()).unwrap(), &RecipeFlags::default(), context);
            assert!(variants.unwrap().len() > 1, "{name}");
        }
    }

    #[test]
    fn values_may_be_lists() {
        assert_eq!(Vec::from_iter(split_values("[1,2],3,{a: 1, b: 2}")), ["[1,2]", "3", "{a: 1, b: 2}"]);
    }
}
