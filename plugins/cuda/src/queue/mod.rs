//! A queue: one stream, and the operations that go into it.

mod copy;
mod deadlock;
mod fence;
mod graph;
mod launch;
mod progress;
mod timeline;
mod transfer;
mod wait;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use gantry_sdk::abi::*;
use gantry_sdk::submission::{DriverQueue, Operation, Readiness};
use gantry_sdk::{Error, Fill, Launch, Queue, Result, Wait, lock, os};

use crate::code::Kernel;
use crate::context::Stream;
use crate::device::CudaDevice;
use copy::Route;
use deadlock::HeldLaunch;
use fence::Fence;
pub(crate) use fence::Fences;
pub(crate) use progress::Streams;
use progress::{Progress, Tracked};
use timeline::Timeline;

/// The driver makes its caller wait once a stream holds about 1,000 commands, and a timed operation
/// has three. So no more operations than this are unfinished in a stream.
const MAX_DEPTH: u64 = 256;
/// The same while a graph is unfinished, whose nodes may take half of the stream.
const MAX_DEPTH_WITH_GRAPHS: u64 = 96;
/// An event follows at least every so many operations, to show when there is room again.
const MARK_INTERVAL: u64 = 64;

pub(crate) struct CudaQueue {
    device: &'static CudaDevice,
    tracked: Arc<Tracked>,
    is_timed: bool,
    timeline: Mutex<Timeline>,
    fence: Option<Fence>,
    /// When the last operation was added.
    added_ns: AtomicU64,
    /// The target of the last wait that timed out, and when waiting for it began.
    long_wait: Mutex<Option<(u64, Instant)>>,
    /// A foreign kernel has run, and may have called the driver's printf.
    may_have_printed: AtomicBool,
    /// A caller's last wait for the whole stream ended while it was still spinning.
    was_brief: AtomicBool,
    held_launch: HeldLaunch,
}

/// The error for an operation that failed after some of it may have been issued. That part must
/// end first, because the host will take it that nothing is running.
fn after_partial_work(stream: &Stream, has_started: bool, error: Error) -> Error {
    if has_started {
        return stream.synchronize().err().unwrap_or(error);
    }
    error
}

impl CudaQueue {
    pub(crate) fn new(device: &'static CudaDevice, is_timed: bool) -> Result<Self> {
        let stream = Stream::new(device.context)?;
        let timeline = if is_timed {
            Timeline::anchored(&stream)?
        } else {
            Timeline::default()
        };
        Ok(Self {
            device,
            tracked: device.streams.track(stream),
            is_timed,
            timeline: Mutex::new(timeline),
            fence: device.fences.take(),
            added_ns: AtomicU64::new(0),
            long_wait: Mutex::default(),
            may_have_printed: AtomicBool::new(false),
            was_brief: AtomicBool::new(false),
            held_launch: HeldLaunch::default(),
        })
    }

    /// Adds what `issue` puts into the stream as one operation.
    fn add(&self, issue: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        self.add_and_note(self.is_timed, issue, |_| {})
    }

    /// As [`Self::add`]. `note` runs once the operation is counted, before any wait can see that.
    fn add_and_note(
        &self,
        is_timed: bool,
        issue: impl FnOnce(&Stream) -> Result<()>,
        note: impl FnOnce(&mut Progress),
    ) -> Result<()> {
        let _not_idle = self.device.idle().enter();
        self.count(is_timed, issue, note)
    }

    /// Adds an operation that has ended when `perform` returns.
    fn add_performed(&self, perform: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let complete = |progress: &mut Progress| progress.note_completed(progress.submitted);
        // The stream is idle already, unless a range was pinned after `readiness` had looked.
        if self.tracked.has_unfinished() {
            self.tracked.stream.synchronize()?;
            complete(&mut lock(&self.tracked.progress));
        }
        self.count(self.is_timed, perform, complete)
    }

    fn count(
        &self,
        is_timed: bool,
        issue: impl FnOnce(&Stream) -> Result<()>,
        note: impl FnOnce(&mut Progress),
    ) -> Result<()> {
        let stream = &self.tracked.stream;
        let events = if is_timed {
            let start = lock(&self.timeline).take_event(stream)?;
            let end = lock(&self.timeline).take_event(stream)?;
            stream.record(&start)?;
            issue(stream)?;
            (stream.record(&end)).map_err(|error| after_partial_work(stream, true, error))?;
            Some((start, end))
        } else {
            issue(stream)?;
            self.added_ns.store(os::now_ns(), Ordering::Relaxed);
            None
        };
        let mut progress = lock(&self.tracked.progress);
        progress.submitted += 1;
        if let Some((start, end)) = events {
            lock(&self.timeline).push(progress.submitted, start, end);
        }
        note(&mut progress);
        Ok(())
    }

