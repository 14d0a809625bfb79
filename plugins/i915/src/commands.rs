//! The commands of a batch, for each generation.
//!
//! Each batch sets all the state that it needs, in the order and with the flushes of Intel's own
//! driver. `tests/sim/intel/compare_state.py` holds it to that.

use crate::batch::{Batch, Target};
use crate::memory::PAGE_BYTES;
use crate::product::{Design, Generation, Workaround};

// Each command's first dword, without its length.
const BATCH_BUFFER_END: u32 = 0x0500_0000;
const LOAD_REGISTER_IMMEDIATE: u32 = 0x1100_0000;
const STATE_BASE_ADDRESS: u32 = 0x6101_0000;
const STATE_COMPUTE_MODE: u32 = 0x6105_0000;
const PIPELINE_SELECT: u32 = 0x6904_0000;
const MEDIA_VFE_STATE: u32 = 0x7000_0000;
const MEDIA_INTERFACE_DESCRIPTOR_LOAD: u32 = 0x7002_0000;
const MEDIA_STATE_FLUSH: u32 = 0x7004_0000;
const GPGPU_WALKER: u32 = 0x7105_0000;
const PIPE_CONTROL: u32 = 0x7a00_0000;

/// The bits of `PIPE_CONTROL`.
mod pipe {
    pub const FLUSH_DEPTH: u32 = 1 << 0;
    pub const INVALIDATE_STATE: u32 = 1 << 2;
    pub const INVALIDATE_CONSTANTS: u32 = 1 << 3;
    pub const FLUSH_DATA: u32 = 1 << 5;
    pub const NOTIFY: u32 = 1 << 8;
    pub const INVALIDATE_TEXTURES: u32 = 1 << 10;
    pub const INVALIDATE_INSTRUCTIONS: u32 = 1 << 11;
    pub const FLUSH_RENDER_TARGET: u32 = 1 << 12;
    pub const WRITE_VALUE: u32 = 1 << 14;
    pub const STALL: u32 = 1 << 20;
    /// In the first dword, from the twelfth generation on.
    pub const FLUSH_DATA_PORT: u32 = 1 << 9;
}

/// Registers with the values that they get. In most, the upper half says which bits change.
mod register {
    pub const GEN9_THREADS_TAKE_TURNS: [u32; 2] = [0xe404, 0x0000_0100];
    pub const GEN9_L3_WITH_LOCAL_MEMORY: [u32; 2] = [0x7034, 0x6000_0321];
    pub const GEN9_L3_WITHOUT_LOCAL_MEMORY: [u32; 2] = [0x7034, 0x8000_0340];
    pub const GEN11_THREADS_TAKE_TURNS: [u32; 2] = [0xe48c, 0x000c_0008];
    pub const GEN11_SUBSLICE_CACHE_MODE: [u32; 2] = [0xe5f4, 0x0010_0010];
    pub const GEN11_L3: [u32; 2] = [0x7034, 0xa000_0720];
    /// Lets the driver interrupt a long launch, which it would otherwise take for a hang.
    pub const PREEMPT_BETWEEN_GROUPS: [u32; 2] = [0x2580, 0x0006_0002];
    /// In the first dword: the address is relative to whichever engine runs the command.
    pub const REMAP: u32 = 1 << 17;
}

const PIPELINE_3D: u32 = 0;
const PIPELINE_GPGPU: u32 = 2;
/// Sets both bits of the choice, and gates the clock of the unused media sampler.
const SELECT_BITS: u32 = 0x1310;
/// Also lets that sampler's power go off.
const GEN11_SELECT_BITS: u32 = 0x5310;
/// Sets the bit of the systolic mode too, to zero.
const SYSTOLIC_SELECT_BITS: u32 = 0x9310;
/// Data need not be coherent with the processor while a kernel runs.
const GEN12_COMPUTE_MODE: u32 = 0x0018_0010;

