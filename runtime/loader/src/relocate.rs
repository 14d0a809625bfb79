//! Applies relocations.

use object::{Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget};

use crate::layout::{Layout, SLOT_BYTES, TEXT};
use crate::processor::{self, JUMP_THROUGH_SLOT, Target};
use crate::{Elf, Error, imports};

/// The relocation that does nothing, on every processor.
const NONE: u32 = 0;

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
            let RelocationFlags::Elf { r_type } = relocation.flags() else {
                return Err(malformed("a relocation has no type"));
            };
            if r_type == NONE {
                continue;
            }
            let target = relocator.target(&relocation, processor::target_of(r_type)?)?;
            let start = range.start.saturating_add(offset as usize).min(range.end);
            let (place, address) = (
                &mut relocator.memory[segment][start..range.end],
                bases[segment] + start,
            );
            processor::patch(r_type, place, address as i64, target)?;
        }
    }
    Ok(())
}

fn malformed(cause: &str) -> Error {
    Error::Malformed(cause.to_owned())
}

impl Relocator<'_> {
    /// The address that a relocation leads to, with its addend.
    fn target(&mut self, relocation: &Relocation, kind: Target) -> Result<i64, Error> {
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
        let target = match kind {
            Target::Code if defined.is_none() => {
                self.fill_slot(index.0, address) + size_of::<usize>()
            }
            Target::Symbol | Target::Code => address,
            Target::Slot => self.fill_slot(index.0, address),
        };
        Ok((target as i64).wrapping_add(relocation.addend()))
    }

    /// Writes a symbol's slot, and returns the slot's address.
    fn fill_slot(&mut self, symbol_index: usize, address: usize) -> usize {
        let start = symbol_index * SLOT_BYTES;
        let (pointer, jump) = self.memory[TEXT][start..].split_at_mut(size_of::<usize>());
        pointer.copy_from_slice(&address.to_le_bytes());
        jump[..JUMP_THROUGH_SLOT.len()].copy_from_slice(JUMP_THROUGH_SLOT);
        self.bases[TEXT] + start
    }
}
