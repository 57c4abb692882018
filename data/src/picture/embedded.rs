//! The image that a LabelMe file embeds as `imageData`.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::{Error, text_file};

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "imageData")]
    image_data: String,
}

/// The bytes of the embedded image, if `path` names a JSON file.
pub(super) fn read_embedded_image(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        return Ok(None);
    }
    let make_error = |cause: String| Error::content(path, format!("no image in \"imageData\": {cause}"));
    let document: Document =
        serde_json::from_str(&text_file::read(path)?).map_err(|cause| make_error(cause.to_string()))?;
    BASE64_STANDARD.decode(document.image_data).map(Some).map_err(|cause| make_error(cause.to_string()))
}
