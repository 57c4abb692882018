//! Filters out fonts and glyphs that do not depict their characters.

use std::collections::BTreeMap;

use fontdb::FaceInfo;
use seqdet_data::text::alphabet::get_base_letter;

use super::{DisplayKind, Glyph};

/// Parts of the names of fonts whose letter slots hold something else.
const NOT_TEXT: [&str; 30] = [
    "symbol", "dingb", "dings", "d050000l", "math", "barcode", "braille", "keyboard", "keycap", "icon", "emoji",
    "awesome", "ornament", "initials", "arrows", "music", "marlett", "cmex", "cmsy", "cmmi", "msam", "msbm", "esint",
    "wasy", "stmary", "rsfs", "flourish", "guides", "tscu", "lignes",
];

/// Whether a face's name does not mark it as a symbol font.
pub(super) fn is_text(info: &FaceInfo) -> bool {
    let name = format!("{} {}", super::family(info), info.post_script_name).to_lowercase();
    !NOT_TEXT.iter().any(|part| name.contains(part))
}

/// Whether a face is a default of common operating systems, or metrically compatible with one.
pub(super) fn is_common(info: &FaceInfo) -> bool {
    const NAME_PREFIXES: [&str; 13] = [
        "arial",
        "carlito",
        "courier",
        "dejavu",
        "freemono",
        "freesans",
        "freeserif",
        "helvetica",
        "liberation",
        "nimbus",
        "open sans",
        "roboto",
        "times",
    ];
    let name = super::family(info).to_lowercase();
    NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The kind of display that a face imitates, according to its name.
pub(super) fn get_display_kind(info: &FaceInfo) -> Option<DisplayKind> {
    const NAME_PREFIXES: [(&str, DisplayKind); 5] = [
        ("dseg7", DisplayKind::SevenSegment),
        ("dseg14", DisplayKind::FourteenSegment),
        ("doto", DisplayKind::DotMatrix),
        ("dotgothic", DisplayKind::DotMatrix),
        ("vt323", DisplayKind::DotMatrix),
    ];
    let name = super::family(info).to_lowercase();
    NAME_PREFIXES.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, kind)| kind)
}

/// Removes the glyphs that would be wrongly labelled.
pub(super) fn remove_invalid_glyphs(glyphs: &mut BTreeMap<char, Glyph>) {
    let same = |a: &Glyph, b: &Glyph| a.shape.points() == b.shape.points();
    let top = |c| glyphs.get(&c).map(|glyph| -glyph.ink.y0);
    let descends = |c| glyphs.get(&c).is_some_and(|glyph| glyph.ink.y1 > 0.12);
    // Real lower case has ascenders above its x-height, or descenders; small capitals have neither.
    let ascends = top('h').zip(top('n')).is_none_or(|(h, n)| h > n + 0.07);
    let only_capitals = !ascends && !descends('p');
    let are_identical = |a, b| glyphs.get(&a).zip(glyphs.get(&b)).is_some_and(|(a, b)| same(a, b));
    let only_lower_case = !only_capitals && are_identical('H', 'h') && are_identical('R', 'r');
    let invalid: Vec<char> = (glyphs.iter())
        .filter(|&(&c, glyph)| {
            let duplicates = glyphs.values().filter(|other| other.ink == glyph.ink && same(other, glyph));
            let is_placeholder = duplicates.count() > 5;
            let lacks_accent = get_base_letter(c) != c && are_identical(c, get_base_letter(c));
            let wrong_case = if c.is_lowercase() { only_capitals } else { c.is_uppercase() && only_lower_case };
            // Some fonts hold a dingbat in the bullet's slot.
            let is_dingbat = c == '•' && (glyph.shape.contour_count() > 1 || glyph.ink.width() > 0.65);
            is_placeholder || is_dingbat || lacks_accent || wrong_case
        })
        .map(|(&c, _)| c)
        .collect();
    glyphs.retain(|c, _| !invalid.contains(c));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fonts::Face;

    /// What is left of a font that draws each slot with the paired character.
    fn list_valid_glyphs(slots: &str, drawn: &str) -> String {
        let face = Face::read(dejavu::sans::regular(), 0, &crate::latin_alphabet()).unwrap();
        let glyph = |c| face.glyph(c).unwrap().clone();
        let mut glyphs = slots.chars().zip(drawn.chars().map(glyph)).collect();
        remove_invalid_glyphs(&mut glyphs);
        glyphs.into_keys().collect()
    }

    #[test]
    fn glyphs_of_the_wrong_case_are_removed() {
        assert_eq!(list_valid_glyphs("HRhnpr", "HRhnpr"), "HRhnpr");
        assert_eq!(list_valid_glyphs("HRhnpr", "HRHNPR"), "HR");
        assert_eq!(list_valid_glyphs("HRhnpr", "hrhnpr"), "hnpr");
    }

    #[test]
    fn placeholder_and_unaccented_glyphs_are_removed() {
        assert_eq!(list_valid_glyphs("eéè123456", "eeè??????"), "eè");
    }
}
