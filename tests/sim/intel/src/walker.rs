//! `GPGPU_WALKER`: starts the threads of each group, and gives them their memory.

use crate::batch::{Engine, Heap};
use crate::command::qword;
use crate::eu::{self, Progress, Thread};
use crate::memory::AddressSpace;
use crate::profile::Profile;
use crate::trace::trace;
use crate::watchdog::{Ending, Watchdog};

const REGISTER_BYTES: usize = 32;
const L3_CONTROL: u32 = 0x7034;
const PREEMPTION_CONTROL: u32 = 0x2580;
const GPGPU_PIPELINE: u32 = 2;
const IS_CONDITIONAL_OR_INDIRECT: u32 = 1 << 8 | 1 << 10;
const MOST_THREADS: u32 = 64;
const BUFFER_SURFACE: u32 = 4;
pub const LOCAL_SURFACE: u8 = 254;

pub struct Walker<'a> {
    profile: &'a Profile,
    engine: &'a Engine,
    space: &'a AddressSpace,
    command: &'a [u32],
    descriptor: Vec<u32>,
}

/// What the threads of one group can reach.
pub struct GroupMemory<'a> {
    walker: &'a Walker<'a>,
    local: Vec<u8>,
    pub has_barrier: bool,
    pub has_long_atomics: bool,
}

fn require(holds: bool, rule: &str) {
    if !holds {
        fatal!("at a walker: {rule}");
    }
}

impl<'a> Walker<'a> {
    pub fn new(
        profile: &'a Profile,
        engine: &'a Engine,
        space: &'a AddressSpace,
        command: &'a [u32],
    ) -> Self {
        require(
            engine.pipeline_select & 3 == GPGPU_PIPELINE,
            "the GPGPU pipeline is not selected",
        );
        let is_set = [&engine.bases, &engine.front_end, &engine.descriptor_load]
            .iter()
            .all(|state| !state.is_empty());
        require(
            is_set,
            "the base addresses, front end or descriptors were never set",
        );
        let (loaded, start, index) = (
            engine.descriptor_load[2],
            engine.descriptor_load[3],
            command[1],
        );
        require(
            start.is_multiple_of(64) && 32 * (index + 1) <= loaded,
            "its descriptor was not loaded",
        );
        let descriptor = space.dwords(
            engine.in_heap(Heap::Dynamic, (start + 32 * index).into(), 32),
            8,
        );
        Self {
            profile,
            engine,
            space,
            command,
            descriptor,
        }
    }

    fn threads(&self) -> u32 {
        self.descriptor[6] & 0x3ff
    }

    fn shared_bytes(&self) -> usize {
        (self.descriptor[7] & 0xff) as usize * REGISTER_BYTES
    }

    fn own_bytes(&self) -> usize {
        (self.descriptor[5] >> 16) as usize * REGISTER_BYTES
    }

    fn local_bytes(&self) -> usize {
        match self.descriptor[6] >> 16 & 31 {
            0 => 0,
            size @ 1..=7 => 512 << size,
            _ => fatal!("a descriptor asks for more than 64 KiB of local memory"),
        }
    }

    /// Otherwise the GPU gives way only between groups.
    fn is_preemptible_anywhere(&self) -> bool {
        const COARSER_MODES: u32 = 6;
        const NOT_INSIDE_THREADS: u32 = 1 << 20;
        self.engine.registers.read(PREEMPTION_CONTROL) & COARSER_MODES == 0
            && self.descriptor[2] & NOT_INSIDE_THREADS == 0
    }

