//! Templates for whole rows of receipts, forms and displays.
//!
//! `|` separates columns, and a leading `^` centres a row. `~` starts a placeholder: `w` is a word,
//! `W` one to three words, `p` a price, `q` a quantity, `n` a number, `d` a date, `t` a time, `h` a
//! telephone number, `c` a code, and a digit from 1 to 9 that many random digits.

use super::{Case, Corpus, codes, patterns};
use crate::random::SceneRng;

#[rustfmt::skip]
pub(crate) const RECEIPT_ITEMS: &[&str] = &[
    "~W|~p", "~W|~p", "~q ~W|~p", "~W|~q|~p", "~w|~q|~p|~p", "~q x ~p|~p", "~q X ~p|~p SR", "~q @ ~p|~p", "~q × ~p|~p",
    "~9~4|~p", "~9~4 ~w", "~9~4|~q|~p", "~W|~p S", "~W|~p T", "~6 ~W", "~q|~p|0.00|~p", "~w ~2x~3ml|~p", "~W|~p *",
    "~q pc * ~p|~p", "~W ~3g|~p", "~c ~w|~p", "~W|$~p", "~qx ~W|~p", "~w-~w ~n|~p ZR", "~7|~q|~p|~p", "~W|RM~p",
];
#[rustfmt::skip]
pub(crate) const RECEIPT_TOTALS: &[&str] = &[
    "Total :|~p", "Total|:|~p", "Total:|~p", "Subtotal|~p", "Sub Total :|~p", "Cash|~p", "Change|~p", "Change :|0.00",
    "GST @ ~1%|~p", "VAT ~2%|~p", "Tax (~1%)|~p", "Rounding Adj.|-0.0~1", "Discount|0.00", "Total Qty:|~q", "~W :|~p",
    "Total (Incl. GST) :|RM ~p", "Amount Due|$~p", "SR = ~1%|~p|~p", "Qty|Price|Amount", "Item(s) : ~q|Qty(s) : ~q",
    "Visa|************~4", "Card|XXXXXXXXXXXX~4", "~w|0|0.00", "Amt(RM)|Tax(RM)", "~W|(~p)", "~w|EUR|~2,~2",
];
#[rustfmt::skip]
pub(crate) const RECEIPT_HEADERS: &[&str] = &[
    "^~W Sdn Bhd", "^(~6-~c)", "^(Co. No. ~6-X)", "^GST ID : 00~9~1", "^(GST Reg No: 000~9)", "^Tax ID ~c", "^Tel: ~h",
    "Tel : ~h|Fax : ~h", "^No. ~2, Jalan ~w ~1/~2,", "^~5 ~W,", "^~3 ~w St.", "^Tax Invoice", "^Thank You ! ~w", "^~W",
    "Date : ~d|~t", "~d ~t", "~d|~t|~4", "Invoice No : ~c", "Receipt #: ~c", "Cashier|: ~w", "Doc No. : CS00~6", "^~9~4",
    "^*** ~W ***", "Ref: ~c", "^~W.", "~w #~3|~w: ~2", "^~w & ~w (M) ~w", "Time|: ~t",
];
#[rustfmt::skip]
pub(crate) const FORM_KEYS: &[&str] = &[
    "~w:", "~w:", "~W:", "~W", "~w :", "Date:", "Name:", "To:", "From:", "Fax No.", "~w #", "No. of ~w", "~1. ~W",
    "~w(s):", "~w/~w:", "cc:", "Re:",
];
#[rustfmt::skip]
pub(crate) const FORM_VALUES: &[&str] = &[
    "~W", "~W", "~W", "~w", "~d", "~h", "~c", "~n", "$~p", "~n ~w", "Mr. ~w", "J. R. ~w", "~w, ~w", "0", "N/A", "~t",
    "~2 ± ~1 mm", "~2 × ~2 cm", "~2 m²", "≤ ~n", "≥ ~n", "~2 µm", "~1 ½", "₹ ~p",
];
#[rustfmt::skip]
pub(crate) const CODE_KEYS: &[&str] = &[
    "ID", "ID:", "Ref", "No.", "S/N:", "SKU", "IBAN", "Key:", "Order", "Code", "commit", "~w", "~w:", "~w =", "~1",
];
#[rustfmt::skip]
pub(crate) const READINGS: &[&str] = &[
    "~2:~2", "~t", "~1.~2", "~2.~1", "~3.~1", "~2.~2", "-~2.~1", "~2", "~3", "~4", "~6", "0.~3", "00~4.~1", "~1.~3", "~p",
];
/// The formats of a table's numeric columns.
#[rustfmt::skip]
pub(crate) const CELLS: &[&str] = &[
    "~1", "~1", "0", "~q", "~2", "~3", "~p", "~n", "~1.~1", "0.~3", "~2%", "-~1.~2", "~q,~3", "~d", "~w", "~5",
];

