//! A thread's loads, stores and atomics, each checked against what the address belongs to.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::block::Block;
use super::instruction::{Class, Flag, Instruction, Opcode, Operand, Space};
use super::kernel::first_shared_address;
use super::thread::Thread;
use super::{LOCAL_WINDOW, PARAMETER_WINDOW, SHARED_WINDOW, WINDOW};
use crate::POISON;
use crate::memory::{self, Place};
use crate::settings::SETTINGS;
use crate::status::{Result, Status};

/// Shared or local memory, or a kernel's parameters. It is aligned for any access.
#[derive(Default)]
pub struct Scratch {
    words: Vec<u64>,
    size: usize,
}

impl Scratch {
    pub fn len(&self) -> usize {
        self.size
    }

    /// New words hold poison.
    pub fn resize(&mut self, size: usize) {
        self.words.resize(size.div_ceil(size_of::<u64>()), POISON);
        self.size = size;
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the words have at least `size` bytes.
        unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.size) }
    }

    fn place(&mut self, offset: u64, size: usize) -> Option<Place> {
        let bytes = self.bytes().get_mut(offset as usize..)?.get_mut(..size)?;
        Some(Place::plain(bytes.as_mut_ptr() as u64))
    }
}

pub fn space_of(generic: u64) -> Space {
    match generic / WINDOW * WINDOW {
        SHARED_WINDOW => Space::Shared,
        LOCAL_WINDOW => Space::Local,
        PARAMETER_WINDOW => Space::Parameter,
        _ => Space::Global,
    }
}

impl Block<'_> {
    fn global_place(&mut self, address: u64, size: u64) -> Option<Place> {
        let known = self
            .allocations
            .iter()
            .find(|it| it.contains(address, size));
        let allocation: &Arc<_> = match known {
            Some(allocation) => allocation,
            None => {
                let Some(found) = memory::find(address) else {
                    return SETTINGS.reaches_host.then(|| Place::plain(address));
                };
                let found = Some(found).filter(|it| it.contains(address, size))?;
                self.allocations.push_mut(found)
            }
        };
        allocation.require_usable_by(self.gpu);
        Some(allocation.place(address))
    }
}

/// Evaluates `$action` with `$cell` as the atomic integer of `$size` bytes at `$place`.
macro_rules! with_cell {
    ($place:expr, $size:expr, |$cell:ident| $action:expr) => {
        match $size {
            1 => with_cell!(AtomicU8, $place, $cell, $action),
            2 => with_cell!(AtomicU16, $place, $cell, $action),
            4 => with_cell!(AtomicU32, $place, $cell, $action),
            _ => with_cell!(AtomicU64, $place, $cell, $action),
        }
    };
    ($atomic:ty, $place:expr, $cell:ident, $action:expr) => {{
        // SAFETY: `Thread::locate` has checked the range and its alignment.
        let $cell = unsafe { <$atomic>::from_ptr($place.host as _) };
        $action
    }};
}

#[allow(clippy::useless_conversion, reason = "the macro serves every width")]
impl Thread {
    fn locate(
        &mut self,
        block: &mut Block,
        instruction: &Instruction,
        address: &Operand,
        size: usize,
    ) -> Result<Place> {
        let address = self.read(block, address);
        let generic = match instruction.space {
            Space::Shared => SHARED_WINDOW + u64::from(address as u32),
            _ => address,
        };
        let (space, offset) = (space_of(generic), generic % WINDOW);
        let place = match (instruction.space, space) {
            (Space::Generic | Space::Global, Space::Global) => {
                block.global_place(generic, size as u64)
            }
            (Space::Generic | Space::Shared, Space::Shared) => {
                (block.shared).place(offset.wrapping_sub(first_shared_address()), size)
            }
            (Space::Generic | Space::Local | Space::Parameter, Space::Local) => {
                self.local.place(offset, size)
            }
            (Space::Generic | Space::Parameter, Space::Parameter) => {
                block.parameters.place(offset, size)
            }
            _ => None,
        };
        let status = match place {
            Some(place) if address.is_multiple_of(size as u64) => return Ok(place),
            Some(_) => Status::MISALIGNED_ADDRESS,
            None => Status::ILLEGAL_ADDRESS,
        };
        let (mnemonic, function) = (&instruction.mnemonic, &self.function(block).name);
        eprintln!("simulated GPU: `{mnemonic}` in {function} faulted at address {address:#x}");
        Err(status)
    }

