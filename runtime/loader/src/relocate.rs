//! Applies relocations.

use object::elf::{
    R_X86_64_64, R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_NONE, R_X86_64_PC32,
    R_X86_64_PC64, R_X86_64_PLT32, R_X86_64_REX_GOTPCRELX,
};
use object::{Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget};

use crate::layout::{Layout, SLOT_BYTES, TEXT};
use crate::{Elf, Error, imports};

/// `jmp *-14(%rip)`: jumps to the address in the eight bytes before it.
const JUMP_THROUGH_SLOT: [u8; 6] = [0xff, 0x25, 0xf2, 0xff, 0xff, 0xff];

struct Relocator<'a> {
    elf: &'a Elf<'a>,
    layout: &'a Layout,
    bases: [usize; 2],
    memory: [&'a mut [u8]; 2],
}

pub(crate) fn apply_all<'a>(
    elf: &'a Elf<'a>,
    layout: &'a Layout,
    bases: [usize; 2],
    memory: [&'a mut [u8]; 2],
) -> Result<(), Error> {
    let mut relocator = Relocator {
        elf,
        layout,
        bases,
        memory,
    };
    for section in elf.sections() {
        let Some((segment, range)) = layout.section(section.index()) else {
            continue;
        };
        for (offset, relocation) in section.relocations() {
            let place = range.start.saturating_add(offset as usize);
            let patch = relocator.value(&relocation, bases[segment].wrapping_add(place))?;
            if place.saturating_add(patch.len()) > range.end {
                return Err(malformed("a relocation lies outside its section"));
            }
            relocator.memory[segment][place..][..patch.len()].copy_from_slice(&patch);
        }
    }
    Ok(())
}

fn malformed(cause: &str) -> Error {
    Error::Malformed(cause.to_owned())
}

impl Relocator<'_> {
    /// The bytes that belong at the address `place`.
    fn value(&mut self, relocation: &Relocation, place: usize) -> Result<Vec<u8>, Error> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            return Err(malformed("a relocation has no type"));
        };
        if r_type == R_X86_64_NONE {
            return Ok(Vec::new());
        }
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return Err(malformed("a relocation has no symbol"));
        };
        let symbol = self.elf.symbol_by_index(index)?;
        let defined = self.layout.address_of(&symbol, self.bases)?;
        let address = match defined {
            Some(address) => address,
            None => {
                let name = symbol.name()?;
                imports::find(name).ok_or_else(|| Error::UndefinedSymbol(name.to_owned()))?
            }
        };

        let absolute = |target: usize| (target as i64).wrapping_add(relocation.addend());
        let relative = |target: usize| absolute(target).wrapping_sub(place as i64);
        let target = match r_type {
            R_X86_64_64 => return Ok(absolute(address).to_le_bytes().into()),
            R_X86_64_PC64 => return Ok(relative(address).to_le_bytes().into()),
            R_X86_64_PC32 | R_X86_64_PLT32 if defined.is_some() => address,
            // The C library may be more than 2 GiB away.
            R_X86_64_PC32 | R_X86_64_PLT32 => self.fill_slot(index.0, address) + size_of::<usize>(),
            R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => {
                self.fill_slot(index.0, address)
            }
            unknown => return Err(Error::UnknownRelocation(unknown)),
        };
        let displacement = i32::try_from(relative(target));
        let displacement = displacement.map_err(|_| malformed("a displacement overflows"))?;
        Ok(displacement.to_le_bytes().into())
    }

    /// Writes a symbol's slot, and returns the slot's address.
    fn fill_slot(&mut self, symbol_index: usize, address: usize) -> usize {
        let start = symbol_index * SLOT_BYTES;
        let (pointer, jump) = self.memory[TEXT][start..].split_at_mut(size_of::<usize>());
        pointer.copy_from_slice(&address.to_le_bytes());
        jump[..JUMP_THROUGH_SLOT.len()].copy_from_slice(&JUMP_THROUGH_SLOT);
        self.bases[TEXT] + start
    }
}
