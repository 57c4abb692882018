//! From the samples that the `tiff` crate decompresses to grey or RGB pixels.

use std::io::Cursor;

use image::DynamicImage;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::encoder::TiffEncoder;
use tiff::tags::{PhotometricInterpretation, Tag};
use tiff::{ColorType, TiffResult};

use super::{DecodeError, Page};
use crate::picture::bit_depth::reduce_to_8_bits;
use crate::picture::decode::wrap_samples;

pub(super) fn decode(page: &mut Page<Cursor<&[u8]>>) -> Result<DynamicImage, DecodeError> {
    let (width, height) = page.0.dimensions()?;
    let is_palette = page.get_number(Tag::PhotometricInterpretation) == Some(3);
    let (color_type, samples) = if is_palette || page.has_reversed_bits() {
        read_samples(&mut Decoder::new(Cursor::new(&*repackage(page, is_palette)?))?.with_limits(Limits::unlimited()))?
    } else {
        read_samples(&mut page.0)?
    };
    let channels = usize::from(color_type.num_samples());
    let pixels = samples.chunks_exact(channels);
    let make_error =
        || DecodeError::Invalid(format!("TIFF colour type {color_type:?} is not supported; save it as PNG"));
    let (channels, samples) = match color_type {
        ColorType::Gray(bits @ ..=8) if is_palette => (3, apply_palette(page, &samples, bits)?),
        _ if is_palette => return Err(make_error()),
        ColorType::Gray(bits @ ..8) => (1, samples.iter().map(|sample| sample * (255 / ((1 << bits) - 1))).collect()),
        ColorType::YCbCr(_) => (3, pixels.flat_map(convert_ycbcr).collect()),
        ColorType::CMYK(_) | ColorType::CMYKA(_) => (3, pixels.flat_map(convert_cmyk).collect()),
        ColorType::Lab(_) => (1, pixels.map(|pixel| pixel[0]).collect()),
        _ => (channels as u32, samples),
    };
    wrap_samples(width, height, channels, samples).ok_or_else(make_error)
}

/// Copies a page's compressed data into a TIFF file that the `tiff` crate accepts: with palette
/// indices declared as grey levels, and the most significant bit first.
fn repackage(page: &mut Page<Cursor<&[u8]>>, is_palette: bool) -> Result<Vec<u8>, DecodeError> {
    let chunks = page.read_chunks()?;
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file)?;
    let mut directory = encoder.image_directory()?;
    for tag in [Tag::ImageWidth, Tag::ImageLength, Tag::RowsPerStrip, Tag::TileWidth, Tag::TileLength] {
        page.get_number(tag).map(|value| directory.write_tag(tag, value)).transpose()?;
    }
    let formats = [Tag::PhotometricInterpretation, Tag::BitsPerSample, Tag::SamplesPerPixel, Tag::PlanarConfiguration];
    for tag in formats.into_iter().chain([Tag::Compression, Tag::Predictor]) {
        page.get_number(tag).map(|value| directory.write_tag(tag, value as u16)).transpose()?;
    }
    if is_palette {
        directory.write_tag(Tag::PhotometricInterpretation, PhotometricInterpretation::BlackIsZero.to_u16())?;
    }
    let offsets = chunks.iter().map(|chunk| Ok(directory.write_data(&chunk[..])? as u32));
    let offsets = offsets.collect::<TiffResult<Vec<_>>>()?;
    let lengths: Vec<_> = chunks.iter().map(|chunk| chunk.len() as u32).collect();
    let (offsets_tag, lengths_tag) = page.get_chunk_tags();
    directory.write_tag(offsets_tag, &offsets[..])?;
    directory.write_tag(lengths_tag, &lengths[..])?;
    directory.finish()?;
    Ok(file.into_inner())
}

