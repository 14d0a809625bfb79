//! `gantry completions` and `gantry manual`, both made from the definition of the command line.

use std::io::Write;
use std::process::ExitCode;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

pub const ENVIRONMENT: &str = "\
Environment:
  GANTRY_DEVICES        The devices that programs see, in order, such as cuda:0,cpu
  GANTRY_PLUGIN_PATH    Further folders of plugins, separated by colons
  GANTRY_LOG            Print messages from this level up: error, warning, info or debug
  GANTRY_TIME_LIMIT     Give up on a device whose command runs for more seconds than this
  GANTRY_BUILD_SECONDS  Fail a build that takes longer than this (600)
  GANTRY_CACHE_MIB      The size of the kernel cache (1024); 0 turns it off
  GANTRY_SPECIALISE     With never, hot kernels are not rebuilt for their launches
  GANTRY_CPU_THREADS    The threads of the cpu device (one for each core that may be used)
  GANTRY_CPU_DEVICES    Divide the processor into so many devices (1)
  GANTRY_PERF_MAP       Name cpu kernels for a perf that attaches later";

pub fn completions(mut command: Command, shell: Shell) -> anyhow::Result<ExitCode> {
    // The generator panics if it cannot write, so it gets memory to write to.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "gantry", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for everything, with a section for each subcommand.
pub fn page(command: Command) -> anyhow::Result<ExitCode> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let mut out = std::io::stdout().lock();
    let top = Man::new(command.clone());
    top.render_title(&mut out)?;
    top.render_name_section(&mut out)?;
    top.render_synopsis_section(&mut out)?;
    for subcommand in command.get_subcommands() {
        let (page, mut sections) = (Man::new(subcommand.clone()), Vec::new());
        page.render_synopsis_section(&mut sections)?;
        page.render_description_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        writeln!(out, ".SH {}", subcommand.get_name().to_uppercase())?;
        for line in String::from_utf8(sections)?.lines() {
            writeln!(
                out,
                "{}",
                if line.starts_with(".SH") { ".PP" } else { line }
            )?;
        }
    }
    writeln!(out, ".SH ENVIRONMENT")?;
    for line in ENVIRONMENT.lines().skip(1) {
        let (name, meaning) = line.trim().split_once(' ').unwrap_or_default();
        writeln!(out, ".TP\n.B {name}\n{}", meaning.trim())?;
    }
    Ok(ExitCode::SUCCESS)
}
