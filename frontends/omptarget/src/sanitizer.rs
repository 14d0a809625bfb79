//! Shows `gantry sanitize` the images, sections and regions of devices that run host code.

use std::ops::Range;

use gantry_core::abi::GANTRY_IMAGE_HOST_FUNCTION;
use gantry_core::{Device, Module, Result};
use gantry_watch::{Region, Section};

use crate::registry::{self, Library, REQUIRES_SHARED_MEMORY};

/// A region that runs further past a section than this is reported, and may then corrupt other data.
const MARGIN_BYTES: Range<u64> = 64 << 10..16 << 20;

pub(crate) fn watches(device: Device) -> bool {
    gantry_watch::is_on() && device.info().accepts(GANTRY_IMAGE_HOST_FUNCTION)
}

/// Call it before any region of the image runs.
pub(crate) fn add_image(library: &Library, module: &Module, bytes: &[u8]) -> Result<()> {
    for entry in library.entries.iter().filter(|_| gantry_watch::is_on()) {
        if let Some(symbol) = module.global(&entry.name)? {
            // SAFETY: the image has only just been loaded.
            unsafe { gantry_watch::add_image(bytes, symbol.address) };
            break;
        }
    }
    Ok(())
}

/// What to allocate on either side of a section, given how many are mapped already.
pub(crate) fn margin(device: Device, size: u64, mapped: usize) -> u64 {
    match mapped {
        _ if !watches(device) => 0,
        // The rows of a ragged array would fill the memory with their margins.
        256.. => 1 << 10,
        _ => (size.clamp(MARGIN_BYTES.start, MARGIN_BYTES.end)).next_multiple_of(1 << 10),
    }
}

pub(crate) fn map(host: Range<u64>, device: u64, margin: u64, name: Option<String>) {
    let reserved = device - margin..device + (host.end - host.start) + margin;
    gantry_watch::map(Section {
        host,
        device,
        reserved,
        name,
        shows_copies: true,
    });
}

/// Calls `run`, which runs the region that `describe` names to its end.
pub(crate) fn run<T>(
    device: Device,
    describe: impl FnOnce() -> String,
    run: impl FnOnce() -> T,
) -> T {
    if !watches(device) {
        return run();
    }
    let mut region = Region::named(describe());
    if registry::requires(REQUIRES_SHARED_MEMORY) {
        region.lent.push(0..u64::MAX);
    }
    gantry_watch::run_region(region, run)
}
