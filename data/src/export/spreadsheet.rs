//! Keeping CSV cells from being evaluated as formulas by spreadsheets.

use std::borrow::Cow;

fn starts_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// A CSV cell that a spreadsheet keeps as text: an apostrophe precedes `=`, `+`, `-` or `@`.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    if starts_like_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// The inverse of [`escape_formula`].
pub fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| starts_like_formula(text)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_escaped_reversibly_and_other_text_is_unchanged() {
        for text in ["=1+1", "+49", "-5%", "@home", "'=quoted"] {
            assert_eq!(escape_formula(text), format!("'{text}"));
            assert_eq!(unescape_formula(&escape_formula(text)), text);
        }
        for text in ["'tis", "a=b", ""] {
            assert_eq!((&*escape_formula(text), unescape_formula(text)), (text, text));
        }
    }
}
