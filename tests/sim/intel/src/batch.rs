//! The command streamer: runs a batch, and keeps the state that its commands set.

use crate::command::{Cursor, qword};
use crate::memory::{AddressSpace, PAGE};
use crate::mmio::{Registers, timestamp};
use crate::profile::Profile;
use crate::trace::trace;
use crate::walker::Walker;
use crate::watchdog::{Ending, Watchdog};

/// The state of one context's render engine.
#[derive(Default)]
pub struct Engine {
    pub registers: Registers,
    pub pipeline_select: u32,
    pub compute_mode: u32,
    /// The dwords of the latest of each command. Those of `STATE_BASE_ADDRESS` are merged.
    pub bases: Vec<u32>,
    pub front_end: Vec<u32>,
    pub descriptor_load: Vec<u32>,
    /// The semaphore at which the current batch waits.
    waiting_at: Option<Cursor>,
}

/// The index in `STATE_BASE_ADDRESS` of each heap's address.
#[derive(Clone, Copy)]
pub enum Heap {
    General = 1,
    Surface = 4,
    Dynamic = 6,
    Indirect = 8,
    Instruction = 10,
}

/// Why the command streamer has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Ended,
    AtSemaphore,
    Early(Ending),
}

/// Whether the condition of an `MI_SEMAPHORE_WAIT` holds.
fn is_signalled(command: &[u32], space: &AddressSpace) -> bool {
    const POLLS_MEMORY: u32 = 1;
    if command[0] >> 15 & 3 != POLLS_MEMORY {
        fatal!("only semaphores that poll memory are simulated");
    }
    let (found, given) = (space.dwords(qword(command, 2), 1)[0], command[1]);
    match command[0] >> 12 & 7 {
        0 => found > given,
        1 => found >= given,
        2 => found < given,
        3 => found <= given,
        4 => found == given,
        5 => found != given,
        other => fatal!("a semaphore has the unknown comparison {other}"),
    }
}

/// What a `PIPE_CONTROL` writes once the pipeline is empty.
fn post_sync_value(command: &[u32]) -> Option<u64> {
    match command[1] >> 14 & 3 {
        0 => None,
        1 => Some(qword(command, 4)),
        3 => Some(timestamp()),
        _ => fatal!("a PIPE_CONTROL writes the count of pixels"),
    }
}

impl Engine {
    /// Runs the batch at `start`, or goes on with it if it has stopped at a semaphore.
    pub fn run(
        &mut self,
        profile: &Profile,
        space: &AddressSpace,
        start: u64,
        watchdog: Watchdog,
    ) -> Stop {
        let mut cursor = self.waiting_at.take().unwrap_or(Cursor::at(start));
        loop {
            let before = cursor;
            let Some((name, command)) = cursor.read(space, profile.generation) else {
                return Stop::Ended;
            };
            if name == "MI_SEMAPHORE_WAIT" && !is_signalled(&command, space) {
                self.waiting_at = Some(before);
                return Stop::AtSemaphore;
            }
            trace(name, &command);
            if name != "GPGPU_WALKER" {
                self.execute(name, command, space);
            } else if let Err(ending) = Walker::new(profile, self, space, &command).run(watchdog) {
                return Stop::Early(ending);
            }
        }
    }

    /// Runs a command that only sets state or writes memory.
    fn execute(&mut self, name: &str, command: Vec<u32>, space: &AddressSpace) {
        match name {
            "MI_STORE_DATA_IMM" => {
                let data: Vec<u8> = command[3..]
                    .iter()
                    .flat_map(|dword| dword.to_le_bytes())
                    .collect();
                space.write(qword(&command, 1) & !3, &data);
            }
            "MI_STORE_REGISTER_MEM" => {
                let value = self.registers.read(command[1]);
                space.write(qword(&command, 2), &value.to_le_bytes());
            }
            "MI_LOAD_REGISTER_IMM" => {
                for &[offset, value] in command[1..].as_chunks().0 {
                    self.registers.write(offset, value);
                }
            }
            "MI_LOAD_REGISTER_REG" => {
                let value = self.registers.read(command[1]);
                self.registers.write(command[2], value);
            }
            "MI_MATH" => self.registers.calculate(&command[1..]),
            "PIPELINE_SELECT" => self.pipeline_select = command[0],
            "STATE_COMPUTE_MODE" => self.compute_mode = command[1],
            "STATE_BASE_ADDRESS" => self.set_bases(&command),
            "MEDIA_VFE_STATE" => self.front_end = command,
            "MEDIA_INTERFACE_DESCRIPTOR_LOAD" => self.descriptor_load = command,
            "PIPE_CONTROL" => {
                if let Some(value) = post_sync_value(&command) {
                    space.write(qword(&command, 2), &value.to_le_bytes());
                }
            }
            _ => {}
        }
    }

    /// An address or a size changes only if its lowest bit is set.
    fn set_bases(&mut self, command: &[u32]) {
        self.bases.resize(command.len(), 0);
        self.bases[3] = command[3];
        let addresses = [1, 4, 6, 8, 10].map(|at| at..at + 2);
        for field in addresses.into_iter().chain((12..16).map(|at| at..at + 1)) {
            if command[field.start] & 1 != 0 {
                self.bases[field.clone()].copy_from_slice(&command[field]);
            }
        }
    }

    /// The address of `length` bytes at `offset` in a heap.
    pub fn in_heap(&self, heap: Heap, offset: u64, length: usize) -> u64 {
        let size = match heap {
            Heap::General => 12,
            Heap::Dynamic => 13,
            Heap::Indirect => 14,
            Heap::Instruction => 15,
            Heap::Surface => return (qword(&self.bases, 4) & !(PAGE - 1)) + offset,
        };
        let (base, size) = (
            qword(&self.bases, heap as usize),
            u64::from(self.bases[size]) & !(PAGE - 1),
        );
        if base & 1 == 0 || offset + length as u64 > size {
            fatal!(
                "offset {offset:#x} is outside the heap at dword {} of STATE_BASE_ADDRESS",
                heap as usize
            );
        }
        (base & !(PAGE - 1)) + offset
    }
}
