//! Fax compression: modified Huffman, Group 3 in one or two dimensions, and Group 4.

use std::io::Cursor;

use hayro_ccitt::{DecodeSettings, Decoder, EncodingMode};
use image::GrayImage;
use tiff::tags::{CompressionMethod, Tag};

use super::{DecodeError, Page};

/// `T4Options`, whose lowest bit selects two-dimensional coding.
const GROUP_3_OPTIONS: Tag = Tag::Unknown(292);

/// Writes the decoded rows of one strip or tile into a white image.
struct ChunkWriter<'a> {
    image: &'a mut GrayImage,
    left: u32,
    right: u32,
    row: u32,
}

impl Decoder for ChunkWriter<'_> {
    fn push_row(&mut self, changes: &[u32]) {
        let width = self.image.width() as usize;
        if let Some(row) = self.image.chunks_exact_mut(width).nth(self.row as usize) {
            let row = &mut row[self.left as usize..self.right as usize];
            for black_run in changes.chunks(2) {
                let end = black_run.get(1).map_or(row.len(), |&end| row.len().min(end as usize));
                row[end.min(black_run[0] as usize)..end].fill(0);
            }
        }
        self.row += 1;
    }
}

pub(super) fn decode(page: &mut Page<Cursor<&[u8]>>) -> Result<GrayImage, DecodeError> {
    let compression = page.get_compression();
    let encoding = match (compression, page.get_number(GROUP_3_OPTIONS)) {
        (CompressionMethod::Fax4, _) => EncodingMode::Group4,
        (CompressionMethod::Fax3, Some(options)) if options & 1 == 1 => EncodingMode::Group3_2D,
        _ => EncodingMode::Group3_1D,
    };
    let (width, height) = page.0.dimensions()?;
    let (chunk_width, chunk_height) = page.0.chunk_dimensions();
    let chunks_per_row = width.div_ceil(chunk_width);
    let mut image = GrayImage::from_pixel(width, height, [u8::MAX].into());
    for (index, chunk) in (0..chunks_per_row * height.div_ceil(chunk_height)).zip(page.read_chunks()?) {
        let (left, top) = (index % chunks_per_row * chunk_width, index / chunks_per_row * chunk_height);
        let settings = DecodeSettings {
            columns: chunk_width,
            rows: chunk_height.min(height - top),
            end_of_block: true,
            end_of_line: false,
            rows_are_byte_aligned: compression == CompressionMethod::Huffman,
            encoding,
            // Received faxes have occasional bad rows, after which Group 3 resynchronises.
            strict: compression != CompressionMethod::Fax3,
            cancel: None,
        };
        let right = width.min(left.saturating_add(chunk_width));
        let mut writer = ChunkWriter { image: &mut image, left, right, row: top };
        let make_error = |detail: String| DecodeError::Invalid(format!("the fax data is damaged: {detail}"));
        hayro_ccitt::decode(&chunk, &mut writer, &settings).map_err(|error| make_error(error.to_string()))?;
        if writer.row < top + settings.rows {
            return Err(make_error(format!("it ends at row {} of {height}", writer.row)));
        }
    }
    // The codes' "white" means a sample of 0, which `BlackIsZero` shows as black.
    if page.get_number(Tag::PhotometricInterpretation) == Some(1) {
        image::imageops::invert(&mut image);
    }
    Ok(image)
}
