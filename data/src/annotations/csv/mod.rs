//! CSV and TSV with a row for each instance, including the point tables of Fiji and napari.

mod columns;
mod rows;

use std::borrow::Cow;
use std::collections::HashMap;

use super::Format;
use super::coordinates::Units;
use super::parse_context::{ParseContext, ParsedImage, Problem, parse_flag, parse_number, try_parse_number};
use crate::export::unescape_formula;
use crate::{Error, Instance, Point, Rect, picture};
use columns::{BoxColumns, Columns};
use rows::Row;

/// The class of every row of a table without a column for names.
const DEFAULT_CLASS: &str = "object";
/// The titles of rows that spreadsheets and Fiji add below the instances.
const SUMMARY_ROWS: [&str; 7] = ["total", "sum", "average", "mean", "sd", "min", "max"];

/// Which kind of table a text is, if any.
pub(super) fn detect_table(text: &str) -> Option<Format> {
    Columns::detect(text).map(|columns| columns.format)
}

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    let expected = "expected a header with the columns image, x, y, and text or label";
    let columns = Columns::detect(context.text).ok_or_else(|| Error::at(&context.file, 1, expected))?;
    let header_line = context.get_line_at(columns.header_offset);
    if let Some(problem) = &columns.problem {
        return Err(Error::at(&context.file, header_line, problem));
    }
    if !columns.unread.is_empty() {
        context.warn(Some(header_line), format!("these columns are not read: {}", columns.unread.join(", ")));
    }
    let mut image_indices = HashMap::new();
    if columns.image.is_none() {
        image_indices.insert((String::new(), None), context.add_image("", None, None));
    }
    for row in rows::read_rows(context.text, columns.delimiter).skip(columns.skipped_row_count) {
        if row.fields.iter().all(|field| field.trim().is_empty()) {
            continue;
        }
        let line = Some(context.get_line_at(row.offset));
        if let Err(problem) = parse_row(context, &columns, &row, line, &mut image_indices) {
            context.report(line, problem);
        }
    }
    infer_units(context, &columns, header_line);
    Ok(())
}

fn parse_row(
    context: &mut ParseContext,
    columns: &Columns,
    row: &Row,
    line: Option<usize>,
    image_indices: &mut HashMap<(String, Option<u32>), usize>,
) -> Result<(), Problem> {
    row.check_quotes(columns.delimiter, columns.count)?;
    let is_summary = |field: &str| SUMMARY_ROWS.iter().any(|name| field.trim().eq_ignore_ascii_case(name));
    if (columns.image.is_none() || columns.format == Format::Fiji) && ![columns.text, columns.label].contains(&Some(0))
    {
        // Fiji's Summarize names its rows in the Label column.
        let mut titles = [Some(0), columns.image].into_iter().filter_map(|column| row.fields.get(column?));
        if titles.any(is_summary) {
            return Err("the row is a summary of the others; remove it".into());
        }
    }
    let mut fields: Vec<Cow<str>> = row.fields.iter().map(Cow::from).collect();
    if let Some(warning) = align_fields(&mut fields, columns)? {
        context.warn(line, warning.into());
    }
    let cells = Cells { fields, delimiter: columns.delimiter };
    let name = cells.get_text(columns.image).unwrap_or_default();
    // Fiji's Label is `TITLE` or `TITLE:REGION`.
    let name = if columns.format == Format::Fiji { name.split(':').next().unwrap_or(name) } else { name };
    if name.is_empty() && columns.image.is_some() {
        return Err("the image's name is missing; put it on every row".into());
    }
    let instance = cells.parse_instance(columns).transpose();
    let page = cells.parse_page(columns, name)?;
    if instance.is_none() && page.is_none() && !picture::has_image_extension(name.as_ref()) {
        return Err(format!("the row for {name:?} has neither an image nor a label; remove it"));
    }
    let key = (name.to_owned(), page);
    let image = match image_indices.get(&key) {
        Some(&index) => index,
        None => {
            let size = cells.parse_numbers(columns.image_size)?.map(|[width, height]| (width as u32, height as u32));
            let index = context.add_image(name, size, line);
            context.images[index].record.page = page;
            image_indices.insert(key, index);
            index
        }
    };
    if let Some(subset) = cells.get_text(columns.subset)
        && context.images[image].subset.get_or_insert_with(|| subset.into()) != subset
    {
        return Err(format!("{name} is in two splits; put all of its rows in one"));
    }
    if let Some(instance) = instance {
        if instance.as_ref().is_ok_and(|instance| instance.score.is_some_and(|score| !(0.0..=1.0).contains(&score))) {
            context.warn(line, "scores are outside 0 to 1, where thresholds lie".into());
        }
        context.add_instance(image, line, instance);
    }
    Ok(())
}

