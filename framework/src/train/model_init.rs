//! The model that a new run starts from: pretrained weights, the recipe's architecture, and vocabulary growth.

use seqdet_data::Instance;
use yaml_serde::Value;

use super::config_keys::{flatten_architecture, is_in_section, list_differences};
use super::{Config, Event, Job};
use crate::nn::state_dict::{self, BACKBONE_PREFIX};
use crate::task::{Content, Task, check_declaration};
use crate::{Architecture, Card, Error, ModelFile, Vocabulary};

/// The card of a model that knows no task yet.
pub fn init_card(architecture: Architecture, content: Content) -> Card {
    let symbols = match (content, architecture.layout().get_fixed_alphabet()) {
        (Content::Class, _) => (content, Vec::new()).into(),
        (Content::Text, Some(alphabet)) => Vocabulary::characters(alphabet),
        (Content::Text, None) => Vocabulary::characters(seqdet_synth::latin_alphabet()),
    };
    Card::new(architecture, symbols)
}

impl Config {
    /// Fills in the keys of `architecture` that the recipe's `yaml` leaves out and that the initial `model` decides.
    pub fn inherit_architecture(&mut self, yaml: &str, model: &Architecture) {
        let Some(recipe) = &mut self.architecture else { return };
        let stated: Value = yaml_serde::from_str(yaml.trim_start_matches('\u{feff}')).unwrap_or_default();
        let own = yaml_serde::to_value(&recipe).expect("a config is plain data");
        recipe.layout_mut().inherit_defaults(model.layout());
        let mut merged = yaml_serde::to_value(&recipe).expect("a config is plain data");
        for (key, value) in own.as_mapping().into_iter().flatten() {
            if stated["architecture"].get(key).is_some() {
                merged[key] = value.clone();
            }
        }
        *recipe = yaml_serde::from_value(merged).expect("the values come from valid architectures");
    }
}

/// `model` under the architecture of a `recipe`. Fails if the recipe changes a size that the weights fix.
fn adapt_model(mut model: ModelFile, recipe: &Architecture, content: Content) -> Result<ModelFile, Error> {
    let stored = &model.card.architecture;
    let mut architecture = recipe.clone();
    architecture.layout_mut().inherit_sizes(stored.layout());
    let mut conflicts = list_differences(&flatten_architecture(&architecture), &flatten_architecture(recipe));
    // A recipe that names no pretrained backbone has no conflict with one.
    conflicts.retain(|(key, _)| {
        !is_in_section(key, "architecture.trunk.weights") || recipe.layout().get_backbone().pretrained().is_some()
    });
    if !conflicts.is_empty() {
        let conflicts = Vec::from_iter(conflicts.into_iter().map(|(_, description)| description)).join(", ");
        let reason = format!(
            "the recipe changes what the model's weights fix: {conflicts}; leave these keys out, or train without --init"
        );
        return Err(Error::config("--init", reason));
    }
    if !architecture.has_same_layout(stored) {
        model.weights.retain(|name, _| name.starts_with(BACKBONE_PREFIX));
        return Ok(ModelFile { card: init_card(architecture, content), weights: model.weights });
    }
    architecture.layout_mut().adapt_weights(stored.layout(), &mut model.weights);
    model.card.architecture = architecture;
    Ok(model)
}

