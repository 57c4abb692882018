//! The verbs, the flags that all of them take, and the exit status.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use seqdet_framework::Device;

use crate::commands::{eval, import, inspect, run, tasks};
use crate::{batch_runner, distributed};

/// The verbs whose work several ranks can share.
const DISTRIBUTED_VERBS: [&str; 3] = ["run", "eval", "train"];

const EXAMPLES: &str = "\
Examples:
  seqdet run --task spts photo.jpg                     read the words in an image
  seqdet label my-clicks                               label images in the browser
  seqdet inspect my-clicks --draw check                see labels as they are understood
  seqdet train --task spts --data my-clicks --out run  fine-tune on them
  seqdet eval --task spts --data test --model run/model.safetensors";

/// Reads text and finds objects in photographs
#[derive(Parser)]
#[command(name = "seqdet", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    hardware: HardwareArgs,
}

#[derive(clap::Args)]
pub struct HardwareArgs {
    /// Where the network runs: auto, cpu, cuda, wgpu; cuda-half and wgpu-half for 16 bits; cpu-exact for 32
    #[arg(long, global = true, default_value_t, help_heading = "Hardware")]
    pub device: Device,
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Hardware", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
enum Verb {
    /// Finds the words or objects in images and documents
    Run(run::Args),
    /// Scores a model, or a file of predictions, against labels
    Eval(eval::Args),
    #[cfg(feature = "train")]
    #[command(flatten)]
    Training(crate::training_cli::TrainingVerb),
    /// Shows labels as they are understood, and what is wrong with them
    Inspect(inspect::Args),
    /// Converts a checkpoint of the SPTS authors into a model file
    Import(import::Args),
    /// Lists the tasks
    Tasks,
    /// Prints a script that completes seqdet's commands in a shell
    #[command(after_help = "Example:\n  source <(seqdet completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command line, with every task that is registered in the program.
///
/// The status is 0 on success, 1 if anything failed, and 2 for a mistake in the arguments.
pub fn main() -> ExitCode {
    run_command(std::env::args_os().collect()).into()
}

/// As [`main`], with these `arguments`, of which the first is the program's name.
pub fn run_command(arguments: Vec<OsString>) -> u8 {
    let matches = Cli::command().get_matches_from(arguments);
    let command = || {
        if let Some(verb) = matches.subcommand_name().filter(|verb| !DISTRIBUTED_VERBS.contains(verb)) {
            distributed::require_single_process(&format!("`{verb}`"))?;
        }
        dispatch(Cli::from_arg_matches(&matches)?)
    };
    distributed::run_process(command, report_result)
}

/// Prints the error of `result`, and returns the exit status.
fn report_result(result: Result<()>) -> u8 {
    let get_io_error_kind = |error: &anyhow::Error| error.downcast_ref::<io::Error>().map(io::Error::kind);
    match result {
        Err(error) if get_io_error_kind(&error) != Some(io::ErrorKind::BrokenPipe) => {
            // Errors of output files name their paths, so a bare one comes from a redirected standard output.
            let is_output_full = get_io_error_kind(&error) == Some(io::ErrorKind::StorageFull);
            let origin = if is_output_full { "standard output: " } else { "" };
            let rank = distributed::get_communicator().rank();
            let rank = if rank > 0 { format!("rank {rank}: ") } else { String::new() };
            batch_runner::print_message(format_args!("error: {rank}{origin}{error:#}"));
            1
        }
        _ => 0,
    }
}

/// [`Device::resolve`], without burn's panic messages about missing drivers. A GPU build prints what `auto` chose.
pub fn resolve_device(device: Device) -> Result<Device> {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let resolved = device.resolve();
    std::panic::set_hook(hook);
    let resolved = resolved?;
    if device == Device::Auto && cfg!(any(feature = "cuda", feature = "wgpu")) {
        let reason = if resolved == Device::Cpu { ", as no GPU was found" } else { "" };
        batch_runner::print_message(format_args!("device: {resolved}{reason}"));
    }
    Ok(resolved)
}

fn dispatch(Cli { verb, hardware: HardwareArgs { device, threads } }: Cli) -> Result<()> {
    if let Some(threads) = threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    match verb {
        Verb::Run(args) => run::run(args, resolve_device(device)?),
        Verb::Eval(args) => eval::run(args, resolve_device(device)?),
        #[cfg(feature = "train")]
        Verb::Training(verb) => crate::training_cli::dispatch(verb, device),
        Verb::Inspect(args) => inspect::run(args),
        Verb::Import(args) => import::run(args),
        Verb::Tasks => tasks::run(),
        Verb::Completions { shell } => {
            // The generator panics if it cannot write, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "seqdet", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
