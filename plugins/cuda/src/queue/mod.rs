//! A queue: one stream, and the operations that go into it.

mod wait;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use gantry_sdk::abi::*;
use gantry_sdk::staging::{Direction, MIN_STAGED_BYTES};
use gantry_sdk::{Error, Fill, Launch, Queue, Result, Wait, lock, os};

use crate::context::Stream;
use crate::device::CudaDevice;
use crate::image::Kernel;
use crate::mailbox::{CONTENTS_BYTES, Mailbox};
use crate::progress::{Progress, Timeline};
use crate::{launch, transfer};

pub(crate) struct CudaQueue {
    device: &'static CudaDevice,
    progress: Mutex<Progress>,
    is_timed: bool,
    timeline: Mutex<Timeline>,
    mailbox: Option<Mailbox>,
    /// When the last operation was added.
    added_ns: AtomicU64,
    /// The target of the last wait that timed out, and when waiting for it began.
    long_wait: Mutex<Option<(u64, Instant)>>,
    /// A foreign kernel has run, and may have called the driver's printf.
    may_have_printed: AtomicBool,
    /// A caller's last wait for the whole stream ended while it was still spinning.
    was_brief: AtomicBool,
    stream: Stream,
}

/// The error for an operation that failed after some of it may have been issued. That part must
/// end first, because the host will take it that nothing is running.
pub(crate) fn after_partial_work(stream: &Stream, has_started: bool, error: Error) -> Error {
    match has_started {
        true => stream.synchronize().err().unwrap_or(error),
        false => error,
    }
}

impl CudaQueue {
    pub(crate) fn new(device: &'static CudaDevice, is_timed: bool) -> Result<Self> {
        let stream = Stream::new(device.context)?;
        let timeline = match is_timed {
            true => Timeline::anchored(&stream)?,
            false => Timeline::default(),
        };
        Ok(Self {
            device,
            progress: Mutex::default(),
            is_timed,
            timeline: Mutex::new(timeline),
            mailbox: device.mailboxes.take(),
            added_ns: AtomicU64::new(0),
            long_wait: Mutex::default(),
            may_have_printed: AtomicBool::new(false),
            was_brief: AtomicBool::new(false),
            stream,
        })
    }

    /// Adds what `issue` puts into the stream as one operation.
    fn add(&self, issue: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        if self.is_timed {
            return self.add_timed(issue);
        }
        issue(&self.stream)?;
        lock(&self.progress).submitted += 1;
        self.added_ns.store(os::now_ns(), Ordering::Relaxed);
        Ok(())
    }

    fn add_timed(&self, issue: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let (stream, timeline) = (&self.stream, &self.timeline);
        let start = lock(timeline).take_event(stream)?;
        let end = lock(timeline).take_event(stream)?;
        stream.record(&start)?;
        issue(stream)?;
        (stream.record(&end)).map_err(|error| after_partial_work(stream, true, error))?;
        let mut progress = lock(&self.progress);
        progress.submitted += 1;
        lock(timeline).push(progress.submitted, start, end);
        Ok(())
    }

    /// Adds an operation which has ended, like all before it, when `perform` returns.
    fn add_finished(&self, perform: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        self.add(perform)?;
        let mut progress = lock(&self.progress);
        let submitted = progress.submitted;
        progress.note_completed(submitted);
        Ok(())
    }

    /// # Safety
    ///
    /// Both ranges are valid for the copy.
    unsafe fn stage(&self, direction: Direction, host: u64, device: u64, size: u64) -> Result<()> {
        self.add_finished(|stream| {
            // The stager's streams know nothing of this one's order.
            stream.synchronize()?;
            // SAFETY: the caller's promise.
            unsafe { (self.device.stager).copy(direction, host as *mut u8, device, size as usize) }
        })
    }

    /// # Safety
    ///
    /// Both ranges are valid for the copy, which fits in the mailbox.
    unsafe fn read_through(&self, mailbox: &Mailbox, copy: &GantryCopy) -> Result<()> {
        let (from, to, size) = (copy.source.address, mailbox.contents(), copy.row_bytes);
        self.add_finished(|stream| {
            // SAFETY: the caller's promise.
            unsafe { transfer::copy_bytes(stream, GANTRY_COPY_TO_HOST, from, to, size) }?;
            if !mailbox.soon_drains(stream) {
                stream.synchronize()?;
            }
            let host = copy.destination.address as *mut u8;
            // SAFETY: the caller's promise, and the bytes have arrived.
            unsafe { host.copy_from_nonoverlapping(to as *const u8, size as usize) };
            Ok(())
        })
    }
}

impl Queue for CudaQueue {
    type Kernel = Kernel;

    const CAN_FILL: bool = true;
    const CAN_WAIT_FOR: bool = true;
    const CAN_TIME: bool = true;
    const CAN_MARK: bool = true;

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        self.device.finish_frees()?;
        // SAFETY: the host's promise.
        let issue = |stream: &Stream| unsafe { launch::launch(stream, kernel, launch) };
        match launch.is_timed {
            true => self.add_timed(issue)?,
            false => self.add(issue)?,
        }
        // Only now, or a waiter that does not count this launch yet could clear it.
        if kernel.is_foreign {
            self.may_have_printed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        let (from, to, size) = (
            copy.source.address,
            copy.destination.address,
            copy.row_bytes,
        );
        let is_one_row = copy.rows * copy.slices == 1;
        let is_large = is_one_row && size >= MIN_STAGED_BYTES;
        let is_small = is_one_row && size <= CONTENTS_BYTES;
        // SAFETY: the host's promise.
        unsafe {
            match (copy.direction, &self.mailbox) {
                (GANTRY_COPY_TO_DEVICE, _) if is_large => {
                    self.stage(Direction::ToDevice, from, to, size)
                }
                (GANTRY_COPY_TO_HOST, _) if is_large => {
                    self.stage(Direction::ToHost, to, from, size)
                }
                (GANTRY_COPY_TO_HOST, Some(mailbox)) if is_small => {
                    self.read_through(mailbox, copy)
                }
                _ => self.add(|stream| transfer::copy(stream, copy)),
            }
        }
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the host's promise.
        self.add(|stream| unsafe { transfer::fill(stream, fill) })
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        let mut theirs = lock(&other.progress);
        let is_pending = theirs.completed < target;
        let event = is_pending.then(|| theirs.ensure_mark(&other.stream, target));
        drop(theirs);
        let event = event.transpose()?;
        self.add(|stream| event.map_or(Ok(()), |event| stream.wait_for(&event)))
    }

    fn mark(&self) -> Result<()> {
        let mut progress = lock(&self.progress);
        let submitted = progress.submitted;
        progress.ensure_mark(&self.stream, submitted).map(drop)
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
        // Its operations have ended, but a count may be on its way to the mailbox.
        if self.stream.synchronize().is_err() {
            std::mem::forget(self.mailbox.take());
        }
    }
}
