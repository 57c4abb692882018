//! The characters or classes that a model can write.

use std::collections::{BTreeSet, HashMap};

use seqdet_data::Instance;
use serde::{Deserialize, Serialize};

use crate::task::Content;

/// A model's alphabet, or its list of classes. A symbol is an index into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Content, Vec<String>)", into = "(Content, Vec<String>)")]
pub struct Vocabulary {
    content: Content,
    names: Vec<String>,
    index: HashMap<String, usize>,
}

impl From<(Content, Vec<String>)> for Vocabulary {
    fn from((content, names): (Content, Vec<String>)) -> Self {
        let index = names.iter().cloned().zip(0..).collect();
        Self { content, names, index }
    }
}

impl From<Vocabulary> for (Content, Vec<String>) {
    fn from(symbols: Vocabulary) -> Self {
        (symbols.content, symbols.names)
    }
}

impl Vocabulary {
    /// An alphabet.
    pub fn characters(alphabet: impl IntoIterator<Item = char>) -> Self {
        (Content::Text, alphabet.into_iter().map(String::from).collect()).into()
    }

    /// Whether these are characters or classes.
    pub fn content(&self) -> Content {
        self.content
    }

    /// Each symbol's character or class name.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The character of a symbol, or the first of a class's name.
    pub(crate) fn character(&self, symbol: usize) -> char {
        self.names[symbol].chars().next().unwrap_or_default()
    }

    /// The symbol with this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.index.get(name).copied()
    }

    /// The same letter in the other case, where the alphabet has it.
    pub fn other_case(&self, symbol: usize) -> Option<usize> {
        let name = &self.names[symbol];
        let cases = [name.to_uppercase(), name.to_lowercase()];
        cases.iter().find(|case| *case != name).and_then(|case| self.find(case))
    }

    fn names_in(&self, instance: &Instance) -> Vec<String> {
        match self.content {
            _ if instance.is_ignored() => Vec::new(),
            Content::Text => instance.text.iter().flat_map(|text| text.chars()).map(String::from).collect(),
            Content::Class => instance.label.iter().cloned().collect(),
        }
    }

    /// What an instance says, unless it is ignored, says nothing or needs a symbol that is missing.
    pub fn encode(&self, instance: &Instance) -> Option<Vec<usize>> {
        let spelling: Option<Vec<usize>> = self.names_in(instance).iter().map(|name| self.find(name)).collect();
        spelling.filter(|symbols| !symbols.is_empty())
    }

    /// An instance that says `symbols`, and is nowhere yet.
    pub fn instance(&self, symbols: &[usize]) -> Instance {
        let content = Some(symbols.iter().map(|&symbol| self.names[symbol].as_str()).collect());
        match self.content {
            Content::Text => Instance { text: content, ..Instance::default() },
            Content::Class => Instance { label: content, ..Instance::default() },
        }
    }

    /// Appends the symbols that `instances` need and that are missing, and returns their names.
    pub fn extend<'a>(&mut self, instances: impl Iterator<Item = &'a Instance>) -> Vec<String> {
        let needed = instances.flat_map(|instance| self.names_in(instance));
        let missing: BTreeSet<String> = needed.filter(|name| self.find(name).is_none()).collect();
        *self = (self.content, self.names.iter().chain(&missing).cloned().collect()).into();
        missing.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_characters_go_after_those_that_were_learned() {
        let mut symbols = Vocabulary::characters("ba".chars());
        let word = Instance { text: Some("aЖb".into()), ..Instance::default() };
        assert_eq!(symbols.encode(&word), None);
        assert_eq!(symbols.extend([&word].into_iter()), ["Ж"]);
        assert_eq!(symbols.encode(&word), Some(vec![1, 2, 0]));
        assert_eq!(symbols.instance(&[1, 2, 0]), word);
    }
}
