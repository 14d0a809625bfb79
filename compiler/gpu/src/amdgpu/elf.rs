//! Writes a code object: an ELF shared object with what AMD's loader reads.

use std::collections::BTreeMap;

use object::elf::*;
use object::{I64, LittleEndian as LE, U16, U32, U64, bytes_of, bytes_of_slice};

const PAGE: u64 = 4096;
const RELATIVE64: u64 = 13;
const OS_ABI_HSA: u8 = 64;

/// The loaded sections, in order. Each has a segment of its own, at its offset in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Notes,
    Constants,
    Code,
    Data,
    Zeros,
}

/// Each part's name, type, section flags and segment flags.
const PARTS: [(&str, u32, u32, u32); 5] = [
    (".note", SHT_NOTE, 0, 0),
    (".rodata", SHT_PROGBITS, 0, 0),
    (".text", SHT_PROGBITS, SHF_EXECINSTR, PF_X),
    (".data", SHT_PROGBITS, SHF_WRITE, PF_W),
    (".bss", SHT_NOBITS, SHF_WRITE, PF_W),
];

/// The sections that follow the null one and the parts.
const STRINGS: u32 = PARTS.len() as u32 + 1;
const DYNAMIC_SYMBOLS: u32 = STRINGS + 1;

pub struct Symbol {
    pub name: Vec<u8>,
    pub info: u8,
    pub part: Part,
    pub address: u64,
    pub size: u64,
}

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    size: u64,
    alignment: u64,
    address: u64,
}

#[derive(Default)]
pub struct CodeObject {
    abi_version: u8,
    flags: u32,
    parts: [Contents; PARTS.len()],
    pub symbols: Vec<Symbol>,
    /// Where the loader must store an address, and that address before loading.
    pub pointers: BTreeMap<u64, u64>,
}

impl CodeObject {
    pub fn new(abi_version: u8, flags: u32) -> Self {
        Self {
            abi_version,
            flags,
            ..Self::default()
        }
    }

    /// Adds `bytes`, padded with zeros to `size`, and returns their offset in the part.
    pub fn append(&mut self, part: Part, bytes: &[u8], size: u64, alignment: u64) -> u64 {
        let contents = &mut self.parts[part as usize];
        let offset = contents.size.next_multiple_of(alignment.max(1));
        contents.size = offset + size;
        contents.alignment = contents.alignment.max(alignment);
        if part != Part::Zeros {
            contents.bytes.resize(contents.size as usize, 0);
            self.patch(part, offset, bytes);
        }
        offset
    }

