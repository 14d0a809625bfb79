//! Tests of pinning, mirrored memory and copies between devices.

use anyhow::{Context, Result, ensure};
use gantry_core::abi::{GANTRY_CAN_SHARE_MEMORY, GANTRY_MEMORY_ALIGNMENT};
use gantry_core::{
    Allocation, Arguments, Buffer, Command, Device, Extent, Grid, HostAccess, Launch, Operation,
    Place,
};

use super::rig::{self, Program, Skipped, compare, expect_bytes, sample, upload};

/// Large enough to be pinned.
const BYTES: usize = 1 << 20;
const WORDS: usize = 64;
const STEP: u32 = 7;

pub(super) fn pinned_copies(device: Device) -> Result<()> {
    ensure!(device.can_pin(), Skipped("the plugin has no pin function"));
    let queue = rig::queue(device)?;
    // The second round may pin the addresses that the first has unpinned.
    for seed in [1, 3] {
        let holder = Buffer::new(BYTES as u64)?;
        holder.prefer_pinned();
        // SAFETY: no command names `holder`, so its host copy is this thread's between the copies.
        let pinned = unsafe { std::slice::from_raw_parts_mut(holder.host_pointer(), BYTES) };
        let mut expected = sample(BYTES, seed);
        pinned.copy_from_slice(&expected);
        expect_bytes(&queue, &upload(&queue, &pinned[3..])?, &expected[3..])
            .context("copying from pinned memory")?;

        let inner = sample(BYTES - 9, seed + 1);
        let source = upload(&queue, &inner)?;
        rig::read(&queue, &source, &mut pinned[5..][..inner.len()])?;
        expected[5..][..inner.len()].copy_from_slice(&inner);
        compare("byte", pinned, &expected).context("copying to pinned memory")?;
    }
    Ok(())
}

/// Runs the kernel `advance` on the first words of an allocation.
fn advance(device: Device, memory: &Allocation) -> Result<()> {
    let kernel = Program::build(device, "")?.module.kernel("advance")?;
    let block = [&memory.address().to_ne_bytes()[..], &STEP.to_ne_bytes()].concat();
    let mut arguments = Arguments::new(block);
    arguments.keep(memory.clone());
    let launch = Launch::new(kernel, Grid::linear(WORDS as u64, 1), arguments);
    Ok(device.execute(&mut [Operation::Launch(launch)])?)
}

fn advanced(words: [u32; WORDS]) -> [u32; WORDS] {
    words.map(|word| 31 * word + STEP)
}

pub(super) fn mirrored_memory(device: Device) -> Result<()> {
    ensure!(
        device.can_mirror(),
        Skipped("the device does not offer this")
    );
    let size = size_of::<[u32; WORDS]>() as u64;
    let memory = Allocation::for_devices(&[device], size, GANTRY_MEMORY_ALIGNMENT, true)?;
    let (address, first) = (memory.address(), std::array::from_fn(|index| index as u32));
    let host_side = address as *mut [u32; WORDS];
    let run = |copy: Option<Operation>| device.execute(&mut Vec::from_iter(copy));

    run(memory.map(address..address + size, HostAccess::Overwrite))?;
    // SAFETY: the range is mapped.
    unsafe { host_side.write(first) };
    run(memory.write_back(address))?;
    memory.end_mapping(address);
    advance(device, &memory)?;
    run(memory.map(address..address + size, HostAccess::Read))?;
    // SAFETY: the range is mapped.
    compare("word", &unsafe { host_side.read() }, &advanced(first))
}

fn second_device(device: Device) -> Result<Device> {
    let second = rig::siblings(device)?.first().copied();
    Ok(second.ok_or(Skipped("the plugin has no second device"))?)
}

pub(super) fn pinned_for_kernels(device: Device) -> Result<()> {
    ensure!(device.can_pin(), Skipped("the plugin has no pin function"));
    let owner = second_device(device)?;
    rig::needs(owner, GANTRY_CAN_SHARE_MEMORY)?;
    let size = size_of::<[u32; WORDS]>() as u64;
    let memory = Allocation::for_devices(&[owner, device], size, GANTRY_MEMORY_ALIGNMENT, false)?;
    let words = memory.address() as *mut [u32; WORDS];
    let first = std::array::from_fn(|index| index as u32);
    // SAFETY: the host shares the allocation, and no kernel is running.
    unsafe { words.write(first) };
    advance(device, &memory)?;
    advance(owner, &memory)?;
    // SAFETY: as above.
    compare("word", &unsafe { words.read() }, &advanced(advanced(first)))
}

pub(super) fn peer_copies(device: Device) -> Result<()> {
    let peer = second_device(device)?;
    ensure!(
        device.connect_to(peer),
        Skipped("the device does not connect to another")
    );
    let (queue, contents) = (rig::queue(device)?, sample(BYTES + 3, 5));
    let source = upload(&rig::queue(peer)?, &contents)?;
    let mut expected = sample(BYTES + 9, 6);
    let destination = upload(&queue, &expected)?;
    // The source's bytes are valid only on the peer, so they come from there.
    queue.enqueue(Command::of(Operation::Copy {
        source: Place::buffer(&source, 3),
        destination: Place::buffer(&destination, 5),
        extent: Extent::bytes(BYTES as u64),
    }))?;
    expected[5..][..BYTES].copy_from_slice(&contents[3..]);
    expect_bytes(&queue, &destination, &expected)
}
