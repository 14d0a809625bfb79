//! Tests of the description, allocations, copies and fills.

use anyhow::{Context, Result, ensure};
use gantry_core::abi::{GANTRY_CAN_SHARE_MEMORY, GANTRY_MEMORY_ALIGNMENT};
use gantry_core::{Allocation, Command, Device, ErrorKind, Extent, MemoryKind, Operation, Place};

use super::rig::{self, compare, expect_bytes, sample, upload};

pub(super) fn description(device: Device) -> Result<()> {
    let info = device.info();
    ensure!(info.image_kinds != 0, "it accepts no kind of image");
    ensure!(
        info.max_allocation_bytes <= info.memory_bytes,
        "max_allocation_bytes exceeds memory_bytes"
    );
    ensure!(
        info.max_group_extent
            .iter()
            .all(|extent| *extent <= info.max_group_size),
        "max_group_extent exceeds max_group_size"
    );
    rig::queue(device).map(drop)
}

pub(super) fn allocations(device: Device) -> Result<()> {
    let sizes = [1, 127, 128, 129, 4096, 65_537, 3 << 20].repeat(3);
    let allocate = |size| Allocation::new(device, MemoryKind::Device, size);
    let mut held = sizes
        .into_iter()
        .map(allocate)
        .collect::<Result<Vec<_>, _>>()?;
    held.sort_by_key(Allocation::address);
    let mut previous_end = 1;
    for allocation in &held {
        let address = allocation.address();
        ensure!(
            address.is_multiple_of(GANTRY_MEMORY_ALIGNMENT),
            "{address:#x} is not aligned"
        );
        ensure!(address >= previous_end, "{address:#x} is null, or in use");
        previous_end = address + allocation.size();
    }
    Ok(())
}

pub(super) fn copies(device: Device) -> Result<()> {
    let queue = rig::queue(device)?;
    for (size, offset) in [(1, 0), (3, 1), (4096, 128), (65_539, 7), ((1 << 20) + 5, 3)] {
        let mut expected = sample(size + offset + 9, 1);
        let (first, second) = (upload(&queue, &expected)?, upload(&queue, &expected)?);
        let inner = sample(size, 2);
        rig::write(&queue, &first, 1, &inner)?;
        queue.enqueue(Command::of(Operation::Copy {
            source: Place::buffer(&first, 1),
            destination: Place::buffer(&second, offset as u64),
            extent: Extent::bytes(size as u64),
        }))?;
        expected[offset..][..size].copy_from_slice(&inner);
        expect_bytes(&queue, &second, &expected)
            .with_context(|| format!("copying {size} bytes to offset {offset}"))?;
    }
    Ok(())
}

pub(super) fn rectangles(device: Device) -> Result<()> {
    let (row_bytes, rows, slices) = (5, 3, 2);
    let queue = rig::queue(device)?;
    let (original, mut expected) = (sample(200, 1), sample(200, 2));
    let (from, to) = (upload(&queue, &original)?, upload(&queue, &expected)?);
    queue.enqueue(Command::of(Operation::Copy {
        source: Place::buffer(&from, 3).with_pitches(8, 32),
        destination: Place::buffer(&to, 10).with_pitches(11, 55),
        extent: Extent {
            row_bytes: row_bytes as u64,
            rows: rows as u64,
            slices: slices as u64,
        },
    }))?;
    for slice in 0..slices {
        for row in 0..rows {
            let line = &original[3 + 32 * slice + 8 * row..][..row_bytes];
            expected[10 + 55 * slice + 11 * row..][..row_bytes].copy_from_slice(line);
        }
    }
    expect_bytes(&queue, &to, &expected)
}

pub(super) fn fills(device: Device) -> Result<()> {
    const REPEATS: usize = 37;
    let queue = rig::queue(device)?;
    for length in [1, 2, 4, 8, 16, 32, 64, 128] {
        let (pattern, mut expected) = (sample(length, 3), sample(length * (REPEATS + 2), 4));
        let buffer = upload(&queue, &expected)?;
        expected[length..][..length * REPEATS].copy_from_slice(&pattern.repeat(REPEATS));
        queue.enqueue(Command::of(Operation::Fill {
            destination: Place::buffer(&buffer, length as u64),
            size: (length * REPEATS) as u64,
            pattern,
        }))?;
        expect_bytes(&queue, &buffer, &expected)
            .with_context(|| format!("filling with a pattern of {length} bytes"))?;
    }
    Ok(())
}

pub(super) fn shared_memory(device: Device) -> Result<()> {
    const HALF: usize = 1000;
    rig::needs(device, GANTRY_CAN_SHARE_MEMORY)?;
    let memory = Allocation::new(device, MemoryKind::Shared, 2 * HALF as u64)?;
    let (address, contents) = (memory.address(), sample(HALF, 5));
    // SAFETY: the allocation has two halves, and the device is done with it when `execute` returns.
    let copied = unsafe {
        (address as *mut u8).copy_from(contents.as_ptr(), HALF);
        device.execute(&mut [Operation::Copy {
            source: Place::device(address),
            destination: Place::device(address + HALF as u64),
            extent: Extent::bytes(HALF as u64),
        }])?;
        std::slice::from_raw_parts((address as *const u8).add(HALF), HALF)
    };
    compare("byte", copied, &contents)
}

/// Asks for more than the device has, and touches none of it. A device may overcommit.
pub(super) fn out_of_memory(device: Device) -> Result<()> {
    let info = device.info();
    let mut held = Vec::new();
    for _ in 0..=info.memory_bytes / info.max_allocation_bytes {
        match Allocation::new(device, MemoryKind::Device, info.max_allocation_bytes) {
            Ok(allocation) => held.push(allocation),
            Err(error) => {
                let is_in_class = error.kind() == ErrorKind::OutOfMemory;
                ensure!(
                    is_in_class,
                    "the status is not GANTRY_OUT_OF_MEMORY: {error}"
                );
                break;
            }
        }
    }
    drop(held);
    let (queue, contents) = (rig::queue(device)?, sample(4096, 6));
    expect_bytes(&queue, &upload(&queue, &contents)?, &contents)
}
