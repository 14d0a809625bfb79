//! The part of the driver's API that the plugin uses, and the meaning of its errors.
//!
//! It is declared here rather than taken from a crate, so that a missing library or function is a
//! reason for the user and not a panic, and one build serves every driver.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use gantry_sdk::{Error, Result};
use libloading::Library;

use crate::memory::texture::{Resource, Sampling};

/// CUDA 11.8, the first to read PTX 7.8.
const OLDEST_VERSION: c_int = 11080;
/// CUDA 12.3, the first whose graphs have edges of several kinds.
const FIRST_WITH_EDGE_DATA: c_int = 12030;

pub(crate) type Status = c_int;
const SUCCESS: Status = 0;
pub(crate) const INVALID_VALUE: Status = 1;
const OUT_OF_MEMORY: Status = 2;
const SHUT_DOWN: Status = 4;
pub(crate) const NO_DEVICE: Status = 100;
pub(crate) const NOT_FOUND: Status = 500;
pub(crate) const NOT_READY: Status = 600;
const ECC_UNCORRECTABLE: Status = 214;
const NVLINK_UNCORRECTABLE: Status = 220;
const CONTAINED: Status = 226;
const ILLEGAL_ADDRESS: Status = 700;
const LAUNCH_TIMEOUT: Status = 702;
pub(crate) const PEER_ACCESS_ALREADY_ENABLED: Status = 704;
const CONTEXT_IS_DESTROYED: Status = 709;
const ASSERT: Status = 710;
const HARDWARE_STACK_ERROR: Status = 714;
const ILLEGAL_INSTRUCTION: Status = 715;
const MISALIGNED_ADDRESS: Status = 716;
const INVALID_ADDRESS_SPACE: Status = 717;
const INVALID_PC: Status = 718;
const LAUNCH_FAILED: Status = 719;
const TENSOR_MEMORY_LEAK: Status = 721;
const MPS_CLIENT_TERMINATED: Status = 810;
pub(crate) const STREAM_IS_CAPTURING: Status = 900;
const EXTERNAL_DEVICE: Status = 911;
const UNKNOWN: Status = 999;

/// A context, stream, event, module, function, library, linker, graph or node. Any thread may
/// use one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) usize);

/// `CUDA_MEMCPY2D`'s description of one side.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Plane {
    pub(crate) x_bytes: usize,
    pub(crate) y: usize,
    pub(crate) memory_type: c_uint,
    pub(crate) host: u64,
    pub(crate) device: u64,
    pub(crate) array: usize,
    pub(crate) pitch: u64,
}

