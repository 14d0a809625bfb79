//! Shares chunks of memory among objects.
//!
//! Linux allows a process about 65,000 mappings (`vm.max_map_count`), so an object cannot have its
//! own. Neighbouring pages with one protection count as one mapping.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gantry_os::fork::PerProcess;
use range_alloc::RangeAllocator;

use crate::chunk::Chunk;
use crate::layout::{DATA, TEXT};

/// The size of each area of a chunk, unless an object needs more. It is below that of a huge page.
const AREA_BYTES: usize = 1 << 20;

/// A forked child must not write to its parent's, whose text may be a shared file.
static ARENAS: PerProcess<Mutex<Vec<Arena>>> = PerProcess::new();

struct Arena {
    chunk: Arc<Chunk>,
    /// The unused pages of each area.
    free: [RangeAllocator<usize>; 2],
}

/// The pages of one object. Dropping it frees them.
pub(crate) struct Pages {
    chunk: Arc<Chunk>,
    ranges: [Range<usize>; 2],
}

impl Arena {
    fn new(sizes: [usize; 2]) -> io::Result<Self> {
        Ok(Self {
            chunk: Arc::new(Chunk::new(sizes)?),
            free: sizes.map(|size| RangeAllocator::new(0..size)),
        })
    }

    fn take(&mut self, sizes: [usize; 2]) -> Option<Pages> {
        let text = self.free[TEXT].allocate_range(sizes[TEXT]).ok()?;
        let Ok(data) = self.free[DATA].allocate_range(sizes[DATA]) else {
            self.free[TEXT].free_range(text);
            return None;
        };
        Some(Pages {
            chunk: Arc::clone(&self.chunk),
            ranges: [text, data],
        })
    }
}

impl Pages {
    /// Room for segments of these sizes.
    pub(crate) fn new(sizes: [usize; 2]) -> io::Result<Self> {
        let sizes = sizes.map(|size| size.max(1).next_multiple_of(rustix::param::page_size()));
        let mut arenas = arenas();
        if let Some(pages) = arenas.iter_mut().rev().find_map(|arena| arena.take(sizes)) {
            return Ok(pages);
        }
        let mut arena = Arena::new(sizes.map(|size| size.max(AREA_BYTES)))?;
        let pages = arena.take(sizes).expect("a new arena is large enough");
        arenas.push(arena);
        Ok(pages)
    }

    /// The address of each segment.
    pub(crate) fn bases(&self) -> [usize; 2] {
        [TEXT, DATA].map(|segment| self.chunk.address(segment, self.ranges[segment].start))
    }

    /// The whole pages of the text segment.
    pub(crate) fn text(&self) -> &[u8] {
        // SAFETY: text is always readable, and changes only in `fill`.
        unsafe { std::slice::from_raw_parts(self.bases()[TEXT] as _, self.ranges[TEXT].len()) }
    }

    /// Makes the text a mapping of `file`.
    ///
    /// # Safety
    ///
    /// The file has the bytes of [`Self::text`] at `offset`, and stays as it is.
    pub(crate) unsafe fn map_text_from(&self, file: &File, offset: u64) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (self.chunk).map_text_from(self.ranges[TEXT].clone(), file, offset) }
    }

    /// Lets `write` fill the zeroed segments. The text is executable afterwards.
    pub(crate) fn fill<T>(&mut self, write: impl FnOnce([&mut [u8]; 2]) -> T) -> io::Result<T> {
        let data = self.bases()[DATA] as *mut u8;
        self.chunk.write_text(self.ranges[TEXT].clone(), |text| {
            // SAFETY: the pages are this value's alone, and both segments are writable now.
            let segments = [(text, TEXT), (data, DATA)].map(|(start, segment)| unsafe {
                std::slice::from_raw_parts_mut(start, self.ranges[segment].len())
            });
            segments[TEXT].fill(0);
            write(segments)
        })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        for segment in [TEXT, DATA] {
            // SAFETY: the pages are this value's alone.
            unsafe { self.chunk.discard(segment, self.ranges[segment].clone()) };
        }
        let mut arenas = arenas();
        let is_ours = |arena: &Arena| Arc::ptr_eq(&arena.chunk, &self.chunk);
        let Some(index) = arenas.iter().rposition(is_ours) else {
            return;
        };
        for (free, range) in arenas[index].free.iter_mut().zip(&self.ranges) {
            free.free_range(range.clone());
        }
        if arenas[index].free[TEXT].is_empty() {
            arenas.remove(index);
        }
    }
}

fn arenas() -> MutexGuard<'static, Vec<Arena>> {
    ARENAS.lock().unwrap_or_else(PoisonError::into_inner)
}
