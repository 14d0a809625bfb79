//! The `gantry` command.

mod devices;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs unchanged OpenCL, OpenMP and OpenACC programs on the devices of Gantry's plugins.
#[derive(Parser)]
#[command(name = "gantry", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List every device, and say why a plugin has none
    Devices(devices::Options),
    /// Run a program on Gantry alone, and end with its status
    Run(run::Options),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Devices(options) => devices::main(&options),
        Command::Run(options) => run::main(&options),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` may stop early; that is no failure of ours.
        let cause = error.downcast_ref::<std::io::Error>();
        if cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("gantry: {error:#}");
        ExitCode::FAILURE
    })
}
