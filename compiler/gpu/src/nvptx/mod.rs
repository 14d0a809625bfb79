//! Lowers a prepared program to PTX, by the contract of `GANTRY_IMAGE_PTX`.
//!
//! It needs no part of NVIDIA's toolkit: the driver compiles the PTX.

mod approximations;
mod assumptions;
mod atomics;
mod early_start;
mod lines;
mod local_null;
mod math;
mod packed_bytes;
mod predicates;
mod small_arrays;
mod specialise;
mod unlock;

use gantry_builtins::{MIXED_DOT, SIGNED_DOT, UNSIGNED_DOT};
use gantry_compiler::{
    DotInstructions, KernelInfo, SMALL_PTX_ARGUMENT_BYTES, Specialisation, Target,
};
use gantry_llvm::calling_convention::PTX_KERNEL;
use gantry_llvm::{
    AttributePlace, Backend, Builder, Error, FileKind, Function, Module, OptimisationLevel, Result,
    TargetMachine, Value,
};
use gantry_portable::{definite, rounding, space};

use crate::work_item::{self, Hardware, Register};
use crate::{
    division, dot_product, entry, float_atomics, foreign_math, inlining, read_only, spaces, unroll,
};

const BARRIER: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";

/// Tells the driver how many registers each thread can have.
const THREAD_LIMIT: &str = "nvvm.maxntid";

const CONVENTION: entry::Convention = entry::Convention {
    number: PTX_KERNEL,
    passing: "byval",
    space: 0,
};

/// The compute capabilities that code is generated for. PTX for one runs on all later GPUs.
/// Beside each is the oldest PTX version that has both that GPU and the warp instructions.
const CAPABILITIES: [(u32, u32); 8] = [
    (50, 63),
    (60, 63),
    (61, 63),
    (70, 63),
    (75, 63),
    (80, 70),
    (86, 71),
    (90, 78),
];

/// The version of PTX that lets a kernel have more than 4 KiB of parameters.
const LARGE_PARAMETER_VERSION: u32 = 81;

const FIRST_WITH_PACKED_INTEGERS: u32 = 90;

/// A branch keeps later loads from starting, so `a || b && c` is better computed whole.
const MERGE_CONDITIONS: &str = "function(simplifycfg<bonus-inst-threshold=4>)";

/// A function that takes a larger struct by value is inlined.
const MAX_PASSED_BYTES: u64 = 1024;

/// Makes the form that [`emit`] takes, in which all rounding is decided.
///
/// `kernels` describes the module's kernels.
pub fn optimise<'c>(
    module: Module<'c>,
    kernels: &[KernelInfo],
    target: &Target,
) -> Result<Module<'c>> {
    let architecture = &target.architecture;
    if let Some(kernel) = kernels.iter().find(|kernel| !kernel.name.is_ascii()) {
        let name = &kernel.name;
        return Err(Error(format!(
            "kernel '{name}' needs a name in ASCII for this device"
        )));
    }
    let machine = machine(architecture, None)?;
    let module = lines::keep_only_directives(module)?;
    math::note_tolerances(&module);
    read_only::mark_constant_loads(&module);
    let module = spaces::renumber(module)?;
    spaces::keep_null_across_casts(&module);
    machine.adopt(&module);
    division::add_guards(&module);
    float_atomics::keep_denormals(&module)?;
    if DotInstructions::of(target) == DotInstructions::AnySigns {
        use_dot_instructions(&module);
    }

    // Only the entry can reach the grid, which is one of its parameters.
    inlining::plan(
        &module,
        work_item::supplied_functions(&module)
            .iter()
            .map(|each| **each),
        true,
    );
    inline_large_copies(&module);
    for info in kernels {
        let entry = entry::define(&module, info, &CONVENTION)?;
        if let Some([x, y, z]) = info.required_group_size {
            let limit = module
                .context()
                .string_attribute(THREAD_LIMIT, &format!("{x},{y},{z}"));
            entry.add_attribute(AttributePlace::Function, limit);
        }
    }
    module.run_passes("always-inline,globaldce", Some(&machine))?;
    work_item::lower(&module, kernels, &Nvptx);
    atomics::lower(&module);
    local_null::fold_tests(&module);
    align_local_arrays(&module);
    rounding::fuse_expressions(&module)?;
    crate::optimise(&module, &machine)?;
    dot_product::absorb_sums(&module);
    for function in module.functions() {
        small_arrays::keep_in_registers(&module, &machine, function)?;
    }
    let has_packed_shorts = capability(architecture) >= Some(FIRST_WITH_PACKED_INTEGERS);
    packed_bytes::compute_in_words(&module, has_packed_shorts);
    math::use_approximations(&module);
    math::convert_directly(&module);
    module.run_passes(MERGE_CONDITIONS, Some(&machine))?;
    for function in module.functions() {
        rounding::decide(&module, function, true);
        definite::wrap_signed_arithmetic(function);
    }
    gantry_portable::debug::settle(&module);
    Ok(module)
}

