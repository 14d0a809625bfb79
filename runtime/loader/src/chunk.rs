//! The memory that objects are loaded into: an area for text, and one for data right behind it.
//!
//! No address is ever both writable and executable. Text is anonymous memory that changes its
//! protection, because `perf` and Valgrind recognise only that as generated code. Where a policy
//! forbids this, as systemd's `MemoryDenyWriteExecute` and SELinux do, text is a file in memory that
//! is written through a second mapping.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::ptr;

use rustix::io::Errno;
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use crate::layout::{DATA, Segment, TEXT};

const READ_WRITE: MprotectFlags = MprotectFlags::READ.union(MprotectFlags::WRITE);
const READ_EXECUTE: MprotectFlags = MprotectFlags::READ.union(MprotectFlags::EXEC);

pub(crate) struct Chunk {
    memory: Mapping,
    text_bytes: usize,
    /// The second mapping of the text, if it is a file. It is writable only during a load.
    text_alias: Option<Mapping>,
}

impl Chunk {
    /// Zeroed areas of these sizes, which are whole pages.
    pub(crate) fn new(sizes: [usize; 2]) -> io::Result<Self> {
        let (memory, text_bytes) = (Mapping::anonymous(sizes[TEXT] + sizes[DATA])?, sizes[TEXT]);
        let text_alias = match memory.protect(0..text_bytes, READ_EXECUTE) {
            Ok(()) => None,
            Err(Errno::ACCESS | Errno::PERM) => Some(memory.replace_start_by_file(text_bytes)?),
            Err(error) => return Err(error.into()),
        };
        Ok(Self {
            memory,
            text_bytes,
            text_alias,
        })
    }

    /// The address of an offset in one of the areas.
    pub(crate) fn address(&self, segment: Segment, offset: usize) -> usize {
        self.memory.address + segment * self.text_bytes + offset
    }

    /// Lets `write` fill whole pages of the text, which hold anything and which no code runs in.
    pub(crate) fn write_text<T>(
        &self,
        pages: Range<usize>,
        write: impl FnOnce(*mut u8) -> T,
    ) -> io::Result<T> {
        let (mapping, afterwards) = match &self.text_alias {
            Some(alias) => (alias, MprotectFlags::empty()),
            None => (&self.memory, READ_EXECUTE),
        };
        mapping.protect(pages.clone(), READ_WRITE)?;
        let result = write(mapping.pointer(pages.start).cast());
        mapping.protect(pages.clone(), afterwards)?;
        gantry_os::processor::publish_code(
            self.address(TEXT, pages.start)..self.address(TEXT, pages.end),
        );
        Ok(result)
    }

    /// Replaces whole pages of the text by a private mapping of `file`, unless it is a file already.
    ///
    /// # Safety
    ///
    /// The file has the same bytes at `offset`, and stays as it is.
    pub(crate) unsafe fn map_text_from(
        &self,
        pages: Range<usize>,
        file: &File,
        offset: u64,
    ) -> io::Result<()> {
        if self.text_alias.is_none() {
            let (start, access) = (
                self.memory.pointer(pages.start),
                ProtFlags::READ | ProtFlags::EXEC,
            );
            let flags = MapFlags::PRIVATE | MapFlags::FIXED;
            // SAFETY: the pages are ours, and keep their contents.
            unsafe { mm::mmap(start, pages.len(), access, flags, file, offset) }?;
        }
        Ok(())
    }

    /// Gives whole pages back to the system. Those of the data area then read as zero.
    ///
    /// # Safety
    ///
    /// Nothing uses the pages.
    pub(crate) unsafe fn discard(&self, segment: Segment, pages: Range<usize>) {
        let start = self.address(segment, pages.start) as *mut c_void;
        // SAFETY: the caller's promise, and the data area is always writable.
        unsafe {
            // `mlockall` makes this fail.
            if mm::madvise(start, pages.len(), Advice::LinuxDontNeed).is_err() && segment == DATA {
                start.write_bytes(0, pages.len());
            }
        }
    }
}

/// Unlike `memmap2`'s, its parts can have different protections.
struct Mapping {
    address: usize,
    size: usize,
}

impl Mapping {
    fn anonymous(size: usize) -> io::Result<Self> {
        // Without `NORESERVE`, Linux keeps pages that were once writable in a mapping of their own.
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping touches no existing memory.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), size, access, flags) }?;
        let address = start as usize;
        Ok(Self { address, size })
    }

    /// Makes the first `size` bytes an executable file, and returns another mapping of that.
    fn replace_start_by_file(&self, size: usize) -> io::Result<Self> {
        let file = gantry_os::memory_file("gantry-code", size as u64)?;
        let (executable, shared) = (ProtFlags::READ | ProtFlags::EXEC, MapFlags::SHARED);
        // SAFETY: the fixed mapping replaces only our own, which nothing uses yet.
        let alias = unsafe {
            mm::mmap(
                self.pointer(0),
                size,
                executable,
                shared | MapFlags::FIXED,
                &file,
                0,
            )?;
            mm::mmap(ptr::null_mut(), size, ProtFlags::empty(), shared, &file, 0)?
        };
        let address = alias as usize;
        Ok(Self { address, size })
    }

    fn pointer(&self, offset: usize) -> *mut c_void {
        (self.address + offset) as *mut c_void
    }

    fn protect(&self, pages: Range<usize>, access: MprotectFlags) -> Result<(), Errno> {
        assert!(pages.end <= self.size);
        // SAFETY: the pages are ours, and no reference into them outlives a change of protection.
        unsafe { mm::mprotect(self.pointer(pages.start), pages.len(), access) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its owner has finished with it.
        let _ = unsafe { mm::munmap(self.pointer(0), self.size) };
    }
}
