//! Memory that is writable first and executable afterwards, never both.

use std::io;
use std::ops::Range;

pub(crate) struct Mapping {
    address: usize,
    size: usize,
}

impl Mapping {
    /// Zeroed, writable memory. `size` is not zero.
    pub(crate) fn new(size: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let address = start as usize;
        Ok(Self { address, size })
    }

    pub(crate) fn address(&self) -> usize {
        self.address
    }

    /// Only for use before [`Self::seal`].
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours alone, and this long.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size) }
    }

    /// Makes two ranges of whole pages executable and read-only.
    pub(crate) fn seal(&mut self, code: Range<usize>, constants: Range<usize>) -> io::Result<()> {
        let executable = libc::PROT_READ | libc::PROT_EXEC;
        for (range, access) in [(code, executable), (constants, libc::PROT_READ)] {
            let start = (self.address + range.start) as *mut libc::c_void;
            // SAFETY: the range lies inside the mapping.
            if unsafe { libc::mprotect(start, range.len(), access) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its owner has finished with it.
        unsafe { libc::munmap(self.address as *mut libc::c_void, self.size) };
    }
}
