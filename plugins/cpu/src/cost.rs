//! What a kernel costs, which decides whether a launch is worth waking a thread for.

use std::sync::atomic::{AtomicU64, Ordering};

/// The last launch's time for each work-item, in picoseconds. Zero if there was none.
#[derive(Default)]
pub(crate) struct Cost(AtomicU64);

impl Cost {
    /// How long one thread would take over this many work-items, in nanoseconds.
    pub(crate) fn estimate(&self, items: u64) -> Option<u64> {
        let cost = self.0.load(Ordering::Relaxed);
        (cost != 0).then(|| cost.saturating_mul(items) / 1000)
    }

    /// Notes the time that all threads spent on a launch.
    pub(crate) fn record(&self, items: u64, nanoseconds: u64) {
        let cost = nanoseconds.saturating_mul(1000) / items;
        self.0.store(cost.max(1), Ordering::Relaxed);
    }
}
