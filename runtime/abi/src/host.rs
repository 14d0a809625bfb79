//! The services that the host offers a plugin.

use core::ffi::{c_char, c_void};

use crate::{GantryBytes, GantryStatus};

/// How much a message matters. `GANTRY_LOG` selects the levels that are shown.
pub type GantryLogLevel = u32;
pub const GANTRY_LOG_ERROR: GantryLogLevel = 1;
pub const GANTRY_LOG_WARNING: GantryLogLevel = 2;
pub const GANTRY_LOG_INFO: GantryLogLevel = 3;
pub const GANTRY_LOG_DEBUG: GantryLogLevel = 4;

/// The host's services. The table lives as long as the process. Any thread may call any service,
/// none calls back into the plugin, and strings are copied.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = HostRef, prefix_fields = HostPrefix))))]
pub struct GantryHost {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    pub abi_major: u32,
    pub abi_minor: u32,
    /// Gives the cause of the failure that the hook on this thread is about to return.
    pub set_error: Option<unsafe extern "C" fn(message: *const c_char)>,
    /// Writes a message, if the user asked for its level. Plugins print nothing themselves.
    pub log: Option<unsafe extern "C" fn(level: GantryLogLevel, message: *const c_char)>,
    /// Reports `GANTRY_DEVICE_LOST` from outside a hook, such as from a driver's error callback.
    /// `token` is the one given to `device_init`.
    pub device_lost: Option<unsafe extern "C" fn(token: *const c_void, cause: *const c_char)>,
    /// Maps and relocates an object for the host's processor. On failure it has called `set_error`.
    pub object_load: Option<
        unsafe extern "C" fn(
            data: *const u8,
            size: usize,
            out_object: *mut *mut c_void,
        ) -> GantryStatus,
    >,
    /// The address of a symbol that the object defines, or null. `out_size` may be null.
    pub object_symbol: Option<
        unsafe extern "C" fn(
            object: *mut c_void,
            name: *const c_char,
            out_size: *mut u64,
        ) -> *mut c_void,
    >,
    /// Unmaps an object. None of its code may be running.
    pub object_unload: Option<unsafe extern "C" fn(object: *mut c_void)>,
    /// Stores bytes in the user's kernel cache, if there is one. The key must hold everything
    /// that they depend on: the plugin's name, the driver's version, the input.
    pub cache_store: Option<unsafe extern "C" fn(key: GantryBytes, value: GantryBytes)>,
    /// What was stored under a key, checked to be whole; `data` is null if there is nothing.
    pub cache_load: Option<unsafe extern "C" fn(key: GantryBytes) -> GantryBytes>,
    /// Frees what `cache_load` found.
    pub cache_release: Option<unsafe extern "C" fn(value: GantryBytes)>,
    /// A thread of the plugin's asks to enter the driver, or to touch an operation's memory. It may
    /// if the result is `GANTRY_OK`, and then calls `work_end` soon: the device's loss and the
    /// process's exit wait for that. After a refusal, hooks have to do whatever is still needed.
    pub work_begin: Option<unsafe extern "C" fn(token: *const c_void) -> GantryStatus>,
    /// Ends what a successful `work_begin` has begun.
    pub work_end: Option<unsafe extern "C" fn(token: *const c_void)>,
}
