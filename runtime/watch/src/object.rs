//! A loaded executable, library or device image, and what its file says about it.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use addr2line::gimli::{self, EndianSlice, UnwindSection};
use gantry_findings::Place;
use memmap2::Mmap;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{
    LittleEndian, Object as _, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    SymbolKind, elf,
};

/// How the names of the libraries start that implement directives.
const RUNTIMES: [&str; 3] = ["libgantry", "libomp", "libgomp"];
const EXECUTABLE: &str = "/proc/self/exe";

/// The parts of the host's program that are watched.
pub(crate) static WATCHED: OnceLock<Vec<Object>> = OnceLock::new();

/// Its addresses are those in memory.
pub(crate) struct Object {
    pub(crate) name: String,
    /// Whether all of its code runs on a device.
    pub(crate) is_image: bool,
    base: u64,
    elf: ElfFile64<'static, LittleEndian>,
}

/// The range and the name of the program's static variable that holds `address`.
pub(crate) fn variable_at(address: u64) -> Option<(Range<u64>, String)> {
    let mut objects = WATCHED.get()?.iter();
    objects.find_map(|object| object.variable_at(address))
}

/// Without what compilers add for a namespace, a Fortran module or a function's own variable.
fn source_name(symbol: &str) -> String {
    let demangled = symbol
        .starts_with("_Z")
        .then(|| addr2line::demangle_auto(symbol.into(), None));
    let name = demangled.as_deref().unwrap_or(symbol);
    let mut parts = name.rsplit("_MOD_").flat_map(|it| it.rsplit([':', '.']));
    (parts
        .find(|it| it.parse::<u64>().is_err())
        .unwrap_or(symbol))
    .to_owned()
}

impl Object {
    pub(crate) fn all_of_program() -> Vec<Self> {
        let mut found = Vec::new();
        gantry_os::for_each_loaded_object(|it| found.push((it.name.to_owned(), it.base)));
        let open = |path: &Path, base| {
            let is_executable = path.as_os_str().is_empty();
            let path = if is_executable {
                EXECUTABLE.as_ref()
            } else {
                path
            };
            let name = path.file_name()?.to_string_lossy();
            if RUNTIMES.iter().any(|runtime| name.starts_with(runtime)) {
                return None;
            }
            // SAFETY: the process has this file mapped anyway, and so relies on it not changing.
            let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
            Some(Self {
                name: path.canonicalize().ok()?.display().to_string(),
                is_image: false,
                base,
                elf: ElfFile64::parse(&**Box::leak(Box::new(bytes))).ok()?,
            })
        };
        (found.iter().filter_map(|(path, base)| open(path, *base))).collect()
    }

    pub(crate) fn image(bytes: &[u8], address: u64) -> Option<Self> {
        Some(Self {
            name: "the device's image".to_owned(),
            is_image: true,
            base: gantry_os::object_base(address as usize)?,
            elf: ElfFile64::parse(&*bytes.to_vec().leak()).ok()?,
        })
    }

    pub(crate) fn is_executable(&self) -> bool {
        std::fs::read_link(EXECUTABLE).is_ok_and(|path| path.display().to_string() == self.name)
    }

    pub(crate) fn imports(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let mut imports = self.elf.dynamic_symbols().filter(|it| it.is_undefined());
        imports.any(|symbol| symbol.name().is_ok_and(&is_wanted))
    }