    pub fn load(&mut self, block: &mut Block, instruction: &Instruction) -> Result {
        let (ty, elements) = (instruction.ty, instruction.operands[0].elements());
        let size = ty.bytes();
        let start = self.locate(
            block,
            instruction,
            &instruction.operands[1],
            size * elements.len(),
        )?;
        block.has_polled |= instruction.has(Flag::Volatile);
        for (index, element) in elements.iter().enumerate() {
            let place = start.offset((index * size) as u64);
            let stored = with_cell!(place, size, |cell| u64::from(cell.load(SeqCst)));
            self.write(element, ty.extend(stored ^ place.mask));
        }
        Ok(())
    }

    pub fn store(&mut self, block: &mut Block, instruction: &Instruction) -> Result {
        let (size, elements) = (instruction.ty.bytes(), instruction.operands[1].elements());
        let start = self.locate(
            block,
            instruction,
            &instruction.operands[0],
            size * elements.len(),
        )?;
        for (index, element) in elements.iter().enumerate() {
            let place = start.offset((index * size) as u64);
            let stored = self.read(block, element) ^ place.mask;
            with_cell!(place, size, |cell| cell.store(stored as _, Release));
        }
        Ok(())
    }

    pub fn filter(&mut self, block: &mut Block, instruction: &Instruction) -> Result {
        let [handle, coordinates] = instruction.operands[1].elements() else {
            instruction.unknown()
        };
        let [x, y, ..] = self.inputs(block, coordinates.elements());
        let texture = crate::api::texture(self.read(block, handle));
        let load = |address, size| {
            let place = block
                .global_place(address, size)
                .ok_or(Status::ILLEGAL_ADDRESS)?;
            let stored = with_cell!(place, size, |cell| u64::from(cell.load(SeqCst)));
            Ok((stored ^ place.mask) & u64::MAX >> (64 - 8 * size))
        };
        let channels = texture.filter([x, y].map(|bits| f32::from_bits(bits as u32)), load)?;
        for (element, channel) in instruction.operands[0].elements().iter().zip(channels) {
            self.write(element, channel.to_bits().into());
        }
        Ok(())
    }

    /// `atom` and `red`, whose `operands` start with the address. Returns the old value.
    pub fn update(
        &mut self,
        block: &mut Block,
        instruction: &Instruction,
        operands: &[Operand],
    ) -> Result<u64> {
        let size = instruction.ty.bytes();
        let place = self.locate(block, instruction, &operands[0], size)?;
        let [b, c, ..] = self.inputs(block, &operands[1..]);
        let ty = instruction.ty;
        let space = match instruction.space {
            Space::Generic => space_of(self.read(block, &operands[0])),
            named => named,
        };
        // The sum of floats in global memory flushes denormals, with no `.ftz`.
        let flushes = ty.class == Class::Float && ty.bits == 32 && space == Space::Global;
        let flush = |bits: u64| {
            let is_denormal = flushes && f32::from_bits(bits as u32).is_subnormal();
            if is_denormal { bits & 1 << 31 } else { bits }
        };
        let mut change = |stored: u64| {
            let old = stored ^ place.mask;
            let new = match instruction.combine {
                Some(Opcode::Exchange) => b,
                Some(Opcode::CompareExchange) if ty.extend(old) == ty.extend(b) => c,
                Some(Opcode::CompareExchange) => old,
                Some(opcode) => {
                    flush(self.compute(instruction, opcode, [flush(old), flush(b), 0, 0]))
                }
                None => instruction.unknown(),
            };
            new ^ place.mask
        };
        let stored = with_cell!(place, size, |cell| {
            u64::from(cell.update(SeqCst, SeqCst, |old| change(old.into()) as _))
        });
        Ok(stored ^ place.mask)
    }
}
