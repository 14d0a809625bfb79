//! GEM objects. Each is mapped for its whole life, and is known by the address of its mapping.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use gantry_sdk::abi::GANTRY_LOG_WARNING;
use gantry_sdk::extension::Unpinned;
use gantry_sdk::{Error, Result, host, lock};

use crate::driver::{Handle, Node, failure};
use crate::mapping::{Mapping, Window};
use crate::uapi;

pub(crate) const PAGE_BYTES: u64 = 4096;

pub(crate) struct Allocator {
    pub(crate) node: Node,
    caching: u64,
    pub(crate) window: Option<Window>,
    /// The driver takes pages only at first use, when it is too late to refuse. So this does.
    pub(crate) limit: u64,
    used: AtomicU64,
}

impl Allocator {
    /// Unless the GPU shares the processor's cache, the host's accesses must go around that.
    pub(crate) fn new(node: Node, shares_cache: bool, window: Option<Window>, limit: u64) -> Self {
        let caching = if shares_cache {
            uapi::MAP_WRITE_BACK
        } else {
            uapi::MAP_WRITE_COMBINING
        };
        Self {
            node,
            caching,
            window,
            limit,
            used: AtomicU64::new(0),
        }
    }

    /// An object of zeros, in pages of the driver's.
    pub(crate) fn create(&'static self, bytes: u64) -> Result<Object> {
        let mut object = self.charge(bytes)?;
        let handle = self.node.create_object(object.size);
        object.handle = handle.map_err(|error| failure("allocating memory", &error))?;
        let offset = self.node.map_offset(object.handle, self.caching);
        let mapping = offset.and_then(|offset| {
            let source = Some((self.node.as_fd(), offset));
            Mapping::new(self.window.as_ref(), object.size, source)
        });
        object.own(mapping.map_err(|error| failure("mapping memory", &error))?);
        Ok(object)
    }

    /// An object of zeros, in ordinary pages. The host caches those on every GPU, and another
    /// device's driver can pin them.
    pub(crate) fn create_shared(&'static self, bytes: u64) -> Result<Object> {
        let mut object = self.charge(bytes)?;
        let mapping = Mapping::new(self.window.as_ref(), object.size, None);
        object.own(mapping.map_err(Error::out_of_memory)?);
        let handle = self.node.wrap_pages(object.address, object.size);
        object.handle = handle.map_err(|error| failure("sharing memory", &error))?;
        Ok(object)
    }

    /// An object over whole pages that the host keeps mapped.
    pub(crate) fn borrow(&'static self, pages: Range<u64>) -> Result<Object> {
        let (address, size) = (pages.start, pages.end - pages.start);
        let refuse = |error| failure("pinning memory", &error);
        let object = Object {
            allocator: self,
            handle: self.node.wrap_pages(address, size).map_err(refuse)?,
            address,
            size,
            pages: Pages::Borrowed(OnceLock::new()),
        };
        // Otherwise pages that the driver cannot take would fail every later batch.
        self.node.take_pages(object.handle).map_err(refuse)?;
        Ok(object)
    }

    /// An object that so far only counts against the limit. Dropping it undoes what is done next.
    fn charge(&'static self, bytes: u64) -> Result<Object> {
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
        Ok(Object {
            allocator: self,
            handle: 0,
            address: 0,
            size,
            pages: Pages::Own { _mapping: None },
        })
    }
}

pub(crate) struct Object {
    allocator: &'static Allocator,
    pub(crate) handle: Handle,
    /// Where the host sees it, and the GPU too if it is pinned.
    pub(crate) address: u64,
    pub(crate) size: u64,
    /// Dropped after the handle is closed, so that no new object is pinned where this one still is.
    pages: Pages,
}

enum Pages {
    Own {
        _mapping: Option<Mapping>,
    },
    /// With what lets the host free them, once it has asked to.
    Borrowed(OnceLock<Unpinned>),
}

impl Object {
    fn own(&mut self, mapping: Mapping) {
        self.address = mapping.address;
        let _mapping = Some(mapping);
        self.pages = Pages::Own { _mapping };
    }

    /// Keeps borrowed pages until the last batch that lists the object has ended.
    pub(crate) fn keep_until_dropped(&self, done: Unpinned) {
        if let Pages::Borrowed(kept) = &self.pages {
            kept.get_or_init(|| done);
        }
    }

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
        if self.handle != 0
            && let Err(error) = self.allocator.node.close_object(self.handle)
        {
            host::log(
                GANTRY_LOG_WARNING,
                format_args!("i915: freeing memory failed: {error}"),
            );
        }
        if matches!(self.pages, Pages::Own { .. }) {
            self.allocator.used.fetch_sub(self.size, Ordering::Relaxed);
        }
    }
}

/// The objects that the host has allocated or pinned, by address.
#[derive(Default)]
pub(crate) struct Allocations(Mutex<BTreeMap<u64, Arc<Object>>>);

impl Allocations {
    /// Returns its address. Two objects of one batch may not overlap.
    pub(crate) fn insert(&self, object: Object) -> Result<u64> {
        let (mut objects, address) = (lock(&self.0), object.address);
        let below = objects.range(..address + object.size).next_back();
        if below.is_some_and(|(start, other)| start + other.size > address) {
            return Err(Error::failed("the GPU has a part of that memory already"));
        }
        objects.insert(address, Arc::new(object));
        Ok(address)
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
