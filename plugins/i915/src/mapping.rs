//! The host's mappings of objects. With softpin, the GPU uses the same addresses.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Mutex;

use gantry_sdk::lock;

/// Programs and Linux leave these addresses alone, and a heap's 4 GiB from any of them fit 36 bits.
pub(crate) const LOW_ADDRESSES: Range<u64> = 16 << 30..48 << 30;

const READ_AND_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
const RESERVATION: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// A file and an offset in it, or nothing for new memory.
pub(crate) type Source<'a> = Option<(BorrowedFd<'a>, u64)>;

/// # Safety
///
/// With `MAP_FIXED`, nothing refers to what is mapped there.
unsafe fn map(range: Range<u64>, access: i32, flags: i32, source: Source<'_>) -> io::Result<u64> {
    let (file, offset) = source.map_or((-1, 0), |(file, at)| (file.as_raw_fd(), at as i64));
    let (place, size) = (range.start as *mut libc::c_void, range.end - range.start);
    // SAFETY: the caller's promise.
    match unsafe { libc::mmap(place, size as usize, access, flags, file, offset) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address as u64),
    }
}

/// [`LOW_ADDRESSES`], reserved for a GPU that cannot reach where Linux puts mappings.
pub(crate) struct Window {
    /// The end of each mapping in it, by its start.
    taken: Mutex<BTreeMap<u64, u64>>,
}

impl Window {
    pub(crate) fn reserve() -> io::Result<Self> {
        let flags = RESERVATION | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: this replaces no mapping.
        unsafe { map(LOW_ADDRESSES, libc::PROT_NONE, flags, None) }?;
        let taken = Mutex::default();
        Ok(Self { taken })
    }

    /// The start of the first gap that is large enough.
    fn take(&self, size: u64) -> io::Result<u64> {
        let (mut taken, mut gap) = (lock(&self.taken), LOW_ADDRESSES.start);
        for (&start, &end) in taken.iter() {
            if start - gap >= size {
                break;
            }
            gap = end;
        }
        if LOW_ADDRESSES.end - gap < size {
            return Err(io::Error::from_raw_os_error(libc::ENOMEM));
        }
        taken.insert(gap, gap + size);
        Ok(gap)
    }

    /// # Safety
    ///
    /// The range came from [`Self::take`], and nothing refers to it any more.
    unsafe fn give_back(&self, range: Range<u64>) {
        let flags = RESERVATION | libc::MAP_FIXED;
        // SAFETY: the caller's promise.
        if unsafe { map(range.clone(), libc::PROT_NONE, flags, None) }.is_ok() {
            lock(&self.taken).remove(&range.start);
        }
    }
}

pub(crate) struct Mapping {
    pub(crate) address: u64,
    size: u64,
    window: Option<&'static Window>,
}

impl Mapping {
    /// New memory is shared too, so that a fork neither waits for the GPU nor moves its pages.
    pub(crate) fn new(
        window: Option<&'static Window>,
        size: u64,
        source: Source<'_>,
    ) -> io::Result<Self> {
        let flags = libc::MAP_SHARED | source.map_or(libc::MAP_ANONYMOUS, |_| 0);
        let (start, flags) = match window {
            Some(window) => (window.take(size)?, flags | libc::MAP_FIXED),
            None => (0, flags),
        };
        let range = start..start + size;
        // SAFETY: a fixed range is one that the window has just given out.
        let mapped = unsafe { map(range.clone(), READ_AND_WRITE, flags, source) };
        if let (Err(_), Some(window)) = (&mapped, window) {
            // SAFETY: nothing has been told of the range.
            unsafe { window.give_back(range) };
        }
        mapped.map(|address| Self {
            address,
            size,
            window,
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and nothing refers to it any more.
        unsafe {
            match self.window {
                Some(window) => window.give_back(self.address..self.address + self.size),
                None => drop(libc::munmap(self.address as _, self.size as usize)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_reuses_its_gaps_and_refuses_what_does_not_fit() {
        let window = &*Box::leak(Box::new(Window::reserve().unwrap()));
        let new = |pages: u64| Mapping::new(Some(window), pages << 12, None);
        let page_of = |mapping: &Mapping| (mapping.address - LOW_ADDRESSES.start) >> 12;
        let (first, second, third) = (new(1).unwrap(), new(2).unwrap(), new(1).unwrap());
        drop(second);
        let (large, small) = (new(3).unwrap(), new(2).unwrap());
        assert_eq!([&first, &small, &third, &large].map(page_of), [0, 1, 3, 4]);
        assert!(new(32 << 18).is_err());
        assert!(Window::reserve().is_err());
    }
}
