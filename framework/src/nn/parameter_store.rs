//! Named parameters on a device. A network is built by asking for them.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use burn::prelude::{Backend, Tensor};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use seqdet_kernels::{Filter, Precision};

use super::feature_cache::FeatureCache;
use crate::Error;
use crate::weights::{Array, Weights, download, upload};

/// How a parameter starts when the weights lack it.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// Every value the same.
    Constant(f32),
    /// Uniform between minus and plus this bound.
    Uniform(f32),
}

/// How training treats a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A hidden matrix or filter: decayed, and Muon's if that is in use.
    Matrix,
    /// A bias, gain or table, which AdamW moves. It may grow with the vocabulary.
    NoDecay,
    /// A running mean over batches, which the forward pass moves.
    Buffer,
    /// It never changes.
    Frozen,
}

impl Role {
    /// Whether gradients move it.
    pub fn is_learned(self) -> bool {
        matches!(self, Self::Matrix | Self::NoDecay)
    }
}

/// One parameter. Clones share its value.
#[derive(Clone, Debug)]
pub struct Parameter<B: Backend> {
    /// How training treats it.
    pub role: Role,
    shape: Vec<usize>,
    /// How many parameters were asked for before it.
    number: usize,
    /// `[all dimensions but the last, the last]`.
    matrix: Arc<Mutex<Tensor<B, 2>>>,
}

impl<B: Backend> Parameter<B> {
    /// Its value, with all dimensions but the last folded into one.
    pub fn matrix(&self) -> Tensor<B, 2> {
        self.matrix.lock().expect("nothing panics under this lock").clone()
    }

    /// Gives it a new value.
    pub fn set(&self, matrix: Tensor<B, 2>) {
        let learned = self.role.is_learned() && B::ad_enabled(&matrix.device());
        *self.matrix.lock().expect("nothing panics under this lock") = matrix.detach().set_require_grad(learned);
    }
}

/// The parameters of one network.
pub struct Store<B: Backend> {
    device: B::Device,
    /// The weights that were not asked for yet.
    saved: RefCell<Weights>,
    /// Present in training, where what is missing is made up rather than an error.
    rng: Option<RefCell<StdRng>>,
    parameters: RefCell<BTreeMap<String, Parameter<B>>>,
    /// What was derived from frozen parameters, by name.
    constants: RefCell<BTreeMap<String, Box<dyn Any>>>,
    /// Of the products on a GPU.
    precision: Precision,
    /// Whether the CPU may multiply filters in 16-bit integers.
    allows_integers: bool,
    /// It outlives the network, which is built again for each training step.
    feature_cache: Option<Arc<FeatureCache>>,
}

impl<B: Backend> Store<B> {
    /// For inference: every parameter must be in `saved`, with its exact shape.
    pub fn for_inference(saved: &Weights, device: &B::Device) -> Self {
        Self {
            device: device.clone(),
            saved: saved.clone().into(),
            rng: None,
            parameters: RefCell::default(),
            constants: RefCell::default(),
            precision: Precision::F32,
            allows_integers: false,
            feature_cache: None,
        }
    }

    /// The same store, whose layers multiply in `precision` on a GPU.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The same store, whose filters the CPU may multiply in 16-bit integers if `allows_integers`.
    pub fn with_integers(self, allows_integers: bool) -> Self {
        Self { allows_integers, ..self }
    }

    /// The same store, in which a frozen backbone keeps the features of up to `capacity` crops.
    pub fn with_feature_cache(self, capacity: usize) -> Self {
        Self { feature_cache: (capacity > 0).then(|| Arc::new(FeatureCache::new(capacity))), ..self }
    }

    /// For training: parameters that `saved` lacks, and new rows and columns of tables, start from `seed`.
    pub fn for_training(saved: &Weights, device: &B::Device, seed: u64) -> Self {
        Self { rng: Some(StdRng::seed_from_u64(seed).into()), ..Self::for_inference(saved, device) }
    }

    /// The scope of the whole network.
    pub fn root(&self) -> Scope<'_, B> {
        Scope { store: self, prefix: String::new(), frozen: false, dropout: 0.0 }
    }

    /// All parameters that were asked for, by name.
    pub fn parameters(&self) -> BTreeMap<String, Parameter<B>> {
        self.parameters.borrow().clone()
    }

    /// Their names and shapes, in the order of asking.
    pub fn shapes(&self) -> Vec<(String, Vec<usize>)> {
        let mut parameters = Vec::from_iter(self.parameters());
        parameters.sort_by_key(|(_, parameter)| parameter.number);
        parameters.into_iter().map(|(name, parameter)| (name, parameter.shape)).collect()
    }

    /// Their present values.
    pub fn weights(&self) -> Weights {
        let array = |parameter: Parameter<B>| Array { values: download(parameter.matrix()), shape: parameter.shape };
        self.parameters().into_iter().map(|(name, parameter)| (name, array(parameter))).collect()
    }

    fn load_or_init_values(&self, name: &str, shape: &[usize], init: Init, role: Role) -> Result<Vec<f32>, Error> {
        let saved = self.saved.borrow_mut().remove(name);
        let grows = |old: &[usize]| {
            role == Role::NoDecay
                && old.len() == shape.len()
                && old.iter().zip(shape).all(|(old, new)| (1..=*new).contains(old))
        };
        let rng = match (&saved, &self.rng) {
            (Some(saved), _) if saved.shape == shape => return Ok(saved.values.clone()),
            (_, Some(rng)) if saved.as_ref().is_none_or(|saved| grows(&saved.shape)) => rng,
            (None, _) => return Err(Error::MissingTensor(name.to_owned())),
            (Some(saved), _) => {
                return Err(Error::ShapeMismatch {
                    name: name.to_owned(),
                    found: saved.shape.clone(),
                    expected: shape.to_vec(),
                });
            }
        };
        let draw = |_| match init {
            Init::Constant(value) => value,
            Init::Uniform(bound) => rng.borrow_mut().random_range(-bound..bound),
        };
        let mut values: Vec<f32> = (0..shape.iter().product::<usize>()).map(draw).collect();
        if let Some(saved) = saved {
            let last = shape.len() - 1;
            for (new, old) in values.chunks_mut(shape[last]).zip(saved.values.chunks(saved.shape[last])) {
                new[..old.len()].copy_from_slice(old);
            }
        }
        Ok(values)
    }
}

