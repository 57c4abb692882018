//! YOLO: one text file per image, with class indices and coordinates normalised to 0..1.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use yaml_serde::Value;

use super::Split;
use super::coordinates::Units;
use super::discovery::{Selection, get_parent};
use super::image_resolver::replace_last_component;
use super::parse_context::{ParseContext, Problem, parse_number, try_parse_number};
use super::shapes::pair_coordinates;
use super::split::SplitName;
use crate::{Error, Instance, Point, Rect, geometry, picture, text_file};

/// How far outside 0..1 a coordinate may be before it is taken to be in pixels.
const MAX_OVERSHOOT: f64 = 0.5;
/// How many directories, from the labels' upwards, are searched for the class names.
const SEARCH_DEPTH: usize = 3;

/// What `data.yaml` or a list of class names says.
#[derive(Default)]
pub(super) struct Config {
    class_names: BTreeMap<usize, String>,
    /// For pose labels: the keypoint count, and the values per keypoint.
    keypoint_shape: Option<[usize; 2]>,
}

#[derive(Deserialize)]
struct DataYaml {
    #[serde(default)]
    names: Value,
    kpt_shape: Option<[usize; 2]>,
    path: Option<PathBuf>,
    #[serde(default)]
    train: Value,
    #[serde(default, alias = "valid", alias = "validation")]
    val: Value,
    #[serde(default)]
    test: Value,
}

impl DataYaml {
    /// Reads a YAML file, unless it has no class names and so describes no data set.
    fn read(file: &Path) -> Result<Option<Self>, Error> {
        let text = text_file::read(file)?;
        if !text.lines().any(|line| line.starts_with("names:") || line.starts_with("nc:")) {
            return Ok(None);
        }
        yaml_serde::from_str(&text).map_err(|error| Error::content(file, format!("invalid YOLO data set: {error}")))
    }

    fn get_config(&self) -> Config {
        let to_name = |value: &Value| match value {
            Value::String(name) => name.clone(),
            other => yaml_serde::to_string(other).unwrap_or_default().trim().to_owned(),
        };
        let class_names = match &self.names {
            Value::Sequence(names) => names.iter().map(to_name).enumerate().collect(),
            Value::Mapping(names) => {
                names.iter().filter_map(|(index, name)| Some((to_name(index).parse().ok()?, to_name(name)))).collect()
            }
            _ => BTreeMap::new(),
        };
        Config { class_names, keypoint_shape: self.kpt_shape }
    }
}

impl Config {
    /// Reads the nearest `data.yaml`, `classes.txt` or `*.names` in or above `directory`.
    pub fn find(directory: &Path) -> Result<Self, Error> {
        let directory = std::path::absolute(Path::new(".").join(directory)).map_err(Error::io(directory))?;
        for directory in directory.ancestors().take(SEARCH_DEPTH) {
            let files = list_config_files(directory);
            if let Some((_, yaml)) = read_data_yamls(&files)?.first() {
                return Ok(yaml.get_config());
            }
            if let Some(list) = files.iter().find(|file| !is_yaml(file)) {
                let class_names =
                    text_file::lines(&text_file::read(list)?).map(|(_, name)| name.into()).enumerate().collect();
                return Ok(Self { class_names, keypoint_shape: None });
            }
        }
        Ok(Self::default())
    }
}

fn is_yaml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| ["yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn list_config_files(directory: &Path) -> Vec<PathBuf> {
    let endings: [&[u8]; 5] = [b".yaml", b".yml", b".names", b".labels", b"classes.txt"];
    let names = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let names = names.filter(|name| endings.iter().any(|ending| name.as_encoded_bytes().ends_with(ending)));
    let mut files: Vec<_> =
        names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).map(|name| directory.join(name)).collect();
    files.sort();
    files
}

fn read_data_yamls(files: &[PathBuf]) -> Result<Vec<(PathBuf, DataYaml)>, Error> {
    let read = |file: &PathBuf| DataYaml::read(file).map(|yaml| Some((file.clone(), yaml?))).transpose();
    files.iter().filter(|file| is_yaml(file)).filter_map(read).collect()
}

/// The label files of a split, if `path` is a `data.yaml` with splits or a directory with one.
pub(super) fn select_files(path: &Path, split: Split) -> Result<Option<Selection>, Error> {
    let files = if path.is_dir() { list_config_files(path) } else { vec![path.to_owned()] };
    let mut yamls = read_data_yamls(&files)?;
    yamls.retain(|(_, yaml)| [&yaml.train, &yaml.val, &yaml.test].iter().any(|entry| !entry.is_null()));
    let (file, yaml) = match &yamls[..] {
        [] => return Ok(None),
        [only] => only,
        [(first, _), (second, _), ..] => {
            let problem = format!("both {} and {} describe a data set; give one", first.display(), second.display());
            return Err(Error::content(path, problem));
        }
    };
    let entries = [(SplitName::Train, &yaml.train), (SplitName::Val, &yaml.val), (SplitName::Test, &yaml.test)];
    let mut locations = Vec::new();
    for (name, entry) in entries {
        let stated = entry.as_sequence().map_or(std::slice::from_ref(entry), Vec::as_slice);
        for stated in stated.iter().filter_map(Value::as_str).filter(|stated| !stated.is_empty()) {
            locations.push((name, stated, find_location(file, yaml, stated)));
        }
    }
    // Roboflow lists splits that an export does not have.
    let filter = split.choose_filter(|&name| locations.iter().any(|entry| entry.0 == name && entry.2.is_some()));
    let mut selection = Selection { yolo_config: Some(yaml.get_config()), ..Selection::default() };
    selection.sources.split_files.push(file.clone());
    let mut images = Vec::new();
    for (name, _, location) in &locations {
        match location {
            Some(location) if filter.keeps(Some(*name)) => images.extend(list_images(location)?),
            _ => selection.sources.excluded_files.extend(location.clone()),
        }
    }
    if locations.iter().all(|entry| entry.2.is_none()) {
        let stated = locations.first().map_or("", |entry| entry.1);
        let problem = format!("the images {stated:?} are not found; make the paths relative to this file");
        return if path.is_dir() { Ok(None) } else { Err(Error::content(file, problem)) };
    }
    images.sort();
    images.dedup();
    for image in images {
        let in_labels = replace_last_component(&image, "images", "labels");
        let candidates = [in_labels.as_ref().unwrap_or(&image), &image].map(|path| path.with_extension("txt"));
        match candidates.into_iter().find(|path| path.is_file()) {
            Some(label_file) => selection.sources.label_files.push(label_file),
            None => selection.background_images.push(image),
        }
    }
    if selection.sources.label_files.is_empty() && !selection.background_images.is_empty() {
        return Err(Error::content(file, "no image has a label file; keep labels/ beside images/"));
    }
    Ok(Some(selection))
}

