//! Takes memory from a plugin and gives it back, through a pool or a slab where that is quicker.

use gantry_abi::*;
use gantry_os::fork::PerProcess;

use super::pool::{Block, Pool};
use super::slabs::{SLAB_BYTES, Slabs};
use crate::device::PerDevice;
use crate::plugin::required;
use crate::sync::Mutex;
use crate::{Device, ErrorKind, MemoryKind, Result};

fn pool(device: Device) -> &'static Pool {
    static POOLS: PerProcess<PerDevice<Pool>> = PerProcess::new();
    POOLS.of(device, || Pool::for_memory_of(device.info().memory_bytes))
}

fn slabs(device: Device) -> &'static Mutex<Slabs> {
    static SLABS: PerProcess<PerDevice<Mutex<Slabs>>> = PerProcess::new();
    SLABS.of(device, Mutex::default)
}

fn is_pooled(device: Device, kind: MemoryKind) -> bool {
    kind == MemoryKind::Device && device.info().can(GANTRY_CAN_POOL_MEMORY)
}

/// Each mirrored block costs the process a mapping, of which it has a limited number.
fn piece_size(kind: MemoryKind, size: u64) -> Option<u64> {
    Slabs::piece_size(size).filter(|_| kind == MemoryKind::Mirrored)
}

/// A block of at least `size` bytes, which is not zero.
pub(super) fn take(device: Device, kind: MemoryKind, size: u64) -> Result<Block> {
    if is_pooled(device, kind) {
        return take_pooled(device, size);
    }
    let new = |size| super::retry_without_spare(device, || allocate(device, kind, size));
    let Some(size) = piece_size(kind, size) else {
        return new(size);
    };
    let piece = slabs(device).lock().take(size);
    if let Some(piece) = piece {
        return Ok(piece);
    }
    let slab = new(SLAB_BYTES)?;
    Ok(slabs(device).lock().take_from_new(slab.address, size))
}

pub(super) fn give_back(device: Device, kind: MemoryKind, block: Block) {
    let free = |block| free(device, kind, block);
    if device.is_left_in_parent() {
        // The block is the parent's.
    } else if is_pooled(device, kind) {
        pool(device).put(block).into_iter().for_each(free);
    } else if piece_size(kind, block.size).is_some() {
        let empty_slab = slabs(device).lock().put(block);
        empty_slab.into_iter().for_each(free);
    } else {
        free(block);
    }
}

fn take_pooled(device: Device, size: u64) -> Result<Block> {
    let (pool, kind) = (pool(device), MemoryKind::Device);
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
    let blocks = pool(device).take_all();
    for block in &blocks {
        free(device, MemoryKind::Device, *block);
    }
    !blocks.is_empty()
}

fn raw(kind: MemoryKind) -> GantryMemoryKind {
    match kind {
        MemoryKind::Device => GANTRY_MEMORY_DEVICE,
        MemoryKind::Shared => GANTRY_MEMORY_SHARED,
        MemoryKind::Mirrored => GANTRY_MEMORY_MIRRORED,
        MemoryKind::Managed => GANTRY_MEMORY_MANAGED,
    }
}

fn allocate(device: Device, kind: MemoryKind, size: u64) -> Result<Block> {
    let mut address = 0;
    // SAFETY: the size is not zero, and the output is a valid place.
    device.call_opening(format_args!("allocating {size} bytes"), |state| unsafe {
        required(device.hooks().allocate)(state, raw(kind), size, &mut address)
    })?;
    Ok(Block { address, size })
}

fn free(device: Device, kind: MemoryKind, block: Block) {
    // SAFETY: the block came from `allocate`, and its owner has finished with it.
    device.release("freeing memory", |state| unsafe {
        required(device.hooks().free)(state, raw(kind), block.size, block.address)
    });
}
