//! Finding a table's delimiter and header, and the meaning of each column.

use csv::StringRecord;

use super::rows::{Row, read_rows};
use crate::annotations::Format;
use crate::annotations::parse_context::{Problem, try_parse_number};
use crate::picture::has_image_extension;

/// How many rows of titles and notes may stand above the header.
const MAX_PREAMBLE_ROWS: usize = 20;

// Headings are compared in lower case, without punctuation or a unit in brackets.
const IMAGE: &[&str] = &[
    "image",
    "filename",
    "file",
    "imagepath",
    "imagename",
    "imagefile",
    "imagefilename",
    "filepath",
    "path",
    "picture",
    "photo",
    "img",
    "imgpath",
    "imgname",
    "imageid",
];
const TEXT: &[&str] = &["text", "transcription", "transcript", "word"];
const LABEL: &[&str] =
    &["label", "class", "category", "classname", "labelname", "categoryname", "species", "classid", "categoryid"];
const SCORE: &[&str] = &["score", "confidence", "conf", "probability", "prob"];
const CORNERS: &[[&str; 4]] = &[
    ["xmin", "ymin", "xmax", "ymax"],
    ["minx", "miny", "maxx", "maxy"],
    ["left", "top", "right", "bottom"],
    ["xtl", "ytl", "xbr", "ybr"],
    ["x0", "y0", "x1", "y1"],
    ["x1", "y1", "x2", "y2"],
];
const QUADS: &[[&str; 8]] =
    &[["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"], ["x0", "y0", "x1", "y1", "x2", "y2", "x3", "y3"]];
const ORIGINS: &[[&str; 2]] = &[
    ["left", "top"],
    ["xmin", "ymin"],
    ["minx", "miny"],
    ["x0", "y0"],
    ["x1", "y1"],
    ["bx", "by"],
    ["bboxx", "bboxy"],
    ["boxx", "boxy"],
];
const CENTRES: &[[&str; 2]] = &[
    ["cx", "cy"],
    ["xc", "yc"],
    ["xcenter", "ycenter"],
    ["xcentre", "ycentre"],
    ["centerx", "centery"],
    ["centrex", "centrey"],
    ["centroidx", "centroidy"],
    ["pointx", "pointy"],
    ["posx", "posy"],
    ["positionx", "positiony"],
    ["xm", "ym"],
];
const SIZES: &[[&str; 2]] =
    &[["bboxwidth", "bboxheight"], ["boxwidth", "boxheight"], ["bboxw", "bboxh"], ["w", "h"], ["width", "height"]];
const IMAGE_SIZES: &[[&str; 2]] = &[["imagewidth", "imageheight"], ["imgwidth", "imgheight"], ["width", "height"]];
/// Row numbers, which hold no label.
const INDICES: &[&str] = &["", "id", "index", "unnamed0"];
/// What Fiji adds to a Results table by default or for points.
const MEASUREMENTS: &[&str] = &[
    "area",
    "mean",
    "min",
    "max",
    "stddev",
    "intden",
    "rawintden",
    "xm",
    "ym",
    "count",
    "counter",
    "slice",
    "ch",
    "value",
];

#[derive(Clone, Copy)]
pub(super) enum BoxColumns {
    Corners,
    OriginAndSize,
    CentreAndSize,
}

/// The indices of a table's columns, by meaning.
pub(super) struct Columns {
    pub format: Format,
    pub delimiter: u8,
    /// How many rows come before the first instance; 0 without a header.
    pub skipped_row_count: usize,
    pub header_offset: usize,
    pub count: usize,
    /// `None` if the table is named after its image.
    pub image: Option<usize>,
    pub page: Option<usize>,
    pub image_size: Option<[usize; 2]>,
    pub subset: Option<usize>,
    pub text: Option<usize>,
    pub label: Option<usize>,
    /// What comes before a label that is only a counter's number.
    pub label_prefix: &'static str,
    pub score: Option<usize>,
    pub difficult: Option<usize>,
    pub point: Option<[usize; 2]>,
    pub rect: Option<(BoxColumns, [usize; 4])>,
    /// Whether the size of `rect` may be the image's.
    pub size_is_ambiguous: bool,
    pub quad: Option<[usize; 8]>,
    /// The columns that index a stack, each with the index of the first plane.
    pub planes: Vec<(usize, f64)>,
    /// The headings that have no meaning here.
    pub unread: Vec<String>,
    /// Why the table cannot be read, although its header was recognised.
    pub problem: Option<Problem>,
}

