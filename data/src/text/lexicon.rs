//! Correcting words to their nearest entry in a list.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rapidfuzz::distance::levenshtein::BatchComparator;
use unicode_normalization::UnicodeNormalization;

use crate::score::Options;
use crate::{Character, Error, Instance, Record, geometry, text_file};

/// The distance at which the published protocol drops a word.
pub const USUAL_LIMIT: f64 = 0.4;

/// Characters are counted in this many bins, one for each Latin letter and a few more.
const BINS: usize = 32;

/// A list of words, searched by edit distance over the longer length, in any case.
#[derive(Clone, Debug, Default)]
pub struct Lexicon {
    /// What each entry is replaced by, in the list's order.
    spellings: Vec<String>,
    exact: HashMap<String, usize>,
    by_length: BTreeMap<usize, LengthBucket>,
}

/// The entries of one length.
#[derive(Clone, Debug, Default)]
struct LengthBucket {
    entries: Vec<usize>,
    /// Their characters, end to end.
    characters: Vec<char>,
    /// For each bin, how many of each entry's characters fall in it.
    counts: [Vec<u8>; BINS],
}

impl Lexicon {
    /// A lexicon of these words. Of two that are equally near, the earlier wins.
    pub fn new(words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut lexicon = Self::default();
        for spelling in words.into_iter().map(|word| word.as_ref().nfc().collect::<String>()) {
            let (folded, entry) = (spelling.to_uppercase(), lexicon.spellings.len());
            if folded.is_empty() || lexicon.exact.contains_key(&folded) {
                continue;
            }
            let bucket = lexicon.by_length.entry(folded.chars().count()).or_default();
            bucket.entries.push(entry);
            bucket.characters.extend(folded.chars());
            bucket.counts.iter_mut().zip(counts(&folded)).for_each(|(column, count)| column.push(count));
            lexicon.exact.insert(folded, entry);
            lexicon.spellings.push(spelling);
        }
        lexicon
    }

    /// Reads one entry a line. A first line that starts with `#` and holds a space opens a
    /// header of `#` lines.
    ///
    /// Each line of a pair list is an entry, a space, and the transcription that it stands for.
    pub fn open(path: &Path, pairs: Option<&Path>) -> Result<Self, Error> {
        let text = text_file::read(path)?;
        let lines = text_file::lines(&text).map(|(_, line)| line);
        let has_header = text.lines().next().is_some_and(|line| line.starts_with('#') && line.contains(' '));
        let mut lexicon = Self::new(lines.skip_while(|line| has_header && line.starts_with('#')));
        if lexicon.spellings.is_empty() {
            return Err(Error::content(path, "the lexicon is empty; put one word on each line"));
        }
        let pairs = pairs.map(text_file::read).transpose()?.unwrap_or_default();
        for (word, spelling) in text_file::lines(&pairs).filter_map(|(_, line)| line.split_once([' ', '\t'])) {
            if let Some(&entry) = lexicon.exact.get(&word.nfc().collect::<String>().to_uppercase()) {
                lexicon.spellings[entry] = spelling.trim().nfc().collect();
            }
        }
        Ok(lexicon)
    }

    /// Reads an image's own lexicon from a directory: `voc_STEM.txt`, `new_voc_STEM.txt`, `STEM.txt`
    /// or `NAME.txt`, with the pair list `pair_voc_STEM.txt` if there is one.
    pub fn for_image(directory: &Path, image: &Path) -> Result<Self, Error> {
        let [stem, name] =
            [image.file_stem(), image.file_name()].map(|part| part.unwrap_or_default().to_string_lossy());
        let existing = |name: String| Some(directory.join(name + ".txt")).filter(|path| path.is_file());
        let path = [format!("voc_{stem}"), format!("new_voc_{stem}"), stem.to_string(), name.to_string()]
            .into_iter()
            .find_map(existing);
        let path =
            path.ok_or_else(|| Error::content(directory, format!("no lexicon for {name}; add voc_{stem}.txt")))?;
        Self::open(&path, existing(format!("pair_voc_{stem}")).as_deref())
    }

    /// The "full" lexicon: every word that is scored in a data set.
    pub fn of_labels(records: &[Record], options: Options) -> Self {
        let as_written = Options { case_sensitive: true, ..options };
        Self::new(
            records.iter().flat_map(|record| &record.instances).filter_map(|label| as_written.get_expected_text(label)),
        )
    }

