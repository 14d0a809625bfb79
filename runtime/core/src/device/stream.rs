//! A plugin's in-order queue, and the count of what has gone into it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gantry_abi::*;

use super::timestamps::Timestamps;
use super::{Activity, Suspects};
use crate::log::{self, Level};
use crate::plugin::{Handle, required};
use crate::sync::Mutex;
use crate::{Device, Error, ErrorKind, Result, exit_gate, process};

/// The longest that one `wait` hook is asked to block, so that loss and exit are noticed.
pub(crate) const WAIT_SLICE: Duration = Duration::from_millis(50);

/// One thread at a time may add operations; any may wait.
pub(crate) struct Stream {
    device: Device,
    handle: Handle,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// The latest count that someone may wait for on its own.
    observed: AtomicU64,
    /// Present while tracing.
    timestamps: Option<Mutex<Timestamps>>,
}

impl Stream {
    pub(crate) fn new(device: Device, timed: bool) -> Result<Self> {
        let timestamps = gantry_trace::is_on().then(|| Mutex::new(Timestamps::new(device, timed)));
        let needs_times = timed || timestamps.is_some();
        let flags = if needs_times { GANTRY_QUEUE_TIMED } else { 0 };
        let mut handle = Handle::NULL;
        // SAFETY: the output is a valid place.
        device.call_opening("creating a queue", |raw| unsafe {
            required(device.hooks().queue_create)(raw, flags, &mut handle.0)
        })?;
        // The plugin may start a thread for the queue.
        exit_gate::watch();
        Ok(Self {
            device,
            handle,
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            observed: AtomicU64::new(0),
            timestamps,
        })
    }

