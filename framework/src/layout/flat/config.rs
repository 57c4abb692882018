//! The sizes of a flat model, and the choices that the paper ablates.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use seqdet_data::{Instance, Point, geometry};
use serde::{Deserialize, Serialize};

use crate::Weights;
use crate::dataset::compute_area;
use crate::limits::{MAX_IMAGE_SIDE, MAX_LAYERS, check_range, positive_up_to, require};
use crate::nn::{BackboneConfig, TransformerConfig};
use crate::task::{Content, Task, count_field_tokens};

/// The maximum token count of a stream, which bounds the position table.
const MAX_POSITIONS: usize = 100_000;
/// The maximum of tokens × width × layers, which bounds a stream's key/value cache.
const MAX_CACHE_VALUES: usize = 1 << 25;
/// The maximum pixel count of a resized image, which is encoded whole.
const MAX_IMAGE_PIXELS: u32 = 12_000_000;

/// The paper's ImageNet weights, at a pinned revision.
const RESNET_50_WEIGHTS: &str = "timm/resnet50.tv_in1k@78f3ecfdb38e06d9b8397f662e7ab8fee96026fa";

/// Which point stands for an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PointKind {
    /// Between the middles of its top and bottom edges, or where it was clicked.
    Central,
    /// The first corner of its outline.
    TopLeft,
    /// Any point inside its outline, drawn anew each time.
    Random,
}

/// The order in which instances are supervised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// Drawn anew each time.
    Random,
    /// The largest first.
    Area,
    /// From top to bottom.
    TopDown,
    /// The farthest from the top left corner first.
    Distance,
}

/// A flat model. The defaults are the paper's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FlatConfig {
    /// The backbone.
    pub trunk: BackboneConfig,
    /// Whether all of the backbone stays as it starts.
    pub frozen_trunk: bool,
    /// Whether pixels are centred as the anchored layout's are, rather than from 0 to 1.
    pub centred: bool,
    /// Pixels in a cell of the memory: 8, 16 or 32. Coarser maps are added to finer ones.
    pub stride: usize,
    /// The decoder, whose sizes the encoder shares.
    pub transformer: TransformerConfig,
    /// Layers of the encoder.
    pub encoder_layers: usize,
    /// Whether the decoder sees cells relative to the last point that it wrote. The paper's does not.
    pub relative: bool,
    /// Tokens for a coordinate.
    pub bins: usize,
    /// The maximum number of characters of an instance.
    pub length: usize,
    /// The maximum number of instances of an image.
    pub instances: usize,
    /// The maximum number of points of an instance. Training raises it to what its tasks need, where two tokens of
    /// attributes or keypoints count as one.
    pub points: usize,
    /// Whether the alphabet stays printable ASCII, and other characters are supervised as unknown.
    pub ascii_only: bool,
    /// The shorter side at which images are read.
    pub size: u32,
    /// The most that their longer side may then be.
    pub longest: u32,
    /// Which point stands for an instance.
    pub point: PointKind,
    /// The order in which instances are supervised.
    pub order: Order,
    /// The fraction of the Transformer's activations that training drops.
    pub dropout: f64,
    /// The weight of the end token in the loss.
    pub end_weight: f64,
    /// Whether streams are filled up with noise instances, to be named as noise (Chen et al., 2022).
    pub noise: bool,
    /// Decoding samples from the most probable tokens that hold this fraction of the probability. Without it, it is greedy.
    pub nucleus: Option<f64>,
    /// Seeds that sampling.
    pub nucleus_seed: u64,
}

impl Default for FlatConfig {
    fn default() -> Self {
        Self {
            trunk: BackboneConfig::Resnet { depth: 50, weights: Some(RESNET_50_WEIGHTS.into()) },
            frozen_trunk: false,
            centred: false,
            stride: 32,
            transformer: TransformerConfig { width: 256, heads: 8, hidden: 1024, layers: 6 },
            encoder_layers: 6,
            relative: false,
            bins: 1000,
            length: 25,
            instances: 60,
            points: 1,
            ascii_only: false,
            size: 1000,
            longest: 1824,
            point: PointKind::Central,
            order: Order::Random,
            dropout: 0.1,
            end_weight: 0.01,
            noise: false,
            nucleus: None,
            nucleus_seed: 0,
        }
    }
}

