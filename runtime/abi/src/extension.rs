//! Typed extensions: tables that a device may offer beside its plugin's hooks.

use core::ffi::{c_char, c_void};

use crate::{GantryBytes, GantryLaunch, GantryStatus};

/// Names a table for `find_extension`. Every table starts with `struct_size` and may grow. The
/// rules for hooks apply to its functions, and those of `GantryDeviceInfo` to its strings. An absent
/// table means the same as one of zeros.
pub type GantryExtensionId = u32;
/// `GantryMemoryExtension`.
pub const GANTRY_EXTENSION_MEMORY: GantryExtensionId = 1;
/// `GantryTargetExtension`.
pub const GANTRY_EXTENSION_TARGET: GantryExtensionId = 2;
/// `GantryIdentityExtension`.
pub const GANTRY_EXTENSION_IDENTITY: GantryExtensionId = 3;
/// `GantryLanguageExtension`.
pub const GANTRY_EXTENSION_LANGUAGE: GantryExtensionId = 4;
/// `GantryNativeImageExtension`.
pub const GANTRY_EXTENSION_NATIVE_IMAGE: GantryExtensionId = 5;
/// `GantryTextureExtension`.
pub const GANTRY_EXTENSION_TEXTURE: GantryExtensionId = 6;
/// `GantryInteropExtension`.
pub const GANTRY_EXTENSION_INTEROP: GantryExtensionId = 7;
/// `GantryGraphExtension`.
pub const GANTRY_EXTENSION_GRAPH: GantryExtensionId = 8;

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
/// `allocate` accepts `GANTRY_MEMORY_MANAGED`.
pub const GANTRY_MEMORY_CAN_MANAGE: u64 = 2;

/// Kernels must also reach the range, at the host's address, as if it were `GANTRY_MEMORY_SHARED`.
pub const GANTRY_PIN_FOR_KERNELS: u32 = 1;

/// Facts about how a device runs kernels. Zero stands for what holds for its kind of image.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryTargetExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// `GANTRY_TARGET_*` bits.
    pub flags: u64,
    /// The work-items in a sub-group: a power of two up to 32. PTX needs 32, and bitcode takes any;
    /// see `GANTRY_IMAGE_BITCODE`. SPIR-V takes it with `sub_group_sizes`. Other images ignore it.
    pub sub_group_size: u32,
    /// The largest argument block that `run` takes: at least 3,840 bytes, which OpenCL programs are
    /// promised. A kernel with a larger one fails to build.
    pub max_argument_bytes: u32,
    /// For SPIR-V: the sum of the sizes that a kernel may require, such as 8 + 16 + 32. Each is a
    /// power of two up to 32, and `sub_group_size` is among them. Zero gives sub-groups of one.
    pub sub_group_sizes: u64,
}

/// The driver ends a kernel that runs for more than a few seconds. `gantry doctor` says so.
pub const GANTRY_TARGET_HAS_TIME_LIMIT: u64 = 1;
/// The device's compiler obeys `-cl-fp32-correctly-rounded-divide-sqrt` in `GantryImage.options`.
pub const GANTRY_TARGET_CAN_DIVIDE_EXACTLY: u64 = 2;
/// Kernels and copies reach all of the host's memory at its own addresses, if more slowly than the
/// device's. OpenMP's `requires unified_shared_memory` needs this.
pub const GANTRY_TARGET_REACHES_HOST_MEMORY: u64 = 4;
/// Unless `GANTRY_DEVICES` names it, the device is left out if another plugin offers one at the same
/// `pci_address`.
pub const GANTRY_TARGET_IS_FALLBACK: u64 = 8;
/// The host and a running kernel must not use one `GANTRY_MEMORY_SHARED` allocation at the same
/// time. OpenCL then offers only coarse-grained shared virtual memory.
pub const GANTRY_TARGET_LACKS_COHERENCE: u64 = 16;
/// No address of `GANTRY_MEMORY_DEVICE` is also one of the host's, or of another device. Without
/// this, OpenCL's device allocations lie in `GANTRY_MEMORY_SHARED`.
pub const GANTRY_TARGET_HAS_UNIQUE_ADDRESSES: u64 = 32;

