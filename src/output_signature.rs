//! Signatures by which seqdet recognises its own unmodified output files.
//!
//! A signature is `seqdet KIND HASH` in a comment of the file's format, where `HASH` is the BLAKE3 hash of the file
//! without that comment. It is copied with the file, and leaves no index file in the output directory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use memchr::memmem;

/// The length of a PNG file's magic number and `IHDR` chunk.
const PNG_HEADER_LENGTH: usize = 33;
/// The length of a JPEG file's `SOI` marker and JFIF segment.
const JPEG_HEADER_LENGTH: usize = 20;
/// An image's signature starts within this many bytes.
const IMAGE_PREFIX_LENGTH: u64 = 96;
/// A PDF file's signature starts within this many bytes of its end.
const PDF_SUFFIX_LENGTH: u64 = 4096;

/// The comment that holds `text` in the format of `file`, and the number of bytes before `text` in it.
fn build_comment(file: &[u8], text: &str) -> (Vec<u8>, usize) {
    match file {
        [0x89, b'P', b'N', b'G', ..] => {
            let chunk = [b"tEXtSoftware\0", text.as_bytes()].concat();
            let length = (chunk.len() as u32 - 4).to_be_bytes();
            ([&length[..], &chunk, &crc32fast::hash(&chunk).to_be_bytes()].concat(), 17)
        }
        [0xff, 0xd8, ..] => ([&[0xff, 0xfe][..], &(text.len() as u16 + 2).to_be_bytes(), text.as_bytes()].concat(), 4),
        [b'%', b'P', b'D', b'F', ..] => (format!("% {text}\n").into_bytes(), 2),
        _ => (format!("<!-- {text} -->\n").into_bytes(), 5),
    }
}

/// Where the comment is inserted into the unsigned `file`.
fn find_comment_offset(file: &[u8]) -> usize {
    let offset = match file {
        [0x89, b'P', b'N', b'G', ..] => PNG_HEADER_LENGTH,
        [0xff, 0xd8, ..] => JPEG_HEADER_LENGTH,
        // Behind the cross-reference table, no object's offset changes.
        [b'%', b'P', b'D', b'F', ..] => memmem::rfind(file, b"startxref").unwrap_or(file.len()),
        _ => file.len(),
    };
    offset.min(file.len())
}

fn format_prefix(kind: &str) -> String {
    format!("seqdet {kind} ")
}

/// A PNG, JPEG, PDF or HTML `file` with a signature of `kind`.
pub fn sign_file(file: &[u8], kind: &str) -> Vec<u8> {
    let (comment, _) = build_comment(file, &format!("{}{}", format_prefix(kind), blake3::hash(file)));
    let (head, tail) = file.split_at(find_comment_offset(file));
    [head, &comment, tail].concat()
}

/// Whether `file` is a result of [`sign_file`] for `kind`, byte for byte.
pub fn verify_file(file: &[u8], kind: &str) -> bool {
    let prefix = format_prefix(kind);
    let (comment, text_offset) = build_comment(file, &format!("{prefix}{}", blake3::hash(&[])));
    let remove_comment = || {
        let start = memmem::rfind(file, prefix.as_bytes())?.checked_sub(text_offset)?;
        Some([&file[..start], file.get(start + comment.len()..)?].concat())
    };
    remove_comment().is_some_and(|unsigned| sign_file(&unsigned, kind) == file)
}

/// As [`sign_file`], for the PDF file at `path`, which may be too large for memory.
pub fn sign_pdf_in_place(path: &Path, kind: &str) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let hash = blake3::Hasher::new().update_reader(&file)?.finalize();
    let (comment, _) = build_comment(b"%PDF", &format!("{}{hash}", format_prefix(kind)));
    let mut tail = read_tail(&mut file)?;
    let trailer = tail.split_off(memmem::rfind(&tail, b"startxref").unwrap_or(tail.len()));
    file.seek_relative(-(trailer.len() as i64))?;
    file.write_all(&[comment, trailer].concat())
}

fn read_tail(file: &mut File) -> io::Result<Vec<u8>> {
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(PDF_SUFFIX_LENGTH)))?;
    file.read_to_end(&mut tail).map(|_| tail)
}

/// Whether the image or PDF at `path` has a signature of `kind`. Reads only its ends, and does not verify the hash.
pub fn has_signature(path: &Path, kind: &str) -> bool {
    let read_signed_part = || {
        let mut file = File::open(path)?;
        let mut header = Vec::new();
        (&file).take(IMAGE_PREFIX_LENGTH).read_to_end(&mut header)?;
        if header.starts_with(b"%PDF") { read_tail(&mut file) } else { Ok(header) }
    };
    read_signed_part().is_ok_and(|bytes| memmem::find(&bytes, format_prefix(kind).as_bytes()).is_some())
}

#[cfg(test)]
mod tests {
    use image::{ImageFormat, RgbImage};

    use super::*;
    use crate::output_directory::encode_image;

    fn encode_test_images() -> [Vec<u8>; 2] {
        let image = RgbImage::from_fn(9, 5, |x, y| [x as u8 * 20, y as u8 * 40, 7].into());
        [ImageFormat::Png, ImageFormat::Jpeg].map(|format| encode_image(&image, format).unwrap())
    }

    #[test]
    fn signed_images_decode_to_the_same_pixels() {
        for file in encode_test_images() {
            let signed = sign_file(&file, "drawing");
            assert_eq!(image::load_from_memory(&signed).unwrap(), image::load_from_memory(&file).unwrap());
        }
    }

    #[test]
    fn verification_fails_for_unsigned_modified_or_other_kind() {
        let documents = [b"<html></html>\n".to_vec(), b"%PDF-1.7\nxref\nstartxref\n9\n%%EOF".to_vec()];
        for file in encode_test_images().into_iter().chain(documents) {
            let mut signed = sign_file(&file, "drawing");
            assert!(verify_file(&signed, "drawing"));
            assert!(!verify_file(&signed, "crop") && !verify_file(&file, "drawing"));
            signed[10] ^= 1;
            assert!(!verify_file(&signed, "drawing"));
        }
    }
}