/// Interleaved samples of one byte each. Depths under 8 bits are unpacked but not scaled.
fn read_samples(decoder: &mut Decoder<Cursor<&[u8]>>) -> Result<(ColorType, Vec<u8>), DecodeError> {
    let color_type = decoder.colortype()?;
    let channels = usize::from(color_type.num_samples());
    let mut buffer = DecodingResult::U8(Vec::new());
    let layout = decoder.read_image_to_buffer(&mut buffer)?;
    if buffer.as_buffer(0).byte_len() < layout.complete_len {
        return Err(DecodeError::Invalid("the TIFF page has too many samples".into()));
    }
    let row_length = decoder.dimensions()?.0 as usize * channels / layout.planes;
    let wide_samples = match buffer {
        DecodingResult::U8(bytes) => {
            return Ok((color_type, interleave(unpack(bytes, color_type.bit_depth(), row_length), layout.planes)));
        }
        DecodingResult::U16(samples) => samples,
        DecodingResult::I16(samples) => quantize(&samples),
        DecodingResult::U32(samples) => quantize(&samples),
        DecodingResult::I32(samples) => quantize(&samples),
        DecodingResult::F32(samples) => quantize(&samples),
        DecodingResult::F64(samples) => quantize(&samples),
        _ => return Err(DecodeError::Invalid("this TIFF sample format is not supported; save it as PNG".into())),
    };
    let samples = interleave(wide_samples, layout.planes);
    // Ink coverage and chroma have an absolute scale.
    if matches!(color_type, ColorType::CMYK(_) | ColorType::CMYKA(_) | ColorType::YCbCr(_)) {
        return Ok((color_type, samples.iter().map(|sample| (sample >> 8) as u8).collect()));
    }
    Ok((color_type, reduce_to_8_bits(&samples, channels)))
}

/// Maps the range of `samples`, extended to include 0 and 1, to 16 bits.
fn quantize<T: Copy + Into<f64>>(samples: &[T]) -> Vec<u16> {
    let values = samples.iter().map(|&sample| sample.into());
    let finite = values.clone().filter(|value| value.is_finite());
    let (min, max) = finite.fold((0.0_f64, 1.0_f64), |(min, max), value| (min.min(value), max.max(value)));
    values.map(|value| ((value - min) / (max - min) * f64::from(u16::MAX)).round() as u16).collect()
}

/// Expands rows of `row_length` samples of `bits` bits, each padded to a whole byte.
fn unpack(bytes: Vec<u8>, bits: u8, row_length: usize) -> Vec<u8> {
    if bits >= 8 {
        return bytes;
    }
    let bits = usize::from(bits);
    let get_sample = |row: &[u8], bit: usize| {
        let window = u16::from_be_bytes([row[bit / 8], row.get(bit / 8 + 1).copied().unwrap_or(0)]);
        ((window << (bit % 8)) >> (16 - bits)) as u8
    };
    let rows = bytes.chunks_exact((row_length * bits).div_ceil(8));
    rows.flat_map(|row| (0..row_length).map(move |index| get_sample(row, index * bits))).collect()
}

fn interleave<T: Copy>(samples: Vec<T>, plane_count: usize) -> Vec<T> {
    if plane_count == 1 {
        return samples;
    }
    let plane_length = samples.len() / plane_count;
    (0..samples.len()).map(|index| samples[index % plane_count * plane_length + index / plane_count]).collect()
}

fn apply_palette(page: &mut Page<Cursor<&[u8]>>, indices: &[u8], bits: u8) -> Result<Vec<u8>, DecodeError> {
    // The map holds all reds, then all greens, then all blues. Some writers use only 8 of the 16 bits.
    let color_map = page.0.get_tag_u16_vec(Tag::ColorMap)?;
    if color_map.len() < 3 << bits {
        return Err(DecodeError::Invalid(format!("the TIFF palette has fewer than {} colours", 1 << bits)));
    }
    let shift = if color_map.iter().all(|&level| level < 256) { 0 } else { 8 };
    let color_count = color_map.len() / 3;
    let get_color = |&index: &u8| [0, 1, 2].map(|channel| color_map[channel * color_count + usize::from(index)]);
    Ok(indices.iter().flat_map(get_color).map(|level| (level >> shift) as u8).collect())
}

/// Full-range BT.601, as in JFIF.
fn convert_ycbcr(pixel: &[u8]) -> [u8; 3] {
    let (luma, blue, red) = (f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue].map(|offset| (luma + offset + 0.5) as u8)
}

fn convert_cmyk(pixel: &[u8]) -> [u8; 3] {
    [0, 1, 2].map(|ink| (u16::from(!pixel[ink]) * u16::from(!pixel[3]) / 255) as u8)
}
