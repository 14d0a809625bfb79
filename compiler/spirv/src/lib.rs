//! Reads a SPIR-V module for the OpenCL environment into the same `spir64` IR that Clang gives.
//!
//! The reader writes LLVM assembly and has LLVM parse and verify it. LLVM's builders trust their
//! caller, whereas its parser checks every type, so no malformed module can get further.

/// Returns an error from a format string.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err(gantry_llvm::Error(format!($($message)*)))
    };
}

mod annotations;
mod body;
mod constants;
mod constructors;
mod demands;
mod instruction;
mod kernel;
mod program;
mod types;

use gantry_compiler::{Options, SpecConstant};
use gantry_llvm::{Context, Error, Module, Result};

/// `constants` override the module's specialisation constants.
pub fn read<'c>(
    context: &'c Context,
    bytes: &[u8],
    constants: &[SpecConstant],
    options: &Options,
) -> Result<Module<'c>> {
    let translate = || {
        let words = instruction::words(bytes)?;
        let mut instructions = instruction::split(&words)?;
        let long_operands = instruction::long_operands(&instructions);
        instruction::join(&mut instructions, &long_operands);
        let assembly = program::translate(&instructions, constants, options)?;
        let module = Module::assemble(context, &assembly)?;
        module.verify().map(|()| module)
    };
    translate().map_err(|error| Error(format!("cannot read the SPIR-V module: {error}")))
}
