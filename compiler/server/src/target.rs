//! Chooses the code generator for a kind of image.

use gantry_abi::{
    GANTRY_IMAGE_AMDGPU, GANTRY_IMAGE_BITCODE, GANTRY_IMAGE_PTX, GANTRY_IMAGE_X86_OBJECT,
};
use gantry_builtins::Flavour;
use gantry_compiler::{Executable, Options, Target};
use gantry_gpu::{amdgpu, nvptx};
use gantry_llvm::{Error, Module, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    X86,
    Nvptx,
    Amdgpu,
    Bitcode,
}

impl Backend {
    pub fn of(target: &Target) -> Result<Self> {
        match target.image {
            GANTRY_IMAGE_X86_OBJECT => Ok(Self::X86),
            GANTRY_IMAGE_PTX => Ok(Self::Nvptx),
            GANTRY_IMAGE_AMDGPU => Ok(Self::Amdgpu),
            GANTRY_IMAGE_BITCODE => Ok(Self::Bitcode),
            kind => Err(Error(format!(
                "the compiler cannot make images of kind {kind}"
            ))),
        }
    }

    /// Whether the vendor's compiler fuses multiplications and additions across statements.
    pub fn fuses_freely(self) -> bool {
        self == Self::Nvptx
    }

    pub fn flavour(self) -> Flavour {
        match self {
            Self::Nvptx => Flavour::Nvptx,
            _ => Flavour::Portable,
        }
    }

    pub fn lower_foreign(self, module: &Module<'_>, target: &Target) -> Result<Vec<u8>> {
        match self {
            Self::Amdgpu => amdgpu::compile_foreign(module, &target.architecture),
            Self::Nvptx => nvptx::compile_foreign(module, &target.architecture),
            _ => Err(Error(
                "this device takes no other compiler's bitcode".into(),
            )),
        }
    }

    pub fn lower(
        self,
        module: Module<'_>,
        options: &Options,
        target: &Target,
    ) -> Result<Executable> {
        let (module, mut executable) = gantry_portable::prepare(module, self.flavour())?;
        let image = match self {
            Self::X86 => {
                let options = gantry_x86::Options {
                    architecture: &target.architecture,
                    features: &target.features,
                    optimise: !options.disable_optimisation,
                    as_assembly: target.as_assembly,
                };
                let compiled = gantry_x86::compile(module, &options)?;
                executable.remarks = compiled.remarks.iter().map(ToString::to_string).collect();
                compiled.object
            }
            Self::Nvptx => nvptx::compile(module, &executable.kernels, &target.architecture)?,
            Self::Amdgpu => {
                let optimise = !options.disable_optimisation;
                let (kernels, processor) = (&executable.kernels, &target.architecture);
                amdgpu::compile(module, kernels, processor, optimise, target.as_assembly)?
            }
            Self::Bitcode => module.to_bitcode(),
        };
        Ok(Executable {
            image,
            ..executable
        })
    }
}
