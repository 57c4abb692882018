//! Reading text files.

use std::path::Path;

use crate::Error;

/// A file's text: UTF-8, or what its byte-order mark says.
pub fn read(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::content(path, "this is not UTF-8 text; save it as UTF-8")),
    }
}

/// The lines that are not blank, trimmed, with their numbers from 1.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines())
        .flat_map(|(number, line)| line.split('\r').map(move |part| (number, part.trim())))
        .filter(|(_, line)| !line.is_empty())
}
