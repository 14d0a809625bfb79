//! What an object's code can reach from given functions, found by decoding its instructions.
//!
//! Addresses here are those of the file. The result may hold more than can really be reached.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};
use object::read::elf::ProgramHeader;
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable,
    RelocationFlags, RelocationTarget, SectionKind, elf,
};

use crate::loaded_objects::ObjectFile;

#[derive(Default)]
pub(super) struct Reach<'a> {
    /// The addresses that it names in the object's own writable data.
    pub(super) data: BTreeSet<u64>,
    /// Whether it counts from an address of static data. That need not lie in the variable which it
    /// stands for: `table[i - 1]` counts from one element before the table.
    pub(super) computes_addresses: bool,
    /// The symbols that it reaches through the dynamic loader.
    pub(super) symbols: BTreeSet<&'a [u8]>,
    /// Whether it names a variable that the dynamic loader keeps one of for the whole process.
    pub(super) has_process_wide_data: bool,
    /// Whether it jumps to an address that is known only at run time, so that this is incomplete.
    pub(super) has_indirect_jumps: bool,
}

/// Whether a function whose address is taken counts as reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Follow {
    Calls,
    CallsAndAddresses,
}

/// What the dynamic loader writes at an address.
#[derive(Clone, Copy)]
enum Relocation<'a> {
    Address(u64),
    Symbol {
        name: &'a [u8],
        definition: Option<u64>,
        is_process_wide: bool,
    },
    /// The result of a function, as for `target_clones`.
    Computed,
}

struct TextSection<'a> {
    range: Range<u64>,
    bytes: &'a [u8],
    is_plt: bool,
}

impl<'a> TextSection<'a> {
    fn part(&self, range: Range<u64>) -> &'a [u8] {
        let offset = |address: u64| (address - self.range.start) as usize;
        &self.bytes[offset(range.start)..offset(range.end)]
    }
}

/// An object, indexed for walks.
pub(super) struct Code<'a> {
    base: u64,
    is_position_independent: bool,
    text: Vec<TextSection<'a>>,
    /// From the unwind table. A function without an entry counts as part of the one before it.
    function_starts: BTreeSet<u64>,
    writable: Vec<Range<u64>>,
    /// Writable only while the object is loaded.
    relro: Range<u64>,
    relocations: BTreeMap<u64, Relocation<'a>>,
    /// Other objects' variables that the executable holds, as `stderr`.
    copied: Vec<(Range<u64>, &'a [u8])>,
}

impl<'a> Code<'a> {
    pub(super) fn new(file: &ObjectFile<'a>) -> Self {
        let mut code = Self {
            base: file.object.base,
            is_position_independent: file.elf.kind() == ObjectKind::Dynamic,
            text: Vec::new(),
            function_starts: function_starts(file).unwrap_or_default(),
            writable: Vec::new(),
            relro: 0..0,
            relocations: BTreeMap::new(),
            copied: Vec::new(),
        };
        for section in (file.elf.sections()).filter(|it| it.kind() == SectionKind::Text) {
            let bytes = section.data().unwrap_or_default();
            code.text.push(TextSection {
                range: section.address()..section.address() + bytes.len() as u64,
                bytes,
                is_plt: section.name().is_ok_and(|name| name.contains("plt")),
            });
        }
        for segment in file.elf.elf_program_headers() {
            let start = segment.p_vaddr(LittleEndian);
            let range = start..start + segment.p_memsz(LittleEndian);
            let is_writable = segment.p_flags(LittleEndian) & elf::PF_W != 0;
            match segment.p_type(LittleEndian) {
                elf::PT_LOAD if is_writable => code.writable.push(range),
                elf::PT_GNU_RELRO => code.relro = range,
                _ => {}
            }
        }
        code.index_relocations(file);
        code
    }

