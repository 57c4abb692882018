//! Deciding, once for a data set, where a general labelling tool keeps its transcriptions.
//!
//! LabelMe, Label Studio and CVAT have one label field for words and classes alike. It serves as
//! the transcription only where the data set has no field for that.

use std::collections::{BTreeSet, HashSet};

use super::Format;
use super::parse_context::ParsedImage;
use crate::{Error, ILLEGIBLE};

/// Whether a label is the class of all words, and so not a word itself.
pub(super) fn is_text_class(label: &str) -> bool {
    ["text", "word"].iter().any(|class| label.trim().eq_ignore_ascii_case(class))
}

/// Gives a text to the instances whose transcription is missing or empty, and returns warnings.
pub(super) fn fill_transcriptions(images: &mut [(Format, ParsedImage)]) -> Vec<Error> {
    let mut warnings = Vec::new();
    for format in [Format::LabelMe, Format::LabelStudio, Format::Cvat] {
        let mut images: Vec<_> = images.iter_mut().filter(|image| image.0 == format).map(|(_, image)| image).collect();
        let instances = || images.iter().flat_map(|image| &image.record.instances);
        let transcribed = instances().filter(|instance| instance.text.as_ref().is_some_and(|text| !text.is_empty()));
        let transcribed_classes: HashSet<_> = transcribed.map(|instance| instance.label.clone()).collect();
        let has_transcriptions = !transcribed_classes.is_empty();
        // LabelMe users type words as labels, and one of those words may be "text".
        let has_typed_words = format == Format::LabelMe
            && instances().any(|instance| instance.label.as_deref().is_some_and(|label| !is_text_class(label)));

        let mut reported_classes = BTreeSet::new();
        for ParsedImage { record, origin, .. } in images.iter_mut().map(|image| &mut **image) {
            for (index, instance) in record.instances.iter_mut().enumerate() {
                if instance.text.as_ref().is_some_and(|text| !text.is_empty()) {
                    continue;
                }
                let has_field = instance.text.is_some();
                let class = instance.label.as_deref().unwrap_or_default();
                let label_is_text = if is_text_class(class) {
                    has_typed_words && !has_transcriptions
                } else {
                    !has_field && (!has_transcriptions || format == Format::LabelMe)
                };
                if label_is_text {
                    instance.text = instance.label.clone();
                    continue;
                }
                let is_illegible = instance.label.is_none()
                    || transcribed_classes.contains(&instance.label)
                    || has_transcriptions && (has_field || is_text_class(class));
                instance.text = is_illegible.then(|| ILLEGIBLE.into());
                if reported_classes.insert(class.to_owned()) {
                    let effect = if is_illegible { "ignored as illegible" } else { "objects without text" };
                    let warning = format!("shapes labelled {class:?} without a transcription are {effect}");
                    warnings.push(origin.make_error(Some(index), warning));
                }
            }
        }
    }
    warnings
}
