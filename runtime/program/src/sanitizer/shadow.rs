//! The memory in which the watcher remembers accesses: one *cell* for each few bytes of an object.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Zeroable;
use gantry_core::log;
use memmap2::{MmapOptions, MmapRaw};

use super::races::{LastReads, LastWrite};

/// An array that starts as zeros, and takes memory only where it is written.
pub(super) struct Zeroed<T> {
    pages: MmapRaw,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Zeroable> Zeroed<T> {
    /// Says so if the system refuses.
    pub fn new(length: u64) -> Option<Self> {
        let bytes = (length as usize).saturating_mul(size_of::<T>());
        let pages = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        let complain = |error: &std::io::Error| {
            log::always(format_args!(
                "some races go unchecked, for want of {bytes} bytes: {error}"
            ));
        };
        Some(Self {
            pages: pages.inspect_err(complain).ok()?.into(),
            length: length as usize,
            element: PhantomData,
        })
    }
}

impl<T: Zeroable> Deref for Zeroed<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the pages are aligned and this long, and zeros are a value of the type.
        unsafe { std::slice::from_raw_parts(self.pages.as_mut_ptr().cast(), self.length) }
    }
}

#[derive(Zeroable)]
struct LockedWrite {
    is_locked: AtomicBool,
    write: UnsafeCell<LastWrite>,
}

/// The cells of global memory. The reads lie apart, so that memory that is only written has none.
pub(super) struct Shadow {
    writes: Zeroed<LockedWrite>,
    reads: Zeroed<UnsafeCell<LastReads>>,
}

// SAFETY: both parts of a cell are touched only under its lock.
unsafe impl Sync for Shadow {}

impl Shadow {
    pub fn new(cells: u64) -> Option<Self> {
        Some(Self {
            writes: Zeroed::new(cells)?,
            reads: Zeroed::new(cells)?,
        })
    }

    #[inline]
    pub fn with_cell<T>(
        &self,
        index: usize,
        change: impl FnOnce(&mut LastWrite, &mut LastReads) -> T,
    ) -> T {
        let (cell, reads) = (&self.writes[index], &self.reads[index]);
        while cell.is_locked.swap(true, Ordering::Acquire) {
            std::thread::yield_now();
        }
        // SAFETY: this thread holds the cell's lock.
        let result = unsafe { change(&mut *cell.write.get(), &mut *reads.get()) };
        cell.is_locked.store(false, Ordering::Release);
        result
    }
}
