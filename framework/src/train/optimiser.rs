//! AdamW and Muon, on parameters folded into matrices.

use std::collections::BTreeMap;

use burn::prelude::Tensor;
use rayon::prelude::*;
use seqdet_kernels::{AdamwStep, MuonStep, Ops};

use super::config::{Method, OptimiserConfig};
use crate::nn::Role;
use crate::weights::{Array, Weights, download, upload};

/// A parameter and its gradient.
pub struct Update<B: Ops> {
    pub name: String,
    pub role: Role,
    pub value: Tensor<B, 2>,
    pub gradient: Tensor<B, 2>,
}

/// What the parameters that are updated together have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    is_backbone: bool,
    is_decayed: bool,
    /// The shape of the matrices if Muon moves them. Otherwise AdamW does.
    muon_shape: Option<[usize; 2]>,
}

impl Group {
    /// The names of a parameter's moments, after its own.
    fn list_moments(self) -> &'static [&'static str] {
        if self.muon_shape.is_some() { &["momentum"] } else { &["sum", "squares"] }
    }
}

/// The optimiser's memory of past gradients.
pub struct Optimiser<B: Ops> {
    config: OptimiserConfig,
    moments: BTreeMap<String, Tensor<B, 2>>,
}

/// Applies `update` to tensors whose number for each parameter is known only at run time.
fn apply_update<T: std::fmt::Debug, const N: usize, const M: usize>(
    parameters: Vec<Vec<T>>,
    update: impl FnOnce(Vec<[T; N]>) -> Vec<[T; M]>,
) -> Vec<Vec<T>> {
    let arrays = parameters.into_iter().map(|tensors| tensors.try_into().expect("a value, a gradient and each moment"));
    update(arrays.collect()).into_iter().map(Vec::from).collect()
}

impl<B: Ops> Optimiser<B> {
    /// Goes on from `state`, which is empty at the start of a run.
    pub fn new(config: &OptimiserConfig, state: &Weights, device: &B::Device) -> Self {
        let moment = |(name, array): (&String, &Array)| {
            let rows = array.shape[0];
            (name.clone(), upload(array.values.clone(), [rows, array.values.len() / rows], device))
        };
        Self { config: config.clone(), moments: state.iter().map(moment).collect() }
    }

    /// What [`new`](Self::new) goes on from.
    pub fn state(&self) -> Weights {
        let array = |moment: &Tensor<B, 2>| Array { shape: moment.dims().to_vec(), values: download(moment.clone()) };
        self.moments.iter().map(|(name, moment)| (name.clone(), array(moment))).collect()
    }

    /// The name and value of each parameter after step number `step`, counted from 0.
    pub fn update(
        &mut self,
        updates: impl IntoIterator<Item = Update<B>>,
        step: usize,
        rate: f64,
        gradient_scale: f64,
    ) -> Vec<(String, Tensor<B, 2>)> {
        let mut groups = BTreeMap::<Group, (Vec<String>, Vec<Vec<Tensor<B, 2>>>)>::new();
        for Update { name, role, value, gradient } in updates {
            let is_decayed = role == Role::Matrix;
            let muon_shape = (is_decayed && self.config.method == Method::Muon).then(|| value.dims());
            let group = Group { is_backbone: name.starts_with("trunk."), is_decayed, muon_shape };
            let mut tensors = vec![value, gradient];
            for moment in group.list_moments() {
                tensors
                    .push(self.moments.remove(&format!("{name}.{moment}")).unwrap_or_else(|| tensors[0].zeros_like()));
            }
            let (names, parameters) = groups.entry(group).or_default();
            names.push(name);
            parameters.push(tensors);
        }
        // A GPU takes all groups from this thread, which then does not queue behind the loader's jobs.
        let groups =
            Vec::from_iter(groups).into_par_iter().with_min_len(if B::PREFERS_BATCHES { usize::MAX } else { 1 });
        let results: Vec<_> = groups
            .map(|(group, (names, parameters))| {
                (group, names, self.update_group(group, parameters, step, rate, gradient_scale))
            })
            .collect();
        let mut values = Vec::new();
        for (group, names, parameters) in results {
            for (name, mut tensors) in names.into_iter().zip(parameters) {
                let moment_names = group.list_moments().iter().map(|moment| format!("{name}.{moment}"));
                self.moments.extend(moment_names.zip(tensors.drain(1..)));
                values.push((name, tensors.remove(0)));
            }
        }
        values
    }

    /// From each parameter's value, gradient and moments, its new value and moments.
    fn update_group(
        &self,
        group: Group,
        parameters: Vec<Vec<Tensor<B, 2>>>,
        step: usize,
        rate: f64,
        gradient_scale: f64,
    ) -> Vec<Vec<Tensor<B, 2>>> {
        let rate = if group.is_backbone { rate * self.config.trunk_rate } else { rate };
        let value_decay = if group.is_decayed { 1.0 - rate * self.config.weight_decay } else { 1.0 } as f32;
        let gradient_scale = gradient_scale as f32;
        if let Some([row_count, column_count]) = group.muon_shape {
            // This scale gives an update the size of Adam's, so that both take one rate.
            let rate = (rate * 0.2 * (row_count.max(column_count) as f64).sqrt()) as f32;
            return apply_update(parameters, |all| B::update_muon(all, MuonStep { gradient_scale, rate, value_decay }));
        }
        let [sum_decay, square_decay] = self.config.betas;
        let correct_bias = |beta: f64| (1.0 - beta) / (1.0 - beta.powf(step as f64 + 1.0));
        let coefficients = AdamwStep {
            gradient_scale,
            sum_decay: sum_decay as f32,
            square_decay: square_decay as f32,
            sum_scale: (rate * correct_bias(sum_decay)) as f32,
            square_scale: correct_bias(square_decay) as f32,
            value_decay,
        };
        apply_update(parameters, |all| B::update_adamw(all, coefficients))
    }
}

#[cfg(test)]
mod tests {
    use seqdet_kernels::Cpu;

    use super::*;

    #[test]
    fn optimisers_converge_on_quadratic() {
        for method in [Method::Muon, Method::Adamw] {
            let config = OptimiserConfig { method, weight_decay: 0.0, ..OptimiserConfig::default() };
            let mut optimiser = Optimiser::<Cpu>::new(&config, &Weights::new(), &Default::default());
            let bottom = upload::<Cpu, 2>(vec![1.0, -2.0, 0.5, 0.0], [2, 2], &Default::default());
            let mut value = bottom.zeros_like();
            for step in 0..300 {
                let gradient = value.clone() - bottom.clone();
                let update = Update { name: "w".into(), role: Role::Matrix, value, gradient };
                (_, value) = optimiser.update([update], step, 0.1 * (1.0 - step as f64 / 300.0), 1.0).remove(0);
            }
            assert!(download((value - bottom).abs().max())[0] < 0.02, "{method:?}");
        }
    }
}
