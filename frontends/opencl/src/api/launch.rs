//! Running kernels.

use gantry_core::Grid;
use opencl_sys::*;

use crate::boundary::{Array, Handle, Object, Out, entry_point};
use crate::error::{Result, refuse, require};
use crate::objects::{Enqueue, Events, Kernel, Queue, Variant};

#[entry_point(clEnqueueNDRangeKernel)]
fn enqueue_range(
    command_queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    work_dim: cl_uint,
    global_work_offset: Array<usize>,
    global_work_size: Array<usize>,
    local_work_size: Array<usize>,
    events: Events,
) -> Result<()> {
    let (queue, kernel) = (command_queue.get()?, kernel.get()?);
    let variant = variant_on(queue, kernel)?;
    let count = dimensions(work_dim)?;
    let arrays = [&global_work_offset, &global_work_size, &local_work_size];
    // SAFETY: each array has `work_dim` elements.
    let [offset, size, local_size] = arrays.map(|array| unsafe { array.optional(count) });
    // Since OpenCL 2.1, no global size means no work-items.
    let size = size.unwrap_or(&[0; 3][..count]);
    let grid = grid(variant, offset, size, local_size)?;
    launch(CL_COMMAND_NDRANGE_KERNEL, kernel, variant, grid)?.submit(queue, &events)
}

#[entry_point(clEnqueueTask)]
fn enqueue_task(
    command_queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    events: Events,
) -> Result<()> {
    let (queue, kernel) = (command_queue.get()?, kernel.get()?);
    let variant = variant_on(queue, kernel)?;
    let grid = grid(variant, None, &[1], Some(&[1]))?;
    launch(CL_COMMAND_TASK, kernel, variant, grid)?.submit(queue, &events)
}

#[entry_point(clGetKernelSuggestedLocalWorkSizeKHR)]
fn suggest_local_size(
    command_queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    work_dim: cl_uint,
    global_work_offset: Array<usize>,
    global_work_size: Array<usize>,
    suggested_local_work_size: Out<usize>,
) -> Result<()> {
    let variant = variant_on(command_queue.get()?, kernel.get()?)?;
    let count = dimensions(work_dim)?;
    let arrays = [&global_work_offset, &global_work_size];
    // SAFETY: each array has `work_dim` elements.
    let [offset, size] = arrays.map(|array| unsafe { array.optional(count) });
    let Some(size) = size.filter(|size| !size.contains(&0)) else {
        refuse!(
            CL_INVALID_GLOBAL_WORK_SIZE,
            "global_work_size is NULL or has a zero in it"
        );
    };
    require!(
        suggested_local_work_size.is_wanted(),
        CL_INVALID_VALUE,
        "suggested_local_work_size is NULL"
    );
    let mut grid = grid(variant, offset, size, None)?;
    if !grid_is_uniform(grid.size, grid.group) && variant.group_for_requirements().is_none() {
        // The application must be able to pass the suggestion back.
        grid.group = (variant.kernel.limits()).choose_group(variant.device.core, grid.size, false);
    }
    for (axis, &extent) in grid.group[..count].iter().enumerate() {
        // SAFETY: it has room for `work_dim` elements.
        unsafe { suggested_local_work_size.set_element(axis, extent as usize) };
    }
    Ok(())
}

pub(super) fn variant_on<'a>(queue: &Queue, kernel: &'a Object<Kernel>) -> Result<&'a Variant> {
    queue
        .context
        .require_same(&kernel.program.context, "kernel")?;
    kernel.variant_for(&queue.device)
}

pub(super) fn dimensions(work_dim: cl_uint) -> Result<usize> {
    require!(
        (1..=3).contains(&work_dim),
        CL_INVALID_WORK_DIMENSION,
        "work_dim is {work_dim}, not 1, 2 or 3"
    );
    Ok(work_dim as usize)
}

