//! SPIR-V, and what Intel's compiler makes of it.

use gantry_builtins::LibraryVariant;
use gantry_compiler::{Executable, Target};
use gantry_gpu::{intel, spirv};
use gantry_llvm::{Module, Result};

use super::{Backend, How, add_device_option, library_with_lanes_left_open};

pub struct Spirv;

impl Backend for Spirv {
    fn library(&self, target: &Target) -> LibraryVariant {
        library_with_lanes_left_open(target)
    }

    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()> {
        let properties = &how.target.properties;
        let compiled = spirv::compile(&module, &executable.kernels, properties, how.optimise)?;
        if compiled.needs_exact_division {
            add_device_option(executable, "-cl-fp32-correctly-rounded-divide-sqrt");
        }
        executable.image = compiled.bytes;
        Ok(())
    }
}

pub struct Intel;

impl Backend for Intel {
    fn library(&self, target: &Target) -> LibraryVariant {
        library_with_lanes_left_open(target)
    }

    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()> {
        let (target, kernels) = (how.target, &executable.kernels);
        let compiled = spirv::compile(&module, kernels, &target.properties, how.optimise)?;
        executable.image = intel::compile(&compiled, &target.architecture, &target.features)?;
        Ok(())
    }
}