    /// The nearest entry, if its distance is below `limit`.
    pub fn nearest(&self, word: &str, limit: f64) -> Option<&str> {
        let word = word.to_uppercase();
        if let Some(&entry) = self.exact.get(&word) {
            return Some(&self.spellings[entry]);
        }
        let (length, counts, comparator) = (word.chars().count(), counts(&word), BatchComparator::new(word.chars()));
        let mut buckets: Vec<_> = self.by_length.iter().collect();
        buckets.sort_by_key(|(other, _)| other.abs_diff(length));
        // The distance and the entry; nothing at the limit itself comes before entry 0.
        let mut best = (limit, 0);
        for (&other, bucket) in buckets {
            let longer = length.max(other);
            // An entry is at least this far if only `shared` characters are in both words.
            let bound = |shared: usize| (longer - shared) as f64 / longer as f64;
            let max_shared = length.min(other);
            if bound(max_shared) > best.0 {
                continue;
            }
            let shared = bucket.shared(&counts);
            for level in (0..=max_shared.min(255)).rev() {
                let bound = bound(if level == 255 { max_shared } else { level });
                if bound > best.0 {
                    break;
                }
                for index in memchr::memchr_iter(level as u8, &shared) {
                    let entry = bucket.entries[index];
                    if (bound, entry) < best {
                        let edits = comparator.distance(bucket.characters[index * other..][..other].iter().copied());
                        let found = (edits as f64 / longer as f64, entry);
                        best = if found < best { found } else { best };
                    }
                }
            }
        }
        (best.0 < limit).then(|| self.spellings[best.1].as_str())
    }

    /// Replaces each word by its nearest entry, and drops those at `limit` or further from all.
    pub fn correct(&self, instances: &mut Vec<Instance>, limit: f64) {
        instances.retain_mut(|instance| {
            let Some(text) = &instance.text else { return true };
            self.nearest(text, limit).map(|entry| replace_text(instance, entry)).is_some()
        });
    }
}

impl LengthBucket {
    /// At most how many characters each entry shares with a word; 255 stands for that or more.
    fn shared(&self, word: &[u8; BINS]) -> Vec<u8> {
        let mut shared = vec![0_u8; self.entries.len()];
        for (column, &count) in self.counts.iter().zip(word).filter(|(_, count)| **count > 0) {
            shared.iter_mut().zip(column).for_each(|(sum, &own)| *sum = sum.saturating_add(own.min(count)));
        }
        shared
    }
}

fn counts(word: &str) -> [u8; BINS] {
    let mut counts = [0_u8; BINS];
    for bin in word.chars().map(|character| character as usize % BINS) {
        counts[bin] = counts[bin].saturating_add(1);
    }
    counts
}

/// Changes a word's text. If its length changes, the characters share its outline evenly.
fn replace_text(word: &mut Instance, text: &str) {
    let count = text.chars().count();
    let mut quads: Vec<_> = word.chars.iter().map(|character| character.quad).collect();
    if !quads.is_empty() && quads.len() != count {
        let (top, bottom) = geometry::edges(&geometry::outline_of(&word.chars));
        let at = |edge, index: usize| geometry::interpolate_polyline(edge, index as f64 / count as f64);
        quads = (0..count)
            .map(|index| [at(&top, index), at(&top, index + 1), at(&bottom, index + 1), at(&bottom, index)])
            .collect();
    }
    word.chars = text.chars().zip(quads).map(|(text, quad)| Character { text, quad }).collect();
    word.text = Some(text.to_owned());
    if let Some(details) = &mut word.hierarchy {
        details.line_text = None;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rapidfuzz::distance::levenshtein::normalized_distance;

    use super::*;
    use crate::testing::{seeded, word};

    #[test]
    fn near_words_are_corrected_and_those_at_the_limit_dropped() {
        let mut words = vec![word("C0FFEE", 0., 0.), word("hoxxe", 0., 0.)];
        Lexicon::new(["coffee", "house"]).correct(&mut words, USUAL_LIMIT);
        assert_eq!(words.iter().map(Instance::name).collect::<Vec<_>>(), ["coffee"]);
    }

    #[test]
    fn an_image_has_its_own_lexicon_and_pair_list() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("voc_img_1.txt"), "\u{feff}# a comment\r\nJOES\r\n").unwrap();
        std::fs::write(directory.path().join("pair_voc_img_1.txt"), "JOES Joe's\n").unwrap();
        let lexicon = Lexicon::for_image(directory.path(), "x/img_1.jpg".as_ref()).unwrap();
        assert_eq!(lexicon.nearest("# a comment", f64::INFINITY), Some("Joe's"));
        assert!(Lexicon::for_image(directory.path(), "img_2.jpg".as_ref()).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn search_matches_exhaustive_search(entries in prop::collection::vec("[A-E1É]{1,7}", 1..40), word in "[A-F1É]{0,8}") {
            let distance = |entry: &&String| normalized_distance(entry.chars(), word.chars());
            let expected = entries.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
            let lexicon = Lexicon::new(&entries);
            prop_assert_eq!(lexicon.nearest(&word, f64::INFINITY), expected.map(String::as_str));
        }
    }
}
