//! The loading pipeline: select files, parse them, keep one split, resolve images, normalise instances.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use strum::VariantNames;
use unicode_normalization::UnicodeNormalization;

use super::discovery::{self, Selection, get_parent};
use super::format::{Detection, detect_format};
use super::icdar::LineVotes;
use super::image_resolver::{ImageResolver, Resolution};
use super::parse_context::{ParseContext, ParsedImage};
use super::split::SplitName;
use super::{Format, Labels, LoadOptions, Split, coordinates, transcriptions, yolo};
use crate::{Error, Instance, text_file};

pub(super) fn load(path: &Path, options: &LoadOptions) -> Result<Labels, Error> {
    let labels = load_if_present(path, options)?;
    if labels.records.is_empty() && labels.problems.is_empty() {
        let sources = &labels.sources;
        if !sources.excluded_files.is_empty() || sources.excluded_image_count > 0 {
            let remedy = "give the file or directory that you mean, or choose with --split";
            return Err(Error::content(path, format!("no labels in the requested split ({sources}); {remedy}")));
        } else if labels.formats.is_empty() {
            let remedy = "give a label file, or a directory with label files beside the images or in gt/";
            return Err(Error::content(path, format!("no labels here; {remedy}")));
        }
    }
    Ok(labels)
}

pub(super) fn load_if_present(path: &Path, options: &LoadOptions) -> Result<Labels, Error> {
    if let Some(directory) = options.image_directories.iter().find(|directory| !directory.is_dir()) {
        return Err(Error::content(directory, "the image directory does not exist"));
    }
    let mut resolver = ImageResolver::new(&options.image_directories);
    let selection = discovery::select_files(path, options, &mut resolver)?;
    let mut loader = Loader { options, resolver, labels: Labels::default(), images: Vec::new() };
    loader.parse_files(selection);
    // Before the split is chosen, so that every split is read alike.
    let warnings = transcriptions::fill_transcriptions(&mut loader.images);
    loader.labels.warnings.extend(warnings);
    loader.keep_split(path);
    let mut labels = loader.build_records();

    if labels.formats.is_empty() && !labels.problems.is_empty() && path.is_file() || !path.exists() {
        return Err(labels.problems.remove(0));
    }
    let mut messages = HashSet::new();
    labels.warnings.retain(|warning| match warning {
        Error::Content { problem, .. } => messages.insert(problem.clone()),
        _ => true,
    });
    Ok(labels)
}

struct Loader<'a> {
    options: &'a LoadOptions,
    resolver: ImageResolver<'a>,
    labels: Labels,
    images: Vec<(Format, ParsedImage)>,
}

