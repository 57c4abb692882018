//! The outputs of a frozen network for the training crops that it has seen.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;

/// Features in 16 bits, by a hash of their pixels.
#[derive(Debug)]
pub struct FeatureCache {
    capacity: usize,
    entries: Mutex<HashMap<blake3::Hash, Arc<Vec<f16>>>>,
}

impl FeatureCache {
    /// A cache that keeps the first `capacity` entries.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    /// The features of `pixels`. A miss is rounded as a hit is, so that a resumed run gets the same values.
    pub fn get_or_compute(&self, pixels: &[f32], compute: impl FnOnce() -> Vec<f32>) -> Vec<f32> {
        let lock_entries = || self.entries.lock().expect("nothing panics under this lock");
        let key = blake3::hash(bytemuck::cast_slice(pixels));
        let cached = lock_entries().get(&key).cloned();
        let features = cached.unwrap_or_else(|| Arc::new(Vec::from_f32_slice(&compute())));
        let mut entries = lock_entries();
        if entries.len() < self.capacity {
            entries.insert(key, features.clone());
        }
        features.to_f32_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hit_equals_miss_and_entries_past_the_capacity_are_computed_again() {
        let cache = FeatureCache::new(1);
        let first = cache.get_or_compute(&[1.0], || vec![0.1]);
        assert_eq!(cache.get_or_compute(&[1.0], || vec![9.0]), first);
        assert_eq!(cache.get_or_compute(&[2.0], || vec![2.0]), [2.0]);
        assert_eq!(cache.get_or_compute(&[2.0], || vec![3.0]), [3.0]);
    }
}
