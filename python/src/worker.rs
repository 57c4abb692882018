//! Waiting for work on other threads without the GIL, while Python's signal handlers still run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::convert_error;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The next message, or `None` once the sender is gone. Fails with a signal handler's exception.
pub fn receive<T: Send>(py: Python<'_>, receiver: &Mutex<Receiver<T>>) -> PyResult<Option<T>> {
    loop {
        match py.detach(|| receiver.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(SIGNAL_POLL_INTERVAL)) {
            Ok(message) => return Ok(Some(message)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
        }
    }
}

/// Runs `work` on a thread. On Ctrl-C, sets its stop flag, waits for it to end, and raises `KeyboardInterrupt`.
pub fn run_interruptibly<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&AtomicBool) -> anyhow::Result<T> + Send,
) -> PyResult<T> {
    let stop = &AtomicBool::new(false);
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || drop(sender.send(work(stop))));
        let result = receive(py, &Mutex::new(receiver));
        stop.store(true, Ordering::Relaxed);
        _ = py.detach(|| worker.join());
        result?.ok_or_else(make_panic_error)?.map_err(convert_error)
    })
}

pub fn make_panic_error() -> PyErr {
    PyRuntimeError::new_err("seqdet's worker thread panicked; standard error has the details")
}
