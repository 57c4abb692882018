//! From an image file's bytes to upright, opaque, 8-bit RGB pixels.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage};

use super::embedded::read_embedded_image;
use super::{Header, MAX_PIXELS, alpha, bit_depth, check_size, jpeg, tiff};
use crate::Error;

/// Enough of a file for nearly every JPEG header, EXIF thumbnail included.
const HEADER_BYTES: u64 = 96 << 10;

/// A decoder's failure, before it is attributed to a file.
#[derive(Debug)]
pub(crate) enum DecodeError {
    Invalid(String),
    TooLarge { width: u32, height: u32 },
}

impl<E: std::error::Error> From<E> for DecodeError {
    fn from(error: E) -> Self {
        Self::Invalid(format!("the file is damaged or of an unsupported kind: {}", error.to_string().trim()))
    }
}

impl DecodeError {
    /// Names the file, and the page if the file has pages.
    pub fn locate(self, path: &Path, page: Option<u32>) -> Error {
        match self {
            Self::Invalid(reason) => Error::Decode { path: path.into(), page, reason },
            Self::TooLarge { width, height } => Error::TooLarge { path: path.into(), page, width, height },
        }
    }
}

/// Reads an image's size and orientation without decoding it.
pub fn header(path: &Path) -> Result<Header, Error> {
    let header = match read_embedded_image(path)? {
        Some(bytes) => read_header(Cursor::new(bytes)),
        None => read_header(BufReader::new(File::open(path).map_err(Error::io(path))?)),
    };
    header.map_err(|error| error.locate(path, None))
}

pub(crate) fn read_header(mut input: impl BufRead + Seek) -> Result<Header, DecodeError> {
    let mut prefix = Vec::with_capacity(HEADER_BYTES as usize);
    input.by_ref().take(HEADER_BYTES).read_to_end(&mut prefix)?;
    // The JPEG decoder reads all of its input, so it gets the prefix first.
    if jpeg::is_jpeg(&prefix)
        && let Ok((header, _)) = create_decoder(Cursor::new(&prefix))
    {
        return Ok(header);
    }
    input.rewind()?;
    if tiff::is_tiff(&prefix) { tiff::Page::open(input, 0)?.read_header() } else { Ok(create_decoder(input)?.0) }
}

/// Reads an image file: see [`decode`].
pub fn open(path: &Path) -> Result<RgbImage, Error> {
    decode(&read_embedded_image(path)?.map_or_else(|| std::fs::read(path).map_err(Error::io(path)), Ok)?, path)
}

/// Decodes an image of any supported format, upright and opaque. `name` is for messages.
///
/// Of a file with several pages or frames this is the first; [`Document`](crate::document::Document) has the others.
pub fn decode(bytes: &[u8], name: &Path) -> Result<RgbImage, Error> {
    let (header, image) = decode_stored(bytes).map_err(|error| error.locate(name, None))?;
    Ok(header.make_upright(image))
}

/// Decodes the first image in `bytes`, without applying its orientation.
pub(crate) fn decode_stored(bytes: &[u8]) -> Result<(Header, RgbImage), DecodeError> {
    if tiff::is_tiff(bytes) {
        return tiff::Page::open(Cursor::new(bytes), 0)?.decode();
    }
    let (header, decoder) = create_decoder(Cursor::new(bytes))?;
    let image = if jpeg::is_jpeg(bytes) { jpeg::decode(bytes)? } else { DynamicImage::from_decoder(decoder)? };
    Ok((header, convert_to_rgb(image)))
}

fn create_decoder<'a>(mut input: impl BufRead + Seek + 'a) -> Result<(Header, impl ImageDecoder + 'a), DecodeError> {
    let prefix = input.fill_buf()?;
    let format = image::guess_format(prefix).ok().filter(ImageFormat::reading_enabled).ok_or_else(|| {
        DecodeError::Invalid(match prefix {
            [] => "the file is empty".into(),
            [b'%', b'P', b'D', b'F', ..] => "expected an image, found a PDF document".into(),
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => "HEIC and AVIF are not supported; convert it to PNG".into(),
            _ => "not an image in a supported format: JPEG, PNG, WebP, TIFF, BMP, GIF or PDF".into(),
        })
    })?;
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_PIXELS * 8);
    let mut reader = ImageReader::with_format(input, format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((Header::new(decoder.dimensions(), orientation)?, decoder))
}

/// Reduces the bit depth to 8, and composites transparency on a background.
pub(crate) fn convert_to_rgb(mut image: DynamicImage) -> RgbImage {
    let channels = image.color().channel_count();
    if let Some(samples) = image.as_flat_samples_u16() {
        let samples = bit_depth::reduce_to_8_bits(samples.samples, channels.into());
        image = wrap_samples(image.width(), image.height(), channels.into(), samples).expect("the shape is unchanged");
    }
    if image.has_alpha() { alpha::composite(&image.into_rgba8()) } else { image.into_rgb8() }
}

/// Converts an array of shape `[height, width, channels]` as [`decode`] converts a file's pixels.
///
/// The channels are grey, grey and alpha, RGB, or RGBA. Samples have 8 bits, or 16 in native byte order.
pub fn from_array(bytes: Vec<u8>, [height, width, channels]: [u32; 3]) -> Result<RgbImage, Error> {
    let convert = || {
        check_size(width, height)?;
        let reason = || format!("expected 1 to 4 channels of 8 or 16 bits, found shape {height}x{width}x{channels}");
        let sample_count = width as usize * height as usize * channels as usize;
        let samples = if channels > 0 && bytes.len() == 2 * sample_count {
            let samples: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes).collect();
            bit_depth::reduce_to_8_bits(&samples, channels as usize)
        } else {
            bytes
        };
        let image = (samples.len() == sample_count).then(|| wrap_samples(width, height, channels, samples)).flatten();
        image.map(convert_to_rgb).ok_or_else(|| DecodeError::Invalid(reason()))
    };
    convert().map_err(|error| error.locate("array".as_ref(), None))
}

/// Interleaved samples as an image, if `channels` is 1 to 4.
pub(super) fn wrap_samples(width: u32, height: u32, channels: u32, samples: Vec<u8>) -> Option<DynamicImage> {
    match channels {
        1 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma8),
        2 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLumaA8),
        3 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb8),
        4 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgba8),
        _ => None,
    }
}
