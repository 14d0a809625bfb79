//! Records a kernel launch in a batch.

use std::ptr::null;

use gantry_sdk::abi::{GANTRY_MEMORY_ALIGNMENT, GantryGrid};
use gantry_sdk::slices::{Block, Slicer};
use gantry_sdk::{Launch, Result, lock};

use crate::api::Handle;
use crate::device::LevelZeroDevice;
use crate::driver::call;
use crate::engine::Batch;
use crate::image::Kernel;
use crate::teardown;

/// The driver allocates in steps of this size anyway.
const MIN_BATCH_MEMORY_BYTES: u64 = 64 << 10;

/// The parameters of every entry.
const LAUNCH_BLOCK: u32 = 0;
const DYNAMIC_LOCAL: u32 = 1;

pub(crate) fn slicer(device: &LevelZeroDevice, launch: &Launch<'_>) -> Result<Slicer> {
    let gpu = device.context.gpu;
    Slicer::new(
        launch.grid,
        gpu.compute.max_group_count,
        gpu.wave_groups(launch),
    )
}

pub(crate) fn record(
    device: &LevelZeroDevice,
    batch: &mut Batch,
    kernel: &Kernel,
    launch: &Launch<'_>,
    pieces: &[Block],
) -> Result<()> {
    let loader = device.context.loader;
    // Each piece has its own copy of the arguments.
    let block_bytes = size_of::<GantryGrid>() + launch.arguments.len();
    let stride = (block_bytes as u64).next_multiple_of(GANTRY_MEMORY_ALIGNMENT);
    let mut block = reserve(device, batch, stride * pieces.len() as u64)?;

    let kernel = lock(kernel.handle()?);
    for &piece in pieces {
        let [x, y, z] = piece.map(|span| span.group_size);
        let (groups, local_bytes) = (piece.map(|span| span.groups), launch.dynamic_local_bytes);
        // SAFETY: the block lies in the batch's memory, the list is open, and the lock keeps other
        // threads from the kernel.
        unsafe {
            teardown::unless_begun(|| write_block(block, launch, piece))?;
            call!(loader.set_group_size, *kernel, x, y, z)?;
            call!(loader.set_argument, *kernel, LAUNCH_BLOCK, 8, &block)?;
            call!(
                loader.set_argument,
                *kernel,
                DYNAMIC_LOCAL,
                local_bytes,
                null()
            )?;
            call!(
                loader.append_launch,
                batch.list,
                *kernel,
                &groups,
                Handle::NONE,
                0,
                null()
            )?;
        }
        block += stride;
    }
    Ok(())
}

/// The address of the batch's memory, once that has `bytes`.
fn reserve(device: &LevelZeroDevice, batch: &mut Batch, bytes: u64) -> Result<u64> {
    if let Some((address, size)) = batch.memory
        && size >= bytes
    {
        return Ok(address);
    }
    let size = bytes.next_power_of_two().max(MIN_BATCH_MEMORY_BYTES);
    let address = device.context.allocate_on_host(size)?;
    if let Some((address, size)) = batch.memory.replace((address, size)) {
        let context = device.context;
        // SAFETY: only this batch has used it, and that has ended.
        device.release_later(size, move || unsafe { context.free(address) });
    }
    Ok(address)
}

/// # Safety
///
/// `block` is aligned, and has room for the grid and the arguments.
unsafe fn write_block(block: u64, launch: &Launch<'_>, piece: Block) {
    let grid = GantryGrid {
        first_group: piece.map(|span| span.first_group),
        ..*launch.grid
    };
    let (block, arguments) = (block as *mut GantryGrid, launch.arguments);
    // SAFETY: the caller's promise.
    unsafe {
        block.write(grid);
        (block.add(1).cast::<u8>()).copy_from_nonoverlapping(arguments.as_ptr(), arguments.len());
    }
}
