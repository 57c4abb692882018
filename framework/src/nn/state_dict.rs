//! Weights that PyTorch made: fetching and reading them, and turning their axes into ours.

use std::path::Path;

use pytorch_reader::{DType, PytorchReader};
use safetensors::Dtype;
use seqdet_kernels::Cpu;

use super::hub::Hub;
use super::{BackboneConfig, Scope, Store};
use crate::Error;
use crate::weights::{self, Array, Weights};

/// What the names of a backbone's tensors start with, in either layout.
pub const BACKBONE_PREFIX: &str = "trunk.";

/// The tensors of a PyTorch state dictionary, under their own names and in their own order of axes.
pub struct StateDict {
    /// Names the file in errors.
    origin: String,
    tensors: Weights,
}

impl StateDict {
    /// Takes `tensors` out of the wrappers of checkpoints and of `DistributedDataParallel`.
    pub fn new(origin: impl ToString, tensors: Weights) -> Self {
        let bare = |name: &str| {
            let strip = |name, wrapper| str::strip_prefix(name, wrapper).unwrap_or(name);
            ["model.", "state_dict.", "module."].into_iter().fold(name, strip).to_owned()
        };
        let tensors = tensors.into_iter().map(|(name, array)| (bare(&name), array)).collect();
        Self { origin: origin.to_string(), tensors }
    }

    /// Reads a safetensors file, or what `torch.save` wrote. No code in it is run.
    pub fn open(path: &Path) -> Result<Self, Error> {
        std::fs::File::open(path).map_err(Error::io(path))?;
        let tensors = if path.extension().is_some_and(|extension| extension == "safetensors") {
            weights::read_foreign(path)?
        } else {
            read_pickled(path).map_err(|cause| Error::Import {
                origin: path.display().to_string(),
                reason: format!("it is cut off, or is no PyTorch state dictionary ({cause})"),
            })?
        };
        Ok(Self::new(path.display(), tensors))
    }

    /// Reads a file or, for a name such as `timm/resnet50.a1_in1k`, that model on Hugging Face.
    ///
    /// The name may end in `@REVISION`.
    pub fn fetch(source: &str, warn: &mut dyn FnMut(&str)) -> Result<Self, Error> {
        let path = Path::new(source);
        let extension = path.extension().and_then(|extension| extension.to_str());
        let is_file = path.exists()
            || source.matches('/').count() != 1
            || source.starts_with(['.', '/'])
            || matches!(extension, Some("safetensors" | "pth" | "pt" | "bin"));
        if is_file {
            return Self::open(path);
        }
        Ok(Self::new(source, Hub::from_environment(source)?.load_weights(source, warn)?))
    }

    /// An error that names this file.
    pub fn make_error(&self, reason: String) -> Error {
        Error::Import { origin: self.origin.clone(), reason }
    }

    /// The tensor `name`, of any shape.
    pub fn any(&self, name: &str) -> Result<&Array, Error> {
        self.tensors.get(name).ok_or_else(|| self.make_error(format!("it has no tensor `{name}`")))
    }

    /// The values of the tensor `name`, which must have `shape`.
    pub fn values(&self, name: &str, shape: &[usize]) -> Result<&[f32], Error> {
        let array = self.any(name)?;
        if array.shape != shape {
            return Err(self.make_error(format!("its tensor `{name}` has shape {:?}, not {shape:?}", array.shape)));
        }
        weights::check_values(name, array).map_err(|reason| self.make_error(reason))?;
        Ok(&array.values)
    }

    /// A layer's tensor in our order of axes, in which it must have `shape`.
    ///
    /// Filters go from `[outputs, inputs, height, width]` to `[height, width, inputs, outputs]`, and
    /// matrices are transposed.
    pub fn layer(&self, name: &str, shape: &[usize]) -> Result<Array, Error> {
        let values = match *shape {
            [height, width, inputs, outputs] => {
                reversed(self.values(name, &[outputs, inputs, height, width])?, [outputs, inputs, height * width])
            }
            [inputs, outputs] => reversed(self.values(name, &[outputs, inputs])?, [outputs, inputs, 1]),
            _ => self.values(name, shape)?.to_vec(),
        };
        Ok(Array { shape: shape.to_vec(), values })
    }
}

/// The values of a three-dimensional array with its axes in reverse order.
pub fn reversed(values: &[f32], [first, second, third]: [usize; 3]) -> Vec<f32> {
    let starts = (0..third).flat_map(|last| (0..second).map(move |middle| middle * third + last));
    starts.flat_map(|start| (0..first).map(move |index| values[start + index * second * third])).collect()
}

fn read_pickled(path: &Path) -> Result<Weights, Box<dyn std::error::Error>> {
    let mut tensors = Weights::new();
    for (name, tensor) in PytorchReader::new(path)?.into_tensors() {
        let kind = match tensor.dtype() {
            _ if name.starts_with("optimizer") => continue,
            DType::F64 => Dtype::F64,
            DType::F32 => Dtype::F32,
            DType::F16 => Dtype::F16,
            DType::BF16 => Dtype::BF16,
            _ => continue,
        };
        tensors.extend(Array::decode(kind, tensor.shape(), &tensor.read()?).map(|array| (name, array)));
    }
    Ok(tensors)
}

/// The name and shape of each parameter that `build` asks for, in the order of asking.
pub fn list_parameter_shapes<T>(
    build: impl FnOnce(Scope<Cpu>) -> Result<T, Error>,
) -> Result<Vec<(String, Vec<usize>)>, Error> {
    let store = Store::for_training(&Weights::new(), &Default::default(), 0);
    build(store.root())?;
    Ok(store.shapes())
}

/// The weights that the backbone of `config` starts from: none, unless it names some.
pub fn load_backbone_weights(config: &BackboneConfig, warn: &mut dyn FnMut(&str)) -> Result<Weights, Error> {
    let Some(source) = config.pretrained() else { return Ok(Weights::new()) };
    let weights = config.convert_weights(&StateDict::fetch(source, warn)?)?;
    Ok(weights.into_iter().map(|(name, array)| (format!("{BACKBONE_PREFIX}{name}"), array)).collect())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn wrapped_filter() -> StateDict {
        let filter = Array { shape: vec![2, 3, 1, 2], values: (0..12u8).map(f32::from).collect() };
        StateDict::new("theirs.pth", [("model.module.conv.weight".to_owned(), filter)].into())
    }

    #[test]
    fn conv_weight_is_unwrapped_and_transposed_to_outputs_last() {
        let filter = wrapped_filter().layer("conv.weight", &[1, 2, 3, 2]).unwrap();
        assert_eq!(filter.values, [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11u8].map(f32::from));
    }

    #[test]
    fn a_wrong_shape_is_reported_in_the_order_of_the_file() {
        let error = wrapped_filter().layer("conv.weight", &[7, 7, 3, 64]).unwrap_err().to_string();
        assert_eq!(error, "theirs.pth: its tensor `conv.weight` has shape [2, 3, 1, 2], not [64, 3, 7, 7]");
    }

    #[test]
    fn a_missing_file_is_not_taken_for_a_name_on_the_hub() {
        assert_matches!(StateDict::fetch("weights/absent.safetensors", &mut |_| {}).err(), Some(Error::Io { .. }));
    }
}
