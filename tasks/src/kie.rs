//! Key information extraction: a word with the name of its field, such as a receipt's date or total.

use seqdet_data::score::{Metric, Options, Rule};
use seqdet_data::{Instance, Point};
use seqdet_framework::register_task;
use seqdet_framework::task::{Location, TargetEncoder};

use crate::spts::Spts;

/// The `label` of a word that is in no field.
const NO_FIELD: &str = "other";
/// How far a prediction may be from a label that is only a point, in pixels.
const MAX_CLICK_DISTANCE: f64 = 32.0;

struct Kie;

register_task!(Kie);

impl TargetEncoder for Kie {
    fn name(&self) -> &'static str {
        "kie"
    }

    fn summary(&self) -> &'static str {
        "Words, each with the name of its field"
    }

    fn location(&self) -> Location {
        Spts.location()
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["label"]
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        Spts.encode(instance)
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        Spts.decode(points, instance);
    }

    fn rule(&self) -> Rule {
        Rule::Custom(&FieldWords)
    }

    /// Training starts from the text model.
    fn shipped(&self) -> Option<&'static [u8]> {
        Spts.shipped()
    }
}

/// Word-level F: the same text and field, with the predicted point in the label's box.
struct FieldWords;

impl Metric for FieldWords {
    fn name(&self) -> &'static str {
        "fields"
    }

    fn find_missing(&self, word: &Instance) -> Option<&'static str> {
        Rule::Point.missing(word).or(word.label.is_none().then_some("a field name as `label`"))
    }

    fn get_class<'a>(&self, word: &'a Instance) -> Option<&'a str> {
        word.label.as_deref().filter(|&field| field != NO_FIELD)
    }

    fn compute_similarity(&self, label: &Instance, prediction: &Instance, options: Options) -> Option<f64> {
        let point = prediction.location()?;
        let distance = label.location()?.distance(point);
        let is_near = label.bounds().map_or(distance <= MAX_CLICK_DISTANCE, |bounds| bounds.contains(point));
        let has_same_text = || options.fold_case(label.name()) == options.fold_case(prediction.name());
        (is_near && (label.is_ignored() || has_same_text())).then_some(-distance)
    }

    fn is_ranked(&self) -> bool {
        false
    }
}
