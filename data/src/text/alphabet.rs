//! The default alphabet, and the scripts and base letters of characters.

use unicode_normalization::char::decompose_canonical;

/// Polish, Czech, Slovak, Turkish, Hungarian, Romanian, Croatian and French letters beyond Latin-1.
const EXTENDED: &str = "ĂăĄąĆćČčĎďĐđĘęĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŤťŮůŰűŹźŻżŽžȘșȚț";
const SIGNS: &str = "€£¥¢°©®§¿¡«»±µ²³¹×•·™¼½¾≤≥₹";

/// Typographic marks, each with the ASCII character that labels it.
pub const TYPOGRAPHIC: [(char, char); 6] = [('‘', '\''), ('’', '\''), ('“', '"'), ('”', '"'), ('–', '-'), ('—', '-')];

/// Printable ASCII, the accented letters of most European languages, and common signs; no space.
///
/// ```
/// let alphabet = seqdet_data::text::alphabet::latin_alphabet();
/// assert!("DÖNERcafé€5".chars().all(|c| alphabet.contains(&c)));
/// ```
pub fn latin_alphabet() -> Vec<char> {
    let latin_1 = ('À'..='ÿ').filter(|c| c.is_alphabetic());
    ('!'..='~').chain(latin_1).chain(EXTENDED.chars()).chain(SIGNS.chars()).collect()
}

/// The character that labels a drawn one.
pub fn get_label_character(drawn: char) -> char {
    TYPOGRAPHIC.iter().find(|(mark, _)| *mark == drawn).map_or(drawn, |(_, label)| *label)
}

/// 0 for Latin letters and for characters other than letters, or else an identifier of the letter's script.
pub fn get_script_block(character: char) -> u32 {
    match character {
        ..='\u{36f}' | '\u{1e00}'..='\u{1eff}' | '\u{2000}'..='\u{2bff}' => 0,
        // Kana and Han, then Hangul.
        '\u{3040}'..='\u{9fff}' => 0x3040 >> 7,
        '\u{ac00}'..='\u{d7af}' => 0xac00 >> 7,
        '\u{400}'..='\u{52f}' => 0x400 >> 7,
        '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff20}' => 0,
        // Most other scripts have one block of 128 code points.
        _ => character as u32 >> 7,
    }
}

/// Whether two characters have the same [`get_script_block`].
pub fn is_same_script(first: char, second: char) -> bool {
    get_script_block(first) == get_script_block(second)
}

/// Whether `character` is Latin, common to all scripts, or a Cyrillic or Greek homoglyph of a Latin character.
pub fn looks_latin(character: char) -> bool {
    get_script_block(character) == 0 || "АВЕЁЗІЇКМНОРСТУХаеёіїорсухΑΒΕΖΗΙΚΜΝΟΡΤΥΧΪΫικμνορυχόίϊύ".contains(character)
}

/// The letter without its accents.
pub fn get_base_letter(letter: char) -> char {
    let mut base = None;
    decompose_canonical(letter, |part| {
        base.get_or_insert(part);
    });
    base.unwrap_or(letter)
}
