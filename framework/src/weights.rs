//! Named arrays in main memory, and their safetensors form.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use burn::prelude::{Backend, Int, Tensor, TensorData};
use burn::tensor::{BasicOps, Transaction};
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use seqdet_data::atomic_file::AtomicFile;

use crate::Error;

/// A tensor that belongs to no device.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Its dimensions.
    pub shape: Vec<usize>,
    /// Its values, the last dimension running fastest.
    pub values: Vec<f32>,
}

impl Array {
    /// Reads little-endian numbers of any floating-point `kind`. Other kinds give nothing.
    pub(crate) fn decode(kind: Dtype, shape: &[usize], bytes: &[u8]) -> Option<Self> {
        fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().copied().map(value).collect()
        }
        let values = match kind {
            Dtype::F64 => each(bytes, |one| f64::from_le_bytes(one) as f32),
            Dtype::F32 => each(bytes, f32::from_le_bytes),
            Dtype::F16 => each(bytes, |one| f16::from_le_bytes(one).to_f32()),
            Dtype::BF16 => each(bytes, |one| bf16::from_le_bytes(one).to_f32()),
            _ => return None,
        };
        Some(Self { shape: shape.to_vec(), values })
    }
}

/// Arrays by name.
pub type Weights = BTreeMap<String, Array>;

/// Puts values on a device.
///
/// burn's CUDA back end pads the rows of the matrices that it allocates, and our kernels would copy those at every
/// use. It does not pad a vector, so this and the next functions allocate one and reshape it.
pub(crate) fn upload<B: Backend, const D: usize>(
    values: Vec<f32>,
    shape: [usize; D],
    device: &B::Device,
) -> Tensor<B, D> {
    Tensor::<B, 1>::from_data(TensorData::new(values, [shape.iter().product::<usize>()]), device).reshape(shape)
}

/// Puts indices on a device.
pub(crate) fn upload_indices<B: Backend, const D: usize>(
    indices: Vec<i32>,
    shape: [usize; D],
    device: &B::Device,
) -> Tensor<B, D, Int> {
    Tensor::<B, 1, Int>::from_data(TensorData::new(indices, [shape.iter().product::<usize>()]), device).reshape(shape)
}

/// The same values without padded rows.
pub(crate) fn make_contiguous<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<B, D> {
    let shape = tensor.dims();
    tensor.flatten::<1>(0, D - 1).reshape(shape)
}

/// Joins `parts` along their first axis, without padded rows. At least one has values.
pub(crate) fn concatenate_rows<B: Backend, const D: usize, K: BasicOps<B>>(
    mut parts: Vec<Tensor<B, D, K>>,
) -> Tensor<B, D, K> {
    parts.retain(|part| part.dims()[0] > 0);
    let mut shape = parts[0].dims();
    shape[0] = parts.iter().map(|part| part.dims()[0]).sum();
    Tensor::<B, 1, K>::cat(parts.into_iter().map(|part| part.flatten(0, D - 1)).collect(), 0).reshape(shape)
}

/// Fetches a tensor's values from its device.
pub(crate) fn download<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    convert_to_values(tensor.into_data())
}

/// Fetches the values of all `tensors`, and waits for their device once.
pub(crate) fn download_all<B: Backend, const D: usize>(
    tensors: impl IntoIterator<Item = Tensor<B, D>>,
) -> Vec<Vec<f32>> {
    let transaction = tensors.into_iter().fold(Transaction::default(), Transaction::register);
    transaction.execute().into_iter().map(convert_to_values).collect()
}

fn convert_to_values(data: TensorData) -> Vec<f32> {
    data.convert::<f32>().into_vec().expect("the data was just converted to f32")
}

/// Fails if the tensor `name` holds a value that would make every result NaN.
pub(crate) fn check_values(name: &str, array: &Array) -> Result<(), String> {
    if !array.values.iter().fold(true, |is_finite, value| is_finite & value.is_finite()) {
        return Err(format!("its tensor `{name}` has non-finite values (NaN or infinity)"));
    }
    if name.ends_with("running_var") && array.values.iter().any(|&variance| variance < 0.0) {
        return Err(format!("its tensor `{name}` has negative variances"));
    }
    Ok(())
}

/// Reads the arrays of another program's safetensors file.
pub(crate) fn read_foreign(path: &Path) -> Result<Weights, Error> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    Ok(parse(&bytes).map_err(|reason| Error::Import { origin: path.display().to_string(), reason })?.0)
}

/// Reads the arrays and the metadata of a safetensors file. Integer tensors are left out.
pub(crate) fn parse(bytes: &[u8]) -> Result<(Weights, HashMap<String, String>), String> {
    let damaged = |cause| format!("it is cut off, or is no safetensors file ({cause})");
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let mut weights = Weights::new();
    for (name, view) in SafeTensors::deserialize(bytes).map_err(damaged)?.iter() {
        weights.extend(Array::decode(view.dtype(), view.shape(), view.data()).map(|array| (name.to_owned(), array)));
    }
    Ok((weights, header.metadata().clone().unwrap_or_default()))
}

/// Whether every value of `array` is in the range of 16-bit floats.
pub(crate) fn fits_half(array: &Array) -> bool {
    array.values.iter().all(|value| value.abs() < f16::MAX.to_f32())
}

/// The bytes of a safetensors file, with 16 bits a value if `half`.
pub(crate) fn serialise(weights: &Weights, metadata: HashMap<String, String>, half: bool) -> Vec<u8> {
    let encode = |array: &Array| match half && fits_half(array) {
        true => (Dtype::F16, array.values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect()),
        false => (Dtype::F32, array.values.iter().flat_map(|value| value.to_le_bytes()).collect()),
    };
    let encoded: Vec<(Dtype, Vec<u8>)> = weights.values().map(encode).collect();
    let views = weights.iter().zip(&encoded).map(|((name, array), (kind, bytes))| {
        (name, TensorView::new(*kind, array.shape.clone(), bytes).expect("an array fills its shape"))
    });
    safetensors::serialize(views, Some(metadata)).expect("valid views serialise")
}

/// Replaces the file at `path` atomically and durably.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    Ok(AtomicFile::stage(path, bytes)?.sync_and_commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_float_is_read_and_integers_are_not() {
        let read = |kind, bytes: &[u8]| Array::decode(kind, &[1], bytes).map(|array| array.values[0]);
        assert_eq!(read(Dtype::F64, &(-1.5f64).to_le_bytes()), Some(-1.5));
        assert_eq!(read(Dtype::F32, &(-1.5f32).to_le_bytes()), Some(-1.5));
        assert_eq!(read(Dtype::F16, &[0x00, 0xbe]), Some(-1.5));
        assert_eq!(read(Dtype::BF16, &[0xc0, 0xbf]), Some(-1.5));
        assert_eq!(read(Dtype::I32, &[1, 0, 0, 0]), None);
    }
}