impl Loader<'_> {
    fn parse_files(&mut self, selection: Selection) {
        let Selection { mut sources, is_search_result, yolo_config, background_images } = selection;
        let files = std::mem::take(&mut sources.label_files);
        self.labels.sources = sources;
        let no_config = yolo::Config::default();
        let format = self.options.format.or(yolo_config.as_ref().map(|_| Format::Yolo));

        // Files with an instance per line wait until their whole directory has voted on a format.
        let mut deferred = Vec::new();
        let mut votes = HashMap::<OsString, LineVotes>::new();
        for file in files {
            let text = match text_file::read(&file) {
                Ok(text) => text,
                Err(problem) => {
                    self.labels.problems.push(problem);
                    continue;
                }
            };
            let detection = detect_format(&file, &text);
            let is_empty = text.trim().is_empty();
            let is_doubtful = is_empty || matches!(detection, Detection::Unknown);
            if is_search_result && is_doubtful && !self.is_named_like_labels(&file) {
                self.labels.sources.unrecognised_files.push(file);
                continue;
            }
            match detection {
                Detection::Unknown if is_empty && file.ends_with(discovery::EDITED_LABELS_FILE) => {
                    let problem = "no image is done yet; mark some as done in `seqdet label`";
                    self.labels.problems.push(Error::content(&file, problem));
                }
                Detection::Unknown if is_empty => {
                    self.labels.problems.push(Error::content(&file, "the file is empty; save or export it again"));
                }
                Detection::Format(detected) => self.parse_file(file, &text, format.unwrap_or(detected), &no_config),
                Detection::Lines(file_votes) => {
                    votes.entry(get_parent(&file).into()).or_default().add(&file_votes);
                    deferred.push((file, text));
                }
                Detection::Unknown => deferred.push((file, text)),
            }
        }

        let mut configs = HashMap::new();
        for (file, text) in deferred {
            let directory = get_parent(&file).as_os_str();
            let is_txt = Format::matches_extension(Some(Format::Icdar2015), &file);
            let elected = votes.get(directory).filter(|_| is_txt || LineVotes::count(&file, &text).is_some());
            let Some(format) = format.or(elected.map(LineVotes::elect_format)) else {
                let problem =
                    format!("not a known label format; name one with --label-format: {}", Format::VARIANTS.join(", "));
                self.labels.problems.push(Error::content(&file, problem));
                continue;
            };
            let config = match &yolo_config {
                Some(config) => config,
                None if format == Format::Yolo => &*configs.entry(directory.to_owned()).or_insert_with(|| {
                    yolo::Config::find(directory.as_ref()).unwrap_or_else(|problem| {
                        self.labels.problems.push(problem);
                        yolo::Config::default()
                    })
                }),
                None => &no_config,
            };
            self.parse_file(file, &text, format, config);
        }
        self.add_background_images(background_images);
    }

    fn is_named_like_labels(&mut self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"gt_"))
            || self.resolver.find_namesake_image(file).is_some()
    }

    fn parse_file(&mut self, file: PathBuf, text: &str, format: Format, yolo_config: &yolo::Config) {
        let mut context = ParseContext::new(&file, text);
        if let Err(problem) = format.parse(&mut context, yolo_config) {
            return self.labels.problems.push(problem);
        }
        self.labels.sources.label_files.push(file);
        self.collect_results(format, context);
    }

    fn add_background_images(&mut self, images: Vec<PathBuf>) {
        let Some(config_file) = self.labels.sources.split_files.first().filter(|_| !images.is_empty()) else { return };
        let mut context = ParseContext::new(config_file, "");
        context.warn(None, format!("images without a label file are read as having no objects: {}", images.len()));
        for image in images {
            context.add_image(std::path::absolute(&image).unwrap_or(image), None, None);
        }
        self.collect_results(Format::Yolo, context);
    }

    fn collect_results(&mut self, format: Format, mut context: ParseContext) {
        self.labels.formats.insert(format);
        self.labels.problems.append(&mut context.problems);
        self.labels.warnings.append(&mut context.warnings);
        self.images.extend(context.images.into_iter().map(|image| (format, image)));
    }

    /// Drops the images that a label file assigns to another split, by a field or by their directory.
    fn keep_split(&mut self, root: &Path) {
        if self.options.split == Split::All {
            return;
        }
        let mut names = Vec::with_capacity(self.images.len());
        for images in self.images.chunk_by(|a, b| a.1.origin.file == b.1.origin.file) {
            names.extend(name_image_splits(root, images));
        }
        let filter = self.options.split.choose_filter(|&name| names.contains(&Some(name)));
        let mut is_kept = names.iter().map(|&name| filter.keeps(name));
        self.images.retain(|_| is_kept.next() == Some(true));
        self.labels.sources.excluded_image_count = names.len() - self.images.len();
    }

    fn build_records(mut self) -> Labels {
        // For each image and page: the index of its first record, and the name in its labels unless that was its path.
        let mut first_records =
            HashMap::<(OsString, Option<u32>), (usize, Option<PathBuf>)>::with_capacity(self.images.len());
        for (format, mut image) in self.images {
            let Labels { records, origins, problems, warnings, .. } = &mut self.labels;
            let Resolution { path, is_exact, warning } = self.resolver.resolve(&image, format);
            warnings.extend(warning.map(|warning| image.origin.make_error(None, warning)));
            let name = std::mem::replace(&mut image.record.image, path);
            let name =
                (!is_exact).then(|| image.subset.as_ref().map_or(name.clone(), |subset| Path::new(subset).join(name)));
            let key = (image.record.image.components().collect::<PathBuf>().into_os_string(), image.record.page);
            let (first_index, first_name) = first_records.entry(key).or_insert_with(|| (records.len(), name.clone()));
            if let Some(first) = origins.get(*first_index) {
                let path = &image.record.image;
                if first.file != image.origin.file {
                    let (path, other) = (path.display(), first.file.display());
                    let problem = format!("{path} is also labelled in {other}; give only one of the two");
                    problems.push(image.origin.make_error(None, problem));
                    continue;
                } else if *first_name != name {
                    let [first, second] = [&*first_name, &name].map(|name| name.as_ref().unwrap_or(path).display());
                    let problem = format!(
                        "{first} and {second} are ambiguous: both would be {} by file name alone; \
                         keep the images in their directories, and give --images DIR",
                        path.display()
                    );
                    problems.push(image.origin.make_error(None, problem));
                    continue;
                }
                warnings.push(image.origin.make_error(None, format!("{} is labelled more than once", path.display())));
            }
            match coordinates::convert_to_upright_pixels(&mut image, format, self.options.pixel_frame) {
                Ok(warning) => warnings.extend(warning.map(|warning| image.origin.make_error(None, warning))),
                Err(problem) => {
                    problems.push(image.origin.make_error(None, problem));
                    image.record.instances.clear();
                }
            }
            image.record.instances.iter_mut().for_each(normalize_instance);
            image.record.instances.shrink_to_fit();
            records.push(image.record);
            origins.push(image.origin);
        }
        self.labels
    }
}

/// The split of each image of one label file: as stated, else by the image's directory.
fn name_image_splits(root: &Path, images: &[(Format, ParsedImage)]) -> Vec<Option<SplitName>> {
    let stated: Vec<_> = images.iter().map(|(_, image)| image.get_stated_split()).collect();
    // A file of one split, such as `val.json`, may take its images from the directories of several.
    let file = &images[0].1.origin.file;
    let has_split_name = || {
        file.strip_prefix(get_parent(root))
            .unwrap_or(file)
            .ancestors()
            .any(|path| SplitName::find_in_file_name(path).is_some())
    };
    if images.len() < 2 || stated.iter().any(Option::is_some) || has_split_name() {
        return stated;
    }
    let mut by_directory = Vec::with_capacity(images.len());
    for run in images.chunk_by(|a, b| a.1.record.image.parent() == b.1.record.image.parent()) {
        let name = SplitName::find_innermost(get_parent(&run[0].1.record.image), usize::MAX);
        by_directory.extend(std::iter::repeat_n(name, run.len()));
    }
    let has_split = |is_held_out| by_directory.iter().flatten().any(|name| name.is_held_out() == is_held_out);
    if has_split(true) && has_split(false) { by_directory } else { stated }
}

pub(super) fn normalize_instance(instance: &mut Instance) {
    let line_text = instance.hierarchy.as_mut().map(|details| &mut details.line_text);
    for text in [&mut instance.text, &mut instance.label].into_iter().chain(line_text).flatten() {
        if !text.is_ascii() {
            *text = text.nfc().collect();
        }
    }
    instance.point = instance.location().or(instance.polygon.first().copied());
}
