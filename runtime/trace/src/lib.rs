//! Records what the runtime does, for `gantry trace`.
//!
//! Every process of a traced command appends to the file that `GANTRY_TRACE` names. Each record is
//! one `write`, so no lock is needed and a crash loses nothing. When the variable is unset, a trace
//! point costs one load.

mod record;

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering};

use gantry_os::{KeptDescriptor, above_standard_streams, now_ns};
pub use record::{Kind, Record, Track};

/// The variable that names the file to append to.
pub const VARIABLE: &str = "GANTRY_TRACE";

const OFF: u8 = 0;
const ON: u8 = 1;
const UNREAD: u8 = 2;

// Not a `OnceLock`: a forked child must not wait for a thread that it lacks.
static STATE: AtomicU8 = AtomicU8::new(UNREAD);
/// Null, or a file that is never freed.
static FILE: AtomicPtr<KeptDescriptor<File>> = AtomicPtr::new(std::ptr::null_mut());

/// Whether this process is being traced.
#[inline]
pub fn is_on() -> bool {
    match STATE.load(Ordering::Relaxed) {
        OFF => false,
        UNREAD => open().is_some(),
        _ => true,
    }
}

/// Threads that race here each open the file, which costs a descriptor and nothing else.
#[cold]
fn open() -> Option<&'static File> {
    let open = |path| above_standard_streams(|| File::options().append(true).open(path).ok());
    let Some(file) = std::env::var_os(VARIABLE).and_then(open) else {
        STATE.store(OFF, Ordering::Relaxed);
        return None;
    };
    let kept = Box::leak(Box::new(KeptDescriptor::new(file)));
    FILE.store(kept, Ordering::Release);
    STATE.store(ON, Ordering::Relaxed);
    kept.get()
}

/// Appends a record, if tracing is on. A full disk loses it silently.
pub fn write(record: &Record<'_>) {
    if is_on() {
        // SAFETY: see `FILE`.
        let kept = unsafe { FILE.load(Ordering::Acquire).as_ref() };
        if let Some(mut file) = kept.and_then(KeptDescriptor::get).or_else(open) {
            let _ = file.write(record.encode().as_bytes());
        }
    }
}

/// Records that something happens now.
#[cold]
pub fn write_moment(kind: Kind, track: Track, name: &str) {
    let time_ns = now_ns();
    write(&Record {
        kind,
        process: std::process::id(),
        track,
        start_ns: time_ns,
        end_ns: time_ns,
        bytes: 0,
        detail: Cow::Borrowed(""),
        name: Cow::Borrowed(name),
    });
}

/// Something that the current thread is doing. It is recorded when dropped.
pub struct Span {
    kind: Kind,
    name: Cow<'static, str>,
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
            name: name.into(),
            bytes,
            start_ns: now_ns(),
        })
    }

    /// Renames the span, once it is known what it turned out to be.
    pub fn rename(&mut self, name: String) {
        self.name = name.into();
    }
}

impl Drop for Span {
    #[cold]
    fn drop(&mut self) {
        let thread = gantry_os::thread_id();
        write(&Record {
            kind: self.kind,
            process: std::process::id(),
            track: Track::Thread(thread),
            start_ns: self.start_ns,
            end_ns: now_ns(),
            bytes: self.bytes,
            detail: Cow::Borrowed(""),
            name: Cow::Borrowed(&self.name),
        });
    }
}
