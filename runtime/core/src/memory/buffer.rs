//! Buffers, which follow the work from device to device.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use gantry_abi::*;

use super::holders::{Copies, Holders};
use super::host::HostMemory;
use crate::device::stream::WAIT_SLICE;
use crate::sync::{Condvar, Mutex};
use crate::work::add_plain_copy;
use crate::{Allocation, Device, Error, ErrorKind, MemoryKind, Result, callbacks, process};

/// The bit of the host's copy, which devices that use host memory share. Replica `n` has bit `n + 1`.
const HOST: Copies = 1;

/// Memory that any device can use. Clones refer to the same bytes.
///
/// It has a copy on each device that has used it, and one on the host. Before a command runs, the
/// ranges that it uses are brought up to date on its device.
#[derive(Clone)]
pub struct Buffer(Arc<Shared>);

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
    size: u64,
    host: HostMemory,
    state: Mutex<State>,
    moved: Condvar,
}

struct State {
    replicas: Vec<Allocation>,
    /// The copies whose unwritten bytes are not yet zero, if they have to be.
    uncleared: Copies,
    holders: Holders,
    /// The device that some thread is copying to or from. One transfer runs at a time.
    transferring: Option<Device>,
    destructors: Vec<Box<dyn FnOnce() + Send>>,
}

/// One step of bringing a range up to date: a copy to or from a replica.
struct Transfer {
    device: Device,
    source: Origin,
    replica_address: u64,
    range: Range<u64>,
    gains: Copies,
}

enum Origin {
    Host,
    Replica,
    Zeros,
}

static ZEROS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![0; Buffer::MAX_ZEROED_BYTES as usize]);

impl Buffer {
    /// The size up to which a new buffer holds zeros. Programs rely on that for counters and sums,
    /// because the small allocations of most drivers happen to be zero.
    pub const MAX_ZEROED_BYTES: u64 = 64 << 10;

    /// A buffer of zeros, or with undefined contents if it is over [`Self::MAX_ZEROED_BYTES`].
    /// Device memory is taken when a device first uses it.
    pub fn new(size: u64) -> Result<Self> {
        let buffer = Self::uninitialised(size)?;
        if size <= Self::MAX_ZEROED_BYTES {
            // SAFETY: the buffer is new, and this large.
            unsafe { buffer.host_pointer().write_bytes(0, size as usize) };
            buffer.0.state.lock().uncleared = !HOST;
        }
        Ok(buffer)
    }

