//! Rust errors as the exceptions of `seqdet._errors`.

use std::io;

use pyo3::{PyErr, import_exception};
use seqdet::{Error, data};

import_exception!(seqdet._errors, SeqdetError);
import_exception!(seqdet._errors, ArgumentError);
import_exception!(seqdet._errors, InputError);
import_exception!(seqdet._errors, FileError);
import_exception!(seqdet._errors, MissingFileError);
import_exception!(seqdet._errors, ModelError);
import_exception!(seqdet._errors, DeviceError);

pub fn convert_error(error: anyhow::Error) -> PyErr {
    let message = format!("{error:#}");
    if let Some(cause) = error.downcast_ref::<data::Error>() {
        return convert_data_error(cause, message);
    }
    if let Some(cause) = error.downcast_ref::<io::Error>() {
        return convert_io_error(cause, message);
    }
    match error.downcast_ref::<Error>() {
        Some(Error::Data(cause)) => convert_data_error(cause, message),
        Some(Error::Io { cause, .. }) => convert_io_error(cause, message),
        Some(Error::Labels(_)) => InputError::new_err(message),
        Some(Error::UnknownTask { .. } | Error::Config { .. }) => ArgumentError::new_err(message),
        Some(Error::Device { .. }) => DeviceError::new_err(message),
        Some(
            Error::Model { .. }
            | Error::MissingTensor(_)
            | Error::ShapeMismatch { .. }
            | Error::NoPretrainedModel(_)
            | Error::UntrainedTask { .. },
        ) => ModelError::new_err(message),
        _ if error.is::<seqdet::api::FlagError>() => ArgumentError::new_err(message),
        _ => SeqdetError::new_err(message),
    }
}

fn convert_data_error(error: &data::Error, message: String) -> PyErr {
    match error {
        data::Error::Io { cause, .. } => convert_io_error(cause, message),
        _ => InputError::new_err(message),
    }
}

fn convert_io_error(error: &io::Error, message: String) -> PyErr {
    match error.kind() {
        io::ErrorKind::NotFound => MissingFileError::new_err(message),
        _ => FileError::new_err(message),
    }
}