/// A header whose columns are taken one by one, so that the unread ones remain.
struct Headings(Vec<Option<String>>);

impl Headings {
    fn new(header: &StringRecord) -> Self {
        let normalize = |heading: &str| {
            let name = heading.split(['(', '[']).next().unwrap_or_default();
            Some(name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""))
        };
        Self(header.iter().map(normalize).collect())
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|heading| heading.as_deref() == Some(name))
    }

    fn take(&mut self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|&name| self.take_all(&[[name]])).map(|[index]| index)
    }

    /// Takes the first set of names of which the header has all.
    fn take_all<const N: usize>(&mut self, sets: &[[&str; N]]) -> Option<[usize; N]> {
        let indices =
            sets.iter().map(|names| names.map(|name| self.find(name))).find(|found| !found.contains(&None))?;
        let indices = indices.map(Option::unwrap_or_default);
        indices.iter().for_each(|&index| self.0[index] = None);
        Some(indices)
    }
}

impl Columns {
    pub fn detect(text: &str) -> Option<Self> {
        let sample = &text.as_bytes()[..text.len().min(1 << 16)];
        b",;\t|".iter().filter(|delimiter| sample.contains(delimiter)).find_map(|&delimiter| {
            let rows: Vec<_> = read_rows(text, delimiter).take(MAX_PREAMBLE_ROWS + 1).collect();
            (0..rows.len())
                .find_map(|index| Self::from_header(&rows, index, delimiter))
                .or_else(|| Self::without_header(&rows.first()?.fields, delimiter))
        })
    }

    fn new(delimiter: u8, count: usize) -> Self {
        Self {
            format: Format::Csv,
            delimiter,
            skipped_row_count: 0,
            header_offset: 0,
            count,
            image: None,
            page: None,
            image_size: None,
            subset: None,
            text: None,
            label: None,
            label_prefix: "",
            score: None,
            difficult: None,
            point: None,
            rect: None,
            size_is_ambiguous: false,
            quad: None,
            planes: Vec::new(),
            unread: Vec::new(),
            problem: None,
        }
    }

    /// Rows of image, x, y and optionally a name that serves as both text and label.
    fn without_header(row: &StringRecord, delimiter: u8) -> Option<Self> {
        let is_number =
            |index| row.get(index).is_some_and(|field| try_parse_number(&field.replace(',', ".")).is_some());
        let name = (row.len() > 3).then_some(3);
        (has_image_extension(row.get(0)?.trim().as_ref()) && is_number(1) && is_number(2)).then(|| Self {
            image: Some(0),
            point: Some([1, 2]),
            text: name,
            label: name,
            ..Self::new(delimiter, row.len().min(4))
        })
    }

    fn from_header(rows: &[Row], index: usize, delimiter: u8) -> Option<Self> {
        let header = &rows[index].fields;
        let mut headings = Headings::new(header);
        let mut columns = Self {
            skipped_row_count: index + 1,
            header_offset: rows[index].offset,
            ..Self::new(delimiter, header.len())
        };
        columns.image = headings.take(IMAGE);
        columns.take_napari_columns(&mut headings);
        if columns.image.is_none() && columns.format == Format::Csv {
            columns.take_fiji_columns(&mut headings, header, rows.get(index + 1));
        }
        columns.take_location_columns(&mut headings);
        columns.text = headings.take(TEXT);
        columns.label = columns.label.or_else(|| headings.take(LABEL));
        if columns.text.or(columns.label).is_none() && columns.image.is_some() {
            columns.label = headings.take(&["name", "type"]);
        }
        columns.page = headings.take(&["page"]);
        columns.score = headings.take(SCORE);
        columns.difficult = headings.take(&["difficult", "ignore", "iscrowd"]);
        columns.subset = headings.take(&["split", "subset", "set", "partition"]);
        columns.image_size = headings.take_all(IMAGE_SIZES);

        let is_unread =
            |name: &str| !INDICES.contains(&name) && (columns.format != Format::Fiji || !MEASUREMENTS.contains(&name));
        let unread = header.iter().zip(&headings.0).filter(|(_, name)| name.as_deref().is_some_and(is_unread));
        columns.unread = unread.map(|(heading, _)| format!("{:?}", heading.trim())).collect();
        let has_location = !columns.list_coordinate_columns().is_empty();
        let is_coordinate = |name: &str| matches!(name, "x" | "y") || CORNERS.as_flattened().contains(&name);
        if !has_location && headings.0.iter().flatten().any(|name| is_coordinate(name)) {
            let unread = columns.unread.join(", ");
            columns.problem =
                Some(format!("the columns {unread} make no point or box; use x,y or xmin,ymin,xmax,ymax"));
        }
        (has_location || columns.image.is_some() && columns.text.or(columns.label).is_some()).then_some(columns)
    }

