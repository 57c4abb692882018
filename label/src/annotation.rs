//! One image's line of JSON Lines. Instances stay JSON, so every field survives an edit.

use std::collections::BTreeMap;

use seqdet_data::annotations::jsonl;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    New,
    Started,
    Done,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Line {
    pub image: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<u32>,
    /// `width`, `height`, `split` and any others.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
    pub instances: Box<RawValue>,
}

impl Line {
    pub fn set_size(&mut self, (width, height): (u32, u32)) {
        self.fields.extend([("width".into(), width.into()), ("height".into(), height.into())]);
    }

    /// Appends it to `output`, with a line break.
    pub fn write(&self, output: &mut Vec<u8>) {
        serde_json::to_writer(&mut *output, self).expect("a line is plain data");
        output.push(b'\n');
    }
}

/// What the image list shows of an image's instances. One with a score is a suggestion, and is counted apart.
#[derive(Clone, Default, Serialize)]
pub struct Counts {
    pub labels: usize,
    pub suggestions: usize,
    /// Labels by class.
    pub classes: BTreeMap<String, usize>,
    #[serde(skip)]
    pub has_text: bool,
}

pub struct Annotation {
    pub status: Status,
    pub line: Line,
    pub counts: Counts,
}

impl Annotation {
    /// Fails with a description of the first instance that other commands could not read.
    pub fn new(status: Status, line: Line) -> Result<Self, String> {
        let mut counts = Counts::default();
        for instance in jsonl::parse_instances(line.instances.get()).map_err(|error| error.to_string())? {
            counts.has_text |= instance.text.is_some();
            if instance.score.is_some() {
                counts.suggestions += 1;
                continue;
            }
            counts.labels += 1;
            if let Some(class) = instance.label {
                *counts.classes.entry(class).or_default() += 1;
            }
        }
        Ok(Self { status, line, counts })
    }
}
