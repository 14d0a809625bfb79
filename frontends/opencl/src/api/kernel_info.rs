//! What a kernel says about itself.

use gantry_compiler::{AccessQualifier, AddressQualifier};
use gantry_core::DeviceKind;
use opencl_sys::*;

use crate::boundary::{Answered, Handle, Info, SizedBytes, entry_point};
use crate::error::{Error, Result, error, refuse, require};
use crate::objects::{Device, Kernel, Variant};

#[entry_point(clGetKernelInfo)]
fn get_info(kernel: Handle<Kernel>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let kernel = kernel.get()?;
    match param_name {
        CL_KERNEL_FUNCTION_NAME => info.text(&kernel.info().name),
        CL_KERNEL_NUM_ARGS => info.value(kernel.info().arguments.len() as cl_uint),
        CL_KERNEL_REFERENCE_COUNT => info.value(kernel.reference_count()),
        CL_KERNEL_CONTEXT => info.handle(kernel.program.context.handle()),
        CL_KERNEL_PROGRAM => info.handle(kernel.program.handle()),
        CL_KERNEL_ATTRIBUTES => info.text(&kernel.info().attributes),
        _ => info.unknown(param_name),
    }
}

#[entry_point(clGetKernelArgInfo)]
fn get_argument_info(
    kernel: Handle<Kernel>,
    arg_index: cl_uint,
    param_name: cl_uint,
    info: Info,
) -> Result<Answered> {
    let argument = kernel.get()?.argument(arg_index)?;
    let bit = |is_set: bool, bit: cl_uint| if is_set { cl_bitfield::from(bit) } else { 0 };
    match param_name {
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => info.value::<cl_uint>(match argument.address {
            AddressQualifier::Private => CL_KERNEL_ARG_ADDRESS_PRIVATE,
            AddressQualifier::Global => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            AddressQualifier::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            AddressQualifier::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => info.value::<cl_uint>(match argument.access {
            AccessQualifier::None => CL_KERNEL_ARG_ACCESS_NONE,
            AccessQualifier::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            AccessQualifier::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            AccessQualifier::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => info.value(
            bit(argument.qualifiers.is_const, CL_KERNEL_ARG_TYPE_CONST)
                | bit(argument.qualifiers.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT)
                | bit(argument.qualifiers.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
        ),
        CL_KERNEL_ARG_TYPE_NAME | CL_KERNEL_ARG_NAME if argument.name.is_empty() => {
            refuse!(
                CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
                "the program does not name argument {arg_index}"
            )
        }
        CL_KERNEL_ARG_TYPE_NAME => info.text(&argument.type_name),
        CL_KERNEL_ARG_NAME => info.text(&argument.name),
        _ => info.unknown(param_name),
    }
}

/// The kernel on the device of a query, which may be null if there is only one.
fn variant_of<'a>(kernel: &'a Kernel, device: &Handle<Device>) -> Result<&'a Variant> {
    let variant = match kernel.variants() {
        [only] if device.is_null() => Ok(only),
        _ => kernel.variant_for(device.get()?),
    };
    variant.map_err(|error| error.with_code(CL_INVALID_DEVICE))
}

#[entry_point(clGetKernelWorkGroupInfo)]
fn get_work_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    param_name: cl_uint,
    info: Info,
) -> Result<Answered> {
    let kernel = kernel.get()?;
    let variant = variant_of(kernel, &device)?;
    let (limits, source) = (variant.kernel.limits(), variant.info());
    match param_name {
        CL_KERNEL_WORK_GROUP_SIZE => info.value(variant.max_group_size()),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => info.value(limits.group_multiple as usize),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => info.array(
            &source
                .required_group_size
                .unwrap_or_default()
                .map(|extent| extent as usize),
        ),
        CL_KERNEL_LOCAL_MEM_SIZE => {
            let declared = limits.static_local_bytes.max(source.static_local_bytes);
            info.value::<cl_ulong>(declared.saturating_add(kernel.dynamic_local_bytes()))
        }
        CL_KERNEL_SPILL_MEM_SIZE_INTEL if variant.device.has("cl_intel_required_subgroup_size") => {
            // A GPU's private memory holds its spills. Zero promises that there are none, which
            // cannot be known of a CPU's code before a launch has made it.
            let is_cpu = variant.device.info().kind == DeviceKind::Cpu;
            info.value::<cl_ulong>(limits.private_bytes.max(is_cpu.into()))
        }
        CL_KERNEL_PRIVATE_MEM_SIZE => {
            info.value::<cl_ulong>(limits.private_bytes.max(source.private_bytes))
        }
        _ => info.unknown(param_name),
    }
}

#[entry_point(clGetKernelSubGroupInfo)]
fn get_sub_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    param_name: cl_uint,
    input_value: SizedBytes,
    info: Info,
) -> Result<Answered> {
    let variant = variant_of(kernel.get()?, &device)?;
    let Some(width) = variant.sub_group_size() else {
        refuse!(
            CL_INVALID_OPERATION,
            "{} does not support sub-groups",
            variant.device.core
        );
    };
    let group_items = || {
        Ok::<_, Error>(
            sizes_in(&input_value, 3)?
                .into_iter()
                .fold(1, usize::saturating_mul),
        )
    };
    match param_name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => group_items().and_then(|_| info.value(width)),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => info.value(group_items()?.div_ceil(width)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let dimensions = info
                .capacity()
                .map_or(3, |bytes| bytes / size_of::<usize>());
            let dimensions = dimensions.clamp(1, 3);
            let items = sizes_in(&input_value, 1)?[0].saturating_mul(width);
            let group = group_of(variant, items)
                .filter(|group| group[dimensions..].iter().all(|&extent| extent == 1));
            info.array(&group.unwrap_or_default()[..dimensions])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => info.value(variant.max_group_size().div_ceil(width)),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
            info.value(variant.info().required_sub_group_size.unwrap_or(0) as usize)
        }
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => {
            info.value(variant.info().required_sub_group_count.unwrap_or(0) as usize)
        }
        _ => info.unknown(param_name),
    }
}

/// From one to `most` sizes.
fn sizes_in(input: &SizedBytes, most: usize) -> Result<Vec<usize>> {
    let size = input.size;
    require!(
        size.is_multiple_of(size_of::<usize>())
            && (1..=most).contains(&(size / size_of::<usize>())),
        CL_INVALID_VALUE,
        "input_value_size is {size}, not that of 1 to {most} size_t"
    );
    input
        .words()
        .ok_or_else(|| error!(CL_INVALID_VALUE, "input_value is NULL"))
}

/// A group size that the kernel accepts with exactly this many work-items.
fn group_of(variant: &Variant, items: usize) -> Option<[usize; 3]> {
    if let Some(required) = variant.info().required_group_size {
        return (items == variant.max_group_size()).then(|| required.map(|extent| extent as usize));
    }
    let limit = variant
        .max_group_size()
        .min(variant.device.info().max_group_extent[0] as usize);
    (1..=limit).contains(&items).then_some([items, 1, 1])
}
