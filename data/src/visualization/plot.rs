//! Charts as SVG.

use std::ops::Range;

use plotters::prelude::*;

const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];

/// A line chart of named series. Points that are not finite are left out.
pub fn lines(title: &str, x_label: &str, y_label: &str, series: &[(String, Vec<(f64, f64)>)]) -> String {
    chart([title, x_label, y_label], series, true)
}

/// A scatter chart of named series. Points that are not finite are left out.
pub fn scatter(title: &str, x_label: &str, y_label: &str, series: &[(String, Vec<(f64, f64)>)]) -> String {
    chart([title, x_label, y_label], series, false)
}

fn chart(texts: [&str; 3], series: &[(String, Vec<(f64, f64)>)], joined: bool) -> String {
    let mut svg = String::new();
    render(&mut svg, texts, series, joined).expect("drawing into a string cannot fail");
    svg
}

fn render(
    svg: &mut String,
    [title, x_label, y_label]: [&str; 3],
    series: &[(String, Vec<(f64, f64)>)],
    joined: bool,
) -> Result<(), Box<dyn std::error::Error>> {
    let is_finite = |&(x, y): &(f64, f64)| x.abs() + y.abs() < 1e100;
    let all = || series.iter().flat_map(|(_, points)| points).copied().filter(is_finite);
    let area = SVGBackend::with_string(svg, (720, 440)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 22))
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(range(all().map(|point| point.0)), range(all().map(|point| point.1)))?;
    let font = ("sans-serif", 16);
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(font)
        .x_desc(x_label)
        .y_desc(y_label)
        .draw()?;
    for ((name, points), &colour) in series.iter().zip(COLOURS.iter().cycle()) {
        let points = points.iter().copied().filter(is_finite);
        let drawn = if joined && points.clone().count() > 1 {
            chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?
        } else {
            chart.draw_series(points.map(|point| Circle::new(point, 5, colour.filled())))?
        };
        drawn.label(name).legend(move |(x, y)| Circle::new((x + 10, y), 5, colour.filled()));
    }
    if series.len() > 1 {
        let corner = SeriesLabelPosition::UpperRight;
        chart.configure_series_labels().position(corner).label_font(font).background_style(WHITE.mix(0.8)).draw()?;
    }
    Ok(area.present()?)
}

/// An axis with a margin around the values, never of zero length.
fn range(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) =
        values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
    let scale = low.abs().max(high.abs());
    let margin = if high - low > 1e-9 * scale.max(1e-9) { 0.04 * (high - low) } else { 0.5_f64.max(0.05 * scale) };
    low - margin..high + margin
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_series_make_well_formed_svg() {
        let series = [("a<b".to_owned(), vec![(0.0, 1.0), (1.0, f64::NAN), (2.0, 1.0)]), ("&".to_owned(), vec![])];
        for svg in [lines("<loss>", "x", "y", &series), scatter("t", "x", "y", &series), lines("t", "x", "y", &[])] {
            assert!(roxmltree::Document::parse(&svg).unwrap().root_element().has_tag_name("svg"));
        }
    }
}