#[repr(C)]
pub(crate) struct Copy2d {
    pub(crate) source: Plane,
    pub(crate) destination: Plane,
    pub(crate) row_bytes: u64,
    pub(crate) rows: u64,
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchShape {
    pub(crate) blocks: [c_uint; 3],
    pub(crate) threads: [c_uint; 3],
    pub(crate) shared_bytes: c_uint,
    pub(crate) stream: Handle,
    pub(crate) attributes: *const LaunchAttribute,
    pub(crate) attribute_count: c_uint,
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub(crate) struct LaunchAttribute {
    pub(crate) id: c_uint,
    pub(crate) value: [u64; 8],
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub(crate) struct KernelNode {
    pub(crate) function: Handle,
    pub(crate) blocks: [c_uint; 3],
    pub(crate) threads: [c_uint; 3],
    pub(crate) shared_bytes: c_uint,
    pub(crate) parameters: *const *const c_void,
    pub(crate) extra: *const c_void,
}

/// `CUgraphEdgeData`.
#[repr(C)]
pub(crate) struct EdgeData {
    pub(crate) from_port: u8,
    pub(crate) to_port: u8,
    pub(crate) kind: u8,
    pub(crate) reserved: [u8; 5],
}

/// After the graph come the edges' starts, their ends, their kinds and their number.
type AddEdges =
    unsafe extern "C" fn(Handle, *const Handle, *const Handle, *const EdgeData, usize) -> Status;

/// The calls of CUDA 12 that describe a kernel without loading it on a GPU.
pub(crate) struct Libraries {
    pub(crate) loading_mode: unsafe extern "C" fn(*mut c_int) -> Status,
    pub(crate) load: LoadLibrary,
    pub(crate) unload: unsafe extern "C" fn(Handle) -> Status,
    pub(crate) kernel: unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> Status,
    pub(crate) attribute: unsafe extern "C" fn(*mut c_int, c_int, Handle, c_int) -> Status,
}

/// After the code come two lists of options, each as its names, its values and their number.
type LoadLibrary = unsafe extern "C" fn(
    *mut Handle,
    *const u8,
    *mut c_int,
    *mut usize,
    c_uint,
    *mut c_int,
    *mut usize,
    c_uint,
) -> Status;

impl Libraries {
    fn bind(library: &Library) -> Result<Self> {
        // SAFETY: each type is the one that NVIDIA documents for the symbol.
        unsafe {
            Ok(Self {
                loading_mode: symbol(library, "cuModuleGetLoadingMode")?,
                load: symbol(library, "cuLibraryLoadData")?,
                unload: symbol(library, "cuLibraryUnload")?,
                kernel: symbol(library, "cuLibraryGetKernel")?,
                attribute: symbol(library, "cuKernelGetAttribute")?,
            })
        }
    }
}

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($parameter:ty),*);)*) => {
        pub(crate) struct Driver {
            pub(crate) version: c_int,
            pub(crate) libraries: Option<Libraries>,
            /// From CUDA 12.5 on.
            pub(crate) context_record: Option<unsafe extern "C" fn(Handle, Handle) -> Status>,
            pub(crate) graph_add_edges: Option<AddEdges>,
            $(pub(crate) $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Driver {
            fn bind(library: &Library, version: c_int) -> Result<Self> {
                Ok(Self {
                    version,
                    libraries: Libraries::bind(library).ok(),
                    // SAFETY: that is the type that NVIDIA documents for the symbol.
                    context_record: unsafe { symbol(library, "cuCtxRecordEvent") }.ok(),
                    // SAFETY: that is the type that NVIDIA documents for the symbol.
                    graph_add_edges: unsafe { symbol(library, "cuGraphAddDependencies_v2") }
                        .ok()
                        .filter(|_| version >= FIRST_WITH_EDGE_DATA),
                    // SAFETY: each type is the one that NVIDIA documents for the symbol.
                    $($field: unsafe { symbol(library, $symbol) }?,)*
                })
            }
        }
    };
}

functions! {
    init = "cuInit"(c_uint);
    error_text = "cuGetErrorString"(Status, *mut *const c_char);
    device_count = "cuDeviceGetCount"(*mut c_int);
    device_get = "cuDeviceGet"(*mut c_int, c_int);
    device_name = "cuDeviceGetName"(*mut u8, c_int, c_int);
    device_uuid = "cuDeviceGetUuid_v2"(*mut [u8; 16], c_int);
    device_attribute = "cuDeviceGetAttribute"(*mut c_int, c_int, c_int);
    device_memory = "cuDeviceTotalMem_v2"(*mut u64, c_int);
    context_retain = "cuDevicePrimaryCtxRetain"(*mut Handle, c_int);
    context_state = "cuDevicePrimaryCtxGetState"(c_int, *mut c_uint, *mut c_int);
    context_get = "cuCtxGetCurrent"(*mut Handle);
    context_set = "cuCtxSetCurrent"(Handle);
    context_push = "cuCtxPushCurrent_v2"(Handle);
    context_pop = "cuCtxPopCurrent_v2"(*mut Handle);
    exchange_capture_mode = "cuThreadExchangeStreamCaptureMode"(*mut c_int);
    limit_get = "cuCtxGetLimit"(*mut u64, c_int);
    limit_set = "cuCtxSetLimit"(c_int, u64);
    can_access_peer = "cuDeviceCanAccessPeer"(*mut c_int, c_int, c_int);
    enable_peer_access = "cuCtxEnablePeerAccess"(Handle, c_uint);
    memory_info = "cuMemGetInfo_v2"(*mut u64, *mut u64);
    allocate = "cuMemAlloc_v2"(*mut u64, u64);
    allocate_managed = "cuMemAllocManaged"(*mut u64, u64, c_uint);
    free = "cuMemFree_v2"(u64);
    allocate_pinned = "cuMemHostAlloc"(*mut u64, u64, c_uint);
    free_pinned = "cuMemFreeHost"(u64);
    register = "cuMemHostRegister_v2"(u64, u64, c_uint);
    unregister = "cuMemHostUnregister"(u64);
    device_pointer = "cuMemHostGetDevicePointer_v2"(*mut u64, u64, c_uint);
    copy_to_device = "cuMemcpyHtoDAsync_v2"(u64, u64, u64, Handle);
    copy_to_host = "cuMemcpyDtoHAsync_v2"(u64, u64, u64, Handle);
    copy_any = "cuMemcpyAsync"(u64, u64, u64, Handle);
    copy_2d = "cuMemcpy2DAsync_v2"(*const Copy2d, Handle);
    set_bytes = "cuMemsetD8Async"(u64, u8, u64, Handle);
    set_words = "cuMemsetD32Async"(u64, u32, u64, Handle);
    texture_create = "cuTexObjectCreate"(*mut u64, *const Resource, *const Sampling, *const c_void);
    texture_destroy = "cuTexObjectDestroy"(u64);
    stream_create = "cuStreamCreate"(*mut Handle, c_uint);
    stream_destroy = "cuStreamDestroy_v2"(Handle);
    stream_query = "cuStreamQuery"(Handle);
    stream_synchronize = "cuStreamSynchronize"(Handle);
    stream_wait = "cuStreamWaitEvent"(Handle, Handle, c_uint);
    stream_write = "cuStreamWriteValue64_v2"(Handle, u64, u64, c_uint);
    event_create = "cuEventCreate"(*mut Handle, c_uint);
    event_destroy = "cuEventDestroy_v2"(Handle);
    event_record = "cuEventRecord"(Handle, Handle);
    event_query = "cuEventQuery"(Handle);
    event_synchronize = "cuEventSynchronize"(Handle);
    event_elapsed = "cuEventElapsedTime"(*mut f32, Handle, Handle);
    link_create = "cuLinkCreate_v2"(c_uint, *mut c_int, *mut usize, *mut Handle);
    link_add = "cuLinkAddData_v2"(Handle, c_int, *const u8, usize, *const c_char, c_uint, *mut c_int, *mut usize);
    link_complete = "cuLinkComplete"(Handle, *mut *const u8, *mut usize);
    link_destroy = "cuLinkDestroy"(Handle);
    module_load = "cuModuleLoadData"(*mut Handle, *const u8);
    module_unload = "cuModuleUnload"(Handle);
    module_function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char);
    module_global = "cuModuleGetGlobal_v2"(*mut u64, *mut u64, Handle, *const c_char);
    function_attribute = "cuFuncGetAttribute"(*mut c_int, c_int, Handle);
    launch = "cuLaunchKernelEx"(*const LaunchShape, Handle, *const *const c_void, *const c_void);
    graph_create = "cuGraphCreate"(*mut Handle, c_uint);
    graph_destroy = "cuGraphDestroy"(Handle);
    graph_add_kernel = "cuGraphAddKernelNode"(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
    graph_instantiate = "cuGraphInstantiateWithFlags"(*mut Handle, Handle, u64);
    graph_update_kernel = "cuGraphExecKernelNodeSetParams"(Handle, Handle, *const KernelNode);
    graph_launch = "cuGraphLaunch"(Handle, Handle);
    graph_destroy_executable = "cuGraphExecDestroy"(Handle);
}

/// # Safety
///
/// `F` is the symbol's type, and the library stays loaded.
unsafe fn symbol<F: Copy>(library: &Library, name: &str) -> Result<F> {
    // SAFETY: the caller's promise.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    let missing = |_| Error::failed(format!("NVIDIA's driver is too old: it lacks {name}"));
    found.map(|function| *function).map_err(missing)
}

/// `12040` as `12.4`.
pub(crate) fn version_text(version: c_int) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

impl Driver {
    pub(crate) fn load() -> Result<Self> {
        // SAFETY: this is the system's driver, which is made to be loaded this way.
        let library = unsafe { Library::new("libcuda.so.1") }
            .map_err(|error| Error::failed(format!("NVIDIA's driver is not installed: {error}")))?;
        let library = Box::leak(Box::new(library));
        let mut version = 0;
        // SAFETY: the type is the documented one, and the output is a valid place.
        unsafe {
            symbol::<unsafe extern "C" fn(*mut c_int) -> Status>(library, "cuDriverGetVersion")?(
                &mut version,
            );
        }
        if version < OLDEST_VERSION {
            return Err(Error::failed(format!(
                "NVIDIA's driver is too old: it offers CUDA {}, and {} is needed",
                version_text(version),
                version_text(OLDEST_VERSION)
            )));
        }
        Self::bind(library, version)
    }

    /// Turns a status into an error of the right class.
    pub(crate) fn check(&self, status: Status) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a static string, or leaves the pointer null.
        let text = unsafe {
            (self.error_text)(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text))
        };
        let text = text.unwrap_or(c"unknown error").to_string_lossy();
        let cause = format!("{text} (CUDA error {status})");
        Err(classify(status, cause))
    }
}

fn classify(status: Status, cause: String) -> Error {
    match status {
        OUT_OF_MEMORY => Error::out_of_memory(cause),
        LAUNCH_TIMEOUT => Error::lost(format!(
            "{cause}; a GPU that drives a display limits each kernel to a few seconds"
        )),
        // After one of these, every call on the context fails.
        SHUT_DOWN
        | ECC_UNCORRECTABLE
        | NVLINK_UNCORRECTABLE
        | CONTAINED
        | ILLEGAL_ADDRESS
        | CONTEXT_IS_DESTROYED
        | ASSERT
        | HARDWARE_STACK_ERROR
        | ILLEGAL_INSTRUCTION
        | MISALIGNED_ADDRESS
        | INVALID_ADDRESS_SPACE
        | INVALID_PC
        | LAUNCH_FAILED
        | TENSOR_MEMORY_LEAK
        | MPS_CLIENT_TERMINATED
        | EXTERNAL_DEVICE
        | UNKNOWN => Error::lost(cause),
        _ => Error::failed(cause),
    }
}
