//! The `gantry` command.

mod cache;
mod check;
mod child;
mod compile;
mod devices;
mod doctor;
mod flags;
mod hardware;
mod icd;
mod manual;
mod run;
mod sanitize;
mod text;
mod trace;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Runs unchanged OpenCL, OpenMP and OpenACC programs on the devices of Gantry's plugins.
#[derive(Parser)]
#[command(name = "gantry", version, after_long_help = manual::ENVIRONMENT)]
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
    /// Run a program, and record a timeline of its calls, builds, copies and kernels
    Trace(trace::Options),
    /// Run a program with checked kernels, and report its bugs
    Sanitize(sanitize::Options),
    /// Examine the plugins, device files, compiler, cache and OpenCL drivers, and say what to do
    Doctor(doctor::Options),
    /// Test that devices and their plugins behave as the plugin ABI requires
    Check(check::Options),
    /// Build an OpenCL C or SPIR-V file ahead of time, or show its device code
    Compile(compile::Options),
    /// Print the flags with which a compiler builds OpenMP or OpenACC for a device
    Flags(flags::Options),
    /// Show or clear the kernel cache
    Cache(cache::Options),
    /// Print a shell's completion script
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
    /// Print the manual page, in roff
    Manual,
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    // A reader such as `head` may stop early. That is no failure of ours, but an examination that
    // it has cut short has not passed either.
    let when_unread = match command {
        Command::Check(_) | Command::Doctor(_) => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    };
    let outcome = match command {
        Command::Devices(options) => devices::main(&options),
        Command::Run(options) => run::main(&options),
        Command::Trace(options) => trace::main(&options),
        Command::Sanitize(options) => sanitize::main(&options),
        Command::Doctor(options) => doctor::main(&options),
        Command::Check(options) => check::main(&options),
        Command::Compile(options) => compile::main(&options),
        Command::Flags(options) => flags::main(&options),
        Command::Cache(options) => cache::main(&options),
        Command::Completions { shell } => manual::completions(Cli::command(), shell),
        Command::Manual => manual::page(Cli::command()),
    };
    outcome.unwrap_or_else(|error| {
        let cause = error.downcast_ref::<std::io::Error>();
        if cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
            return when_unread;
        }
        eprintln!("gantry: {error:#}");
        ExitCode::FAILURE
    })
}
