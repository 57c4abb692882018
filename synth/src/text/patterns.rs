//! Words that no dictionary holds: numbers, prices, dates, addresses and codes.

use super::{Case, Corpus};
use crate::random::SceneRng;

/// In a template `9` is a digit, `1` a digit other than zero, `A` a capital, `~` a word and `¤` a currency.
const NUMBERS: &[&str] = &[
    "9", "1", "19", "19", "19", "199", "199", "1999", "1999", "19999", "999999", "2099", "2029", "19%", "10%", "-10%",
    "1.9", "1,999", "1A", "A1", "A19", "19A", "#19", "No.19", "1th", "19th", "199g", "1kg", "190ml", "1km", "19m",
    "19°C", "1/1", "1x", "(1)", "1.", "19+", "19-19", "19.9", "19.9%", "9.9g", "19g", "1mg", "9.9.", "[19]", "0", "0",
    "9", "10", "100", "1000", "0.9", "009", "-19", "±0.9", "19µm", "19m²", "1m³", "19×19", "≤19", "≥19", "1½", "1¼",
    "1¾", "1,000",
];
const PRICES: &[&str] = &[
    "1.99", "1.99", "19.99", "19.90", "1,99", "199.00", "0.99", "1.00", "¤1", "¤19", "¤1.99", "¤19.90", "¤199",
    "1,99¤", "19¤", "1,999.99", "-1.99", "19¢", "0.00", "10.00", "₹199",
];
const CODES: &[&str] = &[
    "199-9999",
    "199-199-9999",
    "(199)",
    "09-19999999",
    "+19",
    "0999",
    "1-800-199-9999",
    "1:99",
    "19:99",
    "09:99:99",
    "1am",
    "1pm",
    "1:30pm",
    "1am-1pm",
    "19/09/2029",
    "2029-09-19",
    "19.09.99",
    "AA999",
    "AAA-9999",
    "A9A9",
    "AA19AAA",
    "99A99",
    "9999999999",
    "A.A.",
    "A&A",
    "A/A",
    "v1.9.9",
];
const ADDRESSES: &[&str] = &[
    "www.~.com",
    "www.~.com",
    "~.com",
    "~.org",
    "~.co.uk",
    "~.de",
    "~.net",
    "~@~.com",
    "info@~.org",
    "http://~.com",
    "https://~.org/~",
    "@~",
    "#~",
    "~_~",
    "~.pdf",
    "~()",
    "~=9",
    "/~/~",
];
/// What joins the parts of a name in a program, a file or an address. Without a separator, the next part has a capital.
const SEPARATORS: &[&str] =
    &["", "", "", ".", ".", ".", "_", "_", "_", "-", "-", "/", "/", "::", ":", "=", "\\", "(", "@"];
/// Punctuation around such a name.
const CODE_MARKS: &[&str] = &[
    "~",
    "~",
    "~",
    "~",
    "~",
    "~",
    "~()",
    "~)",
    "~,",
    "~;",
    "~[9]",
    "([~])",
    "~]",
    "--~",
    "--~",
    "-A",
    "-A9",
    "$~",
    "%~%",
    "<~>",
    "{~}",
    "'~'",
    "\"~\"",
    "`~`",
    ".~",
    "/~",
    "~++",
    "~9",
    "~_19",
    "&~",
    "*~",
    "https://~",
];
/// Units, and other short words that stand beside numbers.
const UNITS: &[&str] =
    &["g", "g", "mg", "kg", "ml", "l", "oz", "lb", "m", "cm", "x", "a", "p", "kJ", "MB", "EUR", "A", "B"];
/// Punctuation around a word.
const MARKS: &[&str] = &[
    "~.", "~.", "~,", "~,", "~!", "~!", "~:", "~:", "~?", "~'s", "~'s", "~’s", "~-~", "~-~", "~/~", "(~)", "\"~\"",
    "“~”", "'~'", "~...", "~;", "~*", "~®", "[~]", "~&~", "~-", "«~»", "\"~", "~\"", "~\",", "(~", "~)", "~),", "~).",
    "~.", "~,", "~™", "~—~",
];

fn expand(rng: &mut SceneRng, templates: &[&str], mut word: impl FnMut(&mut SceneRng) -> String) -> String {
    let mut text = String::new();
    for c in rng.pick(templates).chars() {
        match c {
            '9' => text.push(char::from(b'0' + rng.int(0, 9) as u8)),
            '1' => text.push(char::from(b'0' + rng.int(1, 9) as u8)),
            'A' => text.push(char::from(b'A' + rng.int(0, 25) as u8)),
            '¤' => text.push(*rng.pick(&['$', '$', '$', '€', '€', '£', '£', '¥'])),
            '~' => text.push_str(&word(rng)),
            other => text.push(other),
        }
    }
    text
}

pub(crate) fn sample_number(rng: &mut SceneRng) -> String {
    expand(rng, NUMBERS, |_| String::new())
}

pub(crate) fn sample_price(rng: &mut SceneRng) -> String {
    expand(rng, PRICES, |_| String::new())
}

/// A telephone number, time, date or serial number.
pub(crate) fn sample_short_code(rng: &mut SceneRng) -> String {
    expand(rng, CODES, |_| String::new())
}

/// A web or e-mail address, or a name from a computer.
pub(super) fn sample_address(rng: &mut SceneRng, corpus: &Corpus) -> String {
    expand(rng, ADDRESSES, |rng| corpus.sample_word(rng).to_lowercase().chars().take(9).collect())
}

/// A name as programs, files and addresses have them, of up to three words.
pub(crate) fn sample_identifier(rng: &mut SceneRng, corpus: &Corpus) -> String {
    expand(rng, CODE_MARKS, |rng| {
        let mut name = String::new();
        let case = rng.weighted(&[(0.75, Case::Lower), (0.12, Case::Upper), (0.13, Case::Title)]);
        for part in 0..rng.int(1, 3) {
            let separator = (part > 0).then(|| *rng.pick(SEPARATORS));
            let case = if separator == Some("") { Case::Title } else { case };
            name.extend(separator);
            name.extend(case.apply(corpus.sample_word(rng)).chars().take(rng.int(2, 8)));
        }
        name
    })
}

pub(crate) fn sample_unit(rng: &mut SceneRng) -> String {
    (*rng.pick(UNITS)).to_owned()
}

pub(crate) fn sample_punctuated(rng: &mut SceneRng, corpus: &Corpus) -> String {
    expand(rng, MARKS, |rng| corpus.sample_word(rng).chars().take(12).collect())
}
