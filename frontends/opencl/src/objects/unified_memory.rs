//! Unified shared memory: allocations that the host, a device, or both of them own.

use gantry_core::{Allocation, MemoryKind, Users};
use opencl_sys::*;

use super::{Context, Device};
use crate::boundary::{Object, Ref, UserPointer};
use crate::error::{Result, refuse};

type Capabilities = cl_device_unified_shared_memory_capabilities_intel;

const ACCESS: Capabilities = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL;
const ATOMIC: Capabilities = CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
const CONCURRENT: Capabilities = CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL;
const CONCURRENT_ATOMIC: Capabilities = CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;

/// The type of an allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ownership {
    Host,
    Device,
    Shared,
}

impl Ownership {
    pub const COUNT: usize = 3;
}

/// What is attached to an allocation of unified shared memory.
pub(crate) struct Unified {
    pub ownership: Ownership,
    pub device: Option<Ref<Device>>,
    pub flags: cl_mem_alloc_flags_intel,
    /// The commands that have been given a pointer into it.
    pub users: Users,
}

impl Unified {
    /// `None` for shared virtual memory.
    pub fn of(allocation: &Allocation) -> Option<&Self> {
        allocation.attachment()
    }

    pub fn users_of(allocation: &Allocation) -> Option<Users> {
        Self::of(allocation).map(|unified| unified.users.clone())
    }
}

impl Device {
    pub fn has_unified_memory(&self) -> bool {
        self.has("cl_intel_unified_shared_memory")
    }

    /// What its kernels can do with memory that lies on the host.
    pub fn host_capabilities(&self) -> Capabilities {
        let implied = [
            (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, ACCESS),
            (CL_DEVICE_SVM_FINE_GRAIN_BUFFER, CONCURRENT),
            (CL_DEVICE_SVM_ATOMICS, ATOMIC | CONCURRENT_ATOMIC),
        ];
        let svm = self.svm_capabilities();
        let present = implied.into_iter().filter(|(needed, _)| svm & needed != 0);
        present.fold(0, |all, (_, bits)| all | bits)
    }

    /// What its kernels can do with an allocation that it owns or shares.
    pub fn own_capabilities(&self, ownership: Ownership) -> Capabilities {
        match self.memory_kind(ownership) {
            MemoryKind::Device => ACCESS | ATOMIC,
            _ => self.host_capabilities() | ATOMIC,
        }
    }

    /// What its kernels can do with memory from `malloc`.
    pub fn system_capabilities(&self) -> Capabilities {
        if self.core.reaches_host_memory() {
            self.host_capabilities()
        } else {
            0
        }
    }

    /// The fastest memory that has one meaning for its address in the whole process.
    fn memory_kind(&self, ownership: Ownership) -> MemoryKind {
        match ownership {
            Ownership::Device if self.core.has_unique_addresses() => MemoryKind::Device,
            Ownership::Shared if self.core.can_manage() => MemoryKind::Managed,
            _ => MemoryKind::Shared,
        }
    }
}

impl Context {
    pub fn allocate_unified(
        &self,
        unified: Unified,
        size: usize,
        alignment: u64,
    ) -> Result<UserPointer> {
        let size = size as u64;
        let allocation = match self.sole_user(&unified) {
            Some(device) if device.memory_kind(unified.ownership) != MemoryKind::Shared => {
                let kind = device.memory_kind(unified.ownership);
                Allocation::aligned(device.core, kind, size, alignment)?
            }
            Some(device) => Allocation::for_devices(&[device.core], size, alignment, false)?,
            None => Allocation::for_devices(&self.sharing_devices(), size, alignment, false)?,
        };
        allocation.attach(unified);
        self.publish(allocation)
    }

    /// The one device whose kernels have to reach an allocation, if there is only one.
    fn sole_user<'a>(&'a self, unified: &'a Unified) -> Option<&'a Object<Device>> {
        match (unified.ownership, &unified.device) {
            (Ownership::Device, Some(device)) => Some(device),
            _ if self.core_devices().len() == 1 => Some(&self.devices[0]),
            _ => None,
        }
    }

    /// Forgets an allocation. With `is_blocking`, waits for the commands that may use it.
    pub fn free_unified(&self, pointer: UserPointer, is_blocking: bool) -> Result<()> {
        if pointer.is_null() {
            return Ok(());
        }
        let address = pointer.address() as u64;
        let found = (self.shared_memory.find(address)).filter(|it| it.address() == address);
        let Some(unified) = found.as_ref().and_then(Unified::of) else {
            gantry_program::sanitizer::allocations::check_use(address, "ptr");
            refuse!(
                CL_INVALID_VALUE,
                "ptr ({:p}) is not a live allocation of unified shared memory in this context",
                pointer.0
            );
        };
        if is_blocking {
            self.indirect_users[unified.ownership as usize].wait();
            unified.users.wait();
        }
        self.withdraw(pointer, "ptr");
        Ok(())
    }
}
