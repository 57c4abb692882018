//! The native detector, and the stream of its results.

use std::ffi::{CString, OsString};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use seqdet::Record;
use seqdet::api::{self, PageReader};
use seqdet::data::annotations::jsonl;
use seqdet::data::document::{Document, PageSelection};
use seqdet::data::{Error, picture};

use crate::error::{ArgumentError, convert_error};
use crate::input::Input;
use crate::worker::{make_panic_error, receive};

type Page = Result<(Arc<Document>, Option<u32>)>;

/// Each call has a pool of its own, so that Python threads do not queue for one, and a forked process has threads.
fn create_pool(thread_count: Option<usize>) -> Result<ThreadPool> {
    Ok(ThreadPoolBuilder::new().num_threads(thread_count.unwrap_or(0)).build()?)
}

#[pyclass(frozen, module = "seqdet._native")]
pub struct Detector {
    reader: Arc<PageReader>,
    thread_count: Option<usize>,
}

#[pymethods]
impl Detector {
    #[new]
    fn new(py: Python<'_>, flags: Vec<OsString>) -> PyResult<Self> {
        let load = || create_pool(None)?.install(|| api::open_reader(flags));
        let (reader, thread_count) = py.detach(load).map_err(convert_error)?;
        Ok(Self { reader: reader.into(), thread_count })
    }

    /// Starts to read `inputs`. With `single_images` each gives one result; otherwise directories are expanded too.
    fn detect(
        &self,
        py: Python<'_>,
        inputs: Vec<Input>,
        pages: Option<&str>,
        single_images: bool,
    ) -> PyResult<Results> {
        let selection = pages.map(str::parse::<PageSelection>).transpose().map_err(ArgumentError::new_err)?;
        let pool = create_pool(self.thread_count).map_err(convert_error)?;
        let (pages, warnings) = py.detach(|| pool.install(|| list_pages(inputs, selection.as_ref(), single_images)));
        for warning in warnings {
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(warning)?, 2)?;
        }
        let remaining = pages.len();
        let reader = Arc::clone(&self.reader);
        let (sender, receiver) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            // Sending fails once the results are closed, which ends reading.
            reader.read_pages(pages.into_iter(), &pool, |record| Ok(sender.send(record.and_then(serialize))?))
        });
        Ok(Results { receiver: Mutex::new(receiver), remaining })
    }
}

fn serialize(record: Record) -> Result<String> {
    let mut line = Vec::new();
    jsonl::write(&mut line, &record)?;
    Ok(String::from_utf8(line)?)
}

/// The pages to read, and warnings about what is not read.
fn list_pages(inputs: Vec<Input>, selection: Option<&PageSelection>, single_images: bool) -> (Vec<Page>, Vec<String>) {
    let mut warnings = Vec::new();
    let mut files = Vec::new();
    for input in inputs {
        match input {
            Input::Path(path) if !single_images => {
                let found = picture::find(&[path]);
                warnings.extend(found.describe_skipped());
                files.extend(found.files.into_iter().map(|file| file.map(Input::Path)));
            }
            input => files.push(Ok(input)),
        }
    }
    let documents: Vec<_> = files.into_par_iter().map(|file| file?.open()).collect();
    let mut expand = |document: Result<Document, Error>| -> Result<Vec<Page>> {
        let document = Arc::new(document?);
        warnings.extend(document.describe_unread_frames(selection));
        let numbers = document.select_pages(selection)?;
        if single_images && numbers.len() > 1 {
            let problem = format!("it has {} pages; read them with detect_pages", numbers.len());
            return Err(Error::content(document.path(), problem).into());
        }
        Ok(numbers.into_iter().map(|number| Ok((Arc::clone(&document), number))).collect())
    };
    let pages = documents.into_iter().flat_map(|document| expand(document).unwrap_or_else(|error| vec![Err(error)]));
    (pages.collect(), warnings)
}

/// An iterator over lines of JSON Lines. A page's error is raised in its turn, and iteration may continue after it.
#[pyclass(module = "seqdet._native")]
pub struct Results {
    receiver: Mutex<Receiver<Result<String>>>,
    remaining: usize,
}

#[pymethods]
impl Results {
    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<String>> {
        if self.remaining == 0 {
            return Ok(None);
        }
        let line = receive(py, &self.receiver)?.ok_or_else(make_panic_error)?;
        self.remaining -= 1;
        line.map(Some).map_err(convert_error)
    }

    /// Cancels the pages that have not been started.
    fn close(&mut self) {
        self.remaining = 0;
        *self.receiver.get_mut().unwrap_or_else(PoisonError::into_inner) = mpsc::channel().1;
    }
}
