//! Running a target region: map, launch, unmap.

use gantry_core::{Allocation, Arguments, Grid, Launch, MemoryKind, Operation, Result};

use crate::abi::KernelArguments;
use crate::gpu::{NO_LAUNCH_ENVIRONMENT, Request};
use crate::mapping::{Item, Items, flag};
use crate::target::Target;

/// # Safety
///
/// `arguments` is what clang passed for the region with this id.
pub(crate) unsafe fn run(
    target: &Target,
    id: u64,
    has_teams: bool,
    arguments: &KernelArguments,
) -> Result<()> {
    let (device, region) = (target.device, target.region(id)?);
    // SAFETY: the caller's promise.
    let items = unsafe { Items::read(arguments.count as usize, arguments.clauses) }?;
    target.mappings.enter(&items)?;

    let mut private = Vec::new();
    let mut grid = Grid::linear(1, 1);
    let mut words = Vec::with_capacity(items.written().len() + 1);
    words.push(0);
    if let Some(environment) = &region.environment {
        let request = Request {
            teams: if has_teams { arguments.teams[0] } else { 1 },
            threads: arguments.threads[0],
            trip_count: arguments.trip_count,
        };
        grid = environment.grid(&region.kernel, &request);
        private.extend(environment.launch_environment(device)?);
        words[0] = private
            .last()
            .map_or(NO_LAUNCH_ENVIRONMENT, Allocation::address);
    }
    add_parameters(target, items.written(), &mut words, &mut private)?;

    let _running = region.image.running();
    let mut launch = Launch::new(region.kernel.clone(), grid, Arguments::from_words(&words));
    launch.dynamic_local_bytes = arguments.dynamic_group_bytes.into();
    device.execute(&mut [Operation::Launch(launch)])?;
    target.mappings.exit(&items)
}

fn add_parameters(
    target: &Target,
    items: &[Item],
    words: &mut Vec<u64>,
    private: &mut Vec<Allocation>,
) -> Result<()> {
    for (index, item) in items.iter().enumerate() {
        if !item.has(flag::PARAMETER) {
            continue;
        }
        let functions = &target.mappings.functions;
        let value = if item.has(flag::LITERAL) {
            functions.on_device(item.base)
        } else if item.has(flag::PRIVATE) {
            let (copy, base) = copy_private(target, item).map_err(|error| item.blame(error))?;
            private.push(copy);
            base
        } else {
            // Since OpenMP 5.1, a pointer to nothing that is mapped keeps its value.
            let base = target.mappings.translate_base(item);
            functions.on_device(base.unwrap_or_else(|| item.base_address()))
        };
        words.push(value);
        let captures = items[index..].iter().filter(|it| it.is_capture_of(index));
        for capture in captures {
            redirect_capture(target, capture, value.wrapping_sub(item.begin))?;
        }
    }
    Ok(())
}

/// The region's own copy of an item, and the base address that the kernel is given for it.
fn copy_private(target: &Target, item: &Item) -> Result<(Allocation, u64)> {
    let copy = Allocation::new(target.device, MemoryKind::Device, item.size)?;
    let (address, functions) = (copy.address(), &target.mappings.functions);
    if item.has(flag::ATTACH) {
        let object = target.mappings.translate(item.begin, 0);
        let pointer = item.base_for(object.unwrap_or(item.begin));
        // SAFETY: `base` is the program's pointer or descriptor, and the copy is as large.
        unsafe {
            functions.upload(item.base, address, item.size)?;
            (target.device).write(address, &pointer.to_ne_bytes())?;
        }
        return Ok((copy, address));
    }
    if item.has(flag::TO) {
        // SAFETY: the item is the program's own, and the copy is as large.
        unsafe { functions.upload(item.begin, address, item.size) }?;
    }
    Ok((copy, item.base_for(address)))
}

/// Makes a lambda's copy on the device refer to the device's copy of what it captured.
fn redirect_capture(target: &Target, capture: &Item, lambda_shift: u64) -> Result<()> {
    let Some(captured) = target.mappings.translate(capture.begin, capture.size) else {
        return Ok(());
    };
    let field = capture.base.wrapping_add(lambda_shift);
    // SAFETY: the field lies inside the lambda's copy.
    unsafe { target.device.write(field, &captured.to_ne_bytes()) }
}