    /// The symbol's name for each word that the dynamic loader fills with a symbol's address.
    pub(crate) fn symbol_slots(&self) -> HashMap<u64, &'static str> {
        let symbols = self.elf.dynamic_symbol_table();
        let relocations = self.elf.dynamic_relocations().into_iter().flatten();
        let slots = relocations.filter_map(|(address, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                return None;
            };
            let name = symbols.as_ref()?.symbol_by_index(index).ok()?.name().ok()?;
            Some((self.base + address, name))
        });
        slots.collect()
    }

    /// Each segment of this type, with its flags.
    fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<u64>, u32)> {
        let headers = self.elf.elf_program_headers().iter();
        let headers = headers.filter(move |it| it.p_type(LittleEndian) == kind);
        headers.map(|it| {
            let start = self.base + it.p_vaddr(LittleEndian);
            let range = start..start + it.p_memsz(LittleEndian);
            (range, it.p_flags(LittleEndian))
        })
    }

    pub(crate) fn loaded(&self) -> Vec<Range<u64>> {
        self.segments(elf::PT_LOAD).map(|(it, _)| it).collect()
    }

    /// What the program can write.
    pub(crate) fn static_data(&self) -> Vec<Range<u64>> {
        let relro = self.segments(elf::PT_GNU_RELRO).next();
        let constants_end = relro.map_or(0, |(range, _)| range.end);
        let writable = (self.segments(elf::PT_LOAD)).filter(|(_, flags)| flags & elf::PF_W != 0);
        let variable = writable.map(|(range, _)| range.start.max(constants_end)..range.end);
        variable.filter(|range| !range.is_empty()).collect()
    }

    pub(crate) fn section(&self, name: &str) -> Option<Range<u64>> {
        let section = self.elf.section_by_name(name)?;
        let start = self.base + section.address();
        Some(start..start + section.size())
    }

    fn section_bytes(&self, name: &str) -> &'static [u8] {
        let section = self.elf.section_by_name(name);
        section.and_then(|it| it.data().ok()).unwrap_or_default()
    }

    /// From the unwind table, which a stripped file has too.
    pub(crate) fn functions(&self) -> Vec<Range<u64>> {
        let start = self.section(".eh_frame").map_or(0, |range| range.start);
        let bases = gimli::BaseAddresses::default().set_eh_frame(start);
        let table = gimli::EhFrame::new(self.section_bytes(".eh_frame"), gimli::LittleEndian);
        let (mut entries, mut functions) = (table.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let gimli::CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(gimli::EhFrame::cie_from_offset)
            {
                functions.push(function.initial_address()..function.end_address());
            }
        }
        functions
    }

    fn variable_at(&self, address: u64) -> Option<(Range<u64>, String)> {
        let mut variables = (self.elf.symbols()).filter(|it| it.kind() == SymbolKind::Data);
        variables.find_map(|symbol| {
            let start = self.base + symbol.address();
            let range = Some(start..start + symbol.size()).filter(|it| it.contains(&address))?;
            Some((range, source_name(symbol.name().ok()?)))
        })
    }

    /// Without debug information, the file is the object, followed by the offset in it.
    pub(crate) fn place_of(&self, instruction: u64) -> Place {
        let offset = instruction - self.base;
        self.line_at(offset).unwrap_or_else(|| Place {
            file: format!("{}+{offset:#x}", self.name),
            ..Place::default()
        })
    }

    /// Of code that was inlined from a system's header, the line that used it.
    fn line_at(&self, offset: u64) -> Option<Place> {
        let dwarf = gimli::Dwarf::load(|section| {
            let bytes = self.section_bytes(section.name());
            Ok::<_, gimli::Error>(EndianSlice::new(bytes, gimli::LittleEndian))
        });
        let lines = addr2line::Context::from_dwarf(dwarf.ok()?).ok()?;
        let line_of = |offset| {
            let mut frames = lines.find_frames(offset).skip_all_loads().ok()?;
            let locations = std::iter::from_fn(|| frames.next().ok()?).filter_map(|it| it.location);
            let places = locations.filter_map(|location| {
                Some(Place {
                    file: location.file?.to_owned(),
                    line: location.line?,
                    column: location.column.unwrap_or(0),
                    text: None,
                })
            });
            places.min_by_key(|place| place.file.starts_with("/usr/"))
        };
        // An instruction that the optimiser has merged from two lines has none.
        (offset.saturating_sub(64)..=offset).rev().find_map(line_of)
    }
}
