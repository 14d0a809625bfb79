//! Code objects, for AMD's GPUs.

use gantry_builtins::LibraryVariant;
use gantry_compiler::{Executable, Target};
use gantry_gpu::amdgpu;
use gantry_llvm::{Module, Result};

use super::{Backend, How};

pub struct Amdgpu;

impl Backend for Amdgpu {
    fn library(&self, target: &Target) -> LibraryVariant {
        LibraryVariant::Amdgpu {
            is_wave64: target.properties.sub_group_size == 64,
        }
    }

    fn intrinsic_prefix(&self) -> Option<&'static str> {
        Some("llvm.amdgcn.")
    }

    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()> {
        executable.image = amdgpu::compile(module, &executable.kernels, how.target, how.optimise)?;
        Ok(())
    }

    fn compile_foreign(&self, module: &Module<'_>, target: &Target) -> Result<Vec<u8>> {
        amdgpu::compile_foreign(module, target)
    }
}
