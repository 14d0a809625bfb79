//! Typed extensions: tables that a device may offer beside its plugin's hooks.

use core::ffi::c_void;

use crate::GantryStatus;

/// Names a table for `find_extension`. Every table starts with `struct_size` and may grow. The
/// rules for hooks apply to its functions.
pub type GantryExtensionId = u32;
/// `GantryMemoryExtension`.
pub const GANTRY_EXTENSION_MEMORY: GantryExtensionId = 1;

/// Faster ways to the memory of a device that has its own. Any function may be null.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryMemoryExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// `GANTRY_MEMORY_CAN_*` bits.
    pub flags: u64,
    /// Prepares a range of host memory for copies marked `GANTRY_COPY_PINNED`. `flags` holds
    /// `GANTRY_PIN_*` bits. The range may overlap one that is pinned already, and may belong to
    /// another device. If that or anything else is in the way, fail: the host does without.
    pub pin: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            address: u64,
            size: u64,
            flags: u32,
        ) -> GantryStatus,
    >,
    /// Undoes one successful `pin` that no unfinished operation relies on. Required with `pin`.
    /// The host keeps the memory until `done` has been called with `user`, on any thread. If
    /// `done` is null, the memory is the application's, and may be gone already.
    pub unpin: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            address: u64,
            size: u64,
            done: Option<unsafe extern "C" fn(user: *mut c_void)>,
            user: *mut c_void,
        ) -> GantryStatus,
    >,
    /// Lets the source of this device's `GANTRY_COPY_ON_DEVICE` copies lie on `peer`, another
    /// device of the plugin. After a failure, data goes through the host. Called once for each peer,
    /// unless it returns `GANTRY_BUSY`.
    pub connect:
        Option<unsafe extern "C" fn(device: *mut c_void, peer: *mut c_void) -> GantryStatus>,
}

/// `allocate` accepts `GANTRY_MEMORY_MIRRORED`.
pub const GANTRY_MEMORY_CAN_MIRROR: u64 = 1;

/// Kernels must also reach the range, at the host's address, as if it were `GANTRY_MEMORY_SHARED`.
pub const GANTRY_PIN_FOR_KERNELS: u32 = 1;
