//! From words to placed glyphs, and from placed glyphs to labels.
//!
//! A glyph is set in a straight [`Line`], the line is bent and moved within its sign, and a
//! [`Perspective`] takes the sign into the image. Ink and boxes go through the same steps.

mod label;
mod line;
mod perspective;
mod text_path;

pub(crate) use label::Labels;
pub(crate) use line::{Letter, Line, Style, Word};
pub(crate) use perspective::Perspective;
pub(crate) use text_path::TextPath;
