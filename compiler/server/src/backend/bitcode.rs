//! LLVM bitcode, for a plugin with a code generator of its own.

use gantry_builtins::LibraryVariant;
use gantry_compiler::{Executable, Target};
use gantry_llvm::{Module, Result};

use super::{Backend, How};

pub struct Bitcode;

impl Backend for Bitcode {
    fn library(&self, target: &Target) -> LibraryVariant {
        if target.properties.sub_group_size > 1 {
            LibraryVariant::PluginLanes
        } else {
            LibraryVariant::Portable
        }
    }

    fn compile(&self, module: Module<'_>, _: How<'_>, executable: &mut Executable) -> Result<()> {
        executable.image = module.to_bitcode();
        Ok(())
    }
}
