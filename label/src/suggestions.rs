//! A model's predictions, as suggestions to confirm.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use seqdet_data::annotations::jsonl;
use seqdet_data::{Instance, RgbImage, reading};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// Predictions down to this fraction of the model's threshold are suggested: correcting one is faster than adding one.
const THRESHOLD_RATIO: f64 = 0.75;
/// The certainty of an image in which the model finds nothing.
const EMPTY_IMAGE_CERTAINTY: f64 = 0.5;

/// Finds instances in images.
pub trait Suggester: Send + Sync {
    /// The instances in `image` that score at least `threshold_ratio` times the model's threshold for their class.
    fn suggest(&self, image: &RgbImage, threshold_ratio: f64) -> Vec<Instance>;
}

/// A model that makes suggestions.
pub struct Model {
    /// Its name in the page.
    pub name: String,
    /// The score under which its predictions are dropped by default.
    pub threshold: f64,
    /// The class names that it knows.
    pub classes: Vec<String>,
    /// Its inference.
    pub suggester: Box<dyn Suggester>,
}

impl Model {
    /// The score under which a suggestion is marked as doubtful: halfway from the threshold to 1.
    pub(crate) fn get_doubtful_score(&self) -> f64 {
        self.threshold.midpoint(1.0)
    }
}

/// The fields that a task needs of each label.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskFields {
    /// The name that `--task` takes.
    pub name: String,
    /// A transcription.
    pub has_text: bool,
    /// A class name.
    pub has_class: bool,
    /// A box or a polygon, where a point is not enough.
    pub has_shape: bool,
}

#[derive(Serialize)]
pub struct Suggestions {
    /// As in JSON Lines, and with `extent`: a word's outline as the model saw it, for display only.
    instances: Vec<Map<String, Value>>,
    /// The mean score.
    pub certainty: f64,
}

/// One model, and the suggestions that it has made.
pub struct SuggestionCache {
    /// Counts the models of this process, from 1.
    pub generation: u64,
    pub model: Model,
    results: Mutex<HashMap<usize, Arc<Suggestions>>>,
}

impl SuggestionCache {
    pub fn new(generation: u64, model: Model) -> Self {
        Self { generation, model, results: Mutex::default() }
    }

    pub fn get_cached(&self, index: usize) -> Option<Arc<Suggestions>> {
        self.results.lock().unwrap().get(&index).cloned()
    }

    pub fn compute_suggestions(&self, index: usize, image: &RgbImage, task: &TaskFields) -> Arc<Suggestions> {
        let predictions = self.model.suggester.suggest(image, THRESHOLD_RATIO);
        let certainty = match predictions.len() {
            0 => EMPTY_IMAGE_CERTAINTY,
            count => predictions.iter().map(Instance::confidence).sum::<f64>() / count as f64,
        };
        let order =
            if task.has_text { reading::lines(&predictions).concat() } else { (0..predictions.len()).collect() };
        let instances = order.into_iter().map(|position| convert_prediction(&predictions[position], task)).collect();
        let suggestions = Arc::new(Suggestions { instances, certainty });
        self.results.lock().unwrap().insert(index, suggestions.clone());
        suggestions
    }
}

/// Keeps only the fields that the user checks, so that no unchecked shape becomes a label.
fn convert_prediction(prediction: &Instance, task: &TaskFields) -> Map<String, Value> {
    let shaped = Instance { chars: Vec::new(), line: None, paragraph: None, hierarchy: None, ..prediction.clone() };
    let instance = Instance {
        point: prediction.location(),
        score: Some(prediction.confidence()),
        ..if task.has_shape { shaped } else { shaped.without_location() }
    };
    let [mut fields]: [Map<String, Value>; 1] =
        serde_json::from_str(&jsonl::format_instances(&[instance])).expect("one instance is one JSON object");
    if task.has_text
        && !task.has_shape
        && let Some(outline) = prediction.outline()
    {
        fields.insert("extent".into(), outline.iter().map(|point| json!([point.x as i64, point.y as i64])).collect());
    }
    fields
}
