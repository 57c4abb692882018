//! Images, annotations, geometry and metrics: all of seqdet that needs no tensor.

#![deny(unsafe_code)]

pub mod annotations;
pub mod atomic_file;
pub mod crop;
pub mod document;
mod error;
pub mod export;
pub mod geometry;
pub mod hierarchy;
mod instance;
pub mod picture;
pub mod reading;
pub mod score;
#[cfg(test)]
mod testing;
pub mod text;
pub mod text_file;
pub mod visualization;

pub use error::Error;
pub use image::RgbImage;
pub use instance::{Character, HierarchyDetails, HierarchyLevel, ILLEGIBLE, Instance, Quad, Record};
pub use kurbo::{Affine, Point, Rect, Size, Vec2};