/// What tells a device apart from others of its model, and its vendor's own queries.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryIdentityExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// The same in every process and API, or zeros. It serves `cl_khr_device_uuid`.
    pub uuid: [u8; 16],
    /// Null if unknown. It serves `cl_khr_pci_bus_info`.
    pub pci_address: *const GantryPciAddress,
    /// Answers to parameters of `clGetDeviceInfo`. One that Gantry knows itself is ignored.
    pub queries: *const GantryQuery,
    pub query_count: usize,
}

/// A place on the PCI bus.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GantryPciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

/// The answer to one of a vendor's queries.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryQuery {
    /// Such as `CL_DEVICE_WARP_SIZE_NV`.
    pub parameter: u64,
    /// Exactly what the application gets, so a string includes its NUL.
    pub answer: GantryBytes,
}

/// Changes to the OpenCL C that Gantry offers on a device.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryLanguageExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// `GANTRY_DECLINE_*` bits. The device no longer reports these features, and their macros are
    /// not defined. Gantry's built-in functions may still use them in an image.
    pub declined: u64,
    /// Space-separated names of further extensions. The device lists each, and each defines a macro.
    pub extensions: *const c_char,
    /// OpenCL C that is read before each program, in that program's version of the language. Define
    /// built-in functions here with the attribute `internal_linkage`, so that only those in use are
    /// compiled: `static` needs OpenCL C 1.2.
    pub built_ins: *const c_char,
    /// Space-separated prefixes of further build options, such as `-cl-acme-`. Such an option
    /// reaches `GantryImage.options` from the call that makes the executable.
    pub option_prefixes: *const c_char,
}

/// Images and samplers.
pub const GANTRY_DECLINE_IMAGES: u64 = 1;
/// Arithmetic in half precision.
pub const GANTRY_DECLINE_FP16: u64 = 2;
/// The generic address space of OpenCL C 3.0.
pub const GANTRY_DECLINE_GENERIC_ADDRESS_SPACE: u64 = 4;
/// Sub-groups, with all their extensions.
pub const GANTRY_DECLINE_SUB_GROUPS: u64 = 8;
/// `work_group_reduce_add` and its kin.
pub const GANTRY_DECLINE_WORK_GROUP_COLLECTIVES: u64 = 16;
/// Program-scope variables in global memory.
pub const GANTRY_DECLINE_GLOBAL_VARIABLES: u64 = 32;

/// Says which of clang's OpenMP images are `GANTRY_IMAGE_NATIVE` for this device. Only an image for
/// an architecture that Gantry does not know can be one.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryNativeImageExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// The target triple of the LLVM bitcode that the device takes, or null.
    pub bitcode_triple: *const c_char,
    /// The `e_machine` of the 64-bit ELF files that it takes, or zero.
    pub elf_machine: u32,
    /// `GANTRY_NATIVE_*` bits.
    pub flags: u32,
}

/// The images hold clang's runtime for GPUs: a kernel NAME has the variable `NAME_kernel_environment`,
/// and runs on a grid of teams and threads. Without this bit a kernel runs once, and starts its own.
pub const GANTRY_NATIVE_HAS_GPU_RUNTIME: u32 = 1;

/// Hardware that filters two-dimensional images in place. Only `GANTRY_IMAGE_PTX` code uses it, and
/// takes a texture for a texture object.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryTextureExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// Makes a texture over pixels in an allocation. It takes coordinates in pixels, clamps them to
    /// the edge, filters linearly, and gives the channels as floats, in the order of memory. If the
    /// hardware cannot take this layout, succeed with a texture of zero: kernels then do the filtering.
    pub create: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            address: u64,
            layout: *const GantryTextureLayout,
            texture: *mut u64,
        ) -> GantryStatus,
    >,
    /// Destroys a texture that no unfinished launch uses. Required with `create`.
    pub destroy: Option<unsafe extern "C" fn(device: *mut c_void, texture: u64) -> GantryStatus>,
}

