//! Lowers a prepared program to PTX, by the contract of `GANTRY_IMAGE_PTX`.
//!
//! It needs no part of NVIDIA's toolkit: the driver compiles the PTX.

mod atomics;
mod entry;
mod math;
mod read_only;
mod spaces;
mod unroll;
mod work_item;

use gantry_compiler::KernelInfo;
use gantry_llvm::calling_convention::C;
use gantry_llvm::{
    AttributePlace, Backend, Error, FileKind, Function, Linkage, Module, OptimisationLevel, Result,
    TargetMachine,
};

/// The compute capabilities that code is generated for. PTX for one runs on all later GPUs.
/// Beside each is the oldest PTX version that has both that GPU and the warp instructions.
const CAPABILITIES: [(u32, u32); 7] = [
    (50, 63),
    (60, 63),
    (70, 63),
    (75, 63),
    (80, 70),
    (86, 71),
    (90, 78),
];

const TIDY: &str = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

/// `architecture` is `sm_NN`; `kernels` describes the module's kernels.
pub fn compile(module: Module<'_>, kernels: &[KernelInfo], architecture: &str) -> Result<Vec<u8>> {
    let machine = machine(architecture, None)?;
    read_only::mark_constant_loads(&module);
    let module = spaces::renumber(module)?;
    machine.adopt(&module);

    plan_inlining(&module);
    for info in kernels {
        entry::define(&module, info)?;
    }
    module.run_passes("always-inline,globaldce", Some(&machine))?;
    for info in kernels {
        work_item::lower(&module, entry::find(&module, info)?, info);
    }
    atomics::lower(&module);

    module.run_passes(TIDY, Some(&machine))?;
    read_only::mark_restricted_loads(&module);
    unroll::mark_loops_over_private_arrays(&module);
    module.run_passes("default<O3>", Some(&machine))?;
    math::use_approximations(&module);
    machine.emit(&module, FileKind::LLVMAssemblyFile)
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

fn machine(architecture: &str, least_version: Option<u32>) -> Result<TargetMachine> {
    let wanted = architecture
        .strip_prefix("sm_")
        .and_then(|number| number.parse::<u32>().ok());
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

/// Everything is inlined unless marked `noinline`, and that too if it needs the entry's grid.
fn plan_inlining(module: &Module<'_>) {
    let place = AttributePlace::Function;
    let always = module.context().attribute("alwaysinline", 0);
    let needing_grid = work_item::transitive_callers(module);
    for function in module.functions() {
        if function.intrinsic_name().is_some() {
            continue;
        }
        let is_kernel = gantry_portable::is_kernel(function);
        use_plain_convention(function);
        if function.is_declaration() {
            continue;
        }
        function.set_linkage(Linkage::LLVMInternalLinkage);
        let stays_a_call = function.attribute(place, "noinline").is_some();
        if is_kernel || needing_grid.contains(&function) || !stays_a_call {
            let calls = function.users().into_iter().filter(|user| user.is_call());
            calls.for_each(|call| call.remove_attribute(place, "noinline"));
            function.remove_attribute(place, "optnone");
            function.remove_attribute(place, "noinline");
            function.add_attribute(place, always);
        }
    }
}

fn use_plain_convention(function: Function<'_>) {
    function.set_calling_convention(C);
    let calls = function.users().into_iter().filter(|user| user.is_call());
    calls.for_each(|call| call.set_calling_convention(C));
}
