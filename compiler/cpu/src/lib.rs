//! Compiles a linked, portable `spir64` module to an object for the host's processor.
//!
//! Each kernel becomes a function for one work-item, which is optimised, cut at its barriers and
//! vectorised. An entry function then loops over the work-items of whole groups, and a
//! `GantryObjectKernel` describes it. `docs/vectoriser.md` explains the method.

mod architecture;
mod constant_arguments;
mod counters;
mod debug;
mod descriptor;
mod element_tests;
mod entry;
mod inline;
mod item;
mod kernel;
mod lanes;
mod local;
mod long_blocks;
mod masks;
mod optimise;
mod portable;
mod processor;
mod specialise;
mod stack;
mod sub_groups;
mod variants;

use descriptor::Descriptor;
use gantry_compiler::{KernelInfo, Specialisation};
use gantry_llvm::{FileKind, Module, Result};
use processor::Processor;

pub struct Options<'a> {
    /// `x86-64`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4` or `aarch64`.
    pub architecture: &'a str,
    /// Comma-separated LLVM features such as `+avx512vbmi`, and `lanes=N` to fix the number of
    /// work-items in a vector. `lanes=1` turns the vectoriser off. `print-ir` prints the IR
    /// before and after vectorising to standard error. `slow-gathers` prefers plain accesses.
    pub features: &'a str,
    pub optimise: bool,
    /// Gives text in place of the object.
    pub as_assembly: bool,
    /// For a module of which one kernel is compiled. Without one, the code must suit every launch.
    pub specialisation: Option<&'a Specialisation>,
}

/// How one kernel was compiled.
#[derive(Debug)]
pub struct Remark {
    pub kernel: String,
    /// The most work-items that run at once.
    pub lanes: u32,
    /// Why the kernel was not vectorised, if it was not.
    pub obstacle: Option<String>,
    /// Another number of lanes that may well be faster.
    pub promising_lanes: Option<u32>,
}

impl std::fmt::Display for Remark {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.obstacle {
            Some(obstacle) => write!(
                formatter,
                "kernel {}: not vectorised: {obstacle}",
                self.kernel
            ),
            None => write!(
                formatter,
                "kernel {}: vectorised, {} lanes",
                self.kernel, self.lanes
            ),
        }
    }
}

pub struct Compiled {
    /// An image of the kind `GANTRY_IMAGE_X86_OBJECT` or `GANTRY_IMAGE_AARCH64_OBJECT`.
    pub object: Vec<u8>,
    pub remarks: Vec<Remark>,
}

/// Whether [`compile`] would find no fault, so that it can be left until a kernel is needed.
pub fn is_sure_to_compile(module: &Module<'_>, options: &Options<'_>) -> bool {
    Processor::new(options).is_ok() && inline::is_plain(module)
}

/// Compiles the `kernels` of `module`, which need not be optimised.
///
/// Only LLVM's intrinsics, the work-item functions, `barrier`, `__gantry_printf_buffer` and what the
/// library's `Cpu` variant leaves to this crate may be undefined.
pub fn compile(
    module: Module<'_>,
    kernels: &[KernelInfo],
    options: &Options<'_>,
) -> Result<Compiled> {
    let processor = Processor::new(options)?;
    let (module, sources) = debug::Sources::take(module)?;
    let (mut descriptors, remarks) = lower(&module, kernels, &processor)?;
    let kind = if options.as_assembly {
        FileKind::LLVMAssemblyFile
    } else {
        FileKind::LLVMObjectFile
    };
    long_blocks::cut(&module);
    debug::finish(&module);
    sources.write(&module);
    stack::measure(&module);
    let mut object = processor.machine.emit(&module, kind)?;
    if stack::move_large(&module, &mut descriptors) {
        object = processor.machine.emit(&module, kind)?;
    }
    Ok(Compiled { object, remarks })
}

fn lower<'c>(
    module: &Module<'c>,
    kernels: &[KernelInfo],
    processor: &Processor,
) -> Result<(Vec<Descriptor<'c>>, Vec<Remark>)> {
    let items = portable::adopt(module, kernels, processor)?;
    inline::flatten(module, kernels, processor)?;
    let built: (Vec<_>, Vec<_>) = items
        .into_iter()
        .map(|item| kernel::build(module, processor, item))
        .collect::<Result<_>>()?;
    debug::describe_entries(module, &built.0);
    kernel::finish(module, processor)?;
    for descriptor in &built.0 {
        kernel::pair_neighbours(processor, descriptor)?;
    }
    Ok(built)
}
