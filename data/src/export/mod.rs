//! Writing results for people and for other tools. `docs/formats.md` describes each format.

mod csv_tables;
mod estimated_boxes;
mod hiertext;
mod hocr;
mod icdar;
mod labelme;
mod spreadsheet;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::io::{self, Write};

use crate::annotations::jsonl;
use crate::{Point, Record};
pub use csv_tables::CsvSchema;
pub use labelme::make_relative_path;
pub use spreadsheet::{escape_formula, unescape_formula};

/// A format for results.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// A table for each image.
    Table,
    /// The words in reading order.
    Text,
    /// seqdet's JSON Lines.
    Jsonl,
    /// CSV with a row for each instance.
    Csv,
    /// CSV with a row for each image and class.
    Counts,
    /// One HierText JSON document.
    #[strum(serialize = "hiertext")]
    HierText,
    /// One hOCR document.
    Hocr,
    /// A LabelMe file for each image.
    #[strum(serialize = "labelme")]
    LabelMe,
    /// An ICDAR 2015 file for each image.
    Icdar,
    /// A searchable PDF for each input file, which [`SearchablePdf`](crate::document::SearchablePdf) writes.
    Pdf,
}

impl Format {
    /// What goes before and after an image's stem to name its file, if each image has one.
    pub fn file_affixes(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::LabelMe => Some(("", ".json")),
            Self::Icdar => Some(("gt_", ".txt")),
            _ => None,
        }
    }
}

/// Writes records as they come, so that nothing is held back.
pub struct Writer<W> {
    out: W,
    format: Format,
    has_headings: bool,
    csv_schema: CsvSchema,
    written: usize,
}

impl<W: Write> Writer<W> {
    /// Starts a document.
    pub fn new(mut out: W, format: Format) -> io::Result<Self> {
        match format {
            Format::HierText => out.write_all(hiertext::OPENING.as_bytes())?,
            Format::Hocr => out.write_all(hocr::OPENING.as_bytes())?,
            _ => {}
        }
        Ok(Self { out, format, has_headings: false, csv_schema: CsvSchema::default(), written: 0 })
    }

    /// Whether plain text has a heading for each image, as it needs when there are several.
    pub fn with_headings(self, has_headings: bool) -> Self {
        Self { has_headings, ..self }
    }

    /// The columns and classes of the CSV formats.
    pub fn with_csv_schema(self, csv_schema: CsvSchema) -> Self {
        Self { csv_schema, ..self }
    }

    /// Writes one image's instances, and flushes them.
    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        let needs_boxes = matches!(self.format, Format::HierText | Format::Hocr | Format::Icdar);
        let with_boxes = if needs_boxes { estimated_boxes::add_missing_boxes(record) } else { None };
        let record = with_boxes.as_ref().unwrap_or(record);
        let out = &mut self.out;
        match self.format {
            // Without headings, a form feed separates pages, as in pdftotext's output.
            Format::Text if self.written > 0 && record.page.is_some() && !self.has_headings => writeln!(out, "\x0c")?,
            Format::Table | Format::Text if self.written > 0 => writeln!(out)?,
            Format::HierText if self.written > 0 => writeln!(out, ",")?,
            Format::Csv if self.written == 0 => self.csv_schema.write_instance_header(out)?,
            Format::Counts if self.written == 0 => self.csv_schema.write_count_header(out)?,
            _ => {}
        }
        match self.format {
            Format::Table => text::write_table(out, record),
            Format::Text => text::write_text(out, record, self.has_headings),
            Format::Jsonl => jsonl::write(out, record),
            Format::Csv => self.csv_schema.write_instances(out, record),
            Format::Counts => self.csv_schema.write_counts(out, record),
            Format::HierText => hiertext::annotation(out, record),
            Format::Hocr => hocr::page(out, record, self.written),
            Format::LabelMe => labelme::write(out, record),
            Format::Icdar => icdar::write(out, record),
            Format::Pdf => Err(io::Error::other("a PDF is written from its pages, by SearchablePdf")),
        }?;
        self.written += 1;
        out.flush()
    }

    /// Ends the document.
    pub fn finish(mut self) -> io::Result<()> {
        match self.format {
            Format::HierText => self.out.write_all(hiertext::CLOSING.as_bytes())?,
            Format::Hocr => self.out.write_all(hocr::CLOSING.as_bytes())?,
            _ => {}
        }
        self.out.flush()
    }
}

/// Text with its control characters escaped, so that it keeps to its line and leaves terminals be.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
        .collect::<String>()
        .into()
}

/// A point in whole pixels.
fn round_to_pixel(point: Point) -> [i64; 2] {
    [point.x.round() as i64, point.y.round() as i64]
}

/// Text that is safe anywhere in HTML or XML.
pub(crate) fn markup(text: &str) -> String {
    html_escape::encode_quoted_attribute(&printable(text)).into_owned()
}
