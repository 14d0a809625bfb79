//! Deferred release, for a driver that waits for the whole device when it frees or loads something.

mod idle;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::host::WorkGate;
use crate::{lock, os};
pub use idle::{Activity, IdleGate, Urgency};

/// Once this much memory waits to be freed, new operations are held back until the device drains.
const MAX_PENDING_BYTES: u64 = 256 << 20;
/// The same for the number of releases, since not all have a size.
const MAX_PENDING: usize = 1024;
/// How often the thread looks for an idle device: for urgent releases, and for others.
const URGENT_PERIOD: Duration = Duration::from_micros(200);
const PERIOD: Duration = Duration::from_millis(5);
/// How many periods the thread stays for once nothing is pending.
const IDLE_PERIODS: u32 = 20;
/// How long [`DeferredRelease::flush`] waits for launches that may be waiting for its caller.
const FLUSH_PATIENCE: Duration = Duration::from_secs(10);

type Release = Box<dyn FnOnce() + Send>;

/// The releases of one device that wait for it to be idle. A thread exists while there are any.
pub struct DeferredRelease(Arc<Shared>);

struct Shared {
    idle: IdleGate,
    gate: WorkGate,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    releases: Vec<Release>,
    bytes: u64,
    /// Some thread has taken releases, and is making them.
    is_releasing: bool,
    is_urgent: bool,
    has_thread: bool,
}

impl DeferredRelease {
    /// Releases are made through `idle`, which the plugin's queues have to respect.
    pub fn new(idle: IdleGate, gate: WorkGate) -> Self {
        let pending = Mutex::default();
        Self(Arc::new(Shared {
            idle,
            gate,
            pending,
        }))
    }

    /// The gate that was given to [`Self::new`].
    pub fn idle(&self) -> &IdleGate {
        &self.0.idle
    }

    /// Makes `release`, which frees `bytes`, once the device is idle. At exit it may never be made.
    pub fn defer(&self, bytes: u64, release: impl FnOnce() + Send + 'static) {
        let mut pending = lock(&self.0.pending);
        pending.releases.push(Box::new(release));
        pending.bytes += bytes;
        pending.is_urgent |=
            pending.bytes > MAX_PENDING_BYTES || pending.releases.len() > MAX_PENDING;
        if !pending.has_thread {
            let shared = Arc::clone(&self.0);
            // Without a thread, the next call tries again, and `flush` still works.
            pending.has_thread = os::spawn("gantry-release", move || shared.serve()).is_ok();
        }
    }

    /// Makes `release` now if the device is idle, and otherwise as soon as it can be drained.
    pub fn hurry(&self, release: impl FnOnce() + Send + 'static) {
        let mut release = Some(release);
        let at_once = || release.take().map(|release| release());
        if self.0.idle.try_run(Urgency::High, at_once).is_err()
            && let Some(release) = release
        {
            self.defer(0, release);
            lock(&self.0.pending).is_urgent = true;
        }
    }

    /// Waits for the pending releases, because memory has run out. It gives up after ten seconds
    /// beside a launch that may wait for the host.
    pub fn flush(&self) {
        let persists = |activity, waited| {
            self.0.is_pending() && (activity == Activity::Busy || waited < FLUSH_PATIENCE)
        };
        if self.0.is_pending() {
            (self.0.idle).run(Urgency::Needed, persists, || self.0.release_all());
        }
    }
}

impl Shared {
    fn is_pending(&self) -> bool {
        let pending = lock(&self.pending);
        pending.is_releasing || !pending.releases.is_empty()
    }

    fn release_all(&self) {
        let mut pending = lock(&self.pending);
        let releases = std::mem::take(&mut pending.releases);
        (pending.bytes, pending.is_urgent, pending.is_releasing) = (0, false, true);
        drop(pending);
        releases.into_iter().for_each(|release| release());
        lock(&self.pending).is_releasing = false;
    }

    fn serve(&self) {
        let mut idle_periods = 0;
        loop {
            let mut pending = lock(&self.pending);
            let (has_work, is_urgent) = (!pending.releases.is_empty(), pending.is_urgent);
            idle_periods = if has_work { 0 } else { idle_periods + 1 };
            if idle_periods > IDLE_PERIODS {
                pending.has_thread = false;
                return;
            }
            drop(pending);
            let urgency = if is_urgent {
                Urgency::High
            } else {
                Urgency::Low
            };
            let attempt = || self.idle.try_run(urgency, || self.release_all());
            match has_work.then(|| self.gate.run(attempt)) {
                Some(None) => return,
                Some(Some(Err(Activity::Busy))) if is_urgent => std::thread::sleep(URGENT_PERIOD),
                _ => std::thread::sleep(PERIOD),
            }
        }
    }
}
