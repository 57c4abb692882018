//! What a data set holds, and what is wrong with it.

use std::collections::BTreeMap;
use std::fmt;

use rayon::prelude::*;

use super::parse_context::Origin;
use super::{Format, Labels};
use crate::export::printable;
use crate::{Error, Instance, Record, Rect};

/// Counts, alphabet and sizes of a set of labels.
#[derive(Clone, Debug, Default)]
pub struct DatasetStatistics {
    /// The formats that the labels are in.
    pub formats: Vec<Format>,
    /// How many images are labelled.
    pub images: usize,
    /// How many of them have no instance.
    pub empty: usize,
    /// How many instances there are.
    pub instances: usize,
    /// How many of them are illegible or difficult.
    pub ignored: usize,
    /// How many have a shape.
    pub shaped: usize,
    /// How many have no location at all.
    pub unlocated: usize,
    /// How often each character occurs in transcriptions.
    pub alphabet: BTreeMap<char, usize>,
    /// How often each class occurs.
    pub classes: BTreeMap<String, usize>,
    /// The most characters in a transcription.
    pub longest: usize,
    /// Each shaped instance's [`Instance::size`], from the smallest.
    pub sizes: Vec<f64>,
}

impl DatasetStatistics {
    /// Counts what the labels hold.
    pub fn compute(labels: &Labels) -> Self {
        let mut statistics = Self {
            formats: labels.formats.iter().copied().collect(),
            images: labels.records.len(),
            empty: labels.records.iter().filter(|record| record.instances.is_empty()).count(),
            ..Self::default()
        };
        labels.records.iter().flat_map(|record| &record.instances).for_each(|instance| statistics.add(instance));
        statistics.sizes.sort_by(f64::total_cmp);
        statistics
    }

    fn add(&mut self, instance: &Instance) {
        let size = instance.size();
        self.instances += 1;
        self.shaped += usize::from(size.is_some());
        self.unlocated += usize::from(instance.point.is_none());
        if instance.is_ignored() {
            self.ignored += 1;
            return;
        }
        self.sizes.extend(size);
        let text = instance.text.as_deref().unwrap_or_default();
        self.longest = self.longest.max(text.chars().count());
        text.chars().for_each(|character| *self.alphabet.entry(character).or_default() += 1);
        if let Some(class) = &instance.label {
            *self.classes.entry(class.clone()).or_default() += 1;
        }
    }
}

impl fmt::Display for DatasetStatistics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CLASSES_SHOWN: usize = 40;
        let Self { images, empty, instances, ignored, shaped, unlocated, longest, .. } = self;
        writeln!(
            out,
            "format     {}",
            self.formats.iter().map(|format| format.to_string()).collect::<Vec<_>>().join(", ")
        )?;
        writeln!(out, "images     {images} ({empty} without instances)")?;
        writeln!(out, "instances  {instances} ({ignored} illegible or difficult)")?;
        write!(
            out,
            "located    {shaped} by a shape, {} by a point, {unlocated} not at all",
            instances.saturating_sub(shaped + unlocated)
        )?;
        if let Some(last) = self.sizes.len().checked_sub(1) {
            let [min, low, median, high, max] = [0, 1, 5, 9, 10].map(|tenths| self.sizes[last * tenths / 10]);
            write!(
                out,
                "\nsizes      {min:.0} to {max:.0} pixels; median {median:.0}, 80% within {low:.0} to {high:.0}"
            )?;
        }
        if !self.alphabet.is_empty() {
            let alphabet: String = self.alphabet.keys().collect();
            write!(
                out,
                "\nlongest    {longest} characters\nalphabet   {}: {}",
                self.alphabet.len(),
                printable(&alphabet)
            )?;
        }
        if !self.classes.is_empty() {
            let mut classes: Vec<_> = self.classes.iter().collect();
            classes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            let shown: Vec<_> = classes
                .iter()
                .take(CLASSES_SHOWN)
                .map(|(name, count)| format!("{} {count}", printable(name)))
                .collect();
            let more = if classes.len() > CLASSES_SHOWN { ", …" } else { "" };
            write!(out, "\nclasses    {}: {}{more}", classes.len(), shown.join(", "))?;
        }
        Ok(())
    }
}

/// Checks labels against their images' headers: that each image is there, has the stated size
/// and holds its instances.
pub fn check_images(labels: &Labels) -> Vec<Error> {
    let check = |(record, origin): (&Record, &Origin)| {
        let problems = find_mismatches(record, origin).into_iter();
        problems.map(|(instance, problem)| origin.make_error(instance, problem)).collect::<Vec<_>>()
    };
    labels.records.par_iter().zip(&labels.origins).flat_map_iter(check).collect()
}

/// What is wrong, and with which instance.
fn find_mismatches(record: &Record, origin: &Origin) -> Vec<(Option<usize>, String)> {
    let name = record.format_name();
    let (width, height) = match origin.header_size.map_or_else(|| record.read_image_size(), Ok) {
        Ok(size) => size,
        Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
            return vec![(
                None,
                format!("the image {name} is missing; put it beside the labels or in images/, or give --images DIR"),
            )];
        }
        Err(error) => return vec![(None, error.to_string())],
    };
    if let Some((stated_width, stated_height)) = record.size.filter(|&size| size != (width, height)) {
        let sizes = format!("{name} is {width}x{height} but was labelled at {stated_width}x{stated_height}");
        return vec![(None, sizes + "; use the image that was labelled")];
    }
    let frame = Rect::new(0.0, 0.0, width.into(), height.into());
    let outside = |(index, instance): (usize, &Instance)| {
        let at = instance.point.filter(|_| !instance.is_ignored())?;
        let is_outside = !frame.overlaps(instance.bounds().unwrap_or(Rect::from_points(at, at)));
        let problem = || {
            format!(
                "{:?} at {:.0},{:.0} is outside {name} ({width}x{height}); correct or remove it",
                instance.name(),
                at.x,
                at.y
            )
        };
        is_outside.then(|| (Some(index), problem()))
    };
    record.instances.iter().enumerate().filter_map(outside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::annotations::{self, LoadOptions};

    #[test]
    fn labels_are_counted_and_checked_against_their_images() {
        let directory = tempfile::tempdir().unwrap();
        crate::picture::save(&crate::RgbImage::new(50, 50), &directory.path().join("a.png")).unwrap();
        std::fs::write(directory.path().join("l.csv"), "image,x,y,text\na.png,5,5,né\na.png,90,5,on\nb.png,1,1,###\n")
            .unwrap();
        let labels = annotations::load(directory.path(), &LoadOptions::default()).unwrap();
        let statistics = DatasetStatistics::compute(&labels);
        assert_eq!(
            (statistics.images, statistics.instances, statistics.ignored, statistics.alphabet[&'n']),
            (2, 3, 1, 2)
        );
        let problems: Vec<_> = check_images(&labels).iter().map(Error::to_string).collect();
        assert!(
            problems[0].contains("l.csv:3: \"on\" at 90,5 is outside") && problems[1].contains("b.png is missing"),
            "{problems:?}"
        );
    }
}
