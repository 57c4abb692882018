//! TIFF pages, including the fax, palette and YCbCr kinds that the `image` crate rejects.

mod ccitt;
mod samples;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashSet;
use std::io::{Cursor, Read, Seek};

use image::RgbImage;
use image::metadata::Orientation;
use tiff::decoder::ifd::Value;
use tiff::decoder::{ChunkType, Decoder, Limits};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::RGB8;
use tiff::tags::{CompressionMethod, Tag};

use super::decode::convert_to_rgb;
use super::{DecodeError, Header, MAX_PIXELS, jpeg};

/// The bits of `NewSubfileType` that mark a thumbnail and a transparency mask.
const AUXILIARY_SUBFILE: u32 = 0b101;
/// `JPEGInterchangeFormat`: the offset of a whole JPEG stream, under TIFF 6.0's JPEG compression.
const JPEG_OFFSET: Tag = Tag::Unknown(513);

pub(crate) fn is_tiff(bytes: &[u8]) -> bool {
    matches!(bytes, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

/// `image` as an uncompressed file.
pub(crate) fn encode(image: &RgbImage) -> Result<Vec<u8>, DecodeError> {
    let mut file = Cursor::new(Vec::new());
    TiffEncoder::new(&mut file)?.write_image::<RGB8>(image.width(), image.height(), image)?;
    Ok(file.into_inner())
}

/// The indices of the image file directories that are pages.
///
/// A directory that cannot be read is listed, so that decoding it reports the damage.
pub(crate) fn list_pages(input: impl Read + Seek) -> Result<Vec<usize>, DecodeError> {
    let mut decoder = Decoder::new(input)?;
    let mut next = decoder.ifd_pointer();
    let mut visited = HashSet::new();
    let mut pages = Vec::new();
    while let Some(pointer) = next.take()
        && visited.insert(pointer.0)
    {
        let mut subfile_type = 0;
        if let Ok(directory) = decoder.read_directory(pointer) {
            let value = decoder.read_directory_tags(&directory).find_tag_unsigned(Tag::NewSubfileType);
            subfile_type = value.ok().flatten().unwrap_or(0);
            next = directory.next();
        }
        if subfile_type & AUXILIARY_SUBFILE == 0 {
            pages.push(visited.len() - 1);
        }
    }
    // Some writers mark every page as a thumbnail.
    Ok(if pages.is_empty() { (0..visited.len()).collect() } else { pages })
}

/// A decoder that is positioned at one page.
pub(crate) struct Page<R: Read + Seek>(Decoder<R>);

impl<R: Read + Seek> Page<R> {
    /// Opens the page with this 0-based `index`.
    pub fn open(mut input: R, index: usize) -> Result<Self, DecodeError> {
        let pages = list_pages(&mut input)?;
        let directory = *pages.get(index).ok_or_else(|| DecodeError::Invalid("no such page".into()))?;
        input.rewind()?;
        let mut limits = Limits::default();
        limits.decoding_buffer_size = MAX_PIXELS as usize * 8;
        limits.intermediate_buffer_size = limits.decoding_buffer_size;
        let mut decoder = Decoder::new(input)?.with_limits(limits);
        decoder.seek_to_image(directory)?;
        Ok(Self(decoder))
    }

    pub fn read_header(&mut self) -> Result<Header, DecodeError> {
        let orientation = self.get_number(Tag::Orientation).and_then(|value| Orientation::from_exif(value as u8));
        let ratio = self.get_resolutions().map_or(1.0, |(horizontal, vertical)| horizontal / vertical);
        Header::new(self.0.dimensions()?, orientation.unwrap_or(Orientation::NoTransforms))?
            .with_pixel_aspect_ratio(ratio)
    }

    /// Pixels per inch along the finer axis, if the page states them.
    pub fn get_dpi(&mut self) -> Option<f64> {
        let (horizontal, vertical) = self.get_resolutions()?;
        let units_per_inch = match self.get_number(Tag::ResolutionUnit) {
            None | Some(2) => 1.0,
            Some(3) => 2.54,
            Some(_) => return None,
        };
        Some(horizontal.max(vertical) * units_per_inch)
    }

    fn get_resolutions(&mut self) -> Option<(f64, f64)> {
        let mut get_rational = |tag| match self.0.find_tag(tag) {
            Ok(Some(Value::Rational(numerator, denominator))) => Some(f64::from(numerator) / f64::from(denominator)),
            _ => None,
        };
        get_rational(Tag::XResolution).zip(get_rational(Tag::YResolution))
    }

    /// The first value of an unsigned integer tag.
    fn get_number(&mut self, tag: Tag) -> Option<u32> {
        self.0.find_tag_unsigned_vec(tag).ok()??.first().copied()
    }

    fn get_compression(&mut self) -> CompressionMethod {
        CompressionMethod::from_u16_exhaustive(self.get_number(Tag::Compression).unwrap_or(1) as u16)
    }

    /// Whether each byte of the data starts at its least significant bit, as fax modems deliver it.
    fn has_reversed_bits(&mut self) -> bool {
        self.get_number(Tag::FillOrder) == Some(2) && self.get_compression() != CompressionMethod::ModernJPEG
    }

    /// The tags that hold the offsets and the lengths of the strips or tiles.
    fn get_chunk_tags(&self) -> (Tag, Tag) {
        match self.0.get_chunk_type() {
            ChunkType::Strip => (Tag::StripOffsets, Tag::StripByteCounts),
            ChunkType::Tile => (Tag::TileOffsets, Tag::TileByteCounts),
        }
    }
}

impl Page<Cursor<&[u8]>> {
    /// Decodes the page, without applying its orientation.
    pub fn decode(&mut self) -> Result<(Header, RgbImage), DecodeError> {
        let header = self.read_header()?;
        let image = match (self.get_compression(), self.get_number(JPEG_OFFSET)) {
            (CompressionMethod::Huffman | CompressionMethod::Fax3 | CompressionMethod::Fax4, _) => {
                ccitt::decode(self)?.into()
            }
            (CompressionMethod::JPEG, Some(offset)) => {
                jpeg::decode(self.0.inner().get_ref().get(offset as usize..).unwrap_or_default())?
            }
            _ => samples::decode(self)?,
        };
        Ok((header, convert_to_rgb(image)))
    }

    /// The compressed strips or tiles, most significant bit first.
    fn read_chunks(&mut self) -> Result<Vec<Vec<u8>>, DecodeError> {
        let (offsets, lengths) = self.get_chunk_tags();
        let (offsets, lengths) = (self.0.get_tag_u64_vec(offsets)?, self.0.get_tag_u64_vec(lengths)?);
        let has_reversed_bits = self.has_reversed_bits();
        let file = *self.0.inner().get_ref();
        let make_error = || DecodeError::Invalid("the TIFF file is truncated".into());
        if lengths.iter().fold(0, |sum: u64, &length| sum.saturating_add(length)) > file.len() as u64 {
            return Err(make_error());
        }
        let read_chunk = |(offset, length): (u64, u64)| {
            let chunk = file.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
            let bytes = chunk.ok_or_else(make_error)?.iter();
            Ok(bytes.map(|&byte| if has_reversed_bits { byte.reverse_bits() } else { byte }).collect())
        };
        offsets.into_iter().zip(lengths).map(read_chunk).collect()
    }
}
