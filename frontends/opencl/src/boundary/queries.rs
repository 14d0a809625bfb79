//! Queries that Gantry does not answer.
//!
//! Programs try other vendors' queries to learn what they run on, often before every launch. The
//! refusal does them no harm, so the log has it once, as a warning.

use std::collections::BTreeSet;
use std::sync::Mutex;

use gantry_core::log::{self, Level};
use gantry_os::fork::PerProcess;
use opencl_sys::*;

use crate::error::{Error, error};
use crate::lock;

pub(super) fn unanswered(query: cl_uint) -> Error {
    let error = match extension_query_name(query) {
        Some(name) => error!(
            CL_INVALID_VALUE,
            "param_name {name} ({query:#x}) belongs to an extension that Gantry does not offer here"
        ),
        None => error!(
            CL_INVALID_VALUE,
            "param_name {query:#x} is not a query of this call"
        ),
    };
    error.with_query(query)
}

pub(super) fn log_unanswered(call: &'static str, query: cl_uint, message: &str) {
    static LOGGED: PerProcess<Mutex<BTreeSet<(&str, cl_uint)>>> = PerProcess::new();
    if log::enabled(Level::Warning) && lock(&LOGGED).insert((call, query)) {
        log::write(Level::Warning, message);
    }
}

macro_rules! extension_queries {
    ($($query:ident),* $(,)?) => {
        fn extension_query_name(query: cl_uint) -> Option<&'static str> {
            match query {
                $($query => Some(stringify!($query)),)*
                _ => None,
            }
        }
    };
}

extension_queries![
    CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV,
    CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV,
    CL_DEVICE_REGISTERS_PER_BLOCK_NV,
    CL_DEVICE_WARP_SIZE_NV,
    CL_DEVICE_GPU_OVERLAP_NV,
    CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV,
    CL_DEVICE_INTEGRATED_MEMORY_NV,
    CL_DEVICE_PCI_BUS_ID_NV,
    CL_DEVICE_PCI_SLOT_ID_NV,
    CL_DEVICE_PROFILING_TIMER_OFFSET_AMD,
    CL_DEVICE_TOPOLOGY_AMD,
    CL_DEVICE_BOARD_NAME_AMD,
    CL_DEVICE_GLOBAL_FREE_MEMORY_AMD,
    CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD,
    CL_DEVICE_SIMD_WIDTH_AMD,
    CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD,
    CL_DEVICE_WAVEFRONT_WIDTH_AMD,
    CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD,
    CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD,
    CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD,
    CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD,
    CL_DEVICE_LOCAL_MEM_BANKS_AMD,
    CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD,
    CL_DEVICE_GFXIP_MAJOR_AMD,
    CL_DEVICE_GFXIP_MINOR_AMD,
    CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD,
    CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD,
    CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD,
    CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD,
    CL_DEVICE_PCIE_ID_AMD,
    CL_DEVICE_IP_VERSION_INTEL,
    CL_DEVICE_ID_INTEL,
    CL_DEVICE_NUM_SLICES_INTEL,
    CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL,
    CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL,
    CL_DEVICE_NUM_THREADS_PER_EU_INTEL,
    CL_DEVICE_FEATURE_CAPABILITIES_INTEL,
    CL_DEVICE_SUB_GROUP_SIZES_INTEL,
    CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL,
    CL_KERNEL_SPILL_MEM_SIZE_INTEL,
    CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL,
    CL_DEVICE_PCI_BUS_INFO_KHR,
    CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR,
    CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR,
    CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR,
    CL_DEVICE_SEMAPHORE_TYPES_KHR,
    CL_DEVICE_SPIR_VERSIONS,
];
