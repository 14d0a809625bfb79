//! `clSetKernelExecInfo`: the memory that a kernel reaches besides its arguments.

use gantry_core::WeakAllocation;
use opencl_sys::*;

use crate::boundary::{Handle, SizedBytes, entry_point};
use crate::error::{Result, error, refuse};
use crate::objects::{Context, Kernel, Ownership};

#[entry_point(clSetKernelExecInfo)]
pub(super) fn set_info(
    kernel: Handle<Kernel>,
    param_name: cl_uint,
    param_value: SizedBytes,
) -> Result<()> {
    let kernel = kernel.get()?;
    let context = &kernel.program.context;
    let reach_all = |ownership: Ownership| {
        context.require_extension("cl_intel_unified_shared_memory")?;
        let is_reached = boolean(&param_value)?;
        kernel.change_indirect(|it| it.reaches_all[ownership as usize] = is_reached);
        Ok(())
    };
    match param_name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => {
            context.require_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)?;
            let allocations = allocations(context, &param_value)?;
            kernel.change_indirect(|it| it.shared = allocations);
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            if boolean(&param_value)? {
                context.require_svm(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM)?;
            }
        }
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
            context.require_extension("cl_intel_unified_shared_memory")?;
            let allocations = allocations(context, &param_value)?;
            kernel.change_indirect(|it| it.unified = allocations);
        }
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => return reach_all(Ownership::Host),
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => return reach_all(Ownership::Device),
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => return reach_all(Ownership::Shared),
        CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => {
            context.require_extension("cl_ext_buffer_device_address")?;
            let addresses = addresses(&param_value)?;
            kernel.change_indirect(|it| it.device_addresses = addresses);
        }
        _ => refuse!(CL_INVALID_VALUE, "param_name {param_name:#x} is unknown"),
    }
    Ok(())
}

fn unsuitable(value: &SizedBytes) -> crate::error::Error {
    error!(
        CL_INVALID_VALUE,
        "param_value is NULL, or param_value_size ({}) does not suit param_name", value.size
    )
}

fn boolean(value: &SizedBytes) -> Result<bool> {
    match value.get() {
        Some(bytes) if bytes.len() == size_of::<cl_bool>() => Ok(bytes != [0; 4]),
        _ => Err(unsuitable(value)),
    }
}

fn addresses(value: &SizedBytes) -> Result<Vec<u64>> {
    if !value.size.is_multiple_of(8) || (value.size > 0 && value.is_null()) {
        return Err(unsuitable(value));
    }
    let words = value.words().unwrap_or_default();
    Ok(words.into_iter().map(|word| word as u64).collect())
}

fn allocations(context: &Context, value: &SizedBytes) -> Result<Vec<WeakAllocation>> {
    let find = |address| Some(context.shared_memory.find(address)?.downgrade());
    Ok(addresses(value)?.into_iter().filter_map(find).collect())
}
