//! A new PDF file with one image on each page. Objects are written as they come, so memory stays flat.

use std::io::{self, Cursor, Write};

use image::RgbImage;
use kurbo::{Affine, Size};
use lopdf::{Dictionary, Object, ObjectId, dictionary};
use serde::{Deserialize, Serialize};

use super::text_layer::{build_content, format_matrix};
use super::{compress_stream, font, image_encoding};
use crate::Instance;
use crate::document::{Document, Kind};
use crate::picture::{self, DecodeError, jpeg, tiff};

/// The resolution of an image that states none, or an implausible one.
const DEFAULT_DPI: f64 = 150.0;
/// The limit of a page's side in PDF 1.7, in points.
const MAX_PAGE_SIDE: f64 = 14_400.0;
/// The page tree's object, which pages refer to before it is written.
const PAGE_TREE: ObjectId = (1, 0);

#[derive(Deserialize, Serialize)]
pub(super) struct ImagePage {
    /// In points.
    size: Size,
    /// Serialised stream objects.
    image: Vec<u8>,
    content: Vec<u8>,
}

impl ImagePage {
    pub fn new(document: &Document, index: usize, image: &RgbImage, words: &[Instance]) -> Result<Self, DecodeError> {
        let mut stream = None;
        // The transform from the unit square, with y down, to upright pixels.
        let mut to_pixels = Affine::scale_non_uniform(image.width().into(), image.height().into());
        let dpi = if document.kind == Kind::Tiff {
            tiff::Page::open(document.source.open_reader()?, index)?.get_dpi()
        } else {
            let bytes = document.source.read()?;
            if jpeg::is_jpeg(&bytes)
                && let Some(embedded) = image_encoding::embed_jpeg(&bytes)
            {
                let header = picture::read_header(Cursor::new(&bytes))?;
                to_pixels = header.to_upright().pre_scale_non_uniform(header.stored.0.into(), header.stored.1.into());
                stream = Some(embedded);
            }
            read_dpi(&bytes)
        };
        let pixels = Size::new(image.width().into(), image.height().into());
        let dpi = dpi.filter(|dpi| (50.0..=2400.0).contains(dpi)).unwrap_or(DEFAULT_DPI);
        let scale = (72.0 / dpi).min(MAX_PAGE_SIDE / pixels.max_side());
        let size = pixels * scale;
        let to_user_space = Affine::new([scale, 0.0, 0.0, -scale, 0.0, size.height]);
        let image_matrix = format_matrix(to_user_space * to_pixels * Affine::new([1.0, 0.0, 0.0, -1.0, 0.0, 1.0]));
        let text_layer = build_content(words, to_user_space).unwrap_or_default();
        let content = format!("q\n{image_matrix} cm\n/Scan Do\nQ\n{text_layer}");
        Ok(Self {
            size,
            image: serialize_object(stream.unwrap_or_else(|| image_encoding::encode_pixels(image))),
            content: serialize_object(compress_stream(Dictionary::new(), content.as_bytes())),
        })
    }
}

fn serialize_object(object: impl Into<Object>) -> Vec<u8> {
    let mut bytes = Vec::new();
    lopdf::Writer::write_object(&mut bytes, &object.into()).expect("writing to memory cannot fail");
    bytes
}

/// The horizontal resolution that a JPEG file's JFIF segment or a PNG file states.
fn read_dpi(bytes: &[u8]) -> Option<f64> {
    if let [0xFF, 0xD8, 0xFF, 0xE0, _, _, b'J', b'F', b'I', b'F', 0, _, _, unit @ (1 | 2), high, low, ..] = *bytes {
        return Some(f64::from(u16::from_be_bytes([high, low])) * if unit == 2 { 2.54 } else { 1.0 });
    }
    let density = png::Decoder::new(Cursor::new(bytes)).read_info().ok()?.info().pixel_dims?;
    (density.unit == png::Unit::Meter).then(|| (f64::from(density.xppu) * 0.0254).round())
}

pub(super) struct ImagePageWriter {
    /// Serialised objects that have not reached the output yet.
    buffer: Vec<u8>,
    flushed_length: usize,
    /// The file offset of each object, by its number less 1.
    offsets: Vec<usize>,
    font: ObjectId,
    pages: Vec<Object>,
}

impl ImagePageWriter {
    pub fn new() -> Self {
        let buffer = b"%PDF-1.7\n%\xE2\xE3\xCF\xD3\n".to_vec();
        let mut writer = Self { buffer, flushed_length: 0, offsets: vec![0], font: PAGE_TREE, pages: Vec::new() };
        writer.font = font::add_font(|object| writer.add_object(object));
        writer
    }

    pub fn write_page(&mut self, output: &mut impl Write, page: ImagePage) -> io::Result<()> {
        let dictionary = dictionary! {
            "Type" => "Page",
            "Parent" => PAGE_TREE,
            "MediaBox" => vec![0.into(), 0.into(), page.size.width.into(), page.size.height.into()],
            "Resources" => dictionary! {
                "XObject" => dictionary! { "Scan" => self.add_serialized(&page.image) },
                "Font" => dictionary! { font::NAME => self.font },
            },
            "Contents" => self.add_serialized(&page.content),
        };
        let id = self.add_object(dictionary);
        self.pages.push(id.into());
        self.flush(output)
    }

    pub fn finish(mut self, output: &mut impl Write) -> io::Result<()> {
        let pages = std::mem::take(&mut self.pages);
        let tree = dictionary! { "Type" => "Pages", "Count" => pages.len() as i64, "Kids" => pages };
        self.set_object(PAGE_TREE, &serialize_object(tree));
        let (catalog, _) = self.add_object(dictionary! { "Type" => "Catalog", "Pages" => PAGE_TREE });
        let table_offset = self.flushed_length + self.buffer.len();
        let entry_count = self.offsets.len() + 1;
        writeln!(self.buffer, "xref\n0 {entry_count}\n0000000000 65535 f ")?;
        for offset in &self.offsets {
            writeln!(self.buffer, "{offset:010} 00000 n ")?;
        }
        writeln!(self.buffer, "trailer\n<</Size {entry_count}/Root {catalog} 0 R>>\nstartxref\n{table_offset}\n%%EOF")?;
        self.flush(output)
    }

    fn add_object(&mut self, object: impl Into<Object>) -> ObjectId {
        self.add_serialized(&serialize_object(object))
    }

    fn add_serialized(&mut self, object: &[u8]) -> ObjectId {
        self.offsets.push(0);
        let id = (self.offsets.len() as u32, 0);
        self.set_object(id, object);
        id
    }

    fn set_object(&mut self, (number, _): ObjectId, object: &[u8]) {
        self.offsets[number as usize - 1] = self.flushed_length + self.buffer.len();
        self.buffer.extend(format!("{number} 0 obj\n").bytes());
        self.buffer.extend(object);
        self.buffer.extend(b"\nendobj\n");
    }

    fn flush(&mut self, output: &mut impl Write) -> io::Result<()> {
        self.flushed_length += self.buffer.len();
        output.write_all(&std::mem::take(&mut self.buffer))
    }
}
