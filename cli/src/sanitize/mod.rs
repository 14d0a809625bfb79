//! `gantry sanitize`: runs a program with checked kernels, then reports what was found.

mod collection;
mod report;

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use gantry_findings::{Finding, Kind, QUICK_VARIABLE, VARIABLE};

use crate::run;

#[derive(clap::Args)]
pub struct Options {
    /// Write the findings as JSON, to standard error or to a file
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    json: Option<Option<PathBuf>>,
    /// Leave out races and uninitialised reads, which cost most of the time on the cpu device
    #[arg(long)]
    quick: bool,
    /// Also report races between writes of the same value
    #[arg(long, conflicts_with = "quick")]
    same_value_races: bool,
    /// Do not report objects that were never released
    #[arg(long)]
    no_leaks: bool,
    #[command(flatten)]
    program: run::Options,
}

impl Options {
    fn wants(&self, finding: &Finding) -> bool {
        match finding.kind {
            Kind::SameValueRace => self.same_value_races,
            Kind::Leak => !self.no_leaks,
            _ => true,
        }
    }
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let mut command = (options.program).command_preloading(&["libgantry-watch-starter.so"])?;
    // Before the run, which would be wasted if there were nowhere to write.
    let create = |path: &PathBuf| {
        File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let json_file = options
        .json
        .iter()
        .flatten()
        .next()
        .map(create)
        .transpose()?;
    let records = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    command.env(VARIABLE, records.path());
    command.envs(options.quick.then_some((QUICK_VARIABLE, "1")));
    let status = match run::wait_for(&mut command) {
        Ok(status) => status,
        Err(error) => return Ok(run::failed_to_start(&command, &error)),
    };

    let mut findings = collection::read(BufReader::new(records.reopen()?))?;
    findings.retain(|finding| options.wants(finding));
    if let Some(mut file) = json_file {
        writeln!(file, "{}", report::json(&findings))?;
    }
    let text = match options.json {
        Some(None) => report::json(&findings),
        _ => report::text(&findings, status),
    };
    // The status counts, whether or not anyone reads this.
    let _ = writeln!(std::io::stderr(), "{text}");
    Ok(if findings.is_empty() {
        run::as_a_shell_reports(status)
    } else {
        ExitCode::FAILURE
    })
}
