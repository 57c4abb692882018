use image::RgbImage;
use kurbo::Size;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use seqdet_data::Point;
use seqdet_data::score::{Metric, Options, Rule};
use seqdet_kernels::Cpu;

use super::decoder::Query;
use super::resizing::compute_resized_size;
use super::targets::SequenceTarget;
use super::tokenizer::{SpecialToken, Tokenizer};
use super::*;
use crate::dataset::Sample;
use crate::decoding::{self, Streams};
use crate::layout::DetectOptions;
use crate::nn::{AttentionSpans, Store};
use crate::task::{Content, Location, TargetEncoder};
use crate::weights::download;
use crate::{BackboneConfig, TransformerConfig, Vocabulary, Weights};

/// A task whose points are the first of its polygon.
struct Corners(Location, Content);

impl TargetEncoder for Corners {
    fn name(&self) -> &'static str {
        "corners"
    }

    fn summary(&self) -> &'static str {
        "For tests"
    }

    fn location(&self) -> Location {
        self.0
    }

    fn content(&self) -> Content {
        self.1
    }

    fn encode(&self, instance: &Instance) -> Option<Vec<Point>> {
        let points = if instance.polygon.is_empty() { instance.extent() } else { instance.polygon.clone() };
        points.get(..self.0.points()).map(Vec::from)
    }

    fn decode(&self, points: &[Point], instance: &mut Instance) {
        instance.polygon = points.into();
    }

    fn rule(&self) -> Rule {
        Rule::Custom(&AnyMatch)
    }
}

struct AnyMatch;

impl Metric for AnyMatch {
    fn name(&self) -> &'static str {
        "any"
    }

    fn find_missing(&self, _: &Instance) -> Option<&'static str> {
        None
    }

    fn compute_similarity(&self, _: &Instance, _: &Instance, _: Options) -> Option<f64> {
        Some(1.0)
    }

    fn is_ranked(&self) -> bool {
        false
    }
}

const WORDS: Task = &Corners(Location::Point, Content::Text);
const TASKS: [Task; 6] = [
    WORDS,
    &Corners(Location::Nowhere, Content::Text),
    &Corners(Location::Shape(3), Content::Text),
    &Corners(Location::Point, Content::Class),
    &Corners(Location::Nowhere, Content::Class),
    &Corners(Location::Shape(3), Content::Class),
];

fn small() -> FlatConfig {
    FlatConfig {
        trunk: BackboneConfig::Compact { widths: [8, 8, 8, 16], depths: [0; 4] },
        transformer: TransformerConfig { width: 32, heads: 2, hidden: 48, layers: 2 },
        encoder_layers: 1,
        stride: 16,
        bins: 20,
        length: 6,
        instances: 3,
        size: 48,
        longest: 96,
        ..FlatConfig::default()
    }
}

/// An untrained network that seldom ends, and often pads and then goes on, so that draft tokens fail too.
fn untrained(config: &FlatConfig) -> Network<Cpu> {
    let schema = Schema { tasks: vec!["corners".into()], ..Schema::new(Vocabulary::characters('a'..='b')) };
    let store = Store::<Cpu>::for_training(&Weights::new(), &Default::default(), 1);
    Network::new(store.root(), config, &schema).unwrap();
    let mut weights = store.weights();
    let bias = &mut weights.get_mut("head.2.bias").unwrap().values;
    (bias[config.bins + SpecialToken::Padding as usize], bias[config.bins + SpecialToken::End as usize]) = (2.0, -9.0);
    Network::new(Store::for_inference(&weights, &Default::default()).root(), config, &schema).unwrap()
}

fn build_random_image(width: u32, height: u32) -> RgbImage {
    let rng = &mut StdRng::seed_from_u64(width.into());
    RgbImage::from_fn(width, height, |_, _| image::Rgb(rng.random()))
}

fn word(text: &str) -> Instance {
    Instance { text: Some(text.into()), polygon: vec![Point::new(30.0, 12.0)], ..Instance::default() }
}

fn build_target(config: &FlatConfig, texts: &[&str]) -> SequenceTarget {
    let instances = texts.iter().map(|text| word(text)).collect();
    let sample = Sample { image: RgbImage::new(60, 40), instances, ..Sample::default() };
    let schema = Schema::new(Vocabulary::characters('a'..='b'));
    let tokenizer = Tokenizer::new(config, &schema, WORDS);
    SequenceTarget::new(&tokenizer, &sample, &mut StdRng::seed_from_u64(0))
}

#[test]
fn every_combination_of_location_and_content_conforms() {
    for task in TASKS {
        assert_eq!(crate::conformance::check(task), Ok(()));
    }
}

