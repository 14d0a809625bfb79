//! Runs a dispatch packet: starts the waves of each group as the kernel's descriptor asks.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::POISON;
use crate::driver::memory::View;
use crate::isa::{Decoder, FLAT_SCRATCH, Flow, Halt, LANES, Machine, Wave};
use crate::packets::report;
use crate::settings::PROCESSOR;

const MAX_GROUP_SIZE: u32 = 1024;
const MAX_LOCAL_BYTES: u32 = 64 << 10;
/// Round to nearest, and keep denormals, in every precision.
const IEEE_MODE: u32 = 0xf0;
/// How many instructions a wave runs before the next has a turn.
const SLICE: usize = 2000;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DispatchPacket {
    header: u16,
    dimensions: u16,
    group: [u16; 3],
    reserved: u16,
    pub grid: [u32; 3],
    pub private_bytes: u32,
    local_bytes: u32,
    descriptor: u64,
    arguments: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    local_bytes: u32,
    private_bytes: u32,
    unused: u64,
    entry_offset: i64,
    reserved: [u32; 5],
    resources_3: u32,
    resources_1: u32,
    resources_2: u32,
    properties: u16,
}

/// The queue's private memory.
pub struct Scratch {
    pub descriptor: [u32; 4],
    pub address: u64,
    pub waves: u32,
    pub wave_bytes: u32,
}

pub struct Launch {
    pub packet: DispatchPacket,
    pub packet_address: u64,
    pub queue_address: u64,
    pub index: u64,
    pub scratch: Scratch,
}

impl DispatchPacket {
    pub fn check(&self) -> Result<(), Halt> {
        let used = usize::from(self.dimensions);
        let is_bad_axis = |axis: usize| {
            self.group[axis] == 0 || (axis >= used && (self.grid[axis], self.group[axis]) != (1, 1))
        };
        let has_wide_index = |axis: usize| self.grid[axis] > u32::from(self.group[axis]) << 16;
        if PROCESSOR.starts_with("gfx12") && (1..3).any(has_wide_index) {
            return Err(Halt::invalid(
                "a group's second or third index needs over 16 bits",
            ));
        }
        let code = if !(1..=3).contains(&used) || (0..3).any(is_bad_axis) {
            report::BAD_DIMENSIONS
        } else if self.group.map(u64::from).iter().product::<u64>() > MAX_GROUP_SIZE.into() {
            report::GROUP_TOO_LARGE
        } else if self.local_bytes > MAX_LOCAL_BYTES {
            report::BAD_LOCAL_SIZE
        } else if self.descriptor == 0 {
            report::BAD_CODE
        } else {
            return Ok(());
        };
        Err(Halt::Report(code))
    }
}

