//! Device code, and how each kind is called.

use core::ffi::{c_char, c_void};

use crate::GantryGrid;

/// The format of an image. Each is one bit, so that a device can list several.
///
/// Gantry's compiler produces object, PTX, AMDGPU, SPIR-V, bitcode and zebin images. Their kernels
/// take an *argument block*: the source's parameters in order, each at its natural alignment. A
/// global or constant pointer is an 8-byte device address, and a local pointer is an 8-byte offset
/// into the group's dynamic local memory, a multiple of 128.
///
/// An image marked `GANTRY_IMAGE_FLAG_FOREIGN` comes from another compiler. Its argument block is
/// a list of 8-byte parameters, and the kernel receives those and nothing else.
pub type GantryImageKind = u32;

/// An x86-64 relocatable ELF object; `GantryHost.object_load` loads one. For a kernel NAME it
/// defines the `GantryObjectKernel` `__gantry_kernel_NAME`. The architecture is `x86-64`,
/// `x86-64-v2`, `x86-64-v3` or `x86-64-v4`.
pub const GANTRY_IMAGE_X86_OBJECT: GantryImageKind = 1;
/// An ELF shared object for the host, always foreign. Each load has its own variables. A kernel
/// is an exported function, called once for each launch, with every parameter in integer class.
/// The grid is ignored.
pub const GANTRY_IMAGE_SHARED_OBJECT: GantryImageKind = 2;
/// A function of the running program, always foreign: the one part's `data` is its address. It is
/// found under any name and called like a kernel of a shared object, but only on a thread of the
/// plugin's, so that it inherits nothing from the caller's. `GANTRY_LAUNCH_ON_ANY_THREAD` lifts that.
pub const GANTRY_IMAGE_HOST_FUNCTION: GantryImageKind = 4;
/// PTX text, with or without a final NUL. Several parts are linked together. Unless foreign, the
/// entry `gantry_kernel_NAME` takes two byte arrays by value: the `GantryGrid`, then the argument
/// block, which is left out if empty. Dynamic local memory is the launch's dynamic shared memory.
/// A group's id is its block index plus `first_group`, and its own size is the block's, so a grid
/// that is too large, or has partial groups, runs as several launches. If the image has a variable
/// `gantry_waits_NAME`, the kernel begins with `griddepcontrol.wait`, and so may be launched with
/// programmatic stream serialisation.
pub const GANTRY_IMAGE_PTX: GantryImageKind = 8;
/// A cubin or fat binary, called like PTX.
pub const GANTRY_IMAGE_CUBIN: GantryImageKind = 16;
/// An AMDGPU code object. Unless foreign, the explicit arguments of `gantry_kernel_NAME` are the
/// `GantryGrid` and, at offset 128, the argument block. Dynamic local memory follows the static.
/// Large grids and partial groups run as several launches, as for PTX. A kernel with local memory
/// keeps its first 128 bytes empty, so that nothing is at `NULL`; report sizes without them.
/// A kernel may have faster entries, which a plugin may ignore. One with `.device` after its name
/// needs every `GANTRY_PARAMETER_ADDRESS` to be zero or in coarse-grained memory. One that ends in
/// `.small` takes only the smaller groups that its metadata states. A sub-group is a wave. The
/// feature `generic=NAME`, such as `gfx11-generic`, names a processor whose code the device also runs.
pub const GANTRY_IMAGE_AMDGPU: GantryImageKind = 32;
/// A SPIR-V 1.0 module for the OpenCL environment. The entry `gantry_kernel_NAME` takes two
/// pointers. The first is to constant memory, aligned to 128 bytes, that holds the `GantryGrid`
/// and, at offset 128, the argument block. The second is to the dynamic local memory. A group's
/// id is its `WorkgroupId` plus `first_group`, and its own size is the `WorkgroupSize`, so partial
/// groups run as several launches. The device's compiler has to optimise the module, and needs:
/// - `Physical64` addressing, in which the block's addresses are global or constant pointers;
/// - the capabilities `Kernel`, `Addresses`, `Linkage`, `Int8`, `Int16`, `Int64`, `Vector16` and
///   `GenericPointer`, and the instructions of `OpenCL.std`;
/// - `Float64`, `Int64Atomics` and `Float16`, for programs that use those features;
/// - if `GantryTargetExtension` has `sub_group_sizes`, for programs that use sub-groups: SPIR-V 1.3,
///   with `SubgroupDispatch`, `GroupNonUniformBallot` and `GroupNonUniformShuffle`.
///
/// Images and `printf` need nothing. `restrict` becomes `NoAlias` on the parameters of
/// a function that the entry calls. A required group size becomes `LocalSize`, or `LocalSizeHint` if
/// groups may be partial. Relaxed math becomes `FPFastMathMode`, and lifts `ContractionOff`.
pub const GANTRY_IMAGE_SPIRV: GantryImageKind = 64;
/// Unoptimised LLVM 22 bitcode for `spir64`, with Gantry's built-in functions linked in. A kernel
/// keeps its name and parameters, which `GantryImage.kernels` places in the argument block. The
/// address spaces are 0 private, 1 global, 2 constant, 3 local and 4 generic. The plugin supplies
/// LLVM's target-independent intrinsics, and these functions:
/// - `get_global_id`, `get_global_size`, `get_global_offset`, `get_local_id`, `get_local_size`,
///   `get_enqueued_local_size`, `get_group_id`, `get_num_groups`, `get_work_dim` and `barrier`,
///   mangled as in OpenCL C;
/// - `__gantry_printf_buffer()`, which gives `GantryGrid.printf_buffer` as a global pointer.
///
/// A sub-group is a run of work-items by their local linear ids. If `GantryTargetExtension` gives it
/// more than one, the plugin also supplies these. Each value is a `uint`, and `lanes` is a bit mask
/// of the work-items that make the call together:
/// - `__gantry_active_lanes()`: the lanes that make this call together;
/// - `__gantry_ballot(lanes, predicate)`: the lanes whose predicate is not zero;
/// - `__gantry_shuffle(lanes, value, source)`: the value of the lane `source`;
/// - `__gantry_sync_lanes(lanes)`: a barrier and a memory fence, with no result.
pub const GANTRY_IMAGE_BITCODE: GantryImageKind = 128;
/// What Intel's compiler makes of the SPIR-V image, with stateless addressing. The architecture is
/// a device of `ocloc`, such as `skl`. The feature `ocloc=PATH` names that library, and `igc=PATH` the
/// compiler that it opens. A sub-group is a thread, with 16 lanes unless a kernel requires 8 or 32.
pub const GANTRY_IMAGE_ZEBIN: GantryImageKind = 256;
/// One of clang's OpenMP images, unchanged and always foreign, that `GantryNativeImageExtension`
/// has asked for.
pub const GANTRY_IMAGE_NATIVE: GantryImageKind = 512;
/// As `GANTRY_IMAGE_X86_OBJECT`, for AArch64. The architecture is `aarch64`.
pub const GANTRY_IMAGE_AARCH64_OBJECT: GantryImageKind = 1024;

