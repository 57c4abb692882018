//! Text files with one word per line and one file per image: ICDAR, MLT, Total-Text and CTW1500.

use std::path::Path;

use super::parse_context::{ParseContext, Problem, parse_number, parse_numbers, try_parse_number};
use super::shapes::{make_word, pair_coordinates};
use super::xml::{self, find_children, get_child_text, get_line};
use super::{Format, yolo};
use crate::{Error, ILLEGIBLE, Instance, Point, Rect, geometry, picture, text_file};

/// MLT's scripts, and the scripts and languages that data sets in its format add.
const SCRIPTS: &[&str] = &[
    "Arabic",
    "Bangla",
    "Bengali",
    "Chinese",
    "Cyrillic",
    "Devanagari",
    "English",
    "French",
    "German",
    "Greek",
    "Hebrew",
    "Hindi",
    "Italian",
    "Japanese",
    "Korean",
    "Latin",
    "Mixed",
    "None",
    "Russian",
    "Spanish",
    "Symbols",
    "Tamil",
    "Thai",
    "Unknown",
    "Vietnamese",
    "null",
];
/// What separates the coordinates from the text in CTW1500 and in the SPTS release's ground truth.
const TEXT_MARKER: &str = ",####";

/// How many lines of a data set look like each format.
#[derive(Default)]
pub(super) struct LineVotes {
    /// Lines that look like any format, except quadrilaterals that are marked illegible.
    total: usize,
    yolo: usize,
    quoted_boxes: usize,
    marked_polygons: usize,
    scripts: usize,
    /// Lines whose ninth field could be the name of a script that is not in [`SCRIPTS`].
    possible_scripts: usize,
    /// Lines of six points or more with a number as text, which could be four points and a list of numbers.
    numeric_polygons: usize,
    /// Whether a file name or a line is one that only Total-Text has.
    has_total_text: bool,
}

impl LineVotes {
    /// The votes of one file, unless most of its lines are in none of these formats.
    pub fn count(file: &Path, text: &str) -> Option<Self> {
        let mut votes = Self::default();
        let (mut line_count, mut recognised_count) = (0, 0);
        for (_, line) in text_file::lines(text) {
            line_count += 1;
            recognised_count += usize::from(votes.add_line(line));
        }
        votes.has_total_text |= file.file_stem().is_some_and(|stem| picture::has_image_extension(stem.as_ref()));
        // Total-Text's own files wrap long arrays.
        (2 * recognised_count >= line_count || text.trim_start().starts_with("x:")).then_some(votes)
    }

    /// Returns whether the line is in any of the formats.
    fn add_line(&mut self, line: &str) -> bool {
        let number_count = count_leading_numbers(line);
        if line.starts_with("x:") {
            self.has_total_text = true;
        } else if number_count < 8 && line.contains('"') && parse_quoted_box(line).is_ok() {
            self.quoted_boxes += 1;
        } else if number_count < 2 {
            if !yolo::is_instance_line(line) {
                return false;
            }
            self.yolo += 1;
        } else if has_text_marker(line) {
            self.marked_polygons += 1;
        } else if number_count == 8 && has_script(line) {
            self.scripts += 1;
        } else if number_count == 8 && has_possible_script(line) {
            self.possible_scripts += 1;
        } else if count_polygon_points(line, number_count) >= 6 {
            let is_numeric = line.rsplit(',').next().and_then(try_parse_number).is_some();
            self.numeric_polygons += usize::from(is_numeric);
            self.has_total_text |= !is_numeric;
        } else if line.ends_with(",###") {
            return true;
        }
        self.total += 1;
        true
    }

    pub fn add(&mut self, other: &Self) {
        self.total += other.total;
        self.yolo += other.yolo;
        self.quoted_boxes += other.quoted_boxes;
        self.marked_polygons += other.marked_polygons;
        self.scripts += other.scripts;
        self.possible_scripts += other.possible_scripts;
        self.numeric_polygons += other.numeric_polygons;
        self.has_total_text |= other.has_total_text;
    }

