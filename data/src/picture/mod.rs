//! Finding, decoding and resampling images. [`crate::document`] reads files that have pages.

mod alpha;
pub(crate) mod animation;
mod antialiased_warp;
mod bit_depth;
mod blob_response;
mod decode;
mod discovery;
mod embedded;
mod header;
pub(crate) mod jpeg;
mod resize;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod tiff;
mod warp;

use std::path::Path;

use crate::Error;
pub use antialiased_warp::{PADDING_COLOR, warp_antialiased};
pub use blob_response::ScaleSpace;
pub(crate) use decode::{DecodeError, decode_stored, read_header};
pub use decode::{decode, from_array, header, open};
pub(crate) use discovery::files_under;
pub use discovery::{InputFiles, find, has_image_extension};
pub(crate) use header::check_size;
pub use header::{Header, MAX_PIXELS, MAX_SIDE};
pub use resize::{resize, resize_region};
pub(crate) use warp::sample;
pub use warp::warp;

/// Writes an image in the format that its extension names.
pub fn save(image: &image::RgbImage, path: &Path) -> Result<(), Error> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::ImageFormat::from_path(path)
        .and_then(|format| image.write_to(&mut bytes, format))
        .map_err(|error| Error::content(path, format!("cannot be written: {error}")))?;
    crate::atomic_file::AtomicFile::stage(path, bytes.get_ref())?.commit()
}
