//! The test of texture hardware.

use anyhow::{Context, Result, ensure};
use gantry_core::abi::{GANTRY_CHANNEL_FLOAT, GantryTextureLayout};
use gantry_core::{Buffer, Device, Grid, Texture};
use gantry_program::compiler::image::{ImageDescriptor, TEXTURE_OFFSET};

use super::rig::{self, Argument, Program, Skipped};

const WIDTH: u32 = 256;
const CL_R: u32 = 0x10b0;
const CL_FLOAT: u32 = 0x10de;

pub(super) fn filtering(device: Device) -> Result<()> {
    ensure!(
        device.has_textures(),
        Skipped("the device does not offer this")
    );
    let bits = |value: u32| (value as f32).to_bits();
    let queue = rig::queue(device)?;
    let rows = Vec::from_iter((0..2 * WIDTH).map(|index| bits(4 * index)));
    let pixels = rig::upload(&queue, &rig::to_bytes(&rows))?;
    let layout = GantryTextureLayout {
        row_pitch: u64::from(WIDTH) * size_of::<f32>() as u64,
        width: WIDTH,
        height: 2,
        channels: 1,
        channel_type: GANTRY_CHANNEL_FLOAT,
    };
    let texture = Texture::new(device, pixels.whole(), &layout)?
        .context("aligned rows of floats were declined")?;
    let descriptor = ImageDescriptor {
        row_pitch: layout.row_pitch,
        slice_pitch: 0,
        width: WIDTH,
        height: 2,
        depth: 1,
        array_size: 1,
        channel_order: CL_R,
        channel_type: CL_FLOAT,
    };
    // The kernel's own pointer leads to zeros, so only the texture can give the result.
    let (zeros, out) = (Buffer::new(pixels.size())?, Buffer::new(layout.row_pitch)?);
    let values = [Argument::Buffer(&zeros), Argument::Buffer(&out)];
    let mut launch = Program::build(device, "-DFILTER")?.launch(
        "filter",
        Grid::linear(WIDTH.into(), 1),
        &values,
    )?;
    let block = launch.arguments.bytes_mut();
    block[size_of::<u64>()..][..ImageDescriptor::SIZE].copy_from_slice(&descriptor.to_bytes());
    block[TEXTURE_OFFSET..][..size_of::<u64>()].copy_from_slice(&texture.handle().to_ne_bytes());
    queue.enqueue(rig::command(launch))?;

    // Halfway between the rows, and a quarter of the way to the next pixel, if there is one.
    let expected = (0..WIDTH).map(|x| bits(4 * x + 2 * WIDTH + u32::from(x + 1 < WIDTH)));
    rig::expect_words(&queue, &out, &Vec::from_iter(expected))
}
