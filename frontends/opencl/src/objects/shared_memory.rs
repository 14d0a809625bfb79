//! Shared virtual memory: allocations that have one address on the host and on the devices.

use gantry_core::{Allocation, MemoryKind, Place};
use opencl_sys::*;

use super::{Context, MAX_ZEROED_BYTES};
use crate::boundary::UserPointer;
use crate::error::{Result, require};

/// An address in an allocation, which it keeps alive.
#[derive(Clone)]
pub(crate) struct SharedPointer {
    pub allocation: Allocation,
    pub address: u64,
}

impl Context {
    /// Allocates memory that every device of the context with shared virtual memory can reach.
    pub fn allocate_shared(
        &self,
        size: usize,
        alignment: u64,
        is_coarse: bool,
    ) -> Result<UserPointer> {
        let mut devices = self.core_devices();
        // A device without shared virtual memory reaches a buffer over it through the host's side.
        let may_mirror = is_coarse && devices.len() == 1;
        devices.retain(|core| {
            self.devices
                .iter()
                .any(|it| it.core == *core && it.svm_capabilities() != 0)
        });
        let allocation = Allocation::for_devices(&devices, size as u64, alignment, may_mirror)?;
        let pointer = UserPointer::from_address(allocation.address() as usize);
        if size <= MAX_ZEROED_BYTES {
            // SAFETY: the allocation has this size on the host, and on the device if it is mirrored.
            unsafe {
                pointer.0.write_bytes(0, size);
                if allocation.kind() == MemoryKind::Mirrored {
                    allocation
                        .device()
                        .write(allocation.address(), &vec![0; size])?;
                }
            }
        }
        self.shared_memory.insert(allocation);
        Ok(pointer)
    }

    /// Forgets an allocation. Its memory is freed once no command or buffer uses it.
    pub fn free_shared(&self, pointer: UserPointer) -> Result<()> {
        require!(
            pointer.is_null()
                || self
                    .shared_memory
                    .remove(pointer.address() as u64)
                    .is_some(),
            CL_INVALID_VALUE,
            "svm_pointer ({:p}) is not a live allocation of this context",
            pointer.0
        );
        Ok(())
    }

    /// The allocation that `pointer` is in.
    pub fn find_shared(&self, pointer: UserPointer) -> Option<SharedPointer> {
        let address = pointer.address() as u64;
        let allocation = self.shared_memory.find(address)?;
        Some(SharedPointer {
            allocation,
            address,
        })
    }
}

impl SharedPointer {
    fn offset(&self) -> u64 {
        self.address - self.allocation.address()
    }

    pub fn check_size(&self, size: usize, name: &str) -> Result<()> {
        let room = self.allocation.size() - self.offset();
        require!(
            size as u64 <= room,
            CL_INVALID_VALUE,
            "size is {size}, but {name} is {room} bytes from the end of its allocation"
        );
        Ok(())
    }

    /// The memory from `offset` on.
    pub fn place(&self, offset: usize) -> Place {
        Place::allocation(&self.allocation, self.offset() + offset as u64)
    }
}
