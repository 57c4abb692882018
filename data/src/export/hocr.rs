//! hOCR: XHTML with boxes in `title` attributes.

use std::io::{self, Write};

use super::markup;
use crate::{Point, Record, geometry, hierarchy};

pub(super) const OPENING: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title>seqdet</title>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
<meta name="ocr-system" content="seqdet"/>
<meta name="ocr-capabilities" content="ocr_page ocr_par ocr_line ocrx_word ocrp_wconf"/>
</head>
<body>
"#;
pub(super) const CLOSING: &str = "</body>\n</html>\n";

pub(super) fn page(out: &mut impl Write, record: &Record, number: usize) -> io::Result<()> {
    let (width, height) = record.size.unwrap_or((u32::MAX, u32::MAX));
    let bbox = |points: &[Point]| {
        let rect = geometry::bounds(points).unwrap_or_default().expand();
        let (x, y) = (|x: f64| (x as u32).min(width), |y: f64| (y as u32).min(height));
        format!("bbox {} {} {} {}", x(rect.x0), y(rect.y0), x(rect.x1), y(rect.y1))
    };
    let image = markup(&record.image.to_string_lossy());
    let whole = record.size.map(|_| format!("; bbox 0 0 {width} {height}")).unwrap_or_default();
    let physical_page = record.page.map_or(number, |page| page.saturating_sub(1) as usize);
    writeln!(
        out,
        "<div class='ocr_page' id='page_{}' title='image \"{image}\"{whole}; ppageno {physical_page}'>",
        number + 1
    )?;
    for paragraph in hierarchy::paragraphs(&record.instances) {
        writeln!(out, " <p class='ocr_par' title='{}'>", bbox(&paragraph.outline()))?;
        for line in &paragraph.lines {
            writeln!(out, "  <span class='ocr_line' title='{}'>", bbox(&line.outline()))?;
            for word in &line.words {
                let title = format!("{}; x_wconf {:.0}", bbox(&word.extent()), 100.0 * word.confidence());
                writeln!(out, "   <span class='ocrx_word' title='{title}'>{}</span>", markup(word.name()))?;
            }
            writeln!(out, "  </span>")?;
        }
        writeln!(out, " </p>")?;
    }
    writeln!(out, "</div>")
}
