//! The SPTS release's predictions: one list for all images.

use std::collections::HashMap;

use serde::Deserialize;

use super::parse_context::{Id, ParseContext};
use super::shapes::{make_word, to_points};
use crate::{Error, Instance, Rect, geometry};

#[derive(Deserialize)]
struct Prediction {
    image_id: Id,
    /// A point, two corners or a polygon.
    polys: Vec<[f64; 2]>,
    rec: String,
    score: Option<f64>,
}

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    let mut image_indices = HashMap::new();
    for Prediction { image_id, polys, rec, score } in context.parse_document::<Vec<_>>()? {
        let image = *image_indices.entry(image_id).or_insert_with_key(|id| {
            let index = context.add_image(id.to_string(), None, None);
            context.images[index].origin.image_id = Some(id.clone());
            index
        });
        let (point, polygon) = match to_points(&polys)[..] {
            [point] => (Some(point), Vec::new()),
            [a, b] => (None, geometry::corners(Rect::from_points(a, b)).into()),
            ref polygon => (None, polygon.to_vec()),
        };
        context.add_instance(image, None, Ok(Instance { point, score, ..make_word(polygon, &rec) }));
    }
    Ok(())
}
