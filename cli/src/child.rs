//! Runs this command again in a process of its own, where a driver may crash or hang.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// What a child left behind.
pub struct Outcome {
    /// What went wrong with the process, unless it exited with status 0.
    pub failure: Option<String>,
    pub output: String,
    pub messages: String,
}

pub fn gantry(arguments: &[&str]) -> anyhow::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments);
    Ok(command)
}

/// Runs `command` to its end, or kills it once `limit` has passed.
pub fn run(command: &mut Command, limit: Duration) -> anyhow::Result<Outcome> {
    // Files and no pipes, which a driver's helper process could hold open.
    let scratch = || tempfile::tempfile().context("cannot create a temporary file");
    let (output, messages) = (scratch()?, scratch()?);
    command.stdin(Stdio::null());
    command.stdout(output.try_clone()?);
    command.stderr(messages.try_clone()?);

    let (mut child, start) = (command.spawn()?, Instant::now());
    let failure = loop {
        if let Some(status) = child.try_wait()? {
            break (!status.success()).then(|| format!("its process ended with {status}"));
        }
        if start.elapsed() > limit {
            // Not waited for: a process that is stuck in the kernel may never end.
            child.kill()?;
            break Some(format!("it did not finish within {limit:?}"));
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    Ok(Outcome {
        failure,
        output: read_back(output)?,
        messages: read_back(messages)?,
    })
}

fn read_back(mut file: File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
