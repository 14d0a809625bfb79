//! The stack that the driver keeps for each thread that the GPU can hold.
//!
//! A launch that needs a larger one makes the driver wait for every kernel. So the plugin grows it
//! beforehand, while the GPU is idle.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_sdk::release::{IdleGate, Urgency};
use gantry_sdk::{Error, Result};

use crate::context::Context;
use crate::driver::Driver;

/// `CU_LIMIT_STACK_SIZE`.
const LIMIT_STACK_BYTES: c_int = 0;
/// No GPU gives a thread more.
const MAX_BYTES: u64 = 512 << 10;

pub(crate) struct Stack {
    context: Context,
    threads: u64,
    /// For each thread. Other users of the context may have made it larger.
    bytes: AtomicU64,
}

impl Stack {
    pub(crate) fn new(context: Context, threads: u64) -> Result<Self> {
        Ok(Self {
            context,
            threads,
            bytes: limit(context)?.into(),
        })
    }

    /// Makes room for `bytes` in each thread. Returns false if the GPU must drain first.
    pub(crate) fn reserve(&self, idle: &IdleGate, bytes: u64) -> Result<bool> {
        if bytes <= self.bytes.load(Ordering::Relaxed) {
            return Ok(true);
        }
        self.check(bytes)?;
        let grow = || {
            if bytes > limit(self.context)? {
                // SAFETY: the call takes plain numbers.
                let set = |cuda: &Driver| unsafe { (cuda.limit_set)(LIMIT_STACK_BYTES, bytes) };
                self.context.call(set)?;
            }
            self.bytes.fetch_max(bytes, Ordering::Relaxed);
            Ok(true)
        };
        idle.try_run(Urgency::Needed, grow).unwrap_or(Ok(false))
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
