//! Shows `gantry sanitize` what a gcc program maps, and when its regions run.
//!
//! libgomp does not tell its plugins what is mapped, so there are hooks on the program's own calls.
//! They follow libgomp in [`own_memory`], and stand in for it in [`shared_memory`].

mod directives;
mod own_memory;
mod shared_memory;

use std::cell::Cell;
use std::sync::OnceLock;

use gantry_watch::{HostRegions, Region};
use libloading::os::unix::Library;

use crate::attachment::DEVICE_MARKER;
use crate::libgomp;
use crate::loaded_objects::{LoadedObject, ObjectFile};
use crate::target::Target;
use own_memory::Fresh;
pub(crate) use own_memory::{margin, note_copy};

/// That of the devices that run host code.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    Own,
    Shared,
}

static MEMORY: OnceLock<Memory> = OnceLock::new();

thread_local! {
    /// The region that libgomp is about to launch for this thread, and the items that it maps first.
    static NEXT_REGION: Cell<Option<(Region, Vec<Fresh>)>> = const { Cell::new(None) };
}

pub const HOST_REGIONS: HostRegions = HostRegions {
    hook: directives::hook,
    is_inside: || libgomp::served().is_some_and(|it| (it.default_device)() >= DEVICE_MARKER),
};

/// `None` if the program has no device that runs host code.
fn memory() -> Option<Memory> {
    if MEMORY.get().is_none() {
        // SAFETY: that is the routine's type.
        let count =
            unsafe { Library::this().get::<extern "C" fn() -> i32>(b"omp_get_num_devices") };
        // This makes libgomp load its plugins, or wait for the thread that is loading them.
        count.ok()?();
    }
    MEMORY.get().copied()
}

/// Takes the devices that run host code, once their memory has been chosen.
pub(crate) fn adopt(targets: &[Target], objects: &[LoadedObject]) {
    if !gantry_watch::is_on() {
        return;
    }
    let is_shared = targets.iter().any(|it| it.shares_memory);
    for object in objects {
        let bytes = object.map_file();
        let Some(file) = bytes.as_ref().and_then(|it| ObjectFile::parse(object, it)) else {
            continue;
        };
        if !gantry_watch::has_started() && file.launches_regions() {
            gantry_watch::give_up("its directives are in a library that it has loaded later");
        } else if is_shared {
            shared_memory::adopt(&file);
        }
    }
    if !is_shared {
        targets.iter().for_each(own_memory::declare_variables);
    }
    let _ = MEMORY.set(if is_shared {
        Memory::Shared
    } else {
        Memory::Own
    });
}

/// Whether [`run`] would check a region on this device.
pub(crate) fn watches(target: &Target) -> bool {
    gantry_watch::is_on() && target.offload_target.runs_host_code()
}

/// Calls `launch`, which runs the region that libgomp has asked for to its end.
pub(crate) fn run<T>(target: &Target, launch: impl FnOnce() -> T) -> T {
    let next = || NEXT_REGION.try_with(Cell::take).ok().flatten();
    let Some((region, fresh)) = watches(target).then(next).flatten() else {
        return launch();
    };
    own_memory::add_sections(&fresh);
    gantry_watch::run_region(region, launch)
}

/// Calls `construct`, within which libgomp may launch the region.
fn expect_region<T>(region: Region, fresh: Vec<Fresh>, construct: impl FnOnce() -> T) -> T {
    // While it waits for its dependences, the thread may run other constructs.
    let outer = NEXT_REGION.try_with(|it| it.replace(Some((region, fresh))));
    let outcome = construct();
    let _ = NEXT_REGION.try_with(|it| it.set(outer.ok().flatten()));
    outcome
}