    fn index_relocations(&mut self, file: &ObjectFile<'a>) {
        let symbols = file.elf.dynamic_symbol_table();
        for (address, relocation) in file.elf.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else {
                continue;
            };
            let symbol = match (relocation.target(), &symbols) {
                (RelocationTarget::Symbol(index), Some(table)) => table.symbol_by_index(index).ok(),
                _ => None,
            };
            let name = (symbol.as_ref()).and_then(|it| it.name_bytes().ok());
            let name = name.unwrap_or_default();
            let relocation = match (r_type, symbol) {
                (elf::R_X86_64_RELATIVE, _) => Relocation::Address(relocation.addend() as u64),
                (elf::R_X86_64_IRELATIVE, _) => Relocation::Computed,
                (elf::R_X86_64_COPY, Some(symbol)) => {
                    self.copied.push((address..address + symbol.size(), name));
                    continue;
                }
                (elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT, Some(symbol)) => {
                    let raw = symbol.elf_symbol();
                    if raw.st_type() == elf::STT_GNU_IFUNC && !symbol.is_undefined() {
                        Relocation::Computed
                    } else {
                        Relocation::Symbol {
                            name,
                            definition: (!symbol.is_undefined()).then(|| symbol.address()),
                            is_process_wide: raw.st_bind() == elf::STB_GNU_UNIQUE,
                        }
                    }
                }
                _ => continue,
            };
            self.relocations.insert(address, relocation);
        }
    }

    /// `functions` are addresses in memory.
    pub(super) fn reach_from(&self, functions: &[u64], follow: Follow) -> Reach<'a> {
        let mut walk = Walk {
            code: self,
            follow,
            pending: functions.iter().map(|it| self.in_file(*it)).collect(),
            decoded_from: BTreeMap::new(),
            reach: Reach {
                computes_addresses: !self.is_position_independent,
                ..Reach::default()
            },
        };
        while let Some(start) = walk.pending.pop() {
            walk.decode_from(start);
        }
        walk.reach
    }

    /// The address in the file for one in memory.
    pub(super) fn in_file(&self, address: u64) -> u64 {
        address.wrapping_sub(self.base)
    }

    pub(super) fn is_function(&self, address: u64) -> bool {
        self.function_starts.contains(&address)
    }

    /// The instructions from `start` to the end of its function. None if that is no code.
    pub(super) fn rest_of_function(&self, start: u64) -> Decoder<'a> {
        let section = self.text_at(start);
        let bytes = section.map(|it| it.part(start..self.function_end(it, start)));
        Decoder::with_ip(64, bytes.unwrap_or_default(), start, DecoderOptions::NONE)
    }

    fn function_end(&self, section: &TextSection<'a>, address: u64) -> u64 {
        let next_function = self.function_starts.range(address + 1..).next();
        next_function.map_or(section.range.end, |it| section.range.end.min(*it))
    }

    fn text_at(&self, address: u64) -> Option<&TextSection<'a>> {
        self.text.iter().find(|it| it.range.contains(&address))
    }

    fn is_writable(&self, address: u64) -> bool {
        self.writable.iter().any(|it| it.contains(&address)) && !self.relro.contains(&address)
    }
}

fn function_starts(file: &ObjectFile<'_>) -> Option<BTreeSet<u64>> {
    let section = file.elf.section_by_name(".eh_frame_hdr")?;
    let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(section.address());
    let header = gimli::EhFrameHdr::new(section.data().ok()?, gimli::LittleEndian);
    let header = header.parse(&bases, 8).ok()?;
    let table = header.table()?;
    let (mut entries, mut starts) = (table.iter(&bases), Vec::new());
    while let Some((start, _)) = entries.next().ok()? {
        starts.push(start.pointer());
    }
    Some(BTreeSet::from_iter(starts))
}

struct Walk<'code, 'a> {
    code: &'code Code<'a>,
    follow: Follow,
    pending: Vec<u64>,
    /// For each function's end, the address from which all up to there has been decoded.
    decoded_from: BTreeMap<u64, u64>,
    reach: Reach<'a>,
}

