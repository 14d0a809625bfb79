//! A GPU's primary context, and owned streams and events in it.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use gantry_sdk::Result;

use crate::driver::{Driver, Handle, NOT_READY, STREAM_IS_CAPTURING, Status};

/// Does not synchronise with the default stream, which belongs to the application.
const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_UNTIMED: u32 = 2;
/// `CU_STREAM_CAPTURE_MODE_RELAXED`.
const CAPTURE_RELAXED: c_int = 2;
/// An event that follows no work passes well within this time.
const IDLE_EVENT_LIMIT: Duration = Duration::from_micros(500);
/// Pinned for every context, and mapped into the GPU's address space.
pub(crate) const PINNED_PORTABLE_MAPPED: u32 = 3;

/// The primary context, which other users of CUDA in the process share. It is never released: work
/// may be running at exit, and the driver may have shut down by then.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) handle: Handle,
    /// The driver's name for the GPU.
    pub(crate) device: c_int,
    /// Another user of CUDA had retained it first.
    pub(crate) was_active: bool,
    is_first_device: bool,
}

impl Context {
    pub(crate) fn retain(driver: &'static Driver, index: u32) -> Result<Self> {
        let (device, mut handle) = (crate::probe::device_at(driver, index)?, Handle::default());
        let mut active = 0;
        // SAFETY: the outputs are valid places.
        unsafe {
            driver.check((driver.context_state)(device, &mut 0, &mut active))?;
            driver.check((driver.context_retain)(&mut handle, device))?;
        }
        Ok(Self {
            driver,
            handle,
            device,
            was_active: active != 0,
            is_first_device: index == 0,
        })
    }

    /// Makes one driver call in this context, and leaves the thread's own context as it was.
    pub(crate) fn status_of(self, call: impl FnOnce(&Driver) -> Status) -> Status {
        // In the default mode, a query or an allocation spoils any graph that is being captured.
        let mut mode = CAPTURE_RELAXED;
        // SAFETY: the mode is a valid place.
        let mut exchange_mode = || unsafe { (self.driver.exchange_capture_mode)(&mut mode) };
        exchange_mode();
        let status = self.while_current(call);
        exchange_mode();
        status
    }

    /// A thread that has no context keeps the first device's, which saves switching on later calls.
    /// That is the context that CUDA's own runtime would choose for it.
    fn while_current(self, call: impl FnOnce(&Driver) -> Status) -> Status {
        // SAFETY: the context is retained for ever, and only what was pushed is popped.
        unsafe {
            let mut current = Handle::default();
            (self.driver.context_get)(&mut current);
            if current == self.handle {
                return call(self.driver);
            }
            let pushed = (self.driver.context_push)(self.handle);
            if pushed != 0 {
                return pushed;
            }
            let status = call(self.driver);
            if current != Handle::default() || !self.is_first_device {
                (self.driver.context_pop)(&mut Handle::default());
            }
            status
        }
    }

    pub(crate) fn call(self, call: impl FnOnce(&Driver) -> Status) -> Result<()> {
        self.driver.check(self.status_of(call))
    }

    /// As [`Self::call`], but quicker, for a launch, an event or a wait in a stream. Those spoil no capture.
    pub(crate) fn enqueue(self, call: impl FnOnce(&Driver) -> Status) -> Result<()> {
        self.driver.check(self.while_current(call))
    }

    /// Pinned host memory, which every GPU reaches at the same address.
    pub(crate) fn allocate_pinned(self, size: u64) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the output is a valid place.
        self.call(|cuda| unsafe {
            (cuda.allocate_pinned)(&mut address, size, PINNED_PORTABLE_MAPPED)
        })?;
        Ok(address)
    }

    /// Whether any stream has unfinished work, those of other users of CUDA included. A driver that
    /// cannot tell says no. Asking spoils a graph that is being captured.
    pub(crate) fn has_work(self) -> Result<bool> {
        let Some(record) = self.driver.context_record else {
            return Ok(false);
        };
        let (event, start) = (Event::new(self, false)?, Instant::now());
        // SAFETY: both are alive.
        let status = self.status_of(|_| unsafe { record(self.handle, event.handle) });
        if status != 0 {
            return Ok(status == STREAM_IS_CAPTURING);
        }
        loop {
            let is_late = start.elapsed() > IDLE_EVENT_LIMIT;
            let has_passed = event.has_passed()?;
            if has_passed || is_late {
                return Ok(!has_passed);
            }
        }
    }

    /// As [`Self::call`], for a query that may answer "not yet".
    pub(crate) fn is_ready(self, query: impl FnOnce(&Driver) -> Status) -> Result<bool> {
        match self.status_of(query) {
            NOT_READY => Ok(false),
            status => self.driver.check(status).map(|()| true),
        }
    }
}

pub(crate) struct Stream {
    pub(crate) context: Context,
    pub(crate) handle: Handle,
}

impl Stream {
    pub(crate) fn new(context: Context) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the output is a valid place.
        context.call(|cuda| unsafe { (cuda.stream_create)(&mut handle, STREAM_NON_BLOCKING) })?;
        Ok(Self { context, handle })
    }

    /// Makes one driver call with this stream's handle.
    pub(crate) fn call(&self, call: impl FnOnce(&Driver, Handle) -> Status) -> Result<()> {
        self.context.call(|cuda| call(cuda, self.handle))
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        (self.context).is_ready(|cuda| unsafe { (cuda.stream_query)(self.handle) })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.call(|cuda, stream| unsafe { (cuda.stream_synchronize)(stream) })
    }

    pub(crate) fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both are alive.
        (self.context).enqueue(|cuda| unsafe { (cuda.event_record)(event.handle, self.handle) })
    }

    pub(crate) fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both are alive.
        (self.context).enqueue(|cuda| unsafe { (cuda.stream_wait)(self.handle, event.handle, 0) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and is not used again.
        let _ = self.call(|cuda, stream| unsafe { (cuda.stream_destroy)(stream) });
    }
}

pub(crate) struct Event {
    context: Context,
    handle: Handle,
}

impl Event {
    pub(crate) fn new(context: Context, is_timed: bool) -> Result<Self> {
        let flags = if is_timed { 0 } else { EVENT_UNTIMED };
        let mut handle = Handle::default();
        // SAFETY: the output is a valid place.
        context.call(|cuda| unsafe { (cuda.event_create)(&mut handle, flags) })?;
        Ok(Self { context, handle })
    }

    pub(crate) fn has_passed(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        (self.context).is_ready(|cuda| unsafe { (cuda.event_query)(self.handle) })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        (self.context).call(|cuda| unsafe { (cuda.event_synchronize)(self.handle) })
    }

    /// The time from `earlier` to this event. Both are timed and have passed.
    pub(crate) fn nanoseconds_since(&self, earlier: &Self) -> Result<u64> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the output is a valid place.
        self.context.call(|cuda| unsafe {
            (cuda.event_elapsed)(&mut milliseconds, earlier.handle, self.handle)
        })?;
        Ok((f64::from(milliseconds) * 1e6) as u64)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is not used again.
        (self.context).status_of(|cuda| unsafe { (cuda.event_destroy)(self.handle) });
    }
}
