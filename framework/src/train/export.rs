//! Streams training crops and their targets to the PyTorch trainer in `scripts/gpu`.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::data_loader::DataLoader;
use super::datasets::Datasets;
use super::{Event, Job, model_init, train_step};
use crate::dataset::{Purpose, derive_rng};
use crate::{Detector, Error, ModelFile, Weights};

/// Writes the crops that `job` would train on to each of `pipes`, until their readers close them.
///
/// Each pipe gets one line of JSON, the model's card, and then crops: RGB bytes followed by the loss's targets.
/// The initial model aligns the labels once.
pub fn export_crops(mut job: Job, pipes: &[PathBuf], observe: &mut dyn FnMut(Event)) -> Result<(), Error> {
    job.check_inputs()?;
    if job.config.teacher.is_some() {
        return Err(Error::config("teacher", "exported crops carry no soft labels; leave this key out"));
    }
    // The crops do not depend on the recipe's architecture, so the aligning model may have another.
    if job.init.is_some() {
        job.config.architecture = None;
    }
    let tasks = job.list_tasks()?;
    let (mut model, added_symbols) = model_init::init_model(&job, &tasks)?;
    if !added_symbols.is_empty() {
        observe(Event::Extended(&added_symbols));
    }
    model_init::load_backbone(&mut model, observe)?;
    let Some(export_targets) = model.card.architecture.layout().get_target_exporter(&tasks) else {
        return Err(Error::Labels(
            "crops are exported only in the anchored layout, without tiling, attributes or keypoints".into(),
        ));
    };
    // The card goes first, so that the reader can build its networks while the labels are aligned.
    let card_line = serde_json::to_string(&model.card).expect("a card is plain data") + "\n";
    let mut files = Vec::new();
    for path in pipes {
        if path.is_file() {
            return Err(Error::Labels(format!("{} is a regular file; crops go only to named pipes", path.display())));
        }
        let mut file = OpenOptions::new().append(true).open(path).map_err(Error::io(path))?;
        file.write_all(card_line.as_bytes()).map_err(Error::io(path))?;
        files.push(file);
    }
    let device = job.device.resolve()?;
    let weights = train_step::build_train_step(&model, &Weights::new(), &job.config, device)?.weights();
    let model = ModelFile { weights, ..model };
    let mut datasets = Datasets::new(job.data, &job.sources, job.validation, job.task, &model.card, &job.config)?;
    datasets.update_pseudo_labels(&Detector::new(job.task, &model, device)?, &AtomicBool::new(false), observe)?;

    let data_loader = DataLoader::new(&job.config, &model.card, &tasks, &datasets);
    let schema = model.card.to_schema();
    let encode_crop = |worker: usize, index: usize| -> Result<Vec<u8>, Error> {
        let sample = data_loader.sample(worker, index, 1 << 32)?;
        let rng = &mut derive_rng(job.config.seed, Purpose::Loss, worker, index);
        let targets = export_targets(&sample, &schema, &tasks, rng);
        Ok([&sample.image.as_raw()[..], bytemuck::cast_slice(&targets)].concat())
    };
    let write_crops = |(worker, mut file): (usize, File)| {
        for index in 0.. {
            // The reader cannot resume from a checkpoint, so a panic costs one crop and not the run.
            let bytes = catch_unwind(AssertUnwindSafe(|| encode_crop(worker, index))).unwrap_or(Ok(Vec::new()))?;
            match file.write_all(&bytes) {
                Err(cause) if cause.kind() == ErrorKind::BrokenPipe => break,
                result => result.map_err(Error::io(&pipes[worker]))?,
            }
        }
        Ok(())
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(pipes.len()).build().expect("threads can be spawned");
    pool.install(|| files.into_par_iter().with_max_len(1).enumerate().try_for_each(write_crops))
}
