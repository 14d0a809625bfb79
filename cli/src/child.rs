//! Runs this command again in a process of its own, where a driver may crash or hang.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// What a child left behind.
pub struct Outcome {
    /// What went wrong with the process, unless it exited with status 0.
    pub failure: Option<String>,
    pub output: String,
    pub messages: String,
}

impl Outcome {
    /// What the child has passed to [`answer`].
    pub fn answer<T: DeserializeOwned>(self) -> anyhow::Result<T> {
        if let Some(failure) = self.failure {
            bail!(failure);
        }
        // A driver may have printed too.
        let mut lines = self.output.lines();
        let answer = lines.find_map(|line| serde_json::from_str::<Result<T, String>>(line).ok());
        let answer = answer.context("a driver ended the process")?;
        answer.map_err(anyhow::Error::msg)
    }
}

/// Gives the parent a result.
pub fn answer<T: Serialize>(result: anyhow::Result<T>) -> anyhow::Result<ExitCode> {
    let result = result.map_err(|error| format!("{error:#}"));
    println!("\n{}", serde_json::to_string(&result)?);
    Ok(ExitCode::SUCCESS)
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
