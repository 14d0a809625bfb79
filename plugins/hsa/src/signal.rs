//! Completion signals, which go from 1 to 0.
//!
//! A signal that raises an interrupt lets a thread sleep until it drops. But each costs the host
//! time, and takes one of the 4,096 events of a process. So kernels get signals that raise none.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use gantry_sdk::{Result, lock};
use hsa_sys::*;

use crate::context::Context;

/// How long a wait may sleep before it looks for the loss of the device.
const SLICE: Duration = Duration::from_millis(20);
/// Without an interrupt, a wait sleeps for this part of its age, up to [`LONGEST_POLL`].
const POLL_DIVISOR: u32 = 8;
const LONGEST_POLL: Duration = Duration::from_millis(1);
/// For each GPU, so that eight of them leave half the events to other users of the runtime.
const MOST_INTERRUPTING: usize = 256;

/// A device's signals that nothing uses. None is ever destroyed.
#[derive(Default)]
pub(crate) struct Signals {
    /// The silent ones, then the interrupting ones.
    spare: [Mutex<Vec<hsa_signal_t>>; 2],
    interrupting_count: AtomicUsize,
}

/// Dropping it lets another use it, so it must be kept while any packet or copy refers to it.
pub(crate) struct Signal {
    context: &'static Context,
    pub(crate) handle: hsa_signal_t,
    interrupts: bool,
}

impl Signal {
    /// One that raises no interrupt.
    pub(crate) fn new(context: &'static Context) -> Result<Self> {
        let spare = lock(&context.signals.spare[0]).pop();
        Self::start(context, spare, false)
    }

    /// One that raises an interrupt, unless too many of those are in use.
    pub(crate) fn interrupting(context: &'static Context) -> Result<Self> {
        let signals = &context.signals;
        let spare = lock(&signals.spare[1]).pop();
        let may_create =
            || signals.interrupting_count.fetch_add(1, Ordering::Relaxed) < MOST_INTERRUPTING;
        if spare.is_some() || may_create() {
            Self::start(context, spare, true)
        } else {
            Self::new(context)
        }
    }

    fn start(
        context: &'static Context,
        spare: Option<hsa_signal_t>,
        interrupts: bool,
    ) -> Result<Self> {
        let driver = context.driver;
        let create = || {
            let attributes = if interrupts {
                0
            } else {
                HSA_AMD_SIGNAL_AMD_GPU_ONLY
            };
            // With no consumers named, any agent may wait.
            let consumers = std::ptr::null();
            // SAFETY: the output is a valid place.
            driver.get(|hsa, signal| unsafe {
                hsa.hsa_amd_signal_create(1, 0, consumers, attributes.into(), signal)
            })
        };
        let handle = spare.map_or_else(create, Ok)?;
        // SAFETY: signals are never destroyed. Nobody waits for this one, so it need wake nobody.
        unsafe { driver.hsa.hsa_signal_silent_store_screlease(handle, 1) };
        Ok(Self {
            context,
            handle,
            interrupts,
        })
    }

    /// The runtime makes the signal of a failed copy negative, and that loses the device.
    pub(crate) fn is_done(&self) -> bool {
        let context = self.context;
        // SAFETY: signals are never destroyed.
        let value = unsafe { context.driver.hsa.hsa_signal_load_scacquire(self.handle) };
        if value < 0 {
            context.lose(format!("an operation ended with the error value {value}"));
        }
        value == 0
    }

    /// Returns whether it dropped in time.
    pub(crate) fn spin_for(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        while !self.is_done() {
            if start.elapsed() >= timeout {
                return false;
            }
            std::hint::spin_loop();
        }
        true
    }

    /// Returns when it has dropped or the time is over, or with an error if the device is lost.
    pub(crate) fn wait_for(&self, timeout: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            self.context.check()?;
            let left = timeout.saturating_sub(start.elapsed());
            if self.is_done() || left.is_zero() {
                return Ok(());
            }
            if self.interrupts {
                self.await_interrupt(left.min(SLICE));
            } else {
                std::thread::sleep((start.elapsed() / POLL_DIVISOR).min(LONGEST_POLL).min(left));
            }
        }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.wait_for(Duration::MAX)
    }

    fn await_interrupt(&self, timeout: Duration) {
        let ticks = (timeout.as_secs_f64() * self.context.ticks_per_second as f64) as u64;
        // SAFETY: signals are never destroyed. The runtime spins briefly before it sleeps.
        unsafe {
            self.context.driver.hsa.hsa_signal_wait_scacquire(
                self.handle,
                HSA_SIGNAL_CONDITION_LT,
                1,
                ticks,
                HSA_WAIT_STATE_BLOCKED,
            );
        }
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        lock(&self.context.signals.spare[usize::from(self.interrupts)]).push(self.handle);
    }
}
