//! Page ranges, as `--pages` takes them.

use std::ops::RangeInclusive;
use std::str::FromStr;

/// A set of page numbers from 1, parsed from a list such as `1-3,7,10-`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageSelection(Vec<RangeInclusive<u32>>);

impl PageSelection {
    /// Whether `page` is selected.
    pub fn contains(&self, page: u32) -> bool {
        self.0.iter().any(|range| range.contains(&page))
    }
}

impl FromStr for PageSelection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse_range = |item: &str| {
            let range = match item.split_once(['-', '–']).map(|(first, last)| (first.trim(), last.trim())) {
                Some((first, "")) => first.parse().ok()?..=u32::MAX,
                Some((first, last)) => first.parse().ok()?..=last.parse().ok()?,
                None => item.parse().ok()?..=item.parse().ok()?,
            };
            (*range.start() > 0 && !range.is_empty()).then_some(range)
        };
        let make_error =
            |item| format!("{item:?} is not a page or an ascending range from 1; write a list such as 1-3,7,10-");
        let ranges = text.split(',').map(str::trim).map(|item| parse_range(item).ok_or_else(|| make_error(item)));
        ranges.collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_pages_and_ranges_parse() {
        let selection: PageSelection = "7, 2 - 3,10-".parse().unwrap();
        assert_eq!((1..=11).filter(|&page| selection.contains(page)).collect::<Vec<_>>(), [2, 3, 7, 10, 11]);
    }

    #[test]
    fn invalid_items_are_rejected() {
        for text in ["", "0", "3-2", "-3", "1,,2", "a", "1-2-3"] {
            assert!(text.parse::<PageSelection>().is_err(), "{text}");
        }
    }
}
