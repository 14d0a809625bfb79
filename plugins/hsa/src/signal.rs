//! Completion signals, which go from 1 to 0.

use std::time::{Duration, Instant};

use gantry_sdk::{Result, lock};
use hsa_sys::*;

use crate::context::Context;

/// How long a wait may sleep before it looks for the loss of the device.
const SLICE: Duration = Duration::from_millis(20);

/// Dropping it lets another use it, so it must be kept while any packet or copy refers to it.
pub(crate) struct Signal {
    context: &'static Context,
    pub(crate) handle: hsa_signal_t,
}

impl Signal {
    pub(crate) fn new(context: &'static Context) -> Result<Self> {
        let (driver, spare) = (context.driver, lock(&context.spare_signals).pop());
        let create = || {
            // With no consumers named, any agent may wait.
            let consumers = std::ptr::null();
            // SAFETY: the output is a valid place.
            driver.get(|hsa, signal| unsafe { hsa.hsa_signal_create(1, 0, consumers, signal) })
        };
        let handle = spare.map_or_else(create, Ok)?;
        // SAFETY: signals are never destroyed.
        unsafe { driver.hsa.hsa_signal_store_screlease(handle, 1) };
        Ok(Self { context, handle })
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

    /// Returns whether it dropped in time, or an error if the device is lost.
    pub(crate) fn wait_for(&self, timeout: Duration) -> Result<bool> {
        let (context, start) = (self.context, Instant::now());
        loop {
            context.check()?;
            let left = timeout.saturating_sub(start.elapsed());
            let is_done = self.is_done();
            if is_done || left.is_zero() {
                return Ok(is_done);
            }
            let ticks = (left.min(SLICE).as_secs_f64() * context.ticks_per_second as f64) as u64;
            // SAFETY: signals are never destroyed. The runtime spins briefly before it sleeps.
            unsafe {
                let hsa = &context.driver.hsa;
                hsa.hsa_signal_wait_scacquire(
                    self.handle,
                    HSA_SIGNAL_CONDITION_LT,
                    1,
                    ticks,
                    HSA_WAIT_STATE_BLOCKED,
                );
            }
        }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.wait_for(Duration::MAX).map(drop)
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        lock(&self.context.spare_signals).push(self.handle);
    }
}
