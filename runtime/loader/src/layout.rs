//! Where each section goes: code, then constants, then variables, each on pages of its own.

use std::collections::HashMap;
use std::ops::Range;

use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE};
use object::read::elf::{ElfSymbol64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionIndex};

use crate::{Elf, Error};

const PAGE: usize = 4096;
/// Well inside the reach of a 32-bit displacement.
pub(crate) const MAX_BYTES: usize = 1 << 30;
/// Each symbol has a slot among the code: its address, then a jump through that address.
pub(crate) const SLOT_BYTES: usize = 16;

#[derive(Default)]
pub(crate) struct Layout {
    sections: HashMap<SectionIndex, Range<usize>>,
    pub(crate) code: Range<usize>,
    pub(crate) constants: Range<usize>,
    pub(crate) size: usize,
}

impl Layout {
    pub(crate) fn of(elf: &Elf<'_>) -> Result<Self, Error> {
        let mut layout = Self {
            size: (elf.elf_symbol_table().len() + 1) * SLOT_BYTES,
            ..Self::default()
        };
        let code_end = layout.place(elf, |flags| flags & SHF_EXECINSTR != 0)?;
        let constants_end = layout.place(elf, |flags| flags & (SHF_EXECINSTR | SHF_WRITE) == 0)?;
        layout.place(elf, |flags| {
            flags & (SHF_EXECINSTR | SHF_WRITE) == SHF_WRITE
        })?;
        layout.code = 0..code_end;
        layout.constants = code_end..constants_end;
        Ok(layout)
    }

    /// Appends the sections whose flags `belongs` accepts, and returns the end of their last page.
    fn place(&mut self, elf: &Elf<'_>, belongs: impl Fn(u32) -> bool) -> Result<usize, Error> {
        for section in elf.sections() {
            let flags = section.elf_section_header().sh_flags(LittleEndian) as u32;
            if flags & SHF_ALLOC == 0 || !belongs(flags) {
                continue;
            }
            let alignment = section.align().max(1) as usize;
            if !alignment.is_power_of_two() || alignment > PAGE {
                let name = section.name()?;
                return Err(Error::Malformed(format!(
                    "{name} is aligned to {alignment}"
                )));
            }
            let start = self.size.next_multiple_of(alignment);
            self.size = start.saturating_add(section.size() as usize);
            if self.size > MAX_BYTES {
                return Err(Error::TooLarge);
            }
            self.sections.insert(section.index(), start..self.size);
        }
        self.size = self.size.next_multiple_of(PAGE);
        Ok(self.size)
    }

    /// Where a section lies, if it is loaded.
    pub(crate) fn section(&self, index: SectionIndex) -> Option<Range<usize>> {
        self.sections.get(&index).cloned()
    }

    /// Where a symbol lies, if it is in a loaded section.
    pub(crate) fn symbol(
        &self,
        symbol: &ElfSymbol64<'_, '_, LittleEndian>,
    ) -> Result<Option<usize>, Error> {
        let Some(section) = symbol.section_index().and_then(|index| self.section(index)) else {
            return Ok(None);
        };
        if symbol.address().saturating_add(symbol.size()) > section.len() as u64 {
            let name = symbol.name()?;
            return Err(Error::Malformed(format!("{name} lies outside its section")));
        }
        Ok(Some(section.start + symbol.address() as usize))
    }
}
