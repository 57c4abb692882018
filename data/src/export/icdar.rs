//! ICDAR 2015's text format.

use std::io::{self, Write};

use super::{printable, round_to_pixel};
use crate::{Record, geometry};

pub(super) fn write(out: &mut impl Write, record: &Record) -> io::Result<()> {
    for instance in &record.instances {
        let extent = instance.extent();
        let quad = extent[..]
            .try_into()
            .ok()
            .or_else(|| geometry::oriented_bounds(&extent, geometry::reading_direction(&extent)));
        if let Some(quad) = quad {
            let corners = quad.map(round_to_pixel).map(|[x, y]| format!("{x},{y}"));
            writeln!(out, "{},{}", corners.join(","), printable(instance.name()))?;
        }
    }
    Ok(())
}