/// The entry of the driver's table of cache settings that caches at every level.
const CACHED: u32 = 2 << 1;
/// In a base address or a size: the value is to be taken.
const MODIFY: u32 = 1;
const LARGEST_HEAP: u32 = 0xffff_f000 | MODIFY;

/// Scratch memory starts this far into its object, since offset zero means that there is none.
pub(crate) const SCRATCH_OFFSET: u64 = PAGE_BYTES;
pub(crate) const REGISTER_BYTES: usize = 32;
/// Of a descriptor, and of a payload's start and length.
pub(crate) const STATE_ALIGNMENT: usize = 64;

/// What all the walkers of a launch share.
pub(crate) struct Pipeline {
    pub(crate) code: Target,
    /// With the bytes for each thread, a power of two from 1 KiB.
    pub(crate) scratch: Option<(Target, u64)>,
    pub(crate) uses_local_memory: bool,
    pub(crate) needs_unfused_units: bool,
    /// On the whole GPU.
    pub(crate) threads: u32,
}

/// The interface descriptor: what the threads of one group run, and with what.
pub(crate) struct Descriptor {
    pub(crate) code_offset: u32,
    pub(crate) threads: u32,
    pub(crate) shared_payload_bytes: usize,
    pub(crate) thread_payload_bytes: usize,
    pub(crate) local_bytes: u64,
    pub(crate) has_barrier: bool,
}

impl Descriptor {
    pub(crate) fn encode(&self, generation: Generation) -> [u32; 8] {
        const KEEP_DENORMALS: u32 = 1 << 19;
        const NO_PREEMPTION_INSIDE_THREADS: u32 = 1 << 20;
        let modes = match generation {
            Generation::Nine => KEEP_DENORMALS,
            _ => KEEP_DENORMALS | NO_PREEMPTION_INSIDE_THREADS,
        };
        let local_size = match self.local_bytes {
            0 => 0,
            bytes => 1 + log2_of_kib(bytes),
        };
        let registers = |bytes: usize| (bytes / REGISTER_BYTES) as u32;
        [
            self.code_offset,
            0,
            modes,
            0,
            0,
            registers(self.thread_payload_bytes) << 16,
            u32::from(self.has_barrier) << 21 | local_size << 16 | self.threads,
            registers(self.shared_payload_bytes),
        ]
    }
}

/// Rounded up.
fn log2_of_kib(bytes: u64) -> u32 {
    bytes.div_ceil(1024).next_power_of_two().ilog2()
}

/// A block of groups of one size. Its offsets are in the batch.
pub(crate) struct Walker {
    pub(crate) descriptor_offset: u32,
    pub(crate) payload: std::ops::Range<u32>,
    pub(crate) lanes: u32,
    pub(crate) group_items: u32,
    pub(crate) groups: [u32; 3],
}

pub(crate) struct Encoder<'a> {
    batch: &'a mut Batch,
    generation: Generation,
    workaround: Option<Workaround>,
}

impl<'a> Encoder<'a> {
    /// The batch's state must be complete.
    pub(crate) fn start(batch: &'a mut Batch, design: Design) -> Self {
        batch.commands_offset = batch.align(STATE_ALIGNMENT);
        Self {
            batch,
            generation: design.generation,
            workaround: design.workaround,
        }
    }

    fn needs(&self, workaround: Workaround) -> bool {
        self.workaround == Some(workaround)
    }

    /// Starts a command that has `length` more dwords.
    fn header(&mut self, command: u32, length: usize) {
        self.batch.push(&[command | (length as u32 - 1)]);
    }

    fn command(&mut self, command: u32, dwords: &[u32]) {
        self.header(command, dwords.len());
        self.batch.push(dwords);
    }

    fn stall(&mut self, flushes: u32) {
        self.command(PIPE_CONTROL, &[pipe::STALL | flushes, 0, 0, 0, 0]);
    }

    fn load_register(&mut self, setting: [u32; 2]) {
        let remap = if self.generation == Generation::Twelve {
            register::REMAP
        } else {
            0
        };
        self.command(LOAD_REGISTER_IMMEDIATE | remap, &setting);
    }

