//! Writes the checked copies of blocks, and the jumps to them.

use std::io::{Error, Result};
use std::ops::Range;

use iced_x86::{Code, Encoder, FlowControl, IcedError, Instruction, MemoryOperand, Register};

use super::Site;
use super::blocks::{JUMP_BYTES, Step};
use crate::PAGE_BYTES;

/// A function may keep data this far below its stack pointer.
const RED_ZONE_BYTES: i64 = 128;
/// A check is about this many times as long as the shortest access.
const GROWTH: u64 = 32;
/// Half of what a jump reaches, which leaves the rest for the object's own size.
const REACH_BYTES: u64 = 1 << 30;

type Encoded<T> = std::result::Result<T, IcedError>;

pub(super) struct Trampolines {
    area: Range<u64>,
    code: Vec<u8>,
    /// The address of each block, and that of its trampoline.
    jumps: Vec<(u64, u64)>,
    encoder: Encoder,
}

impl Trampolines {
    /// Reserves room for those of `text`, where a jump reaches it.
    pub(super) fn near(text: &Range<u64>) -> Result<Self> {
        let size = ((text.end - text.start) * GROWTH).next_multiple_of(PAGE_BYTES);
        let origin = text.start.next_multiple_of(PAGE_BYTES);
        let distances = (1..=256).map(|step| REACH_BYTES / 256 * step);
        let below = distances.clone().filter_map(|it| origin.checked_sub(it));
        // The heap grows from just above an executable.
        let mut candidates = below.chain(distances.rev().map(|it| origin + it));
        let start = candidates.find(|&start| start > 1 << 20 && reserve(start, size));
        let start = start.ok_or_else(|| Error::other("no addresses near it are free"))?;
        Ok(Self {
            area: start..start + size,
            code: Vec::new(),
            jumps: Vec::new(),
            encoder: Encoder::new(64),
        })
    }

    fn here(&self) -> u64 {
        self.area.start + self.code.len() as u64
    }

    pub(super) fn add(&mut self, block: &[Step]) -> Result<()> {
        self.jumps.push((block[0].instruction.ip(), self.here()));
        self.write(block).map_err(Error::other)
    }

    fn write(&mut self, block: &[Step]) -> Encoded<()> {
        for step in block {
            for (operand, site) in &step.checks {
                self.check(*operand, site)?;
            }
            self.relocate(step)?;
        }
        let next = block[block.len() - 1].instruction.next_ip();
        self.emit([Instruction::with_branch(Code::Jmp_rel32_64, next)?])
    }

    fn check(&mut self, mut operand: MemoryOperand, site: &Site) -> Encoded<()> {
        if operand.base == Register::RSP {
            operand.displacement += RED_ZONE_BYTES + 8;
        }
        self.emit([
            move_stack(-RED_ZONE_BYTES)?,
            Instruction::with1(Code::Push_r64, Register::RDI)?,
            Instruction::with2(Code::Lea_r64_m, Register::RDI, operand)?,
            Instruction::with1(Code::Push_r64, Register::RSI)?,
            load_site(Register::RSI, site)?,
            Instruction::with1(Code::Call_rm64, stub_of(Register::RSI))?,
            Instruction::with1(Code::Pop_r64, Register::RSI)?,
            Instruction::with1(Code::Pop_r64, Register::RDI)?,
            move_stack(RED_ZONE_BYTES)?,
        ])
    }

    fn relocate(&mut self, step: &Step) -> Encoded<()> {
        let mut instruction = step.instruction;
        let flow = instruction.flow_control();
        let is_call = matches!(flow, FlowControl::Call | FlowControl::IndirectCall);
        if is_call {
            self.push_return_address(instruction.next_ip())?;
        }
        if let Some(site) = step.hook {
            return self.emit([
                load_site(Register::R11, site)?,
                Instruction::with1(Code::Jmp_rm64, stub_of(Register::R11))?,
            ]);
        }
        if is_call {
            let target = instruction.near_branch_target();
            return self.emit([Instruction::with_branch(Code::Jmp_rel32_64, target)?]);
        }
        if instruction.near_branch_target() != 0 || instruction.is_ip_rel_memory_operand() {
            instruction.as_near_branch();
            return self.emit([instruction]);
        }
        // SAFETY: it has been decoded from there.
        let bytes = unsafe { super::bytes_at(instruction.ip()..instruction.next_ip()) };
        self.code.extend(bytes);
        Ok(())
    }

    fn push_return_address(&mut self, address: u64) -> Encoded<()> {
        let store = |offset, half: u64| {
            let place = MemoryOperand::with_base_displ(Register::RSP, offset);
            Instruction::with2(Code::Mov_rm32_imm32, place, half as u32)
        };
        self.emit([
            move_stack(-8)?,
            store(0, address)?,
            store(4, address >> 32)?,
        ])
    }

    fn emit(&mut self, instructions: impl IntoIterator<Item = Instruction>) -> Encoded<()> {
        for instruction in instructions {
            self.encoder.encode(&instruction, self.here())?;
            self.code.extend(self.encoder.take_buffer());
        }
        Ok(())
    }

    /// # Safety
    ///
    /// No other thread is at the start of a block.
    pub(super) unsafe fn install(self) -> Result<()> {
        let starts = || self.jumps.iter().map(|(block, _)| *block);
        let (Some(first), Some(last)) = (starts().min(), starts().max()) else {
            return Ok(());
        };
        if self.here() > self.area.end {
            return Err(Error::other("its checks outgrow their room"));
        }
        let blocks = first / PAGE_BYTES * PAGE_BYTES..last + JUMP_BYTES;
        // SAFETY: the area is ours, and the blocks stay executable while they change.
        unsafe {
            std::ptr::copy(self.code.as_ptr(), self.area.start as _, self.code.len());
            protect(&self.area, libc::PROT_EXEC)?;
            protect(&blocks, libc::PROT_EXEC | libc::PROT_WRITE)?;
            for &(block, trampoline) in &self.jumps {
                let distance = trampoline.wrapping_sub(block + JUMP_BYTES) as u32;
                let [a, b, c, d] = distance.to_le_bytes();
                (block as *mut [u8; 5]).write([0xe9, a, b, c, d]);
            }
            protect(&blocks, libc::PROT_EXEC)
        }
    }
}

/// With `lea`, which leaves the flags alone.
fn move_stack(distance: i64) -> Encoded<Instruction> {
    let place = MemoryOperand::with_base_displ(Register::RSP, distance);
    Instruction::with2(Code::Lea_r64_m, Register::RSP, place)
}

fn load_site(register: Register, site: &Site) -> Encoded<Instruction> {
    Instruction::with2(Code::Mov_r64_imm64, register, &raw const *site as u64)
}

fn stub_of(site: Register) -> MemoryOperand {
    MemoryOperand::with_base_displ(site, std::mem::offset_of!(Site, stub) as i64)
}

fn reserve(start: u64, size: u64) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags =
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: this replaces nothing.
    unsafe { libc::mmap(start as _, size as usize, access, flags, -1, 0) as u64 == start }
}

/// Allows reading, and `access`.
unsafe fn protect(range: &Range<u64>, access: libc::c_int) -> Result<()> {
    let size = (range.end - range.start) as usize;
    // SAFETY: the caller's promise.
    match unsafe { libc::mprotect(range.start as _, size, libc::PROT_READ | access) } {
        0 => Ok(()),
        _ => Err(Error::last_os_error()),
    }
}