    /// The format of most lines, so that a line in another is reported instead of misread.
    pub fn elect_format(&self) -> Format {
        // One or two such lines are more likely texts such as `Smith,John`.
        let trusts_possible_scripts = self.scripts > 0 || self.possible_scripts >= self.total.max(3);
        let candidates = [
            (self.yolo, Format::Yolo),
            (self.quoted_boxes, Format::Icdar2013),
            (self.marked_polygons, Format::Ctw1500),
            (self.scripts + if trusts_possible_scripts { self.possible_scripts } else { 0 }, Format::Mlt),
            (self.numeric_polygons, Format::TotalText),
        ];
        let default = if self.has_total_text { Format::TotalText } else { Format::Icdar2015 };
        candidates.into_iter().find(|&(count, _)| 2 * count >= self.total.max(1)).map_or(default, |(_, format)| format)
    }
}

/// Whether a line is in one of the formats with an instance per line.
pub(super) fn is_instance_line(line: &str) -> bool {
    LineVotes::default().add_line(line)
}

pub(super) fn parse(format: Format, context: &mut ParseContext) {
    let image = context.add_image("", None, None);
    // A spreadsheet with an empty last column ends every line with a comma, but so may a few words.
    let has_trailing_commas = text_file::lines(context.text).all(|(_, line)| line.ends_with(','));
    let is_empty_column = has_trailing_commas && context.text.contains(",###,");
    if has_trailing_commas && !is_empty_column && text_file::lines(context.text).nth(1).is_some() {
        context.warn(None, "every line ends with a comma, which is read as part of the text".into());
    }
    let mut lines = text_file::lines(context.text).peekable();
    while let Some((number, line)) = lines.next() {
        let line = if is_empty_column { &line[..line.len() - 1] } else { line };
        let word = match format {
            Format::Icdar2013 => parse_quoted_box(line),
            Format::Icdar2015 => split_line(line, 8).map(|(corners, text)| make_word(corners, text)),
            Format::Mlt => parse_mlt_line(line),
            Format::Ctw1500 => parse_marked_polygon(line),
            _ if line.starts_with("x:") => {
                let mut entry = line.to_owned();
                while let Some((_, continuation)) = lines.next_if(|(_, line)| !line.starts_with("x:")) {
                    entry.extend([" ", continuation]);
                }
                parse_arrays(&entry)
            }
            _ => parse_polygon(line),
        };
        if let (Format::Icdar2015 | Format::TotalText, Ok(word)) = (format, &word)
            && let Some(other) = suspect_other_format(word.name()).filter(|&other| other != format)
        {
            let warning =
                format!("the text {:?} is read whole, since the data set is {format}, not {other}", word.name());
            context.warn(Some(number), warning);
        }
        context.add_instance(image, Some(number), word.and_then(require_text));
    }
}

/// The format whose fields a transcription seems to start with.
fn suspect_other_format(text: &str) -> Option<Format> {
    if text.strip_prefix(&TEXT_MARKER[1..]).is_some_and(|rest| !rest.is_empty()) {
        return Some(Format::Ctw1500);
    }
    let (first, rest) = text.split_once(',')?;
    if is_script(first) && !rest.is_empty() {
        Some(Format::Mlt)
    } else {
        let ends_in_word = text.rsplit(',').next().is_some_and(|last| last.starts_with(char::is_alphabetic));
        (count_leading_numbers(text) >= if ends_in_word { 2 } else { 4 }).then_some(Format::TotalText)
    }
}

fn require_text(word: Instance) -> Result<Instance, Problem> {
    match word.name() {
        "" => Err(format!("the text is missing; write {ILLEGIBLE} for an illegible word")),
        _ => Ok(word),
    }
}

/// How many fields are numbers before the text, which is the last field at least.
fn count_leading_numbers(line: &str) -> usize {
    let (fields, _) = line.rsplit_once(',').unwrap_or_default();
    fields.split(',').take_while(|field| try_parse_number(field).is_some()).count()
}

