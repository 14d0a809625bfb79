//! A kernel's entries: the general one, and faster ones that suit only some launches.

use gantry_compiler::KernelInfo;
use gantry_llvm::calling_convention::AMDGPU_KERNEL;
use gantry_llvm::{AttributePlace, Error, Function, Module, Result, Visibility};
use object::LittleEndian;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Object, ObjectSection};

use super::link::malformed;
use super::{CONSTANT_SPACE, atomics};
use crate::entry;

const CONVENTION: entry::Convention = entry::Convention {
    number: AMDGPU_KERNEL,
    passing: "byref",
    space: CONSTANT_SPACE,
};

const MAX_GROUP_SIZE: u64 = 1024;
/// A group this large has at most one wave of 64 on each SIMD unit, which gets all its registers.
const SMALL_GROUP_SIZE: u64 = 256;

/// The suffixes are those of `GANTRY_IMAGE_AMDGPU`.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub kernel: &'a KernelInfo,
    /// `.device`: every address among the arguments is in device memory.
    pub is_for_device_memory: bool,
    /// `.small`: a group has at most [`SMALL_GROUP_SIZE`] work-items.
    is_for_small_groups: bool,
}

/// The entries that are worth having before any code has been generated.
pub fn plan<'a>(module: &Module<'_>, kernels: &'a [KernelInfo], optimise: bool) -> Vec<Entry<'a>> {
    let with_loops = atomics::functions_with_loops(module);
    let mut entries = Vec::new();
    for kernel in kernels {
        let general = Entry {
            kernel,
            is_for_device_memory: false,
            is_for_small_groups: false,
        };
        entries.push(general);
        let function = module.function(&kernel.name);
        if optimise && function.is_some_and(|function| with_loops.contains(&function)) {
            entries.push(Entry {
                is_for_device_memory: true,
                ..general
            });
        }
    }
    entries
}

/// An entry for small groups for each one in `object` that has run out of registers.
pub fn against_spills<'a>(entries: &[Entry<'a>], object: &[u8]) -> Result<Vec<Entry<'a>>> {
    let spilling = spilling_entries(object)?;
    let wanting = (entries.iter())
        .filter(|each| each.max_group_size() > SMALL_GROUP_SIZE && spilling.contains(&each.name()));
    let small = wanting.map(|&entry| Entry {
        is_for_small_groups: true,
        ..entry
    });
    Ok(small.collect())
}

fn spilling_entries(object: &[u8]) -> Result<Vec<String>> {
    let file = ElfFile64::<LittleEndian>::parse(object).map_err(malformed)?;
    let mut names = Vec::new();
    for section in file.sections() {
        let notes = section.elf_section_header().notes(LittleEndian, object);
        for note in notes.map_err(malformed)?.into_iter().flatten() {
            let metadata = rmpv::decode::read_value(&mut note.map_err(malformed)?.desc());
            let metadata = metadata.map_err(|error| {
                let section = section.name().unwrap_or_default();
                Error(format!("the metadata in {section} is malformed: {error}"))
            })?;
            let kernels = metadata["amdhsa.kernels"].as_array().into_iter().flatten();
            let spilling = kernels.filter(|each| each[".vgpr_spill_count"].as_u64() > Some(0));
            names.extend(spilling.filter_map(|each| each[".name"].as_str().map(str::to_owned)));
        }
    }
    Ok(names)
}

impl Entry<'_> {
    /// The kernel's description, under the name that gives this entry's.
    pub fn info(&self) -> KernelInfo {
        let mut info = self.kernel.clone();
        if self.is_for_device_memory {
            info.name += ".device";
        }
        if self.is_for_small_groups {
            info.name += ".small";
        }
        info
    }

    pub fn name(&self) -> String {
        entry::name(&self.info())
    }

    fn max_group_size(&self) -> u64 {
        let product = |size: [u32; 3]| size.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let limit = if self.is_for_small_groups {
            SMALL_GROUP_SIZE
        } else {
            MAX_GROUP_SIZE
        };
        (self.kernel.required_group_size).map_or(limit, |size| product(size).min(limit))
    }

    pub fn define<'c>(&self, module: &Module<'c>) -> Result<Function<'c>> {
        let entry = entry::define_as(module, self.kernel, &self.name(), &CONVENTION)?;
        entry.set_visibility(Visibility::LLVMProtectedVisibility);
        let most = self.max_group_size();
        let attributes = [
            ("amdgpu-flat-work-group-size", format!("1,{most}")),
            // The plugin runs partial groups as launches of their own.
            ("uniform-work-group-size", "true".into()),
        ];
        for (key, value) in attributes {
            entry.add_attribute(
                AttributePlace::Function,
                module.context().string_attribute(key, &value),
            );
        }
        Ok(entry)
    }
}
