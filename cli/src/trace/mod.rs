//! `gantry trace`: runs a program with tracing on, then writes a timeline and prints a summary.

mod summary;
mod timeline;
mod unfinished;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use gantry_core::trace::{Record, VARIABLE};

use crate::run;
use summary::Summary;
use timeline::Timeline;
use unfinished::Unfinished;

#[derive(clap::Args)]
pub struct Options {
    /// Where to write the timeline, which Perfetto and Chrome open. %p stands for the process id
    #[arg(short, long, value_name = "FILE", default_value = "gantry-trace.json")]
    output: PathBuf,
    #[command(flatten)]
    program: run::Options,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let mut command = options.program.command()?;
    let path = match options.output.to_str() {
        Some(name) => name.replace("%p", &std::process::id().to_string()).into(),
        None => options.output.clone(),
    };
    // Before the run, which would be wasted if there were nowhere to write. An older timeline stays
    // until there is a new one.
    let cannot_write = || format!("cannot write {}", path.display());
    let probe = File::options().append(true).create(true).open(&path);
    probe.with_context(cannot_write)?;
    let records = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;

    let origin_ns = gantry_core::now_ns();
    let status = match run::wait_for(command.env(VARIABLE, records.path())) {
        Ok(status) => status,
        Err(error) => return Ok(run::failed_to_start(&command, &error)),
    };

    let output = File::create(&path).with_context(cannot_write)?;
    let (summary, unfinished) =
        convert(records.reopen()?, output, origin_ns).with_context(cannot_write)?;
    let mut messages = std::io::stderr().lock();
    // The status is the program's, whether or not anyone reads this.
    let _ = summary.print(&mut messages);
    // A program that ends well need not have waited to hear that its last launches had ended.
    if !status.success() {
        let _ = unfinished.print(&mut messages);
    }
    let _ = writeln!(messages, "\nThe timeline is in {}", path.display());
    Ok(run::as_a_shell_reports(status))
}

fn convert(records: File, output: File, origin_ns: u64) -> std::io::Result<(Summary, Unfinished)> {
    let mut timeline = Timeline::begin(BufWriter::new(output), origin_ns)?;
    let (mut summary, mut unfinished) = (Summary::default(), Unfinished::default());
    for bytes in BufReader::new(records).split(0) {
        // Only a full disk leaves a record that cannot be read.
        if let Some(record) = Record::decode(&bytes?) {
            unfinished.add(&record);
            if !record.kind.is_moment() {
                timeline.add(&record)?;
                summary.add(&record);
            }
        }
    }
    timeline.finish()?;
    Ok((summary, unfinished))
}
