//! The vendor's own handles, with which a program calls that vendor's libraries.

use std::time::{Duration, Instant};

use gantry_abi::GantryInteropExtension;

use crate::plugin::required;
use crate::{Device, Result};

/// A wait polls for this long, and then sleeps for this fraction of the time that it has waited.
const SPIN: Duration = Duration::from_millis(2);
const SLEEP_DIVISOR: u32 = 128;

/// A device whose plugin shows its vendor's handles.
#[derive(Clone, Copy)]
pub struct Interop(Device);

/// A queue of the vendor's, which holds only the program's own work.
pub struct NativeQueue {
    interop: Interop,
    handle: u64,
    is_owned: bool,
}

impl Device {
    /// `None` if its plugin shows no handles.
    pub fn interop(self) -> Option<Interop> {
        let table = &self.0.interop_extension;
        let has_queues = table.queue_create.is_some()
            && table.queue_is_idle.is_some()
            && table.queue_destroy.is_some();
        let is_whole = has_queues && table.handles.is_some() && table.make_current.is_some();
        (is_whole && table.runtimes != 0).then_some(Interop(self))
    }
}

impl Interop {
    fn table(self) -> &'static GantryInteropExtension {
        &self.0.0.interop_extension
    }

    /// Bit N stands for the foreign runtime with OpenMP's number N.
    pub fn runtimes(self) -> u64 {
        self.table().runtimes
    }

    /// The handles of the device and of its context.
    pub fn handles(self) -> Result<(u64, u64)> {
        let (hook, mut device, mut context) = (required(self.table().handles), 0, 0);
        self.0.start()?;
        // SAFETY: the outputs are valid places.
        (self.0).call("asking for its handles", |state| unsafe {
            hook(state, &mut device, &mut context)
        })?;
        Ok((device, context))
    }

    /// Makes this the device that the vendor's libraries use on the calling thread.
    pub fn make_current(self) -> Result<()> {
        let hook = required(self.table().make_current);
        self.0.start()?;
        // SAFETY: the handle is this device's.
        self.0
            .call("making it current", |state| unsafe { hook(state) })
    }

    /// A new queue.
    pub fn create_queue(self) -> Result<NativeQueue> {
        let (hook, mut handle) = (required(self.table().queue_create), 0);
        self.0.start()?;
        // SAFETY: the output is a valid place.
        (self.0).call_opening("creating a native queue", |state| unsafe {
            hook(state, &mut handle)
        })?;
        Ok(NativeQueue {
            interop: self,
            handle,
            is_owned: true,
        })
    }

    /// The queue that the vendor's libraries use by default.
    pub fn default_queue(self) -> NativeQueue {
        // SAFETY: zero always stands for that queue.
        unsafe { self.borrow_queue(0) }
    }

    /// A queue that the program has made itself.
    ///
    /// # Safety
    ///
    /// `handle` names a queue of this device whenever the result is used.
    pub unsafe fn borrow_queue(self, handle: u64) -> NativeQueue {
        NativeQueue {
            interop: self,
            handle,
            is_owned: false,
        }
    }
}

impl NativeQueue {
    /// What the vendor's libraries know it by.
    pub fn handle(&self) -> u64 {
        self.handle
    }

    /// Whether all that the program has put into it has ended.
    pub fn is_idle(&self) -> Result<bool> {
        let (hook, mut is_idle) = (required(self.interop.table().queue_is_idle), 0);
        // SAFETY: the queue is alive, and the output is a valid place.
        (self.interop.0).call("waiting for the program's own work", |state| unsafe {
            hook(state, self.handle, &mut is_idle)
        })?;
        Ok(is_idle != 0)
    }

    /// Waits until it is idle.
    pub fn finish(&self) -> Result<()> {
        let start = Instant::now();
        while !self.is_idle()? {
            if start.elapsed() > SPIN {
                std::thread::sleep((start.elapsed() / SLEEP_DIVISOR).min(SPIN));
            }
        }
        Ok(())
    }
}

impl Drop for NativeQueue {
    fn drop(&mut self) {
        if self.is_owned {
            let hook = required(self.interop.table().queue_destroy);
            // SAFETY: the plugin has made the queue, which is not used again.
            (self.interop.0).release("destroying a native queue", |state| unsafe {
                hook(state, self.handle)
            });
        }
    }
}
