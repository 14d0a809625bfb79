//! Code objects, for AMD's GPUs.

use gantry_compiler::{Executable, Target};
use gantry_gpu::amdgpu;
use gantry_llvm::{Module, Result};

use super::{Backend, How};

pub struct Amdgpu;

impl Backend for Amdgpu {
    fn intrinsic_prefix(&self) -> Option<&'static str> {
        Some("llvm.amdgcn.")
    }

    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()> {
        let (kernels, processor) = (&executable.kernels, &how.target.architecture);
        executable.image = amdgpu::compile(
            module,
            kernels,
            processor,
            how.optimise,
            how.target.as_assembly,
        )?;
        Ok(())
    }

    fn compile_foreign(&self, module: &Module<'_>, target: &Target) -> Result<Vec<u8>> {
        amdgpu::compile_foreign(module, &target.architecture)
    }
}
