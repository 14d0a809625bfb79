//! What a plugin says about a device.

use core::ffi::c_char;

/// The broad class of a device. By default, GPUs are listed first and CPUs last.
pub type GantryDeviceKind = u32;
pub const GANTRY_DEVICE_CPU: GantryDeviceKind = 1;
pub const GANTRY_DEVICE_GPU: GantryDeviceKind = 2;
pub const GANTRY_DEVICE_ACCELERATOR: GantryDeviceKind = 3;

/// A set of `GANTRY_CAN_*` bits. Claim only what you have probed on the running machine.
pub type GantryCapabilities = u64;
/// Every host address is a valid device address, so buffers need no copy of their own.
pub const GANTRY_CAN_USE_HOST_MEMORY: GantryCapabilities = 1;
/// `allocate` returns the addresses that kernels really use, so pointers may be stored in memory.
pub const GANTRY_CAN_KEEP_ADDRESSES: GantryCapabilities = 2;
/// `allocate` accepts `GANTRY_MEMORY_SHARED`.
pub const GANTRY_CAN_SHARE_MEMORY: GantryCapabilities = 4;
/// `copy` accepts more than one row. Otherwise the host copies row by row.
pub const GANTRY_CAN_COPY_RECTANGLES: GantryCapabilities = 8;
/// `run` accepts a global size that is no multiple of the group size.
pub const GANTRY_CAN_RUN_PARTIAL_GROUPS: GantryCapabilities = 16;
/// Kernels may use double precision.
pub const GANTRY_CAN_FP64: GantryCapabilities = 32;
/// Kernels may use 64-bit atomics.
pub const GANTRY_CAN_INT64_ATOMICS: GantryCapabilities = 64;
/// Local memory is dedicated storage, not ordinary memory.
pub const GANTRY_CAN_DEDICATE_LOCAL_MEMORY: GantryCapabilities = 128;
/// Allocation is costly, so the host may keep freed device memory and hand it out again.
pub const GANTRY_CAN_POOL_MEMORY: GantryCapabilities = 256;
/// Retired: the host ignores it.
pub const GANTRY_CAN_BLOCK_IN_COPY: GantryCapabilities = 512;
/// Retired: the host ignores it.
pub const GANTRY_CAN_BLOCK_IN_TRANSFERS: GantryCapabilities = 1024;
/// No operation is held back, so the host need not call `wait` to start one.
pub const GANTRY_CAN_START_AT_ONCE: GantryCapabilities = 2048;
/// `run` accepts `GANTRY_LAUNCH_TIMED`, by which the host chooses among versions of a kernel.
pub const GANTRY_CAN_TIME_LAUNCHES: GantryCapabilities = 4096;
/// Retired: the host ignores it.
pub const GANTRY_CAN_REPEAT_LAUNCHES: GantryCapabilities = 8192;
/// Retired: the host ignores it.
pub const GANTRY_CAN_STALL: GantryCapabilities = 16384;
/// The hooks work in a forked child, also on the memory and the modules that it has inherited. The
/// host uses no inherited queue there, and calls no `fini` hook.
pub const GANTRY_CAN_SURVIVE_FORKS: GantryCapabilities = 32768;

/// Where an allocation lives.
pub type GantryMemoryKind = u32;
/// Memory for the device alone.
pub const GANTRY_MEMORY_DEVICE: GantryMemoryKind = 0;
/// Memory that host and device both reach, at one address.
pub const GANTRY_MEMORY_SHARED: GantryMemoryKind = 1;
/// Device memory whose address is also that of separate host memory. Kernels and the device's side
/// of a copy use the first, and the host's side of a copy the second. Needs `GANTRY_MEMORY_CAN_MIRROR`.
pub const GANTRY_MEMORY_MIRRORED: GantryMemoryKind = 2;
/// As `GANTRY_MEMORY_SHARED`, but the driver moves each page to the side that touches it. Needs
/// `GANTRY_MEMORY_CAN_MANAGE`.
pub const GANTRY_MEMORY_MANAGED: GantryMemoryKind = 3;

/// Every allocation is aligned to at least this many bytes.
pub const GANTRY_MEMORY_ALIGNMENT: u64 = 128;

/// A device's description. Strings are UTF-8, end in NUL and stay valid until the plugin's `fini`;
/// null stands for an empty one.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = DeviceInfoRef, prefix_fields = DeviceInfoPrefix))))]
pub struct GantryDeviceInfo {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    pub name: *const c_char,
    pub vendor: *const c_char,
    pub driver_version: *const c_char,
    /// What the compiler generates code for: `x86-64-v4`, `sm_90`, `gfx90a`.
    pub architecture: *const c_char,
    /// Comma-separated refinements of the architecture. They are part of the kernel cache's key.
    pub features: *const c_char,
    pub capabilities: GantryCapabilities,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    /// Local memory available to one group.
    pub local_memory_bytes: u64,
    pub cache_bytes: u64,
    pub kind: GantryDeviceKind,
    /// The `GANTRY_IMAGE_*` bits that `load_image` accepts.
    pub image_kinds: u32,
    /// The PCI vendor, or zero.
    pub vendor_id: u32,
    pub compute_units: u32,
    pub clock_mhz: u32,
    /// The most work-items in one group.
    pub max_group_size: u32,
    /// The most work-items along each dimension of a group.
    pub max_group_extent: [u32; 3],
    /// How many 32-bit lanes execute together: the vector, warp or wave width.
    pub lanes: u32,
}
