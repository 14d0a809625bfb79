//! The virtual memory functions of ROCr 6, which older headers and libraries lack.

use std::ffi::c_void;

use crate::{Hsa, hsa_agent_t, hsa_amd_memory_pool_t, hsa_status_t};

/// `HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED`, a `bool`. It depends on the kernel driver.
const IS_SUPPORTED: u32 = 0x205;

/// `hsa_amd_memory_access_desc_t`.
#[repr(C)]
pub struct Access {
    pub permissions: u32,
    pub agent: hsa_agent_t,
}

/// Each is `hsa_amd_vmem_NAME`. A handle is a `u64`.
#[derive(Clone, Copy)]
pub struct VirtualMemory {
    pub address_reserve: unsafe extern "C" fn(*mut u64, usize, u64, u64) -> hsa_status_t,
    pub address_free: unsafe extern "C" fn(u64, usize) -> hsa_status_t,
    pub handle_create:
        unsafe extern "C" fn(hsa_amd_memory_pool_t, usize, u32, u64, *mut u64) -> hsa_status_t,
    pub handle_release: unsafe extern "C" fn(u64) -> hsa_status_t,
    pub map: unsafe extern "C" fn(u64, usize, usize, u64, u64) -> hsa_status_t,
    pub unmap: unsafe extern "C" fn(u64, usize) -> hsa_status_t,
    pub set_access: unsafe extern "C" fn(u64, usize, *const Access, usize) -> hsa_status_t,
}

impl VirtualMemory {
    /// `MEMORY_TYPE_PINNED`.
    pub const PINNED: u32 = 1;

    /// The functions, if the runtime has started and can use them.
    pub fn find(hsa: &'static Hsa) -> Option<Self> {
        let (library, mut is_supported) = (&hsa.__library, false);
        // SAFETY: the output is a valid place, the fields have the types of AMD's header, and the
        // library stays loaded.
        unsafe {
            hsa.hsa_system_get_info(IS_SUPPORTED, (&raw mut is_supported).cast::<c_void>());
            is_supported.then_some(Self {
                address_reserve: *library.get(b"hsa_amd_vmem_address_reserve").ok()?,
                address_free: *library.get(b"hsa_amd_vmem_address_free").ok()?,
                handle_create: *library.get(b"hsa_amd_vmem_handle_create").ok()?,
                handle_release: *library.get(b"hsa_amd_vmem_handle_release").ok()?,
                map: *library.get(b"hsa_amd_vmem_map").ok()?,
                unmap: *library.get(b"hsa_amd_vmem_unmap").ok()?,
                set_access: *library.get(b"hsa_amd_vmem_set_access").ok()?,
            })
        }
    }
}
