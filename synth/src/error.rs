//! Errors from constructing a generator.

use std::io;
use std::path::PathBuf;

/// An error in a generator's configuration or in the files that it names.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SynthError {
    /// A named file or directory could not be read.
    #[error("cannot read {}: {cause}; check the path given for `{setting}`", path.display())]
    Read {
        /// The setting that names it.
        setting: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },
    /// A named file or directory has no usable content.
    #[error("{} holds no {expected}; name a file or directory that does in `{setting}`", path.display())]
    NothingUsable {
        /// The setting that names it.
        setting: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The expected kind of content.
        expected: &'static str,
    },
    /// No font has a glyph for any character of the alphabet.
    #[error("no font draws any character of the alphabet; name one that does in `fonts`")]
    NoGlyphs,
    /// No font covers an entry of `scripts`.
    #[error("no font has the letters \"{letters}\" of a corpus in `scripts`; name one that does in its `fonts`")]
    NoScriptFont {
        /// The corpus's most frequent letters.
        letters: String,
    },
    /// An entry of `scripts` has no text.
    #[error("an entry of `scripts` has no `corpus`; name a text file or directory")]
    NoScriptCorpus,
    /// `cap_height` is descending or out of range.
    #[error("`cap_height` is [{min}, {max}]; give an ascending pair between 4 and 1000 pixels")]
    CapHeight {
        /// The configured minimum.
        min: f64,
        /// The configured maximum.
        max: f64,
    },
    /// A fraction is outside 0 to 1.
    #[error("`{name}` is {value}; give a number from 0 to 1")]
    Share {
        /// The setting.
        name: &'static str,
        /// The number given.
        value: f64,
    },
}
