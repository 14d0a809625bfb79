//! `omp_target_memcpy` and its relatives. The asynchronous forms wait for their dependences and
//! then copy, as an undeferred task would.

use std::ffi::c_int;

use gantry_core::abi::*;
use gantry_core::{Operation, Place, Result};

use super::routines::{reported, status};
use crate::abi::slice;
use crate::devices;
use crate::failure::refusal;
use crate::libomp::{self, Dependence};
use crate::observers::DataOperation;
use crate::target::Target;

/// How much of a copy between two devices is on the host at once.
const STAGING_BYTES: u64 = 64 << 20;

/// An address on a device, or on the host.
#[derive(Clone, Copy)]
struct Side {
    target: Option<&'static Target>,
    address: u64,
}

impl Side {
    fn new(address: u64, device: c_int) -> Result<Self> {
        if address == 0 {
            return Err(refusal("a pointer is null"));
        }
        let target = devices::for_routine(device.into())?;
        Ok(Self { target, address })
    }

    fn at(self, offset: u64) -> Self {
        let address = self.address.wrapping_add(offset);
        Self { address, ..self }
    }
}

/// Pointers to functions have to be translated, which the host does.
fn can_copy_directly(reader: &Target, writer: &Target) -> bool {
    let is_plain = |target: &Target| target.mappings.functions.is_empty();
    is_plain(reader) && is_plain(writer) && writer.device.connect_to(reader.device)
}

unsafe fn copy(target: Side, source: Side, size: u64) -> Result<()> {
    let place = |side: Side| (side.target.map(|it| it.number), side.address);
    let operation = DataOperation::copy(place(source), place(target), size);
    // SAFETY: see the parent module.
    operation.observe(|| unsafe { move_bytes(target, source, size) })
}

unsafe fn move_bytes(target: Side, source: Side, size: u64) -> Result<()> {
    let (from, to) = (source.address, target.address);
    // SAFETY: see the parent module.
    unsafe {
        match (source.target, target.target) {
            (None, None) => std::ptr::copy(from as *const u8, to as *mut u8, size as usize),
            (None, Some(writer)) => writer.mappings.functions.upload(from, to, size)?,
            (Some(reader), None) => reader.mappings.functions.download(from, to, size)?,
            (Some(one), Some(other)) if one.device == other.device => {
                one.device.copy(GANTRY_COPY_ON_DEVICE, from, to, size)?
            }
            (Some(reader), Some(writer)) if can_copy_directly(reader, writer) => {
                writer.device.copy(GANTRY_COPY_ON_DEVICE, from, to, size)?
            }
            (Some(reader), Some(writer)) => {
                let mut staging = vec![0u8; size.min(STAGING_BYTES) as usize];
                let host = staging.as_mut_ptr() as u64;
                for offset in (0..size).step_by(STAGING_BYTES as usize) {
                    let size = (size - offset).min(STAGING_BYTES);
                    (reader.mappings.functions).download(from + offset, host, size)?;
                    (writer.mappings.functions).upload(host, to + offset, size)?;
                }
            }
        }
    }
    Ok(())
}

/// Where a block lies in an array of several dimensions, outermost first, in elements.
#[derive(Clone, Copy)]
struct Window<'a> {
    side: Side,
    offsets: &'a [u64],
    dimensions: &'a [u64],
}

impl Window<'_> {
    /// The window, one dimension down, at `index` within the block.
    fn descend(self, index: u64, element_bytes: u64) -> Self {
        let pitch = self.dimensions[1..].iter().product::<u64>() * element_bytes;
        Self {
            side: self.side.at((self.offsets[0] + index) * pitch),
            offsets: &self.offsets[1..],
            dimensions: &self.dimensions[1..],
        }
    }
}

unsafe fn copy_block(
    target: Window<'_>,
    source: Window<'_>,
    volume: &[u64],
    element: u64,
) -> Result<()> {
    let at = |index| {
        (
            target.descend(index, element),
            source.descend(index, element),
        )
    };
    // SAFETY: see the parent module.
    unsafe {
        match volume {
            [] => Err(refusal("there must be at least one dimension")),
            [count] => copy(at(0).0.side, at(0).1.side, count * element),
            [count, rest @ ..] => (0..*count)
                .try_for_each(|index| copy_block(at(index).0, at(index).1, rest, element)),
        }
    }
}

