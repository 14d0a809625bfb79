//! The table that a plugin exports.

use core::ffi::{c_char, c_void};

use crate::{
    GantryCopy, GantryDeviceInfo, GantryExtensionId, GantryHost, GantryImage, GantryKernelInfo,
    GantryLaunch, GantryMemoryKind, GantryStatus,
};

/// A plugin's hooks. A plugin is a shared library named `libgantry_plugin_NAME.so` that exports
/// `gantry_plugin_query`. It is never unloaded.
///
/// Rules for every hook:
/// - It may be called on any thread, at the same time as other hooks, unless it says otherwise.
///   The host holds no lock that another queue, another device or the process's exit needs.
/// - It returns `GANTRY_OK`, or a failure as `GantryStatus` describes, in which case its outputs
///   are ignored. It never unwinds or ends the process, and installs no exit or signal handler.
/// - Unless it is `wait`, it does not wait for operations: a kernel may be waiting for this very
///   thread. Where a driver's call would wait, make it on a thread of your own.
/// - Pointer arguments belong to the host and are valid during the call. Handles and addresses
///   that a hook returns belong to the plugin; the host gives each back once, after its last use,
///   unless the device is lost or the process exits first.
///
/// A queue runs its *operations* in order. Each successful `run`, `copy`, `fill` or `queue_wait`
/// adds one, as does a graph's `run`, and they are numbered from 1. Those hooks are never called at the
/// same time for one queue. An operation that fails after its hook has returned loses the device.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = PluginRef, prefix_fields = PluginPrefix))))]
pub struct GantryPlugin {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    pub abi_major: u32,
    pub abi_minor: u32,

    /// Required. Finds the devices; called once, before any other hook. Failure means that there
    /// are none, and its cause is shown to the user: say what is missing.
    pub init: Option<
        unsafe extern "C" fn(
            host: *const GantryHost,
            out_plugin: *mut *mut c_void,
            out_device_count: *mut u32,
        ) -> GantryStatus,
    >,
    /// Required. The last hook, called once at exit if `init` succeeded and no hook is stuck.
    pub fini: Option<unsafe extern "C" fn(plugin: *mut c_void) -> GantryStatus>,
    /// Required. Describes a device without starting it. `out_info` is zeroed apart from its
    /// `struct_size`. Failure means that this device is absent, for the cause given.
    pub device_describe: Option<
        unsafe extern "C" fn(
            plugin: *mut c_void,
            index: u32,
            out_info: *mut GantryDeviceInfo,
        ) -> GantryStatus,
    >,
    /// Required. Starts a device on its first use; called at most once for each. Failure makes the
    /// device absent. `token` names it to the services of `GantryHost`, and is valid for ever.
    pub device_init: Option<
        unsafe extern "C" fn(
            plugin: *mut c_void,
            index: u32,
            token: *const c_void,
            out_device: *mut *mut c_void,
        ) -> GantryStatus,
    >,
    /// Required. Called once at exit for each device that started and is not lost, when none of its
    /// other hooks is running. Memory, images and queues may remain, and work may be running: do
    /// not wait for it, or free what it uses. The vendor's library may have shut down already.
    pub device_fini: Option<unsafe extern "C" fn(device: *mut c_void) -> GantryStatus>,

