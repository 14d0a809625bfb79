//! The stack that the driver keeps for each thread that the GPU can hold.
//!
//! A launch that needs a larger one makes the driver wait for every kernel. So the plugin grows it
//! beforehand, while the GPU is idle.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_sdk::release::{Activity, IdleGate, Urgency};
use gantry_sdk::{Error, Result};

use crate::context::Context;
use crate::driver::Driver;

/// `CU_LIMIT_STACK_SIZE`.
const LIMIT_STACK_BYTES: c_int = 0;
/// No GPU gives a thread more.
const MAX_BYTES: u64 = 512 << 10;
/// The most that is set aside for a kernel which may never be launched. On an H100 it takes 2 GiB.
const MAX_EXPECTED_BYTES: u64 = 8 << 10;

pub(crate) struct Stack {
    context: Context,
    threads: u64,
    /// For each thread. Other users of the context may have made it larger.
    bytes: AtomicU64,
    /// What the kernels that have been loaded will need.
    expected_bytes: AtomicU64,
}

impl Stack {
    pub(crate) fn new(context: Context, threads: u64) -> Result<Self> {
        Ok(Self {
            context,
            threads,
            bytes: limit(context)?.into(),
            expected_bytes: AtomicU64::new(0),
        })
    }

    pub(crate) fn has_room_for(&self, bytes: u64) -> bool {
        bytes <= self.bytes.load(Ordering::Acquire)
    }

    /// Makes room for `bytes` in each thread. Returns false if the GPU must drain first.
    pub(crate) fn reserve(&self, idle: &IdleGate, bytes: u64) -> Result<bool> {
        if self.has_room_for(bytes) {
            return Ok(true);
        }
        self.check(bytes)?;
        let grown = idle.try_run(Urgency::Needed, || self.grow(bytes));
        grown.map_or(Ok(false), |grown| grown.map(|()| true))
    }

    /// Notes what a kernel that has been loaded needs.
    pub(crate) fn expect(&self, bytes: u64) {
        if bytes <= MAX_EXPECTED_BYTES {
            self.expected_bytes.fetch_max(bytes, Ordering::Relaxed);
        }
    }

    /// Makes room for the kernels that have been loaded, since none could be made while a kernel waits
    /// for the host. Returns false if the GPU must drain first.
    pub(crate) fn reserve_expected(&self, idle: &IdleGate) -> bool {
        let bytes = self.expected_bytes.load(Ordering::Relaxed);
        if self.has_room_for(bytes) {
            return true;
        }
        let grow = || {
            // The kernel's own launch tries again, and reports the failure.
            if self.check(bytes).and_then(|()| self.grow(bytes)).is_err() {
                self.expected_bytes.store(0, Ordering::Relaxed);
            }
        };
        idle.try_run(Urgency::High, grow) != Err(Activity::Busy)
    }

    /// The GPU must be idle.
    fn grow(&self, bytes: u64) -> Result<()> {
        if bytes > limit(self.context)? {
            // SAFETY: the call takes plain numbers.
            let set = |cuda: &Driver| unsafe { (cuda.limit_set)(LIMIT_STACK_BYTES, bytes) };
            self.context.call(set)?;
        }
        self.bytes.fetch_max(bytes, Ordering::Release);
        Ok(())
    }

    /// Refuses a size that [`Self::reserve`] could not give.
    pub(crate) fn check(&self, bytes: u64) -> Result<()> {
        let growth = bytes.saturating_sub(self.bytes.load(Ordering::Relaxed)) * self.threads;
        if growth == 0 {
            return Ok(());
        }
        let (mut free, mut total) = (0, 0);
        // SAFETY: the outputs are valid places.
        (self.context).call(|cuda| unsafe { (cuda.memory_info)(&mut free, &mut total) })?;
        if growth > free || bytes > MAX_BYTES {
            return Err(Error::out_of_memory(format!(
                "the GPU has no room for {bytes} bytes of private memory for each of its {} threads",
                self.threads
            )));
        }
        Ok(())
    }
}

fn limit(context: Context) -> Result<u64> {
    let mut bytes = 0;
    // SAFETY: the output is a valid place.
    context.call(|cuda| unsafe { (cuda.limit_get)(&mut bytes, LIMIT_STACK_BYTES) })?;
    Ok(bytes)
}
