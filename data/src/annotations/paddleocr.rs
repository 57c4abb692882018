//! PaddleOCR's labels: on each line an image's path, a tab and a JSON list.

use serde::Deserialize;

use super::parse_context::{ParseContext, UnknownFields};
use super::shapes::{make_word, to_points};
use crate::{ILLEGIBLE, Instance, text_file};

/// What PPOCRLabel writes, in English and in Chinese, for a box that has no transcription yet.
const PLACEHOLDERS: [&str; 2] = ["TEMPORARY", "待识别"];

#[derive(Deserialize)]
struct Entry {
    transcription: String,
    points: Vec<[f64; 2]>,
    #[serde(default)]
    difficult: bool,
    /// The field's name, for key information extraction.
    #[serde(alias = "key_cls")]
    label: Option<serde_json::Value>,
    score: Option<f64>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

pub(super) fn parse(context: &mut ParseContext) {
    for (number, text) in text_file::lines(context.text) {
        let line = Some(number);
        let Some((name, list)) = text.split_once('\t') else {
            context.report(line, "expected an image's path, a tab and a JSON list".into());
            continue;
        };
        let entries: Vec<Entry> = match context.parse_json(list, number) {
            Ok(entries) => entries,
            Err(problem) => {
                context.problems.push(problem);
                continue;
            }
        };
        let image = context.add_image(name.trim(), None, line);
        for Entry { transcription, points, difficult, label, score, unknown } in entries {
            context.warn_unknown_fields(line, &unknown, &["id", "linking"]);
            let is_placeholder = PLACEHOLDERS.contains(&&*transcription);
            if is_placeholder {
                context.warn(line, format!("{transcription} is PPOCRLabel's placeholder, so such boxes are ignored"));
            }
            let text =
                if is_placeholder || matches!(transcription.trim(), "" | "*") { ILLEGIBLE } else { &transcription };
            let label =
                label.as_ref().and_then(|label| label.as_str()).filter(|&label| label != "None").map(Into::into);
            context.add_instance(
                image,
                line,
                Ok(Instance { difficult, label, score, ..make_word(to_points(&points), text) }),
            );
        }
    }
}
