//! JPEG decoding that tolerates irregular headers, and rejects damaged scan data.

use std::ops::Range;

use image::DynamicImage;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::decode::wrap_samples;
use super::{DecodeError, check_size};

const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
const START_OF_SCAN: u8 = 0xDA;
/// Arbitrary scan data, for finding which bytes the decoder uses.
const FILLER: [u8; 16] = [0xA5; 16];
/// The shortest run of one byte value that may be an overwritten part of a scan.
const MIN_RUN_BYTES: usize = 32;
/// How many bytes an encoder may leave unused at the end of a scan, apart from padding.
const MAX_UNUSED_BYTES: usize = 16;

pub(crate) fn is_jpeg(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0xFF, 0xD8, 0xFF])
}

/// Returns a decoder that has parsed the headers, leniently, and is at the first scan.
pub(crate) fn read_headers(bytes: &[u8]) -> Result<JpegDecoder<ZCursor<&[u8]>>, DecodeErrors> {
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers()?;
    Ok(decoder)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<DynamicImage, DecodeError> {
    let mut decoder = read_headers(bytes)?;
    let info = decoder.info().expect("the headers are decoded");
    check_size(info.width.into(), info.height.into())?;
    let scan_start = decoder.inner_reader().position().map_err(DecodeErrors::from)? as usize;
    let Some(scan_length) = memchr::memmem::find(&bytes[scan_start..], &END_OF_IMAGE) else {
        // Some cameras omit the marker. An interrupted copy ends early, or in the zeros that were preallocated.
        let image = (count_trailing_run(bytes) < MIN_RUN_BYTES).then(|| decode(&[bytes, &END_OF_IMAGE].concat()).ok());
        return image.flatten().ok_or_else(|| DecodeError::Invalid("the JPEG file is truncated".into()));
    };
    let make_error = |detail: &str| DecodeError::Invalid(format!("the JPEG scan data is damaged: {}", detail.trim()));
    let (color_space, channels) = if info.components == 1 { (ColorSpace::Luma, 1) } else { (ColorSpace::RGB, 3) };
    let samples = decode_strictly(bytes, color_space).map_err(|error| make_error(&error.to_string()))?;
    let scans = scan_start..scan_start + scan_length;
    let gives_same_samples = |file: &[u8]| decode_strictly(file, color_space).is_ok_and(|other| other == samples);
    // The decoder reads zeros past the end of a progressive scan. Filler there changes only such a result.
    if info.sof.is_progressive() && !gives_same_samples(&pad_scans(bytes, scans.clone())) {
        return Err(make_error("a scan ends early"));
    }
    if is_overwritten(bytes, scans, gives_same_samples) {
        return Err(make_error("part of it is overwritten"));
    }
    wrap_samples(info.width.into(), info.height.into(), channels, samples).ok_or_else(|| make_error("it is too short"))
}

fn decode_strictly(bytes: &[u8], color_space: ColorSpace) -> Result<Vec<u8>, DecodeErrors> {
    let mut decoder = read_headers(bytes)?;
    decoder.set_options(decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(color_space));
    decoder.decode()
}

/// A copy of the file with filler at the end of each scan. `scans` runs from the first one's data to the end marker.
fn pad_scans(bytes: &[u8], scans: Range<usize>) -> Vec<u8> {
    let mut padded = bytes[..scans.start].to_vec();
    let mut rest = &bytes[scans];
    let mut is_in_scan = true;
    while let [_, tail @ ..] = rest {
        let length = match *rest {
            // A stuffed byte or a restart marker.
            [0xFF, 0x00 | 0xD0..=0xD7, ..] => 2,
            // A fill byte, which would make a marker of the filler.
            [0xFF, 0xFF, ..] | [0xFF] => {
                rest = tail;
                continue;
            }
            [0xFF, marker, high, low, ..] => {
                if std::mem::replace(&mut is_in_scan, marker == START_OF_SCAN) {
                    padded.extend(FILLER);
                }
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => memchr::memchr(0xFF, tail).unwrap_or(tail.len()) + 1,
        };
        let copied;
        (copied, rest) = rest.split_at(length.min(rest.len()));
        padded.extend(copied);
    }
    [&padded[..], &FILLER, &END_OF_IMAGE].concat()
}

/// Whether a run of equal bytes has replaced part of `scans`.
///
/// Such a run is valid Huffman code, and blank paper produces runs too. A false one decodes to the wrong number
/// of blocks: too few is an error to the decoder, and too many leaves data unused before the next marker.
fn is_overwritten(bytes: &[u8], scans: Range<usize>, gives_same_samples: impl Fn(&[u8]) -> bool) -> bool {
    let runs = bytes[scans.clone()].chunk_by(|a, b| a == b).filter(|run| run.len() >= MIN_RUN_BYTES && run[0] != 0xFF);
    let Some(run_start) = runs.max_by_key(|run| run.len()).and_then(|run| bytes.element_offset(&run[0])) else {
        return false;
    };
    if is_in_dc_refinement(&bytes[scans.start..run_start]) {
        return false;
    }
    let is_marker = |index: &usize| bytes[*index] == 0xFF && bytes[index + 1] != 0;
    let marker = (run_start..scans.end).find(is_marker).unwrap_or(scans.end);
    let is_unused_from =
        |start: usize| start < marker && gives_same_samples(&[&bytes[..start], &FILLER, &bytes[marker..]].concat());
    let padding_start = marker - count_trailing_run(&bytes[..marker]);
    let has_only_padding = || is_unused_from(padding_start + 2) && !is_unused_from(padding_start - MAX_UNUSED_BYTES);
    is_unused_from(marker - MAX_UNUSED_BYTES) && !has_only_padding()
}

/// Whether the last scan that starts in `preceding` holds the lowest bits of DC coefficients, which may change no pixel.
fn is_in_dc_refinement(preceding: &[u8]) -> bool {
    let header = memchr::memmem::rfind(preceding, &[0xFF, START_OF_SCAN]).map(|start| &preceding[start..]);
    // The header ends with the first and last coefficient, and the previous and current bit position.
    let parameters = header.and_then(|header| header.get(usize::from(*header.get(3)?).checked_sub(1)?..));
    matches!(parameters, Some([0, 0, 0x10..=0xFF, ..]))
}

fn count_trailing_run(bytes: &[u8]) -> usize {
    bytes.chunk_by(|a, b| a == b).next_back().map_or(0, <[u8]>::len)
}

#[cfg(test)]
mod tests {
    use image::{ImageFormat, RgbImage};

    use super::*;
    use crate::picture::tests::encode;

    fn encode_noise() -> Vec<u8> {
        let noise = |x: u32, y: u32| ((x * 7919 + y * 104_729).wrapping_mul(2_654_435_761) >> 24) as u8;
        encode(RgbImage::from_fn(128, 128, |x, y| [noise(x, y); 3].into()), ImageFormat::Jpeg)
    }

    #[test]
    fn damaged_scan_data_is_an_error() {
        let intact = encode_noise();
        let (third, end) = (intact.len() / 3, intact.len() - 2);
        let splice = |range: Range<usize>, bytes: &[u8]| [&intact[..range.start], bytes, &intact[range.end..]].concat();
        let variants = [
            ("missing middle", splice(third..2 * third, &[])),
            ("zeroed middle", splice(third..2 * third, &vec![0; third])),
            ("zeroed end", splice(third..end, &vec![0; end - third])),
            ("preallocated", splice(third..intact.len(), &vec![0; 2 * third])),
            ("erased flash", splice(third..2 * third, &vec![0xFF; third])),
        ];
        for (name, bytes) in variants {
            assert!(matches!(decode(&bytes), Err(DecodeError::Invalid(reason)) if reason.contains("JPEG")), "{name}");
        }
    }

    /// A progressive grey image of 32x8 pixels, whose only scan has the DC coefficients.
    fn build_progressive(scan: &[u8]) -> Vec<u8> {
        let quantization = [&[0xFF, 0xDB, 0, 67, 0][..], &[1; 64]].concat();
        let frame = [0xFF, 0xC2, 0, 11, 8, 0, 8, 0, 32, 1, 1, 0x11, 0];
        // One code, 0, for differences of 7 bits: each block takes one byte.
        let huffman = [&[0xFF, 0xC4, 0, 20, 0, 1][..], &[0; 15], &[7]].concat();
        let scan_header = [0xFF, 0xDA, 0, 8, 1, 1, 0, 0, 0, 0];
        [&[0xFF, 0xD8][..], &quantization, &frame, &huffman, &scan_header, scan, &END_OF_IMAGE].concat()
    }

    #[test]
    fn progressive_scan_that_ends_early_is_an_error() {
        assert!(decode(&build_progressive(&[0x40; 4])).unwrap().into_luma8()[(31, 0)][0].abs_diff(160) < 4);
        assert!(decode(&build_progressive(&[0x40; 2])).is_err());
    }

    #[test]
    fn irregular_but_complete_files_decode_to_the_same_pixels() {
        let intact = encode_noise();
        let insert = |index: usize, bytes: &[u8]| [&intact[..index], bytes, &intact[index..]].concat();
        let end = intact.len() - 2;
        let variants = [
            ("bytes between segments", insert(20, &[7; 9])),
            ("padding before the end marker", insert(end, &[0; 500])),
            ("bytes before the end marker", insert(end, b"Some cameras leave a part of their buffer here")),
            ("trailer", insert(intact.len(), &[&[0; 500], &intact[..1000]].concat())),
            ("no end marker", intact[..end].to_vec()),
        ];
        for (name, bytes) in variants {
            assert_eq!(decode(&bytes).ok(), Some(decode(&intact).unwrap()), "{name}");
        }
    }
}
