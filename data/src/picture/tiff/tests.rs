use fax::encoder::Encoder;
use fax::{Color, VecWriter};
use image::ImageFormat;
use tiff::encoder::{Rational, TiffEncoder};

use super::*;
use crate::picture::tests::{encode, make_gradient};

/// A page of one strip. `tags` are added to, or replace, those of an uncompressed bilevel page.
#[derive(Clone)]
pub(crate) struct TestPage {
    pub size: (u32, u32),
    pub data: Vec<u8>,
    pub tags: Vec<(Tag, Vec<u16>)>,
    pub dpi: (u32, u32),
}

impl TestPage {
    pub fn new(size: (u32, u32), data: &[u8], tags: &[(Tag, &[u16])]) -> Self {
        let tags = tags.iter().map(|&(tag, values)| (tag, values.to_vec())).collect();
        Self { size, data: data.to_vec(), tags, dpi: (200, 200) }
    }
}

pub(crate) fn write_tiff(pages: &[TestPage]) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    for page in pages {
        let mut directory = encoder.image_directory().unwrap();
        let offset = directory.write_data(&page.data[..]).unwrap() as u32;
        directory.write_tag(Tag::ImageWidth, page.size.0).unwrap();
        directory.write_tag(Tag::ImageLength, page.size.1).unwrap();
        directory.write_tag(Tag::StripOffsets, offset).unwrap();
        directory.write_tag(Tag::StripByteCounts, page.data.len() as u32).unwrap();
        directory.write_tag(Tag::XResolution, Rational { n: page.dpi.0, d: 1 }).unwrap();
        directory.write_tag(Tag::YResolution, Rational { n: page.dpi.1, d: 1 }).unwrap();
        directory.write_tag(Tag::PhotometricInterpretation, 0_u16).unwrap();
        for (tag, values) in &page.tags {
            directory.write_tag(*tag, &values[..]).unwrap();
        }
        directory.finish().unwrap();
    }
    file.into_inner()
}

fn decode_page(page: TestPage) -> Result<RgbImage, DecodeError> {
    let (header, image) = Page::open(Cursor::new(&*write_tiff(&[page])), 0)?.decode()?;
    Ok(header.make_upright(image))
}

/// Packs a string of binary digits, and pads the last byte with zeros.
fn pack_bits(bits: &str) -> Vec<u8> {
    let bits = bits.replace(' ', "");
    let pack = |byte: &[u8]| byte.iter().enumerate().map(|(index, digit)| (digit - b'0') << (7 - index)).sum();
    bits.as_bytes().chunks(8).map(pack).collect()
}

#[test]
fn fax_encodings_decode_in_both_fill_orders_and_polarities() {
    // Two rows of 2 white, 3 black and 3 white pixels.
    const END_OF_LINE: &str = "000000000001";
    const RUNS: &str = "0111 10 1000";
    let mut encoder = Encoder::new(VecWriter::new());
    for _ in 0..2 {
        encoder.encode_line((0..8).map(|x| if (2..5).contains(&x) { Color::Black } else { Color::White }), 8).unwrap();
    }
    let encodings = [
        (1, 0, vec![0b0011_1000; 2]),
        (2, 0, pack_bits(RUNS).repeat(2)),
        (3, 0, pack_bits(&[END_OF_LINE, RUNS].concat().repeat(2))),
        (3, 1, pack_bits(&[END_OF_LINE, "1", RUNS, END_OF_LINE, "0 111"].concat())),
        (4, 0, encoder.finish().unwrap().finish()),
    ];
    for (compression, options, data) in encodings {
        for (fill_order, photometric) in [(1, 0), (2, 0), (1, 1)] {
            let data: Vec<_> =
                data.iter().map(|byte| if fill_order == 2 { byte.reverse_bits() } else { *byte }).collect();
            let tags: [(_, &[_]); _] = [
                (Tag::Compression, &[compression]),
                (Tag::Unknown(292), &[options]),
                (Tag::FillOrder, &[fill_order]),
                (Tag::PhotometricInterpretation, &[photometric]),
            ];
            let image = decode_page(TestPage::new((8, 2), &data, &tags)).unwrap();
            let is_ink: Vec<_> = image.pixels().map(|pixel| u8::from((pixel[0] == 0) == (photometric == 0))).collect();
            assert_eq!(is_ink, [0, 0, 1, 1, 1, 0, 0, 0].repeat(2), "{tags:?}");
        }
        let truncated = TestPage::new((8, 900), &data, &[(Tag::Compression, &[compression])]);
        assert!(decode_page(truncated).is_err(), "{compression}");
    }
}

#[test]
fn palette_indices_map_to_colours() {
    let color_map = [0, 0xFFFF, 0, 0x8080, 0, 0, 0xFFFF, 0x8080, 0, 0, 0, 0x8080];
    let tags: [(_, &[_]); _] =
        [(Tag::PhotometricInterpretation, &[3]), (Tag::BitsPerSample, &[2]), (Tag::ColorMap, &color_map)];
    let image = decode_page(TestPage::new((3, 1), &pack_bits("01 10 11"), &tags)).unwrap();
    assert_eq!(*image, [255, 0, 0, 0, 255, 0, 128, 128, 128]);
}

#[test]
fn ycbcr_jpeg_matches_the_same_stream_in_a_jpeg_file() {
    let stream = encode(make_gradient(), ImageFormat::Jpeg);
    let expected = jpeg::decode(&stream).unwrap().into_rgb8();
    for compression in [6, 7] {
        let tags: [(_, &[_]); _] = [
            (Tag::Compression, &[compression]),
            (JPEG_OFFSET, &[8]),
            (Tag::PhotometricInterpretation, &[6]),
            (Tag::BitsPerSample, &[8; 3]),
            (Tag::SamplesPerPixel, &[3]),
        ];
        let image = decode_page(TestPage::new((48, 32), &stream, &tags)).unwrap();
        assert!(image.iter().zip(expected.iter()).all(|(a, b)| a.abs_diff(*b) <= 2), "{compression}");
    }
}

#[test]
fn standard_fax_resolution_is_resampled_to_square_pixels() {
    let page = TestPage { dpi: (204, 98), ..TestPage::new((8, 49), &[0; 49], &[]) };
    assert_eq!(decode_page(page).unwrap().dimensions(), (8, 102));
}

#[test]
fn thumbnails_are_not_pages_and_a_truncated_directory_is() {
    let page = TestPage::new((8, 1), &[0], &[]);
    let thumbnail = TestPage::new((8, 1), &[0], &[(Tag::NewSubfileType, &[1])]);
    let file = write_tiff(&[thumbnail, page.clone(), page]);
    let truncated = &file[..file.len() - 20];
    assert_eq!(list_pages(Cursor::new(truncated)).unwrap(), [1, 2]);
    assert!(Page::open(Cursor::new(truncated), 0).is_ok() && Page::open(Cursor::new(truncated), 1).is_err());
}
