//! Living as a guest in someone else's process: forks, threads and the time limit.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::Duration;

use gantry_os::fork::{self, Generation};

use crate::{Error, ErrorKind, Result};

/// Fails in a child that has inherited what is `named` from the process of `generation`, without the
/// threads that worked on it.
#[inline]
pub fn check_not_inherited(generation: Generation, named: &str) -> Result<()> {
    if generation.is_current() {
        return Ok(());
    }
    Err(fork_error(format_args!(
        "{named} was made before this process was forked; make a new one here"
    )))
}

#[inline]
pub(crate) fn check_not_torn() -> Result<()> {
    if fork::is_torn() {
        return Err(fork_error(
            "this process was forked while another thread stayed inside Gantry for over a second",
        ));
    }
    Ok(())
}

#[cold]
pub(crate) fn fork_error(cause: impl Display) -> Error {
    Error::new(ErrorKind::ShutDown, cause.to_string())
}

pub(crate) fn is_main_thread() -> bool {
    gantry_os::thread_id() == std::process::id()
}

/// How long a device may go without finishing a command, from `GANTRY_TIME_LIMIT` in seconds.
pub(crate) fn time_limit() -> Option<Duration> {
    static LIMIT: OnceLock<Option<Duration>> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let setting = std::env::var("GANTRY_TIME_LIMIT").ok()?;
        let limit = gantry_os::parse_seconds(&setting);
        if limit.is_none() {
            crate::log::write(
                crate::log::Level::Warning,
                format_args!("GANTRY_TIME_LIMIT={setting} is not a positive number of seconds"),
            );
        }
        limit
    })
}

/// Starts a thread that leaves the application's signals to the application's threads.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    gantry_os::spawn(name, body).map(drop)
}
