//! Pixels: shapes become masks, and masks put paint on a canvas.

mod canvas;
mod colour;
mod mask;
mod noise;
mod plane;
mod shape;

pub(crate) use canvas::{Canvas, Paint};
pub(crate) use colour::Colour;
pub(crate) use mask::Mask;
pub(crate) use noise::{Texture, sample_white_noise};
pub(crate) use plane::Plane;
pub(crate) use shape::{Shape, corners};
