//! Living as a guest in someone else's process: forks, threads, the clock and our own location.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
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

/// The check at the start of every call that may wait.
pub(crate) fn check_usable() -> Result<()> {
    if forked() {
        return Err(Error::new(
            ErrorKind::ShutDown,
            "this process was forked after Gantry had started; call exec, or fork before first use",
        ));
    }
    crate::device::abandon_interrupted_hook();
    Ok(())
}

/// How long a device may go without finishing a command, from `GANTRY_TIME_LIMIT` in seconds.
pub(crate) fn time_limit() -> Option<Duration> {
    static LIMIT: OnceLock<Option<Duration>> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let setting = std::env::var("GANTRY_TIME_LIMIT").ok()?;
        let seconds = setting.parse().ok().filter(|seconds| *seconds > 0.0);
        let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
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
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    gantry_os::spawn(name, body).map(drop)
}

/// The folder that holds `lib` and `bin`, found from the file that this code was loaded from.
pub fn installation_root() -> Option<PathBuf> {
    let file = own_library().or_else(|| std::env::current_exe().ok())?;
    Some(file.canonicalize().ok()?.parent()?.parent()?.to_owned())
}

/// The file that maps this code. `/proc` is asked first: the loader's name for it may be relative
/// to a directory that the application has since left.
fn own_library() -> Option<PathBuf> {
    let address = own_library as *const () as usize;
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let mapped = maps.split(|byte| *byte == b'\n').find_map(|line| {
        let range = line.split(|byte| *byte == b' ').next()?;
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = &line[line.iter().position(|byte| *byte == b'/')?..];
        range
            .contains(&address)
            .then(|| PathBuf::from(OsStr::from_bytes(path)))
    });
    mapped.filter(|path| path.exists()).or_else(|| {
        // SAFETY: `Dl_info` is plain data, and on success its name is a C string.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let found = libc::dladdr(address as *const _, &mut info) != 0;
            let name = found.then(|| CStr::from_ptr(info.dli_fname))?;
            Some(PathBuf::from(OsStr::from_bytes(name.to_bytes()))).filter(|path| path.exists())
        }
    })
}
