//! The state of parsing one label file: its text, and the images and diagnostics found so far.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny};

use super::coordinates::Units;
use super::split::SplitName;
use crate::{Error, Instance, Record};

/// What is wrong with one label, and the remedy. [`ParseContext`] adds the file and line.
pub(super) type Problem = String;

/// The keys of a JSON object that its struct does not name, collected by `#[serde(flatten)]`.
pub(super) type UnknownFields = BTreeMap<String, IgnoredAny>;

/// An identifier, which some tools write as a number and some as a string.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash)]
#[serde(untagged, expecting = "expected an id that is an integer or a string")]
pub(super) enum Id {
    Number(i64),
    Name(String),
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Name(name) => name.fmt(out),
        }
    }
}

/// Where a record and each of its instances were read.
#[derive(Debug)]
pub(super) struct Origin {
    pub file: Arc<Path>,
    line: Option<usize>,
    instance_lines: Vec<Option<usize>>,
    /// COCO's `images[].id`, or the `image_id` of a prediction.
    pub image_id: Option<Id>,
    /// The image's upright size, if its header was read while loading.
    pub header_size: Option<(u32, u32)>,
}

impl Origin {
    /// An error at the record's line, or at that of one of its instances.
    pub fn make_error(&self, instance_index: Option<usize>, problem: Problem) -> Error {
        let line = instance_index.and_then(|index| *self.instance_lines.get(index)?).or(self.line);
        Error::Content { path: self.file.to_path_buf(), line, problem }
    }
}

/// A record as its label file states it.
pub(super) struct ParsedImage {
    pub record: Record,
    pub origin: Origin,
    pub units: Units,
    /// The subset that the file assigns the image to, such as CVAT's `Train` or `default`.
    pub subset: Option<String>,
    /// Whether the label file holds the image's bytes.
    pub is_embedded: bool,
}

impl ParsedImage {
    /// The split that `subset` names.
    pub fn get_stated_split(&self) -> Option<SplitName> {
        SplitName::find_in(self.subset.as_deref()?)
    }
}

pub(super) struct ParseContext<'a> {
    pub file: Arc<Path>,
    pub text: &'a str,
    pub images: Vec<ParsedImage>,
    pub problems: Vec<Error>,
    pub warnings: Vec<Error>,
    reported_warnings: HashSet<Problem>,
    line_breaks: OnceCell<Vec<usize>>,
}

impl<'a> ParseContext<'a> {
    pub fn new(file: &Path, text: &'a str) -> Self {
        Self {
            file: file.into(),
            text,
            images: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
            reported_warnings: HashSet::new(),
            line_breaks: OnceCell::new(),
        }
    }

    /// Adds an image and returns its index. An empty `name` means the image that the file is named after.
    pub fn add_image(&mut self, name: impl Into<PathBuf>, size: Option<(u32, u32)>, line: Option<usize>) -> usize {
        let size = size.filter(|&(width, height)| width > 0 && height > 0);
        self.images.push(ParsedImage {
            record: Record { image: name.into(), size, ..Record::default() },
            origin: Origin {
                file: self.file.clone(),
                line,
                instance_lines: Vec::new(),
                image_id: None,
                header_size: None,
            },
            units: Units::Pixels,
            subset: None,
            is_embedded: false,
        });
        self.images.len() - 1
    }

    /// Adds an instance to an image, or reports why there is none.
    pub fn add_instance(&mut self, image_index: usize, line: Option<usize>, instance: Result<Instance, Problem>) {
        let ParsedImage { record, origin, .. } = &mut self.images[image_index];
        match instance {
            Ok(instance) => {
                record.instances.push(instance);
                origin.instance_lines.push(line);
            }
            // A minified JSON file has all of its images on line 1.
            Err(problem) if line.is_none_or(|line| line == 1) && !record.image.as_os_str().is_empty() => {
                let problem = format!("{}: {problem}", record.image.display());
                self.report(line, problem);
            }
            Err(problem) => self.report(line, problem),
        }
    }

