//! The text layer's font: one blank glyph of fixed width for every UTF-16 code unit.

use std::fmt::Write;

use lopdf::{Dictionary, Object, ObjectId, dictionary};

use super::compress_stream;

/// The font's name, and its key in a page's resources.
pub(super) const NAME: &str = "SeqdetGlyphless";
/// Metrics in thousandths of an em. Capitals are lower than in real fonts, which makes font sizes larger:
/// extractors join lines into paragraphs only up to a pitch of about 1.5 em.
pub(super) const ADVANCE: u16 = 500;
pub(super) const CAP_HEIGHT: u16 = 600;
const ASCENT: u16 = 630;
const DESCENT: i16 = -160;

/// Creates the font's objects through `add_object`, and returns the ID of its dictionary.
pub(super) fn add_font(mut add_object: impl FnMut(Object) -> ObjectId) -> ObjectId {
    let program = build_truetype_program();
    let program = add_object(compress_stream(dictionary! { "Length1" => program.len() as i64 }, &program).into());
    let descriptor = dictionary! {
        "Type" => "FontDescriptor",
        "FontName" => NAME,
        "Flags" => 5,
        "FontBBox" => vec![0.into(), DESCENT.into(), ADVANCE.into(), ASCENT.into()],
        "ItalicAngle" => 0,
        "Ascent" => ASCENT,
        "Descent" => DESCENT,
        "CapHeight" => CAP_HEIGHT,
        "StemV" => 80,
        "FontFile2" => program,
    };
    let cid_font = dictionary! {
        "Type" => "Font",
        "Subtype" => "CIDFontType2",
        "BaseFont" => NAME,
        "CIDSystemInfo" => dictionary! {
            "Registry" => Object::string_literal("Adobe"),
            "Ordering" => Object::string_literal("Identity"),
            "Supplement" => 0,
        },
        "FontDescriptor" => add_object(descriptor.into()),
        "CIDToGIDMap" => add_object(compress_stream(Dictionary::new(), &[0, 1].repeat(1 << 16)).into()),
        "DW" => ADVANCE,
    };
    let font = dictionary! {
        "Type" => "Font",
        "Subtype" => "Type0",
        "BaseFont" => NAME,
        "Encoding" => "Identity-H",
        "DescendantFonts" => vec![add_object(cid_font.into()).into()],
        "ToUnicode" => add_object(compress_stream(Dictionary::new(), build_identity_cmap().as_bytes()).into()),
    };
    add_object(font.into())
}

/// A `ToUnicode` map from each code to the same code unit. A range may vary only its last byte.
fn build_identity_cmap() -> String {
    let mut cmap = String::from(
        "/CIDInit /ProcSet findresource begin\n12 dict begin\nbegincmap\n\
         /CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def\n\
         /CMapName /Adobe-Identity-UCS def\n/CMapType 2 def\n\
         1 begincodespacerange\n<0000> <FFFF>\nendcodespacerange\n",
    );
    for high in 0..=u8::MAX {
        _ = writeln!(cmap, "1 beginbfrange\n<{high:02X}00> <{high:02X}FF> <{high:02X}00>\nendbfrange");
    }
    cmap + "endcmap\nCMapName currentdict /CMap defineresource pop\nend\nend\n"
}

/// A TrueType file with `.notdef` and one more glyph. It has no area, but spans the em box so that viewers
/// that select by outlines find it.
fn build_truetype_program() -> Vec<u8> {
    let descent = DESCENT.cast_unsigned();
    // Each table is a sequence of big-endian 16-bit words; the OpenType specification names the fields.
    let tables: [(&[u8; 4], &[u16]); 6] = [
        (
            b"glyf",
            &[1, 0, descent, ADVANCE, ASCENT, 1, 0, 0x0101, 0, ADVANCE, descent, ASCENT + DESCENT.unsigned_abs()],
        ),
        (
            b"head",
            &[
                1, 0, 1, 0, 0, 0, 0x5F0F, 0x3CF5, 3, 1000, 0, 0, 0, 0, 0, 0, 0, 0, 0, descent, ADVANCE, ASCENT, 0, 3,
                2, 0, 0,
            ],
        ),
        (b"hhea", &[1, 0, ASCENT, descent, 0, ADVANCE, 0, 0, ADVANCE, 1, 0, 0, 0, 0, 0, 0, 0, 2]),
        (b"hmtx", &[ADVANCE, 0, ADVANCE, 0]),
        (b"loca", &[0, 0, 12]),
        (b"maxp", &[1, 0, 2, 2, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0]),
    ];
    let mut file = [1, 0, tables.len() as u16, 64, 2, 32].map(u16::to_be_bytes).concat();
    let data_offset = file.len() + 16 * tables.len();
    let mut data = Vec::new();
    for (tag, words) in tables {
        let start = data.len();
        data.extend(words.iter().flat_map(|word| word.to_be_bytes()));
        data.resize(data.len().next_multiple_of(4), 0);
        let checksum = data[start..].as_chunks().0.iter().copied().map(u32::from_be_bytes).fold(0, u32::wrapping_add);
        file.extend(tag);
        file.extend([checksum, (data_offset + start) as u32, 2 * words.len() as u32].map(u32::to_be_bytes).concat());
    }
    [file, data].concat()
}

#[cfg(test)]
mod tests {
    use skrifa::instance::{LocationRef, Size};
    use skrifa::{FontRef, GlyphId, MetadataProvider};

    use super::*;

    #[test]
    fn truetype_program_has_the_declared_metrics() {
        let program = build_truetype_program();
        let metrics = FontRef::new(&program).unwrap().glyph_metrics(Size::unscaled(), LocationRef::default());
        assert_eq!(metrics.advance_width(GlyphId::new(1)), Some(ADVANCE.into()));
        assert_eq!(metrics.bounds(GlyphId::new(1)).map(|bounds| (bounds.y_min, bounds.y_max)), Some((-160.0, 630.0)));
    }
}
