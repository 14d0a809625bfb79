//! Records what the runtime does, for `gantry trace`.
//!
//! Every process of a traced command appends to the file that `GANTRY_TRACE` names. Each record is
//! one `write`, so no lock is needed and a crash loses nothing. When the variable is unset, a trace
//! point costs one load.

mod record;

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::sync::atomic::{AtomicI32, Ordering};

use gantry_os::now_ns;
pub use record::{Kind, Record, Track};

/// The variable that names the file to append to.
pub const VARIABLE: &str = "GANTRY_TRACE";

const OFF: i32 = -1;
const UNREAD: i32 = -2;

// Not a `OnceLock`: a forked child must not wait for a thread that it lacks.
static DESCRIPTOR: AtomicI32 = AtomicI32::new(UNREAD);

/// Whether this process is being traced.
#[inline]
pub fn is_on() -> bool {
    match DESCRIPTOR.load(Ordering::Relaxed) {
        OFF => false,
        UNREAD => open(),
        _ => true,
    }
}

#[cold]
fn open() -> bool {
    let path = std::env::var_os(VARIABLE);
    let file = path.and_then(|path| File::options().append(true).open(path).ok());
    // Threads that race here each open the file, which costs a descriptor and nothing else.
    let descriptor = file.map_or(OFF, IntoRawFd::into_raw_fd);
    DESCRIPTOR.store(descriptor, Ordering::Relaxed);
    descriptor != OFF
}

/// Appends a record, if tracing is on. A full disk loses it silently.
pub fn write(record: &Record<'_>) {
    if is_on() {
        // SAFETY: the descriptor is open, and is never closed.
        let file = unsafe { File::from_raw_fd(DESCRIPTOR.load(Ordering::Relaxed)) };
        let _ = ManuallyDrop::new(file).write(record.encode().as_bytes());
    }
}

/// Something that the current thread is doing. It is recorded when dropped.
pub struct Span {
    kind: Kind,
    name: &'static str,
    bytes: u64,
    start_ns: u64,
}

impl Span {
    /// Starts a span, if tracing is on.
    #[inline]
    pub fn begin(kind: Kind, name: &'static str) -> Option<Self> {
        Self::moving(kind, name, 0)
    }

    /// As [`Self::begin`], for something that moves `bytes`.
    #[inline]
    pub fn moving(kind: Kind, name: &'static str, bytes: u64) -> Option<Self> {
        is_on().then(|| Self {
            kind,
            name,
            bytes,
            start_ns: now_ns(),
        })
    }

    /// Renames the span, once it is known what it turned out to be.
    pub fn rename(&mut self, name: &'static str) {
        self.name = name;
    }
}

impl Drop for Span {
    #[cold]
    fn drop(&mut self) {
        // SAFETY: `gettid` has no preconditions.
        let thread = unsafe { libc::gettid() } as u32;
        write(&Record {
            kind: self.kind,
            process: std::process::id(),
            track: Track::Thread(thread),
            start_ns: self.start_ns,
            end_ns: now_ns(),
            bytes: self.bytes,
            name: Cow::Borrowed(self.name),
        });
    }
}
