//! Tests of the images that only OpenMP and OpenACC programs bring, launched as their front ends do.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use gantry_core::abi::{
    GANTRY_CAN_KEEP_ADDRESSES, GANTRY_IMAGE_HOST_FUNCTION, GANTRY_IMAGE_SHARED_OBJECT,
    GantryImageKind,
};
use gantry_core::{
    Allocation, Arguments, Device, Grid, Image, Launch, MemoryKind, Module, Operation,
};

use super::rig::{self, Skipped};

const SHARED_OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/region.so"));
const PARAMETERS: [u32; 8] = [11, 12, 13, 14, 15, 16, 17, 18];
/// What a region leaves behind its parameters on its first run.
const FIRST_COUNT: u32 = 101;

fn load(device: Device, kind: GantryImageKind, bytes: &[u8]) -> Result<Module> {
    ensure!(
        device.info().accepts(kind),
        Skipped("the device does not take this kind of image")
    );
    rig::needs(device, GANTRY_CAN_KEEP_ADDRESSES)?;
    // SAFETY: both regions write only the nine words that `expect_count` gives them.
    Ok(unsafe { Module::load(device, &Image::foreign(kind, vec![bytes])) }?)
}

/// Runs the module's region, which stores the upper halves of its parameters and then a count.
fn expect_count(module: &Module, count: u32) -> Result<()> {
    let (device, expected) = (module.device(), [&PARAMETERS[..], &[count]].concat());
    let mut bytes = vec![0; size_of_val(&expected[..])];
    let out = Allocation::new(device, MemoryKind::Device, bytes.len() as u64)?;
    let mut words = vec![out.address()];
    words.extend(PARAMETERS.map(|value| u64::from(value) << 32));
    let arguments = Arguments::from_words(&words);
    let launch = Launch::new(module.kernel("region")?, Grid::linear(1, 1), arguments);
    // SAFETY: the allocation is as large as `bytes`.
    unsafe {
        device.write(out.address(), &bytes)?;
        device.execute(&mut [Operation::Launch(launch)])?;
        device.read(out.address(), &mut bytes)?;
    }
    let found = bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_ne_bytes(*word));
    rig::compare("word", &Vec::from_iter(found), &expected)
}

pub(super) fn shared_objects(device: Device) -> Result<()> {
    let first = load(device, GANTRY_IMAGE_SHARED_OBJECT, SHARED_OBJECT)?;
    expect_count(&first, FIRST_COUNT)?;
    let second = load(device, GANTRY_IMAGE_SHARED_OBJECT, SHARED_OBJECT)?;
    expect_count(&second, FIRST_COUNT).context("a second load")?;

    // A plugin without `find_global` runs programs that have no variables.
    if let Some(counter) = first.global("counter")? {
        ensure!(counter.size == 4, "an int has {} bytes", counter.size);
        first.set_global("counter", &500_u32.to_ne_bytes())?;
        expect_count(&first, 501).context("after writing the variable")?;
    }
    drop(first);
    let third = load(device, GANTRY_IMAGE_SHARED_OBJECT, SHARED_OBJECT)?;
    expect_count(&third, FIRST_COUNT).context("a load after an unload")?;
    expect_count(&second, FIRST_COUNT + 1)
}

pub(super) fn host_functions(device: Device) -> Result<()> {
    static THREAD: AtomicU32 = AtomicU32::new(0);
    extern "C" fn region(
        out: &mut [u32; 9],
        a: u64,
        b: u64,
        c: u64,
        d: u64,
        e: u64,
        f: u64,
        g: u64,
        h: u64,
    ) {
        out[..8].copy_from_slice(&[a, b, c, d, e, f, g, h].map(|word| (word >> 32) as u32));
        out[8] = FIRST_COUNT;
        THREAD.store(gantry_os::thread_id(), Ordering::Relaxed);
    }

    // SAFETY: such an image is the function's address, with no bytes.
    let code = unsafe { std::slice::from_raw_parts(region as *const u8, 0) };
    expect_count(
        &load(device, GANTRY_IMAGE_HOST_FUNCTION, code)?,
        FIRST_COUNT,
    )?;
    let is_own_thread = THREAD.load(Ordering::Relaxed) != gantry_os::thread_id();
    ensure!(
        is_own_thread,
        "the region ran on the thread that launched it"
    );
    Ok(())
}
