//! Reads a zebin, the ELF file that Intel's compiler writes, into one block of code and data.

mod metadata;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use object::elf::{FileHeader64, SHF_ALLOC, SHF_WRITE, SHT_NOBITS, SHT_RELA, SHT_SYMTAB};
use object::read::elf::{FileHeader, Rel, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian, SectionIndex, SymbolIndex};

pub(crate) use metadata::{Input, KernelMetadata};

use crate::memory::PAGE_BYTES;

type Elf = FileHeader64<LittleEndian>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ENDIAN: LittleEndian = LittleEndian;
const MACHINE_INTEL_GT: u16 = 205;
/// The GPU fetches instructions beyond a kernel's end.
const PREFETCH_BYTES: usize = 512;
/// As far as a relocation reaches.
const MAX_BYTES: usize = i32::MAX as usize;

/// Which bits of an address a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    Whole,
    LowHalf,
    HighHalf,
}

/// A place in the block that must hold the address of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) offset: u64,
    pub(crate) width: Width,
    pub(crate) target: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub(crate) bytes: Vec<u8>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) has_variables: bool,
    /// Each entry, with the offset of its code.
    pub(crate) kernels: HashMap<String, (u32, KernelMetadata)>,
}

struct Reader<'a> {
    file: &'a [u8],
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
    /// Where each loaded section is in the block.
    places: HashMap<SectionIndex, std::ops::Range<u64>>,
    program: Program,
}

pub(crate) fn read(file: &[u8]) -> Result<Program> {
    let header = Elf::parse(file)?;
    if header.e_machine(ENDIAN) != MACHINE_INTEL_GT {
        return Err("it is not for an Intel GPU".into());
    }
    let sections = header.sections(ENDIAN, file)?;
    let mut reader = Reader {
        file,
        sections,
        symbols: sections.symbols(ENDIAN, file, SHT_SYMTAB)?,
        places: HashMap::new(),
        program: Program::default(),
    };
    reader.load_sections()?;
    reader.find_slots()?;
    reader.find_kernels()?;
    Ok(reader.program)
}

impl Reader<'_> {
    fn load_sections(&mut self) -> Result<()> {
        for (index, section) in self.sections.enumerate() {
            let flags = section.sh_flags(ENDIAN) as u32;
            if flags & SHF_ALLOC == 0 {
                continue;
            }
            let (contents, size) = (section.data(ENDIAN, self.file)?, section.sh_size(ENDIAN));
            let bytes = &mut self.program.bytes;
            let start = bytes.len();
            if size > MAX_BYTES.saturating_sub(start + 2 * PAGE_BYTES as usize) as u64 {
                return Err("its code and data take over 2 GiB".into());
            }
            if section.sh_type(ENDIAN) != SHT_NOBITS {
                bytes.extend(contents);
            }
            bytes.resize(
                (start + size as usize + PREFETCH_BYTES).next_multiple_of(PAGE_BYTES as usize),
                0,
            );
            self.places.insert(index, start as u64..start as u64 + size);
            self.program.has_variables |= flags & SHF_WRITE != 0 && size > 0;
        }
        Ok(())
    }

    fn find_slots(&mut self) -> Result<()> {
        for section in self.sections.iter() {
            let holder = section.info_link(ENDIAN);
            let Some(place) = self.places.get(&holder).cloned() else {
                continue;
            };
            if section.sh_type(ENDIAN) == SHT_RELA {
                return Err(
                    "it has relocations with addends, which this loader does not know".into(),
                );
            }
            let is_code = self
                .sections
                .section_name(ENDIAN, self.sections.section(holder)?)?
                .starts_with(b".text");
            for relocation in section
                .rel(ENDIAN, self.file)?
                .map_or(&[][..], |(all, _)| all)
            {
                let (width, bytes) = match relocation.r_type(ENDIAN) {
                    1 => (Width::Whole, 8),
                    2 => (Width::LowHalf, 4),
                    3 => (Width::HighHalf, 4),
                    other => {
                        return Err(
                            format!("it has a relocation of the unknown type {other}").into()
                        );
                    }
                };
                let offset = place.start.saturating_add(relocation.r_offset(ENDIAN));
                if offset.saturating_add(bytes) > place.end {
                    return Err("a relocation lies outside its section".into());
                }
                // A slot in data holds an addend, and one in code holds junk.
                let mut addend = [0; 8];
                if width == Width::Whole && !is_code {
                    addend.copy_from_slice(&self.program.bytes[offset as usize..][..8]);
                }
                let symbol = self.symbol_offset(SymbolIndex(relocation.r_sym(ENDIAN) as usize))?;
                let target = symbol.wrapping_add(u64::from_le_bytes(addend));
                self.program.slots.push(Slot {
                    offset,
                    width,
                    target,
                });
            }
        }
        Ok(())
    }

    /// Intel's compiler reports success for a program that uses an undefined symbol.
    fn symbol_offset(&self, index: SymbolIndex) -> Result<u64> {
        let symbol = self.symbols.symbol(index)?;
        let section = self.symbols.symbol_section(ENDIAN, symbol, index)?;
        match section.and_then(|section| self.places.get(&section)) {
            Some(place) => Ok(place.start.wrapping_add(symbol.st_value.get(ENDIAN))),
            None => {
                let name = String::from_utf8_lossy(self.symbols.symbol_name(ENDIAN, symbol)?);
                Err(format!("undefined symbol '{name}'").into())
            }
        }
    }

    fn find_kernels(&mut self) -> Result<()> {
        let named = |name: &str| {
            let found = self.sections.section_by_name(ENDIAN, name.as_bytes());
            found.ok_or_else(|| format!("it has no section {name}"))
        };
        // A program without code has no metadata either.
        let has_code = |section| {
            let name = self.sections.section_name(ENDIAN, section);
            name.map(|name| name.starts_with(b".text")).unwrap_or(true)
        };
        if !self.sections.iter().any(has_code) {
            return Ok(());
        }
        let text = str::from_utf8(named(".ze_info")?.1.data(ENDIAN, self.file)?)?;
        let start_of = |name| Some(self.places.get(&named(name).ok()?.0)?.start);
        // Data that starts as zeros has a section of its own.
        let constants = start_of(".data.const").or_else(|| start_of(".bss.const"));
        let variables = start_of(".data.global").or_else(|| start_of(".bss.global"));
        for (name, mut kernel) in metadata::read(text)? {
            (kernel.constants_offset, kernel.variables_offset) = (constants, variables);
            let code = self.places.get(&named(&format!(".text.{name}"))?.0);
            let code = code.ok_or_else(|| format!("the code of {name} is not to be loaded"))?;
            self.program
                .kernels
                .insert(name, (code.start as u32, kernel));
        }
        Ok(())
    }
}
