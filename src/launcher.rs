//! How this program starts another instance of itself.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

static LAUNCHER: OnceLock<Launcher> = OnceLock::new();

/// A program, and the arguments that precede seqdet's own.
#[derive(Clone)]
pub struct Launcher {
    program: PathBuf,
    arguments: &'static [&'static str],
}

/// States how the command line is started, where the current executable is an interpreter. The first call holds.
pub fn set_launcher(program: PathBuf, arguments: &'static [&'static str]) {
    LAUNCHER.get_or_init(|| Launcher { program, arguments });
}

impl Launcher {
    /// The one that was set, or else the current executable.
    pub fn find() -> io::Result<Self> {
        LAUNCHER.get().cloned().map_or_else(|| Ok(Self { program: std::env::current_exe()?, arguments: &[] }), Ok)
    }

    pub fn create_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.arguments);
        command
    }
}
