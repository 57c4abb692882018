use image::RgbImage;
use rand::SeedableRng;
use rand::rngs::StdRng;
use seqdet_data::Point;
use seqdet_kernels::Cpu;

use super::decoder::{ATTENTION_SPAN, Query};
use super::{Network, vocabulary};
use crate::layout::anchored::model::local_attention::Grid;
use crate::nn::{AttentionSpans, BackboneConfig, KvCache, Store, TransformerConfig};
use crate::schema::Schema;
use crate::weights::download;
use crate::{AnchoredConfig, Vocabulary, Weights};

fn untrained() -> Network<Cpu> {
    let trunk = BackboneConfig::Compact { widths: [8, 16, 16, 16], depths: [0, 1, 0, 0] };
    let decoder = TransformerConfig { width: 32, heads: 2, hidden: 48, layers: 2 };
    let config = AnchoredConfig { trunk, memory: 16, decoder, ..AnchoredConfig::default() };
    let schema = Schema::new(Vocabulary::characters('a'..='z'));
    Network::new(Store::for_training(&Weights::new(), &Default::default(), 1).root(), &config, &schema).unwrap()
}

#[test]
fn cached_decoding_equals_teacher_forced_decoding() {
    use rand::RngExt;
    let (network, rng) = (untrained(), &mut StdRng::seed_from_u64(2));
    let image = RgbImage::from_fn(96, 80, |_, _| image::Rgb(rng.random()));
    let features = network.encoder.forward([image.as_raw().as_slice()].into_iter(), [1, 80, 96]).features;
    let memory =
        network.encoder.build_memory(vec![features], vec![Grid { column_count: 12, rows: (1..=120).collect() }]);
    // One stream outlives the cache's ring, and the others leave the batch before it.
    let streams: Vec<Vec<Query>> = Vec::from([3, 2 * ATTENTION_SPAN + 5, 9].map(|length| {
        let mut query = Query::start(0, Point::new(3.0, 4.0));
        let advance = |_| {
            let cursor = Point::new(rng.random_range(0.0..12.0), rng.random_range(0.0..10.0));
            query = query.after_symbol(vocabulary::get_symbol_token(rng.random_range(0..26)), cursor);
            query
        };
        (0..length).map(advance).collect()
    }));
    let logits = |queries: &[Query], attention_spans: AttentionSpans<Cpu>| {
        let values = download(network.decoder.forward(&memory, queries, attention_spans).logits);
        values.chunks(values.len() / queries.len()).map(Vec::from).collect::<Vec<_>>()
    };

    let forced = logits(&streams.concat(), AttentionSpans::packed(streams.iter().map(Vec::len), ATTENTION_SPAN));
    let (mut cache, mut cached) = (KvCache::new(streams.len(), ATTENTION_SPAN), vec![Vec::new(); streams.len()]);
    for step in 0..streams[1].len() {
        let live: Vec<usize> = (0..streams.len()).filter(|&stream| step < streams[stream].len()).collect();
        let queries: Vec<Query> = live.iter().map(|&stream| streams[stream][step]).collect();
        for (&stream, row) in live.iter().zip(logits(&queries, cache.advance(live.clone()))) {
            cached[stream].extend(row);
        }
    }

    let (forced, cached) = (forced.concat(), cached.concat());
    assert_eq!(forced.len(), cached.len());
    assert!(forced.iter().zip(cached).all(|(forced, cached)| (forced - cached).abs() < 1e-4));
}
