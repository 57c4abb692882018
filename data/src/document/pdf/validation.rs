//! Detecting damage that the renderer would pass over, which would lose pages or text without an error.

use std::io::{self, ErrorKind};

use flate2::read::ZlibDecoder;
use hayro::hayro_syntax::content::ops::TypedInstruction;
use hayro::hayro_syntax::object::dict::keys::{CONTENTS, COUNT, PAGES};
use hayro::hayro_syntax::object::{Dict, Object, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{Filter, Pdf};
use memchr::memmem;

use super::make_damage_error;
use crate::picture::{DecodeError, jpeg};

/// Fails if objects follow the last trailer, or there is none.
pub(super) fn check_trailer(bytes: &[u8]) -> Result<(), DecodeError> {
    match memmem::rfind(bytes, b"startxref") {
        Some(offset) if memmem::find(&bytes[offset..], b" obj").is_none() => Ok(()),
        _ => Err(make_damage_error("the file is truncated")),
    }
}

/// Fails if fewer pages are readable than the page tree declares.
pub(super) fn check_page_tree(pdf: &Pdf) -> Result<(), DecodeError> {
    let catalog = pdf.xref().get::<Dict>(pdf.xref().root_id());
    let declared_count = catalog.and_then(|catalog| catalog.get::<Dict>(PAGES)?.get::<usize>(COUNT));
    match (pdf.pages().len(), declared_count) {
        (count, Some(declared)) if count < declared => {
            Err(make_damage_error(&format!("only {count} of its {declared} pages are readable")))
        }
        (0, _) => Err(DecodeError::Invalid("the PDF has no pages".into())),
        _ => Ok(()),
    }
}

/// Fails if a content stream of `page`, or an image or form that it draws, is missing or damaged.
pub(super) fn check_content(page: &Page) -> Result<(), DecodeError> {
    let make_missing_error = || make_damage_error("part of the page's content is missing");
    match page.raw().get::<Object>(CONTENTS) {
        Some(Object::Stream(stream)) => check_stream(&stream)?,
        Some(Object::Array(streams)) => {
            if streams.filter_iter::<Stream>().count() < streams.raw_iter().count() {
                return Err(make_missing_error());
            }
            streams.filter_iter::<Stream>().try_for_each(|stream| check_stream(&stream))?;
        }
        _ if page.raw().get_ref(CONTENTS).is_some() => return Err(make_missing_error()),
        _ => {}
    }
    let mut operations = page.typed_operations();
    while let Some(operation) = operations.next() {
        if let TypedInstruction::XObject(name) = operation
            && page.resources().x_objects.contains_key(name.0)
            && page.resources().get_x_object(name.0).is_none()
        {
            return Err(make_missing_error());
        }
    }
    Ok(())
}

/// Fails if the outermost compression of `stream` is Flate or JPEG, and does not decode cleanly.
pub(super) fn check_stream(stream: &Stream) -> Result<(), DecodeError> {
    let data = stream.raw_data();
    match stream.filters().first() {
        // Some writers omit the checksum or the final block, which loses nothing.
        Some(Filter::FlateDecode) => match io::copy(&mut ZlibDecoder::new(&*data), &mut io::sink()) {
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(make_damage_error(&error.to_string())),
            _ => Ok(()),
        },
        // A header that does not parse is left to the renderer, which corrects some.
        Some(Filter::DctDecode) if jpeg::read_headers(&data).is_ok() => jpeg::decode(&data).map(drop),
        _ => Ok(()),
    }
}