/// How many of a line's leading numbers are points. The rest start a text such as `1,000,000`.
fn count_polygon_points(line: &str, number_count: usize) -> usize {
    let point_count = number_count / 2;
    // Edges come in pairs of points, so an odd one before a group of thousands starts the text.
    let is_thousands = |field: &str| field.bytes().take_while(u8::is_ascii_digit).count() == 3;
    if point_count > 4 && point_count % 2 == 1 && line.split(',').skip(2 * point_count - 1).all(is_thousands) {
        point_count - 1
    } else {
        point_count
    }
}

fn has_text_marker(line: &str) -> bool {
    line.split_once(TEXT_MARKER).is_some_and(|(_, text)| !text.is_empty())
}

fn is_script(field: &str) -> bool {
    SCRIPTS.iter().any(|script| field.trim().eq_ignore_ascii_case(script))
}

fn has_script(line: &str) -> bool {
    let mut fields = line.split(',').skip(8);
    fields.next().is_some_and(is_script) && fields.next().is_some()
}

fn has_possible_script(line: &str) -> bool {
    let is_name = |field: &str| field.starts_with(char::is_uppercase) && field.chars().all(char::is_alphabetic);
    let mut fields = line.split(',').skip(8);
    fields.next().is_some_and(is_name) && fields.next().is_some_and(|text| text.starts_with(|c: char| c != ' '))
}

/// A line's first `count` fields as points, and the rest whole.
fn split_line(line: &str, count: usize) -> Result<(Vec<Point>, &str), Problem> {
    let fields: Vec<_> = line.splitn(count + 1, ',').collect();
    if fields.len() <= count {
        return Err(format!("expected {count} coordinates and then the text, separated by commas"));
    }
    let coordinates: Vec<_> = fields[..count].iter().copied().map(parse_number).collect::<Result<_, _>>()?;
    Ok((pair_coordinates(&coordinates)?, fields[count].trim()))
}

/// `x1,y1,…,x4,y4,script,text`.
fn parse_mlt_line(line: &str) -> Result<Instance, Problem> {
    let (corners, rest) = split_line(line, 8)?;
    match rest.split_once(',') {
        Some((script, text)) if !script.contains(|c: char| c.is_ascii_digit()) => Ok(make_word(corners, text.trim())),
        None if rest == ILLEGIBLE => Ok(make_word(corners, rest)),
        _ => Err(format!("expected script,text after the coordinates, as in the other MLT lines, found {rest:?}")),
    }
}

/// `x1,y1,…,xn,yn,text`.
fn parse_polygon(line: &str) -> Result<Instance, Problem> {
    let (polygon, text) = split_line(line, 2 * count_polygon_points(line, count_leading_numbers(line)).max(1))?;
    let text = if text == "#" { ILLEGIBLE } else { text };
    if polygon.len() < 3 && text != ILLEGIBLE {
        return Err("expected x1,y1,…,xn,yn,text with three points or more".into());
    }
    Ok(make_word(polygon, text))
}

/// `x1,y1,…,xn,yn,####text`.
fn parse_marked_polygon(line: &str) -> Result<Instance, Problem> {
    let (coordinates, text) = line
        .split_once(TEXT_MARKER)
        .or_else(|| Some((line.strip_suffix(",###")?, ILLEGIBLE)))
        .ok_or("expected coordinates and then ,####text, as in the other lines")?;
    let mut polygon = pair_coordinates(&parse_numbers(coordinates)?)?;
    // Many of CTW1500's polygons run along the bottom edge first.
    let edges = polygon.iter().zip(polygon.iter().cycle().skip(1));
    if edges.map(|(a, b)| a.to_vec2().cross(b.to_vec2())).sum::<f64>() < 0.0 {
        polygon.reverse();
    }
    Ok(make_word(polygon, text.trim()))
}

