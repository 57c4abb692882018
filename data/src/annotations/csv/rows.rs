//! Reading a table's rows, and checking the quotes that the lenient CSV reader accepts.

use csv::{ReaderBuilder, StringRecord};

use crate::annotations::parse_context::Problem;

pub(super) struct Row<'a> {
    pub fields: StringRecord,
    /// The byte offset in the file.
    pub offset: usize,
    source: &'a str,
}

pub(super) fn read_rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row<'_>> {
    let mut reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let mut record = StringRecord::new();
    std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        // Flexible rows of valid UTF-8 cannot fail.
        reader.read_record(&mut record).ok().filter(|&has_row| has_row)?;
        let end = reader.position().byte() as usize;
        let source = text.get(start..end).unwrap_or_default().trim_start_matches(['\r', '\n']);
        Some(Row { fields: record.clone(), offset: end - source.len(), source })
    })
}

impl Row<'_> {
    /// Fails if a quoted field is not closed before its delimiter, or has absorbed other rows.
    pub fn check_quotes(&self, delimiter: u8, column_count: usize) -> Result<(), Problem> {
        if !self.source.contains('"') {
            return Ok(());
        }
        let problem =
            || "a quote is not closed at the end of its field; close it, and double any quote in the text".into();
        let delimiter = char::from(delimiter);
        let mut rest = self.source.trim_end();
        while !rest.is_empty() {
            if let Some(mut quoted) = rest.strip_prefix('"') {
                rest = loop {
                    let (_, after) = quoted.split_once('"').ok_or_else(problem)?;
                    match after.strip_prefix('"') {
                        Some(after_escape) => quoted = after_escape,
                        None => break after.trim_start_matches(' '),
                    }
                };
                if !rest.is_empty() && !rest.starts_with(delimiter) {
                    return Err(problem());
                }
            }
            rest = rest.split_once(delimiter).map_or("", |(_, rest)| rest);
        }
        let is_row = |line: &str| line.matches(delimiter).count() + 1 >= column_count.max(2);
        if self.fields.iter().any(|field| field.split(['\n', '\r']).skip(1).any(is_row)) {
            Err(problem())
        } else {
            Ok(())
        }
    }
}