/// Where the pixels of a texture lie, and what they hold.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GantryTextureLayout {
    /// Bytes from one row to the next.
    pub row_pitch: u64,
    pub width: u32,
    pub height: u32,
    /// 1, 2 or 4.
    pub channels: u32,
    pub channel_type: GantryChannelType,
}

/// How a channel stores its value. Refuse one that you do not know with a texture of zero.
pub type GantryChannelType = u32;
/// An unsigned byte that stands for 0 to 1.
pub const GANTRY_CHANNEL_UNORM8: GantryChannelType = 1;
pub const GANTRY_CHANNEL_UNORM16: GantryChannelType = 2;
/// A signed byte that stands for -1 to 1.
pub const GANTRY_CHANNEL_SNORM8: GantryChannelType = 3;
pub const GANTRY_CHANNEL_SNORM16: GantryChannelType = 4;
pub const GANTRY_CHANNEL_HALF: GantryChannelType = 5;
pub const GANTRY_CHANNEL_FLOAT: GantryChannelType = 6;

/// The vendor's own handles, with which a program calls that vendor's libraries. All functions are
/// required. A native queue holds only the program's work, and the host orders that by waiting.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryInteropExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// Bit N says that the handles suit the foreign runtime with OpenMP's number N, such as 1 for CUDA.
    pub runtimes: u64,
    /// Gives the handles of the device and of its context.
    pub handles: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            native_device: *mut u64,
            native_context: *mut u64,
        ) -> GantryStatus,
    >,
    /// Makes the device the one that the vendor's libraries use on the calling thread.
    pub make_current: Option<unsafe extern "C" fn(device: *mut c_void) -> GantryStatus>,
    /// Makes a native queue, whose handle is not zero.
    pub queue_create:
        Option<unsafe extern "C" fn(device: *mut c_void, queue: *mut u64) -> GantryStatus>,
    /// Gives 1 if a native queue has no unfinished work, and otherwise 0. The program may have made
    /// the queue itself. Zero stands for the one that the vendor's libraries use by default.
    pub queue_is_idle: Option<
        unsafe extern "C" fn(device: *mut c_void, queue: u64, is_idle: *mut u32) -> GantryStatus,
    >,
    /// Destroys a queue from `queue_create`.
    pub queue_destroy:
        Option<unsafe extern "C" fn(device: *mut c_void, queue: u64) -> GantryStatus>,
}

/// Runs a recorded list of launches as one operation, for a driver that is quicker that way. Without
/// it, the host gives them to `run` one by one. All functions are required.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GantryGraphExtension {
    /// The size of this struct as its writer knows it.
    pub struct_size: usize,
    /// Makes a graph of 1 to `GANTRY_GRAPH_MAX_LAUNCHES` launches, which never changes. Copy what you
    /// need of them. `earlier` is null, or a live graph that this one supersedes and mostly equals:
    /// the two may share the driver's objects, but `earlier` may still be run.
    /// To decline, succeed with a null graph. After `GANTRY_BUSY`, the host asks again at the next run.
    pub create: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            launches: *const *const GantryLaunch,
            count: usize,
            earlier: *mut c_void,
            graph: *mut *mut c_void,
        ) -> GantryStatus,
    >,
    /// Adds one operation to a queue, which runs the graph's launches in order. The graph may be
    /// unfinished in this queue or in others, and no queue may wait for another because of that.
    pub run: Option<unsafe extern "C" fn(queue: *mut c_void, graph: *mut c_void) -> GantryStatus>,
    /// Destroys a graph that no unfinished operation runs. Its kernels are still loaded.
    pub destroy:
        Option<unsafe extern "C" fn(device: *mut c_void, graph: *mut c_void) -> GantryStatus>,
}

/// The host cuts a longer recording into several graphs.
pub const GANTRY_GRAPH_MAX_LAUNCHES: u32 = 256;
