//! The ABI's structs, with Rust's slices and strings.

use std::borrow::Cow;
use std::ffi::{CString, c_char, c_void};
use std::sync::Mutex;
use std::time::Duration;

use gantry_abi::*;

/// A device's description. [`GantryDeviceInfo`] explains each field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct DeviceInfo {
    pub name: String,
    pub vendor: String,
    pub driver_version: String,
    pub architecture: String,
    pub features: String,
    pub kind: GantryDeviceKind,
    pub capabilities: GantryCapabilities,
    pub image_kinds: u32,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub local_memory_bytes: u64,
    pub cache_bytes: u64,
    pub vendor_id: u32,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub max_group_size: u32,
    pub max_group_extent: [u32; 3],
    pub lanes: u32,
}

impl DeviceInfo {
    /// The strings are leaked: the host asks once, and may read them until exit.
    pub(crate) fn into_raw(self) -> GantryDeviceInfo {
        GantryDeviceInfo {
            name: keep(self.name),
            vendor: keep(self.vendor),
            driver_version: keep(self.driver_version),
            architecture: keep(self.architecture),
            features: keep(self.features),
            kind: self.kind,
            capabilities: self.capabilities,
            image_kinds: self.image_kinds,
            memory_bytes: self.memory_bytes,
            max_allocation_bytes: self.max_allocation_bytes,
            local_memory_bytes: self.local_memory_bytes,
            cache_bytes: self.cache_bytes,
            vendor_id: self.vendor_id,
            compute_units: self.compute_units,
            clock_mhz: self.clock_mhz,
            max_group_size: self.max_group_size,
            max_group_extent: self.max_group_extent,
            lanes: self.lanes,
            ..GantryDeviceInfo::empty()
        }
    }
}

/// A string that lasts as long as the plugin, and that leak checkers can still reach.
pub(crate) fn keep(text: String) -> *const c_char {
    static KEPT: Mutex<Vec<CString>> = Mutex::new(Vec::new());
    crate::lock(&KEPT).push_mut(c_text(&text)).as_ptr()
}

pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// What a kernel needs and prefers. [`GantryKernelInfo`] explains each field.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct KernelInfo {
    pub static_local_bytes: u64,
    pub private_bytes: u64,
    pub max_group_size: u32,
    pub group_multiple: u32,
    pub preferred_group_size: u32,
    pub registers: u32,
}

/// Device code to load.
#[derive(Debug)]
#[non_exhaustive]
pub struct Image<'a> {
    /// Its format, one of those that the device lists.
    pub kind: GantryImageKind,
    /// It was not made by Gantry's compiler, so its kernels take a plain list of parameters.
    pub is_foreign: bool,
    /// The host can do without it; see [`GANTRY_IMAGE_FLAG_OPTIONAL`].
    pub is_optional: bool,
    /// At least one; more only where the kind allows.
    pub parts: Vec<&'a [u8]>,
    /// For the device's own compiler; see [`GantryImage::options`].
    pub options: Cow<'a, str>,
    /// Each kernel's name in the source, and its parameters. A foreign image lists none.
    pub kernels: Vec<(Cow<'a, str>, &'a [GantryParameter])>,
    pub(crate) log: Option<unsafe extern "C" fn(*mut c_void, *const c_char)>,
    pub(crate) log_user: usize,
}

impl Image<'_> {
    /// Adds text to the program's build log.
    pub fn log(&self, text: &str) {
        if let Some(log) = self.log {
            // SAFETY: both came from the host, and an image lives only during `load_image`.
            unsafe { log(self.log_user as *mut c_void, c_text(text).as_ptr()) };
        }
    }
}

/// A variable of a loaded image.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    /// Its device address.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
}

/// One kernel launch. [`GantryLaunch`] explains each field.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Launch<'a> {
    pub grid: &'a GantryGrid,
    pub arguments: &'a [u8],
    pub pointer_offsets: &'a [u32],
    pub dynamic_local_bytes: u64,
    /// [`Queue::timing`](crate::Queue::timing) will be asked about it, whatever its queue.
    pub is_timed: bool,
    /// It may run until the host or another kernel has done something.
    pub may_wait: bool,
    /// It may run beside the queue's earlier operations, but completes after them.
    pub is_independent: bool,
    /// See [`GANTRY_LAUNCH_ON_ANY_THREAD`](crate::abi::GANTRY_LAUNCH_ON_ANY_THREAD).
    pub is_for_any_thread: bool,
}

/// A pattern to repeat over device memory.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fill<'a> {
    /// The first byte.
    pub address: u64,
    /// How many bytes: a multiple of the pattern's size.
    pub size: u64,
    /// A power of two up to 128 bytes.
    pub pattern: &'a [u8],
}

/// What to wait for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Wait {
    /// The number of operations that must have completed.
    pub target: u64,
    /// When to return without them. Zero polls.
    pub timeout: Duration,
    /// The plugin may run work on this thread, even if that overruns the timeout.
    pub may_work: bool,
}

impl Wait {
    /// Asks about `target` without waiting.
    pub fn poll(target: u64) -> Self {
        Self {
            target,
            timeout: Duration::ZERO,
            may_work: false,
        }
    }
}
