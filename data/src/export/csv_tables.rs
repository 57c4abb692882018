//! CSV with a row for each instance, which reads back as labels, or with a row for each class's count.

use std::io::{self, Write};

use super::{escape_formula, printable};
use crate::score::count_classes;
use crate::{Instance, Record};

/// What the CSV formats need to know before the first record.
#[derive(Clone, Debug)]
pub struct CsvSchema {
    /// Whether there is a `page` column.
    pub has_pages: bool,
    /// Whether there is a `text` column.
    pub has_text: bool,
    /// Whether there is a `label` column.
    pub has_labels: bool,
    /// Whether there are the columns `xmin`, `ymin`, `xmax` and `ymax`.
    pub has_boxes: bool,
    /// The classes whose count is written even where it is 0.
    pub classes: Vec<String>,
}

impl Default for CsvSchema {
    /// Every column.
    fn default() -> Self {
        Self { has_pages: true, has_text: true, has_labels: true, has_boxes: true, classes: Vec::new() }
    }
}

/// A column's heading, and an instance's cell in it.
type Column = (&'static str, fn(&Instance) -> Option<String>);

fn format_text(text: &str) -> String {
    escape_formula(&printable(text)).into_owned()
}

fn format_coordinate(value: Option<f64>) -> Option<String> {
    value.map(|value| format!("{value:.1}"))
}

impl CsvSchema {
    fn list_columns(&self) -> Vec<Column> {
        let mut columns: Vec<Column> = vec![
            ("x", |instance| format_coordinate(instance.point.map(|point| point.x))),
            ("y", |instance| format_coordinate(instance.point.map(|point| point.y))),
        ];
        if self.has_text {
            columns.push(("text", |instance| instance.text.as_deref().map(format_text)));
        }
        if self.has_labels {
            columns.push(("label", |instance| instance.label.as_deref().map(format_text)));
        }
        columns.push(("score", |instance| instance.score.map(|score| format!("{score:.3}"))));
        if self.has_boxes {
            columns.push(("xmin", |instance| format_coordinate(instance.bounds().map(|rect| rect.x0))));
            columns.push(("ymin", |instance| format_coordinate(instance.bounds().map(|rect| rect.y0))));
            columns.push(("xmax", |instance| format_coordinate(instance.bounds().map(|rect| rect.x1))));
            columns.push(("ymax", |instance| format_coordinate(instance.bounds().map(|rect| rect.y1))));
        }
        columns
    }

    /// Writes each of `rows` after the cells `image` and, if there is such a column, `page`.
    fn write_rows(
        &self,
        out: &mut impl Write,
        [image, page]: [&str; 2],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> io::Result<()> {
        // The CSV writer's errors lose their kind, by which callers recognise a closed pipe.
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in rows {
            let prefix = [image].into_iter().chain(self.has_pages.then_some(page));
            writer.write_record(prefix.chain(row.iter().map(String::as_str)))?;
        }
        out.write_all(&writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }

    fn write_record_rows(
        &self,
        out: &mut impl Write,
        record: &Record,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> io::Result<()> {
        let page = record.page.map(|page| page.to_string()).unwrap_or_default();
        self.write_rows(out, [&format_text(&record.image.to_string_lossy()), &page], rows)
    }

    pub(super) fn write_instance_header(&self, out: &mut impl Write) -> io::Result<()> {
        let headings = self.list_columns().into_iter().map(|(heading, _)| heading.to_owned());
        self.write_rows(out, ["image", "page"], [headings.collect()])
    }

    /// An image without instances has one row that only names it, so that it reads back as a negative example.
    pub(super) fn write_instances(&self, out: &mut impl Write, record: &Record) -> io::Result<()> {
        let columns = self.list_columns();
        let empty = record.instances.is_empty().then(Instance::default);
        let format_row =
            |instance| columns.iter().map(|(_, format_cell)| format_cell(instance).unwrap_or_default()).collect();
        self.write_record_rows(out, record, record.instances.iter().chain(&empty).map(format_row))
    }

    pub(super) fn write_count_header(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_rows(out, ["image", "page"], [vec!["class".into(), "count".into()]])
    }

    pub(super) fn write_counts(&self, out: &mut impl Write, record: &Record) -> io::Result<()> {
        let counts = count_classes(&self.classes, &record.instances).into_iter();
        self.write_record_rows(out, record, counts.map(|(class, count)| vec![format_text(&class), count.to_string()]))
    }
}