#[test]
fn batched_decoding_with_draft_tokens_equals_teacher_forcing() {
    for relative in [false, true] {
        let network = untrained(&FlatConfig { relative, ..small() });
        let (images, rng) = ([build_random_image(64, 48), build_random_image(40, 90)], &mut StdRng::seed_from_u64(3));
        let (mut batch, (tokenizer, _)) =
            (network.start_batch(images.iter().cloned(), WORDS), network.tokenizer(WORDS));
        decoding::decode(&mut batch, |row, allowed| decoding::nucleus(row, allowed, 1.0, rng));
        let padding = tokenizer.get_special_token(SpecialToken::Padding);
        for (stream, image) in batch.streams.iter().zip(&images) {
            let tokens = &stream.tokens;
            assert!(tokens.windows(2).any(|pair| pair == [padding; 2]), "no guess was right: {tokens:?}");
            let queries: Vec<_> = (0..tokens.len()).map(|end| Query::after(&tokens[..end], &tokenizer, 0, 0)).collect();
            let cross_cache = network.decoder.build_cross_cache(network.encoder.forward(&[image]));
            let logits =
                network.decoder.forward(&cross_cache, &queries, AttentionSpans::packed([tokens.len()], usize::MAX));
            let forced = download(<Cpu as Ops>::softmax(logits));
            for ((row, &token), found) in
                forced.chunks(tokenizer.symbol_tokens().end).zip(tokens).zip(&stream.probabilities)
            {
                assert!((row[token] - found).abs() < 1e-5);
            }
        }
        let mut pairs = batch.streams.iter().flat_map(|stream| stream.tokens.windows(2));
        assert!(pairs.any(|pair| pair[0] == padding && pair[1] > padding), "no guess was wrong");
    }
}

#[test]
fn a_run_of_padding_takes_one_step() {
    let network = untrained(&small());
    let mut batch = network.start_batch([build_random_image(64, 48)].into_iter(), WORDS);
    let padding = network.tokenizer(WORDS).0.get_special_token(SpecialToken::Padding);
    batch.streams[0].tokens = vec![3, 4, padding];
    assert_eq!(batch.draft_tokens(0), [padding; 5]);
}

#[test]
fn batch_padding_cells_are_masked() {
    let memory = untrained(&small()).encoder.forward(&[&build_random_image(64, 32), &build_random_image(20, 48)]);
    assert_eq!(memory.grids.iter().map(|grid| grid.span.clone()).collect::<Vec<_>>(), [0..8, 8..14]);
    assert_eq!(memory.features.dims(), [14, 32]);
}

#[test]
fn truncated_streams_are_counted() {
    let read = untrained(&small()).read(
        &[&build_random_image(64, 48), &build_random_image(1, 900)],
        WORDS,
        &DetectOptions::default(),
    );
    assert!(read.iter().all(|(_, cuts)| cuts.images == 1));
}

#[test]
fn truncated_labels_are_counted() {
    let texts = ["abababab", "###", "a", "b", "ab"];
    let SequenceTarget { input_tokens, expected, instances } = build_target(&small(), &texts);
    assert_eq!((input_tokens.len(), instances, expected[24].1), (24, 3, 0.0));
    let record = Record { instances: texts.map(word).into(), ..Record::default() };
    assert_eq!(small().count_truncations(&[record]), Cuts { images: 1, words: 1 });
}

#[test]
fn word_target_is_bins_characters_padding_and_a_weighted_end() {
    let SequenceTarget { input_tokens, expected, .. } = build_target(&small(), &["b?a"]);
    assert_eq!(input_tokens, [10, 6, 26, 20, 25, 21, 21, 21]);
    assert_eq!(expected[7..], [(21, 1.0), (22, 0.01)]);
}

#[test]
fn noise_instances_supervise_only_the_noise_token() {
    let SequenceTarget { input_tokens, expected, instances } =
        build_target(&FlatConfig { noise: true, ..small() }, &["a"]);
    let supervised: Vec<_> = expected.iter().enumerate().skip(8).filter(|(_, (_, weight))| *weight > 0.0).collect();
    assert_eq!((input_tokens.len(), instances, supervised), (24, 1, vec![(10, &(24, 1.0)), (18, &(24, 1.0))]));
}

#[test]
fn resized_sizes_match_the_reference_code() {
    let sized = |width, height| compute_resized_size(Size::new(width, height), 1000.0, 1824.0);
    assert_eq!([sized(1280.0, 720.0), sized(300.0, 900.0), sized(9000.0, 1.0)], [[1777, 1000], [608, 1824], [1824, 1]]);
}