/// `left top right bottom "text"`, with or without commas.
fn parse_quoted_box(line: &str) -> Result<Instance, Problem> {
    let expected = "expected left, top, right, bottom and then the text in quotes";
    let (numbers, quoted) = line.split_once('"').ok_or(expected)?;
    let [x0, y0, x1, y1] = parse_numbers(numbers)?.try_into().map_err(|_| expected)?;
    let text = quoted.strip_suffix('"').ok_or(expected)?.replace("\\\"", "\"").replace("\\\\", "\\");
    Ok(make_word(geometry::corners(Rect::new(x0, y0, x1, y1).abs()).into(), &text))
}

/// `x: [[1 2 3]], y: [[4 5 6]], ornt: [u'c'], transcriptions: [u'text']`.
fn parse_arrays(line: &str) -> Result<Instance, Problem> {
    let expected = "expected x: [[…]], y: [[…]], ornt: […], transcriptions: […]";
    let parse_array = |key: &str| {
        let (inside, _) = line.split_once(key).and_then(|(_, rest)| rest.split_once(']')).ok_or(expected)?;
        parse_numbers(inside.trim_start_matches([' ', '[']))
    };
    let (xs, ys) = (parse_array("x:")?, parse_array("y:")?);
    if xs.len() != ys.len() || xs.is_empty() {
        return Err(format!("{} x and {} y coordinates do not make points", xs.len(), ys.len()));
    }
    let (_, list) = line.split_once("transcriptions:").ok_or(expected)?;
    let literal = list.trim().strip_circumfix('[', ']').ok_or(expected)?.trim();
    let text = if literal.is_empty() { String::new() } else { parse_python_string(literal).ok_or(expected)? };
    let polygon = xs.into_iter().zip(ys).map(Point::from).collect();
    Ok(make_word(polygon, if matches!(&*text, "" | "#") { ILLEGIBLE } else { &text }))
}

/// The value of a Python 2 string literal, such as `u'Caf\xe9'` or `'Caf\xc3\xa9'`.
fn parse_python_string(literal: &str) -> Option<String> {
    let quoted = literal.trim_start_matches(['u', 'b']);
    let mut rest = ['\'', '"'].iter().find_map(|&quote| quoted.strip_circumfix(quote, quote))?;
    let mut text = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let decode_hex =
            |length| Some((char::from_u32(u32::from_str_radix(escape.get(1..length)?, 16).ok()?)?, length));
        let (character, length) = match escape.chars().next() {
            Some('x') => decode_hex(3)?,
            Some('u') => decode_hex(5)?,
            Some('U') => decode_hex(9)?,
            Some('n' | 'r' | 't') => (' ', 1),
            Some(character @ ('\\' | '\'' | '"')) => (character, 1),
            _ => ('\\', 0),
        };
        text.push(character);
        rest = &escape[length..];
    }
    text.push_str(rest);
    // A literal without `u` holds the bytes of UTF-8.
    let bytes: Option<Vec<_>> = text.chars().map(|character| u8::try_from(character).ok()).collect();
    Some(bytes.filter(|_| !literal.starts_with('u')).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(text))
}

/// CTW1500's training labels.
pub(super) fn parse_ctw1500_xml(context: &mut ParseContext) -> Result<(), Error> {
    let parse_box = |node| {
        let outline = get_child_text(node, "segs").ok_or("a <box> has no <segs>")?;
        let text = get_child_text(node, "label").ok_or("a <box> has no <label>")?;
        require_text(make_word(pair_coordinates(&parse_numbers(outline)?)?, text))
    };
    let document = xml::parse_document(context)?;
    for image_node in find_children(document.root_element(), "image") {
        let line = get_line(context, image_node);
        let image = context.add_image(image_node.attribute("file").unwrap_or_default(), None, line);
        for node in find_children(image_node, "box") {
            context.add_instance(image, get_line(context, node), parse_box(node));
        }
    }
    Ok(())
}