    pub fn patch(&mut self, part: Part, offset: u64, bytes: &[u8]) {
        self.parts[part as usize].bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Nothing may be appended afterwards.
    pub fn assign_addresses(&mut self) {
        let mut end = PAGE;
        for part in &mut self.parts {
            part.address = end.next_multiple_of(part.alignment.max(PAGE));
            end = part.address + part.size;
        }
    }

    pub fn address(&self, part: Part) -> u64 {
        self.parts[part as usize].address
    }

    pub fn write(&self) -> Vec<u8> {
        let mut file = File::default();
        file.sections.push(section(0, SHT_NULL, 0, 0));
        // The loader takes the lowest segment to be at address 0.
        let mut segments = vec![segment(PT_LOAD, 0, 0, PAGE, PAGE)];
        for (part, (name, kind, flags, access)) in self.parts.iter().zip(PARTS) {
            let stored = part.bytes.len() as u64;
            file.bytes.resize(part.address as usize, 0);
            file.bytes.extend(&part.bytes);
            let mut header = section(
                file.strings.add(name.as_bytes()),
                kind,
                part.address,
                part.size,
            );
            header.sh_flags.set(LE, (SHF_ALLOC | flags).into());
            header.sh_addr.set(LE, part.address);
            header.sh_addralign.set(LE, part.alignment.max(1));
            file.sections.push(header);
            if part.size > 0 {
                segments.push(segment(PT_LOAD, access, part.address, stored, part.size));
            }
        }
        let notes = &self.parts[Part::Notes as usize];
        segments.push(segment(PT_NOTE, 0, notes.address, notes.size, notes.size));
        self.write_tables(&mut file);

        let sections = file.sections.clone();
        let section_table = file.append(bytes_of_slice(&sections));
        let header = self.header(segments.len(), section_table, sections.len());
        let headers = [bytes_of(&header), bytes_of_slice(&segments)].concat();
        file.bytes[..headers.len()].copy_from_slice(&headers);
        file.bytes
    }

    fn write_tables(&self, file: &mut File) {
        let mut symbols = vec![Sym64::<LE>::default()];
        symbols.extend(self.symbols.iter().map(|symbol| Sym64 {
            st_name: U32::new(LE, file.strings.add(&symbol.name)),
            st_info: symbol.info,
            st_other: STV_PROTECTED,
            st_shndx: U16::new(LE, symbol.part as u16 + 1),
            st_value: U64::new(LE, symbol.address),
            st_size: U64::new(LE, symbol.size),
        }));
        let relocation = |(&place, &target): (&u64, &u64)| Rela64 {
            r_offset: U64::new(LE, place),
            r_info: U64::new(LE, RELATIVE64),
            r_addend: I64::new(LE, target as i64),
        };
        let relocations: Vec<Rela64<LE>> = self.pointers.iter().map(relocation).collect();

        // Old loaders read one table of symbols and new ones the other.
        let names = [".strtab", ".dynsym", ".symtab", ".rela.dyn"]
            .map(|name| file.strings.add(name.as_bytes()));
        let strings = file.strings.0.clone();
        let tables = [
            (SHT_STRTAB, &strings[..], 0),
            (SHT_DYNSYM, bytes_of_slice(&symbols), STRINGS),
            (SHT_SYMTAB, bytes_of_slice(&symbols), STRINGS),
            (SHT_RELA, bytes_of_slice(&relocations), DYNAMIC_SYMBOLS),
        ];
        for (name, (kind, bytes, link)) in names.into_iter().zip(tables) {
            let mut header = section(name, kind, file.append(bytes), bytes.len() as u64);
            header.sh_link.set(LE, link);
            if kind != SHT_STRTAB {
                // Symbols and relocations have the same size. Only the null symbol is local.
                header.sh_entsize.set(LE, size_of::<Sym64<LE>>() as u64);
                header.sh_addralign.set(LE, 8);
                header.sh_info.set(LE, (kind != SHT_RELA).into());
            }
            file.sections.push(header);
        }
    }

    fn header(&self, segments: usize, section_table: u64, sections: usize) -> FileHeader64<LE> {
        let half = |value: usize| U16::new(LE, value as u16);
        FileHeader64 {
            e_ident: Ident {
                magic: ELFMAG,
                class: ELFCLASS64,
                data: ELFDATA2LSB,
                version: EV_CURRENT,
                os_abi: OS_ABI_HSA,
                abi_version: self.abi_version,
                padding: [0; 7],
            },
            e_type: U16::new(LE, ET_DYN),
            e_machine: U16::new(LE, EM_AMDGPU),
            e_version: U32::new(LE, EV_CURRENT.into()),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, size_of::<FileHeader64<LE>>() as u64),
            e_shoff: U64::new(LE, section_table),
            e_flags: U32::new(LE, self.flags),
            e_ehsize: half(size_of::<FileHeader64<LE>>()),
            e_phentsize: half(size_of::<ProgramHeader64<LE>>()),
            e_phnum: half(segments),
            e_shentsize: half(size_of::<SectionHeader64<LE>>()),
            e_shnum: half(sections),
            e_shstrndx: half(STRINGS as usize),
        }
    }
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    sections: Vec<SectionHeader64<LE>>,
    strings: Strings,
}

impl File {
    fn append(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(offset, 0);
        self.bytes.extend(bytes);
        offset as u64
    }
}

/// The names of both sections and symbols.
struct Strings(Vec<u8>);

impl Default for Strings {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Strings {
    fn add(&mut self, name: &[u8]) -> u32 {
        let offset = self.0.len() as u32;
        self.0.extend(name.iter().chain(&[0]));
        offset
    }
}

fn section(name: u32, kind: u32, offset: u64, size: u64) -> SectionHeader64<LE> {
    SectionHeader64 {
        sh_name: U32::new(LE, name),
        sh_type: U32::new(LE, kind),
        sh_flags: U64::default(),
        sh_addr: U64::default(),
        sh_offset: U64::new(LE, offset),
        sh_size: U64::new(LE, size),
        sh_link: U32::default(),
        sh_info: U32::default(),
        sh_addralign: U64::default(),
        sh_entsize: U64::default(),
    }
}

fn segment(kind: u32, access: u32, address: u64, stored: u64, size: u64) -> ProgramHeader64<LE> {
    ProgramHeader64 {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, PF_R | access),
        p_offset: U64::new(LE, address),
        p_vaddr: U64::new(LE, address),
        p_paddr: U64::new(LE, address),
        p_filesz: U64::new(LE, stored),
        p_memsz: U64::new(LE, size),
        p_align: U64::new(LE, if kind == PT_LOAD { PAGE } else { 4 }),
    }
}
