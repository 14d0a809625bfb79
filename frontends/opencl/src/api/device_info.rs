//! `clGetDeviceInfo`. Each function answers one group of queries and passes the rest to the next.

use gantry_compiler::image;
use gantry_core::DeviceKind;
use gantry_core::abi::{GANTRY_CAN_DEDICATE_LOCAL_MEMORY, GANTRY_MEMORY_ALIGNMENT};
use opencl_sys::*;

use super::version::{self, named, version};
use super::{language_info, spirv_info};
use crate::boundary::{Answered, Handle, Info, Object, entry_point};
use crate::error::Result;
use crate::image::Limits;
use crate::objects::{Device, Platform, Queue};

/// Leaves room for the grid in the 4 KiB that the most limited GPUs take.
const MAX_PARAMETER_BYTES: usize = 3840;
const MAX_POINTER_PARAMETERS: cl_uint = (MAX_PARAMETER_BYTES / 8) as cl_uint;

#[entry_point(clGetDeviceInfo)]
fn get_info(device: Handle<Device>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let device = device.get()?;
    match super::command_buffer::device_capability(param_name) {
        Some(bits) => info.value(bits),
        None => identity(device, param_name, info),
    }
}

fn identity(device: &Object<Device>, name: cl_uint, info: Info) -> Result<Answered> {
    let hardware = device.info();
    let partition = device.partition.as_ref();
    match name {
        CL_DEVICE_TYPE => info.value::<cl_device_type>(device.device_type()),
        CL_DEVICE_NAME => info.text(&hardware.name),
        CL_DEVICE_VENDOR => info.text(&hardware.vendor),
        CL_DEVICE_VENDOR_ID => info.value::<cl_uint>(hardware.vendor_id),
        // Programs keep their binaries by this, and the sanitizer needs ones that have their lines.
        CL_DRIVER_VERSION if gantry_findings::is_on() => {
            info.text(concat!(env!("CARGO_PKG_VERSION"), "+sanitize"))
        }
        CL_DRIVER_VERSION => info.text(env!("CARGO_PKG_VERSION")),
        CL_DEVICE_PROFILE => info.text("FULL_PROFILE"),
        CL_DEVICE_VERSION => info.text(version::text(version::of_device(device))),
        CL_DEVICE_NUMERIC_VERSION => info.value(version::number(version::of_device(device))),
        // The required form, with a date that claims no official run.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => info.text("v0000-01-01-00"),
        CL_DEVICE_PLATFORM => info.handle(Platform::get().handle()),
        CL_DEVICE_AVAILABLE => info.boolean(device.core.check().is_ok()),
        CL_DEVICE_EXTENSIONS => info.text(device.extensions().join(" ")),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            info.array(&version::of_extensions(&device.extensions()))
        }
        CL_DEVICE_REFERENCE_COUNT => {
            info.value::<cl_uint>(partition.map_or(1, |_| device.reference_count()))
        }
        CL_DEVICE_PARENT_DEVICE => match partition {
            Some(partition) => info.handle(partition.parent.handle()),
            None => info.null_handle(),
        },
        CL_DEVICE_PARTITION_TYPE => {
            info.array::<u64>(partition.map_or(&[], |partition| &partition.properties))
        }
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => info.value::<cl_uint>(device.max_sub_devices()),
        CL_DEVICE_PARTITION_PROPERTIES => info.array(super::partition::schemes(device)),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => info.value::<cl_bitfield>(0),
        _ => execution(device, name, info),
    }
}

fn execution(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    let hardware = device.info();
    match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => info.value(device.compute_units.len() as cl_uint),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => info.value::<cl_uint>(hardware.clock_mhz),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => info.value::<cl_uint>(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => {
            info.array(&hardware.max_group_extent.map(|extent| extent as usize))
        }
        CL_DEVICE_MAX_WORK_GROUP_SIZE => info.value(hardware.max_group_size as usize),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => info.value(hardware.lanes as usize),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => info.boolean(device.runs_partial_groups()),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            let smallest = device.sub_group_sizes().next();
            info.value::<cl_uint>(smallest.map_or(0, |size| hardware.max_group_size.div_ceil(size)))
        }
        CL_DEVICE_SUB_GROUP_SIZES_INTEL if device.has("cl_intel_required_subgroup_size") => {
            // A program that picks from this list should not end up without vectors.
            let is_useful = |&size: &usize| size > 1 || device.sub_group_size() == Some(1);
            let sizes = device.sub_group_sizes().map(|size| size as usize);
            info.array(&Vec::from_iter(sizes.filter(is_useful)))
        }
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => {
            info.boolean(device.has("cl_khr_subgroups"))
        }
        CL_DEVICE_MAX_PARAMETER_SIZE => info.value(MAX_PARAMETER_BYTES),
        CL_DEVICE_MAX_CONSTANT_ARGS => info.value::<cl_uint>(MAX_POINTER_PARAMETERS),
        CL_DEVICE_EXECUTION_CAPABILITIES => info.value::<cl_bitfield>(CL_EXEC_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => info.value::<cl_bitfield>(Queue::SUPPORTED_FLAGS),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => info.value::<usize>(1),
        CL_DEVICE_PRINTF_BUFFER_SIZE => {
            info.value(gantry_program::LEAST_PRINTF_BUFFER_BYTES as usize)
        }
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => info.boolean(true),
        _ => memory(device, name, info),
    }
}

