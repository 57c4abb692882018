use std::assert_matches;
use std::io::Cursor;

use image::{DynamicImage, ImageBuffer, ImageFormat, Luma, Rgb, RgbImage};

use super::*;

pub(crate) fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub(crate) fn make_gradient() -> RgbImage {
    RgbImage::from_fn(48, 32, |x, y| Rgb([(x * 5) as u8, (y * 7) as u8, (x * y) as u8]))
}

#[test]
fn formats_are_detected_by_content_and_truncation_is_an_error() {
    use ImageFormat::*;
    for format in [Jpeg, Png, WebP, Tiff, Bmp, Gif] {
        let bytes = encode(make_gradient(), format);
        assert_eq!(decode(&bytes, "a.jpg".as_ref()).unwrap().dimensions(), (48, 32));
        let error = decode(&bytes[..bytes.len() * 3 / 4], "a.jpg".as_ref()).unwrap_err();
        assert!(error.to_string().starts_with("a.jpg: "), "{format:?}");
    }
}

#[test]
fn twelve_bit_samples_in_16_bit_files_and_arrays_are_scaled() {
    let samples = [0_u16, 2056, 4095];
    let image = ImageBuffer::<Luma<u16>, _>::from_raw(3, 1, samples.to_vec()).unwrap();
    let expected = [[0; 3], [128; 3], [255; 3]].concat();
    for format in [ImageFormat::Png, ImageFormat::Tiff] {
        assert_eq!(*decode(&encode(image.clone(), format), "a".as_ref()).unwrap(), expected, "{format:?}");
    }
    assert_eq!(*from_array(samples.map(u16::to_ne_bytes).concat(), [1, 3, 1]).unwrap(), expected);
}

#[test]
fn array_with_an_unsupported_shape_is_an_error() {
    for shape in [[1, 2, 5], [1, 2, 0], [0, 2, 3], [1, 2, 3]] {
        assert_matches!(from_array(vec![0; 10], shape), Err(Error::Decode { .. }), "{shape:?}");
    }
}

#[test]
fn size_limits_are_checked_from_the_header() {
    let mut bytes = encode(make_gradient(), ImageFormat::Bmp);
    bytes[18..26].copy_from_slice(&[20_000_u32.to_le_bytes(); 2].concat());
    assert_matches!(decode(&bytes, "a".as_ref()).err(), Some(Error::TooLarge { width: 20_000, .. }));
    let decode_strip = |width| decode(&encode(RgbImage::new(width, 1), ImageFormat::Png), "a".as_ref());
    assert_eq!(decode_strip(MAX_SIDE).unwrap().width(), MAX_SIDE);
    assert!(decode_strip(MAX_SIDE + 1).unwrap_err().to_string().contains("65535 pixels"));
}
