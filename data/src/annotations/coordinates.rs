//! Converting a record's coordinates to pixels of the upright image.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::Format;
use super::parse_context::{ParsedImage, Problem};
use crate::picture::{self, Header};
use crate::{Affine, Record, Rect};

/// The pixels that coordinates count in an image with an EXIF orientation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum PixelFrame {
    /// As the image is displayed.
    Upright,
    /// As the image is stored.
    Stored,
}

/// The unit of a record's coordinates, as far as its label file tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Units {
    Pixels,
    /// Pixels. Boxes as large as the image are points, since their size columns are the image's.
    PixelsWithAmbiguousSize,
    /// Fractions of the image's width and height.
    Normalized,
    /// ImageJ's: the physical unit of a calibrated TIFF file, otherwise pixels.
    Calibrated,
}

/// Converts the instances in place, and returns a warning if that rests on an assumption.
pub(super) fn convert_to_upright_pixels(
    image: &mut ParsedImage,
    format: Format,
    requested_frame: Option<PixelFrame>,
) -> Result<Option<Problem>, Problem> {
    let ParsedImage { record, origin, units, .. } = image;
    let may_be_stored = requested_frame.map_or(format.may_count_stored_pixels(), |frame| frame == PixelFrame::Stored);
    if *units == Units::Pixels && !may_be_stored || record.page.is_some() {
        return Ok(None);
    }
    let header = match picture::header(&record.image) {
        Ok(header) => header,
        Err(error) if *units == Units::Normalized && !record.instances.is_empty() => {
            return Err(format!("normalised coordinates need the image's size, but {error}; give --images DIR"));
        }
        Err(_) => return Ok(None),
    };
    origin.header_size = Some(header.upright());
    let (frame, frame_warning) = match requested_frame {
        Some(frame) => (frame, None),
        None => infer_frame(record, &header, format),
    };
    let size = if frame == PixelFrame::Stored { header.stored } else { header.upright() };
    let unit_warning = convert_units(record, *units, size);
    if frame == PixelFrame::Stored && header.to_upright() != Affine::IDENTITY {
        transform_instances(record, header.to_upright());
        record.size = record.size.filter(|&size| size != header.stored);
    }
    record.size.get_or_insert(header.upright());
    Ok(unit_warning.or(frame_warning))
}

fn infer_frame(record: &Record, header: &Header, format: Format) -> (PixelFrame, Option<Problem>) {
    if header.to_upright() == Affine::IDENTITY || !format.may_count_stored_pixels() {
        return (PixelFrame::Upright, None);
    }
    let describe_assumption = |assumed: &str, other: &str| {
        Some(format!(
            "an image has an EXIF orientation, and its labels do not tell which pixels they count; \
             they are read as {assumed}, so give --label-pixels {other} if inspect --draw shows them misplaced"
        ))
    };
    match (record.size, format) {
        (Some(size), _) if header.stored != header.upright() => {
            (if size == header.stored { PixelFrame::Stored } else { PixelFrame::Upright }, None)
        }
        (_, Format::TotalText | Format::Ctw1500) => (PixelFrame::Stored, None),
        // The tools that write these formats and state a size display images upright.
        (Some(_), Format::Voc | Format::Coco) => (PixelFrame::Upright, describe_assumption("upright", "stored")),
        (None, Format::Voc | Format::Coco) => (PixelFrame::Stored, describe_assumption("stored", "upright")),
        _ => (PixelFrame::Upright, None),
    }
}

fn convert_units(record: &mut Record, units: Units, (width, height): (u32, u32)) -> Option<Problem> {
    let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
    match units {
        Units::Pixels => {}
        Units::Normalized => transform_instances(record, Affine::scale_non_uniform(bounds.x1, bounds.y1)),
        Units::PixelsWithAmbiguousSize => {
            for instance in &mut record.instances {
                let is_image_size = |rect: &mut Rect| rect.size().round() == bounds.size() && *rect != bounds;
                if let Some(rect) = instance.rect.take_if(is_image_size) {
                    instance.point.get_or_insert(rect.origin());
                }
            }
        }
        Units::Calibrated => {
            let to_pixels = read_tiff_calibration(&record.image)?;
            // The calibration may have been removed before measuring.
            let mut points = record.instances.iter().filter_map(|instance| instance.point);
            if points.all(|point| bounds.inflate(1.0, 1.0).contains(to_pixels * point)) {
                transform_instances(record, to_pixels);
                let scale = to_pixels.as_coeffs()[0];
                return Some(format!("coordinates are read in the TIFF file's calibrated unit, of {scale} pixels"));
            }
        }
    }
    None
}

fn transform_instances(record: &mut Record, transform: Affine) {
    for instance in &mut record.instances {
        *instance = instance.transformed(transform);
    }
}

/// The scale from the unit in which ImageJ measures a TIFF file to pixels, unless they are equal.
fn read_tiff_calibration(path: &Path) -> Option<Affine> {
    const CENTIMETRE: u32 = 3;
    const INCH: u32 = 2;
    let mut decoder = Decoder::new(BufReader::new(File::open(path).ok()?)).ok()?;
    let [x, y] = [Tag::XResolution, Tag::YResolution].map(|tag| match decoder.get_tag(tag) {
        Ok(Value::Rational(pixels @ 1.., length @ 1..)) => Some(f64::from(pixels) / f64::from(length)),
        _ => None,
    });
    let (x, y) = (x?, y.or(x)?);
    let has_unit = match decoder.get_tag_u32(Tag::ResolutionUnit) {
        Ok(CENTIMETRE) => true,
        // ImageJ takes 72 dpi to mean no calibration.
        Ok(INCH) => x != 72.0,
        _ => decoder.get_tag_ascii_string(Tag::ImageDescription).is_ok_and(|text| text.contains("\nunit=")),
    };
    (has_unit && (x, y) != (1.0, 1.0)).then(|| Affine::scale_non_uniform(x, y))
}