impl<'a> Walk<'_, 'a> {
    /// Decodes up to the end of the function, or of the entry in the procedure linkage table.
    fn decode_from(&mut self, start: u64) {
        let Some(section) = self.code.text_at(start) else {
            self.reach.has_indirect_jumps = true;
            return;
        };
        let mut end = self.code.function_end(section, start);
        if !section.is_plt {
            let decoded_from = self.decoded_from.entry(end).or_insert(end);
            end = std::mem::replace(decoded_from, start.min(*decoded_from)).max(start);
        }
        let bytes = section.part(start..end);
        for instruction in Decoder::with_ip(64, bytes, start, DecoderOptions::NONE) {
            self.visit(&instruction);
            if section.is_plt && instruction.flow_control() != FlowControl::Next {
                break;
            }
        }
    }

    fn visit(&mut self, instruction: &Instruction) {
        let operand =
            (instruction.is_ip_rel_memory_operand()).then(|| instruction.ip_rel_memory_address());
        self.reach.computes_addresses |= instruction.mnemonic() == Mnemonic::Lea
            && operand.is_some_and(|it| !self.code.function_starts.contains(&it));
        match instruction.flow_control() {
            FlowControl::IndirectBranch | FlowControl::IndirectCall => {
                match operand.and_then(|slot| self.code.relocations.get(&slot)) {
                    Some(symbol @ Relocation::Symbol { .. }) => {
                        self.resolve(*symbol, Follow::CallsAndAddresses)
                    }
                    _ => self.reach.has_indirect_jumps = true,
                }
            }
            _ if instruction.is_invalid() => self.reach.has_indirect_jumps = true,
            _ if instruction.op0_kind() == OpKind::NearBranch64 => {
                self.pending.push(instruction.near_branch_target());
            }
            _ => match operand {
                Some(address) => self.name(address, self.follow),
                None if self.code.is_position_independent => {}
                None => self.visit_constants(instruction),
            },
        }
    }

    /// In code that is not position-independent, any constant may be an address.
    fn visit_constants(&mut self, instruction: &Instruction) {
        let immediates =
            (0..instruction.op_count()).filter_map(|it| instruction.try_immediate(it).ok());
        for value in immediates.chain([instruction.memory_displacement64()]) {
            if self.code.text_at(value).is_none() || self.code.function_starts.contains(&value) {
                self.name(value, self.follow);
            }
        }
    }

    /// An instruction names `address`.
    fn name(&mut self, address: u64, follow: Follow) {
        let code = self.code;
        if let Some((_, name)) = code.copied.iter().find(|(it, _)| it.contains(&address)) {
            self.reach.symbols.insert(name);
            self.reach.has_process_wide_data |= code.is_writable(address);
        } else if code.text_at(address).is_some() {
            self.pending
                .extend((follow == Follow::CallsAndAddresses).then_some(address));
        } else {
            match code.relocations.get(&address) {
                Some(symbol @ Relocation::Symbol { .. }) => self.resolve(*symbol, follow),
                _ if code.is_writable(address) => _ = self.reach.data.insert(address),
                Some(relocation) => self.resolve(*relocation, follow),
                None => {}
            }
        }
    }

    fn resolve(&mut self, relocation: Relocation<'a>, follow: Follow) {
        let target = match relocation {
            Relocation::Address(address) => Some(address),
            Relocation::Symbol {
                name,
                definition,
                is_process_wide,
            } => {
                self.reach.symbols.insert(name);
                self.reach.has_process_wide_data |= is_process_wide;
                definition
            }
            Relocation::Computed => {
                self.reach.has_indirect_jumps = true;
                None
            }
        };
        match target {
            Some(target) if self.code.is_writable(target) => _ = self.reach.data.insert(target),
            Some(target) if self.code.text_at(target).is_some() => self.name(target, follow),
            _ => {}
        }
    }
}