    /// napari names its axes `axis-0` and so on; the last two are the row and the column.
    fn take_napari_columns(&mut self, headings: &mut Headings) {
        let axes: Vec<_> = (0..).map_while(|axis| headings.take(&[&format!("axis{axis}")])).collect();
        let [planes @ .., y, x] = &axes[..] else { return };
        self.format = Format::Napari;
        self.point = Some([*x, *y]);
        self.planes = planes.iter().map(|&column| (column, 0.0)).collect();
        if headings.find("shapetype").is_some() {
            self.problem = Some("this is a shapes layer of napari, which is not read; save a points layer".into());
        }
    }

    /// Fiji's `Label` is the image's title, and its counters are the classes.
    fn take_fiji_columns(&mut self, headings: &mut Headings, header: &StringRecord, first_row: Option<&Row>) {
        let label_is_image = headings
            .find("label")
            .and_then(|column| first_row?.fields.get(column))
            .is_some_and(|title| has_image_extension(title.split(':').next().unwrap_or(title).trim().as_ref()));
        let has_capital_x = header.iter().any(|heading| heading.trim() == "X");
        let is_bare = has_capital_x && (header.len() == 2 || headings.find("") == Some(0));
        if !label_is_image
            && !is_bare
            && !["mean", "xm", "counter", "slice"].iter().any(|name| headings.find(name).is_some())
        {
            return;
        }
        self.format = Format::Fiji;
        if label_is_image || header.iter().any(|heading| heading.trim() == "Label") {
            self.image = headings.take(&["label"]);
        }
        for (name, prefix) in [("counter", "counter-"), ("type", "type-")] {
            if self.label.is_none() && !LABEL.iter().any(|name| headings.find(name).is_some()) {
                self.label = headings.take(&[name]);
                self.label_prefix = if self.label.is_some() { prefix } else { "" };
            }
        }
        self.planes = ["slice", "frame"].iter().filter_map(|&name| Some((headings.take(&[name])?, 1.0))).collect();
    }

    fn take_location_columns(&mut self, headings: &mut Headings) {
        self.quad = headings.take_all(QUADS);
        self.rect = headings.take_all(CORNERS).map(|indices| (BoxColumns::Corners, indices));
        let xy = headings.take_all(&[["x", "y"]]);
        let centre = if xy.is_none() { headings.take_all(CENTRES) } else { None };
        self.point = self.point.or(xy).or(centre);
        let has_size = SIZES.iter().any(|names| names.iter().all(|name| headings.find(name).is_some()));
        if self.rect.is_some() || self.quad.is_some() || !has_size {
            return;
        }
        let (kind, [x, y]) = match (headings.take_all(ORIGINS), self.point) {
            (Some(origin), _) => (BoxColumns::OriginAndSize, origin),
            // As in COCO, x and y beside a size are the top left corner.
            (None, Some(origin)) if self.point == xy && self.format == Format::Csv => {
                self.point = None;
                (BoxColumns::OriginAndSize, origin)
            }
            (None, Some(centre)) => (BoxColumns::CentreAndSize, centre),
            (None, None) => return,
        };
        self.rect = headings.take_all(SIZES).map(|[width, height]| (kind, [x, y, width, height]));
        self.size_is_ambiguous = true;
    }

    /// The columns of all coordinates, in ascending order.
    pub fn list_coordinate_columns(&self) -> Vec<usize> {
        let rect = self.rect.iter().flat_map(|(_, indices)| indices);
        let mut columns: Vec<_> =
            self.point.iter().flatten().chain(rect).chain(self.quad.iter().flatten()).copied().collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}
