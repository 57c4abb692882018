use crate::picture::tiff::tests::{TestPage, write_tiff};
use image::codecs::gif::GifEncoder;
use image::{Frame, ImageFormat, Luma, RgbaImage};
use lopdf::{Dictionary, EncryptionState, EncryptionVersion, Object, Permissions, Stream, dictionary};

use super::*;
use crate::picture::tests::{encode, make_gradient};
use crate::testing::word;
use crate::{Instance, Rect};

/// A black square in the lower left of a page of 144x72 points.
const SQUARE: &str = "0 0 36 36 re f";
const VISIBLE_TEXT: &str = "BT /F1 12 Tf 10 50 Td (Hello) Tj ET";
const SCAN: &str = "q 144 0 0 72 0 0 cm /Scan Do Q";

/// A PDF with a page for each of `contents`, which may use the font `F1` and the 300x150 image `Scan`.
fn build_pdf(contents: &[&str], rotation: i64) -> lopdf::Document {
    let mut pdf = lopdf::Document::with_version("1.4");
    pdf.reference_table.cross_reference_type = lopdf::xref::XrefType::CrossReferenceTable;
    let tree = pdf.new_object_id();
    let image = dictionary! {
        "Subtype" => "Image", "Width" => 300, "Height" => 150, "ColorSpace" => "DeviceGray", "BitsPerComponent" => 8,
    };
    let image = pdf.add_object(Stream::new(image, (0..300 * 150).map(|index| (index % 251) as u8).collect()));
    let mut add_page = |content: &&str| {
        let stream = pdf.add_object(Stream::new(Dictionary::new(), content.as_bytes().to_vec()));
        Object::from(pdf.add_object(dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => stream }))
    };
    let pages = dictionary! {
        "Type" => "Pages",
        "Kids" => contents.iter().map(&mut add_page).collect::<Vec<_>>(),
        "Count" => contents.len() as i64,
        "MediaBox" => [0, 0, 144, 72].map(Object::from).to_vec(),
        "Rotate" => rotation,
        "Resources" => dictionary! {
            "Font" => dictionary! { "F1" => dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" } },
            "XObject" => dictionary! { "Scan" => image },
        },
    };
    pdf.set_object(tree, pages);
    let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    pdf.trailer.set("Root", catalog);
    pdf.trailer.set("ID", vec![Object::string_literal("identifier"); 2]);
    pdf
}

