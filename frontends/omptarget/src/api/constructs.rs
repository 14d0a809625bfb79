//! The calls that clang emits for registration and for directives.

use std::ffi::{c_char, c_void};
use std::ptr::null;

use gantry_core::Result;

use crate::abi::{Clauses, Descriptor, Ident, KernelArguments, Mapper};
use crate::failure::fatal;
use crate::launch_abi::LaunchAbi;
use crate::mapping::{Item, Items, flag};
use crate::observers::{self, Construct, ConstructKind};
use crate::target::Target;
use crate::{devices, region, registry};

/// What `__tgt_target_kernel` is given for the teams of a region without that construct.
const NO_TEAMS: i32 = -1;
const FLAG_NOWAIT: u64 = 1;
const RAN_ON_DEVICE: i32 = 0;
const RUN_ON_HOST: i32 = -1;

unsafe fn move_data(
    directive: ConstructKind,
    target: &Target,
    count: usize,
    clauses: Clauses,
) -> Result<()> {
    // SAFETY: see the parent module.
    let items = unsafe { Items::read(count, clauses) }?;
    match directive {
        ConstructKind::Enter | ConstructKind::Region => target.mappings.enter(&items)?,
        ConstructKind::Exit => return target.mappings.exit(&items),
        ConstructKind::Update => return target.mappings.update(&items),
    }
    for (index, item) in items.written().iter().enumerate() {
        let fallback = || item.has(flag::NULLIFY).then(|| item.base_for(0));
        if item.has(flag::RETURN)
            && let Some(base) = target.mappings.translate_base(item).or_else(fallback)
        {
            // SAFETY: `bases` has a place for each item.
            unsafe { *clauses.bases.add(index) = base };
        }
    }
    Ok(())
}

/// The `nowait` forms have further parameters for dependences, which their task has already met.
macro_rules! export_data_directive {
    ($($directive:ident $label:literal: $($name:ident),*;)*) => {$($(export! {
        fn $name(
            location: *const Ident,
            device: i64,
            count: i32,
            bases: *mut u64,
            begins: *const u64,
            sizes: *const u64,
            types: *const u64,
            names: *const *const c_char,
            mappers: *const Option<Mapper>,
        ) {
            let clauses = Clauses { bases, begins, sizes, types, names, mappers };
            // SAFETY: see the parent module.
            unsafe {
                let outcome = devices::for_construct(device).and_then(|target| match target {
                    Some(target) => {
                        let kind = ConstructKind::$directive;
                        let is_nowait = stringify!($name).contains("nowait");
                        let construct = Construct { kind, is_nowait, device: target.number, location };
                        construct.observe(|| move_data(kind, target, count as usize, clauses))
                    }
                    None => Ok(()),
                });
                outcome.unwrap_or_else(|error| fatal($label, location, &error));
            }
        }
    })*)*};
}

export_data_directive! {
    Enter "mapping data": __tgt_target_data_begin_mapper, __tgt_target_data_begin_nowait_mapper;
    Exit "unmapping data": __tgt_target_data_end_mapper, __tgt_target_data_end_nowait_mapper;
    Update "target update": __tgt_target_data_update_mapper, __tgt_target_data_update_nowait_mapper;
}

/// The forms from before mappers, which programs may still call by hand.
macro_rules! export_without_mappers {
    ($($name:ident => $full:ident,)*) => {$(export! {
        fn $name(device: i64, count: i32, bases: *mut u64, begins: *const u64, sizes: *const u64, types: *const u64) {
            // SAFETY: see the parent module.
            unsafe { $full(null(), device, count, bases, begins, sizes, types, null(), null()) }
        }
    })*};
}

export_without_mappers! {
    __tgt_target_data_begin => __tgt_target_data_begin_mapper,
    __tgt_target_data_end => __tgt_target_data_end_mapper,
    __tgt_target_data_update => __tgt_target_data_update_mapper,
}

unsafe fn run_region(
    location: *const Ident,
    device: i64,
    teams: i32,
    id: u64,
    arguments: &KernelArguments,
) -> Result<i32> {
    let abi = LaunchAbi::of(arguments.version)?;
    let Some(target) = devices::for_construct(device)? else {
        return Ok(RUN_ON_HOST);
    };
    let construct = Construct {
        kind: ConstructKind::Region,
        is_nowait: arguments.flags & FLAG_NOWAIT != 0,
        device: target.number,
        location,
    };
    let has_teams = teams != NO_TEAMS;
    // SAFETY: see the parent module.
    unsafe { construct.observe(|| region::run(target, location, id, has_teams, abi, arguments)) }?;
    Ok(RAN_ON_DEVICE)
}

export! {
    fn __tgt_register_lib(descriptor: *const Descriptor) {
        // SAFETY: see the parent module.
        unsafe {
            let outcome = registry::register(&*descriptor);
            outcome.unwrap_or_else(|error| fatal("loading", null(), &error));
        }
    }

    fn __tgt_unregister_lib(descriptor: *const Descriptor) {
        if !gantry_os::fork::is_torn()
            && let Some(library) = registry::unregister(descriptor as usize)
        {
            for target in devices::numbered() {
                target.unload(&library);
            }
            if registry::libraries().is_empty() {
                observers::devices_stopped();
            }
        }
    }

    fn __tgt_register_requires(flags: i64) {
        registry::require(flags as u64);
    }

    /// Devices start on first use, and stop when the process exits.
    fn __tgt_rtl_init() {}
    fn __tgt_rtl_deinit() {}

    fn __tgt_init_all_rtls() {
        for number in 0..devices::count() {
            // A device that fails reports that again when a construct needs it.
            let _ = devices::for_routine(number as i64);
        }
    }

    fn __tgt_target_kernel(
        location: *const Ident,
        device: i64,
        teams: i32,
        _threads: i32,
        id: u64,
        arguments: *const KernelArguments,
    ) -> i32 {
        // SAFETY: see the parent module.
        unsafe {
            run_region(location, device, teams, id, &*arguments)
                .unwrap_or_else(|error| fatal("target region", location, &error))
        }
    }

    fn __tgt_target_kernel_nowait(
        location: *const Ident,
        device: i64,
        teams: i32,
        threads: i32,
        id: u64,
        arguments: *const KernelArguments,
    ) -> i32 {
        // SAFETY: see the parent module.
        unsafe { __tgt_target_kernel(location, device, teams, threads, id, arguments) }
    }

    /// A construct has ended by the time its call returns, so no handle is ever pending.
    fn __tgt_target_nowait_query(_handle: *mut *mut c_void) {}
    fn __tgt_target_sync(_location: *const Ident, _thread: i32, _task: *mut c_void, _event: *mut c_void) {}

    fn __tgt_mapper_num_components(parts: *mut c_void) -> i64 {
        // SAFETY: `Items::read` gave the mapper this handle.
        unsafe { &*parts.cast::<Vec<Item>>() }.len() as i64
    }

    fn __tgt_push_mapper_component(
        parts: *mut c_void,
        base: u64,
        begin: u64,
        size: u64,
        flags: u64,
        name: *const c_char,
    ) {
        // SAFETY: `Items::read` gave the mapper this handle.
        unsafe { &mut *parts.cast::<Vec<Item>>() }.push(Item { base, begin, size, flags, name });
    }
}
