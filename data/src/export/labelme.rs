//! LabelMe's JSON, for a person to correct.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde_json::json;

use crate::annotations::jsonl::rounded;
use crate::{Instance, Point, Record};

/// The path from `directory`, which must exist, to `image`. LabelMe resolves `imagePath` from its file's directory.
pub fn make_relative_path(image: &Path, directory: &Path) -> io::Result<PathBuf> {
    // `..` leaves a directory's real parent, so symbolic links to directories are resolved.
    let image_directory = Path::new(".").join(image).with_file_name("").canonicalize()?;
    let directory = directory.canonicalize()?;
    let common_count = image_directory.components().zip(directory.components()).take_while(|(a, b)| a == b).count();
    let upward = directory.components().skip(common_count).map(|_| Component::ParentDir);
    let relative: PathBuf = upward.chain(image_directory.components().skip(common_count)).collect();
    // On another drive there is no relative path.
    Ok(if common_count == 0 { image_directory } else { relative }.join(image.file_name().unwrap_or_default()))
}

pub(super) fn write(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let shape = |instance: &Instance| {
        let (kind, points) = match (instance.rect, instance.outline()) {
            (Some(rect), _) if instance.polygon.is_empty() => {
                ("rectangle", vec![rect.origin(), Point::new(rect.x1, rect.y1)])
            }
            (_, Some(outline)) => ("polygon", outline),
            _ => ("point", vec![instance.point?]),
        };
        let points: Vec<_> = points.into_iter().map(rounded).collect();
        Some(json!({"label": instance.name(), "points": points, "shape_type": kind, "group_id": null, "flags": {}}))
    };
    let mut document = json!({
        "version": "5.0.1",
        "flags": {},
        "shapes": record.instances.iter().filter_map(shape).collect::<Vec<_>>(),
        "imagePath": record.image.to_string_lossy(),
        "imageData": null,
        "imageWidth": record.size.map(|size| size.0),
        "imageHeight": record.size.map(|size| size.1),
    });
    if let Some(page) = record.page {
        document["page"] = page.into();
    }
    writeln!(out, "{document:#}")
}