fn sample_price(rng: &mut SceneRng) -> String {
    let cents = rng.weighted(&[(0.35, 100), (0.35, 10), (0.3, 1)]);
    let amount = (rng.log_range(40.0, 40000.0) as usize).div_ceil(cents) * cents;
    format!("{}.{:02}", amount / 100, amount % 100)
}

fn sample_date(rng: &mut SceneRng) -> String {
    let (day, month, year) = (rng.int(1, 31), rng.int(1, 12), rng.int(1970, 2035));
    let name = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * month - 3..3 * month];
    let separator = rng.pick(&['/', '/', '/', '-', '-', '.']);
    match rng.int(0, 6) {
        0..=2 => format!("{day:02}{separator}{month:02}{separator}{year}"),
        3 => format!("{month}{separator}{day}{separator}{:02}", year % 100),
        4 => format!("{year}{separator}{month:02}{separator}{day:02}"),
        5 => format!("{day:02}-{name}-{year}"),
        _ => format!("{day} {name} {year}"),
    }
}

fn sample_time(rng: &mut SceneRng) -> String {
    let time = format!("{:02}:{:02}", rng.int(0, 23), rng.int(0, 59));
    if rng.bernoulli(0.5) { format!("{time}:{:02}", rng.int(0, 59)) } else { time }
}

fn sample_word(rng: &mut SceneRng, corpus: &Corpus) -> String {
    let word = Case::Title.apply(corpus.sample_word(rng)).replace('|', "");
    if rng.bernoulli(0.25) { codes::misspell(rng, &word) } else { word }
}

/// `template` with its placeholders filled in.
pub(crate) fn expand(rng: &mut SceneRng, corpus: &Corpus, template: &str) -> String {
    let mut parts = template.split('~');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (placeholder, literal) = part.split_at(1);
        text += &match placeholder {
            "w" => sample_word(rng, corpus),
            "W" => (0..rng.int(1, 3)).map(|_| sample_word(rng, corpus)).collect::<Vec<_>>().join(" "),
            "p" => sample_price(rng),
            "q" => (rng.log_range(0.85, 14.0) as usize).to_string(),
            "n" => patterns::sample_number(rng),
            "d" => sample_date(rng),
            "t" => sample_time(rng),
            "h" => {
                let format = *rng.pick(&["0~1-~8", "0~1-~4 ~4", "(~3) ~3-~4", "+~2 ~3 ~6", "~3-~3-~4", "0~2-~7"]);
                expand(rng, corpus, format)
            }
            "c" => codes::sample_code(rng, corpus, 18),
            count => codes::sample_digits(rng, count.parse().expect("templates have only known placeholders")),
        };
        text += literal;
    }
    text
}

/// One of `templates`, expanded.
pub(crate) fn sample_row(rng: &mut SceneRng, corpus: &Corpus, templates: &[&str]) -> String {
    let template = rng.pick(templates);
    expand(rng, corpus, template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_template_expands_and_keeps_its_columns() {
        let (mut rng, corpus) = (SceneRng::new(0), Corpus::new(&[], &[]).unwrap());
        let lists =
            [RECEIPT_ITEMS, RECEIPT_TOTALS, RECEIPT_HEADERS, FORM_KEYS, FORM_VALUES, CODE_KEYS, READINGS, CELLS];
        for template in lists.concat() {
            let row = expand(&mut rng, &corpus, template);
            assert!(!row.contains('~'), "{row}");
            assert_eq!(row.matches('|').count(), template.matches('|').count(), "{row}");
        }
    }
}
