//! Buffers, which follow the work from device to device.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use gantry_os::fork::Generation;

use super::address_map;
use super::host::HostMemory;
use super::migration::{Carrier, Need, Progress, Replicas};
use crate::sync::Mutex;
use crate::{
    Allocation, Device, Error, ErrorKind, MemoryKind, Result, callbacks, check_not_inherited,
    check_usable,
};

/// Memory that any device can use. Clones refer to the same bytes.
///
/// It has a copy on each device that has used it, and one on the host. Before a command runs, the
/// ranges that it uses are brought up to date on its device.
#[derive(Clone)]
pub struct Buffer(Arc<Shared>);

pub(super) struct WeakBuffer(Weak<Shared>);

/// A range of a buffer.
#[derive(Clone)]
pub struct Region {
    /// The buffer.
    pub buffer: Buffer,
    /// The first byte.
    pub offset: u64,
    /// The number of bytes.
    pub size: u64,
}

struct Shared {
    generation: Generation,
    size: u64,
    host: HostMemory,
    is_in_address_map: AtomicBool,
    replicas: Mutex<Replicas>,
    attachment: OnceLock<Box<dyn Any + Send + Sync>>,
    /// Last, so that they run after the host's copy has been unpinned.
    destructors: Destructors,
}

#[derive(Default)]
struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Buffer {
    /// A buffer of zeros. Device memory is taken when a device first uses it.
    pub fn new(size: u64) -> Result<Self> {
        let host = allocate_host_copy(size)?;
        // SAFETY: the memory is new, and this large.
        unsafe { (host.range().start as *mut u8).write_bytes(0, size as usize) };
        Ok(Self::over(host, true))
    }

    /// As [`Self::new`], without the cost of the zeros.
    ///
    /// # Safety
    ///
    /// Rust code does not look at bytes that nothing has written.
    pub unsafe fn uninitialised(size: u64) -> Result<Self> {
        Ok(Self::over(allocate_host_copy(size)?, false))
    }

    /// A buffer that starts as a copy of `contents`. If only one device will use it, naming that
    /// device may save a copy on the host.
    pub fn with_contents(contents: &[u8], only_user: Option<Device>) -> Result<Self> {
        let host = allocate_host_copy(contents.len() as u64)?;
        let Some(device) = only_user.filter(|device| !device.info().uses_host_memory()) else {
            let start = host.range().start as *mut u8;
            // SAFETY: the memory is new, and as large as `contents`.
            unsafe { start.copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
            return Ok(Self::over(host, true));
        };
        let buffer = Self::over(host, false);
        // SAFETY: the device's copy is as large as `contents`.
        unsafe { device.write(buffer.address_on(device)?, contents) }?;
        buffer.mark_written(device, 0..buffer.size());
        Ok(buffer)
    }

    /// A buffer whose host copy is the caller's memory.
    ///
    /// # Safety
    ///
    /// `size` bytes at `pointer` stay valid until the buffer is destroyed.
    pub unsafe fn over_host_memory(pointer: *mut u8, size: u64) -> Self {
        Self::over(HostMemory::borrowed(pointer, size), true)
    }

    fn over(host: HostMemory, is_initialised: bool) -> Self {
        let range = host.range();
        Self(Arc::new(Shared {
            generation: Generation::current(),
            size: range.end - range.start,
            host,
            is_in_address_map: AtomicBool::new(false),
            replicas: Mutex::new(Replicas::new(range, is_initialised)),
            attachment: OnceLock::new(),
            destructors: Destructors::default(),
        }))
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// All of it.
    pub fn whole(&self) -> Region {
        self.region(0, self.size())
    }

    /// `size` bytes from `offset`. The bounds are checked when a command uses them.
    pub fn region(&self, offset: u64, size: u64) -> Region {
        Region {
            buffer: self.clone(),
            offset,
            size,
        }
    }

    /// The host's copy, which never moves.
    ///
    /// To map a range, copy it from the buffer to this address plus its offset; to unmap, copy it
    /// back. Such a copy costs nothing on a device that uses host memory.
    pub fn host_pointer(&self) -> *mut u8 {
        self.0.host.range().start as *mut u8
    }

    /// Says that the host's copy will be the source or the target of many copies, so that the first
    /// of them pins it. Otherwise it is pinned once it has been copied a few times.
    pub fn prefer_pinned(&self) {
        self.0.host.expect_copies();
        self.publish_host_copy();
    }

    /// As [`Allocation::attach`].
    pub fn attach(&self, facts: impl Any + Send + Sync) {
        self.0.attachment.get_or_init(|| Box::new(facts));
    }

    /// What has been [attached](Self::attach), if it has this type.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.0.attachment.get()?.downcast_ref()
    }

    /// Runs `destructor` once the last clone and the last command have let go. The latest runs first.
    pub fn on_destroy(&self, destructor: impl FnOnce() + Send + 'static) {
        self.0.destructors.0.lock().push(Box::new(destructor));
    }

    /// The address of its copy on `device`, which is allocated if need be and never moves. That copy
    /// is up to date only for the commands that name the buffer.
    pub fn address_on(&self, device: Device) -> Result<u64> {
        check_not_inherited(self.0.generation, "the buffer")?;
        if device.info().uses_host_memory() {
            return Ok(self.0.host.range().start);
        }
        if let Some(address) = self.0.replicas.lock().address_on(device) {
            return Ok(address);
        }
        // No lock is held over a hook, so another thread may allocate too. One allocation is freed.
        let allocation = Allocation::new(device, MemoryKind::Device, self.size())?;
        let address = self.0.replicas.lock().add(&allocation);
        drop(allocation);
        address
    }

    /// Checks the bounds of a range, and returns the address of its first byte on `device`.
    pub(crate) fn checked_address_on(&self, device: Device, offset: u64, size: u64) -> Result<u64> {
        let limit = self.size();
        if offset.checked_add(size).is_none_or(|end| end > limit) {
            let message = format!("{size} bytes at offset {offset} exceed a buffer of {limit}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(self.address_on(device)? + offset)
    }

    /// Tells it apart from every other live buffer.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn host_range(&self) -> Range<u64> {
        self.0.host.range()
    }

    /// Counts a copy between `device` and the host's copy, and returns whether that is pinned.
    pub(crate) fn note_copy(&self, device: Device, bytes: u64) -> bool {
        let is_pinned = self.0.host.note_copy(device, bytes);
        if is_pinned {
            self.publish_host_copy();
        }
        is_pinned
    }

    pub(crate) fn is_pinned_for(&self, device: Device) -> bool {
        self.0.host.is_pinned_for(device)
    }

    fn publish_host_copy(&self) {
        if self.0.host.is_publishable() && !self.0.is_in_address_map.swap(true, Ordering::Relaxed) {
            address_map::add_host_copy(self.0.host.range(), WeakBuffer(Arc::downgrade(&self.0)));
        }
    }

    /// Whether a command on `device` can use the buffer without waiting for a transfer.
    pub(crate) fn is_ready(&self, device: Device, need: &Need) -> bool {
        self.0.replicas.lock().is_ready(device, need)
    }

    /// The devices that have a copy of their own.
    pub(crate) fn devices(&self) -> Vec<Device> {
        self.0.replicas.lock().devices().collect()
    }

    /// Starts the transfers that a command on `device` needs, and returns all that it must wait for.
    pub(crate) fn migrate(
        &self,
        device: Device,
        need: &Need,
        carrier: &mut impl Carrier,
    ) -> Result<Vec<Arc<dyn Progress>>> {
        self.0.replicas.lock().migrate(device, need, carrier)
    }

    /// Notes that the copy on `device` is now the only valid one for `range`.
    pub(crate) fn mark_written(&self, device: Device, range: Range<u64>) {
        self.0.replicas.lock().mark_written(device, range);
    }
}

fn allocate_host_copy(size: u64) -> Result<HostMemory> {
    check_usable()?;
    if size == 0 {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            "a buffer cannot be empty",
        ));
    }
    HostMemory::allocate(size)
}

impl WeakBuffer {
    pub(super) fn upgrade(&self) -> Option<Buffer> {
        self.0.upgrade().map(Buffer)
    }
}

impl Region {
    pub(crate) fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.size
    }

    pub(crate) fn address_on(&self, device: Device) -> Result<u64> {
        self.buffer
            .checked_address_on(device, self.offset, self.size)
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.is_in_address_map.get_mut() {
            address_map::remove_host_copy(self.host.range().start);
        }
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let destructors = std::mem::take(&mut *self.0.lock());
        destructors
            .into_iter()
            .rev()
            .for_each(callbacks::run_or_post);
    }
}
