//! Running a target region: map, launch, unmap.

use gantry_core::{Allocation, Arguments, Grid, Launch, MemoryKind, Operation, Result};
use gantry_os::fork::HoldOff;

use crate::abi::{Ident, KernelArguments};
use crate::gpu::{NO_LAUNCH_ENVIRONMENT, Request};
use crate::launch_abi::LaunchAbi;
use crate::mapping::{Item, Items, flag};
use crate::target::Target;
use crate::{observers, sanitizer};

/// # Safety
///
/// `location` and `arguments` are what clang passed for the region with this id.
pub(crate) unsafe fn run(
    target: &Target,
    location: *const Ident,
    id: u64,
    has_teams: bool,
    abi: LaunchAbi,
    arguments: &KernelArguments,
) -> Result<()> {
    let (device, region) = (target.device, target.region(id)?);
    // SAFETY: the caller's promise.
    let items = unsafe { Items::read(arguments.count as usize, arguments.clauses) }?;
    target.mappings.enter(&items)?;

    let mut private = Vec::new();
    let mut words = Vec::with_capacity(items.written().len() + 1);
    add_parameters(target, items.written(), &mut words, &mut private)?;
    let request = Request {
        teams: if has_teams { arguments.teams[0] } else { 1 },
        threads: arguments.threads[0],
        trip_count: arguments.trip_count,
        dynamic_group_bytes: arguments.dynamic_group_bytes,
    };
    let (mut teams, mut threads) = (1, 1);
    if let Some(environment) = &region.environment {
        (teams, threads) = environment.grid(&region.kernel, &request)?;
        let memory = environment.launch_environment(device, abi, teams, &request)?;
        let address = memory.as_ref().map(Allocation::address);
        abi.add_environment(&mut words, address.unwrap_or(NO_LAUNCH_ENVIRONMENT));
        private.extend(memory);
    } else {
        abi.add_environment(&mut words, 0);
        if let Some(table) = abi.parameter_table(device, &words)? {
            words = vec![table.address()];
            private.push(table);
        }
    }

    let grid = Grid::linear(teams, threads);
    let mut launch = Launch::new(region.kernel.clone(), grid, Arguments::from_words(&words));
    launch.dynamic_local_bytes = request.dynamic_group_bytes.into();
    let submission = observers::Submission {
        device: target.number,
        kernel: &region.name,
        requested_teams: request.teams,
        grid: region.environment.as_ref().map(|_| (teams, threads)),
    };
    let execute = || {
        let _may_fork = HoldOff::suspend();
        device.execute(&mut [Operation::Launch(launch)])
    };
    // SAFETY: the caller's promise.
    let describe = || match unsafe { Ident::place(location) } {
        place if place.is_empty() => region.name.clone(),
        place => format!("the region{place}"),
    };
    submission.observe(|| sanitizer::run(device, describe, || region.image.run(execute)))?;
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
