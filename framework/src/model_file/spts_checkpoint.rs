//! The checkpoints of the paper's authors, as flat models.

use crate::layout::flat::{ASCII, FlatConfig, Network, SPECIAL_TOKEN_COUNT};
use crate::nn::state_dict::{self, BACKBONE_PREFIX, StateDict, reversed};
use crate::task::{Content, Task};
use crate::{Architecture, Array, Card, Error, ModelFile, Vocabulary};

const POSITIONS: &str = "transformer.embedding.position_embeddings.weight";
/// The text lengths that are tried when none is given: the paper's for words, and one for lines.
const USUAL_LENGTHS: [usize; 2] = [25, 100];
/// A score is a mean that padding lifts, so even a poor reading scores more than a half.
const THRESHOLD: f64 = 0.9;

/// The limits of a checkpoint. Those that are not given follow from its position table.
#[derive(Clone, Copy, Debug, Default)]
pub struct SequenceLimits {
    /// The maximum number of characters of an instance.
    pub length: Option<usize>,
    /// The maximum number of instances of an image.
    pub instances: Option<usize>,
}

impl SequenceLimits {
    /// The length and the instances for a table of `rows`, which has one for each token and one for the start.
    fn fit(self, rows: usize) -> Option<(usize, usize)> {
        let tokens = rows.checked_sub(1)?;
        let usual = || USUAL_LENGTHS.into_iter().find(|length| tokens.is_multiple_of(2 + length));
        let by_instances = || tokens.checked_div(self.instances?)?.checked_sub(2);
        let length = self.length.or_else(usual).or_else(by_instances)?;
        let fitting = tokens / length.checked_add(2)?;
        let instances = self.instances.unwrap_or(fitting);
        (length > 0 && (1..=fitting).contains(&instances)).then_some((length, instances))
    }
}

/// What the authors call our tensor `name`, and which third of theirs it is where they join three.
fn get_source_name(name: &str) -> (String, Option<usize>) {
    const PREFIXES: [(&str, &str); 10] = [
        (BACKBONE_PREFIX, "backbone.0.body."),
        ("project32.", "input_proj."),
        ("embed.tokens.", "transformer.embedding.word_embeddings."),
        ("embed.positions.", "transformer.embedding.position_embeddings."),
        ("embed.norm.", "transformer.embedding.LayerNorm."),
        ("head.", "vocab_embed.layers."),
        ("encoder.norm.", "transformer.encoder.norm."),
        ("decoder.norm.", "transformer.decoder.norm."),
        ("encoder.", "transformer.encoder.layers."),
        ("decoder.", "transformer.decoder.layers."),
    ];
    const PARTS: [(&str, &str); 5] = [
        (".attention.", ".self_attn."),
        (".cross.", ".multihead_attn."),
        (".output.", ".out_proj."),
        (".widen.", ".linear1."),
        (".narrow.", ".linear2."),
    ];
    let renamed = PREFIXES.iter().find_map(|(ours, theirs)| Some(format!("{theirs}{}", name.strip_prefix(ours)?)));
    let name = PARTS.iter().fold(renamed.unwrap_or_default(), |name, (ours, theirs)| name.replace(ours, theirs));
    let third = [".query.", ".key.", ".value."].into_iter().enumerate().find(|(_, part)| name.contains(part));
    third.map_or((name.clone(), None), |(third, part)| (name.replace(part, ".in_proj_"), Some(third)))
}

/// Rows of `width` for each token, with the special tokens moved from after the characters to before them.
fn reorder_vocabulary(values: &[f32], width: usize) -> Vec<f32> {
    let mut values = values.to_vec();
    values[FlatConfig::default().bins * width..].rotate_right(SPECIAL_TOKEN_COUNT * width);
    values
}

/// Our tensor `ours`, which has `shape`.
fn convert(theirs: &StateDict, ours: &str, shape: &[usize]) -> Result<Vec<f32>, Error> {
    let (name, third) = get_source_name(ours);
    let name = name.as_str();
    Ok(match (ours, third, shape) {
        ("embed.tasks.weight", _, &[rows, width]) => vec![0.0; rows * width],
        ("embed.tokens.weight", _, &[_, width]) => reorder_vocabulary(theirs.values(name, shape)?, width),
        ("embed.positions.weight", _, &[rows, width]) => {
            let all = theirs.any(name)?.shape.first().map_or(rows, |&all| all.max(rows));
            theirs.values(name, &[all, width])?[..rows * width].to_vec()
        }
        ("head.2.weight", _, &[width, tokens]) => {
            reversed(&reorder_vocabulary(theirs.values(name, &[tokens, width])?, width), [tokens, width, 1])
        }
        ("head.2.bias", ..) => reorder_vocabulary(theirs.values(name, shape)?, 1),
        ("project32.weight", _, &[inputs, outputs]) => theirs.layer(name, &[1, 1, inputs, outputs])?.values,
        (_, Some(third), &[inputs, outputs]) => {
            let joined = theirs.values(name, &[3 * outputs, inputs])?;
            reversed(&joined[third * outputs * inputs..], [outputs, inputs, 1])
        }
        (_, Some(third), &[outputs]) => theirs.values(name, &[3 * outputs])?[third * outputs..][..outputs].to_vec(),
        _ => theirs.layer(name, shape)?.values,
    })
}

/// The model in a checkpoint of SPTS, for `task`, which writes a point and a text.
///
/// An error names the first tensor that is missing or misshapen, in the order of the network.
pub fn import(theirs: &StateDict, task: Task, limits: SequenceLimits) -> Result<ModelFile, Error> {
    if task.location().points() != 1 || task.content() != Content::Text {
        return Err(theirs.make_error(format!("it writes a point and a text, and `{}` does not", task.name())));
    }
    let mut config = FlatConfig::default();
    // Without the table, the conversion says what is missing first.
    if let Some(&rows) = theirs.any(POSITIONS).ok().and_then(|table| table.shape.first()) {
        (config.length, config.instances) = limits.fit(rows).ok_or_else(|| {
            theirs.make_error(format!(
                "`{POSITIONS}` has {rows} rows; give a --length and --instances for which (2 + length) × instances + 1 is at most that"
            ))
        })?;
    }
    let architecture = Architecture::Flat(config.clone());
    architecture.check().and(architecture.layout().check_task(task)).map_err(|reason| theirs.make_error(reason))?;
    let tasks = vec![task.name().to_owned()];
    let card = Card { tasks, threshold: THRESHOLD, ..Card::new(architecture, Vocabulary::characters(ASCII)) };
    let tensor = |(name, shape): (String, Vec<usize>)| {
        convert(theirs, &name, &shape).map(|values| (name, Array { shape, values }))
    };
    let shapes = state_dict::list_parameter_shapes(|scope| Network::new(scope, &config, &card.to_schema()))?;
    Ok(ModelFile { weights: shapes.into_iter().map(tensor).collect::<Result<_, _>>()?, card })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_follow_from_the_position_table_unless_they_are_given() {
        let fit = |length, instances, rows| SequenceLimits { length, instances }.fit(rows);
        assert_eq!(fit(None, None, 1621), Some((25, 60)));
        assert_eq!(fit(None, None, 1633), Some((100, 16)));
        assert_eq!(fit(None, Some(5), 1621), Some((25, 5)));
        assert_eq!(fit(None, Some(10), 421), Some((40, 10)));
        assert_eq!(fit(Some(52), None, 1621), Some((52, 30)));
        assert_eq!([fit(None, None, 421), fit(None, Some(61), 1621), fit(None, None, 0)], [None; 3]);
    }
}
