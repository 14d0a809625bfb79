//! Chooses the code generator for a kind of image.

use gantry_abi::{
    GANTRY_IMAGE_AMDGPU, GANTRY_IMAGE_BITCODE, GANTRY_IMAGE_PTX, GANTRY_IMAGE_SPIRV,
    GANTRY_IMAGE_X86_OBJECT, GANTRY_IMAGE_ZEBIN,
};
use gantry_builtins::LibraryVariant;
use gantry_compiler::image::ARGUMENT_BYTES;
use gantry_compiler::{Executable, KernelInfo, Options, Specialisation, Target};
use gantry_gpu::{amdgpu, intel, nvptx, spirv};
use gantry_llvm::{Error, Module, Result};

/// A program with fewer kernels is likely to use them all.
const LEAST_DEFERRED_KERNELS: usize = 3;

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

    /// Runs the stage that all targets share.
    pub fn prepare<'c>(
        self,
        module: Module<'c>,
        target: &Target,
    ) -> Result<(Module<'c>, Executable)> {
        let (library, intrinsic_prefix) = match self {
            Self::X86 => (LibraryVariant::Portable, Some("llvm.x86.")),
            Self::Nvptx => (LibraryVariant::Nvptx, Some("llvm.nvvm.")),
            Self::Amdgpu => (LibraryVariant::Portable, Some("llvm.amdgcn.")),
            Self::Intel | Self::Spirv | Self::Bitcode => (LibraryVariant::Portable, None),
        };
        let backend = gantry_portable::Backend {
            library,
            sub_group_size: target.language.sub_group_size,
            intrinsic_prefix,
        };
        gantry_portable::prepare(module, &backend)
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
        let (module, mut executable) = self.prepare(module, target)?;
        check_argument_sizes(&executable.kernels, target)?;
        let optimise = !options.disable_optimisation;
        // Images that are generated apart would each have their own variables.
        let in_stages = target.in_stages && optimise && executable.global_variable_bytes == 0;
        let image = match self {
            Self::X86 => {
                let options = x86_options(target, optimise, None);
                if in_stages {
                    executable.intermediate = module.to_bitcode();
                    if executable.kernels.len() >= LEAST_DEFERRED_KERNELS
                        && gantry_x86::is_sure_to_compile(&module, &options)
                    {
                        return Ok(executable);
                    }
                }
                let compiled = gantry_x86::compile(module, &executable.kernels, &options)?;
                executable.remarks = compiled.remarks.iter().map(ToString::to_string).collect();
                compiled.object
            }
            Self::Nvptx => {
                let module = nvptx::optimise(module, &executable.kernels, &target.architecture)?;
                if in_stages {
                    executable.intermediate = module.to_bitcode();
                }
                nvptx::emit(&module, &executable.kernels, &target.architecture, None)?
            }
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

    /// `module` is the intermediate form that [`Self::lower`] gave.
    pub fn generate(
        self,
        module: Module<'_>,
        kernels: &[KernelInfo],
        specialisation: Option<&Specialisation>,
        target: &Target,
    ) -> Result<Vec<u8>> {
        for known in specialisation
            .iter()
            .flat_map(|it| &it.assumptions.constants)
        {
            let index = known.argument;
            let argument = kernels.first().and_then(|it| it.arguments.get(index));
            if !argument.is_some_and(|argument| argument.is_integer) {
                return Err(Error(format!("the kernel has no integer argument {index}")));
            }
        }
        match self {
            Self::X86 => {
                let options = x86_options(target, true, specialisation);
                gantry_x86::compile(module, kernels, &options).map(|compiled| compiled.object)
            }
            Self::Nvptx => nvptx::emit(&module, kernels, &target.architecture, specialisation),
            _ => Err(Error("this device's code is generated all at once".into())),
        }
    }
}

fn check_argument_sizes(kernels: &[KernelInfo], target: &Target) -> Result<()> {
    let limit = target.max_argument_bytes().unwrap_or(u32::MAX);
    match kernels.iter().find(|it| it.argument_block_size > limit) {
        Some(kernel) => Err(Error(format!(
            "the arguments of kernel '{}' take {} bytes, and this device and its driver take {limit}; \
             an image counts {ARGUMENT_BYTES}",
            kernel.name, kernel.argument_block_size
        ))),
        None => Ok(()),
    }
}

fn x86_options<'a>(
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
