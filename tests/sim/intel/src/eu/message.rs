//! `send`: messages to the data ports and the gateway.

use std::ops::Range;

use super::Thread;
use super::decode::Instruction;
use super::opcode::Opcode;
use super::scoreboard::Access;
use crate::walker::GroupMemory;

const GATEWAY: u64 = 3;
const THREAD_SPAWNER: u64 = 7;
const CONSTANT_PORT: u64 = 9;
const DATA_PORT_0: u64 = 10;
const DATA_PORT_1: u64 = 12;
const REGISTER: usize = 32;
const STATELESS: Option<u8> = Some(255);

/// One message on its way.
struct Message<'a, 'm> {
    memory: &'a mut GroupMemory<'m>,
    header: [u8; REGISTER],
    /// The payload after any header.
    body: Vec<u8>,
    /// The registers that get the response.
    response: &'a mut [u8],
    channels: Vec<usize>,
    /// A binding table index, or `None` for 64-bit addresses.
    surface: Option<u8>,
    /// The descriptor's six bits whose meaning depends on the message.
    control: usize,
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |high, &byte| high << 8 | u64::from(byte))
}

pub(super) fn port_named(name: &str) -> Option<u64> {
    Some(match name {
        "gtwy" => GATEWAY,
        "ts" => THREAD_SPAWNER,
        "dcro" => CONSTANT_PORT,
        "dc0" => DATA_PORT_0,
        "dc1" => DATA_PORT_1,
        _ => return None,
    })
}

impl Thread {
    /// The extended descriptor, and the descriptor.
    fn descriptors(&self, instruction: &Instruction) -> [u64; 2] {
        let operands = &instruction.operands;
        [2, 1].map(|back| self.registers.bits(&operands[operands.len() - back], 0))
    }

    /// Where the response goes, and where the two parts of the payload are.
    fn extents(&self, instruction: &Instruction) -> [Range<usize>; 3] {
        let [extended, descriptor] = self.descriptors(instruction);
        let is_split = instruction.opcode == Opcode::SplitSend;
        let counts = [
            descriptor >> 20 & 31,
            descriptor >> 25 & 15,
            if is_split { extended >> 6 & 31 } else { 0 },
        ];
        std::array::from_fn(|index| {
            let start = self.registers.locate(&instruction.operands[index], 0);
            start.map_or(0..0, |start| {
                start..start + counts[index] as usize * REGISTER
            })
        })
    }

    pub(super) fn message_access(&self, instruction: &Instruction) -> Access {
        let [writes, first, second]: [u128; 3] = self
            .extents(instruction)
            .map(|bytes| bytes.step_by(REGISTER).map(|at| 1 << (at / REGISTER)).sum());
        Access {
            reads: first | second,
            writes,
        }
    }

    pub(super) fn send(&mut self, instruction: &Instruction, memory: &mut GroupMemory<'_>) {
        let [extended, descriptor] = self.descriptors(instruction);
        let field = |shift: u32, bits: u32| (descriptor >> shift) as usize & ((1 << bits) - 1);
        let [response, first, second] = self.extents(instruction);
        let mut body = [&self.registers.0[first], &self.registers.0[second]].concat();
        let header = *body.first_chunk().unwrap_or(&[0; _]);
        body.drain(..field(19, 1) * REGISTER);
        let (port, kind) = (instruction.port.unwrap_or(extended & 15), field(14, 5));
        let mut message = Message {
            channels: self
                .channels(instruction, self.predicated(instruction))
                .collect(),
            response: &mut self.registers.0[response],
            memory,
            header,
            body,
            surface: (port != DATA_PORT_1 || kind < 0x10).then_some(descriptor as u8),
            control: field(8, 6),
        };
        match (port, kind) {
            (GATEWAY, _) if !message.memory.has_barrier => {
                fatal!("a thread signals a barrier, but its descriptor has none")
            }
            (GATEWAY, _) | (DATA_PORT_0, 7) => {}
            (DATA_PORT_0, 0x10..) => message.scratch(
                field(17, 1) != 0,
                field(0, 12),
                1 << field(12, 2),
                instruction.size,
            ),
            (DATA_PORT_0 | CONSTANT_PORT, 0 | 1 | 8) => {
                let offset = little_endian(&header[8..12]) * if kind == 1 { 1 } else { 16 };
                message.block(kind == 8, offset);
            }
            (DATA_PORT_0, 4 | 12) => {
                message.bytes(kind == 12, if message.control & 1 != 0 { 16 } else { 8 })
            }
            (DATA_PORT_1, 1 | 9 | 0x11 | 0x19) => message.untyped(kind & 8 != 0),
            (DATA_PORT_1, 2 | 0x12) => message.atomic(),
            (DATA_PORT_1, 0x10 | 0x1a) => message.scattered(kind == 0x1a),
            (DATA_PORT_1, 0x14 | 0x15) => message.block(kind == 0x15, little_endian(&header[..8])),
            _ => fatal!("the message of {} is not simulated", instruction.text),
        }
    }
}

