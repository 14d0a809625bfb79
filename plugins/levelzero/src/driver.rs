//! The loader's functions, and the meaning of their results.

use std::ffi::{CStr, c_char, c_void};

use gantry_sdk::{Error, Result};
use libloading::Library;

use crate::api::*;
use crate::teardown;

const LOADER: &str = "libze_loader.so.1";

/// Lists things in two calls: the first counts them, and the second fills them in.
type Enumerate<T> = unsafe extern "C" fn(Handle, *mut u32, *mut T) -> Status;
/// Fills in one struct of properties.
type Query<T> = unsafe extern "C" fn(Handle, *mut T) -> Status;

/// A function with its name, for messages.
pub(crate) struct Function<F> {
    pub(crate) name: &'static str,
    pub(crate) address: F,
}

/// Calls one of the [`Loader`]'s functions, and gives its status as a result.
macro_rules! call {
    ($function:expr $(, $argument:expr)* $(,)?) => {
        $crate::driver::status!($function $(, $argument)*)
            .and_then(|status| $crate::driver::check($function.name, status))
    };
}

/// As [`call`], but gives the status itself.
macro_rules! status {
    ($function:expr $(, $argument:expr)*) => {
        $crate::teardown::unless_begun(|| ($function.address)($($argument),*))
    };
}
pub(crate) use {call, status};

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($parameter:ty),*);)*) => {
        pub(crate) struct Loader {
            /// From Level Zero 1.3 on.
            pub(crate) pci_properties: Option<Function<Query<PciProperties>>>,
            $(pub(crate) $field: Function<unsafe extern "C" fn($($parameter),*) -> Status>,)*
        }

        impl Loader {
            fn bind(library: &'static Library) -> Result<Self> {
                Ok(Self {
                    // SAFETY: that is the type that the specification gives the symbol.
                    pci_properties: unsafe { find(library, "zeDevicePciGetPropertiesExt") }.ok(),
                    // SAFETY: each type is the one that the specification gives the symbol.
                    $($field: unsafe { find(library, $symbol) }?,)*
                })
            }
        }
    };
}

functions! {
    init = "zeInit"(u32);
    drivers = "zeDriverGet"(*mut u32, *mut Handle);
    driver_properties = "zeDriverGetProperties"(Handle, *mut DriverProperties);
    extensions = "zeDriverGetExtensionProperties"(Handle, *mut u32, *mut ExtensionProperties);
    extension_function = "zeDriverGetExtensionFunctionAddress"(Handle, *const c_char, *mut *const c_void);
    devices = "zeDeviceGet"(Handle, *mut u32, *mut Handle);
    device_properties = "zeDeviceGetProperties"(Handle, *mut DeviceProperties);
    compute_properties = "zeDeviceGetComputeProperties"(Handle, *mut ComputeProperties);
    module_properties = "zeDeviceGetModuleProperties"(Handle, *mut ModuleProperties);
    queue_groups = "zeDeviceGetCommandQueueGroupProperties"(Handle, *mut u32, *mut QueueGroupProperties);
    memories = "zeDeviceGetMemoryProperties"(Handle, *mut u32, *mut MemoryProperties);
    access_properties = "zeDeviceGetMemoryAccessProperties"(Handle, *mut AccessProperties);
    caches = "zeDeviceGetCacheProperties"(Handle, *mut u32, *mut CacheProperties);
    device_status = "zeDeviceGetStatus"(Handle);
    context_create = "zeContextCreateEx"(Handle, *const ContextDescription, u32, *const Handle, *mut Handle);
    allocate_device = "zeMemAllocDevice"(Handle, *const DeviceMemoryDescription, u64, u64, Handle, *mut u64);
    allocate_host = "zeMemAllocHost"(Handle, *const HostMemoryDescription, u64, u64, *mut u64);
    make_resident = "zeContextMakeMemoryResident"(Handle, Handle, u64, u64);
    free = "zeMemFree"(Handle, u64);
    queue_create = "zeCommandQueueCreate"(Handle, Handle, *const QueueDescription, *mut Handle);
    queue_execute = "zeCommandQueueExecuteCommandLists"(Handle, u32, *const Handle, Handle);
    list_create = "zeCommandListCreate"(Handle, Handle, *const ListDescription, *mut Handle);
    list_close = "zeCommandListClose"(Handle);
    list_reset = "zeCommandListReset"(Handle);
    append_barrier = "zeCommandListAppendBarrier"(Handle, Handle, u32, *const Handle);
    append_copy = "zeCommandListAppendMemoryCopy"(Handle, u64, u64, u64, Handle, u32, *const Handle);
    append_launch = "zeCommandListAppendLaunchKernel"(Handle, Handle, *const [u32; 3], Handle, u32, *const Handle);
    event_pool_create = "zeEventPoolCreate"(Handle, *const EventPoolDescription, u32, *const Handle, *mut Handle);
    event_create = "zeEventCreate"(Handle, *const EventDescription, *mut Handle);
    event_query = "zeEventQueryStatus"(Handle);
    event_reset = "zeEventHostReset"(Handle);
    fence_create = "zeFenceCreate"(Handle, *const FenceDescription, *mut Handle);
    fence_query = "zeFenceQueryStatus"(Handle);
    fence_reset = "zeFenceReset"(Handle);
    module_create = "zeModuleCreate"(Handle, Handle, *const ModuleDescription, *mut Handle, *mut Handle);
    module_destroy = "zeModuleDestroy"(Handle);
    module_binary = "zeModuleGetNativeBinary"(Handle, *mut usize, *mut u8);
    log_text = "zeModuleBuildLogGetString"(Handle, *mut usize, *mut u8);
    log_destroy = "zeModuleBuildLogDestroy"(Handle);
    kernel_create = "zeKernelCreate"(Handle, *const KernelDescription, *mut Handle);
    kernel_destroy = "zeKernelDestroy"(Handle);
    kernel_properties = "zeKernelGetProperties"(Handle, *mut KernelProperties);
    set_indirect_access = "zeKernelSetIndirectAccess"(Handle, u32);
    set_group_size = "zeKernelSetGroupSize"(Handle, u32, u32, u32);
    set_argument = "zeKernelSetArgumentValue"(Handle, u32, u64, *const u64);
}

