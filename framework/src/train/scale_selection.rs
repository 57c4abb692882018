//! Chooses the scale at which a new run's model seeks objects.

use std::collections::HashSet;

use super::{Event, Job, ScaleSource};
use crate::dataset::ObjectStatistics;
use crate::layout::Tiling;
use crate::task::{Content, Location};
use crate::{Error, ModelFile};

/// Gives `model` the tiling that the labels of `job` need, if they need one, and reports the choice.
pub fn select_scale(job: &Job, model: &mut ModelFile, observe: &mut dyn FnMut(Event)) -> Result<(), Error> {
    let layout = model.card.architecture.layout();
    let Some(size) = layout.get_untiled_size().filter(|_| job.task.content() == Content::Class) else { return Ok(()) };
    let current = layout.get_tiling();
    let initial = job.init.as_ref().and_then(|model| model.card.architecture.layout().get_tiling());
    let uses_shapes = job.config.use_shapes || job.task.location() != Location::Point;
    let statistics =
        if job.config.scale == ScaleSource::Keep { None } else { ObjectStatistics::measure(&job.data, uses_shapes)? };
    let chosen = match (&statistics, job.config.scale) {
        (Some(statistics), ScaleSource::Factor(scale)) => Some(Tiling::fit(statistics, Some(scale))),
        (Some(statistics), _) if Tiling::is_needed(statistics, size) => {
            let fitted = Tiling::fit(statistics, None);
            current.filter(|current| current.is_similar(&fitted, statistics.shorter_side)).or(Some(fitted))
        }
        _ => current,
    };
    let measurements = statistics.as_ref().map(describe_statistics).unwrap_or_default();
    let Some(tiling) = chosen else {
        observe(Event::ScaleSelected(&format!(
            "{measurements}images are read whole, at a shorter side of {size} pixels"
        )));
        return Ok(());
    };
    observe(Event::ScaleSelected(&format!("{measurements}images are read in tiles {tiling}")));
    if let Some(statistics) = statistics {
        model.card.architecture.layout_mut().set_tiling(tiling, tiling.list_zooms(statistics.shorter_side));
    }
    if chosen != initial {
        model.card.reset_calibration();
    }
    if initial.is_none() {
        remove_untrained_tokens(job, model, observe);
    }
    Ok(())
}

fn describe_statistics(statistics: &ObjectStatistics) -> String {
    let size = statistics.size.map_or("of unclear size".into(), |size| format!("about {size:.0} pixels long"));
    let spacing = statistics.spacing.map(|spacing| format!(" and typically {:.0} pixels apart", spacing.median));
    format!("objects are {size}{}; ", spacing.unwrap_or_default())
}

/// What a model learned of whole images does not hold in tiles, so it loses the classes and tasks that `job` lacks.
fn remove_untrained_tokens(job: &Job, model: &mut ModelFile, observe: &mut dyn FnMut(Event)) {
    let ModelFile { card, weights } = model;
    let objects = job.data.iter().flat_map(|record| &record.instances).filter(|object| !object.is_ignored());
    let classes: HashSet<&String> = objects.filter_map(|object| object.label.as_ref()).collect();
    if classes.is_empty() {
        return;
    }
    let is_labelled = |class: &String| classes.contains(class);
    let is_trained = |task: &String| task == job.task.name() || job.config.also_tasks.contains(task);
    let keeps_symbol = Vec::from_iter(card.symbols.names().iter().map(is_labelled));
    let keeps_task = Vec::from_iter(card.tasks.iter().map(is_trained));
    card.architecture.layout().retain_tokens(&keeps_symbol, &keeps_task, weights);
    card.tasks.retain(is_trained);
    let (kept, removed): (Vec<String>, Vec<String>) = card.symbols.names().iter().cloned().partition(is_labelled);
    card.symbols = (Content::Class, kept).into();
    if !removed.is_empty() {
        observe(Event::ClassesRemoved(&removed));
    }
}
