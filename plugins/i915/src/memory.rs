//! GEM objects. Each is mapped for its whole life, and is known by the address of its mapping.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use gantry_sdk::abi::GANTRY_LOG_WARNING;
use gantry_sdk::{Error, Result, host, lock};

use crate::driver::{Handle, Node, failure};
use crate::uapi;

pub(crate) const PAGE_BYTES: u64 = 4096;

pub(crate) struct Allocator {
    pub(crate) node: Node,
    caching: u64,
    /// The driver takes pages only at first use, when it is too late to refuse. So this does.
    pub(crate) limit: u64,
    used: AtomicU64,
}

impl Allocator {
    /// Unless the GPU shares the processor's cache, the host's accesses must go around that.
    pub(crate) fn new(node: Node, shares_cache: bool, limit: u64) -> Self {
        let caching = match shares_cache {
            true => uapi::MAP_WRITE_BACK,
            false => uapi::MAP_WRITE_COMBINING,
        };
        Self {
            node,
            caching,
            limit,
            used: AtomicU64::new(0),
        }
    }

    /// An object of zeros.
    pub(crate) fn create(&'static self, bytes: u64) -> Result<Object> {
        let size = bytes
            .checked_next_multiple_of(PAGE_BYTES)
            .unwrap_or(u64::MAX);
        let take = |used: u64| used.checked_add(size).filter(|&total| total <= self.limit);
        if let Err(used) = self
            .used
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take)
        {
            let free = self.limit - used;
            return Err(Error::out_of_memory(format!(
                "{bytes} bytes are needed, and the GPU has {free} left"
            )));
        }
        // From here on, dropping it undoes what has been done.
        let mut object = Object {
            allocator: self,
            handle: 0,
            address: 0,
            size,
        };
        object.handle = self
            .node
            .create_object(size)
            .map_err(|error| failure("allocating memory", &error))?;
        object.address = self
            .node
            .map(object.handle, size, self.caching)
            .map_err(|error| failure("mapping memory", &error))?;
        Ok(object)
    }
}

pub(crate) struct Object {
    allocator: &'static Allocator,
    pub(crate) handle: Handle,
    /// Where the host sees it, and the GPU too if it is pinned.
    pub(crate) address: u64,
    pub(crate) size: u64,
}

impl Object {
    fn place(&self, offset: u64, length: usize) -> *mut u8 {
        assert!(offset <= self.size && length as u64 <= self.size - offset);
        (self.address + offset) as *mut u8
    }

    pub(crate) fn write(&mut self, offset: u64, bytes: &[u8]) {
        // SAFETY: the range is inside the mapping, to which there is no reference.
        unsafe {
            self.place(offset, bytes.len())
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    /// What the GPU has written at the object's start.
    pub(crate) fn first_qword(&self) -> u64 {
        // SAFETY: the mapping is aligned to a page, and is at least that large.
        unsafe {
            self.place(0, size_of::<u64>())
                .cast::<u64>()
                .read_volatile()
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // Closed first, so that no new object is pinned where this one still is.
        if self.handle != 0
            && let Err(error) = self.allocator.node.close_object(self.handle)
        {
            host::log(
                GANTRY_LOG_WARNING,
                format_args!("i915: freeing memory failed: {error}"),
            );
        }
        if self.address != 0 {
            // SAFETY: the mapping is this object's, and nothing refers to it any more.
            unsafe { libc::munmap(self.address as *mut libc::c_void, self.size as usize) };
        }
        self.allocator.used.fetch_sub(self.size, Ordering::Relaxed);
    }
}

/// The objects that the host has allocated, by address.
#[derive(Default)]
pub(crate) struct Allocations(Mutex<BTreeMap<u64, Arc<Object>>>);

impl Allocations {
    pub(crate) fn insert(&self, object: Object) -> u64 {
        let address = object.address;
        lock(&self.0).insert(address, Arc::new(object));
        address
    }

    pub(crate) fn remove(&self, address: u64) -> Option<Arc<Object>> {
        lock(&self.0).remove(&address)
    }

    pub(crate) fn holding(&self, address: u64) -> Option<Arc<Object>> {
        let objects = lock(&self.0);
        let (start, object) = objects.range(..=address).next_back()?;
        (address - start < object.size).then(|| Arc::clone(object))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Object>> {
        lock(&self.0).values().cloned().collect()
    }
}