/// The model of `job` with the tasks and symbols that it lacks appended, and the names of those symbols.
///
/// A model from scratch has no weights yet; see [`load_backbone`].
pub fn init_model(job: &Job, tasks: &[Task]) -> Result<(ModelFile, Vec<String>), Error> {
    let content = job.task.content();
    let mut model = match (job.init.clone(), &job.config.architecture) {
        (Some(model), None) => model,
        (Some(model), Some(architecture)) => adapt_model(model, architecture, content)?,
        (None, None) => ModelFile::shipped(job.task)?,
        (None, Some(architecture)) => {
            ModelFile { card: init_card(architecture.clone(), content), weights: Default::default() }
        }
    };
    let card = &mut model.card;
    for &task in tasks {
        if task.content() != card.symbols.content() {
            return Err(Error::Labels(format!(
                "`{}` cannot share a model with {}: one writes text, the other classes",
                task.name(),
                card.tasks.join(", ")
            )));
        }
        card.architecture.layout().check_task(task).map_err(|reason| Error::config("the recipe", reason))?;
        check_declaration(task).map_err(|reason| Error::config("the task", reason))?;
        card.attributes.extend(task, job.data.iter().flat_map(|record| &record.instances));
        if let Some(attribute) = card.attributes.find_empty(task) {
            return Err(Error::UntrainedAttribute { task: task.name(), attribute });
        }
        card.tasks.extend(card.task_index(task).is_err().then(|| task.name().to_owned()));
    }
    let layout = card.architecture.layout_mut();
    layout.adapt_to_tasks(tasks, &mut model.weights);
    if content == Content::Text && layout.get_fixed_alphabet().is_some() {
        return Ok((model, Vec::new()));
    }
    let alphabet = Instance { text: Some(job.config.alphabet.split_whitespace().collect()), ..Instance::default() };
    let added = card.symbols.extend(job.data.iter().flat_map(|record| &record.instances).chain([&alphabet]));
    if content == Content::Class && !added.is_empty() && !job.config.mirror {
        layout.disable_mirroring();
    }
    Ok((model, added))
}

/// Gives a model from scratch the pretrained backbone that its architecture names, which may need a download.
pub fn load_backbone(model: &mut ModelFile, observe: &mut dyn FnMut(Event)) -> Result<(), Error> {
    if model.weights.is_empty() {
        let warn = &mut |message: &str| observe(Event::Warning(message));
        model.weights = state_dict::load_backbone_weights(model.card.architecture.layout().get_backbone(), warn)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::{AnchoredConfig, Array};

    /// Adapts an anchored model with `memory: 8` to the architecture in `yaml`.
    fn adapt_to_yaml(yaml: &str) -> Result<ModelFile, Error> {
        let build_tensor = |name: &str| (name.to_owned(), Array { shape: vec![1], values: vec![1.0] });
        let architecture = Architecture::Anchored(AnchoredConfig { memory: 8, ..AnchoredConfig::default() });
        let yaml = format!("architecture: {yaml}");
        let mut config = Config::from_yaml(&yaml, "a")?;
        config.inherit_architecture(&yaml, &architecture);
        let weights = ["trunk.0.weight", "decoder.weight"].map(build_tensor).into();
        let model = ModelFile { card: init_card(architecture, Content::Text), weights };
        adapt_model(model, &config.architecture.unwrap(), Content::Text)
    }

    #[test]
    fn model_of_another_layout_gives_only_its_backbone() {
        let model = adapt_to_yaml("{layout: flat}").unwrap();
        assert_eq!(Vec::from_iter(model.weights.keys()), ["trunk.0.weight"]);
        assert_matches!(&model.card.architecture, Architecture::Flat(flat) if flat.centred && flat.trunk == Default::default());
    }

    #[test]
    fn recipe_architecture_is_applied_or_refused() {
        let model = adapt_to_yaml("{layout: anchored, size: 64, symmetric: false}").unwrap();
        let expected = AnchoredConfig { memory: 8, size: 64, symmetric: false, ..AnchoredConfig::default() };
        assert_eq!(model.card.architecture, Architecture::Anchored(expected));
        for (yaml, key) in [
            ("{layout: anchored, memory: 96}", "`architecture.memory` (8, now 96)"),
            ("{layout: anchored, decoder: {layers: 4}}", "`architecture.decoder.layers`"),
            ("{layout: flat, trunk: {kind: mobilenet}}", "`architecture.trunk.kind`"),
        ] {
            assert!(adapt_to_yaml(yaml).unwrap_err().to_string().contains(key), "{yaml}");
        }
    }
}
