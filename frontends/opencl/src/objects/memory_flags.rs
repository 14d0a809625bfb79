//! `cl_mem_flags`.

use opencl_sys::*;

use crate::boundary::UserPointer;
use crate::error::{Result, require};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const PLACEMENT: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// Flags that are valid together.
#[derive(Clone, Copy)]
pub(crate) struct MemoryFlags(cl_mem_flags);

/// What the host does with a memory object's contents.
#[derive(Clone, Copy)]
pub(crate) enum HostAccess {
    Read,
    Write,
}

impl MemoryFlags {
    pub fn new(flags: cl_mem_flags) -> Result<Self> {
        let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | PLACEMENT);
        require!(
            unknown == 0,
            CL_INVALID_VALUE,
            "flags has the unknown bits {unknown:#x}"
        );
        let exclusive_sets = [
            KERNEL_ACCESS,
            HOST_ACCESS,
            CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
            CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
        ];
        for chosen in exclusive_sets.map(|set| flags & set) {
            require!(
                chosen.count_ones() <= 1,
                CL_INVALID_VALUE,
                "flags has the bits {chosen:#x}, which exclude each other"
            );
        }
        Ok(Self(flags))
    }

    /// The flags of a sub-buffer or image that was given `flags` and lies in this object.
    pub fn inherit(self, flags: cl_mem_flags) -> Result<Self> {
        Self::new(flags)?;
        require!(
            flags & PLACEMENT == 0,
            CL_INVALID_VALUE,
            "flags {flags:#x} says where the memory is, which only the parent may"
        );
        let mut inherited = flags | (self.0 & PLACEMENT);
        for set in [KERNEL_ACCESS, HOST_ACCESS] {
            let (ours, theirs) = (self.0 & set, flags & set);
            let is_narrower = matches!(ours, 0 | CL_MEM_READ_WRITE)
                || matches!(theirs, 0 | CL_MEM_HOST_NO_ACCESS)
                || ours == theirs;
            require!(
                is_narrower,
                CL_INVALID_VALUE,
                "flags {flags:#x} allows access that the parent's flags, {:#x}, forbid",
                self.0
            );
            if theirs == 0 {
                inherited |= ours;
            }
        }
        Ok(Self(inherited))
    }

    pub fn bits(self) -> cl_mem_flags {
        if self.0 == 0 {
            CL_MEM_READ_WRITE
        } else {
            self.0
        }
    }

    pub fn has(self, flag: cl_mem_flags) -> bool {
        self.0 & flag != 0
    }

    pub fn check_host_pointer(self, host_ptr: UserPointer) -> Result<()> {
        let is_needed = self.has(CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
        require!(
            is_needed != host_ptr.is_null(),
            CL_INVALID_HOST_PTR,
            "host_ptr ({:p}) must be given exactly when flags ({:#x}) has CL_MEM_USE_HOST_PTR or \
             CL_MEM_COPY_HOST_PTR",
            host_ptr.0,
            self.0
        );
        Ok(())
    }

    pub fn require_host(self, access: HostAccess) -> Result<()> {
        let (verb, opposite, opposite_name) = match access {
            HostAccess::Read => ("read", CL_MEM_HOST_WRITE_ONLY, "CL_MEM_HOST_WRITE_ONLY"),
            HostAccess::Write => ("write", CL_MEM_HOST_READ_ONLY, "CL_MEM_HOST_READ_ONLY"),
        };
        let name = if self.has(opposite) {
            opposite_name
        } else {
            "CL_MEM_HOST_NO_ACCESS"
        };
        require!(
            !self.has(opposite | CL_MEM_HOST_NO_ACCESS),
            CL_INVALID_OPERATION,
            "the host may not {verb} a memory object that has {name}"
        );
        Ok(())
    }
}
