//! Memory at a fixed address on one device.

use gantry_abi::*;

use super::pool::Block;
use crate::plugin::required;
use crate::{Device, Error, ErrorKind, Result};

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the device alone.
    Device,
    /// At one address for host and device; needs `GANTRY_CAN_SHARE_MEMORY`.
    Shared,
}

impl MemoryKind {
    fn raw(self) -> GantryMemoryKind {
        match self {
            Self::Device => GANTRY_MEMORY_DEVICE,
            Self::Shared => GANTRY_MEMORY_SHARED,
        }
    }
}

/// Uninitialised memory of one device, freed when dropped.
#[derive(Debug)]
pub struct Allocation {
    device: Device,
    kind: MemoryKind,
    block: Block,
}

impl Allocation {
    /// Allocates at least `size` bytes, starting the device if need be.
    pub fn new(device: Device, kind: MemoryKind, size: u64) -> Result<Self> {
        device.start()?;
        let limit = device.info().max_allocation_bytes;
        if size > limit {
            let message = format!("{device} allocates at most {limit} bytes at once, not {size}");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        if kind == MemoryKind::Shared && !device.info().can(GANTRY_CAN_SHARE_MEMORY) {
            let message = format!("{device} cannot share memory with the host");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let block = if is_pooled(device, kind) {
            allocate_pooled(device, size.max(1))?
        } else {
            super::retry_without_spare(device, || allocate(device, kind, size.max(1)))?
        };
        Ok(Self {
            device,
            kind,
            block,
        })
    }

    /// The device address of the first byte.
    pub fn address(&self) -> u64 {
        self.block.address
    }

    /// Its size in bytes, which may be more than was asked for.
    pub fn size(&self) -> u64 {
        self.block.size
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.device
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if is_pooled(self.device, self.kind) {
            for block in self.device.spare_memory().put(self.block) {
                free(self.device, self.kind, block);
            }
        } else {
            free(self.device, self.kind, self.block);
        }
    }
}

fn is_pooled(device: Device, kind: MemoryKind) -> bool {
    kind == MemoryKind::Device && device.info().can(GANTRY_CAN_POOL_MEMORY)
}

fn allocate_pooled(device: Device, size: u64) -> Result<Block> {
    let (pool, kind) = (device.spare_memory(), MemoryKind::Device);
    let class = pool.size_class(size);
    if let Some(block) = pool.take(class) {
        return Ok(block);
    }
    allocate(device, kind, class).or_else(|error| {
        if error.kind() != ErrorKind::OutOfMemory {
            return Err(error);
        }
        super::free_spare(device);
        allocate(device, kind, size)
    })
}

/// Frees the device's pooled blocks, and returns whether there were any.
pub(super) fn free_spare(device: Device) -> bool {
    let blocks = device.spare_memory().take_all();
    for block in &blocks {
        free(device, MemoryKind::Device, *block);
    }
    !blocks.is_empty()
}

fn allocate(device: Device, kind: MemoryKind, size: u64) -> Result<Block> {
    let mut address = 0;
    // SAFETY: the size is not zero, and the output is a valid place.
    device.call_opening(format_args!("allocating {size} bytes"), |raw| unsafe {
        required(device.hooks().allocate)(raw, kind.raw(), size, &mut address)
    })?;
    Ok(Block { address, size })
}

fn free(device: Device, kind: MemoryKind, block: Block) {
    // SAFETY: the block came from `allocate`, and its owner has finished with it.
    device.release("freeing memory", |raw| unsafe {
        required(device.hooks().free)(raw, kind.raw(), block.size, block.address)
    });
}