    fn uninitialised(size: u64) -> Result<Self> {
        process::check_usable()?;
        if size == 0 {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "a buffer cannot be empty",
            ));
        }
        Ok(Self::over(HostMemory::allocate(size)?, size, 0))
    }

    /// A buffer that starts as a copy of `contents`. If only one device will use it, naming that
    /// device may save a copy on the host.
    pub fn with_contents(contents: &[u8], only_user: Option<Device>) -> Result<Self> {
        let buffer = Self::uninitialised(contents.len() as u64)?;
        let (source, size) = (contents.as_ptr(), buffer.size());
        match only_user.filter(|device| !uses_host_copy(*device)) {
            Some(device) => {
                let target = buffer.address_on(device)?;
                device.with_stream(|stream| {
                    add_plain_copy(stream, GANTRY_COPY_TO_DEVICE, source as u64, target, size)
                })?;
                buffer.mark_written(device, 0..size);
            }
            None => {
                // SAFETY: the buffer is new, and as large as `contents`.
                unsafe { source.copy_to_nonoverlapping(buffer.host_pointer(), contents.len()) };
                buffer.0.state.lock().holders.update(0..size, |_| HOST);
            }
        }
        Ok(buffer)
    }

    /// A buffer whose host copy is the caller's memory.
    ///
    /// # Safety
    ///
    /// `size` bytes at `pointer` stay valid until the buffer is destroyed.
    pub unsafe fn over_host_memory(pointer: *mut u8, size: u64) -> Self {
        Self::over(HostMemory::borrowed(pointer), size, HOST)
    }

    fn over(host: HostMemory, size: u64, holders: Copies) -> Self {
        Self(Arc::new(Shared {
            size,
            host,
            state: Mutex::new(State {
                replicas: Vec::new(),
                uncleared: 0,
                holders: Holders::new(size, holders),
                transferring: None,
                destructors: Vec::new(),
            }),
            moved: Condvar::new(),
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
        self.0.host.address() as *mut u8
    }

    /// Runs `destructor` once the last clone and the last command have let go. The latest runs first.
    pub fn on_destroy(&self, destructor: impl FnOnce() + Send + 'static) {
        self.0.state.lock().destructors.push(Box::new(destructor));
    }

    /// The address of its copy on `device`, which is allocated if need be and never moves.
    pub fn address_on(&self, device: Device) -> Result<u64> {
        let address = self.allocate_on(device)?;
        self.before_overwriting(device, 0..0)?;
        Ok(address)
    }

    /// As [`Self::address_on`], for a command, which clears the copy later if it has to.
    fn allocate_on(&self, device: Device) -> Result<u64> {
        if uses_host_copy(device) {
            return Ok(self.0.host.address());
        }
        if let Some((_, address)) = self.0.state.lock().replica_on(device) {
            return Ok(address);
        }
        // No lock is held over the hook, so another thread may allocate too.
        let allocation = Allocation::new(device, MemoryKind::Device, self.size())?;
        let mut state = self.0.state.lock();
        if let Some((_, address)) = state.replica_on(device) {
            drop(state);
            return Ok(address);
        }
        if state.replicas.len() + 1 >= Copies::BITS as usize {
            drop(state);
            let message = "a buffer can be used by at most 127 devices";
            return Err(Error::new(ErrorKind::OverLimit, message));
        }
        let address = allocation.address();
        state.replicas.push(allocation);
        Ok(address)
    }

    /// Brings `range` up to date on a device that already has an address for the buffer.
    pub(crate) fn fetch(&self, device: Device, range: Range<u64>) -> Result<()> {
        self.transfer(|state| match state.clearing(device, self.size()) {
            None => state.next_transfer(device, range.clone()),
            clearing => Ok(clearing),
        })
    }

    /// Prepares the copy on a device for a command that writes all of `range` and reads none of it.
    pub(crate) fn before_overwriting(&self, device: Device, range: Range<u64>) -> Result<()> {
        if uses_host_copy(device) {
            return Ok(());
        }
        self.transfer(|state| {
            // A new buffer that is filled at once need not be cleared first.
            if range == (0..self.size()) && state.transferring.is_none() {
                state.uncleared &= !state.copy_for(device);
            }
            Ok(state.clearing(device, self.size()))
        })
    }

    /// Performs the transfers that `next` asks for, until it asks for none.
    #[inline]
    fn transfer(&self, next: impl Fn(&mut State) -> Result<Option<Transfer>>) -> Result<()> {
        let mut state = self.0.state.lock();
        while let Some(transfer) = next(&mut state)? {
            if state.transferring.is_some_and(|busy| !busy.is_lost()) {
                state = self.0.moved.wait_for(state, WAIT_SLICE);
                continue;
            }
            state.transferring = Some(transfer.device);
            drop(state);
            let copied = self.perform(&transfer);
            state = self.0.state.lock();
            state.transferring = None;
            self.0.moved.notify_all();
            copied?;
            match transfer.source {
                Origin::Zeros => state.uncleared &= !transfer.gains,
                _ => (state.holders).update(transfer.range, |copies| copies | transfer.gains),
            }
        }
        Ok(())
    }

    /// Notes that the copy on `device` is now the only current one for `range`.
    pub(crate) fn mark_written(&self, device: Device, range: Range<u64>) {
        let mut state = self.0.state.lock();
        let copy = state.copy_for(device);
        state.holders.update(range, |_| copy);
    }

    fn perform(&self, transfer: &Transfer) -> Result<()> {
        let host = self.0.host.address() + transfer.range.start;
        let replica = transfer.replica_address + transfer.range.start;
        let (direction, source, target) = match transfer.source {
            Origin::Host => (GANTRY_COPY_TO_DEVICE, host, replica),
            Origin::Replica => (GANTRY_COPY_TO_HOST, replica, host),
            // A fill may be a kernel, and so have to wait for running ones.
            Origin::Zeros => (GANTRY_COPY_TO_DEVICE, ZEROS.as_ptr() as u64, replica),
        };
        let size = transfer.range.end - transfer.range.start;
        transfer
            .device
            .with_stream(|stream| add_plain_copy(stream, direction, source, target, size))
    }
}

fn uses_host_copy(device: Device) -> bool {
    device.info().can(GANTRY_CAN_USE_HOST_MEMORY)
}

impl State {
    fn replica_on(&self, device: Device) -> Option<(Copies, u64)> {
        let mut replicas = self.replicas.iter();
        let index = replicas.position(|replica| replica.device() == device)?;
        Some((2 << index, self.replicas[index].address()))
    }

    fn copy_for(&self, device: Device) -> Copies {
        self.replica_on(device).map_or(HOST, |(copy, _)| copy)
    }

    /// The transfer that clears the copy on `device`, if it needs one.
    fn clearing(&self, device: Device, size: u64) -> Option<Transfer> {
        let (gains, replica_address) = self.replica_on(device)?;
        (self.uncleared & gains != 0).then_some(Transfer {
            device,
            source: Origin::Zeros,
            replica_address,
            range: 0..size,
            gains,
        })
    }

    /// Devices exchange data through the host's copy.
    fn next_transfer(&self, device: Device, range: Range<u64>) -> Result<Option<Transfer>> {
        let Some((range, holders)) = self.holders.first_missing(range, self.copy_for(device))
        else {
            return Ok(None);
        };
        if holders & HOST != 0
            && let Some((gains, replica_address)) = self.replica_on(device)
        {
            return Ok(Some(Transfer {
                device,
                source: Origin::Host,
                replica_address,
                range,
                gains,
            }));
        }
        // Without the host among them, there is exactly one holder.
        let source = &self.replicas[holders.trailing_zeros() as usize - 1];
        if source.device().is_lost() {
            let message = format!("the buffer's contents were lost with {}", source.device());
            return Err(Error::new(ErrorKind::Failed, message));
        }
        Ok(Some(Transfer {
            device: source.device(),
            source: Origin::Replica,
            replica_address: source.address(),
            range,
            gains: HOST,
        }))
    }
}

impl Region {
    pub(crate) fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.size
    }

    /// Checks the bounds, and returns the address of the first byte on `device`.
    pub(crate) fn address_on(&self, device: Device) -> Result<u64> {
        let (offset, size, limit) = (self.offset, self.size, self.buffer.size());
        if offset.checked_add(size).is_none_or(|end| end > limit) {
            let message = format!("{size} bytes at offset {offset} exceed a buffer of {limit}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(self.buffer.allocate_on(device)? + offset)
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let destructors = std::mem::take(&mut self.state.lock().destructors);
        for destructor in destructors.into_iter().rev() {
            callbacks::run_or_post(destructor);
        }
    }
}
