//! Images as PDF streams, without loss.

use fax::encoder::Encoder;
use fax::{Color, VecWriter};
use image::RgbImage;
use lopdf::{Dictionary, Object, Stream, dictionary};
use zune_jpeg::zune_core::colorspace::ColorSpace;

use super::compress_stream;
use crate::picture::jpeg;

fn describe_image(width: u32, height: u32, color_space: &str, bits: u8) -> Dictionary {
    dictionary! {
        "Type" => "XObject",
        "Subtype" => "Image",
        "Width" => width,
        "Height" => height,
        "ColorSpace" => color_space,
        "BitsPerComponent" => bits,
    }
}

/// Wraps a JPEG file as it is, if it is of a kind that all PDF viewers decode alike.
pub(super) fn embed_jpeg(bytes: &[u8]) -> Option<Stream> {
    let decoder = jpeg::read_headers(bytes).ok()?;
    let info = decoder.info().filter(|info| info.pixel_density == 8 && !info.sof.is_lossless())?;
    let color_space = match (decoder.input_colorspace()?, info.components) {
        (ColorSpace::Luma, 1) => "DeviceGray",
        (ColorSpace::YCbCr, 3) => "DeviceRGB",
        _ => return None,
    };
    let mut dictionary = describe_image(info.width.into(), info.height.into(), color_space, 8);
    dictionary.set("Filter", "DCTDecode");
    Some(Stream::new(dictionary, bytes.to_vec()))
}

/// Encodes a bilevel image with Group 4, and any other with Flate.
pub(super) fn encode_pixels(image: &RgbImage) -> Stream {
    let (width, height) = image.dimensions();
    let is_grey = image.as_chunks().0.iter().all(|[red, green, blue]| red == green && green == blue);
    if is_grey && image.iter().all(|&sample| sample == 0 || sample == u8::MAX) {
        return encode_bilevel(image);
    }
    let (color_space, channels) = if is_grey { ("DeviceGray", 1) } else { ("DeviceRGB", 3) };
    let mut samples: Vec<_> = image.iter().copied().step_by(3 / channels).collect();
    // TIFF's predictor: each sample less its left neighbour.
    for row in samples.chunks_exact_mut(width as usize * channels) {
        for index in (channels..row.len()).rev() {
            row[index] = row[index].wrapping_sub(row[index - channels]);
        }
    }
    let mut dictionary = describe_image(width, height, color_space, 8);
    dictionary.set("DecodeParms", dictionary! { "Predictor" => 2, "Colors" => channels as i64, "Columns" => width });
    compress_stream(dictionary, &samples)
}

fn encode_bilevel(image: &RgbImage) -> Stream {
    let (width, height) = image.dimensions();
    let mut encoder = Encoder::new(VecWriter::new());
    for row in image.rows() {
        let Ok(()) =
            encoder.encode_line(row.map(|pixel| if pixel[0] == 0 { Color::Black } else { Color::White }), width);
    }
    let Ok(bits) = encoder.finish();
    let mut dictionary = describe_image(width, height, "DeviceGray", 1);
    dictionary.set("Filter", Object::from("CCITTFaxDecode"));
    dictionary.set("DecodeParms", dictionary! { "K" => -1, "Columns" => width, "Rows" => height });
    Stream::new(dictionary, bits.finish())
}