/// The image was not made by Gantry's compiler; see `GantryImageKind`.
pub const GANTRY_IMAGE_FLAG_FOREIGN: u32 = 1;
/// The host can do without the image, as it can without a faster version of a kernel. If loading
/// it now would hold other work up, `load_image` or `find_kernel` returns `GANTRY_BUSY`, and the
/// host tries again later.
pub const GANTRY_IMAGE_FLAG_OPTIONAL: u32 = 2;

/// Bytes owned by the caller.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
pub struct GantryBytes {
    pub data: *const u8,
    pub size: usize,
}

/// An image to load. Its memory is valid only during `load_image`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = ImageRef, prefix_fields = ImagePrefix))))]
pub struct GantryImage {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    /// One part, unless the kind allows more.
    pub parts: *const GantryBytes,
    pub part_count: usize,
    pub kind: GantryImageKind,
    /// `GANTRY_IMAGE_FLAG_*` bits.
    pub flags: u32,
    /// Null, or space-separated options for the device's own compiler: those that
    /// `GantryLanguageExtension` has asked for, `-cl-opt-disable`, and for SPIR-V
    /// `-cl-fp32-correctly-rounded-divide-sqrt` if some float operation needs that.
    pub options: *const c_char,
    /// The image's kernels. A foreign image lists none.
    pub kernels: *const GantryKernelLayout,
    pub kernel_count: usize,
    /// Adds text to the program's build log, whether or not the load succeeds. Call it with
    /// `log_user`, on any thread.
    pub log: Option<unsafe extern "C" fn(user: *mut c_void, text: *const c_char)>,
    pub log_user: *mut c_void,
}

/// Where a kernel's parameters lie in its argument block.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
pub struct GantryKernelLayout {
    /// Its name in the source.
    pub name: *const c_char,
    pub parameters: *const GantryParameter,
    pub parameter_count: usize,
}