fn memory(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    let hardware = device.info();
    let alignment = GANTRY_MEMORY_ALIGNMENT as cl_uint;
    match name {
        CL_DEVICE_ADDRESS_BITS => info.value::<cl_uint>(64),
        CL_DEVICE_ENDIAN_LITTLE => info.boolean(true),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => info.boolean(false),
        CL_DEVICE_HOST_UNIFIED_MEMORY => info.boolean(device.uses_host_memory()),
        CL_DEVICE_GLOBAL_MEM_SIZE => info.value::<cl_ulong>(hardware.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => info.value::<cl_ulong>(hardware.max_allocation_bytes),
        // Constant arguments are ordinary buffers. Programs that fill the limit expect a modest one.
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => {
            info.value::<cl_ulong>(hardware.max_allocation_bytes.min(4 << 20))
        }
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => info.value::<cl_uint>(alignment * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => info.value::<cl_uint>(alignment),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => info.value::<cl_uint>(match hardware.cache_bytes {
            0 => CL_NONE,
            _ => CL_READ_WRITE_CACHE,
        }),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => info.value::<cl_ulong>(hardware.cache_bytes),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => info.value::<cl_uint>(64),
        CL_DEVICE_LOCAL_MEM_TYPE => {
            let is_dedicated = hardware.can(GANTRY_CAN_DEDICATE_LOCAL_MEMORY);
            info.value::<cl_uint>(if is_dedicated { CL_LOCAL } else { CL_GLOBAL })
        }
        CL_DEVICE_LOCAL_MEM_SIZE => info.value::<cl_ulong>(hardware.local_memory_bytes),
        CL_DEVICE_SVM_CAPABILITIES => info.value::<cl_bitfield>(device.svm_capabilities()),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => info.value::<cl_uint>(0),
        _ => match super::unified_memory::capabilities(device, name) {
            Some(capabilities) => info.value(capabilities),
            None => images(device, name, info),
        },
    }
}

fn images(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    let size = |limit: usize| if device.has_images() { limit } else { 0 };
    let count = |limit: usize| size(limit) as cl_uint;
    let (most_read, most_written) = image_argument_limits(device);
    match name {
        CL_DEVICE_IMAGE_SUPPORT => info.boolean(device.has_images()),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => info.value(count(most_read)),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS => info.value(count(most_written)),
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            info.value(if device.has("__opencl_c_read_write_images") {
                count(most_written)
            } else {
                0
            })
        }
        CL_DEVICE_MAX_SAMPLERS => info.value(count(32)),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => {
            info.value(size(Limits::SIDE_2D))
        }
        CL_DEVICE_IMAGE3D_MAX_WIDTH
        | CL_DEVICE_IMAGE3D_MAX_HEIGHT
        | CL_DEVICE_IMAGE3D_MAX_DEPTH => info.value(size(Limits::SIDE_3D)),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => info.value(size(Limits::BUFFER_PIXELS)),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => info.value(size(Limits::LAYERS)),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => {
            info.value(count(1))
        }
        _ => arithmetic(device, name, info),
    }
}

/// How many images a kernel can read, and how many more it can write. OpenCL asks for 128 and 64,
/// but they do not fit in the parameters of an older NVIDIA GPU or driver.
fn image_argument_limits(device: &Device) -> (usize, usize) {
    let room = device.target.properties.max_argument_bytes;
    if room as usize >= MAX_PARAMETER_BYTES + (128 + 64) * image::ARGUMENT_BYTES {
        (128, 64)
    } else {
        (64, 16)
    }
}

fn arithmetic(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    const IEEE: cl_device_fp_config =
        CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
    const DIRECTED: cl_device_fp_config = CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    let (has_double, has_half) = (device.has("cl_khr_fp64"), device.has("cl_khr_fp16"));
    let native_width = |element_bytes: u32| match device.info().kind {
        DeviceKind::Cpu => (device.info().lanes * 4 / element_bytes).clamp(1, 16),
        _ => 1,
    };
    match name {
        CL_DEVICE_SINGLE_FP_CONFIG if device.target.properties.can_divide_exactly => {
            info.value(IEEE | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
        }
        CL_DEVICE_SINGLE_FP_CONFIG => info.value(IEEE),
        CL_DEVICE_DOUBLE_FP_CONFIG => info.value(if has_double { IEEE | DIRECTED } else { 0 }),
        CL_DEVICE_HALF_FP_CONFIG => info.value(if has_half { IEEE } else { 0 }),
        // Lanes are filled with work-items on every device, so scalar code is the best source.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT => info.value::<cl_uint>(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => info.value::<cl_uint>(has_double.into()),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF => info.value::<cl_uint>(has_half.into()),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => info.value(native_width(1)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => info.value(native_width(2)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => {
            info.value(native_width(4))
        }
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG => info.value(native_width(8)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            info.value(if has_double { native_width(8) } else { 0 })
        }
        CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            info.value(if has_half { native_width(2) } else { 0 })
        }
        _ => language(device, name, info),
    }
}

