//! The processor that code is generated for.

use gantry_compiler::Target;
use gantry_llvm::{
    Backend, Error, Metadata, Module, OptimisationLevel, Result, TargetMachine, amdgpu_generation,
};

/// Older processors lack the flat and global instructions that our code relies on.
const FIRST_GENERATION: u32 = 9;
/// The newest that ROCr 5.2 loads.
const CODE_OBJECT_VERSION: i64 = 500;
/// The first with generic processors. It needs ROCr 6.4.
const GENERIC_CODE_OBJECT_VERSION: i64 = 600;

pub struct Processor {
    pub machine: TargetMachine,
    pub is_generic: bool,
}

impl Processor {
    /// The target's own processor or, for one that is newer than LLVM, the generic one of its family.
    pub fn of(target: &Target) -> Result<Self> {
        let own = target.architecture.as_str();
        let generic = (target.features.split(',')).find_map(|each| each.strip_prefix("generic="));
        let name = std::iter::once(own)
            .chain(generic)
            .find(|name| amdgpu_generation(name) >= FIRST_GENERATION)
            .ok_or_else(|| {
                Error(format!(
                    "cannot generate code for the AMD processor '{own}'"
                ))
            })?;
        let level = OptimisationLevel::LLVMCodeGenLevelDefault;
        Ok(Self {
            machine: TargetMachine::new(Backend::AMDGPU, name, "", level)?,
            is_generic: name.ends_with("-generic"),
        })
    }

    pub fn set_code_object_version(&self, module: &Module<'_>) {
        const ERROR_ON_CONFLICT: i64 = 1;
        let version = if self.is_generic {
            GENERIC_CODE_OBJECT_VERSION
        } else {
            CODE_OBJECT_VERSION
        };
        let context = module.context();
        let number = |value| Metadata::from_constant(context.int_type(32).const_int(value));
        let name = context.metadata_string("amdhsa_code_object_version");
        let flag = context.metadata_node(&[number(ERROR_ON_CONFLICT), name, number(version)]);
        module.add_named_metadata("llvm.module.flags", flag);
    }
}
