//! Checks a code object and reads its metadata. AMD's loader crashes on a truncated one, and gives
//! only a number for other faults.

use std::collections::HashMap;

use gantry_sdk::{Error, Result};
use object::elf::{EM_AMDGPU, ET_DYN, FileHeader64, SHT_DYNSYM, SHT_SYMTAB, STT_OBJECT, Sym64};
use object::read::elf::{
    FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable,
};
use object::{LittleEndian as LE, SectionIndex};
use rmpv::Value;

type Header = FileHeader64<LE>;

const METADATA_NOTE: u32 = 32;
/// What the loader applies: none, the absolute ones and `RELATIVE64`.
const DYNAMIC_RELOCATIONS: [u32; 6] = [0, 1, 2, 3, 6, 13];
/// Far above any real kernel's, and small enough to allocate.
const MAX_ARGUMENT_BYTES: usize = 1 << 24;

/// What the metadata says about one kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct KernelMetadata {
    pub(crate) argument_bytes: usize,
    /// The arguments that the plugin supplies. Each lies within `argument_bytes`.
    pub(crate) hidden: Vec<HiddenArgument>,
    pub(crate) max_group_size: u32,
    pub(crate) lanes: u32,
    pub(crate) registers: u32,
    pub(crate) uses_dynamic_stack: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct HiddenArgument {
    pub(crate) kind: String,
    pub(crate) offset: usize,
    /// At most 8.
    pub(crate) size: usize,
}

fn fault(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("the code object {cause}"))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    fault(format_args!("is truncated or damaged: {cause}"))
}

/// Returns each kernel's metadata by the symbol of its descriptor, if the object suits `target_id`
/// or the GPU's `generic` processor.
pub(crate) fn validate(
    bytes: &[u8],
    target_id: &str,
    generic: Option<&str>,
) -> Result<HashMap<String, KernelMetadata>> {
    let header = Header::parse(bytes).map_err(damaged)?;
    if header.e_machine(LE) != EM_AMDGPU {
        return Err(fault("is not for an AMD GPU"));
    }
    if header.e_type(LE) != ET_DYN {
        return Err(fault("has not been linked"));
    }
    let segments = header.program_headers(LE, bytes).map_err(damaged)?;
    for segment in segments {
        if segment.data(LE, bytes).is_err() || segment.p_filesz(LE) > segment.p_memsz(LE) {
            return Err(damaged("a segment lies outside the file"));
        }
    }
    let is_loaded = |address: u64| {
        let within =
            |start: u64, size: u64| address >= start && (address - start).saturating_add(4) <= size;
        segments
            .iter()
            .any(|segment| within(segment.p_vaddr(LE), segment.p_memsz(LE)))
    };

    let sections = header.sections(LE, bytes).map_err(damaged)?;
    let mut kernels = HashMap::new();
    for section in sections.iter() {
        section.data(LE, bytes).map_err(damaged)?;
        sections.section_name(LE, section).map_err(damaged)?;
        // The parser takes an empty table for a misaligned one.
        if section.sh_size(LE) == 0 {
            continue;
        }
        let (relocations, table) = section
            .rela(LE, bytes)
            .map_err(damaged)?
            .unwrap_or((&[], SectionIndex(0)));
        for relocation in relocations {
            let kind = relocation.r_type(LE, false);
            if !DYNAMIC_RELOCATIONS.contains(&kind) {
                return Err(fault(format_args!(
                    "has a relocation of the unknown type {kind}"
                )));
            }
            if !is_loaded(relocation.r_offset(LE)) {
                return Err(damaged("a relocation lies outside the segments"));
            }
            if let Some(index) = relocation.symbol(LE, false) {
                let symbols = sections
                    .symbol_table_by_index(LE, bytes, table)
                    .map_err(damaged)?;
                require_definition(&symbols, symbols.symbol(index).map_err(damaged)?)?;
            }
        }
        for note in section
            .notes(LE, bytes)
            .map_err(damaged)?
            .into_iter()
            .flatten()
        {
            let note = note.map_err(damaged)?;
            if note.name() == b"AMDGPU" && note.n_type(LE) == METADATA_NOTE {
                read_metadata(note.desc(), target_id, generic, &mut kernels)?;
            }
        }
    }
    check_symbols(&sections, bytes)?;
    Ok(kernels)
}

