//! The ring in shared memory through which gcc's gcn code prints and exits.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use gantry_core::{Allocation, Device, MemoryKind, Result};

use crate::failure::refusal;
use crate::lock;

const SLOTS: usize = 1024;
/// A kernel that has filled the ring waits, so it must be emptied while kernels run.
const POLL: Duration = Duration::from_millis(5);
/// The status until a kernel calls `exit`.
const RUNNING: u32 = 0xcafe_0000;

/// What follows a slot's text, on the same line. Any other kind is text that ends no line.
const INTEGER: c_int = 0;
const DOUBLE: c_int = 1;
const TEXT: c_int = 2;

#[repr(C)]
struct Ring {
    status: AtomicU32,
    produced: AtomicU32,
    slots: [Slot; SLOTS],
    consumed: AtomicU32,
}

#[repr(C, align(8))]
struct Slot {
    is_written: AtomicI32,
    text: [u8; 128],
    kind: c_int,
    /// An integer, a double or more text, by `kind`.
    value: [u8; 128],
}

pub(crate) struct Console {
    memory: Allocation,
    /// How many launches are unfinished. Holding it also gives the right to consume.
    listeners: Mutex<usize>,
    has_listeners: Condvar,
}

/// Keeps the console read during a launch. Dropping it prints what is left.
pub(crate) struct Listener(Arc<Console>);

impl Console {
    /// The console and its thread last as long as the process.
    pub(crate) fn open(device: Device) -> Result<Arc<Self>> {
        let memory = Allocation::new(device, MemoryKind::Shared, size_of::<Ring>() as u64)?;
        // SAFETY: the allocation is host memory of the ring's size, and all zeros is an empty ring.
        unsafe { (memory.address() as *mut Ring).write_bytes(0, 1) };
        let console = Arc::new(Self {
            memory,
            listeners: Mutex::new(0),
            has_listeners: Condvar::new(),
        });
        console.status().store(RUNNING, Ordering::Relaxed);
        let watched = Arc::clone(&console);
        gantry_os::spawn("gantry-console", move || watched.watch()).map_err(refusal)?;
        Ok(console)
    }

    pub(crate) fn address(&self) -> u64 {
        self.memory.address()
    }

    pub(crate) fn listen(self: &Arc<Self>) -> Listener {
        *lock(&self.listeners) += 1;
        self.has_listeners.notify_one();
        Listener(Arc::clone(self))
    }

    pub(crate) fn is_idle(&self) -> bool {
        *lock(&self.listeners) == 0
    }

    fn ring(&self) -> *mut Ring {
        self.address() as *mut Ring
    }

    fn status(&self) -> &AtomicU32 {
        // SAFETY: the ring lives as long as `self`.
        unsafe { &(*self.ring()).status }
    }

    fn watch(&self) {
        while let Ok(listeners) = self
            .has_listeners
            .wait_while(lock(&self.listeners), |count| *count == 0)
        {
            self.print_pending();
            drop(listeners);
            std::thread::sleep(POLL);
        }
    }

    /// The caller holds `listeners`.
    fn print_pending(&self) {
        // SAFETY: the ring lives as long as `self`, and the device leaves a written slot alone
        // until it has been consumed.
        unsafe {
            let consumed = &(*self.ring()).consumed;
            loop {
                let slot = &raw const (*self.ring()).slots
                    [consumed.load(Ordering::Relaxed) as usize % SLOTS];
                if (*slot).is_written.load(Ordering::Acquire) == 0 {
                    return;
                }
                (*slot).print();
                (*slot).is_written.store(0, Ordering::Relaxed);
                consumed.fetch_add(1, Ordering::Release);
            }
        }
    }
}

impl Slot {
    /// Through the C library, to keep in order with what the host prints.
    fn print(&self) {
        let number = u64::from_ne_bytes(std::array::from_fn(|index| self.value[index]));
        let (text, more) = (self.text.as_ptr(), self.value.as_ptr());
        let with_text = |format: &CStr| {
            // SAFETY: the format reads at most 128 bytes of each array.
            unsafe { libc::printf(format.as_ptr(), text, more) }
        };
        match self.kind {
            // SAFETY: the arguments are what the format takes.
            INTEGER => unsafe { libc::printf(c"%.128s%ld\n".as_ptr(), text, number) },
            // SAFETY: the arguments are what the format takes.
            DOUBLE => unsafe { libc::printf(c"%.128s%f\n".as_ptr(), text, f64::from_bits(number)) },
            TEXT => with_text(c"%.128s%.128s\n"),
            _ => with_text(c"%.128s%.128s"),
        };
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut listeners = lock(&self.0.listeners);
        self.0.print_pending();
        *listeners -= 1;
        drop(listeners);
        let status = self.0.status().swap(RUNNING, Ordering::Relaxed);
        if status != RUNNING {
            gantry_core::end_process(format_args!(
                "a region called exit or abort on the device (status {status:#x})"
            ));
        }
    }
}
