//! Recording launches, and changing them between runs.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gantry_program::Step;
use opencl_sys::*;

use super::arguments::{Recorder, SyncPoints};
use super::{ALL_ASSERTS, ALL_FIELDS, bit_field};
use crate::api::execution_info;
use crate::api::kernel::{set_argument, set_svm_argument};
use crate::api::launch::{dimensions, grid, variant_on};
use crate::boundary::{
    Answered, Array, DispatchConfig, DispatchConfigs, Handle, Info, Object, Out, entry_point,
};
use crate::error::{Result, error, require};
use crate::lock;
use crate::objects::{CommandBuffer, Dispatch, Kernel, MutableCommand, Queue};

#[entry_point(clCommandNDRangeKernelKHR)]
fn record(
    recorder: Recorder,
    kernel: Handle<Kernel>,
    work_dim: cl_uint,
    global_work_offset: Array<usize>,
    global_work_size: Array<usize>,
    local_work_size: Array<usize>,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    const FIELDS: u64 = CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR;
    const ASSERTS: u64 = CL_MUTABLE_DISPATCH_ASSERTS_KHR;
    let buffer = recorder.open(&sync_points)?;
    let properties = recorder.properties.with_names_among(&[FIELDS, ASSERTS])?;
    let updatable = bit_field(&properties, FIELDS, ALL_FIELDS)?.unwrap_or(ALL_FIELDS);
    let asserts = bit_field(&properties, ASSERTS, ALL_ASSERTS)?.unwrap_or(0) | buffer.asserts;
    require!(
        asserts & CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR == 0
            || !local_work_size.is_null(),
        CL_INVALID_VALUE,
        "local_work_size is NULL, but the number of work-groups is asserted not to grow"
    );

    let (kernel, count) = (kernel.get()?, dimensions(work_dim)?);
    let arrays = [&global_work_offset, &global_work_size, &local_work_size];
    // SAFETY: each array has `work_dim` elements.
    let [offset, global_size, local_size] = arrays.map(|it| unsafe { copy_of(it, count) });
    let dispatch = Dispatch {
        kernel: kernel.duplicate(),
        offset: offset.unwrap_or_else(|| vec![0; count]),
        global_size: global_size.unwrap_or_else(|| vec![0; count]),
        local_size,
    };
    let may_defer = buffer.is_mutable() && updatable & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0;
    let (sync_point, index) = buffer.append(step_of(&dispatch, &buffer.queue, may_defer)?)?;

    sync_points.result.set(sync_point);
    if mutable_handle.is_wanted() {
        let command = Object::new(MutableCommand {
            command_buffer: buffer.downgrade(),
            index,
            kernel: kernel.share(),
            properties,
            updatable,
            dispatch: Mutex::new(dispatch),
        });
        mutable_handle.set(command.handle());
        buffer.keep(command);
    }
    Ok(())
}

/// # Safety
/// `count` is the length that the specification sets for the array.
unsafe fn copy_of(array: &Array<usize>, count: usize) -> Option<Vec<usize>> {
    // SAFETY: the caller's promise.
    unsafe { array.optional(count) }.map(<[_]>::to_vec)
}

/// Checks a launch as its enqueue would. `None` if it lacks an argument, and `may_defer` allows that.
fn step_of(dispatch: &Dispatch, queue: &Queue, may_defer: bool) -> Result<Option<Step>> {
    let (kernel, local_size) = (&dispatch.kernel, dispatch.local_size.as_deref());
    let variant = variant_on(queue, kernel)?;
    let grid = grid(
        variant,
        Some(&dispatch.offset),
        &dispatch.global_size,
        local_size,
    )?;
    if may_defer && !kernel.has_all_arguments() {
        return Ok(None);
    }
    kernel.record(variant, grid).map(Some)
}

#[entry_point(clUpdateMutableCommandsKHR)]
fn update(command_buffer: Handle<CommandBuffer>, configs: DispatchConfigs) -> Result<()> {
    let buffer = command_buffer.get()?;
    require!(
        buffer.state() != CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
        CL_INVALID_OPERATION,
        "command_buffer has not been finalized"
    );
    require!(
        buffer.is_mutable(),
        CL_INVALID_OPERATION,
        "command_buffer was created without CL_COMMAND_BUFFER_MUTABLE_KHR"
    );
    // The changes are made to copies, so that an error leaves every launch as it was.
    let (configs, mut changed) = (configs.get()?, BTreeMap::new());
    for config in &configs {
        let command: &MutableCommand = config.command.get()?;
        require!(
            std::ptr::eq(command.command_buffer.as_ptr(), buffer),
            CL_INVALID_MUTABLE_COMMAND_KHR,
            "command was recorded in another command buffer"
        );
        require_updatable(command, config)?;
        let (_, dispatch) = changed.entry(command.index).or_insert_with(|| {
            let current = lock(&command.dispatch).clone();
            let kernel = current.kernel.duplicate();
            (command, Dispatch { kernel, ..current })
        });
        change_arguments(&dispatch.kernel, config)?;
        change_grid(dispatch, config)?;
    }
    let mut updates = Vec::with_capacity(changed.len());
    for (command, dispatch) in changed.into_values() {
        let step = step_of(&dispatch, &buffer.queue, true)?;
        updates.push((command, dispatch, step));
    }
    buffer.update(updates);
    Ok(())
}