/// The part of a [`Store`] whose names start alike.
pub struct Scope<'a, B: Backend> {
    store: &'a Store<B>,
    prefix: String,
    frozen: bool,
    dropout: f64,
}

impl<B: Backend> Scope<'_, B> {
    /// The scope one name further in.
    pub fn push_prefix(&self, name: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..*self }
    }

    /// The same scope, where nothing is learned if `frozen`.
    pub fn frozen(self, frozen: bool) -> Self {
        Self { frozen: self.frozen || frozen, ..self }
    }

    /// The same scope, whose Transformer layers drop this fraction of their activations while they learn.
    pub fn with_dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// The fraction of activations to drop: none, unless it is learning.
    pub fn dropout(&self) -> f64 {
        if self.is_learning() { self.dropout } else { 0.0 }
    }

    /// `filter` in the precision of the store.
    pub fn in_precision(&self, filter: Filter<B>) -> Filter<B> {
        let filter = if self.store.allows_integers { filter.quantized() } else { filter };
        filter.with_precision(self.get_precision())
    }

    /// The precision of the products on a GPU.
    pub fn get_precision(&self) -> Precision {
        self.store.precision
    }

    /// The value `name`, which `derive` computes from frozen parameters once, however often the network is built.
    pub fn get_or_derive<T: Clone + 'static>(&self, name: &str, derive: impl FnOnce() -> T) -> T {
        let mut constants = self.store.constants.borrow_mut();
        let constant = constants.entry(format!("{}{name}", self.prefix)).or_insert_with(|| Box::new(derive()));
        constant.downcast_ref::<T>().expect("a name has one type").clone()
    }

    /// The store's cache of frozen features, if it has one.
    pub fn get_feature_cache(&self) -> Option<Arc<FeatureCache>> {
        self.store.feature_cache.clone()
    }

    /// Whether its parameters are being trained.
    pub fn is_learning(&self) -> bool {
        self.store.rng.is_some() && !self.frozen
    }

    /// Where its parameters are.
    pub fn device(&self) -> &B::Device {
        &self.store.device
    }

    /// The parameter `name`, loaded or started at the first request.
    pub fn parameter(&self, name: &str, shape: &[usize], init: Init, role: Role) -> Result<Parameter<B>, Error> {
        let name = format!("{}{name}", self.prefix);
        if let Some(parameter) = self.store.parameters.borrow().get(&name) {
            return Ok(parameter.clone());
        }
        let values = self.store.load_or_init_values(&name, shape, init, role)?;
        let columns = shape[shape.len() - 1];
        let rows = values.len() / columns;
        let matrix = upload(values, [rows, columns], self.device());
        let role = if self.is_learning() { role } else { Role::Frozen };
        let number = self.store.parameters.borrow().len();
        let parameter = Parameter { role, shape: shape.to_vec(), number, matrix: Arc::new(matrix.clone().into()) };
        parameter.set(matrix);
        self.store.parameters.borrow_mut().insert(name, parameter.clone());
        Ok(parameter)
    }

    /// The value of the parameter `name`.
    pub fn tensor<const D: usize>(
        &self,
        name: &str,
        shape: [usize; D],
        init: Init,
        role: Role,
    ) -> Result<Tensor<B, D>, Error> {
        Ok(self.parameter(name, &shape, init, role)?.matrix().reshape(shape))
    }
}

#[cfg(test)]
mod tests {
    use seqdet_kernels::Cpu;

    use super::*;

    fn table() -> Weights {
        [("table".to_owned(), Array { shape: vec![2, 2], values: vec![1.0, 2.0, 3.0, 4.0] })].into()
    }

    #[test]
    fn embedding_table_grows_in_training_and_keeps_its_rows() {
        let saved = table();
        let store = Store::<Cpu>::for_training(&saved, &Default::default(), 0);
        let grown = store.root().tensor("table", [3, 3], Init::Constant(9.0), Role::NoDecay).unwrap();
        assert_eq!(download(grown), [1.0, 2.0, 9.0, 3.0, 4.0, 9.0, 9.0, 9.0, 9.0]);
    }

    #[test]
    fn inference_names_a_missing_or_mismatched_tensor() {
        let saved = table();
        let store = Store::<Cpu>::for_inference(&saved, &Default::default());
        let error =
            |name| store.root().tensor(name, [3, 3], Init::Constant(0.0), Role::NoDecay).unwrap_err().to_string();
        assert!(error("table").contains("`table` has shape [2, 2], not [3, 3]"));
        assert!(error("other").contains("no tensor `other`"));
    }
}
