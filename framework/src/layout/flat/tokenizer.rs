//! The flat vocabulary, and how a task's instances are written in it.
//!
//! A stream is a run of segments of one length, and then the end. A segment is the x and y of each
//! point, the content (characters filled up with padding, or a class), and then the attributes and keypoints.

use std::ops::Range;

use kurbo::Size;
use seqdet_data::{Instance, Point};

use super::FlatConfig;
use crate::decoding::{Allowed, NOTHING};
use crate::schema::{AttributeValues, FieldCodec, Schema, Vocabulary};
use crate::task::{Content, Task, count_field_tokens};

/// Half of one of the paper's bins, as a fraction of the image.
const PAPER_HALF_BIN: f64 = 0.5 / 1000.0;

/// The tokens between the bins and the symbols. The symbols come last, so that an alphabet can grow.
#[derive(Clone, Copy)]
pub enum SpecialToken {
    /// A character outside the alphabet, or a field that the label lacks.
    Unknown,
    /// Fills a segment after its last character.
    Padding,
    /// Stands in place of a further segment.
    End,
    /// What a stream is given before it has written anything.
    Start,
    /// The content of a noise instance.
    Noise,
}

/// How many special tokens there are.
pub const SPECIAL_TOKEN_COUNT: usize = SpecialToken::Noise as usize + 1;

/// The streams of one task in one model.
#[derive(Clone, Copy)]
pub struct Tokenizer<'a> {
    pub config: &'a FlatConfig,
    pub symbols: &'a Vocabulary,
    pub attributes: &'a AttributeValues,
    pub task: Task,
}

impl<'a> Tokenizer<'a> {
    pub fn new(config: &'a FlatConfig, schema: &'a Schema, task: Task) -> Self {
        Self { config, symbols: &schema.symbols, attributes: &schema.attributes, task }
    }

