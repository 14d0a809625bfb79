//! Loading a program into the GPU's memory.

use std::collections::HashMap;
use std::sync::Arc;

use gantry_sdk::abi::GANTRY_MEMORY_ALIGNMENT;
use gantry_sdk::{Error, Image, KernelInfo, Launch, Result};

use crate::batch::{Reference, Target};
use crate::engine::Addressing;
use crate::memory::{Object, PAGE_BYTES};
use crate::probe::Gpu;
use crate::zebin::{self, KernelMetadata, Program, Slot, Width};

pub(crate) struct Module {
    object: Arc<Object>,
    references: Arc<[Reference]>,
    kernels: HashMap<String, (u32, KernelMetadata)>,
}

pub(crate) struct Kernel {
    /// The whole program's code and data.
    pub(crate) object: Arc<Object>,
    /// The addresses in that which the driver must fill in.
    pub(crate) references: Arc<[Reference]>,
    pub(crate) code_offset: u32,
    pub(crate) metadata: KernelMetadata,
}

impl Module {
    pub(crate) fn load(gpu: &Gpu, image: &Image<'_>) -> Result<Self> {
        if image.is_foreign {
            return Err(Error::failed(
                "an Intel GPU runs only what Gantry's compiler made",
            ));
        }
        let program = zebin::read(image.parts[0]);
        let program = program
            .map_err(|error| Error::failed(format!("the zebin cannot be loaded: {error}")))?;
        let mut object = gpu
            .allocator
            .create((program.bytes.len() as u64).max(PAGE_BYTES))?;
        object.write(0, &program.bytes);
        let mut references = Vec::new();
        match gpu.addressing {
            Addressing::Pinned => program
                .slots
                .iter()
                .for_each(|slot| fill_in(&mut object, slot)),
            Addressing::Relocated => references = relocatable_references(&program)?,
        }
        Ok(Self {
            object: Arc::new(object),
            references: references.into(),
            kernels: program.kernels,
        })
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<(Kernel, KernelInfo)> {
        let found = self.kernels.get(&format!("gantry_kernel_{name}"));
        let (code_offset, metadata) = found.cloned().ok_or_else(|| Error::not_found(name))?;
        let kernel = Kernel {
            object: Arc::clone(&self.object),
            references: Arc::clone(&self.references),
            code_offset,
            metadata,
        };
        let (mut info, metadata) = (KernelInfo::default(), &kernel.metadata);
        info.static_local_bytes = kernel.dynamic_local_offset();
        info.private_bytes =
            (metadata.scratch_bytes + metadata.private_bytes) / u64::from(metadata.lanes);
        info.group_multiple = metadata.lanes;
        Ok((kernel, info))
    }
}

impl Kernel {
    pub(crate) fn local_bytes(&self, launch: &Launch<'_>) -> u64 {
        self.dynamic_local_offset() + launch.dynamic_local_bytes
    }

    pub(crate) fn dynamic_local_offset(&self) -> u64 {
        self.metadata
            .static_local_bytes
            .next_multiple_of(GANTRY_MEMORY_ALIGNMENT)
    }
}

fn fill_in(object: &mut Object, slot: &Slot) {
    let address = object.address.wrapping_add(slot.target).to_le_bytes();
    let bytes = match slot.width {
        Width::Whole => &address[..],
        Width::LowHalf => &address[..4],
        Width::HighHalf => &address[4..],
    };
    object.write(slot.offset, bytes);
}

fn relocatable_references(program: &Program) -> Result<Vec<Reference>> {
    let refuse = |what| Error::failed(format!("{what} softpin, which does not work on this GPU"));
    // A pointer that a kernel leaves in one would be wrong at the next launch.
    if program.has_variables {
        return Err(refuse("program-scope global variables need"));
    }
    let reference = |slot: &Slot| match slot.width {
        Width::Whole if slot.offset.is_multiple_of(4) => Ok(Reference {
            offset: slot.offset,
            target: Target::Own,
            delta: slot.target,
        }),
        _ => Err(refuse("this program's constant data needs")),
    };
    program.slots.iter().map(reference).collect()
}
