//! Single layers. Maps are `[batch, height, width, channels]`; tokens are `[rows, channels]`.

use burn::prelude::Tensor;
use burn::tensor::Distribution;
use seqdet_kernels::{ConvOptions, EPSILON, Epilogue, Filter, Ops};

use super::{Init, Parameter, Role, Scope};
use crate::Error;
use crate::weights::{concatenate_rows, make_contiguous};

/// The fraction of a batch's statistics that enters the running ones.
const BATCH_NORM_MOMENTUM: f32 = 0.05;

fn init_by_fan_in(inputs: usize) -> Init {
    Init::Uniform((inputs as f32).sqrt().recip())
}

/// Zeroes a random `fraction` of `x`, and scales the rest so that the mean stays.
pub fn dropout<B: Ops>(x: Tensor<B, 2>, fraction: f64) -> Tensor<B, 2> {
    channel_dropout(x, [], fraction)
}

/// The same, with one draw for all values along `axes`.
pub fn channel_dropout<B: Ops, const D: usize, const N: usize>(
    x: Tensor<B, D>,
    axes: [usize; N],
    fraction: f64,
) -> Tensor<B, D> {
    if fraction == 0.0 {
        return x;
    }
    let mut draws = x.dims();
    axes.into_iter().for_each(|axis| draws[axis] = 1);
    let kept = Tensor::random(draws, Distribution::Bernoulli(1.0 - fraction), &x.device());
    x * (kept / (1.0 - fraction))
}

/// A linear layer with a bias.
#[derive(Clone, Debug)]
pub struct Linear<B: Ops> {
    filter: Filter<B>,
    dropout: f64,
}

impl<B: Ops> Linear<B> {
    /// A hidden layer.
    pub fn new(scope: Scope<B>, inputs: usize, outputs: usize) -> Result<Self, Error> {
        Self::build(scope, [inputs, outputs], Role::Matrix, 0.0)
    }

    /// A hidden layer, followed by the dropout of its scope.
    pub fn with_dropout(scope: Scope<B>, inputs: usize, outputs: usize) -> Result<Self, Error> {
        Ok(Self { dropout: scope.dropout(), ..Self::new(scope, inputs, outputs)? })
    }

    /// A layer at the network's edge, whose size may grow and whose outputs start near `bias`.
    pub fn new_head(scope: Scope<B>, inputs: usize, outputs: usize, bias: f32) -> Result<Self, Error> {
        Self::build(scope, [inputs, outputs], Role::NoDecay, bias)
    }

    fn build(scope: Scope<B>, shape: [usize; 2], role: Role, bias: f32) -> Result<Self, Error> {
        let weight = scope.tensor("weight", shape, init_by_fan_in(shape[0]), role)?;
        let bias = scope.tensor("bias", [shape[1]], Init::Constant(bias), Role::NoDecay)?;
        Ok(Self { filter: scope.in_precision(Filter::dense(weight, Some(bias))), dropout: 0.0 })
    }

    /// The layer alone.
    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        self.forward_fused(x, Epilogue::Identity)
    }

    /// Several layers without dropout, on inputs of one shape. A GPU computes them in one launch.
    pub fn forward_group<const N: usize>(layers: [(&Self, Tensor<B, 2>); N]) -> [Tensor<B, 2>; N] {
        assert!(layers.iter().all(|(layer, _)| layer.dropout == 0.0), "layers without dropout");
        B::linear_group(layers.map(|(layer, x)| (x, &layer.filter)))
    }

    /// The layer, fused with what follows it.
    pub fn forward_fused(&self, x: Tensor<B, 2>, epilogue: Epilogue<B, 2>) -> Tensor<B, 2> {
        if self.dropout == 0.0 {
            return <B as Ops>::linear(x, &self.filter, epilogue);
        }
        epilogue.apply(dropout(<B as Ops>::linear(x, &self.filter, Epilogue::Identity), self.dropout))
    }
}

