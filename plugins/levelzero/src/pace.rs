//! Which launches are known to be quick.
//!
//! Linux's i915 cancels a batch 20 s after its submission, however long it has waited behind others.
//! So only one launch that may be slow is submitted at a time, and a few quick ones around it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use gantry_sdk::abi::GantryGrid;

const QUICK: Duration = Duration::from_millis(10);

/// The most work-items with which a kernel has been quick, since it was last slow.
#[derive(Default)]
pub(crate) struct Pace(Arc<AtomicU64>);

/// One launch of such a kernel.
pub(crate) struct Lap {
    quick_items: Arc<AtomicU64>,
    items: u64,
    pub(crate) may_be_slow: bool,
}

impl Pace {
    pub(crate) fn lap(&self, grid: &GantryGrid) -> Lap {
        let items = grid.global_size.into_iter().fold(1, u64::saturating_mul);
        Lap {
            quick_items: Arc::clone(&self.0),
            items,
            may_be_slow: items > self.0.load(Ordering::Relaxed),
        }
    }
}

impl Lap {
    /// The launch has ended, and has taken no longer than `time`.
    pub(crate) fn finish(self, time: Duration) {
        if time < QUICK {
            self.quick_items.fetch_max(self.items, Ordering::Relaxed);
        } else {
            self.quick_items.store(0, Ordering::Relaxed);
        }
    }
}