    fn select(&mut self, pipeline: u32) {
        let bits = match self.generation {
            Generation::Eleven => GEN11_SELECT_BITS,
            _ if self.needs(Workaround::ClearSystolicMode) => SYSTOLIC_SELECT_BITS,
            _ => SELECT_BITS,
        };
        if self.needs(Workaround::ExtraStalls) {
            self.stall(pipe::FLUSH_RENDER_TARGET);
        }
        self.batch.push(&[PIPELINE_SELECT | bits | pipeline]);
    }

    /// Encodes state that some products take only while the 3D pipeline is selected.
    fn set_shared_state(&mut self, encode: impl FnOnce(&mut Self)) {
        if self.needs(Workaround::SetStateIn3d) {
            self.select(PIPELINE_3D);
            encode(self);
            self.select(PIPELINE_GPGPU);
        } else {
            encode(self);
        }
    }

    pub(crate) fn set_up(&mut self, pipeline: &Pipeline) {
        self.select_gpgpu(pipeline);
        self.front_end(pipeline);
        self.load_register(register::PREEMPT_BETWEEN_GROUPS);
        let flushes = pipe::FLUSH_DATA | pipe::INVALIDATE_TEXTURES;
        if self.generation == Generation::Twelve {
            self.command(
                PIPE_CONTROL | pipe::FLUSH_DATA_PORT,
                &[pipe::STALL | flushes, 0, 0, 0, 0],
            );
        } else {
            self.stall(flushes);
        }
        self.set_shared_state(|encoder| encoder.base_addresses(pipeline));
        // Other code, arguments and descriptors may have been at the same addresses before.
        self.stall(
            pipe::INVALIDATE_INSTRUCTIONS | pipe::INVALIDATE_CONSTANTS | pipe::INVALIDATE_STATE,
        );
    }

    fn select_gpgpu(&mut self, pipeline: &Pipeline) {
        match self.generation {
            Generation::Nine => {
                // The L3 cache must be clean before it is divided anew.
                self.stall(pipe::FLUSH_DATA);
                self.load_register(register::GEN9_THREADS_TAKE_TURNS);
                self.select(PIPELINE_GPGPU);
                if pipeline.uses_local_memory || self.needs(Workaround::AlwaysReserveLocalMemory) {
                    self.load_register(register::GEN9_L3_WITH_LOCAL_MEMORY);
                } else {
                    self.load_register(register::GEN9_L3_WITHOUT_LOCAL_MEMORY);
                }
                self.stall(pipe::FLUSH_RENDER_TARGET | pipe::FLUSH_DEPTH | pipe::FLUSH_DATA);
            }
            Generation::Eleven => {
                self.stall(0);
                self.load_register(register::GEN11_THREADS_TAKE_TURNS);
                self.load_register(register::GEN11_SUBSLICE_CACHE_MODE);
                self.select(PIPELINE_GPGPU);
                self.load_register(register::GEN11_L3);
                self.stall(0);
            }
            Generation::Twelve => {
                self.set_shared_state(|encoder| {
                    encoder.command(STATE_COMPUTE_MODE, &[GEN12_COMPUTE_MODE])
                });
                if !self.needs(Workaround::SetStateIn3d) {
                    self.select(PIPELINE_GPGPU);
                }
                self.stall(0);
            }
        }
    }

    fn front_end(&mut self, pipeline: &Pipeline) {
        const ONE_URB_ENTRY: u32 = 1 << 8;
        const GEN12_UNFUSED_UNITS: u32 = 1 << 6;
        let urb_entry_size: u32 = if self.generation == Generation::Twelve {
            0x400
        } else {
            0x782
        };
        // The size is given twice: for the whole space, and for the stack in it.
        let scratch = pipeline.scratch.map_or(0, |(_, bytes)| {
            let size = log2_of_kib(bytes);
            SCRATCH_OFFSET as u32 | size << 4 | size
        });
        let mut threads = (pipeline.threads - 1) << 16 | ONE_URB_ENTRY;
        if pipeline.needs_unfused_units && self.generation == Generation::Twelve {
            threads |= GEN12_UNFUSED_UNITS;
        }
        self.command(
            MEDIA_VFE_STATE,
            &[scratch, 0, threads, 0, urb_entry_size << 16, 0, 0, 0],
        );
    }

