//! One of an OpenACC program's `async` queues.
//!
//! A program may add its own work through a native queue. The two are then kept in order by waiting
//! for that before each operation, and for the operation itself.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use gantry_core::abi::*;
use gantry_core::{
    Command, Error, Event, Extent, NativeQueue, Operation, Place, Queue, QueueOptions, Result,
    Status,
};
use gantry_os::fork::PerProcess;

use crate::failure::{or_end_process, refusal};
use crate::lock;
use crate::target::Target;

/// Host memory up to this size is read when its copy is enqueued, as NVIDIA's driver reads it.
/// gcc relies on that: it passes `firstprivate` values by the address of a temporary.
const SNAPSHOT_BYTES: u64 = 64 << 10;
/// That of a `long double _Complex`.
const LARGEST_SCALAR_BYTES: u64 = 32;

/// The host ranges that unfinished copies of any queue will write.
static PENDING_READS: PerProcess<Mutex<Vec<PendingRead>>> = PerProcess::new();

type PendingRead = (Range<u64>, Event);

pub(crate) struct AsyncQueue {
    pub(crate) target: &'static Target,
    /// libgomp keeps its queues in a forked child.
    own: PerProcess<OwnQueue>,
    /// The program has not seen the end of all that it has enqueued.
    may_be_busy: AtomicBool,
}

struct OwnQueue {
    queue: Queue,
    last: Mutex<Option<Event>>,
    native: Mutex<Option<Arc<NativeQueue>>>,
}

impl AsyncQueue {
    pub(crate) fn new(target: &'static Target) -> Self {
        Self {
            target,
            own: PerProcess::new(),
            may_be_busy: AtomicBool::new(false),
        }
    }

    fn own(&self) -> Result<&OwnQueue> {
        let may_be_busy = self.may_be_busy.load(Ordering::Acquire);
        if let Some(own) = self.own.get() {
            return Ok(own);
        }
        if may_be_busy {
            return Err(refusal(
                "this process was forked while the queue had work; wait for it before the fork",
            ));
        }
        // A failure is fatal even if the program never waits for the queue.
        let on_failure = |error: &Error| or_end_process("async queue", || Err(error.clone()));
        let mut options = QueueOptions::default();
        options.on_failure = Some(Arc::new(on_failure));
        let queue = Queue::new(self.target.device, options)?;
        Ok(self.own.get_or_init(|| OwnQueue {
            queue,
            last: Mutex::default(),
            native: Mutex::default(),
        }))
    }

    /// Where the program's own work goes. libgomp gives it the default queue for one that is unused.
    fn native_queues(&self) -> Result<Vec<Arc<NativeQueue>>> {
        let interop = self
            .target
            .device
            .interop()
            .filter(|_| self.target.asks_for_streams);
        let default = interop.map(|it| Arc::new(it.default_queue()));
        Ok(lock(&self.own()?.native)
            .iter()
            .cloned()
            .chain(default)
            .collect())
    }

    /// Zero if the device has no native queues.
    pub(crate) fn native_handle(&self) -> Result<u64> {
        let own = self.own()?;
        let Some(interop) = self.target.device.interop() else {
            return Ok(0);
        };
        if let Some(native) = &*lock(&own.native) {
            return Ok(native.handle());
        }
        own.queue.finish()?;
        let new = Arc::new(interop.create_queue()?);
        Ok(lock(&own.native)
            .get_or_insert_with(|| Arc::clone(&new))
            .handle())
    }

    /// Returns false if the device has no native queues.
    ///
    /// # Safety
    ///
    /// `handle` names one for as long as this queue is used.
    pub(crate) unsafe fn join_native(&self, handle: u64) -> Result<bool> {
        let Some(interop) = self.target.device.interop() else {
            return Ok(false);
        };
        self.finish()?;
        // SAFETY: the caller's promise.
        let new = Arc::new(unsafe { interop.borrow_queue(handle) });
        let earlier = lock(&self.own()?.native).replace(new);
        drop(earlier);
        Ok(true)
    }

    pub(crate) fn enqueue(&self, command: Command) -> Result<Event> {
        self.add(|queue| queue.enqueue(command))
    }

    pub(crate) fn enqueue_host_task(&self, task: impl FnOnce() + Send + 'static) -> Result<()> {
        self.add(|queue| queue.enqueue_host_task(Vec::new(), task))
            .map(drop)
    }

