//! The frames of animated GIF, PNG and WebP files.

use std::io::{BufRead, Seek};

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, Frames, ImageDecoder, ImageFormat, RgbImage};

use super::{DecodeError, alpha, check_size};

/// The number of frames, up to and including the first damaged one. A still image has one.
pub(crate) fn count_frames(input: impl BufRead + Seek) -> u32 {
    let mut count = 0;
    for frame in open_frames(input).ok().flatten().into_iter().flatten() {
        count += 1;
        if frame.is_err() {
            break;
        }
    }
    count.max(1)
}

/// Decodes the frame with this 0-based `index`. Frames depend on earlier ones, so those are decoded too.
pub(crate) fn decode_frame(input: impl BufRead + Seek, index: usize) -> Result<RgbImage, DecodeError> {
    let frame = open_frames(input)?.and_then(|mut frames| frames.nth(index));
    Ok(alpha::composite(frame.ok_or_else(|| DecodeError::Invalid("no such frame".into()))??.buffer()))
}

fn open_frames<'a>(mut input: impl BufRead + Seek + 'a) -> Result<Option<Frames<'a>>, DecodeError> {
    let ((width, height), frames) = match image::guess_format(input.fill_buf()?)? {
        ImageFormat::Gif => {
            let decoder = GifDecoder::new(input)?;
            (decoder.dimensions(), decoder.into_frames())
        }
        ImageFormat::Png => match PngDecoder::new(input)? {
            decoder if decoder.is_apng()? => (decoder.dimensions(), decoder.apng()?.into_frames()),
            _ => return Ok(None),
        },
        ImageFormat::WebP => match WebPDecoder::new(input)? {
            decoder if decoder.has_animation() => (decoder.dimensions(), decoder.into_frames()),
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    check_size(width, height)?;
    Ok(Some(frames))
}
