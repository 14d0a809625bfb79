//! x86-64 objects.

use gantry_compiler::{Executable, KernelInfo, Specialisation, Target};
use gantry_llvm::{Module, Result};

use super::{Backend, How};

/// A program with fewer kernels is likely to use them all.
const LEAST_DEFERRED_KERNELS: usize = 3;

pub struct X86;

impl Backend for X86 {
    fn intrinsic_prefix(&self) -> Option<&'static str> {
        Some("llvm.x86.")
    }

    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()> {
        let options = options(how.target, how.optimise, None);
        if how.in_stages {
            executable.intermediate = module.to_bitcode();
            if executable.kernels.len() >= LEAST_DEFERRED_KERNELS
                && gantry_x86::is_sure_to_compile(&module, &options)
            {
                return Ok(());
            }
        }
        let compiled = gantry_x86::compile(module, &executable.kernels, &options)?;
        executable.remarks = compiled.remarks.iter().map(ToString::to_string).collect();
        executable.image = compiled.object;
        Ok(())
    }

    fn generate(
        &self,
        module: Module<'_>,
        kernels: &[KernelInfo],
        specialisation: Option<&Specialisation>,
        target: &Target,
    ) -> Result<Vec<u8>> {
        let options = options(target, true, specialisation);
        gantry_x86::compile(module, kernels, &options).map(|compiled| compiled.object)
    }
}

fn options<'a>(
    target: &'a Target,
    optimise: bool,
    specialisation: Option<&'a Specialisation>,
) -> gantry_x86::Options<'a> {
    gantry_x86::Options {
        architecture: &target.architecture,
        features: &target.features,
        optimise,
        as_assembly: target.as_assembly,
        specialisation,
    }
}