    /// Required. Allocates `size` bytes, never zero. A device whose memory has no lasting address
    /// makes up ranges that do not overlap, and translates them in `copy` and `run`.
    pub allocate: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            kind: GantryMemoryKind,
            size: u64,
            out_address: *mut u64,
        ) -> GantryStatus,
    >,
    /// Required. Frees an allocation that no unfinished operation uses. `kind` and `size` are as
    /// they were for `allocate`.
    pub free: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            kind: GantryMemoryKind,
            size: u64,
            address: u64,
        ) -> GantryStatus,
    >,

    /// Required. Loads an image of a kind that the device lists. A bad image is `GANTRY_FAILED`.
    pub load_image: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            image: *const GantryImage,
            out_module: *mut *mut c_void,
        ) -> GantryStatus,
    >,
    /// Required. Unloads an image that no unfinished operation uses.
    pub unload_image:
        Option<unsafe extern "C" fn(device: *mut c_void, module: *mut c_void) -> GantryStatus>,
    /// Required. Finds a kernel by its name in the source, or returns `GANTRY_NOT_FOUND`.
    /// `out_info` is zeroed apart from its `struct_size`. The host asks until it has found a name.
    pub find_kernel: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            module: *mut c_void,
            name: *const c_char,
            out_info: *mut GantryKernelInfo,
        ) -> GantryStatus,
    >,

    /// Required. Creates a queue. `flags` holds `GANTRY_QUEUE_*` bits.
    pub queue_create: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            flags: u32,
            out_queue: *mut *mut c_void,
        ) -> GantryStatus,
    >,
    /// Required. Destroys a queue whose operations have all completed.
    pub queue_destroy:
        Option<unsafe extern "C" fn(device: *mut c_void, queue: *mut c_void) -> GantryStatus>,
    /// Required. Adds a kernel launch to a queue.
    pub run: Option<
        unsafe extern "C" fn(queue: *mut c_void, launch: *const GantryLaunch) -> GantryStatus,
    >,
    /// Required. Adds a copy to a queue.
    pub copy:
        Option<unsafe extern "C" fn(queue: *mut c_void, copy: *const GantryCopy) -> GantryStatus>,
    /// Required. Starts any operations held back, then waits until `target` of them have completed
    /// or `timeout_ns` has passed, and stores how many have. Either way the result is `GANTRY_OK`;
    /// any failure loses the device. A zero timeout polls. `flags` holds `GANTRY_WAIT_*` bits.
    /// Several threads may wait on one queue while another adds to it.
    pub wait: Option<
        unsafe extern "C" fn(
            queue: *mut c_void,
            target: u64,
            timeout_ns: u64,
            flags: u32,
            out_completed: *mut u64,
        ) -> GantryStatus,
    >,

    /// Optional. Finds a variable of an image, or returns `GANTRY_NOT_FOUND`. Its address is good
    /// for `copy`. Without this hook, no variable is found.
    pub find_global: Option<
        unsafe extern "C" fn(
            device: *mut c_void,
            module: *mut c_void,
            name: *const c_char,
            out_address: *mut u64,
            out_size: *mut u64,
        ) -> GantryStatus,
    >,
    /// Optional. Adds an operation that repeats a pattern over `size` bytes. The pattern's size is
    /// a power of two up to 128 that divides `size`. Without this hook, the host uses copies.
    pub fill: Option<
        unsafe extern "C" fn(
            queue: *mut c_void,
            address: u64,
            size: u64,
            pattern: *const u8,
            pattern_size: usize,
        ) -> GantryStatus,
    >,
    /// Optional. Adds an operation that completes once `other`, a queue of the same device, has
    /// completed `target` operations, all added already. Without it, the host waits instead.
    pub queue_wait: Option<
        unsafe extern "C" fn(queue: *mut c_void, other: *mut c_void, target: u64) -> GantryStatus,
    >,
    /// Optional. When a completed operation started and ended, in nanoseconds of `CLOCK_MONOTONIC`;
    /// see `GANTRY_QUEUE_TIMED` and `GANTRY_LAUNCH_TIMED`. Calls for one queue never overlap, and
    /// `operation` never decreases, so earlier records may be dropped. Without it, the host uses its
    /// own times.
    pub timing: Option<
        unsafe extern "C" fn(
            queue: *mut c_void,
            operation: u64,
            out_start_ns: *mut u64,
            out_end_ns: *mut u64,
        ) -> GantryStatus,
    >,
    /// Optional. The host has given up on a device that hangs. Start no further operation, since
    /// the memory that it names may be gone, and return at once. No other hook follows.
    pub device_abandon: Option<unsafe extern "C" fn(device: *mut c_void) -> GantryStatus>,
    /// Optional. The host is about to add to a queue, and may later wait for just the operations
    /// that are in it now. Elsewhere, a `wait` may last until later operations have completed too,
    /// so a plugin need not pay for a completion signal after each. Never called at the same time
    /// as a hook that adds to this queue.
    pub mark: Option<unsafe extern "C" fn(queue: *mut c_void) -> GantryStatus>,
    /// Optional. Limits a new queue to `count` compute units, preferably those from `first` on.
    /// Called before any operation is added. Without it, the device cannot be partitioned.
    pub queue_limit:
        Option<unsafe extern "C" fn(queue: *mut c_void, first: u32, count: u32) -> GantryStatus>,
    /// Optional. A device's table for an extension, or null if it has none. The table stays valid
    /// until `fini`. Called once for each id, after `device_describe`.
    pub find_extension: Option<
        unsafe extern "C" fn(
            plugin: *mut c_void,
            index: u32,
            id: GantryExtensionId,
        ) -> *const c_void,
    >,
}

unsafe extern "C" {
    /// The one function that a plugin exports. It has no side effects, and returns a table that
    /// lives for ever, or null if the plugin cannot serve a host of this major version.
    pub fn gantry_plugin_query(host_major: u32) -> *const GantryPlugin;
}