    fn payload(&self) -> Vec<u8> {
        let (length, start) = (self.command[2] as usize, self.command[3]);
        require(
            start.is_multiple_of(64) && length.is_multiple_of(REGISTER_BYTES),
            "its payload is not aligned to 64 bytes, or ends inside a register",
        );
        let needed = self.shared_bytes() + self.threads() as usize * self.own_bytes();
        // A thread gets at least one register. For a kernel without local ids, Intel's current driver
        // leaves that out of the payload.
        let has_no_ids = self.own_bytes() == REGISTER_BYTES && self.shared_bytes() <= length;
        require(needed <= length || has_no_ids, "its payload is too short");
        let address = self.engine.in_heap(Heap::Indirect, start.into(), length);
        let mut payload = self.space.bytes(address, length);
        payload.resize(needed.max(length), 0xCD);
        payload
    }

    pub fn run(&self, watchdog: Watchdog) -> Result<(), Ending> {
        let command = self.command;
        require(
            (1..=MOST_THREADS).contains(&self.threads()),
            "a group has no threads, or too many",
        );
        require(
            self.profile
                .enabled_subslices()
                .all(|units| self.threads() <= units * self.profile.threads_per_unit),
            "a group has more threads than a subslice",
        );
        require(
            (command[4] & 0x3f) + 1 == self.threads(),
            "its thread count is not its descriptor's",
        );
        require(
            command[0] & IS_CONDITIONAL_OR_INDIRECT == 0,
            "predicates and indirect sizes are not simulated",
        );
        let payload = self.payload();
        self.trace_state(&payload);
        // From the eleventh generation on, local memory is no part of that cache.
        let has_room =
            self.profile.generation > 9 || self.engine.registers.read(L3_CONTROL) & 1 != 0;
        require(
            self.local_bytes() == 0 || has_room,
            "the L3 cache has no room set aside for local memory",
        );
        let start = self
            .engine
            .in_heap(Heap::Instruction, (self.descriptor[0] & !63).into(), 16);
        let program = eu::program_at(self.space, start, self.profile.generation);
        for z in command[11]..command[12] {
            for y in command[8]..command[10] {
                for x in command[5]..command[7] {
                    self.run_group(&program, &payload, [x, y, z], watchdog)?;
                }
            }
        }
        Ok(())
    }

    fn trace_state(&self, payload: &[u8]) {
        let engine = self.engine;
        let registers: Vec<u32> = engine
            .registers
            .0
            .iter()
            .flat_map(|(&name, &value)| [name, value])
            .collect();
        let ids = &payload[self.shared_bytes()..][..self.threads() as usize * self.own_bytes()];
        let ids: Vec<u32> = ids
            .as_chunks()
            .0
            .iter()
            .map(|id| u16::from_le_bytes(*id).into())
            .collect();
        let parts = [
            ("pipeline", &[engine.pipeline_select][..]),
            ("compute_mode", &[engine.compute_mode]),
            ("registers", &registers),
            ("bases", &engine.bases),
            ("front_end", &engine.front_end),
            ("descriptor", &self.descriptor),
            ("local_ids", &ids),
        ];
        for (name, dwords) in parts {
            trace(&format!("state.{name}"), dwords);
        }
    }

    fn start_thread(&self, payload: &[u8], [x, y, z]: [u32; 3], index: u32) -> Thread {
        let (scratch, most_threads) = (self.engine.front_end[1], self.engine.front_end[3] >> 16);
        require(
            self.threads() <= most_threads + 1,
            "the front end allows fewer threads than a group has",
        );
        // The last slots show whether there is scratch and private memory for every thread.
        let slot = most_threads - index;
        let own_scratch = (scratch & !1023) + slot * (1024 << (scratch & 15));
        let header = [0, x, 0, scratch & 15, 0, own_scratch | slot, y, z];
        let own =
            &payload[self.shared_bytes() + index as usize * self.own_bytes()..][..self.own_bytes()];
        let registers = [
            &header.map(u32::to_le_bytes).concat(),
            own,
            &payload[..self.shared_bytes()],
        ]
        .concat();
        let lanes = u32::MAX >> (32 - (8 << (self.command[4] >> 30)));
        let mask = if index + 1 == self.threads() {
            self.command[13]
        } else {
            u32::MAX
        };
        Thread::new(&registers, lanes & mask & self.command[14], slot)
    }

