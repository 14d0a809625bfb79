//! Notices a burst: launches that come faster than a driver takes them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::os;

/// Launches are a burst once this many have come, each within [`GAP_NS`] of the one before.
const LAUNCHES: u32 = 32;
const GAP_NS: u64 = 4_000;

/// With one core, a second thread would only take the application's time.
static HAS_SPARE_CORE: LazyLock<bool> = LazyLock::new(|| os::limits::threads() > 1);

#[derive(Default)]
pub(super) struct Burst {
    length: AtomicU32,
    last_launch_ns: AtomicU64,
}

impl Burst {
    /// Returns whether the launch belongs to a burst.
    pub(super) fn begin_launch(&self) -> bool {
        let gap = os::now_ns().saturating_sub(self.last_launch_ns.load(Ordering::Relaxed));
        let earlier = self.length.load(Ordering::Relaxed);
        let length = if gap < GAP_NS {
            earlier.saturating_add(1)
        } else {
            0
        };
        self.length.store(length, Ordering::Relaxed);
        length >= LAUNCHES && *HAS_SPARE_CORE
    }

    /// The gap is measured from here, so that it leaves out the driver's time.
    pub(super) fn end_launch(&self) {
        self.last_launch_ns.store(os::now_ns(), Ordering::Relaxed);
    }

    pub(super) fn end(&self) {
        self.length.store(0, Ordering::Relaxed);
    }
}
