//! Loads the compiler's objects for the host's processor, without a linker or an executable file.
//!
//! Nothing in an object is trusted until it runs: a malformed one gives an error, not a crash.

mod arena;
mod chunk;
mod imports;
mod layout;
mod processor;
mod relocate;
mod shared;
mod tools;

use std::collections::HashMap;

use gantry_os::processor::{ARCHITECTURE, ELF_MACHINE};
use object::elf::ET_REL;
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol, SymbolKind};

use arena::Pages;
use layout::Layout;
pub use shared::check_shared_object;

type Elf<'data> = ElfFile64<'data, LittleEndian>;

/// Why an object cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("it is not a valid ELF file: {0}")]
    Malformed(String),
    #[error("it is not an {ARCHITECTURE} {0}")]
    WrongKind(&'static str),
    #[error("it needs more than {} MiB", layout::MAX_BYTES >> 20)]
    TooLarge,
    #[error("it refers to {0}, which is not defined")]
    UndefinedSymbol(String),
    #[error("it uses relocation type {0}, which is not supported")]
    UnknownRelocation(u32),
    #[error("its code cannot be mapped: {0}")]
    Map(#[from] std::io::Error),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// A function or variable that an object defines.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub address: usize,
    pub size: u64,
}

/// A loaded object. Dropping it frees its code.
pub struct Object {
    /// Dropped first, so that a debugger takes its breakpoints out of pages that are still there.
    _registration: Option<tools::Registration>,
    _pages: Pages,
    symbols: HashMap<String, Symbol>,
}

impl Object {
    pub fn load(bytes: &[u8]) -> Result<Self, Error> {
        let aligned = aligned_copy(bytes);
        let elf = Elf::parse(&object::pod::bytes_of_slice(&aligned)[..bytes.len()])?;
        let header = elf.elf_header();
        if header.e_type(LittleEndian) != ET_REL || header.e_machine(LittleEndian) != ELF_MACHINE {
            return Err(Error::WrongKind("relocatable object"));
        }

        let layout = Layout::of(&elf)?;
        let mut pages = Pages::new(layout.sizes)?;
        let bases = pages.bases();
        pages.fill(|memory| {
            for section in elf.sections() {
                if let Some((segment, range)) = layout.section(section.index()) {
                    let data = section.data()?;
                    memory[segment][range][..data.len()].copy_from_slice(data);
                }
            }
            relocate::apply_all(&elf, &layout, bases, memory)
        })??;

        let mut symbols = HashMap::new();
        let mut functions = Vec::new();
        for symbol in elf.symbols() {
            let is_function = symbol.kind() == SymbolKind::Text;
            if (symbol.is_global() || is_function)
                && let Some(address) = layout.address_of(&symbol, bases)?
            {
                let (name, size) = (symbol.name()?, symbol.size());
                if symbol.is_global() {
                    symbols.insert(name.to_owned(), Symbol { address, size });
                }
                if is_function {
                    functions.push((name, Symbol { address, size }));
                }
            }
        }
        let loaded = tools::Loaded {
            elf: &elf,
            layout: &layout,
            bases,
            text: pages.text(),
        };
        Ok(Self {
            _registration: tools::announce(&loaded, &pages, &functions),
            _pages: pages,
            symbols,
        })
    }

    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(name).copied()
    }
}

/// The ELF reader needs its input aligned, and an image may lie anywhere.
fn aligned_copy(bytes: &[u8]) -> Vec<u64> {
    let mut words = vec![0; bytes.len().div_ceil(8)];
    object::pod::bytes_of_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}
