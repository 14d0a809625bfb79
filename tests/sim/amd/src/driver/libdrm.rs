//! The functions of libdrm through which the runtime reaches the graphics side of the driver.

use std::ffi::{c_char, c_int, c_void};

use super::memory;
use crate::settings::IS_INTEGRATED;

const MAP_OPERATION: u32 = 1;

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: &mut u32,
    minor: &mut u32,
    device: &mut *const c_int,
) -> c_int {
    // SAFETY: `fcntl` takes any descriptor. libdrm keeps a duplicate too.
    let own = unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) };
    (*major, *minor, *device) = (3, 57, Box::leak(Box::new(own)));
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_: *const c_void) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: &c_int) -> c_int {
    *device
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_: *const c_void) -> *const c_char {
    c"Simulated AMD GPU".as_ptr()
}

/// The start of `amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    ids: [u32; 4],
    is_integrated: u64,
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(_: *const c_void, info: &mut GpuInfo) -> c_int {
    info.is_integrated = (*IS_INTEGRATED).into();
    0
}

/// A dma-buf of an allocation: an empty file whose position is the allocation's handle.
pub fn export(handle: u64) -> c_int {
    // SAFETY: the name is a C string, and `lseek` takes any descriptor.
    unsafe {
        let descriptor = libc::memfd_create(c"simulated-dma-buf".as_ptr(), libc::MFD_CLOEXEC);
        libc::lseek(descriptor, handle as i64, libc::SEEK_SET);
        descriptor
    }
}

/// A buffer object is known by its allocation's handle.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_import(
    _: *const c_void,
    _: u32,
    dma_buf: c_int,
    object: &mut u64,
) -> c_int {
    // SAFETY: `lseek` takes any descriptor.
    *object = unsafe { libc::lseek(dma_buf, 0, libc::SEEK_CUR) } as u64;
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_export(_object: u64, _kind: u32, name: &mut u32) -> c_int {
    *name = 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(_object: u64) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(
    object: u64,
    _offset: u64,
    _size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    let outcome = memory::set_mapped_at(object, address, operation == MAP_OPERATION);
    outcome.map_or_else(|code| -code, |()| 0)
}