impl FlatConfig {
    /// Fails with the first size that is outside its limits.
    pub fn check(&self) -> Result<(), String> {
        self.transformer.check("architecture.transformer")?;
        let TransformerConfig { width, heads, layers, .. } = self.transformer;
        require([8, 16, 32].contains(&self.stride), "architecture.stride must be 8, 16 or 32")?;
        require(width.is_multiple_of(4), "architecture.transformer.width must be a multiple of 4")?;
        require(
            !self.relative || (width / heads).is_multiple_of(8),
            "architecture.relative needs a multiple of 8 channels in a head",
        )?;
        check_range("architecture.encoder_layers", self.encoder_layers, 0..=MAX_LAYERS)?;
        check_range("architecture.bins", self.bins, 1..=20_000)?;
        check_range("architecture.length", self.length, 1..=MAX_POSITIONS)?;
        check_range("architecture.instances", self.instances, 1..=MAX_POSITIONS)?;
        check_range("architecture.points", self.points, 0..=1000)?;
        check_range(
            "the token count architecture.instances × (2 × points + length) + 1",
            self.positions(Content::Text),
            1..=MAX_POSITIONS.min(MAX_CACHE_VALUES / (width * layers)),
        )?;
        check_range("architecture.size", self.size, 1..=MAX_IMAGE_SIDE)?;
        check_range("architecture.longest", self.longest, self.size..=2 * MAX_IMAGE_SIDE)?;
        check_range("architecture.size × longest", self.size * self.longest, 1..=MAX_IMAGE_PIXELS)?;
        check_range("architecture.dropout", self.dropout, 0.0..1.0)?;
        check_range("architecture.end_weight", self.end_weight, positive_up_to(1000.0))?;
        self.nucleus.map_or(Ok(()), |fraction| check_range("architecture.nucleus", fraction, 0.0..=1.0))
    }

    /// Resamples the coordinate tokens in `weights` from `old_bins` to this config's bins, by nearest neighbour.
    ///
    /// The vocabulary is `[bins, special tokens, symbols]`, so appending rows would shift the symbols.
    pub(crate) fn resample_bins(&self, old_bins: usize, weights: &mut Weights) {
        for (name, axis) in [("embed.tokens.weight", 0), ("head.2.weight", 1), ("head.2.bias", 0)] {
            let Some(array) = weights.get_mut(name) else { continue };
            let Some(&token_count) = array.shape.get(axis).filter(|&&count| count >= old_bins) else { continue };
            let stride = array.shape[axis + 1..].iter().product::<usize>().max(1);
            let bins = (0..self.bins).map(|bin| (2 * bin + 1) * old_bins / (2 * self.bins));
            let source_tokens: Vec<usize> = bins.chain(old_bins..token_count).collect();
            array.values = (array.values.chunks(token_count * stride))
                .flat_map(|block| source_tokens.iter().flat_map(move |&token| &block[token * stride..][..stride]))
                .copied()
                .collect();
            array.shape[axis] = source_tokens.len();
        }
    }

    /// The tokens that say what an instance is.
    pub(crate) fn count_content_tokens(&self, content: Content) -> usize {
        if content == Content::Text { self.length } else { 1 }
    }

    /// The rows of the position table: the longest stream, with its start.
    pub(crate) fn positions(&self, content: Content) -> usize {
        self.instances * (2 * self.points + self.count_content_tokens(content)) + 1
    }

    /// Makes the position table as long as `tasks` need. One that is longer is cut; a shorter one grows as it is loaded.
    pub(crate) fn resize_position_table(&mut self, tasks: &[Task], content: Content, weights: &mut Weights) {
        self.points = tasks
            .iter()
            .map(|&task| task.location().points() + count_field_tokens(task).div_ceil(2))
            .fold(self.points, usize::max);
        if let Some(table) = weights.get_mut("embed.positions.weight")
            && let [rows, width] = &mut table.shape[..]
        {
            *rows = self.positions(content).min(*rows);
            table.values.truncate(*rows * *width);
        }
    }

