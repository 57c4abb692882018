//! Whether the labels can supervise the auxiliary tasks of a run.

use super::{Job, RECIPE, datasets};
use crate::task::{Location, Task};
use crate::{Card, Error};

/// Fails if the layout would drop labels for one of the `auxiliary` tasks, and so learn their images as empty.
pub fn check_auxiliary_tasks(job: &Job, auxiliary: &[Task], card: &Card) -> Result<(), Error> {
    if card.architecture.layout().accepts_partial_labels() || job.data.is_empty() {
        return Ok(());
    }
    for &task in auxiliary {
        datasets::check(&job.data, task)?;
        let (name, main) = (task.name(), job.task.name());
        let reason = match (job.task.location(), task.location()) {
            (Location::Nowhere, Location::Point | Location::Shape(_)) => {
                format!("also_tasks has `{name}`, which needs the locations that `{main}` discards; swap the two")
            }
            (Location::Point, Location::Shape(_)) if !job.config.use_shapes => {
                format!("also_tasks has `{name}`, which needs shapes; set use_shapes=true")
            }
            _ => continue,
        };
        return Err(Error::config(RECIPE, reason));
    }
    Ok(())
}
