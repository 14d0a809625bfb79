//! `gantry doctor`. Plugins and OpenCL drivers are opened only in child processes.

mod compiler;
mod device_files;
mod loader;
mod opencl;
mod plugins;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use crate::text;

#[derive(clap::Args)]
pub struct Options {
    /// How long a plugin or a driver may take to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    time_limit: u64,
    /// Open this OpenCL driver, and print what it offers
    #[arg(long, hide = true)]
    probe: Option<String>,
}

/// One thing that was examined.
struct Finding {
    is_problem: bool,
    fact: String,
    advice: Option<String>,
}

impl Finding {
    fn fine(fact: impl Display) -> Self {
        Self {
            is_problem: false,
            fact: fact.to_string(),
            advice: None,
        }
    }

    /// Nothing is broken, but the user may want more.
    fn note(fact: impl Display, advice: impl Display) -> Self {
        Self {
            advice: Some(advice.to_string()),
            ..Self::fine(fact)
        }
    }

    fn problem(fact: impl Display, advice: impl Display) -> Self {
        Self {
            is_problem: true,
            ..Self::note(fact, advice)
        }
    }

    fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        let label = match (self.is_problem, &self.advice) {
            (true, _) => "PROBLEM",
            (false, Some(_)) => "note",
            (false, None) => "ok",
        };
        writeln!(out, "  {label:<8} {}", text::printable(&self.fact))?;
        match &self.advice {
            Some(advice) => writeln!(out, "           {}", text::printable(advice)),
            None => Ok(()),
        }
    }
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    if let Some(library) = &options.probe {
        return opencl::probe(library);
    }
    let limit = Duration::from_secs(options.time_limit);
    let problems = examine(&mut std::io::stdout().lock(), limit)?;
    Ok(ExitCode::from(u8::from(problems > 0)))
}

/// Prints every finding, and returns the number of problems.
pub fn examine(out: &mut impl Write, limit: Duration) -> std::io::Result<usize> {
    let survey = plugins::Survey::take(limit);
    let sections: [(&str, &dyn Fn() -> Vec<Finding>); 5] = [
        ("Plugins", &|| survey.plugins()),
        ("GPUs on the PCI bus", &|| survey.gpus()),
        ("Device files", &device_files::examine),
        ("Compiler and cache", &compiler::examine),
        ("OpenCL drivers", &|| opencl::examine(limit)),
    ];
    let root = gantry_core::installation_root().unwrap_or_else(|| "an unknown place".into());
    let version = env!("CARGO_PKG_VERSION");
    writeln!(out, "Gantry {version} in {}", root.display())?;

    let mut problems = 0;
    for (title, examine) in sections {
        writeln!(out, "\n{title}")?;
        for finding in examine() {
            finding.print(out)?;
            problems += usize::from(finding.is_problem);
        }
    }
    writeln!(out, "\nProblems found: {problems}")?;
    Ok(problems)
}
