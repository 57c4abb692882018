//! The errors of opening a project, saving labels and training.

use std::io;
use std::path::PathBuf;

/// What failed, and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written.
    #[error(transparent)]
    Data(#[from] seqdet_data::Error),
    /// Existing labels are damaged, so a copy of them would be incomplete.
    #[error(
        "some existing labels cannot be read:\n{problems}\ncorrect them, or start without them: --labels NEW.jsonl"
    )]
    Import {
        /// The first problems, one on each line.
        problems: String,
    },
    /// Another process holds the lock of the labels file.
    #[error("{} is open in another `seqdet label`; use that one's page, or stop it", .0.display())]
    Locked(PathBuf),
    /// Saving would overwrite another program's change.
    #[error("{} was changed by another program; restart `seqdet label` to read it", .0.display())]
    ModifiedExternally(PathBuf),
    /// The port cannot be bound, or the server cannot start.
    #[error("cannot listen on 127.0.0.1:{port}: {cause}; choose another --port")]
    Listen {
        /// The requested port.
        port: u16,
        /// The system's error.
        cause: io::Error,
    },
    /// A request has invalid values, or is not possible in the current state.
    #[error("{0}")]
    InvalidRequest(String),
    /// A request names an image or a tile that does not exist.
    #[error("no such {0}")]
    NotFound(&'static str),
    /// A worker thread panicked.
    #[error("internal error: {0}")]
    Panic(#[from] tokio::task::JoinError),
}
