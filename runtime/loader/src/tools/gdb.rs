//! GDB's JIT interface: a list of ELF files in memory, and a function on which the debugger breaks
//! to hear of changes. A debugger that attaches later, or that reads a core file, walks the list.

use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gantry_os::fork::PerProcess;

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    file_bytes: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor = Descriptor {
    version: 1,
    action: 0,
    changed: null_mut(),
    first: null_mut(),
};

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn tell_debugger() {
    std::hint::black_box(&raw const DESCRIPTOR);
}

// Each compiler in the process has these symbols, and a lock of its own. Ours must not bind to theirs.
std::arch::global_asm!(
    ".protected __jit_debug_descriptor",
    ".protected __jit_debug_register_code"
);

static LOCK: PerProcess<Mutex<()>> = PerProcess::new();

fn lock() -> MutexGuard<'static, ()> {
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a file in the list.
pub(crate) struct Registration {
    entry: *mut Entry,
    file: Box<[u8]>,
    /// A forked child may have the list in the middle of a change, so it leaves inherited entries alone.
    generation: gantry_os::fork::Generation,
}

// SAFETY: the entry is used only under the lock.
unsafe impl Send for Registration {}
// SAFETY: a shared reference gives no access.
unsafe impl Sync for Registration {}

impl Registration {
    pub(super) fn new(file: Vec<u8>) -> Self {
        let file = file.into_boxed_slice();
        let _locked = lock();
        // SAFETY: the lock guards the descriptor and its entries, all of which are alive.
        let entry = unsafe {
            let entry = Box::into_raw(Box::new(Entry {
                next: DESCRIPTOR.first,
                previous: null_mut(),
                file: file.as_ptr(),
                file_bytes: file.len() as u64,
            }));
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
            DESCRIPTOR.first = entry;
            (DESCRIPTOR.action, DESCRIPTOR.changed) = (REGISTER, entry);
            entry
        };
        tell_debugger();
        Self {
            entry,
            file,
            generation: gantry_os::fork::Generation::current(),
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !self.generation.is_current() {
            return std::mem::forget(std::mem::take(&mut self.file));
        }
        let _locked = lock();
        // SAFETY: as in `new`. Once the debugger has been told, nothing refers to the entry.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            (DESCRIPTOR.action, DESCRIPTOR.changed) = (UNREGISTER, self.entry);
            tell_debugger();
            drop(Box::from_raw(self.entry));
        }
    }
}
