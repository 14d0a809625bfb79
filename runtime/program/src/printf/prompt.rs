//! Writes a launch's first calls while it runs on the host's processor, so that a crash or a hang
//! does not lose them. That takes a system call for each, so later ones wait for the launch's end.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use gantry_compiler::printf::{
    INDEX_OFFSET, LISTENS_OFFSET, SKIPPED, empty_header, listening_header, record,
};
use gantry_core::abi::GANTRY_CAN_USE_HOST_MEMORY;
use gantry_core::{Buffer, Device, with_default_float_mode};
use gantry_os::fork::PerProcess;
use gantry_os::sync::Mutex;

use super::{LEAST_PRINTF_BUFFER_BYTES, Printer, format, stdout, write_out};

const PROMPT_CALLS: u32 = 1024;

/// How many launches have output that waits for their end. No other output may overtake that.
static DEFERRING: PerProcess<AtomicUsize> = PerProcess::new();

unsafe extern "C" {
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    fn funlockfile(stream: *mut libc::FILE);
}

/// What a kernel's calls of the listener need. It outlives the launch and the rest of its output.
pub(super) struct Prompt {
    printer: Arc<Printer>,
    buffer: Buffer,
    /// `None` once the launch counts as deferring.
    calls_left: Mutex<Option<u32>>,
}

impl Prompt {
    /// Also returns what the buffer must start with.
    pub fn new(
        device: Device,
        printer: &Arc<Printer>,
        buffer: &Buffer,
    ) -> (Option<Arc<Self>>, Vec<u8>) {
        let size = buffer.size() as u32;
        if !device.info().can(GANTRY_CAN_USE_HOST_MEMORY) {
            return (None, empty_header(size).to_vec());
        }
        let prompt = Arc::new(Self {
            printer: Arc::clone(printer),
            buffer: buffer.clone(),
            calls_left: Mutex::new(Some(PROMPT_CALLS)),
        });
        // All of a small buffer has been promised to the kernel.
        if buffer.size() <= LEAST_PRINTF_BUFFER_BYTES {
            defer(&mut prompt.calls_left.lock());
            return (Some(prompt), empty_header(size).to_vec());
        }
        let header = listening_header(size, listen, Arc::as_ptr(&prompt) as usize);
        (Some(prompt), header.to_vec())
    }

    /// # Safety
    ///
    /// `start` is that of a complete record in the buffer, which the kernel has finished with.
    unsafe fn take(&self, start: *mut u8) {
        let mut calls_left = self.calls_left.lock();
        if let Some(left @ 1..) = &mut *calls_left
            && DEFERRING.load(Ordering::Acquire) == 0
            // SAFETY: the caller's promise.
            && unsafe { self.try_to_write(start) }
        {
            *left -= 1;
            return;
        }
        defer(&mut calls_left);
        // SAFETY: the header's words are aligned, and only kernels read this one.
        let listens =
            unsafe { AtomicU32::from_ptr(self.buffer.host_pointer().add(LISTENS_OFFSET).cast()) };
        listens.store(0, Ordering::Release);
    }

    /// Fails if the application has locked the stream, since it may be waiting for the kernel.
    ///
    /// # Safety
    ///
    /// As for [`Self::take`].
    unsafe fn try_to_write(&self, start: *mut u8) -> bool {
        // Keeps launches from failing on each other's hold of the stream.
        static TURN: PerProcess<Mutex<()>> = PerProcess::new();
        // SAFETY: a record is aligned, and starts with its size.
        let bytes = unsafe { std::slice::from_raw_parts(start, *start.cast::<u32>() as usize) };
        let Some(record) = record(bytes, &self.printer.formats) else {
            return false;
        };
        let mut text = Vec::new();
        format::render(record.format, &record.values, &mut text);
        let _turn = TURN.lock();
        // SAFETY: `stdout` is the C library's own stream, and the index lies in the record.
        unsafe {
            if ftrylockfile(stdout) != 0 {
                return false;
            }
            write_out(&text);
            funlockfile(stdout);
            start.add(INDEX_OFFSET).cast::<u32>().write(SKIPPED);
        }
        true
    }
}

fn defer(calls_left: &mut Option<u32>) {
    if calls_left.take().is_some() {
        DEFERRING.fetch_add(1, Ordering::AcqRel);
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        if self.calls_left.lock().is_none() {
            // A forked child starts at zero, and may drop its parent's launches.
            let less = |count: usize| count.checked_sub(1);
            let _ = DEFERRING.fetch_update(Ordering::AcqRel, Ordering::Acquire, less);
        }
    }
}

unsafe extern "C" fn listen(state: *const c_void, record: *mut u8) {
    // SAFETY: the command keeps the state while its kernel runs, and the kernel has written the record.
    let take = || unsafe { (*state.cast::<Prompt>()).take(record) };
    let _ = catch_unwind(AssertUnwindSafe(|| with_default_float_mode(take)));
}
