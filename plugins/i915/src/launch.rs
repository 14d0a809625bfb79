//! Makes the batch for a slice of a kernel launch.

use std::mem::offset_of;

use gantry_sdk::abi::{GANTRY_MEMORY_ALIGNMENT, GantryGrid};
use gantry_sdk::slices::Block;
use gantry_sdk::{Error, Launch, Result};

use crate::batch::{Batch, Target};
use crate::commands::{Descriptor, Encoder, Pipeline, REGISTER_BYTES, STATE_ALIGNMENT, Walker};
use crate::device::{I915Device, ThreadMemory};
use crate::engine::Addressing;
use crate::image::Kernel;
use crate::zebin::{Input, KernelMetadata};

struct Builder<'a> {
    device: &'a I915Device,
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    program: Target,
    private_memory: Option<Target>,
    batch: Batch,
}

pub(crate) fn batch(
    device: &I915Device,
    kernel: &Kernel,
    launch: &Launch<'_>,
    memory: &ThreadMemory,
    slice: &[Block],
) -> Result<Batch> {
    let (gpu, metadata) = (device.gpu, &kernel.metadata);
    let mut batch = Batch::new();
    let scratch = memory.scratch.clone();
    let pipeline = Pipeline {
        code: batch.list_heap(kernel.object.clone(), &kernel.references),
        scratch: scratch.map(|object| (batch.list_heap(object, &[]), metadata.scratch_bytes)),
        uses_local_memory: kernel.local_bytes(launch) > 0,
        needs_unfused_units: metadata.needs_unfused_units,
        threads: gpu.topology.front_end_threads(),
    };
    if gpu.addressing == Addressing::Pinned {
        // A pointer that is stored in memory may lead to any of them.
        for object in device.allocations.all() {
            batch.list(object);
        }
    }
    let private_memory = memory.private.clone();
    let mut builder = Builder {
        device,
        kernel,
        launch,
        program: pipeline.code,
        private_memory: private_memory.map(|object| batch.list(object)),
        batch,
    };

    let walkers = slice.iter().map(|&block| builder.add_state(block));
    let walkers: Vec<Walker> = walkers.collect::<Result<_>>()?;
    let mut encoder = Encoder::start(&mut builder.batch, gpu.design);
    encoder.set_up(&pipeline);
    walkers.iter().for_each(|walker| encoder.walk(walker));
    encoder.end();
    Ok(builder.batch)
}