unsafe fn set(target: Side, value: u8, size: u64) -> Result<()> {
    // SAFETY: see the parent module.
    unsafe {
        let Some(Target { device, .. }) = target.target else {
            (target.address as *mut u8).write_bytes(value, size as usize);
            return Ok(());
        };
        device.execute(&mut [Operation::Fill {
            destination: Place::device(target.address),
            size,
            pattern: vec![value],
        }])
    }
}

unsafe fn wait_for(count: c_int, objects: *const *const Dependence) {
    // SAFETY: see the parent module.
    let list: Vec<Dependence> = unsafe { slice(objects, count).iter().map(|it| **it).collect() };
    libomp::wait_for(&list);
}

export! {
    fn omp_target_memcpy(
        target: u64,
        source: u64,
        size: u64,
        target_offset: u64,
        source_offset: u64,
        target_device: c_int,
        source_device: c_int,
    ) -> c_int {
        let copy = || {
            let target = Side::new(target, target_device)?.at(target_offset);
            let source = Side::new(source, source_device)?.at(source_offset);
            // SAFETY: see the parent module.
            unsafe { copy(target, source, size) }
        };
        status("omp_target_memcpy", if size == 0 { Ok(()) } else { copy() })
    }

    fn omp_target_memcpy_async(
        target: u64,
        source: u64,
        size: u64,
        target_offset: u64,
        source_offset: u64,
        target_device: c_int,
        source_device: c_int,
        dependence_count: c_int,
        dependences: *const *const Dependence,
    ) -> c_int {
        // SAFETY: see the parent module.
        unsafe {
            wait_for(dependence_count, dependences);
            omp_target_memcpy(target, source, size, target_offset, source_offset, target_device, source_device)
        }
    }

    fn omp_target_memcpy_rect(
        target: u64,
        source: u64,
        element_bytes: u64,
        rank: c_int,
        volume: *const u64,
        target_offsets: *const u64,
        source_offsets: *const u64,
        target_dimensions: *const u64,
        source_dimensions: *const u64,
        target_device: c_int,
        source_device: c_int,
    ) -> c_int {
        if target == 0 && source == 0 {
            // The program asks how many dimensions there may be.
            return c_int::MAX;
        }
        let arrays = [volume, target_offsets, source_offsets, target_dimensions, source_dimensions];
        if arrays.contains(&std::ptr::null()) {
            return status("omp_target_memcpy_rect", Err(refusal("an array of sizes is null")));
        }
        // SAFETY: see the parent module.
        let copy = || unsafe {
            let window = |address, device, offsets, dimensions| {
                Side::new(address, device).map(|side| Window {
                    side,
                    offsets: slice(offsets, rank),
                    dimensions: slice(dimensions, rank),
                })
            };
            let target = window(target, target_device, target_offsets, target_dimensions)?;
            let source = window(source, source_device, source_offsets, source_dimensions)?;
            copy_block(target, source, slice(volume, rank), element_bytes)
        };
        status("omp_target_memcpy_rect", copy())
    }

    fn omp_target_memcpy_rect_async(
        target: u64,
        source: u64,
        element_bytes: u64,
        rank: c_int,
        volume: *const u64,
        target_offsets: *const u64,
        source_offsets: *const u64,
        target_dimensions: *const u64,
        source_dimensions: *const u64,
        target_device: c_int,
        source_device: c_int,
        dependence_count: c_int,
        dependences: *const *const Dependence,
    ) -> c_int {
        // SAFETY: see the parent module.
        unsafe {
            wait_for(dependence_count, dependences);
            omp_target_memcpy_rect(
                target, source, element_bytes, rank, volume, target_offsets, source_offsets,
                target_dimensions, source_dimensions, target_device, source_device,
            )
        }
    }

    fn omp_target_memset(target: u64, value: c_int, size: u64, device: c_int) -> u64 {
        // SAFETY: see the parent module.
        let outcome = Side::new(target, device).and_then(|side| unsafe { set(side, value as u8, size) });
        reported("omp_target_memset", outcome).map_or(0, |()| target)
    }

    fn omp_target_memset_async(
        target: u64,
        value: c_int,
        size: u64,
        device: c_int,
        dependence_count: c_int,
        dependences: *const *const Dependence,
    ) -> u64 {
        // SAFETY: see the parent module.
        unsafe {
            wait_for(dependence_count, dependences);
            omp_target_memset(target, value, size, device)
        }
    }
}
