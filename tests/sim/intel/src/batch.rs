//! The command streamer: runs a batch, and keeps the state that its commands set.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::sync::LazyLock;

use crate::memory::{AddressSpace, PAGE};
use crate::profile::Profile;
use crate::walker::Walker;

/// The state of one context's render engine.
#[derive(Default)]
pub struct Engine {
    pub registers: BTreeMap<u32, u32>,
    pub pipeline_select: u32,
    pub compute_mode: u32,
    /// The dwords of the latest of each command. Those of `STATE_BASE_ADDRESS` are merged.
    pub bases: Vec<u32>,
    pub front_end: Vec<u32>,
    pub descriptor_load: Vec<u32>,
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

pub fn qword(dwords: &[u32], index: usize) -> u64 {
    u64::from(dwords[index]) | u64::from(dwords[index + 1]) << 32
}

static TRACE_FILE: LazyLock<Option<OsString>> =
    LazyLock::new(|| std::env::var_os("GANTRY_SIM_TRACE"));

pub fn is_tracing() -> bool {
    TRACE_FILE.is_some()
}

/// Appends to the file that `GANTRY_SIM_TRACE` names, if any.
pub fn trace(line: impl FnOnce() -> String) {
    if let Some(path) = &*TRACE_FILE {
        let mut file = std::fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        writeln!(file, "{}", line()).unwrap();
    }
}

pub fn hex(dwords: &[u32]) -> String {
    dwords
        .iter()
        .map(|dword| format!("{dword:x}"))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The name of a command and, where a generation fixes it, its length in dwords.
fn identify(header: u32, generation: u32) -> (&'static str, usize) {
    let stated = (header & 0xff) as usize + 2;
    let fixed = |name, length: usize| {
        if stated == length {
            (name, length)
        } else {
            fatal!("{name} has {stated} dwords, not {length}")
        }
    };
    match (header >> 23, header >> 16) {
        (0x00, _) => ("MI_NOOP", 1),
        (0x05, _) => ("MI_ARB_CHECK", 1),
        (0x0a, _) => ("MI_BATCH_BUFFER_END", 1),
        (0x20, _) => ("MI_STORE_DATA_IMM", stated),
        (0x22, _) => ("MI_LOAD_REGISTER_IMM", stated),
        (0x24, _) => fixed("MI_STORE_REGISTER_MEM", 4),
        (0x31, _) => fixed("MI_BATCH_BUFFER_START", 3),
        (_, 0x6101) => fixed("STATE_BASE_ADDRESS", if generation >= 11 { 22 } else { 19 }),
        (_, 0x6105) if generation >= 12 => fixed("STATE_COMPUTE_MODE", 2),
        (_, 0x6904) => ("PIPELINE_SELECT", 1),
        (_, 0x7000) => fixed("MEDIA_VFE_STATE", 9),
        (_, 0x7002) => fixed("MEDIA_INTERFACE_DESCRIPTOR_LOAD", 4),
        (_, 0x7004) => fixed("MEDIA_STATE_FLUSH", 2),
        (_, 0x7105) => fixed("GPGPU_WALKER", 15),
        (_, 0x7a00) => fixed("PIPE_CONTROL", 6),
        _ => fatal!("the command {header:#010x} is unknown"),
    }
}

impl Engine {
    pub fn run(&mut self, profile: &Profile, space: &AddressSpace, mut next: u64) {
        loop {
            let (name, length) = identify(space.dwords(next, 1)[0], profile.generation);
            let command = space.dwords(next, length);
            next += 4 * length as u64;
            trace(|| format!("{name} {}", hex(&command)));
            match name {
                "MI_BATCH_BUFFER_END" => return,
                "MI_BATCH_BUFFER_START" => next = qword(&command, 1),
                "MI_STORE_DATA_IMM" => space.write(qword(&command, 1), &command[3].to_le_bytes()),
                "MI_STORE_REGISTER_MEM" => {
                    space.write(qword(&command, 2), &(next as u32).to_le_bytes())
                }
                "MI_LOAD_REGISTER_IMM" => self
                    .registers
                    .extend(command[1..].chunks(2).map(|pair| (pair[0], pair[1]))),
                "PIPELINE_SELECT" => self.pipeline_select = command[0],
                "STATE_COMPUTE_MODE" => self.compute_mode = command[1],
                "STATE_BASE_ADDRESS" => self.set_bases(&command),
                "MEDIA_VFE_STATE" => self.front_end = command,
                "MEDIA_INTERFACE_DESCRIPTOR_LOAD" => self.descriptor_load = command,
                "GPGPU_WALKER" => Walker::new(profile, self, space, &command).run(),
                "PIPE_CONTROL" if command[1] >> 14 & 3 != 0 => {
                    space.write(qword(&command, 2), &qword(&command, 4).to_le_bytes())
                }
                _ => {}
            }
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
