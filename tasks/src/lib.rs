//! The built-in tasks of seqdet. Linking this crate registers them.

#![forbid(unsafe_code)]

mod hts;
mod kie;
mod npts;
mod spts;
mod spts_bezier;
mod spts_rect;
mod voc_box;
mod voc_point;

/// The model that serves every text task. A `const` would be copied into the binary for each task.
static TEXT_MODEL: &[u8] = include_bytes!("../models/text.safetensors");

/// The model that serves the object tasks.
static OBJECT_MODEL: &[u8] = include_bytes!("../models/objects.safetensors");
