//! `seqdet._native`: converts arguments, results and errors. Options arrive as the command's flags, and instances
//! cross as JSON, so both have one definition.

mod detector;
mod error;
mod input;
mod worker;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use seqdet::data::annotations::jsonl;
    use seqdet::data::export::{Format, Writer};
    use seqdet::data::hierarchy;
    use seqdet::data::visualization::draw as drawing;
    use seqdet::{Record, api};

    #[pymodule_export]
    use crate::detector::{Detector, Results};
    use crate::error::{ArgumentError, convert_error};
    use crate::input::Input;
    use crate::worker::run_interruptibly;

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
        // With -P, a directory named `seqdet` in the working directory does not shadow the package.
        let interpreter = py.import("sys")?.getattr("executable")?.extract()?;
        api::set_launcher(interpreter, &["-P", "-m", "seqdet"]);
        Ok(py.detach(|| api::run_command(arguments)))
    }

    #[pyfunction]
    fn train(py: Python<'_>, flags: Vec<OsString>) -> PyResult<String> {
        Ok(run_interruptibly(py, |stop| api::train(flags, stop))?.to_string())
    }

    #[pyfunction]
    fn evaluate(py: Python<'_>, flags: Vec<OsString>) -> PyResult<String> {
        Ok(run_interruptibly(py, |stop| api::evaluate(flags, stop))?.to_string())
    }

    #[pyfunction]
    fn format_text(py: Python<'_>, instances: &str, reading_order: Option<&str>) -> PyResult<String> {
        let make_error = |_| ArgumentError::new_err("reading_order must be \"auto\", \"rows\" or \"columns\"");
        let order = reading_order.map(str::parse).transpose().map_err(make_error)?;
        let format = || {
            let mut instances = jsonl::parse_instances(instances)?;
            if let Some(order) = order {
                instances = hierarchy::arrange_in_order(instances, order);
            }
            let mut text = Vec::new();
            Writer::new(&mut text, Format::Text)?.write(&Record { instances, ..Record::default() })?;
            Ok(String::from_utf8(text)?)
        };
        py.detach(format).map_err(convert_error)
    }

    /// Returns the drawing's size and its RGB samples.
    #[pyfunction]
    fn draw(py: Python<'_>, input: Input, page: Option<u32>, instances: &str) -> PyResult<((u32, u32), Vec<u8>)> {
        let draw = || {
            let image = input.open()?.read_page(page)?;
            Ok((image.dimensions(), drawing::draw(&image, &jsonl::parse_instances(instances)?).into_raw()))
        };
        py.detach(draw).map_err(convert_error)
    }
}