fn language(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    let language = &device.target.language;
    let spirv_versions = language.spirv_versions.iter().copied();
    match name {
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => info.boolean(true),
        CL_DEVICE_OPENCL_C_VERSION => info.text("OpenCL C 1.2 Gantry"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => info.value::<cl_version>(version(1, 2)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let versions = [(1, 0), (1, 1), (1, 2), (3, 0), (3, 1)];
            let offered = versions
                .into_iter()
                .filter(|it| *it <= version::of_device(device));
            info.array(&Vec::from_iter(
                offered.map(|it| named("OpenCL C", version::number(it))),
            ))
        }
        CL_DEVICE_OPENCL_C_FEATURES => {
            let features = language
                .features
                .iter()
                .map(|name| named(name, version(3, 0)));
            info.array(&features.collect::<Vec<_>>())
        }
        CL_DEVICE_IL_VERSION => {
            let names = spirv_versions.map(|(major, minor)| format!("SPIR-V_{major}.{minor}"));
            info.text(names.collect::<Vec<_>>().join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            let names = spirv_versions
                .map(|(major, minor)| named("SPIR-V", version(major.into(), minor.into())));
            info.array(&names.collect::<Vec<_>>())
        }
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => info.value(atomic_capabilities(device)),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            info.value(atomic_capabilities(device) | CL_DEVICE_ATOMIC_ORDER_ACQ_REL)
        }
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            info.boolean(device.has("__opencl_c_work_group_collective_functions"))
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => {
            info.boolean(device.has("__opencl_c_generic_address_space"))
        }
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            let has_variables = device.has("__opencl_c_program_scope_global_variables");
            info.value::<usize>(if has_variables { 16 << 20 } else { 0 })
        }
        _ if language_info::answers(device, name) => language_info::get(device, name, info),
        _ if spirv_info::answers(device, name) => spirv_info::get(device, name, info),
        _ => absent(device, name, info),
    }
}

fn atomic_capabilities(device: &Device) -> cl_device_atomic_capabilities {
    let optional = [
        (
            "__opencl_c_atomic_order_acq_rel",
            CL_DEVICE_ATOMIC_ORDER_ACQ_REL,
        ),
        (
            "__opencl_c_atomic_order_seq_cst",
            CL_DEVICE_ATOMIC_ORDER_SEQ_CST,
        ),
        (
            "__opencl_c_atomic_scope_device",
            CL_DEVICE_ATOMIC_SCOPE_DEVICE,
        ),
        (
            "__opencl_c_atomic_scope_all_devices",
            CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES,
        ),
    ];
    let required = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
    let present = optional
        .into_iter()
        .filter(|(feature, _)| device.has(feature));
    present.fold(required, |all, (_, bit)| all | bit)
}

/// Built-in kernels, pipes and device-side enqueue.
fn absent(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    match name {
        CL_DEVICE_BUILT_IN_KERNELS => info.text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => info.array::<cl_name_version>(&[]),
        CL_DEVICE_PIPE_SUPPORT => info.boolean(false),
        CL_DEVICE_MAX_PIPE_ARGS
        | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        | CL_DEVICE_PIPE_MAX_PACKET_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS => info.value::<cl_uint>(0),
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            info.value::<cl_bitfield>(0)
        }
        _ => super::device_identity::answer(device, name, info),
    }
}
