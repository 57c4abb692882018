//! What a stream writes after its end token: the corrections to the task's shape, and then its fields.
//!
//! Training, inference and the conformance check share it. Positions are in cells.

use seqdet_data::{Affine, Instance, Point};

use super::decoder::Query;
use super::vocabulary::{self, BINS, END, START};
use crate::decoding::Allowed;
use crate::schema::{FieldCodec, Schema};
use crate::task::{self, Location, Task};

/// The length of a suffix of `task`.
pub fn count_suffix_tokens(task: Task) -> usize {
    let point_count = if let Location::Shape(count) = task.location() { count } else { 0 };
    2 * point_count + task::count_field_tokens(task)
}

/// The suffix of one stream.
pub struct Suffix<'a> {
    fields: FieldCodec<'a>,
    task_token: usize,
    /// The shape that the characters suggest, or an object's anchor for each point.
    prior: Vec<Point>,
    /// The cursor of the fields, and the origin of the keypoints: a word's middle, or an object's anchor.
    center: Point,
    /// Those that were written so far.
    pub tokens: Vec<usize>,
}

impl<'a> Suffix<'a> {
    /// An empty suffix for the `traced` instance. `None` if `task` derives no shape from `traced`.
    pub fn new(schema: &'a Schema, task: Task, traced: &Instance) -> Option<Self> {
        let fields = FieldCodec {
            task,
            attributes: &schema.attributes,
            first_value: vocabulary::list_symbol_tokens(&schema.symbols).end,
            visible: START,
            absent: END,
            bins: BINS,
        };
        let center = traced.location()?;
        let prior = match task.location() {
            Location::Shape(point_count) if schema.shapes_from_anchor => vec![center; point_count],
            Location::Shape(_) => task.encode(traced)?,
            _ => Vec::new(),
        };
        Some(Self { fields, task_token: vocabulary::get_task_token(schema, task), prior, center, tokens: Vec::new() })
    }

    /// What may come next.
    pub fn get_allowed(&self) -> Allowed {
        match self.tokens.get(2 * self.prior.len()..) {
            Some(written) => self.fields.get_allowed(written),
            None => [BINS, 0..0],
        }
    }

    /// The query for the next token, which follows the query `previous`.
    pub fn build_query(&self, previous: Query) -> Query {
        let slot = self.tokens.len();
        let cursor = self.prior.get(slot / 2).copied().unwrap_or(self.center);
        previous.in_suffix(self.tokens.last().copied().unwrap_or(END), self.task_token, cursor, slot)
    }

    /// The tokens of `label`, up to the first part that it lacks.
    pub fn encode(&self, label: &Instance) -> Vec<usize> {
        let shape = self.fields.task.encode(label).unwrap_or_default();
        if shape.len() < self.prior.len() {
            return Vec::new();
        }
        let corrections =
            self.prior.iter().zip(shape).flat_map(|(&prior, point)| vocabulary::encode_offset(prior, point));
        let fields = self.fields.encode(label, |point| vocabulary::encode_offset(self.center, point));
        corrections.chain(fields.into_iter().map_while(|token| token)).collect()
    }

    /// Puts a complete suffix into `instance`, whose coordinates `to_image` leads to.
    pub fn decode(&self, to_image: Affine, instance: &mut Instance) {
        let task = self.fields.task;
        let (corrections, fields) = self.tokens.split_at(2 * self.prior.len());
        let decode_point = |origin: Point, bins| to_image * vocabulary::apply_correction(origin, bins);
        self.fields.decode(fields, |bins| decode_point(self.center, bins), instance);
        if to_image.determinant() < 0.0 {
            task::mirror_keypoints(&[task], instance);
        }
        if !self.prior.is_empty() {
            let points =
                self.prior.iter().zip(corrections.as_chunks().0).map(|(&prior, &bins)| decode_point(prior, bins));
            task.decode(&Vec::from_iter(points), instance);
        }
    }
}