/// Writes PTX for all `kernels` of an optimised module, or for a specialisation of one.
pub fn emit(
    module: &Module<'_>,
    kernels: &[KernelInfo],
    target: &Target,
    specialisation: Option<&Specialisation>,
) -> Result<Vec<u8>> {
    let architecture = &target.architecture;
    let has_large_parameters =
        |kernel: &KernelInfo| kernel.argument_block_size > SMALL_PTX_ARGUMENT_BYTES;
    // That version also has arithmetic on pairs of shorts, and the limit shows that the driver takes it.
    let can_pack = capability(architecture) >= Some(FIRST_WITH_PACKED_INTEGERS)
        && target.properties.max_argument_bytes > SMALL_PTX_ARGUMENT_BYTES;
    let version =
        (can_pack || kernels.iter().any(has_large_parameters)).then_some(LARGE_PARAMETER_VERSION);
    let machine = machine(architecture, version)?;
    for kernel in kernels {
        if let Some(wanted) = specialisation {
            specialise::apply(module, &machine, kernel, wanted)?;
        } else if let Some(entry) = module.function(&entry::name(kernel)) {
            unroll::loops_that_wait(module, &machine, entry)?;
        }
        if capability(architecture) >= Some(early_start::FIRST_CAPABILITY) {
            early_start::allow(module, kernel);
        }
    }
    if capability(architecture) < Some(local_null::FIRST_WITH_RESERVED_START) {
        local_null::reserve(module);
    }
    unlock::fence_barriers(module);
    atomics::drop_unused_results(module);
    predicates::combine_flags_directly(module);
    lines::describe_entries(module);
    machine.emit(module, FileKind::LLVMAssemblyFile)
}

fn use_dot_instructions(module: &Module<'_>) {
    for (product, signs) in [
        (SIGNED_DOT, "s.s"),
        (UNSIGNED_DOT, "u.u"),
        (MIXED_DOT, "s.u"),
    ] {
        let intrinsic = format!("llvm.nvvm.idp4a.{signs}");
        dot_product::replace(module, product, &intrinsic, |a, b| {
            vec![a, b, a.ty().zero()]
        });
    }
}

/// The back end copies a struct into a call one word at a time, with no loop. That would take it
/// minutes for a large one.
fn inline_large_copies(module: &Module<'_>) {
    let layout = module.data_layout();
    for function in module.functions() {
        let mut structs =
            (0..function.parameters().len()).filter_map(|it| function.by_value_type(it));
        if !function.is_declaration() && structs.any(|ty| layout.size_of(ty) > MAX_PASSED_BYTES) {
            gantry_portable::inlining::force(module, function);
        }
    }
}

/// Lets neighbouring elements be loaded together. Variables of other sizes would need padding.
fn align_local_arrays(module: &Module<'_>) {
    let (layout, widest) = (module.data_layout(), entry::PARAMETER_ALIGNMENT);
    for variable in module.globals() {
        if variable.ty().address_space() == Some(space::LOCAL)
            && layout
                .size_of(variable.value_type())
                .is_multiple_of(widest.into())
        {
            variable.set_alignment(variable.alignment().max(widest));
        }
    }
}

/// Lowers a module that another compiler made for `nvptx64`, keeping its entry points.
pub fn compile_foreign(module: &Module<'_>, architecture: &str) -> Result<Vec<u8>> {
    let triple = module.triple();
    if !triple.starts_with("nvptx64") {
        return Err(Error(format!(
            "the bitcode is for '{triple}', not for nvptx64"
        )));
    }
    let version = module.functions().into_iter().filter_map(ptx_version).max();
    let machine = machine(architecture, version)?;
    machine.adopt(module);
    crate::link_text(module, include_str!("stdio.ll"), &machine)?;
    foreign_math::supply(module, |library| {
        let library = spaces::renumber(library)?;
        machine.adopt(&library);
        Ok(library)
    })?;
    module.run_passes("default<O3>", Some(&machine))?;
    machine.emit(module, FileKind::LLVMAssemblyFile)
}

/// The version of PTX that a function was compiled for: 78 for 7.8.
fn ptx_version(function: Function<'_>) -> Option<u32> {
    let features = function
        .attribute(AttributePlace::Function, "target-features")?
        .as_string()?;
    features
        .split(',')
        .find_map(|feature| feature.strip_prefix("+ptx")?.parse().ok())
}

fn capability(architecture: &str) -> Option<u32> {
    architecture.strip_prefix("sm_")?.parse().ok()
}

fn machine(architecture: &str, least_version: Option<u32>) -> Result<TargetMachine> {
    let wanted = capability(architecture);
    let capability = CAPABILITIES
        .into_iter()
        .rfind(|&(known, _)| Some(known) <= wanted);
    let (capability, version) = capability.ok_or_else(|| {
        Error(format!(
            "cannot generate PTX for '{architecture}': it needs sm_50 or later"
        ))
    })?;
    let features = format!("+ptx{}", version.max(least_version.unwrap_or(0)));
    let level = OptimisationLevel::LLVMCodeGenLevelAggressive;
    TargetMachine::new(
        Backend::NVPTX,
        &format!("sm_{capability}"),
        &features,
        level,
    )
}

fn register_name(register: Register, axis: usize) -> String {
    let name = match register {
        Register::LocalId => "tid",
        Register::LocalSize => "ntid",
        Register::GroupId => "ctaid",
    };
    format!("llvm.nvvm.read.ptx.sreg.{name}.{}", ["x", "y", "z"][axis])
}

struct Nvptx;

impl Hardware for Nvptx {
    fn read<'c>(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        register: Register,
        axis: usize,
    ) -> Value<'c> {
        builder.call(module.intrinsic(&register_name(register, axis), &[]), &[])
    }

    fn grid<'c>(&self, _: &Module<'c>, builder: &Builder<'c>) -> Value<'c> {
        builder.block().function().parameters()[0]
    }

    fn barrier<'c>(&self, module: &Module<'c>, builder: &Builder<'c>, _fences: Value<'c>) {
        let barrier = module.intrinsic(BARRIER, &[]);
        builder.call(barrier, &[module.context().int_type(32).zero()]);
    }
}
