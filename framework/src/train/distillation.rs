//! Runs the recipe's teacher on the training images.

use std::path::Path;

use rayon::prelude::*;

use crate::dataset::{ClassMap, ImageCache};
use crate::task;
use crate::{Card, Detector, Device, Error, ModelFile};

/// The class map of each of `images` by the model in `path`, over the classes of `student`.
pub fn compute_class_maps(
    path: &Path,
    student: &Card,
    images: &ImageCache,
    device: Device,
) -> Result<Vec<ClassMap>, Error> {
    let make_error = |reason: &str| Error::config("teacher", format!("{} {reason}", path.display()));
    let teacher = ModelFile::open(path)?;
    let find_class =
        |name: &String| teacher.card.symbols.find(name).ok_or_else(|| make_error(&format!("has no class {name:?}")));
    let classes: Vec<usize> = student.symbols.names().iter().map(find_class).collect::<Result<_, _>>()?;
    let task = teacher.card.tasks.iter().find_map(|name| task::find(name).ok());
    let detector = Detector::new(task.ok_or_else(|| make_error("has no task of this program"))?, &teacher, device)?;
    let compute_class_map = |index: usize| {
        let map = detector.get_predictor().compute_class_map(&*images.image(index)?, &classes);
        map.ok_or_else(|| make_error("is not an anchored model of objects that reads images whole"))
    };
    (0..images.records.len()).into_par_iter().map(compute_class_map).collect()
}