impl Builder<'_> {
    fn add_state(&mut self, block: Block) -> Result<Walker> {
        let metadata = &self.kernel.metadata;
        let group_size = block.map(|span| span.group_size);
        let group_items: u32 = group_size.iter().product();
        let threads = group_items.div_ceil(metadata.lanes);
        let launch_block = self.add_launch_block(block)?;

        let payload_start = self.add_shared_payload(launch_block, group_size);
        for thread in 0..threads {
            self.batch
                .bytes
                .extend(thread_payload(metadata, group_size, thread));
        }
        let payload_end = self.batch.align(STATE_ALIGNMENT);

        let descriptor = Descriptor {
            code_offset: self.kernel.code_offset,
            threads,
            shared_payload_bytes: metadata.shared_payload_bytes,
            thread_payload_bytes: thread_payload_bytes(metadata),
            local_bytes: self.kernel.local_bytes(self.launch),
            has_barrier: metadata.has_barrier,
        };
        self.batch
            .push(&descriptor.encode(self.device.gpu.design.generation));
        Ok(Walker {
            descriptor_offset: payload_end as u32,
            payload: payload_start as u32..payload_end as u32,
            lanes: metadata.lanes,
            group_items,
            groups: block.map(|span| span.groups),
        })
    }

    /// Adds the grid and the argument block, and returns their offset.
    fn add_launch_block(&mut self, block: Block) -> Result<usize> {
        let grid = GantryGrid {
            first_group: block.map(|span| span.first_group),
            ..*self.launch.grid
        };
        // SAFETY: the struct is integers, with no padding between them.
        let grid: [u8; size_of::<GantryGrid>()] = unsafe { std::mem::transmute(grid) };
        let start = self.batch.align(GANTRY_MEMORY_ALIGNMENT as usize);
        self.batch.bytes.extend(grid);
        self.batch.bytes.extend(self.launch.arguments);
        if self.device.gpu.addressing == Addressing::Relocated {
            self.relocate_pointer(start + offset_of!(GantryGrid, printf_buffer))?;
            for &offset in self.launch.pointer_offsets {
                self.relocate_pointer(start + grid.len() + offset as usize)?;
            }
        }
        Ok(start)
    }

    fn relocate_pointer(&mut self, offset: usize) -> Result<()> {
        let bytes = self.batch.bytes.get(offset..).and_then(<[u8]>::first_chunk);
        let address = u64::from_le_bytes(
            *bytes.ok_or_else(|| Error::failed("a pointer lies outside the arguments"))?,
        );
        if address == 0 {
            return Ok(());
        }
        let object = self.device.allocations.holding(address);
        let object = object.ok_or_else(|| {
            Error::failed(format!("the address {address:#x} is in no allocation"))
        })?;
        let delta = address - object.address;
        let target = self.batch.list(object);
        self.batch.refer(offset, target, delta);
        Ok(())
    }

    /// Adds what every thread starts with in its registers, and returns its offset.
    fn add_shared_payload(&mut self, launch_block: usize, group_size: [u32; 3]) -> usize {
        let (batch, metadata) = (&mut self.batch, &self.kernel.metadata);
        let start = batch.align(STATE_ALIGNMENT);
        batch.bytes.resize(start + metadata.shared_payload_bytes, 0);
        let program = self.program;
        let refer_to_program = |batch: &mut Batch, offset, delta: Option<u64>| {
            if let Some(delta) = delta {
                batch.refer(offset, program, delta);
            }
        };
        for &(offset, input) in &metadata.inputs {
            let offset = start + offset;
            match (input, self.private_memory) {
                (Input::LaunchBlock, _) => batch.refer(offset, Target::Own, launch_block as u64),
                (Input::DynamicLocal, _) => batch.overwrite(
                    offset,
                    &(self.kernel.dynamic_local_offset() as u32).to_le_bytes(),
                ),
                (Input::GroupSize, _) => {
                    batch.overwrite(offset, group_size.map(u32::to_le_bytes).as_flattened())
                }
                (Input::PrivateMemory, Some(memory)) => batch.refer(offset, memory, 0),
                // Kernels that have none ask for its address too.
                (Input::PrivateMemory, None) => {}
                (Input::Constants, _) => refer_to_program(batch, offset, metadata.constants_offset),
                (Input::Variables, _) => refer_to_program(batch, offset, metadata.variables_offset),
            }
        }
        start
    }
}

/// The hardware loads at least one register for each thread.
fn thread_payload_bytes(metadata: &KernelMetadata) -> usize {
    (metadata.local_id_dimensions * metadata.local_id_row_bytes()).max(REGISTER_BYTES)
}

/// The local ids of a thread's lanes: a row for each dimension.
fn thread_payload(metadata: &KernelMetadata, [width, height, _]: [u32; 3], thread: u32) -> Vec<u8> {
    let mut bytes = vec![0; thread_payload_bytes(metadata)];
    for lane in 0..metadata.lanes {
        let item = thread * metadata.lanes + lane;
        let ids = [item % width, item / width % height, item / width / height];
        for (dimension, id) in ids
            .into_iter()
            .enumerate()
            .take(metadata.local_id_dimensions)
        {
            let offset = dimension * metadata.local_id_row_bytes() + 2 * lane as usize;
            bytes[offset..][..2].copy_from_slice(&(id as u16).to_le_bytes());
        }
    }
    bytes
}