    fn run_group(
        &self,
        program: &eu::Program,
        payload: &[u8],
        id: [u32; 3],
        watchdog: Watchdog,
    ) -> Result<(), Ending> {
        let start = watchdog.clock.now();
        let has_barrier = self.descriptor[6] & 1 << 21 != 0;
        let mut memory = GroupMemory {
            walker: self,
            local: vec![0xCD; self.local_bytes()],
            has_barrier,
            has_long_atomics: self.profile.has_long_atomics,
        };
        let mut running: Vec<Thread> = (0..self.threads())
            .map(|index| self.start_thread(payload, id, index))
            .collect();
        let mut waiting = Vec::new();
        while !running.is_empty() {
            watchdog.check(if self.is_preemptible_anywhere() {
                watchdog.clock.now()
            } else {
                start
            })?;
            for mut thread in std::mem::take(&mut running) {
                match thread.run(program, &mut memory) {
                    Progress::Running => running.push(thread),
                    Progress::AtBarrier => waiting.push(thread),
                    Progress::Ended => {}
                }
            }
            if waiting.len() == self.threads() as usize {
                running = std::mem::take(&mut waiting);
            }
        }
        require(
            waiting.is_empty(),
            "threads wait at a barrier that others never reach",
        );
        Ok(())
    }

    /// The address of a buffer surface's bytes, unless they are out of its bounds.
    fn in_surface(&self, index: u8, offset: u64, length: usize) -> Option<u64> {
        let read = |offset: u32, count| {
            self.space
                .dwords(self.engine.in_heap(Heap::Surface, offset.into(), 0), count)
        };
        let state = read(
            read((self.descriptor[4] & 0xffe0) + 4 * u32::from(index), 1)[0],
            16,
        );
        require(
            state[0] >> 29 == BUFFER_SURFACE,
            "a kernel uses a binding table entry that is no buffer",
        );
        let last = state[2] & 0x7f | (state[2] >> 16 & 0x3fff) << 7 | (state[3] >> 21) << 21;
        (offset + length as u64 <= u64::from(last) + 1).then(|| qword(&state, 8) + offset)
    }
}

impl GroupMemory<'_> {
    fn local(&mut self, address: u64, length: usize) -> &mut [u8] {
        // Compiled code sets high bits in local addresses, which the hardware ignores.
        let (start, size) = (address as usize & 0xffff, self.local.len());
        self.local
            .get_mut(start..start + length)
            .unwrap_or_else(|| {
                fatal!("local address {start:#x} is beyond the group's {size} bytes")
            })
    }

    /// `surface` is a binding table index, or `None` for a 64-bit address.
    fn resolve(&self, surface: Option<u8>, address: u64, length: usize) -> Option<u64> {
        match surface {
            None => Some(address),
            Some(253 | 255) => Some(self.walker.engine.in_heap(Heap::General, address, length)),
            Some(index) => self.walker.in_surface(index, address, length),
        }
    }

    pub fn read(&mut self, surface: Option<u8>, address: u64, bytes: &mut [u8]) {
        if surface == Some(LOCAL_SURFACE) {
            return bytes.copy_from_slice(self.local(address, bytes.len()));
        }
        // A surface's bounds are checked dword by dword.
        for (piece, at) in bytes.chunks_mut(4).zip((address..).step_by(4)) {
            match self.resolve(surface, at, piece.len()) {
                Some(address) => self.walker.space.read(address, piece),
                None => piece.fill(0),
            }
        }
    }

    pub fn write(&mut self, surface: Option<u8>, address: u64, bytes: &[u8]) {
        if surface == Some(LOCAL_SURFACE) {
            self.local(address, bytes.len()).copy_from_slice(bytes);
        } else if let Some(address) = self.resolve(surface, address, bytes.len()) {
            self.walker.space.write(address, bytes);
        }
    }
}
