//! The memory in which a thread runs work-groups.
//!
//! Each thread allocates its own when it joins a launch. By then the launch has been accepted, and
//! a failure would lose the device. So a launch is accepted only with a [`Fallback`], in which
//! threads that get no memory take turns.

use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use crate::os::fork::PerProcess;
use crate::{Error, Result, lock, os};

/// No more than this is kept between launches, by a thread or as the fallback. Only the pages
/// that a kernel has touched take memory.
const KEPT_BYTES: usize = 32 << 20;

struct Block {
    memory: NonNull<u8>,
    size: usize,
}

// SAFETY: a block is plain memory with one owner.
unsafe impl Send for Block {}

impl Block {
    fn new(size: usize) -> Option<Self> {
        os::allocate(size).map(|memory| Self { memory, size })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the memory came from `os::allocate`.
        unsafe { os::free(self.memory.as_ptr()) };
    }
}

/// A block that launches share. It is seldom touched, so it takes address space and no memory.
struct Fallback {
    size: usize,
    block: Mutex<Block>,
}

/// The latest fallback, and a share that keeps it if it is small.
type Latest = (Weak<Fallback>, Option<Arc<Fallback>>);

static LATEST: PerProcess<Mutex<Latest>> = PerProcess::new();

impl Fallback {
    fn of_at_least(size: usize) -> Option<Arc<Self>> {
        let (latest, kept) = &mut *lock(&LATEST);
        let is_enough = |fallback: &Arc<Self>| fallback.size >= size;
        let known = kept.clone().filter(is_enough);
        if let Some(fallback) = known.or_else(|| latest.upgrade().filter(is_enough)) {
            return Some(fallback);
        }
        let block = Mutex::new(Block::new(size)?);
        let fallback = Arc::new(Self { size, block });
        *latest = Arc::downgrade(&fallback);
        if size <= KEPT_BYTES {
            *kept = Some(Arc::clone(&fallback));
        }
        Some(fallback)
    }
}

/// A launch's certain access to memory of one size, on any thread.
pub(super) struct Scratch {
    size: usize,
    /// `None` if the size is zero.
    fallback: Option<Arc<Fallback>>,
    /// Blocks too large for a thread to keep, which serve the rest of this launch.
    spare: Mutex<Vec<Block>>,
}

impl Scratch {
    pub(super) fn reserve(size: usize) -> Result<Self> {
        let cause = || format!("no {size} bytes are left for a group's private and local memory");
        let reserve = || Fallback::of_at_least(size).ok_or_else(|| Error::out_of_memory(cause()));
        let fallback = (size > 0).then(reserve).transpose()?;
        let spare = Mutex::default();
        Ok(Self {
            size,
            fallback,
            spare,
        })
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Lends `body` memory that is aligned to 128 bytes and holds anything.
    pub(super) fn lend(&self, body: impl FnOnce(*mut u8)) {
        thread_local! {
            static KEPT: RefCell<Option<Block>> = const { RefCell::new(None) };
        }
        #[repr(align(128))]
        struct Empty;

        let Some(fallback) = &self.fallback else {
            return body(NonNull::<Empty>::dangling().as_ptr().cast());
        };
        let own = if self.size <= KEPT_BYTES {
            // In an exit handler the thread's own storage is already gone.
            let kept = KEPT.try_with(RefCell::take).ok().flatten();
            kept.filter(|block| block.size >= self.size)
        } else {
            lock(&self.spare).pop()
        };
        let Some(own) = own.or_else(|| Block::new(self.size)) else {
            return body(lock(&fallback.block).memory.as_ptr());
        };
        body(own.memory.as_ptr());
        if own.size <= KEPT_BYTES {
            let _ = KEPT.try_with(|kept| kept.replace(Some(own)));
        } else {
            lock(&self.spare).push(own);
        }
    }
}
