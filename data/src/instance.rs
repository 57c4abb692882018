//! What is in an image: the one type that labels, synthetic scenes and predictions share.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kurbo::{Affine, Point, Rect};
use serde::{Deserialize, Serialize};

use crate::geometry;

/// The transcription of a word that nobody could read.
pub const ILLEGIBLE: &str = "###";

/// Four corners: top left, top right, bottom right, bottom left, as the text is read.
pub type Quad = [Point; 4];

/// One character of a word, and where it is.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Character {
    /// The character itself.
    pub text: char,
    /// Its box.
    pub quad: Quad,
}

/// A word or an object. Coordinates are pixels of the upright image, from its top left corner.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Instance {
    /// A click on it. Readers fill in the central point where labels have only a shape.
    pub point: Option<Point>,
    /// Its transcription, or [`ILLEGIBLE`].
    pub text: Option<String>,
    /// Its class name.
    pub label: Option<String>,
    /// Its categorical attributes, by name.
    pub attributes: BTreeMap<String, String>,
    /// Its keypoints, by name. `None` is one that is not visible.
    pub keypoints: BTreeMap<String, Option<Point>>,
    /// The confidence of a prediction, from 0 to 1.
    pub score: Option<f64>,
    /// Its axis-aligned box.
    pub rect: Option<Rect>,
    /// Two cubic curves: the top edge left to right, then the bottom edge right to left.
    pub bezier: Option<[Point; 8]>,
    /// Its outline. For text, the first half is the top edge and the second the bottom edge, backwards.
    pub polygon: Vec<Point>,
    /// Its characters, in reading order.
    pub chars: Vec<Character>,
    /// Which line of the image it belongs to, counted in reading order.
    pub line: Option<usize>,
    /// Which paragraph of the image it belongs to, counted in reading order.
    pub paragraph: Option<usize>,
    /// Pascal VOC's mark for an object that is neither demanded nor counted as an error.
    pub difficult: bool,
    /// What the labels state about its line and paragraph that does not follow from their words.
    pub hierarchy: Option<Box<HierarchyDetails>>,
}

/// A level of the text hierarchy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HierarchyLevel {
    /// A word.
    #[default]
    Word,
    /// A line of words.
    Line,
    /// A paragraph of lines.
    Paragraph,
}

/// HierText's own fields of a word's line and paragraph. Each is set only where the words imply otherwise.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct HierarchyDetails {
    /// What the instance stands for: a line without words or a paragraph without lines is one instance.
    pub level: HierarchyLevel,
    /// The line's text, if it is not its words with spaces between them.
    pub line_text: Option<String>,
    /// Whether the line is scored; otherwise it is if all of its words are legible.
    pub line_legible: Option<bool>,
    /// Whether the paragraph is scored; otherwise it is if any of its words is legible.
    pub paragraph_legible: Option<bool>,
    /// The outline of an illegible paragraph, within which predictions are not counted.
    pub paragraph_polygon: Vec<Point>,
}

impl Instance {
    /// Whether it should be neither trained on nor scored.
    pub fn is_ignored(&self) -> bool {
        self.difficult || self.text.as_deref() == Some(ILLEGIBLE)
    }

    /// Its score; one without a score is certain.
    pub fn confidence(&self) -> f64 {
        self.score.unwrap_or(1.0)
    }

    /// Its transcription, else its class name, else nothing.
    pub fn name(&self) -> &str {
        self.text.as_deref().or(self.label.as_deref()).unwrap_or_default()
    }

    /// The value of the attribute `name`. The attribute `label` is the field of that name.
    pub fn get_attribute(&self, name: &str) -> Option<&str> {
        if name == "label" { self.label.as_deref() } else { self.attributes.get(name).map(String::as_str) }
    }

    /// The inverse of [`get_attribute`](Self::get_attribute).
    pub fn set_attribute(&mut self, name: &str, value: &str) {
        if name == "label" {
            self.label = Some(value.to_owned());
        } else {
            self.attributes.insert(name.to_owned(), value.to_owned());
        }
    }

    /// Marks the keypoints outside `area` as not visible.
    pub fn hide_keypoints_outside(&mut self, area: Rect) {
        for keypoint in self.keypoints.values_mut() {
            keypoint.take_if(|point| !area.contains(*point));
        }
    }

    /// The same instance without its point, its shapes and its characters.
    pub fn without_location(self) -> Self {
        Self { point: None, rect: None, bezier: None, polygon: Vec::new(), chars: Vec::new(), ..self }
    }

    /// Its shape as a polygon: from `polygon`, else `bezier`, else `chars`, else `rect`.
    pub fn outline(&self) -> Option<Vec<Point>> {
        if self.polygon.len() >= 3 {
            Some(self.polygon.clone())
        } else if let Some(curves) = &self.bezier {
            Some(geometry::sample_bezier(curves))
        } else if !self.chars.is_empty() {
            Some(geometry::outline_of(&self.chars))
        } else {
            self.rect.map(|rect| geometry::corners(rect).into())
        }
    }

    /// Its outline, else its point as a polygon of one vertex, else no vertex.
    pub fn extent(&self) -> Vec<Point> {
        self.outline().unwrap_or_else(|| self.point.into_iter().collect())
    }

    /// Its `rect`, else the box around its outline.
    pub fn bounds(&self) -> Option<Rect> {
        self.rect.or_else(|| geometry::bounds(&self.outline()?))
    }

    /// Its `point`, else the central point of a word's outline or the centre of an object's box.
    pub fn location(&self) -> Option<Point> {
        self.point.or_else(|| match self.text {
            Some(_) => Some(geometry::central_point(&self.outline()?)),
            None => Some(self.bounds()?.center()),
        })
    }

    /// The text height of a word, or the side of a square as large as an object's box.
    pub fn size(&self) -> Option<f64> {
        match self.text {
            Some(_) => Some(geometry::text_height(&self.outline()?)),
            None => Some(self.bounds()?.area().abs().sqrt()),
        }
    }

    /// The same instance in other coordinates. A `rect` becomes the box around its moved corners.
    pub fn transformed(&self, transform: Affine) -> Instance {
        let moved = |point: Point| transform * point;
        Instance {
            point: self.point.map(moved),
            text: self.text.clone(),
            label: self.label.clone(),
            attributes: self.attributes.clone(),
            keypoints: self.keypoints.iter().map(|(name, point)| (name.clone(), point.map(moved))).collect(),
            rect: self.rect.map(|rect| transform.transform_rect_bbox(rect)),
            bezier: self.bezier.map(|curves| curves.map(moved)),
            polygon: self.polygon.iter().copied().map(moved).collect(),
            chars: self.chars.iter().map(|c| Character { text: c.text, quad: c.quad.map(moved) }).collect(),
            hierarchy: self.hierarchy.clone().map(|mut details| {
                details.paragraph_polygon.iter_mut().for_each(|point| *point = moved(*point));
                details
            }),
            ..*self
        }
    }
}

/// A path as the operating system's string, since serde refuses one that is not UTF-8.
mod os_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

/// One image and its instances: a line of JSON Lines.
///
/// Its serde form is lossless, for messages between processes. [`jsonl`](crate::annotations::jsonl) has the file format.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Record {
    /// Where the image is.
    #[serde(with = "os_path")]
    pub image: PathBuf,
    /// The page of that file, counted from 1. A single image has none.
    pub page: Option<u32>,
    /// The upright image's width and height, where known.
    pub size: Option<(u32, u32)>,
    /// What is in it.
    pub instances: Vec<Instance>,
}
