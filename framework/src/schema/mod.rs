//! What a model can write, whatever its layout.

mod attributes;
mod field_codec;
mod language_model;
mod vocabulary;

pub use attributes::AttributeValues;
pub use field_codec::FieldCodec;
pub use language_model::Spelling;
pub(crate) use language_model::Transcription;
pub use vocabulary::Vocabulary;

use seqdet_data::Instance;

use crate::task::{Content, Task};

/// The part of a model's card that a layout builds its network from.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The task names, in the order of their task tokens.
    pub tasks: Vec<String>,
    pub symbols: Vocabulary,
    pub attributes: AttributeValues,
    pub spelling: Spelling,
    /// See [`Card::shapes_from_anchor`](crate::Card::shapes_from_anchor).
    pub shapes_from_anchor: bool,
}

impl Schema {
    /// A schema with no task and no language model.
    pub fn new(symbols: Vocabulary) -> Self {
        Self {
            tasks: Vec::new(),
            shapes_from_anchor: symbols.content() == Content::Class,
            symbols,
            attributes: AttributeValues::default(),
            spelling: Spelling::default(),
        }
    }

    /// A schema that has `task`, and the symbols and attribute values of `labels`.
    pub fn from_labels(task: Task, labels: &[Instance]) -> Self {
        let mut schema = Self::new((task.content(), Vec::new()).into());
        schema.tasks.push(task.name().to_owned());
        schema.symbols.extend(labels.iter());
        schema.attributes.extend(task, labels.iter());
        schema
    }

    /// The index of `task` in `tasks`. Panics if it is not one of them.
    pub fn get_task_index(&self, task: Task) -> usize {
        self.tasks.iter().position(|name| name == task.name()).expect("callers pass only the model's tasks")
    }
}
