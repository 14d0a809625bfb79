//! Links one relocatable object into a code object.
//!
//! lld would do, but as a library it brings every one of LLVM's back ends, which would more than
//! double the compiler's size and slow each start. One object needs little: give its sections
//! addresses, resolve what is relative, and leave pointers in data to AMD's loader.

use std::cmp::Reverse;
use std::collections::HashMap;

use gantry_llvm::{Error, Result};
use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_NOBITS, SHT_NOTE};
use object::read::elf::{ElfFile64, ElfSection64, FileHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex,
};

use super::elf::{CodeObject, Part, Symbol};
use super::processor::Processor;

type Input<'a> = ElfFile64<'a, LittleEndian>;

const ABS64: u32 = 3;
const REL32: u32 = 4;
const REL64: u32 = 5;
const GOTPCREL32_LO: u32 = 8;
const GOTPCREL32_HI: u32 = 9;
const REL32_LO: u32 = 10;
const REL32_HI: u32 = 11;

/// Version 6 adds only generic processors, and needs a recent ROCm.
const CODE_OBJECT_V5: u8 = 3;

pub fn malformed(error: object::Error) -> Error {
    Error(format!("the AMDGPU object is malformed: {error}"))
}

/// The array that a section belongs in. LLVM writes the older `.ctors` and `.dtors`, which list
/// their functions in the reverse order.
fn stage_of(section: &ElfSection64<'_, '_, LittleEndian>) -> Option<&'static str> {
    match section.name().ok()?.split('.').nth(1)? {
        "ctors" => Some("init"),
        "dtors" => Some("fini"),
        _ => None,
    }
}

pub fn link(object: &[u8], processor: &Processor) -> Result<Vec<u8>> {
    let input = Input::parse(object).map_err(malformed)?;
    let header = input.elf_header();
    let mut abi_version = header.e_ident().abi_version;
    if !processor.is_generic {
        abi_version = abi_version.min(CODE_OBJECT_V5);
    }
    let mut linker = Linker {
        input: &input,
        output: CodeObject::new(abi_version, header.e_flags(LittleEndian)),
        places: HashMap::new(),
        slots: HashMap::new(),
        bounds: HashMap::new(),
    };
    linker.place_sections()?;
    linker.place_array("init");
    linker.place_array("fini");
    linker.output.assign_addresses();
    for section in input.sections() {
        linker.relocate(&section)?;
    }
    linker.export_symbols()?;
    Ok(linker.output.write())
}

struct Linker<'a> {
    input: &'a Input<'a>,
    output: CodeObject,
    /// The part that each section went into, and its offset there.
    places: HashMap<SectionIndex, (Part, u64)>,
    /// For each symbol reached through the global offset table, its slot's offset in the data.
    slots: HashMap<usize, u64>,
    /// The symbols that the linker defines around the arrays, with their offsets in the data.
    bounds: HashMap<String, u64>,
}

