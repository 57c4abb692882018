//! The label formats, and their detection.

use std::path::Path;

use super::icdar::LineVotes;
use super::parse_context::{ParseContext, find_json_keys};
use super::{coco, csv, cvat, hiertext, icdar, jsonl, label_studio, labelme, paddleocr, spts, voc, yolo};
use crate::{Error, text_file};

/// A label format.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// seqdet's JSON Lines.
    Jsonl,
    /// A table with a row for each instance.
    Csv,
    /// LabelMe's JSON, one file per image.
    LabelMe,
    /// Label Studio's JSON export.
    #[strum(serialize = "label-studio")]
    LabelStudio,
    /// CVAT's XML for images.
    Cvat,
    /// ICDAR 2013: a box and a quoted word on each line.
    Icdar2013,
    /// ICDAR 2015: four corners and a word on each line.
    Icdar2015,
    /// ICDAR MLT: four corners, a script and a word on each line.
    Mlt,
    /// Total-Text: a polygon and a word on each line, in either notation.
    TotalText,
    /// SCUT-CTW1500's XML, or a polygon and `####text` on each line, as the SPTS release's ground truth has.
    Ctw1500,
    /// COCO instances, also with ABCNet's `bezier_pts` and `rec`.
    Coco,
    /// PaddleOCR's `Label.txt`.
    PaddleOcr,
    /// Pascal VOC's XML.
    Voc,
    /// HierText's JSON.
    HierText,
    /// The list of predictions that the SPTS release writes.
    Spts,
    /// YOLO: a class index and normalised coordinates on each line.
    Yolo,
    /// A Results table of Fiji or ImageJ.
    Fiji,
    /// A points layer that napari saved as CSV.
    Napari,
}

/// What one file's content says about its format.
pub(super) enum Detection {
    Format(Format),
    /// One of the formats with an instance per line, which only the whole data set tells apart.
    Lines(LineVotes),
    Unknown,
}

pub(super) fn detect_format(file: &Path, text: &str) -> Detection {
    let Some((_, first_line)) = text_file::lines(text).next() else {
        let is_txt = Format::matches_extension(Some(Format::Icdar2015), file);
        return if is_txt { Detection::Lines(LineVotes::default()) } else { Detection::Unknown };
    };
    let has_key = |key: &str| find_json_keys(text, key).next().is_some();
    Detection::Format(match first_line.chars().next() {
        Some('{') if has_key("instances") && has_key("image") => Format::Jsonl,
        Some('{') if has_key("shapes") => Format::LabelMe,
        Some('{') if has_key("paragraphs") => Format::HierText,
        Some('{' | '[') if has_key("result") && has_key("data") => Format::LabelStudio,
        Some('{') if has_key("file_name") || has_key("category_id") => Format::Coco,
        Some('[') if has_key("polys") || text.trim() == "[]" => Format::Spts,
        Some('[') if has_key("original_width") || has_key("annotation_id") => Format::LabelStudio,
        Some('<') if text.contains("<image file=") => Format::Ctw1500,
        Some('<') if text.contains("<annotations") => Format::Cvat,
        Some('<') if text.contains("<annotation") => Format::Voc,
        _ if first_line.contains("\t[") => Format::PaddleOcr,
        _ => {
            // The rows below a table's header may look like polygons.
            let table = if icdar::is_instance_line(first_line) { None } else { csv::detect_table(text) };
            if let Some(format) = table {
                format
            } else if let Some(votes) = LineVotes::count(file, text) {
                return Detection::Lines(votes);
            } else if Format::matches_extension(Some(Format::Csv), file) {
                // The parser that the extension suggests can say what is wrong, and where.
                Format::Csv
            } else if file.extension().is_some_and(|extension| extension == "jsonl") {
                Format::Jsonl
            } else {
                return Detection::Unknown;
            }
        }
    })
}

impl Format {
    /// Whether a file's extension is one that `format`, or any format, is saved with.
    pub(super) fn matches_extension(format: Option<Self>, file: &Path) -> bool {
        let extensions: &[_] = match format {
            None => &["jsonl", "ndjson", "json", "csv", "tsv", "xml", "txt"],
            Some(Self::Jsonl | Self::HierText) => &["jsonl", "ndjson", "json"],
            Some(Self::LabelMe | Self::LabelStudio | Self::Coco | Self::Spts) => &["json"],
            Some(Self::Csv | Self::Fiji | Self::Napari) => &["csv", "tsv"],
            Some(Self::Cvat | Self::Voc) => &["xml"],
            Some(Self::Ctw1500) => &["xml", "txt"],
            Some(_) => &["txt"],
        };
        file.extension().is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
    }

    /// Parses a file. Only YOLO uses `yolo_config`.
    pub(super) fn parse(self, context: &mut ParseContext, yolo_config: &yolo::Config) -> Result<(), Error> {
        match self {
            Self::Jsonl => jsonl::parse(context),
            Self::Csv | Self::Fiji | Self::Napari => csv::parse(context)?,
            Self::LabelMe => labelme::parse(context)?,
            Self::LabelStudio => label_studio::parse(context)?,
            Self::Cvat => cvat::parse(context)?,
            Self::Ctw1500 if context.text.trim_start().starts_with('<') => icdar::parse_ctw1500_xml(context)?,
            Self::Icdar2013 | Self::Icdar2015 | Self::Mlt | Self::TotalText | Self::Ctw1500 => {
                icdar::parse(self, context)
            }
            Self::Coco => coco::parse(context)?,
            Self::PaddleOcr => paddleocr::parse(context),
            Self::Voc => voc::parse(context)?,
            Self::HierText => hiertext::parse(context)?,
            Self::Spts => spts::parse(context)?,
            Self::Yolo => yolo::parse(context, yolo_config),
        }
        Ok(())
    }

    /// Whether coordinates may count the stored pixels of an image with an EXIF orientation.
    pub(super) fn may_count_stored_pixels(self) -> bool {
        use Format::{Coco, Ctw1500, Cvat, HierText, LabelMe, LabelStudio, TotalText, Voc};
        matches!(self, TotalText | Ctw1500 | Voc | Coco | LabelMe | LabelStudio | Cvat | HierText)
    }
}
