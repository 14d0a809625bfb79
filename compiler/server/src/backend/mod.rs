//! The back ends: one for each kind of image.

mod amdgpu;
mod bitcode;
mod cpu;
mod nvptx;
mod spirv;

use std::time::Instant;

use gantry_abi::*;
use gantry_builtins::LibraryVariant;
use gantry_compiler::checks::Checking;
use gantry_compiler::image::ARGUMENT_BYTES;
use gantry_compiler::{
    Executable, Generated, Intermediate, KernelInfo, Options, Specialisation, Target,
};
use gantry_llvm::{Context, Error, Module, Result};
use gantry_portable::debug::Detail;

/// A code generator. It starts from a module that [`prepare`] has made.
pub trait Backend {
    /// Which variant of the built-in library it needs.
    fn library(&self, _target: &Target) -> LibraryVariant {
        LibraryVariant::Portable
    }

    /// How the names of its own intrinsics begin, such as `llvm.nvvm.`.
    fn intrinsic_prefix(&self) -> Option<&'static str> {
        None
    }

    /// Whether a multiplication may fuse with an addition in another statement.
    fn fuses_freely(&self) -> bool {
        false
    }

    /// The most debug information that it takes.
    fn debug_detail(&self) -> Detail {
        Detail::None
    }

    /// Gives `executable` its image, its intermediate form, or both.
    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()>;

    /// Makes one version of a kernel from the intermediate form that [`Self::compile`] gave.
    fn generate(
        &self,
        _context: &Context,
        _intermediate: &[u8],
        _kernel: &KernelInfo,
        _wanted: &Specialisation,
        _target: &Target,
    ) -> Result<Generated> {
        Err(Error("this device's code is generated all at once".into()))
    }

    /// Makes an image from another compiler's bitcode.
    fn compile_foreign(&self, _module: &Module<'_>, _target: &Target) -> Result<Vec<u8>> {
        Err(Error(
            "this device takes no other compiler's bitcode".into(),
        ))
    }
}

/// What [`Backend::compile`] is asked for.
#[derive(Clone, Copy)]
pub struct How<'a> {
    target: &'a Target,
    optimise: bool,
    /// The caller can use an intermediate form.
    in_stages: bool,
    /// Of the program binary.
    digest: [u8; 32],
}

impl How<'_> {
    fn intermediate(&self, module: &Module<'_>) -> Option<Intermediate> {
        self.in_stages.then(|| Intermediate {
            bitcode: module.to_bitcode(),
            digest: self.digest,
        })
    }
}

pub fn of(target: &Target) -> Result<&'static dyn Backend> {
    match target.image {
        GANTRY_IMAGE_X86_OBJECT => Ok(&cpu::X86),
        GANTRY_IMAGE_AARCH64_OBJECT => Ok(&cpu::AARCH64),
        GANTRY_IMAGE_PTX => Ok(&nvptx::Nvptx),
        GANTRY_IMAGE_AMDGPU => Ok(&amdgpu::Amdgpu),
        GANTRY_IMAGE_ZEBIN => Ok(&spirv::Intel),
        GANTRY_IMAGE_SPIRV => Ok(&spirv::Spirv),
        GANTRY_IMAGE_BITCODE => Ok(&bitcode::Bitcode),
        kind => Err(Error(format!(
            "the compiler cannot make images of kind {kind}"
        ))),
    }
}

/// Runs the stage that all targets share.
pub fn prepare<'c>(
    module: Module<'c>,
    options: &Options,
    target: &Target,
) -> Result<(Module<'c>, Executable)> {
    let backend = of(target)?;
    // Variables would have to stay in memory, where the sanitizer cannot follow their pointers.
    let shows_variables = options.disable_optimisation && target.checking == Checking::Off;
    let needs = gantry_portable::Backend {
        library: backend.library(target),
        properties: target.properties,
        intrinsic_prefix: backend.intrinsic_prefix(),
        checking: target.checking,
        debug_detail: match backend.debug_detail() {
            Detail::Variables if !shows_variables => Detail::Lines,
            detail => detail,
        },
    };
    gantry_portable::prepare(module, &needs)
}

/// Takes a linked program from its portable form to an executable.
pub fn lower(
    module: Module<'_>,
    digest: [u8; 32],
    options: &Options,
    target: &Target,
) -> Result<Executable> {
    let (module, mut executable) = prepare(module, options, target)?;
    check_argument_sizes(&executable.kernels, target)?;
    for kernel in &mut executable.kernels {
        kernel.may_flush_denormals = options.math.denormals_are_zero;
    }
    let optimise = !options.disable_optimisation;
    if !optimise {
        add_device_option(&mut executable, "-cl-opt-disable");
    }
    for option in &options.for_device {
        add_device_option(&mut executable, option);
    }
    let how = How {
        target,
        optimise,
        // Images that are generated apart would each have their own variables.
        in_stages: target.in_stages && optimise && executable.global_variable_bytes == 0,
        digest,
    };
    of(target)?.compile(module, how, &mut executable)?;
    Ok(executable)
}

/// Makes one version of a kernel from the intermediate form that [`lower`] gave.
pub fn generate(
    context: &Context,
    intermediate: &[u8],
    kernel: &KernelInfo,
    wanted: &Specialisation,
    target: &Target,
) -> Result<Generated> {
    let start = Instant::now();
    for known in &wanted.assumptions.constants {
        let index = known.argument;
        if (kernel.arguments.get(index)).is_none_or(|argument| argument.key().is_none()) {
            return Err(Error(format!("the kernel has no integer argument {index}")));
        }
    }
    let code = of(target)?.generate(context, intermediate, kernel, wanted, target)?;
    Ok(Generated {
        time: start.elapsed(),
        ..code
    })
}

/// For a back end that supplies what sub-groups are built on, or leaves that to its plugin.
fn library_with_lanes_left_open(target: &Target) -> LibraryVariant {
    if target.properties.sub_group_size > 1 {
        LibraryVariant::PluginLanes
    } else {
        LibraryVariant::Portable
    }
}

fn add_device_option(executable: &mut Executable, option: &str) {
    if !executable.device_options.is_empty() {
        executable.device_options.push(' ');
    }
    executable.device_options += option;
}

fn check_argument_sizes(kernels: &[KernelInfo], target: &Target) -> Result<()> {
    let limit = target.properties.max_argument_bytes;
    match kernels.iter().find(|it| it.argument_block_size > limit) {
        Some(kernel) => Err(Error(format!(
            "the arguments of kernel '{}' take {} bytes, and this device and its driver take {limit}; \
             an image counts {ARGUMENT_BYTES}",
            kernel.name, kernel.argument_block_size
        ))),
        None => Ok(()),
    }
}