impl Linker<'_> {
    fn place_sections(&mut self) -> Result<()> {
        for section in self.input.sections() {
            let header = section.elf_section_header();
            let has = |flag: u32| header.sh_flags(LittleEndian) & u64::from(flag) != 0;
            let part = match header.sh_type(LittleEndian) {
                _ if !has(SHF_ALLOC) => continue,
                _ if stage_of(&section).is_some() => continue,
                SHT_NOTE => Part::Notes,
                SHT_NOBITS => Part::Zeros,
                _ if has(SHF_EXECINSTR) => Part::Code,
                _ if has(SHF_WRITE) => Part::Data,
                _ => Part::Constants,
            };
            let contents = section.data().map_err(malformed)?;
            let offset = self
                .output
                .append(part, contents, section.size(), section.align());
            self.places.insert(section.index(), (part, offset));

            for (_, relocation) in section.relocations() {
                if let RelocationFlags::Elf {
                    r_type: GOTPCREL32_LO | GOTPCREL32_HI,
                } = relocation.flags()
                    && let RelocationTarget::Symbol(symbol) = relocation.target()
                {
                    let slot = self.slots.entry(symbol.0);
                    slot.or_insert_with(|| self.output.append(Part::Data, &[], 8, 8));
                }
            }
        }
        Ok(())
    }

    /// Joins the pointers to constructors, or to destructors, in the order of their priorities.
    fn place_array(&mut self, stage: &str) {
        let mut sections: Vec<_> = self.input.sections().collect();
        sections.retain(|it| stage_of(it) == Some(stage));
        // A name ends in five digits that fall as the priority's number rises.
        sections.sort_by_key(|it| Reverse(it.name().unwrap_or_default().to_owned()));
        let start = self.output.append(Part::Data, &[], 0, 8);
        for section in &sections {
            let offset = self.output.append(Part::Data, &[], section.size(), 8);
            self.places.insert(section.index(), (Part::Data, offset));
        }
        let end = self.output.append(Part::Data, &[], 0, 8);
        self.bounds.insert(format!("__{stage}_array_start"), start);
        self.bounds.insert(format!("__{stage}_array_end"), end);
    }

    fn address_of<'s>(&self, symbol: &impl ObjectSymbol<'s>) -> Result<(Part, u64)> {
        match symbol
            .section_index()
            .and_then(|section| self.places.get(&section))
        {
            Some(&(part, offset)) => {
                Ok((part, self.output.address(part) + offset + symbol.address()))
            }
            None => {
                let name = symbol.name().map_err(malformed)?;
                let offset = self.bounds.get(name);
                let offset = offset.ok_or_else(|| Error(format!("undefined symbol '{name}'")))?;
                Ok((Part::Data, self.output.address(Part::Data) + offset))
            }
        }
    }

    fn relocate(&mut self, section: &ElfSection64<'_, '_, LittleEndian>) -> Result<()> {
        let Some(&(part, start)) = self.places.get(&section.index()) else {
            return Ok(());
        };
        for (offset, relocation) in section.relocations() {
            let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index)) =
                (relocation.flags(), relocation.target())
            else {
                return Err(Error("a relocation has no symbol".into()));
            };
            let offset = stage_of(section).map_or(offset, |_| section.size() - 8 - offset);
            let symbol = self.input.symbol_by_index(index).map_err(malformed)?;
            let mut target = self.address_of(&symbol)?.1;
            if let (GOTPCREL32_LO | GOTPCREL32_HI, Some(slot)) = (r_type, self.slots.get(&index.0))
            {
                let slot = self.output.address(Part::Data) + slot;
                self.output.pointers.insert(slot, target);
                target = slot;
            }
            let (offset, target) = (
                start + offset,
                target.wrapping_add_signed(relocation.addend()),
            );
            let place = self.output.address(part) + offset;
            let distance = target.wrapping_sub(place).to_le_bytes();
            match r_type {
                ABS64 => drop(self.output.pointers.insert(place, target)),
                REL64 => self.output.patch(part, offset, &distance),
                REL32 | REL32_LO | GOTPCREL32_LO => self.output.patch(part, offset, &distance[..4]),
                REL32_HI | GOTPCREL32_HI => self.output.patch(part, offset, &distance[4..]),
                other => {
                    return Err(Error(format!(
                        "the AMDGPU relocation type {other} is not supported"
                    )));
                }
            }
        }
        Ok(())
    }

    fn export_symbols(&mut self) -> Result<()> {
        let is_placed = |section| self.places.contains_key(&section);
        for symbol in self.input.symbols() {
            if symbol.is_global() && symbol.section_index().is_some_and(is_placed) {
                let (part, address) = self.address_of(&symbol)?;
                self.output.symbols.push(Symbol {
                    name: symbol.name_bytes().map_err(malformed)?.to_vec(),
                    info: symbol.elf_symbol().st_info,
                    part,
                    address,
                    size: symbol.size(),
                });
            }
        }
        Ok(())
    }
}