/// Joins the fields that unquoted delimiters have split, and returns a warning if that is a guess.
fn align_fields(fields: &mut Vec<Cow<str>>, columns: &Columns) -> Result<Option<&'static str>, Problem> {
    let field_count = fields.iter().rposition(|field| !field.trim().is_empty()).map_or(0, |last| last + 1);
    if field_count <= columns.count {
        return Ok(None);
    }
    fields.truncate(field_count);
    let is_digits = |field: &str| !field.is_empty() && field.bytes().all(|byte| byte.is_ascii_digit());
    let last = columns.count - 1;
    let tail = &fields[last..];
    let is_thousands = tail[0].trim().len() <= 3 && tail[1..].iter().all(|group| group.len() == 3 && is_digits(group));
    // An unquoted `100,000` or `Hello, world` in the last column is one text.
    if columns.text == Some(last) && (try_parse_number(&tail[0]).is_none() || is_thousands) {
        let text = tail.join(&char::from(columns.delimiter).to_string());
        fields.truncate(last);
        fields.push(text.into());
        return Ok(None);
    }
    let coordinates = columns.list_coordinate_columns();
    let has_decimal_commas = columns.delimiter == b','
        && columns.skipped_row_count > 0
        && field_count == columns.count + coordinates.len()
        && coordinates
            .iter()
            .enumerate()
            .all(|(shift, column)| fields[column + shift..][..2].iter().all(|field| is_digits(field)));
    if !has_decimal_commas {
        let remedy = if columns.skipped_row_count > 0 { "" } else { "add a header, " };
        return Err(format!(
            "{field_count} fields where {} are expected; {remedy}put quotes around text, and write decimals with a point",
            columns.count
        ));
    }
    for &column in &coordinates {
        let fraction = fields.remove(column + 1);
        fields[column] = format!("{}.{fraction}", fields[column]).into();
    }
    Ok(Some("the row has one extra field for each coordinate, so its commas are read as decimal commas"))
}

/// One row's fields, aligned with the columns.
struct Cells<'a> {
    fields: Vec<Cow<'a, str>>,
    delimiter: u8,
}

