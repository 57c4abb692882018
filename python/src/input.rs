//! The kinds of input that `seqdet._inputs` produces.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyTuple};
use seqdet::data::document::Document;
use seqdet::data::{Error, picture};

/// The name of an input in memory, in messages and results.
const IN_MEMORY: &str = "<memory>";

pub enum Input {
    File(PyBackedBytes),
    /// Samples, with their height, width and channel count.
    Array(PyBackedBytes, [u32; 3]),
    Path(PathBuf),
}

// A derived implementation would try each variant, and turn a `KeyboardInterrupt` in one into a `TypeError`.
impl FromPyObject<'_, '_> for Input {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyBytes>() {
            Ok(Self::File(object.extract()?))
        } else if object.is_instance_of::<PyTuple>() {
            object.extract().map(|(samples, shape)| Self::Array(samples, shape))
        } else {
            object.extract().map(Self::Path)
        }
    }
}

impl Input {
    pub fn open(&self) -> Result<Document, Error> {
        match self {
            Self::File(bytes) => Document::from_bytes(bytes.to_vec(), IN_MEMORY.as_ref()),
            Self::Array(samples, shape) => {
                Document::from_image(&picture::from_array(samples.to_vec(), *shape)?, IN_MEMORY.as_ref())
            }
            Self::Path(path) => Document::open(path),
        }
    }
}