/// The logits of a vocabulary in two parts, each of which can grow without moving the other's weights.
#[derive(Clone, Debug)]
pub struct TokenHead<B: Ops> {
    main: Linear<B>,
    extension: Option<Linear<B>>,
}

impl<B: Ops> TokenHead<B> {
    /// A head for `token_counts[0]` tokens and then `token_counts[1]`, which may be none.
    pub fn new(scope: Scope<B>, inputs: usize, token_counts: [usize; 2]) -> Result<Self, Error> {
        let extension_scope = scope.push_prefix("extension");
        Ok(Self {
            main: Linear::new_head(scope, inputs, token_counts[0], 0.0)?,
            extension: (token_counts[1] > 0)
                .then(|| Linear::new_head(extension_scope, inputs, token_counts[1], 0.0))
                .transpose()?,
        })
    }

    /// `[rows, tokens]` logits.
    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        match &self.extension {
            Some(extension) => Tensor::cat(vec![self.main.forward(x.clone()), extension.forward(x)], 1),
            None => self.main.forward(x),
        }
    }
}

/// A table of vectors.
#[derive(Clone, Debug)]
pub struct Embedding<B: Ops>(Tensor<B, 2>);

impl<B: Ops> Embedding<B> {
    /// A table of `rows` vectors.
    pub fn new(scope: Scope<B>, rows: usize, width: usize) -> Result<Self, Error> {
        scope.tensor("weight", [rows, width], Init::Uniform(0.5), Role::NoDecay).map(Self)
    }

    /// A table whose new vectors are zero, so that adding them changes nothing at first.
    pub fn blank(scope: Scope<B>, rows: usize, width: usize) -> Result<Self, Error> {
        scope.tensor("weight", [rows, width], Init::Constant(0.0), Role::NoDecay).map(Self)
    }

    /// This table, followed by `rows` more vectors that are a parameter of their own in `scope`.
    pub fn extend(self, scope: Scope<B>, rows: usize) -> Result<Self, Error> {
        if rows == 0 {
            return Ok(self);
        }
        let extension = Self::new(scope, rows, self.0.dims()[1])?;
        Ok(Self(concatenate_rows(vec![self.0, extension.0])))
    }

    /// The vectors at `rows`.
    pub fn forward(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<B, 2> {
        B::gather_rows(self.0.clone(), &rows.into_iter().collect::<Vec<_>>())
    }

    /// For each of `items`, the sum of a vector from each of `tables`, at the rows that `get_rows` gives.
    pub fn forward_sum<T, const N: usize>(
        tables: [&Self; N],
        items: &[T],
        get_rows: fn(&T) -> [usize; N],
    ) -> Tensor<B, 2> {
        let rows: [Vec<usize>; N] =
            std::array::from_fn(|table| items.iter().map(|item| get_rows(item)[table]).collect());
        B::gather_sum(tables.map(|table| table.0.clone()), rows.each_ref().map(Vec::as_slice))
    }
}

/// What a normalisation multiplies by and adds.
fn load_weight_and_bias<B: Ops>(scope: &Scope<B>, width: usize) -> Result<[Tensor<B, 1>; 2], Error> {
    let vector = |name, value| scope.tensor(name, [width], Init::Constant(value), Role::NoDecay);
    Ok([vector("weight", 1.0)?, vector("bias", 0.0)?])
}

/// Layer normalisation.
#[derive(Clone, Debug)]
pub struct LayerNorm<B: Ops>([Tensor<B, 1>; 2]);

impl<B: Ops> LayerNorm<B> {
    /// For rows of `width` values.
    pub fn new(scope: Scope<B>, width: usize) -> Result<Self, Error> {
        load_weight_and_bias(&scope, width).map(Self)
    }

    /// Normalises each row.
    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        let [gain, shift] = self.0.clone();
        <B as Ops>::layer_norm(x, gain, shift)
    }