    fn base_addresses(&mut self, pipeline: &Pipeline) {
        // The bindless heaps are left alone. The eleventh generation added a second.
        let bindless: &[u32] = if self.generation == Generation::Nine {
            &[0; 3]
        } else {
            &[0; 6]
        };
        self.header(STATE_BASE_ADDRESS, 15 + bindless.len());
        match pipeline.scratch {
            Some((general_state, _)) => self.batch.push_address(general_state, MODIFY.into()),
            None => self.batch.push(&[MODIFY, 0]),
        }
        self.batch.push(&[CACHED << 16]);
        // The surface, dynamic and indirect heaps.
        for _ in 0..3 {
            self.batch.push_address(Target::Own, MODIFY.into());
        }
        self.batch
            .push_address(pipeline.code, (CACHED << 4 | MODIFY).into());
        self.batch.push(&[LARGEST_HEAP; 4]);
        self.batch.push(bindless);
    }

    pub(crate) fn walk(&mut self, walker: &Walker) {
        let threads = walker.group_items.div_ceil(walker.lanes);
        let last_thread_mask = match walker.group_items % walker.lanes {
            0 => u32::MAX,
            lanes => (1 << lanes) - 1,
        };
        let shape = (walker.lanes / 16) << 30 | (threads - 1);
        let (payload, [x, y, z]) = (&walker.payload, walker.groups);
        let descriptor_bytes = size_of::<[u32; 8]>() as u32;
        self.command(MEDIA_STATE_FLUSH, &[0]);
        self.command(
            MEDIA_INTERFACE_DESCRIPTOR_LOAD,
            &[0, descriptor_bytes, walker.descriptor_offset],
        );
        self.header(GPGPU_WALKER, 14);
        self.batch
            .push(&[0, payload.end - payload.start, payload.start, shape]);
        // Each count follows the id of its first group.
        self.batch.push(&[0, 0, x, 0, 0, y, 0, z]);
        self.batch.push(&[last_thread_mask, u32::MAX]);
        self.command(MEDIA_STATE_FLUSH, &[0]);
    }

    /// Waits for the walkers, flushes what they wrote, and only then writes the tag.
    pub(crate) fn end(mut self) {
        if self.generation == Generation::Nine || self.needs(Workaround::ExtraStalls) {
            // These need a stall of its own before a write.
            self.stall(0);
        }
        self.header(PIPE_CONTROL, 5);
        self.batch
            .push(&[pipe::STALL | pipe::FLUSH_DATA | pipe::NOTIFY | pipe::WRITE_VALUE]);
        self.batch.push_address(Target::Own, 0);
        self.batch.tag_value_offset = self.batch.bytes.len();
        self.batch.push(&[0, 0, BATCH_BUFFER_END]);
        self.batch.align(8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::product::Product;

    /// Intel's compiler never asks for this with the kernels that the simulated GPU runs.
    #[test]
    fn only_gen12_is_told_not_to_fuse_units() {
        const DISABLE_FUSION: u32 = 0x40;
        let cases = [
            (0x9a49, true, true),
            (0x9a49, false, false),
            (0x8a52, true, false),
        ];
        for (pci_id, needs_unfused_units, is_told) in cases {
            let mut batch = Batch::new();
            Encoder::start(&mut batch, Product::of(pci_id).design.unwrap()).front_end(&Pipeline {
                code: Target::Own,
                scratch: None,
                uses_local_memory: false,
                needs_unfused_units,
                threads: 768,
            });
            let dword = batch.bytes[batch.commands_offset..].as_chunks().0[3];
            assert_eq!(u32::from_le_bytes(dword) & DISABLE_FUSION != 0, is_told);
        }
    }
}