pub(crate) fn is_version_6_or_later(bytes: &[u8]) -> bool {
    const VERSION_6: u8 = 4;
    Header::parse(bytes).is_ok_and(|header| header.e_ident.abi_version >= VERSION_6)
}

fn check_symbols(sections: &SectionTable<'_, Header>, bytes: &[u8]) -> Result<()> {
    for kind in [SHT_DYNSYM, SHT_SYMTAB] {
        let symbols = sections.symbols(LE, bytes, kind).map_err(damaged)?;
        for (index, symbol) in symbols.enumerate().skip(1) {
            symbols.symbol_name(LE, symbol).map_err(damaged)?;
            // The loader resolves every variable. gcc leaves other symbols, which nothing uses.
            if symbol.st_type() == STT_OBJECT {
                require_definition(&symbols, symbol)?;
            }
            if let Some(section) = symbols.symbol_section(LE, symbol, index).map_err(damaged)? {
                sections.section(section).map_err(damaged)?;
            }
        }
    }
    Ok(())
}

fn require_definition(symbols: &SymbolTable<'_, Header>, symbol: &Sym64<LE>) -> Result<()> {
    if !symbol.is_undefined(LE) {
        return Ok(());
    }
    let name = symbols
        .symbol_name(LE, symbol)
        .map_err(damaged)?
        .escape_ascii();
    Err(fault(format_args!("needs the undefined symbol '{name}'")))
}

fn read_metadata(
    mut note: &[u8],
    target_id: &str,
    generic: Option<&str>,
    kernels: &mut HashMap<String, KernelMetadata>,
) -> Result<()> {
    let root = rmpv::decode::read_value_with_max_depth(&mut note, 32).map_err(damaged)?;
    if let Some((_, wanted)) = root["amdhsa.target"]
        .as_str()
        .and_then(|target| target.split_once("--"))
        && !suits(wanted, target_id, generic)
    {
        return Err(fault(format_args!(
            "is for {wanted}, but the GPU is {target_id}"
        )));
    }
    for kernel in root["amdhsa.kernels"].as_array().into_iter().flatten() {
        let symbol = kernel[".symbol"]
            .as_str()
            .ok_or_else(|| damaged("a kernel has no symbol"))?;
        kernels.insert(symbol.to_owned(), read_kernel(kernel)?);
    }
    Ok(())
}

/// The object's processor is one of the GPU's two, and each setting that the object states is the GPU's.
fn suits(object: &str, gpu: &str, generic: Option<&str>) -> bool {
    let (mut object, mut gpu) = (object.split(':'), gpu.split(':'));
    [gpu.next(), generic].contains(&object.next())
        && object.all(|setting| gpu.clone().any(|actual| actual == setting))
}

fn read_kernel(kernel: &Value) -> Result<KernelMetadata> {
    let number =
        |map: &Value, key: &str| map[key].as_u64().unwrap_or(0).min(u32::MAX.into()) as u32;
    let argument_bytes = number(kernel, ".kernarg_segment_size") as usize;
    let mut hidden = Vec::new();
    for argument in kernel[".args"].as_array().into_iter().flatten() {
        let (offset, size) = (
            number(argument, ".offset") as usize,
            number(argument, ".size") as usize,
        );
        let kind = argument[".value_kind"].as_str().unwrap_or_default();
        if offset + size > argument_bytes {
            return Err(damaged("an argument lies outside its kernel's arguments"));
        }
        if kind.starts_with("hidden_") && size <= 8 {
            let kind = kind.to_owned();
            hidden.push(HiddenArgument { kind, offset, size });
        }
    }
    if argument_bytes > MAX_ARGUMENT_BYTES {
        return Err(fault(format_args!(
            "has a kernel with {argument_bytes} bytes of arguments"
        )));
    }
    Ok(KernelMetadata {
        argument_bytes,
        hidden,
        max_group_size: number(kernel, ".max_flat_workgroup_size"),
        lanes: number(kernel, ".wavefront_size"),
        registers: number(kernel, ".vgpr_count"),
        uses_dynamic_stack: kernel[".uses_dynamic_stack"].as_bool() == Some(true),
    })
}

#[cfg(test)]
mod tests;
