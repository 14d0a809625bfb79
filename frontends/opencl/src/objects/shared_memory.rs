//! Shared virtual memory: allocations that have one address on the host and on the devices.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use gantry_core::{Allocation, Buffer, MemoryKind, Place};
use opencl_sys::*;

use super::{Context, Device};
use crate::boundary::UserPointer;
use crate::error::{Result, refuse, require};
use crate::lock;

/// A context's live allocations, by address.
#[derive(Default)]
pub(crate) struct SharedMemory(Mutex<BTreeMap<usize, Arc<Block>>>);

pub(crate) struct Block {
    address: usize,
    size: usize,
    backing: Backing,
}

enum Backing {
    /// Plain host memory serves when every device can use it.
    Host {
        _buffer: Buffer,
    },
    Device(Allocation),
}

/// An address in an allocation, which it keeps alive.
#[derive(Clone)]
pub(crate) struct SharedPointer {
    block: Arc<Block>,
    address: usize,
}

impl SharedMemory {
    /// Allocates memory that every device of the context with shared virtual memory can reach.
    pub fn allocate(context: &Context, size: usize, alignment: usize) -> Result<UserPointer> {
        let mut owners = context
            .devices
            .iter()
            .filter(|device| device.svm_capabilities() != 0 && !device.uses_host_memory());
        let padded = (size + alignment - 1) as u64;
        let (start, backing) = match (owners.next(), owners.next()) {
            (None, _) => {
                let buffer = Buffer::new(padded)?;
                (
                    buffer.host_pointer().expose_provenance(),
                    Backing::Host { _buffer: buffer },
                )
            }
            (Some(owner), None) => {
                let allocation = Allocation::new(owner.core, MemoryKind::Shared, padded)?;
                (allocation.address() as usize, Backing::Device(allocation))
            }
            (Some(first), Some(second)) => refuse!(
                CL_INVALID_OPERATION,
                "{} and {} cannot share one allocation; give each its own context",
                first.core,
                second.core
            ),
        };
        let address = start.next_multiple_of(alignment);
        if size as u64 <= Buffer::MAX_ZEROED_BYTES {
            // SAFETY: the host can reach both kinds of backing, and this range lies inside.
            unsafe { UserPointer::from_address(address).0.write_bytes(0, size) };
        }
        let block = Arc::new(Block {
            address,
            size,
            backing,
        });
        lock(&context.shared_memory.0).insert(address, block);
        Ok(UserPointer::from_address(address))
    }

    /// Forgets an allocation. Its memory is freed once no command or buffer uses it.
    pub fn free(&self, pointer: UserPointer) -> Result<()> {
        let block = lock(&self.0).remove(&pointer.address());
        require!(
            block.is_some() || pointer.is_null(),
            CL_INVALID_VALUE,
            "svm_pointer ({:p}) is not a live allocation of this context",
            pointer.0
        );
        Ok(())
    }

    /// The allocation that `pointer` is in.
    pub fn find(&self, pointer: UserPointer) -> Option<SharedPointer> {
        let address = pointer.address();
        let blocks = lock(&self.0);
        let (_, block) = blocks.range(..=address).next_back()?;
        let is_inside = address - block.address < block.size;
        is_inside.then(|| SharedPointer {
            block: Arc::clone(block),
            address,
        })
    }
}

impl SharedPointer {
    pub fn address(&self) -> usize {
        self.address
    }

    pub fn downgrade(&self) -> Weak<Block> {
        Arc::downgrade(&self.block)
    }

    pub fn check_size(&self, size: usize, name: &str) -> Result<()> {
        let room = self.block.address + self.block.size - self.address;
        require!(
            size <= room,
            CL_INVALID_VALUE,
            "size is {size}, but {name} is {room} bytes from the end of its allocation"
        );
        Ok(())
    }

    /// The memory from `offset` on, for a command on `device`.
    ///
    /// # Safety
    /// The command stays inside the allocation, and keeps it alive.
    pub unsafe fn place(&self, device: &Device, offset: usize) -> Place {
        let address = self.address + offset;
        let is_owner = matches!(&self.block.backing, Backing::Device(allocation) if allocation.device() == device.core);
        // SAFETY: the caller's promise.
        unsafe {
            if is_owner || device.uses_host_memory() {
                Place::device(address as u64)
            } else {
                Place::host(UserPointer::from_address(address).0.cast())
            }
        }
    }
}
