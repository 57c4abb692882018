//! Sampling weights of the data sources.

use std::ops::Range;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::Error;

/// Consecutive records of [`Job::data`](crate::train::Job::data) that share a sampling weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DataSource {
    /// How many records it has.
    pub record_count: usize,
    /// Its fraction of the real crops is this weight over the sum of all weights.
    pub weight: f64,
}

/// The index in `sources` of each of `record_count` records. Without `sources`, all have index 0.
pub fn list_source_indices(sources: &[DataSource], record_count: usize) -> Result<Vec<usize>, Error> {
    if sources.is_empty() {
        return Ok(vec![0; record_count]);
    }
    if let Some(source) = sources.iter().find(|source| !(source.weight > 0.0 && source.weight <= 1e9)) {
        let weight = source.weight;
        return Err(Error::Labels(format!("a data weight is {weight}; it must be above 0 and at most 1e9")));
    }
    let total: usize = sources.iter().map(|source| source.record_count).sum();
    if total != record_count {
        return Err(Error::Labels(format!("the sources count {total} records, but the data has {record_count}")));
    }
    Ok(sources.iter().enumerate().flat_map(|(index, source)| std::iter::repeat_n(index, source.record_count)).collect())
}

/// Ranges of items, each from one source and with that source's weight.
#[derive(Clone, Debug, Default)]
pub struct WeightedRanges(Vec<(Range<usize>, f64)>);

impl WeightedRanges {
    /// Groups items by their sorted `source_indices`. A source without items gets no range.
    pub fn new(sources: &[DataSource], source_indices: &[usize]) -> Self {
        let mut ranges = Vec::new();
        let mut start = 0;
        for group in source_indices.chunk_by(usize::eq) {
            ranges.push((start..start + group.len(), sources.get(group[0]).map_or(1.0, |source| source.weight)));
            start += group.len();
        }
        Self(ranges)
    }

    /// Chooses a range by weight. With fewer than two it returns `None`, and consumes no random number.
    pub fn choose(&self, rng: &mut StdRng) -> Option<Range<usize>> {
        if self.0.len() < 2 {
            return None;
        }
        self.0.choose_weighted(rng, |(_, weight)| *weight).ok().map(|(range, _)| range.clone())
    }

    /// The same weights for items that each belong to one of these ranges' items, given as sorted `owner_indices`.
    pub fn map_to_items(&self, owner_indices: &[usize]) -> Self {
        let find_start = |owner: usize| owner_indices.partition_point(|&index| index < owner);
        let ranges = self.0.iter().map(|(range, weight)| (find_start(range.start)..find_start(range.end), *weight));
        Self(ranges.filter(|(range, _)| !range.is_empty()).collect())
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn sources_are_sampled_by_weight_and_not_by_size() {
        let sources = [(2, 3.0), (1, 5.0), (50, 1.0)].map(|(record_count, weight)| DataSource { record_count, weight });
        let records = WeightedRanges::new(&sources, &list_source_indices(&sources, 53).unwrap());
        // The second source has no word.
        let words = records.map_to_items(&[0, 1, 1, 3, 52]);
        let rng = &mut StdRng::seed_from_u64(0);
        let chosen: Vec<_> = (0..4000).map(|_| words.choose(rng).unwrap()).collect();
        let count = |range: Range<usize>| chosen.iter().filter(|other| **other == range).count();
        assert!((2900..3100).contains(&count(0..3)));
        assert_eq!(count(0..3) + count(3..5), 4000);
    }

    #[test]
    fn invalid_weights_and_counts_are_errors() {
        assert!(list_source_indices(&[DataSource { record_count: 1, weight: f64::NAN }], 1).is_err());
        assert!(list_source_indices(&[DataSource { record_count: 1, weight: 1.0 }], 2).is_err());
    }
}