    /// The number of operations that must have completed for the stream to take another.
    fn room_after(&self) -> Result<Option<u64>> {
        let mut progress = lock(&self.tracked.progress);
        let (submitted, depth) = (progress.submitted, progress.submitted - progress.completed);
        if depth >= MARK_INTERVAL && submitted.is_multiple_of(MARK_INTERVAL) {
            progress.ensure_mark(&self.tracked.stream, submitted)?;
        }
        let limit = if progress.graphs.has_any_after(progress.completed) {
            MAX_DEPTH_WITH_GRAPHS
        } else {
            MAX_DEPTH
        };
        Ok((depth >= limit).then(|| submitted - limit + 1))
    }

    /// Whether a launch can go to the driver now.
    fn is_ready_for(&self, kernel: &Kernel, may_wait: bool) -> Result<bool> {
        let is_prepared = self.prepare(kernel, may_wait)?;
        if !is_prepared {
            (self.held_launch).check(&self.tracked, &self.device.streams)?;
        }
        Ok(is_prepared && self.device.idle().admits(may_wait))
    }

    /// Loads what a launch needs. Returns false if the GPU must drain first.
    fn prepare(&self, kernel: &Kernel, may_wait: bool) -> Result<bool> {
        let (device, is_prepared) = (self.device, kernel.prepare(may_wait)?);
        let Some(function) = kernel.function().filter(|_| is_prepared) else {
            return Ok(false);
        };
        let reserve = || device.stack.reserve(device.idle(), function.stack_bytes);
        Ok(device.retry_after_frees(reserve)?
            && (!may_wait || device.stack.reserve_expected(device.idle())))
    }

    /// Whether the host has all that the first `count` operations read, or will have once they end.
    fn has_delivered(&self, count: u64) -> Result<bool> {
        let undelivered = lock(&self.tracked.progress).bounces.last_read_among(count);
        undelivered.map_or(Ok(true), |read| Ok(self.wait(Wait::poll(read))? >= read))
    }
}

impl DriverQueue for CudaQueue {
    const OFFLOADS_BURSTS: bool = true;

    fn readiness(&self, operation: &Operation<'_, Self>) -> Result<Readiness> {
        let admits = |may_wait| self.device.idle().admits(may_wait);
        let is_ready = match operation {
            Operation::Run(kernel, launch) => self.is_ready_for(kernel, launch.may_wait)?,
            Operation::Copy(copy) => match self.route(copy) {
                Route::Blocking | Route::Staged => return Ok(Readiness::Synchronous),
                Route::Direct | Route::Bounced => admits(false),
            },
            Operation::Fill(_) => admits(false),
            // A later copy may take the host's bytes as soon as it is issued.
            Operation::WaitFor(other, target) => other.has_delivered(*target)? && admits(false),
        };
        if !is_ready {
            return Ok(Readiness::NotYet);
        }
        Ok(self
            .room_after()?
            .map_or(Readiness::Ready, Readiness::After))
    }

    fn check(&self, operation: &Operation<'_, Self>) -> Result<()> {
        match operation {
            Operation::Run(kernel, _) => {
                (self.device).retry_after_frees(|| self.device.stack.check(kernel.stack_bytes))
            }
            _ => Ok(()),
        }
    }
}

impl Queue for CudaQueue {
    type Kernel = Arc<Kernel>;

    const CAN_FILL: bool = true;
    const CAN_WAIT_FOR: bool = true;
    const CAN_TIME: bool = true;
    const CAN_MARK: bool = true;

    unsafe fn run(&self, kernel: &Arc<Kernel>, launch: &Launch<'_>) -> Result<()> {
        let function = kernel
            .function()
            .expect("`readiness` has loaded the kernel");
        // SAFETY: the host's promise.
        let issue = |stream: &Stream| unsafe { launch::launch(stream, &function, launch) };
        self.add_and_note(self.is_timed || launch.is_timed, issue, |progress| {
            if launch.may_wait {
                progress.last_waiting = progress.submitted;
            }
            // Only now, or a waiter that does not count this launch yet could clear it.
            if function.is_foreign {
                self.may_have_printed.store(true, Ordering::Relaxed);
            }
        })
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        // SAFETY: the host's promise.
        unsafe { self.add_copy(copy) }
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the host's promise.
        self.add(|stream| unsafe { transfer::fill(stream, fill) })
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        let mut theirs = lock(&other.tracked.progress);
        let is_pending = theirs.completed < target;
        let event = is_pending.then(|| theirs.ensure_mark(&other.tracked.stream, target));
        drop(theirs);
        let event = event.transpose()?;
        self.add(|stream| event.map_or(Ok(()), |event| stream.wait_for(&event)))
    }

    fn mark(&self) -> Result<()> {
        let mut progress = lock(&self.tracked.progress);
        let submitted = progress.submitted;
        if progress.completed < submitted {
            progress.ensure_mark(&self.tracked.stream, submitted)?;
        }
        Ok(())
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        self.await_count(wait)
    }

    fn timing(&self, operation: u64) -> Result<(u64, u64)> {
        lock(&self.timeline).times(operation)
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        // Its operations have ended, but a count may be on its way to the fence.
        if self.tracked.stream.synchronize().is_err() {
            std::mem::forget(self.fence.take());
        }
    }
}