fn launch(
    command_type: cl_command_type,
    kernel: &Kernel,
    variant: &Variant,
    grid: Grid,
) -> Result<Enqueue> {
    let (command, owned) = kernel.launch(variant, grid)?;
    let enqueue = Enqueue::of(command_type, command);
    Ok(if owned.is_empty() {
        enqueue
    } else {
        enqueue.keeping(owned)
    })
}

fn padded(values: &[usize], filler: u64) -> [u64; 3] {
    std::array::from_fn(|axis| values.get(axis).map_or(filler, |&value| value as u64))
}

pub(super) fn grid(
    variant: &Variant,
    offset: Option<&[usize]>,
    global: &[usize],
    local: Option<&[usize]>,
) -> Result<Grid> {
    let given_offset = offset.unwrap_or_default();
    let (offset, size) = (padded(given_offset, 0), padded(global, 1));
    require!(
        size.into_iter().try_fold(1, u64::checked_mul).is_some(),
        CL_INVALID_GLOBAL_WORK_SIZE,
        "global_work_size {global:?} has more work-items than 64 bits can count"
    );
    require!(
        (0..3).all(|axis| offset[axis].checked_add(size[axis]).is_some()),
        CL_INVALID_GLOBAL_OFFSET,
        "global_work_offset {given_offset:?} plus global_work_size {global:?} overflows"
    );
    let info = variant.info();
    let may_be_partial = !info.requires_uniform_groups && variant.device.runs_partial_groups();
    let required = variant.group_for_requirements();
    let group = match (local, required) {
        _ if size.contains(&0) => [1; 3],
        (Some(local), _) => checked_group(variant, padded(local, 1))?,
        (None, Some(required)) => checked_group(variant, required)?,
        (None, None) => variant.kernel.choose_group(size),
    };
    let was_chosen = local.is_none() && required.is_none();
    require!(
        may_be_partial || was_chosen || grid_is_uniform(size, group),
        CL_INVALID_WORK_GROUP_SIZE,
        "local_work_size {:?} does not divide global_work_size {global:?}, and kernel {} needs uniform work-groups",
        &group[..global.len()],
        info.name
    );
    Ok(Grid {
        dimensions: global.len() as u32,
        offset,
        size,
        group,
    })
}

fn grid_is_uniform(size: [u64; 3], group: [u32; 3]) -> bool {
    (0..3).all(|axis| size[axis].is_multiple_of(group[axis].into()))
}

fn checked_group(variant: &Variant, group: [u64; 3]) -> Result<[u32; 3]> {
    let name = &variant.info().name;
    if let Some(required) = variant.info().required_group_size {
        require!(
            required.map(u64::from) == group,
            CL_INVALID_WORK_GROUP_SIZE,
            "local_work_size is {group:?}, but kernel {name} requires {required:?}"
        );
    }
    let (items, limit) = (
        group.into_iter().fold(1, u64::saturating_mul),
        variant.max_group_size(),
    );
    require!(
        (1..=limit as u64).contains(&items),
        CL_INVALID_WORK_GROUP_SIZE,
        "local_work_size {group:?} has {items} work-items, and kernel {name} takes from 1 to {limit}"
    );
    if let Some(required) = variant.info().required_sub_group_count
        && let Some(size) = variant.sub_group_size()
    {
        let count = items.div_ceil(size as u64);
        require!(
            count == required.into(),
            CL_INVALID_WORK_GROUP_SIZE,
            "local_work_size {group:?} gives {count} sub-groups, but kernel {name} requires {required}"
        );
    }
    let extents = variant.device.info().max_group_extent;
    require!(
        (0..3).all(|axis| group[axis] <= extents[axis].into()),
        CL_INVALID_WORK_ITEM_SIZE,
        "local_work_size {group:?} exceeds CL_DEVICE_MAX_WORK_ITEM_SIZES, {extents:?}"
    );
    Ok(group.map(|extent| extent as u32))
}
