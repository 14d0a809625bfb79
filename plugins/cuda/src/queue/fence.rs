//! Host-visible fences: words of pinned memory that a stream writes when it gets there.
//!
//! Asking the driver whether a stream is idle takes about 2 µs each time. Watching a word that the
//! stream writes takes none, but never shows a fault, so it serves only for the first moments.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gantry_sdk::lock;

use crate::context::{Context, Stream};

/// Each has a cache line of its own.
const FENCE_BYTES: u64 = 128;
/// Further queues go without.
const FENCES: u64 = 64;
const PATIENCE: Duration = Duration::from_micros(50);

/// The fences of one device that no queue has. Their memory is never freed.
#[derive(Default)]
pub(crate) struct Fences(Arc<Mutex<Vec<u64>>>);

impl Fences {
    pub(crate) fn allocate(context: Context) -> Self {
        let start = context.allocate_pinned(FENCES * FENCE_BYTES).into_iter();
        let addresses = start.flat_map(|start| (0..FENCES).map(move |at| start + at * FENCE_BYTES));
        Self(Arc::new(Mutex::new(addresses.collect())))
    }

    pub(crate) fn take(&self) -> Option<Fence> {
        let fence = Fence {
            address: lock(&self.0).pop()?,
            requests: Mutex::new(0),
            spare: Arc::clone(&self.0),
        };
        fence.count().store(0, Ordering::Relaxed);
        Some(fence)
    }
}

/// Its stream must be idle when it is dropped.
pub(crate) struct Fence {
    address: u64,
    /// The stream answers each request with its number.
    requests: Mutex<u64>,
    spare: Arc<Mutex<Vec<u64>>>,
}

impl Fence {
    fn count(&self) -> &AtomicU64 {
        // SAFETY: the word is aligned and never freed, and the GPU writes it whole.
        unsafe { AtomicU64::from_ptr(self.address as *mut u64) }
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

impl Drop for Fence {
    fn drop(&mut self) {
        lock(&self.spare).push(self.address);
    }
}
