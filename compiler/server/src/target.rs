//! Chooses the code generator for a kind of image.

use gantry_abi::GANTRY_IMAGE_BITCODE;
use gantry_builtins::Flavour;
use gantry_compiler::{Executable, Options, Target};
use gantry_llvm::{Error, Module, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Bitcode,
}

impl Backend {
    pub fn of(target: &Target) -> Result<Self> {
        match target.image {
            GANTRY_IMAGE_BITCODE => Ok(Self::Bitcode),
            kind => Err(Error(format!(
                "the compiler cannot make images of kind {kind}"
            ))),
        }
    }

    /// Whether the vendor's compiler fuses multiplications and additions across statements.
    pub fn fuses_freely(self) -> bool {
        false
    }

    pub fn flavour(self) -> Flavour {
        Flavour::Portable
    }

    pub fn lower(self, module: Module<'_>, _: &Options, _: &Target) -> Result<Executable> {
        let (module, executable) = gantry_portable::prepare(module, self.flavour())?;
        let image = match self {
            Self::Bitcode => module.to_bitcode(),
        };
        Ok(Executable {
            image,
            ..executable
        })
    }
}
