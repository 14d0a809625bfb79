//! Pinned memory through which a stream answers the host.
//!
//! Asking the driver whether a stream is idle takes about 2 µs each time. Watching a word that the
//! stream writes takes none, but never shows a fault, so it serves only for the first moments.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gantry_sdk::lock;

use crate::context::{Context, PINNED_PORTABLE_MAPPED, Stream};

const MAILBOX_BYTES: u64 = 8 << 10;
/// The count comes first, alone in its cache line.
const CONTENTS_OFFSET: u64 = 128;
pub(crate) const CONTENTS_BYTES: u64 = MAILBOX_BYTES - CONTENTS_OFFSET;
/// Further queues go without.
const MAILBOXES: u64 = 64;
const PATIENCE: Duration = Duration::from_micros(50);

/// The mailboxes of one device that no queue has. Their memory is never freed.
#[derive(Default)]
pub(crate) struct Mailboxes(Arc<Mutex<Vec<u64>>>);

impl Mailboxes {
    pub(crate) fn allocate(context: Context) -> Self {
        let (mut start, size) = (0, MAILBOXES * MAILBOX_BYTES);
        // SAFETY: the output is a valid place.
        let allocated = context.call(|cuda| unsafe {
            (cuda.allocate_pinned)(&mut start, size, PINNED_PORTABLE_MAPPED)
        });
        let count = if allocated.is_ok() { MAILBOXES } else { 0 };
        let addresses = (0..count).map(|index| start + index * MAILBOX_BYTES);
        Self(Arc::new(Mutex::new(addresses.collect())))
    }

    pub(crate) fn take(&self) -> Option<Mailbox> {
        let mailbox = Mailbox {
            address: lock(&self.0).pop()?,
            requests: Mutex::new(0),
            spare: Arc::clone(&self.0),
        };
        mailbox.count().store(0, Ordering::Relaxed);
        Some(mailbox)
    }
}

/// Its stream must be idle when it is dropped.
pub(crate) struct Mailbox {
    address: u64,
    /// The stream answers each request with its number.
    requests: Mutex<u64>,
    spare: Arc<Mutex<Vec<u64>>>,
}

impl Mailbox {
    fn count(&self) -> &AtomicU64 {
        // SAFETY: the word is aligned and never freed, and the GPU writes it whole.
        unsafe { AtomicU64::from_ptr(self.address as *mut u64) }
    }

    /// The address of [`CONTENTS_BYTES`] for a copy to land in.
    pub(crate) fn contents(&self) -> u64 {
        self.address + CONTENTS_OFFSET
    }

    /// Whether all that is in `stream` now is seen to complete within a moment.
    pub(crate) fn soon_drains(&self, stream: &Stream) -> bool {
        let mut requests = lock(&self.requests);
        *requests += 1;
        let number = *requests;
        // SAFETY: the word is mapped into the GPU's address space.
        let requested = stream
            .call(|cuda, stream| unsafe { (cuda.stream_write)(stream, self.address, number, 0) });
        drop(requests);
        let start = Instant::now();
        while requested.is_ok() && start.elapsed() < PATIENCE {
            if self.count().load(Ordering::Acquire) >= number {
                return true;
            }
        }
        false
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        lock(&self.spare).push(self.address);
    }
}