impl Message<'_, '_> {
    fn address_bytes(&self) -> usize {
        if self.surface.is_some() { 4 } else { 8 }
    }

    fn address(&self, channel: usize) -> u64 {
        little_endian(&self.body[channel * self.address_bytes()..][..self.address_bytes()])
    }

    /// Moves `length` bytes, which are at `at` in the response or, after `skipped`, in the body.
    fn transfer(&mut self, writes: bool, address: u64, skipped: usize, at: usize, length: usize) {
        if writes {
            self.memory
                .write(self.surface, address, &self.body[skipped + at..][..length]);
        } else {
            self.memory
                .read(self.surface, address, &mut self.response[at..][..length]);
        }
    }

    /// Moves one element for each channel, between its address plus `offset` and row `row`.
    fn row(&mut self, writes: bool, width: usize, row: usize, offset: usize, size: usize) {
        for index in 0..self.channels.len() {
            let channel = self.channels[index];
            let address = self.address(channel) + offset as u64;
            self.transfer(
                writes,
                address,
                width * self.address_bytes(),
                (row * width + channel) * size.max(4),
                size,
            );
        }
    }

    fn block(&mut self, writes: bool, address: u64) {
        let (at, length) = [(0, 16), (16, 16), (0, 32), (0, 64), (0, 128)][self.control & 7];
        self.transfer(writes, address, 0, at, length);
    }

    fn scratch(&mut self, writes: bool, offset: usize, registers: usize, width: usize) {
        let start = (little_endian(&self.header[20..24]) & !1023) + (offset * REGISTER) as u64;
        self.surface = STATELESS;
        for dword in 0..registers * REGISTER / 4 {
            if !writes || self.channels.contains(&(dword % width)) {
                self.transfer(writes, start + 4 * dword as u64, 0, 4 * dword, 4);
            }
        }
    }

    fn bytes(&mut self, writes: bool, width: usize) {
        self.row(writes, width, 0, 0, 1 << (self.control >> 2 & 3));
    }

    fn untyped(&mut self, writes: bool) {
        let (width, disabled) = (if self.control >> 4 == 1 { 16 } else { 8 }, self.control);
        if self
            .channels
            .iter()
            .any(|&channel| !self.address(channel).is_multiple_of(4))
        {
            fatal!("an untyped message has an address that is not a multiple of four");
        }
        for (row, component) in (0..4)
            .filter(|component| disabled >> component & 1 == 0)
            .enumerate()
        {
            self.row(writes, width, row, 4 * component, 4);
        }
    }

    fn scattered(&mut self, writes: bool) {
        let width = if self.control & 16 != 0 { 16 } else { 8 };
        let size = match self.control & 3 {
            0 => return self.bytes(writes, width),
            1 => 4,
            _ => 8,
        };
        for element in 0..1 << (self.control >> 2 & 3) {
            self.row(writes, width, element, element * size, size);
        }
    }

    fn atomic(&mut self) {
        let is_long = self.surface.is_none() && self.control & 16 != 0;
        if is_long && !self.memory.has_long_atomics {
            fatal!("this GPU has no 64-bit atomics");
        }
        let width = if self.surface.is_none() || self.control & 16 != 0 {
            8
        } else {
            16
        };
        let size = if is_long { 8 } else { 4 };
        let signed = |bits: u64| {
            if is_long {
                bits as i64
            } else {
                i64::from(bits as i32)
            }
        };
        for &channel in &self.channels {
            let (address, mut found) = (self.address(channel), [0; 8]);
            self.memory.read(self.surface, address, &mut found[..size]);
            let old = little_endian(&found);
            let operand = |index: usize| {
                little_endian(
                    &self.body[width * self.address_bytes() + (index * width + channel) * size..]
                        [..size],
                )
            };
            let new = match self.control & 15 {
                1 => old & operand(0),
                2 => old | operand(0),
                3 => old ^ operand(0),
                4 => operand(0),
                5 => old.wrapping_add(1),
                6 => old.wrapping_sub(1),
                7 => old.wrapping_add(operand(0)),
                8 => old.wrapping_sub(operand(0)),
                10 => signed(old).max(signed(operand(0))) as u64,
                11 => signed(old).min(signed(operand(0))) as u64,
                12 => old.max(operand(0)),
                13 => old.min(operand(0)),
                14 => {
                    if old == operand(0) {
                        operand(1)
                    } else {
                        old
                    }
                }
                other => fatal!("atomic operation {other} is not simulated"),
            };
            self.memory
                .write(self.surface, address, &new.to_le_bytes()[..size]);
            if self.control & 32 != 0 {
                self.response[channel * size..][..size].copy_from_slice(&found[..size]);
            }
        }
    }
}
