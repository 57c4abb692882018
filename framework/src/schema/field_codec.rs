//! The tokens of an instance's attributes and keypoints, which follow its content in every layout.
//!
//! Each attribute is one token. Each keypoint is three: `visible`, x and y, or `absent` three times. Visibility has a
//! token of its own, since greedy decoding would prefer one absent token to a probability that is spread over bins.

use std::ops::Range;

use seqdet_data::{Instance, Point};

use super::AttributeValues;
use crate::decoding::{Allowed, NOTHING};
use crate::task::Task;

/// Encodes and decodes the fields of `task` with a layout's tokens.
pub struct FieldCodec<'a> {
    pub task: Task,
    pub attributes: &'a AttributeValues,
    /// The token of each attribute's first value.
    pub first_value: usize,
    pub visible: usize,
    pub absent: usize,
    pub bins: Range<usize>,
}

impl FieldCodec<'_> {
    /// What may follow the field tokens that were `written`.
    pub fn get_allowed(&self, written: &[usize]) -> Allowed {
        if let Some(name) = self.task.attributes().get(written.len()) {
            return [self.first_value..self.first_value + self.attributes.get_values(name).len(), 0..0];
        }
        let [visible, absent] = [self.visible, self.absent].map(|token| token..token + 1);
        match written[self.task.attributes().len()..].as_chunks::<3>() {
            (complete, _) if complete.len() >= self.task.keypoints().len() => NOTHING,
            (_, []) => [visible, absent],
            (_, [visibility, ..]) if *visibility == self.visible => [self.bins.clone(), 0..0],
            _ => [absent, 0..0],
        }
    }

    /// The field tokens of `label`, with `None` for those of a field that it lacks.
    pub fn encode(&self, label: &Instance, encode_point: impl Fn(Point) -> [usize; 2]) -> Vec<Option<usize>> {
        let encode_attribute = |name: &&str| {
            let value = label.get_attribute(name)?;
            Some(self.first_value + self.attributes.get_values(name).iter().position(|known| known == value)?)
        };
        let encode_keypoint = |name: &&str| match label.keypoints.get(*name) {
            Some(&Some(point)) => {
                let [x, y] = encode_point(point);
                [self.visible, x, y].map(Some)
            }
            Some(None) => [Some(self.absent); 3],
            None => [None; 3],
        };
        let attributes = self.task.attributes().iter().map(encode_attribute);
        attributes.chain(self.task.keypoints().iter().flat_map(encode_keypoint)).collect()
    }

    /// Sets the fields of `instance` from `tokens` that the grammar allows.
    pub fn decode(&self, tokens: &[usize], decode_point: impl Fn([usize; 2]) -> Point, instance: &mut Instance) {
        for (name, token) in self.task.attributes().iter().zip(tokens) {
            instance.set_attribute(name, &self.attributes.get_values(name)[token - self.first_value]);
        }
        let (keypoints, _) = tokens.get(self.task.attributes().len()..).unwrap_or_default().as_chunks();
        for (&name, &[visibility, x, y]) in self.task.keypoints().iter().zip(keypoints) {
            instance.keypoints.insert(name.to_owned(), (visibility == self.visible).then(|| decode_point([x, y])));
        }
    }
}
