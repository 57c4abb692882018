//! Tables and running text.

use std::io::{self, Write};

use super::printable;
use crate::{Instance, Record, hierarchy};

/// A column's heading, and an instance's entry in it.
type Column = (&'static str, fn(&Instance) -> Option<String>);

const COLUMNS: [Column; 9] = [
    ("score", |instance| instance.score.map(|score| format!("{score:.2}"))),
    ("x", |instance| instance.point.map(|point| format!("{:.0}", point.x))),
    ("y", |instance| instance.point.map(|point| format!("{:.0}", point.y))),
    ("box", |instance| instance.bounds().map(|r| format!("{:.0},{:.0},{:.0},{:.0}", r.x0, r.y0, r.x1, r.y1))),
    ("paragraph", |instance| instance.paragraph.map(|number| number.to_string())),
    ("line", |instance| instance.line.map(|number| number.to_string())),
    ("label", |instance| {
        instance.text.as_ref().and(instance.label.as_deref()).map(|label| printable(label).to_string())
    }),
    ("attributes", |instance| join_fields(instance.attributes.iter().map(|(name, value)| format!("{name}={value}")))),
    ("keypoints", |instance| {
        let visible = instance.keypoints.iter().filter_map(|(name, point)| Some((name, (*point)?)));
        join_fields(visible.map(|(name, point)| format!("{name}={:.0},{:.0}", point.x, point.y)))
    }),
];

fn join_fields(fields: impl Iterator<Item = String>) -> Option<String> {
    fields.reduce(|all, next| format!("{all} {next}")).map(|text| printable(&text).to_string())
}

/// The name comes last, where its width cannot upset the columns.
pub(super) fn write_table(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let size = record.size.map(|(width, height)| format!(" ({width}x{height})")).unwrap_or_default();
    writeln!(out, "{}{size}", printable(&record.format_name()))?;
    let Some(first) = record.instances.first() else { return writeln!(out, "  nothing found") };
    let mut rows = vec![String::new(); record.instances.len() + 1];
    for (heading, entry) in COLUMNS {
        let entries: Vec<_> = record.instances.iter().map(entry).collect();
        let Some(width) = entries.iter().flatten().map(|entry| entry.len().max(heading.len())).max() else { continue };
        let cells = [heading].into_iter().chain(entries.iter().map(|entry| entry.as_deref().unwrap_or_default()));
        for (row, cell) in rows.iter_mut().zip(cells) {
            *row += &format!("  {cell:>width$}");
        }
    }
    let heading = if first.text.is_some() { "text" } else { "label" };
    let names = [heading].into_iter().chain(record.instances.iter().map(Instance::name));
    rows.iter().zip(names).try_for_each(|(row, name)| writeln!(out, "{row}  {}", printable(name)))
}

/// Arranged words have a blank line between paragraphs; objects have a line each.
pub(super) fn write_text(out: &mut impl Write, record: &Record, with_heading: bool) -> io::Result<()> {
    if with_heading {
        writeln!(out, "==> {} <==", printable(&record.format_name()))?;
    }
    if record.instances.iter().all(|instance| instance.text.is_none()) {
        return record.instances.iter().try_for_each(|object| writeln!(out, "{}", printable(object.name())));
    }
    let is_arranged = hierarchy::is_arranged(&record.instances);
    for (index, paragraph) in hierarchy::paragraphs(&record.instances).iter().enumerate() {
        if index > 0 && is_arranged {
            writeln!(out)?;
        }
        paragraph.lines.iter().try_for_each(|line| writeln!(out, "{}", printable(&line.text())))?;
    }
    Ok(())
}
