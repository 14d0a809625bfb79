//! Living as a guest in someone else's process: forks, threads and the time limit.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{Error, ErrorKind, Result};

static WATCHING_FORKS: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

/// Called before the runtime takes its first lock. A child forked before then can use it freely.
pub(crate) fn watch_forks() {
    if !WATCHING_FORKS.load(Ordering::Acquire) {
        // SAFETY: the handler only stores a flag; registering it twice does no harm.
        unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
        WATCHING_FORKS.store(true, Ordering::Release);
    }
}

/// Whether this process was forked from one that had started the runtime.
///
/// Such a child has the runtime's locks but not its threads. Every call there fails at once, and a
/// front end should check this before it takes a lock or drops an object.
pub fn forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

pub(crate) fn check_not_forked() -> Result<()> {
    if forked() {
        return Err(Error::new(
            ErrorKind::ShutDown,
            "this process was forked after Gantry had started; call exec, or fork before first use",
        ));
    }
    Ok(())
}

pub(crate) fn is_main_thread() -> bool {
    // SAFETY: neither call has preconditions.
    unsafe { libc::gettid() == libc::getpid() }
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
