//! Loading labels for any verb: the flags, and telling users what was read and what was wrong.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use seqdet_data::annotations::{self, Format, Labels, LoadOptions, PixelFrame, Split, statistics};
use seqdet_data::score::Rule;
use seqdet_data::{Error, Record};

use crate::args::one_of;
use crate::batch_runner;

/// How many errors, and how many warnings, are printed.
const MAX_PRINTED: usize = 50;

/// How labels are read.
#[derive(clap::Args, Debug)]
pub struct LabelFlags {
    /// The labels' format [default: detected]
    #[arg(long, value_name = "NAME", value_parser = one_of::<Format>())]
    label_format: Option<Format>,
    /// A directory of the labelled images, if they are not found beside the labels; may be repeated
    #[arg(long, value_name = "DIR")]
    images: Vec<PathBuf>,
    /// The pixels that coordinates count in images with an EXIF orientation [default: as the format does]
    #[arg(long, value_name = "FRAME", value_parser = one_of::<PixelFrame>(), hide_short_help = true)]
    label_pixels: Option<PixelFrame>,
}

impl LabelFlags {
    /// The options with which `split` is read.
    pub fn get_options(&self, split: Split) -> LoadOptions {
        let (format, pixel_frame) = (self.label_format, self.label_pixels);
        LoadOptions { format, split, image_directories: self.images.clone(), pixel_frame }
    }

    /// Reads one split of `path`, and prints nothing.
    pub fn load(&self, path: &Path, split: Split) -> Result<Labels> {
        Ok(annotations::load(path, &self.get_options(split))?)
    }

    /// Reads predictions, which have their own format, and fails unless all of them can be read.
    pub fn load_predictions(&self, path: &Path) -> Result<Labels> {
        let options =
            LoadOptions { split: Split::All, image_directories: self.images.clone(), ..LoadOptions::default() };
        let predictions = annotations::load(path, &options)?;
        print_diagnostics("predictions", &predictions, path);
        ensure_complete(&predictions, path)?;
        Ok(predictions)
    }

    /// The records of one split of each of `paths`, after the checks of `seqdet inspect`.
    pub fn load_validated_records(&self, paths: &[PathBuf], split: Split) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for path in paths {
            let mut labels = self.load(path, split)?;
            labels.warnings.extend(statistics::check_images(&labels));
            records.extend(into_records(labels, path)?);
        }
        Ok(records)
    }
}

/// Prints the diagnostics of `labels`, and returns their records unless some could not be read.
pub fn into_records(labels: Labels, path: &Path) -> Result<Vec<Record>> {
    print_diagnostics("labels", &labels, path);
    ensure_complete(&labels, path)?;
    ensure!(!labels.records.is_empty(), "{} labels no image", path.display());
    Ok(labels.records)
}

/// Prints which files were read, unless that is all of `path` itself, then the errors and warnings.
pub fn print_diagnostics(role: &str, labels: &Labels, path: &Path) {
    let sources = &labels.sources;
    if sources.label_files.iter().any(|file| file != path) || sources.excluded_image_count > 0 {
        let formats: Vec<_> = labels.formats.iter().map(Format::to_string).collect();
        batch_runner::print_message(format_args!(
            "{role}: {sources} ({}; images: {})",
            formats.join(", "),
            labels.records.len()
        ));
    }
    print_limited("error", &labels.problems);
    print_limited("warning", &labels.warnings);
}

/// Fails if any label was left out.
pub fn ensure_complete(labels: &Labels, path: &Path) -> Result<()> {
    ensure!(labels.problems.is_empty(), "some labels in {} could not be read", path.display());
    Ok(())
}

/// Fails if a label lacks what `rule` matches by.
pub fn require_labels(rule: Rule, truth: &[Record]) -> Result<()> {
    require_fields(rule, truth, "labels", if rule == Rule::Inside { Rule::Polygon } else { rule })
}

/// Fails if an instance lacks what `needs` asks for, since its score would be a silent zero.
pub fn require_fields(rule: Rule, records: &[Record], what: &str, needs: Rule) -> Result<()> {
    for record in records {
        let mut counted = record.instances.iter().filter(|instance| !instance.is_ignored());
        if let Some((name, missing)) = counted.find_map(|instance| Some((instance.name(), needs.missing(instance)?))) {
            let image = record.format_name();
            bail!(
                "{image}: the {rule} rule needs {missing}, which the {what} lack for {name:?}; choose another --task or --rule"
            );
        }
    }
    Ok(())
}

fn print_limited(severity: &str, diagnostics: &[Error]) {
    for diagnostic in diagnostics.iter().take(MAX_PRINTED) {
        batch_runner::print_message(format_args!("{severity}: {diagnostic}"));
    }
    if diagnostics.len() > MAX_PRINTED {
        batch_runner::print_message(format_args!("{severity}: and {} more", diagnostics.len() - MAX_PRINTED));
    }
}
