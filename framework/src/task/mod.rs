//! Tasks as plug-ins: the [`TargetEncoder`] trait and its registry.

mod fields;

pub use fields::OutputFields;
pub(crate) use fields::{check_declaration, count_field_tokens, find_missing_field, mirror_keypoints};
use seqdet_data::score::Rule;
use seqdet_data::{Instance, Point};

use crate::Error;

/// How an instance's location is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// Not at all.
    Nowhere,
    /// As one point.
    Point,
    /// As this many points, whose meaning is the task's own.
    Shape(usize),
}

impl Location {
    /// How many points [`TargetEncoder::encode`] gives.
    pub fn points(self) -> usize {
        match self {
            Self::Nowhere => 0,
            Self::Point => 1,
            Self::Shape(points) => points,
        }
    }
}

/// What is said about an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// Its transcription, a token for each character.
    Text,
    /// Its class, as one token.
    Class,
}

/// A way to write instances as tokens. It sees no tensor and no back end.
///
/// Register one with [`register_task!`](crate::register_task).
pub trait TargetEncoder: Sync {
    /// The name that `--task` takes.
    fn name(&self) -> &'static str;

    /// One line for `seqdet tasks`.
    fn summary(&self) -> &'static str;

    /// How the location is written.
    fn location(&self) -> Location;

    /// Whether instances have a transcription or a class.
    fn content(&self) -> Content {
        Content::Text
    }

    /// The names of an instance's categorical attributes. Each one's values are collected from the labels.
    fn attributes(&self) -> &'static [&'static str] {
        &[]
    }

    /// The names of an instance's keypoints, each of which is visible or not.
    fn keypoints(&self) -> &'static [&'static str] {
        &[]
    }

    /// The keypoints that swap their names in a mirrored image.
    fn mirror_pairs(&self) -> &'static [[&'static str; 2]] {
        &[]
    }

    /// The points of an instance, or `None` where its label lacks the shape that they come from.
    fn encode(&self, instance: &Instance) -> Option<Vec<Point>>;

    /// Puts predicted points into an instance: the inverse of [`encode`](Self::encode).
    fn decode(&self, points: &[Point], instance: &mut Instance);

    /// How a prediction is matched with a label. [`Rule::Custom`] takes a metric of the task's own.
    fn rule(&self) -> Rule;

    /// Which of the optional fields are written as results. By default, those that a built-in rule scores.
    fn output_fields(&self) -> OutputFields {
        OutputFields { point: self.rule() != Rule::Text, chars: self.rule() == Rule::Hierarchy }
    }

    /// A last pass over all that was found in an image, which comes best first.
    fn finish(&self, instances: Vec<Instance>) -> Vec<Instance> {
        instances
    }

    /// The bytes of the model file that is used when none is given. One for other tasks only starts training.
    fn shipped(&self) -> Option<&'static [u8]> {
        None
    }
}

/// A registered task.
pub type Task = &'static dyn TargetEncoder;

#[doc(hidden)]
pub struct Registration(pub Task);

inventory::collect!(Registration);

/// Makes a [`TargetEncoder`] known to every verb, from any crate in the program.
#[macro_export]
macro_rules! register_task {
    ($encoder:expr) => {
        $crate::inventory::submit!($crate::task::Registration(&$encoder));
    };
}

/// Every registered task, by name.
pub fn all() -> Vec<Task> {
    let mut tasks: Vec<Task> = inventory::iter::<Registration>().map(|registration| registration.0).collect();
    tasks.sort_by_key(|task| task.name());
    tasks
}

/// The task with this name.
pub fn find(name: &str) -> Result<Task, Error> {
    let tasks = all();
    tasks.iter().copied().find(|task| task.name() == name).ok_or_else(|| Error::UnknownTask {
        name: name.to_owned(),
        known: tasks.iter().map(|task| task.name()).collect::<Vec<_>>().join(", "),
    })
}
