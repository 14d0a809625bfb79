//! Shared virtual memory: allocations that have one address on the host and on the devices.

use gantry_core::{Allocation, MemoryKind, Place};
use gantry_program::sanitizer::allocations;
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
        // A device without shared virtual memory reaches a buffer over it through the host's side.
        let may_mirror = is_coarse && self.core_devices().len() == 1;
        let devices = self.sharing_devices();
        self.publish(Allocation::for_devices(
            &devices,
            size as u64,
            alignment,
            may_mirror,
        )?)
    }

    /// The devices of the core that can share memory with the host.
    pub(super) fn sharing_devices(&self) -> Vec<gantry_core::Device> {
        let mut devices = self.core_devices();
        devices.retain(|core| {
            self.devices
                .iter()
                .any(|it| it.core == *core && it.svm_capabilities() != 0)
        });
        devices
    }

    /// Zeroes a new allocation if it is small, and lets the application name it by its address.
    pub(super) fn publish(&self, allocation: Allocation) -> Result<UserPointer> {
        let (address, size) = (allocation.address(), allocation.size() as usize);
        let pointer = UserPointer::from_address(address as usize);
        let kind = allocation.kind();
        if size <= MAX_ZEROED_BYTES && kind != MemoryKind::Device {
            // SAFETY: the allocation has this size on the host.
            unsafe { pointer.0.write_bytes(0, size) };
        }
        if size <= MAX_ZEROED_BYTES && matches!(kind, MemoryKind::Device | MemoryKind::Mirrored) {
            // SAFETY: the allocation has this size on its device.
            unsafe { allocation.device().write(address, &vec![0; size]) }?;
        }
        allocations::add(&allocation);
        self.shared_memory.insert(allocation);
        Ok(pointer)
    }

    /// Forgets an allocation. Its memory is freed once no command or buffer uses it.
    pub fn free_shared(&self, pointer: UserPointer) -> Result<()> {
        require!(
            pointer.is_null() || self.withdraw(pointer, "svm_pointer"),
            CL_INVALID_VALUE,
            "svm_pointer ({:p}) is not a live allocation of this context",
            pointer.0
        );
        Ok(())
    }

    /// Undoes [`Self::publish`]. Returns whether an allocation starts at the argument called `name`.
    pub(super) fn withdraw(&self, pointer: UserPointer, name: &str) -> bool {
        let address = pointer.address() as u64;
        allocations::check_use(address, name);
        self.shared_memory
            .remove(address)
            .map(allocations::free)
            .is_some()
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

    /// The allocation that a kernel's argument points into. C lets a pointer stand just past the end
    /// of an array, as the bound of a loop does.
    pub fn find_pointee(&self, address: u64) -> Option<Allocation> {
        let find = |address| self.shared_memory.find(address);
        find(address).or_else(|| find(address.checked_sub(1)?))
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

    /// The device that can copy this memory: `preferred`, unless the memory is another's alone.
    pub fn copier_for(&self, preferred: gantry_core::Device) -> gantry_core::Device {
        match self.allocation.kind() {
            MemoryKind::Device => self.allocation.device(),
            _ => preferred,
        }
    }

    /// The memory from `offset` on.
    pub fn place(&self, offset: usize) -> Place {
        Place::allocation(&self.allocation, self.offset() + offset as u64)
    }
}