    fn build_field_codec(&self) -> FieldCodec<'a> {
        FieldCodec {
            task: self.task,
            attributes: self.attributes,
            first_value: self.symbol_tokens().end,
            visible: self.get_special_token(SpecialToken::Start),
            absent: self.get_special_token(SpecialToken::Padding),
            bins: 0..self.config.bins,
        }
    }

    /// The token of a special token.
    pub fn get_special_token(&self, special: SpecialToken) -> usize {
        self.config.bins + special as usize
    }

    /// The tokens of all symbols.
    pub fn symbol_tokens(&self) -> Range<usize> {
        let first = self.config.bins + SPECIAL_TOKEN_COUNT;
        first..first + self.symbols.names().len()
    }

    /// The tokens of a segment that are coordinates.
    pub fn count_coordinate_tokens(&self) -> usize {
        2 * self.task.location().points()
    }

    /// The index in a segment at which its fields start.
    pub fn get_content_end(&self) -> usize {
        self.count_coordinate_tokens() + self.config.count_content_tokens(self.symbols.content())
    }

    /// All tokens of a segment.
    pub fn count_segment_tokens(&self) -> usize {
        self.get_content_end() + count_field_tokens(self.task)
    }

    /// The maximum number of tokens of a stream, without its end.
    pub fn get_max_token_count(&self) -> usize {
        let fitting = (self.config.positions(self.symbols.content()) - 1) / self.count_segment_tokens();
        self.config.instances.min(fitting) * self.count_segment_tokens()
    }

    /// What may follow `tokens`. At the limit, one more token tells whether the stream would continue.
    pub fn allowed(&self, tokens: &[usize]) -> Allowed {
        let (slot, end) = (tokens.len() % self.count_segment_tokens(), self.get_special_token(SpecialToken::End));
        // A model that was trained with noise never ends early; its scores reject the noise instances.
        if tokens.last() == Some(&end) || tokens.len() + usize::from(self.config.noise) > self.get_max_token_count() {
            return NOTHING;
        }
        if let Some(field_count) = slot.checked_sub(self.get_content_end()) {
            return self.build_field_codec().get_allowed(&tokens[tokens.len() - field_count..]);
        }
        let special_end = end + usize::from(slot == 0 && !self.config.noise);
        match self.symbols.content() {
            _ if slot < self.count_coordinate_tokens() => [0..self.config.bins, end..special_end],
            Content::Text => [self.symbol_tokens(), self.get_special_token(SpecialToken::Unknown)..special_end],
            Content::Class => [self.symbol_tokens(), end..special_end],
        }
    }

    /// The bin of a coordinate that is `fraction` of its side.
    pub fn encode_coordinate(&self, fraction: f64) -> usize {
        ((fraction * self.config.bins as f64) as usize).min(self.config.bins - 1)
    }

    /// The fraction of its side that a bin stands for. The authors read their bins at the left edge;
    /// coarser ones are read at the middle, less the same half bin.
    pub fn decode_coordinate(&self, bin: usize) -> f64 {
        let bins = self.config.bins as f64;
        bin as f64 / bins + (0.5 / bins - PAPER_HALF_BIN).max(0.0)
    }

    /// The segment of an instance in an image of `size`, unless it is ignored or lacks what the task needs.
    pub fn encode(&self, instance: &Instance, size: Size) -> Option<Vec<usize>> {
        let points = self.task.encode(instance).filter(|points| 2 * points.len() == self.count_coordinate_tokens())?;
        let encode_point = |point: Point| {
            [self.encode_coordinate(point.x / size.width), self.encode_coordinate(point.y / size.height)]
        };
        let mut tokens: Vec<usize> = points.into_iter().flat_map(encode_point).collect();
        let token = |name: &str| self.symbols.find(name).map(|symbol| self.symbol_tokens().start + symbol);
        match self.symbols.content() {
            _ if instance.is_ignored() => return None,
            Content::Text => {
                let characters = instance.text.as_deref().filter(|text| !text.is_empty())?.chars();
                let symbols = characters.map(|character| token(character.encode_utf8(&mut [0; 4])));
                tokens.extend(symbols.map(|token| token.unwrap_or(self.get_special_token(SpecialToken::Unknown))));
            }
            Content::Class => tokens.push(token(instance.label.as_deref()?)?),
        }
        tokens.resize(self.get_content_end(), self.get_special_token(SpecialToken::Padding));
        let fields = self.build_field_codec().encode(instance, encode_point).into_iter();
        tokens.extend(fields.map(|token| token.unwrap_or(self.get_special_token(SpecialToken::Unknown))));
        Some(tokens)
    }

    /// The instance that a segment stands for, unless it says nothing.
    pub fn decode(&self, segment: &[usize], size: Size) -> Option<Instance> {
        let (segment, fields) = segment.split_at(self.get_content_end());
        let (coordinates, content) = segment.split_at(self.count_coordinate_tokens());
        let content = content.iter().take_while(|&&token| token != self.get_special_token(SpecialToken::Padding));
        let symbols: Vec<usize> = content.filter_map(|token| token.checked_sub(self.symbol_tokens().start)).collect();
        let point = |&[x, y]: &[usize; 2]| {
            Point::new(self.decode_coordinate(x) * size.width, self.decode_coordinate(y) * size.height)
        };
        let points: Vec<Point> = coordinates.as_chunks().0.iter().map(point).collect();
        let mut instance = (!symbols.is_empty()).then(|| self.symbols.instance(&symbols))?;
        self.build_field_codec().decode(fields, |bins| point(&bins), &mut instance);
        self.task.decode(&points, &mut instance);
        Some(instance)
    }

    /// The bins of the last x and the last y among `tokens`, which are the start of a stream.
    pub fn find_last_point(&self, tokens: &[usize]) -> [Option<usize>; 2] {
        [0, 1].map(|axis| {
            let is_on_axis = |slot: usize| slot < self.count_coordinate_tokens() && slot % 2 == axis;
            let mut recent = tokens.iter().enumerate().rev().take(self.count_segment_tokens());
            recent.find(|(index, _)| is_on_axis(index % self.count_segment_tokens())).map(|(_, &bin)| bin)
        })
    }
}
