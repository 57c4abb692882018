//! One optimisation step on some back end, behind a trait that names none.

use std::collections::BTreeMap;

use burn::backend::Autodiff;
use burn::prelude::{Backend, Tensor};
use seqdet_kernels::Ops;

use super::config::Config;
use super::data_loader::Batch;
use super::optimiser::{Optimiser, Update};
use crate::device::with_backend;
use crate::distributed::Communicator;
use crate::nn::{Parameter, Role, Store};
use crate::schema::Schema;
use crate::weights::{Weights, download, download_all, upload};
use crate::{Architecture, Device, Error, ModelFile};

/// What one step measured.
#[derive(Default)]
pub struct StepMetrics {
    /// The loss and its parts, as means over the step's batches.
    pub values: BTreeMap<&'static str, f64>,
    /// How many instances it supervised.
    pub instances: usize,
}

/// A network with its optimiser.
pub trait TrainStep {
    /// Takes step number `step` on the mean gradient of `batches`, and of those of the other processes in `group`.
    fn step(
        &mut self,
        batches: Vec<Batch>,
        step: usize,
        rate: f64,
        group: &dyn Communicator,
    ) -> Result<StepMetrics, Error>;

    /// The weights as they are now.
    fn weights(&self) -> Weights;

    /// The optimiser's state.
    fn moments(&self) -> Weights;
}

/// Starts from `model`, making up the weights that it lacks, and from the optimiser's `moments`.
pub fn build_train_step(
    model: &ModelFile,
    moments: &Weights,
    config: &Config,
    device: Device,
) -> Result<Box<dyn TrainStep>, Error> {
    let precision = device.get_precision(true);
    with_backend!(device, B => {
        let device = device.select_local::<B>();
        let store = Store::<Autodiff<B>>::for_training(&model.weights, &device, config.seed);
        let store = store.with_precision(precision).with_feature_cache(config.crop_pool);
        let (architecture, schema) = (model.card.architecture.clone(), model.card.to_schema());
        architecture.build_criterion(store.root(), &schema)?;
        let optimiser = Optimiser::<B>::new(&config.optimiser, moments, &device);
        Ok(Box::new(BackendTrainStep { store, optimiser, architecture, schema, clip: config.optimiser.clip }))
    })
}

struct BackendTrainStep<B: Ops> {
    store: Store<Autodiff<B>>,
    optimiser: Optimiser<B>,
    architecture: Architecture,
    schema: Schema,
    clip: f64,
}

/// Replaces `gradients` and the running statistics by their means over all processes.
fn all_reduce_gradients<B: Ops>(
    group: &dyn Communicator,
    parameters: &BTreeMap<String, Parameter<Autodiff<B>>>,
    gradients: &mut BTreeMap<String, Tensor<B, 2>>,
) {
    let (mut parts, mut present) = (Vec::new(), Vec::new());
    for (name, parameter) in parameters {
        let value = parameter.matrix().inner();
        let own = if parameter.role == Role::Buffer { Some(value.clone()) } else { gradients.remove(name) };
        present.push(f32::from(own.is_some()));
        parts.push(own.unwrap_or_else(|| value.zeros_like()).reshape([value.shape().num_elements()]));
    }
    let all = Tensor::<B, 1>::cat(parts, 0) / group.world_size() as f32;
    let (device, mut values) = (all.device(), download(all));
    group.all_reduce_sum(&mut values);
    group.all_reduce_sum(&mut present);

    let mut values = values.into_iter();
    for ((name, parameter), present) in parameters.iter().zip(present) {
        let shape = parameter.matrix().dims();
        let mean = upload::<B, 2>(values.by_ref().take(shape[0] * shape[1]).collect(), shape, &device);
        if parameter.role == Role::Buffer {
            parameter.set(Tensor::from_inner(mean));
        } else if present > 0.0 {
            gradients.insert(name.clone(), mean);
        }
    }
}

impl<B: Ops> TrainStep for BackendTrainStep<B>
where
    Autodiff<B>: Ops + burn::tensor::backend::AutodiffBackend<InnerBackend = B>,
{
    fn step(
        &mut self,
        batches: Vec<Batch>,
        step: usize,
        rate: f64,
        group: &dyn Communicator,
    ) -> Result<StepMetrics, Error> {
        let mut parameters = self.store.parameters();
        parameters.retain(|_, parameter| parameter.role != Role::Frozen);
        let (mut metrics, mut gradients) = (StepMetrics::default(), BTreeMap::<String, Tensor<B, 2>>::new());
        let count = batches.len();
        let (mut names, mut scalars) = (Vec::new(), Vec::new());
        for Batch { samples, targets, dropout_seed } in batches {
            if let Some(seed) = dropout_seed {
                Autodiff::<B>::seed(self.store.root().device(), seed);
            }
            let criterion = self.architecture.build_criterion(self.store.root(), &self.schema)?;
            let loss = criterion.compute_loss(&samples, targets);
            for (name, scalar) in loss.metrics.into_iter().chain([("loss", loss.total.clone())]) {
                names.push(name);
                scalars.push(scalar.inner());
            }
            metrics.instances += loss.instances;
            let mut found = (loss.total / count as f32).backward();
            for (name, parameter) in &parameters {
                let both = parameter.matrix().grad_remove(&mut found).into_iter().chain(gradients.remove(name));
                gradients.extend(both.reduce(|a, b| a + b).map(|sum| (name.clone(), sum)));
            }
        }
        if group.world_size() > 1 {
            all_reduce_gradients(group, &parameters, &mut gradients);
        }
        // In one process, this is the step's only wait for the device.
        scalars.push(B::sum_squares(gradients.values().cloned().collect()));
        let values = download_all(scalars).concat();
        let norm = f64::from(values[names.len()]).sqrt();
        for (name, value) in names.into_iter().zip(values).filter(|&(name, value)| name == "loss" || !value.is_nan()) {
            *metrics.values.entry(name).or_default() += f64::from(value) / count as f64;
        }
        if group.world_size() > 1 {
            let mut totals = [(metrics.values["loss"] / group.world_size() as f64) as f32, metrics.instances as f32];
            group.all_reduce_sum(&mut totals);
            metrics.values.insert("loss", totals[0].into());
            metrics.instances = totals[1] as usize;
        }
        if !(norm + metrics.values["loss"]).is_finite() {
            return Err(Error::Diverged(step + 1));
        }
        metrics.values.insert("gradient", norm);
        let build_update = |(name, gradient)| {
            let parameter: &Parameter<Autodiff<B>> = &parameters[&name];
            Update { name, role: parameter.role, value: parameter.matrix().inner(), gradient }
        };
        let gradient_scale = if norm > self.clip { self.clip / norm } else { 1.0 };
        for (name, value) in self.optimiser.update(gradients.into_iter().map(build_update), step, rate, gradient_scale)
        {
            parameters[&name].set(Tensor::from_inner(value));
        }
        Ok(metrics)
    }

    fn weights(&self) -> Weights {
        self.store.weights()
    }

    fn moments(&self) -> Weights {
        self.optimiser.state()
    }
}