/// The directory or list that a split's entry names. `path` is often that of another machine.
fn find_location(file: &Path, yaml: &DataYaml, stated: &str) -> Option<PathBuf> {
    let directory = get_parent(file);
    let stated = PathBuf::from(stated.replace('\\', "/"));
    let in_root = yaml.path.iter().map(|root| directory.join(root).join(&stated));
    let components: Vec<_> = stated.components().collect();
    // `../train/images` and `/content/set/train/images` both end with the path from this file.
    let shortest = components.len().saturating_sub(2);
    let suffixes = (0..=shortest).rev().map(|start| directory.join(components[start..].iter().collect::<PathBuf>()));
    in_root.chain(suffixes).find(|path| path.exists())
}

/// The images in a directory, or in a list with a path per line.
fn list_images(location: &Path) -> Result<Vec<PathBuf>, Error> {
    if location.is_dir() {
        return picture::files_under(location)
            .filter(|file| file.as_deref().map_or(true, picture::has_image_extension))
            .collect();
    }
    let text = text_file::read(location)?;
    let find_image = |(number, line): (usize, &str)| {
        let stated = PathBuf::from(line.replace('\\', "/"));
        let components: Vec<_> = stated.components().collect();
        let mut suffixes = (0..components.len())
            .map(|start| get_parent(location).join(components[start..].iter().collect::<PathBuf>()));
        suffixes
            .find(|path| path.is_file())
            .ok_or_else(|| Error::at(location, number, format!("the image {line} is missing")))
    };
    text_file::lines(&text).map(find_image).collect()
}

/// Whether a line is a class index and four numbers or more, separated by spaces.
pub(super) fn is_instance_line(line: &str) -> bool {
    line.split_whitespace().nth(4).is_some() && line.split_whitespace().all(|field| try_parse_number(field).is_some())
}

pub(super) fn parse(context: &mut ParseContext, config: &Config) {
    let image = context.add_image("", None, None);
    context.images[image].units = Units::Normalized;
    if config.class_names.is_empty() {
        context.warn(None, "no data.yaml or classes.txt names the classes, so their indices serve as names".into());
    }
    if config.keypoint_shape.is_some_and(|[count, _]| count > 1) {
        context.warn(None, "the keypoints of objects with several are not read".into());
    }
    for (number, line) in text_file::lines(context.text) {
        context.add_instance(image, Some(number), parse_line(line, config));
    }
}

/// `class cx cy width height [keypoints] [score]`, or `class x1 y1 … xn yn`.
fn parse_line(line: &str, config: &Config) -> Result<Instance, Problem> {
    let values: Vec<_> = line.split_whitespace().map(parse_number).collect::<Result<_, _>>()?;
    let Some((&class, values)) = values.split_first().filter(|(class, _)| **class >= 0.0 && class.fract() == 0.0)
    else {
        return Err("expected a class index such as 0 at the start of the line".into());
    };
    let label = match config.class_names.get(&(class as usize)) {
        Some(name) => name.clone(),
        None if config.class_names.is_empty() => class.to_string(),
        None => return Err(format!("class {class} has no name; there are {} names", config.class_names.len())),
    };
    let keypoint_length = config.keypoint_shape.map_or(0, |[count, length]| count.saturating_mul(length));
    let mut instance = Instance { label: Some(label), ..Instance::default() };
    let coordinates = match values {
        &[x, y, width, height, ref rest @ ..]
            if rest.len().checked_sub(keypoint_length).is_some_and(|extra| extra <= 1) =>
        {
            let (keypoints, score) = rest.split_at(keypoint_length);
            instance.rect = Some(Rect::from_center_size((x, y), (width, height)));
            instance.score = score.first().copied();
            if let Some([1, _]) = config.keypoint_shape
                && let &[x, y, ref visibility @ ..] = keypoints
                && visibility != [0.0]
            {
                instance.point = Some(Point::new(x, y));
            }
            &values[..4]
        }
        _ if config.keypoint_shape.is_none() && values.len() >= 6 && values.len().is_multiple_of(2) => {
            instance.polygon = pair_coordinates(values)?;
            instance.rect = geometry::bounds(&instance.polygon);
            values
        }
        _ => {
            let count = values.len();
            return Err(format!(
                "{count} numbers are neither a box nor a polygon; for keypoints, set kpt_shape in data.yaml"
            ));
        }
    };
    match coordinates.iter().find(|&&value| !(-MAX_OVERSHOOT..=1.0 + MAX_OVERSHOOT).contains(&value)) {
        Some(value) => Err(format!("the coordinate {value} is not normalised; divide by the image's width or height")),
        None => Ok(instance),
    }
}