    /// The normalised rows, and their sum with `positions` if there are any.
    pub fn forward_positioned(&self, x: Tensor<B, 2>, positions: &Option<Tensor<B, 2>>) -> [Tensor<B, 2>; 2] {
        let Some(positions) = positions else { return std::array::repeat(self.forward(x)) };
        let [gain, shift] = self.0.clone();
        B::layer_norm_add(x, gain, shift, positions.clone())
    }
}

/// A convolution and its batch normalisation, which is folded into the filter unless it is learning.
#[derive(Clone, Debug)]
pub struct ConvNorm<B: Ops> {
    filter: Filter<B>,
    stride: ConvOptions,
    learning: Option<BatchNorm<B>>,
}

#[derive(Clone, Debug)]
struct BatchNorm<B: Ops> {
    gain: Tensor<B, 1>,
    shift: Tensor<B, 1>,
    mean: Parameter<B>,
    variance: Parameter<B>,
}

impl<B: Ops> ConvNorm<B> {
    /// A square `kernel` that shrinks the map by `step`, under the names `conv` and `norm`.
    pub fn new(scope: Scope<B>, channels: [usize; 2], kernel: usize, step: usize) -> Result<Self, Error> {
        Self::from_scopes(scope.push_prefix("conv"), scope.push_prefix("norm"), channels, kernel, step)
    }

    /// The same from two scopes, so that the normalisation can be frozen alone.
    pub fn from_scopes(
        conv: Scope<B>,
        norm: Scope<B>,
        [inputs, outputs]: [usize; 2],
        kernel: usize,
        step: usize,
    ) -> Result<Self, Error> {
        let init = init_by_fan_in(kernel * kernel * inputs);
        let weight = conv.tensor("weight", [kernel, kernel, inputs, outputs], init, Role::Matrix)?;
        let stride = ConvOptions { stride: step, padding: (kernel + 1).saturating_sub(step) / 2 };
        let [gain, shift] = load_weight_and_bias(&norm, outputs)?;
        let statistic = |name, value| norm.parameter(name, &[outputs], Init::Constant(value), Role::Buffer);
        let (mean, variance) = (statistic("running_mean", 0.0)?, statistic("running_var", 1.0)?);
        if norm.is_learning() {
            let learning = Some(BatchNorm { gain, shift, mean, variance });
            return Ok(Self { filter: conv.in_precision(Filter::new(weight, None)), stride, learning });
        }
        let [scale, bias] = norm.get_or_derive("affine", || {
            let scale = gain / variance.matrix().reshape([outputs]).add_scalar(EPSILON).sqrt();
            [scale.clone(), shift - mean.matrix().reshape([outputs]) * scale].map(Tensor::detach)
        });
        let fold = || conv.in_precision(Filter::new(make_contiguous(weight * scale.unsqueeze()), Some(bias)));
        let filter = if conv.is_learning() { fold() } else { conv.get_or_derive("filter", fold) };
        Ok(Self { filter, stride, learning: None })
    }

    /// The layer, fused with what follows it. While learning, it updates its running statistics.
    pub fn forward_fused(&self, x: Tensor<B, 4>, epilogue: Epilogue<B, 4>) -> Tensor<B, 4> {
        let Some(norm) = &self.learning else {
            return B::conv(x, &self.filter, self.stride, epilogue);
        };
        let x = B::conv(x, &self.filter, self.stride, Epilogue::Identity);
        let batch = B::batch_norm(x, norm.gain.clone(), norm.shift.clone(), epilogue);
        for (running, observed) in [(&norm.mean, batch.mean), (&norm.variance, batch.variance)] {
            running.set(B::update_average(running.matrix(), observed.unsqueeze(), BATCH_NORM_MOMENTUM));
        }
        batch.output
    }

    /// `x + relu(layer(x))`.
    pub fn residual(&self, x: Tensor<B, 4>) -> Tensor<B, 4> {
        self.forward_fused(x.clone(), Epilogue::ReluAdd(x))
    }
}
