//! PTX, for NVIDIA's GPUs.

use gantry_builtins::LibraryVariant;
use gantry_compiler::{Executable, Generated, KernelInfo, Specialisation, Target};
use gantry_gpu::nvptx;
use gantry_llvm::{Context, Module, Result};
use gantry_portable::debug::Detail;

use super::{Backend, How};

pub struct Nvptx;

impl Backend for Nvptx {
    fn library(&self, _target: &Target) -> LibraryVariant {
        LibraryVariant::Nvptx
    }

    fn intrinsic_prefix(&self) -> Option<&'static str> {
        Some("llvm.nvvm.")
    }

    fn fuses_freely(&self) -> bool {
        true
    }

    fn debug_detail(&self) -> Detail {
        Detail::Lines
    }

    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()> {
        let kernels = &executable.kernels;
        let module = nvptx::optimise(module, kernels, how.target)?;
        executable.intermediate = how.intermediate(&module);
        executable.image = nvptx::emit(&module, kernels, how.target, None)?;
        Ok(())
    }

    fn generate(
        &self,
        context: &Context,
        intermediate: &[u8],
        kernel: &KernelInfo,
        wanted: &Specialisation,
        target: &Target,
    ) -> Result<Generated> {
        let module = Module::parse_bitcode(context, intermediate)?;
        let kernels = std::slice::from_ref(kernel);
        Ok(Generated {
            image: nvptx::emit(&module, kernels, target, Some(wanted))?,
            ..Generated::default()
        })
    }

    fn compile_foreign(&self, module: &Module<'_>, target: &Target) -> Result<Vec<u8>> {
        nvptx::compile_foreign(module, &target.architecture)
    }
}