/// What the argument block holds for a parameter.
pub type GantryParameterKind = u32;
/// The bytes of a scalar, vector, struct or sampler.
pub const GANTRY_PARAMETER_VALUE: GantryParameterKind = 0;
/// A device address, or zero. For an image, more bytes follow it, and the whole is passed by value.
pub const GANTRY_PARAMETER_ADDRESS: GantryParameterKind = 1;
/// An offset into the group's dynamic local memory.
pub const GANTRY_PARAMETER_LOCAL: GantryParameterKind = 2;

/// One parameter of a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
pub struct GantryParameter {
    pub kind: GantryParameterKind,
    pub offset: u32,
    pub size: u32,
}

/// What `find_kernel` says about a kernel. A zero limit or preference means the device's.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = KernelInfoRef, prefix_fields = KernelInfoPrefix))))]
pub struct GantryKernelInfo {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    /// Passed to `run`. Valid until the image is unloaded.
    pub handle: *mut c_void,
    pub static_local_bytes: u64,
    /// Private memory for each work-item.
    pub private_bytes: u64,
    pub max_group_size: u32,
    /// Groups run best when their first dimension is a multiple of this.
    pub group_multiple: u32,
    /// The number of work-items to aim for when the program leaves the group size open.
    pub preferred_group_size: u32,
    /// Registers for each work-item, where the device counts them.
    pub registers: u32,
}

/// Consecutive groups along the first dimension.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
pub struct GantryGroupRun {
    /// The id of the first group.
    pub first: [u64; 3],
    /// How many groups to run: at least one, and not past the end of the row.
    pub count: u64,
}

/// A kernel of an object for the host's processor.
///
/// Each thread that runs it needs its own scratch memory, aligned to 128 bytes and of any content.
/// That holds the dynamic local memory at offset 0, which is rounded up to a multiple of 128, and
/// then `group_bytes + item_bytes * items` of workspace. `items` is the product of the group's
/// three sizes, after the first is rounded up to a multiple of `lanes`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = ObjectKernelRef, prefix_fields = ObjectKernelPrefix))))]
pub struct GantryObjectKernel {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    /// Runs whole groups, one after another. `arguments` is aligned to 128 bytes and not written.
    /// The floating-point control register must be in its default state, unless a flag says otherwise.
    pub entry: Option<
        unsafe extern "C" fn(
            arguments: *const u8,
            grid: *const GantryGrid,
            groups: *const GantryGroupRun,
            dynamic_local: *mut u8,
            workspace: *mut u8,
        ),
    >,
    /// Workspace for a group: static local memory and large private data.
    pub group_bytes: u64,
    /// Workspace for each work-item: what it keeps across barriers.
    pub item_bytes: u64,
    /// The part of `group_bytes` that the source declares as local memory.
    pub static_local_bytes: u64,
    /// How many work-items run at once; 1 if the kernel is not vectorised.
    pub lanes: u32,
    /// `GANTRY_KERNEL_*` bits.
    pub flags: u32,
    /// Optional. As `entry`, but runs one work-item at a time, which suits groups one item wide.
    pub scalar_entry: Option<
        unsafe extern "C" fn(
            arguments: *const u8,
            grid: *const GantryGrid,
            groups: *const GantryGroupRun,
            dynamic_local: *mut u8,
            workspace: *mut u8,
        ),
    >,
}

/// The kernel cannot observe its group (no barrier, local memory, local or group ids or sizes), so
/// it may be run with any `local_size` and the matching `group_count`, even above the device's limit.
pub const GANTRY_KERNEL_IGNORES_GROUPS: u32 = 1;
/// A hint: its lanes run along the second dimension, not the first.
pub const GANTRY_KERNEL_VECTORS_ALONG_Y: u32 = 2;
/// Retired, and never set: the host's autotuner chooses the number of lanes.
pub const GANTRY_KERNEL_HAS_RIVAL_ENTRIES: u32 = 4;
/// A hint: the kernel has no loop, so its arguments cannot make a work-item take much longer.
pub const GANTRY_KERNEL_HAS_NO_LOOPS: u32 = 8;
/// A hint: it may run with denormal numbers flushed to zero, which is much faster on such data.
pub const GANTRY_KERNEL_MAY_FLUSH_DENORMALS: u32 = 16;

/// The most stack that the entry of a `GantryObjectKernel` uses.
pub const GANTRY_OBJECT_STACK_BYTES: usize = 524288;