/// # Safety
///
/// `F` is the symbol's type.
unsafe fn find<F: Copy>(library: &'static Library, name: &'static str) -> Result<Function<F>> {
    // SAFETY: the caller's promise.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    let missing = |_| Error::failed(format!("{LOADER} is too old: it lacks {name}"));
    let address = *found.map_err(missing)?;
    Ok(Function { name, address })
}

impl Loader {
    pub(crate) fn open() -> Result<&'static Self> {
        // SAFETY: this is the system's loader, which is made to be opened this way.
        let library = unsafe { Library::new(LOADER) }.map_err(|error| {
            Error::failed(format!("the Level Zero loader is not installed: {error}"))
        })?;
        let loader = Self::bind(Box::leak(Box::new(library)))?;
        Ok(Box::leak(Box::new(loader)))
    }
}

impl<T: Default> Function<Query<T>> {
    /// # Safety
    ///
    /// The handle is of the kind that the function takes.
    pub(crate) unsafe fn query(&self, handle: Handle) -> Result<T> {
        let mut properties = T::default();
        // SAFETY: the caller's promise, and the output is a valid place.
        unsafe { call!(self, handle, &mut properties) }?;
        Ok(properties)
    }
}

impl<T: Clone + Default> Function<Enumerate<T>> {
    /// # Safety
    ///
    /// The handle is of the kind that the function takes.
    pub(crate) unsafe fn list(&self, handle: Handle) -> Result<Vec<T>> {
        // SAFETY: the caller's promise, and `list` gives valid outputs.
        list(|count, items| unsafe { call!(self, handle, count, items) })
    }
}

/// Calls `ask` for the count, and then with room for that many items.
pub(crate) fn list<T: Clone + Default>(
    ask: impl Fn(*mut u32, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = 0;
    ask(&mut count, std::ptr::null_mut())?;
    let mut items = vec![T::default(); count as usize];
    ask(&mut count, items.as_mut_ptr())?;
    items.truncate(count as usize);
    Ok(items)
}

/// Calls `make` with the place for a new handle or address.
pub(crate) fn create<T: Default>(make: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut made = T::default();
    make(&mut made)?;
    Ok(made)
}

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

/// Whether a fence or an event has been signalled.
pub(crate) fn is_signalled(
    query: &Function<unsafe extern "C" fn(Handle) -> Status>,
    handle: Handle,
) -> Result<bool> {
    // SAFETY: the plugin never destroys a fence or an event.
    match teardown::unless_begun(|| unsafe { (query.address)(handle) })? {
        RESULT_NOT_READY => Ok(false),
        status => check(query.name, status).map(|()| true),
    }
}

/// Turns a status into an error of the right class.
pub(crate) fn check(function: &str, status: Status) -> Result<()> {
    let (class, meaning): (fn(String) -> Error, _) = match status {
        RESULT_SUCCESS => return Ok(()),
        // The driver says this of one engine, so another may still be running.
        RESULT_ERROR_DEVICE_LOST => (Error::hung, "the GPU has hung, or was reset"),
        RESULT_ERROR_DEVICE_REQUIRES_RESET => (Error::hung, "the GPU needs a reset"),
        RESULT_ERROR_OUT_OF_HOST_MEMORY => (Error::out_of_memory, "the host is out of memory"),
        RESULT_ERROR_OUT_OF_DEVICE_MEMORY => (Error::out_of_memory, "the GPU is out of memory"),
        RESULT_ERROR_UNSUPPORTED_SIZE => (Error::out_of_memory, "the size is too large"),
        RESULT_ERROR_MODULE_BUILD_FAILURE => (Error::failed, "Intel's compiler has failed"),
        RESULT_ERROR_DEPENDENCY_UNAVAILABLE => (Error::failed, "Intel's compiler is missing"),
        RESULT_ERROR_INSUFFICIENT_PERMISSIONS => (Error::failed, "permission is denied"),
        RESULT_ERROR_UNSUPPORTED_FEATURE => (Error::failed, "the driver does not support this"),
        _ => (Error::failed, "the driver has refused"),
    };
    Err(class(format!("{meaning} ({function} gave {status:#x})")))
}
