//! Where each section goes: code and constants in the text segment, variables in the data segment.

use std::collections::HashMap;
use std::ops::Range;

use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE};
use object::read::elf::{ElfSymbol64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionIndex};

use crate::{Elf, Error};

/// No page is smaller.
const MAX_ALIGNMENT: usize = 4096;
/// Well inside the reach of a 32-bit displacement.
pub(crate) const MAX_BYTES: usize = 1 << 30;
/// Each symbol has a slot at the start of the text: its address, then a jump through that address.
pub(crate) const SLOT_BYTES: usize = 16;

/// The index of a segment, in an array that holds something for each.
pub(crate) type Segment = usize;
pub(crate) const TEXT: Segment = 0;
pub(crate) const DATA: Segment = 1;

pub(crate) struct Layout {
    sections: HashMap<SectionIndex, (Segment, Range<usize>)>,
    pub(crate) sizes: [usize; 2],
}

impl Layout {
    pub(crate) fn of(elf: &Elf<'_>) -> Result<Self, Error> {
        let mut sections = HashMap::new();
        let mut sizes = [(elf.elf_symbol_table().len() + 1) * SLOT_BYTES, 0];
        for section in elf.sections() {
            let flags = section.elf_section_header().sh_flags(LittleEndian) as u32;
            if flags & SHF_ALLOC == 0 {
                continue;
            }
            let alignment = section.align().max(1) as usize;
            if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
                let name = section.name()?;
                return Err(Error::Malformed(format!(
                    "{name} is aligned to {alignment}"
                )));
            }
            let is_variable = flags & (SHF_EXECINSTR | SHF_WRITE) == SHF_WRITE;
            let segment = if is_variable { DATA } else { TEXT };
            let start = sizes[segment].next_multiple_of(alignment);
            sizes[segment] = start.saturating_add(section.size() as usize);
            if sizes[TEXT].saturating_add(sizes[DATA]) > MAX_BYTES {
                return Err(Error::TooLarge);
            }
            sections.insert(section.index(), (segment, start..sizes[segment]));
        }
        Ok(Self { sections, sizes })
    }

    /// Where a section lies, if it is loaded.
    pub(crate) fn section(&self, index: SectionIndex) -> Option<(Segment, Range<usize>)> {
        self.sections.get(&index).cloned()
    }

    /// The address of a symbol, if it is in a loaded section. `bases` are those of the segments.
    pub(crate) fn address_of(
        &self,
        symbol: &ElfSymbol64<'_, '_, LittleEndian>,
        bases: [usize; 2],
    ) -> Result<Option<usize>, Error> {
        let place = symbol.section_index().and_then(|index| self.section(index));
        let Some((segment, section)) = place else {
            return Ok(None);
        };
        if symbol.address().saturating_add(symbol.size()) > section.len() as u64 {
            let name = symbol.name()?;
            return Err(Error::Malformed(format!("{name} lies outside its section")));
        }
        Ok(Some(
            bases[segment] + section.start + symbol.address() as usize,
        ))
    }
}
