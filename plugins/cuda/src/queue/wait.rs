//! Waiting for a stream: at its fence, then by polling the driver, then between sleeps.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gantry_sdk::{Result, Wait, lock, os};

use super::CudaQueue;

/// How long a wait polls without sleeping. Even the shortest sleep adds about 60 µs.
const CALLER_SPIN: Duration = Duration::from_millis(4);
const BACKGROUND_SPIN: Duration = Duration::from_micros(200);
/// After that it sleeps for this fraction of the time that it has waited.
const SLEEP_DIVISOR: u32 = 128;
const MAX_SLEEP: Duration = Duration::from_millis(2);
/// An operation that is older may well have ended, and then a fence is the slower way to ask.
const FRESH_NS: u64 = 5_000;

impl CudaQueue {
    pub(super) fn await_count(&self, wait: Wait) -> Result<u64> {
        let may_have_printed = self.may_have_printed.load(Ordering::Relaxed);
        if wait.may_work && !may_have_printed && self.ends_at_once(wait.target) {
            let mut progress = lock(&self.tracked.progress);
            progress.note_completed(wait.target);
            return Ok(progress.completed);
        }
        let must_synchronize = may_have_printed
            && wait.may_work
            && wait.target == lock(&self.tracked.progress).submitted;
        if must_synchronize && self.was_brief.load(Ordering::Relaxed) {
            return self.synchronize(wait.target);
        }
        let start = Instant::now();
        let earlier = lock(&self.long_wait).filter(|(target, _)| *target == wait.target);
        let since = earlier.map_or(start, |(_, since)| since);
        let spin = if wait.may_work {
            CALLER_SPIN
        } else {
            BACKGROUND_SPIN
        };
        loop {
            let now = Instant::now();
            let is_last_look = now - start >= wait.timeout;
            let completed = self.poll(wait.target, is_last_look)?;
            if completed >= wait.target {
                if must_synchronize {
                    (self.was_brief).store(now - since < CALLER_SPIN, Ordering::Relaxed);
                }
                return self.flush_printf(completed).map(|()| completed);
            }
            if is_last_look {
                if !wait.timeout.is_zero() {
                    *lock(&self.long_wait) = Some((wait.target, since));
                }
                return Ok(completed);
            }
            if now - since > spin {
                std::thread::sleep(((now - since) / SLEEP_DIVISOR).min(MAX_SLEEP));
            }
        }
    }

    /// Whether `target` is the last operation, was added just now, and ends within a moment.
    fn ends_at_once(&self, target: u64) -> bool {
        let age = os::now_ns().saturating_sub(self.added_ns.load(Ordering::Relaxed));
        let Some(fence) = self.fence.as_ref().filter(|_| age < FRESH_NS) else {
            return false;
        };
        let progress = lock(&self.tracked.progress);
        let is_last = progress.completed < target && progress.submitted == target;
        drop(progress);
        is_last && fence.soon_drains(&self.tracked.stream)
    }

    /// Looks once, and returns how many operations have completed.
    fn poll(&self, target: u64, is_last_look: bool) -> Result<u64> {
        let mut progress = lock(&self.tracked.progress);
        let submitted = progress.submitted;
        if progress.completed >= target {
            return Ok(progress.completed);
        }
        if target == submitted && progress.mark_after(target).is_none() {
            // Asking the stream saves recording an event.
            if self.tracked.stream.is_idle()? {
                progress.note_completed(submitted);
            }
            if progress.completed >= target || !is_last_look {
                return Ok(progress.completed);
            }
        }
        progress.ensure_mark(&self.tracked.stream, target)?;
        progress.refresh()?;
        Ok(progress.completed)
    }

    /// Waits in the driver, which spins. Polling first would cost a second call, of about 2 µs.
    fn synchronize(&self, submitted: u64) -> Result<u64> {
        let start = Instant::now();
        self.may_have_printed.store(false, Ordering::Relaxed);
        self.tracked.stream.synchronize()?;
        (self.was_brief).store(start.elapsed() < CALLER_SPIN, Ordering::Relaxed);
        let mut progress = lock(&self.tracked.progress);
        progress.note_completed(submitted);
        Ok(progress.completed)
    }

    /// The driver prints for kernels only when the host synchronises.
    fn flush_printf(&self, completed: u64) -> Result<()> {
        if self.may_have_printed.load(Ordering::Relaxed)
            && completed == lock(&self.tracked.progress).submitted
        {
            self.may_have_printed.store(false, Ordering::Relaxed);
            self.tracked.stream.synchronize()?;
        }
        Ok(())
    }
}
