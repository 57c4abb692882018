//! Images as the page shows them: decoded by the code that training uses, and sent as PNG.
//!
//! The browser therefore never applies an EXIF orientation, and needs no decoder for TIFF or PDF. It gets a preview
//! of the whole image, and tiles of a pyramid where it zooms in further.

use std::sync::{Arc, Mutex, OnceLock};

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use seqdet_data::{RgbImage, picture};

use crate::Error;
use crate::catalog::Catalog;

/// The maximum side of a preview, in pixels.
const PREVIEW_SIDE: u32 = 2048;
/// The side of a tile, in pixels of its level. Level `n` is the image at a scale of `2^-n`.
pub const TILE_SIDE: u32 = 512;
const MAX_LEVEL: u32 = 7;
const MAX_CACHED_IMAGES: usize = 6;
const MAX_CACHED_BYTES: usize = 600 << 20;

/// Concurrent requests for one image wait for one decoding.
type Slot = Arc<OnceLock<Result<Arc<RgbImage>, String>>>;

/// An LRU cache of decoded images, with the most recently used first.
#[derive(Default)]
pub struct ImageCache(Mutex<Vec<(usize, Slot)>>);

impl ImageCache {
    pub fn load_image(&self, catalog: &Catalog, index: usize) -> Result<Arc<RgbImage>, Error> {
        let decode = || catalog.open_record(index)?.read_image();
        let slot = self.acquire_slot(index);
        let result = slot.get_or_init(|| decode().map(Arc::new).map_err(|error| error.to_string()));
        result.clone().map_err(Error::InvalidRequest)
    }

    fn acquire_slot(&self, index: usize) -> Slot {
        let mut slots = self.0.lock().unwrap();
        slots.retain(|(_, slot)| !matches!(slot.get(), Some(Err(_))));
        let position = slots.iter().position(|(cached_index, _)| *cached_index == index);
        let slot = position.map(|position| slots.remove(position).1).unwrap_or_default();
        slots.truncate(MAX_CACHED_IMAGES - 1);
        let mut byte_count = 0;
        slots.retain(|(_, slot)| {
            byte_count += slot.get().and_then(|image| image.as_ref().ok()).map_or(0, |image| image.len());
            byte_count <= MAX_CACHED_BYTES
        });
        slots.insert(0, (index, slot.clone()));
        slot
    }
}

pub fn encode_preview(image: &RgbImage) -> Vec<u8> {
    let longer_side = image.width().max(image.height());
    if longer_side <= PREVIEW_SIDE {
        return encode_png(image);
    }
    let scale_side = |side: u32| (side * PREVIEW_SIDE).div_ceil(longer_side);
    encode_png(&picture::resize(image, scale_side(image.width()), scale_side(image.height())))
}

/// A tile at the right or bottom edge is smaller. `None` is outside the image.
pub fn encode_tile(image: &RgbImage, level: u32, column: u32, row: u32) -> Option<Vec<u8>> {
    let factor = (level <= MAX_LEVEL).then(|| 1 << level)?;
    let span = TILE_SIDE * factor;
    let left = column.checked_mul(span).filter(|&left| left < image.width())?;
    let top = row.checked_mul(span).filter(|&top| top < image.height())?;
    let region = image::imageops::crop_imm(image, left, top, span, span).to_image();
    Some(encode_png(&picture::resize(&region, region.width().div_ceil(factor), region.height().div_ceil(factor))))
}

fn encode_png(image: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Up);
    image.write_with_encoder(encoder).expect("an RGB image with pixels encodes to memory");
    bytes
}