impl Cells<'_> {
    /// A column's text, unless it is empty.
    fn get_text(&self, column: Option<usize>) -> Option<&str> {
        let field = self.fields.get(column?)?;
        // A space before the opening quote hides it from the CSV reader.
        let unquoted = field.trim().strip_circumfix('"', '"').filter(|_| field.starts_with(' '));
        Some(unescape_formula(unquoted.unwrap_or(field).trim())).filter(|text| !text.is_empty())
    }

    /// The numbers in some columns, unless all are empty.
    fn parse_numbers<const N: usize>(&self, columns: Option<[usize; N]>) -> Result<Option<[f64; N]>, Problem> {
        let fields = columns.map(|columns| columns.map(|column| self.get_text(Some(column))));
        let Some(fields) = fields.filter(|fields| fields.iter().any(Option::is_some)) else { return Ok(None) };
        let mut values = [0.0; N];
        for (value, field) in values.iter_mut().zip(fields.map(Option::unwrap_or_default)) {
            // A comma before three digits may mark thousands, unless semicolons separate the fields.
            let is_decimal = field
                .split_once(',')
                .is_some_and(|(whole, digits)| self.delimiter == b';' || digits.len() != 3 || whole == "0");
            let field = if is_decimal { field.replace(',', ".").into() } else { Cow::from(field) };
            *value = parse_number(&field)?;
        }
        Ok(Some(values))
    }

    /// The page number, if the file `name` is of a kind that can have pages. Other tables may use the column freely.
    fn parse_page(&self, columns: &Columns, name: &str) -> Result<Option<u32>, Problem> {
        let extension = std::path::Path::new(name).extension().unwrap_or_default();
        let has_pages = ["pdf", "tif", "tiff", "gif", "webp"].iter().any(|paged| extension.eq_ignore_ascii_case(paged));
        let Some(text) = self.get_text(columns.page).filter(|_| has_pages) else { return Ok(None) };
        let page = text.parse().ok().filter(|&page| page > 0);
        page.map(Some).ok_or_else(|| format!("the page {text:?} is not a whole number from 1"))
    }

    /// The row's instance; `None` for a row that only names an image.
    fn parse_instance(&self, columns: &Columns) -> Result<Option<Instance>, Problem> {
        for &(column, first_plane) in &columns.planes {
            if self.parse_numbers(Some([column]))?.is_some_and(|[plane]| plane.round() > first_plane) {
                return Err("the point is not in the first plane of a stack; save each plane as an image".into());
            }
        }
        let point = self.parse_numbers(columns.point)?.map(|[x, y]| Point::new(x, y));
        let rect = match columns.rect {
            Some((kind, indices)) => self.parse_numbers(Some(indices))?.map(|[x, y, third, fourth]| match kind {
                BoxColumns::Corners => Rect::new(x, y, third, fourth).abs(),
                BoxColumns::OriginAndSize => Rect::from_origin_size((x, y), (third, fourth)),
                BoxColumns::CentreAndSize => Rect::from_center_size((x, y), (third, fourth)),
            }),
            None => None,
        };
        let polygon = self.parse_numbers(columns.quad)?.map(|values| super::shapes::to_points(values.as_chunks().0));
        let has_location = point.is_some() || rect.is_some() || polygon.is_some();
        let text = self.get_text(columns.text).map(str::to_owned);
        let label = match self.get_text(columns.label) {
            Some(name) if columns.label_prefix.is_empty() => Some(name.to_owned()),
            Some(number) => Some(format!("{}{}", columns.label_prefix, parse_number(number)?)),
            None if columns.text.or(columns.label).is_none() && has_location => Some(DEFAULT_CLASS.into()),
            None => None,
        };
        if text.is_none() && label.is_none() {
            let problem = "the text or label is missing; write ### for an illegible word";
            return if has_location { Err(problem.into()) } else { Ok(None) };
        }
        Ok(Some(Instance {
            point,
            text,
            label,
            // Fiji gives points a bounding box without area.
            rect: rect.filter(|rect| point.is_none() || rect.area() > 0.0),
            polygon: polygon.unwrap_or_default(),
            score: self.parse_numbers(columns.score.map(|column| [column]))?.map(|[score]| score),
            difficult: parse_flag(self.get_text(columns.difficult).unwrap_or_default())?,
            ..Instance::default()
        }))
    }
}

/// Sets the units of all images, from the coordinates of the whole table.
fn infer_units(context: &mut ParseContext, columns: &Columns, header_line: usize) {
    let list_coordinates = || {
        let instances = context.images.iter().flat_map(|image| &image.record.instances);
        instances.flat_map(|instance| instance.extent()).flat_map(|point| [point.x, point.y])
    };
    let has_one_box_size = |image: &ParsedImage| {
        let sizes = image.record.instances.iter().map(|instance| instance.rect.map(|rect| rect.size().round()));
        sizes.clone().zip(sizes.skip(1)).all(|(a, b)| a == b)
    };
    // A box about a centre near the edge may end a little outside the image.
    let units = if columns.format == Format::Fiji {
        Units::Calibrated
    } else if list_coordinates().all(|value| (-0.1..=1.1).contains(&value))
        && list_coordinates().any(|value| value.fract() != 0.0)
    {
        let warning = "all coordinates are between 0 and 1, so they are read as fractions of the image's size";
        context.warn(Some(header_line), warning.into());
        Units::Normalized
    } else if columns.size_is_ambiguous && context.images.iter().all(has_one_box_size) {
        Units::PixelsWithAmbiguousSize
    } else {
        return;
    };
    context.images.iter_mut().for_each(|image| image.units = units);
}