impl Launch {
    /// Groups run one after another.
    pub fn run(&self, decoder: &mut Decoder, is_destroyed: &AtomicBool) -> Result<(), Halt> {
        let packet = &self.packet;
        let kernel: Descriptor = View::new()
            .read(packet.descriptor)
            .ok_or(Halt::PageFault(packet.descriptor))?;
        if packet.local_bytes < kernel.local_bytes || packet.private_bytes < kernel.private_bytes {
            return Err(Halt::invalid(
                "the packet gives the kernel less memory than it declares",
            ));
        }
        if !packet.arguments.is_multiple_of(16) {
            return Err(Halt::invalid(
                "the kernel's arguments are not aligned to 16 bytes",
            ));
        }
        let counts = [0, 1, 2].map(|axis| packet.grid[axis].div_ceil(packet.group[axis].into()));
        for z in 0..counts[2] {
            for y in 0..counts[1] {
                for x in 0..counts[0] {
                    run_group(
                        self.start_waves(&kernel, [x, y, z])?,
                        packet.local_bytes,
                        decoder,
                        is_destroyed,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn start_waves(&self, kernel: &Descriptor, group: [u32; 3]) -> Result<Vec<Wave>, Halt> {
        let size = [0, 1, 2].map(|axis| {
            let full = u32::from(self.packet.group[axis]);
            full.min(self.packet.grid[axis] - group[axis] * full)
        });
        let items = size.iter().product::<u32>();
        let ids: Vec<[u32; 3]> = (0..items)
            .map(|item| {
                [
                    item % size[0],
                    item / size[0] % size[1],
                    item / size[0] / size[1],
                ]
            })
            .collect();
        let waves = ids.chunks(LANES).zip(0..);
        waves
            .map(|(ids, number)| self.start_wave(kernel, group, ids, number))
            .collect()
    }

    fn start_wave(
        &self,
        kernel: &Descriptor,
        group: [u32; 3],
        ids: &[[u32; 3]],
        number: u32,
    ) -> Result<Wave, Halt> {
        // These have one file for vector registers and accumulators, and pack the ids.
        let is_cdna2 = matches!(*PROCESSOR, "gfx90a" | "gfx942");
        let registers = ((kernel.resources_1 & 63) + 1) * if is_cdna2 { 8 } else { 4 };
        let entry = self
            .packet
            .descriptor
            .wrapping_add_signed(kernel.entry_offset);
        let mut wave = Wave::new(entry, registers as usize, u64::MAX >> (LANES - ids.len()));
        wave.has_ieee_mode = kernel.resources_1 >> 12 & 0xff == IEEE_MODE;
        wave.first_accumulator = 4 * ((kernel.resources_3 & 63) as usize + 1);

        let last_axis = (kernel.resources_2 >> 11 & 3) as usize;
        for (lane, id) in ids.iter().enumerate() {
            if is_cdna2 {
                wave.vectors[0][lane] = (0..=last_axis).map(|axis| id[axis] << (10 * axis)).sum();
            } else {
                (0..=last_axis).for_each(|axis| wave.vectors[axis][lane] = id[axis]);
            }
        }
        let scratch_offset = number * self.scratch.wave_bytes;
        let scalars = self.initial_scalars(kernel, group, scratch_offset);
        wave.scalars[..scalars.len()].copy_from_slice(&scalars);

        if self.packet.private_bytes > 0 {
            if number >= self.scratch.waves {
                return Err(Halt::invalid(
                    "the queue has too little scratch memory for one group",
                ));
            }
            let start = self.scratch.address + u64::from(scratch_offset);
            let bytes = self.packet.private_bytes.next_multiple_of(4) as usize * LANES;
            wave.scratch = start..start + bytes as u64;
            if has_architected_scratch() {
                wave.set_pair(FLAT_SCRATCH, start);
            }
            let view = View::new();
            let place = view
                .translate(start, bytes, true)
                .ok_or(Halt::PageFault(start))?;
            // SAFETY: the view keeps these bytes mapped, and they are this wave's alone.
            unsafe { std::slice::from_raw_parts_mut(place.cast(), bytes / 4) }.fill(POISON);
        }
        Ok(wave)
    }

    /// The user registers that the properties choose, then the system's.
    fn initial_scalars(
        &self,
        kernel: &Descriptor,
        group: [u32; 3],
        scratch_offset: u32,
    ) -> Vec<u32> {
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        let user = [
            self.scratch.descriptor.to_vec(),
            pair(self.packet_address),
            pair(self.queue_address),
            pair(self.packet.arguments),
            pair(self.index),
            pair(self.scratch.address),
            vec![self.packet.private_bytes],
        ];
        let chosen = user
            .into_iter()
            .zip(0..)
            .filter(|(_, bit)| kernel.properties >> bit & 1 != 0);
        let mut scalars: Vec<u32> = chosen.flat_map(|(words, _)| words).collect();
        scalars.resize((kernel.resources_2 >> 1 & 31) as usize, POISON);
        let system = [
            (7, group[0]),
            (8, group[1]),
            (9, group[2]),
            (10, POISON),
            (0, scratch_offset),
        ];
        let chosen = system
            .into_iter()
            .filter(|(bit, _)| kernel.resources_2 >> bit & 1 != 0)
            .filter(|&(bit, _)| bit != 0 || !has_architected_scratch());
        scalars.extend(chosen.map(|(_, value)| value));
        scalars
    }
}

/// The hardware points `flat_scratch` at a wave's private memory, and passes no offset.
fn has_architected_scratch() -> bool {
    *PROCESSOR == "gfx942"
}

fn run_group(
    mut running: Vec<Wave>,
    local_bytes: u32,
    decoder: &mut Decoder,
    is_destroyed: &AtomicBool,
) -> Result<(), Halt> {
    let poison = POISON.to_le_bytes().into_iter().cycle();
    let mut local: Vec<u8> = poison
        .take(local_bytes.next_multiple_of(4) as usize)
        .collect();
    while !running.is_empty() {
        let mut at_barrier = Vec::new();
        while !running.is_empty() {
            for mut wave in std::mem::take(&mut running) {
                if is_destroyed.load(Ordering::Relaxed) {
                    return Err(Halt::Destroyed);
                }
                let mut machine = Machine {
                    wave: &mut wave,
                    local: &mut local,
                    memory: View::new(),
                };
                match machine.run(decoder, SLICE)? {
                    Flow::Next | Flow::Yield => running.push(wave),
                    Flow::Barrier => at_barrier.push(wave),
                    Flow::End => {}
                }
            }
        }
        running = at_barrier;
    }
    Ok(())
}
