//! Checks the memory accesses of OpenMP and OpenACC programs on the cpu device, for `gantry sanitize`.
//!
//! Their regions are machine code, so [`code`] rewrites that in memory: each access first asks
//! [`memory`] for its verdict. The front ends say what is mapped, what is copied, and when a region
//! runs. Only memory that is known to be the host's is reported, since OpenMP's runtimes give regions
//! memory of their own.

mod calls;
mod code;
mod lock;
mod memory;
mod object;
mod ranges;
mod report;

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::sync::OnceLock;

pub use code::{Call, Hook};
use lock::with_memory;
pub use memory::{Construct, Region, Section};
use object::Object;

const PAGE_BYTES: u64 = 4096;
/// An object that imports a function which starts like one of these has directives.
const DIRECTIVES: [&str; 3] = ["__tgt_", "GOMP_target", "GOACC_"];

/// Whether this process runs under `gantry sanitize`, on a processor whose code can be rewritten.
#[inline]
pub fn is_on() -> bool {
    cfg!(target_arch = "x86_64") && gantry_findings::is_on()
}

/// What a front end adds whose regions are part of the host's code.
pub struct HostRegions {
    /// The hook for calls of the function with this name.
    pub hook: fn(&str) -> Option<Hook>,
    /// Whether the calling thread runs a region that is to be checked.
    pub is_inside: fn() -> bool,
}

static HOST_REGIONS: OnceLock<HostRegions> = OnceLock::new();

/// Watches the executable and the libraries that have directives, if there are any.
///
/// # Safety
///
/// [`is_on`] holds, and no other thread runs their code yet.
pub unsafe fn start(host_regions: HostRegions) {
    let mut objects = Object::all_of_program();
    let has_directives = |object: &Object| {
        object.imports(|name| DIRECTIVES.iter().any(|start| name.starts_with(start)))
    };
    if !objects.iter().any(has_directives) || HOST_REGIONS.set(host_regions).is_err() {
        return;
    }
    objects.retain(|object| object.is_executable() || has_directives(object));
    // SAFETY: the caller's promise.
    unsafe { calls::watch_heap() };
    for object in object::WATCHED.get_or_init(|| objects) {
        with_memory(|memory| memory.add_static_data(object.static_data()));
        // SAFETY: the caller's promise.
        unsafe { rewrite(object) };
    }
}

/// Whether [`start`] has found directives.
pub fn has_started() -> bool {
    HOST_REGIONS.get().is_some()
}

/// Watches a device's image, of which `bytes` is the file and `address` lies in the loaded copy.
///
/// # Safety
///
/// No thread runs its code yet.
pub unsafe fn add_image(bytes: &[u8], address: u64) {
    if let Some(object) = Object::image(bytes, address) {
        // SAFETY: the caller's promise.
        unsafe { rewrite(Box::leak(Box::new(object))) };
    }
}

unsafe fn rewrite(object: &'static Object) {
    let hook = |name: &str| calls::hook(name).or_else(|| (HOST_REGIONS.get()?.hook)(name));
    // SAFETY: the promise of both callers.
    if let Err(error) = unsafe { code::rewrite(object, &hook) } {
        give_up(format_args!("{} cannot be rewritten: {error}", object.name));
    }
}

/// Data has come to a device.
pub fn map(section: Section) {
    with_memory(|memory| memory.map(section));
}

/// The sections at these addresses of the device have gone.
pub fn unmap(device: Range<u64>) {
    with_memory(|memory| memory.unmap(device));
}

/// Whether a section holds this address of the device. One that lies in the host's own memory
/// goes when that is freed.
pub fn is_mapped(device: u64) -> bool {
    with_memory(|memory| memory.is_mapped(device)) == Some(true)
}

/// The host and the device agree about these host addresses again.
pub fn copied(host: Range<u64>) {
    with_memory(|memory| memory.stale.refresh(host));
}

/// Regions may use this static data of the host's by any means.
pub fn allow_static_data(range: Range<u64>) {
    with_memory(|memory| memory.remove_static_data(range));
}

/// Calls `run`, which runs a region to its end.
pub fn run_region<T>(region: Region, run: impl FnOnce() -> T) -> T {
    let id = with_memory(|memory| memory.begin(region));
    let outcome = run();
    with_memory(|memory| id.map(|id| memory.end(id)));
    outcome
}

/// Ends all checks, and says why.
pub fn give_up(reason: impl Display) {
    if with_memory(memory::Memory::give_up) == Some(true) {
        let message = format!("gantry: sanitize does not check this program's regions: {reason}\n");
        let _ = std::io::stderr().write_all(message.as_bytes());
    }
}