fn require_updatable(command: &MutableCommand, config: &DispatchConfig) -> Result<()> {
    let require_field = |field, name: &str, is_left_alone: bool| {
        require!(
            is_left_alone || command.updatable & field != 0,
            CL_INVALID_OPERATION,
            "command was recorded without CL_MUTABLE_DISPATCH_{name}_KHR among its updatable fields"
        );
        Ok(())
    };
    let has_no_arguments = config.arguments.is_empty() && config.svm_arguments.is_empty();
    require_field(
        CL_MUTABLE_DISPATCH_ARGUMENTS_KHR,
        "ARGUMENTS",
        has_no_arguments,
    )?;
    require_field(
        CL_MUTABLE_DISPATCH_EXEC_INFO_KHR,
        "EXEC_INFO",
        config.execution_info.is_empty(),
    )?;
    require_field(
        CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR,
        "GLOBAL_OFFSET",
        config.global_work_offset.is_null(),
    )?;
    require_field(
        CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR,
        "GLOBAL_SIZE",
        config.global_work_size.is_null(),
    )?;
    require_field(
        CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR,
        "LOCAL_SIZE",
        config.local_work_size.is_null(),
    )
}

fn change_arguments(kernel: &Object<Kernel>, config: &DispatchConfig) -> Result<()> {
    for &(index, value) in &config.arguments {
        Handle::lend("kernel", kernel, |kernel| {
            set_argument(kernel, index, value)
        })?;
    }
    for &(index, pointer) in &config.svm_arguments {
        Handle::lend("kernel", kernel, |kernel| {
            set_svm_argument(kernel, index, pointer)
        })?;
    }
    for &(name, value) in &config.execution_info {
        Handle::lend("kernel", kernel, |kernel| {
            execution_info::set_info(kernel, name, value)
        })?;
    }
    Ok(())
}

fn change_grid(dispatch: &mut Dispatch, config: &DispatchConfig) -> Result<()> {
    let (count, given) = (dispatch.global_size.len(), config.work_dim as usize);
    require!(
        given == 0 || given == count,
        CL_INVALID_OPERATION,
        "work_dim is {given}, but command was recorded with {count}"
    );
    let arrays = [
        &config.global_work_offset,
        &config.global_work_size,
        &config.local_work_size,
    ];
    // SAFETY: each array has as many elements as the launch has dimensions.
    let [offset, global_size, local_size] = arrays.map(|it| unsafe { copy_of(it, count) });
    let was_uniform = has_uniform_groups(dispatch);
    if let Some(offset) = offset {
        dispatch.offset = offset;
    }
    if let Some(global_size) = global_size {
        dispatch.global_size = global_size;
    }
    if local_size.is_some() {
        dispatch.local_size = local_size;
    }
    require!(
        has_uniform_groups(dispatch) == was_uniform,
        CL_INVALID_OPERATION,
        "local_work_size {:?} with global_work_size {:?} changes whether the work-groups are uniform",
        dispatch.local_size.as_deref().unwrap_or_default(),
        dispatch.global_size
    );
    Ok(())
}

/// A local size of zero counts as uniform here, so that it gets the error of an enqueue.
fn has_uniform_groups(dispatch: &Dispatch) -> bool {
    let mut pairs = (dispatch.global_size.iter()).zip(dispatch.local_size.iter().flatten());
    pairs.all(|(global, &local)| local == 0 || global.is_multiple_of(local))
}

#[entry_point(clGetMutableCommandInfoKHR)]
fn get_info(command: Handle<MutableCommand>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let command = command.get()?;
    let buffer = command.command_buffer.upgrade().ok_or_else(|| {
        error!(
            CL_INVALID_MUTABLE_COMMAND_KHR,
            "the command's command buffer has been released"
        )
    })?;
    let dispatch = lock(&command.dispatch).clone();
    let count = dispatch.global_size.len();
    match param_name {
        CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => info.handle(buffer.queue.handle()),
        CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => info.handle(buffer.handle()),
        CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => info.value(CL_COMMAND_NDRANGE_KERNEL),
        CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => info.array(&command.properties),
        CL_MUTABLE_DISPATCH_KERNEL_KHR => info.handle(command.kernel.handle()),
        CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => info.value(count as cl_uint),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => info.array(&dispatch.offset),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => info.array(&dispatch.global_size),
        CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => {
            info.array(&dispatch.local_size.unwrap_or_else(|| vec![0; count]))
        }
        _ => info.unknown(param_name),
    }
}