fn serialize(mut pdf: lopdf::Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

fn encrypt(mut pdf: lopdf::Document, user_password: &str) -> Vec<u8> {
    let permissions = Permissions::all();
    let version =
        EncryptionVersion::V2 { document: &pdf, owner_password: "owner", user_password, key_length: 128, permissions };
    let state = EncryptionState::try_from(version).unwrap();
    pdf.encrypt(&state).unwrap();
    serialize(pdf)
}

fn open(bytes: Vec<u8>) -> Document {
    Document::from_bytes(bytes, "a".as_ref()).unwrap()
}

/// The searchable copy of `document`, with the same `words` found on every page.
fn make_searchable(document: &Document, words: &[Instance]) -> Vec<u8> {
    let mut pdf = SearchablePdf::new(document, Vec::new());
    for page in document.select_pages(None).unwrap() {
        pdf.add_page(SearchablePage::new(document, page, &document.read_page(page).unwrap(), words).unwrap()).unwrap();
    }
    pdf.finish().unwrap()
}

fn extract_text(pdf: &[u8], page: u32) -> String {
    let text = lopdf::Document::load_mem(pdf).unwrap().extract_text(&[page]).unwrap();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// How many glyphs of the first page lie in `region`, in rendered pixels.
fn count_glyphs(pdf: Vec<u8>, region: Rect) -> usize {
    let analysis = pdf::analyze_page(pdf.into(), 0).unwrap();
    analysis.glyph_centers.into_iter().filter(|&center| region.contains(center)).count()
}

#[test]
fn vector_pages_render_at_200_dpi_and_scans_keep_their_pixels() {
    let document = open(serialize(build_pdf(&[SQUARE, SCAN], 0)));
    assert_eq!(document.select_pages(None).unwrap(), [Some(1), Some(2)]);
    let vector = document.read_page(Some(1)).unwrap();
    assert_eq!((vector.dimensions(), vector[(50, 150)].0, vector[(50, 50)].0), ((400, 200), [0; 3], [255; 3]));
    assert_eq!(document.read_page_size(Some(2)).unwrap(), (300, 150));
    let scan = document.read_page(Some(2)).unwrap();
    assert!(scan.pixels().enumerate().all(|(index, pixel)| usize::from(pixel[0]) == index % 251));
}

#[test]
fn encrypted_and_damaged_pdfs_are_errors_that_name_the_cause() {
    let get_message = |bytes| {
        let read = |document: Document| document.read_page(Some(2));
        Document::from_bytes(bytes, "a.pdf".as_ref()).and_then(read).unwrap_err().to_string()
    };
    let edit = |change: fn(&mut lopdf::Document)| {
        let mut pdf = build_pdf(&[SQUARE, SCAN], 0);
        change(&mut pdf);
        serialize(pdf)
    };
    let intact = edit(|_| {});
    // Objects 2, 5 and 6 are the image, the second page's content, and the second page.
    let cases = [
        (encrypt(build_pdf(&[SQUARE], 0), "secret"), "a.pdf: the PDF is encrypted with a password"),
        (intact[..intact.len() / 2].to_vec(), "a.pdf: the PDF is damaged: the file is truncated"),
        (edit(|pdf| _ = pdf.objects.remove(&(6, 0))), "only 1 of its 2 pages"),
        (edit(|pdf| _ = pdf.objects.remove(&(5, 0))), "a.pdf, page 2: the PDF is damaged"),
        (edit(|pdf| _ = pdf.objects.remove(&(2, 0))), "a.pdf, page 2: the PDF is damaged"),
        (
            edit(|pdf| {
                let image = pdf.get_object_mut((2, 0)).unwrap().as_stream_mut().unwrap();
                image.compress().unwrap();
                image.content[100..200].fill(0);
            }),
            "a.pdf, page 2: the PDF is damaged",
        ),
    ];
    for (bytes, expected) in cases {
        let message = get_message(bytes);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn tiff_pages_are_selected_and_a_single_page_is_an_image() {
    let pages = [1, 2, 3].map(|height| TestPage::new((8, height), &[0; 3], &[]));
    let document = open(write_tiff(&pages));
    assert_eq!(document.select_pages(Some(&"2-9".parse().unwrap())).unwrap(), [Some(2), Some(3)]);
    assert_eq!(document.read_page(Some(3)).unwrap().height(), 3);
    assert!(document.select_pages(Some(&"4".parse().unwrap())).is_err());
    assert!(document.read_page(Some(0)).is_err() && document.read_page(Some(4)).is_err());
    assert_eq!(open(write_tiff(&pages[..1])).select_pages(None).unwrap(), [None]);
}

#[test]
fn animation_frames_are_counted_and_read_on_request() {
    let mut bytes = Vec::new();
    let frames = [0, 255, 0].map(|luma| Frame::new(RgbaImage::from_pixel(4, 4, [luma, luma, luma, 255].into())));
    GifEncoder::new(&mut bytes).encode_frames(frames).unwrap();
    let document = open(bytes);
    assert_eq!((document.page_count(), document.select_pages(None).unwrap()), (3, vec![None]));
    assert_eq!(document.select_pages(Some(&"2".parse().unwrap())).unwrap(), [Some(2)]);
    assert_eq!(document.read_page(Some(2)).unwrap()[(0, 0)].0, [255; 3]);
}

#[test]
fn searchable_pdf_keeps_the_original_bytes_and_places_the_text_at_every_rotation() {
    let words = [word("café", 70.0, 30.0), word("Le", 30.0, 30.0)];
    // The content leaves a transform and an unmatched q in effect.
    let content = format!("{SCAN} 2 0 0 2 5 5 cm q");
    for rotation in [0, 90, 180, 270] {
        let original = serialize(build_pdf(&[&content], rotation));
        let searchable = make_searchable(&open(original.clone()), &words);
        assert!(searchable.starts_with(&original));
        assert_eq!(extract_text(&searchable, 1), "Le café");
        assert_eq!(open(searchable.clone()).read_page(None).unwrap(), open(original).read_page(None).unwrap());
        assert_eq!(count_glyphs(searchable, words[0].bounds().unwrap()), 4, "{rotation}");
    }
}

#[test]
fn pages_with_text_are_unchanged_but_a_stamp_does_not_count() {
    let words = [word("Hello", 20.0, 26.0), word("scanned", 20.0, 100.0)];
    let digital = serialize(build_pdf(&[VISIBLE_TEXT], 0));
    assert_eq!(make_searchable(&open(digital.clone()), &words), digital);

    let stamped = serialize(build_pdf(&[&format!("{SCAN} BT /F1 12 Tf 10 56 Td (Hello) Tj ET")], 0));
    let searchable = make_searchable(&open(stamped), &words);
    assert_eq!(extract_text(&searchable, 1), "Hello scanned");
    assert_eq!(make_searchable(&open(searchable.clone()), &words), searchable);
}

#[test]
fn pdfs_with_an_empty_password_or_a_broken_table_become_searchable() {
    let mut broken = serialize(build_pdf(&[SCAN], 0));
    broken.splice(9..9, *b"% This line shifts every object.\n");
    for original in [encrypt(build_pdf(&[SCAN], 0), ""), broken] {
        let searchable = make_searchable(&open(original.clone()), &[word("found", 20.0, 20.0)]);
        assert_eq!(extract_text(&searchable, 1), "found");
        assert_eq!(open(searchable).read_page(None).unwrap(), open(original).read_page(None).unwrap());
    }
}

#[test]
fn images_become_pdf_pages_without_loss() {
    let bilevel = image::GrayImage::from_fn(48, 32, |x, y| Luma([if (x / 3 + y) % 4 == 0 { 0 } else { 255 }]));
    let jpeg = encode(make_gradient(), ImageFormat::Jpeg);
    let files = [
        encode(make_gradient(), ImageFormat::Png),
        encode(image::imageops::grayscale(&make_gradient()), ImageFormat::Png),
        encode(bilevel, ImageFormat::Png),
        write_tiff(&vec![TestPage::new((48, 32), &[0x0F; 192], &[]); 2]),
        jpeg.clone(),
    ];
    for (index, file) in files.into_iter().enumerate() {
        let original = open(file);
        let found = word("abc", 5.0, 5.0);
        let searchable = make_searchable(&original, std::slice::from_ref(&found));
        assert_eq!(extract_text(&searchable, original.page_count()), "abc");
        assert_eq!(open(searchable.clone()).read_page(None).unwrap(), original.read_page(None).unwrap(), "{index}");
        assert_eq!(memchr::memmem::find(&searchable, &jpeg).is_some(), index == 4);
        assert_eq!(count_glyphs(searchable, found.bounds().unwrap()), 3);
    }
}

#[test]
fn record_of_a_multi_page_pdf_needs_a_page() {
    let directory = tempfile::tempdir().unwrap();
    let record = Record { image: directory.path().join("a.pdf"), ..Record::default() };
    std::fs::write(&record.image, serialize(build_pdf(&[SQUARE, SCAN], 0))).unwrap();
    assert!(record.read_image().unwrap_err().to_string().contains("it has 2 pages"));
    assert_eq!(Record { page: Some(2), ..record }.read_image().unwrap().dimensions(), (300, 150));
}