    /// Limits a new stream to some of the device's compute units.
    pub(crate) fn limit(&self, units: Range<u32>) -> Result<()> {
        let (device, total) = (self.device, self.device.info().compute_units);
        let hook = device.hooks().queue_limit;
        let Some(hook) = hook.filter(|_| !units.is_empty() && units.end <= total) else {
            let message = format!("{device} cannot limit a queue to compute units {units:?}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        };
        // SAFETY: the queue is alive and still empty.
        device.call("limiting a queue", |_| unsafe {
            hook(self.handle.0, units.start, units.end - units.start)
        })
    }

    pub(crate) fn device(&self) -> Device {
        self.device
    }

    /// The number of the last operation added.
    pub(crate) fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    /// How many operations are known to have completed.
    pub(crate) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    /// Notes that someone may wait for exactly the operations added so far.
    pub(crate) fn observe(&self) {
        self.observed.store(self.submitted(), Ordering::Relaxed);
    }

    /// Whether the end of the operations so far has to show, apart from that of later ones.
    fn needs_mark(&self) -> bool {
        // The time limit is for one command.
        let is_observed = self.observed.load(Ordering::Relaxed) == self.submitted()
            || process::time_limit().is_some();
        is_observed && self.completed() < self.submitted()
    }

    /// Calls a hook that adds one operation, with the queue's handle.
    pub(crate) fn add(
        &self,
        activity: Activity<'_>,
        hook: impl FnOnce(*mut std::ffi::c_void) -> GantryStatus,
    ) -> Result<()> {
        if let Some(mark) = self.device.hooks().mark
            && self.needs_mark()
        {
            // SAFETY: the queue is alive, and only this thread adds to it.
            let mark = |_| unsafe { mark(self.handle.0) };
            self.device.call(activity, mark)?;
        }
        if let Some(timestamps) = &self.timestamps {
            timestamps.lock().expect(self.submitted() + 1, activity);
        }
        self.device.call(activity, |_| hook(self.handle.0))?;
        // A thread that sees the number may pass it to the plugin, which must know it by then.
        self.submitted
            .store(self.submitted() + 1, Ordering::Release);
        Ok(())
    }

    /// Adds a copy. A rectangle goes row by row if the plugin cannot take it whole.
    ///
    /// # Safety
    ///
    /// Both sides are valid until the copy has completed, and its flags are true.
    pub(crate) unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        let add = |copy: &GantryCopy| {
            let (direction, bytes) = (copy.direction, copy.total_bytes());
            // SAFETY: the caller's promise.
            self.add(Activity::Copy { direction, bytes }, |queue| unsafe {
                required(self.device.hooks().copy)(queue, copy)
            })
        };
        let rows = copy.rows * copy.slices;
        if rows == 1 || self.device.info().can(GANTRY_CAN_COPY_RECTANGLES) {
            return add(copy);
        }
        (0..rows).try_for_each(|row| {
            let row_of = |side: GantryCopySide| GantryCopySide {
                address: copy.row_address(side, row),
                ..side
            };
            add(&GantryCopy {
                source: row_of(copy.source),
                destination: row_of(copy.destination),
                rows: 1,
                slices: 1,
                ..*copy
            })
        })
    }

    /// Holds later operations back until `other` has completed `target`. Needs `queue_wait`.
    pub(crate) fn wait_on_device(&self, other: &Self, target: u64) -> Result<()> {
        if other.completed() >= target {
            return Ok(());
        }
        // SAFETY: both queues are this device's, and the caller keeps `other` until it is done.
        self.add(Activity::WaitForQueue, |queue| unsafe {
            required(self.device.hooks().queue_wait)(queue, other.handle.0, target)
        })
    }

    /// Waits up to `timeout` for operation `target`. An error means that the device is gone.
    pub(crate) fn wait(&self, target: u64, timeout: Duration, may_work: bool) -> Result<()> {
        if self.completed() >= target {
            return Ok(());
        }
        // A thread that runs a kernel itself could not give up on it.
        let may_work = may_work && process::time_limit().is_none();
        let flags = if may_work { GANTRY_WAIT_MAY_WORK } else { 0 };
        let (hook, mut completed) = (required(self.device.hooks().wait), 0);
        // SAFETY: the queue is alive, and the output is a valid place.
        let waited = self.device.call("running its work", |_| unsafe {
            let timeout = timeout.as_nanos() as u64;
            hook(self.handle.0, target, timeout, flags, &mut completed)
        });
        match waited {
            Ok(()) => {
                // A loss reported meanwhile makes the count worthless.
                self.device.check()?;
                if let Some(timestamps) = &self.timestamps {
                    let ask = |operation| self.ask_timing(operation);
                    timestamps.lock().settle(completed, ask);
                }
                self.completed.fetch_max(completed, Ordering::AcqRel);
                Ok(())
            }
            Err(error) if matches!(error.kind(), ErrorKind::DeviceLost | ErrorKind::ShutDown) => {
                Err(error)
            }
            // The plugin has not said that the work has stopped.
            Err(error) => Err(self.device.abandon(&error.to_string())),
        }
    }

    /// Waits for everything that has been added.
    pub(crate) fn drain(&self) -> Result<()> {
        let target = self.submitted();
        let mut watchdog = Watchdog::default();
        while self.completed() < target {
            let waited = watchdog
                .check(self, Suspects::default)
                .and_then(|()| self.wait(target, WAIT_SLICE, true));
            waited.inspect_err(|_| self.device.await_standstill())?;
        }
        Ok(())
    }

    /// When a completed operation started and ended, if the plugin can tell.
    pub(crate) fn timing(&self, operation: u64) -> Option<(u64, u64)> {
        match &self.timestamps {
            Some(timestamps) => timestamps.lock().times(operation),
            None => self.ask_timing(operation),
        }
    }

    fn ask_timing(&self, operation: u64) -> Option<(u64, u64)> {
        let hook = self.device.hooks().timing?;
        let (mut start, mut end) = (0, 0);
        // SAFETY: the queue is alive, and the outputs are valid places.
        let asked = self.device.call("timing an operation", |_| unsafe {
            hook(self.handle.0, operation, &mut start, &mut end)
        });
        let asked = asked.inspect_err(|error| log::write(Level::Warning, error));
        asked.is_ok().then_some((start, end))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let hook = required(self.device.hooks().queue_destroy);
        // SAFETY: commands keep their stream, so none is unfinished.
        self.device.release("destroying a queue", |device| unsafe {
            hook(device, self.handle.0)
        });
    }
}

/// Enforces `GANTRY_TIME_LIMIT` on a stream that has unfinished work.
#[derive(Default)]
pub(crate) struct Watchdog {
    last_progress: Option<(u64, Instant)>,
}

impl Watchdog {
    /// Abandons the device if the stream has not moved since a check that was too long ago.
    /// `running` gives the kernels of its oldest command.
    pub(crate) fn check(
        &mut self,
        stream: &Stream,
        running: impl FnOnce() -> Suspects,
    ) -> Result<()> {
        let Some(limit) = process::time_limit() else {
            return Ok(());
        };
        match self.last_progress {
            Some((count, since)) if count == stream.completed() => {
                if since.elapsed() > limit {
                    let cause = format!("a command ran past GANTRY_TIME_LIMIT ({limit:?})");
                    return Err(stream.device.abandon_to(&cause, Some(running())));
                }
            }
            _ => self.last_progress = Some((stream.completed(), Instant::now())),
        }
        Ok(())
    }
}
