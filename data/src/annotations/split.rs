//! Recognising splits by name, and choosing one, so that test data does not leak into training.

use std::path::Path;

/// The part that is read of a data set with splits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
pub enum Split {
    /// The training split, else `trainval`.
    #[default]
    #[strum(serialize = "train")]
    Training,
    /// The validation split, else the test split.
    #[strum(serialize = "val")]
    HeldOut,
    /// The test split.
    #[strum(serialize = "test")]
    Test,
    /// Every split.
    #[strum(serialize = "all")]
    All,
}

/// A split as a data set names it. Where names disagree, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SplitName {
    TrainVal,
    Train,
    Val,
    Test,
}

impl SplitName {
    /// The split of which `word` is a name, in any case: `Train`, `valid`, `testset`.
    pub fn parse(word: &str) -> Option<Self> {
        if !matches!(
            word.as_bytes(),
            [b'c' | b'd' | b'e' | b'h' | b't' | b'v' | b'C' | b'D' | b'E' | b'H' | b'T' | b'V', _, _, ..]
        ) {
            return None;
        }
        let word = word.to_ascii_lowercase();
        // The SPTS release has `ctwtrain_text_image`.
        let word = word.strip_prefix("ctw").unwrap_or(&word);
        let suffixes = ["dataset", "set", "data", "images", "labels", "gt"];
        match suffixes.iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word) {
            "trainval" => Some(Self::TrainVal),
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" | "validate" | "dev" => Some(Self::Val),
            "test" | "testing" | "tests" | "eval" | "evaluation" | "holdout" | "heldout" => Some(Self::Test),
            _ => None,
        }
    }

    /// The split that a word of a file or directory name stands for: `ic15_train`, `val2017`, `MyTestSet`.
    pub fn find_in(name: &str) -> Option<Self> {
        let names: Vec<_> = split_words(name).filter_map(Self::parse).collect();
        match (names.iter().min()?, names.iter().max()?) {
            (Self::Train | Self::TrainVal, Self::Val) => Some(Self::TrainVal),
            // Such as `train_test_split`.
            (Self::Train | Self::TrainVal, Self::Test) => None,
            (_, &max) => Some(max),
        }
    }

    /// The split that the last component of `path` names.
    pub fn find_in_file_name(path: &Path) -> Option<Self> {
        Self::find_in(&path.file_name()?.to_string_lossy())
    }

    /// The split that the innermost of the last `depth` components of `directory` with one names.
    pub fn find_innermost(directory: &Path, depth: usize) -> Option<Self> {
        directory.ancestors().take(depth).find_map(Self::find_in_file_name)
    }

    pub fn is_held_out(self) -> bool {
        self >= Self::Val
    }

    /// Whether an image of one split cannot be an image of the other.
    pub fn are_disjoint(first: Option<Self>, second: Option<Self>) -> bool {
        match (first.min(second), first.max(second)) {
            (Some(Self::TrainVal), max) => max == Some(Self::Test),
            (Some(min), Some(max)) => min != max,
            _ => false,
        }
    }
}

/// The runs of letters in a name, also divided where camel case starts a word.
pub(super) fn split_words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphabetic()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            let starts_word = |&index: &usize| {
                bytes[index].is_ascii_uppercase()
                    && (bytes[index - 1].is_ascii_lowercase()
                        || bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase))
            };
            let (word, tail) = rest.split_at((1..bytes.len()).find(starts_word).unwrap_or(bytes.len()));
            rest = tail;
            (!word.is_empty()).then_some(word)
        })
    })
}

/// The items that a request for a split keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SplitFilter {
    All,
    /// Those of one split; for `None`, those of no split.
    Only(Option<SplitName>),
}

impl SplitFilter {
    pub fn keeps(self, name: Option<SplitName>) -> bool {
        self == Self::All || self == Self::Only(name)
    }
}

impl Split {
    /// The filter for a data set that has the splits for which `is_present` holds.
    pub(super) fn choose_filter(self, is_present: impl FnMut(&SplitName) -> bool) -> SplitFilter {
        use SplitName::{Test, Train, TrainVal, Val};
        if self == Self::All {
            return SplitFilter::All;
        }
        let present: Vec<_> = [Train, TrainVal, Val, Test].into_iter().filter(is_present).collect();
        let held_out = present.iter().copied().find(|name| name.is_held_out());
        match (self, &present[..]) {
            (_, []) | (Self::Training | Self::HeldOut, [Train] | [TrainVal]) => SplitFilter::All,
            (Self::Training, [first, ..]) => SplitFilter::Only(Some(*first).filter(|name| !name.is_held_out())),
            (Self::HeldOut, _) if held_out.is_none() => SplitFilter::Only(Some(Train)),
            (Self::HeldOut, _) => SplitFilter::Only(held_out),
            _ => SplitFilter::Only(Some(Test)),
        }
    }
}
