//! Chooses the code generator for a kind of image.

use gantry_abi::{
    GANTRY_IMAGE_AMDGPU, GANTRY_IMAGE_BITCODE, GANTRY_IMAGE_PTX, GANTRY_IMAGE_SPIRV,
    GANTRY_IMAGE_X86_OBJECT, GANTRY_IMAGE_ZEBIN,
};
use gantry_builtins::Flavour;
use gantry_compiler::{Executable, Options, Target};
use gantry_gpu::{amdgpu, intel, nvptx, spirv};
use gantry_llvm::{Error, Module, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    X86,
    Nvptx,
    Amdgpu,
    Intel,
    Spirv,
    Bitcode,
}

impl Backend {
    pub fn of(target: &Target) -> Result<Self> {
        match target.image {
            GANTRY_IMAGE_X86_OBJECT => Ok(Self::X86),
            GANTRY_IMAGE_PTX => Ok(Self::Nvptx),
            GANTRY_IMAGE_AMDGPU => Ok(Self::Amdgpu),
            GANTRY_IMAGE_ZEBIN => Ok(Self::Intel),
            GANTRY_IMAGE_SPIRV => Ok(Self::Spirv),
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
        let optimise = !options.disable_optimisation;
        let image = match self {
            Self::X86 => {
                let options = gantry_x86::Options {
                    architecture: &target.architecture,
                    features: &target.features,
                    optimise,
                    as_assembly: target.as_assembly,
                };
                let compiled = gantry_x86::compile(module, &executable.kernels, &options)?;
                executable.remarks = compiled.remarks.iter().map(ToString::to_string).collect();
                compiled.object
            }
            Self::Nvptx => nvptx::compile(module, &executable.kernels, &target.architecture)?,
            Self::Amdgpu => {
                let (kernels, processor) = (&executable.kernels, &target.architecture);
                amdgpu::compile(module, kernels, processor, optimise, target.as_assembly)?
            }
            Self::Intel => {
                let compiled = spirv::compile(&module, &executable.kernels, optimise)?;
                intel::compile(&compiled, &target.architecture, &target.features)?
            }
            Self::Spirv => spirv::compile(&module, &executable.kernels, optimise)?.bytes,
            Self::Bitcode => module.to_bitcode(),
        };
        Ok(Executable {
            image,
            ..executable
        })
    }
}