    fn add(&self, enqueue: impl FnOnce(&Queue) -> Result<Event>) -> Result<Event> {
        let (own, native) = (self.own()?, self.native_queues()?);
        self.target.await_default_queue()?;
        native.iter().try_for_each(|it| it.finish())?;
        self.target.readback.note_change();
        self.may_be_busy.store(true, Ordering::Release);
        let event = enqueue(&own.queue)?;
        own.queue.flush()?;
        if !native.is_empty() {
            event.wait()?;
        }
        let earlier = lock(&own.last).replace(event.clone());
        drop(earlier);
        Ok(event)
    }

    pub(crate) fn wait_for(&self, event: Event) -> Result<()> {
        let mut marker = Command::default();
        marker.wait_for.push(event);
        self.enqueue(marker).map(drop)
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        for native in self.native_queues()? {
            if !native.is_idle()? {
                return Ok(false);
            }
        }
        let last = lock(&self.own()?.last).clone();
        match last.map_or(Status::Complete, |event| event.status()) {
            Status::Failed(error) => Err(error),
            Status::Complete => {
                self.may_be_busy.store(false, Ordering::Release);
                Ok(true)
            }
            Status::Queued | Status::Submitted => Ok(false),
        }
    }

    pub(crate) fn finish(&self) -> Result<()> {
        self.own()?.queue.finish()?;
        self.native_queues()?
            .iter()
            .try_for_each(|it| it.finish())?;
        self.may_be_busy.store(false, Ordering::Release);
        Ok(())
    }

    /// # Safety
    ///
    /// Both sides are valid until the queue has passed this point, apart from a small host source.
    pub(crate) unsafe fn copy(
        &self,
        direction: GantryCopyDirection,
        from: u64,
        to: u64,
        size: u64,
    ) -> Result<()> {
        if size == 0 || self.target.is_needless_copy(direction, from, to) {
            return Ok(());
        }
        if self.target.names_host_code_variable(from, to) {
            self.finish()?;
            // SAFETY: the caller's promise.
            return unsafe { self.target.copy(direction, from, to, size) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.target.note_copy(direction, from, to, size) };
        let (is_upload, is_download) = (
            direction == GANTRY_COPY_TO_DEVICE,
            direction == GANTRY_COPY_TO_HOST,
        );
        let is_snapshot =
            is_upload && size <= SNAPSHOT_BYTES && !is_about_to_change(from..from + size);
        // SAFETY: the caller's promise; the command keeps the snapshot.
        let command = unsafe {
            let host = || std::slice::from_raw_parts(from as *const u8, size as usize).to_vec();
            let snapshot = is_snapshot.then(host);
            let from = snapshot
                .as_ref()
                .map_or(from, |bytes| bytes.as_ptr() as u64);
            let place = |address: u64, is_host: bool| {
                if is_host {
                    Place::host(address as *const u8)
                } else {
                    Place::device(address)
                }
            };
            let mut command = Command::of(Operation::Copy {
                source: place(from, is_upload),
                destination: place(to, is_download),
                extent: Extent::bytes(size),
            });
            command.keep_alive = Some(Box::new(snapshot));
            command
        };
        let event = self.enqueue(command)?;
        if is_download && may_be_temporary(to, size) {
            event.wait()?;
        } else if is_download {
            lock(&PENDING_READS).push((to..to + size, event.clone()));
            let finished = event.clone();
            event.on_finished(move |_| lock(&PENDING_READS).retain(|(_, it)| *it != finished));
        }
        Ok(())
    }
}

/// Whether an unfinished copy will write into `host`, so that it must not be read yet.
fn is_about_to_change(host: Range<u64>) -> bool {
    let overlaps = |(range, _): &&PendingRead| range.start < host.end && host.start < range.end;
    let writers: Vec<_> = lock(&PENDING_READS)
        .iter()
        .filter(overlaps)
        .cloned()
        .collect();
    writers
        .iter()
        .any(|(_, event)| event.status() != Status::Complete)
}

/// gcc may map a scalar through a temporary, which it reads and reuses as soon as the directive
/// returns. That works on NVIDIA's driver, where every copy to ordinary memory waits.
fn may_be_temporary(host: u64, size: u64) -> bool {
    let (low, high) = gantry_os::stack_bounds();
    size <= LARGEST_SCALAR_BYTES && (low..high).contains(&(host as usize))
}