    /// Reports a label that cannot be read. Parsing continues.
    pub fn report(&mut self, line: Option<usize>, problem: Problem) {
        self.problems.push(Error::Content { path: self.file.to_path_buf(), line, problem });
    }

    /// Adds a warning, unless this file already has the same one.
    pub fn warn(&mut self, line: Option<usize>, problem: Problem) {
        if self.reported_warnings.insert(problem.clone()) {
            self.warnings.push(Error::Content { path: self.file.to_path_buf(), line, problem });
        }
    }

    /// Warns of each field that is not among the format's `metadata` fields, which hold no label.
    pub fn warn_unknown_fields(&mut self, line: Option<usize>, fields: &UnknownFields, metadata: &[&str]) {
        for name in fields.keys().filter(|name| !metadata.contains(&name.as_str())) {
            self.warn(line, format!("the field {name:?} is not read"));
        }
    }

    /// The 1-based line of a byte offset.
    pub fn get_line_at(&self, offset: usize) -> usize {
        let breaks = self.line_breaks.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let separator = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
            memchr::memchr_iter(separator, bytes).collect()
        });
        breaks.partition_point(|&position| position < offset) + 1
    }

    /// The lines of `count` JSON objects that each have `key`, or `None`s if other objects have it too.
    pub fn find_object_lines(&self, key: &str, count: usize) -> Vec<Option<usize>> {
        let lines: Vec<_> = find_json_keys(self.text, key).map(|offset| Some(self.get_line_at(offset))).collect();
        if lines.len() == count { lines } else { vec![None; count] }
    }

    /// Parses the whole text as JSON.
    pub fn parse_document<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.parse_json(self.text, 1)
    }

    /// Parses JSON that starts on `first_line`.
    pub fn parse_json<T: DeserializeOwned>(&self, text: &str, first_line: usize) -> Result<T, Error> {
        serde_json::from_str(text).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let line = first_line + error.line().saturating_sub(1);
            Error::at(&self.file, line, format!("{cause}, at column {}", error.column()))
        })
    }
}

/// The byte offsets at which `key` is a key in JSON text.
pub(super) fn find_json_keys<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = usize> + 'a {
    memchr::memmem::find_iter(text.as_bytes(), key.as_bytes()).filter(move |&offset| {
        let rest = text[offset + key.len()..].strip_prefix('"');
        text[..offset].ends_with('"') && rest.is_some_and(|rest| rest.trim_start().starts_with(':'))
    })
}

/// Deserialises an image's width or height, which some tools write as `640.0`.
pub(super) fn deserialize_side<'de, D: Deserializer<'de>>(json: D) -> Result<Option<u32>, D::Error> {
    Ok(Option::<f64>::deserialize(json)?.map(|pixels| pixels as u32))
}

/// Parses a finite number.
pub(super) fn parse_number(field: &str) -> Result<f64, Problem> {
    try_parse_number(field).ok_or_else(|| format!("expected a number such as 12.5, found {:?}", field.trim()))
}

/// As [`parse_number`], without building a message.
pub(super) fn try_parse_number(field: &str) -> Option<f64> {
    field.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

/// Parses numbers between commas, semicolons or spaces.
pub(super) fn parse_numbers(text: &str) -> Result<Vec<f64>, Problem> {
    text.split(|c: char| c == ',' || c == ';' || c.is_whitespace())
        .filter(|field| !field.is_empty())
        .map(parse_number)
        .collect()
}

/// Parses a flag that is written as `1`, `true` or `yes`, or as their opposites, in any case.
pub(super) fn parse_flag(field: &str) -> Result<bool, Problem> {
    let is_one_of = |spellings: &[&str]| spellings.iter().any(|spelling| field.trim().eq_ignore_ascii_case(spelling));
    if is_one_of(&["", "0", "0.0", "false", "no", "unspecified"]) {
        Ok(false)
    } else if is_one_of(&["1", "1.0", "true", "yes"]) {
        Ok(true)
    } else {
        Err(format!("expected 0, 1, true or false, found {:?}", field.trim()))
    }
}