    /// Puts labels in the order in which they are supervised, and gives each its point.
    pub(crate) fn arrange_labels(&self, instances: &mut [Instance], rng: &mut StdRng) {
        for instance in instances.iter_mut() {
            let chosen = instance.outline().and_then(|outline| match self.point {
                PointKind::Central => None,
                PointKind::TopLeft => outline.first().copied(),
                PointKind::Random => sample_interior_point(&outline, rng),
            });
            instance.point = chosen.or_else(|| instance.location());
        }
        instances.shuffle(rng);
        let key = |instance: &Instance| match self.order {
            Order::Random => 0.0,
            Order::Area => -compute_area(instance).unwrap_or_default(),
            Order::TopDown => instance.point.unwrap_or_default().y,
            Order::Distance => -instance.point.unwrap_or_default().distance(Point::ORIGIN),
        };
        instances.sort_by(|a, b| key(a).total_cmp(&key(b)));
    }
}

fn sample_interior_point(outline: &[Point], rng: &mut StdRng) -> Option<Point> {
    let bounds = geometry::bounds(outline)?;
    let mut draw = |start: f64, side: f64| start + side * rng.random::<f64>();
    let mut tries = (0..200).map(|_| Point::new(draw(bounds.x0, bounds.width()), draw(bounds.y0, bounds.height())));
    tries.find(|&point| geometry::contains(outline, point))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use seqdet_data::Rect;
    use seqdet_data::score::Rule;

    use super::*;
    use crate::layout::Layout;

    fn arranged(config: FlatConfig) -> Vec<Instance> {
        let word = |text: &str, rect| Instance { text: Some(text.into()), rect: Some(rect), ..Instance::default() };
        let mut words = vec![
            word("a", Rect::new(0.0, 30.0, 60.0, 50.0)),
            word("b", Rect::new(90.0, 20.0, 100.0, 25.0)),
            word("c", Rect::new(10.0, 0.0, 30.0, 10.0)),
        ];
        config.arrange_labels(&mut words, &mut StdRng::seed_from_u64(0));
        words
    }

    #[test]
    fn resampling_bins_keeps_the_tokens_behind_them() {
        let array = |shape: &[usize], values: &[f32]| crate::Array { shape: shape.into(), values: values.into() };
        let mut weights = Weights::from([
            ("embed.tokens.weight".into(), array(&[3, 2], &[0.0, 0.5, 1.0, 1.5, 9.0, 9.5])),
            ("head.2.weight".into(), array(&[2, 3], &[0.0, 1.0, 9.0, 0.5, 1.5, 9.5])),
        ]);
        FlatConfig { bins: 4, ..FlatConfig::default() }.resample_bins(2, &mut weights);
        assert_eq!(weights["embed.tokens.weight"], array(&[5, 2], &[0.0, 0.5, 0.0, 0.5, 1.0, 1.5, 1.0, 1.5, 9.0, 9.5]));
        assert_eq!(weights["head.2.weight"], array(&[2, 5], &[0.0, 0.0, 1.0, 1.0, 9.0, 0.5, 0.5, 1.5, 1.5, 9.5]));
    }

    #[test]
    fn each_order_sorts_as_the_paper_says() {
        for (order, names) in [(Order::Area, "acb"), (Order::TopDown, "cba"), (Order::Distance, "bac")] {
            let words = arranged(FlatConfig { order, ..FlatConfig::default() });
            assert_eq!(words.iter().map(Instance::name).collect::<String>(), names);
        }
    }

    #[test]
    fn each_point_kind_matches_under_its_own_rule() {
        for point in [PointKind::Central, PointKind::TopLeft, PointKind::Random] {
            let config = FlatConfig { point, ..FlatConfig::default() };
            let (rule, truth) = (config.adapt_rule(Rule::Point), arranged(FlatConfig::default()));
            let clicks: Vec<_> = arranged(config).into_iter().map(|word| Instance { rect: None, ..word }).collect();
            let verdicts = seqdet_data::score::match_predictions(rule, Default::default(), &truth, &clicks).predictions;
            assert_eq!(verdicts, [seqdet_data::score::MatchStatus::Matched; 3], "{point:?}");
        }
    }
}
