//! Rewrites a loaded object as an ELF file that has been linked for the addresses where it lies.

use object::elf::{
    ET_DYN, FileHeader64, PF_R, PF_X, PT_LOAD, ProgramHeader64, SHT_NOBITS, SHT_NULL, SHT_RELA,
    SHT_SYMTAB, SectionHeader64,
};
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::ElfSection64;
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget,
    SectionIndex, U32, U64,
};

use super::sources::Source;
use crate::layout::{Layout, TEXT};
use crate::{Elf, Error};

const HEADER_BYTES: usize = size_of::<FileHeader64<LE>>();
const SEGMENT_HEADER_BYTES: usize = size_of::<ProgramHeader64<LE>>();

pub(crate) struct Loaded<'a> {
    pub elf: &'a Elf<'a>,
    pub layout: &'a Layout,
    pub bases: [usize; 2],
    /// The whole pages of the text segment, after relocation.
    pub text: &'a [u8],
}

/// A debugger reads code from the process, and `perf` from the file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Text {
    Omitted,
    /// From the file's second page on.
    Included,
}

impl Loaded<'_> {
    pub(super) fn link(&self, sources: &[Source<'_>], text: Text) -> Result<Vec<u8>, Error> {
        let mut file = vec![0; HEADER_BYTES];
        let mut header = *self.elf.elf_header();
        if text == Text::Included {
            header.e_phoff.set(LE, HEADER_BYTES as u64);
            header.e_phentsize.set(LE, SEGMENT_HEADER_BYTES as u16);
            header.e_phnum.set(LE, 1);
            file.extend_from_slice(bytes_of(&self.text_segment()));
            file.resize(rustix::param::page_size(), 0);
            file.extend_from_slice(self.text);
        }
        let mut sections: Vec<_> = self.elf.elf_section_table().iter().copied().collect();
        for section in self.elf.sections() {
            let header = &mut sections[section.index().0];
            if self.layout.section(section.index()).is_some() {
                self.place_loaded(&section, header, text, &mut file)?;
            } else if header.sh_type.get(LE) == SHT_RELA {
                header.sh_type.set(LE, SHT_NULL);
                header.sh_flags.set(LE, 0);
                header.sh_size.set(LE, 0);
                header.sh_offset.set(LE, 0);
            } else if header.sh_type.get(LE) == SHT_SYMTAB {
                header.sh_offset.set(LE, append(&mut file, &self.symbols()));
            } else {
                let mut bytes = self.relocated(&section)?;
                if section.name()?.ends_with("_str") {
                    sources.iter().for_each(|it| it.locate_in(&mut bytes));
                }
                header.sh_offset.set(LE, append(&mut file, &bytes));
            }
        }
        header.e_type.set(LE, ET_DYN);
        (header.e_shoff).set(LE, append(&mut file, bytes_of_slice(&sections)));
        file[..HEADER_BYTES].copy_from_slice(bytes_of(&header));
        Ok(file)
    }

    fn text_segment(&self) -> ProgramHeader64<LE> {
        let long = |value: usize| U64::new(LE, value as u64);
        let page = long(rustix::param::page_size());
        ProgramHeader64 {
            p_type: U32::new(LE, PT_LOAD),
            p_flags: U32::new(LE, PF_R | PF_X),
            p_offset: page,
            p_vaddr: long(self.bases[TEXT]),
            p_paddr: long(self.bases[TEXT]),
            p_filesz: long(self.text.len()),
            p_memsz: long(self.text.len()),
            p_align: page,
        }
    }

    fn place_loaded(
        &self,
        section: &ElfSection64<'_, '_, LE>,
        header: &mut SectionHeader64<LE>,
        text: Text,
        file: &mut Vec<u8>,
    ) -> Result<(), Error> {
        header.sh_addr.set(LE, self.start_of(section.index()));
        match self.layout.section(section.index()) {
            Some((TEXT, range)) if text == Text::Included => {
                let offset = rustix::param::page_size() + range.start;
                header.sh_offset.set(LE, offset as u64);
            }
            Some((TEXT, range)) if section.name()? == ".eh_frame" => {
                header.sh_offset.set(LE, append(file, &self.text[range]));
            }
            _ => {
                header.sh_type.set(LE, SHT_NOBITS);
                header.sh_offset.set(LE, 0);
            }
        }
        Ok(())
    }

    /// The address of a section. One that is not loaded starts at 0.
    fn start_of(&self, section: SectionIndex) -> u64 {
        let place = self.layout.section(section);
        place.map_or(0, |(segment, range)| self.bases[segment] + range.start) as u64
    }

    fn symbols(&self) -> Vec<u8> {
        let mut symbols = self.elf.elf_symbol_table().symbols().to_vec();
        for symbol in &mut symbols {
            let start = self.start_of(SectionIndex(symbol.st_shndx.get(LE).into()));
            (symbol.st_value).set(LE, symbol.st_value.get(LE).wrapping_add(start));
        }
        bytes_of_slice(&symbols).to_vec()
    }

    /// A section that is not loaded. Debug information has only absolute relocations.
    fn relocated(&self, section: &ElfSection64<'_, '_, LE>) -> Result<Vec<u8>, Error> {
        let mut bytes = section.data()?.to_vec();
        for (offset, relocation) in section.relocations() {
            let width = usize::from(relocation.size() / 8).min(size_of::<u64>());
            let place = (bytes.get_mut(offset as usize..)).and_then(|rest| rest.get_mut(..width));
            if let (RelocationKind::Absolute, RelocationTarget::Symbol(index), Some(place)) =
                (relocation.kind(), relocation.target(), place)
            {
                let symbol = self.elf.symbol_by_index(index)?;
                let start = symbol.section_index().map_or(0, |it| self.start_of(it));
                let address = start.wrapping_add(symbol.address());
                let value = address.wrapping_add_signed(relocation.addend());
                place.copy_from_slice(&value.to_le_bytes()[..width]);
            }
        }
        Ok(bytes)
    }
}

/// Returns the offset of `bytes` in the file.
fn append(file: &mut Vec<u8>, bytes: &[u8]) -> u64 {
    let offset = file.len().next_multiple_of(align_of::<u64>());
    file.resize(offset, 0);
    file.extend_from_slice(bytes);
    offset as u64
}
