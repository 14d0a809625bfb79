//! What the tests have in common.

use std::fmt::{self, Debug};

use anyhow::{Result, bail, ensure};
use gantry_core::abi::GantryCapabilities;
use gantry_core::{
    Arguments, Buffer, Command, Device, Extent, Grid, Interest, Kernel, Launch, Module, Operation,
    Place, Queue, QueueOptions,
};
use gantry_program::compiler::{self, Executable, Stage, Target};

const SOURCE: &str = include_str!("kernels.cl");

/// The test does not apply to this device.
#[derive(Debug)]
pub(super) struct Skipped(pub &'static str);

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0)
    }
}

impl std::error::Error for Skipped {}

pub(super) fn needs(device: Device, capability: GantryCapabilities) -> Result<()> {
    ensure!(
        device.info().can(capability),
        Skipped("the device does not offer this")
    );
    Ok(())
}

pub(super) fn target(device: Device) -> Result<Target> {
    let no_target = Skipped("the device takes no image that Gantry's compiler makes");
    Ok(gantry_program::target_of(device).ok_or(no_target)?)
}

/// The other devices of its plugin.
pub(super) fn siblings(device: Device) -> Result<Vec<Device>> {
    let mut devices = gantry_core::devices()?.devices.clone();
    devices.retain(|other| *other != device && other.plugin() == device.plugin());
    Ok(devices)
}

pub(super) fn queue(device: Device) -> Result<Queue> {
    Ok(Queue::new(device, QueueOptions::default())?)
}

/// Bytes in which a shift or a missed stretch shows.
pub(super) fn sample(size: usize, seed: u32) -> Vec<u8> {
    let byte = |index: u32| (index.wrapping_add(seed).wrapping_mul(0x9e37_79b1) >> 24) as u8;
    (0..size as u32).map(byte).collect()
}

pub(super) fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn copy_and_wait(queue: &Queue, source: Place, destination: Place, size: usize) -> Result<()> {
    let mut command = Command::of(Operation::Copy {
        source,
        destination,
        extent: Extent::bytes(size as u64),
    });
    command.interest = Interest::Awaited;
    Ok(queue.wait_for(&queue.enqueue(command)?)?)
}

/// Unlike [`Queue::write`], this gives the plugin the very address of `bytes`, and not a copy's.
pub(super) fn write(queue: &Queue, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
    // SAFETY: the copy has completed or failed by the time this returns.
    let source = unsafe { Place::host(bytes.as_ptr()) };
    copy_and_wait(queue, source, Place::buffer(buffer, offset), bytes.len())
}

/// The counterpart of [`write`], from the start of the buffer.
pub(super) fn read(queue: &Queue, buffer: &Buffer, bytes: &mut [u8]) -> Result<()> {
    // SAFETY: the copy has completed or failed by the time this returns.
    let destination = unsafe { Place::host(bytes.as_mut_ptr()) };
    copy_and_wait(queue, Place::buffer(buffer, 0), destination, bytes.len())
}

/// A buffer whose contents went through the plugin's copy hook.
pub(super) fn upload(queue: &Queue, bytes: &[u8]) -> Result<Buffer> {
    let buffer = Buffer::new(bytes.len() as u64)?;
    write(queue, &buffer, 0, bytes)?;
    Ok(buffer)
}

pub(super) fn download(queue: &Queue, buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = vec![0xee; buffer.size() as usize];
    read(queue, buffer, &mut bytes)?;
    Ok(bytes)
}

pub(super) fn expect_bytes(queue: &Queue, buffer: &Buffer, expected: &[u8]) -> Result<()> {
    compare("byte", &download(queue, buffer)?, expected)
}

pub(super) fn expect_words(queue: &Queue, buffer: &Buffer, expected: &[u32]) -> Result<()> {
    let bytes = download(queue, buffer)?;
    let words = bytes.as_chunks().0.iter();
    let words: Vec<u32> = words.map(|word| u32::from_ne_bytes(*word)).collect();
    compare("word", &words, expected)
}

pub(super) fn compare<T: PartialEq + Debug>(unit: &str, found: &[T], expected: &[T]) -> Result<()> {
    let count = expected.len();
    ensure!(found.len() == count, "{} {unit}s, not {count}", found.len());
    match (0..count).find(|at| found[*at] != expected[*at]) {
        Some(at) => bail!(
            "{unit} {at} of {count} is {:?}, not {:?}",
            found[at],
            expected[at]
        ),
        None => Ok(()),
    }
}

/// The suite's kernels, loaded on one device.
pub(super) struct Program {
    pub module: Module,
    pub executable: Executable,
    pub target: Target,
}

/// An argument of a kernel.
pub(super) enum Argument<'a> {
    Buffer(&'a Buffer),
    Bytes(&'a [u8]),
}

impl Program {
    /// `options` go to the compiler.
    pub fn build(device: Device, options: &str) -> Result<Self> {
        let target = target(device)?;
        let options = compiler::Options::parse_for(options, Stage::Build, &target.language)?;
        let built = compiler::build(SOURCE.as_bytes(), &options, &target)?;
        let executable = built.executable.unwrap_or_default();
        let (kernels, options) = (&executable.kernels, &executable.device_options);
        let image = gantry_program::image_of(&target, &executable.image, kernels, options);
        // SAFETY: each test gives its kernel buffers that are large enough.
        let module = unsafe { Module::load(device, &image) }?;
        Ok(Self {
            module,
            executable,
            target,
        })
    }

    pub fn launch(&self, name: &str, grid: Grid, values: &[Argument<'_>]) -> Result<Launch> {
        let mut kernels = self.executable.kernels.iter();
        let Some(info) = kernels.find(|kernel| kernel.name == name) else {
            bail!("the compiler has not described kernel {name}");
        };
        let mut block = vec![0; info.argument_block_size as usize];
        let placed = || info.arguments.iter().map(|known| known.offset).zip(values);
        for (offset, value) in placed() {
            if let Argument::Bytes(bytes) = value {
                block[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        let mut arguments = Arguments::new(block);
        for (offset, value) in placed() {
            if let Argument::Buffer(buffer) = value {
                arguments.bind(offset, buffer.whole(), true);
            }
        }
        let kernel: Kernel = self.module.kernel(name)?;
        Ok(Launch::new(kernel, grid, arguments))
    }
}

pub(super) fn command(launch: Launch) -> Command {
    Command::of(Operation::Launch(launch))
}

/// The largest power of two up to `wanted` that a group may have on this device.
pub(super) fn group_size(device: Device, wanted: u32) -> u32 {
    let info = device.info();
    let limit = info.max_group_size.min(info.max_group_extent[0]);
    1 << wanted.min(limit).ilog2()
}
