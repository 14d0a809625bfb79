//! LLVM bitcode, for a plugin with a code generator of its own.

use gantry_builtins::LibraryVariant;
use gantry_compiler::{Executable, Target};
use gantry_llvm::{Module, Result};

use super::{Backend, How, library_with_lanes_left_open};

pub struct Bitcode;

impl Backend for Bitcode {
    fn library(&self, target: &Target) -> LibraryVariant {
        library_with_lanes_left_open(target)
    }

    fn compile(&self, module: Module<'_>, _: How<'_>, executable: &mut Executable) -> Result<()> {
        executable.image = module.to_bitcode();
        Ok(())
    }
}
